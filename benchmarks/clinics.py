"""A family of synthetic test sets that are hard in the ways that a clinic's are. `draw_clinic` picks one at random.

Some patients have far more cases than others, and may be the harder ones. A model fails outright now and then, on one
case or on all the cases of a patient. Errors have heavy tails, and classes are uneven.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from medassay.stats.arrays import Bools, Floats, Ints
from simulation import nih_like_sizes

FEWEST_PATIENTS, MOST_PATIENTS = 30, 1000
_MEAN_OF_A_FEW = 2.5


@dataclass(frozen=True)
class Clinic:
    """One setting. Its defaults are well behaved.

    Attributes:
        cases: How many a patient has: `one`, `few` (geometric), or `many` (as in the NIH chest X-rays).
        shared_variance: The part of each value's variance that a patient's cases share.
        hardness: How many standard deviations harder a patient is for each e-fold of their number of cases.
        failure_rate: The share of cases on which the model fails outright.
        fails_by_patient: Whether all the cases of a patient fail together.
        prevalence: Of the positive class, of a lesion or of an event. The rarest of three classes has a third of it.
        skill: From 0 for a mediocre model to 1 for an excellent one.
        tail: From 0 for normal errors to 1 for strongly skewed ones.
        miscalibration: How far the model's confidence lies above its accuracy, at most.
    """

    n_patients: int
    cases: str = "one"
    shared_variance: float = 0.5
    hardness: float = 0.0
    failure_rate: float = 0.0
    fails_by_patient: bool = False
    prevalence: float = 0.3
    skill: float = 0.2
    tail: float = 0.0
    miscalibration: float = 0.1


def draw_clinic(rng: np.random.Generator) -> Clinic:
    def log_uniform(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def sometimes(chance: float, value: float) -> float:
        return round(value, 3) if rng.random() < chance else 0.0

    return Clinic(
        n_patients=round(log_uniform(FEWEST_PATIENTS, MOST_PATIENTS)),
        cases=str(rng.choice(["one", "few", "many"], p=[0.4, 0.2, 0.4])),
        shared_variance=round(rng.uniform(0.1, 0.7), 2),
        hardness=sometimes(0.6, rng.uniform(0.1, 0.5)),
        failure_rate=sometimes(0.7, log_uniform(0.005, 0.08)),
        fails_by_patient=bool(rng.random() < 0.5),
        prevalence=round(log_uniform(0.1, 0.5), 2),
        skill=round(rng.random(), 2),
        tail=sometimes(0.6, rng.random()),
        miscalibration=sometimes(0.7, log_uniform(0.01, 0.2)),
    )


class Cases:
    """The cases of one study in a clinic."""

    def __init__(self, clinic: Clinic, n_patients: int, rng: np.random.Generator) -> None:
        self.clinic, self.n_patients, self.rng = clinic, n_patients, rng
        sizes = np.ones(n_patients, dtype=int)
        if clinic.cases == "few":
            sizes = rng.geometric(1 / _MEAN_OF_A_FEW, n_patients)
        if clinic.cases == "many":
            sizes = nih_like_sizes(n_patients, rng)
        self.patients: Ints = np.repeat(np.arange(n_patients), sizes)
        self.difficulty: Floats = clinic.hardness * np.log(sizes)[self.patients]
        chances = rng.random(n_patients)[self.patients] if clinic.fails_by_patient else rng.random(len(self.patients))
        self.fails: Bools = chances < clinic.failure_rate

    def __len__(self) -> int:
        return len(self.patients)

    def normal(self, cases: Ints | slice = slice(None)) -> Floats:
        """Returns a standard normal value for each of these cases, which is correlated within a patient."""
        owners, shared = self.patients[cases], self.clinic.shared_variance
        of_patients = self.rng.standard_normal(self.n_patients)[owners]
        values: Floats = np.sqrt(shared) * of_patients + np.sqrt(1 - shared) * self.rng.standard_normal(len(owners))
        return values

    def uniform(self) -> Floats:
        values: Floats = ndtr(self.normal())
        return values

    def skewed(self) -> Floats:
        """Returns errors with a median of 0 and a long upper tail, if the clinic has one."""
        skew = 0.6 * self.clinic.tail
        return np.expm1(skew * self.normal()) / skew if skew else self.normal()

    def between(self, mediocre: float, excellent: float) -> float:
        return mediocre + self.clinic.skill * (excellent - mediocre)
