"""Kappa and the ICC under patient weights, against peers and plain formulas on repeated rows."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from medassay.stats.kappa import Icc, Kappa, disagreements

ONCE = np.ones((12, 1), dtype=np.uint8)


def sample(seed, *, missing=0.0):
    """Returns a table of grades, its patients, their weights, and the table with each row as often as it was drawn."""
    rng = np.random.default_rng(seed)
    table = (rng.integers(3, size=(40, 1)) + rng.integers(2, size=(40, 4))).astype(float)
    table[rng.random(table.shape) < missing] = np.nan
    patients, weights = rng.integers(12, size=40), rng.integers(3, size=(12, 1)).astype(np.uint8)
    repeated = table.repeat(weights[patients, 0], axis=0)
    return table, patients, weights, repeated


@pytest.mark.parametrize("weighting", ["none", "linear", "quadratic"])
@pytest.mark.parametrize("seed", range(3))
def test_both_kappas(seed, weighting):
    table, patients, weights, repeated = sample(seed, missing=0.2)
    costs = disagreements(4, weighting)
    shared = repeated[~np.isnan(repeated[:, :2]).any(axis=1), :2].astype(int)
    peer = cohen_kappa_score(*shared.T, labels=range(4), weights=None if weighting == "none" else weighting)
    assert Kappa.cohen(table[:, :2], costs, patients, 12)(weights) == pytest.approx(peer)

    cases = [row[~np.isnan(row)].astype(int) for row in repeated if np.isfinite(row).sum() >= 2]
    observed = np.mean([costs[np.ix_(own, own)].sum() / len(own) / (len(own) - 1) for own in cases])
    margin = np.mean([np.bincount(own, minlength=4) / len(own) for own in cases], axis=0)
    assert Kappa.fleiss(table, costs, patients, 12)(weights) == pytest.approx(1 - observed / (margin @ costs @ margin))


@pytest.mark.parametrize("seed", range(3))
def test_the_two_way_icc_far_from_zero(seed):
    table, patients, weights, rows = sample(seed)
    n, k = rows.shape
    cases, readers = k * rows.mean(axis=1).var(ddof=1), n * rows.mean(axis=0).var(ddof=1)
    residuals = rows - rows.mean(axis=1, keepdims=True) - rows.mean(axis=0) + rows.mean()
    error = np.square(residuals).sum() / (n - 1) / (k - 1)
    icc = Icc(table + 1e9, patients, 12)
    assert icc.form == "ICC(2,1)"
    assert icc(weights) == pytest.approx((cases - error) / (cases + (k - 1) * error + k * (readers - error) / n))


def test_the_one_way_icc_of_shrout_and_fleiss_where_the_readers_change():
    judges = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    table = np.full((6, 8), np.nan)
    table[:3, :4], table[3:, 4:] = judges[:3], judges[3:]
    icc = Icc(table, np.arange(6), 12)
    assert (icc.form, round(icc(ONCE)[0], 2)) == ("ICC(1,1)", 0.17)


@pytest.mark.parametrize("table", [np.ones((12, 2)), np.where(np.arange(24).reshape(12, 2) % 2, np.nan, 1)])
def test_ratings_that_never_vary_or_never_meet_have_no_value(table):
    patients, costs = np.arange(12), disagreements(3, "none")
    for compute in (Kappa.cohen(table, costs, patients, 12), Kappa.fleiss(table, costs, patients, 12)):
        assert np.isnan(compute(ONCE)).all()
    assert np.isnan(Icc(table / 3, patients, 12)(ONCE)).all()
