"""Reads the cells of the label columns: one 0/1 column a class, or one column of names, indices or lists."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from medassay.cohort.cohort import CaseRows
from medassay.cohort.factors import usual_spellings
from medassay.errors import InputError, Problems
from medassay.formats.tables import Column, Table
from medassay.formats.values import is_missing, truth, word_key
from medassay.phrases import count, quoted, suggestion
from medassay.settings import Assessment
from medassay.stats.arrays import Ints
from medassay.tasks.classification.classes import LabelKeys
from medassay.tasks.classification.label_columns import assessed
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.classification.unsure_policies import policies_by_cell

STATE_A_POLICY = (
    "For blank or uncertain labels, state a policy, as in `unsure_labels: {blank: exclude, uncertain: exclude}`."
)
NOT_A_FLAG = 2  # beside 0 and 1, in what `flag_code` returns

_PYTHON_LIST = re.compile(r"\[(.*)\]|\((.*)\)|\{(.*)\}", re.DOTALL)
_ONLY_NUMBERS = re.compile(r"[\d. ]+")

_NamesByCell = dict[str, list[str]]  # the labels that each distinct cell lists


@dataclass(frozen=True)
class Labels:
    """The scored cases' labels."""

    positives: dict[str, list[int]]  # for each class, its cases' positions in the cohort
    n_labels: Ints  # for each case, how many classes it has
    columns: list[Column]  # where they were read
    by_index: bool = False  # whether the cells are indices into `classes`
    ignored: dict[str, list[int]] = field(default_factory=dict)  # for a class, the cases that are left out of it

    @property
    def classes(self) -> list[str]:
        return list(self.positives)


def flag_code(cell: str) -> int:
    flag = truth(cell)
    return NOT_A_FLAG if flag is None else int(flag)


def read_flag_columns(cases: CaseRows, columns: dict[str, Column], settings: Assessment) -> Labels:
    """Reads a 0/1 column for each class. `columns` maps each class to its own."""
    columns, problems = assessed(columns, settings), Problems()
    rows = np.array(cases.rows, dtype=np.intp)
    positives, n_labels = {}, np.zeros(len(rows), dtype=np.intp)
    ignored = {}
    for name, column in columns.items():
        flags = column.map(flag_code, np.uint8)[rows]
        if cells := {cell for cell, policy in policies_by_cell(column, name, settings).items() if policy == "ignore"}:
            is_ignored = np.array([cell in cells for cell in column.cells_at(cases.rows)], dtype=bool)
            ignored[name], flags[is_ignored] = np.flatnonzero(is_ignored).tolist(), 0
        if bad_rows := sorted(rows[flags == NOT_A_FLAG].tolist()):
            cause = f"{count(len(bad_rows), 'label is', 'labels are')} not 0 or 1: {quoted(column.cells_at(bad_rows))}"
            remedy = f"Correct these labels. {STATE_A_POLICY}"
            problems.add(
                *cases.table.refuse(cause, remedy, rows=bad_rows, column=column, code="INVALID_VALUE").problems
            )
        positives[name] = np.flatnonzero(flags == 1).tolist()
        n_labels += flags == 1
    problems.raise_any()
    if settings.task != "multilabel" and len(columns) > 1 and (n_labels != 1).any():
        bad_rows = sorted(rows[n_labels != 1].tolist())
        cause = f"{count(len(bad_rows), 'case has', 'cases have')} no class, or more than one"
        remedy = "Give each case one class, or set `task: multilabel`."
        raise cases.table.refuse(cause, remedy, rows=bad_rows, code="INVALID_VALUE")
    return Labels(positives, n_labels, list(columns.values()), ignored=ignored)


def split_list(cell: str, class_keys: set[str]) -> list[str]:
    """Splits a list in one cell, as `A|B`, `A;B`, `A, B` or Python's `['A', 'B']`.

    Args:
        class_keys: The word keys of the known classes. A cell that is one of them stays whole, even with a comma.
    """
    if word_key(cell) in class_keys:
        return [cell]
    if bracketed := _PYTHON_LIST.fullmatch(cell.strip()):
        cell = next(group for group in bracketed.groups() if group is not None)
    separator = next((mark for mark in "|;," if mark in cell), " " if _ONLY_NUMBERS.fullmatch(cell) else "|")
    items = (part.strip().strip("'\"") for part in cell.split(separator))
    return [item for item in items if item]


def read_label_column(cases: CaseRows, column: Column, settings: Assessment) -> Labels:
    """Reads one column of class names or indices. In a multilabel task, each cell is a list of them or of flags."""
    keys, declared = LabelKeys(settings), ClassificationOptions.of(settings).classes
    if settings.task == "multilabel" and _holds_flag_vectors(column):
        return read_flag_columns(cases, _flag_vectors_as_columns(cases.table, column, declared), settings)
    names_by_cell = _names_by_cell(cases, column, settings)
    scored_cells = column.cells_at(cases.rows)
    # A class may occur in training only and still have a score column; a binary task has no use for those rows.
    cells_with_classes = scored_cells if settings.task == "binary" else column.cells
    classes = declared or _classes_among(_names_in(cells_with_classes, names_by_cell), settings)

    class_of_key = {keys(name): name for name in classes}
    used_keys = set(map(keys.of_label, _names_in(set(scored_cells), names_by_cell)))
    by_index = bool(used_keys) and all(map(str.isdecimal, used_keys)) and not any(map(str.isdecimal, class_of_key))
    if by_index:
        class_of_key = {str(index): name for index, name in enumerate(classes)}
        # Codes that start at 1 show only by their highest, which the scored rows may lack.
        used_keys.update(filter(str.isdecimal, map(keys.of_label, _names_in(names_by_cell, names_by_cell))))
    if unknown_keys := used_keys - set(class_of_key):
        unknown_by_cell = {
            cell: [name for name in names if keys.of_label(name) in unknown_keys]
            for cell, names in names_by_cell.items()
        }
        raise _not_a_class(cases, column, unknown_by_cell, classes, settings, by_index=by_index)

    classes_by_cell = {
        cell: {class_of_key[keys.of_label(name)] for name in names_by_cell.get(cell, ())} for cell in set(scored_cells)
    }
    positives: dict[str, list[int]] = {name: [] for name in classes}
    for case, cell in enumerate(scored_cells):
        for name in classes_by_cell[cell]:
            positives[name].append(case)
    n_labels = np.array([len(classes_by_cell[cell]) for cell in scored_cells], dtype=np.intp)
    return Labels(positives, n_labels, [column], by_index)


