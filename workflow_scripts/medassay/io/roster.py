"""Who is in which partition: everything that the leakage audit looks at."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from medassay.io.columns import require_named
from medassay.io.partitions import EXCLUDED, Partitions, SplitNames
from medassay.io.patients import Patient, stand_in_patients
from medassay.io.seeds import find_seed
from medassay.io.split_files import read_split_file
from medassay.io.tables import Table
from medassay.settings import Assessment


class Placement(NamedTuple):
    patient: Patient
    split: str
    fold: str
    where: str  # the first row that says so


class ListedCase(NamedTuple):
    spelling: str
    label: str
    places: list[tuple[str, str]]  # its splits, each with its fold


@dataclass
class Roster:
    file: str
    id_col: str
    split_col: str
    n_rows: int
    patient_level: bool
    seed: int | None
    placements: list[Placement] = field(default_factory=list)
    inner_folds: list[Placement] = field(default_factory=list)
    patient_of_case: dict[str, Patient] = field(default_factory=dict)
    cases: dict[str, ListedCase] = field(default_factory=dict)  # only where there are pictures to audit

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Roster":
        placed = {
            name: [Placement(Patient(*patient), *rest) for patient, *rest in data[name]]
            for name in ("placements", "inner_folds")
        }
        patients = {case: Patient(*patient) for case, patient in data["patient_of_case"].items()}
        cases = {key: ListedCase(*case) for key, case in data["cases"].items()}
        return cls(**{**data, **placed, "patient_of_case": patients, "cases": cases})

    def list_case(self, key: str, spelling: str, label: str, split: str, fold: str) -> None:
        if split != EXCLUDED:
            self.cases.setdefault(key, ListedCase(spelling, label, [])).places.append((split, fold))

    def place(self, table: Table, partitions: Partitions, patients_of_row: Mapping[int, Iterable[Patient]]) -> None:
        inner = ((row, fold, "") for row, fold in partitions.inner_folds.items())
        for target, members in ((self.placements, partitions.members), (self.inner_folds, inner)):
            first_rows: dict[tuple[Patient, str, str], int] = {}
            for row, split, fold in members:
                if split != EXCLUDED:
                    for patient in patients_of_row[row]:
                        first_rows.setdefault((patient, split, fold), row)
            name = table.file_name
            target += [Placement(*key, f"{name} row {table.row_numbers[row]}") for key, row in first_rows.items()]


def read_roster(path: str, settings: Assessment, *, look_for_seed: bool) -> Roster:
    """From one split table on its own."""
    source = read_split_file(path, settings, SplitNames(settings.split_aliases))
    table = source.table
    for role, stated in settings.columns.items():
        if not any(map(table.find, stated)):
            require_named(table, stated[0], f"the option for the {role} column")
    if not len(table):
        raise table.refuse("the table has no rows", "Give a row a patient or a case.")
    patients = source.patients or stand_in_patients(table, settings, source.id_column)
    seed = find_seed(path, table) if look_for_seed else settings.split_seed
    roster = Roster(path, patients.source, source.partitions.column, len(table), patients.patient_level, seed)
    roster.place(table, source.partitions, {row: [patient] for row, patient in enumerate(patients.rows)})
    return roster
