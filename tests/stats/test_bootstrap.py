import numpy as np
import pytest
from hypothesis import given, strategies
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from medassay.notes import in_words
from medassay.settings import Bootstrap
from medassay.stats.bootstrap import draw_weights, index_patients, leave_groups_out
from medassay.stats.estimates import MAY_BE_NARROW, Measure, Support, Value, to_estimate
from medassay.stats.intervals import Spread, value_of
from medassay.stats.metric import Metric
from medassay.stats.totals import Totals
from plain_intervals import could_fail, plain_interval_of_an_estimate
from studies import binary_tables

SHARE = Metric(name="share", label="Share", better="higher", lowest=0, highest=1)
OVERLAP = Metric(name="overlap", label="Overlap", better="higher", lowest=0, highest=1, min_patients=20)
DISTANCE = Metric(name="distance", label="Distance", better="lower", lowest=0, min_patients=50)


def draw(n_patients, block=256, **settings):
    return np.hstack(list(draw_weights(n_patients, Bootstrap(**settings), block=block)))


def test_each_resample_draws_as_many_patients_as_there_are():
    weights = draw(200)
    assert weights.shape == (200, 2000)
    assert (weights.sum(axis=0) == 200).all()
    assert (weights == 0).mean() == pytest.approx((1 - 1 / 200) ** 200, abs=0.003)


def test_the_draw_depends_on_the_seed_and_not_on_the_blocks():
    assert (draw(31, block=7, resamples=50) == draw(31, block=50, resamples=50)).all()
    assert (draw(31, resamples=50) != draw(31, resamples=50, seed=1)).any()


def test_a_patients_row_does_not_depend_on_the_order_of_cases():
    patients = ["b", "10", "9", "b", "a"]
    assert index_patients(patients)[0].tolist() == index_patients(patients[::-1])[0].tolist()[::-1]


def test_an_undefined_resample_is_counted_and_never_scored_0():
    median = Measure("", OVERLAP.median(), Support("case", 20, 20, None))
    value = value_of(median, Spread(0.8, np.array([0.7, 0.8, 0.9, np.nan]), 4), 0.5)
    assert value.interval == pytest.approx((0.75, 0.85))
    assert "1 of 4 bootstrap resamples" in in_words(value.notes)
    assert value_of(median, Spread(0.8, np.array([np.nan]), 1), 0.5).interval is None


@pytest.mark.parametrize("n_patients", [7, 600])
def test_the_jackknife_leaves_each_patient_out_once(n_patients):
    weights = np.hstack(list(leave_groups_out(n_patients, block=100)))
    assert weights.shape[1] == min(n_patients, 250) and ((1 - weights).sum(axis=1) == 1).all()


def test_totals_over_many_patients_are_a_plain_product():
    rng = np.random.default_rng(0)
    values, patients, weights = rng.random((3000, 2)), rng.integers(2000, size=3000), draw(2000, resamples=5)
    assert Totals.of_columns(values, patients, 2000)(weights) == pytest.approx(values.T @ weights[patients])


@pytest.mark.parametrize("n_right", [3, 17])
def test_the_score_interval_of_a_plain_share_is_wilsons(n_right):
    share = n_right / 20
    two_points = share + np.sqrt(share * (1 - share) / 20) * np.array([-1, 1])  # a binomial's standard error
    found = Spread(share, two_points, 2).interval(0.95, "share")
    assert found == pytest.approx(proportion_confint(n_right, 20, method="wilson"))


@given(strategies.integers(0, 10_000), strategies.sampled_from(["share", "amount", "other", "difference"]))
def test_an_interval_holds_the_percentile_interval_and_stays_in_range(seed, scale):
    rng = np.random.default_rng(seed)
    values = rng.beta(*rng.uniform(0.05, 3, 2), size=rng.integers(5, 30))
    weights = np.c_[draw(len(values), resamples=200), next(leave_groups_out(len(values)))]
    spread = Spread(values.mean(), values @ weights / weights.sum(axis=0), 200)
    (low, high), narrower = spread.interval(0.95, scale), spread.interval(0.8, scale)
    assert (np.quantile(spread.resampled, [0.025, 0.975]) * [1, -1] >= np.array([low, -high]) - 1e-12).all()
    assert low <= narrower[0] <= values.mean() <= narrower[1] <= high
    assert scale == "difference" or (low >= 0 and (scale == "amount" or high <= 1 + 1e-12))
    if scale == "difference":  # the p-value goes with the interval
        assert spread.chance_beyond(high, 1) == pytest.approx(0.025, abs=0.006)


@pytest.mark.parametrize(
    ("metric", "n_patients", "is_warned"),
    [
        (SHARE, 9, True),
        (SHARE, 10, False),
        (OVERLAP, 19, True),
        (OVERLAP, 20, False),
        (DISTANCE, 49, True),
        (DISTANCE, 50, False),
        (DISTANCE.median(), 10, False),
    ],
)
def test_an_interval_on_few_patients_carries_a_warning(metric, n_patients, is_warned):
    row = to_estimate("", "", Measure("", metric, Support("case", n_patients, 500, None)), Value(0.5, (0.4, 0.6)))
    assert row.has_note(MAY_BE_NARROW.code) == is_warned


def test_intervals_equal_a_plain_loop_over_resampled_patients(study):
    cases, predictions = binary_tables(200)
    metrics = study.write(cases, predictions, subgroups=["site"], resamples=60).measure()
    test = cases[cases.split == "test"].merge(predictions)
    rows_of = [rows for _, rows in test.groupby("patient_id").indices.items()]
    rng, n = np.random.default_rng(0), len(rows_of)
    draws = [rng.integers(n, size=n) for _ in range(60)] + [np.delete(np.arange(n), i) for i in range(n)]
    tables = [test.iloc[np.concatenate([rows_of[i] for i in drawn])] for drawn in draws]
    for subgroup, parts in (("all", tables), ("site=south", [table[table.site == "south"] for table in tables])):
        row = metrics.loc["test", subgroup, "1", "auroc"]
        areas = [roc_auc_score(part.label, part.score) for part in parts]
        cases = test if subgroup == "all" else test[test.site == "south"]
        expected = plain_interval_of_an_estimate(
            row.estimate,
            areas[:60],
            areas[60:],
            "share",
            uneven=cases.patient_id.value_counts().nunique() > 1,
            failure=0.5,
            n_could_fail=cases.groupby("label").patient_id.agg(could_fail).min(),
        )
        assert (row.ci_low, row.ci_high) == pytest.approx(expected, abs=1e-10)


def test_another_model_changes_nothing(study):
    alone = study.write(*binary_tables()).metrics_bytes()
    assert study.write(models={name: {"predictions": "m.csv"} for name in ("first", "m")}).metrics_bytes() == alone
