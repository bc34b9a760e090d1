"""Sums over cases under patient weights: the core of every metric that is a count, a mean or a ratio of them."""

import sys
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medassay.stats.arrays import Floats, Ints, Weights

_PATIENTS_PER_PASS = 512  # SciPy makes floats of their weights, which should stay in the processor's cache
_ENTRIES_AT_ONCE = 500_000
_LARGEST_COUNT = 2**31 // (_PATIENTS_PER_PASS * 256)  # so that a pass's subtotal fits in 32 bits
# The entries from which the compiled loop saves time: if Numba has to be imported for it, and if that has been done.
_WORTH_AN_IMPORT, _WORTH_COMPILED_CODE = 200_000, 5_000

_Indices = NDArray[np.integer[Any]]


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

    def __init__(self, sums: _Indices, patients: Ints, values: ArrayLike, *, n_sums: int, n_patients: int) -> None:
        by_patient = _sum_by_patient(sums, patients, np.broadcast_to(values, sums.shape), n_sums, n_patients)
        enough = _WORTH_COMPILED_CODE if "numba" in sys.modules else _WORTH_AN_IMPORT
        self._product: _CompiledProduct | _SparseProduct
        if by_patient.nnz >= enough and n_sums <= np.iinfo(np.int16).max:
            self._product = _CompiledProduct(by_patient)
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


def _sum_by_patient(sums: _Indices, patients: Ints, values: NDArray[Any], n_sums: int, n_patients: int) -> Any:
    """Returns a CSC matrix, with a row for each sum and a column for each patient."""
    from scipy import sparse  # slow to import, and most steps never get here

    has_a_row_for_each_case = sums.ndim == 2 and patients.shape == (len(sums), 1)
    if sums.size <= _ENTRIES_AT_ONCE or not has_a_row_for_each_case:
        return _matrix(sums, patients, values, (n_sums, n_patients))
    # Building it takes several times its own memory, so a large one is built for some patients at a time.
    cases = np.argsort(patients[:, 0], kind="stable")
    in_order = patients[cases, 0]
    step = max(1, n_patients * _ENTRIES_AT_ONCE // sums.size)
    parts = []
    for first, end in pairwise([*range(0, n_patients, step), n_patients]):
        own = cases[np.searchsorted(in_order, first) : np.searchsorted(in_order, end)]
        parts.append(_matrix(sums[own], patients[own] - first, values[own], (n_sums, end - first)))
    return sparse.hstack(parts, format="csc")


def _matrix(sums: _Indices, patients: Ints, values: NDArray[Any], shape: tuple[int, int]) -> Any:
    from scipy import sparse

    # SciPy keeps the types that it is given, and 32 bits save memory.
    entries = values.astype(np.int32 if values.dtype == bool else float, order="C").ravel()
    rows = sums.astype(np.int32, order="C").ravel()
    columns = np.broadcast_to(patients, sums.shape).astype(np.int32, order="C").ravel()
    return sparse.csc_array((entries, (rows, columns)), shape=shape).copy()  # a copy has no room for the repeats


def _are_small_counts(values: Floats) -> bool:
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

    def __init__(self, by_patient: Any) -> None:
        from medassay.stats.compiled_totals import add_amounts, add_counts

        are_counts = _are_small_counts(by_patient.data)
        self._add = add_counts if are_counts else add_amounts
        self._n_sums = by_patient.shape[0]
        self._patients = np.flatnonzero(np.diff(by_patient.indptr))
        by_patient.eliminate_zeros()  # only now, so that the passes have the same patients as in `_SparseProduct`
        self._starts = np.append(by_patient.indptr[self._patients], by_patient.nnz).astype(np.intp)
        self._sums = by_patient.indices.astype(np.int16)
        self._values = by_patient.data.astype(np.int16 if are_counts else float)

    def __call__(self, weights: Weights) -> Floats:
        totals = np.zeros((self._n_sums, weights.shape[1]))
        weights = np.ascontiguousarray(weights)
        self._add(self._patients, self._starts, self._sums, self._values, weights, _PATIENTS_PER_PASS, totals)
        return totals
