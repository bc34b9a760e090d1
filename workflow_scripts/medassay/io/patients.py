"""Whose case each row of a table is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from medassay.io.columns import find_role, missing_role
from medassay.io.ids import Ids, file_stem, id_key, patient_mode, read_ids
from medassay.io.tables import Column, Table
from medassay.io.values import is_missing, word_key
from medassay.phrases import count, quoted
from medassay.settings import Assessment


class Patient(NamedTuple):
    key: str
    spelling: str
    site: str = ""

    def identity(self, scope: str) -> str:
        """Equal for two rows exactly when they are one person."""
        return f"{self.site}\n{self.key}" if scope == "site" else self.key


@dataclass(frozen=True)
class Patients:
    rows: list[Patient]
    source: str  # the column, or the rule, that they came from
    patient_level: bool


def read_patients(table: Table, settings: Assessment, cases: Ids | None) -> Patients | None:
    """From the patient column or from `patient_from_case`; None where the table has neither."""
    column = find_role(table, "patient", settings.columns)
    if settings.patient_from_case and cases is not None:
        derived = _from_case_ids(table, cases, settings.patient_from_case, settings.ids)
        if column is not None:
            _refuse_disagreement(table, column, derived, settings.ids)
        return patients_in(table, derived, settings, patient_level=True)
    return patients_in(table, column, settings, patient_level=True) if column else None


def stand_in_patients(table: Table, settings: Assessment, case_column: Column) -> Patients:
    """Studies or lesions where the table has them, and otherwise the cases themselves."""
    group = find_role(table, "group", settings.columns)
    if group is not None:
        return patients_in(table, group, settings, patient_level=False)
    return patients_in(table, case_column, settings, patient_level=False, mode=settings.ids)


def patients_in(table: Table, column: Column, settings: Assessment, *, patient_level: bool, mode: str = "") -> Patients:
    ids = read_ids(table, column, mode or patient_mode(settings.ids))
    rows = list(map(Patient, ids.keys, ids.spellings, _sites(table, settings)))
    return Patients(rows, column.name or "the list", patient_level)


def patient_in_case_id(case_id: str, pattern: str, mode: str) -> str | None:
    for text in (file_stem(case_id), case_id) if mode == "basename" else (case_id,):
        if (match := re.search(pattern, text)) and match[1]:
            return match[1]
    return None


def _from_case_ids(table: Table, cases: Ids, pattern: str, mode: str) -> Column:
    found = [patient_in_case_id(spelling, pattern, mode) or "" for spelling in cases.spellings]
    if unmatched := [row for row, patient in enumerate(found) if not patient]:
        cause = f"`patient_from_case` ({pattern}) finds no patient in {count(len(unmatched), 'case id')}"
        ids = quoted(cases.spellings[row] for row in unmatched)
        raise table.refuse(cause, "Its first group must match the patient in every id.", rows=unmatched, ids=ids)
    return Column("patient_from_case", found)


def _refuse_disagreement(table: Table, column: Column, derived: Column, mode: str) -> None:
    """The two may spell patients differently, but the pattern must not cut one patient of the column in two."""
    first: dict[str, str] = {}
    pairs = zip(column.cells, derived.cells, strict=True)
    keys = [(id_key(given, patient_mode(mode)), id_key(found, patient_mode(mode))) for given, found in pairs]
    rows = [row for row, (given, found) in enumerate(keys) if first.setdefault(given, found) != found]
    if rows := [row for row in rows if not is_missing(column.cells[row])]:
        cause = "`patient_from_case` gives different patients to rows that this column gives to one"
        raise table.refuse(cause, "Remove the column or the pattern, whichever is wrong.", rows=rows, column=column)


def _sites(table: Table, settings: Assessment) -> Sequence[str]:
    if settings.patient_scope != "site":
        # Here sites only help to explain an overlap, so a doubtful column is no error.
        names = settings.columns.get("site") or ("site", "site_id", "centre", "center", "hospital", "institution")
        keys = {word_key(name) for name in names}
        column = next((column for column in table.columns if word_key(column.name) in keys), None)
    elif (column := find_role(table, "site", settings.columns)) is None:
        if table.path == settings.cases:
            raise missing_role(table, "site")
    elif blank := [row for row, cell in enumerate(column.cells) if is_missing(cell)]:
        cause = "the site is blank, and `patient_scope: site` needs it to tell patients apart"
        raise table.refuse(cause, "Fill it in.", rows=blank, column=column)
    if column is None:
        return [""] * len(table)
    site_keys = {cell: "" if is_missing(cell) else id_key(word_key(cell), "lenient") for cell in set(column.cells)}
    return [site_keys[cell] for cell in column.cells]
