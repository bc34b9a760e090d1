"""Whole assessments: patients, subgroups, risk groups, releases, the gate and the report."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

import medassay
from medassay.cli import main
from studies import CHECKOUT, Study, codes, read_result
from survival_studies import follow_up, plain_c, plain_event_free, plain_metrics, risk_by, survival_tables

CASES, PREDICTIONS = survival_tables()
TIMES, EVENTS, HAZARD = follow_up()
RISKS = risk_by(5, HAZARD)


def write(study, cases=CASES, predictions=PREDICTIONS, **settings):
    return study.write(cases, predictions, **{"task": "survival", "horizon": 5, **settings})


def per_case(study):
    return pd.read_csv(study.model_file("per_case.csv"))


def test_risks_that_are_far_too_high_do_not_replace_risks_that_are_too_low(study):
    cases, predictions = survival_tables(400)
    hazard = follow_up(400)[2] / 3
    cases = cases.assign(event=cases.event * (np.arange(400) % 3 == 0))  # few events, so that risks can be far too high
    hazards = {"old": hazard / 2.5, "m": hazard * 25}
    models = {
        name: {"predictions": study.save(f"{name}.csv", predictions.assign(score=risk_by(5, own).round(4)))}
        for name, own in hazards.items()
    }
    release = {"baseline": "old", "metric": "oe_ratio@5", "margin": 0.05}
    found = write(study, cases, None, models=models, release=release).measure().estimate["test", "all", "all"]
    assert found["oe_ratio_distance@5"] == pytest.approx(-np.log(found["oe_ratio@5"]))
    assert read_result(study.results / "s" / "release.json")["candidates"]["m"]["verdict"] != "replace"
    assert study.assess(with_report=True) == []
    assert "a risk of exactly 0 or 1" in study.report("results.md").partition("\n## ")[0]


def test_a_subgroup_has_its_own_censoring_and_may_not_reach_the_horizon(study):
    site = np.where(TIMES < 2, "brief", CASES.site)
    found = write(study, CASES.assign(site=site), subgroups=["site"]).measure().loc["test"]
    north = site == "north"
    for name, value in plain_metrics(TIMES[north], EVENTS[north], RISKS[north], 5).items():
        assert found.estimate["site=north", "all", f"{name}@5"] == pytest.approx(value)
    assert found.n_events["site=north", "all", "auroc@5"] == (EVENTS & (TIMES <= 5))[north].sum()
    brief = found.loc["site=brief", "all"]
    assert brief.estimate.dropna().index.tolist() == ["c_index"]
    assert brief.note["brier@5"] == "Undefined: nobody was followed beyond the horizon."


def test_listing_each_patient_three_times_does_not_narrow_the_interval(study):
    once = write(study).measure().loc["test", "all", "all"]
    cases, predictions = (
        pd.concat([table.assign(case_id=table.case_id + copy) for copy in "abc"]) for table in (CASES, PREDICTIONS)
    )
    thrice = write(study, cases, predictions).measure().loc["test", "all", "all"]
    names, columns = ["c_index", "uno_c@5", "auroc@5", "brier@5", "oe_ratio@5"], ["estimate", "ci_low", "ci_high"]
    np.testing.assert_allclose(thrice.loc[names, columns], once.loc[names, columns])


def test_a_patients_slides_are_combined(study):
    other = np.random.default_rng(1).random(100)
    cases = pd.concat([CASES, CASES[:100].assign(case_id=CASES.case_id + "b")])
    predictions = pd.DataFrame({"case_id": cases.case_id, "score": [*RISKS, *other]})
    found = write(study, cases, predictions, unit="patient", aggregate="mean").measure().loc["test", "all", "all"]
    means = np.r_[(RISKS[:100] + other) / 2, RISKS[100:]]
    highest = np.r_[np.maximum(RISKS[:100], other), RISKS[100:]]
    assert found.estimate["brier@5"] == pytest.approx(plain_metrics(TIMES, EVENTS, means, 5)["brier"])
    assert found.estimate["c_index@patient_max"] == pytest.approx(plain_c(TIMES, EVENTS, highest))
    assert found.loc["c_index", ["n_patients", "n_cases", "n_events"]].tolist() == [300, 400, EVENTS.sum()]
    assert per_case(study).groupby("patient_id").model_risk_group.nunique().max() == 1


def test_risk_groups_do_not_depend_on_the_outcomes(study):
    found = write(study).measure()
    groups = per_case(study).model_risk_group
    assert groups.tolist() == pd.qcut(RISKS, 3, labels=["low", "medium", "high"]).tolist()
    low = (groups == "low").to_numpy()
    observed = found.estimate["test", "model_risk_group=low", "all", "observed_risk@5"]
    assert observed == pytest.approx(1 - plain_event_free(TIMES[low], EVENTS[low], 5))

    write(study, CASES.assign(time=TIMES[::-1], event=1 - CASES.event)).measure()
    assert per_case(study).model_risk_group.equals(groups)


@pytest.mark.parametrize("source", ["stated", "tuning"])
def test_cut_points_can_be_fixed_outside_the_test_set(study, source):
    cases = CASES.assign(split=np.where(np.arange(300) < 100, "val", "test"))
    settings = (
        {"risk_groups": 2, "risk_groups_from": "tuning"} if source == "tuning" else {"model": {"cut_points": 0.2}}
    )
    write(study, cases, **settings).measure()
    rows = per_case(study).query("cohort == 'test'")
    cut = np.sort(RISKS[:100])[50] if source == "tuning" else 0.2
    assert (rows.model_risk_group == "high").tolist() == (RISKS[100:] >= cut).tolist()


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """A noisy baseline, the true risks, risks that rank as well but are far too high, and a useless model."""
    study, rng = Study(tmp_path_factory.mktemp("releases") / "study"), np.random.default_rng(1)
    cases, predictions = survival_tables(600)
    hazard = follow_up(600)[2]
    noisy = hazard**0.6 * 0.12**0.4 * np.exp(rng.normal(0, 0.7, 600))
    hazards = {"old": noisy, "too_high": 8 * hazard, "useless": rng.permutation(hazard), "true": hazard}
    for name, own in hazards.items():
        study.save(f"{name}.csv", predictions.assign(score=risk_by(5, own)))
    criteria = [{"metric": "brier@5", "margin": 0.02}, {"metric": "oe_ratio@5", "margin": 0.25}]
    write(
        study,
        cases,
        units="years",
        outcome="relapse",
        models={name: {"predictions": f"{name}.csv"} for name in hazards},
        release={"baseline": "old", "margin": 0.02, "criteria": [*criteria, {"metric": "uno_c@5", "margin": 0.02}]},
        resamples=200,
    )
    assert study.assess() == []
    return study


@pytest.mark.slow
def test_a_release_is_judged_in_each_metrics_direction(releases):
    candidates = read_result(releases.results / "s" / "release.json")["candidates"]
    verdicts = {name: [row["verdict"] for row in entry["criteria"]] for name, entry in candidates.items()}
    assert verdicts["true"] == ["replace"] * 4
    assert verdicts["too_high"] == ["replace", "keep", "keep", "replace"]
    assert verdicts["useless"][:2] == ["keep", "keep"]


def test_the_manifest_lists_what_was_computed(study):
    write(study).measure()
    listed = read_result(study.model_file("metrics_manifest.json"))["metrics"]
    assert set(listed) == {"c_index", "uno_c", "auroc", "brier", "scaled_brier", "oe_ratio", "calibration_slope"}
    assert codes(read_result(study.model_file("qc/metric_reporting.json"))) == {}

    write(study, horizon=None, model={"scores": "score"}).measure()
    gate = read_result(study.model_file("qc/metric_reporting.json"))
    assert codes(gate) == {"HARRELL_C_ONLY": "Minor", "SURVIVAL_CALIBRATION_MISSING": "Minor"}


@pytest.mark.slow
def test_the_report_and_the_papers_files(study):
    study.save("ranks.csv", PREDICTIONS.assign(score=1))
    models = {"constant": {"predictions": "ranks.csv", "scores": "score"}, "m": {"predictions": "m.csv"}}
    write(study, models=models, units="years", outcome="relapse", paper=True, subgroups=["site"])
    assert study.assess(with_report=True) == []
    report, paper = study.report("results.md"), study.results / "s" / "paper"
    for expected in (
        f"{plain_c(TIMES, EVENTS, RISKS):.3f}",
        "Kaplan-Meier curves for relapse",
        f"observed in {EVENTS.sum()} of 300",
        "Calibration was not assessed for constant",
        "All scores of constant were equal",
        "competing risks",
        "Are the predicted risks right at 5 years?",
        f"m predicted a risk of {RISKS.mean():.1%} on average",
    ):
        assert expected in report
    assert "Other metrics" not in report
    assert "P0001" not in study.report()
    assert "anew in each bootstrap resample" in (paper / "methods.md").read_text()
    assert "@article{Uno2011" in (paper / "references.bib").read_text()
    assert f"Event observed & {EVENTS.sum()}" in (paper / "tables.tex").read_text()
    for name in ("kaplan-meier-curves-by-risk-group-for-m", "calibration-curve-at-5-years"):
        assert (paper / "figures" / f"{name}.pdf").stat().st_size


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        (["accuracy", "brier"], {"SURVIVAL_METRIC_MISSING": "Major"}),
        (["concordance index"], {"HARRELL_C_ONLY": "Minor", "SURVIVAL_CALIBRATION_MISSING": "Minor"}),
        (["c_index", "time-dependent AUC", "oe_ratio"], {}),
    ],
)
def test_the_gate_on_a_manifest(tmp_path, metrics, expected):
    (tmp_path / "m.json").write_text(json.dumps({"task": "survival", "metrics": metrics, "ci_reported": True}))
    assert codes(medassay.gate_metrics(tmp_path / "m.json")) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The C-index was 0.71 (95% CI 0.66 to 0.75), Uno's C was 0.69 and the O/E ratio 1.02.", set()),
        ("The C statistic was 0.71 (95% CI 0.66 to 0.75) and the Brier score 0.18.", {"HARRELL_C_ONLY"}),
        ("The groups differed (HR 2.1, 95% CI 1.4 to 3.0). No C-index was computed.", {"SURVIVAL_METRIC_MISSING"}),
    ],
)
def test_the_gate_on_a_text(tmp_path, text, expected):
    (tmp_path / "paper.md").write_text(text)
    found = set(codes(medassay.gate_results_text(tmp_path / "paper.md", task="survival")))
    assert found - {"SURVIVAL_CALIBRATION_MISSING"} == expected
    assert ("SURVIVAL_CALIBRATION_MISSING" in found) == ("HR" in text)


@pytest.mark.slow
def test_the_template_and_the_manuals_config_read_the_files_that_they_describe(study):
    cases = CASES.assign(split=np.where(np.arange(300) < 100, "train", "test"))
    study.save("cases.csv", cases)
    study.save("predictions.csv", PREDICTIONS)
    assert main(["init", "survival", "--out", str(study.config)]) == 0
    study.config.write_text(study.config.read_text().replace("# split_seed", "split_seed"))
    assert main(["check", str(study.config)]) == 0

    config = (CHECKOUT / "docs" / "survival.md").read_text().split("```yaml\n")[1].partition("```")[0]
    for model in yaml.safe_load(config)["assessments"]["recurrence"]["models"].values():
        study.save(model["predictions"], CASES[["case_id"]].assign(risk_2y=risk_by(2, HAZARD), risk_5y=RISKS))
    study.config.write_text(config)
    assert main(["check", str(study.config)]) == 0


def test_arrays_give_the_pipelines_rows(study):
    rows = write(study).measure().loc["test", "all", "all"]
    found = medassay.survival_metrics(TIMES, EVENTS, RISKS, patients=CASES.patient_id, horizon=5, resamples=100)
    assert {metric for _, metric in found} == set(rows.index)
    for (_, metric), row in found.items():
        expected = rows.loc[metric, ["estimate", "ci_low", "ci_high", "n_events"]].tolist()
        assert [row.estimate, row.ci_low, row.ci_high, row.n_events] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"times": [1, -2, 3]}, "`times`, index 1: a time is negative"),
        ({"events": [1, 0, 2]}, "`events`, index 2: a value is neither 0 nor 1"),
        ({"events": [1, 0]}, "`events`: its shape"),
        ({"scores": [0.1, 7, 0.2]}, "`scores`, index 1: a probability is not between"),
        ({"horizon": 3}, "nobody was followed beyond 3"),
        ({"horizon": None}, "`horizon`: a probability means nothing"),
        ({"horizon": [2, 1]}, "increasing order"),
        ({"horizon": "soon"}, "is not valid"),
        ({"horizon": [1, 2]}, "for 3 cases and 2 horizons"),
    ],
)
def test_bad_arrays_are_refused(changes, expected):
    arguments = {"times": [1, 2, 3], "events": [1, 0, 1], "scores": [0.5, 0.4, 0.1], "horizon": 2} | changes
    with pytest.raises(medassay.InputError, match=expected):
        medassay.survival_metrics(**arguments, patients=range(3))


@pytest.mark.slow
def test_overlapping_folds_keep_each_folds_prediction_of_a_patient(study):
    """Fold 0 holds out the first 200 patients and fold 1 the last 200, whose model is a worse one."""
    noisy = risk_by(5, HAZARD * np.exp(np.random.default_rng(1).normal(size=300)))
    held_out, risks = (np.arange(300) < 200, np.arange(300) >= 100), (RISKS, noisy)
    for fold in (0, 1):
        study.save(f"split{fold}.csv", CASES[["case_id"]].assign(split=np.where(held_out[fold], "test", "train")))
        study.save(f"m{fold}.csv", PREDICTIONS.assign(score=risks[fold])[held_out[fold]])
    settings = {"splits": "split{fold}.csv", "unit": "patient", "aggregate": "max", "risk_groups_from": "tuning"}
    found = write(study, CASES.drop(columns="split"), model={"predictions": "m{fold}.csv"}, **settings).measure()
    by_fold = [plain_c(TIMES[rows], EVENTS[rows], own[rows]) for rows, own in zip(held_out, risks, strict=True)]
    c_index = found.estimate["test", :, "all", "c_index"]
    assert c_index[["fold=0", "fold=1", "fold_mean"]].tolist() == pytest.approx([*by_fold, np.mean(by_fold)])
    pooled = (np.r_[values[:200], values[100:]] for values in (TIMES, EVENTS))
    assert c_index["all"] == pytest.approx(plain_c(*pooled, np.r_[RISKS[:200], noisy[100:]]))
    assert len(per_case(study)) == 400


def test_arrays_that_run_the_wrong_way_are_warned_of():
    with pytest.warns(UserWarning, match="worse than chance"):
        found = medassay.survival_metrics(TIMES, EVENTS, -HAZARD, patients=range(300), scale="score", resamples=50)
    assert found["all", "c_index"].estimate == pytest.approx(1 - plain_c(TIMES, EVENTS, HAZARD))


def test_the_allowance_for_rare_failures_counts_the_events_by_the_criterions_horizon(study):
    study.save("new.csv", PREDICTIONS.assign(score=RISKS + np.random.default_rng(1).normal(0, 0.01, 300)))
    models = {name: {"predictions": f"{name}.csv", "scores": "score"} for name in ("m", "new")}
    write(study, horizon=0.5, models=models, release={"baseline": "m", "metric": "auroc@0.5", "margin": 0.05}).measure()
    (criterion,) = read_result(study.results / "s" / "release.json")["candidates"]["new"]["criteria"]
    assert criterion["allowance"]["n_patients"] == (EVENTS & (TIMES <= 0.5)).sum()
    assert criterion["verdict"] == "inconclusive"
