"""Sums over cases under patient weights: the core of every metric that is a count, a mean or a ratio of them."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from medassay.stats.arrays import Floats, Ints, Weights

_PATIENTS_A_PASS = 512  # SciPy makes floats of their weights, which should stay in the processor's cache


class Totals:
    """Adds up each patient's cases once, so that a resample costs one pass over the patients."""

    def __init__(self, sums: Ints, patients: Ints, values: ArrayLike, *, n_sums: int, n_patients: int) -> None:
        """Entry i adds `values[i]`, a share of patient `patients[i]`, to the sum `sums[i]`."""
        from scipy import sparse  # slow to import, and most steps never get here

        entries = np.broadcast_to(np.asarray(values, dtype=float), sums.shape).ravel()
        patients = np.broadcast_to(patients, sums.shape).ravel()
        by_patient = sparse.csc_array((entries, (sums.ravel(), patients)), shape=(n_sums, n_patients))
        present = np.flatnonzero(np.diff(by_patient.indptr))
        runs = np.split(present, range(_PATIENTS_A_PASS, len(present), _PATIENTS_A_PASS))
        self._passes = [(run, by_patient[:, run]) for run in runs]

    @classmethod
    def of_columns(cls, values: Floats, patients: Ints, n_patients: int) -> "Totals":
        """One sum for each column of a matrix with a row a case."""
        sums = np.broadcast_to(np.arange(values.shape[1]), values.shape)
        return cls(sums, patients[:, None], values, n_sums=values.shape[1], n_patients=n_patients)

    def __call__(self, weights: Weights) -> Floats:
        # A sparse product uses no BLAS, so its last bit does not depend on the number of threads.
        totals: Floats = reduce(np.add, (part @ weights[run] for run, part in self._passes))
        return totals
