"""The errors and the agreement of predicted numbers, from arrays."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from medassay.api.arguments import bootstrap_of, refuse
from medassay.api.arrays import numbers, patient_rows, refuse_rows, require_same_rows
from medassay.api.estimate import Estimate, as_public
from medassay.evaluation.slices import EVERYONE, Slice
from medassay.evaluation.task import Scored
from medassay.stats import bootstrap
from medassay.stats.arrays import Floats
from medassay.stats.estimates import to_estimate
from medassay.tasks.regression.doubts import doubts_about
from medassay.tasks.regression.measure import statistics
from medassay.tasks.regression.options import RegressionOptions


def regression_metrics(
    labels: ArrayLike,
    scores: ArrayLike,
    *,
    patients: Iterable[object],
    tolerance: float | Sequence[float] | None = None,
    resamples: int = 2000,
    seed: int = 0,
    level: float = 0.95,
) -> dict[tuple[str, str], Estimate]:
    """Measures the errors and the agreement of predicted numbers by case, with intervals that resample patients.

    What a report would warn of, such as units that look different, is issued as a `UserWarning`.

    Args:
        labels: The reference value of each case.
        scores: The predicted value of each case, in the same units.
        patients: Each case's patient id, in the cases' order. `range(n)` says that every case is another patient.
        tolerance: The largest acceptable error, or several. Each gives a metric such as `within@5`.
        resamples: The number of bootstrap resamples, at least 20.
        seed: The seed of the resampling. With the same seed and patients, the pipeline gives the same intervals.
        level: The confidence level of the intervals. The limits of agreement are always those for 95% of the cases.

    Returns:
        The estimates by target and metric, as in `result["all", "mae"]`. A difference is the prediction minus the
        reference value. An undefined estimate is None, and its note says why.

    Raises:
        InputError: If an argument is not valid. The message names the argument and the remedy.
    """
    resampling = bootstrap_of(resamples, seed, level)
    options = RegressionOptions.model_validate({"tolerance": _tolerances(tolerance)})
    reference, predicted = _one_per_case("labels", labels), _one_per_case("scores", scores)
    if len(predicted) != len(reference):
        cause = f"there are {len(predicted):,} predictions for {len(reference):,} labels"
        raise refuse("scores", cause, "Give one prediction per case.")
    require_same_rows(labels=labels, scores=scores, patients=patients)
    patient_of_case, n_patients = patient_rows(patients, len(reference))

    scored = Scored(np.arange(len(reference)), np.column_stack([reference, predicted]))
    resampled = statistics(Slice("", EVERYONE, scored, patient_of_case, n_patients), options)
    rows = {}
    for statistic, values in zip(resampled, bootstrap.estimate(resampled, n_patients, resampling), strict=True):
        for measure, value in zip(statistic.measures, values, strict=True):
            rows[measure.metric] = to_estimate("", EVERYONE, measure, value)
    for doubt in doubts_about(reference, predicted, rows, "these data"):
        warnings.warn(str(doubt), stacklevel=2)
    return {(row.target, row.metric): as_public(row) for row in rows.values()}


def _one_per_case(argument: str, values: ArrayLike) -> Floats:
    table = numbers(argument, values)
    if table.shape[1] != 1:
        raise refuse(argument, f"its shape is {table.shape}", "Give one number per case.")
    return table[:, 0]


def _tolerances(tolerance: float | Sequence[float] | None) -> list[float] | None:
    if tolerance is None:
        return None
    values = numbers("tolerance", np.ravel(tolerance)).ravel()
    refuse_rows("tolerance", values < 0, "a tolerance is negative", "Give the largest acceptable size of an error.")
    return [float(value) for value in values]
