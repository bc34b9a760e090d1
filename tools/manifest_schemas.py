"""Keeps the tasks and the metrics that the manifests' schemas list the same as those that the gates accept."""

import json
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from medassay.tasks.manifest_rules import manifest_rules

SCHEMAS = Path(__file__).resolve().parents[1] / "schemas"


def manifest_schemas() -> dict[Path, str]:
    """What each file should hold. Only these lists are generated, and the rest is written by hand."""
    families = manifest_rules()
    metrics = list(dict.fromkeys(name for rules in families.values() for name in rules.metrics))
    of_metrics, of_uncertainty = SCHEMAS / "metrics_manifest.schema.json", SCHEMAS / "uncertainty_manifest.schema.json"
    files = {}
    for path in (of_metrics, of_uncertainty):
        files[path] = _with_choices(path.read_text(encoding="utf-8"), "task", list(families))
    files[of_metrics] = _with_choices(files[of_metrics], "metrics", metrics)
    return files


def _with_choices(schema: str, field: str, choices: Sequence[str]) -> str:
    """Replaces the first `enum` of that field."""
    listed = re.search(rf'"{field}": {{.*?\n(?P<indent> *)"enum": \[(?P<choices>[^]]*)]', schema, re.DOTALL)
    assert listed
    indent = listed["indent"]
    lines = textwrap.indent(textwrap.fill(", ".join(map(json.dumps, choices)), 96), f"{indent}  ")
    return f"{schema[: listed.start('choices')]}\n{lines}\n{indent}{schema[listed.end('choices') :]}"


if __name__ == "__main__":
    for path, text in manifest_schemas().items():
        path.write_text(text, encoding="utf-8")
