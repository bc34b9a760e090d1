"""The pooling itself, against metafor's stored values, the t test, and a likelihood written the obvious way."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logit

import site_pooling
from medassay.stats.random_effects import random_effects

STUDIES = st.lists(st.tuples(st.floats(-3, 3), st.floats(0.01, 2)), min_size=3, max_size=12)


def expected_in(folder):
    return {value["name"]: value["value"] for value in json.loads((folder / "expected.json").read_text())["values"]}


def five_numbers(fit):
    return np.array([fit.mean, *fit.interval, *fit.prediction])


def test_euroscores_published_values(reference):
    expected, table = expected_in(reference / "euroscore"), pd.read_csv(reference / "euroscore" / "sites.csv")
    auc, oe = random_effects(table.logit_auc, table.logit_auc_se), random_effects(table.log_oe, table.log_oe_se)
    poisson = random_effects(table.log_oe, table.events**-0.5)
    assert expit(five_numbers(auc)) == pytest.approx(expected["auc[est,ci_lo,ci_hi,pi_lo,pi_hi]"], abs=1e-5)
    assert np.exp(five_numbers(oe)) == pytest.approx(expected["oe[est,ci_lo,ci_hi,pi_lo,pi_hi]"], abs=1e-5)
    assert np.exp(five_numbers(poisson)) == pytest.approx(
        expected["oe_se_poisson[est,ci_lo,ci_hi,pi_lo,pi_hi]"], abs=1e-5
    )
    for fit, name in ((auc, "auc"), (oe, "oe")):
        assert (fit.tau2, fit.i2) == pytest.approx((expected[name]["tau2"], expected[name]["I2"] / 100), abs=1e-4)


@pytest.mark.parametrize("score", ["pirads", "psad", "monitor.risk"])
def test_three_sites_give_metafors_values(reference, score):
    expected = expected_in(reference / "picai-sites")
    sites, pooled = pd.DataFrame(expected[f"{score}.auc_by_site"]).T, expected[f"{score}.auc_pooled"]
    fit = random_effects(logit(sites.auc), sites.se / (sites.auc * (1 - sites.auc)))
    assert expit(five_numbers(fit)) == pytest.approx([pooled["est"], *pooled["ci"], *pooled["pi"]], abs=1e-4)


def test_equal_standard_errors_give_students_interval():
    values = np.array([0.1, 0.9, -0.4, 1.6, 0.5, 0.2])
    fit = random_effects(values, [0.2] * 6, 0.9)
    assert fit.tau2 == pytest.approx(values.var(ddof=1) - 0.04)
    assert fit.interval == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(0.9))


def test_sites_that_happen_to_agree_do_not_give_an_interval_of_no_width():
    fit = random_effects([1.0] * 5, [0.3] * 5)
    assert fit.was_widened and fit.tau2 == 0
    assert fit.interval == pytest.approx(stats.t.interval(0.95, 4, 1, 0.3 / math.sqrt(5)))


def restricted_likelihood(values, errors, tau2):
    variances = errors**2 + tau2
    mean = np.average(values, weights=1 / variances)
    return stats.norm.logpdf(values, mean, np.sqrt(variances)).sum() - np.log((1 / variances).sum()) / 2


@given(STUDIES)
def test_no_other_variance_is_more_likely_and_the_intervals_nest(studies):
    values, errors = np.array(studies).T
    fit = random_effects(values, errors)
    others = max(restricted_likelihood(values, errors, tau2) for tau2 in [0, *np.logspace(-5, 1.5, 14)])
    assert restricted_likelihood(values, errors, fit.tau2) >= others - 1e-6
    assert fit.prediction[0] <= fit.interval[0] < fit.mean < fit.interval[1] <= fit.prediction[1]
    moved = random_effects(100 * values[::-1] + 7, 100 * errors[::-1])
    assert five_numbers(moved) == pytest.approx(100 * five_numbers(fit) + 7, abs=1e-3)


@pytest.mark.parametrize(("values", "errors"), [([1], [1]), ([1, math.inf], [1, 1]), ([1, 2], [1, 0])])
def test_what_cannot_be_pooled_is_refused(values, errors):
    with pytest.raises(ValueError, match="at least two finite"):
        random_effects(values, errors)


@pytest.mark.parametrize(("metric", "n_sites", "tau"), [("auroc", 5, 0.4), ("oe_ratio", 10, 0.15)])
def test_a_short_run_of_the_simulation(metric, n_sites, tau):
    for interval in site_pooling.simulate(metric, n_sites, 600, tau, n_studies=200):
        assert interval.is_warned.mean() < 0.5
        assert interval.without_warning >= site_pooling.TARGET - 0.03  # twice the error of so short a run
