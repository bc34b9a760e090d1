"""The Obuchowski-Rockette analysis of a reader study, with Hillis's degrees of freedom.

Every question is one about the mean over r readers of one number each: a figure of merit, its change between two arms,
or its distance from a model's. With s2 the variance of those numbers between readers, and `shared` the mean jackknife
covariance of two readers' numbers, the variance of their mean is

    s2 / r + max(shared, 0)

For a difference, s2 is 2 MS(T*R) and `shared` is 2 (Cov2 - Cov3), which gives the formula as it is usually printed.
Two readers who share no patient have a covariance of 0, so the same formula serves a split-plot design.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from medassay.stats.arrays import Floats, sigmoid
from medassay.stats.multireader_figures import Figure
from medassay.stats.significance import binomial_interval, degrees_of_freedom
from medassay.stats.special import ndtri, stdtr, stdtrit

# What is taken as a sample from a larger population. With `cases`, a result holds only for these readers.
Random = Literal["both", "cases", "readers"]
RANDOM: tuple[Random, ...] = ("both", "cases", "readers")

_NEGLIGIBLE = 1e-24  # what rounding leaves of a variance of 0
# A mean's interval gets a caution if it reaches this share of the way to 0 or 1. Simulated ones then fell short.
_NEAR_THE_END = 0.25
_ONE_READER = "one reader cannot show how readers vary"
_NO_SPREAD = "every reader has the same value, so the variation between readers cannot be estimated"
_NO_VARIANCE = "leaving out a patient never changes the value, so its variation between patients cannot be estimated"


@dataclass(frozen=True)
class Inference:
    """An estimate with its uncertainty. What is undefined is None, and `reason` says why.

    Attributes:
        df: The degrees of freedom of the t distribution. They are infinite where the normal distribution is used.
        reason: A clause that completes "No confidence interval is given: ", or "Undefined: " if there is no estimate.
        caution: Sentences on an interval that may be too narrow.
    """

    estimate: float | None
    interval: tuple[float, float] | None = None
    standard_error: float | None = None
    df: float | None = None
    reason: str = ""
    caution: str = ""

    @property
    def p_value(self) -> float | None:
        """The two-sided p-value of a difference, against no difference."""
        above = self.p_above(0)
        below = self.p_below(0)
        return None if above is None or below is None else 2 * min(above, below)

    def p_above(self, bar: float) -> float | None:
        """The one-sided p-value for the claim that the truth is above `bar`, such as minus a margin."""
        return self._tail(bar, -1)

    def p_below(self, bar: float) -> float | None:
        return self._tail(bar, 1)

    def _tail(self, bar: float, sign: int) -> float | None:
        if self.estimate is None or self.standard_error is None or self.df is None:
            return None
        return float(stdtr(self.df, sign * (self.estimate - bar) / self.standard_error))


@dataclass(frozen=True)
class Components:
    """What the variance of a mean over readers is made of.

    Attributes:
        between_readers: The variance of the readers' numbers, with the divisor n_readers - 1. NaN for one reader.
        own: The mean jackknife variance of one reader's number.
        shared: The mean jackknife covariance of two readers' numbers, or 0 where that is negative.
    """

    n_readers: int
    between_readers: float
    own: float
    shared: float

    @classmethod
    def of(cls, figures: Sequence[Figure]) -> "Components":
        n_readers = len(figures)
        deviations: Floats = np.array([figure.deviations for figure in figures])
        variances = float(np.square(deviations).sum())
        if n_readers == 1:
            return cls(1, math.nan, variances, 0.0)
        covariances = float(np.square(deviations.sum(axis=0)).sum()) - variances
        between_readers = float(np.var([figure.value for figure in figures], ddof=1))
        shared = max(covariances / (n_readers * (n_readers - 1)), 0.0)
        return cls(n_readers, between_readers, variances / n_readers, shared)


def reader_interval(figure: Figure, level: float) -> Inference:
    """Returns one reader's figure, with an interval for that reader on new patients.

    A sensitivity or a specificity gets the interval that a model's does. An area gets Clopper and Pearson's interval
    for the number of trials that would give its jackknife variance, which stays honest near 1, where a symmetric
    interval is too short below. That number shrinks by (z / t)^2 where few patients carry the variance.
    """
    if math.isnan(figure.value):
        return Inference(None, reason=figure.reason)
    if figure.reason:
        return Inference(figure.value, reason=figure.reason)
    if figure.share:
        return Inference(figure.value, figure.share.interval(level))
    if figure.variance <= _NEGLIGIBLE:
        return Inference(figure.value, reason=_NO_VARIANCE)
    quantile = (1 + level) / 2
    shrinkage = float(ndtri(quantile) / stdtrit(degrees_of_freedom(figure.deviations), quantile)) ** 2
    size = shrinkage * figure.value * (1 - figure.value) / figure.variance
    return Inference(figure.value, binomial_interval(figure.value * size, size, level))


def panel_mean(figures: Sequence[Figure], level: float, random: Random = "both", *, highest: float = 1.0) -> Inference:
    """Returns the readers' mean figure in one arm. `figures` has one for each reader, between 0 and `highest`."""
    found = _mean_over_readers(figures, level, random, 0.0, highest)
    if highest != 1 or not (limits := logit_interval(found, level)):
        return found
    assert found.estimate is not None and found.interval
    half_width = max(abs(limit - found.estimate) for limit in found.interval)
    if half_width <= _NEAR_THE_END * min(found.estimate, 1 - found.estimate):
        return found
    caution = (
        "This confidence interval may be too narrow, because it ignores that the metric cannot go beyond "
        f"{round(found.estimate)}. On the logit scale, which allows for that, it is {limits[0]:.3f} to {limits[1]:.3f}."
    )
    return replace(found, caution=caution)


