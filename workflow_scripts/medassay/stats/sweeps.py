"""Compiled loops over rows that are sorted by falling score, with the resamples innermost so that they vectorise."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from medassay.stats.arrays import Floats, Weights

Rows = NDArray[np.int32]


@njit(inline="always")  # type: ignore[untyped-decorator]
def _add_runs(patients: Rows, row: int, ends: Rows, weights: Weights, runs: Rows) -> int:
    """Adds the weights of one step's three runs to `runs`, and gives the row after them."""
    for kind in range(3):
        run = runs[kind]
        while row < ends[kind]:
            drawn = weights[patients[row]]
            for b in range(weights.shape[1]):
                run[b] += drawn[b]
            row += 1
    return row


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def sweep_ranking(patients: Rows, ends: Rows, weights: Weights, out: Floats) -> None:
    """Fills `out` with discordant pairs, summed precision, positives and negatives, each for every resample.

    The rows form runs of three, whose ends are in `ends`: negatives above a score, negatives at it, positives at it.
    """
    width = weights.shape[1]
    pairs, precision, positives, negatives = out[0], out[1], out[2], out[3]
    runs = np.zeros((3, width), dtype=np.int32)
    above, tied, found = runs[0], runs[1], runs[2]
    row = 0
    for step in range(ends.shape[0]):
        row = _add_runs(patients, row, ends[step], weights, runs)
        for b in range(width):
            pairs[b] += found[b] * (negatives[b] + above[b] + 0.5 * tied[b])
            negatives[b] += above[b] + tied[b]
            positives[b] += found[b]
            precision[b] += found[b] * (positives[b] / max(positives[b] + negatives[b], 1.0))
        for b in range(width):
            above[b] = tied[b] = found[b] = 0


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def sweep_balanced(patients: Rows, classes: Rows, ends: Rows, weights: Weights, scale: Floats, out: Floats) -> None:
    """Adds to `out` the discordant pairs of the same runs, where a row counts `scale[its class]` times its weight."""
    width = weights.shape[1]
    runs = np.zeros((3, width))
    negatives = np.zeros(width)
    row = 0
    for step in range(ends.shape[0]):
        for kind in range(3):
            run = runs[kind]
            while row < ends[step, kind]:
                drawn, factor = weights[patients[row]], scale[classes[row]]
                for b in range(width):
                    run[b] += drawn[b] * factor[b]
                row += 1
        for b in range(width):
            out[b] += runs[2, b] * (negatives[b] + runs[0, b] + 0.5 * runs[1, b])
            negatives[b] += runs[0, b] + runs[1, b]
            runs[0, b] = runs[1, b] = runs[2, b] = 0.0


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def sweep_marks(
    patients: Rows,
    ends: Rows,
    weights: Weights,
    lesions: Floats,
    recalls: Floats,
    allowed: Floats,
    best: Floats,
    reached: Floats,
) -> None:
    """The same runs, of false marks and found lesions. All other arguments but `recalls` have a row a resample.

    `best` gets the best precision from each of the `recalls` to the next. `reached` gets the lesions found with each
    `allowed` number of false marks, which rise; a run of tied scores is a straight line.
    """
    width, n_allowed = weights.shape[1], allowed.shape[1]
    runs = np.zeros((3, width), dtype=np.int32)
    true, false = np.zeros(width), np.zeros(width)
    recall, pending = np.zeros(width, dtype=np.int32), np.zeros(width, dtype=np.int32)
    row = 0
    for step in range(ends.shape[0]):
        row = _add_runs(patients, row, ends[step], weights, runs)
        for b in range(width):
            before, tied, found = false[b] + runs[0, b], runs[1, b], runs[2, b]
            while pending[b] < n_allowed and allowed[b, pending[b]] < before + tied - 1e-9:
                share = max(0.0, allowed[b, pending[b]] - before) / max(tied, 1)
                reached[b, pending[b]] = true[b] + found * share
                pending[b] += 1
            false[b] = before + tied
            runs[0, b] = runs[1, b] = runs[2, b] = 0
            if found:
                true[b] += found
                while recall[b] + 1 < len(recalls) and recalls[recall[b] + 1] <= true[b] / lesions[b]:
                    recall[b] += 1
                best[b, recall[b]] = max(best[b, recall[b]], true[b] / (true[b] + false[b]))
    for b in range(width):
        reached[b, pending[b] :] = true[b]
