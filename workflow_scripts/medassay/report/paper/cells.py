"""What the paper's tables share. They are `Table` blocks, in which a row of one cell heads the rows below it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from medassay.report.blocks import Cell
from medassay.report.results import Results
from medassay.report.tables import value_cell
from medassay.stats.estimates import Estimate

Item = TypeVar("Item")

NOT_MEASURED = Cell("\N{EN DASH}")
UNNAMED_CLASS = "the positive class"  # what the results call that of a binary task whose finding has no name
_MINUS = re.compile(r"(?<!\w)-(?=\d)")


@dataclass
class Footnotes:
    """A table's footnotes, each said once."""

    texts: list[str] = field(default_factory=list)

    def mark(self, text: str) -> str:
        """Returns the number of this footnote, which is added if it is new. An empty text has none."""
        if not text:
            return ""
        if text not in self.texts:
            self.texts.append(text)
        return str(self.texts.index(text) + 1)


def with_minus_signs(text: str) -> str:
    return _MINUS.sub("\N{MINUS SIGN}", text)


def number_cell(cell: Cell, marks: str = "") -> Cell:
    return Cell(with_minus_signs(cell.text), with_minus_signs(cell.detail), marks)


def estimate_cell(row: Estimate | None, footnotes: Footnotes) -> Cell:
    if row is None:
        return NOT_MEASURED
    low, high = (row.ci_low, row.ci_high) if row.definition.shows_interval else (None, None)
    marks = sorted({footnotes.mark(str(note)) for note in row.notes}, key=int)
    return number_cell(value_cell(row.estimate, low, high, row.definition.rounding), ",".join(marks))


def metric_heading(results: Results, metric: str, label: str = "") -> str:
    """Returns a metric's label with its physical unit, as in `HD95 (mm)`."""
    definition = results.definition(metric)
    label = label or definition.label
    unit = definition.unit_in(results.task.file_units(results.measured[0]))
    return f"{label} ({unit})" if unit and f"({unit})" not in label else label


def cohort_heading(results: Results, split: str) -> str:
    if results.cohort and (scheme := results.cohort.scheme_of(split)):
        return f"Held-out cases of {scheme}"
    return results.split_title(split)


def capitalised(text: str) -> str:
    """A word such as `mAP` keeps its letters."""
    first_word = text.partition(" ")[0]
    return text[:1].upper() + text[1:] if first_word.islower() else text


def in_parts(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """Divides a table's columns evenly among as few tables as hold them."""
    n_parts = -(-len(items) // most)
    size = -(-len(items) // max(n_parts, 1))
    return [items[start : start + size] for start in range(0, len(items), max(size, 1))]
