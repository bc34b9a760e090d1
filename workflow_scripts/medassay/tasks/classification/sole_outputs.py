"""Reads a model that gives no score for each class: only the predicted class (`call`), or one number (`grade`)."""

from collections.abc import Iterator

import numpy as np

from medassay.cohort.columns import available, find_role, find_stated
from medassay.cohort.predictions import Matched
from medassay.errors import InputError
from medassay.formats.tables import Column, name_key
from medassay.formats.values import is_missing, read_number_array, truth, word_key
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment, Model
from medassay.stats.arrays import Bools, Floats
from medassay.tasks.classification.class_columns import TRUTH_WORDS, find_families, stated_family
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS, LabelKeys, Reference
from medassay.tasks.classification.grades import cut_points_of, grade_values, stated_cut_points
from medassay.tasks.classification.label_cells import split_list
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.classification.score_columns import find_score_columns, holds_fractions
from medassay.tasks.classification.stated_calls import CALL_NAMES

_FEWEST_TO_DOUBT = 20
_LARGEST_USUAL_SHIFT = 0.75  # in grades, between the mean output and the mean reference grade


def read_sole_output(
    part: Matched, reference: Reference, model: Model, settings: Assessment
) -> tuple[list[Column], Floats, list[Note]]:
    """Returns the columns that were read, a row of values for each case with a column for each target, and warnings.

    A call is 1 for each class that is predicted and 0 for the others. A grade's number stands in every column.
    """
    if model.scores == "grade":
        column = _grade_column(part, settings)
        numbers = read_number_array(part.table, column, np.array(part.rows, dtype=np.intp)) + 0.0
        warnings = _check_scale(part, column, numbers, reference, model, settings)
        return [column], np.repeat(numbers[:, None], len(reference.targets), axis=1), warnings
    if columns := _flag_columns(part, reference, settings):
        return columns, _read_flags(part, columns, reference, settings).astype(float), []
    classes = _ClassesOfCells(reference, settings)
    column = _call_column(part, classes, settings)
    return [column], classes.read(part, column).astype(float), []


def _candidates(part: Matched, settings: Assessment, *, calls_first: bool) -> Iterator[Column]:
    """Yields the columns that may hold the output, the likeliest first."""
    table = part.table
    if len(part.unnamed) > 1:
        cause = f"the array has {len(part.unnamed)} columns, but `scores: grade` is one number per case"
        remedy = "For a score for each grade, set `scores: probability` or `scores: logit`."
        raise table.refuse(cause, remedy, code="SHAPE_MISMATCH")
    yield from part.unnamed
    if stated := find_stated(table, "score", settings.columns):
        yield stated
    if not calls_first and (usual := find_role(table, "score", settings.columns)):
        yield usual
    named = [column for column in table.columns if name_key(column.name) in CALL_NAMES]
    if any(column.cells != named[0].cells for column in named[1:]):
        cause = f"{quoted(column.name for column in named)} could each be the predictions"
        remedy = f"Choose one, as in `columns: {{score: '{named[0].name}'}}`."
        raise table.refuse(cause, remedy, code="AMBIGUOUS_COLUMN")
    yield from named[:1]
    if calls_first and (usual := find_role(table, "score", settings.columns)):
        yield usual
    # Beside other columns, one named `label` may be a copy of the reference standard, and would score perfectly.
    if len(table.columns) == 2 and table.path != settings.cases:
        yield table.columns[1]


def _no_column(part: Matched, what: str) -> InputError:
    remedy = f"Name it with `columns: {{score: NAME}}`, or rename it `prediction`. {available(part.table)}"
    return part.table.refuse(f"no column holds {what}", remedy, code="MISSING_COLUMN")


def _grade_column(part: Matched, settings: Assessment) -> Column:
    for column in _candidates(part, settings, calls_first=False):
        return column
    raise _no_column(part, "the predicted grade")


