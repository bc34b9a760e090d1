"""Estimates as table cells, with their notes as footnotes."""

import math
from collections.abc import Iterable, Sequence

from medassay.report.blocks import Block, Cell, Folded, Table
from medassay.stats.estimates import Estimate

METRIC_NAMES = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "ppv": "PPV",
    "npv": "NPV",
    "ece": "ECE",
    "medmnist_auc": "MedMNIST AUC",
    "medmnist_acc": "MedMNIST ACC",
    "brier": "Brier score",
    "quadratic_weighted_kappa": "Quadratic-weighted kappa",
}
_WITHOUT_INTERVAL = ("prevalence", "threshold")
_COUNT_NAMES = {"n_patients": "Patients", "n_cases": "Cases", "n_events": "Positives"}
_LONGEST_UNFOLDED = 20

Row = tuple[Sequence[str], Sequence[Estimate | None]]  # its labels, and an estimate for each metric


def metric_name(metric: str) -> str:
    return METRIC_NAMES.get(metric, metric.replace("_", " ").capitalize())


def number(value: float) -> str:
    """Three decimals, and more where three would make a value look like exactly 0 or 1."""
    gap = min(abs(value), abs(1 - value))
    decimals = 3 if not 0 < gap < 0.0005 else min(6, 1 - math.floor(math.log10(gap)))
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def interval(row: Estimate) -> str:
    return "" if row.ci_low is None or row.ci_high is None else f"({number(row.ci_low)} to {number(row.ci_high)})"


def with_interval(row: Estimate) -> str:
    return "undefined" if row.estimate is None else f"{number(row.estimate)} {interval(row)}".strip()


def estimate_table(
    caption: str, labels: Sequence[str], metrics: Sequence[str], rows: Iterable[Row], *, counts: Sequence[str] = ()
) -> Table:
    """Leaves out a row, or a metric, that has no estimate at all. `counts` are fields such as `n_cases`."""
    rows = [(own, estimates) for own, estimates in rows if any(estimates)]
    kept = [i for i in range(len(metrics)) if any(estimates[i] for _, estimates in rows)]
    firsts = [next(row for row in estimates if row) for _, estimates in rows]
    counts = [name for name in counts if any(getattr(first, name) is not None for first in firsts)]
    notes: dict[str, int] = {}

    def cell(row: Estimate | None) -> Cell:
        if row is None:
            return Cell("")
        mark = str(notes.setdefault(row.note, len(notes) + 1)) if row.note else ""
        if row.estimate is None:
            return Cell("undefined", marks=mark, tone="muted")
        return Cell(number(row.estimate), "" if row.metric in _WITHOUT_INTERVAL else interval(row), mark)

    body = []
    for (own, estimates), first in zip(rows, firsts, strict=True):
        sizes = [getattr(first, name) for name in counts]
        counted = [Cell("" if size is None else f"{size:,}") for size in sizes]
        body.append([*map(Cell, own), *(cell(estimates[i]) for i in kept), *counted])
    header = [*labels, *(metric_name(metrics[i]) for i in kept)]
    header += [_COUNT_NAMES[name] for name in counts]
    return Table(caption, header, body, len(labels), list(notes))


def folded_if_long(table: Table, title: str) -> list[Block]:
    if len(table.rows) > _LONGEST_UNFOLDED:
        return [Folded(f"{title} ({len(table.rows):,} rows)", [table])]
    return [table] if table.rows else []
