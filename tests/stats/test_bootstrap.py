import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from medassay.settings import Bootstrap
from medassay.stats.bootstrap import draw_weights, index_patients, percentile_interval
from studies import binary_tables


def draw(n_patients, block=None, **settings):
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
    value = percentile_interval(0.8, np.array([0.7, 0.8, 0.9, np.nan]), 0.5)
    assert value.interval == pytest.approx((0.75, 0.85))
    assert "1 of 4 resamples" in value.note
    assert percentile_interval(0.8, np.array([np.nan]), 0.5).interval is None


def test_intervals_equal_a_plain_loop_over_resampled_patients(study):
    cases, predictions = binary_tables(200)
    metrics = study.write(cases, predictions, subgroups=["site"], resamples=60).measure()
    test = cases[cases.split == "test"].merge(predictions)
    rows_of = [rows for _, rows in test.groupby("patient_id").indices.items()]
    rng, areas = np.random.default_rng(0), {"all": [], "site=south": []}
    for _ in range(60):
        drawn = test.iloc[np.concatenate([rows_of[i] for i in rng.integers(len(rows_of), size=len(rows_of))])]
        for subgroup, part in (("all", drawn), ("site=south", drawn[drawn.site == "south"])):
            areas[subgroup].append(roc_auc_score(part.label, part.score))
    for subgroup, values in areas.items():
        row = metrics.loc["test", subgroup, "1", "auroc"]
        assert (row.ci_low, row.ci_high) == pytest.approx(np.percentile(values, [2.5, 97.5]), abs=1e-12)


def test_another_model_changes_nothing(study):
    alone = study.write(*binary_tables()).metrics_bytes()
    assert study.write(models={name: {"predictions": "m.csv"} for name in ("first", "m")}).metrics_bytes() == alone
