"""The formulas, against peer libraries and against their slow and obvious versions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import brier_score_loss, roc_auc_score
from statsmodels.duration.hazard_regression import PHReg

from medassay.settings import Bootstrap
from medassay.stats.bootstrap import draw_weights, everyone_once
from medassay.tasks.survival import curves, timeline
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.outcomes import Outcomes
from medassay.tasks.survival.risk_groups import RiskGroups, group_of, quantile_cut_points
from medassay.tasks.survival.sample import Sample
from medassay.tasks.survival.statistics import performance
from survival_studies import follow_up, plain_c, plain_event_free, plain_metrics, risk_by


def sample_of(times, events, risks, patients=None):
    patients = np.arange(len(times)) if patients is None else patients
    outcomes = Outcomes(np.array(times, dtype=float), np.array(events, dtype=bool))
    return Sample(outcomes, np.array(risks, dtype=float)[:, None], True, patients, np.ones_like(patients))


def computed(sample, horizon=5, weights=None):
    statistic = performance(sample, [Horizon(horizon)])
    values = statistic.compute(everyone_once(sample.patients.max() + 1) if weights is None else weights)
    rows = values[:, 0] if weights is None else values
    return {measure.metric: row for measure, row in zip(statistic.measures, rows, strict=True)}


def cox_slope(times, events, risks, horizon):
    model = PHReg(np.minimum(times, horizon), np.log(-np.log1p(-risks)), events & (times <= horizon), ties="efron")
    return model.fit().params[0]


def test_against_scikit_survival():
    """Its values are from version 0.28.0, with the evaluated set given for the censoring too."""
    times, events, hazard = follow_up()
    found = computed(sample_of(times, events, risk_by(5, hazard)))
    assert found["c_index"] == pytest.approx(0.7242543612830613, abs=1e-12)
    assert found["uno_c@5"] == pytest.approx(0.7418631567179315, abs=1e-12)
    assert found["auroc@5"] == pytest.approx(0.8456700074735829, abs=1e-12)
    assert found["brier@5"] == pytest.approx(0.16347597722248602, abs=1e-12)


def test_against_lifelines_with_many_ties():
    """Its values are from version 0.30.3."""
    times, events, hazard = follow_up(decimals=0)
    found = computed(sample_of(times, events, risk_by(5, hazard)))
    assert found["c_index"] == pytest.approx(0.709478708054312, abs=1e-12)
    assert found["observed_risk@5"] == pytest.approx(0.4962577571196968, abs=1e-12)
    assert found["calibration_slope@5"] == pytest.approx(0.9125372893215621, abs=1e-6)


CASE = st.tuples(st.integers(0, 6), st.booleans(), st.sampled_from([0, 0.2, 0.5, 0.7, 1]), st.integers(0, 3))


@given(st.lists(CASE, min_size=1, max_size=14))
def test_any_weights_give_what_repeating_the_cases_would(cases):
    """So the censoring is estimated anew in each resample. Ties, time 0 and events at the horizon are all common."""
    times, events, risks, times_drawn = map(np.array, zip(*cases, (9, False, 0.3, 1), strict=True))
    found = computed(sample_of(times, events, risks), 3, times_drawn.astype(np.uint8)[:, None])
    drawn = [np.repeat(values, times_drawn) for values in (times, events, risks)]
    assert found["c_index"][0] == pytest.approx(plain_c(*drawn), nan_ok=True)
    for name, value in plain_metrics(*drawn, 3).items():
        assert found[f"{name}@3"][0] == pytest.approx(value, nan_ok=True), name


@pytest.mark.parametrize("power", [0.05, 1, -1, 3])
def test_the_slope_of_each_resample_of_patients_is_a_cox_fit(power):
    times, events, hazard = follow_up(90, decimals=1)
    risks, patients = risk_by(5, 0.02 * (hazard / 0.12) ** power).clip(1e-9, 1 - 1e-9), np.arange(90) // 2
    weights = next(draw_weights(45, Bootstrap(resamples=3)))
    slopes = computed(sample_of(times, events, risks, patients), 5, weights)["calibration_slope@5"]
    for slope, times_drawn in zip(slopes, weights[patients].T, strict=True):
        drawn = (np.repeat(values, times_drawn) for values in (times, events, risks))
        assert slope == pytest.approx(cox_slope(*drawn, 5), rel=1e-6)


@pytest.mark.parametrize("risks", [[0.9, 0.7, 0.5, 0.3], [0.1, 0.2, 0.5, 0.6], [0.4] * 4, [1, 1, 0.5, 0]])
def test_a_slope_without_a_best_value_is_undefined(risks):
    assert np.isnan(
        computed(sample_of([1, 1 if risks[0] == 1 else 2, 3, 9], [1, 1, 1, 0], risks))["calibration_slope@5"]
    )


def test_without_censoring_the_metrics_are_those_of_a_classifier():
    times, _, hazard = follow_up(decimals=1)
    risks = risk_by(5, hazard)
    found = computed(sample_of(times, np.ones(len(times)), risks))
    assert found["auroc@5"] == pytest.approx(roc_auc_score(times <= 5, risks))
    assert found["brier@5"] == pytest.approx(brier_score_loss(times <= 5, risks))
    assert found["uno_c@5"] == pytest.approx(found["c_index@5"])


def test_a_resample_in_which_nobody_outlasts_the_horizon_says_nothing_about_it():
    sample = sample_of([1, 2, 3, 9], [1, 1, 0, 0], [0.5, 0.7, 0.2, 0.1])
    found = computed(sample, 5, np.array([[1], [1], [2], [0]], dtype=np.uint8))
    assert [name for name, (value,) in found.items() if not np.isnan(value)] == ["c_index"]


def test_the_size_of_a_batch_changes_no_value(monkeypatch):
    times, events, hazard = follow_up(decimals=1)
    sample, weights = sample_of(times, events, risk_by(5, hazard)), next(draw_weights(300, Bootstrap(resamples=70)))
    at_once = computed(sample, 5, weights)
    monkeypatch.setattr(timeline, "_CELLS_PER_BATCH", 1)
    np.testing.assert_equal(computed(sample, 5, weights), at_once)


def test_each_drawn_curve_is_its_groups_kaplan_meier_estimate():
    times, events, hazard = follow_up(decimals=1)
    drawn = curves.kaplan_meier_curves(sample_of(times, events, hazard), RiskGroups([0.12]))
    assert drawn["ticks"] == [0, 2, 4, 6, 8]
    for group, is_member in zip(drawn["groups"], (hazard < 0.12, hazard >= 0.12), strict=True):
        own_times, own_events = times[is_member], events[is_member]
        assert group["at_risk"] == [(own_times >= tick).sum() for tick in drawn["ticks"]]
        assert (group["times"][0], group["event_free"][0], group["times"][-1]) == (0, 1, own_times.max())
        heights = [plain_event_free(own_times, own_events, time) for time in group["times"][1:]]
        assert group["event_free"][1:] == pytest.approx(heights, abs=1e-5)


def test_the_points_of_a_calibration_curve():
    times, events, hazard = follow_up(240)
    risks = risk_by(5, hazard)
    (curve,) = curves.calibration_curves(sample_of(times, events, risks), [Horizon(5)], 240, Bootstrap(50)).values()
    for point, rows in zip(curve["points"], np.split(np.argsort(risks), curve["n_groups"]), strict=True):
        assert point["predicted"] == pytest.approx(risks[rows].mean())
        assert point["observed"] == pytest.approx(1 - plain_event_free(times[rows], events[rows], 5))
    assert curve["points"][1]["low"] < curve["points"][1]["observed"] < curve["points"][1]["high"]


def test_the_median_follow_up_treats_events_as_censoring():
    assert curves.follow_up(sample_of([1, 2, 3, 4, 5, 6], [1, 1, 0, 0, 0, 0], [0] * 6))["median"] == 4
    assert curves.follow_up(sample_of([1, 2, 3, 4], [0, 1, 1, 1], [0] * 4))["median"] is None


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30), st.integers(2, 5))
def test_quantile_groups_are_never_empty(scores, n_groups):
    cut_points = quantile_cut_points(np.array(scores, dtype=float), n_groups)
    assert len(cut_points) < n_groups
    assert set(group_of(np.array(scores), cut_points).tolist()) == set(range(len(cut_points) + 1))
    assert bool(cut_points) == (len(set(scores)) > 1)
