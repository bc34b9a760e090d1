"""The confidence interval of an expected calibration error (ECE), by inverting a test.

The ECE adds up the size of each bin's gap, so chance alone makes it larger than 0, and resampling adds that excess
a second time. The interval here holds each true ECE under which the observed one would not be unusual.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.estimates import IntervalMethod
from medassay.stats.significance import degrees_of_freedom
from medassay.stats.special import ndtri, stdtrit

N_SIMULATIONS = 2000
_N_BISECTIONS = 20
_LEAST_VARIANCE = 1e-30  # keeps the covariance invertible where a bin's probabilities are all exactly 1


@dataclass(frozen=True)
class BinnedGaps:
    """Each occupied bin's sum of (correct - confidence) over the number of units, and how these vary by chance.

    Attributes:
        gaps: Shape (n_bins,). The ECE is the sum of their absolute values.
        covariance: Between the gaps, with patients as the independent unit.
        degrees: The degrees of freedom of the ECE's variance.
    """

    gaps: Floats
    covariance: Floats
    degrees: float

    @classmethod
    def of(cls, confidence: Floats, is_right: Bools, bins: Ints, patients: Ints) -> "BinnedGaps":
        """Each argument has the shape (n_units,)."""
        n_units = len(confidence)
        _, bins = np.unique(bins, return_inverse=True)
        _, patients, sizes = np.unique(patients, return_inverse=True, return_counts=True)
        by_patient = np.zeros((len(sizes), bins.max() + 1))
        np.add.at(by_patient, (patients, bins), is_right - confidence)
        gaps = by_patient.sum(axis=0) / n_units
        influence = (by_patient - sizes[:, None] * gaps) / np.maximum(1, n_units - sizes)[:, None]
        covariance = np.einsum("pi,pj->ij", influence, influence)
        # A confident bin often holds no error at all, and then shows less variance than its probabilities imply.
        implied = np.bincount(bins, confidence * (1 - confidence)) / n_units**2
        shortfall = np.maximum(0, implied - covariance.diagonal())
        covariance += np.diag(shortfall + 1e-9 * covariance.diagonal() + _LEAST_VARIANCE)
        return cls(gaps, covariance, degrees_of_freedom(np.einsum("pi,i->p", influence, np.sign(gaps))))

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def method(self) -> IntervalMethod:
        return "inverted_test"

    def interval(self, level: float) -> tuple[float, float]:
        """The true gaps are unknown, so each limit assumes the pattern of gaps that is the less favourable to it."""
        observed, tail = float(np.abs(self.gaps).sum()), (1 - level) / 2
        errors = self._chance_errors() * float(stdtrit(self.degrees, 1 - tail) / ndtri(1 - tail))
        signs, deviations = np.where(self.gaps < 0, -1, 1), np.sqrt(self.covariance.diagonal())
        most_deviations = float((np.abs(self.gaps) / deviations).max())

        def in_the_clearest_bins(step: float) -> Floats:
            """Bins without a gap add the most by chance, so this is the pattern that a small ECE could hide behind."""
            gaps: Floats = signs * np.maximum(0, np.abs(self.gaps) - (1 - step) * most_deviations * deviations)
            return gaps

        def in_every_bin(step: float) -> Floats:
            shares = np.abs(self.gaps) + deviations
            gaps: Floats = signs * step * shares / shares.sum()
            return gaps

        low = _where_unusual(in_the_clearest_bins, errors, observed, 1 - tail)
        high = _where_unusual(in_every_bin, errors, observed, tail)
        return min(low, observed), max(high, observed)

    def _chance_errors(self) -> Floats:
        """Returns normal errors of the gaps, shape (n_simulations, n_bins). They are the same in every run."""
        standard = np.random.default_rng(0).standard_normal((N_SIMULATIONS, len(self.gaps)))
        errors: Floats = np.einsum("sj,ij->si", standard, np.linalg.cholesky(self.covariance))
        return errors


def _where_unusual(true_gaps: Callable[[float], Floats], errors: Floats, observed: float, quantile: float) -> float:
    """Returns the true ECE at which the `observed` one is that `quantile` of the simulated ones.

    Args:
        true_gaps: Gives gaps that grow as its argument goes from 0, where there are none, to 1.
    """
    too_small, large_enough = 0.0, 1.0
    for _ in range(_N_BISECTIONS):
        step = (too_small + large_enough) / 2
        if np.quantile(np.abs(true_gaps(step) + errors).sum(axis=1), quantile) < observed:
            too_small = step
        else:
            large_enough = step
    return float(np.abs(true_gaps(too_small)).sum())
