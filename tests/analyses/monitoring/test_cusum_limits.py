"""The charts' arithmetic and their simulated limits, against plain loops and published values."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import monitoring as benchmark
from medassay.analyses.monitoring import limits
from medassay.analyses.monitoring.limits import fix_chart, shared_outcome_chance
from medassay.analyses.monitoring.options import Monitoring
from medassay.analyses.monitoring.periods import period_of
from medassay.analyses.monitoring.series import MORE_EVENTS, Series
from medassay.stats.cusum import cusum, normal_scores, risk_steps, run_lengths

STEPS = st.lists(st.integers(-8, 8).map(lambda eighths: eighths / 8), max_size=700)


@pytest.fixture(scope="module")
def cardiac(reference):
    folder = reference / "cardiac-surgery"
    expected = {entry["name"]: entry["value"] for entry in json.loads((folder / "expected.json").read_text())["values"]}
    return pd.read_csv(folder / "cases.csv"), expected


def of_risks(outcomes, risks):
    cases = np.arange(len(risks))
    return Series(MORE_EVENTS, "1", cases, cases, np.asarray(outcomes, float), np.asarray(risks, float))


@given(STEPS)
def test_the_path_and_the_run_lengths_are_those_of_a_plain_loop(steps):
    path, lengths, value, restarted, since = [], [], 0, 0, 0
    for step in steps:
        value, restarted, since = max(0, value + step), max(0, restarted + step), since + 1
        path.append(value)
        if restarted > 2:
            lengths.append(since)
            restarted = since = 0
    assert cusum(np.array(steps, float)).tolist() == path
    assert run_lengths(np.array(steps, float), 2).tolist() == lengths


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30), st.integers(-1, 10))
def test_a_normal_score_is_the_rank_among_the_baseline(baseline, value):
    rank = stats.rankdata([*baseline, value])[-1]
    expected = stats.norm.ppf((rank - 0.5) / (len(baseline) + 1))
    assert normal_scores(np.array([value]), np.sort(baseline))[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("day", "period", "name"),
    [
        ("2024-12-30", "week", "2025-W01"),
        ("2024-03-31", "quarter", "2024-Q1"),
        ("2024-10-01", "quarter", "2024-Q4"),
        ("2024-01-15", "month", "2024-01"),
        ("2024-01-14", "year", "baseline"),
    ],
)
def test_periods_follow_the_calendar(day, period, name):
    assert period_of(day, Monitoring(start="2024/1/15", period=period)) == name


@pytest.mark.parametrize(("odds_ratio", "limit"), [(2, 4.5), (0.5, 4)])
def test_the_published_weights_and_each_surgeons_chart(cardiac, odds_ratio, limit):
    cases, expected = cardiac
    weights = risk_steps(np.array([0, 1, 0, 1]), expit(-3.68 + 0.077 * np.array([0, 0, 50, 50])), odds_ratio)
    published = expected[f"weights_odds_ratio_{odds_ratio}[P0 alive,P0 dead,P50 alive,P50 dead]"]
    assert weights == pytest.approx(published, abs=0.0005)
    for site, its_cases in cases[cases.phase != "baseline"].groupby("site"):
        path = cusum(risk_steps(its_cases.label.to_numpy(), its_cases.risk.to_numpy(), odds_ratio))
        known = expected[f"monitor.cusum_odds_ratio_{odds_ratio}_h_{limit}"][site]
        assert (path.max(), path[-1]) == pytest.approx((known["max"], known["final"]), abs=1e-6)


def test_the_published_limit_for_a_run_length_of_370(cardiac):
    cases = cardiac[0].query("phase == 'baseline'")
    baseline = of_risks(cases.label, cases.risk)
    chart = fix_chart(baseline, Monitoring(start="1993-12-30", run_length=370), seed=0)
    assert chart.limit == pytest.approx(1.8592, abs=0.02)
    stated = fix_chart(baseline, Monitoring(start="1993-12-30", limit=1.8592), seed=0)
    assert stated.run_length == pytest.approx(370, rel=0.02)


def test_false_alarms_come_as_often_as_stated_and_doubled_odds_far_sooner():
    setting = benchmark.RiskSetting(MORE_EVENTS, 0.3, 400, 1, 200)
    _, achieved, delay = benchmark.try_risks(setting, np.random.default_rng(0), n_baselines=1, n_signals=2000)
    assert achieved == pytest.approx(200, rel=0.12)
    assert delay < achieved / 4


@pytest.mark.slow
def test_repeated_cases_of_a_patient_raise_the_limit_enough():
    rng, setting = np.random.default_rng(0), benchmark.RiskSetting(MORE_EVENTS, 0.3, 400, 3, 500)
    _, achieved, _ = benchmark.try_risks(setting, rng, n_baselines=2, n_signals=1000)
    assert achieved > 0.75 * 500
    options, baseline = benchmark.options_for(500), setting.draw(rng, 400)
    as_if_independent = fix_chart(replace(baseline, patients=baseline.cases), options, seed=0)
    assert benchmark.lengths_on(setting.draw(rng, 30_000), as_if_independent, options).mean() < 0.4 * 500


@pytest.mark.slow
def test_a_small_baseline_does_not_inflate_the_false_alarms_of_an_error_chart():
    setting = replace(benchmark.BIAS, n_patients=30)
    rng = np.random.default_rng(0)
    limit, early, _, delay = benchmark.try_errors(setting, rng, run_length=10_000, n_studies=600, n_limits=1)
    assert early == pytest.approx(0.095, abs=0.04)
    assert limit > 9  # it is about 7.4 where the baseline's distribution is known exactly
    assert delay < 40


@pytest.mark.slow
def test_a_limit_beyond_the_simulation_is_extrapolated(monkeypatch):
    baseline, options = of_risks([0, 1] * 20, np.linspace(0.1, 0.7, 40)), benchmark.options_for(400)
    simulated = fix_chart(baseline, options, seed=0, n_targets=1).limit
    monkeypatch.setattr(limits, "MOST_SIMULATED_CASES", 60_000)
    assert fix_chart(baseline, options, seed=0).limit == pytest.approx(simulated, abs=0.2)


def test_copies_of_a_case_share_their_outcome_and_strangers_do_not():
    rng = np.random.default_rng(0)
    risks = rng.uniform(0.1, 0.9, 4000)
    series = of_risks(rng.random(4000) < risks, risks)
    assert shared_outcome_chance(series) == 0
    assert shared_outcome_chance(replace(series, patients=series.cases // 2)) < 0.1
    assert shared_outcome_chance(series.only(np.repeat(series.cases, 2))) > 0.95
