"""Folds that are each too small to show what their files mean are read as one file would be."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

BY_FOLD = {"predictions": "f{fold}.csv"}


def in_folds(study, labels, n_folds, model=None, fold=None, **predicted):
    ids = [f"c{number}" for number in range(len(labels))]
    fold = np.arange(len(labels)) % n_folds if fold is None else fold
    for name, rows in pd.DataFrame({"case_id": ids, **predicted}).groupby(fold):
        study.save(f"f{name}.csv", rows)
    cases = pd.DataFrame({"case_id": ids, "patient_id": ids, "label": labels, "fold": fold})
    return lambda **settings: study.write(cases, model={**BY_FOLD, **(model or {})}, folds="fold", **settings)


def test_the_confidence_of_the_predicted_class_is_converted(study):
    rng = np.random.default_rng(0)
    labels = np.arange(40) // 10 % 2
    positive = (0.3 + 0.4 * labels + rng.normal(0, 0.15, 40)).clip(0.01, 0.99).round(3)
    write = in_folds(study, labels, 10, prediction=(positive >= 0.5) * 1, prob=np.maximum(positive, 1 - positive))
    assert write().measure().estimate["test", "all", "1", "auroc"] == pytest.approx(roc_auc_score(labels, positive))


def test_a_fold_that_calls_one_class_is_read_with_the_aliases(study):
    labels = np.array([1, 2] * 10 + [1] * 10)
    write = in_folds(study, labels, 3, {"scores": "call"}, fold=np.arange(30) // 10, prediction=labels)
    assert write(class_aliases={1: 0, 2: 1}).measure().estimate["test", "all", "1", "specificity"] == 1


def test_grades_that_count_from_zero_are_warned_of(study):
    labels = np.arange(57) % 4 + 1
    write = in_folds(study, labels, 3, {"scores": "grade"}, prediction=labels - 0.95)
    assert write(task="ordinal").assess(with_report=True) == []
    assert "on another scale than the grades" in study.report("results.md")


def test_an_error_names_the_folds_own_file_and_row(study):
    scores = np.full(12, 0.2)
    scores[7] = 1.5
    assert "f1.csv, row 4" in in_folds(study, np.arange(12) // 6, 3, score=scores)().refusal()


def test_a_tuning_split_is_not_a_fold(study):
    fold = np.array(["0", "1", "val"] * 8)
    write = in_folds(study, np.arange(24) // 12, 3, fold=fold, score=np.linspace(0.1, 0.9, 24))
    assert "'val' is the name of a split" in write().refusal()


def test_an_ensembles_one_file_does_not_get_the_thresholds_of_the_folds(study):
    ids, labels = [f"c{number}" for number in range(60)], np.arange(60) // 3 % 2
    fold = [str(number % 3) if number < 42 else "test" for number in range(60)]
    scores = pd.DataFrame({"case_id": ids, "score": 0.2 + 0.5 * labels + np.linspace(0, 0.2, 60)})
    for name in "012":
        study.save(f"f{name}.csv", scores[np.isin(fold, [name, "test"])])
    models = {"m": {"predictions": {"val": "f{fold}.csv", "test": study.save("ensemble.csv", scores[42:])}}}
    cases = pd.DataFrame({"case_id": ids, "patient_id": ids, "label": labels, "fold": fold})
    assert study.write(cases, models=models, folds="fold", threshold="youden").assess() == []
    refusal = study.write(cases, models={**models, "n": BY_FOLD}, folds="fold", threshold="youden").refusal()
    assert "thresholds cannot be tuned in the same way" in refusal
