"""Compiled loops over rows that are sorted by falling score, with the resamples innermost so that they vectorise."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from medassay.stats.arrays import Floats, Weights

Rows = NDArray[np.int32]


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
        for kind in range(3):
            run = runs[kind]
            while row < ends[step, kind]:
                drawn = weights[patients[row]]
                for b in range(width):
                    run[b] += drawn[b]
                row += 1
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
