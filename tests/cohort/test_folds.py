"""Reading a cross-validation in each of its forms, and auditing its folds."""

import json
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import scans
from folded_studies import out_of_fold_tables, save_monte_carlo, scores_of
from medassay.cli import main
from medassay.cohort.cohort import read_cohort
from medassay.cohort.folds import fold_label
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.pipeline.steps.audit import audit
from medassay.tasks import load_task
from studies import CHECKOUT, codes

BY_FOLD = {"predictions": "m/fold_{fold}.csv"}
MONTE_CARLO = {"splits": "splits_{fold}.csv", "model": BY_FOLD}


def read(study):
    """The cohort and its leakage audit, without any of the jobs."""
    (entry,) = load_config(study.config).assessments
    if entry.problems:
        raise InputError(*entry.problems)
    cohort, all_cases = read_cohort(entry.settings, load_task(entry.settings))
    return cohort, audit(cohort, all_cases, entry.settings, entry.trained_on, {}).split


def folds_of(study, split="test"):
    cohort, gate = read(study)
    assert not gate.fails and "PATIENT_OVERLAP" not in gate.not_checked
    return sorted(
        (cohort.case_ids[case], cohort.folds.names[cohort.folds.codes[case]]) for case in cohort.splits[split]
    )


def expected_folds(cases):
    return sorted(zip(cases.case_id, cases.fold.astype(str), strict=True))


def leaks(study):
    return [claim.finding for claim in read(study)[1].claims if claim.verdict == "PATIENT_OVERLAP"]


def save_by_fold(study, cases, scores):
    for fold in cases.fold.unique():
        study.save(f"m/fold_{fold}.csv", scores[cases.fold == fold])


def with_a_patient_in_two_folds(cases):
    row = cases.index[cases.patient_id.duplicated()][0]
    return cases.assign(fold=cases.fold.mask(cases.index == row, (cases.fold + 1) % 3))


@pytest.mark.parametrize(
    ("cell", "label"),
    [
        ("3", "3"),
        ("03", "3"),
        ("3.0", "3"),
        (" Fold 3", "3"),
        ("fold_0", "0"),
        ("North", "North"),
        ("-1", ""),
        ("", ""),
    ],
)
def test_spellings_of_a_fold(cell, label):
    assert fold_label(cell) == label


def save_layout(study, layout, cases, scores):
    """Saves one cross-validation in one of its forms, and returns the settings that go with it."""
    bare = cases.drop(columns="fold")
    save_by_fold(study, cases, scores)
    for fold in range(3):
        held_out = cases.fold == fold
        flags = pd.DataFrame({"train": ~held_out, "val": held_out, "test": False}).set_axis(cases.case_id.to_numpy())
        study.save(f"splits_{fold}_bool.csv", flags.to_csv())
        lists = {"train": pd.Series(list(cases.case_id[~held_out])), "val": pd.Series(list(cases.case_id[held_out]))}
        study.save(f"splits_{fold}.csv", pd.DataFrame(lists).to_csv())
        for split, ids in lists.items():
            study.save(f"{split}_{fold}.txt", "\n".join(ids))
    folds = [
        {"train": list(cases.case_id[cases.fold != k]), "val": list(cases.case_id[cases.fold == k])} for k in range(3)
    ]
    study.save("splits_final.json", json.dumps(folds))
    repeated = pd.concat([bare.assign(fold=k, split=np.where(cases.fold == k, "val", "train")) for k in range(3)])
    table, settings = {
        "column": (cases.rename(columns={"fold": "round"}), {"folds": "round"}),
        "column beside train": (cases.assign(split="train"), {"folds": "fold"}),
        "column beside test": (cases.assign(split="test"), {"folds": "fold"}),
        "column found": (cases, {"model": BY_FOLD}),
        "repeated table": (repeated, {"folds": "fold"}),
        "predictions alone": (bare, {"model": BY_FOLD}),
        "CLAM": (bare, MONTE_CARLO),
        "CLAM's flags": (bare, {"splits": "splits_{fold}_bool.csv", "model": BY_FOLD}),
        "lists": (bare, {"splits": {"train": "train_{fold}.txt", "val": "val_{fold}.txt"}}),
        "nnU-Net": (bare, {"splits": "splits_final.json", "model": BY_FOLD}),
    }[layout]
    return study.write(table, scores, **settings)


