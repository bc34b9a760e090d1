"""DeLong's variance of an AUROC, or of a difference between two, with placement values summed by patient."""

import numpy as np

from medassay.stats.arrays import Bools, Floats, Ints


def placements(scores: Floats, positive: Bools) -> Floats:
    """For a positive, the share of negatives that it beats; for a negative, the share of positives that beat it."""
    values = np.empty(len(scores))
    for side in (positive, ~positive):
        others = np.sort(scores[~side])
        below = (np.searchsorted(others, scores[side]) + np.searchsorted(others, scores[side], "right")) / (
            2 * len(others)
        )
        values[side] = below if side is positive else 1 - below
    return values


def variance(values: Floats, positive: Bools, patients: Ints) -> float:
    """Of the mean of placement values, or of two models' differences in them (Obuchowski 1997).

    With one case a patient it is DeLong's own. NaN with under two patients on a side.
    """
    sums, total = [], 0.0
    for side in (positive, ~positive):
        n_patients = len(np.unique(patients[side]))
        if n_patients < 2:
            return np.nan
        sums.append(np.bincount(patients[side], values[side] - values[side].mean(), patients.max() + 1) / side.sum())
        total += n_patients / (n_patients - 1) * np.square(sums[-1]).sum()
    n_patients = len(np.unique(patients))
    return max(0.0, float(total + 2 * n_patients / (n_patients - 1) * (sums[0] * sums[1]).sum()))
