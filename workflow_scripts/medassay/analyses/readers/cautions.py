"""When an interval of a reader study may be too narrow, and why.

The limits are where simulated intervals began to hold the truth less than about 93% of the time.
"""

from collections.abc import Sequence

import numpy as np

from medassay.stats.arrays import Floats
from medassay.stats.metric import Metric
from medassay.stats.multireader import changes
from medassay.stats.multireader_figures import Figure
from medassay.stats.significance import degrees_of_freedom

MAY_BE_TOO_NARROW = "This confidence interval may be too narrow"

_ENOUGH_PATIENTS, _ENOUGH_MEASURED_PATIENTS = 30, 50
_ENOUGH_ERRORS = 5
_ENOUGH_DEGREES_OF_FREEDOM = 30


def on_a_difference(metric: Metric, before: Sequence[Figure], after: Sequence[Figure], n_patients: int) -> str:
    """Returns the caution on a difference, or "". The jackknife sees only the errors that happen to be in the sample.

    Args:
        n_patients: Those behind the metric. For an area, they are the smaller of the positives and the negatives.
    """
    if _is_an_error_in_measurement(metric):
        return _on_measurements(changes(before, after), n_patients)
    means = [float(np.mean([figure.value for figure in side])) for side in (before, after)]
    if max(means) == 1:
        return _because("one side made no error")
    if n_patients < _ENOUGH_PATIENTS:
        return _because_of_few(metric)
    if n_patients * (1 - max(means)) < _ENOUGH_ERRORS:
        return _because("one side made very few errors")
    if n_patients * min(means) < _ENOUGH_ERRORS:
        return _because("one side was very seldom right")
    return ""


def on_readers(metric: Metric, figures: Sequence[Figure], n_patients: int, *, is_exact: bool) -> str:
    """Returns the caution on one reader's figure, or on the mean of several, or "".

    Args:
        is_exact: Whether it is the binomial interval of one reader on patients with one case each, which holds
            however few they are.
    """
    if _is_an_error_in_measurement(metric):
        return _on_measurements(figures, n_patients)
    return _because_of_few(metric) if n_patients < _ENOUGH_PATIENTS and not is_exact else ""


def _is_an_error_in_measurement(metric: Metric) -> bool:
    return metric.highest is None


def _on_measurements(figures: Sequence[Figure], n_patients: int) -> str:
    if n_patients < _ENOUGH_MEASURED_PATIENTS:
        return _because(f"it rests on fewer than {_ENOUGH_MEASURED_PATIENTS} patients")
    deviations: Floats = np.mean([figure.deviations for figure in figures], axis=0)
    # Errors without a long tail have about half as many degrees of freedom as there are patients.
    if deviations.any() and degrees_of_freedom(deviations) < min(_ENOUGH_DEGREES_OF_FREEDOM, n_patients / 4):
        return _because("a few patients have much larger errors than the others")
    return ""


def _because_of_few(metric: Metric) -> str:
    kinds = {"sensitivity": "positive ", "specificity": "negative ", "accuracy": ""}
    if metric.name in kinds:
        return _because(f"it rests on fewer than {_ENOUGH_PATIENTS} {kinds[metric.name]}patients")
    return _because(f"the rarer class has fewer than {_ENOUGH_PATIENTS} patients")


def _because(reason: str) -> str:
    return f"{MAY_BE_TOO_NARROW}, because {reason}."
