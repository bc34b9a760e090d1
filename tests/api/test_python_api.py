"""The public names. Their signatures are a promise, so they are spelled out here."""

import inspect
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from medpy.metric import binary
from sklearn.metrics import average_precision_score, roc_auc_score

import medassay
from medassay.cli import main
from studies import CHECKOUT, binary_tables, class_tables

BOOTSTRAP = "resamples=2000, seed=0, level=0.95"
SIGNATURES = {
    "assess": "config, *, output_dir=None, cores=None",
    "read_results": "folder",
    "classification_metrics": "labels, scores, *, patients, task='binary', classes=None, scale='probability', "
    f"threshold=None, prevalence=None, {BOOTSTRAP}",
    "regression_metrics": f"labels, scores, *, patients, tolerance=None, {BOOTSTRAP}",
    "survival_metrics": f"times, events, scores, *, patients, horizon=None, scale='probability', {BOOTSTRAP}",
    "mean_with_interval": f"values, *, patients, metric=None, {BOOTSTRAP}",
    "mask_metrics": "reference, prediction, *, spacing, surface='border', nsd_tolerance=None",
    "gate_split": "table, *, id_col=None, split_col=None, seed=None, require_seed=True, aliases=None",
    "gate_metrics": "manifest",
    "gate_results_text": "text_file, *, task",
    "gate_uncertainty": "manifest",
    "gate_explainability": "manifest",
}


def test_the_public_names_are_as_promised_and_documented():
    assert {*medassay.__all__} == {*SIGNATURES, "Estimate", "InputError", "Results", "SNAKEFILE", "__version__"}
    page = (CHECKOUT / "docs" / "python.md").read_text()
    for name, promised in SIGNATURES.items():
        parameters = inspect.signature(getattr(medassay, name)).parameters
        bare = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters.values()])
        assert str(bare) == f"({promised})"
        assert [word for word in (name, *parameters) if word not in page] == []


def test_importing_the_package_loads_no_library():
    program = "import sys, medassay; medassay.gate_split; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    ("task", "scale"),
    [
        ("binary", "probability"),
        ("binary", "score"),
        ("multilabel", "logit"),
        ("multiclass", "logit"),
        ("ordinal", "probability"),
    ],
)
def test_arrays_give_the_pipelines_rows(study, task, scale):
    cases, predictions = binary_tables() if task == "binary" else class_tables(("0", "1", "2"))
    rows = study.write(cases, predictions, task=task, model={"scores": scale}).measure().loc["test", "all"]
    test = cases[cases.split == "test"].merge(predictions).sample(frac=1, random_state=0)
    labels = pd.get_dummies(test.label) if task == "multilabel" else test.label.astype(int)
    found = medassay.classification_metrics(
        labels, test[predictions.columns[1:]], patients=test.patient_id, task=task, scale=scale, resamples=100
    )
    only_in_the_pipeline = ("threshold", "@case", "@patient_max", "@patient_mean")
    assert set(found) == {key for key in rows.index if not key[1].endswith(only_in_the_pipeline)}
    for key, row in found.items():
        columns = ["estimate", "ci_low", "ci_high", "n_patients", "n_events"]
        values = np.array([getattr(row, name) for name in columns], dtype=float)
        np.testing.assert_allclose(values, rows.loc[key, columns].astype(float), atol=1e-9, err_msg=str(key))
        assert row.note == rows.note[key]


