"""Operating points. A tuned one sees its tuning cases and nothing else."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from medassay.notes import Note
from medassay.settings import Assessment, Model, refuse_setting
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.labels import split_name
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS, for_each_target, prevalences_for
from medassay.tasks.classification.options import ClassificationOptions, Goal
from medassay.tasks.classification.sample import Sample

HIGHEST_SCORE_CALLED = Note("HIGHEST_SCORE_CALLED", "The predicted class is the one with the highest score.")

_BY_YOUDEN = (
    "The threshold was chosen on the {set_name} ({n_positive:,} positive and {n_negative:,} negative {unit}s) to "
    "maximise the Youden index."
)
_FOR_GOAL = (
    "The threshold was chosen on the {set_name} ({n_positive:,} positive and {n_negative:,} negative {unit}s) to "
    "reach a {rate} of {goal:g}."
)
_DEFAULT_THRESHOLD = 0.5
_ROUNDING = 1e-12  # a rate this close under its goal has reached it

_Rule = float | Literal["youden"] | Goal | None  # None where the config states nothing


@dataclass(frozen=True)
class Threshold:
    """One class's threshold. A unit is called positive where its score is at or above it."""

    value: float | None  # on the scale of the stored scores, so a logit where they are logits
    origin: Note | None = None  # how it was fixed
    stated: float | None = None  # the config's number, or the default, before any change of scale
    why_undefined: str = ""  # where there is no value
    by_fold: tuple["Threshold", ...] = ()  # in place of a value, where each fold of a cross-validation has its own

    @property
    def is_fixed(self) -> bool:
        return self.value is not None or bool(self.by_fold)


class OperatingPoints(NamedTuple):
    """Each distinct score, falling, with the outcomes of taking it as the threshold."""

    thresholds: Floats
    true_positives: Ints
    false_positives: Ints


def check_settings(settings: Assessment, model: Model, targets: list[str]) -> None:
    """Refuses a mistake in `threshold` or `prevalence`, which may name classes, before anything is computed."""
    prevalences_for(settings, targets)
    for rule in _rules_for(settings, targets):
        if isinstance(rule, float) and model.scores != "score" and not 0 <= rule <= 1:
            remedy = (
                "Give the threshold as a probability, even if the model outputs logits. Only with `scores: score` is "
                "it on the scale of the scores themselves."
            )
            raise refuse_setting(
                settings, "threshold", f"the threshold {rule:g} is not from 0 to 1", remedy, code="OUT_OF_RANGE"
            )


def fix_thresholds(
    settings: Assessment, targets: list[str], scale: str, tuning: Sample | None, tune_on: str | None, cases: str = ""
) -> list[Threshold] | None:
    """Returns each target's threshold, or None where the class with the highest score is called.

    Args:
        settings: Its `threshold` gives the rules.
        targets: The classes that are measured.
        scale: What the stored scores are: `probability`, `logit` or `score`.
        tuning: The whole tuning split. It may be None if no threshold is tuned.
        tune_on: The name of that split, for the notes.
        cases: What the notes call the cases of `tuning`, where they are only a part of that split.
    """
    if settings.task in EXCLUSIVE_TASKS and ClassificationOptions.of(settings).threshold is None:
        return None
    thresholds = []
    for target, rule in enumerate(_rules_for(settings, targets)):
        if rule is None or isinstance(rule, float):
            thresholds.append(_untuned(rule, scale))
        else:
            assert tuning is not None
            thresholds.append(_tuned(rule, tuning, target, str(tune_on), cases or split_name(str(tune_on))))
    return thresholds


def calls(sample: Sample, thresholds: list[Threshold] | None) -> Bools:
    """Returns whether each target is called for each unit, shape (n_units, n_targets).

    Without `thresholds`, the class with the highest score is called, and a tie goes to the earlier class.
    """
    if thresholds is None:
        called: Bools = sample.scores.argmax(axis=1)[:, None] == np.arange(len(sample.targets))
        return called
    return sample.scores >= values_for(sample, thresholds)


