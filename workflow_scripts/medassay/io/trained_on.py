"""A model's own list of training patients."""

from medassay.io.columns import find_case_column, known_names, missing_role
from medassay.io.ids import id_key, patient_mode, read_ids
from medassay.io.patients import Patient, patient_in_case_id, read_patients
from medassay.io.roster import Placement, Roster
from medassay.io.tables import read_table
from medassay.phrases import count, quoted
from medassay.settings import Assessment


def read_trained_on(path: str, settings: Assessment, roster: Roster) -> list[Placement]:
    table = read_table(path, known_names=known_names(settings.columns), may_be_list=True)
    if not len(table):
        raise table.refuse("the list has no entries", "List the training patients, or remove `trained_on`.")
    id_column = find_case_column(table, settings.columns)
    if listed := read_patients(table, settings, None):
        if not roster.patient_level and id_column is None:
            cause = "the list names patients, but the cases have none to compare them with"
            raise table.refuse(cause, "Add a patient column to the cases table, or set `patient_from_case`.")
        if roster.patient_level:
            return [
                _placed(patient, table.file_name, table.row_numbers[row]) for row, patient in enumerate(listed.rows)
            ]
    if id_column is None:
        raise missing_role(table, "patient")

    # No header says "patient", so the entries may be case ids; read as patients they would match nobody and pass.
    ids = read_ids(table, id_column, settings.ids)
    as_patients = [Patient(id_key(spelling, patient_mode(settings.ids)), spelling) for spelling in ids.spellings]
    as_cases = [
        roster.patient_of_case.get(key) or _from_pattern(spelling, settings)
        for key, spelling in zip(ids.keys, ids.spellings, strict=True)
    ]
    known = {placement.patient.key for placement in roster.placements}
    fit_patients = sum(patient.key in known for patient in as_patients)
    fit_cases = sum(patient is not None and patient.key in known for patient in as_cases)
    says_cases = bool(id_column.name) and id_column.name.casefold() not in ("id", "uid", "name")
    if not says_cases and (fit_patients >= fit_cases if fit_patients else not any(as_cases)):
        return [_placed(patient, table.file_name, table.row_numbers[row]) for row, patient in enumerate(as_patients)]
    if roster.patient_level and (unknown := [row for row, patient in enumerate(as_cases) if patient is None]):
        cause = f"the list names cases, and the patient of {count(len(unknown), 'case')} is unknown"
        remedy = "List patients under the header `patient_id`, or set `patient_from_case`."
        raise table.refuse(cause, remedy, rows=unknown, ids=quoted(ids.spellings[row] for row in unknown))
    return [
        _placed(patient or as_patients[row], table.file_name, table.row_numbers[row])
        for row, patient in enumerate(as_cases)
    ]


def _from_pattern(case_id: str, settings: Assessment) -> Patient | None:
    found = settings.patient_from_case and patient_in_case_id(case_id, settings.patient_from_case, settings.ids)
    return Patient(id_key(found, patient_mode(settings.ids)), found) if found else None


def _placed(patient: Patient, file_name: str, row_number: int) -> Placement:
    return Placement(patient, "trained_on", "", f"{file_name} row {row_number}")
