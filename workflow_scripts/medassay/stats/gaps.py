"""The difference between two groups of cases in one metric, with its confidence interval and its p-value.

Holm's correction over hundreds of tests asks for p-values near 0.0001. The share of 2,000 resamples that lie beyond
zero cannot be that small, so the p-value comes from Student's distribution, with a standard error that is safe that
far out in the tail. `benchmarks/subgroup_gaps.py` measures how safe.
"""

import math
from dataclasses import dataclass

import numpy as np

from medassay.stats.arrays import Floats, Ints
from medassay.stats.intervals import Spread
from medassay.stats.metric import Metric
from medassay.stats.significance import binomial_interval, degrees_of_freedom
from medassay.stats.special import stdtr, stdtrit

# A few patients who happen to do the same on both sides must not make the standard error vanish.
HIGHEST_CORRELATION = 0.95
_MOST_INFLUENCE_SUMS = 10_000
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Size:
    """How many patients an estimate rests on.

    Attributes:
        n_patients: Their number.
        effective: Kish's effective number, which is lower where a few of them have most of the cases.
    """

    n_patients: float
    effective: float

    @classmethod
    def of(cls, patients: Ints) -> "Size":
        """`patients` holds the patient of each case."""
        n_cases = np.bincount(patients)
        if not len(patients):
            return cls(0, 0)
        return cls(int(np.count_nonzero(n_cases)), len(patients) ** 2 / int(np.square(n_cases).sum()))


@dataclass(frozen=True)
class Group:
    """One group's estimate, and how it varies.

    Attributes:
        estimate: Its value.
        variance: The variance of that value.
        degrees: The degrees of freedom of that variance.
        size: The patients behind it.
        variation: Values that move with the estimate, in an order that the other group shares. They give the
            correlation of two groups that have patients in common.
    """

    estimate: float
    variance: float
    degrees: float
    size: Size
    variation: Floats

    @classmethod
    def from_resamples(cls, spread: Spread, size: Size) -> "Group | None":
        """Returns None where the resamples give no variance."""
        values = spread.resampled
        if len(values) < 2 or not np.isfinite(values).all():
            return None
        degrees = min(spread.degrees_of_freedom, len(values) - 1)
        return cls(spread.point, float(values.var(ddof=1)), degrees, size, spread.replicates[: spread.n_resamples])

    @classmethod
    def from_influence(cls, estimate: float, influence: Floats, size: Size, n_drawn: int) -> "Group":
        """For a fitted coefficient. `influence` is how far it moves without each of the split's `n_drawn` patients."""
        # A large study keeps sums over sets of patients, which correlate as the patients do and take little memory.
        n_sums = min(n_drawn, _MOST_INFLUENCE_SUMS)
        sums = np.bincount(np.arange(len(influence)) % n_sums, influence, minlength=n_sums).astype(float)
        return cls(estimate, float(np.square(influence).sum()), degrees_of_freedom(influence), size, sums)


@dataclass(frozen=True)
class Gap:
    """What is known of a difference. There is no interval where neither group varies and the metric has no range."""

    interval: tuple[float, float] | None
    p_value: float


def gap_between(first: Group, second: Group, definition: Metric, level: float, *, share_patients: bool) -> Gap:
    """Tests the first group's estimate minus the second's.

    The variance is the larger of two. One is from each group's own variance, which is too small for a small group
    that happens to hold no failure. The other is what it would be if both groups were drawn from one population, which
    is too small for a small group that happens to hold several rare failures.

    Args:
        level: The confidence level, such as 0.95.
        share_patients: Whether any patient has cases in both groups. Otherwise the estimates are independent.
    """
    difference = first.estimate - second.estimate
    correlation = _correlation(first.variation, second.variation) if share_patients else 0.0
    own = first.variance, second.variance
    pooled = _variances_if_alike(first, second)
    variances = max(own, pooled, key=lambda pair: _variance_of_difference(pair, correlation))
    standard_error = math.sqrt(_variance_of_difference(variances, correlation))
    if standard_error <= _NEGLIGIBLE * max(1.0, abs(first.estimate)):
        return Gap(_interval_without_variation(first, second, definition, level), 1.0)

    degrees = _degrees_of_freedom(first, second, sum(variances))
    margin = float(stdtrit(degrees, (1 + level) / 2)) * standard_error
    low, high = difference - margin, difference + margin
    if definition.lowest is not None and definition.highest is not None:
        widest = definition.highest - definition.lowest
        low, high = max(low, -widest), min(high, widest)
    return Gap((low, high), 2 * float(stdtr(degrees, -abs(difference) / standard_error)))


def _variances_if_alike(first: Group, second: Group) -> tuple[float, float]:
    """For two proportions, these are the pooled p (1 - p) / n of the usual chi-squared test."""
    n_first, n_second = first.size.effective, second.size.effective
    share = n_first / (n_first + n_second)
    within = share * n_first * first.variance + (1 - share) * n_second * second.variance
    between = share * (1 - share) * (first.estimate - second.estimate) ** 2
    return (within + between) / n_first, (within + between) / n_second


def _variance_of_difference(variances: tuple[float, float], correlation: float) -> float:
    first, second = variances
    return first + second - 2 * correlation * math.sqrt(first * second)


def _degrees_of_freedom(first: Group, second: Group, total_variance: float) -> float:
    """Satterthwaite's, but at most what two groups of the smaller one's size would have."""
    most = max(1.0, 2 * min(first.size.n_patients, second.size.n_patients) - 2)
    uncertainty = sum((group.variance / total_variance) ** 2 / group.degrees for group in (first, second))
    return min(most, 1 / uncertainty) if uncertainty else most


def _correlation(first: Floats, second: Floats) -> float:
    """One group may have fewer resamples. They are then the first of the other group's."""
    n_shared = min(len(first), len(second))
    pairs = np.stack([first[:n_shared], second[:n_shared]])
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    if pairs.shape[1] < 3 or np.ptp(pairs, axis=1).min() <= _NEGLIGIBLE:
        return 0.0
    x, y = pairs - pairs.mean(axis=1, keepdims=True)
    correlation = float((x * y).sum() / math.sqrt((x * x).sum() * (y * y).sum()))
    return min(correlation, HIGHEST_CORRELATION)


def _interval_without_variation(
    first: Group, second: Group, definition: Metric, level: float
) -> tuple[float, float] | None:
    """Where two shares are both 1 or both 0, each could be as far from there as its exact binomial interval reaches."""
    if definition.scale != "share" or min(first.estimate, 1 - first.estimate) > _NEGLIGIBLE:
        return None
    first_reach, second_reach = (binomial_interval(0, group.size.effective, level)[1] for group in (first, second))
    if first.estimate > 0.5:
        return -first_reach, second_reach
    return -second_reach, first_reach
