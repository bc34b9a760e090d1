"""Conformal risk control of a detector's missed lesions, with the patient as the exchangeable unit.

A patient's loss at a threshold is the proportion of their lesions that it misses. With n calibration patients who have
a lesion, the threshold is the highest at which (sum of their losses + 1) / (n + 1) is at most 1 minus the target
sensitivity (Angelopoulos et al. 2024). The 1 stands for a new patient whose lesions are all missed.
"""

import math
from dataclasses import dataclass

import numpy as np

from medassay.stats.arrays import Floats, Ints

_ROUNDING = 1e-9
_CELLS_PER_BLOCK = 2_000_000


@dataclass(frozen=True)
class RatedLesions:
    """Lesions in rising order of their rating: the score of the mark that found each, or minus infinity.

    Attributes:
        patients: Each lesion's patient, numbered from 0 to `n_patients` - 1.
        shares: What each lesion is of its patient's: 1 over the number of that patient's lesions.
    """

    ratings: Floats
    patients: Ints
    shares: Floats
    n_patients: int

    @classmethod
    def of(cls, ratings: Floats, patients: Ints) -> "RatedLesions":
        order = np.argsort(ratings, kind="stable")
        _, numbers, n_lesions = np.unique(patients[order], return_inverse=True, return_counts=True)
        return cls(ratings[order], numbers, 1 / n_lesions[numbers], len(n_lesions))

    def sensitivity(self, threshold: float) -> float:
        """Returns the mean, over the patients, of the proportion of their lesions that is found at this threshold."""
        is_found = (self.ratings >= threshold) & np.isfinite(self.ratings)
        return float(self.shares[is_found].sum() / self.n_patients)


def calibrate_threshold(lesions: RatedLesions, sensitivity: float) -> float:
    """Returns the highest score that controls the risk, or minus infinity if not even counting every mark does."""
    allowed_loss = _allowed_loss(lesions.n_patients, sensitivity)
    if allowed_loss < 0:
        return -math.inf
    n_may_be_missed = np.count_nonzero(np.cumsum(lesions.shares) <= allowed_loss)
    return float(lesions.ratings[n_may_be_missed])


def shortfall_p(
    tuning: RatedLesions, tested: RatedLesions, sensitivity: float, *, n_permutations: int, seed: int
) -> float:
    """Returns the chance of a sensitivity as low as the tested patients have, if they are like the tuning patients.

    The patients of both sets are pooled and dealt out again at random, and each time the threshold is calibrated anew.
    With one lesion per patient and no tied scores, this gives the beta-binomial law of conformal sets. With several,
    that law would allow for more chance than there is, and overlook a real shortfall.
    """
    observed = tested.sensitivity(calibrate_threshold(tuning, sensitivity))
    pooled = RatedLesions.of(
        np.concatenate([tuning.ratings, tested.ratings]),
        np.concatenate([tuning.patients, tested.patients + tuning.n_patients]),
    )
    allowed_loss = _allowed_loss(tuning.n_patients, sensitivity)
    is_tuning_patient = np.arange(pooled.n_patients) < tuning.n_patients
    rng, block = np.random.default_rng(seed), max(1, _CELLS_PER_BLOCK // len(pooled.ratings))
    n_as_low = 0
    for start in range(0, n_permutations, block):
        n_deals = min(block, n_permutations - start)
        is_tuning = rng.permuted(np.tile(is_tuning_patient, (n_deals, 1)), axis=1)[:, pooled.patients]
        n_may_be_missed = np.count_nonzero(np.cumsum(pooled.shares * is_tuning, axis=1) <= allowed_loss, axis=1)
        thresholds = pooled.ratings[n_may_be_missed]
        # Where no score controls the risk, the method claims nothing, so such a deal is no shortfall.
        is_found = pooled.ratings >= thresholds[:, None]
        sensitivities = (pooled.shares * (is_found & ~is_tuning)).sum(axis=1) / tested.n_patients
        n_as_low += int(np.count_nonzero(np.isfinite(thresholds) & (sensitivities <= observed + _ROUNDING)))
    return (n_as_low + 1) / (n_permutations + 1)


def _allowed_loss(n_patients: int, sensitivity: float) -> float:
    """Returns the most that the calibration patients' losses may add up to. It is negative if they are too few."""
    return (1 - sensitivity) * (n_patients + 1) - 1 + _ROUNDING
