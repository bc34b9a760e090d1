"""An ordinal task as yes-or-no questions: is the grade k or higher?"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from medassay.stats.arrays import Floats
from medassay.stats.estimates import Estimate
from medassay.tasks.classification.calling import BY_PREDICTED_GRADE
from medassay.tasks.classification.grades import at_least_targets
from medassay.tasks.classification.sample import Sample

_DIGITS = 14  # of a sum of probabilities, so that 0.1 + 0.2 ties with 0.3


def grade_or_higher(sample: Sample) -> Sample:
    """Returns a sample with a binary target for each grade but the lowest.

    A unit's score is the summed probability of that grade and the higher ones, or the model's one number. It is called
    positive by its predicted grade, so that sensitivity and specificity can be read from the confusion matrix.
    """
    grades = np.arange(1, len(sample.targets))
    labels = sample.labels.argmax(axis=1)[:, None] >= grades
    called = sample.scores.argmax(axis=1)[:, None] >= grades
    scores: Floats
    if sample.grades is not None:
        scores, scale = np.repeat(sample.grades[:, None], len(grades), axis=1), "score"
    elif sample.scale in ("probability", "votes"):
        from_the_top = np.cumsum(sample.probabilities[:, :0:-1], axis=1)
        scores, scale = _without_rounding_errors(from_the_top[:, ::-1]), sample.scale
    else:
        scores, scale = called.astype(float), "call" if sample.scale == "call" else "unsummed"
    targets = at_least_targets(sample.targets)
    return replace(
        sample, task="binary", targets=targets, labels=labels, scores=scores, scale=scale, grades=None, called=called
    )


def prevalences_or_higher(prevalences: Sequence[float | None]) -> list[float | None]:
    """Returns the deployment prevalence of each grade or higher, where the config states it for all those grades."""
    sums: list[float | None] = []
    for grade in range(1, len(prevalences)):
        stated = [prevalence for prevalence in prevalences[grade:] if prevalence is not None]
        is_usable = len(stated) == len(prevalences) - grade and sum(stated) < 1
        sums.append(sum(stated) if is_usable else None)
    return sums


def follows_predicted_grade(row: Estimate) -> bool:
    return row.has_note(BY_PREDICTED_GRADE.code)


def _without_rounding_errors(sums: Floats) -> Floats:
    """Rounds to significant digits, so that very small probabilities keep their order."""
    with np.errstate(divide="ignore"):
        exponents = np.floor(np.log10(sums)).clip(-280, 0)
    scale = 10.0 ** (_DIGITS - exponents)
    rounded: Floats = (np.round(sums * scale) / scale).clip(0, 1)
    return rounded
