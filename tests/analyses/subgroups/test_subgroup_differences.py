"""`subgroup_differences.csv`, and what the report makes of it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

import marks
import scans
import subgroup_gaps
from medassay.analyses.calibration.metrics import CALIBRATION_SLOPE
from medassay.analyses.subgroups import analysis
from medassay.analyses.subgroups.smallest_gaps import smallest_gap_of
from medassay.cli import main
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.formats.write import read_json
from medassay.tasks.classification.metrics import AUROC, SPECIFICITY
from medassay.tasks.segmentation.metrics import HD95
from studies import Study, class_tables

EXTERNAL = {"split_seed": None, "split_source": "external"}
FACTORS = {
    "modality": "modality",
    "sex": "sex",
    "age": {"bins": [40, 60], "reference": "Under 40"},
    "sex_and_modality": {"cross": ["sex", "modality"]},
}


def scanned(n_patients=400, shift_in_us=0.2, seed=0):
    """Each patient has two scans, perhaps of different modalities. The model is poor at ultrasound."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(n_patients), 2)
    cases = pd.DataFrame(
        {
            "case_id": [f"scan{i:04d}" for i in range(len(patient))],
            "patient_id": [f"PAT{i:04d}" for i in patient],
            "label": (rng.random(n_patients) < 0.4).astype(int)[patient],
            "modality": rng.choice(["CT", "MR", "US"], len(patient)),
            "sex": rng.choice(["F", "M"], n_patients)[patient],
            "age": rng.integers(20, 80, n_patients)[patient],
        }
    )
    noise = 0.8 * rng.normal(size=n_patients)[patient] + 0.6 * rng.normal(size=len(patient))
    return cases.assign(score=expit(np.where(cases.modality == "US", shift_in_us, 1.6) * cases.label + noise - 0.8))


def write(study, table, **settings):
    return study.write(table.drop(columns="score"), table[["case_id", "score"]], **{**EXTERNAL, **settings})


def differences(study):
    table = pd.read_csv(study.model_file("subgroup_differences.csv"), dtype={"target": str, "level": str})
    return table.set_index(["factor", "level", "target", "metric"]).sort_index()


def first_screen(study):
    return study.report("results.md").partition("\n## Headline metrics")[0]


@pytest.fixture(scope="module")
def with_a_gap(tmp_path_factory):
    table = scanned()
    study = write(Study(tmp_path_factory.mktemp("gap") / "study"), table, subgroups=FACTORS, resamples=600)
    assert study.assess(with_report=True) == []
    return study, table


def fit(table, *, slope):
    logits = logit(table.score.to_numpy())
    design, offset = (sm.add_constant(logits), None) if slope else (np.ones((len(table), 1)), logits)
    return sm.GLM(table.label.to_numpy(), design, family=sm.families.Binomial(), offset=offset).fit().params[-1]


PEERS = {
    "auroc": lambda table: roc_auc_score(table.label, table.score),
    "sensitivity": lambda table: (table.score[table.label == 1] >= 0.5).mean(),
    "specificity": lambda table: (table.score[table.label == 0] < 0.5).mean(),
    "calibration_intercept": lambda table: fit(table, slope=False),
    "calibration_slope": lambda table: fit(table, slope=True),
}


def test_the_file_has_its_columns_and_a_row_for_each_level_but_the_reference(with_a_gap):
    study, _ = with_a_gap
    header = study.model_file("subgroup_differences.csv").read_text().partition("\n")[0]
    assert header == "cohort,factor,level,against,target,metric,difference,ci_low,ci_high,p_value,p_holm"
    found = differences(study)
    assert len(found) == (3 + 2 + 2 + 6) * len(PEERS)
    assert set(found.against["age"]) == {"under 40"}
    assert set(found.drop("age").against) == {"rest"}


@pytest.mark.parametrize("metric", PEERS)
def test_each_difference_is_that_of_a_peer(with_a_gap, metric):
    study, table = with_a_gap
    is_us, is_woman = table.modality == "US", table.sex == "F"
    sides = {
        ("modality", "US"): (is_us, ~is_us),
        ("sex", "F"): (is_woman, ~is_woman),
        ("sex", "M"): (~is_woman, is_woman),
        ("age", "60 and over"): (table.age >= 60, table.age < 40),
        ("sex_and_modality", "F & US"): (is_woman & is_us, ~(is_woman & is_us)),
    }
    found = differences(study).difference
    for (factor, level), (own, other) in sides.items():
        expected = PEERS[metric](table[own]) - PEERS[metric](table[other])
        assert found[factor, level, "1", metric] == pytest.approx(expected, abs=1e-6)


