"""The rows on which a release is judged where a metric is best at an ideal value, as a bias is at 0."""

from collections.abc import Sequence
from dataclasses import replace

from medassay.evaluation.task import Evaluation
from medassay.stats.estimates import Estimate
from medassay.stats.labels import FOLD_SD


def with_distances(run: Evaluation, estimates: Sequence[Estimate]) -> list[Estimate]:
    """Returns the estimates and, where models are compared, the distance from its ideal of each that has one.

    The resampled values of the distances are added to the run's `replicates`.
    """
    if not run.settings.compares:
        return list(estimates)
    distances = []
    for row in estimates:
        if row.definition.ideal is None or row.subgroup == FOLD_SD:  # a spread between folds has no ideal
            continue
        distance = _distance_row(row, row.definition.ideal)
        distances.append(distance)
        place = row.cohort, row.subgroup, row.target
        if run.replicates is not None and (*place, row.metric) in run.replicates:
            run.replicates[*place, distance.metric] = abs(run.replicates[*place, row.metric] - row.definition.ideal)
    return [*estimates, *distances]


def _distance_row(row: Estimate, ideal: float) -> Estimate:
    """Its interval holds the distance of every value in the row's own. Resampled distances would never reach 0."""
    distance = replace(row, definition=row.definition.distance(), interval_method="")
    if row.estimate is None:
        return distance
    distance = replace(distance, estimate=abs(row.estimate - ideal))
    if row.ci_low is None or row.ci_high is None:
        return distance
    low, high = row.ci_low - ideal, row.ci_high - ideal
    return replace(distance, ci_low=max(0.0, low, -high), ci_high=max(-low, high))
