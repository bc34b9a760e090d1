"""DeLong's variance of an AUROC, or of a difference between two, with placement values summed by patient."""

import math
from typing import NamedTuple

import numpy as np

from medassay.stats.arrays import Bools, Floats, Ints


def placements(scores: Floats, positive: Bools) -> Floats:
    """Returns each case's placement value, shape (n_cases,).

    For a positive case it is the share of negatives that score lower, and for a negative case the share of positives
    that score higher. A tie counts half. The mean over either class is the AUROC.

    Args:
        scores: Shape (n_cases,).
        positive: Whether each case is positive, shape (n_cases,).
    """
    values = np.empty(len(scores))
    values[positive] = _share_below(scores[positive], scores[~positive])
    values[~positive] = 1 - _share_below(scores[~positive], scores[positive])
    return values


def variance(values: Floats, positive: Bools, patients: Ints) -> float:
    """Returns the variance of an AUROC, or of a difference between two, for clustered cases.

        variance = the sum over patients of (a / sqrt(1 - v) + b / sqrt(1 - w))^2

    For each patient, a is the sum of (value - the mean value of all positives) over that patient's positives, divided
    by the number of all positives, and v is the patient's share of all positives. b and w are the same for the
    negatives. The sums a and b are those of Obuchowski 1997. A patient with many cases pulls the mean towards their own
    values, which makes their a too small, and the division undoes that. A jackknife would divide by 1 - v itself,
    which overshoots.

    With one case per patient this is DeLong's variance. It is NaN where a class has fewer than two patients.

    Args:
        values: The placement values, or the differences between two models' placement values, shape (n_cases,).
        positive: Whether each case is positive, shape (n_cases,).
        patients: The index of each case's patient, shape (n_cases,).
    """
    if any(len(np.unique(patients[in_class])) < 2 for in_class in (positive, ~positive)):
        return np.nan
    of_positives, of_negatives = (_of_class(values, in_class, patients) for in_class in (positive, ~positive))
    return float(np.square(of_positives.deviations + of_negatives.deviations).sum())


def degrees_of_freedom(values: Floats, positive: Bools, patients: Ints) -> float:
    """Returns those of the `variance`, by Satterthwaite's rule for a sum of two variances.

        degrees = (s1 + s0)^2 / (s1^2 / (k1 - 1) + s0^2 / (k0 - 1))

    s1 is the part of the variance that comes from the positives alone, and k1 = 1 / sum(v^2) is their effective number
    of patients. s0 and k0 are the same for the negatives.

    With one case per patient they are infinite, since DeLong's own test uses the normal law.
    """
    if len(np.unique(patients)) == len(patients) or not variance(values, positive, patients) > 0:
        return math.inf
    classes = [_of_class(values, in_class, patients) for in_class in (positive, ~positive)]
    variances = np.array([np.square(one.deviations).sum() for one in classes])
    degrees = np.array([1 / np.square(one.shares).sum() - 1 for one in classes])
    return max(1.0, float(variances.sum() ** 2 / (np.square(variances) / degrees).sum()))


class _OfClass(NamedTuple):
    """What each patient adds to the positives, or to the negatives."""

    shares: Floats  # of the class's cases
    deviations: Floats  # a / sqrt(1 - v)


def _of_class(values: Floats, in_class: Bools, patients: Ints) -> _OfClass:
    n_patients, n_cases = patients.max() + 1, in_class.sum()
    shares = np.bincount(patients[in_class], minlength=n_patients) / n_cases
    sums = np.bincount(patients[in_class], values[in_class] - values[in_class].mean(), n_patients)
    return _OfClass(shares, sums / n_cases / np.sqrt(1 - shares))


def _share_below(scores: Floats, other_scores: Floats) -> Floats:
    """Returns, for each score, the share of `other_scores` that are lower. A tie counts half."""
    ordered = np.sort(other_scores)
    n_below = np.searchsorted(ordered, scores, "left")
    n_below_or_tied = np.searchsorted(ordered, scores, "right")
    return (n_below + n_below_or_tied) / (2 * len(ordered))
