"""Which partition each row of a table is in, with or without folds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from medassay.io.columns import Stated, find_role
from medassay.io.factors import natural_order
from medassay.io.tables import Column, Table, name_key
from medassay.io.values import is_missing, word_key
from medassay.phrases import count, quoted, suggestion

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
_FOLD_COLUMN = re.compile(r"(?:fold|split|cv)(\d+)")


def split_order(split: str) -> tuple[int, list[tuple[float, str]]]:
    return {"train": 0, "val": 1, "test": 2}.get(split, 3), natural_order(split)


class SplitNames:
    """Folds the spellings of a split to one name, and tells a further split from a typing error."""

    def __init__(self, aliases: Mapping[str, str] | None = None, declared: Iterable[str] = ()) -> None:
        self._aliases = {word_key(alias): name for alias, name in (aliases or {}).items()}
        self._declared = {word_key(name) for name in (*declared, *self._aliases.values())}

    def known(self, text: str) -> str | None:
        key = word_key(text)
        key = word_key(self._aliases.get(key, key))
        if usual := _USUAL.get(key) or _USUAL.get(_FILLER.sub("", key)):
            return usual
        if fold := _FOLD.fullmatch(key):
            return f"fold_{fold[1]}"
        # Such as `test_site_b` or `external2`.
        return key if key in self._declared or any(word in _USUAL for word in re.split(r"[_\d]+", key)) else None

    def name(self, text: str) -> str:
        """For a name from the config, which needs no check."""
        return self.known(text) or word_key(text)

    def fit(self, column: Column) -> bool:
        """Whether a column with a loose name, such as `phase`, holds splits."""
        names = (self.known(cell) for cell in set(column.cells))
        return any(name and not name.startswith("fold_") for name in names)

    def read(self, table: Table, column: Column, *, allow_blank: bool = False) -> list[str]:
        names = {cell: "" if is_missing(cell) else self.known(cell) for cell in set(column.cells)}
        if not allow_blank and (blank := [row for row, cell in enumerate(column.cells) if names[cell] == ""]):
            remedy = f"Give each row a split; {EXCLUDED!r} leaves a row out on purpose."
            raise table.refuse(f"the split is blank in {count(len(blank), 'row')}", remedy, rows=blank, column=column)
        if unknown := [row for row, cell in enumerate(column.cells) if names[cell] is None]:
            texts = [column.cells[row] for row in unknown]
            remedy = (
                f"{suggestion(texts[0], _SPELLINGS)}Use train, val or test, or map the name with `split_aliases` "
                "(--split-alias in `medassay gate split`)."
            )
            raise table.refuse(f"the split {quoted(texts)} is unknown", remedy, rows=unknown, column=column)
        return [names[cell] or "" for cell in column.cells]


class Membership(NamedTuple):
    row: int
    split: str
    fold: str = ""  # empty: in every fold, or there are none


@dataclass(frozen=True)
class Partitions:
    column: str
    members: list[Membership]
    # Where a fold column subdivides a fixed split, as when only the training rows are cross-validated.
    inner_folds: dict[int, str] = field(default_factory=dict)


def read_partitions(table: Table, keys: Sequence[str], stated: Stated, names: SplitNames) -> Partitions | None:
    """None where no column gives a split. `keys` identify the rows' cases, or else their patients."""
    column = find_role(table, "split", stated, plausible=names.fit)
    fold_column = find_role(table, "fold", stated)
    if column is None:
        if wide := [c for c in table.columns if _FOLD_COLUMN.fullmatch(name_key(c.name)) and names.fit(c)]:
            return _column_a_fold(table, wide, names)
        column, fold_column = fold_column, None
    if column is None:
        return None
    splits = names.read(table, column)
    folds = [_fold_name(cell) for cell in fold_column.cells] if fold_column else []
    if _lists_each_fold_whole(keys, folds):
        return Partitions(column.name, list(map(Membership, range(len(splits)), splits, folds)))
    inner = {row: fold for row, fold in enumerate(folds) if fold and splits[row] != EXCLUDED}
    return Partitions(column.name, list(map(Membership, range(len(splits)), splits)), inner)


def _fold_name(cell: str) -> str:
    number = _FOLD.fullmatch(word_key(cell))
    return f"fold_{number[1]}" if number else ""


def _column_a_fold(table: Table, columns: list[Column], names: SplitNames) -> Partitions:
    members = [
        Membership(row, split, word_key(column.name))
        for column in columns
        for row, split in enumerate(names.read(table, column, allow_blank=True))
        if split
    ]
    if nowhere := sorted(set(range(len(table))) - {member.row for member in members}):
        raise table.refuse("the split is blank in every fold", "Give each row a split.", rows=nowhere)
    return Partitions(", ".join(column.name for column in columns), members)


def _lists_each_fold_whole(keys: Sequence[str], folds: Sequence[str]) -> bool:
    """Whether the table repeats the data set once a fold.

    Only then may a patient change sides between folds. Taking any other `fold` column that way would hide a patient
    who trains under one fold number and is tested under another, so the folds must list nearly the same ids.
    """
    keys_by_fold = defaultdict(set)
    for key, fold in zip(keys, folds, strict=False):
        if fold:
            keys_by_fold[fold].add(key)
    folds_by_key = Counter(key for members in keys_by_fold.values() for key in members)
    everywhere = sum(times == len(keys_by_fold) for times in folds_by_key.values())
    return len(keys_by_fold) > 1 and everywhere >= 0.75 * len(folds_by_key)
