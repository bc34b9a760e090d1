"""Joins the files of a model's folds before their scores are read.

What a column means is often told from its values: whether a score is the confidence of a call, or in whose terms the
calls are. One fold may be too small to show that, and all folds must be read in the same way.
"""

from collections.abc import Sequence
from dataclasses import replace

from medassay.cohort.predictions import Matched
from medassay.formats.tables import Column
from medassay.grouping import grouped


def alike_parts(parts: Sequence[Matched]) -> list[list[Matched]]:
    """Groups the parts of one split whose files have the same columns."""

    def layout(part: Matched) -> object:
        columns = tuple((column.name, column.series.dtype.kind == "f") for column in part.table.columns)
        return part.split, part.table.delimiter, len(part.unnamed), columns

    return list(grouped((layout(part), part) for part in parts).values())


def joined(parts: Sequence[Matched]) -> Matched:
    """Returns one part with the matched rows of them all. Its rows have no numbers that a message could give."""
    first = parts[0]
    columns = _joined_columns(parts, [part.table.columns for part in parts])
    cases = [case for part in parts for case in part.cases]
    path = f"{first.table.path} and the other folds' files"
    table = replace(first.table, path=path, columns=columns, row_numbers=range(len(cases)), is_folder=True)
    unnamed = _joined_columns(parts, [part.unnamed for part in parts])
    return Matched(first.split, table, unnamed, list(range(len(cases))), cases)


def _joined_columns(parts: Sequence[Matched], columns_of_each: Sequence[Sequence[Column]]) -> list[Column]:
    import pandas as pd  # slow to import, and only the step that reads the files gets here

    columns = []
    for alike in zip(*columns_of_each, strict=True):
        pieces = [column.series.take(part.rows) for part, column in zip(parts, alike, strict=True)]
        columns.append(Column(alike[0].name, pd.concat(pieces, ignore_index=True)))
    return columns
