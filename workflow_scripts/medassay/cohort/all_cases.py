"""Who is in which partition: everything that the leakage audit looks at."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from medassay.cohort.columns import require_named
from medassay.cohort.join import repeated_rows
from medassay.cohort.partitions import EXCLUDED, Partitions, SplitNames
from medassay.cohort.patients import Patient, stand_in_patients
from medassay.cohort.records import columns_of, records_of
from medassay.cohort.seeds import find_seed
from medassay.cohort.split_files import SplitFile, read_split_file
from medassay.cohort.stacked_tables import StackedTable
from medassay.formats.tables import Table, name_key
from medassay.phrases import quoted
from medassay.settings import Assessment

_FirstRows = dict[tuple[Patient, str, str], int]  # the first row that has a patient in a split and a fold


class Placement(NamedTuple):
    """That one patient is in one split of one fold."""

    patient: Patient
    split: str
    fold: str
    where: str  # the first row that says so


class ListedCase(NamedTuple):
    spelling: str
    label: str
    places: list[tuple[str, str]]  # its splits, each with its fold


@dataclass
class AllCases:
    """Every patient of every split, scored or not.

    Attributes:
        file: The table that gives the splits.
        id_col: The column, or the rule, that gives the patients.
        split_col: The column that gives the splits.
        patient_level: Whether the patients are known. If not, studies or the cases stand in for them.
        inner_folds: The placements of a cross-validation that stands beside a fixed split.
        patient_of_case: By the case's key.
    """

    file: str
    id_col: str
    split_col: str
    n_rows: int
    patient_level: bool
    seed: int | None
    placements: list[Placement] = field(default_factory=list)
    inner_folds: list[Placement] = field(default_factory=list)
    patient_of_case: dict[str, Patient] = field(default_factory=dict)
    cases: dict[str, ListedCase] = field(default_factory=dict)  # only where there are images to audit

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "AllCases":
        fields = dict(data)
        patients = records_of(Patient, *fields.pop("patients"))
        for name in ("placements", "inner_folds"):
            positions, *others = data[name]
            fields[name] = records_of(Placement, map(patients.__getitem__, positions), *others)
        cases, positions = data["patient_of_case"]
        fields["patient_of_case"] = dict(zip(cases, map(patients.__getitem__, positions), strict=True))
        fields["cases"] = {key: ListedCase(*case) for key, case in data["cases"].items()}
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        """Each patient is written once, and named by position. Tables go by column, which loads much faster."""
        placed = map(attrgetter("patient"), chain(self.placements, self.inner_folds))
        patients = list(dict.fromkeys(chain(placed, self.patient_of_case.values())))
        position_of = {patient: position for position, patient in enumerate(patients)}
        fields = {**vars(self), "patients": columns_of(Patient, patients)}
        for name in ("placements", "inner_folds"):
            its_patients, *others = columns_of(Placement, fields[name])
            fields[name] = [[position_of[patient] for patient in its_patients], *others]
        positions = [position_of[patient] for patient in self.patient_of_case.values()]
        return {**fields, "patient_of_case": [list(self.patient_of_case), positions]}

    def list_case(self, key: str, spelling: str, label: str, split: str, fold: str) -> None:
        """Records that a case is in a split, for the pixel audit."""
        if split != EXCLUDED:
            self.cases.setdefault(key, ListedCase(spelling, label, [])).places.append((split, fold))

    def add_placements(self, table: Table, partitions: Partitions, patients: Sequence[Patient]) -> None:
        """Records the splits that a table gives. `patients` holds the patient of each of its rows."""
        for placements, members in ((self.placements, partitions.members), (self.inner_folds, partitions.inner)):
            first_rows: _FirstRows = {}
            for row, split, fold in members:
                if split != EXCLUDED:
                    first_rows.setdefault((patients[row], split, fold), row)
            placements += _placements(table, first_rows)

    def add_shared_placements(self, table: Table, partitions: Partitions, patients: Sequence[list[Patient]]) -> None:
        """Does the same for a table in which a row stands for several patients, such as one id at several sites."""
        for placements, members in ((self.placements, partitions.members), (self.inner_folds, partitions.inner)):
            first_rows: _FirstRows = {}
            for row, split, fold in members:
                if split != EXCLUDED:
                    for patient in patients[row]:
                        first_rows.setdefault((patient, split, fold), row)
            placements += _placements(table, first_rows)


def _placements(table: Table, first_rows: _FirstRows) -> list[Placement]:
    name, row_numbers = table.file_name, table.row_numbers
    if table.is_folder:
        locations = [name] * len(first_rows)
    elif isinstance(table, StackedTable):
        locations = [f"{Path(table.row_paths[row]).name} row {row_numbers[row]}" for row in first_rows.values()]
    else:
        locations = [f"{name} row {row_numbers[row]}" for row in first_rows.values()]
    patients, splits, folds = (map(itemgetter(part), first_rows) for part in range(3))
    return records_of(Placement, patients, splits, folds, locations)


def read_all_cases(path: str, settings: Assessment, *, look_for_seed: bool) -> AllCases:
    """Reads one split table on its own, as `medassay gate split` does.

    Args:
        look_for_seed: Whether to search the table and its folder for the seed, in place of taking `split_seed`.
    """
    source = read_split_file(path, settings, SplitNames(settings.split_aliases), cases_optional=True)
    table = source.table
    for role, stated in settings.columns.items():
        if not any(map(table.find, stated)):
            require_named(table, stated[0], f"the option for the {role} column")
    if not len(table):
        raise table.refuse("the table has no rows", "Add one row for each patient or case.", code="EMPTY_FILE")
    patients = source.patients or stand_in_patients(table, settings, source.id_column)
    _refuse_a_case_of_two_patients(source, patients.rows)
    seed = find_seed(path, table) if look_for_seed else settings.split_seed
    all_cases = AllCases(path, patients.source, source.partitions.column, len(table), patients.patient_level, seed)
    all_cases.add_placements(table, source.partitions, patients.rows)
    return all_cases


def _refuse_a_case_of_two_patients(source: SplitFile, patients: list[Patient]) -> None:
    """Across partitions it is one image on both sides, which the patients' ids would hide."""
    keys, split_of = source.ids.keys, {member.row: member.split for member in source.partitions.members}
    numbered_by_patient = all(key.isdecimal() for key in keys) and len(set(keys)) < 0.9 * len(keys)
    if source.ids_are_patients or numbered_by_patient or name_key(source.id_column.name) in ("id", "name"):
        return
    for rows in repeated_rows(keys):
        if len({patients[row].key for row in rows}) > 1 and len({split_of.get(row) for row in rows}) > 1:
            raise source.table.refuse(
                "the same case is listed in two splits, under two different patients",
                "Correct the patient id if this is one case, or the case id if these are two.",
                rows=rows,
                column=source.id_column,
                ids=quoted([source.ids.spellings[rows[0]]]),
                code="DUPLICATE_ID",
            )
