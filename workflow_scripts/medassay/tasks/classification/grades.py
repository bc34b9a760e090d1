"""The scale of an ordinal task: where one number is cut into grades, and the targets "this grade or higher"."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from medassay.errors import InputError, Problem
from medassay.formats.values import parse_number
from medassay.phrases import count
from medassay.settings import Assessment, Model
from medassay.stats.arrays import Floats, Ints
from medassay.tasks.classification.options import ClassificationOptions, CutPointsKey


def at_least(grade: str) -> str:
    """Returns the name of the target "this grade or higher"."""
    return f">={grade}"


def at_least_targets(grades: Sequence[str]) -> list[str]:
    """Every case has the lowest grade or a higher one, so that has no such target."""
    return [at_least(grade) for grade in grades[1:]]


def grade_values(grades: Sequence[str]) -> list[float]:
    """Returns the number that stands for each grade: its own if the grades are rising numbers, or else 0, 1, 2, ..."""
    numbers = [parse_number(grade) for grade in grades]
    if not any(map(math.isnan, numbers)) and all(lower < higher for lower, higher in pairwise(numbers)):
        return numbers
    return [float(position) for position in range(len(grades))]


def stated_cut_points(model: Model, settings: Assessment) -> list[float] | None:
    """Returns the model's own `cut_points`, or else those of the assessment."""
    if model.scores != "grade":
        return None
    return CutPointsKey.of(model).cut_points or ClassificationOptions.of(settings).cut_points


def cut_points_of(model: Model, settings: Assessment, grades: Sequence[str]) -> list[float]:
    """Returns the lowest number that counts as each grade but the first. By default it is halfway between grades."""
    stated = stated_cut_points(model, settings)
    if stated is None:
        return [(lower + higher) / 2 for lower, higher in pairwise(grade_values(grades))]
    if len(stated) != len(grades) - 1:
        owner = ("models", model.name) if CutPointsKey.of(model).cut_points else ()
        cause = f"{len(grades)} grades need {count(len(grades) - 1, 'cut point')}, but this has {len(stated)}"
        remedy = "Give one cut point between each grade and the next. If no case has some grade, list it in `classes`."
        where = settings.key(*owner, "cut_points")
        raise InputError(Problem(settings.config_file, where, cause, remedy, code="INVALID_SETTING"))
    return stated


def cut(numbers: Floats, cut_points: Sequence[float]) -> Ints:
    """Returns each number's grade, counted from 0. A number on a cut point has the higher grade."""
    return np.searchsorted(cut_points, numbers, side="right")
