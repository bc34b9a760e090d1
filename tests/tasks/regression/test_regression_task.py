"""Regression, from its files to its report."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from mapie.regression import SplitConformalRegressor
from sklearn.linear_model import LinearRegression

import medassay
from medassay.analyses.uncertainty.value_intervals import calibrate_margin
from medassay.cli import main
from studies import CHECKOUT, codes, read_result

OVERALL = ("test", "all", "all")


def tables(n=120, seed=0):
    """Bone ages, with one or two radiographs a patient, and predictions for all of them."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(n), rng.integers(1, 3, n))
    cases = pd.DataFrame(
        {
            "case_id": [f"img{i:04d}" for i in range(len(patient))],
            "patient_id": [f"PAT{i:03d}" for i in patient],
            "split": np.array(["train", "val", "test", "test"])[patient % 4],
            "label": rng.uniform(24, 216, len(patient)).round(),
            "sex": np.array(["F", "M", "M"])[patient % 3],
        }
    )
    return cases, pd.DataFrame(
        {"case_id": cases.case_id, "score": (cases.label + rng.normal(0, 6, len(cases))).round(1)}
    )


def write(study, cases, predictions, **settings):
    return study.write(cases, predictions, task="regression", **settings)


def as_written(study, folder, **changes):
    """A reference config with its paths made absolute, so that nothing is written beside it. Returns its values."""
    (settings,) = yaml.safe_load((folder / "config.yaml").read_text())["assessments"].values()
    settings["cases"] = str(folder / settings["cases"])
    for model in settings["models"].values():
        model["predictions"] = str(folder / model["predictions"])
    assert study.write(others={"s": {"split_seed": None, **settings, **changes}}).assess() == []
    return {entry["name"]: entry["value"] for entry in json.loads((folder / "expected.json").read_text())["values"]}


def test_the_published_errors_of_severity_scores(study, reference):
    expected = as_written(study, reference / "ralo")
    for model in ("bsnet", "covidnet_sev"):
        metrics = study.metrics(model=model).estimate
        found, of_model = metrics.loc[OVERALL], f"geographic.{model}"
        published = expected[f"{of_model}.authors_test.mae_and_sd_of_abs_error"][0]
        assert metrics["test", "authors_test=1", "all", "mae"] == pytest.approx(published, abs=0.0051)
        for name in ("mae", "rmse", "r2", "bias"):
            assert found[name] == pytest.approx(expected[f"{of_model}.errors"][name], abs=1e-6)
        assert found.ccc == pytest.approx(expected[f"{of_model}.ccc"]["est"], abs=1e-6)
        assert [found.loa_lower, found.loa_upper] == pytest.approx(
            expected[f"{of_model}.loa_repeated"]["loa"], abs=1e-6
        )
        assert found["mae@patient_mean"] == pytest.approx(expected[f"{of_model}.mae_patient_weighted"], abs=1e-6)
    assert read_result(study.results / "s" / "release.json")["candidates"]["bsnet"]["verdict"] == "replace"


@pytest.mark.parametrize(
    ("changes", "name", "tolerance"),
    [
        ({}, "varies.loa", 1e-6),
        ({"true_value": "constant"}, "constant_2007.sd_and_loa", 1e-5),
        ({"true_value": "constant", "unit": "patient", "aggregate": "mean"}, "constant.loa", 5e-4),
    ],
)
def test_bland_and_altmans_limits(study, reference, changes, name, tolerance):
    expected = as_written(study, reference / "ejection-fraction", **changes)
    found = study.metrics(model="ventriculography").estimate.loc[OVERALL]
    assert [found.loa_lower, found.loa_upper] == pytest.approx(expected[name][-2:], abs=tolerance)


def test_arrays_give_the_pipelines_rows(study):
    cases, predictions = tables()
    rows = write(study, cases, predictions.sample(frac=1, random_state=0), tolerance=[12, 2.5]).measure().loc[OVERALL]
    test = cases[cases.split == "test"].merge(predictions)
    found = medassay.regression_metrics(
        test.label, test.score, patients=test.patient_id, tolerance=[2.5, 12], resamples=100
    )
    assert {metric for _, metric in found} == set(rows.index) - {"mae@case", "mae@patient_mean"}
    for (_, metric), row in found.items():
        assert [row.estimate, row.ci_low, row.ci_high] == pytest.approx(
            rows.loc[metric, ["estimate", "ci_low", "ci_high"]].tolist()
        )
    assert rows.estimate["within@12"] == pytest.approx(((test.score - test.label).abs() <= 12).mean())
    per_case = pd.read_csv(study.model_file("per_case.csv")).query("cohort == 'test'")
    assert per_case.error.tolist() == pytest.approx((test.score - test.label).tolist())
    assert codes(read_result(study.model_file("qc/metric_reporting.json"))) == {}
    assert "limits_of_agreement" in read_result(study.model_file("metrics_manifest.json"))["metrics"]