def _check_scale(
    part: Matched, column: Column, numbers: Floats, reference: Reference, model: Model, settings: Assessment
) -> list[Note]:
    """Outputs on another scale than the grades, as when one counts from 0 and one from 1, give a plausible kappa."""
    cut_points_of(model, settings, reference.targets)  # which refuses a wrong number of them
    if stated_cut_points(model, settings):
        return []
    values = np.array(grade_values(reference.targets))
    scale = f"from {values[0]:g} to {values[-1]:g}"
    is_a_grade = np.isin(numbers, values)
    if (numbers == numbers.round()).all() and not is_a_grade.all():
        rows = sorted(part.rows[position] for position in np.flatnonzero(~is_a_grade))
        cause = f"the outputs are whole numbers, but {quoted(column.cells_at(rows))} is not a grade; those run {scale}"
        remedy = "List every grade in `classes`. If the outputs are on another scale, give `cut_points`."
        raise part.table.refuse(cause, remedy, rows=rows, column=column, code="OUT_OF_RANGE")
    true_values = sum(
        value * np.isin(part.cases, cases) for value, cases in zip(values, reference.positives, strict=True)
    )
    mean_output, mean_grade = float(numbers.mean()), float(np.mean(true_values))
    is_shifted = abs(mean_output - mean_grade) > _LARGEST_USUAL_SHIFT * np.diff(values).mean()
    looks_like_a_probability = values[-1] > 1 and 0 <= numbers.min() <= numbers.max() <= 1 and not is_a_grade.all()
    if len(numbers) < _FEWEST_TO_DOUBT or not (is_shifted or looks_like_a_probability):
        return []
    template = (
        "The outputs in {file} run from {lowest:.3g} to {highest:.3g} with a mean of {mean_output:.3g}, while the "
        "reference grades run {scale} with a mean of {mean_grade:.3g}. If the outputs are on another scale than the "
        "grades, the predicted grades are wrong until `cut_points` is set."
    )
    note = Note(
        "GRADES_ON_ANOTHER_SCALE",
        template,
        file=part.table.file_name,
        lowest=float(numbers.min()),
        highest=float(numbers.max()),
        mean_output=mean_output,
        scale=scale,
        mean_grade=mean_grade,
    )
    return [note]


def _flag_columns(part: Matched, reference: Reference, settings: Assessment) -> list[Column]:
    """Returns a 0/1 column for each target, or nothing where the calls are in one column."""
    if len(part.unnamed) > 1:
        return find_score_columns(part, reference, settings, "call")[: len(reference.targets)]
    if reference.binary or part.unnamed:
        return []
    keys = LabelKeys(settings)
    families = find_families(part.table, {name: keys.spellings(name) for name in reference.targets})
    families = [family for family in families if len(family.columns) == len(reference.targets)]
    if stated := stated_family(families, settings.columns.get("score", ())):
        return [stated.columns[name] for name in reference.targets]
    if find_stated(part.table, "score", settings.columns):
        return []
    families = [family for family in families if not family.words & TRUTH_WORDS]
    if part.table.path == settings.cases:  # there, the columns with the bare names of the classes are the labels
        families = [family for family in families if family.words]
    of_flags = [
        family
        for family in families
        if all(
            truth(cell) is not None for column in family.columns.values() for cell in set(column.cells_at(part.rows))
        )
    ]
    if len(of_flags) > 1:
        cause = f"{quoted(family.pattern for family in of_flags)} could each be the predictions"
        remedy = f"Choose one, as in `columns: {{score: '{of_flags[0].pattern}'}}`."
        raise part.table.refuse(cause, remedy, code="AMBIGUOUS_COLUMN")
    has_one_column = any(name_key(column.name) in CALL_NAMES for column in part.table.columns)
    chosen = of_flags or ([] if has_one_column else families)  # a family with other values gets its own message
    return [chosen[0].columns[name] for name in reference.targets] if chosen else []


def _read_flags(part: Matched, columns: list[Column], reference: Reference, settings: Assessment) -> Bools:
    for column in columns:
        others = {cell for cell in column.distinct if truth(cell) is None}
        if rows := sorted(column.rows_with(others, among=part.rows)):
            cause = (
                f"{count(len(rows), 'prediction is', 'predictions are')} not 0 or 1: {quoted(column.cells_at(rows))}"
            )
            remedy = "Correct them. If they are scores, set `scores` to `probability`, `logit` or `score`."
            raise part.table.refuse(cause, remedy, rows=rows, column=column, code="INVALID_VALUE")
    flags = np.column_stack([[bool(truth(cell)) for cell in column.cells_at(part.rows)] for column in columns])
    if settings.task in EXCLUSIVE_TASKS and (flags.sum(axis=1) != 1).any():
        rows = sorted(part.rows[position] for position in np.flatnonzero(flags.sum(axis=1) != 1))
        cause = f"{count(len(rows), 'case has', 'cases have')} no predicted class, or more than one"
        raise part.table.refuse(cause, "Predict one class for each case.", rows=rows, code="INVALID_VALUE")
    return flags


