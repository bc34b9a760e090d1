"""The sentence that explains a verdict agrees with the numbers behind it."""

from dataclasses import replace

import numpy as np
import pytest

from medassay.analyses.release.criteria import Criterion
from medassay.analyses.release.differences import Difference
from medassay.analyses.release.evidence import Evidence
from medassay.analyses.release.verdict import judge
from medassay.stats.intervals import Spread
from medassay.stats.metric import Metric


def evidence(name, difference, reach, margin=0.05, better="higher"):
    figure = ("test", "all", "all", Metric(name=name, label=name, better=better))
    row = Difference("old", "new", *figure, difference, difference - reach, difference + reach)
    spread = Spread(difference, np.linspace(difference - reach, difference + reach, 100), 100)
    return Evidence(Criterion(*figure, margin), row, spread, 100, name=name)


def reason(*criteria):
    return str(judge(criteria, 0.95)[0].reason)


@pytest.mark.parametrize(
    ("criterion", "words"),
    [
        (evidence("AUROC", 0.01, 0.02), "+0.010 (95% CI -0.010 to +0.030), which rules out a loss of 0.05"),
        (evidence("AUROC", 0.01, 0.2), "does not rule out a loss of 0.05"),
        (evidence("AUROC", -0.2, 0.02), "is worse than a loss of 0.05"),
        (evidence("Error", 0.2, 0.02, better="lower"), "is worse than an increase of 0.05"),
        (evidence("AUROC", 0.1, 0.02, margin=0), "shows an improvement"),
        (evidence("AUROC", 0.01, 0.02, margin=0), "does not show the improvement"),
    ],
)
def test_a_reason_says_what_the_interval_means(criterion, words):
    assert words in reason(criterion)


def test_a_limit_just_inside_the_margin_is_not_rounded_onto_it():
    assert "CI -0.0498 to" in reason(evidence("AUROC", 0, 0.0498))


def test_a_likely_loss_is_named_even_where_another_criterion_needs_more_patients():
    text = reason(evidence("AUROC", -0.04, 0.2), evidence("Sensitivity", -0.2, 0.2))
    assert text.startswith("AUROC") and "sensitivity changed by -0.200" in text and "would be unacceptable" in text


@pytest.mark.parametrize("difference", [0.01, -0.049, -0.1])
def test_the_patients_needed_are_for_equal_models_whatever_was_observed(difference):
    verdict = judge([evidence("AUROC", difference, 0.2)], 0.95)[0]
    assert verdict.patients_needed == pytest.approx(110 * (0.2 / 1.96 * (1.96 + 0.8416) / 0.05) ** 2, abs=2)
    assert "If the two models are truly equal, the criterion on AUROC needs about 3,597 patients" in str(verdict.reason)


def test_a_test_of_superiority_is_sized_only_for_a_stated_gain():
    unstated = evidence("AUROC", 0.01, 0.2, margin=0)
    assert judge([unstated], 0.95)[0].patients_needed is None
    stated = replace(unstated, criterion=replace(unstated.criterion, expected_gain=0.05))
    assert "If new is truly better by 0.05, the criterion on AUROC needs about 3,597 patients" in reason(stated)


@pytest.mark.parametrize(
    ("difference", "reach", "words"), [(-0.04, 0.02, "significantly worse"), (-0.03, 0.031, "There are already 100")]
)
def test_more_patients_are_not_advised_where_too_few_are_not_the_trouble(difference, reach, words):
    verdict = judge([evidence("AUROC", difference, reach)], 0.95)[0]
    assert (verdict.verdict, verdict.patients_needed) == ("inconclusive", None) and words in str(verdict.reason)


def test_the_widening_is_explained_once():
    widened = [replace(evidence(name, 0, 0.02), unseen_loss=0.1) for name in ("AUROC", "NSD")]
    assert reason(*widened).count("rare kinds of") == 1
    assert reason(widened[0], evidence("NSD", 0, 0.4)).count("rare kinds of") == 1


def test_the_criterion_that_needs_the_most_growth_decides_and_not_the_largest_count():
    whole = replace(evidence("Sensitivity", 0, 0.06), n_patients=1000)
    subgroup = evidence("AUROC", 0, 0.1)
    verdict = judge([whole, subgroup], 0.95)[0]
    assert str(verdict.reason).startswith("AUROC")
    assert verdict.patients_needed == pytest.approx(110 * (0.1 / 1.96 * (1.96 + 0.8416) / 0.05) ** 2, abs=2)


def test_a_clear_loss_is_told_even_where_its_criterion_is_met():
    undecided = evidence("AUROC", 0.01, 0.2)
    worse = evidence("Sensitivity", -0.03, 0.01)
    for text in (reason(undecided, worse), reason(worse), reason(evidence("AUROC", -0.2, 0.02), worse)):
        assert "Sensitivity is significantly worse with new, by 0.030, but that is within the 0.05 allowed." in text
    assert "significantly" not in reason(undecided, evidence("Sensitivity", -0.005, 0.01))


def test_a_reason_counts_the_other_criteria_that_were_met():
    undecided, met = evidence("AUROC", 0.01, 0.2), evidence("Dice", 0.01, 0.02)
    assert "The other criterion (Dice) was met" in reason(undecided, met)
    text = reason(undecided, evidence("NSD", 0.01, 0.1), met)
    assert "also inconclusive: NSD changed by +0.010" in text and "The remaining criterion was met" in text
    assert "Of the other 2 criteria, 1 was met" in reason(evidence("AUROC", -0.2, 0.02), undecided, met)
    assert "also inconclusive" in reason(undecided, evidence("NSD", 0.01, 0.1))
