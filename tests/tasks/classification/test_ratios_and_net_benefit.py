"""Likelihood ratios, observed over expected, and net benefit."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics as peer

from medassay import classification_metrics
from studies import binary_tables


def measured(tp, fn, fp, tn):
    labels = np.repeat([1, 1, 0, 0], [tp, fn, fp, tn])
    scores = np.repeat([0.8, 0.05, 0.8, 0.05], [tp, fn, fp, tn])
    return classification_metrics(labels, scores, patients=range(len(labels)), resamples=20)


def test_likelihood_ratios_have_nearly_the_intervals_of_the_log_method_in_a_large_study():
    tp, fn, fp, tn = 1600, 400, 900, 5100
    results = measured(tp, fn, fp, tn)
    for metric, above, below in (("lr_positive", tp, fp), ("lr_negative", fn, tn)):
        ratio = (above / (tp + fn)) / (below / (fp + tn))
        margin = norm.ppf(0.975) * np.sqrt(1 / above - 1 / (tp + fn) + 1 / below - 1 / (fp + tn))
        row = results["1", metric]
        expected = ratio * np.exp([0, -margin, margin])
        assert (row.estimate, row.ci_low, row.ci_high) == pytest.approx(tuple(expected), rel=0.004)


def test_a_perfect_test_has_no_positive_ratio_and_an_uncertain_negative_one():
    results = measured(20, 0, 0, 30)
    assert results["1", "lr_positive"].estimate is None
    assert "no false positives" in results["1", "lr_positive"].note
    assert results["1", "lr_negative"].estimate == 0 < results["1", "lr_negative"].ci_high


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_the_rows_of_a_study(study, prevalence):
    cases, predictions = binary_tables(200)
    study.write(cases, predictions, decision_thresholds=[0.4, 0.125], prevalence=prevalence)
    rows = study.measure().loc["test", "all", "1"]
    test = cases[cases.split == "test"].merge(predictions)
    ratios = peer.class_likelihood_ratios(test.label, test.score >= 0.5)
    expected = {"lr_positive": ratios[0], "lr_negative": ratios[1], "oe_ratio": test.label.sum() / test.score.sum()}
    observed = test.label.mean()
    weights = np.where(test.label, (prevalence or observed) / observed, (1 - (prevalence or observed)) / (1 - observed))
    for risk in (0.125, 0.4):
        _, fp, _, tp = peer.confusion_matrix(
            test.label, test.score >= risk, sample_weight=weights, normalize="all"
        ).ravel()
        expected[f"net_benefit@{risk}"] = tp - fp * risk / (1 - risk)
    rows = rows.loc[list(expected)]
    assert rows.estimate.to_dict() == pytest.approx(expected)
    assert ((rows.ci_low < rows.estimate) & (rows.estimate < rows.ci_high)).all()


@pytest.mark.slow
def test_a_single_model_has_a_decision_curve(study):
    assert study.write(*binary_tables()).assess(with_report=True) == []
    assert "Treat all" in next(study.results.glob("s/figures/net-benefit-curve*.svg")).read_text()
    assert "Net benefit at 10% risk" in study.report("results.md")
