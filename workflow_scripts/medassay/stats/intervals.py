"""From resampled values to an interval: the percentile interval, widened where few patients carry the estimate."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from medassay.notes import Note
from medassay.stats.arrays import Floats
from medassay.stats.estimates import Measure, Value
from medassay.stats.failures import Interval, allow_for_unseen_failures
from medassay.stats.metric import Metric, Scale
from medassay.stats.significance import binomial_interval, degrees_of_freedom
from medassay.stats.special import ndtri, stdtr, stdtrit

MOST_JACKKNIFE_EXCESS = 1.5  # the jackknife overshoots for a metric that moves in steps

_NEGLIGIBLE = 1e-12
_BY_COUNT = Note(
    "INTERVAL_BY_COUNT",
    "Every bootstrap resample gave the same value, so this is the exact binomial confidence interval for the number "
    "of patients.",
)
_BIASED = Note(
    "RESAMPLING_BIAS",
    "Nearly all bootstrap resamples lie on one side of the estimate. Resampling biases this metric, so its "
    "confidence interval should be read with caution.",
)


@dataclass(frozen=True)
class Spread:
    """How one estimate varies when patients are resampled.

    Attributes:
        point: The estimate.
        replicates: Its value in each resample, and then with each of the jackknife's groups of patients left out.
        n_resamples: How many of the replicates are resamples.
        has_uneven_patients: Whether some patients have more cases than others. The resamples then vary too little, so
            the jackknife's standard error is used where it is larger.
    """

    point: float
    replicates: Floats
    n_resamples: int
    has_uneven_patients: bool = field(default=False, kw_only=True)

    @cached_property
    def resampled(self) -> Floats:
        """The values of the resamples in which it is defined."""
        values = self.replicates[: self.n_resamples]
        return values[~np.isnan(values)]

    def interval(self, level: float, scale: Scale) -> tuple[float, float] | None:
        """Returns the smallest interval that holds both the percentile interval and the score interval.

        There is none where the estimate is infinite, or no resample has a value.

        Args:
            level: The confidence level.
            scale: How the variance goes with the value, which decides the form of the score interval.
        """
        values, tails = self.resampled, [(1 - level) / 2, (1 + level) / 2]
        if not len(values) or math.isinf(self.point):
            return None
        if not np.isfinite(values).all():
            low, high = map(float, np.quantile(values, tails, method="nearest"))
            return low, high
        low, high = map(float, np.quantile(values, tails))
        if scale == "median" or not self._standard_error:
            return low, high
        score_low, score_high = _score_interval(self.point, self._margin(level), scale)
        if scale == "other":  # its range is not known, but every resample lies within it
            score_low, score_high = max(score_low, float(values.min())), min(score_high, float(values.max()))
        return min(low, score_low), max(high, score_high)

    def with_long_tail(self, interval: Interval, level: float) -> Interval:
        """Extends the limit on the side of the long tail, by the first term of the Cornish-Fisher expansion.

        A sample that happens to lack the patients in that tail has both a better estimate and a smaller standard error.
        """
        variance = float(np.square(self._influence).sum())
        if not variance or not self._standard_error:
            return interval
        skewness, z = float((self._influence**3).sum()) / variance**1.5, float(ndtri((1 + level) / 2))
        reach = self._margin(level) + abs(skewness) * (2 * z**2 + 1) / 6 * self._standard_error
        limit = self.point + math.copysign(reach, skewness)
        return min(interval[0], limit), max(interval[1], limit)

    @property
    def falls_without(self) -> Floats | None:
        """How far the estimate falls when each of the jackknife's groups is left out."""
        return self.point - self.replicates[self.n_resamples :] if math.isfinite(self.point) else None

    @property
    def standard_error(self) -> float | None:
        """None where the resamples give none."""
        return self._standard_error if len(self.resampled) and np.isfinite(self.resampled).all() else None

    def _margin(self, level: float) -> float:
        return float(stdtrit(self.degrees_of_freedom, (1 + level) / 2)) * self._standard_error

    def chance_beyond(self, bar: float, side: int, *, count_estimate: bool = True) -> float:
        """Returns, for a difference, the one-sided p-value that goes with its interval.

        Args:
            bar: The value to test against.
            side: 1 for the chance of being at or above the bar, and -1 for at or below it.
            count_estimate: Whether the estimate counts as one more resample beyond the bar, so that p is never 0.
        """
        n_beyond = int(np.count_nonzero(side * (self.resampled - bar) >= -_NEGLIGIBLE))
        n_added = 1 if count_estimate else 0
        by_percentile = (n_beyond + n_added) / (len(self.resampled) + n_added)
        if not self._standard_error:
            return by_percentile
        by_score = float(stdtr(self.degrees_of_freedom, side * (self.point - bar) / self._standard_error))
        return max(by_percentile, by_score)

    @cached_property
    def _standard_error(self) -> float:
        by_bootstrap = self._bootstrap_error
        if not self.has_uneven_patients:
            return by_bootstrap
        by_jackknife = math.sqrt(np.square(self._influence).sum())
        return max(by_bootstrap, min(by_jackknife, MOST_JACKKNIFE_EXCESS * by_bootstrap))

    @cached_property
    def _bootstrap_error(self) -> float:
        error = float(self.resampled.std()) if np.isfinite(self.resampled).all() else 0.0
        return error if error > _NEGLIGIBLE * abs(self.point) else 0.0

    @cached_property
    def degrees_of_freedom(self) -> float:
        """Those of the variance, from the jackknife. They are few where few patients carry the estimate."""
        return degrees_of_freedom(self._influence)

    @cached_property
    def _influence(self) -> Floats:
        """Of each of the jackknife's groups, around a mean of 0. It is empty if leaving a group out changes nothing."""
        values = self.replicates[self.n_resamples :]
        values = values[np.isfinite(values)]
        is_flat = not len(values) or np.ptp(values) <= 1e-9 * self._bootstrap_error
        return values[:0] if is_flat else values.mean() - values


