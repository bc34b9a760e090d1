"""The chance that one kind of rating beats another, under patient weights: the core of JAFROC's figures of merit."""

import numpy as np

from medassay.stats.arrays import Floats, Ints, Weights, ratio

_ROWS_A_PASS = 4096


class Wins:
    """A tie counts half, even one of two ratings of minus infinity."""

    def __init__(self, ratings: Floats, patients: Ints, shares: Floats, rivals: Floats, rival_patients: Ints) -> None:
        """Each of the `ratings` counts by its share."""
        order = np.argsort(rivals, kind="stable")
        self._rivals, self._patients, self._shares = rival_patients[order], patients, shares
        self._below, self._through = (
            np.searchsorted(rivals[order], ratings),
            np.searchsorted(rivals[order], ratings, "right"),
        )

    def __call__(self, weights: Weights) -> Floats:
        beaten = np.zeros((len(self._rivals) + 1, weights.shape[1]), np.int32)
        np.cumsum(weights[self._rivals], axis=0, out=beaten[1:])
        wins, total = np.zeros((2, weights.shape[1]))
        for start in range(0, len(self._patients), _ROWS_A_PASS):
            rows = slice(start, start + _ROWS_A_PASS)
            drawn = weights[self._patients[rows]] * self._shares[rows, None]
            wins += (drawn * (beaten[self._below[rows]] + beaten[self._through[rows]])).sum(axis=0)
            total += drawn.sum(axis=0)
        return ratio(wins, 2 * total * beaten[-1])
