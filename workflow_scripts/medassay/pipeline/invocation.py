"""How `medassay run` and `medassay.assess` start Snakemake. `launch.py` is the other end."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from medassay import resources
from medassay.pipeline.kernel_cache import CACHE_VARIABLE, user_cache
from medassay.pipeline.options import LAUNCH_VARIABLE

CONFIG_GIVEN_AS_VALUES = "the config"  # what messages call a config that has no file


def snakemake_command(root: Path) -> list[str]:
    """Returns the command that runs the workflow into this results folder."""
    workflow = ["--snakefile", str(resources.SNAKEFILE), "--directory", str(root)]
    return [sys.executable, "-P", "-m", "snakemake", *workflow, "--keep-going", "--rerun-incomplete"]


def snakemake_environment(root: Path, launch: Mapping[str, Any]) -> dict[str, str]:
    """Returns that command's environment, which tells the Snakefile its config.

    Args:
        launch: Either `config`, the path of a file, or `values` and the folder `base` at which their paths start.
    """
    return {
        **os.environ,
        LAUNCH_VARIABLE: json.dumps({**launch, "output_dir": str(root)}),
        CACHE_VARIABLE: str(user_cache()),  # the next line moves only Snakemake's own cache
        "XDG_CACHE_HOME": str(root / ".snakemake" / "cache"),
    }
