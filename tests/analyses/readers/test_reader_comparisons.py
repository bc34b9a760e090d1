"""Readers' figures and their comparisons, against slow and obvious versions."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from medassay.analyses.readers import performance
from medassay.analyses.readers.merits import Merit, Rank
from medassay.analyses.readers.options import Readers
from medassay.settings import Bootstrap
from medassay.stats.multireader_figures import sensitivity
from medassay.tasks.classification.metrics import SENSITIVITY
from reader_studies import analysed, findings, reader_tables, write


def slow_analysis(differences, patients):
    """`differences(kept)` gives each reader's difference on the kept cases. Returns its mean, interval and df."""
    values = np.array(differences(np.ones(len(patients), bool)))
    left_out = np.array([differences(patients != patient) for patient in np.unique(patients)])
    r, k = len(values), len(left_out)
    covariances = np.cov(left_out.T, bias=True) * (k - 1)
    d = values.var(ddof=1) + r * max(covariances[~np.eye(r, dtype=bool)].mean(), 0)
    df = (r - 1) * d**2 / values.var(ddof=1) ** 2
    return [values.mean(), *stats.t.interval(0.95, df, values.mean(), np.sqrt(d / r)), df]


def numbers(row):
    return list(row[["difference", "ci_low", "ci_high", "df"]])


def wide(ratings):
    return ratings.pivot(index="case_id", columns="reader", values="rating").to_numpy().T


@pytest.mark.slow
def test_the_jackknife_leaves_out_patients(study):
    cases, ratings, predictions = reader_tables(patients=24, readers=3, per_patient=3)
    _, comparison = analysed(write(study, cases, ratings, predictions))
    truth, scores = cases.label.to_numpy(), predictions.score.to_numpy()

    def differences(kept):
        return [
            roc_auc_score(truth[kept], scores[kept]) - roc_auc_score(truth[kept], own[kept]) for own in wide(ratings)
        ]

    expected = slow_analysis(differences, cases.patient_id.to_numpy())
    assert numbers(comparison.loc["m", "1", "auroc", "both"]) == pytest.approx(expected)


@pytest.mark.slow
def test_calls_are_compared_at_the_threshold_that_was_tuned_for_the_model(study):
    cases, ratings, predictions = reader_tables(patients=120)
    cases["split"] = np.repeat(["val", "test"], 60)
    tested = cases.split.to_numpy() == "test"
    ratings = ratings[ratings.case_id.isin(cases.case_id[tested])].assign(rating=lambda rows: (rows.rating > 50) * 1)
    _, comparison = analysed(write(study, cases, ratings, predictions, threshold={"sensitivity": 0.9}))
    threshold = study.metrics().estimate["test", "all", "1", "threshold"]
    truth, calls = cases.label.to_numpy()[tested], predictions.score.to_numpy()[tested] >= threshold

    assert threshold != 0.5
    assert set(comparison.index.get_level_values("metric")) == {"sensitivity", "specificity"}
    for metric, side in (("sensitivity", 1), ("specificity", 0)):

        def differences(kept, side=side):
            counted = kept & (truth == side)
            return [np.mean(calls[counted] == side) - np.mean(own[counted] == side) for own in wide(ratings)]

        row = comparison.loc["m", "1", metric, "both"]
        assert row.is_primary
        assert numbers(row) == pytest.approx(slow_analysis(differences, np.arange(60)))
        assert row.candidate_estimate == study.metrics().estimate["test", "all", "1", metric]


@pytest.mark.slow
def test_a_model_without_a_threshold_is_not_compared_with_calls(study):
    cases, ratings, predictions = reader_tables()
    ratings["rating"] = np.where(ratings.rating > 50, "yes", "no")
    write(study, cases, ratings, predictions, model={"scores": "score"}, readers={"margin": 0.2, "enforce": True})
    assert analysed(study)[1].empty
    assert findings(study) == {"MODEL_NOT_COMPARED": "Major", "NOT_SHOWN_AS_GOOD": "Major"}


@pytest.mark.slow
def test_both_sides_use_only_the_cases_that_both_have(study):
    cases, ratings, predictions = reader_tables(patients=80)
    ratings, predictions = ratings[ratings.case_id < "img0070"], predictions[10:]
    _, comparison = analysed(write(study, cases, ratings, predictions, missing_predictions="exclude"))
    truth, row = cases.label[10:70], comparison.loc["m", "1", "auroc", "both"]
    assert row.candidate_estimate == pytest.approx(roc_auc_score(truth, predictions.score[:60]))
    assert row.baseline_estimate == pytest.approx(np.mean([roc_auc_score(truth, own[10:]) for own in wide(ratings)]))
    assert findings(study) == {"CASES_NOT_RATED": "Minor"}


@pytest.mark.slow
def test_measurements_are_compared_by_their_error_which_is_better_when_lower(study):
    cases, ratings, predictions = reader_tables(patients=30, per_patient=2)
    rng = np.random.default_rng(1)
    cases["label"] = truth = rng.normal(55, 10, 60).round(1)
    ratings["rating"] = (np.tile(truth, 5) + rng.normal(0, 12, 300)).round(1)
    predictions["score"] = scores = (truth + rng.normal(0, 3, 60)).round(1)
    found, comparison = analysed(write(study, cases, ratings, predictions, task="regression", readers={"margin": 2}))

    def differences(kept):
        return [np.abs(scores - truth)[kept].mean() - np.abs(own - truth)[kept].mean() for own in wide(ratings)]

    row, mean = comparison.loc["m", "all", "mae", "both"], found.loc["readers", "mean", "all", "mae"]
    assert numbers(row) == pytest.approx(slow_analysis(differences, cases.patient_id.to_numpy()))
    assert row.ci_high < -1 and row.verdict == "superior" and row.p_non_inferior < 0.001
    assert 1 < mean.ci_low < np.abs(wide(ratings) - truth).mean() < mean.ci_high


