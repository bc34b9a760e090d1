"""The cases of a reader study, which may be listed only in its ratings and may have no reference standard."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from medassay.analyses.readers.layout import read_layout
from medassay.analyses.readers.options import ReadersOptions, readers_of
from medassay.cohort.characteristics import RowLabels
from medassay.cohort.cohort import CaseRows, CohortReader, ReferenceRead, ResolvedLabels
from medassay.cohort.columns import find_role
from medassay.cohort.ids import Ids, read_ids
from medassay.errors import InputError
from medassay.formats.tables import Column, Table
from medassay.formats.values import is_missing, word_key
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment
from medassay.tasks import load_task
from medassay.tasks.classification.label_columns import find_label_columns
from medassay.tasks.classification.options import ClassificationOptions

_NO_REFERENCE = Note(
    "NO_REFERENCE", "The cases have no reference standard, so only the readers' agreement is measured."
)


def cohort_reader(settings: Assessment) -> CohortReader:
    """Returns what reads an assessment's cases: its task, unless it has readers."""
    task = load_task(settings)
    return _WithReaders(task) if ReadersOptions.of(settings).readers else task


class _WithReaders:
    """A task's way of reading the cohort, with the two exceptions. `CohortReader` describes the methods."""

    def __init__(self, task: CohortReader) -> None:
        self._task = task

    def __getattr__(self, name: str) -> Any:
        return getattr(self._task, name)

    def cases_table(self, settings: Assessment) -> Table | None:
        if ReadersOptions.of(settings).files_of_the_cases(settings):
            return _cases_in_the_ratings(settings)
        return self._task.cases_table(settings)

    def resolve_unsure_labels(
        self, table: Table, scored: Mapping[str, Collection[int]], settings: Assessment
    ) -> ResolvedLabels:
        if _has_labels(table, settings):
            return self._task.resolve_unsure_labels(table, scored, settings)
        return ResolvedLabels(table)

    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        if _has_labels(cases.table, settings):
            return self._task.read_reference(cases, settings)
        return ReferenceRead({}, [_NO_REFERENCE])

    def label_texts(self, table: Table, settings: Assessment) -> list[str]:
        return self._task.label_texts(table, settings) if _has_labels(table, settings) else [""] * len(table)

    def row_labels(
        self, texts: Sequence[str], cases: CaseRows, reference: dict[str, Any], settings: Assessment
    ) -> RowLabels | None:
        return self._task.row_labels(texts, cases, reference, settings) if _has_labels(cases.table, settings) else None


def _has_labels(table: Table, settings: Assessment) -> bool:
    """Where the config names a column of labels, the task reads it, and refuses a name that is misspelt."""
    reference = readers_of(settings).reference
    if reference != "if_present" or settings.medmnist:
        return reference != "none"
    if "label" in settings.columns or find_role(table, "label", settings.columns):
        return True
    if settings.task == "regression":
        return False
    try:
        find_label_columns(table, settings)
    except InputError as error:
        return any(problem.code != "MISSING_COLUMN" for problem in error.problems)
    return True


def _cases_in_the_ratings(settings: Assessment) -> Table:
    """Returns each case's first row, with the columns that describe the case and not a reading of it."""
    classes = [] if settings.task == "regression" else ClassificationOptions.of(settings).classes or []
    layout = read_layout(settings, classes)
    table, of_readings = layout.table, layout.columns_of_the_readings()
    ids = read_ids(table, layout.case, settings.ids)
    first_row: dict[str, int] = {}
    for row, key in enumerate(ids.keys):
        first_row.setdefault(key, row)
    columns = [column for column in table.columns if not any(column is other for other in of_readings)]
    described = Table(table.path, columns, table.row_numbers)
    with_a_role = [find_role(described, role, settings.columns) for role in ("label", "patient", "split")]
    with_a_role += [table.find(factor["column"]) for factor in settings.subgroups.values() if "column" in factor]

    kept = []
    for column in columns:
        words = column.map(lambda cell: "" if is_missing(cell) else word_key(cell), object)
        rows = [row for row, key in enumerate(ids.keys) if words[row] != words[first_row[key]]]
        if column is layout.case or not rows:
            kept.append(column)
        elif any(column is other for other in with_a_role):
            raise _differs_within_a_case(table, column, rows, ids)
    note = Note("CASES_FROM_RATINGS", "The cases were taken from the ratings. The rows of one case count as one here.")
    return replace(table.only(kept, list(first_row.values())), notes=[note])


def _differs_within_a_case(table: Table, column: Column, rows: list[int], ids: Ids) -> InputError:
    n_cases = len({ids.keys[row] for row in rows})
    cause = f"this column describes a case, but it differs between the rows of {count(n_cases, 'case')}"
    remedy = "Give it the same value on every row of a case, or list the cases in a table of their own under `cases`."
    examples = quoted(ids.spellings[row] for row in rows)
    return table.refuse(cause, remedy, rows=rows, column=column, ids=examples, code="CONFLICTING_VALUES")