def test_the_intervals_allow_for_patients_on_both_sides_as_clustered_regressions_do(with_a_gap):
    study, table = with_a_gap
    found = differences(study).loc["modality", "MR", "1"]

    def clustered(rows, outcome, **model):
        design = sm.add_constant((rows.modality == "MR").to_numpy(dtype=float))
        groups = pd.factorize(rows.patient_id)[0]
        fitted = sm.GLM(outcome.to_numpy(dtype=float), design, **model).fit(
            cov_type="cluster", cov_kwds={"groups": groups}
        )
        return np.ptp(fitted.conf_int()[1])

    negatives = table[table.label == 0]
    widths = found.ci_high - found.ci_low
    assert widths["specificity"] == pytest.approx(clustered(negatives, negatives.score < 0.5), rel=0.12)
    by_glm = clustered(table, table.label, family=sm.families.Binomial(), offset=logit(table.score.to_numpy()))
    assert widths["calibration_intercept"] == pytest.approx(by_glm, rel=0.12)


def test_holms_correction_covers_the_whole_file_and_counts_a_mirrored_pair_once(with_a_gap):
    found = differences(with_a_gap[0])
    assert found.p_holm["sex", "M"].tolist() == found.p_holm["sex", "F"].tolist()
    tests = found.drop(("sex", "M"))
    assert tests.p_holm.to_numpy() == pytest.approx(multipletests(tests.p_value, method="holm")[1])
    assert tests.p_value.min() < 1 / 600 / len(tests)  # far below what counting resamples could give


def test_a_clear_gap_is_a_warning_on_the_first_screen_and_no_failure(with_a_gap):
    study, table = with_a_gap
    is_us = table.modality == "US"
    low, usual = PEERS["sensitivity"](table[is_us]), PEERS["sensitivity"](table[~is_us])
    gap = f"Sensitivity is {low:.3f} in the subgroup “modality: US”, against {usual:.3f} in all other cases"
    assert gap in first_screen(study)
    assert read_json(study.results / ".medassay/assessments/s/outcome.json")["exit_code"] == 0
    report = study.report("results.md")
    assert "## Differences between subgroups" in report
    assert "the reference level (under 40 for age)" in report
    assert "Of 60 comparisons" in report


def test_the_provenance_has_the_files_hash(with_a_gap):
    outputs = read_json(with_a_gap[0].results / "s" / "provenance.json")["outputs"]
    assert "models/m/subgroup_differences.csv" in [output["path"] for output in outputs]


@pytest.mark.slow
def test_measuring_the_rests_a_few_at_a_time_changes_nothing(with_a_gap, study, monkeypatch):
    monkeypatch.setattr(analysis, "_VALUES_MEASURED_AT_ONCE", 1)
    write(study, with_a_gap[1].sample(frac=1, random_state=0), subgroups=FACTORS, resamples=600).measure()
    assert differences(study).equals(differences(with_a_gap[0]))


@pytest.mark.slow
def test_a_level_with_too_few_patients_has_a_difference_and_no_test(study):
    table = scanned(100, shift_in_us=1.6)
    few = [*table[table.label == 1].patient_id.unique()[:3], *table[table.label == 0].patient_id.unique()[:9]]
    table["site"] = np.where(table.patient_id.isin(few), "small", "large")
    assert write(study, table, subgroups=["site", "sex"]).assess(with_report=True) == []
    small = differences(study).loc["site", "small", "1", "auroc"]
    assert small[["difference", "ci_low", "p_value", "p_holm"]].isna().tolist() == [False, True, True, True]
    assert "gap" not in first_screen(study)
    assert "No clear gap was found in 5 comparisons" in study.report("results.md")
    assert "Not tested, because one side has too few patients" in study.report("results.md")


def test_macro_averages_over_different_classes_are_not_compared(study):
    cases, predictions = class_tables(patients=200)
    cases.loc[(cases.label == "c") & (cases.site == "north"), "site"] = "south"
    study.write(cases, predictions, task="multiclass", subgroups=["site"]).measure()
    found = differences(study).loc["site"]
    assert np.isnan(found.difference["north", "macro", "auroc"])
    assert found.p_holm["south", "macro", "auroc"] > 0.05


def test_a_factor_that_names_patients_is_not_tested_nor_is_one_that_crosses_it(study):
    table = scanned(60).assign(mrn=lambda own: np.where(own.index < 60, "K771", "K772"))
    factors = {"sex": "sex", "record": "mrn", "both": {"cross": ["sex", "record"]}}
    write(study, table, subgroups=factors).measure()
    assert set(differences(study).index.unique("factor")) == {"sex"}


def test_a_case_that_lacks_one_part_of_a_crossed_factor_is_missing(study):
    table = scanned(40)
    table.loc[:5, "sex"] = ""
    factors = {"sex": "sex", "age": {"bins": [50]}, "both": {"cross": ["sex", "age"]}}
    sizes = write(study, table, subgroups=factors).measure().n_cases.loc["test", :, "1", "auroc"]
    assert sizes["both=missing"] == 6
    assert sizes["both=F & 50 and over"] == ((table.sex == "F") & (table.age >= 50)).sum()


