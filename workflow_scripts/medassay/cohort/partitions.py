"""Which partition each row of a table is in, with or without folds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from medassay.cohort.columns import Stated, find_role
from medassay.cohort.factors import natural_order
from medassay.cohort.records import records_of
from medassay.errors import InputError, Problem
from medassay.formats.tables import Column, Table, name_key
from medassay.formats.values import is_missing, word_key
from medassay.phrases import count, quoted, suggestion
from medassay.stats.labels import split_name

EXCLUDED = "excluded"
_SPELLINGS = {
    "train": "train training trn tr train_val trainval",
    "val": "val valid validation validate dev development tune tuning va",
    "test": "test testing tst te ts holdout hold_out heldout held_out",
    "calibration": "calibration calib cal",
    "external": "external ext",
    EXCLUDED: "excluded exclude unused",
}
_USUAL = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_FILLER = re.compile(r"_?(set|split|data)$")
_FOLD = re.compile(r"(?:fold_?)?0*(\d+)")
_FOLD_WORD = re.compile("fold", re.IGNORECASE)
_RESHUFFLED = ("train", "val")
_FOLD_COLUMN = re.compile(r"(?:fold|split|cv)(\d+)")


def count_cases(number: int, split: str) -> str:
    """Returns words such as `90 test cases` or `1 validation case`."""
    return count(number, f"{split_name(split).removesuffix(' set')} case")


def split_order(split: str) -> tuple[int, list[tuple[float, str]]]:
    """Sorts train, val and test first, and then the other splits by name."""
    return {"train": 0, "val": 1, "test": 2}.get(split, 3), natural_order(split)


def is_fold(split: str) -> bool:
    return split.startswith("fold_")


def is_named_external(split: str) -> bool:
    return not {"ext", "external"}.isdisjoint(re.split(r"[_\d]+", split))


def lists_training(splits: Iterable[str]) -> bool:
    return any("train" in split or is_fold(split) for split in splits)


class SplitNames:
    """Folds the spellings of a split to one name, and tells a further split from a typing error.

    Args:
        aliases: The config's `split_aliases`.
        declared: The splits that the config names elsewhere, and which are therefore no typing errors.
    """

    def __init__(self, aliases: Mapping[str, str] | None = None, declared: Iterable[str] = ()) -> None:
        self._aliases = {word_key(alias): name for alias, name in (aliases or {}).items()}
        self._declared = {word_key(name) for name in (*declared, *self._aliases.values())}

    def known(self, text: str) -> str | None:
        """Returns the split that a text names, or None if it is likely a typing error."""
        key = word_key(text)
        key = word_key(self._aliases.get(key) or self._aliases.get(_fold_name(key), key))
        if usual := _USUAL.get(key) or _USUAL.get(_FILLER.sub("", key)):
            return usual
        if fold := _fold_name(key):
            return fold
        has_usual_word = any(word in _USUAL for word in re.split(r"[_\d]+", key))  # as `test_site_b` and `external2` do
        return key if has_usual_word or key in self._declared else None

    def name(self, text: str) -> str:
        """Returns the split for a name from the config, which needs no check."""
        return self.known(text) or word_key(text)

    def fit(self, column: Column) -> bool:
        """Tells whether a column with a loose name, such as `phase`, holds splits."""
        names = (self.known(cell) for cell in set(column.cells))
        return any(name and not is_fold(name) for name in names)

    def read(self, table: Table, column: Column, *, allow_blank: bool = False) -> list[str]:
        """Returns each row's split. With `allow_blank`, a blank cell gives an empty name and is no error."""
        split_of = {cell: "" if is_missing(cell) else self.known(cell) for cell in set(column.cells)}
        blank_rows = column.rows_with({cell for cell, split in split_of.items() if split == ""})
        unknown_rows = column.rows_with({cell for cell, split in split_of.items() if split is None})
        problems: list[Problem] = []
        if blank_rows and not allow_blank:
            cause = f"the split is blank in {count(len(blank_rows), 'row')}"
            remedy = f"Give each row a split. To leave a row out on purpose, give it the split {EXCLUDED!r}."
            problems += table.refuse(cause, remedy, rows=blank_rows, column=column, code="MISSING_VALUE").problems
        if unknown_rows:
            texts = column.cells_at(unknown_rows)
            cause = f"the split {quoted(texts)} is unknown"
            remedy = (
                f"{suggestion(texts[0], _SPELLINGS)}Use train, val or test, or map the name with `split_aliases` "
                "(--split-alias in `medassay gate split`)."
            )
            problems += table.refuse(cause, remedy, rows=unknown_rows, column=column, code="UNKNOWN_SPLIT").problems
        if problems:
            raise InputError(*problems)
        return [split_of[cell] or "" for cell in column.cells]


