"""The numbers of a cross-validation, and what the report and the paper say of them."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import roc_auc_score

import marks
import scans
from folded_studies import out_of_fold_tables, save_monte_carlo
from studies import read_metrics, read_result

FOLDS = ["fold=0", "fold=1", "fold=2"]


def test_the_mean_and_the_sd_are_those_of_the_folds_and_the_sd_has_no_interval(study):
    cases, scores = out_of_fold_tables()
    metrics = study.write(cases, scores, folds="fold").measure().loc["test"]
    by_fold = [roc_auc_score(rows.label, rows.score) for _, rows in cases.merge(scores).groupby("fold")]
    auroc = metrics.xs(("1", "auroc"), level=["target", "metric"])
    assert list(auroc.estimate[FOLDS]) == pytest.approx(by_fold)
    assert auroc.estimate["all"] == pytest.approx(roc_auc_score(cases.label, scores.score))
    assert auroc.ci_low["fold_mean"] < auroc.estimate["fold_mean"] < auroc.ci_high["fold_mean"]
    for key, row in metrics.loc["fold_sd"].iterrows():
        values = pd.Series([metrics.estimate[fold, *key] for fold in FOLDS])
        assert row.estimate == pytest.approx(values.std(skipna=False), nan_ok=True)
        assert metrics.estimate["fold_mean", *key] == pytest.approx(values.mean(skipna=False), nan_ok=True)
    assert metrics.loc["fold_sd", ["ci_low", "ci_high"]].isna().all(axis=None)
    assert set(metrics.loc["fold_sd"].index) == set(metrics.loc["fold=0"].index)

    plain = study.write(cases.drop(columns="fold"), split_source="external", split_seed=None).measure().loc["test"]
    pd.testing.assert_frame_equal(metrics.loc["all"], plain.loc["all"])


def test_a_fold_without_positives_leaves_the_mean_undefined(study):
    cases, scores = out_of_fold_tables(45)
    metrics = study.write(cases.assign(label=cases.label.mask(cases.fold == 1, 0)), scores, folds="fold").measure()
    mean = metrics.loc["test", "fold_mean", "1", "auroc"]
    assert np.isnan(mean.estimate) and mean.note == "Undefined: it has no value in fold 1."


def save_overlapping_splits(study, n_cases):
    """Fold k tests the cases from 2k to 2k + 3. Returns each fold's test cases."""
    tested = [range(2 * fold, 2 * fold + 4) for fold in range(3)]
    for fold, cases in enumerate(tested):
        splits = ["test" if case in cases else "train" for case in range(n_cases)]
        study.save(f"splits_{fold}.csv", pd.DataFrame({"case_id": [f"c{i}" for i in range(n_cases)], "split": splits}))
    return tested


@pytest.mark.slow
@pytest.mark.parametrize("unit", [{}, {"unit": "patient", "aggregate": "mean"}])
def test_masks_of_overlapping_folds(study, unit):
    tested, expected = save_overlapping_splits(study, 8), []
    for case in range(8):
        scans.save(study.folder / "ref" / f"c{case}.npy", scans.square())
    for fold, cases in enumerate(tested):
        for case in cases:
            side = 3 + fold + case % 4
            scans.save(study.folder / f"fold_{fold}" / f"c{case}.npy", scans.square(stop=2 + side))
            expected.append((fold, f"c{case}", 2 * side**2 / (100 + side**2)))
    expected = pd.DataFrame(expected, columns=["fold", "case_id", "dice"])
    settings = {"task": "segmentation", "reference": "ref", "splits": "splits_{fold}.csv", **unit}
    dice = study.write(model={"predictions": "fold_{fold}"}, **settings).measure().xs(("1", "dice"), level=[2, 3])
    assert list(dice.estimate["test"][FOLDS]) == pytest.approx(list(expected.groupby("fold").dice.mean()))
    assert dice.estimate["test", "all"] == pytest.approx(expected.dice.mean())
    pd.testing.assert_frame_equal(pd.read_csv(study.model_file("per_case.csv"))[expected.columns], expected)


@pytest.mark.slow
def test_marks_of_overlapping_folds_in_many_files_or_in_one(study):
    tested = save_overlapping_splits(study, 8)
    lesions = pd.DataFrame({"case_id": [f"c{i}" for i in range(8)], "x": 10, "y": 10, "w": 5, "h": 5})
    found = [lesions.iloc[list(cases)[: fold + 1]].assign(score=0.9) for fold, cases in enumerate(tested)]
    for fold, rows in enumerate(found):
        study.save(f"marks_{fold}.csv", rows)
    together = pd.concat([rows.assign(fold=fold) for fold, rows in enumerate(found)])
    for predictions in ("marks_{fold}.csv", "marks.csv"):
        marks.write(study, lesions, together, 8, splits="splits_{fold}.csv", model={"predictions": predictions})
        sensitivity = study.measure().xs(("test", "all", "sensitivity@1fp"), level=[0, 2, 3]).estimate
        assert list(sensitivity[["all", *FOLDS]]) == pytest.approx([6 / 12, 1 / 4, 2 / 4, 3 / 4])


