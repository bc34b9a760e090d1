"""The reference configs as they are written, against their published values and those of R."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import medassay
from studies import read_result


def assessed(study, folder):
    """Returns the expected values by name."""
    for file in folder.iterdir():
        shutil.copyfile(file, study.folder / file.name)
    study.assess()
    return {entry["name"]: entry["value"] for entry in json.loads((folder / "expected.json").read_text())["values"]}


@pytest.mark.slow
def test_the_external_validation_on_gbsg(study, reference):
    expected = assessed(study, reference / "gbsg")
    for model in ("cox_base", "cox_pgr"):
        rows = study.metrics(model=model, assessment="gbsg").loc["test", "all", "all"]
        published = {"c_index@4.99": "harrell_c", "uno_c@4.99": "uno_c", "auroc@4.99": "auc_4.99y"}
        for metric, name in (published | {"brier@4.99": "brier_4.99y"}).items():
            estimate, *interval = expected[f"{model}.{name}[est,lo,hi]"]
            assert rows.estimate[metric] == pytest.approx(estimate, abs=1e-3)
            assert [rows.ci_low[metric], rows.ci_high[metric]] == pytest.approx(interval, abs=0.007)

        concordance, score = expected[f"{model}.concordance_R"], expected[f"{model}.score_by_horizon"]["4.99"]
        observed = expected[f"{model}.observed_expected"]
        by_r = {
            "c_index": expected[f"{model}.sksurv"]["harrell_full_followup"],
            "c_index@4.99": concordance["harrell"],
            "uno_c@4.99": concordance["uno"],
            "auroc@4.99": score["auc"][0],
            "brier@4.99": score["brier"][0],
            "scaled_brier@4.99": score["ipa"],
            "oe_ratio@4.99": observed["km_risk_5y"] / observed["mean_risk_5y"],
            "calibration_slope@4.99": expected[f"{model}.calibration_slope[est,lo,hi]"][0],
        }
        assert rows.estimate[list(by_r)].to_dict() == pytest.approx(by_r, abs=1e-6)
    assert read_result(study.results / "gbsg" / "release.json")["candidates"]["cox_pgr"]["verdict"] == "replace"


@pytest.mark.slow
def test_five_folds_of_slide_models_on_glioma(study, reference):
    expected = assessed(study, reference / "tcga-glioma")
    for model, name in (("amil", "amil_slide"), ("mcat", "mcat_slide_omics")):
        found = study.metrics(model=model, assessment="glioma").loc["test"].estimate
        by_fold = [found[f"fold={fold}", "all", "c_index"] for fold in range(5)]
        assert by_fold == pytest.approx(expected[f"{name}.harrell_c_by_fold"], abs=1e-8)
        mean, sd = found["fold_mean", "all", "c_index"], found["fold_sd", "all", "c_index"]
        sd_over_n = sd * np.sqrt(4 / 5)  # as the paper has it
        assert [mean, sd_over_n] == pytest.approx(expected[f"{name}.harrell_c_fold_mean_sd"], abs=0.00051)
        pooled = expected[f"{name}.pooled.concordance_R"]
        assert found["all", "all", "c_index"] == pytest.approx(pooled["harrell"], abs=1e-6)
        assert found["all", "all", "uno_c@60"] == pytest.approx(pooled["uno_60"], abs=1e-6)
        assert found["all", "all", "auroc@60"] == pytest.approx(
            expected[f"{name}.pooled.sksurv"]["auc_12_36_60"][2], abs=5e-4
        )
        assert np.isnan(found["all", "all", "brier@60"])


def test_a_failed_model_whose_scores_are_nearly_all_tied(reference):
    folder = reference / "tcga-glioma"
    predictions = pd.read_csv(folder / "predictions.csv")
    rows = pd.read_csv(folder / "cases.csv").merge(predictions.query("model == 'deepsets_slide'"))
    entries = {entry["name"]: entry["value"] for entry in json.loads((folder / "expected.json").read_text())["values"]}
    for (_, fold), published in zip(rows.groupby("fold"), entries["deepsets_slide.harrell_c_by_fold"], strict=True):
        found = medassay.survival_metrics(
            fold.time, fold.event, fold.risk_score, patients=fold.patient_id, scale="score", resamples=20
        )
        assert found["all", "c_index"].estimate == pytest.approx(published, abs=1e-8)