def _names_in(cells: Iterable[str], names_by_cell: _NamesByCell) -> list[str]:
    return [name for cell in cells for name in names_by_cell.get(cell, ())]


def _names_by_cell(cases: CaseRows, column: Column, settings: Assessment) -> _NamesByCell:
    """Returns the labels in each distinct cell that is not blank, without those that are not assessed."""
    keys, options = LabelKeys(settings), ClassificationOptions.of(settings)
    is_list = settings.task == "multilabel"
    negative = keys(options.negative_label) if is_list and options.negative_label else None
    class_keys = set() if negative is None else {negative}
    for name in options.classes or ():
        class_keys.update(keys.spellings(name))

    blank = {cell for cell in set(column.cells) if is_missing(cell) and word_key(cell) not in class_keys}
    # In a list of findings an empty cell is the empty list, unless the table has a word for that.
    unlabelled = {cell for cell in blank if cell.strip() or not is_list or negative}
    if rows := sorted(column.rows_with(unlabelled, among=cases.rows)):
        cause = f"{count(len(rows), 'label is', 'labels are')} missing"
        remedy = f"Give a label for every case that is evaluated or used for tuning. {STATE_A_POLICY}"
        raise cases.table.refuse(cause, remedy, rows=rows, column=column, code="MISSING_VALUE")

    names_by_cell = {cell: split_list(cell, class_keys) if is_list else [cell] for cell in set(column.cells) - blank}
    mixed = {
        cell
        for cell, names in names_by_cell.items()
        if len(names) > 1 and any(keys.of_label(name) == negative for name in names)
    }
    if rows := sorted(column.rows_with(mixed, among=cases.rows)):
        cause = f"{options.negative_label!r}, which means no finding, is listed together with a finding"
        raise cases.table.refuse(
            cause, "Keep either the finding or this label.", rows=rows, column=column, code="CONFLICTING_VALUES"
        )

    not_assessed = {negative, *map(keys, options.ignore_classes)}
    return {
        cell: [name for name in names if keys.of_label(name) not in not_assessed]
        for cell, names in names_by_cell.items()
    }


def _not_a_class(
    cases: CaseRows,
    column: Column,
    unknown_by_cell: _NamesByCell,
    classes: list[str],
    settings: Assessment,
    *,
    by_index: bool,
) -> InputError:
    cells = {cell for cell, names in unknown_by_cell.items() if names}
    rows = sorted(column.rows_with(cells, among=None if by_index else cases.rows))
    names = _names_in(column.cells_at(rows), unknown_by_cell)
    if by_index:
        remedy = f"Indices into `classes` run from 0 to {len(classes) - 1}; map other codes with `class_aliases`."
    else:
        remedy = f"{suggestion(names[0], classes)}Add it to `classes`, map it with `class_aliases`"
        if settings.task == "multilabel":
            remedy += ", or name it in `ignore_classes` or as the `negative_label`."
        else:
            remedy += ", or correct it."
    cause = f"the label {quoted(names)} is not a class"
    return cases.table.refuse(cause, remedy, rows=rows, column=column, code="UNKNOWN_CLASS")


def _classes_among(names: list[str], settings: Assessment) -> list[str]:
    """Returns the classes that the labels name, each in its most common spelling."""
    aliases = {word_key(alias): name for alias, name in ClassificationOptions.of(settings).class_aliases.items()}
    keys = LabelKeys(settings)
    renamed = {name: aliases.get(word_key(name), name) for name in set(names)}
    if settings.task == "binary":
        renamed = {name: keys(new) if keys(new) in ("0", "1") else new for name, new in renamed.items()}
    return list(usual_spellings([renamed[name] for name in names]).values())


def _holds_flag_vectors(column: Column) -> bool:
    """`[0, 1, 0]` has a flag for each class. As a list of indices it would repeat itself."""
    vectors = [list(map(word_key, split_list(cell, set()))) for cell in set(column.cells) if not is_missing(cell)]
    return all(set(flags) <= {"0", "1"} for flags in vectors) and any(len(set(flags)) < len(flags) for flags in vectors)


def _flag_vectors_as_columns(table: Table, column: Column, declared: list[str] | None) -> dict[str, Column]:
    classes = declared or []
    vectors = [[] if is_missing(cell) else split_list(cell, set()) for cell in column.cells]
    if rows := [row for row, flags in enumerate(vectors) if flags and len(flags) != len(classes)]:
        cause = (
            f"each cell holds a 0/1 flag for each class, but the number of flags is not the {len(classes)} that "
            "`classes` lists"
        )
        remedy = "List every class in `classes`, in the order of the flags."
        raise table.refuse(cause, remedy, rows=rows, column=column, code="SHAPE_MISMATCH")
    return {
        name: Column(column.name, [flags[position] if flags else "" for flags in vectors])
        for position, name in enumerate(classes)
    }