def test_a_binary_classifier_agrees_with_scikit_learn():
    cases, predictions = binary_tables()
    test = cases.merge(predictions)
    found = medassay.classification_metrics(
        test.label == 1, list(test.score), patients=test.patient_id, classes=["well", "ill"], threshold=0.3
    )
    assert found["ill", "auroc"].estimate == pytest.approx(roc_auc_score(test.label, test.score))
    assert found["ill", "auprc"].estimate == pytest.approx(average_precision_score(test.label, test.score))
    assert found["ill", "sensitivity"].estimate == pytest.approx((test.score[test.label == 1] >= 0.3).mean())


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"labels": [0, 2, 1]}, "`labels`, index 1"),
        ({"labels": ["no", "yes", "no"]}, "not an array of numbers"),
        ({"labels": [0, 1]}, "shape"),
        ({"scores": [0.1, np.nan, 0.3]}, "`scores`, index 1"),
        ({"scores": np.ma.masked_equal([0.1, 0.2, 0.3], 0.2)}, "masked"),
        ({"scores": [0.1, 2, 0.3]}, "scale='logit'"),
        ({"scores": [[0.9, 0.1]] * 3}, "one score per case"),
        ({"scores": [[0.9, 0.9]] * 3, "task": "multiclass"}, "add up to 1"),
        ({"patients": None}, "not a list of ids"),
        ({"patients": {"a": 1, "b": 1, "c": 2}}, "not a list of ids"),
        ({"patients": pd.Series([1, 1, 2])[::-1], "labels": pd.Series([0, 1, 1])}, "rows of `labels` in another order"),
        (
            {
                "labels": pd.DataFrame({"a": [0, 1, 1], "b_a": 1}),
                "scores": pd.DataFrame({"prob_b_a": [0.5] * 3, "prob_a": 0.5}),
                "task": "multilabel",
            },
            "classes of `labels` in another order",
        ),
        ({"classes": 2}, "distinct names"),
        ({"resamples": 10**12}, "`resamples`"),
        ({"patients": [1, np.nan, 3]}, "`patients`, index 1"),
        ({"patients": [1, 2]}, "2 ids for 3 cases"),
        ({"threshold": "youden"}, "`threshold`"),
        ({"level": 95}, "`level`"),
        ({"classes": ["macro", "ill"]}, "distinct names"),
    ],
)
def test_bad_arrays_are_refused_by_name(changes, words):
    with pytest.raises(medassay.InputError, match=words):
        medassay.classification_metrics(
            **{"labels": [0, 1, 1], "scores": [0.1, 0.2, 0.3], "patients": range(3), **changes}
        )


def test_scores_that_only_rank_give_public_estimates_too():
    rows = medassay.classification_metrics([0, 1], [3, 7], patients=range(2), scale="score", resamples=20)
    assert rows["1", "brier"].estimate is None
    assert {type(row) for row in rows.values()} == {medassay.Estimate}


def test_every_parameter_of_classification_metrics_is_described():
    function = medassay.classification_metrics
    assert [name for name in inspect.signature(function).parameters if f" {name}: " not in function.__doc__] == []


def test_a_float32_score_at_the_threshold_is_called():
    found = medassay.classification_metrics([1, 0], np.float32([0.7, 0.1]), patients=[1, 2], threshold=0.7)
    assert found["1", "sensitivity"].estimate == 1


def test_masks_agree_with_medpy_and_an_empty_one_is_no_perfect_one():
    rng, spacing = np.random.default_rng(0), (0.5, 1, 3)
    first, second = rng.random((2, 9, 8, 7)) < 0.2
    found = medassay.mask_metrics(first, np.asfortranarray(second), spacing=spacing, surface="pooled")
    expected = (binary.dc(first, second), binary.hd95(first, second, spacing), binary.hd(first, second, spacing), None)
    assert (found["dice"], found["hd95"], found["hausdorff"], found["nsd"]) == pytest.approx(expected)
    missed = medassay.mask_metrics(first, 0 * first, spacing=spacing, nsd_tolerance=1)
    assert (missed["dice"], missed["nsd"], missed["hd95"]) == (0, 0, pytest.approx(np.linalg.norm([4.5, 8, 21])))
    assert set(medassay.mask_metrics(0 * first, 0 * first, spacing=spacing).values()) == {None}
    for mask, steps in ((2 * second, spacing), (second[1:], spacing), (second, (1, 1))):
        with pytest.raises(medassay.InputError):
            medassay.mask_metrics(first, mask, spacing=steps)


