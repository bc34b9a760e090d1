"""Labels that leave a case out of one class only, and policies by class."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as peer

from studies import binary_tables

FINDINGS = ("edema", "mass")


def findings():
    rng = np.random.default_rng(2)
    cases = binary_tables(160)[0][["case_id", "patient_id", "split"]].copy()
    predictions = cases[["case_id"]].copy()
    for name in FINDINGS:
        cases[name] = rng.choice([0, 1, -1], len(cases), p=[0.5, 0.3, 0.2])
        predictions[name] = (0.2 * cases[name].abs() + 0.01 + 0.78 * rng.random(len(cases))).round(3)
    return cases, predictions


def test_a_finding_gets_what_it_would_alone_without_its_uncertain_cases(study):
    cases, predictions = findings()
    policy = {"uncertain": {"Mass": "positive", "default": "ignore"}}
    rows = study.write(cases, predictions, task="multilabel", unsure_labels=policy, threshold="youden").measure()
    rows = rows.loc["test", "all"]
    per_case = pd.read_csv(study.model_file("per_case.csv")).query("target == 'edema'").set_index("case_id")
    assert per_case.label.isna().equals(cases.set_index("case_id").edema[per_case.index] == -1)

    is_test = cases.split == "test"
    sure = is_test & (cases.edema != -1)
    labels = [*cases.edema[sure], *cases.mass[is_test].abs()]
    micro = peer.roc_auc_score(labels, [*predictions.edema[sure], *predictions.mass[is_test]])
    assert rows.estimate["micro", "auroc"] == pytest.approx(micro)
    assert rows.n_cases["mass", "auroc"] == is_test.sum()

    alone = cases.drop(columns="mass").rename(columns={"edema": "label"})
    scores = predictions[["case_id"]].assign(score=predictions.edema)
    expected = study.write(alone, scores, unsure_labels={"uncertain": "ignore"}, threshold="youden").measure()
    expected = expected.loc["test", "all", "1"]
    assert expected.estimate["auroc"] == pytest.approx(peer.roc_auc_score(cases.edema[sure], predictions.edema[sure]))
    metrics = [metric for metric in expected.index if "@patient" not in metric and not metric.endswith("@case")]
    columns = ["estimate", "n_patients", "n_cases", "n_events"]
    pd.testing.assert_frame_equal(rows.loc["edema"].loc[metrics, columns], expected.loc[metrics, columns])


@pytest.mark.slow
def test_a_patient_is_ignored_unless_another_case_is_positive(study):
    cases, predictions = findings()
    study.write(
        cases, predictions, task="multilabel", unsure_labels={"uncertain": "ignore"}, unit="patient", aggregate="max"
    )
    assert study.assess(with_report=True) == []
    test = cases.assign(score=predictions.edema).query("split == 'test'").groupby("patient_id")
    patients = test.agg(highest=("edema", "max"), lowest=("edema", "min"), score=("score", "max"))
    patients = patients.query("highest == 1 or lowest == 0")
    row = study.metrics().loc["test", "all", "edema", "auroc"]
    assert (row.estimate, row.n_patients) == (
        pytest.approx(peer.roc_auc_score(patients.highest, patients.score)),
        len(patients),
    )
    assert "left out of that finding only" in study.report("results.md")


@pytest.mark.slow
def test_a_finding_with_no_sure_label_is_undefined(study):
    cases, predictions = findings()
    study.write(
        cases.assign(edema=-1),
        predictions,
        task="multilabel",
        unsure_labels={"uncertain": "ignore"},
        threshold="youden",
    )
    assert study.measure().loc["test", "all", "edema"].estimate.isna().all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "message"),
    [({"oedema": "ignore", "default": "negative"}, "'oedema' is not a class"), ({"edema": "ignore"}, "not 0 or 1")],
)
def test_a_policy_must_name_classes_and_cover_them(study, policy, message):
    assert message in study.write(*findings(), task="multilabel", unsure_labels={"uncertain": policy}).refusal()
