"""What is read, what is refused, and what is never turned round without a word."""

import numpy as np
import pandas as pd
import pytest

from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.formats.write import read_json
from survival_studies import follow_up, plain_c, plain_metrics, risk_by, survival_tables

CASES, PREDICTIONS = survival_tables(120)
TIMES, EVENTS, HAZARD = follow_up(120)
C_INDEX = plain_c(TIMES, EVENTS, HAZARD)
BY_HORIZON = pd.DataFrame({"case_id": CASES.case_id, "a": risk_by(1.5, HAZARD**0.5 / 3), "b": risk_by(5, HAZARD)})


def write(study, cases=CASES, predictions=PREDICTIONS, **settings):
    return study.write(cases, predictions, **{"task": "survival", "horizon": 5, "resamples": 30, **settings})


def overall(study):
    return study.measure().loc["test", "all", "all"]


def warnings_of(study):
    """The codes of those that any step recorded."""
    codes = set()
    for path in study.results.rglob("*.json"):
        content = read_json(path)
        for record in (content, content.get("content") or {}):
            codes |= {warning["code"] for warning in record.get("warnings", ()) if "code" in warning}
    return codes


def with_cell(table, column, row, value):
    changed = table.astype({column: object})
    changed.loc[row, column] = value
    return changed


@pytest.mark.parametrize(
    ("cases", "settings", "expected"),
    [
        (with_cell(CASES, "time", 7, -0.5), {}, "row 9, column 'time': 1 time is negative: '-0.5'"),
        (with_cell(CASES, "time", 7, ""), {}, "row 9, column 'time': 1 cell holds no finite number"),
        (with_cell(CASES, "event", 3, 2), {}, "row 5, column 'event': 1 cell is neither 0 nor 1: '2'"),
        (CASES.assign(event=CASES.event + 1), {}, "competing risks are not supported"),
        (with_cell(CASES, "event", 3, ""), {}, "row 5, column 'event': 1 cell is neither 0 nor 1"),
        (CASES.assign(event=0), {}, "no case of the test set has an observed event"),
        (CASES, {"horizon": [5, 60]}, f"row {TIMES.argmax() + 2}, column 'time': nobody in the test set was followed"),
        (CASES.assign(time=TIMES.clip(0, 5)), {}, "If follow-up was cut at the horizon"),
        (CASES.rename(columns={"event": "censorship"}), {}, "set `columns: {censored: censorship}`"),
        (CASES, {"columns": {"time": "pfs_time"}}, "there is no column 'pfs_time'"),
        (CASES.drop(columns="time"), {}, "no time column was found"),
        (
            with_cell(CASES, "patient_id", 1, "P0000"),
            {"unit": "patient", "aggregate": "max"},
            "rows 2, 3: 1 patient has",
        ),
        (CASES, {"horizon": [2, 5]}, "no column holds the risk by time 2"),
        (CASES, {"columns": {"score": "risk_5y"}}, "there is no column 'risk_5y'"),
    ],
)
def test_a_refusal_names_the_place_and_the_cause(study, cases, settings, expected):
    assert expected in write(study, cases, **settings).refusal()


def test_a_linear_predictor_is_no_probability(study):
    refusal = write(study, predictions=PREDICTIONS.assign(score=np.log(HAZARD))).refusal()
    assert "probabilities must lie from 0 to 1" in refusal
    assert "`scores: score`" in refusal


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"horizon": None}, "the key 'horizon' is missing"),
        ({"horizon": 0}, "horizon"),
        ({"model": {"scores": "logit"}}, "scores"),
        ({"model": {"cut_points": [20, 50]}}, "Write 20% as 0.2"),
        ({"model": {"cut_points": [0.5, 0.2]}}, "not in increasing order"),
        ({"columns": {"event": "a", "censored": "b"}}, "Name only one of the two"),
    ],
)
def test_a_config_is_refused(study, settings, expected):
    with pytest.raises(InputError, match=expected):
        load_config(write(study, **settings).config)


