"""How small a loss the test set could have shown. A bootstrap cannot resample a miss that it never saw."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from medassay.analyses.release.differences import Difference
from medassay.analyses.release.likeness import give_the_same_results
from medassay.evaluation.pairing import Side
from medassay.evaluation.slices import slices
from medassay.evaluation.task import Task
from medassay.stats.arrays import Ints
from medassay.stats.metric import Metric


@dataclass(frozen=True)
class Allowance:
    """The terms of one criterion's allowance for rare failures.

    Attributes:
        cost: What one outright failure loses, on the metric's scale.
        cost_from: Whether that is one miss, the way to the worst value, or set for an interval without width.
        n_patients: The patients who could have told the two models apart.
        counted_as: Which patients those are, in the terms of `Metric.rests_on`.
        n_classes: How many classes they were counted for.
    """

    cost: float
    cost_from: Literal["count", "worst_value", "no_width"]
    n_patients: int
    counted_as: str
    n_classes: int

    @property
    def loss(self) -> float:
        """By the rule of three, n patients without such a failure do not rule out one in every n / 3."""
        return 3 * self.cost / self.n_patients


def allowance_for(task: Task, baseline: Side, candidate: Side, row: Difference) -> Allowance | None:
    """Returns the allowance for outright failures that are too rare to show in this test set, if they cost anything."""
    cost = cost_of_a_failure(row.definition, candidate.estimates[row.key].estimate or 0.0)
    if cost:
        cost_from: Literal["count", "worst_value"] = "count" if row.definition.is_counted else "worst_value"
        return Allowance(cost, cost_from, *_patients_behind(task, candidate, row))
    has_no_width = max(abs(row.ci_low or 0), abs(row.ci_high or 0)) < 1e-12
    if has_no_width and not give_the_same_results(baseline, candidate, row.cohort):
        # No patient tells two different models apart, so the interval says nothing.
        return Allowance(1.0, "no_width", *_patients_behind(task, candidate, row))
    return None


def cost_of_a_failure(definition: Metric, estimate: float) -> float:
    """Returns the way from the candidate's `estimate` to the value of an outright failure.

    It is 0 for a median, which rare failures do not move, and for a metric without a worst value.
    """
    if definition.is_counted:
        return 1.0
    worst = value_of_a_failure(definition)
    if definition.is_median or worst is None:
        return 0.0
    return max(0.0, definition.direction * (estimate - worst))


def value_of_a_failure(definition: Metric) -> float | None:
    """Returns what an outright failure scores, or None where the metric has no worst value."""
    if definition.highest is None:
        return None
    if definition.better == "lower":
        return definition.highest
    if definition.highest <= 0:
        return definition.lowest
    # An agreement such as kappa or SSIM can be negative, but an output that has nothing to do with the case scores 0.
    return max(0, definition.lowest or 0)


def _patients_behind(task: Task, candidate: Side, row: Difference) -> tuple[int, str, int]:
    """Returns how many patients could have told the two models apart, which they are, and of how many classes."""
    n_patients = candidate.estimates[row.key].n_patients
    part = next((part for part in slices(candidate.run, row.cohort) if part.subgroup == row.subgroup), None)
    if part is None or row.definition.rests_on == "everyone":
        return n_patients, "everyone", 1
    events = task.events_behind(candidate.run, part, row.definition)
    by_target = events | task.events_of_derived_targets(candidate.run, part)
    classes = [by_target[row.target]] if row.target in by_target else list(events.values())
    sizes = [_patients_of_class(row.definition, positive, negative, n_patients) for positive, negative in classes]
    sizes = [size for size in sizes if size]
    if not sizes:
        return n_patients, "everyone", 1
    counted_as = row.definition.rests_on
    if counted_as == "rarer_side" and all(negative is None for _, negative in classes):
        counted_as = "positives"
    # A mean over classes feels a patient of its rarest class the most.
    return min(n_patients, len(sizes) * min(sizes)), counted_as, len(sizes)


def _patients_of_class(definition: Metric, positive: Ints, negative: Ints | None, n_patients: int) -> int:
    n_positive = len(np.unique(positive))
    n_negative = n_patients - n_positive if negative is None else len(np.unique(negative))
    if definition.rests_on == "negatives":
        return n_negative
    if definition.rests_on == "positives" or negative is None:
        return n_positive
    return min(n_positive, n_negative)
