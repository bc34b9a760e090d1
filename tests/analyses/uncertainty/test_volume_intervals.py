import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from medassay.analyses.uncertainty.conformal import fewest_patients, rank_for, shortfall_p
from medassay.analyses.uncertainty.options import Conformal
from medassay.analyses.uncertainty.volume_intervals import calibrate_margin
from scans import shown
from uncertain_studies import DEPLOYMENT, UNSHIFTED, cases_table, gate_of, verdicts, write_masks


def volumes(rng, n_patients, most_cases=1):
    """A patient's cases share their error, and patients with more cases are easier."""
    n_cases = rng.integers(1, most_cases + 1, n_patients)
    patients = np.repeat(np.arange(n_patients), n_cases)
    predicted = rng.lognormal(3, 1, n_patients)[patients]
    errors = (rng.normal(0, 0.3, n_patients) / n_cases)[patients] + rng.normal(0, 0.02, len(patients))
    return predicted * np.exp(errors), predicted, patients


def masks_of(liver, tumour=0):
    """A mask with so many pixels of each."""
    mask = np.zeros(400, np.uint8)
    mask[: int(liver)], mask[300 : 300 + int(tumour)] = 1, 2
    return mask.reshape(20, 20)


def write(study, cases, reference, predicted, conformal=None, **options):
    folders = {"ref": [masks_of(*sizes) for sizes in reference], "pred": [masks_of(*sizes) for sizes in predicted]}
    shift = {"shift": options.pop("shift")} if "shift" in options else {}
    return write_masks(study, cases, folders, {"conformal": conformal or {}, **shift}, design=DEPLOYMENT, **options)


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([0.8, 0.9, 0.95]))
def test_the_interval_is_mapies(seed, coverage):
    from mapie.regression import SplitConformalRegressor
    from sklearn.linear_model import LinearRegression

    rng = np.random.default_rng(seed)
    reference, predicted, patients = volumes(rng, int(rng.integers(25, 200)))
    new = volumes(rng, 30)[1]
    identity = LinearRegression().fit([[0], [1]], [0, 1])
    mapie = SplitConformalRegressor(identity, confidence_level=coverage, prefit=True)
    expected = mapie.conformalize(predicted[:, None], reference).predict_interval(new[:, None])[1][..., 0]
    margin = calibrate_margin(reference, predicted, patients, Conformal(coverage=coverage), seed)
    assert np.column_stack(margin.interval(new)) == pytest.approx(expected.clip(0))


@pytest.mark.parametrize("volume_error", ["absolute", "relative"])
def test_new_patients_are_covered_as_often_as_stated_and_seldom_flagged(volume_error):
    rng, coverages, n_flagged = np.random.default_rng(0), [], 0
    for seed in range(1000):
        margin = calibrate_margin(*volumes(rng, 19, most_cases=6), Conformal(volume_error=volume_error), seed)
        reference, predicted, patients = volumes(rng, 40, most_cases=6)
        low, high = margin.interval(predicted)
        is_covered = (low <= reference) & (reference <= high)
        assert (margin.covers(reference, predicted) == is_covered).all()
        by_patient = np.bincount(patients, is_covered) / np.bincount(patients)
        coverages.append(by_patient.mean())
        n_flagged += shortfall_p(by_patient.sum(), [40], [19], 0.9) < 0.05
    assert np.mean(coverages) == pytest.approx(0.9, abs=3 * stats.sem(coverages))
    assert n_flagged <= 50


@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.9, 0.93, 0.95, 0.99])
def test_the_fewest_patients_are_the_first_with_a_rank(coverage):
    assert fewest_patients(coverage) == next(n for n in range(1, 200) if rank_for(n, coverage) <= n)


def test_many_cases_of_few_patients_do_not_bound_the_interval():
    ones = np.ones(80)
    margin = calibrate_margin(2 * ones, ones, np.arange(80) % 8, Conformal(), seed=0)
    assert margin.why_unbounded == "it was calibrated on 8 patients, and at least 9 are needed"
    assert calibrate_margin(2 * ones, ones, np.arange(80) % 9, Conformal(), seed=0).value == 1
    missed = calibrate_margin(ones, np.arange(80.0) % 2, np.arange(80), Conformal(volume_error="relative"), seed=0)
    assert "misses the structure too often" in missed.why_unbounded


