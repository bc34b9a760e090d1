"""Whether conformal prediction falls short of its coverage by more than chance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from medassay.analyses.uncertainty.choices import Choice
from medassay.analyses.uncertainty.conformal import Calibration, SplitConformal, shortfall_p
from medassay.analyses.uncertainty.result import ALL_CLASSES, ManifestFields
from medassay.cohort.cohort import Cohort
from medassay.evaluation.slices import EVERYONE
from medassay.phrases import listing
from medassay.stats.arrays import Floats, Ints
from medassay.stats.estimates import MIN_PATIENTS, Estimate
from medassay.stats.labels import split_name
from medassay.stats.metric import Metric
from medassay.stats.significance import holm
from medassay.stats.summaries import mean_by_group

_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class CoverageTest:
    """A one-sided test of one coverage against its target."""

    split: str
    subject: str  # in words, such as "all classes"
    is_overall: bool  # whether it is over all classes, and not of one
    coverage: float  # the mean of each patient's, unless `is_by_case`
    p_value: float
    n_patients: int
    is_by_case: bool = False  # whether every case counts alike, so that a patient with many counts for more


class Calibrated(NamedTuple):
    """The tested units that share one calibrated cut-off."""

    covered: Floats  # for each unit, 1 if its set or interval holds the truth, and otherwise 0
    patients: Ints  # each unit's patient
    n_calibrated: int  # the patients behind the cut-off


def splits_apart_from(tune_on: str, cohort: Cohort) -> list[str]:
    """Returns the evaluated splits that share no patient with the tuning split. Only these can test the coverage."""

    def patients_of(split: str) -> set[str]:
        return {cohort.patients[case] for case in cohort.splits[split]}

    tuning_patients = patients_of(tune_on)
    return [split for split in cohort.evaluate_on if tuning_patients.isdisjoint(patients_of(split))]


def coverage_tests(
    conformal: SplitConformal, calibration: Calibration, choice: Choice, covered: Floats, patients: Ints, split: str
) -> list[CoverageTest]:
    """Returns the tests over all of a choice's outcomes, and then those of each outcome that occurs.

    Args:
        covered: For each unit, 1 if its set holds its true outcome, and otherwise 0.
        patients: Each unit's patient.
    """
    target = conformal.options.coverage
    by_outcome = [
        Calibrated(covered[choice.truth == position], patients[choice.truth == position], n_calibrated)
        for position, n_calibrated in enumerate(calibration.n_patients)
    ]
    together = by_outcome if conformal.options.per_class else [Calibrated(covered, patients, calibration.n_patients[0])]
    subject = "all classes" if choice.target == ALL_CLASSES else f"{choice.outcomes[-1].name} over all cases"
    tests = by_patient_and_by_case(together, target, split, subject, is_overall=True)
    for outcome, group in zip(choice.outcomes, by_outcome, strict=True):
        tests += by_patient_and_by_case([group], target, split, str(outcome), is_overall=False)
    return tests


def by_patient_and_by_case(
    groups: Sequence[Calibrated], target: float, split: str, subject: str, *, is_overall: bool
) -> list[CoverageTest]:
    """Returns the test of the coverage by patient and, where a patient has several cases, that of the one by case.

    Calibration promises only the first. The second falls short of it where often-imaged patients are harder, and it
    is what a user of the model meets.
    """
    groups = [group for group in groups if len(group.covered)]
    if not groups:
        return []
    n_calibrated = [group.n_calibrated for group in groups]
    means = [_mean_by_patient(group.covered, group.patients) for group in groups]
    everyone = np.concatenate(means)
    p_value = shortfall_p(everyone.sum(), [len(own) for own in means], n_calibrated, target)
    by_patient = CoverageTest(split, subject, is_overall, float(everyone.mean()), p_value, len(everyone))

    covered = np.concatenate([group.covered for group in groups])
    if len(covered) == len(everyone):
        return [by_patient]
    sizes = [_effective_cases(group) for group in groups]
    n_covered = sum(size * group.covered.mean() for size, group in zip(sizes, groups, strict=True))
    p_value = shortfall_p(n_covered, sizes, n_calibrated, target)
    return [by_patient, replace(by_patient, coverage=float(covered.mean()), p_value=p_value, is_by_case=True)]


def _effective_cases(group: Calibrated) -> int:
    """Returns how many independent cases would give a coverage by case that is as precise as this one.

    It is c (1 - c) over the variance of the coverage c between patients. It is no less than if each patient's cases
    were all covered or all missed together, and no more than the number of cases.
    """
    _, patients, sizes = np.unique(group.patients, return_inverse=True, return_counts=True)
    n_cases, coverage = len(patients), group.covered.mean()
    fewest = n_cases**2 / float(np.square(sizes).sum())
    variance = np.square(np.bincount(patients, group.covered - coverage) / n_cases).sum()
    if len(sizes) < MIN_PATIENTS or variance < 1e-18:
        return math.floor(fewest)
    return math.floor(min(max(float(coverage * (1 - coverage) / variance), fewest), n_cases))


def significant_shortfalls(tests: Sequence[CoverageTest], target: float) -> list[CoverageTest]:
    """Returns the tests whose coverage is significantly under the target, with Holm's correction over all of them."""
    adjusted = holm([test.p_value for test in tests])
    return [
        test
        for test, p_value in zip(tests, adjusted, strict=True)
        if p_value < _SIGNIFICANCE and test.coverage < target
    ]


