"""Models that give one number or only a class, and the targets "this grade or higher"."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as peer

from medassay.config.load import load_config
from medassay.errors import InputError
from studies import binary_tables, class_tables, external_tables, read_result

KAPPA = "quadratic_weighted_kappa"


def graded_tables(grades=(0, 1, 2, 3), patients=160):
    cases, _ = class_tables(grades, patients)
    numbers = cases.label + np.random.default_rng(1).normal(0, 0.7, len(cases))
    return cases, pd.DataFrame({"case_id": cases.case_id, "prediction": numbers.round(1)})


def in_test_set(cases, predictions):
    return cases[cases.split == "test"].merge(predictions)


def assert_grade_or_higher(rows, truth, predicted, score_of):
    for grade in (1, 2, 3):
        found, positive = rows.loc[f">={grade}"].estimate, truth >= grade
        assert found["auroc"] == pytest.approx(peer.roc_auc_score(positive, score_of(grade)))
        assert found["sensitivity"] == pytest.approx(peer.recall_score(positive, predicted >= grade))
        assert found["specificity"] == pytest.approx(peer.recall_score(~positive, predicted < grade))


@pytest.mark.parametrize("cut_points", [None, [0.3, 1.7, 2.2]])
def test_one_number_is_cut_into_grades(study, cut_points):
    cases, predictions = graded_tables()
    model = {"scores": "grade", **({"cut_points": cut_points} if cut_points else {})}
    results = study.write(cases, predictions, task="ordinal", model=model, subgroups=["site"]).measure().loc["test"]
    test = in_test_set(cases, predictions)
    for subgroup, table in (("all", test), ("site=south", test[test.site == "south"])):
        predicted = sum(table.prediction >= cut for cut in cut_points or (0.5, 1.5, 2.5))
        rows = results.loc[subgroup]
        kappa = peer.cohen_kappa_score(table.label, predicted, weights="quadratic")
        assert rows.estimate["all", KAPPA] == pytest.approx(kappa)
        assert rows.estimate["all", "mcc"] == pytest.approx(peer.matthews_corrcoef(table.label, predicted))
        assert_grade_or_higher(rows, table.label, predicted, lambda _, table=table: table.prediction)
    assert "no score for a single grade" in results.note["all", "2", "auroc"]
    per_case = pd.read_csv(study.model_file("per_case.csv")).query("target == '>=2'")
    assert peer.roc_auc_score(per_case.label, per_case.score) == pytest.approx(results.estimate["all", ">=2", "auroc"])


def test_probabilities_add_up_to_a_grade_or_higher(study):
    cases, predictions = class_tables((0, 1, 2, 3))
    rows = study.write(cases, predictions, task="ordinal").measure().loc["test", "all"]
    test = in_test_set(cases, predictions)
    scores = test.filter(like="prob_").to_numpy()
    assert_grade_or_higher(rows, test.label, scores.argmax(axis=1), lambda grade: scores[:, grade:].sum(axis=1))
    assert {f"{KAPPA}@patient_max", "auroc@patient_max"} <= set(rows.index.get_level_values("metric"))


@pytest.mark.slow
def test_outputs_on_another_scale_are_refused_or_warned_of(study):
    cases, predictions = graded_tables((1, 2, 3, 4))
    from_zero = predictions.assign(prediction=cases.label - 1)
    assert "'0' is not a grade" in study.write(cases, from_zero, task="ordinal", model={"scores": "grade"}).refusal()
    study.write(cases, predictions, task="ordinal", model={"scores": "grade"}, cut_points=[1.5, 2.5])
    assert "4 grades need 3 cut points" in study.refusal()
    shifted = predictions.assign(prediction=predictions.prediction - 1)
    assert study.write(cases, shifted, task="ordinal", model={"scores": "grade"}).assess(with_report=True) == []
    report = study.report("results.md")
    assert "on another scale than the grades" in report
    assert "cut at 1.5, 2.5 and 3.5" in report


@pytest.mark.parametrize(
    ("task", "labels", "columns", "settings"),
    [
        (
            "binary",
            ["ill", "ill", "well", "well"],
            {"prediction": ["Ill", "well", "well", "well"]},
            {"positive": "ill"},
        ),
        ("multiclass", ["ill", "ill", "b", "c"], {"label": [2, 0, 0, 1]}, {"classes": ["b", "c", "ill"]}),
        ("ordinal", ["ill", "ill", "b", "b"], {"pred": ["ill", "b", "b", "b"]}, {"classes": ["b", "ill"]}),
        ("multilabel", ["ill|b", "ill", "b", ""], {"prediction": ["ill", "", "b", "b"]}, {}),
        ("multilabel", ["ill|b", "ill", "b", ""], {"ill": [1, 0, 0, 0], "b": [0, 0, 1, 1]}, {}),
    ],
)
def test_calls_have_a_sensitivity_and_no_auroc(study, task, labels, columns, settings):
    study.write(*external_tables(labels, **columns), task=task, model={"scores": "call"}, **settings)
    results = study.measure()
    rows = results.loc["test", "all", "ill"]
    assert (rows.estimate["sensitivity"], rows.estimate["specificity"]) == (0.5, 1)
    assert "only the predicted class" in rows.note["auroc"]
    headline = read_result(study.results / "s" / "qc" / "validation_design.json")["headline"]
    assert headline["metric"] == (KAPPA if task == "ordinal" else "balanced_accuracy")
    assert results.estimate[results.index.isin(["auroc", "auprc", "brier", "threshold"], level="metric")].isna().all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"prediction": [1, 0, 2]}, "'2' is not a class"),
        ({"prediction": [1, 0, None]}, "1 prediction is missing"),
        ({"score": [0.9, 0.2, 0.4]}, "If they are scores"),
        ({"label": [1, 0, 0], "reader": "abc"}, "no column holds the predicted class"),
    ],
)
def test_what_is_not_a_call_is_refused(study, columns, message):
    assert message in study.write(*external_tables([1, 0, 0], **columns), model={"scores": "call"}).refusal()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": {"scores": "grade"}}, "only an ordinal task has grades"),
        ({"task": "ordinal", "model": {"cut_points": [1]}}, "only with `scores: grade`"),
        ({"task": "ordinal", "model": {"scores": "grade", "cut_points": [2, 1]}}, "increasing order"),
        ({"model": {"scores": "call", "threshold": 0.3}}, "has no threshold"),
        ({"model": {"scores": "score"}, "unit": "patient", "aggregate": "vote"}, "not probabilities"),
        ({"model": {"scores": "call"}, "threshold": "youden"}, "has no effect"),
        ({"unit": "slide"}, "cases of one slide are combined"),
        ({"unit": "slide", "aggregate": {"top_k": 0}}, "top_k"),
        ({"decision_thresholds": [10]}, "decision_thresholds"),
    ],
)
def test_settings_that_cannot_be_meant_are_refused(study, settings, message):
    study.write(*binary_tables(), **settings)
    with pytest.raises(InputError, match=message):
        load_config(study.config)


@pytest.mark.slow
def test_a_reader_is_compared_without_predictions_for_the_tuning_set(study):
    cases, predictions = binary_tables(200)
    test = in_test_set(cases, predictions)
    reader = study.save("reader.csv", test[["case_id"]].assign(call=(test.score > 0.6).astype(int)))
    models = {"reader": {"predictions": reader, "scores": "call"}, "m": {"predictions": "m.csv"}}
    release = {"baseline": "reader", "metric": "sensitivity", "margin": 0.1}
    study.write(cases, predictions, models=models, threshold="youden", release=release)
    assert study.assess(with_report=True) == []
    (criterion,) = read_result(study.results / "s" / "release.json")["candidates"]["m"]["criteria"]
    new = study.metrics().estimate["test", "all", "1", "sensitivity"]
    assert criterion["difference"] == pytest.approx(new - peer.recall_score(test.label, test.score > 0.6))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scores", "keys", "expected"),
    [
        ("probability", {}, [("macro", "auroc")]),
        ("probability", {"targets": "each"}, [(grade, "auroc") for grade in "0123"]),
        ("grade", {}, [("all", KAPPA)]),
        ("grade", {"metric": "sensitivity", "targets": ">=2"}, [(">=2", "sensitivity")]),
    ],
)
def test_kappa_leads_but_takes_over_no_margin_that_was_set_for_the_auroc(study, scores, keys, expected):
    cases, predictions = graded_tables() if scores == "grade" else class_tables((0, 1, 2, 3))
    models = {name: {"predictions": "m.csv", "scores": scores} for name in ("old", "m")}
    study.write(cases, predictions, task="ordinal", models=models, release={"baseline": "old", "margin": 0.05, **keys})
    assert study.assess() == []
    criteria = read_result(study.results / "s" / "release.json")["candidates"]["m"]["criteria"]
    assert [(row["target"], row["metric"]) for row in criteria] == expected
    assert read_result(study.results / "s" / "qc" / "validation_design.json")["headline"]["metric"] == KAPPA


@pytest.mark.slow
def test_panda_gives_the_kappas_and_aurocs_of_scikit_learn(study, reference):
    folder = reference / "panda"
    expected = json.loads((folder / "expected.json").read_text())
    config = (folder / "config.yaml").read_text().replace("out_of_fold", f"{folder}/out_of_fold")
    study.save("config.yaml", f"bootstrap: {{resamples: 20}}\n{config}")
    study.assess()
    found = study.metrics(model="efficientnet", assessment="isup").loc["test"].estimate
    for fold, kappa in expected["qwk_by_fold"].items():
        assert found[f"fold={fold}", "all", KAPPA] == pytest.approx(kappa)
    assert found["all", "all", KAPPA] == pytest.approx(expected["qwk"])
    for provider, kappa in expected["qwk_by_provider"].items():
        assert found[f"data_provider={provider}", "all", KAPPA] == pytest.approx(kappa)
    for grade, auroc in expected["auroc_probs_raw_grade_at_least"].items():
        assert found["all", f">={grade}", "auroc"] == pytest.approx(auroc)