class Membership(NamedTuple):
    """That one row of a table is in one split."""

    row: int
    split: str
    fold: str = ""  # empty: in every fold, or there are none


@dataclass(frozen=True)
class Partitions:
    """The splits that one table gives its rows."""

    column: str  # where they were read, in words for the reader
    members: list[Membership]
    # Cross-validation beside a fixed split. Each of its folds is audited on its own, and a fold of "" stands for a
    # column that gives each row one fold, which is then its `split`.
    inner: list[Membership] = field(default_factory=list)


def all_in_split(n_rows: int, split: str) -> list[Membership]:
    return records_of(Membership, range(n_rows), repeat(split), repeat(""))


def read_partitions(table: Table, keys: Sequence[str], stated: Stated, names: SplitNames) -> Partitions | None:
    """Reads a split column, a fold column or a column of splits for each fold. Returns None if there is none.

    Args:
        keys: Each row's case, or else its patient.
        stated: The config's `columns`.
    """
    column = find_role(table, "split", stated, plausible=names.fit)
    fold_column = find_role(table, "fold", stated)
    per_fold_columns = [other for other in table.columns if other is not column and _holds_one_fold(other, names)]
    per_fold_members = _read_per_fold_columns(table, per_fold_columns, names)
    if column is None and per_fold_columns:
        if rows := sorted(set(range(len(table))) - {member.row for member in per_fold_members}):
            cause = "the split is blank in every fold"
            raise table.refuse(cause, "Give each row a split.", rows=rows, code="MISSING_VALUE")
        return Partitions(", ".join(other.name for other in per_fold_columns), per_fold_members)
    column = column or fold_column
    if column is None:
        return None

    splits = names.read(table, column)
    if fold_column is None and _FOLD_WORD.search(column.name):
        fold_column = column
    folds = _read_folds(fold_column) if fold_column else []
    if lists_each_fold_whole(keys, folds, splits):
        return Partitions(column.name, records_of(Membership, range(len(table)), splits, folds))
    # Folds that aliases have merged into one split are still folds, and are still audited.
    inner = [Membership(row, fold) for row, fold in enumerate(folds) if fold and splits[row] not in (fold, EXCLUDED)]
    inner += per_fold_members
    for other in per_fold_columns:  # a fixed test set stays out of every fold
        fold = word_key(other.name)
        inner += [Membership(row, split, fold) for row, split in enumerate(splits) if split not in _RESHUFFLED]
    return Partitions(column.name, records_of(Membership, range(len(table)), splits, repeat("")), inner)


def _holds_one_fold(column: Column, names: SplitNames) -> bool:
    """Such a column is named like `fold1`, and says train or val in each row."""
    return bool(_FOLD_COLUMN.fullmatch(name_key(column.name))) and names.fit(column)


def _read_per_fold_columns(table: Table, columns: list[Column], names: SplitNames) -> list[Membership]:
    members = []
    for column in columns:
        fold, splits = word_key(column.name), names.read(table, column, allow_blank=True)
        members += [Membership(row, split, fold) for row, split in enumerate(splits) if split]
    return members


def _read_folds(column: Column) -> list[str]:
    fold_of = {cell: _fold_name(cell) for cell in set(column.cells)}
    return [fold_of[cell] for cell in column.cells]


def _fold_name(cell: str) -> str:
    number = _FOLD.fullmatch(word_key(cell))
    return f"fold_{number[1]}" if number else ""


def lists_each_fold_whole(keys: Sequence[str], folds: Sequence[str], splits: Sequence[str]) -> bool:
    """Tells whether the table repeats the data set once a fold.

    Only then may a patient change sides between folds. Taking any other `fold` column that way would hide a patient
    who trains under one fold number and is tested under another, so each fold must have two splits, and all
    must list nearly the same ids.
    """
    keys_by_fold, splits_by_fold = defaultdict(set), defaultdict(set)
    for key, fold, split in zip(keys, folds, splits, strict=False):
        if fold:
            keys_by_fold[fold].add(key)
            splits_by_fold[fold].add(split)
    if any(len(fold_splits) < 2 for fold_splits in splits_by_fold.values()):
        return False
    folds_by_key = Counter(key for members in keys_by_fold.values() for key in members)
    n_in_every_fold = sum(times == len(keys_by_fold) for times in folds_by_key.values())
    return len(keys_by_fold) > 1 and n_in_every_fold >= 0.75 * len(folds_by_key)
