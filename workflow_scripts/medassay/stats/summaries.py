"""Means and medians of a table's columns under patient weights. A NaN is left out of its column."""

import numpy as np

from medassay.stats.arrays import Floats, Ints, Weights, add_rows, ratio
from medassay.stats.totals import Totals


class Means:
    def __init__(self, values: Floats, patients: Ints, n_patients: int) -> None:
        rows, columns = np.nonzero(~np.isnan(values))
        present = values[rows, columns]

        def totals(entries: Floats | float) -> Totals:
            return Totals(columns, patients[rows], entries, n_sums=values.shape[1], n_patients=n_patients)

        self._sums, self._counts = totals(np.where(np.isinf(present), 0, present)), totals(1.0)
        self._infinite = totals(np.isinf(present).astype(float)) if np.isinf(present).any() else None

    def __call__(self, weights: Weights) -> Floats:
        means = ratio(self._sums(weights), self._counts(weights))
        return means if self._infinite is None else np.where(self._infinite(weights) > 0, np.inf, means)


class Medians:
    def __init__(self, values: Floats, patients: Ints) -> None:
        orders = [np.argsort(column, kind="stable")[: np.count_nonzero(~np.isnan(column))] for column in values.T]
        self._columns = [(column[order], patients[order]) for column, order in zip(values.T, orders, strict=True)]

    def __call__(self, weights: Weights) -> Floats:
        medians = np.full((len(self._columns), weights.shape[1]), np.nan)
        for median, (ordered, patients) in zip(medians, self._columns, strict=True):
            if len(ordered):
                reached = np.cumsum(weights[patients], axis=0, dtype=np.int32)
                total = reached[-1]
                lower, upper = ((reached < rank).sum(axis=0) for rank in ((total + 1) // 2, total // 2 + 1))
                drawn = total > 0
                median[drawn] = (ordered[lower[drawn]] + ordered[upper[drawn]]) / 2
        return medians


def mean_of_defined(values: Floats) -> Floats:
    """Over the first axis."""
    return ratio(add_rows(np.where(np.isnan(values), 0, values)), (~np.isnan(values)).sum(axis=0))


def mean_by_group(values: Floats, groups: Ints) -> tuple[Floats, Ints]:
    """A row a group, and the groups."""
    distinct, rows = np.unique(groups, return_inverse=True)
    sums, counts = np.zeros((2, len(distinct), *values.shape[1:]))
    np.add.at(sums, rows, np.where(np.isnan(values), 0, values))
    np.add.at(counts, rows, ~np.isnan(values))
    return ratio(sums, counts), distinct
