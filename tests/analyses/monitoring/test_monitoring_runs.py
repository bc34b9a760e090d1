"""Monitoring through the rules: its results, its verdicts, and what it remembers between runs."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import scans
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.pipeline import stages, status
from medassay.pipeline.hashes import InputHashes, hash_store
from medassay.pipeline.jobs import plan_jobs
from medassay.pipeline.reruns import Reruns
from monitored_studies import (
    START,
    dated,
    finding,
    fitting,
    logbook,
    monitor,
    result,
    risk_cases,
    without_labels,
    write,
)
from studies import codes, medassay, read_result

HIGH = {"limit": 6}  # no chance signal in these few cases


@pytest.fixture(autouse=True)
def short_simulations(monkeypatch):
    monkeypatch.setattr("medassay.analyses.monitoring.limits.MOST_SIMULATED_CASES", 250_000)
    monkeypatch.setattr("medassay.analyses.monitoring.limits._CASES_FOR_THE_DELAY", 20_000)
    monkeypatch.setattr("medassay.analyses.monitoring.limits._FEWEST_RUNS", 300)
    monkeypatch.setattr("medassay.analyses.monitoring.limits._FEWEST_RUNS_WITH_A_SIGNAL", 30)


def exit_code(study):
    return json.loads((study.results / ".medassay/assessments/s/outcome.json").read_text())["exit_code"]


@pytest.mark.slow
def test_the_cardiac_surgery_reference_runs_as_written(reference, tmp_path):
    folder = reference / "cardiac-surgery"
    done = medassay("run", folder / "config.yaml", "--output-dir", tmp_path)
    assert done.returncode == 1, done.stderr
    expected = {entry["name"]: entry["value"] for entry in json.loads((folder / "expected.json").read_text())["values"]}
    model = tmp_path / "mortality/models/parsonnet"
    charts = pd.read_csv(model / "cusum.csv")
    assert list(charts) == ["case_id", "date", "chart", "value", "limit", "signal"]
    for chart, name, limit in (("more_events", "2_h_4.5", 4.5), ("fewer_events", "0.5_h_4", 4)):
        known, rows = expected[f"monitor.cusum_odds_ratio_{name}"]["all"], charts[charts.chart == chart]
        assert len(rows) == known["n"]
        assert (rows.value.max(), rows.value.iloc[-1]) == pytest.approx((known["max"], known["final"]), abs=1e-6)
        assert rows[rows.value > limit].case_id.iloc[0] == known["first_signal_case"]
    assert charts.signal.equals(charts.value > 4.5)
    gate = fitting("monitoring", read_result(model / "qc/monitoring.json"))
    assert codes(gate)["PERFORMANCE_DRIFT"] == "Major"
    assert gate["monitoring"]["signals"][0]["position"] == 1366
    assert "op3132" not in (tmp_path / "mortality/report.html").read_text()
    assert medassay("verify", tmp_path).returncode == 0


def test_each_period_has_the_numbers_of_its_own_labelled_cases(study):
    cases = risk_cases(12)
    cases = without_labels(cases, (cases.date >= "2024-04") | (cases.index % 10 == 0))
    gate = monitor(study, cases, monitoring=HIGH)
    table = pd.read_csv(study.model_file("monitoring.csv"))
    assert ",".join(table) == "period,target,metric,estimate,ci_low,ci_high,n_cases,n_labelled"
    table = table.set_index(["period", "metric"])
    for period, rows in (("baseline", cases.date < START), ("2024-Q1", cases.date.between(START, "2024-04"))):
        labelled = cases[rows & (cases.label != "")].astype({"label": int})
        auroc = table.loc[period, "auroc"]
        assert auroc.estimate == pytest.approx(roc_auc_score(labelled.label, labelled.score))
        assert auroc.ci_low < auroc.estimate < auroc.ci_high
        assert (auroc.n_cases, auroc.n_labelled) == (rows.sum(), len(labelled))
        assert table.estimate[period, "oe_ratio"] == pytest.approx(labelled.label.sum() / labelled.score.sum())
        assert study.metrics().estimate["test", f"monitoring_period={period}", "1", "auroc"] == auroc.estimate
    assert table.loc["2024-Q2"].estimate.isna().all()
    assert (gate["verdict"], gate["summary"]["verdict"]) == ("not_assessed", "NOT_ASSESSED")
    assert codes(gate) == {"DRIFT_NOT_ASSESSED": "Minor"}
    assert "2024-Q2" in gate["not_checked"]["PERFORMANCE_DRIFT"]


@pytest.mark.slow
def test_twelve_monthly_runs_with_late_labels_and_one_drift(study):
    everything = risk_cases(18, 100, odds=4, since="2024-07-01", seed=1)
    lag = pd.to_timedelta(np.random.default_rng(0).integers(0, 40, len(everything)), "D")
    arrives = (pd.to_datetime(everything.date) + lag).astype(str)
    verdicts, limits = [], set()
    for month in range(1, 13):
        today = str(np.datetime64(START, "M") + month) + "-01"
        cases = without_labels(everything, arrives >= today)[everything.date < today]
        keys = {"period": "month", "run_length": 10_000, "min_labelled": 0.2}
        gate = monitor(study, cases, monitoring=keys, with_report=month in (6, 12))
        monitored = gate["monitoring"]["periods"][-1]
        assert monitored["n_labelled"] == ((cases.date >= START) & (cases.label != "")).sum() < monitored["n_cases"]
        verdicts.append(gate["verdict"])
        limits.add(tuple(chart["limit"] for chart in gate["monitoring"]["charts"]))
        if month == 6:
            assert exit_code(study) == 0
            assert "After results had first been seen" not in study.report()
    assert verdicts[:6] == ["no_signal"] * 6
    assert verdicts[7:] == ["drift"] * 5
    assert len(limits) == 1
    assert [line["kind"] for line in logbook(study)] == ["plan", "signal"]
    (signal,) = gate["monitoring"]["signals"]
    assert "2024-06-01" < signal["since"] < "2024-07-20" and "2024-07-01" <= signal["date"] < "2024-08-15"
    assert exit_code(study) == 1
    assert f"Performance has drifted since about {signal['since']}" in study.report()
    assert signal["case_id"] not in study.report()


@pytest.mark.slow
@pytest.mark.parametrize("since", [START, "2000"])
def test_without_labels_a_shift_warns_and_nothing_passes(study, since):
    cases = risk_cases().assign(scanner=lambda cases: np.where(cases.date < START, "old", "new"))
    cases = without_labels(
        cases.assign(score=cases.score.mask(cases.date >= START, cases.score**0.3)), cases.date >= since
    )
    gate = monitor(study, cases, subgroups=["scanner"], with_report=True, paper=since != START)
    assert gate["verdict"] == "not_assessed"
    assert "scanner new in 100% against 0%" in finding(gate, "CASE_MIX_SHIFT")
    assert ("mean score" in finding(gate, "CASE_MIX_SHIFT")) == (since == START)
    assert exit_code(study) == (0 if since == START else 1)
    assert (
        "It is not known whether the model still works" if since == START else "Not assessed: no case"
    ) in study.report()
    assert ("no check for data leakage was made" in study.report()) == (since != START)
    assert "Not assessed." in study.report().partition("Is it still working?")[2][:400]
    assert pd.read_csv(study.model_file("monitoring.csv")).groupby("period").n_cases.first().sum() == len(cases)
    assert not (study.results / "s/monitoring").exists()


@pytest.mark.slow
def test_a_changed_baseline_shows_and_keeps_the_limits_until_a_revision(study):
    cases = risk_cases()
    first = monitor(study, without_labels(cases, cases.index < 40))["monitoring"]["charts"]
    late = monitor(study, cases)
    assert "had 320 labelled cases, and now has 360" in finding(late, "BASELINE_CHANGED")
    assert late["monitoring"]["charts"] == first

    revised = {"revision": "all labels"}
    gate = monitor(study, cases, monitoring=revised)
    assert "BASELINE_CHANGED" not in codes(gate)
    assert "`revision` changed from not set to all labels" in finding(gate, "LIMITS_CHANGED")
    for column, value, words in (("score", 0.5, "predictions"), ("label", str(1 - int(cases.label[0])), "labels")):
        edited = cases.assign(**{column: cases[column].mask(cases.index == 0, value)})
        gate = monitor(study, edited, monitoring=revised)
        assert f"some of its {words} are different" in finding(gate, "BASELINE_CHANGED")
        assert "LIMITS_CHANGED" in codes(gate)


@pytest.mark.slow
def test_a_signal_does_not_vanish_quietly(study):
    cases = risk_cases(odds=5)
    (signal,) = monitor(study, cases, monitoring=HIGH)["monitoring"]["signals"]
    for table, keys in (
        (cases, {"limit": 90}),
        (cases[cases.date < signal["date"]], HIGH),
        (without_labels(cases, cases.date > "2"), HIGH),
    ):
        gate = monitor(study, table, monitoring=keys)
        assert (gate["verdict"], codes(gate)["SIGNAL_WITHDRAWN"]) == ("needs_review", "Major")
        assert signal["date"] in finding(gate, "SIGNAL_WITHDRAWN")
    assert "`limit` changed from 6 to 90" in finding(gate, "LIMITS_CHANGED")

    write(study, cases, models={"renamed": {"predictions": "cases.csv"}}, monitoring={"limit": 90}).assess(
        with_report=True
    )
    assert f"no longer monitored. It had given a signal of drift on {signal['date']}" in study.report()

    path = study.results / "s/monitoring/m.jsonl"
    path.write_text(path.read_text().replace(signal["date"], "2020-01-01"))
    assert codes(monitor(study, cases, monitoring={"limit": 90}))["LOGBOOK_DAMAGED"] == "Major"


@pytest.mark.slow
def test_a_review_restarts_the_chart_and_hides_no_later_signal(study):
    lasting = risk_cases(12, odds=6)
    keys = {**HIGH, "reviewed": {"2024-03-31": "A coil was faulty."}}
    gate = monitor(study, lasting, monitoring=keys)
    assert gate["monitoring"]["signals"][0]["since"] > "2024-03-31"
    assert "A coil was faulty." in finding(gate, "SIGNAL_REVIEWED")
    assert (
        monitor(study, lasting, monitoring={**HIGH, "reviewed": {"2025-01-01": "Fine."}})["verdict"] == "not_assessed"
    )

    (study.results / "s/monitoring/m.jsonl").unlink()
    assert codes(monitor(study, lasting, monitoring=keys))["LOGBOOK_DAMAGED"] == "Major"
    shutil.rmtree(study.results)
    repaired = lasting.assign(label=lasting.label.mask(lasting.date > "2024-03-31", risk_cases(12).label))
    gate = monitor(study, repaired, monitoring=keys, with_report=True)
    assert (gate["verdict"], exit_code(study)) == ("no_signal", 0)
    assert "No new signal of drift" in study.report()


@pytest.mark.slow
@pytest.mark.parametrize(("later_odds", "cause"), [(1, "baseline"), (6, "baseline_and_change")])
def test_miscalibration_from_the_start_is_told_from_a_change(study, later_odds, cause):
    cases = risk_cases(odds=later_odds)
    gate = monitor(study, cases.assign(score=cases.score / (4 - 3 * cases.score)), monitoring=HIGH)
    assert [signal["cause"] for signal in gate["monitoring"]["signals"]] == [cause]
    assert gate["monitoring"]["miscalibrated_in_baseline"][0]["odds_ratio"] == pytest.approx(4, rel=0.3)
    assert ("no evidence of a change" in finding(gate, "PERFORMANCE_DRIFT")) == (cause == "baseline")


@pytest.mark.slow
def test_a_model_that_stops_ranking_is_flagged_though_its_average_risk_is_right(study):
    cases = risk_cases(per_month=100)
    later = cases.date >= START
    cases.loc[later, "score"] = np.random.default_rng(0).permutation(cases.score[later])
    gate = monitor(study, cases, monitoring={"limit": 30}, with_report=True)
    assert "AUROC was clearly worse" in finding(gate, "HEADLINE_WORSE")
    assert "Doubtful: the main result was clearly worse" in study.report()
    assert "No signal of drift" not in study.report()


def test_one_label_in_a_new_period_does_not_vouch_for_the_unlabelled_months_before_it(study):
    cases = risk_cases(12, 30)
    cases = cases[(cases.date < "2024-06") | (cases.index == len(cases) - 1)]
    cases = without_labels(cases, cases.date.between("2024-04", "2024-06"))
    gate = monitor(study, cases, monitoring={"period": "month", **HIGH})
    assert gate["verdict"] == "not_assessed"
    assert "only 31 of 91 cases in 2024-03 and later" in finding(gate, "DRIFT_NOT_ASSESSED")


@pytest.mark.slow
def test_nothing_reads_as_a_pass_while_labels_are_awaited_even_beside_a_release_and_sites(study):
    cases = risk_cases(per_month=40)
    is_new = cases.date >= "2024-03"
    cases = without_labels(cases, is_new).assign(
        site=np.where(is_new, "Newtown", np.array(["A", "B"])[cases.index % 2])
    )
    models = {name: {"predictions": "cases.csv"} for name in ("old", "m")}
    release = {"baseline": "old", "metric": "auroc", "margin": 0.1, "enforce": True}
    keys = {"period": "month", **HIGH}
    monitor(study, cases, models=models, release=release, pool_sites="site", monitoring=keys, with_report=True)
    assert status.conclude(study.results, status.read_outcomes(study.results, ["s"])) == 0

    title = "It is not known whether the model still works"
    assert study.status()["summaries"]["s"]["title"] == title
    assert "This is not a pass." in study.status()["not_assessed"]["s"]
    terminal = status.summary(study.results).splitlines()
    assert terminal[0].startswith(f"not assessed s: {title}.")
    assert terminal[-4].startswith(f"s: {title}.")
    assert "<strong>Not assessed: s</strong>" in (study.results / "index.html").read_text()

    assert "Not pooled: Newtown (none of its cases has a label yet)" in study.model_file("sites.csv").read_text()
    sent = read_result(study.results / "s/site_summary.json")["models"]["m"]["sites"]
    assert [site["name"] for site in sent] == ["A", "B", "Newtown"]


def test_a_changed_logbook_is_a_reason_to_run_again(study):
    def is_outdated():
        config = load_config(study.config)
        hashes = InputHashes(hash_store(config.output_dir, config.output_dir))
        jobs = plan_jobs(config, Reruns(config.output_dir, hashes))
        return next(job.is_outdated for job in jobs if job.stage is stages.MONITORING)

    monitor(study, risk_cases(per_month=10), monitoring=HIGH)
    path = study.results / "s/monitoring/m.jsonl"
    intact = path.read_text()
    assert not is_outdated()
    path.unlink()
    assert is_outdated()
    path.write_text(intact.replace("2024-01-01", "2024-02-01"))
    assert is_outdated()
    assert study.assess() == []
    assert (result(study)["verdict"], is_outdated()) == ("needs_review", False)
    path.write_text(intact)
    assert is_outdated()


@pytest.mark.slow
def test_labels_that_follow_the_score_are_shown(study):
    cases = risk_cases()
    gate = monitor(study, without_labels(cases, (cases.date >= START) & (cases.score < 0.2)), monitoring=HIGH)
    assert "mean score" in finding(gate, "SELECTIVE_LABELS")
    assert "CASE_MIX_SHIFT" not in codes(gate)


@pytest.mark.slow
def test_dates_as_people_save_them_and_any_order_of_rows_give_the_same_charts(study):
    cases = risk_cases().assign(case_id=lambda cases: "c" + cases.index.astype(str))
    monitor(study, cases, monitoring=HIGH)
    clean = study.model_file("cusum.csv").read_text()
    in_order = cases[cases.date >= START].sort_values("date", kind="stable").case_id.tolist()
    assert pd.read_csv(study.model_file("cusum.csv")).query("chart == 'more_events'").case_id.tolist() == in_order
    for form in ("%d.%m.%Y", "%m/%d/%Y 08:15", "%Y%m%d"):
        saved = cases.assign(date=pd.to_datetime(cases.date).dt.strftime(form)).sample(frac=1, random_state=0)
        assert codes(monitor(study, saved, monitoring=HIGH)) == {}
        assert study.model_file("cusum.csv").read_text() == clean


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shift", "spread", "charts"), [(0, 1, set()), (1.3, 1, {"higher_bias"}), (0, 3, {"larger_error"})]
)
def test_a_regression_has_charts_of_its_error_and_its_bias(study, shift, spread, charts):
    cases, rng = dated(9, 30)
    later, truth = cases.date >= START, rng.normal(50, 10, len(cases))
    errors = rng.normal(size=len(cases)) * np.where(later, spread, 1) + shift * later
    cases = without_labels(cases.assign(label=truth, score=truth + errors), cases.index % 9 == 0)
    gate = monitor(
        study, cases, task="regression", monitoring={"run_length": 5000}, with_report=bool(shift), paper=True
    )
    found = {signal["chart"] for signal in gate["monitoring"]["signals"]}
    assert found >= charts and bool(found) == bool(charts) and not (shift and "lower_bias" in found)
    assert gate["monitoring"]["periods"][-1]["mean_score"] == pytest.approx(cases.score[later].mean())
    if shift:
        paper = study.results / "s/paper"
        assert "by period" in (paper / "tables.tex").read_text()
        assert "Page1954" in (paper / "references.bib").read_text()
        assert (paper / "figures/cusum-chart-of-m.pdf").exists()


@pytest.mark.slow
def test_masks_that_get_worse_signal_and_a_missing_reference_is_counted(study):
    cases, rng = dated(9, 6)
    cases["case_id"] = [f"c{number}" for number in range(len(cases))]
    study.save("cases.csv", cases)
    shifts = rng.integers(0, 3, len(cases)) + 4 * (cases.date >= START)
    masks = [np.roll(scans.square(), shift, 0) for shift in shifts]
    scans.write(study, [scans.square()] * 52, masks, monitoring={"start": START, "run_length": 2000})
    assert study.assess(with_report=True) == []
    gate = result(study)
    assert [signal["chart"] for signal in gate["monitoring"]["signals"]] == ["larger_error"]
    assert gate["monitoring"]["periods"][-1] == {
        "period": "monitored",
        "n_cases": 18,
        "n_labelled": 16,
        "mean_score": None,
    }

    for path in (study.folder / "ref").iterdir():
        path.unlink()
    misnamed = scans.save(study.folder / "ref/misnamed.npy", scans.square())
    assert "named for no known case" in study.refusal()
    misnamed.unlink()
    assert study.assess() == []
    assert codes(result(study))["DRIFT_NOT_ASSESSED"] == "Major"


@pytest.mark.slow
@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_several_classes_have_charts_of_their_own(study, task):
    cases, rng = dated(9, 60)
    risks = rng.dirichlet([2, 2, 2], len(cases))
    truth = (rng.random((len(cases), 1)) > risks.cumsum(axis=1)).sum(axis=1)
    truth[(cases.date >= START) & (rng.random(len(cases)) < 0.4)] = 2
    cases[["prob_a", "prob_b", "prob_c"]] = risks
    if task == "multiclass":
        cases = without_labels(cases.assign(label=np.array(list("abc"))[truth]), cases.index % 9 == 0)
    else:
        cases[["a", "b", "c"]] = np.where((cases.index % 9 == 0)[:, None], np.nan, np.eye(3)[truth])
    gate = monitor(study, cases, task=task, classes=list("abc"), with_report=task == "multiclass")
    assert ("more_events", "c") in {(signal["chart"], signal["target"]) for signal in gate["monitoring"]["signals"]}
    assert [chart["run_length"] for chart in gate["monitoring"]["charts"]] == [900] * 6
    assert pd.read_csv(study.model_file("cusum.csv")).groupby(["target", "chart"]).size().tolist() == [160] * 6
    assert gate["not_checked"] == {}


@pytest.mark.slow
def test_a_model_that_gives_only_calls_has_a_chart_of_wrong_ones(study):
    cases, rng = dated(9, 40)
    truth, is_wrong = rng.random(len(cases)) < 0.4, rng.random(len(cases)) < np.where(cases.date < START, 0.1, 0.4)
    gate = monitor(study, cases.assign(label=truth * 1, score=(truth ^ is_wrong) * 1), model={"scores": "call"})
    assert [signal["chart"] for signal in gate["monitoring"]["signals"]] == ["wrong_calls"]


@pytest.mark.slow
def test_a_patient_is_charted_once_a_day_and_waits_for_every_label(study):
    visits = risk_cases(per_month=20)
    cases = pd.concat([visits, visits.assign(case_id=visits.case_id + "b")], ignore_index=True)
    gate = monitor(study, without_labels(cases, cases.index == len(cases) - 1), unit="patient", aggregate="mean")
    assert gate["monitoring"]["periods"][-1]["n_labelled"] == 118
    assert gate["monitoring"]["charts"][0]["n_cases"] == 59


@pytest.mark.slow
def test_a_release_criterion_can_name_a_period_and_the_design_points_at_the_evidence(study):
    cases = risk_cases()
    models = {name: {"predictions": "cases.csv"} for name in ("old", "m")}
    release = {"baseline": "old", "metric": "auroc", "margin": 0.1, "subgroup": "monitoring_period=2024-Q1"}
    design = {"monitoring": {"withdrawal_trigger": "any signal"}}
    monitor(study, cases, models=models, release=release, design=design, monitoring=HIGH, with_report=True)
    (criterion,) = read_result(study.results / "s/release.json")["candidates"]["m"]["criteria"]
    assert (criterion["subgroup"], criterion["difference"]) == ("monitoring_period=2024-Q1", 0)
    (row,) = [line for line in study.report("results.md").splitlines() if "Monitoring after deployment" in line]
    assert "any signal" in row and "No signal of drift up to 2024-03" in row


def test_a_baseline_of_few_patients_is_not_fixed(study):
    gate = monitor(study, risk_cases(per_month=3))
    assert (gate["verdict"], gate["monitoring"]["fixed"]) == ("not_assessed", None)


@pytest.mark.parametrize(
    ("change", "settings", "words"),
    [
        (lambda cases: cases.drop(columns="date"), {}, "date"),
        (lambda cases: cases.assign(date=cases.date.mask(cases.index == 3, "")), {}, "1 case has no date"),
        (lambda cases: cases.assign(date="01/02/2024"), {}, "date_format"),
        (
            lambda cases: without_labels(cases, cases.index == 3),
            {"unsure_labels": {"blank": "negative"}},
            "not arrived",
        ),
        (lambda cases: cases.assign(label=cases.label.mask(cases.index == 3, "#REF!")), {}, "row 5"),
    ],
)
def test_cases_that_cannot_be_monitored_are_refused(study, change, settings, words):
    assert words in write(study, change(risk_cases(per_month=5)), **settings).refusal()
    assert result(study)["verdict"] == "not_assessed"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"monitoring": {"start": "01/02/2024"}}, "year first"),
        ({"monitoring": {"start": "2024-02-30"}}, "no such day"),
        ({"monitoring": {"reviewed": {"2204-03-31": "Repaired."}}}, "in the future"),
        ({"monitoring": {"shift": 2}}, "`odds_ratio`"),
        ({"model": {"scores": "score"}}, "only rank"),
        ({"task": "survival"}, "event by the horizon"),
        ({"folds": "fold"}, "one fixed model"),
        ({"evaluate_on": ["test", "live"]}, "one series"),
    ],
)
def test_a_config_that_cannot_be_monitored_is_refused(study, settings, words):
    with pytest.raises(InputError, match=words):
        load_config(write(study, None, **settings).config)


@pytest.mark.slow
def test_logits_in_arrays_without_ids_beside_a_tuning_split(study):
    cases = risk_cases(odds=5).assign(split=lambda cases: np.where(cases.index % 5, "test", "val"))
    for split, rows in cases.groupby("split"):
        np.save(study.folder / f"{split}.npy", np.log(rows.score / (1 - rows.score)))
    table = without_labels(cases, (cases.split == "test") & (cases.index % 7 == 0)).drop(columns="score")
    model = {"predictions": {"val": "val.npy", "test": "test.npy"}, "scores": "logit"}
    gate = monitor(study, table, model=model, threshold="youden", split_source=None, split_seed=1, monitoring=HIGH)
    assert gate["verdict"] == "drift"
    monitored = cases[(cases.split == "test") & (cases.date >= START)]
    assert gate["monitoring"]["periods"][-1]["mean_score"] == pytest.approx(monitored.score.mean())
