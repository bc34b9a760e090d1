"""Reads the reference values and a model's predictions."""

from collections.abc import Collection, Sequence

import numpy as np

from medassay.cohort.cohort import CaseRows, ReferenceRead
from medassay.cohort.columns import find_role, find_stated, missing_role, require_named
from medassay.cohort.predictions import Matched, read_predictions
from medassay.errors import Problems
from medassay.evaluation.task import Request, Scored, Scoring
from medassay.formats.tables import Column, Table
from medassay.formats.text import refuse_file
from medassay.formats.values import is_missing, read_number_array
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment
from medassay.stats.arrays import Floats
from medassay.tasks.regression.options import RegressionOptions

_PERCENT = ("%", "percent", "per cent")


def read_reference(cases: CaseRows, settings: Assessment) -> ReferenceRead:
    column = _label_column(cases.table, settings)
    values = read_values(cases.table, column, cases.rows, settings)
    _refuse_disagreeing_repeats(cases, column, settings)
    note = Note("REFERENCE_COLUMN", "The reference values were read from the column {column!r}.", column=column.name)
    return ReferenceRead({"values": values.tolist()}, [note])


def unlabelled_rows(table: Table, rows: Collection[int], settings: Assessment) -> list[int]:
    """A formula's error, such as #DIV/0!, is damage and no blank."""
    column = _label_column(table, settings)
    blanks = {cell for cell in column.distinct if is_missing(cell) and not cell.strip().startswith("#")}
    return column.rows_with(blanks, among=rows)


def _label_column(table: Table, settings: Assessment) -> Column:
    if names := settings.columns.get("label"):  # a misspelt name must not fall back on a column with a usual one
        return find_stated(table, "label", settings.columns) or require_named(table, names[0], "`columns.label`")
    if column := find_role(table, "label", settings.columns):
        return column
    raise missing_role(table, "label")


def _refuse_disagreeing_repeats(cases: CaseRows, column: Column, settings: Assessment) -> None:
    scored_rows = set(cases.rows)
    groups = [
        rows
        for rows in cases.repeats
        if not scored_rows.isdisjoint(rows)
        and len(set(column.cells_at(rows))) > 1
        and np.ptp(read_values(cases.table, column, rows, settings)) > 0
    ]
    if groups:
        cause = f"{count(len(groups), 'case is', 'cases are')} listed more than once, with different reference values"
        remedy = "Give each case one reference value."
        raise cases.table.refuse(cause, remedy, rows=groups[0], column=column, code="CONFLICTING_VALUES")


def score_cases(request: Request) -> Scoring:
    """Returns, for each scored split, a row a case with its reference value and its prediction."""
    problems = Problems()
    files = read_predictions(request.model, request.cohort, request.settings, request.known_cases, problems)
    reference = np.array(request.cohort.reference["values"], dtype=float)
    predicted = np.full(len(reference), np.nan)
    notes = list(files.notes)
    for part in files.parts:
        with problems.gathering():
            column = _score_column(part, request.settings)
            predicted[part.cases] = read_values(part.table, column, part.rows, request.settings)
            if not part.unnamed:
                template = "The predictions were read from the column {column!r}."
                notes.append(Note("PREDICTION_COLUMN", template, column=column.name))
    problems.raise_any()

    splits = {}
    for split, members in request.cohort.splits.items():
        cases = np.array(members, dtype=np.intp)
        cases = cases[~np.isnan(predicted[cases])]  # with `missing_predictions: exclude`, a warning counts the others
        splits[split] = Scored(cases, np.column_stack([reference[cases], predicted[cases]]))
    units = RegressionOptions.of(request.settings).units or ""
    return Scoring(splits, list(dict.fromkeys(notes)), files.warnings, about={"units": units})


def _score_column(part: Matched, settings: Assessment) -> Column:
    if len(part.unnamed) > 1:
        cause = f"the array has {len(part.unnamed):,} columns, but a regression predicts one number for each case"
        remedy = "Save one column. For several quantities, write an assessment for each."
        raise refuse_file(part.table.path, cause, remedy, code="SHAPE_MISMATCH")
    if part.unnamed:
        return part.unnamed[0]
    if (stated := settings.columns.get("score")) and not find_stated(part.table, "score", settings.columns):
        return require_named(part.table, stated[0], "`columns.score`")
    if column := find_role(part.table, "score", settings.columns):
        return column
    raise missing_role(part.table, "score")


def read_values(table: Table, column: Column, rows: Sequence[int], settings: Assessment) -> Floats:
    """Elsewhere `55%` is the probability 0.55. Here that would put the errors on another scale than the tolerance."""
    percentages = {cell for cell in column.cells_at(rows) if cell.rstrip().endswith("%")}
    if not percentages:
        return read_number_array(table, column, rows)
    if (RegressionOptions.of(settings).units or "").casefold() not in _PERCENT:
        bad_rows = sorted(column.rows_with(percentages, among=rows))
        cause = f"a value such as {quoted(column.cells_at(bad_rows[:1]))} could be meant in percent or as a fraction"
        remedy = 'Add `units: "%"` to read 55% as 55, or write the values without the sign.'
        raise table.refuse(cause, remedy, rows=bad_rows, column=column, code="AMBIGUOUS_VALUE")
    without_signs = Column(column.name, [cell.rstrip().removesuffix("%") for cell in column.cells])
    return read_number_array(table, without_signs, rows)
