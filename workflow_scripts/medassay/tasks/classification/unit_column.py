"""The column of the cases table that `unit` names, such as `slide_id`."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from medassay.cohort.cohort import CaseRows
from medassay.cohort.columns import available, find_case_column
from medassay.cohort.ids import id_key, patient_mode, read_ids
from medassay.cohort.patients import read_patients
from medassay.formats.tables import Column, Table
from medassay.formats.values import is_missing
from medassay.notes import Note
from medassay.phrases import count, suggestion
from medassay.settings import Assessment
from medassay.tasks.classification.classes import Reference


def names_a_column(settings: Assessment) -> bool:
    return settings.unit not in ("case", "patient")


def read_units(cases: CaseRows, settings: Assessment) -> tuple[list[int], list[Note], list[Note]]:
    """Returns the number of each scored case's unit, a note that counts the units, and any warnings.

    A unit lies within one patient, since patients are what is resampled. So `study1`, or `left`, is a different unit
    in each patient who has it.
    """
    column = _unit_column(cases.table, settings)
    if rows := sorted(column.rows_with(set(filter(is_missing, column.distinct)), among=cases.rows)):
        cause = f"{count(len(rows), 'case has', 'cases have')} no value in this column, which is the unit of analysis"
        raise cases.table.refuse(cause, "Fill it in on every row.", rows=rows, column=column, code="MISSING_VALUE")
    units = list(zip(cases.patients, _keys(column.cells_at(cases.rows), settings), strict=True))
    number_of = {unit: number for number, unit in enumerate(sorted(set(units)))}
    note = Note(
        "UNITS_READ",
        "The {cases} were grouped by the column {column!r} into {units} of analysis.",
        cases=count(len(units), "scored case"),
        column=column.name,
        units=count(len(number_of), "unit"),
    )
    return [number_of[unit] for unit in units], [note], _warn_of_shared_values(number_of, column)


def with_their_units(table: Table, rows: set[int], scored_rows: Collection[int], settings: Assessment) -> set[int]:
    """Returns these rows of the table, and every other scored row of the same units."""
    values = _keys(_unit_column(table, settings).cells, settings)
    case_column = find_case_column(table, settings.columns)
    patients = read_patients(table, settings, read_ids(table, case_column, settings.ids) if case_column else None)

    def unit_of(row: int) -> tuple[str, str]:
        return patients.rows[row].identity(settings.patient_scope) if patients else "", values[row]

    units = set(map(unit_of, rows))
    return {row for row in scored_rows if unit_of(row) in units}


def require_one_class_per_unit(cases: CaseRows, reference: Reference, settings: Assessment) -> None:
    """Refuses a patient, or another unit, whose cases are of different classes that have no order."""
    units: Sequence[object] = reference.units or cases.patients
    first_rows: dict[object, dict[int, int]] = defaultdict(dict)  # by unit, and then by class
    for target, positives in enumerate(reference.positives):
        for case in positives:
            first_rows[units[case]].setdefault(target, cases.rows[case])
    mixed = [sorted(rows.values()) for rows in first_rows.values() if len(rows) > 1]
    if mixed:
        subject = count(len(mixed), f"{settings.unit} has", f"{settings.unit}s have")
        cause = f"{subject} cases of different classes, so no single label applies"
        remedy = "Use `unit: case`, or `task: multilabel`."
        raise cases.table.refuse(cause, remedy, rows=min(mixed), code="INVALID_SETTING")


def _unit_column(table: Table, settings: Assessment) -> Column:
    if column := table.find(settings.unit):
        return column
    cause = f"there is no column {settings.unit!r}, which `unit` names"
    remedy = (
        f"{suggestion(settings.unit, ['case', 'patient', *table.names()])}The unit is `case`, `patient` or a column. "
        f"{available(table)}"
    )
    raise table.refuse(cause, remedy, code="MISSING_COLUMN")


def _keys(cells: Sequence[str], settings: Assessment) -> list[str]:
    """Units are compared as patient ids are, so that `7` and `7.0` are one."""
    key_of = {cell: id_key(cell, patient_mode(settings.ids)) for cell in set(cells)}
    return [key_of[cell] for cell in cells]


def _warn_of_shared_values(units: Collection[tuple[str, str]], column: Column) -> list[Note]:
    if len({value for _, value in units}) == len(units):
        return []
    template = (
        "Some values of {column!r} occur in more than one patient, and were counted as a separate unit of analysis in "
        "each. This is right for values such as left and right. If the values are meant to be unique, check the "
        "patient ids."
    )
    return [Note("UNIT_IN_SEVERAL_PATIENTS", template, column=column.name)]