def _score_interval(point: float, margin: float, scale: Scale) -> tuple[float, float]:
    """The values m that are within their own margin of error of the point. `margin` is that at the point itself.

    The variance at m is proportional to m (1 - m) for a share and to m for an amount, and is otherwise constant.
    """
    if scale == "share" and 0 < point < 1:
        return _wilson(point, margin**2 / (point * (1 - point)))
    if scale == "amount" and point > 0:
        half = margin / point / 2
        factor = (half + math.hypot(1, half)) ** 2
        return point / factor, point * factor
    if scale in ("share", "amount"):  # at the end of its range, where the variance is 0
        return point, point
    return point - margin, point + margin


def _wilson(share: float, z2_over_n: float) -> tuple[float, float]:
    """Wilson's interval. `z2_over_n` is the squared quantile over the effective sample size."""
    half = math.sqrt(z2_over_n * share * (1 - share) + z2_over_n**2 / 4)
    centre = share + z2_over_n / 2
    low, high = (centre - half) / (1 + z2_over_n), (centre + half) / (1 + z2_over_n)
    return max(0.0, min(share, low)), min(1.0, max(share, high))


def value_of(measure: Measure, spread: Spread, level: float) -> Value:
    """Returns the estimate with its interval at the confidence `level`, and a note on whatever limits it."""
    point = spread.point
    if math.isnan(point):
        return Value(None)
    if measure.counted:
        error = spread.standard_error
        return Value(point, measure.counted.interval(level), falls_without=spread.falls_without, standard_error=error)
    n_undefined = spread.n_resamples - len(spread.resampled)
    if n_undefined == spread.n_resamples:
        template = "No confidence interval is given: the metric was undefined in all {n:,} bootstrap resamples."
        return Value(point, notes=(Note("UNDEFINED_IN_ALL_RESAMPLES", template, n=n_undefined),))
    clusters = measure.support.clusters
    if clusters and clusters.cases_by_group is not None:
        spread = replace(spread, has_uneven_patients=True)
    interval = spread.interval(_level_to_take(measure, level), measure.definition.scale)
    if interval is None:
        return Value(point)

    notes = []
    if n_undefined:
        template = (
            "The metric was undefined in {n_undefined:,} of {n:,} bootstrap resamples, which the confidence interval "
            "leaves out."
        )
        notes.append(Note("UNDEFINED_IN_RESAMPLES", template, n_undefined=n_undefined, n=spread.n_resamples))
    is_all_or_none = min(point, 1 - point) <= _NEGLIGIBLE
    if measure.n_trials and is_all_or_none and interval[1] - interval[0] <= _NEGLIGIBLE:
        interval = binomial_interval(round(point) * measure.n_trials, measure.n_trials, level)
        notes.append(_BY_COUNT)
    elif not measure.definition.is_median:
        interval = _within_range(spread.with_long_tail(interval, level), interval, measure.definition)
        interval = allow_for_unseen_failures(interval, point, measure, level)
    share_below, share_above = np.mean(spread.resampled < point - 1e-9), np.mean(spread.resampled > point + 1e-9)
    if max(share_below, share_above) > (1 + level) / 2:
        notes.append(_BIASED)
    return Value(
        point, interval, tuple(notes), falls_without=spread.falls_without, standard_error=spread.standard_error
    )


def _level_to_take(measure: Measure, level: float) -> float:
    """A median has only its percentile interval, so where patients are uneven that is taken further out, at t for z."""
    clusters = measure.support.clusters
    if not measure.definition.is_median or clusters is None or clusters.cases_by_group is None:
        return level
    quantile = stdtrit(degrees_of_freedom(clusters.cases_by_group), (1 + level) / 2)
    return math.erf(quantile / math.sqrt(2))


def _within_range(widened: Interval, interval: Interval, definition: Metric) -> Interval:
    """Cuts off what the widening of an `interval` added beyond the metric's range."""
    low, high = widened
    if definition.lowest is not None:
        low = max(low, min(definition.lowest, interval[0]))
    if definition.highest is not None:
        high = min(high, max(definition.highest, interval[1]))
    return float(low), float(high)
