"""The compiled loop of `totals.Totals`, for large studies. It adds in the order of SciPy's product, to the same bits.

Both functions take a sparse matrix with a column for each patient that has entries, and fill `totals`:

    patients: Each column's row in the weights, shape (n_columns,).
    starts: Each column's first entry, and then the number of entries, shape (n_columns + 1,).
    sums: The sum to which each entry is added, shape (n_entries,).
    values: What each entry adds, shape (n_entries,).
    weights: How often each patient was drawn, shape (n_patients, n_resamples), in C order.
    per_pass: The number of columns whose subtotals are added to the totals together.
    totals: Zeros of shape (n_sums, n_resamples).
"""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from medassay.stats.arrays import Floats, Ints, Weights

Numbers = NDArray[Any]


@njit(inline="always")  # type: ignore[untyped-decorator]
def _add_entries(
    patients: Ints,
    starts: Ints,
    sums: Numbers,
    values: Numbers,
    weights: Weights,
    per_pass: int,
    totals: Floats,
    subtotals: Numbers,
) -> None:
    n_resamples = weights.shape[1]
    times_drawn = np.empty(n_resamples, dtype=subtotals.dtype)
    for first in range(0, len(patients), per_pass):
        for column in range(first, min(first + per_pass, len(patients))):
            patient = patients[column]
            for b in range(n_resamples):
                times_drawn[b] = weights[patient, b]
            for entry in range(starts[column], starts[column + 1]):
                row, value = sums[entry], values[entry]
                for b in range(n_resamples):
                    subtotals[row, b] += value * times_drawn[b]
        for row in range(len(totals)):
            for b in range(n_resamples):
                totals[row, b] += subtotals[row, b]
                subtotals[row, b] = 0


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def add_counts(
    patients: Ints, starts: Ints, sums: Numbers, values: Numbers, weights: Weights, per_pass: int, totals: Floats
) -> None:
    """For whole numbers whose subtotals fit in 32 bits, which are added twice as fast."""
    _add_entries(patients, starts, sums, values, weights, per_pass, totals, np.zeros(totals.shape, dtype=np.int32))


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def add_amounts(
    patients: Ints, starts: Ints, sums: Numbers, values: Numbers, weights: Weights, per_pass: int, totals: Floats
) -> None:
    _add_entries(patients, starts, sums, values, weights, per_pass, totals, np.zeros(totals.shape))
