"""Ratings as people save them, and the guards on a reader study."""

import re

import numpy as np
import pandas as pd
import pytest

from medassay.config.load import load_config
from medassay.errors import InputError
from reader_studies import analysed, findings, reader_tables, result, write
from studies import Study

ARMS = {"baseline": "unaided"}


@pytest.fixture(scope="module")
def tables():
    return reader_tables(arms=("unaided", "aided"), gain=1)[:2]


@pytest.fixture(scope="module")
def clean(tables, tmp_path_factory):
    return analysed(write(Study(tmp_path_factory.mktemp("clean") / "study"), *tables, readers=ARMS))


def by_reader(ratings):
    return ratings.pivot(index=["case_id", "arm"], columns="reader", values="rating").reset_index()


def by_reader_and_arm(ratings):
    headers = ratings.reader + " (" + ratings.arm + ")"
    return ratings.assign(header=headers).pivot(index="case_id", columns="header", values="rating").reset_index()


def untidy(ratings):
    ratings = ratings.sample(frac=1, random_state=0).assign(case_id=lambda rows: rows.case_id.str.upper())
    ratings = ratings.assign(reader=ratings.reader + " ", rating=ratings.rating / 100, comment="seen")
    names = ["Image ID", "Radiologist", "Modality", "Confidence", "Comment"]
    return "Reading sessions\n" + ratings.set_axis(names, axis=1).to_csv(index=False, sep=";", decimal=",")


@pytest.mark.slow
@pytest.mark.parametrize("saved_as", [by_reader, by_reader_and_arm, untidy])
def test_each_way_of_saving_gives_the_clean_results(study, tables, clean, saved_as):
    cases, ratings = tables
    for found, expected in zip(analysed(write(study, cases, saved_as(ratings), readers=ARMS)), clean, strict=True):
        pd.testing.assert_frame_equal(found, expected)


@pytest.mark.slow
@pytest.mark.parametrize("saved_as", [pd.DataFrame.copy, by_reader])
def test_the_ratings_can_list_the_cases_too(study, tables, clean, saved_as):
    cases, ratings = tables
    table = saved_as(ratings).merge(cases)
    pd.testing.assert_frame_equal(analysed(write(study, None, table, readers=ARMS))[1], clean[1])
    table.loc[0, "label"] = 0
    assert "differs between the rows of 1 case" in write(study, None, table, readers=ARMS).refusal()


@pytest.mark.slow
def test_columns_that_may_not_be_readers_are_never_guessed(study, tables, clean):
    cases, ratings = tables
    table = by_reader(ratings).assign(age=60)
    assert analysed(write(study, cases, table, readers=ARMS))[1].equals(clean[1])
    assert findings(study) == {"COLUMNS_NOT_READERS": "Minor"}
    names = ["Abe", "Bo", "Cy", "Dee", "Ed"]
    table.columns = ["case_id", "arm", *names, "age"]
    assert "list those columns in `names`" in write(study, cases, table, readers=ARMS).refusal()
    assert analysed(write(study, cases, table, readers={**ARMS, "names": names}))[1].equals(clean[1])


@pytest.mark.slow
def test_a_scale_orders_ratings_that_are_not_numbers(study, tables):
    cases, ratings = tables
    scale, steps = ["2", "3", "4a", "4b", "5"], ratings.rating.clip(0, 99) // 20
    expected, _ = analysed(write(study, cases, ratings.assign(rating=steps), readers={**ARMS, "threshold": 2}))
    ratings = ratings.assign(rating=np.array(scale)[steps])
    assert "`scale`" in write(study, cases, ratings, readers=ARMS).refusal()
    found, _ = analysed(write(study, cases, ratings, readers={**ARMS, "scale": scale, "threshold": "4A"}))
    assert found.equals(expected)
    own = ratings[:60].rating.isin(scale[2:])
    assert found.estimate["unaided", "r1", "1", "sensitivity"] == own[cases.label == 1].mean()


@pytest.mark.slow
def test_calls_follow_the_positive_class_even_where_it_is_0(study):
    cases, ratings, _ = reader_tables()
    ratings["rating"] = (ratings.rating > 50) * 1
    usual, _ = analysed(write(study, cases, ratings))
    swapped, _ = analysed(write(study, cases, ratings, positive=0))
    assert swapped.estimate["readers", "r1", "0", "sensitivity"] == usual.estimate["readers", "r1", "1", "specificity"]


def test_readers_names_stay_text(study):
    cases, ratings, _ = reader_tables()
    ratings["reader"] = ratings.reader.map({"r1": "007", "r2": "NA", "r3": "=1+1", "r4": "10", "r5": "9"})
    analysed(write(study, cases, ratings))
    lines = (study.results / "s" / "readers" / "performance.csv").read_text().splitlines()
    assert {line.split(",")[1] for line in lines[1:]} == {"007", "NA", "'=1+1", "10", "9", "mean"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "readers", "words"),
    [
        (lambda r: pd.concat([r, r[:1]]), ARMS, "rows 2, 602.*rated the same case more than once"),
        (lambda r: r.rename(columns={"arm": "visit"}), {}, "more than once.*columns: {arm: NAME}"),
        (lambda r: r.replace("img0003", "img9999"), ARMS, "10 ratings are for an unknown case"),
        (lambda r: r.drop(index=7), ARMS, "neither fully crossed nor split-plot: 1 of 600.*'r1'"),
        (lambda r: r.assign(rating=r.rating.mask(r.index == 7)), ARMS, "neither fully crossed"),
        (lambda r: r[(r.reader != "r2") | (r.arm == "aided")], ARMS, "no case was rated by 'r2' in every arm"),
        (lambda r: r[(r.reader < "r3") == (r.arm == "aided")].rename(columns={"arm": "condition"}), ARMS, "every arm"),
        (lambda r: r.assign(reader=r.reader.mask(r.index == 7)), ARMS, "row 9.*names no reader"),
        (lambda r: r.replace("r2", "Mean"), ARMS, "a reader is named 'mean'"),
        (lambda r: r, {}, "nothing says which one.*`baseline`"),
        (lambda r: r, {"baseline": "unaded"}, "Did you mean 'unaided'"),
        (lambda r: r, {**ARMS, "made_reference": "r9"}, "there is no reader 'r9'"),
        (lambda r: r, {**ARMS, "threshold": 500}, "gives every case the same call"),
        (lambda r: r, {**ARMS, "scores": "probability"}, "not from 0 to 1"),
        (lambda r: r, {**ARMS, "scores": "call"}, "cannot be read"),
    ],
)
def test_bad_ratings_are_refused_and_leave_no_numbers(study, tables, damage, readers, words):
    cases, ratings = tables
    assert re.search(words, write(study, cases, damage(ratings), readers=readers).refusal())
    assert result(study, "performance").empty
    assert findings(study) == {"NOT_CHECKED": "Major"}