def declare_coverage(
    tests: Sequence[CoverageTest], shortfalls: Sequence[CoverageTest], target: float, cohort: Cohort, *, per_class: bool
) -> ManifestFields:
    """Returns the manifest's fields on a volume interval or a detector's threshold.

    Either counts as validated if the headline's split has a test with enough patients for a confidence interval.
    """
    is_validated = any(test.split == cohort.evaluate_on[0] and test.n_patients >= MIN_PATIENTS for test in tests)
    return {
        "coverage_target": target,
        "coverage_validated": is_validated,
        "coverage_shortfall": kind_of_shortfall(shortfalls),
        "conformal_per_class": per_class,
    }


def kind_of_shortfall(shortfalls: Sequence[CoverageTest]) -> str:
    """Returns the manifest's `coverage_shortfall`."""
    if any(test.is_overall for test in shortfalls):
        return "overall"
    return "class" if shortfalls else "none"


def list_shortfalls(shortfalls: Sequence[CoverageTest]) -> str:
    """Returns words such as `0.712 for liver in the test set`."""
    by_patient = {(test.split, test.subject) for test in shortfalls if not test.is_by_case}
    each = []
    for test in shortfalls:
        words = f"{test.coverage:.3f} for {test.subject} in the {split_name(test.split)}"
        if not test.is_by_case:
            each.append(words)
        elif (test.split, test.subject) not in by_patient:
            each.append(f"{words} (counted by case, so that patients with many cases weigh more)")
    return listing(each, most=8, separator="; ")


def unflagged_misses(
    estimates: Sequence[Estimate], metric: Metric, shortfalls: Sequence[CoverageTest], target: float, cohort: Cohort
) -> str:
    """Lists, in the same words, the whole splits' rows whose interval lies under the target though no test failed."""
    flagged = {(test.split, test.subject) for test in shortfalls}
    misses = []
    for row in estimates:
        if row.definition != metric or row.subgroup != EVERYONE or row.ci_high is None or row.ci_high >= target:
            continue
        subject = cohort.name_of(row.target)
        if (row.cohort, subject) not in flagged:
            misses.append(f"{row.estimate:.3f} for {subject} in the {split_name(row.cohort)}")
    return listing(misses, most=8, separator="; ")


def _mean_by_patient(covered: Floats, patients: Ints) -> Floats:
    means, _ = mean_by_group(covered, patients)
    return means
