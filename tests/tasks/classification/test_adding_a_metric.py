"""A record and a formula in one of the lists of `metrics.py` are all that a new metric needs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import jaccard_score

from medassay.stats.arrays import ratio
from medassay.stats.metric import Metric
from medassay.tasks.classification import metrics
from medassay.tasks.classification.by_class import RankingMetric, ThresholdMetric
from plain_intervals import could_fail, plain_interval_of_an_estimate
from studies import binary_tables, class_tables, read_result

JACCARD = Metric(name="jaccard", label="Jaccard index", better="higher", lowest=0, highest=1)
SEPARATION = Metric(name="separation", label="Separation", better="higher", lowest=-1, highest=1, needs_scores=True)


def jaccard(counts):
    return ratio(counts.tp, counts.tp + counts.fp + counts.fn)


def separation(weighted):
    """The positives' mean score minus the negatives'."""

    def mean_score(units):
        weights = weighted.unit_weights[units]
        return ratio(weighted.scores[units] @ weights, weights.sum(axis=0))

    return mean_score(weighted.labels) - mean_score(~weighted.labels)


@pytest.fixture(autouse=True)
def with_new_metrics(monkeypatch):
    at_threshold = ThresholdMetric(definition=JACCARD, formula=jaccard)
    of_scores = RankingMetric(definition=SEPARATION, formula=separation)
    monkeypatch.setattr(metrics, "THRESHOLD_METRICS", [*metrics.THRESHOLD_METRICS, at_threshold])
    monkeypatch.setattr(metrics, "RANKING_METRICS", [*metrics.RANKING_METRICS, of_scores])


def test_it_has_rows_for_each_class_and_the_summaries_in_every_subgroup(study):
    cases, predictions = class_tables(patients=240)
    results = study.write(cases, predictions, task="multiclass", subgroups=["site"]).measure().loc["test"]
    test = cases[cases.split == "test"].merge(predictions)
    for subgroup, table in (("all", test), ("site=south", test[test.site == "south"])):
        rows = results.loc[subgroup]
        labels, scores = pd.get_dummies(table.label).to_numpy(), table.filter(like="prob_").to_numpy()

        jaccard_by_class = jaccard_score(labels.argmax(axis=1), scores.argmax(axis=1), average=None)
        jaccard_rows = rows.xs("jaccard", level="metric")
        assert jaccard_rows.estimate.to_dict() == pytest.approx(
            {**dict(zip("abc", jaccard_by_class, strict=True)), "macro": jaccard_by_class.mean()}
        )

        gaps = [scores[labels[:, i], i].mean() - scores[~labels[:, i], i].mean() for i in range(3)]
        pooled_gap = scores[labels].mean() - scores[~labels].mean()
        gap_rows = rows.xs("separation", level="metric")
        assert gap_rows.estimate.to_dict() == pytest.approx(
            {**dict(zip("abc", gaps, strict=True)), "macro": np.mean(gaps), "micro": pooled_gap}
        )
        both = pd.concat([jaccard_rows, gap_rows])
        assert ((both.ci_low < both.estimate) & (both.estimate < both.ci_high)).all()


def test_its_interval_is_that_of_a_plain_loop_over_resampled_patients(study):
    cases, predictions = binary_tables()
    row = study.write(cases, predictions, resamples=40).measure().loc["test", "all", "1", "jaccard"]
    test = cases[cases.split == "test"].merge(predictions)
    patients, ids = pd.factorize(test.patient_id, sort=True)
    rng, n = np.random.default_rng(0), len(ids)
    weights = [np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(40)] + list(1 - np.eye(n))
    values = [jaccard_score(test.label, test.score >= 0.5, sample_weight=drawn[patients]) for drawn in weights]
    expected = plain_interval_of_an_estimate(
        row.estimate,
        values[:40],
        values[40:],
        "share",
        uneven=test.patient_id.value_counts().nunique() > 1,
        failure=0,
        n_could_fail=test.groupby("label").patient_id.agg(could_fail).min(),
    )
    assert (row.ci_low, row.ci_high) == pytest.approx(expected)


def test_it_has_the_caveats_of_any_metric_at_a_threshold(study):
    study.write(*binary_tables(), threshold="youden", evaluate_on=["test", "val"])
    assert "chosen on these same cases" in study.measure().note["val", "all", "1", "jaccard"]
    row = study.write(model={"scores": "score"}).measure().loc["test", "all", "1", "jaccard"]
    assert np.isnan(row.estimate)
    assert "no default threshold" in row.note


@pytest.mark.parametrize(
    ("metric", "is_reversed", "verdict"), [("jaccard", False, "replace"), ("separation", True, "keep")]
)
def test_a_release_can_rest_on_it(study, metric, is_reversed, verdict):
    cases, baseline = binary_tables(400)
    better = baseline.assign(score=(baseline.score + 0.4 * cases.label[baseline.index]).clip(0, 1))
    candidate = baseline.assign(score=1 - baseline.score) if is_reversed else better
    models = {"old": {"predictions": study.save("old.csv", baseline)}, "m": {"predictions": "m.csv"}}
    study.write(cases, candidate, models=models, release={"baseline": "old", "metric": metric, "margin": 0.05})
    assert study.assess() == []
    outcome = read_result(study.results / "s" / "release.json")["candidates"]["m"]
    (criterion,) = outcome["criteria"]
    assert (criterion["metric"], criterion["better"]) == (metric, "higher")
    assert outcome["verdict"] == verdict