class _ClassesOfCells:
    """Reads cells that name the predicted class, or list the predicted findings."""

    def __init__(self, reference: Reference, settings: Assessment) -> None:
        self._reference, self._keys = reference, LabelKeys(settings)
        self._is_list = settings.task == "multilabel"
        options = ClassificationOptions.of(settings)
        # Each word stands for a target's position, or for None where it is a valid call of no target.
        position_of = {name: position for position, name in enumerate(reference.targets)}
        self._by_name: dict[str, int | None] = {self._keys(name): position_of.get(name) for name in reference.classes}
        for name in filter(None, [options.negative_label, *options.ignore_classes]):
            self._by_name.setdefault(self._keys(name), None)
        self._by_index: dict[str, int | None] = {}
        if not any(map(str.isdecimal, self._by_name)):
            self._by_index = {str(index): position_of.get(name) for index, name in enumerate(reference.order or ())}
            if reference.binary and not self._by_index:
                self._by_index = {"0": None, "1": 0}  # as for a score, 1 stands for the positive class

    def fits(self, part: Matched, column: Column) -> bool:
        return None not in self._targets_by_cell(part, column).values()

    def read(self, part: Matched, column: Column) -> Bools:
        targets_by_cell = self._targets_by_cell(part, column)
        unknown = {cell for cell, targets in targets_by_cell.items() if targets is None}
        if rows := sorted(column.rows_with(set(filter(is_missing, unknown)), among=part.rows)):
            cause = f"{count(len(rows), 'prediction is', 'predictions are')} missing"
            remedy = "Give a prediction for every case, or remove these rows and set `missing_predictions: exclude`."
            raise part.table.refuse(cause, remedy, rows=rows, column=column, code="MISSING_VALUE")
        if rows := sorted(column.rows_with(unknown, among=part.rows)):
            cause = f"the prediction {quoted(column.cells_at(rows))} is not a class"
            remedy = (
                f"The classes are {quoted(self._reference.classes, most=20)}. Map other names with `class_aliases`, "
                "and list `classes` in order if the predictions are indices. If they are scores, change `scores`."
            )
            if any(map(str.isdecimal, self._by_name)):  # an index could not be told from a class
                remedy = (
                    f"The classes are {quoted(self._reference.classes, most=20)}. Save each prediction as one of "
                    "these numbers, and not as an index from 0. If they are scores, change `scores`."
                )
            raise part.table.refuse(cause, remedy, rows=rows, column=column, code="UNKNOWN_CLASS")
        called = np.zeros((len(part.rows), len(self._reference.targets)), dtype=bool)
        for position, cell in enumerate(column.cells_at(part.rows)):
            called[position, targets_by_cell[cell] or []] = True
        return called

    def _targets_by_cell(self, part: Matched, column: Column) -> dict[str, list[int] | None]:
        """Returns the targets that each distinct cell calls, or None for a cell that cannot be read."""
        names_by_cell = {
            cell: split_list(cell, set(self._by_name)) if self._is_list else [cell]
            for cell in set(column.cells_at(part.rows))
        }
        names = {name for listed in names_by_cell.values() for name in listed}
        # With `class_aliases: {1: 0, 2: 1}`, a 2 shows that the predictions are in the terms of the labels.
        uses_aliases = any(self._keys(name) != word_key(name) for name in names)
        key_by_name = {name: self._keys.of_label(name) if uses_aliases else self._keys(name) for name in names}
        meanings = self._by_name
        if not set(key_by_name.values()) & set(meanings):
            meanings = self._by_index
        found: dict[str, list[int] | None] = {}
        for cell, listed in names_by_cell.items():
            keys = [key_by_name[name] for name in listed]
            if all(key in meanings for key in keys):
                found[cell] = [target for key in keys if (target := meanings[key]) is not None]
            else:
                found[cell] = None
        return found


def _call_column(part: Matched, classes: _ClassesOfCells, settings: Assessment) -> Column:
    """`columns.score` serves every model, so it may name the scores of another model in the same file."""
    tried = []
    for column in _candidates(part, settings, calls_first=True):
        if classes.fits(part, column):
            return column
        tried.append(column)
        if not holds_fractions(part, column):
            break  # it holds calls, of which some are wrong
    if not tried:
        raise _no_column(part, "the predicted class")
    return tried[-1]
