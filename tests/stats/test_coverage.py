"""A short run of the simulation in benchmarks/."""

import numpy as np
import pytest

from interval_coverage import NAMES, intervals, simulate
from medassay.settings import Bootstrap
from simulation import Setting, Study, truths


def test_a_huge_study_finds_the_stated_truths():
    study = Study(Setting(40_000, 0.3, many_cases=False), seed=0)
    found = {measure.metric: value.estimate for measure, value, _ in intervals(study, study.patients, Bootstrap(2))}
    assert found == pytest.approx(truths(0.3), rel=0.02, abs=0.003)


@pytest.mark.parametrize(
    "setting",
    [Setting(50, 0.3, True), pytest.param(Setting(250, 0.03, False), marks=pytest.mark.slow)],
    ids=["clustered", "rare"],
)
def test_intervals_hold_the_truth_or_warn(setting):
    tally = simulate(setting, n_studies=250, resamples=400)
    shares = {
        what: np.array([tally[name, what] / tally[name, "given"] for name in NAMES])
        for what in ("holds", "silent", "percentile", "image")
    }
    assert shares["silent"].max() <= 0.09  # 5%, and three standard errors of so short a run
    assert 0.93 <= shares["holds"].mean() <= 0.98
    assert shares["percentile"][0] < shares["holds"][0]
    assert shares["image"].mean() < 0.85