def logit_interval(found: Inference, level: float) -> tuple[float, float] | None:
    """Returns the interval of a proportion that is symmetric on the logit scale, by the delta method."""
    share, error, df = found.estimate, found.standard_error, found.df
    if share is None or error is None or df is None or not 0 < share < 1:
        return None
    margin = float(stdtrit(df, (1 + level) / 2)) * error / (share * (1 - share))
    low, high = sigmoid(math.log(share / (1 - share)) + np.array([-margin, margin]))
    return float(low), float(high)


def difference(
    baseline: Sequence[Figure],
    candidate: Sequence[Figure],
    level: float,
    random: Random = "both",
    *,
    highest: float = 1.0,
) -> Inference:
    """Returns the mean over readers of candidate minus baseline. The two list the same readers in the same order.

    For a model against the panel, the model's side has its figure once for each reader, on the cases which that reader
    read. For one reader's own change, pass that reader alone, with only the cases random. A figure lies between 0 and
    `highest`.
    """
    return _mean_over_readers(changes(baseline, candidate), level, random, -highest, highest)


def changes(baseline: Sequence[Figure], candidate: Sequence[Figure]) -> list[Figure]:
    """Returns each reader's candidate minus baseline."""
    return [
        Figure(
            after.value - before.value,
            after.deviations - before.deviations,
            min(before.n_fewest, after.n_fewest),
            max(before, after, key=_severity).reason,
        )
        for before, after in zip(baseline, candidate, strict=True)
    ]


def _severity(figure: Figure) -> tuple[bool, bool]:
    """Having no value is worse than having no variance, and is the reason to give."""
    return math.isnan(figure.value), bool(figure.reason)


def _mean_over_readers(
    figures: Sequence[Figure], level: float, random: Random, lowest: float, highest: float
) -> Inference:
    if not figures:
        return Inference(None, reason="there is no reader")
    reason = max(figures, key=_severity).reason
    if reason and not all(figure.reason == reason for figure in figures):
        reason = f"for at least one reader, {reason}"
    estimate = float(np.mean([figure.value for figure in figures]))
    if math.isnan(estimate):
        return Inference(None, reason=reason)
    bare = Inference(estimate)
    if reason and random != "readers":
        return replace(bare, reason=reason)

    parts = Components.of(figures)
    n_readers = parts.n_readers
    if random == "cases":
        variance, df = (parts.own + (n_readers - 1) * parts.shared) / n_readers, math.inf
        if variance <= _NEGLIGIBLE:
            return replace(bare, reason=_NO_VARIANCE)
    elif n_readers == 1:
        return replace(bare, reason=_ONE_READER)
    elif parts.between_readers <= _NEGLIGIBLE:
        return replace(bare, reason=_NO_SPREAD)
    else:
        from_readers = parts.between_readers / n_readers
        variance = from_readers + (parts.shared if random == "both" else 0.0)
        df = (n_readers - 1) * (variance / from_readers) ** 2

    error = math.sqrt(variance)
    margin = float(stdtrit(df, (1 + level) / 2)) * error
    return Inference(estimate, (max(lowest, estimate - margin), min(highest, estimate + margin)), error, df)
