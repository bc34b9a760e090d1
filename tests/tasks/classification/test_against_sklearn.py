"""Under any patient weights, each metric equals its peer's on the rows that the weights spell out."""

import warnings
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from medassay.analyses.calibration.metrics import brier_statistic, ece_statistic
from medassay.stats import small_sweeps, sweeps
from medassay.stats.ranking import Ranking
from medassay.tasks.classification.measure import statistics
from medassay.tasks.classification.sample import Sample
from medassay.tasks.classification.thresholds import Threshold

THRESHOLD = 0.4


def random_sample(task, seed, levels):
    rng = np.random.default_rng(seed)
    n, n_patients = rng.integers(2, 40), rng.integers(1, 12)
    k = 1 if task == "binary" else rng.integers(3, 5)
    if task in ("multiclass", "ordinal"):
        labels = np.eye(k, dtype=bool)[rng.integers(k, size=n)]
        scores = rng.multinomial(levels, np.ones(k) / k, size=n) / levels
    else:
        labels = rng.random((n, k)) < rng.random(k)
        scores = rng.integers(levels + 1, size=(n, k)) / levels
    patients = rng.integers(n_patients, size=n)
    sample = Sample(task, [f"c{i}" for i in range(k)], labels, scores, "probability", patients, n_patients, n)
    weights = rng.choice([0, 0, 1, 1, 2, 3, 255], size=(n_patients, 3)).astype(np.uint8)
    weights[patients[0]] = np.maximum(weights[patients[0]], 1)
    return sample, weights


def binary_metrics(y, score, called, prevalence):
    both, undefined = y.any() and not y.all(), {"zero_division": np.nan}
    found, cleared = sk.recall_score(y, called, **undefined), sk.recall_score(~y, ~called, **undefined)
    # Weighting the classes to the deployment prevalence is Bayes' rule by another road.
    weight = None if prevalence is None else np.where(y, prevalence / y.sum(), (1 - prevalence) / (~y).sum())
    predictive = both or prevalence is None
    if both:
        share = np.where(y, (prevalence or y.mean()) / y.sum(), (1 - (prevalence or y.mean())) / (~y).sum())
    else:
        share = np.full(len(y), np.nan if prevalence else 1 / len(y))
    return {
        "f1": sk.f1_score(y, called, **undefined),
        "mcc": sk.matthews_corrcoef(y, called) if both and len(set(called)) > 1 else np.nan,
        "lr_positive": np.divide(found, 1 - cleared),
        "lr_negative": np.divide(1 - found, cleared),
        "net_benefit@0.1": (share * (score >= 0.1 - 1e-12) * np.where(y, 1, -1 / 9)).sum(),
        "auroc": sk.roc_auc_score(y, score) if both else np.nan,
        "auprc": sk.average_precision_score(y, score) if both else np.nan,
        "prevalence": y.mean(),
        "sensitivity": found,
        "specificity": cleared,
        "ppv": sk.precision_score(y, called, sample_weight=weight, **undefined) if predictive else np.nan,
        "npv": sk.precision_score(~y, ~called, sample_weight=weight, **undefined) if predictive else np.nan,
        "accuracy": sk.accuracy_score(y, called),
        "balanced_accuracy": sk.balanced_accuracy_score(y, called) if both else np.nan,
        "brier": sk.brier_score_loss(y, score, pos_label=True),
    }


def slow_ece(truth, scores):
    confidence, right = scores.max(axis=1), scores.argmax(axis=1) == truth
    bins = np.array([max(i for i in range(10) if value >= i / 10) for value in confidence])
    return sum((bins == i).mean() * abs(right[bins == i].mean() - confidence[bins == i].mean()) for i in set(bins))


def slow_obuchowski(truth, scores, ordinal):
    """Every pair of cases of different classes, one by one. Copies of a case are counted, and not listed."""
    cases, copies = np.unique(np.column_stack([truth, scores]), axis=0, return_counts=True)
    truth, scores = cases[:, 0].astype(int), cases[:, 1:]
    grades = [sum(grade * share for grade, share in enumerate(row)) for row in scores]
    credits, weights = [], []
    for low, high in np.argwhere(truth[:, None] < truth):
        pair = [grades[row] if ordinal else scores[row, truth[high]] - scores[row, truth[low]] for row in (low, high)]
        credits.append((pair[0] < pair[1]) + (pair[0] == pair[1]) / 2)
        weights.append(copies[low] * copies[high])
    return np.average(credits, weights=weights) if credits else np.nan


