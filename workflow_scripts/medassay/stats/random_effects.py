"""Random-effects pooling of independent estimates: REML, Hartung and Knapp's interval, and a prediction interval."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from medassay.stats.arrays import Floats
from medassay.stats.special import ndtri, stdtrit

_GRID = np.concatenate([[0.0], np.logspace(-10, 0, 101)])
_HALVINGS = 40


@dataclass(frozen=True)
class RandomEffects:
    """A fit, on the scale of the estimates that it was given.

    Attributes:
        mean: The average of the true values.
        interval: The confidence interval of that average.
        prediction: The range that holds the true value of a new study. It needs three studies.
        tau2: The variance of the true values.
        i2: The share of a typical estimate's variance that is `tau2`, from 0 to 1.
        weights: Each study's share of the weight.
        was_widened: Whether Hartung and Knapp's standard error was raised to its floor.
    """

    mean: float
    interval: tuple[float, float]
    prediction: tuple[float, float] | None
    tau2: float
    i2: float
    weights: tuple[float, ...]
    was_widened: bool


def random_effects(estimates: ArrayLike, standard_errors: ArrayLike, level: float = 0.95) -> RandomEffects:
    """Pools k >= 2 estimates y, whose standard errors s are above 0.

        w = 1 / (s^2 + tau^2),  mean = sum(w y) / sum(w),  SE^2 = sum(w (y - mean)^2) / ((k - 1) sum(w))
        confidence interval: mean +- t(k - 1) SE  (Knapp and Hartung 2003)
        prediction interval: mean +- t(k - 2) sqrt(tau^2 + SE^2)  (Debray et al. 2017)

    That SE falls to 0 as the estimates happen to agree, so it has a floor. Where tau^2 is 0, the floor is the ordinary
    1 / sqrt(sum(w)). Elsewhere it is the SE that gives the ordinary interval, mean +- z / sqrt(sum(w)). The higher
    floor throughout would move results away from those that metafor gives, and that papers publish.
    """
    values, variances = np.asarray(estimates, dtype=float), np.square(np.asarray(standard_errors, dtype=float))
    k, tail = len(values), (1 + level) / 2
    if k < 2 or not (np.isfinite(values).all() and np.isfinite(variances).all() and (variances > 0).all()):
        raise ValueError("Pooling needs at least two finite estimates, each with a standard error above 0.")
    tau2 = reml_variance(values, variances)
    weights = 1 / (variances + tau2)
    mean = float((weights * values).sum() / weights.sum())

    quantile = float(stdtrit(k - 1, tail))
    hartung_knapp = math.sqrt((weights * np.square(values - mean)).sum() / ((k - 1) * weights.sum()))
    least = 1 / math.sqrt(weights.sum())
    if tau2 > 0:
        least *= float(ndtri(tail)) / quantile
    error = max(hartung_knapp, least)
    prediction = None
    if k >= 3:
        margin = float(stdtrit(k - 2, tail)) * math.sqrt(tau2 + error**2)
        prediction = (mean - margin, mean + margin)
    return RandomEffects(
        mean=mean,
        interval=(mean - quantile * error, mean + quantile * error),
        prediction=prediction,
        tau2=tau2,
        i2=tau2 / (tau2 + _typical_variance(variances)),
        weights=tuple((weights / weights.sum()).tolist()),
        was_widened=least > hartung_knapp,
    )


def reml_variance(values: Floats, variances: Floats) -> float:
    """Returns the tau^2 >= 0 with the highest restricted likelihood.

    That likelihood can have two peaks where the studies differ much in size. So a grid finds the higher one, and
    bisection of the derivative then finds its top.
    """
    grid = _GRID * 4 * (np.ptp(values) ** 2 + variances.max())
    best = int(np.argmax(_log_likelihood(values, variances, grid)))
    if best == 0:
        return 0.0
    low, high = float(grid[best - 1]), float(grid[min(best + 1, len(grid) - 1)])
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if _is_rising(values, variances, middle):
            low = middle
        else:
            high = middle
    return low


def _log_likelihood(values: Floats, variances: Floats, tau2s: Floats) -> Floats:
    """Returns twice the restricted log-likelihood at each tau^2, up to a constant."""
    weights = 1 / (variances + tau2s[:, None])
    totals = weights.sum(axis=1)
    residuals = values - ((weights * values).sum(axis=1) / totals)[:, None]
    likelihood: Floats = (np.log(weights) - weights * np.square(residuals)).sum(axis=1) - np.log(totals)
    return likelihood


def _is_rising(values: Floats, variances: Floats, tau2: float) -> bool:
    weights = 1 / (variances + tau2)
    total = weights.sum()
    residuals = values - (weights * values).sum() / total
    return bool((np.square(weights) * (np.square(residuals) + 1 / total)).sum() > total)


def _typical_variance(variances: Floats) -> float:
    """Returns (k - 1) sum(u) / (sum(u)^2 - sum(u^2)) for u = 1 / variance, the usual yardstick of I^2."""
    precisions = 1 / variances
    # Summed over the pairs, since the difference of squares cancels to 0 where one study dwarfs the rest.
    pairs = 2 * (precisions[1:] * np.cumsum(precisions)[:-1]).sum()
    return float((len(variances) - 1) * precisions.sum() / pairs)
