"""How often DeLong's test and the check of conformal coverage raise an alarm where patients have many cases.

Each study draws its own setting from a fixed family. The methods were chosen on other settings.
"""

import sys

import numpy as np
from scipy.special import expit, ndtri, stdtr

from medassay.analyses.uncertainty.choices import Choice, Outcome
from medassay.analyses.uncertainty.conformal import SplitConformal
from medassay.analyses.uncertainty.options import Conformal
from medassay.analyses.uncertainty.shortfall import coverage_tests, significant_shortfalls
from medassay.stats import delong
from medassay.stats.arrays import Floats, Ints
from medassay.stats.estimates import MIN_PATIENTS

COVERAGE = 0.9


def _patients(rng: np.random.Generator, n_patients: int, skew: float) -> tuple[Ints, Floats]:
    """Returns each case's patient, and how often that patient is imaged, as a standard normal value."""
    frequency = rng.normal(size=n_patients)
    patients = np.repeat(np.arange(n_patients), np.ceil(np.exp(0.5 + skew * frequency)).astype(int))
    return patients, frequency[patients]


def _normal(rng: np.random.Generator, patients: Ints, correlation: float) -> Floats:
    of_patient, of_case = rng.normal(size=patients[-1] + 1), rng.normal(size=len(patients))
    return np.asarray(correlation**0.5 * of_patient[patients] + (1 - correlation) ** 0.5 * of_case)


def delong_rejections(rng: np.random.Generator, n_patients: int, skews: tuple[float, float], n_studies: int) -> float:
    """Returns how often two models with the same true AUROC differ at the 5% level."""
    p_values: list[float] = []
    while len(p_values) < n_studies:
        patients, _ = _patients(rng, n_patients, rng.uniform(*skews))
        positive = _normal(rng, patients, rng.choice([0.6, 1])) < ndtri(rng.uniform(0.2, 0.5))
        if min(len(np.unique(patients[side])) for side in (positive, ~positive)) < MIN_PATIENTS:
            continue
        correlation, alike = rng.uniform(0.1, 0.9), rng.uniform(0.2, 0.8)
        shared = rng.uniform(0.7, 1.6) * positive + alike**0.5 * _normal(rng, patients, correlation)
        old, new = (shared + (1 - alike) ** 0.5 * _normal(rng, patients, correlation) for _ in range(2))
        gaps = delong.placements(new, positive) - delong.placements(old, positive)
        variance, degrees = (own(gaps, positive, patients) for own in (delong.variance, delong.degrees_of_freedom))
        p_values.append(2 * stdtr(degrees, -abs(gaps[positive].mean()) / variance**0.5) if variance else 1)
    return float(np.mean(np.array(p_values) < 0.05))


def coverage_alarms(rng: np.random.Generator, n_patients: int, hardness: float, n_studies: int) -> Floats:
    """Returns the coverage by patient and by case, and how often a shortfall is found by patient alone and by both.

    Args:
        n_patients: In the tuning set, and again in the test set.
        hardness: How much harder the often-imaged patients are.
    """

    def draw(skew: float, correlation: float) -> tuple[Floats, Ints, Ints]:
        patients, frequency = _patients(rng, n_patients, skew)
        truth = (rng.random(n_patients) < 0.4).astype(np.intp)[patients]
        of_truth = expit(1.5 - hardness * frequency + _normal(rng, patients, correlation))
        positive = np.where(truth == 1, of_truth, 1 - of_truth)
        return np.c_[1 - positive, positive], truth, patients

    found = []
    for seed in range(n_studies):
        conformal = SplitConformal(Conformal(coverage=COVERAGE), seed)
        setting = rng.uniform(0.8, 1.4), rng.uniform(0.1, 0.9)
        calibration = conformal.calibrate(*draw(*setting))
        probabilities, truth, patients = draw(*setting)
        choice = Choice([Outcome(name, name) for name in "ab"], probabilities, truth)
        covered = choice.covered(conformal.sets(probabilities, calibration))
        tests = coverage_tests(conformal, calibration, choice, covered, patients, "test")
        by_patient = [test for test in tests if not test.is_by_case]
        alarms = [bool(significant_shortfalls(own, COVERAGE)) for own in (by_patient, tests)]
        found.append([tests[0].coverage, covered.mean(), *alarms])
    return np.asarray(np.mean(found, axis=0))


def main(seed: int) -> int:
    rng, missed = np.random.default_rng(seed), False
    for n_patients in (25, 50, 200):
        for skews in ((0.3, 1.0), (1.0, 1.8)):
            share = delong_rejections(rng, n_patients, skews, 2000)
            print(f"DeLong, {n_patients} patients, SD of the log of their cases {skews}: rejects {share:.1%}")
            missed |= not 0.03 <= share <= 0.065
    for n_patients in (100, 300, 1000):
        for hardness in (0, 0.32):
            by_patient, by_case, one_test, both_tests = coverage_alarms(rng, n_patients, hardness, 500)
            print(
                f"Conformal sets, {n_patients} patients, coverage {by_patient:.3f} by patient and {by_case:.3f} by "
                f"case: flagged in {both_tests:.1%} ({one_test:.1%} by patient alone)"
            )
            missed |= not hardness and both_tests > 0.06
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 2024))
