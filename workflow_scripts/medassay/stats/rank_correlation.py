"""Spearman's correlation under patient weights. The values are sorted once, and ranked anew in each resample."""

import numpy as np

from medassay.stats.arrays import Floats, Ints, Weights, ratio

_CELLS_PER_PASS = 250_000  # cases times resamples, so that the arrays stay in the processor's cache


class _Ranks:
    def __init__(self, values: Floats) -> None:
        self._order = np.argsort(values, kind="stable")
        _, self._tie_of_case, sizes = np.unique(values, return_inverse=True, return_counts=True)
        self._last_of_tie = sizes.cumsum() - 1

    def centred(self, weights: Floats) -> Floats:
        """Returns each case's mid-rank minus the mean rank. `weights` has a row a resample and a column a case."""
        up_to = weights.take(self._order, axis=1).cumsum(axis=1).take(self._last_of_tie, axis=1)
        ranks: Floats = up_to - up_to[:, -1:]
        ranks[:, 1:] += up_to[:, :-1]
        return ranks.take(self._tie_of_case, axis=1) / 2


class Spearman:
    """The correlation of the mid-ranks, with every case repeated as often as its patient was drawn.

    Args:
        first: Shape (n_cases,), with at least one case.
        second: Likewise.
        patients: The index of each case's patient.
        case_weights: What each case weighs in the observed sample.
    """

    def __init__(self, first: Floats, second: Floats, patients: Ints, case_weights: Floats) -> None:
        self._first, self._second = _Ranks(first), _Ranks(second)
        self._patients, self._case_weights = patients, case_weights

    def __call__(self, weights: Weights) -> Floats:
        """Returns a value for each resample, which is NaN where either variable is constant."""
        step = max(1, _CELLS_PER_PASS // len(self._patients))
        by_resample = np.ascontiguousarray(weights.T)
        passes = (by_resample[start : start + step] for start in range(0, len(by_resample), step))
        return np.concatenate([self._of_resamples(drawn) for drawn in passes])

    def _of_resamples(self, drawn: Weights) -> Floats:
        weights = drawn.take(self._patients, axis=1) * self._case_weights
        first, second = self._first.centred(weights), self._second.centred(weights)
        weighted_first = weights * first
        spread = np.sqrt((weighted_first * first).sum(axis=1) * (weights * second * second).sum(axis=1))
        return ratio((weighted_first * second).sum(axis=1), spread).clip(-1, 1)
