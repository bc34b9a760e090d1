"""What the cells of a table of ratings mean: scores, calls, categories, grades or numbers."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from medassay.analyses.readers.names import distinct_names
from medassay.analyses.readers.options import SCORED_TASKS
from medassay.analyses.readers.study import Kind, ReaderStudy
from medassay.formats.tables import Column, Table
from medassay.formats.values import parse_number, read_number_array, truth, word_key
from medassay.phrases import count, quoted
from medassay.settings import refuse_setting
from medassay.stats.arrays import Floats
from medassay.tasks.classification.classes import LabelKeys, Reference
from medassay.tasks.classification.label_cells import split_list
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.regression.read import read_values

MOST_STEPS = 11  # whole numbers that span no more, such as 1 to 5 or 0 to 10, are taken for a rating scale

_CALL_WORDS = {
    **dict.fromkeys(("y", "pos", "positive", "present", "abnormal", "recall"), True),
    **dict.fromkeys(("n", "neg", "negative", "absent", "normal", "no_recall"), False),
}


@dataclass(frozen=True)
class Meaning:
    """How one study's cells are read.

    Attributes:
        values_of: A cell's value, or one for each target where a cell lists findings; None for a cell that has no
            meaning. Without this function, the cells are numbers.
        remedy: What to tell a user whose cell has no meaning.
    """

    kind: Kind
    values_of: Callable[[str], Sequence[float] | None] | None = None
    levels: list[str] = field(default_factory=list)
    remedy: str = ""

    def read(self, table: Table, column: Column, rows: Sequence[int], study: ReaderStudy) -> Floats:
        """Returns a row of values for each of these rows, none of which is blank."""
        if self.values_of is None:
            return self._numbers(table, column, rows, study)[:, None]
        cells = column.cells_at(rows)
        meanings = {cell: self.values_of(cell) for cell in set(cells)}
        if bad_rows := column.rows_with({cell for cell in meanings if meanings[cell] is None}, among=rows):
            cause = f"{count(len(bad_rows), 'rating')} cannot be read: {quoted(column.cells_at(bad_rows))}"
            raise table.refuse(cause, self.remedy, rows=bad_rows, column=column, code="INVALID_VALUE")
        return np.array([meanings[cell] for cell in cells], dtype=float)

    def _numbers(self, table: Table, column: Column, rows: Sequence[int], study: ReaderStudy) -> Floats:
        if self.kind == "number":
            return read_values(table, column, rows, study.settings)
        words = {cell for cell in set(column.cells_at(rows)) if math.isnan(parse_number(cell))}
        if bad_rows := column.rows_with(words, among=rows):
            cause = f"{count(len(bad_rows), 'rating is', 'ratings are')} no number: {quoted(column.cells_at(bad_rows))}"
            raise table.refuse(cause, self.remedy, rows=bad_rows, column=column, code="INVALID_VALUE")
        numbers = read_number_array(table, column, rows)
        outside = [rows[position] for position in np.flatnonzero((numbers < 0) | (numbers > 1)).tolist()]
        if outside and study.options.scores == "probability":
            cause = f"{count(len(outside), 'probability is', 'probabilities are')} not from 0 to 1"
            remedy = "Correct them, or set `scores: score` under `readers`."
            raise table.refuse(cause, remedy, rows=outside, column=column, code="OUT_OF_RANGE")
        return numbers


def classes_of(study: ReaderStudy) -> list[str]:
    """Returns the classes that the reference standard or the config names. A binary task has its positive one."""
    if study.settings.task == "regression":
        return []
    if study.has_reference:
        return Reference(**study.cohort.reference).targets
    options = ClassificationOptions.of(study.settings)
    return [options.positive or "1"] if study.settings.task == "binary" else options.classes or []


def meaning_of(cells: Collection[str], study: ReaderStudy, *, is_by_class: bool) -> Meaning:
    """Returns how to read a study's ratings.

    Args:
        cells: Every different rating, without the blanks.
        is_by_class: Whether each cell rates one class, which its column or its row names.
    """
    task, options = study.settings.task, study.options
    if task == "regression":
        return Meaning("number")
    if task not in SCORED_TASKS and not is_by_class:
        return _classes(cells, study)
    if task == "multilabel" and not is_by_class:
        return _lists_of_findings(study)
    if options.scale:
        positions = {word_key(level): [float(position)] for position, level in enumerate(options.scale)}
        remedy = f"Use one of the ratings in `scale`: {quoted(options.scale, most=20)}."
        return Meaning("score", lambda cell: positions.get(word_key(cell)), options.scale, remedy)
    as_calls = calls_of(study)
    assert as_calls.values_of
    may_be_calls = not (options.is_stated("scores") or options.threshold or options.call_column)
    if options.scores == "call" or (may_be_calls and None not in map(as_calls.values_of, cells)):
        return as_calls
    are_words = all(math.isnan(parse_number(cell)) for cell in cells)
    if may_be_calls and are_words and not study.has_reference and task == "binary":
        return _classes(cells, study)
    remedy = (
        "Correct them, or list the possible ratings from the lowest to the highest in `scale` under `readers`. If "
        "they name classes, map each name to a class with `class_aliases`."
    )
    return Meaning("score", remedy=remedy)


def calls_of(study: ReaderStudy) -> Meaning:
    """Returns the meaning of cells that say yes or no, or that name one of a binary task's classes."""
    keys, by_class, remedy = LabelKeys(study.settings), {}, "Write each call as 1 or 0"
    if study.settings.task == "binary":
        positive, negative = classes_of(study)[0], ClassificationOptions.of(study.settings).negative_label
        if study.has_reference:
            negative = Reference(**study.cohort.reference).negative
        by_class = {keys(name): name == positive for name in (positive, negative) if name}
        remedy = f"Write each call as one of the classes, {quoted(filter(None, (positive, negative)))}"
    # Where the classes are 1 and 2, a 0 shows that the 1 may not mean the class 1.
    has_other_numbers = any(key.isdecimal() and key not in ("0", "1") for key in by_class)

    def values_of(cell: str) -> list[float] | None:
        call = by_class.get(keys.of_label(cell))
        if call is None and not (has_other_numbers and word_key(cell).isdecimal()):
            call = _CALL_WORDS.get(word_key(cell), truth(cell))
        return None if call is None else [float(call)]

    return Meaning("call", values_of, remedy=f"{remedy}. If they are scores, set `scores: score` under `readers`.")


