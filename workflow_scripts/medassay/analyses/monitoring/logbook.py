"""`monitoring/MODEL.jsonl`: the baselines and limits that were fixed, and the signals that were seen.

Like the ledger it is no job's output, so it outlives every rerun. Lines are added, and never changed or removed. Each
holds its own hash and that of the line before it, so that an edit shows.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from medassay.formats.write import FORMAT_VERSION, read_json, replacing, write_text
from medassay.notes import Note
from medassay.settings import Assessment, Model, Need

Entry = dict[str, Any]

PLAN, SIGNAL = "plan", "signal"  # the kinds of line
AS_LEFT = "logbook_sha256"  # in the record of the monitoring job: the hash of the logbook as that job left it


class Logbook:
    """One model's lines.

    Args:
        witness: A working file that holds the hash of the last line, by which lines lost from the end are missed.

    Attributes:
        n_damaged: The number of places at which a line was edited or lost.
    """

    def __init__(self, path: Path, witness: Path | None = None) -> None:
        self._path, self._witness = path, witness
        self._content = path.read_bytes() if path.exists() else b""
        self._entries: list[Entry] = []
        self._last_hash: str | None = None
        self.n_damaged = 0
        for line in filter(bytes.strip, self._content.splitlines()):
            entry = _intact(line)
            if entry is None or entry.get("previous_sha256") != self._last_hash:
                self.n_damaged += 1
            if entry is not None:
                self._entries.append(entry)
                self._last_hash = entry["sha256"]
        if witness and witness.exists() and all(entry["sha256"] != witness.read_text() for entry in self._entries):
            self.n_damaged = self.n_damaged or 1
            self._witness = None  # it keeps the lost line's hash, so that the loss shows until that line is back

    def of_kind(self, kind: str) -> list[Entry]:
        """Returns those lines, oldest first."""
        return [entry for entry in self._entries if entry.get("kind") == kind]

    def add(self, kind: str, content: Mapping[str, Any]) -> Entry:
        """Replaces the whole file by its old bytes and the new line, so that a kill cannot leave half a line."""
        time = datetime.now(UTC).isoformat(timespec="seconds")
        entry = {"format_version": FORMAT_VERSION, "kind": kind, "time": time, **content}
        entry["previous_sha256"] = self._last_hash
        entry["sha256"] = self._last_hash = hash_of(entry)
        if self._content and not self._content.endswith(b"\n"):
            self._content += b"\n"
        self._content += json.dumps(entry, allow_nan=False).encode() + b"\n"
        with replacing(self._path, durably=True) as scratch:
            scratch.write_bytes(self._content)
        if self._witness:
            write_text(self._witness, entry["sha256"])
        self._entries.append(entry)
        return entry


def hash_of(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def hash_of_logbook(path: Path) -> str:
    """It is empty where there is no logbook."""
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def has_changed_since(logbook: Path, record: Path) -> bool:
    """Returns whether a logbook was edited, deleted or restored after the job that wrote this record."""
    try:
        return bool(read_json(record)["content"][AS_LEFT] != hash_of_logbook(logbook))
    except (OSError, ValueError, KeyError):
        return True


def _intact(line: bytes) -> Entry | None:
    try:
        entry = json.loads(line)
    except ValueError:
        return None
    if not isinstance(entry, dict):
        return None
    content = {key: value for key, value in entry.items() if key != "sha256"}
    return entry if entry.get("sha256") == hash_of(content) else None


def logbooks_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jsonl"))


def ended_monitoring(folder: Path, settings: Assessment, models: Sequence[Model]) -> list[Note]:
    """Warns of each model that was monitored and no longer is, so that renaming one does not hide its signal."""
    monitored = [model.name for model in models] if Need.TIMELINE in settings.needs else []
    warnings = []
    for path in logbooks_in(folder):
        if path.stem in monitored:
            continue
        logbook = Logbook(path)
        if signals := logbook.of_kind(SIGNAL):
            template = "Model {model} is no longer monitored. It had given a signal of drift on {date}."
            warnings.append(Note("MONITORING_ENDED", template, model=path.stem, date=signals[-1]["date"]))
        elif logbook.of_kind(PLAN):
            warnings.append(Note("MONITORING_ENDED", "Model {model} is no longer monitored.", model=path.stem))
    return warnings