def test_an_error_equal_to_the_tolerance_is_within_it():
    found = medassay.regression_metrics([7.3, 0.1, 20], [8.3, 1.1, 21.001], patients=range(3), tolerance=1)
    assert found["all", "within@1"].estimate == pytest.approx(2 / 3)


def test_what_a_constant_prediction_leaves_undefined_has_its_reason():
    with pytest.warns(UserWarning, match="bias depends on the value"):
        found = medassay.regression_metrics(range(10), [4.5] * 10, patients=range(10), resamples=50)
    assert found["all", "r2"].estimate == pytest.approx(0)
    for metric in ("pearson", "spearman", "calibration_slope"):
        assert found["all", metric].estimate is None
        assert "all the same" in found["all", metric].note


@pytest.mark.parametrize(
    ("predict", "words"),
    [
        (lambda age, noise: age + 6 * noise, ""),
        (lambda age, noise: (age + 6 * noise) / 12, "other units.* 12.0 times smaller"),
        (lambda age, noise: 2.54 * (age + 6 * noise), "other units.* 2.5 times larger"),
        (lambda age, noise: (age - 120) / 55 + 0.1 * noise, "other units"),
        (lambda age, noise: age * (1 + 0.05 * noise), "error grows as the value rises"),
        (lambda age, noise: 30 + 0.75 * age + 6 * noise, "bias depends on the value.* falls"),
        (lambda age, noise: 240 - age + 6 * noise, "predictions fall as the reference values rise"),
        (lambda age, noise: age, "equals its reference value"),
    ],
)
def test_warnings(predict, words, recwarn):
    rng = np.random.default_rng(0)
    age = rng.uniform(24, 216, 300)
    medassay.regression_metrics(age, predict(age, rng.normal(size=300)), patients=range(300), resamples=100)
    assert [bool(re.search(words, str(warning.message))) for warning in recwarn] == ([True] if words else [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": [1, 2]}, "2 predictions for 3 labels"),
        ({"scores": [1, np.nan, 3]}, "index 1"),
        ({"labels": [[1, 2]] * 3}, "one number per case"),
        ({"tolerance": -1}, "negative"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(medassay.InputError, match=message):
        medassay.regression_metrics(**{"labels": [1, 2, 3], "scores": [1, 2, 4], "patients": range(3), **arguments})


def test_a_value_that_is_no_number_is_refused_unless_its_case_is_not_scored(study):
    cases, predictions = tables(20)
    labels = cases.label.astype(str).mask(cases.split == "train", "")
    assert write(study, cases.assign(label=labels), predictions).assess() == []
    labels[cases.index[cases.split == "test"][0]] = ">200"
    assert re.search(r"cases.csv.*no finite number: '>200'", write(study, cases.assign(label=labels), None).refusal())


def test_a_misspelt_label_column_does_not_fall_back_on_another(study):
    assert "no column 'bone_age'" in write(study, *tables(20), columns={"label": "bone_age"}).refusal()


def test_percent_signs_need_the_units(study):
    cases, predictions = tables(20)
    with_signs = cases.assign(label=cases.label.astype(str) + "%")
    assert 'units: "%"' in write(study, with_signs, predictions).refusal()
    errors = (predictions.score - cases.label)[cases.split == "test"]
    assert write(study, None, None, units="%").measure().estimate[*OVERALL, "bias"] == pytest.approx(errors.mean())


def test_an_array_of_one_column_is_read_and_a_wider_one_refused(study):
    cases, predictions = tables(20)
    np.savez(study.folder / "m.npz", case_id=cases.case_id.to_numpy(str), score=predictions[["score"]].to_numpy())
    found = write(study, cases, None, model={"predictions": "m.npz"}).measure().estimate[*OVERALL, "mae"]
    assert found == pytest.approx((predictions.score - cases.label)[cases.split == "test"].abs().mean())
    np.savez(study.folder / "m.npz", case_id=cases.case_id.to_numpy(str), score=np.ones((len(cases), 2)))
    assert "one number for each case" in study.refusal()


@pytest.mark.parametrize(
    ("metric", "margin", "errors"),
    [
        ("bias", 1, {"old": (3, 1, 2), "better": (0, 1, 2), "worse": (-6, 1, 2), "too_high": (6, 1, 2)}),
        ("calibration_slope", 0.02, {"old": (0, 1.1, 2), "better": (0, 1, 2), "worse": (0, 0.8, 2)}),
        ("loa_lower", 1, {"old": (0, 1, 6), "better": (0, 1, 2), "worse": (0, 1, 12)}),
    ],
)
def test_a_release_asks_for_the_metric_to_be_near_its_ideal(study, metric, margin, errors):
    cases, _ = tables(200)
    noise, models = np.random.default_rng(1).normal(size=len(cases)), {}
    for name, (bias, slope, spread) in errors.items():
        scores = 120 + bias + slope * (cases.label - 120) + spread * noise
        models[name] = {"predictions": study.save(f"{name}.csv", cases[["case_id"]].assign(score=scores))}
    release = {"baseline": "old", "metric": metric, "margin": margin}
    assert write(study, cases, None, models=models, release=release).assess() == []
    candidates = read_result(study.results / "s" / "release.json")["candidates"]
    verdicts = {name: entry["verdict"] for name, entry in candidates.items()}
    assert verdicts == {name: "replace" if name == "better" else "keep" for name in errors if name != "old"}
    assert candidates["better"]["criteria"][0]["metric"] == f"{metric}_distance"


@pytest.mark.parametrize("overlap", [False, True])
def test_folds(study, overlap):
    cases, predictions = tables(60)
    cases = cases.drop(columns="split").assign(fold=cases.patient_id.str[3:].astype(int) % 3)
    errors = {}
    for fold in range(3):
        held_out = (cases.fold != fold) if overlap else (cases.fold == fold)
        of_fold = predictions[held_out].assign(score=predictions.score + fold)
        study.save(f"fold{fold}.csv", of_fold)
        errors[fold] = (of_fold.score - cases.label).dropna()
    models = {name: {"predictions": "fold{fold}.csv"} for name in ("old", "m")}
    release = {"baseline": "old", "metric": "calibration_slope", "margin": 0.1}
    found = write(study, cases.drop(columns="fold"), None, models=models, release=release).measure().estimate["test"]
    biases = [own.mean() for own in errors.values()]
    assert found["all", "all", "mae"] == pytest.approx(pd.concat(errors).abs().mean())
    assert [found[f"fold={fold}", "all", "bias"] for fold in errors] == pytest.approx(biases)
    assert found["fold_mean", "all", "bias"] == pytest.approx(np.mean(biases))
    assert found["fold_sd", "all", "bias"] == pytest.approx(np.std(biases, ddof=1))
    assert found["fold_mean", "all", "bias_distance"] == pytest.approx(np.mean(np.abs(biases)))
    on_the_mean = {**release, "subgroup": "fold_mean"}
    refusal = write(study, cases.drop(columns="fold"), None, models=models, release=on_the_mean).refusal()
    assert "the mean of the folds hides that" in refusal


def test_a_shift_does_not_pass_on_the_limit_that_it_flatters(study):
    cases, predictions = tables(200)
    shifted = study.save("shifted.csv", predictions.assign(score=predictions.score + 6))
    models = {"old": {"predictions": "m.csv"}, "m": {"predictions": shifted}}
    release = {"baseline": "old", "metric": "loa_lower", "margin": 1}
    assert write(study, cases, predictions, models=models, release=release).assess() == []
    assert read_result(study.results / "s" / "release.json")["candidates"]["m"]["verdict"] == "keep"


def test_a_misspelt_score_column_is_not_replaced_by_another(study):
    cases, predictions = tables(20)
    assert "pred_fe" in write(study, cases, predictions.assign(pred_ef=1), columns={"score": "pred_fe"}).refusal()


@pytest.mark.parametrize("n", [8, 9, 10, 11, 19, 20, 57, 99, 200])
@pytest.mark.parametrize("coverage", [0.8, 0.9])
def test_the_conformal_margin_is_the_order_statistic_that_the_methods_name(n, coverage):
    rng = np.random.default_rng(n)
    reference = rng.normal(1e6, 1e5, n)
    errors = rng.normal(0, 1e4, n)
    rank = -(-(n + 1) * round(10 * coverage) // 10)
    expected = np.append(np.sort(abs(errors)), np.inf)[rank - 1]
    assert calibrate_margin(reference, reference + errors, np.arange(n), coverage, 0).value == pytest.approx(expected)


def test_conformal_intervals_are_mapies_and_a_shift_fails_their_coverage(study):
    cases, predictions = tables(400)
    cases = cases.drop_duplicates("patient_id")
    predictions = predictions.loc[cases.index]
    is_val, is_test = cases.split == "val", cases.split == "test"
    predictions.loc[is_test, "score"] += 9
    found = write(study, cases, predictions, uncertainty={"conformal": {"coverage": 0.9}}).measure().loc[OVERALL]

    features = predictions[["score"]].to_numpy()
    mapie = SplitConformalRegressor(LinearRegression().fit([[0], [1]], [0, 1]), 0.9)
    _, ends = mapie.conformalize(features[is_val], cases.label[is_val]).predict_interval(features[is_test])
    per_case = pd.read_csv(study.model_file("per_case_uncertainty.csv"))
    assert per_case[["interval_low", "interval_high"]].to_numpy() == pytest.approx(ends[:, :, 0])
    assert found.estimate.coverage == pytest.approx(
        cases.label[is_test].between(*(ends[:, :, 0] + [-1e-6, 1e-6]).T).mean()
    )
    assert "COVERAGE_BELOW_TARGET" in codes(read_result(study.model_file("qc/uncertainty_reporting.json")))


def test_too_few_calibration_patients_give_no_intervals(study):
    found = write(study, *tables(24), uncertainty={"conformal": {"coverage": 0.9}}).measure().loc[OVERALL]
    assert "needs at least 9" in found.note.interval_margin
    assert "coverage" not in found.index


@pytest.mark.parametrize(
    ("text", "verdicts"),
    [
        ("Predictions correlated strongly with the reference (r = 0.97, 95% CI 0.95 to 0.98).", {"CORRELATION_ONLY"}),
        ("R² was 0.91 (95% CI 0.88 to 0.93). The MAE was not calculated.", {"CORRELATION_ONLY"}),
        ("The concordance correlation was 0.9 (95% CI 0.8 to 0.95).", {"REGRESSION_METRIC_MISSING"}),
        ("Pearson's r was 0.97, and the MAE 4.2 months (95% CI 3.9 to 4.6).", {"NO_LIMITS_OF_AGREEMENT"}),
        ("The bias was -0.4, with 95% limits of agreement of -8.1 to 7.3.", {"CI_MISSING"}),
    ],
)
def test_the_gate_on_a_text(tmp_path, text, verdicts):
    (tmp_path / "paper.md").write_text(text, encoding="utf-8")
    assert set(codes(medassay.gate_results_text(tmp_path / "paper.md", task="regression"))) == verdicts


@pytest.mark.slow
def test_the_manuals_walk_through_ends_in_a_report_and_a_paper(study, monkeypatch):
    page = (CHECKOUT / "docs" / "regression.md").read_text(encoding="utf-8")
    monkeypatch.chdir(study.folder)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    (settings,) = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])["assessments"].values()
    assert study.write(others={"s": {**settings, "paper": True}}).assess(with_report=True) == []
    report = study.report("results.md")
    for words in ("v2 may replace v1", "bias depends on the value", "Bland-Altman plot", "Conformal intervals"):
        assert words in report
    assert "Other metrics" not in report
    assert "hand0" not in report  # the largest errors are listed without their ids
    assert "BlandAltman2007" in (study.results / "s" / "paper" / "references.bib").read_text()


@pytest.mark.slow
def test_a_claim_that_rests_on_correlation_is_qualified_on_the_first_screen(study):
    models = {name: {"predictions": "m.csv"} for name in ("old", "m")}
    settings = {"design": {"headline_metric": "pearson"}, "release": {"baseline": "old", "margin": 0.1}}
    assert write(study, *tables(), models=models, **settings).assess(with_report=True) == []
    assert "The primary metric is a correlation" in study.report("results.md")
    assert "rests on correlation alone" in study.report("results.md")


def test_init_writes_a_config_that_reads_the_files_it_describes(tmp_path):
    cases, predictions = tables(20)
    cases.to_csv(tmp_path / "cases.csv", index=False)
    predictions.to_csv(tmp_path / "predictions.csv", index=False)
    config = tmp_path / "config.yaml"
    assert main(["init", "regression", "--out", str(config)]) == 0
    config.write_text(config.read_text().replace("# split_seed", "split_seed"))
    assert main(["check", str(config)]) == 0