@pytest.mark.slow
def test_a_missing_rating_can_be_excluded_in_both_arms(study, tables):
    cases, ratings = tables
    readers = {**ARMS, "missing_ratings": "exclude"}
    found, _ = analysed(write(study, cases, ratings.drop(index=7), readers=readers))
    assert findings(study) == {"NOT_FULLY_CROSSED": "Minor"}
    without, _ = analysed(write(study, cases.drop(index=7), ratings[ratings.case_id != "img0007"], readers=ARMS))
    assert found.estimate["aided", "r1", "1", "auroc"] == without.estimate["aided", "r1", "1", "auroc"]


@pytest.mark.slow
def test_a_reader_who_made_the_labels_is_not_compared_with_them(study):
    cases, ratings, _ = reader_tables(readers=6)
    ratings["rating"] = np.where(ratings.reader == "r1", np.tile(cases.label, 6), ratings.rating > 50)
    analysed(write(study, cases, ratings))
    assert findings(study) == {"REFERENCE_FOLLOWS_READERS": "Minor"}
    found, _ = analysed(write(study, cases, ratings, readers={"made_reference": "R1"}))
    assert findings(study) == {"READER_MADE_REFERENCE": "Minor"}
    assert found.equals(analysed(write(study, cases, ratings[ratings.reader != "r1"]))[0])


@pytest.mark.slow
def test_labels_that_are_the_readers_majority_get_a_warning(study):
    cases, ratings, _ = reader_tables()
    ratings["rating"] = (ratings.rating > 50) * 1
    cases["label"] = (ratings.groupby("case_id").rating.mean() > 0.5).to_numpy() * 1
    analysed(write(study, cases, ratings))
    assert findings(study) == {"REFERENCE_FOLLOWS_READERS": "Minor"}


@pytest.mark.slow
@pytest.mark.parametrize(("n_copies", "code"), [(1, "FEW_READERS"), (5, "NO_READER_SPREAD")])
def test_one_reader_or_five_copies_of_one_cannot_meet_a_margin(study, n_copies, code):
    cases, ratings, predictions = reader_tables(readers=1, gain=3)
    ratings = pd.concat(ratings.assign(reader=f"r{number}") for number in range(n_copies))
    _, comparison = analysed(write(study, cases, ratings, predictions, readers={"margin": 0.1}))
    both, these_readers = (comparison.loc["m", "1", "auroc", random] for random in ("both", "cases"))
    assert both.verdict == "not_assessed" and both.note and np.isnan(both.ci_low)
    assert these_readers.ci_low > 0
    assert findings(study) == {code: "Minor", "NOT_SHOWN_AS_GOOD": "Minor"}


@pytest.mark.slow
def test_a_reversed_scale_blocks_and_a_coarse_one_warns(study):
    cases, ratings, predictions = reader_tables()
    ratings["rating"] = np.where(ratings.reader == "r2", 100 - ratings.rating, ratings.rating) // 21
    analysed(write(study, cases, ratings, predictions))
    assert findings(study) == {"READER_BELOW_CHANCE": "Major", "COARSE_RATINGS": "Minor"}


@pytest.mark.slow
def test_labels_may_be_absent_only_where_nothing_needs_them(study):
    cases, ratings, predictions = reader_tables()
    cases = cases.drop(columns="label")
    assert analysed(write(study, cases, ratings))[0].empty
    analysed(write(study, cases, ratings.assign(reader=ratings.reader.mask(ratings.index == 0, "r1."))))
    assert findings(study) == {"NOT_FULLY_CROSSED": "Minor"}
    assert "no label column" in write(study, cases, ratings, readers={"margin": 0.05}).refusal()
    assert "no label column" in write(study, cases, ratings, predictions).refusal()
    assert "there is no column 'truth'" in write(study, cases, ratings, columns={"label": "truth"}).refusal()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"readers": {"margin": 5}}, "every result would meet it"),
        ({"readers": {"threshold": "4a"}}, "this is not a number"),
        ({"readers": {"scores": "grade"}}, "only an ordinal task has grades"),
        ({"readers": {"masks": "readers/{reader}"}}, "a binary task has no use for this key"),
        ({"unit": "patient", "aggregate": "max"}, "readers are compared case by case"),
    ],
)
def test_a_config_that_cannot_be_meant_is_refused(study, tables, settings, words):
    with pytest.raises(InputError, match=words):
        load_config(write(study, *tables, **settings).config)
