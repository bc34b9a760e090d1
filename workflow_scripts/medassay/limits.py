"""How large an input may be. Readers ask before they allocate."""

import json
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from medassay.errors import InputError, Problem

DEFAULTS = {
    "rows": 50_000_000,
    "columns": 20_000,
    "voxels": 2**32,
    "unpacked_mb": 8_000,
    "nesting": 50,
    "resamples": 1_000_000,
}
_NOUNS = {"unpacked_mb": "MB, unpacked", "nesting": "levels of nesting"}
# In the environment, so that a step's worker processes have the same limits.
_VARIABLE = "MEDASSAY_LIMITS"


class OverLimit(InputError):
    """No damage, so that a reader which words its own errors lets this one through."""


def use(stated: Mapping[str, int]) -> None:
    os.environ[_VARIABLE] = json.dumps(dict(stated))


def limit(name: str) -> int:
    return _parsed(os.environ.get(_VARIABLE, "{}"))[name]


def require_within(name: str, amount: float, path: str | Path, *, is_case_file: bool = False) -> None:
    """A case's file is named for its id, so its name goes where reports can leave it out."""
    if amount > limit(name):
        cause = f"this has over {limit(name):,} {_NOUNS.get(name, name)}"
        remedy = f"Check that it is the right file, or raise `limits.{name}` in the config."
        file, ids = ("a case's file", str(path)) if is_case_file else (str(path), "")
        raise OverLimit(Problem(file, "", cause, remedy, ids))


@lru_cache(maxsize=1)
def _parsed(text: str) -> dict[str, int]:
    return {**DEFAULTS, **json.loads(text)}
