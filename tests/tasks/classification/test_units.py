"""Any column as the unit of analysis, and the ways to combine its cases."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as peer

from medassay.tasks.classification.aggregation import Groups, combined_scores
from medassay.tasks.classification.options import TopK
from studies import read_metrics

BY_PANDAS = {
    "max": "max",
    "top_k": lambda scores: scores.nlargest(3).mean(),
    "vote": lambda scores: (scores >= 0.5).mean(),
}


def tiles():
    """Forty patients with two slides each, of one to six tiles."""
    rng = np.random.default_rng(0)
    slide = np.repeat(np.arange(80), rng.integers(1, 7, 80))
    label = (rng.random(80) < 0.4)[slide].astype(int)
    cases = pd.DataFrame({"slide": [f"s{i}" for i in slide], "patient_id": slide // 2, "label": label, "split": "test"})
    cases["score"] = (0.25 * label + 0.75 * rng.random(len(slide))).round(2)
    return cases.assign(case_id=[f"t{i}" for i in rng.permutation(len(slide))])


def write(study, cases, **settings):
    return study.write(cases.drop(columns="score"), cases[["case_id", "score"]], **{"unit": "slide", **settings})


@given(seed=st.integers(0, 2**32), k=st.integers(1, 5))
def test_the_mean_of_the_highest_is_taken_for_each_class(seed, k):
    rng = np.random.default_rng(seed)
    codes, scores = rng.integers(6, size=20), rng.random((20, 2)).round(1)
    expected = [np.sort(scores[codes == code], axis=0)[-k:].mean(axis=0) for code in np.unique(codes)]
    assert combined_scores(Groups.by(codes), scores, TopK(top_k=k), "probability") == pytest.approx(np.array(expected))


@pytest.mark.parametrize("aggregate", BY_PANDAS)
def test_tiles_combine_to_slides_while_patients_are_resampled(study, aggregate):
    cases = tiles()
    write(study, cases, aggregate={"top_k": 3} if aggregate == "top_k" else aggregate)
    rows = study.measure().loc["test", "all", "1"]
    slides = cases.groupby("slide").agg({"label": "max", "score": BY_PANDAS[aggregate]})
    auroc = rows.loc["auroc"]
    assert auroc.estimate == pytest.approx(peer.roc_auc_score(slides.label, slides.score), abs=1e-3)
    assert rows.estimate["specificity"] == pytest.approx(peer.recall_score(slides.label == 0, slides.score < 0.5))
    assert (auroc.unit, auroc.n_patients, auroc.n_cases, auroc.n_events) == (
        "slide",
        40,
        len(cases),
        slides.label.sum(),
    )
    assert np.isnan(rows.estimate["brier"]) == (aggregate == "vote")


@pytest.mark.slow
def test_a_value_that_patients_share_is_a_unit_in_each_and_without_patients_units_are_resampled(study):
    cases = tiles()
    expected = write(study, cases, aggregate="mean").measure().loc["test", "all", "1", "auroc"]
    sides = cases.assign(slide=np.where(cases.slide.str[1:].astype(int) % 2, "left", "right"))
    assert write(study, sides, aggregate="mean").measure().loc["test", "all", "1", "auroc"].equals(expected)
    found = write(study, cases.drop(columns="patient_id"), aggregate="mean").measure().loc["test", "all", "1", "auroc"]
    assert (found.estimate, found.n_patients) == (expected.estimate, 80)


@pytest.mark.slow
def test_an_unsure_tile_takes_its_slide_out_and_a_slide_must_be_named(study):
    cases = tiles()
    slide = cases.slide.value_counts().idxmax()
    is_unsure = cases.index == cases.index[cases.slide == slide][0]
    write(
        study,
        cases.assign(label=cases.label.mask(is_unsure, -1)),
        aggregate="max",
        unsure_labels={"uncertain": "exclude"},
    )
    assert study.measure().n_cases["test", "all", "1", "auroc"] == (cases.slide != slide).sum()
    assert (
        "1 case has no value"
        in write(study, cases.assign(slide=cases.slide.mask(is_unsure)), aggregate="max").refusal()
    )
    assert "no column 'slides'" in write(study, cases, unit="slides", aggregate="max").refusal()


@pytest.mark.slow
@pytest.mark.parametrize("scores", ["grade", "call"])
def test_a_slide_has_the_highest_grade_of_its_tiles(study, scores):
    rng, cases = np.random.default_rng(1), tiles()
    cases["label"] = rng.choice(3, len(cases), p=[0.7, 0.2, 0.1])
    cases["score"] = (cases.label + rng.choice([-1, 0, 0, 0, 0, 1], len(cases))).clip(0, 2)
    write(study, cases, task="ordinal", aggregate="max", model={"scores": scores})
    slides = cases.groupby("slide")[["label", "score"]].max()
    kappa = peer.cohen_kappa_score(slides.label, slides.score, weights="quadratic")
    assert study.measure().estimate["test", "all", "all", "quadratic_weighted_kappa"] == pytest.approx(kappa)


@pytest.mark.slow
def test_clam_on_nlst_by_patient(study, reference):
    folder = reference / "clam-nsclc"
    text = (
        (folder / "external.yaml").read_text().replace("NLST_", f"{folder}/NLST_").replace("sb_for", f"{folder}/sb_for")
    )
    study.save("config.yaml", f"bootstrap: {{resamples: 20}}\n{text}")
    study.assess()
    found = read_metrics(study.model_file("metrics.csv", "sb", "nlst"))
    assert found.estimate["test", "all", "LUSC", "auroc"] == pytest.approx(0.872807, abs=1e-6)
