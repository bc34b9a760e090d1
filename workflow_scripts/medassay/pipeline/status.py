"""`status.json` and `index.html`. They stand outside Snakemake's graph, so they are right after a crash too.

Throughout, `root` is the results folder.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from medassay.errors import Exit, Problem
from medassay.formats.write import read_json, write_json, write_text
from medassay.pipeline import layout, stages
from medassay.pipeline.hashes import content_hash, file_hash
from medassay.pipeline.layout import Paths
from medassay.pipeline.listing import Listing
from medassay.pipeline.ownership import has_our_signature
from medassay.pipeline.status_text import describe_status
from medassay.report.outcome import STATUS_OF, Outcome

NOT_STARTED = "The run could not be started; see Snakemake's log."
STOPPED_EARLY = "Snakemake stopped before the run was complete. Run again."

_FILES = (layout.STATUS, layout.INDEX)


def mark_running(root: Path, names: Iterable[str]) -> None:
    """Records that the assessments of these names are under way, in place of any verdict."""
    _publish(root, None, dict.fromkeys(names), [])


def withdraw_verdict(root: Path) -> None:
    """Replaces a standing verdict by "running", and leaves any other status as it is."""
    last = last_status(root)
    if last.get("status") in ("passed", "blocked"):
        mark_running(root, last["assessments"])


def mark_failed(root: Path, code: Exit, messages: list[str]) -> None:
    """Records a run that ended without a verdict. Earlier results stay, but the index no longer vouches for them.

    Where one of the two files is someone else's, it is left alone, and the other is still withdrawn.
    """
    ours = [name for name in _FILES if has_our_signature(root / name)]
    has_foreign_file = any((root / name).exists() for name in _FILES if name not in ours)
    with suppress(OSError):
        _publish(root, code, {}, messages, files=ours if has_foreign_file else _FILES)


def mark_refused(root: Path, problems: Iterable[Problem]) -> None:
    """Records a refusal, so that an earlier pass does not outlive a config that can no longer be run."""
    if has_status(root):
        mark_failed(root, Exit.BAD_INPUT, [problem.describe() for problem in problems])
        # The index says that a report is out of date, but nothing would say so of a table that is sent to a journal.
        for folder in list(root.glob(layout.PAPER.format(assessment="*"))):
            with suppress(OSError):
                Listing.of(stages.PAPER, Paths(root, folder.parent.name)).withdraw()


def has_status(root: Path) -> bool:
    """Returns whether an earlier run has left a status or an index."""
    return any(has_our_signature(root / name) for name in _FILES)


def conclude(root: Path, outcomes: Mapping[str, Outcome]) -> Exit:
    """Records each assessment's outcome, and returns the worst of their exit codes."""
    code = Exit(max(outcome.exit_code for outcome in outcomes.values()))
    messages: list[str] = []
    for name, outcome in outcomes.items():
        messages.extend(f"{name}: {message}" for message in outcome.messages)
    _publish(root, code, outcomes, messages)
    return code


def read_outcomes(root: Path, names: Iterable[str]) -> dict[str, Outcome]:
    """Returns the outcome of each of these assessments whose report is built."""
    files = {name: Paths(root, name)(layout.OUTCOME) for name in names}
    return {name: Outcome(**read_json(path)) for name, path in files.items() if path.exists()}


def last_status(root: Path) -> dict[str, Any]:
    """Returns the content of `status.json`, which is empty if the file is absent or damaged."""
    try:
        return read_json(root / layout.STATUS)
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def stamp(root: Path) -> tuple[int, int] | None:
    """Returns something that changes whenever `status.json` is written."""
    path = root / layout.STATUS
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None


def shows_a_pass(root: Path) -> bool:
    """Returns whether the last run passed, and the status and the index are still as it wrote them."""
    last = last_status(root)
    if last.get("status") != "passed" or not is_sealed(last):
        return False
    return bool(file_hash(root / layout.INDEX) == last["index_sha256"])


def is_sealed(content: Mapping[str, Any]) -> bool:
    """Returns whether the content of a `status.json` still has the hash that it was written with."""
    return content.get("sha256") == _seal(content)


def summary(root: Path) -> str:
    """Returns what a person at the terminal needs to know of the last run."""
    return describe_status(root, read_json(root / layout.STATUS))


def _publish(
    root: Path,
    code: Exit | None,
    outcomes: Mapping[str, Outcome | None],
    messages: list[str],
    *,
    files: Collection[str] = _FILES,
) -> None:
    """Writes the status and the index. None, as the code or as an outcome, means that it is still running."""
    try:
        content, index = _render(root, code, outcomes, messages)
        if layout.STATUS in files:
            write_json(root / layout.STATUS, content)
        if layout.INDEX in files:
            write_text(root / layout.INDEX, index)
    except OSError:
        # On a full disk nothing new can be written, but the last run's verdict can still be removed.
        for name in files:
            (root / name).unlink(missing_ok=True)
        raise


def _render(
    root: Path, code: Exit | None, outcomes: Mapping[str, Outcome | None], messages: list[str]
) -> tuple[dict[str, Any], str]:
    """Returns the content of `status.json` and the text of `index.html`."""
    from medassay.report.index import render_index  # most steps only read the status, and need no templates

    status = "running" if code is None else STATUS_OF[code]
    statuses = {name: outcome.status if outcome else "running" for name, outcome in outcomes.items()}

    with_report = {name for name in outcomes if _has_report(root, name)}
    ever_run = sorted(path.name for path in Paths(root)(layout.WORK).glob("*"))
    not_current = [name for name in ever_run if name not in outcomes and _has_report(root, name)]
    # An outcome's messages may hold ids, so the index shows messages only where there is no outcome.
    index = render_index(status, statuses, outcomes, with_report, not_current, [] if outcomes else messages)

    finished = {name: outcome for name, outcome in outcomes.items() if outcome}
    content = {
        "status": status,
        "exit_code": code,
        "assessments": statuses,
        "messages": messages,
        "not_assessed": {name: outcome.not_assessed for name, outcome in finished.items() if outcome.not_assessed},
        "headlines": {name: outcome.headlines for name, outcome in finished.items() if outcome.headlines},
        "caveats": {name: outcome.caveats for name, outcome in finished.items() if outcome.caveats},
        "caveat_kinds": {name: outcome.caveat_kinds for name, outcome in finished.items() if outcome.caveat_kinds},
        "releases": {name: outcome.releases for name, outcome in finished.items() if outcome.releases},
        "summaries": {name: outcome.summary for name, outcome in finished.items() if outcome.summary},
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "index_sha256": hashlib.sha256(index.encode(errors="backslashreplace")).hexdigest(),
    }
    return {**content, "sha256": _seal(content)}, index


def _has_report(root: Path, assessment: str) -> bool:
    return Paths(root, assessment)(layout.REPORT).exists()


def _seal(content: Mapping[str, Any]) -> str:
    """Returns the hash of everything in `status.json` but the hash itself."""
    return content_hash({key: value for key, value in content.items() if key != "sha256"})
