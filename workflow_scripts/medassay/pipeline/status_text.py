"""The summary of a run that the terminal shows. It repeats the first screen of each report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from medassay.phrases import count, sentences
from medassay.pipeline import layout
from medassay.pipeline.layout import Paths
from medassay.report.outcome import Summary

_MAX_IN_FULL = 3  # with more assessments than this, each answer gets one line
_MAX_THREATS = 5
_INDENT = "  "
_STATUS_WIDTH = 8


def describe_status(root: Path, status: Mapping[str, Any]) -> str:
    """Returns each assessment's result, the run's messages, and the paths of the reports.

    Args:
        root: The results folder.
        status: The content of its `status.json`.
    """
    is_brief = len(status["assessments"]) > _MAX_IN_FULL
    lines = []
    for name in status["assessments"]:
        if is_brief:
            lines.extend(_describe_briefly(status, name))
        else:
            lines.extend(_describe_in_full(status, name))
    if status["messages"]:
        lines += ["", *status["messages"]]

    possible_reports = [Paths(root, name)(layout.REPORT) for name in status["assessments"]]
    reports = [path for path in possible_reports if path.exists()]
    index_line = f"Index:  {root / layout.INDEX}"
    if is_brief:
        index_line += f" links to all {len(reports)} reports"
        reports = reports[:1]
    lines += ["", *(f"Report: {path}" for path in reports), index_line]
    return "\n".join(lines).lstrip("\n")


def _describe_briefly(status: Mapping[str, Any], name: str) -> list[str]:
    """Returns the banner's title and the first line of each answer."""
    summary = _summary(status, name)
    if not summary:
        return [_heading(status, name)]
    lines = [f"{_heading(status, name)}: {summary['title']}."]
    for answer in summary["answers"]:
        more = ["(More in the report.)"] if len(answer["lines"]) > 1 else []
        lines.append(_INDENT + sentences(answer["question"], *answer["lines"][:1], *more))
    return lines


def _describe_in_full(status: Mapping[str, Any], name: str) -> list[str]:
    summary = _summary(status, name)
    if not summary:
        return [_heading(status, name)]
    lines = [f"{_heading(status, name)}: {summary['title']}. {summary['text']}"]
    for answer in summary["answers"]:
        shown = answer["lines"]
        if answer is summary["answers"][-1] and len(shown) > _MAX_THREATS + 2:
            # The last line is kept, because it usually lists what was not checked.
            n_left_out = len(shown) - _MAX_THREATS - 1
            shown = [*shown[:_MAX_THREATS], f"The report has {count(n_left_out, 'more finding')}.", shown[-1]]
        lines += [f"{_INDENT}{answer['question']}", *(f"{_INDENT * 2}{line}" for line in shown)]
    return lines


def _summary(status: Mapping[str, Any], name: str) -> Summary | None:
    """There is none where the report was not built, or where an earlier version wrote the status."""
    summary: Summary | None = status.get("summaries", {}).get(name)
    return summary


def _heading(status: Mapping[str, Any], name: str) -> str:
    word = "not assessed" if name in status.get("not_assessed", {}) else status["assessments"][name]
    return f"{word:{_STATUS_WIDTH}} {name}"
