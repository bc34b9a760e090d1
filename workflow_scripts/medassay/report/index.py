"""Every assessment at a glance."""

from collections.abc import Collection, Mapping, Sequence

from medassay.report.outcome import Outcome
from medassay.report.render import templates

_TONES = {"passed": "neutral", "running": "warn", "blocked": "fail", "error": "fail"}


def render_index(
    status: str,
    statuses: Mapping[str, str],
    outcomes: Mapping[str, Outcome | None],
    has_report: Collection[str],
    earlier: Sequence[str],
    messages: Sequence[str],
) -> str:
    """`earlier` are assessments whose reports are on disk but are not part of this run."""
    tone = _TONES[status]
    if status == "passed" and any(
        outcome and outcome.summary and outcome.summary["tone"] == "warn" for outcome in outcomes.values()
    ):
        tone = "warn"
    return (
        templates()
        .get_template("index.html.j2")
        .render(
            status=status,
            tone=tone,
            not_assessed=[name for name, outcome in outcomes.items() if outcome and outcome.not_assessed],
            statuses=statuses,
            outcomes=outcomes,
            has_report=has_report,
            earlier=earlier,
            messages=messages,
            tones=_TONES,
        )
    )
