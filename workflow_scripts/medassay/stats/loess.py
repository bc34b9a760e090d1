"""Local linear regression with a pointwise band that allows for several cases per patient.

statsmodels' `lowess` gives the same curve, but not the cases' weights in it, which the band needs.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from medassay.stats.arrays import Floats, Ints

SPAN = 2 / 3  # the share of the cases that each local fit uses


def loess(x: Floats, y: Floats, patients: Ints, grid: Floats) -> tuple[Floats, Floats]:
    """Returns the fit and its sandwich standard error at each grid point, both of shape (n_points,).

    The method is that of Cleveland (1979), with no robustness iterations. At the point g, with tricube weights w that
    sum to 1 and the weighted mean m of x, the fit is a weighted sum of y:

        l = w * (1 + (g - m) * (x - m) / sum(w * (x - m)^2))
        fit = sum(l * y)
        error^2 = n / (n - 1) * sum over the n patients of (sum of l * r over that patient's cases)^2

    Here r is the residual from the local line.

    Args:
        x: The predictor, shape (n_cases,).
        y: The response, shape (n_cases,).
        patients: The index of each case's patient, shape (n_cases,).
        grid: The values of the predictor at which to fit, shape (n_points,).
    """
    n_neighbours = min(len(x), max(2, int(SPAN * len(x) + 1e-10)))
    n_patients = int(np.count_nonzero(np.bincount(patients)))
    order = np.argsort(x, kind="stable")  # a point's neighbours then lie side by side
    x, y, patients = x[order], y[order], patients[order]
    fits = np.empty(len(grid))
    errors = np.empty(len(grid))
    for i, point in enumerate(grid):
        near, weights = _tricube(np.abs(x - point), n_neighbours)
        mean_x, mean_y = _dot(weights, x[near]), _dot(weights, y[near])
        centred_x, centred_y = x[near] - mean_x, y[near] - mean_y
        weighted_x = weights * centred_x
        variance_x = _dot(weighted_x, centred_x)
        # Where the neighbours share one value of x, the local line is level.
        inverse_variance = 1 / variance_x if variance_x > 1e-14 else 0.0
        slope = _dot(weighted_x, centred_y) * inverse_variance
        residuals = centred_y - slope * centred_x
        weights_in_fit = weights + (point - mean_x) * inverse_variance * weighted_x
        fits[i] = mean_y + slope * (point - mean_x)
        by_patient = np.bincount(patients[near], weights_in_fit * residuals)
        errors[i] = np.sqrt(_dot(by_patient, by_patient))
    return fits, errors * np.sqrt(n_patients / max(1, n_patients - 1))


def _dot(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Not by BLAS, which would make the last bit depend on the number of threads."""
    return float(np.einsum("i,i->", first, second))


def _tricube(distances: Floats, n_neighbours: int) -> tuple[slice, Floats]:
    """Returns the cases with a weight, and their (1 - (distance / radius)^3)^3, scaled to sum to 1.

    The radius reaches the farthest neighbour.

    Args:
        distances: Those of sorted cases from one point, which fall and then rise.
    """
    radius = np.maximum(distances[: len(distances) - n_neighbours + 1], distances[n_neighbours - 1 :]).min()
    is_near = distances < radius
    are_all_tied = not is_near.any()
    if are_all_tied:
        is_near = distances == radius
    first = int(is_near.argmax())
    near = slice(first, first + np.count_nonzero(is_near))
    if are_all_tied:
        weights = np.ones(near.stop - near.start)
    else:
        share_of_radius = distances[near] / radius
        closeness = 1 - share_of_radius * share_of_radius * share_of_radius
        weights = closeness * closeness * closeness
    return near, weights / weights.sum()
