"""Ratings that can be read but would mislead, and intervals that may be too narrow."""

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from medassay.analyses.readers import cautions, scale_guards
from medassay.analyses.readers.study import Panel, Ratings
from medassay.stats.multireader_figures import Figure
from medassay.tasks.classification.metrics import AUROC, SENSITIVITY
from medassay.tasks.regression.metrics import MAE
from reader_studies import analysed, findings, reader_tables, result, write

ARMS = ("unaided", "aided")


def test_reversed_calls_beside_sound_scores_block(study):
    cases, ratings, _ = reader_tables(readers=2)
    analysed(write(study, cases, ratings.assign(recall=(ratings.rating < 50) * 1), readers={"call_column": "recall"}))
    assert findings(study)["READER_BELOW_CHANCE"] == "Major"


@pytest.mark.parametrize(
    ("kind", "usual", "odd", "is_a_code"),
    [
        ("score", range(101), 999, True),
        ("score", range(1, 6), 9, True),
        ("score", range(1, 6), -1, True),
        ("number", range(20, 70), -99, True),
        ("score", range(90), 99, False),
        ("score", range(1, 9), 9, False),
        ("score", range(-3, 4), -1, False),
        ("number", range(20), -1, False),
    ],
)
def test_a_code_for_a_missing_rating_is_told_from_the_end_of_a_scale(kind, usual, odd, is_a_code):
    values = np.append(np.resize(usual, 119), odd).astype(float).reshape(1, 1, 120, 1)
    panel = Panel("ratings.csv", ["readers"], ["r1"], np.arange(120), np.arange(120), np.ones((1, 1, 120), bool))
    claims = list(scale_guards.codes_for_missing(Ratings(panel, kind, ["1"], values)))
    assert [claim.fails for claim in claims] == [True] * is_a_code


def test_a_reader_on_another_scale_blocks_where_a_threshold_is_shared(study):
    cases, ratings, _ = reader_tables(readers=2)
    ratings["rating"] = np.where(ratings.reader == "r2", ratings.rating / 100, ratings.rating)
    analysed(write(study, cases, ratings, readers={"threshold": 50}))
    assert findings(study)["UNLIKE_SCALES"] == "Major"


@pytest.mark.slow
def test_an_arm_of_scores_does_not_quietly_beat_a_coarser_arm(study):
    cases, ratings, _ = reader_tables(readers=2, arms=ARMS)

    def with_steps_of(size):
        coarse = ratings.rating.where(ratings.arm == "aided", ratings.rating // size * size)
        return write(study, cases, ratings.assign(rating=coarse), readers={"baseline": "unaided"})

    assert "which are calls, but another arm has scores" in with_steps_of(51).refusal()
    analysed(with_steps_of(34))
    assert "COARSE_RATINGS" in findings(study)


@pytest.mark.slow
def test_arms_of_different_cases_are_not_pooled(study):
    cases, ratings, _ = reader_tables(readers=2)
    ratings["condition"] = np.where(ratings.case_id < "img0030", "without AI", "with AI")
    assert "the arms 'with AI', 'without AI'" in write(study, cases, ratings).refusal()


def test_patient_ids_are_never_printed_as_readers(study):
    cases, ratings, _ = reader_tables(readers=1)
    assert "holds the id of each row's" in write(study, cases, ratings.assign(reader=cases.patient_id)).refusal()


def test_a_reference_that_is_the_readers_rounded_mean_is_found(study):
    cases, ratings, _ = reader_tables(readers=3)
    cases["label"] = ratings.groupby("case_id").rating.mean().round(1).to_numpy()
    performance, _ = analysed(write(study, cases, ratings, task="regression"))
    assert performance.empty and "READER_MADE_REFERENCE" in findings(study)


@pytest.mark.slow
def test_agreement_needs_two_readers_who_each_rated_something(study):
    _, ratings, _ = reader_tables(readers=2)
    assert "one reader and no reference" in write(study, None, ratings[ratings.reader == "r1"]).refusal()
    blank = ratings.assign(rating=ratings.rating.where(ratings.reader == "r1"))
    assert "no case was rated by 'r2'" in write(study, None, blank).refusal()


@pytest.mark.slow
def test_a_grade_that_nobody_gave_is_a_step_without_a_declared_scale(study):
    _, ratings, _ = reader_tables(readers=2)
    ratings["rating"] = np.array([1, 2, 5])[ratings.rating // 34]
    analysed(write(study, None, ratings, task="ordinal"))
    kappa = result(study, "agreement").set_index("metric").estimate["cohen_kappa@linear"]
    first, second = ratings.rating[:60], ratings.rating[60:]
    assert kappa == pytest.approx(cohen_kappa_score(first, second, labels=[1, 2, 3, 4, 5], weights="linear"))


def test_a_comparison_says_what_the_model_lacks_and_that_it_made_no_error(study):
    cases, ratings, predictions = reader_tables(readers=2, patients=100)
    predictions["score"] = 0.5 * cases.label + 0.4 * predictions.score
    notes = analysed(write(study, cases, ratings, predictions[3:], missing_predictions="exclude"))[1].note
    for random in ("both", "cases"):
        assert "may be too narrow, because one side made no error" in notes["m", "1", "auroc", random]
    assert "leave out 3 cases" in notes["m", "1", "auroc", "both"]


@pytest.mark.slow
def test_a_model_without_any_of_the_readers_cases_is_refused(study):
    cases, ratings, predictions = reader_tables(readers=2)
    write(study, cases, ratings[ratings.case_id < "img0030"], predictions[30:], missing_predictions="exclude")
    assert "no prediction for any case that the readers read" in study.refusal()


@pytest.mark.parametrize(
    ("metric", "values", "n_patients", "reason"),
    [
        (SENSITIVITY, (0.7, 0.7), 29, "fewer than 30 positive patients"),
        (SENSITIVITY, (0.97, 0.92), 150, "very few errors"),
        (SENSITIVITY, (0.5, 0.02), 150, "very seldom right"),
        (AUROC, (0.95, 0.99), 120, "very few errors"),
        (AUROC, (0.85, 0.82), 80, ""),
    ],
)
def test_a_difference_that_rests_on_few_patients_or_errors_says_so(metric, values, n_patients, reason):
    before, after = ([Figure(value, np.zeros(n_patients), n_patients)] for value in values)
    caution = cautions.on_a_difference(metric, before, after, n_patients)
    assert reason in caution and ("may be too narrow" in caution) == bool(reason)


def test_a_mean_error_that_a_few_patients_decide_says_so():
    deviations = np.random.default_rng(0).normal(size=100)
    assert not cautions.on_readers(MAE, [Figure(3, deviations, 100)], 100, is_exact=False)
    deviations[0] = 15
    assert "much larger errors" in cautions.on_readers(MAE, [Figure(3, deviations, 100)], 100, is_exact=False)
