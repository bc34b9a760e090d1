"""Which cases of a monitored classifier still wait for their label."""

from collections.abc import Collection

from medassay.errors import InputError
from medassay.formats.tables import Column, Table
from medassay.phrases import count
from medassay.settings import Assessment
from medassay.tasks.classification.label_columns import assessed, find_label_columns
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.classification.unit_column import names_a_column, with_their_units
from medassay.tasks.classification.unsure_policies import policy_for, unsure_cells

_COUNTED_AS_A_LABEL = ("negative", "positive")


def unlabelled_rows(table: Table, rows: Collection[int], settings: Assessment) -> set[int]:
    """Returns the rows whose label is blank.

    With a column for each finding, a row waits if all are blank, or if one is that `unsure_labels` has no policy for.
    """
    found = find_label_columns(table, settings)
    if isinstance(found, Column):
        _refuse_empty_lists(table, found, rows, settings)
    columns = {"": found} if isinstance(found, Column) else found
    blank = {name: _blank_rows(column, rows, settings) for name, column in columns.items()}
    policies = {name: policy_for("blank", name, settings) for name in assessed(columns, settings)}

    waiting = set.intersection(*blank.values())
    if waiting and any(policy in _COUNTED_AS_A_LABEL for policy in policies.values()):
        remedy = "Write out the labels that are known, and take `blank` out of `unsure_labels`."
        raise _ambiguous(table, waiting, "a label, as `unsure_labels` says", remedy)
    for name, policy in policies.items():
        if not policy:
            waiting |= blank[name]
    if waiting and names_a_column(settings):
        return set(with_their_units(table, waiting, set(rows), settings))
    return waiting


def _blank_rows(column: Column, rows: Collection[int], settings: Assessment) -> set[int]:
    cells = {cell for cell, kind in unsure_cells(column, settings).items() if kind == "blank"}
    return set(column.rows_with(cells, among=rows))


def _refuse_empty_lists(table: Table, column: Column, rows: Collection[int], settings: Assessment) -> None:
    """In a list of findings, an empty cell otherwise means that there is no finding."""
    if settings.task != "multilabel" or ClassificationOptions.of(settings).negative_label:
        return
    if empty := column.rows_with({cell for cell in column.distinct if not cell.strip()}, among=rows):
        remedy = "Write a word such as 'No Finding' for a case without findings, and name it in `negative_label`."
        raise _ambiguous(table, empty, "the absence of every finding", remedy)


def _ambiguous(table: Table, rows: Collection[int], other_meaning: str, remedy: str) -> InputError:
    cause = (
        f"{count(len(rows), 'case has', 'cases have')} a blank label, which could count as {other_meaning}, or mean "
        "that the label has not arrived yet, as it does under `monitoring`"
    )
    return table.refuse(cause, remedy, rows=sorted(rows), code="AMBIGUOUS_VALUE")
