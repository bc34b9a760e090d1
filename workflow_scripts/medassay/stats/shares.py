"""Intervals for a count over a count, such as a sensitivity: Clopper and Pearson's, on the effective sample size."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medassay.stats.arrays import Ints
from medassay.stats.clusters import effective_number
from medassay.stats.estimates import IntervalMethod
from medassay.stats.significance import binomial_interval, degrees_of_freedom
from medassay.stats.special import ndtri, stdtrit


@dataclass(frozen=True)
class Share:
    """A number of successes over a number of trials, where a patient may have several trials.

    With one trial per patient, the effective sample size is the number of trials, and the interval is exact. With
    several, it is the number of independent trials that would vary as much as these patients do (Korn and Graubard
    1998).

    Attributes:
        value: Successes over trials.
        n_by_variance: The effective sample size by the variance between patients: value * (1 - value) / variance.
        degrees: The degrees of freedom of that variance.
        n_if_alike: The effective sample size if all of a patient's trials ended alike, which is Kish's effective
            number of patients.
        n_at_most: The number of trials, not counting a repetition of all of them.
        method: Whether any patient has several trials, so that the interval uses an effective sample size.
    """

    value: float
    n_by_variance: float
    degrees: float
    n_if_alike: float
    n_at_most: float
    method: IntervalMethod

    @classmethod
    def of(cls, hits: NDArray[np.generic], patients: Ints) -> "Share | None":
        """Returns the share of hits, or None where there is no trial.

        Args:
            hits: Whether each trial succeeded, shape (n_trials,).
            patients: The index of each trial's patient, shape (n_trials,).
        """
        if not len(patients):
            return None
        trials = np.bincount(patients)
        successes = np.bincount(patients[hits.astype(bool)], minlength=len(trials))
        n_trials = int(trials.sum())
        value = int(successes.sum()) / n_trials
        # How far the share moves when each patient is left out.
        influence = (successes - value * trials) / np.maximum(1, n_trials - trials)
        variance = float(np.square(influence).sum())
        n_if_alike = effective_number(patients)
        # Listing every trial several times over adds no information.
        n_at_most = n_trials / math.gcd(int(np.gcd.reduce(trials)), int(np.gcd.reduce(successes)))
        n_by_variance = value * (1 - value) / variance if variance > 1e-30 else n_if_alike
        method: IntervalMethod = "effective_size" if trials.max() > 1 else "binomial"
        return cls(value, n_by_variance, degrees_of_freedom(influence), n_if_alike, n_at_most, method)

    @property
    def is_exact(self) -> bool:
        """Whether the trials are independent, so that no variance has to be estimated."""
        return math.isclose(self.n_if_alike, self.n_at_most)

    def interval(self, level: float) -> tuple[float, float]:
        """Returns the Clopper-Pearson interval at the confidence `level`."""
        size = self.n_at_most if self.is_exact else self._effective_size(level)
        return binomial_interval(self.value * size, size, level)

    def _effective_size(self, level: float) -> float:
        """A variance from few patients is uncertain, so the size shrinks by (z / t)^2, but not below `n_if_alike`."""
        quantile = (1 + level) / 2
        shrinkage = float(ndtri(quantile) / stdtrit(self.degrees, quantile)) ** 2
        at_least = min(self.n_by_variance, self.n_if_alike)
        return min(self.n_at_most, max(at_least, self.n_by_variance * shrinkage))

    def complement(self) -> "Share":
        """Returns the share of failures."""
        return Share(1 - self.value, self.n_by_variance, self.degrees, self.n_if_alike, self.n_at_most, self.method)


@dataclass(frozen=True)
class LikelihoodRatio:
    """One share over another. On the log scale, the distances from the two to their confidence limits add in squares.

    Attributes:
        above: The numerator. For the positive likelihood ratio, this is the sensitivity.
        below: The denominator. For the positive likelihood ratio, this is 1 - specificity.
    """

    above: Share
    below: Share

    @property
    def is_exact(self) -> bool:
        return self.above.is_exact and self.below.is_exact

    @property
    def method(self) -> IntervalMethod:
        return "ratio_of_shares"

    def interval(self, level: float) -> tuple[float, float]:
        """The denominator must not be 0."""
        lower, upper = self.limits(level)
        return lower[0] / lower[1], upper[0] / upper[1]

    def limits(self, level: float) -> tuple[tuple[float, float], tuple[float, float]]:
        """Returns the lower and the upper limit, each as a numerator and a denominator, since either may be 0."""
        above_low, above_high = self.above.interval(level)
        below_low, below_high = self.below.interval(level)
        above, below = self.above.value, self.below.value
        if not above or not below:  # a share of 0 has no logarithm
            return (above_low, below_high), (above_high, below_low)
        down = math.hypot(math.log(above / above_low), math.log(below_high / below))
        up = math.hypot(math.log(above_high / above), math.log(below / below_low))
        return (above * math.exp(-down), below), (above * math.exp(up), below)


@dataclass(frozen=True)
class PredictiveValue:
    """A PPV or NPV at a stated prevalence. Its odds are the prior odds times the likelihood ratio `right` / `wrong`.

    Attributes:
        right: How often the call is made where it is right. For a PPV, this is the sensitivity.
        wrong: How often it is made where it is wrong. For a PPV, this is 1 - specificity.
        prior: The share of patients for whom the call would be right. For a PPV, this is the prevalence.
    """

    right: Share
    wrong: Share
    prior: float

    @property
    def is_exact(self) -> bool:
        return self.right.is_exact and self.wrong.is_exact

    @property
    def method(self) -> IntervalMethod:
        return "likelihood_ratio"

    def interval(self, level: float) -> tuple[float, float]:
        lower, upper = LikelihoodRatio(self.right, self.wrong).limits(level)
        return self._by_bayes(*lower), self._by_bayes(*upper)

    def _by_bayes(self, right: float, wrong: float) -> float:
        return right * self.prior / (right * self.prior + wrong * (1 - self.prior))
