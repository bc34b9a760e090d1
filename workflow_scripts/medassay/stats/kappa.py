"""Agreement among readers under patient weights: Cohen's and Fleiss's kappa, and the intraclass correlation.

Each takes a table with a row for each case and a column for each reader, with NaN where a reader did not rate a case.
Called with patient weights, it returns a value for each resample, which is NaN where it is undefined.
"""

from typing import Literal

import numpy as np

from medassay.stats.arrays import Floats, Ints, Weights, add_rows, ratio
from medassay.stats.totals import Totals

Weighting = Literal["none", "linear", "quadratic"]

_NEGLIGIBLE = 1e-12  # as a share of the quantity that rounding has left it from


def disagreements(n_categories: int, weighting: Weighting) -> Floats:
    """Returns how much two categories disagree, by their steps apart on the scale; shape (n_categories,) * 2."""
    positions = np.arange(n_categories, dtype=float)
    steps: Floats = np.abs(positions[:, None] - positions)
    return {"none": steps.clip(0, 1), "linear": steps, "quadratic": steps**2}[weighting]


class Kappa:
    """1 - observed disagreement / the disagreement of two ratings drawn independently from the margins.

    Args:
        observed: Each case's disagreement, shape (n_cases,).
        first: Each case's contribution to the first margin, shape (n_cases, n_categories). A row adds up to 1.
        second: Likewise, to the second margin.
        costs: What `disagreements` gives.
        patients: The index of each case's patient.
        n_patients: The number of rows that the weights will have.
    """

    def __init__(
        self, observed: Floats, first: Floats, second: Floats, costs: Floats, patients: Ints, n_patients: int
    ) -> None:
        # The costs are applied to one margin beforehand, so that a resample needs no matrix product.
        costs_of_second = np.einsum("nc,dc->nd", second, costs)
        columns = np.column_stack([np.ones(len(observed)), observed, first, costs_of_second])
        self._totals = Totals.of_columns(columns, patients, n_patients)

    @classmethod
    def cohen(cls, categories: Floats, costs: Floats, patients: Ints, n_patients: int) -> "Kappa":
        """Of two readers, each with their own margin, on the cases that both rated. Categories count from 0."""
        is_shared = ~np.isnan(categories).any(axis=1)
        first, second = categories[is_shared].astype(np.intp).T
        one_hot = np.eye(len(costs))
        return cls(costs[first, second], one_hot[first], one_hot[second], costs, patients[is_shared], n_patients)

    @classmethod
    def fleiss(cls, categories: Floats, costs: Floats, patients: Ints, n_patients: int) -> "Kappa":
        """Of any readers, with one pooled margin. Each case with two or more ratings weighs the same."""
        counts = np.column_stack([(categories == category).sum(axis=1) for category in range(len(costs))])
        is_shared = counts.sum(axis=1) >= 2
        counts = counts[is_shared]
        n_ratings = counts.sum(axis=1)
        observed = np.einsum("nc,cd,nd->n", counts, costs, counts) / (n_ratings * (n_ratings - 1))
        shares = counts / n_ratings[:, None]
        return cls(observed, shares, shares, costs, patients[is_shared], n_patients)

    def __call__(self, weights: Weights) -> Floats:
        totals = self._totals(weights)
        first, costs_of_second = np.split(totals[2:], 2)
        return 1 - ratio(totals[0] * totals[1], add_rows(first * costs_of_second))


class Icc:
    """The intraclass correlation of single ratings, for absolute agreement (Shrout and Fleiss 1979).

    Cases with fewer than two ratings are left out. Where every reader rated all the others, the form is ICC(2,1), from
    a two-way analysis of variance. Otherwise it is ICC(1,1), from a one-way analysis, in which the differences between
    readers are part of the error.

    Attributes:
        form: `ICC(2,1)` or `ICC(1,1)`.
    """

    def __init__(self, ratings: Floats, patients: Ints, n_patients: int) -> None:
        is_shared = (~np.isnan(ratings)).sum(axis=1) >= 2
        ratings, patients = ratings[is_shared], patients[is_shared]
        is_rated = ~np.isnan(ratings)
        self._is_two_way = bool(is_rated.all())
        self.form = "ICC(2,1)" if self._is_two_way else "ICC(1,1)"

        # Squares are taken of centred values, which keeps their digits when the values lie far from 0.
        centred = np.where(is_rated, ratings - (np.median(ratings[is_rated]) if len(ratings) else 0), 0)
        sizes, sums = is_rated.sum(axis=1), centred.sum(axis=1)
        columns = [np.ones(len(sizes)), sizes, sizes**2, sums, sums**2 / sizes, np.square(centred).sum(axis=1)]
        self._totals = Totals.of_columns(np.column_stack([*columns, centred]), patients, n_patients)

    def __call__(self, weights: Weights) -> Floats:
        totals = self._totals(weights)
        n_cases, n_ratings, squared_sizes, total, squared_case_sums, squares = totals[:6]
        correction = ratio(total**2, n_ratings)
        between = ratio(squared_case_sums - correction, n_cases - 1)
        within_squares = (squares - squared_case_sums).clip(0)
        if self._is_two_way:
            k = len(totals[6:])
            reader_squares = ratio(add_rows(totals[6:] ** 2), n_cases) - correction
            residual = ratio((within_squares - reader_squares).clip(0), (n_cases - 1) * (k - 1))
            from_readers = ratio(k * (reader_squares / (k - 1) - residual), n_cases)
            icc = ratio(between - residual, between + (k - 1) * residual + from_readers)
        else:
            within = ratio(within_squares, n_ratings - n_cases)
            usual_size = ratio(n_ratings - ratio(squared_sizes, n_ratings), n_cases - 1)
            icc = ratio(between - within, between + (usual_size - 1) * within)
        return np.where(squares - correction > _NEGLIGIBLE * squares, icc.clip(-1, 1), np.nan)