def test_a_censoring_flag_is_turned_round_only_when_the_config_says_so(study):
    cases = CASES.drop(columns="event").assign(censorship=1 - CASES.event)
    write(study, cases, columns={"censored": "censorship"})
    assert overall(study).estimate["c_index"] == pytest.approx(C_INDEX)
    assert "EVENT_LOOKS_LIKE_CENSORING" not in warnings_of(study)

    write(study, cases, columns={"event": "censorship"})
    assert overall(study).estimate["c_index"] == pytest.approx(plain_c(TIMES, ~EVENTS, HAZARD))
    assert "EVENT_LOOKS_LIKE_CENSORING" in warnings_of(study)


def test_probabilities_of_surviving_are_not_flipped_but_warned_of(study):
    surviving = pd.DataFrame({"case_id": CASES.case_id, **{f"surv_{t}": 1 - risk_by(t, HAZARD) for t in (2, 5)}})
    write(study, predictions=surviving, horizon=[2, 5], columns={"score": "surv_{horizon}"})
    assert overall(study).estimate["c_index"] == pytest.approx(1 - C_INDEX)
    assert {"C_BELOW_CHANCE", "SCORE_LOOKS_LIKE_SURVIVAL", "RISKS_FALL_WITH_TIME"} <= warnings_of(study)


@pytest.mark.parametrize(("name", "is_doubted"), [("risk_3y", True), ("risk_60m", False), ("risk_4.99y", False)])
def test_a_column_that_is_named_for_another_horizon_is_warned_of(study, name, is_doubted):
    write(study, predictions=PREDICTIONS.rename(columns={"score": name}), columns={"score": name}, units="years")
    study.measure()
    assert ("RISK_OF_ANOTHER_HORIZON" in warnings_of(study)) == is_doubted


@pytest.mark.parametrize("form", ["usual names", "pattern", "array"])
def test_each_horizon_has_its_own_risks(study, form):
    names = {"a": "p1.5y", "b": "p5y"} if form == "pattern" else {"a": "Risk_1.5", "b": "risk_5y"}
    table = BY_HORIZON.rename(columns=names).assign(risk_15=0.5).iloc[::-1, ::-1]
    np.save(study.folder / "m.npy", BY_HORIZON[["a", "b"]].to_numpy())
    settings = {"pattern": {"columns": {"score": "p{horizon}y"}}, "array": {"model": {"predictions": "m.npy"}}}
    found = overall(write(study, predictions=table, horizon=[5, 1.5], **settings.get(form, {}))).estimate
    assert found["c_index"] == pytest.approx(C_INDEX)
    for horizon, column in ((1.5, "a"), (5, "b")):
        for name, value in plain_metrics(TIMES, EVENTS, BY_HORIZON[column].to_numpy(), horizon).items():
            assert found[f"{name}@{horizon}"] == pytest.approx(value)


def test_a_table_as_a_spreadsheet_saves_it(study):
    cases = CASES.assign(event=np.where(EVENTS, "TRUE", "FALSE")).rename(columns={"time": "Survival Time"})
    write(study, cases.rename(columns={"event": "Status"}).iloc[::-1].to_csv(index=False, sep=";", decimal=","))
    assert overall(study).estimate["c_index"] == pytest.approx(C_INDEX)


def test_a_bare_score_gives_discrimination_and_says_why_it_gives_no_more(study):
    write(study, predictions=PREDICTIONS.assign(score=np.log(HAZARD)), model={"scores": "score"}, horizon=[0.1, 5])
    found = overall(study)
    assert found.estimate["auroc@5"] == pytest.approx(plain_metrics(TIMES, EVENTS, HAZARD, 5)["auroc"])
    for name in ("brier@5", "oe_ratio@5", "calibration_slope@5"):
        assert np.isnan(found.estimate[name])
        assert "only rank" in found.note[name]
    assert "FEW_EVENTS_BY_HORIZON" in warnings_of(study)