@pytest.mark.slow
def test_click_logs_of_overlapping_folds(study):
    for fold, cases in enumerate(save_overlapping_splits(study, 8)):
        rows = [(f"c{case}", click, 0.99 if click > fold else 0.1) for case in cases for click in range(1, 21)]
        study.save(f"log_{fold}.csv", pd.DataFrame(rows, columns=["case_id", "interaction", "dice"]))
    cases = pd.DataFrame({"case_id": [f"c{i}" for i in range(8)]})
    study.write(cases, task="interactive", splits="splits_{fold}.csv", model={"predictions": "log_{fold}.csv"})
    clicks = study.measure().filter(like="noc", axis=0).estimate["test"].groupby("subgroup").first()
    assert list(clicks[["all", *FOLDS, "fold_sd"]]) == pytest.approx([2, 1, 2, 3, 1])


@pytest.mark.slow
def test_models_are_compared_fold_by_fold_and_the_report_and_the_paper_say_so(study):
    cases, _ = out_of_fold_tables()
    rows = save_monte_carlo(study, cases, models=("old", "new"))
    models = {name: {"predictions": name + "/fold_{fold}.csv"} for name in ("old", "new")}
    release = {"baseline": "old", "metric": "auroc", "margin": 0.05}
    study.write(cases, splits="splits_{fold}.csv", models=models, release=release, paper=True)
    assert study.assess(with_report=True) == []

    tested = rows[rows.split == "test"].groupby(["model", "fold"])
    aurocs = tested.apply(lambda own: roc_auc_score(own.label, own.score), include_groups=False)
    comparison = pd.read_csv(study.results / "s" / "comparison.csv").query("metric == 'auroc' & method == 'bootstrap'")
    differences = comparison.set_index("subgroup").difference
    assert list(differences[FOLDS]) == pytest.approx(list(aurocs["new"] - aurocs["old"]))
    assert differences["fold_mean"] == pytest.approx(differences[FOLDS].mean()) and "fold_sd" not in differences
    decision = read_result(study.results / "s" / "release.json")["candidates"]["new"]
    assert [row["subgroup"] for row in decision["by_fold"]] == ["all", *FOLDS, "fold_mean"]
    assert decision["worst_subgroup"] is None and not decision["subgroups_corrected"]

    report, tables = study.report(), study.report("paper/tables.tex")
    assert "cross-validation with 3 overlapping folds" in study.report("paper/methods.md")
    assert "new minus old on the same cases of each fold" in report and "Results by subgroup" not in report
    assert "Performance by fold" in tables and "Performance by subgroup" not in tables
    assert "\N{PLUS-MINUS SIGN}" not in report + tables
    deviations = [line for line in tables.splitlines() if line.split("&")[0].strip().endswith("SD")]
    assert len(deviations) == 2 and not any(" to " in line for line in deviations)

    study.write(splits="splits_{fold}.csv", models=models, release={**release, "subgroup": "fold_sd"})
    assert "has no interval to judge" in study.refusal()


@pytest.mark.slow
def test_clam_s_published_auc_of_each_fold(study, reference):
    folder = reference / "clam-nsclc"
    expected = json.loads((folder / "expected.json").read_text())
    for path in folder.iterdir():
        (study.folder / path.name).symlink_to(path)
    config = yaml.safe_load((folder / "config.yaml").read_text())
    external = yaml.safe_load((folder / "external.yaml").read_text())["assessments"]["nlst"]
    del external["unit"], external["aggregate"]
    external["models"] = {"sb_fornlst100": {"predictions": "sb_fornlst100/fold_{fold}.csv.gz"}}
    config = {"bootstrap": {"resamples": 50}, "assessments": {**config["assessments"], "nlst": external}}
    study.config = study.folder / "both.yaml"
    study.config.write_text(yaml.safe_dump(config))
    study.assess()
    for assessment, model in (("nsclc", "sb"), ("nsclc", "mb"), ("nlst", "sb_fornlst100")):
        aurocs = read_metrics(study.model_file("metrics.csv", model, assessment)).xs("auroc", level=3).droplevel([0, 2])
        assert list(aurocs.estimate.filter(like="fold=")) == pytest.approx(expected[model]["fold_auc"])
    per_case = pd.read_csv(study.model_file("per_case.csv", "sb", "nsclc"))
    assert (len(per_case), per_case.case_id.nunique()) == (416, expected["tcga_test_distinct_slides"])


@pytest.mark.slow
def test_generated_images_of_overlapping_folds(study):
    truth = np.random.default_rng(0).random((32, 32))
    for case in range(8):
        scans.save(study.folder / "ref" / f"c{case}.npy", truth)
    for fold, cases in enumerate(save_overlapping_splits(study, 8)):
        for case in cases:
            scans.save(study.folder / f"fold_{fold}" / f"c{case}.npy", truth + 0.1 ** (fold + 1))
    settings = {"task": "generative", "reference": "ref", "splits": "splits_{fold}.csv", "data_range": 1}
    psnr = study.write(model={"predictions": "fold_{fold}"}, **settings).measure().xs("psnr", level=3).droplevel([0, 2])
    assert list(psnr.estimate[["all", *FOLDS, "fold_sd"]]) == pytest.approx([40, 20, 40, 60, 20], rel=1e-4)
