"""`ledger.jsonl`: a line for each distinct evaluation. Lines are added, and never changed or removed.

Each line holds the hash of the line before it, so that an edit shows.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from medassay.formats.write import FORMAT_VERSION, replacing

Entry = dict[str, Any]

# Two evaluations that agree in all of these, and in their baseline, are the same one.
IDENTITY = ("model", "predictions_sha256", "test_set_sha256", "labels_sha256", "plan_sha256")
_REQUIRED_TYPES = {**dict.fromkeys(IDENTITY, str), "time": str, "plan": dict, "headline": dict, "n_cases": int}
_TYPES_OF_A_GRANT = {"comparison_sha256": str, "error_rate": float}


@dataclass(frozen=True)
class Ledger:
    """The ledger after this run's evaluations have been added.

    Args:
        entries: Every line that can be read, oldest first.
        current: This run's evaluations, as they were first recorded.
        n_broken: The number of lines that cannot be read, or that do not follow the line that they were written after.
    """

    entries: list[Entry]
    current: list[Entry]
    n_broken: int


def record(path: Path, evaluations: Sequence[Mapping[str, Any]]) -> Ledger:
    """Adds the evaluations that the ledger at `path` does not have yet, and returns the whole ledger."""
    old_content = path.read_bytes() if path.exists() else b""
    entries, n_broken, last_hash = _read(old_content)

    new_lines = []
    current = []
    for evaluation in evaluations:
        entry = _find(evaluation, entries)
        if entry is None:
            entry = {"format_version": FORMAT_VERSION, **evaluation, "previous_sha256": last_hash}
            line = json.dumps(entry, allow_nan=False).encode()
            last_hash = _hash_of(line)
            new_lines.append(line)
            entries.append(entry)
        current.append({"splits_sha256": evaluation.get("splits_sha256", {}), **entry})  # which older lines lack

    if new_lines:
        _append(path, old_content, new_lines)
    return Ledger(entries, current, n_broken)


def read(path: Path) -> Ledger:
    """Returns the ledger as it stands, which is empty before the first run."""
    entries, n_broken, _ = _read(path.read_bytes() if path.exists() else b"")
    return Ledger(entries, [], n_broken)


def _read(content: bytes) -> tuple[list[Entry], int, str | None]:
    """Returns the entries, the number of broken lines, and the hash of the last line."""
    entries = []
    n_broken = 0
    previous_hash = None
    for line in map(bytes.strip, content.splitlines()):
        if not line:
            continue
        entry = _parse(line)
        if entry is not None:
            entries.append(entry)
        if entry is None or entry.get("previous_sha256") != previous_hash:
            n_broken += 1
        previous_hash = _hash_of(line)
    return entries, n_broken, previous_hash


def _parse(line: bytes) -> Entry | None:
    try:
        entry = json.loads(line)
    except ValueError:
        return None
    if not _has_types(entry, _REQUIRED_TYPES):
        return None
    if "error_budget" in entry and not _has_types(entry["error_budget"], _TYPES_OF_A_GRANT):
        return None
    return dict(entry)


def _has_types(value: object, types: Mapping[str, type]) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(key), kind) for key, kind in types.items())


def _find(evaluation: Mapping[str, Any], entries: Sequence[Entry]) -> Entry | None:
    """Returns the first entry that records this evaluation.

    A comparison with another baseline is a new evaluation. A model that has ceased to be a candidate is not. Nor may a
    line stand for a comparison whose spending from an error budget it does not record.
    """
    for entry in entries:
        has_same_baseline = evaluation["baseline_sha256"] in (None, entry.get("baseline_sha256"))
        has_same_spending = evaluation.get("error_budget") in (None, entry.get("error_budget"))
        if has_same_baseline and has_same_spending and all(entry[key] == evaluation[key] for key in IDENTITY):
            return entry
    return None


def _append(path: Path, old_content: bytes, new_lines: Sequence[bytes]) -> None:
    """Replaces the whole file by its old bytes and the new lines, so that a kill cannot leave half a line."""
    if old_content and not old_content.endswith(b"\n"):
        old_content += b"\n"
    with replacing(path, durably=True) as scratch:
        scratch.write_bytes(old_content + b"".join(line + b"\n" for line in new_lines))


def _hash_of(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()
