"""Whether conformal prediction falls short of its coverage by more than chance."""

from collections.abc import Sequence
from dataclasses import dataclass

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
    coverage: float  # the mean of each patient's
    p_value: float
    n_patients: int


def splits_apart_from(tune_on: str, cohort: Cohort) -> list[str]:
    """Returns the evaluated splits that share no patient with the tuning split. Only these can test the coverage."""

    def patients_of(split: str) -> set[str]:
        return {cohort.patients[case] for case in cohort.splits[split]}

    tuning_patients = patients_of(tune_on)
    return [split for split in cohort.evaluate_on if tuning_patients.isdisjoint(patients_of(split))]


def coverage_tests(
    conformal: SplitConformal, calibration: Calibration, choice: Choice, covered: Floats, patients: Ints, split: str
) -> list[CoverageTest]:
    """Returns the test over all of a choice's outcomes, and then that of each outcome that occurs.

    Args:
        covered: For each unit, 1 if its set holds its true outcome, and otherwise 0.
        patients: Each unit's patient.
    """
    by_outcome = []
    for position in range(len(choice.outcomes)):
        has_outcome = choice.truth == position
        by_outcome.append(_mean_by_patient(covered[has_outcome], patients[has_outcome]))

    def run_test(subject: str, groups: list[Floats], n_calibrated: list[int], *, is_overall: bool) -> CoverageTest:
        everyone = np.concatenate(groups)
        n_tested = [len(group) for group in groups]
        p_value = shortfall_p(everyone.sum(), n_tested, n_calibrated, conformal.options.coverage)
        return CoverageTest(split, subject, is_overall, float(everyone.mean()), p_value, len(everyone))

    subject = "all classes" if choice.target == ALL_CLASSES else f"{choice.outcomes[-1].name} over all cases"
    if conformal.options.per_class:
        tests = [run_test(subject, by_outcome, calibration.n_patients, is_overall=True)]
    else:
        tests = [run_test(subject, [_mean_by_patient(covered, patients)], calibration.n_patients[:1], is_overall=True)]
    for outcome, coverages, n_calibrated in zip(choice.outcomes, by_outcome, calibration.n_patients, strict=True):
        if len(coverages):
            tests.append(run_test(str(outcome), [coverages], [n_calibrated], is_overall=False))
    return tests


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
    each = (f"{test.coverage:.3f} for {test.subject} in the {split_name(test.split)}" for test in shortfalls)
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