def test_an_unknown_reference_is_refused_with_the_levels(study):
    refusal = write(study, scanned(20), subgroups={"modality": {"reference": "MRI"}}).refusal()
    assert "Did you mean 'MR'? Use one of 'CT', 'MR', 'US'" in refusal


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"cross": ["sex"]}, "at least two factors"),
        ({"cross": ["sex", "sex"]}, "each once"),
        ({"cross": ["sex", "modalty"]}, "Did you mean 'modality'"),
        ({"cross": ["sex", "both"]}, "read from a column"),
        ({"cross": ["sex", "modality"], "bins": [1]}, "no column or bins of its own"),
    ],
)
def test_a_crossing_that_cannot_be_meant_is_refused(study, entry, words):
    write(study, scanned(20), subgroups={"sex": "sex", "modality": "modality", "both": entry})
    with pytest.raises(InputError) as refused:
        load_config(study.config)
    assert words in " ".join(problem.describe() for problem in refused.value.problems)


def test_masks_are_compared_by_dice_and_distance(study):
    sites, rng = np.array(["a", "b", "c"] * 12), np.random.default_rng(0)
    stops = np.where(sites == "c", 7, 11) + rng.integers(0, 2, len(sites))
    study.save("cases.csv", pd.DataFrame({"case_id": [f"c{i}" for i in range(len(sites))], "site": sites}))
    predictions = [scans.square(stop=stop) for stop in stops]
    scans.write(study, [scans.square()] * len(sites), predictions, subgroups=["site"]).measure()
    areas = (stops - 2) ** 2
    dice = 2 * areas / (areas + 100)
    found = differences(study).loc["site", "c"].groupby("metric").first()
    assert found.difference["dice"] == pytest.approx(dice[sites == "c"].mean() - dice[sites != "c"].mean())
    assert found.p_holm["dice"] < 0.05 < found.difference["hd95"]


@pytest.mark.slow
def test_a_detector_is_compared_by_its_lesions_and_false_positives_but_not_by_lesion_size(study):
    ids, sites = [f"c{i}" for i in range(60)], np.array(["a", "b", "c"] * 20)
    lesions = pd.DataFrame({"case_id": ids, "x": 10, "y": 10, "w": 10 + np.arange(60), "h": 20})
    found_lesions = lesions[(sites != "c") | (np.arange(60) < 12)].assign(score=0.9)
    table = pd.DataFrame({"case_id": ids, "patient_id": ids, "site": sites})
    marks.write(study, lesions, found_lesions, table=table, subgroups=["site"]).measure()
    found = differences(study)
    assert set(found.index.unique("factor")) == {"site"}
    of_site = found.loc["site", "c"].groupby("metric").first()
    assert [name.partition("@")[0] for name in of_site.index] == ["afp", "cpm", "localization_accuracy"]
    assert of_site.difference["cpm"] == pytest.approx(4 / 20 - 1)
    assert of_site.p_holm["cpm"] < 0.001


@pytest.mark.parametrize(
    ("metric", "too_small", "large_enough"),
    [
        (AUROC, (0.99, 0.95), (0.85, 0.80)),
        (SPECIFICITY, (0.93, 0.90), (0.99, 0.97)),
        (SPECIFICITY, (0.999, 0.995), (0.80, 0.74)),
        (HD95, (10, 10.5), (10, 12)),
        (CALIBRATION_SLOPE, (1, 0.9), (1, 0.7)),
    ],
)
def test_a_trivial_difference_is_no_clear_gap(metric, too_small, large_enough):
    assert not smallest_gap_of(metric).is_reached(*too_small)
    assert smallest_gap_of(metric).is_reached(*large_enough)


@pytest.mark.slow
def test_verify_notices_an_edit_and_a_run_makes_a_lost_file_again(study):
    assert write(study, scanned(60), subgroups=["sex"]).run().returncode == 0
    file = study.model_file("subgroup_differences.csv")
    written = file.read_text()
    assert main(["verify", str(study.results)]) == 0
    file.write_text(written.replace("sex", "age"))
    assert main(["verify", str(study.results)]) != 0
    file.unlink()
    assert study.run().returncode == 0
    assert file.read_text() == written


@pytest.mark.slow
def test_simulated_studies_raise_a_true_gap_and_seldom_a_false_one():
    without_gap = [setting for setting in subgroup_gaps.SETTINGS if setting.least_raised is None]
    studies = [subgroup_gaps.simulate(setting, seed) for setting in without_gap for seed in range(8)]
    assert np.mean([any(row.is_clear_gap for row in rows) for rows in studies]) <= 0.05
    with_gap = [setting for setting in subgroup_gaps.SETTINGS if setting.least_raised]
    raised = [
        subgroup_gaps.raises_the_gap(setting, subgroup_gaps.simulate(setting, seed))
        for setting in with_gap
        for seed in range(10)
    ]
    assert np.mean(raised) >= 0.85
