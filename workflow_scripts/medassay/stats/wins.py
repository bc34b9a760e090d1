"""The chance that one kind of rating beats another, under patient weights: the core of JAFROC's figures of merit."""

from typing import Literal

import numpy as np

from medassay.stats.arrays import Floats, Ints, Weights, ratio

_ROWS_A_PASS = 4096
_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


class Wins:
    """A tie counts half, even one of two ratings of minus infinity."""

    def __init__(self, ratings: Floats, patients: Ints, shares: Floats, rivals: Floats, rival_patients: Ints) -> None:
        """Each of the `ratings` counts by its share."""
        order = np.argsort(rivals, kind="stable")
        self._ratings, self._rival_values = ratings, rivals[order]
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

    def without_each(self, n_patients: int) -> Floats:
        """The jackknife's values: all pairs, less a patient's rows and columns, plus the pairs within that patient."""
        order = np.argsort(self._ratings, kind="stable")
        reached = np.r_[0, self._shares[order].cumsum()]
        rows = self._shares * (self._below + self._through) / 2
        columns = (
            reached[-1]
            - sum(reached[np.searchsorted(self._ratings[order], self._rival_values, side)] for side in _SIDES) / 2
        )
        # One number for a patient and a rank, so that one search counts within each patient.
        span = 2 * len(self._rivals) + 2
        ranks = sum(np.searchsorted(self._rival_values, self._rival_values, side) for side in _SIDES)
        keys, own = np.sort(self._rivals * span + ranks), self._patients * span + self._below + self._through
        within = self._shares * (
            sum(np.searchsorted(keys, own, side) for side in _SIDES) / 2 - np.searchsorted(keys, self._patients * span)
        )
        lost = np.bincount(self._patients, rows - within, n_patients) + np.bincount(self._rivals, columns, n_patients)
        pairs = (reached[-1] - np.bincount(self._patients, self._shares, n_patients)) * (
            len(self._rivals) - np.bincount(self._rivals, minlength=n_patients)
        )
        return ratio(rows.sum() - lost, np.where(pairs > 1e-9, pairs, 0))