def multiclass_metrics(truth, scores, present, ordinal):
    called, whole = scores.argmax(axis=1), set(truth) == set(present)
    classes = list(range(scores.shape[1]))
    expected = {
        ("all", "accuracy"): sk.accuracy_score(truth, called),
        ("all", "balanced_accuracy"): sk.balanced_accuracy_score(truth, called) if whole else np.nan,
        ("all", "quadratic_weighted_kappa"): sk.cohen_kappa_score(truth, called, labels=classes, weights="quadratic"),
        ("all", "mcc"): sk.matthews_corrcoef(truth, called) if min(len(set(truth)), len(set(called))) > 1 else np.nan,
        ("all", "brier"): sk.brier_score_loss(truth, scores, labels=classes),
        ("all", "ece"): slow_ece(truth, scores),
        ("pairwise", "auroc"): np.nan,
        ("obuchowski", "auroc"): slow_obuchowski(truth, scores, ordinal),
    }
    if whole and len(present) > 1:
        pairs = {(i, j): np.isin(truth, (i, j)) for i, j in permutations(present, 2)}
        areas = [sk.roc_auc_score(truth[rows] == i, scores[rows, i]) for (i, _), rows in pairs.items()]
        expected["pairwise", "auroc"] = np.mean(areas)
        if len(present) == len(classes):
            expected["pairwise", "auroc"] = sk.roc_auc_score(truth, scores, multi_class="ovo")
    return expected


def peer_metrics(sample, rows, prevalence):
    def by_class(rows):
        labels, scores = sample.labels[rows], sample.scores[rows]
        called = (
            np.eye(len(sample.targets), dtype=bool)[scores.argmax(axis=1)] if sample.exclusive else scores >= THRESHOLD
        )
        return [binary_metrics(*columns, prevalence) for columns in zip(labels.T, scores.T, called.T, strict=True)]

    drawn, original = by_class(rows), by_class(slice(None))
    expected = {
        (target, name): value
        for target, values in zip(sample.targets, drawn, strict=True)
        for name, value in values.items()
    }
    for name in drawn[0]:
        decides = "auprc" if name == "prevalence" else name
        expected["macro", name] = np.mean(
            [values[name] for values, first in zip(drawn, original, strict=True) if not np.isnan(first[decides])]
        )
    labels, scores = sample.labels[rows], sample.scores[rows]
    pooled = binary_metrics(labels.ravel(), scores.ravel(), labels.ravel(), None)
    expected |= {("micro", name): value for name, value in pooled.items()}
    if sample.exclusive:
        expected |= multiclass_metrics(
            labels.argmax(axis=1), scores, np.flatnonzero(sample.labels.any(axis=0)), sample.task == "ordinal"
        )
    if sample.task == "ordinal":
        for grade in range(1, len(sample.targets)):
            n_summed = len(sample.targets) - grade
            values = or_higher(sample, rows, grade, prevalence and prevalence * n_summed)
            expected |= {(f">=c{grade}", name): value for name, value in values.items()}
    return expected


def or_higher(sample, rows, grade, prevalence):
    labels, scores = sample.labels[rows], sample.scores[rows]
    summed = scores[:, grade:].sum(axis=1).round(9)
    return binary_metrics(labels.argmax(axis=1) >= grade, summed, scores.argmax(axis=1) >= grade, prevalence)


@pytest.mark.parametrize("task", ["binary", "multilabel", "multiclass", "ordinal"])
@given(seed=st.integers(0, 2**32), levels=st.sampled_from([1, 5, 10, 10**6]), prevalence=st.sampled_from([None, 0.03]))
def test_every_metric_under_any_weights(task, seed, levels, prevalence):
    sample, weights = random_sample(task, seed, levels)
    k = len(sample.targets)
    thresholds = None if sample.exclusive else [Threshold(THRESHOLD)] * k
    found = [*statistics(sample, thresholds, [prevalence] * k), brier_statistic(sample)]
    found += [ece_statistic(sample, 10)] if sample.exclusive else []
    keys = [(measure.target, measure.metric) for statistic in found for measure in statistic.measures]
    values = np.vstack([statistic.compute(weights) for statistic in found])
    one_by_one = np.vstack([statistic.compute(weights[:, 1:2].copy()) for statistic in found])
    np.testing.assert_array_equal(values[:, 1:2], one_by_one)  # to the bit, whatever the size of a block

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rows = np.repeat(np.arange(len(sample.labels)), weights[sample.patients, 1])
        expected = peer_metrics(sample, rows, prevalence)
    # A ratio that is infinite in the data themselves is undefined in every resample.
    as_observed = np.vstack([statistic.compute(np.ones_like(weights[:, :1])) for statistic in found])[:, 0]
    for key, value in zip(keys, as_observed, strict=True):
        if key[1].startswith("lr_") and np.isnan(value):
            expected[key] = np.nan
    assert dict(zip(keys, values[:, 1], strict=True)) == pytest.approx(
        {key: expected[key] for key in keys}, abs=1e-11, nan_ok=True
    )


@given(seed=st.integers(0, 2**32), levels=st.sampled_from([1, 5, 10**6]))
def test_the_sweep_for_small_samples_equals_the_compiled_one_to_the_bit(seed, levels):
    sample, weights = random_sample("binary", seed, levels)
    ranking = Ranking(sample.scores[:, 0], sample.labels[:, 0], sample.patients)
    in_numpy, compiled = np.zeros((2, 4, weights.shape[1]))
    small_sweeps.sweep_ranking(ranking._patients, ranking._ends, weights, in_numpy)
    sweeps.sweep_ranking(ranking._patients, ranking._ends, np.ascontiguousarray(weights), compiled, True)
    np.testing.assert_array_equal(in_numpy, compiled)
