import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import scans
from medassay.analyses.uncertainty import conformal
from medassay.analyses.uncertainty.risk_control import RatedLesions, calibrate_threshold, shortfall_p
from scans import shown
from uncertain_studies import DEPLOYMENT, UNSHIFTED, cases_table, gate_of, lesions_and_marks, verdicts, write_marks

TARGET = {"sensitivity": 0.8}


def rated(rng, n_patients, most_lesions=5, harder_by=0.0, missed=0.0, decimals=12):
    """A patient's lesions are alike, and those of a patient with many are easier."""
    n_lesions = rng.integers(1, most_lesions + 1, n_patients)
    patients = np.repeat(np.arange(n_patients), n_lesions)
    ratings = (rng.normal(0.2 * n_lesions - harder_by, 0.5))[patients] + rng.normal(size=len(patients))
    return np.where(rng.random(len(patients)) < missed, -np.inf, ratings.round(decimals)), patients


def slow_threshold(lesions, sensitivity):
    """Tries every score of a table with a row for each lesion."""
    n = lesions.patient_id.nunique()

    def bound(threshold):
        return ((~(lesions.score >= threshold)).groupby(lesions.patient_id).mean().sum() + 1) / (n + 1)

    return max(score for score in set(lesions.score.dropna()) if bound(score) <= 1 - sensitivity + 1e-12)


@given(st.integers(0, 10_000), st.sampled_from([0.7, 0.8, 0.9]))
def test_the_threshold_is_the_last_that_mapies_bound_allows(seed, sensitivity):
    from mapie.risk_control.methods import get_r_hat_plus

    rng = np.random.default_rng(seed)
    ratings, patients = rated(rng, int(rng.integers(3, 60)), missed=0.05, decimals=1)
    scores = np.unique(ratings[np.isfinite(ratings)])
    losses = np.array([(ratings[patients == patient, None] < scores).mean(axis=0) for patient in np.unique(patients)])
    _, bounds = get_r_hat_plus(losses, scores, "crc", None, None, None)
    expected = scores[bounds <= 1 - sensitivity + 1e-12].max(initial=-np.inf)
    assert calibrate_threshold(RatedLesions.of(ratings, patients), sensitivity) == expected


def test_new_patients_reach_the_target_on_average_and_not_by_far():
    rng, achieved = np.random.default_rng(0), []
    for _ in range(2000):
        tuning, tested = (RatedLesions.of(*rated(rng, 40)) for _ in range(2))
        achieved.append(tested.sensitivity(calibrate_threshold(tuning, 0.9)))
    assert 0.9 <= np.mean(achieved) <= 0.9 + 2 / 41


def test_with_one_lesion_each_the_permutation_test_is_the_beta_binomial():
    rng = np.random.default_rng(0)
    tuning, tested = (RatedLesions.of(*rated(rng, 50, most_lesions=1, harder_by=by)) for by in (0, 0.2))
    n_found = 50 * tested.sensitivity(calibrate_threshold(tuning, 0.8))
    expected = stats.betabinom.cdf(round(n_found), 50, 41, 10)
    assert 0.01 < expected < 0.9
    assert shortfall_p(tuning, tested, 0.8, n_permutations=20_000, seed=0) == pytest.approx(expected, abs=0.01)


def flagged_rates(n_studies, **of_test_set):
    """How often the permutation test, and the beta-binomial law, find a shortfall."""
    rng, flagged = np.random.default_rng(0), []
    for seed in range(n_studies):
        tuning, tested = RatedLesions.of(*rated(rng, 40, 8)), RatedLesions.of(*rated(rng, 40, 8, **of_test_set))
        n_found = 40 * tested.sensitivity(calibrate_threshold(tuning, 0.9))
        by_permutation = shortfall_p(tuning, tested, 0.9, n_permutations=199, seed=seed)
        flagged.append([by_permutation < 0.05, conformal.shortfall_p(n_found, [40], [40], 0.9) < 0.05])
    return np.mean(flagged, axis=0)


def test_a_valid_threshold_is_seldom_flagged_and_a_shifted_one_mostly():
    assert flagged_rates(400)[0] <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / 400)
    by_permutation, by_law = flagged_rates(100, harder_by=1)
    assert by_permutation > 0.8 and by_permutation > by_law


