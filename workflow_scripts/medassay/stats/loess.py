"""Local linear regression with a pointwise band that allows for several cases a patient.

statsmodels' `lowess` gives the same curve, but not the cases' weights in it, which the band needs.
"""

import numpy as np

from medassay.stats.arrays import Floats, Ints

SPAN = 2 / 3


def loess(x: Floats, y: Floats, patients: Ints, grid: Floats) -> tuple[Floats, Floats]:
    """The fit and its sandwich standard error at each grid point (Cleveland 1979, with no robustness iterations)."""
    neighbours = min(len(x), max(2, int(SPAN * len(x) + 1e-10)))
    n_patients = len(np.unique(patients))
    fits, errors = np.empty(len(grid)), np.empty(len(grid))
    for i, point in enumerate(grid):
        weights = _tricube(np.abs(x - point), neighbours)
        centre, mean = (weights * x).sum(), (weights * y).sum()
        spread = (weights * (x - centre) ** 2).sum()
        tilt = (x - centre) / spread if spread > 1e-14 else np.zeros_like(x)
        shares = weights * (1 + (point - centre) * tilt)
        residuals = y - mean - (weights * tilt * y).sum() * (x - centre)
        fits[i] = (shares * y).sum()
        errors[i] = np.sqrt(np.square(np.bincount(patients, shares * residuals)).sum())
    return fits, errors * np.sqrt(n_patients / max(1, n_patients - 1))


def _tricube(distances: Floats, neighbours: int) -> Floats:
    radius = np.partition(distances, neighbours - 1)[neighbours - 1]
    if radius > distances.min():
        closeness = 1 - np.minimum(distances / radius, 1) ** 3
        weights = closeness * closeness * closeness
    else:  # every neighbour is tied
        weights = (distances == radius).astype(float)
    normalised: Floats = weights / weights.sum()
    return normalised
