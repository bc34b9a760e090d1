"""Thresholds that are tuned fold by fold, against a slow and obvious version."""

import numpy as np
import pandas as pd
import pytest

from folded_studies import out_of_fold_tables, save_monte_carlo, scores_of
from studies import read_result

BY_FOLD = {"predictions": "m/fold_{fold}.csv"}


def youden(rows):
    positive, negative = rows.score[rows.label == 1], rows.score[rows.label == 0]

    def scaled_index(cut):
        return (positive >= cut).sum() * len(negative) - (negative >= cut).sum() * len(positive)

    return max(sorted(rows.score, reverse=True), key=scaled_index)


def assert_tuned(metrics, tested, tuning_rows_of):
    cuts = {fold: youden(tuning_rows_of(fold)) for fold in range(3)}
    assert len(set(cuts.values())) > 1
    assert [metrics.estimate[f"fold={fold}", "1", "threshold"] for fold in cuts] == list(cuts.values())
    assert metrics.estimate["fold_mean", "1", "threshold"] == pytest.approx(np.mean(list(cuts.values())))
    assert np.isnan(metrics.estimate["all", "1", "threshold"])
    called = tested.score >= tested.fold.map(cuts)
    assert metrics.estimate["all", "1", "sensitivity"] == pytest.approx(called[tested.label == 1].mean())
    negatives_of_fold_1 = (tested.label == 0) & (tested.fold == 1)
    assert metrics.estimate["fold=1", "1", "specificity"] == pytest.approx(1 - called[negatives_of_fold_1].mean())
    assert not metrics.note.str.contains("optimistic").any()


def test_without_a_validation_set_a_fold_is_tuned_on_the_other_folds(study):
    cases, scores = out_of_fold_tables()
    rows = cases.merge(scores)
    metrics = study.write(cases, scores, folds="fold", threshold="youden").measure()
    assert_tuned(metrics.loc["test"], rows, lambda fold: rows[rows.fold != fold])
    design = read_result(study.results / "s" / "qc" / "validation_design.json")
    assert "TUNED_ON_TEST" not in [claim["verdict"] for claim in design["claims"]]


@pytest.mark.parametrize("unit", [{}, {"unit": "patient", "aggregate": "max"}])
def test_a_fold_is_tuned_on_its_own_validation_set(study, unit):
    cases, _ = out_of_fold_tables()
    rows = save_monte_carlo(study, cases)
    if unit:
        rows = rows.groupby(["split", "fold", "patient_id"], as_index=False)[["label", "score"]].max()
    metrics = study.write(cases, splits="splits_{fold}.csv", model=BY_FOLD, threshold="youden", **unit).measure()
    validation = rows[rows.split == "val"]
    assert_tuned(metrics.loc["test"], rows[rows.split == "test"], lambda fold: validation[validation.fold == fold])


@pytest.mark.slow
def test_the_other_folds_lose_the_patients_that_they_share_with_this_one(study):
    cases, _ = out_of_fold_tables()
    rows = save_monte_carlo(study, cases).query("split == 'test'")
    for fold in range(3):
        path = study.folder / f"splits_{fold}.csv"
        pd.read_csv(path)[["train", "test"]].to_csv(path, index=False)
    cases = cases.drop(columns="fold")
    listed = pd.concat([pd.read_csv(path).stack() for path in study.folder.glob("splits_*.csv")])
    for fold, own in rows.groupby("fold"):
        study.save(f"m/fold_{fold}.csv", own[["case_id", "score"]])
    study.write(cases[cases.case_id.isin(listed)], splits="splits_{fold}.csv", model=BY_FOLD, threshold="youden")
    assert study.assess(with_report=True) == []
    assert_tuned(
        study.metrics().loc["test"], rows, lambda fold: rows[~rows.patient_id.isin(rows.patient_id[rows.fold == fold])]
    )
    assert "chosen on the held-out cases of the other folds" in study.report()
    assert "on the validation set" not in study.report()


@pytest.mark.slow
def test_a_fixed_test_set_gets_one_threshold_or_that_of_each_fold_s_model(study):
    cases, scores = out_of_fold_tables(150)
    cases = cases.assign(split=np.where(cases.site == "north", "test", "train"))
    held_out = cases.merge(scores).query("split == 'train'")
    settings = {"folds": "fold", "threshold": "youden", "evaluate_on": ["test", "val"]}
    metrics = study.write(cases, scores, **settings).measure()
    assert metrics.estimate["test", "all", "1", "threshold"] == youden(held_out)
    assert_tuned(metrics.loc["val"], held_out, lambda fold: held_out[held_out.fold != fold])

    tested = []
    for fold in range(3):
        own = scores_of(cases, fold + 1)[cases.split == "test"]
        study.save(f"m/fold_{fold}.csv", own)
        tested.append(own.merge(cases).assign(fold=fold))
    metrics = study.write(model={"predictions": {"val": "m.csv", "test": "m/fold_{fold}.csv"}}, **settings).measure()
    assert_tuned(
        metrics.loc["test"], pd.concat(tested, ignore_index=True), lambda fold: held_out[held_out.fold == fold]
    )
