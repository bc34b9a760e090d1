"""Whose case each row of a table is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from medassay.cohort.columns import find_role, missing_role, usual_names
from medassay.cohort.ids import Ids, file_stem, id_key, patient_mode, read_ids, unwrapped
from medassay.cohort.records import records_of
from medassay.formats.tables import Column, Table
from medassay.formats.values import is_missing, word_key
from medassay.phrases import count, quoted
from medassay.settings import Assessment


class Patient(NamedTuple):
    key: str  # the id as it is compared
    spelling: str  # the id as it is shown
    site: str = ""

    def identity(self, scope: str) -> str:
        """Returns a text that two rows share exactly when they are one person, under the config's `patient_scope`."""
        return f"{self.site}\n{self.key}" if scope == "site" else self.key


@dataclass(frozen=True)
class Patients:
    rows: list[Patient]
    source: str  # the column, or the rule, that they came from
    patient_level: bool


def read_patients(table: Table, settings: Assessment, cases: Ids | None) -> Patients | None:
    """Reads each row's patient from the patient column or by `patient_from_case`, or returns None without either.

    Args:
        cases: The rows' case ids, if the table has them.
    """
    column = find_role(table, "patient", settings.columns)
    if settings.patient_from_case and cases is not None:
        derived = _from_case_ids(table, cases, settings.patient_from_case, settings.ids)
        if column is not None:
            _refuse_disagreement(table, column, derived, settings.ids)
        return _patients_in(table, derived, settings, patient_level=True)
    return _patients_in(table, column, settings, patient_level=True) if column else None


def stand_in_patients(table: Table, settings: Assessment, case_column: Column) -> Patients:
    """Lets studies, lesions or the units of analysis, whichever are fewest, stand in for unknown patients, or cases."""
    unit = None if settings.unit in ("case", "patient") else table.find(settings.unit)
    if groups := list(filter(None, [find_role(table, "group", settings.columns), unit])):
        group = min(groups, key=lambda column: len(column.distinct))
        return _patients_in(table, group, settings, patient_level=False)
    return _patients_in(table, case_column, settings, patient_level=False, mode=settings.ids)


def _patients_in(
    table: Table, column: Column, settings: Assessment, *, patient_level: bool, mode: str = ""
) -> Patients:
    ids = read_ids(table, column, mode or patient_mode(settings.ids))
    rows = records_of(Patient, ids.keys, ids.spellings, _sites(table, settings))
    return Patients(rows, column.name or "the list", patient_level)


def pattern_complaint(pattern: str) -> tuple[str, str] | None:
    """Returns the cause and the remedy, where a pattern cannot give a patient."""
    remedy = r"Put round brackets around the part that matches the patient id, as in '^(\d+)_'."
    try:
        return None if re.compile(pattern).groups else ("the regular expression has no group", remedy)
    except re.error as error:
        return f"this is not a regular expression: {error}", remedy


def patient_in_case_id(case_id: str, pattern: str, mode: str) -> str | None:
    """Returns what the first group of `patient_from_case` matches in a case id. `mode` is the config's `ids`."""
    spellings = [case_id] if mode == "exact" else [unwrapped(case_id), case_id]
    if mode == "basename":
        spellings.insert(0, file_stem(spellings[0]))
    for text in spellings:
        if (match := re.search(pattern, text)) and match[1]:
            return match[1]
    return None


def _from_case_ids(table: Table, cases: Ids, pattern: str, mode: str) -> Column:
    patient_ids = [patient_in_case_id(spelling, pattern, mode) or "" for spelling in cases.spellings]
    if unmatched := [row for row, patient_id in enumerate(patient_ids) if not patient_id]:
        cause = f"`patient_from_case` ({pattern}) finds no patient in {count(len(unmatched), 'case id')}"
        remedy = "Change the pattern so that its first group matches the patient id within every case id."
        ids = quoted(cases.spellings[row] for row in unmatched)
        raise table.refuse(cause, remedy, rows=unmatched, ids=ids, code="INVALID_SETTING")
    return Column("patient_from_case", patient_ids)


def _refuse_disagreement(table: Table, column: Column, derived: Column, mode: str) -> None:
    """Two spellings of the patients would let a file that has only one of them match nobody."""
    mode = patient_mode(mode)
    rows = []
    for row, (stated_id, derived_id) in enumerate(zip(column.cells, derived.cells, strict=True)):
        if not is_missing(stated_id) and id_key(stated_id, mode) != id_key(derived_id, mode):
            rows.append(row)
    if rows:
        cause = "`patient_from_case` gives patient ids that differ from those in this column"
        remedy = "Remove the column or `patient_from_case`, whichever is wrong."
        raise table.refuse(cause, remedy, rows=rows, column=column, code="CONFLICTING_VALUES")


def _sites(table: Table, settings: Assessment) -> Sequence[str]:
    """Returns each row's site as a key, which is empty where there is none."""
    find_column = _required_site_column if settings.patient_scope == "site" else _optional_site_column
    column = find_column(table, settings)
    if column is None:
        return [""] * len(table)
    site_keys = {cell: "" if is_missing(cell) else id_key(word_key(cell), "lenient") for cell in set(column.cells)}
    return [site_keys[cell] for cell in column.cells]


def _optional_site_column(table: Table, settings: Assessment) -> Column | None:
    """Here sites only help to explain an overlap, so a doubtful column is no error."""
    keys = set(map(word_key, settings.columns.get("site") or usual_names("site")))
    return next((column for column in table.columns if word_key(column.name) in keys), None)


def _required_site_column(table: Table, settings: Assessment) -> Column | None:
    """The cases table must have the column. Other tables may lack it, but may not leave it blank."""
    column = find_role(table, "site", settings.columns)
    if column is None:
        if table.path in (settings.cases, *settings.case_tables):
            raise missing_role(table, "site")
        return None
    if blank_rows := column.rows_with(set(filter(is_missing, set(column.cells)))):
        cause = "the site is blank, and `patient_scope: site` needs it to tell patients apart"
        raise table.refuse(
            cause, "Fill in the site on every row.", rows=blank_rows, column=column, code="MISSING_VALUE"
        )
    return column