def _classes(cells: Collection[str], study: ReaderStudy) -> Meaning:
    keys, is_ordinal = LabelKeys(study.settings), study.settings.task == "ordinal"
    levels = [] if study.settings.task == "binary" else classes_of(study)
    if levels:
        positions = {keys(level): [float(position)] for position, level in enumerate(levels)}
    else:
        levels = list({keys.of_label(name): name for name in distinct_names(cells)}.values())
        if is_ordinal:
            levels = _in_numeric_order(levels, study)
        positions = {keys.of_label(level): [float(position)] for position, level in enumerate(levels)}
    remedy = (
        f"The classes are {quoted(levels, most=20)}. Map other names with `class_aliases`, and list `classes` if a "
        "reader chose one that no case has."
    )
    return Meaning(
        "grade" if is_ordinal else "category", lambda cell: positions.get(keys.of_label(cell)), levels, remedy
    )


def _in_numeric_order(grades: list[str], study: ReaderStudy) -> list[str]:
    if any(math.isnan(parse_number(grade)) for grade in grades):
        remedy = "List the grades in `classes`, from the lowest to the highest."
        raise refuse_setting(
            study.settings, "classes", "the order of the grades is not known", remedy, code="MISSING_KEY"
        )
    by_number = {parse_number(grade): grade for grade in grades}
    lowest, highest = min(by_number), max(by_number)
    if all(number.is_integer() for number in by_number) and highest - lowest < MOST_STEPS:
        # A grade that nobody gave is still a step between its neighbours.
        return [by_number.get(step, str(step)) for step in range(int(lowest), int(highest) + 1)]
    return sorted(grades, key=parse_number)


def _lists_of_findings(study: ReaderStudy) -> Meaning:
    keys, options, targets = LabelKeys(study.settings), ClassificationOptions.of(study.settings), classes_of(study)
    known = {keys(name) for name in (*targets, options.negative_label, *options.ignore_classes) if name}

    def values_of(cell: str) -> list[float] | None:
        listed = {keys.of_label(name) for name in split_list(cell, known)}
        return [float(keys(target) in listed) for target in targets] if listed <= known else None

    remedy = (
        f"List the findings that the reader saw, from among {quoted(targets, most=20)}, and write `negative_label` "
        "for none. For scores, give each finding a column that is named after it."
    )
    return Meaning("call", values_of, remedy=remedy)
