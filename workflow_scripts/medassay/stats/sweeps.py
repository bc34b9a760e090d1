"""Compiled loops over rows that are sorted by falling score, with the resamples innermost so that they vectorise.

`ranking.Ranking` cuts the rows into steps, and each step into three runs: the negatives above the step's score, the
negatives tied with it, and the positives that have it. Every loop takes these three arguments:

    patients: The index of each row's patient, shape (n_rows,).
    ends: The row after each of a step's three runs, shape (n_steps, 3).
    weights: How often each patient was drawn, shape (n_patients, n_resamples), in C order.

The index `b` counts the resamples.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from medassay.stats.arrays import Floats, Weights
from medassay.stats.prefetch import prefetch

Int32s = NDArray[np.int32]

_ABOVE = 0
_TIED = 1
_POSITIVE = 2
_ROWS_AHEAD = 16
_CACHE_LINE = 64  # bytes, and so weights


@njit(inline="always")  # type: ignore[untyped-decorator]
def _add_runs(patients: Int32s, row: int, step_ends: Int32s, weights: Weights, runs: Int32s) -> int:
    """Adds the weights of the step that starts at `row` to `runs`, shape (3, n_resamples). Returns the next row."""
    n_resamples = weights.shape[1]
    for kind in range(3):
        while row < step_ends[kind]:
            # The rows visit the patients in no order, so a large study would spend most of its time waiting for memory.
            ahead = patients[min(row + _ROWS_AHEAD, len(patients) - 1)]
            for offset in range(0, n_resamples, _CACHE_LINE):
                prefetch(weights.ctypes.data + np.uintp(ahead * n_resamples + offset))
            patient = patients[row]
            for b in range(n_resamples):
                runs[kind, b] += weights[patient, b]
            row += 1
    return row


@njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def sweep_ranking(patients: Int32s, ends: Int32s, weights: Weights, out: Floats, with_precision: bool) -> None:
    """Fills `out`, which holds zeros of shape (4, n_resamples), with the sums behind AUROC and average precision.

    Its rows are these weighted sums:

        0. Discordant pairs: over the positives, the negatives that score higher plus half of those that are tied.
        1. Summed precision: over the positives, the precision at that positive's score.
        2. The number of positives.
        3. The number of negatives.

    Without `with_precision`, row 1 stays zero, which saves a division at every step.
    """
    n_resamples = weights.shape[1]
    discordant_pairs = np.zeros(n_resamples)
    summed_precision = np.zeros(n_resamples)
    positives = np.zeros(n_resamples)
    negatives = np.zeros(n_resamples)
    runs = np.zeros((3, n_resamples), dtype=np.int32)
    row = 0
    for step in range(ends.shape[0]):
        row = _add_runs(patients, row, ends[step], weights, runs)
        for b in range(n_resamples):
            new_positives, tied = float(runs[_POSITIVE, b]), float(runs[_TIED, b])
            negatives[b] += runs[_ABOVE, b] + tied
            positives[b] += new_positives
            discordant_pairs[b] += new_positives * (negatives[b] - 0.5 * tied)
        if with_precision:
            for b in range(n_resamples):
                summed_precision[b] += runs[_POSITIVE, b] * (positives[b] / max(positives[b] + negatives[b], 1.0))
        runs[:] = 0
    for b in range(n_resamples):
        out[0, b], out[1, b], out[2, b], out[3, b] = (
            discordant_pairs[b],
            summed_precision[b],
            positives[b],
            negatives[b],
        )


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def sweep_balanced(
    patients: Int32s, classes: Int32s, ends: Int32s, weights: Weights, scale: Floats, out: Floats
) -> None:
    """Adds to `out` the discordant pairs of `sweep_ranking`, with each row's weight multiplied by its class's scale.

    Args:
        classes: The index of each row's class, shape (n_rows,).
        scale: Shape (n_classes, n_resamples).
        out: Shape (n_resamples,).
    """
    n_resamples = weights.shape[1]
    runs = np.zeros((3, n_resamples))
    negatives = np.zeros(n_resamples)
    row = 0
    for step in range(ends.shape[0]):
        for kind in range(3):
            run = runs[kind]
            while row < ends[step, kind]:
                times_drawn = weights[patients[row]]
                class_scale = scale[classes[row]]
                for b in range(n_resamples):
                    run[b] += times_drawn[b] * class_scale[b]
                row += 1
        for b in range(n_resamples):
            out[b] += runs[_POSITIVE, b] * (negatives[b] + runs[_ABOVE, b] + 0.5 * runs[_TIED, b])
            negatives[b] += runs[_ABOVE, b] + runs[_TIED, b]
            runs[_ABOVE, b] = runs[_TIED, b] = runs[_POSITIVE, b] = 0.0


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def sweep_froc(
    patients: Int32s,
    ends: Int32s,
    weights: Weights,
    n_lesions: Floats,
    recalls: Floats,
    allowed: Floats,
    best_precision: Floats,
    n_detected: Floats,
) -> None:
    """Traces a detector's curves. The positives are the detected lesions, and the negatives are the false positives.

    At each step, recall = TP / n_lesions and precision = TP / (TP + FP).

    Args:
        n_lesions: The weighted number of lesions, with those that were missed, shape (n_resamples,).
        recalls: Recalls in rising order from 0, shape (n_recalls,).
        allowed: Numbers of false positives, rising along each row, shape (n_resamples, n_rates).
        best_precision: Zeros of shape (n_resamples, n_recalls), filled with the best precision from each of the
            recalls up to the next.
        n_detected: Shape (n_resamples, n_rates), filled with TP at each allowed number of false positives. Through a
            run of tied scores the curve is a straight line.
    """
    n_resamples = weights.shape[1]
    n_rates = allowed.shape[1]
    runs = np.zeros((3, n_resamples), dtype=np.int32)
    true_positives = np.zeros(n_resamples)
    false_positives = np.zeros(n_resamples)
    last_recall = np.zeros(n_resamples, dtype=np.int32)  # the index of the highest recall that has been reached
    next_rate = np.zeros(n_resamples, dtype=np.int32)  # the index of the first rate that has not been passed
    row = 0
    for step in range(ends.shape[0]):
        row = _add_runs(patients, row, ends[step], weights, runs)
        for b in range(n_resamples):
            false_above = false_positives[b] + runs[_ABOVE, b]
            false_tied = runs[_TIED, b]
            new_lesions = runs[_POSITIVE, b]
            while next_rate[b] < n_rates and allowed[b, next_rate[b]] < false_above + false_tied - 1e-9:
                share_of_tie = max(0.0, allowed[b, next_rate[b]] - false_above) / max(false_tied, 1)
                n_detected[b, next_rate[b]] = true_positives[b] + new_lesions * share_of_tie
                next_rate[b] += 1
            false_positives[b] = false_above + false_tied
            runs[_ABOVE, b] = runs[_TIED, b] = runs[_POSITIVE, b] = 0
            if new_lesions:
                true_positives[b] += new_lesions
                recall = true_positives[b] / n_lesions[b]
                while last_recall[b] + 1 < len(recalls) and recalls[last_recall[b] + 1] <= recall:
                    last_recall[b] += 1
                precision = true_positives[b] / (true_positives[b] + false_positives[b])
                best_precision[b, last_recall[b]] = max(best_precision[b, last_recall[b]], precision)
    for b in range(n_resamples):
        n_detected[b, next_rate[b] :] = true_positives[b]