def values_for(sample: Sample, thresholds: list[Threshold]) -> Floats:
    """Returns the values to compare the scores with: one for each target, or one for each unit and target."""
    values = np.array([np.inf if threshold.value is None else threshold.value for threshold in thresholds])
    if not any(threshold.by_fold for threshold in thresholds):
        return values
    assert sample.folds is not None
    by_unit = np.tile(values, (len(sample.folds), 1))
    for target, threshold in enumerate(thresholds):
        if threshold.by_fold:
            by_unit[:, target] = np.array([of_fold.value for of_fold in threshold.by_fold])[sample.folds]
    return by_unit


def has_calls(thresholds: list[Threshold] | None, target: int) -> bool:
    """Returns whether a target's calls mean anything. They do not where its threshold could not be fixed."""
    return thresholds is None or thresholds[target].is_fixed


def confusion_cells(labels: Bools, called: Bools) -> NDArray[np.int8]:
    """Returns 0 for a true positive, 1 for a false negative, 2 for a false positive and 3 for a true negative."""
    cells: NDArray[np.int8] = np.int8(2) * ~labels + ~called
    return cells


def operating_points(scores: Floats, positive: Bools) -> OperatingPoints:
    """Returns the points of one class's ROC curve, as counts. Both arguments have the shape (n_units,)."""
    negated_scores, ranks = np.unique(-scores, return_inverse=True)
    true_positives = np.bincount(ranks[positive], minlength=len(negated_scores)).cumsum()
    false_positives = np.bincount(ranks[~positive], minlength=len(negated_scores)).cumsum()
    return OperatingPoints(-negated_scores, true_positives, false_positives)


def _rules_for(settings: Assessment, targets: list[str]) -> list[_Rule]:
    setting = ClassificationOptions.of(settings).threshold
    if isinstance(setting, dict):
        return for_each_target(settings, "threshold", setting, targets)
    return [setting] * len(targets)


def _untuned(stated: float | None, scale: str) -> Threshold:
    if stated is not None:
        origin = Note("THRESHOLD_STATED", "This threshold was given in the config.")
    elif scale == "score":
        return Threshold(
            None,
            why_undefined="the scores are not probabilities, and so have no default threshold (set `threshold` to "
            "give one)",
        )
    else:
        stated, origin = _DEFAULT_THRESHOLD, Note("THRESHOLD_DEFAULT", "This is the default threshold.")
    return Threshold(_logit(stated) if scale == "logit" else stated, origin, stated)


def _logit(probability: float) -> float:
    if probability == 0:
        return -math.inf
    if probability == 1:
        return math.inf
    return math.log(probability / (1 - probability))


def _tuned(rule: Literal["youden"] | Goal, tuning: Sample, target: int, split: str, cases: str) -> Threshold:
    rows = tuning.rows_of(target)
    thresholds, tp, fp = operating_points(tuning.scores[rows, target], tuning.labels[rows, target])
    n_positive, n_negative = int(tp.max(initial=0)), int(fp.max(initial=0))
    basis: dict[str, str | int] = {
        "split": split,
        "set_name": cases,
        "n_positive": n_positive,
        "n_negative": n_negative,
        "unit": tuning.unit,
    }

    if not isinstance(rule, Goal):
        if n_positive and n_negative:
            # Youden's index times both counts is a whole number, so a tie is exact. It goes to the highest threshold.
            best = np.argmax(tp * n_negative - fp * n_positive)
            return Threshold(float(thresholds[best]), Note("THRESHOLD_BY_YOUDEN", _BY_YOUDEN, **basis))
    elif rule.sensitivity is not None and n_positive:
        highest_reaching = thresholds[np.argmax(tp / n_positive >= rule.sensitivity - _ROUNDING)]
        origin = Note("THRESHOLD_FOR_GOAL", _FOR_GOAL, rate="sensitivity", goal=rule.sensitivity, **basis)
        return Threshold(float(highest_reaching), origin)
    elif rule.specificity is not None and n_negative:
        n_reaching = np.count_nonzero((n_negative - fp) / n_negative >= rule.specificity - _ROUNDING)
        lowest_reaching = thresholds[n_reaching - 1] if n_reaching else np.nextafter(thresholds[0], np.inf)
        origin = Note("THRESHOLD_FOR_GOAL", _FOR_GOAL, rate="specificity", goal=rule.specificity, **basis)
        return Threshold(float(lowest_reaching), origin)
    return Threshold(None, why_undefined=f"the threshold cannot be tuned: {tuning.lacks(target)} in the {cases}")
