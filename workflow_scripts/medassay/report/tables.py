"""Estimates as table cells, with their notes as footnotes."""

import math
from collections.abc import Iterable, Mapping, Sequence

from medassay.report.blocks import Block, Cell, Folded, Table
from medassay.stats.estimates import Estimate
from medassay.stats.names import metric_name, summary_name

_WITHOUT_INTERVAL = ("prevalence", "threshold")
_OF_ANY_SCALE = ("mse", "rmse", "mae")
_COARSE = ("hd95", "hausdorff", "assd", "noc", "interactions", "seconds_per_case", "likert_visual_score")
_COUNTS = ("missed", "false_marks")
_LONGEST_UNFOLDED = 16

Row = tuple[Sequence[str], Sequence[Estimate | None]]  # its labels, and an estimate for each metric
Counts = Mapping[str, str] | None  # fields such as `n_cases`, each with its heading


def number(value: float, metric: str = "") -> str:
    """Three decimals; fewer from 10 up or for distances and effort, and more where a value would look like 0 or 1."""
    if math.isinf(value):
        return "infinite"
    if metric == "per_1000":
        return f"{value + 0.0:+,.1f}"
    if metric.partition("@")[0] in _COUNTS:
        return f"{value:,.0f}"
    if metric.removesuffix("_median") in _OF_ANY_SCALE and 0 < abs(value) < 0.1:
        return f"{value:.3g}"
    if metric.partition("@")[0].removesuffix("_median") in _COARSE and abs(value) >= 0.1:
        return f"{value:,.{2 if abs(value) < 10 else 1}f}"
    gap = min(abs(value), abs(1 - value))
    decimals = 3 if not 0 < gap < 0.0005 else min(6, 1 - math.floor(math.log10(gap)))
    decimals = decimals if abs(value) < 10 or metric == "threshold" else 2 if abs(value) < 100 else 1
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def interval(row: Estimate) -> str:
    if row.ci_low is None or row.ci_high is None:
        return ""
    return f"({number(row.ci_low, row.metric)} to {number(row.ci_high, row.metric)})"


def with_interval(row: Estimate) -> str:
    return "undefined" if row.estimate is None else f"{number(row.estimate, row.metric)} {interval(row)}".strip()


def named_with_interval(row: Estimate) -> str:
    name = summary_name(row.target, row.metric)
    return f"{name}{' =' * ('@' in row.metric and name[-1].isdigit())} {with_interval(row)}"


def estimate_table(
    caption: str,
    labels: Sequence[str],
    metrics: Sequence[str],
    rows: Iterable[Row],
    *,
    counts: Counts = None,
    headings: Sequence[str] = (),
) -> Table:
    """Leaves out a row, or a metric, that has no estimate at all."""
    rows = [(own, estimates) for own, estimates in rows if any(estimates)]
    kept = [i for i in range(len(metrics)) if any(estimates[i] for _, estimates in rows)]
    firsts = [next(row for row in estimates if row) for _, estimates in rows]
    counts = {
        name: heading
        for name, heading in (counts or {}).items()
        if any(getattr(first, name) is not None for first in firsts)
    }
    notes: dict[str, int] = {}

    def cell(row: Estimate | None) -> Cell:
        if row is None:
            return Cell("")
        mark = str(notes.setdefault(row.note, len(notes) + 1)) if row.note else ""
        if row.estimate is None:
            return Cell("undefined", marks=mark, tone="muted")
        return Cell(number(row.estimate, row.metric), "" if row.metric in _WITHOUT_INTERVAL else interval(row), mark)

    body = []
    for (own, estimates), first in zip(rows, firsts, strict=True):
        sizes = [getattr(first, name) for name in counts]
        counted = [Cell("" if size is None else f"{size:,}") for size in sizes]
        body.append([*map(Cell, own), *(cell(estimates[i]) for i in kept), *counted])
    header = [*labels, *(headings[i] if headings else metric_name(metrics[i]) for i in kept)]
    header += counts.values()
    return Table(caption, header, body, len(labels), list(notes))


def folded_if_long(table: Table, title: str) -> list[Block]:
    if len(table.rows) > _LONGEST_UNFOLDED:
        return [Folded(f"{title} ({len(table.rows):,} rows)", [table])]
    return [table] if table.rows else []