@pytest.mark.parametrize("per_class", [True, False])
def test_what_the_test_set_achieved_is_a_plain_loop(study, per_class):
    rng = np.random.default_rng(0)
    cases = cases_table(80, rng)
    tables = lesions_and_marks(cases, rng, classes=("cyst", "nodule"))
    write_marks(study, cases, *tables, {**TARGET, "per_class": per_class}, subgroups=["site"], design=DEPLOYMENT)
    assert verdicts(study) == UNSHIFTED
    metrics = study.metrics()

    lesions, false_marks = (table.merge(cases) for table in tables)
    tuning = lesions.query("split == 'val'")
    thresholds = {
        name: slow_threshold(tuning[tuning["class"] == name] if per_class else tuning, 0.8)
        for name in ("cyst", "nodule")
    }
    assert metrics.estimate["test", "all", "cyst" if per_class else "all", "conformal_threshold"] == thresholds["cyst"]
    for subgroup, sites in (("all", ["north", "south"]), ("site=south", ["south"])):
        for target, classes in (("all", list(thresholds)), ("nodule", ["nodule"])):
            tested = cases[(cases.split == "test") & cases.site.isin(sites)]
            true, false = (
                table[table.case_id.isin(tested.case_id) & table["class"].isin(classes)]
                for table in (lesions, false_marks)
            )
            is_found, is_false = (table.score >= table["class"].map(thresholds) for table in (true, false))
            expected = {
                "conformal_sensitivity": is_found.mean(),
                "patient_conformal_sensitivity": is_found.groupby(true.patient_id).mean().mean(),
                "conformal_afp": is_false.sum() / len(tested),
            }
            rows = metrics.loc["test", subgroup, target].loc[list(expected)]
            assert rows.estimate.to_dict() == pytest.approx(expected)
            assert (rows.ci_low < rows.estimate).all() and (rows.estimate <= rows.ci_high).all()
    per_case = pd.read_csv(study.model_file("per_case_uncertainty.csv"))
    afp = metrics.estimate["test", "all", "all", "conformal_afp"]
    assert per_case.n_false_marks.sum() / per_case.case_id.nunique() == pytest.approx(afp)


def test_a_threshold_on_logits_can_be_copied_into_the_config(study):
    rng = np.random.default_rng(0)
    cases = cases_table(40, rng)
    tables = [
        table.assign(score=special.logit(table.score.clip(0.01, 0.99))) for table in lesions_and_marks(cases, rng)
    ]
    found = write_marks(study, cases, *tables, TARGET, model={"scores": "logit"}).measure().loc["test", "all", "nodule"]
    probability = float(re.search(r"it is ([\d.]+)\.", found.note["conformal_threshold"])[1])
    write_marks(study, cases, *tables, TARGET, model={"scores": "logit"}, threshold=probability - 1e-6)
    fixed = study.measure().loc["test", "all", "nodule"].estimate
    assert fixed["localization_accuracy@iou0.1"] == found.estimate["conformal_sensitivity"]
    assert fixed["afp@iou0.1"] == pytest.approx(found.estimate["conformal_afp"])


def test_a_harder_test_set_blocks_a_deployment_and_moves_no_threshold(study):
    thresholds = []
    for harder_by, expected in ((0, {}), (1.5, {"COVERAGE_BELOW_TARGET": "Major"})):
        rng = np.random.default_rng(0)
        cases = cases_table(80, rng)
        write_marks(study, cases, *lesions_and_marks(cases, rng, harder_by=harder_by), TARGET, design=DEPLOYMENT)
        assert verdicts(study) == {**expected, **UNSHIFTED}
        thresholds.append(study.metrics().estimate["test", "all", "nodule", "conformal_threshold"])
    assert thresholds[0] == thresholds[1]
    text = shown(study)
    assert "would miss more lesions" in text and "conformal risk control (Angelopoulos et al. 2024)" in text
    assert "Other metrics" not in text and "guaranteed" not in text.replace("not guaranteed", "")