LAYOUTS = ["column", "column beside train", "column beside test", "column found", "repeated table"]
LAYOUTS += ["predictions alone", "CLAM", "CLAM's flags", "lists", "nnU-Net"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_form_gives_the_same_folds_and_finds_a_patient_in_two(study, layout):
    cases, scores = out_of_fold_tables(30)
    assert folds_of(save_layout(study, layout, cases, scores)) == expected_folds(cases)
    assert leaks(save_layout(study, layout, with_a_patient_in_two_folds(cases), scores))


@pytest.mark.parametrize(
    "saving", [{}, {"index": False}, {"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}, {"sep": "\t"}]
)
def test_clam_s_lists_of_numeric_ids_however_they_are_saved(study, saving):
    cases, scores = out_of_fold_tables(30)
    cases = cases.assign(case_id=cases.index + 100)
    for fold in range(3):  # pandas pads the shorter list, and so writes its ids as 101.0
        sides = {"Train": cases.fold != fold, "Test": cases.fold == fold}
        lists = pd.DataFrame({split: pd.Series(list(cases.case_id[rows])) for split, rows in sides.items()})
        lists.to_csv(study.folder / f"splits_{fold}.csv", **saving)
    study.write(cases.drop(columns="fold"), scores, splits="splits_{fold}.csv")
    assert folds_of(study) == expected_folds(cases.astype({"case_id": str}))


def test_beside_a_fixed_test_set_the_held_out_cases_are_the_validation_set(study):
    cases, scores = out_of_fold_tables(45)
    is_test = cases.site == "north"
    settings = {"folds": "fold", "evaluate_on": ["test", "val"]}
    by_split = cases.assign(split=np.where(is_test, "test", "train"), fold=cases.fold.mask(is_test, -1))
    in_column = cases.assign(fold=cases.fold.astype(str).mask(is_test, "test"))
    for table in (by_split, in_column):
        assert folds_of(study.write(table, scores, **settings), "val") == expected_folds(cases[~is_test])
        cohort, _ = read(study)
        assert len(cohort.splits["test"]) == is_test.sum() and not cohort.is_divided("test")
    by_split.loc[by_split.index[is_test][0], "patient_id"] = by_split.patient_id[~is_test].iloc[0]
    assert leaks(study.write(by_split, scores, **settings))


def test_a_patient_who_is_held_out_and_also_trains_every_fold_is_a_leak(study):
    cases, scores = out_of_fold_tables(30)
    row = cases.index[cases.patient_id.duplicated()][0]
    assert leaks(
        study.write(cases.assign(fold=cases.fold.astype(str).mask(cases.index == row, "train")), scores, folds="fold")
    )


def test_a_held_out_patient_on_the_training_list_is_a_leak(study):
    cases, scores = out_of_fold_tables(30)
    model = {"trained_on": study.save("pretraining.csv", "patient_id\nPAT003\nPAT900\n")}
    assert "training data of m" in leaks(study.write(cases, scores, folds="fold", model=model))[0]


def test_a_leak_in_one_of_overlapping_folds_names_that_fold(study):
    cases, _ = out_of_fold_tables()
    save_monte_carlo(study, cases)
    assert not leaks(study.write(cases.drop(columns="fold"), **MONTE_CARLO))
    lists = pd.read_csv(study.folder / "splits_1.csv", index_col=0)
    lists.loc[len(lists), "train"] = lists.test[0]
    study.save("splits_1.csv", lists.to_csv())
    assert leaks(study) == ["1 patient is in both the training set and the test set in fold_1."]


def test_sites_as_folds_and_one_patient_a_fold(study):
    cases, scores = out_of_fold_tables(30)
    assert read(study.write(cases, scores, folds="site"))[0].folds.names == ["north", "south", "Zürich"]
    assert not read(study.write(folds="patient_id"))[0].folds.is_listed


@pytest.mark.parametrize(
    ("change", "settings", "words"),
    [
        (lambda cases: cases, {"folds": "fold", "model": {"trained_on": "train_{fold}.txt"}}, "this path cannot have"),
        (lambda cases: cases, {"folds": "flod"}, "there is no column 'flod'"),
        (lambda cases: cases.assign(fold=0), {"folds": "fold"}, "only one fold"),
        (lambda cases: cases.assign(fold=cases.fold.mask(cases.index == 4)), {"folds": "fold"}, "1 case has no fold"),
        (lambda cases: cases, {"folds": "fold", "subgroups": ["fold"]}, "each fold is reported without it"),
        (lambda cases: cases, {"model": {"predictions": "x_{fold}.csv"}}, "matches the files of 0 folds"),
        (lambda cases: cases, {"folds": "fold", "splits": "s_{fold}.csv"}, "Remove one of the two keys"),
    ],
)
def test_unusable_folds_are_refused(study, change, settings, words):
    cases, scores = out_of_fold_tables(30)
    with pytest.raises(InputError, match=words):
        read(study.write(change(cases), scores, **settings))


def test_files_that_do_not_show_the_held_out_cases_are_refused(study):
    cases, scores = out_of_fold_tables(30)
    save_by_fold(study, cases, scores)
    (study.folder / "m/fold_1.csv").unlink()
    with pytest.raises(InputError, match="in the predictions of no fold"):
        read(study.write(cases.drop(columns="fold"), model=BY_FOLD))
    cohort, _ = read(study.write(model=BY_FOLD, missing_predictions="exclude"))
    assert {"CASES_IN_NO_FOLD", "FOLDS_ABSENT"} <= {warning.code for warning in cohort.warnings}
    study.save("m/fold_1.csv", scores)  # with the cases that it was trained on
    with pytest.raises(InputError, match="do not show which cases each fold held out"):
        read(study)


def test_predictions_of_other_folds_are_refused(study):
    cases, scores = out_of_fold_tables(30)
    save_by_fold(study, cases.assign(fold=cases.fold + 1), scores)
    assert (
        "folds 1, 2, 3, but the cases are in the folds 0, 1, 2"
        in study.write(cases, folds="fold", model=BY_FOLD).refusal()
    )
    reshuffled = scores.assign(fold=np.arange(len(cases)) % 3)
    assert "from a fold that did not hold the case out" in study.write(cases, reshuffled, folds="fold").refusal()


def test_overlapping_folds_keep_every_row_in_one_file_or_in_many(study):
    cases, _ = out_of_fold_tables()
    rows = save_monte_carlo(study, cases)
    metrics = study.write(cases.drop(columns="fold"), **MONTE_CARLO).measure()
    tested = rows[rows.split == "test"]
    pooled = metrics.loc["test", "all", "1", "auroc"]
    assert tested.case_id.duplicated().any()
    assert pooled.estimate == pytest.approx(roc_auc_score(tested.label, tested.score))
    assert (pooled.n_cases, pooled.n_patients) == (len(tested), tested.patient_id.nunique())
    columns = ["case_id", "fold", "score"]
    per_case = pd.read_csv(study.model_file("per_case.csv"))
    assert sorted(per_case[columns].to_numpy().tolist()) == sorted(tested[columns].to_numpy().tolist())

    in_one_file = study.write(predictions=rows[columns], splits="splits_{fold}.csv").measure()
    pd.testing.assert_frame_equal(in_one_file, metrics)


@pytest.mark.slow
def test_the_models_of_all_folds_on_one_external_set_resample_each_patient_once(study):
    cases, _ = out_of_fold_tables(45)
    cases, scores = cases.drop(columns="fold"), scores_of(cases, 0)
    for fold in range(3):
        study.save(f"m/fold_{fold}.csv", scores)
    external = {"split_source": "external", "split_seed": None}
    once = study.write(cases, scores, **external).measure().loc["test", "all", "1", "auroc"]
    thrice = study.write(model=BY_FOLD, **external).measure()
    for subgroup in ("all", "fold=2", "fold_mean"):
        row = thrice.loc["test", subgroup, "1", "auroc"]
        assert list(row[["estimate", "ci_low", "ci_high"]]) == pytest.approx(
            list(once[["estimate", "ci_low", "ci_high"]])
        )


@pytest.mark.slow
def test_an_array_for_each_fold_is_matched_in_the_order_of_the_table(study):
    cases, scores = out_of_fold_tables(45)
    cases, scores = cases[::-1], scores[::-1]
    for fold in range(3):
        np.save(study.folder / f"fold_{fold}.npy", scores.score[cases.fold == fold].to_numpy())
    metrics = study.write(cases, folds="fold", model={"predictions": "fold_{fold}.npy"}).measure()
    assert metrics.estimate["test", "all", "1", "auroc"] == pytest.approx(roc_auc_score(cases.label, scores.score))


def test_releases_may_have_a_file_for_each_fold(study):
    cases, _ = out_of_fold_tables()
    save_monte_carlo(study, cases, models=("v1", "v2"))
    study.write(cases, splits="splits_{fold}.csv", models=None, releases="{model}/fold_{fold}.csv")
    (entry,) = load_config(study.config).assessments
    assert [(model.name, len(model.prediction_paths())) for model in entry.models] == [("v1", 3), ("v2", 3)]


def test_the_manual_s_first_run_is_read(study, capsys):
    cases, scores = out_of_fold_tables(30)
    study.save("cases.csv", cases)
    (study.folder / "runs").mkdir()
    for fold in range(3):
        study.save(f"runs/fold_{fold}/scores.csv", scores[cases.fold == fold])
    study.save("runs/fold_all/scores.csv", scores)
    page = (CHECKOUT / "docs" / "cross-validation.md").read_text()
    study.config.write_text(dedent(page.partition("```yaml\n")[2].partition("```")[0]))
    assert main(["check", str(study.config)]) == 0
    assert f"pools the {len(cases)} cases that 3 folds held out" in capsys.readouterr().out
    (entry,) = load_config(study.config).assessments
    assert [path.split("/")[-2] for path in entry.models[0].prediction_paths()] == ["fold_0", "fold_1", "fold_2"]


@pytest.mark.slow
def test_a_copied_image_is_found_across_folds_and_not_within_one(study):
    cases, scores = out_of_fold_tables(20)
    rng = np.random.default_rng(0)
    images = {case: rng.integers(0, 255, (32, 32), np.uint8) for case in cases.case_id}
    first = cases.iloc[0]
    for is_across in (False, True):
        other = cases[(cases.patient_id != first.patient_id) & ((cases.fold != first.fold) == is_across)].iloc[0]
        for case, image in (images | {other.case_id: images[first.case_id]}).items():
            scans.save(study.folder / "images" / f"{case}.png", image)
        found = codes(study.write(cases, scores, folds="fold", images="images").audit())
        assert ("DUPLICATE_IMAGES" in found) == is_across
