"""How small a loss the test set could have shown. A bootstrap cannot resample a miss that it never saw."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from medassay.analyses.release.differences import Difference, own_spread
from medassay.analyses.release.likeness import give_the_same_results
from medassay.evaluation.pairing import Side
from medassay.evaluation.slices import slices
from medassay.evaluation.task import Task
from medassay.stats.arrays import Ints
from medassay.stats.clusters import effective_number
from medassay.stats.intervals import Spread
from medassay.stats.metric import Metric


@dataclass(frozen=True)
class Allowance:
    """The terms of one criterion's allowance for rare failures.

    Attributes:
        cost: What one outright failure loses, on the metric's scale.
        cost_from: Whether that is one miss, the way to the worst value, the harm of the worst patient where the metric
            has no worst value, or set for an interval without width.
        n_patients: The patients who could have told the two models apart. It is their effective number where they
            weigh unequally.
        counted_as: Which patients those are, in the terms of `Metric.rests_on`.
        n_classes: How many classes they were counted for.
        multiplier: 3, unless an error budget asks for more confidence.
    """

    cost: float
    cost_from: Literal["count", "worst_value", "worst_patient", "no_width"]
    n_patients: int
    counted_as: str
    n_classes: int
    multiplier: float = 3

    @property
    def loss(self) -> float:
        """By the rule of three, n patients without such a failure do not rule out one in every n / 3."""
        return self.multiplier * self.cost / self.n_patients


def allowance_for(task: Task, baseline: Side, candidate: Side, row: Difference) -> Allowance | None:
    """Returns the allowance for outright failures that are too rare to show in this test set, if they cost anything."""
    estimate = candidate.estimates[row.key]
    cost = cost_of_a_failure(row.definition, estimate.estimate or 0.0)
    if cost:
        cost_from: Literal["count", "worst_value"] = "count" if row.definition.is_counted else "worst_value"
        return Allowance(cost, cost_from, *_patients_behind(task, candidate, row))
    has_no_width = max(abs(row.ci_low or 0), abs(row.ci_high or 0)) < 1e-12
    if has_no_width and not give_the_same_results(baseline, candidate, row.cohort):
        # No patient tells two different models apart, so the interval says nothing.
        return Allowance(1.0, "no_width", *_patients_behind(task, candidate, row))
    return allowance_without_a_worst_value(row.definition, own_spread(candidate, row), estimate.n_patients)


def allowance_without_a_worst_value(definition: Metric, candidate: Spread, n_patients: int) -> Allowance | None:
    """Takes a failure to be as harmful as the patient whose removal improves the candidate's result the most.

    Args:
        candidate: The spread of its own result, or of its deviation from the ideal, where either direction is a harm.
    """
    if definition.is_median or definition.worst is not None:
        return None
    changes = candidate.replicates[candidate.n_resamples :] - candidate.point
    changes = changes[np.isfinite(changes)]
    harm = float((abs(changes) if definition.distance_of else definition.direction * changes).max(initial=0))
    if harm <= 1e-12 * abs(candidate.point):
        return None
    return Allowance(n_patients * harm, "worst_patient", n_patients, "everyone", 1)


def effective_patients(patients: Ints) -> int:
    """Returns Kish's effective number, rounded down, from the patient of each case.

    A failure in an often-imaged patient costs many cases, so a few such patients show less than their number suggests.
    """
    return int(effective_number(patients))


def cost_of_a_failure(definition: Metric, estimate: float) -> float:
    """Returns the way from the candidate's `estimate` to the value of an outright failure.

    It is 0 for a median, which rare failures do not move, and for a metric without a worst value.
    """
    if definition.is_counted:
        return 1.0
    worst = definition.worst
    if definition.is_median or worst is None:
        return 0.0
    return max(0.0, definition.direction * (estimate - worst))


def _patients_behind(task: Task, candidate: Side, row: Difference) -> tuple[int, str, int]:
    """Returns how many patients could have told the two models apart, which they are, and of how many classes."""
    estimate = candidate.estimates[row.key]
    part = next((part for part in slices(candidate.run, row.cohort) if part.subgroup == row.subgroup), None)
    if part is None:
        return estimate.n_patients, "everyone", 1

    def n_among(patients: Ints) -> int:
        return len(np.unique(patients)) if estimate.unit == "patient" else effective_patients(patients)

    n_patients = min(estimate.n_patients, n_among(part.patients))
    if row.definition.rests_on == "everyone":
        return n_patients, "everyone", 1
    events = task.events_behind(candidate.run, part, row.definition)
    by_target = events | task.events_of_derived_targets(candidate.run, part)
    classes = [by_target[row.target]] if row.target in by_target else list(events.values())
    sizes = []
    for positive, negative in classes:
        n_negative = estimate.n_patients - len(np.unique(positive)) if negative is None else n_among(negative)
        if row.definition.rests_on == "negatives":
            sizes.append(n_negative)
        elif row.definition.rests_on == "positives" or negative is None:
            sizes.append(n_among(positive))
        else:
            sizes.append(min(n_among(positive), n_negative))
    sizes = [size for size in sizes if size]
    if not sizes:
        return n_patients, "everyone", 1
    counted_as = row.definition.rests_on
    if counted_as == "rarer_side" and all(negative is None for _, negative in classes):
        counted_as = "positives"
    if len(sizes) == 1:
        return min(estimate.n_patients, sizes[0]), counted_as, 1
    # A mean over classes feels a patient of its rarest class the most.
    return min(n_patients, len(sizes) * min(sizes)), counted_as, len(sizes)
