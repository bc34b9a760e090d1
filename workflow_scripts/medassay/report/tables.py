"""Estimates as table cells, with their notes as footnotes."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence

from medassay.phrases import sentences
from medassay.report.blocks import Block, Cell, Folded, Table
from medassay.report.results import ModelResults, Results
from medassay.stats.estimates import Estimate
from medassay.stats.labels import summary_name
from medassay.stats.metric import Rounding

UNDEFINED = Cell("undefined", tone="muted")
NOT_STATED = Cell("not stated", tone="muted")
_LONGEST_UNFOLDED = 16

Row = tuple[Sequence[str], Sequence[Estimate | None]]  # its labels, and an estimate for each column
Counts = Mapping[str, str] | None  # fields such as `n_cases`, each with its heading


def number(value: float, rounding: Rounding = "usual") -> str:
    """Returns a value as a reader sees it.

    Args:
        rounding: `usual` gives three decimals, fewer from 10 up, and more where the value would look like 0 or 1.
            `fine` keeps the three from 10 up. `coarse` gives one or two decimals from 0.1 up, and `significant` three
            digits below 0.1. `whole` gives none, and `signed` gives one and a sign.
    """
    size = abs(value)
    if math.isinf(value):
        return "infinite"
    if rounding == "signed":
        return f"{value + 0.0:+,.1f}"  # adding 0.0 turns a negative zero into zero
    if rounding == "whole":
        return f"{value:,.0f}"
    if rounding == "significant" and 0 < size < 0.1:
        return f"{value:.3g}"
    if rounding == "coarse" and size >= 0.1:
        return f"{value:,.2f}" if size < 10 else f"{value:,.1f}"
    decimals = _decimals(value, rounding)
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def _decimals(value: float, rounding: Rounding) -> int:
    if abs(value) >= 10 and rounding != "fine":
        return 2 if abs(value) < 100 else 1
    if round(value, 6) == 1:  # more zeros would say nothing more
        return 3
    gap_to_0_or_1 = min(abs(value), abs(1 - value))
    if 0 < gap_to_0_or_1 < 0.0005:
        return min(6, 1 - math.floor(math.log10(gap_to_0_or_1)))
    return 3


def interval(low: float | None, high: float | None, rounding: Rounding) -> str:
    """Returns an interval in brackets, or nothing where there is none."""
    if low is None or high is None:
        return ""
    return f"({number(low, rounding)} to {number(high, rounding)})"


def value_cell(estimate: float | None, low: float | None, high: float | None, rounding: Rounding) -> Cell:
    """Returns the cell of a value and its interval."""
    if estimate is None:
        return UNDEFINED
    return Cell(number(estimate, rounding), interval(low, high, rounding))


def with_interval(row: Estimate) -> str:
    """Returns an estimate and its interval, for a sentence."""
    cell = value_cell(row.estimate, row.ci_low, row.ci_high, row.definition.rounding)
    return sentences(cell.text, cell.detail)


def named_with_interval(row: Estimate) -> str:
    """Returns the same after the metric's name."""
    name = summary_name(row.target, row.definition)
    if row.definition.level and name[-1].isdigit():  # two numbers in a row would read as one
        name += " ="
    return f"{name} {with_interval(row)}"


def estimate_table(
    caption: str, labels: Sequence[str], rows: Iterable[Row], *, counts: Counts = None, headings: Sequence[str] = ()
) -> Table:
    """Returns a table of estimates, without the rows and the columns that have none.

    Args:
        labels: The headings of the rows' labels.
        counts: The counts that end each row. They are those of its first estimate.
        headings: Those of the estimates' columns. By default they are the metrics' labels.
    """
    rows = [(row_labels, estimates) for row_labels, estimates in rows if any(estimates)]
    columns = {}
    for position, column in enumerate(zip(*(estimates for _, estimates in rows), strict=True)):
        if any(column):
            columns[position] = headings[position] if headings else _first(column).definition.label
    count_headings = {}
    for name, heading in (counts or {}).items():
        if any(getattr(_first(estimates), name) is not None for _, estimates in rows):
            count_headings[name] = heading

    footnotes: dict[str, int] = {}
    body = []
    for row_labels, estimates in rows:
        cells = [Cell(label) for label in row_labels]
        cells += [_estimate_cell(estimates[position], footnotes) for position in columns]
        cells += [count_cell(getattr(_first(estimates), name)) for name in count_headings]
        body.append(cells)
    return Table(caption, [*labels, *columns.values(), *count_headings.values()], body, len(labels), list(footnotes))


def model_table(
    results: Results, caption: str, split: str, target: str, metrics: Sequence[str], *, counts: Counts = None
) -> Table:
    """Returns a table of one target, with a row for each model."""
    rows = [([model.name], model.find_each(split, target, metrics)) for model in results.measured]
    return estimate_table(caption, ["Model"], rows, counts=counts)


def target_rows(
    models: Sequence[ModelResults],
    split: str,
    targets: Iterable[str],
    metrics: Sequence[str],
    *,
    name_of: Callable[[str], str] = str,
) -> list[Row]:
    """Returns a row for each target and model, labelled with both. `name_of` gives a target's label."""
    rows: list[Row] = []
    for target in targets:
        rows += [([name_of(target), model.name], model.find_each(split, target, metrics)) for model in models]
    return rows


def count_cell(size: int | None) -> Cell:
    return Cell("" if size is None else f"{size:,}")


def folded_if_long(table: Table, title: str) -> list[Block]:
    """Returns the table, under a fold of this title if it is long, and nothing if it is empty."""
    if len(table.rows) > _LONGEST_UNFOLDED:
        return [Folded(f"{title} ({len(table.rows):,} rows)", [table])]
    return unless_empty(table)


def unless_empty(table: Table) -> list[Block]:
    return [table] if table.rows else []


def _first(estimates: Iterable[Estimate | None]) -> Estimate:
    return next(row for row in estimates if row)


def _estimate_cell(row: Estimate | None, footnotes: dict[str, int]) -> Cell:
    """A note that is new to the table is added to its `footnotes`, with the next number."""
    if row is None:
        return Cell("")
    mark = str(footnotes.setdefault(row.note, len(footnotes) + 1)) if row.note else ""
    if row.estimate is None:
        return Cell("undefined", marks=mark, tone="muted")
    rounding = row.definition.rounding
    detail = interval(row.ci_low, row.ci_high, rounding) if row.definition.shows_interval else ""
    return Cell(number(row.estimate, rounding), detail, mark)
