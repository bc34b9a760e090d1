"""DeLong's test, the check of coverage and the allowance hold up where a few patients have most of the cases."""

import numpy as np
import pytest
from scipy import stats

import clustered_tests
import release_errors
import release_kinds
from medassay.analyses.release.resolution import effective_patients
from medassay.analyses.uncertainty.shortfall import Calibrated, by_patient_and_by_case, list_shortfalls
from medassay.stats import delong


def test_with_equal_patients_of_one_class_each_delongs_test_is_welchs_on_their_means():
    rng = np.random.default_rng(0)
    patients = np.arange(30).repeat(3)
    positive, values = patients < 8, rng.normal(size=90)
    means = values.reshape(30, 3).mean(axis=1)
    welch = stats.ttest_ind(means[:8], means[8:], equal_var=False)
    standard_error = (means[:8].mean() - means[8:].mean()) / welch.statistic
    assert delong.variance(values, positive, patients) == pytest.approx(standard_error**2)
    assert delong.degrees_of_freedom(values, positive, patients) == pytest.approx(welch.df)


def test_delongs_test_holds_its_level_with_skewed_sizes():
    assert 0.03 < clustered_tests.delong_rejections(np.random.default_rng(0), 50, (1.2, 1.8), 800) < 0.07


def test_a_shortfall_in_often_imaged_patients_alone_is_found_and_named():
    patients = np.r_[np.arange(900), np.arange(900, 1000).repeat(10)]
    covered = np.r_[np.arange(900) % 15 > 0, np.arange(1000) % 10 >= 3].astype(float)
    by_patient, by_case = by_patient_and_by_case(
        [Calibrated(covered, patients, 1000)], 0.9, "test", "all classes", is_overall=True
    )
    assert (by_patient.coverage, by_case.coverage) == pytest.approx((0.91, 1540 / 1900))
    assert by_patient.p_value > 0.5 and by_case.p_value < 0.001
    assert "0.811 for all classes in the test set (counted by case" in list_shortfalls([by_case])


@pytest.mark.slow
def test_harder_patients_are_flagged_and_valid_sets_are_not():
    rng = np.random.default_rng(0)
    assert clustered_tests.coverage_alarms(rng, 1000, 0.32, 100)[3] > 0.6
    assert clustered_tests.coverage_alarms(rng, 300, 0, 300)[3] < 0.05


def test_the_effective_patients_are_kishs():
    assert effective_patients(np.arange(7).repeat(4)) == 7
    assert effective_patients(np.r_[np.arange(10), [10] * 10]) == 3  # 20² / 110


@pytest.mark.slow
@pytest.mark.parametrize("kind", release_kinds.KINDS, ids=lambda kind: kind.name)
def test_a_false_replacement_without_a_caution_is_rare_for_every_kind(kind):
    setting = release_kinds.HARDER, release_kinds.FAILURES
    assert release_errors.false_replacements(np.random.default_rng(0), kind, *setting, 5, 20)[1] <= 0.1
