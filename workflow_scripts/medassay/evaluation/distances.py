"""The rows on which a release is judged where a metric is best at an ideal value, as a bias is at 0."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from medassay.evaluation.task import Evaluation
from medassay.stats.arrays import Floats
from medassay.stats.estimates import Estimate
from medassay.stats.labels import FOLD_MEAN, FOLD_SD
from medassay.stats.metric import Metric

_SMALLEST_RATIO = 1e-6  # a resample without events has a ratio of 0, which has no logarithm


def with_distances(run: Evaluation, estimates: Sequence[Estimate]) -> list[Estimate]:
    """Returns the estimates and, where models are compared, the distance from its ideal of each that has one.

    The resampled values of the distances are added to the run's `replicates`. The mean of the folds gets none here,
    since folds that err in opposite directions would cancel in it; it is later the mean of the folds' distances.
    """
    if not run.settings.compares:
        return list(estimates)
    distances = []
    for row in estimates:
        if row.definition.ideal is None or row.subgroup in (FOLD_MEAN, FOLD_SD):
            continue
        distance = _distance_row(row)
        distances.append(distance)
        place = row.cohort, row.subgroup, row.target
        if run.replicates is not None and (*place, row.metric) in run.replicates:
            run.replicates[*place, distance.metric] = abs(deviation(row.definition, run.replicates[*place, row.metric]))
    return [*estimates, *distances]


def deviation(definition: Metric, values: ArrayLike) -> Floats:
    """Returns how far values lie above the metric's ideal, or below it if negative."""
    assert definition.ideal is not None
    numbers: Floats = np.asarray(values, float)
    if definition.is_ratio:
        logarithms: Floats = np.log(np.maximum(numbers, _SMALLEST_RATIO) / definition.ideal)
        return logarithms
    return numbers - definition.ideal


def _distance_row(row: Estimate) -> Estimate:
    """Its interval holds the distance of every value in the row's own. Resampled distances would never reach 0."""
    distance = replace(row, definition=row.definition.distance(), interval_method="")
    if row.estimate is None:
        return distance
    distance = replace(distance, estimate=abs(float(deviation(row.definition, row.estimate))))
    if row.ci_low is None or row.ci_high is None:
        return distance
    low, high = deviation(row.definition, [row.ci_low, row.ci_high]).tolist()
    return replace(distance, ci_low=max(0.0, low, -high), ci_high=max(-low, high))
