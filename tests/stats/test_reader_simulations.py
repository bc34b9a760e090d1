"""A short run of the simulated reader studies in benchmarks/."""

from collections import Counter

import numpy as np
import pytest

import reader_agreement
import roe_metz
from reader_agreement import Panel
from roe_metz import Setting


def test_a_huge_study_finds_the_stated_truth_for_readers_and_for_the_model():
    setting = Setting("model", "LL", 1.5, 60, 10_000)
    ratings, is_positive, patients, _ = roe_metz.draw(setting, np.random.default_rng(0))
    readers = roe_metz.figures_of(setting, ratings[0], is_positive, patients)
    (model,) = roe_metz.figures_of(setting, ratings[1, :1], is_positive, patients)
    means = [np.mean([figure.value for figure in readers]), model.value]
    assert means == pytest.approx([setting.truth()] * 2, abs=0.012)


@pytest.mark.slow
def test_no_true_difference_is_rejected_3_to_7_percent_of_the_time():
    settings = [
        Setting("two arms", "HH", 0.75, 5, 100),
        Setting("clustered", "HL", 1.5, 5, 60),
        Setting("model", "LH", 1.5, 5, 100),
        Setting("split-plot", "LL", 0.75, 6, 180),
    ]
    tally = sum((roe_metz.simulate(setting, 300) for setting in settings), Counter())
    assert tally["difference", "given"] == 1200
    assert 0.93 <= tally["difference", "holds"] / 1200 <= 0.97
    assert tally["reader", "holds"] / tally["reader", "given"] >= 0.93


@pytest.mark.slow
def test_the_intervals_of_agreement_hold_the_truth_with_many_cases_a_patient():
    tally = reader_agreement.simulate(
        Panel(60, 0.4, many_cases=True), n_studies=120, resamples=200, n_for_truth=100_000
    )
    coverage = [tally[name, "holds"] / tally[name, "given"] for name in reader_agreement.NAMES]
    assert min(coverage) >= 0.88  # 95%, less three and a half standard errors of so short a run
    assert 0.92 <= np.mean(coverage) <= 0.98