@pytest.mark.slow
@pytest.mark.parametrize(("task", "target"), [("multiclass", "mild"), ("ordinal", ">=mild")])
def test_classes_and_grades_are_compared_by_accuracy_and_one_by_one(study, task, target):
    cases, ratings, predictions = reader_tables(patients=90)
    rng, classes = np.random.default_rng(2), np.array(["absent", "mild", "severe"])
    truth = np.arange(90) % 3
    given = np.where(rng.random((6, 90)) < 0.6, truth, rng.integers(3, size=(6, 90)))
    cases["label"], ratings["rating"], predictions["score"] = (
        classes[truth],
        classes[given[:5].ravel()],
        classes[given[5]],
    )
    write(study, cases, ratings, predictions, task=task, classes=classes.tolist(), model={"scores": "call"})
    _, comparison = analysed(study)

    is_right = given == truth
    expected = slow_analysis(lambda kept: is_right[5, kept].mean() - is_right[:5, kept].mean(axis=1), np.arange(90))
    assert numbers(comparison.loc["m", "all", "accuracy", "both"]) == pytest.approx(expected)
    assert list(comparison.index[comparison.is_primary == 1]) == [("m", "all", "accuracy", "both")]
    is_positive, calls = (truth == 1, given == 1) if task == "multiclass" else (truth >= 1, given >= 1)
    row = comparison.loc["m", target, "sensitivity", "both"]
    assert row.difference == pytest.approx(calls[5, is_positive].mean() - calls[:5, is_positive].mean())


@pytest.mark.slow
def test_each_finding_has_its_own_comparison_without_its_ignored_labels(study):
    cases, ratings, predictions = reader_tables()
    rng = np.random.default_rng(3)
    nodule = rng.integers(2, size=60)
    cases = cases.rename(columns={"label": "effusion"}).assign(nodule=np.where(np.arange(60) < 6, -1, nodule))
    ratings = ratings.rename(columns={"rating": "effusion"}).assign(nodule=np.tile(nodule, 5) + rng.normal(size=300))
    predictions = predictions.rename(columns={"score": "effusion"}).assign(nodule=rng.random(60))
    settings = {"task": "multilabel", "classes": ["effusion", "nodule"], "unsure_labels": {"uncertain": "ignore"}}
    found, comparison = analysed(write(study, cases, ratings, predictions, **settings))
    assert found.estimate["readers", "r1", "nodule", "auroc"] == pytest.approx(
        roc_auc_score(nodule[6:], ratings.nodule[6:60])
    )
    assert [key[1] for key in comparison.index[comparison.is_primary == 1]] == ["effusion", "nodule"]

    long = ratings.melt(["case_id", "reader"], var_name="finding", value_name="rating")
    pd.testing.assert_frame_equal(analysed(write(study, cases, long, predictions, **settings))[0], found)


@pytest.mark.parametrize(
    ("low", "high", "margin", "verdict"),
    [
        (0.001, 0.1, None, "superior"),
        (-0.001, 0.001, None, "inconclusive"),
        (-0.04, -0.01, None, "inferior"),
        (-0.04, -0.01, 0.05, "non_inferior"),
        (-0.05, 0.2, 0.05, "inconclusive"),
        (-0.09, -0.01, 0.05, "inconclusive"),
        (-0.09, -0.06, 0.05, "inferior"),
    ],
)
def test_only_an_interval_inside_a_stated_margin_shows_non_inferiority(low, high, margin, verdict):
    assert performance.verdict_of(low, high, margin) == verdict


def false_passes(n_patients, rare_failures, n_studies=500):
    """The share of studies that pass a model whose sensitivity, 0.92, is a whole margin below the readers' 0.97."""
    rng, patients, everyone = np.random.default_rng(0), np.arange(n_patients), np.ones(n_patients, bool)
    options = Readers(margin=0.05, rare_failures=rare_failures)
    study = SimpleNamespace(options=options, bootstrap=Bootstrap(), models={"m": None})
    merit, n_passes = Merit("1", SENSITIVITY, Rank.OPERATING_POINT, None), 0
    for _ in range(n_studies):
        skills = np.append(stats.norm.ppf(0.97) * np.hypot(1, 0.15) + rng.normal(0, 0.15, 5), stats.norm.ppf(0.92))
        noise = np.sqrt(0.4) * rng.normal(size=n_patients) + np.sqrt(0.6) * rng.normal(size=(6, n_patients))
        *readers, model = (sensitivity(calls, everyone, patients, n_patients) for calls in noise + skills[:, None] > 0)
        contrast = performance.Contrast("m", merit, readers, [model] * 5, n_patients)
        n_passes += next(performance.difference_rows(contrast, "readers", study)).is_met
    return n_passes / n_studies


@pytest.mark.slow
def test_a_model_that_misses_the_margin_seldom_passes_even_with_few_errors():
    assert false_passes(15, "ignore") > 0.15
    for n_patients in (15, 60, 150):
        assert false_passes(n_patients, "allow_for") <= 0.04
