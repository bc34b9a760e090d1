"""The forms that a `splits` file takes: a table, one list per split, and the files of nnU-Net and CLAM."""

from dataclasses import dataclass, replace
from pathlib import Path

from medassay.cohort.columns import find_case_column, find_role, known_names, missing_role
from medassay.cohort.folds import fold_partition
from medassay.cohort.ids import Ids, patient_mode, read_ids
from medassay.cohort.partitions import Membership, Partitions, SplitNames, all_in_split, is_fold, read_partitions
from medassay.cohort.patients import Patients, read_patients
from medassay.errors import InputError, Problems
from medassay.formats.tables import Column, Table, read_table
from medassay.formats.text import read_user_json, refuse_file
from medassay.formats.values import is_missing
from medassay.settings import FOLD, Assessment

_USUAL_SPLITS = ("train", "val", "test")
_FLAGS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


@dataclass(frozen=True)
class SplitFile:
    table: Table
    id_column: Column
    ids: Ids
    ids_are_patients: bool  # known from the header; other ids may be of cases or of patients
    patients: Patients | None
    partitions: Partitions


def read_split_files(settings: Assessment, names: SplitNames) -> list[SplitFile]:
    """Reads the config's `splits`: one file, a file for each split, either of these for each fold, or nothing."""
    if not settings.splits:
        return []
    stated = settings.splits if isinstance(settings.splits, dict) else {"": settings.splits}
    files, problems = [], Problems()
    for split, path in stated.items():
        for fold, spelling in settings.split_folds.items() if FOLD in path else [("", "")]:
            with problems.gathering():
                file = read_split_file(path.replace(FOLD, spelling), settings, names, names.name(split) or None)
                files.append(_of_one_fold(file, fold) if fold else file)
    problems.raise_any()
    return files


def _of_one_fold(file: SplitFile, fold: str) -> SplitFile:
    members = file.partitions.members
    if any(member.fold or is_fold(member.split) for member in members):
        cause = "the path has {fold}, but this one file already lists several folds"
        raise file.table.refuse(cause, "Name the file without `{fold}`.", code="CONFLICTING_VALUES")
    members = [member._replace(fold=fold_partition(fold)) for member in members]
    return replace(file, partitions=Partitions(file.partitions.column, members))


def read_split_file(
    path: str, settings: Assessment, names: SplitNames, split: str | None = None, *, cases_optional: bool = False
) -> SplitFile:
    """Reads one file of splits.

    Args:
        split: The one split whose members the file lists. Without it, the file gives each row's split.
        cases_optional: Whether nothing is to be joined, so that a patient column will do where the case ids are faulty.
    """
    is_json = Path(path).suffix.lower() == ".json"
    if is_json:
        table, settings = _folds_as_table(path), replace(settings, columns={})
    else:
        table = read_table(path, known_names=known_names(settings.columns), may_be_list=split is not None)
        if split is None and (listed := _columns_of_splits_as_table(table, settings, names)):
            table, settings = listed, replace(settings, columns={})
    case_column = _sound_case_column(table, settings) if cases_optional else find_case_column(table, settings.columns)
    id_column = case_column or find_role(table, "patient", settings.columns) or find_role(table, "group", {})
    if id_column is None:
        raise missing_role(table, "patient")
    ids = read_ids(table, id_column, settings.ids if case_column else patient_mode(settings.ids))
    partitions: Partitions | None
    if split is not None:
        partitions = Partitions("one list per split", all_in_split(len(table), split))
    elif is_json:
        _, split_column, fold_column = table.columns
        splits = names.read(table, split_column)
        partitions = Partitions("folds", list(map(Membership, range(len(table)), splits, fold_column.cells)))
    else:
        partitions = read_partitions(table, ids.keys, settings.columns, names)
    if partitions is None:
        raise missing_role(table, "split")
    patients = read_patients(table, settings, ids if case_column else None)
    return SplitFile(table, id_column, ids, case_column is None, patients, partitions)


def _sound_case_column(table: Table, settings: Assessment) -> Column | None:
    """Returns the case column, or None if it is faulty and there is a patient column to use in its place."""
    try:
        column = find_case_column(table, settings.columns)
        if column is not None:
            read_ids(table, column, settings.ids)
    except InputError:
        if not find_role(table, "patient", settings.columns):
            raise
        return None
    return column


def _columns_of_splits_as_table(table: Table, settings: Assessment, names: SplitNames) -> Table | None:
    """Reads CLAM's two layouts, which have a column for each split. Returns None for any other table.

    In one, each column lists its split's ids. In the other, each row has an id, and True under its split.
    """
    by_split = [column for column in table.columns if _is_named_for_a_split(column, names)]
    others = [column for column in table.columns if not any(column is split for split in by_split)]
    if len(by_split) < 2 or len(others) > 1 or find_role(table, "split", settings.columns):
        return None
    are_flags = all(cell.strip().casefold() in _FLAGS for column in by_split for cell in column.distinct)
    if are_flags and others:
        ids = others[0].cells
        entries = [
            (row, ids[row], column.name)
            for column in by_split
            for row, cell in enumerate(column.cells)
            if _FLAGS[cell.strip().casefold()]
        ]
    elif all(column.unnamed for column in others):
        entries = [
            (row, cell, column.name)
            for column in by_split
            for row, cell in enumerate(column.cells)
            if not is_missing(cell)
        ]
    else:
        return None
    columns = [Column("id", [entry[1] for entry in entries]), Column("split", [entry[2] for entry in entries])]
    return Table(table.path, columns, [table.row_numbers[entry[0]] for entry in entries], notes=table.notes)


def _is_named_for_a_split(column: Column, names: SplitNames) -> bool:
    return names.known(column.name) in _USUAL_SPLITS


def _folds_as_table(path: str) -> Table:
    content = read_user_json(path)
    folds = [content] if isinstance(content, dict) else content
    if not isinstance(folds, list) or not folds or not all(map(_is_fold, folds)):
        cause = "this is not a list of folds, each with lists of ids"
        remedy = 'Write it as nnU-Net does: [{"train": ["a", "b"], "val": ["c"]}, ...].'
        raise refuse_file(path, cause, remedy, code="UNSUPPORTED_FORMAT")
    columns: dict[str, list[str]] = {"case": [], "split": [], "fold": []}
    for number, fold in enumerate(folds):
        fold_name = f"fold_{number}" if len(folds) > 1 else ""
        for split, cases in fold.items():
            columns["case"] += map(str, cases)
            columns["split"] += [split] * len(cases)
            columns["fold"] += [fold_name] * len(cases)
    return Table.of_columns(path, columns)


def _is_fold(fold: object) -> bool:
    return isinstance(fold, dict) and all(
        isinstance(ids, list) and all(isinstance(entry, str | int) for entry in ids) for ids in fold.values()
    )
