"""The scale on which a metric is pooled. It follows from the range in the metric's record."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from medassay.stats.metric import Metric

_AT_THE_END = 1e-12  # a mean of ones may miss 1 in its last bit
_LARGEST_EXPONENT = 700.0


@dataclass(frozen=True)
class PoolingScale:
    """The logit for a metric with two ends, the logarithm for one that cannot be negative, and else its own scale."""

    lowest: float
    highest: float

    @classmethod
    def of(cls, metric: Metric) -> "PoolingScale":
        lowest = -math.inf if metric.lowest is None else metric.lowest
        return cls(lowest, math.inf if metric.highest is None else metric.highest)

    @property
    def name(self) -> Literal["logit", "log", "original"]:
        if math.isfinite(self.highest - self.lowest):
            return "logit"
        return "log" if self.lowest >= 0 else "original"

    def share(self, value: float) -> float:
        """For the logit scale: where the value lies between the two ends, from 0 to 1."""
        return (value - self.lowest) / (self.highest - self.lowest)

    def forward(self, value: float) -> float:
        """Returns the value on this scale. It is infinite at an end of the range."""
        if self.name == "original":
            return value
        if self.name == "log":
            return math.log(value) if value > 0 else -math.inf
        share = self.share(value)
        if min(share, 1 - share) <= _AT_THE_END:
            return math.copysign(math.inf, share - 0.5)
        return math.log(share / (1 - share))

    def back(self, value: float) -> float:
        """Returns a value of this scale on the metric's own, and within its range."""
        if self.name == "logit":
            return self.lowest + (self.highest - self.lowest) / (1 + math.exp(min(-value, _LARGEST_EXPONENT)))
        if self.name == "log":
            value = math.exp(min(value, _LARGEST_EXPONENT))
        return min(max(value, self.lowest), self.highest)

    def error_from_own(self, estimate: float, standard_error: float) -> float:
        """Converts a standard error from the metric's own scale, by the delta method."""
        if not math.isfinite(self.forward(estimate)):
            return math.nan
        if self.name == "logit":
            share = self.share(estimate)
            return standard_error / ((self.highest - self.lowest) * share * (1 - share))
        return standard_error / estimate if self.name == "log" else standard_error

    def error_from_interval(self, estimate: float, low: float, high: float, level: float) -> float:
        """Returns the standard error that a confidence interval implies on this scale.

        A limit at an end of the range says nothing on this scale, so the other half of the interval then stands for
        both. The result is NaN where neither can.
        """
        centre = self.forward(estimate)
        halves = [centre - self.forward(low), self.forward(high) - centre]
        finite = [half for half in halves if math.isfinite(half)]
        return sum(finite) / len(finite) / _quantile(level) if finite else math.nan

    def interval(self, estimate: float, error: float, level: float) -> tuple[float, float]:
        """Returns the confidence interval that a standard error on this scale implies."""
        centre, margin = self.forward(estimate), _quantile(level) * error
        return self.back(centre - margin), self.back(centre + margin)


def _quantile(level: float) -> float:
    # Not from SciPy, whose import would slow every run that only writes its summary.
    return NormalDist().inv_cdf((1 + level) / 2)
