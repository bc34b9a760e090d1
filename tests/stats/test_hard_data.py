"""Intervals on data like a clinic's: rare failures, often-imaged patients, and calibration errors near 0."""

import numpy as np
import pytest
from scipy import stats

import medassay
from clinic_coverage import simulate
from clinics import Clinic
from medassay.stats.calibration_error import BinnedGaps
from medassay.stats.clusters import Clusters, effective_number


def mean_dice(values, patients=None, metric="dice"):
    patients = range(len(values)) if patients is None else patients
    return medassay.mean_with_interval(values, patients=patients, metric=metric, resamples=400)


def test_a_sample_without_failures_leaves_room_for_the_rate_that_it_cannot_exclude():
    values = np.random.default_rng(0).normal(0.95, 0.005, 30)
    highest_rate = stats.binomtest(0, 30, alternative="less").proportion_ci(method="exact").high
    found = mean_dice(values)
    assert found.ci_low == pytest.approx(values.mean() * (1 - highest_rate))
    assert found.ci_high < values.mean() + 0.003  # failures can only lower it
    assert found.note == ""


def test_a_widely_spread_sample_is_not_widened_for_failures():
    values = np.random.default_rng(0).uniform(0.2, 0.8, 500)
    found, by_student = mean_dice(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert (found.ci_low, found.ci_high) == pytest.approx(by_student, abs=0.002)


def test_a_mean_distance_always_says_that_misses_dominate_it():
    values = np.random.default_rng(0).lognormal(1, 0.3, 2000)
    assert "too narrow, because a mean distance is dominated by missed" in mean_dice(values, metric="hd95").note


def test_a_few_patients_with_most_of_the_cases_give_a_warning():
    patients = np.repeat(np.arange(100), [60] * 3 + [1] * 97)
    values = np.random.default_rng(0).uniform(0.5, 1, len(patients))
    assert effective_number(patients) == pytest.approx(277**2 / (3 * 60**2 + 97))
    assert "a few patients supply most of the cases" in mean_dice(values, patients).note


@pytest.mark.parametrize(("slope", "is_warned"), [(0, False), (0.04, True), (-0.04, True)])
def test_often_imaged_patients_who_fare_differently_give_a_warning(slope, is_warned):
    rng = np.random.default_rng(1)
    sizes = rng.geometric(0.25, 150)
    patients = np.repeat(np.arange(150), sizes)
    values = 0.7 - slope * np.log(sizes)[patients] + rng.normal(0, 0.03, len(patients))
    assert ("patients with many cases fare differently" in mean_dice(values, patients).note) == is_warned


def test_patients_with_equally_many_cases_give_no_such_warning():
    clusters = Clusters.of(np.repeat(np.arange(12), 4))
    assert not clusters.rests_on_few(min_patients=10)
    assert not clusters.depends_on_number_of_cases(np.arange(12.0))


def test_a_rare_class_does_not_widen_the_mean_specificity():
    rng = np.random.default_rng(0)
    labels = np.column_stack([np.arange(2000) < 8, rng.random(2000) < 0.3])
    rows = medassay.classification_metrics(
        labels,
        np.where(labels, 0.9, rng.random((2000, 2)) * 0.51),
        patients=range(2000),
        task="multilabel",
        resamples=200,
    )
    macro = rows["macro", "specificity"]
    assert macro.estimate - macro.ci_low < 0.01


def test_the_interval_of_one_bin_with_a_clear_gap_is_the_normal_one():
    is_right = np.arange(4000) < 2800
    gaps = BinnedGaps.of(np.full(4000, 0.9), is_right, np.zeros(4000, dtype=int), np.arange(4000))
    margin = 1.96 * np.sqrt(0.7 * 0.3 / 4000)
    assert gaps.interval(0.95) == pytest.approx((0.2 - margin, 0.2 + margin), abs=0.001)


def test_certain_and_right_predictions_have_a_calibration_error_from_0():
    gaps = BinnedGaps.of(np.ones(50), np.ones(50, dtype=bool), np.zeros(50, dtype=int), np.arange(50))
    assert gaps.interval(0.95) == pytest.approx((0, 0), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "metric", "clinic"),
    [
        ("confidence", "ece", Clinic(300, miscalibration=0)),
        ("confidence", "ece", Clinic(300, miscalibration=0.03)),
        ("masks", "dice", Clinic(30, failure_rate=0.05, skill=0.8)),
        ("masks", "dice", Clinic(100, failure_rate=0.02, skill=0.8)),
        ("masks", "dice", Clinic(60, "many", hardness=0.3)),
        ("binary", "auroc", Clinic(100, failure_rate=0.04, skill=1)),
        ("classes", "balanced_accuracy", Clinic(400, prevalence=0.09, skill=0.6)),
    ],
)
def test_hard_settings_are_covered_or_warned(task, metric, clinic):
    tally = simulate(task, clinic, seed=7, n_studies=200, resamples=300)
    assert tally[metric, "given"] > 150
    assert tally[metric, "silent"] / tally[metric, "given"] < 0.09
