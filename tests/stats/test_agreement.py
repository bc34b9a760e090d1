"""The weighted formulas of agreement, against peers and plain versions on resamples that are written out."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sklearn

from medassay.settings import Bootstrap
from medassay.stats.agreement import Pairs
from medassay.stats.bootstrap import draw_weights, everyone_once
from medassay.stats.distance_spread import DistanceSpread
from medassay.stats.intervals import Spread
from medassay.stats.rank_correlation import Spearman


def plain_icc(table):
    n, k = table.shape
    rows, columns = k * table.mean(axis=1).var(ddof=1), n * table.mean(axis=0).var(ddof=1)
    residuals = table - table.mean(axis=1, keepdims=True) - table.mean(axis=0) + table.mean()
    error = (residuals**2).sum() / ((n - 1) * (k - 1))
    return (rows - error) / (rows + (k - 1) * error + k * (columns - error) / n)


def plain_sd(differences, patients):
    groups = pd.Series(differences).groupby(patients)
    sizes, n, total = groups.size(), groups.ngroups, len(differences)
    between = (sizes * (groups.mean() - differences.mean()) ** 2).sum() / (n - 1)
    within = ((differences - groups.transform("mean")) ** 2).sum() / (total - n) if total > n else 0
    return np.sqrt(max(0, (between - within) * (n - 1) * total / (total**2 - (sizes**2).sum())) + within)


def plain_values(x, y, patients, observed_bias):
    d, level = y - x, (x + y) / 2
    return {
        "mae": sklearn.mean_absolute_error(x, y),
        "rmse": sklearn.root_mean_squared_error(x, y),
        "r2": sklearn.r2_score(x, y),
        "bias": d.mean(),
        "loa_lower": d.mean() - 1.96 * plain_sd(d, patients),
        "loa_upper": d.mean() + 1.96 * plain_sd(d, patients),
        "pearson": stats.pearsonr(x, y).statistic,
        "ccc": 2 * np.cov(x, y, ddof=0)[0, 1] / (x.var() + y.var() + d.mean() ** 2),
        "icc": plain_icc(np.column_stack([x, y])),
        "calibration_slope": stats.linregress(y, x).slope,
        "proportional_bias": stats.linregress(level, d).slope,
        "error_trend": stats.pearsonr(abs(d - observed_bias), level).statistic,
    }


def test_the_plain_icc_is_shrout_and_fleisss():
    table = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert plain_icc(table) == pytest.approx(0.29, abs=0.005)


@pytest.mark.parametrize(("seed", "most_cases", "offset"), [(0, 1, 0), (1, 4, 0), (2, 6, 1e7)])
def test_a_resample_gives_the_values_of_its_cases_written_out(seed, most_cases, offset):
    rng, n = np.random.default_rng(seed), 25
    patients = rng.permutation(np.repeat(np.arange(n), rng.integers(1, most_cases + 1, n)))
    x = offset + rng.integers(0, 9, len(patients)).astype(float)
    y = (x + rng.normal(0.5, 1, n)[patients] + rng.normal(size=len(x))).round()
    weights = np.hstack([everyone_once(n), *draw_weights(n, Bootstrap(3, seed))])
    found = Pairs(x, y, patients, n)(weights)
    ranked = Spearman(x, y, patients, np.ones(len(x)))(weights)
    for column, times_drawn in enumerate(weights.T):
        copies = [np.flatnonzero(patients == patient) for patient in np.repeat(np.arange(n), times_drawn)]
        rows, new_patients = np.concatenate(copies), np.repeat(np.arange(n), list(map(len, copies)))
        for name, value in plain_values(x[rows], y[rows], new_patients, (y - x).mean()).items():
            assert getattr(found, name)()[column] == pytest.approx(value, abs=1e-7), name
        assert ranked[column] == pytest.approx(stats.spearmanr(x[rows], y[rows]).statistic)


def test_patients_weigh_the_same_however_often_their_cases_are_listed():
    rng = np.random.default_rng(0)
    x = rng.normal(size=12)
    y, once = x + rng.normal(size=12), everyone_once(12)
    rows = np.repeat(np.arange(12), rng.integers(1, 8, 12))
    pairs = Pairs(x[rows], y[rows], rows, 12, units=rows)
    plain = plain_values(x, y, np.arange(12), (y - x).mean())
    for name in plain.keys() - {"loa_lower", "loa_upper"}:
        assert getattr(pairs(once), name)()[0] == pytest.approx(plain[name]), name
    assert Spearman(x[rows], y[rows], rows, pairs.case_weights)(once)[0] == pytest.approx(stats.spearmanr(x, y)[0])


def test_rounding_is_not_taken_for_variation():
    x, patients, once = np.linspace(0.1, 900.7, 30), np.arange(30), everyone_once(30)
    constant = Pairs(x, np.full(30, 0.1), patients, 30)(once)
    assert np.isnan([constant.pearson(), constant.calibration_slope()]).all()
    assert constant.ccc() == 0
    shifted = Pairs(x, x + 0.1, patients, 30)(once)
    assert np.isnan(shifted.error_trend())
    assert shifted.loa_lower() == shifted.loa_upper() == pytest.approx(0.1)


def test_the_change_in_distance_seldom_looks_better_than_it_is_against_a_baseline_without_bias():
    rng, n_false_passes = np.random.default_rng(0), 0
    noise = rng.normal(size=400)
    candidate = Spread(5.0, 5 + 0.01 * rng.normal(size=400), 400)
    observed_biases = stats.norm.ppf((np.arange(100) + 0.5) / 100)
    for bias in observed_biases:
        change = DistanceSpread.between(candidate, Spread(bias, bias + noise, 400))
        low, high = change.interval(0.95, "difference")
        assert low <= change.point <= high
        n_false_passes += high < 5
    assert n_false_passes <= 2
