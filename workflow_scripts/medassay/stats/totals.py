"""Sums over cases under patient weights: the core of every metric that is a count, a mean or a ratio of them."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from medassay.stats.arrays import Floats, Ints, Weights

_PATIENTS_PER_PASS = 512  # SciPy makes floats of their weights, which should stay in the processor's cache
_LARGEST_COUNT = 2**31 // (_PATIENTS_PER_PASS * 256)  # so that a pass's subtotal fits in 32 bits
# With so many entries the compiled loop repays the import of Numba. Where counts are summed, a ranking has often
# imported it already.
_MANY_COUNTS, _MANY_AMOUNTS = 10_000, 200_000


class Totals:
    """Several weighted sums. Each patient's entries are added once, so a resample costs one pass over the patients.

        total[s, b] = sum, over the entries i with sums[i] == s, of values[i] * weights[patients[i], b]

    Args:
        sums: The index of the sum to which each entry is added. It may have any shape.
        patients: The index of each entry's patient, broadcast to the shape of `sums`.
        values: What each entry adds, broadcast to the shape of `sums`.
        n_sums: The number of sums.
        n_patients: The number of rows that the weights will have.
    """

    def __init__(self, sums: Ints, patients: Ints, values: ArrayLike, *, n_sums: int, n_patients: int) -> None:
        from scipy import sparse  # slow to import, and most steps never get here

        entries = np.broadcast_to(values, sums.shape).ravel()
        # Flags are counted in 32 bits, which takes half the memory of floats.
        entries = entries.astype(np.int32 if entries.dtype == bool else float, copy=False)
        # SciPy keeps the indices' type, and 32 bits save a quarter of the matrix's memory.
        rows = sums.astype(np.int32, order="C", copy=False).ravel()
        columns = np.broadcast_to(patients, sums.shape).astype(np.int32, order="C").ravel()
        by_patient = sparse.csc_array((entries, (rows, columns)), shape=(n_sums, n_patients))
        del entries, rows, columns
        are_counts = by_patient.nnz >= _MANY_COUNTS and _are_small_counts(by_patient)
        self._product: _CompiledProduct | _SparseProduct
        if are_counts or by_patient.nnz >= _MANY_AMOUNTS:
            self._product = _CompiledProduct(by_patient, are_counts=are_counts)
        else:
            self._product = _SparseProduct(by_patient)

    @classmethod
    def of_columns(cls, values: Floats, patients: Ints, n_patients: int) -> "Totals":
        """Returns one sum for each column of a matrix.

        Args:
            values: Shape (n_cases, n_sums).
            patients: The index of each case's patient, shape (n_cases,).
            n_patients: The number of rows that the weights will have.
        """
        sums = np.broadcast_to(np.arange(values.shape[1]), values.shape)
        return cls(sums, patients[:, None], values, n_sums=values.shape[1], n_patients=n_patients)

    def __call__(self, weights: Weights) -> Floats:
        """Returns the totals, shape (n_sums, n_resamples)."""
        return self._product(weights)


def _are_small_counts(by_patient: Any) -> bool:
    values = by_patient.data
    if by_patient.shape[0] > np.iinfo(np.int16).max:
        return False
    return bool(np.abs(values).max() < _LARGEST_COUNT and (values == values.astype(np.int16)).all())


class _SparseProduct:
    """Multiplies a CSC matrix, with a row for each sum and a column for each patient, by the weights."""

    def __init__(self, by_patient: Any) -> None:
        patients_with_entries = np.flatnonzero(np.diff(by_patient.indptr))
        cuts = range(_PATIENTS_PER_PASS, len(patients_with_entries), _PATIENTS_PER_PASS)
        by_patient = by_patient.astype(float, copy=False)
        self._passes = [(group, by_patient[:, group]) for group in np.split(patients_with_entries, cuts)]

    def __call__(self, weights: Weights) -> Floats:
        # A sparse product uses no BLAS, so its last bit does not depend on the number of threads.
        subtotals = (by_patient @ weights[group] for group, by_patient in self._passes)
        totals: Floats = reduce(np.add, subtotals)
        return totals


class _CompiledProduct:
    """Does the same, to the bit, several times as fast. Counts take a third of the memory."""

    def __init__(self, by_patient: Any, *, are_counts: bool) -> None:
        from medassay.stats.compiled_totals import add_amounts, add_counts

        self._add = add_counts if are_counts else add_amounts
        self._n_sums = by_patient.shape[0]
        self._patients = np.flatnonzero(np.diff(by_patient.indptr))
        self._starts = np.append(by_patient.indptr[self._patients], by_patient.nnz).astype(np.intp)
        self._sums = by_patient.indices.astype(np.int16 if are_counts else np.int32)
        self._values = by_patient.data.astype(np.int16 if are_counts else float)

    def __call__(self, weights: Weights) -> Floats:
        totals = np.zeros((self._n_sums, weights.shape[1]))
        weights = np.ascontiguousarray(weights)
        self._add(self._patients, self._starts, self._sums, self._values, weights, _PATIENTS_PER_PASS, totals)
        return totals