def test_a_means_interval_is_by_patient():
    values = np.random.default_rng(0).normal(size=400)
    once = medassay.mean_with_interval(values, patients=range(400))
    assert once.estimate == pytest.approx(values.mean())
    assert once.ci_high - once.ci_low == pytest.approx(2 * 1.96 * values.std() / 20, rel=0.1)
    copied = medassay.mean_with_interval(values.repeat(5), patients=np.arange(400).repeat(5))
    assert (copied.ci_low, copied.ci_high, copied.n_cases) == pytest.approx((once.ci_low, once.ci_high, 2000))
    with pytest.raises(medassay.InputError, match="`metric`"):
        medassay.mean_with_interval([0.9, 0.8], patients=[1, 2], metric="dsc")
    for bad in ([0.9, None], [90, 80]):
        with pytest.raises(medassay.InputError, match="`values`, index"):
            medassay.mean_with_interval(bad, patients=[1, 2], metric="dice")


@pytest.mark.parametrize(
    ("function", "options", "flags", "content", "code"),
    [
        (
            "split",
            {"seed": np.int64(1)},
            "split --seed 1 --splits",
            "patient_id,split\na,train\na,test\n",
            "PATIENT_OVERLAP",
        ),
        ("metrics", {}, "metrics --manifest", '{"task": "classification", "metrics": ["accuracy"]}', "ACCURACY_ONLY"),
        (
            "results_text",
            {"task": "classification"},
            "metrics --task classification --report",
            "Accuracy was 0.9.",
            "ACCURACY_ONLY",
        ),
        ("uncertainty", {}, "uncertainty --manifest", '{"deployment_claim": true}', "POINT_PREDICTION_NO_UNCERTAINTY"),
        (
            "explainability",
            {},
            "explainability --manifest",
            '{"interpretation": "validation"}',
            "SALIENCY_AS_VALIDATION",
        ),
    ],
)
def test_a_gate_returns_what_its_command_writes(tmp_path, function, options, flags, content, code):
    file, gate = tmp_path / "input.txt", getattr(medassay, f"gate_{function}")
    with pytest.raises(medassay.InputError, match="no such file"):
        gate(file, **options)
    with pytest.raises(medassay.InputError, match="not a path"):
        gate({}, **options)
    file.write_text(content)
    assert main(["gate", *flags.split(), str(file), "--out", str(tmp_path / "out.json")]) == 0
    found = gate(file, **options)
    assert found == json.loads((tmp_path / "out.json").read_text())
    assert code in [claim["verdict"] for claim in found["claims"]] and found["summary"]["n_major"]


RELEASED_MEANS = {
    "share": "auroc auprc sensitivity specificity ppv npv accuracy medmnist_auc medmnist_acc dice iou nsd reached cpm "
    "ap map afroc wafroc afroc1 wafroc1 coverage coverage_absent coverage_overall ood_aupr_in ood_aupr_out "
    "ood_detected pointing_game empty_sets risk aurc ood_fpr_at_95_tpr ood_false_alarms liver_dice reached@0.9",
    "amount": "hd95 hausdorff assd absolute_volume_error mse rmse mae afp afp_per_box seconds_per_case",
    "other": "brier ece noc interactions set_size deletion_auc missed false_marks kappa ssim insertion_auc psnr snr "
    "cnr likert_visual_score",
}


@pytest.mark.parametrize("kind", RELEASED_MEANS)
def test_a_mean_takes_every_released_name_and_holds_it_to_its_range(kind):
    def mean_of(highest, name):
        return medassay.mean_with_interval([0.25, highest], patients=[1, 2], metric=name, resamples=100)

    for name in RELEASED_MEANS[kind].split():
        assert (mean_of(0.75, name).metric, mean_of(0.75, name).estimate) == (name, 0.5)
        if kind == "share":
            with pytest.raises(medassay.InputError, match="from 0 to 1"):
                mean_of(1.75, name)
        else:
            assert mean_of(1.75, name).estimate == 1