@pytest.mark.parametrize("volume_error", ["absolute", "relative"])
def test_coverage_and_width_are_a_plain_loop(study, volume_error):
    rng = np.random.default_rng(0)
    cases = cases_table(60, rng)
    cases = cases[(cases.split == "test") | ~cases.patient_id.duplicated()].reset_index(drop=True)
    reference = np.c_[rng.integers(50, 200, len(cases)), rng.integers(10, 40, len(cases))]
    predicted = reference + rng.integers(-9, 10, reference.shape)
    is_healthy = rng.random(len(cases)) < 0.3
    reference[is_healthy, 1] = predicted[is_healthy, 1] = 0
    conformal = {"coverage": 0.8, "volume_error": volume_error}
    assert verdicts(write(study, cases, reference, predicted, conformal, spacing=0.7)) == UNSHIFTED
    per_case = pd.read_csv(study.model_file("per_case_uncertainty.csv")).set_index(["target", "case_id"])

    for column, name in enumerate(("liver", "tumour")):
        table = cases.assign(reference=reference[:, column], predicted=predicted[:, column]).query("reference > 0")
        scale = table.predicted if volume_error == "relative" else 1
        table = table.assign(error=(table.reference - table.predicted).abs() / scale, scale=scale)
        val, test = table.query("split == 'val'"), table.query("split == 'test'")
        margin = min(error for error in val.error if (val.error <= error).sum() >= 0.8 * (len(val) + 1))
        low, high = (0.49 * (test.predicted + sign * margin * test.scale).clip(0) for sign in (-1, 1))
        is_covered, found = test.error <= margin, study.metrics().loc["test", "all", name]
        if volume_error == "relative":
            assert found.estimate["relative_volume_margin"] == pytest.approx(margin)
        else:
            assert found.estimate["volume_margin"] == pytest.approx(0.49 * margin)
        assert found.estimate["coverage"] == pytest.approx(is_covered.mean())
        assert found.n_cases["coverage"] == len(test) and found.ci_low["coverage"] < is_covered.mean()
        assert found.estimate["patient_coverage"] == pytest.approx(is_covered.groupby(test.patient_id).mean().mean())
        assert found.estimate["volume_interval_width"] == pytest.approx((high - low).mean())
        assert per_case.volume_high[name][test.case_id].tolist() == pytest.approx(high.tolist())


def test_a_shortfall_at_another_site_blocks_a_deployment(study):
    cases = cases_table(60, np.random.default_rng(0), most_cases=1)
    cases.loc[40:, "split"] = "external"
    reference = np.full((60, 1), 100)
    predicted = reference + np.where(cases.split == "external", 9, np.arange(60) % 5)[:, None]
    write(study, cases, reference, predicted, structures={"liver": 1}, shift="external")
    assert verdicts(study) == {"COVERAGE_BELOW_TARGET": "Major"}
    assert "0.000 for liver in the external" in gate_of(study)["claims"][0]["finding"]
    row = study.metrics().loc["test", "all", "liver", "coverage"]
    assert [row.ci_low, row.ci_high] == pytest.approx(stats.binomtest(20, 20).proportion_ci())


@pytest.mark.slow
def test_the_gate_fails_when_often_imaged_patients_are_harder(study):
    patients = np.repeat(np.arange(140), [5 if 60 <= patient < 68 else 1 for patient in range(140)])
    cases = pd.DataFrame({"case_id": [f"c{number}" for number in range(len(patients))], "patient_id": patients})
    cases["split"] = np.where(patients < 60, "val", "test")
    reference = np.full((len(cases), 1), 100)
    predicted = reference + np.where(np.bincount(patients)[patients] > 1, 9, 1)[:, None]
    text = shown(write(study, cases, reference, predicted, structures={"liver": 1}))
    assert verdicts(study) == {**UNSHIFTED, "COVERAGE_BELOW_TARGET": "Major"}
    assert "0.643" in gate_of(study)["claims"][0]["finding"] and "0.643" in text


def test_an_unbounded_interval_is_flagged_and_is_no_method(study):
    cases = cases_table(20, np.random.default_rng(0), most_cases=1)
    sizes = np.c_[np.full(20, 100), 20 * (np.arange(20) < 8)]
    text = shown(write(study, cases, sizes, sizes))
    assert "cannot bound the conformal interval for the volume of tumour" in text and verdicts(study) == UNSHIFTED
    rows = study.metrics().loc["test", "all", "tumour"].loc[["coverage", "volume_interval_width", "volume_margin"]]
    assert rows.estimate.isna().all() and rows.note.str.contains("4 patients, and at least 9").all()
    assert verdicts(write(study, cases, sizes, sizes, {"coverage": 0.95})) == {
        "POINT_PREDICTION_NO_UNCERTAINTY": "Major"
    }
    assert "at least 19 are needed" in gate_of(study)["claims"][0]["finding"]


def test_coverage_needs_enough_patients_apart_from_the_calibration(study):
    cases, sizes = cases_table(20, np.random.default_rng(0), most_cases=1), np.full((20, 1), 100)
    assert verdicts(write(study, cases, sizes, sizes, tune_on="test"))["CONFORMAL_NO_COVERAGE_VALIDATION"] == "Major"
    cases["split"] = ["val"] * 16 + ["test"] * 4
    assert verdicts(write(study, cases, sizes, sizes))["CONFORMAL_NO_COVERAGE_VALIDATION"] == "Major"
