"""Reads who was held out in which fold, from a column of the cases table or from each fold's predictions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from medassay.cohort import score_arrays as arrays
from medassay.cohort.case_files import CaseFinder
from medassay.cohort.columns import find_case_column, find_role, known_names, require_named
from medassay.cohort.folds import fold_label, fold_partition
from medassay.cohort.ids import read_ids
from medassay.cohort.partitions import Membership, Partitions, SplitNames, lists_each_fold_whole, read_partitions
from medassay.formats.folders import image_files
from medassay.formats.sheets import file_of
from medassay.formats.tables import Column, Table, name_key, read_table
from medassay.formats.values import word_key
from medassay.phrases import quoted
from medassay.settings import Assessment

_SPLITS_AMONG_FOLDS = ("train", "test", "external", "excluded")  # a fold column may name one in place of a fold


def find_fold_column(table: Table, settings: Assessment) -> Column | None:
    """Returns the column that `folds` names or, where the predictions have `{fold}`, one with a usual name."""
    if settings.folds:
        return require_named(table, settings.folds, "`folds`")
    return find_role(table, "fold", settings.columns) if settings.fold_predictions else None


def read_beside_folds(
    table: Table, column: Column, keys: Sequence[str], settings: Assessment, names: SplitNames
) -> tuple[Partitions | None, list[str]]:
    """Reads the splits of a table whose `column` gives the folds.

    Returns:
        The splits, if the table gives any, and the fold that holds each row out, which is empty where none does. A
        table that repeats the data set for each fold has its folds among its splits, and so gives no such list.
    """
    others = replace(table, columns=[other for other in table.columns if other is not column])
    split_column = find_role(others, "split", settings.columns, plausible=names.fit)
    split_of = {cell: split for cell in column.distinct if (split := names.known(cell)) in _SPLITS_AMONG_FOLDS}
    _refuse_tuning_splits(table, column, names)
    spellings: dict[str, str] = {}  # `North` and `north` are one fold
    fold_of = dict.fromkeys(column.distinct, "")
    for cell in sorted(fold_of.keys() - split_of.keys()):
        if label := fold_label(cell):
            fold_of[cell] = fold_partition(spellings.setdefault(word_key(label), label))
    folds = [fold_of[cell] for cell in column.cells]

    if split_column is None:
        members = [Membership(row, split_of[cell]) for row, cell in enumerate(column.cells) if cell in split_of]
        return Partitions(column.name, members), folds
    splits = names.read(table, split_column)
    if lists_each_fold_whole(keys, folds, splits):
        return Partitions(split_column.name, list(map(Membership, range(len(table)), splits, folds))), []
    return read_partitions(replace(table, columns=[split_column]), keys, {"split": [split_column.name]}, names), folds


def _refuse_tuning_splits(table: Table, column: Column, names: SplitNames) -> None:
    """Taken for a fold, the cases that were set aside for tuning would be pooled into the results."""
    cells = {cell for cell in column.distinct if names.known(cell) in ("val", "calibration")}
    if cells:
        cause = f"{quoted(sorted(cells))} is the name of a split, and not of a fold"
        remedy = (
            "Leave the fold of these cases empty, and give them the split `calibration` in a column `split`. Then "
            "`tune_on: calibration` tunes on them."
        )
        raise table.refuse(cause, remedy, rows=column.rows_with(cells), column=column, code="INVALID_VALUE")


def cases_predicted_in(
    path: str, case_column: str, known: Collection[str], settings: Assessment, names: SplitNames
) -> set[str] | None:
    """Returns the keys of the known cases that a file or folder of predictions names, or None if it has no ids."""
    if Path(path).is_dir():
        if any(image_files(Path(path))):
            return set(CaseFinder(known, settings.ids).sort(path)[0])
        return None
    if file_of(path).lower().endswith(".json"):
        return None
    if path.lower().endswith(arrays.SUFFIXES):
        table = arrays.read_array_table(path, "test", names, settings.columns, "probability").table
        column = table.find("case_id")
    else:
        table = read_table(path, known_names=known_names(settings.columns) | {name_key(case_column)})
        column = table.find(case_column or "case_id") or find_case_column(table, settings.columns)
    return set(read_ids(table, column, settings.ids).keys).intersection(known) if column else None