def test_a_target_out_of_reach_is_no_method_and_the_one_suggested_is(study):
    rng = np.random.default_rng(0)
    cases = cases_table(80, rng)
    tables = lesions_and_marks(cases, rng, missed=0.3)
    assert verdicts(write_marks(study, cases, *tables, TARGET, design=DEPLOYMENT)) == {
        "POINT_PREDICTION_NO_UNCERTAINTY": "Major"
    }
    assert np.isnan(study.metrics().estimate["test", "all", "nodule", "conformal_threshold"])
    reachable = float(re.search(r"at most ([\d.]+)\.$", gate_of(study)["claims"][0]["finding"])[1])
    for target, has_threshold in ((reachable, True), (reachable + 0.01, False)):
        found = verdicts(write_marks(study, cases, *tables, {"sensitivity": target}, design=DEPLOYMENT))
        assert ("POINT_PREDICTION_NO_UNCERTAINTY" not in found) == has_threshold


@pytest.mark.slow
def test_a_warning_says_when_patients_with_many_lesions_are_harder(study):
    cases = cases_table(400, np.random.default_rng(0), most_cases=1)
    cases.loc[300:, ["split", "site"]] = ["external", "island"]
    rows = []
    for number, case in enumerate(cases.case_id):
        scores = [0.9] + [0.1] * 7 if number % 20 < 2 else [0.9]
        rows += [(case, "nodule", 20 * place, 0, score) for place, score in enumerate(scores)]
    lesions = pd.DataFrame(rows, columns=["case_id", "class", "x", "y", "score"]).assign(w=10, h=10)
    block = {"conformal": TARGET, "shift": "external"}
    text = shown(write_marks(study, cases, lesions, lesions[:0], None, uncertainty=block, design=DEPLOYMENT))
    assert verdicts(study) == {}
    assert "clearly below its target of 0.8: 0.588 for nodule in the test set" in text
    assert "| nodule | m | external set (shifted) |" in text


def test_one_class_out_of_reach_is_a_shortfall(study):
    rng = np.random.default_rng(0)
    cases = cases_table(80, rng)
    lesions, false_marks = lesions_and_marks(cases, rng, classes=("cyst", "nodule"))
    lesions.loc[(lesions["class"] == "cyst") & (lesions.index % 3 == 0), "score"] = np.nan
    assert verdicts(write_marks(study, cases, lesions, false_marks, TARGET, design=DEPLOYMENT)) == {
        "COVERAGE_BELOW_TARGET": "Major",
        **UNSHIFTED,
    }
    assert "every mark is counted" in study.metrics().note["test", "all", "cyst", "conformal_sensitivity"]


def test_inputs_that_cannot_be_calibrated_or_tested_never_pass(study):
    rng = np.random.default_rng(0)
    cases = cases_table(40, rng)
    tables, is_tested = lesions_and_marks(cases, rng, missed=0), lambda table: table.merge(cases).split.eq("test").array
    constant = [table.assign(score=1) for table in tables]
    assert "all the same one" in write_marks(study, cases, *constant, TARGET).refusal()
    only_tested = [tables[0].assign(score=tables[0].score.where(is_tested(tables[0]))), tables[1][is_tested(tables[1])]]
    assert "POINT_PREDICTION_NO_UNCERTAINTY" in verdicts(
        write_marks(study, cases, *only_tested, TARGET, design=DEPLOYMENT)
    )
    assert "check that they cover that set" in gate_of(study)["claims"][0]["finding"]
    write_marks(study, cases, tables[0][~is_tested(tables[0])], tables[1], TARGET)
    assert verdicts(study)["CONFORMAL_NO_COVERAGE_VALIDATION"] == "Major"


def test_maps_of_scores_are_calibrated_too(study):
    cases = cases_table(20, np.random.default_rng(0), most_cases=1)
    study.save("cases.csv", cases)
    maps = [scans.square() * np.float32((number + 1) / 32) for number in range(20)]
    settings = {"task": "detection", "match": {"mask_iou": 0.1}, "uncertainty": {"conformal": TARGET}, "resamples": 20}
    found = scans.write(study, [scans.square()] * 20, maps, **settings).measure().loc["test", "all"].estimate
    # The 9th highest of the 10 calibration scores is 3/32, and of the test set's only 2/32 is lower.
    assert found.xs("conformal_threshold", level="metric").item() == 3 / 32
    assert found.xs("conformal_sensitivity", level="metric").item() == pytest.approx(0.9)
