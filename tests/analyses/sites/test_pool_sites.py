"""`pool_sites`, within one run."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import marks
import scans
from medassay.analyses.sites.analysis import log_oe_error
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.stats.random_effects import random_effects
from site_studies import EXTERNAL, patients_at, pool, pooled_in, read_sites, write
from studies import class_tables, codes, medassay, read_result
from survival_studies import survival_tables

SIX = dict(zip("ABCDEF", (1.0, 1.4, 1.8, 2.2, 2.6, 1.6), strict=True))
NUMBERS = ["estimate", "ci_low", "ci_high", "pi_low", "pi_high"]


def expected_in(folder):
    return {value["name"]: value["value"] for value in json.loads((folder / "expected.json").read_text())["values"]}


def assert_as_metafor(row, expected):
    assert [row.n_sites, row.estimate, row.ci_low, row.ci_high, row.tau2] == pytest.approx(
        [3, expected["est"], *expected["ci"], expected["tau2"]], abs=1e-4
    )
    assert math.isnan(row.pi_low) and math.isnan(row.pi_high) and "nothing is claimed about a new site" in row.note


def design_gate(study):
    return read_result(study.results / "s" / "qc" / "validation_design.json")


def on_sites(study):
    assert study.assess() == []
    return on_sites_of_last_run(study)


def on_sites_of_last_run(study):
    return [(c["severity"], c["finding"]) for c in design_gate(study)["claims"] if "SITE" in c["verdict"]]


@pytest.mark.slow
def test_picai_as_written(reference, tmp_path):
    done = medassay("run", reference / "picai-sites" / "config.yaml", "--output-dir", tmp_path)
    assert done.returncode == 0, done.stderr
    expected = expected_in(reference / "picai-sites")
    assert_as_metafor(read_sites(tmp_path / "prostate/models/pirads/sites.csv").iloc[0], expected["pirads.auc_pooled"])
    assert "The AUROC ranged from 0.788 at PCNN to 0.894 at ZGT." in done.stdout + done.stderr
    for site in read_result(tmp_path / "prostate" / "site_summary.json")["models"]["pirads"]["sites"]:
        assert site["values"][0]["estimate"] == pytest.approx(expected["pirads.auc_by_site"][site["name"]]["auc"])
    assert pool(tmp_path, "--out", tmp_path.parent / "picai-pooled") == 0
    assert_as_metafor(read_sites(tmp_path.parent / "picai-pooled/sites.csv").iloc[0], expected["pirads.auc_pooled"])


def test_picais_risk_model_with_independent_rows(reference, study):
    expected, table = expected_in(reference / "picai-sites"), pd.read_csv(reference / "picai-sites" / "cases.csv")
    table = table[(table.phase != "baseline") & table.risk.notna()].rename(columns={"risk": "score"})
    cases = table[["case_id", "site", "label", "score"]].assign(patient_id=table.case_id)
    found = pooled_in(write(study, cases, pool_sites="site"))
    assert_as_metafor(found.loc["1", "auroc"], expected["monitor.risk.auc_pooled"])
    assert_as_metafor(found.loc["1", "oe_ratio"], expected["monitor.risk.oe_pooled"])


def plain_auroc(cases):
    positives, negatives = (cases.score[cases.label == label].to_numpy() for label in (1, 0))
    wins = positives[:, None] > negatives
    auroc = wins.mean()
    variance = wins.mean(axis=1).var(ddof=1) / len(positives) + wins.mean(axis=0).var(ddof=1) / len(negatives)
    return logit(auroc), math.sqrt(variance) / (auroc * (1 - auroc))


@pytest.mark.slow
def test_six_sites_against_plain_formulas_and_repeats_add_nothing(study):
    cases = patients_at(SIX)
    found = pooled_in(write(study, cases, pool_sites="site"))
    sites = [site for _, site in cases.groupby("site")]
    fit = random_effects(*zip(*map(plain_auroc, sites), strict=True))
    assert list(found.loc[("1", "auroc"), NUMBERS]) == pytest.approx(expit([fit.mean, *fit.interval, *fit.prediction]))
    assert_pooled_from_intervals(study, found, ("1", "calibration_slope"), np.positive, np.positive)
    row = study.metrics().loc["test", "all", "1", "auroc_pooled"]
    assert (row.estimate, row.ci_low, row.n_patients) == (*found.loc[("1", "auroc"), NUMBERS[:2]], 720)

    thrice = pd.concat([cases.assign(case_id=cases.case_id + view) for view in "xyz"])
    repeated = pooled_in(write(study, thrice, pool_sites="site"))
    pd.testing.assert_frame_equal(repeated[NUMBERS], found[NUMBERS], rtol=1e-5)


def test_the_error_of_the_oe_ratio_is_debrays_for_one_case_a_patient():
    positive = np.arange(200) < 37
    assert log_oe_error(positive, np.arange(200)) == pytest.approx(math.sqrt(1 / 37 - 1 / 200))


@pytest.mark.slow
def test_no_site_case_or_patient_goes_missing_quietly(study):
    cases = patients_at({**SIX, "perfect": 30, "reversed": -30, "healthy": 1, "": 1, "Unknown": 1}, 60)
    cases.loc[cases.site == "healthy", "label"] = 0
    cases.loc[cases.index[cases.site == "B"][:3], "patient_id"] = cases.patient_id[:3].to_numpy()
    assert write(study, cases, pool_sites="site").assess(with_report=True) == []
    found, report = read_sites(study.model_file("sites.csv")), study.report("results.md")
    auroc, oe = found.loc["1", "auroc"], found.loc["1", "oe_ratio"]
    assert (auroc.n_sites, oe.n_sites) == (6, 8)
    for words in ("perfect (a value of exactly 1", "reversed (a value of exactly 0", "healthy (", "stand-ins"):
        assert words in auroc.note
    assert "healthy (a value of exactly 0" in oe.note and "stand-ins" in oe.note
    first_screen = report.partition("\n## ")[0]
    for words in (
        "may flatter the model, because it leaves out a worse result at reversed (0.000)",
        "leaves out 120 cases with no known site",
        "3 patients were seen at more than one site",
        "3 sites could not be pooled",
    ):
        assert words in first_screen
    assert "No known site (Unknown), not pooled" in report


@pytest.mark.slow
def test_each_class_is_pooled_and_a_mean_over_fewer_classes_is_not(study):
    cases, predictions = class_tables(patients=360)
    cases = cases.assign(split="test", label=cases.label.mask((cases.site == "north") & (cases.label == "c"), "a"))
    found = pooled_in(study.write(cases, predictions, task="multiclass", pool_sites="site", **EXTERNAL))
    assert found.n_sites.xs("auroc", level="metric").to_dict() == {"macro": 2, "a": 3, "b": 3, "c": 2}
    assert "north (" in found.note["macro", "auroc"]


def assert_pooled_as_means(found, key, values_by_site, scale):
    """Against each site's plain mean and its textbook standard error, which a bootstrap gives up to its noise."""
    forward, back, slope = scale
    means, errors = np.array([(values.mean(), stats.sem(values, ddof=0)) for values in values_by_site]).T
    fit = random_effects(forward(means), errors * slope(means))
    expected = back(np.array([fit.mean, *fit.interval]))
    assert list(found.loc[key, NUMBERS[:3]]) == pytest.approx(expected, abs=0.05 * np.ptp(expected))


def assert_pooled_from_intervals(study, found, key, forward, back):
    """Loosely, since the intervals are a little wider than the standard errors that are pooled."""
    rows = study.metrics().loc["test"].xs(key, level=("target", "metric")).filter(like="site=", axis=0)
    errors = (forward(rows.ci_high) - forward(rows.ci_low)) / (2 * stats.norm.ppf(0.975))
    fit = random_effects(forward(rows.estimate), errors)
    expected = back(np.array([fit.mean, *fit.interval]))
    assert list(found.loc[key, NUMBERS[:3]]) == pytest.approx(expected, abs=0.15 * np.ptp(expected))


@pytest.mark.slow
def test_regression_pools_its_error_on_the_log_scale(study):
    cases = patients_at(SIX, 40)
    cases = cases.assign(
        label=50 + 20 * cases.score + np.random.default_rng(0).normal(size=240), score=50 + 22 * cases.score
    )
    found = pooled_in(write(study, cases, task="regression", pool_sites="site", resamples=1000))
    assert list(found.index) == [("all", "mae"), ("all", "bias"), ("all", "calibration_slope")]
    errors = [site.score - site.label for _, site in cases.groupby("site")]
    assert_pooled_as_means(found, ("all", "mae"), map(abs, errors), (np.log, np.exp, np.reciprocal))
    assert_pooled_as_means(found, ("all", "bias"), errors, (np.positive, np.positive, np.ones_like))


@pytest.mark.slow
def test_survival_pools_its_calibration_at_the_horizon(study):
    found = pooled_in(study.write(*survival_tables(), task="survival", horizon=5, pool_sites="site", **EXTERNAL))
    assert list(found.index.get_level_values("metric")) == ["c_index", "oe_ratio@5", "calibration_slope@5"]
    assert_pooled_from_intervals(study, found, ("all", "c_index"), logit, expit)
    assert_pooled_from_intervals(study, found, ("all", "oe_ratio@5"), np.log, np.exp)


@pytest.mark.slow
def test_detection_pools_its_headline_and_lists_a_site_without_lesions(study):
    rng, ids = np.random.default_rng(0), [f"c{number}" for number in range(70)]
    lesions = pd.DataFrame({"case_id": ids[:60], "x": 10, "y": 10, "w": 10, "h": 10})
    found = lesions[lesions.index % 5 > 0].assign(score=rng.beta(4, 2, 48))
    false = lesions.assign(x=90, score=rng.beta(2, 3, 60))
    cases = pd.DataFrame({"case_id": ids, "patient_id": ids, "site": [*"ABC" * 20, *"D" * 10]})
    marks.write(study, lesions, pd.concat([found, false]), table=cases, pool_sites="site", resamples=300)
    pooled = pooled_in(study)
    assert list(pooled.index) == [("all", "cpm")]
    assert "Not pooled: D (there are no lesions" in pooled.note.iloc[0]
    by_site = [study.metrics().estimate["test", f"site={site}", "all", "cpm"] for site in "ABC"]
    assert pooled.n_sites.iloc[0] == 3 and min(by_site) < pooled.estimate.iloc[0] < max(by_site)


@pytest.mark.slow
def test_segmentation_pools_each_structure(study):
    rng = np.random.default_rng(0)
    truth = scans.square() + scans.square(start=18, stop=28, label=2)
    study.save("cases.csv", pd.DataFrame({"case_id": [f"c{n}" for n in range(18)], "site": list("ABC") * 6}))
    masks = [np.roll(truth, rng.integers(1, 4, 2), (0, 1)) for _ in range(18)]
    found = pooled_in(scans.write(study, [truth] * 18, masks, pool_sites="site", resamples=1000))
    assert list(found.index) == [("macro", "dice"), ("1", "dice"), ("2", "dice")]
    dice = np.array([((mask == 1) & (truth == 1)).sum() / 100 for mask in masks])
    by_site = [dice[first::3] for first in range(3)]
    assert_pooled_as_means(found, ("1", "dice"), by_site, (logit, expit, lambda mean: 1 / (mean * (1 - mean))))


@pytest.mark.slow
def test_the_set_with_the_most_sites_is_pooled_and_a_subgroup_of_that_column_is_reused(study):
    cases = patients_at({"home": 2, **SIX}, 60)
    cases["split"] = np.where(cases.site == "home", np.where(cases.index % 2, "train", "test"), "external")
    settings = {"evaluate_on": ["test", "external"], "subgroups": {"hospital": "site"}, "split_source": None}
    assert pooled_in(write(study, cases, pool_sites="Site", split_seed=1, **settings)).n_sites["1", "auroc"] == 6
    assert {name.partition("=")[0] for name in study.metrics().index.unique("subgroup")} == {"all", "hospital"}


@pytest.mark.slow
def test_a_claim_is_judged_against_the_sites(study):
    def verdicts(cases, claim="generalisable", **settings):
        design = {"claim": claim, "tier": "silent" if claim == "deployment" else "external"}
        return on_sites(write(study, cases, design=design, **{"pool_sites": "site", **settings}))

    def failures(cases, **settings):
        return " ".join(finding for severity, finding in verdicts(cases, **settings) if severity == "Major")

    separations = dict(zip(SIX, (1.3, 1.6, 1.9, 2.2, 2.0, 1.7), strict=True))
    six = patients_at(separations, 400)
    three = six[six.site < "D"]
    assert verdicts(six, worst_acceptable=0.55) == []
    assert "at a new site could be as poor as 0." in failures(six, worst_acceptable=0.85)
    assert "at 3 sites that took no part in its development" in failures(three)
    assert verdicts(three, pool_sites=None) == [] and not design_gate(study)["summary"]["n_major"]
    assert verdicts(three, claim="internal") == []
    # The pooled range clears the bar only because the site with an AUROC of 0 has no logit.
    with_reversed = patients_at({**separations, "reversed": -30}, 400)
    assert "could be as poor as" in failures(with_reversed, worst_acceptable=0.55)
    assert "at A, B is not shown to be better" in failures(three, claim="deployment", worst_acceptable=0.82)
    assert failures(three, claim="deployment", worst_acceptable=0.6) == ""


@pytest.mark.slow
def test_a_site_that_trained_the_model_does_not_count_for_a_claim(study):
    cases = patients_at(SIX)
    cases["split"] = np.where((cases.site < "C") & (cases.index % 2 == 0), "train", "test")
    write(study, cases, pool_sites="site", design={"claim": "generalisable"}, split_source=None, split_seed=1)
    assert "at 4 sites that took no part" in on_sites(study)[0][1]
    assert codes(design_gate(study))["CLAIM_OUTRUNS_SITES"] == "Major"
    assert "developed on patients from A, B" in read_sites(study.model_file("sites.csv")).note.iloc[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"worst_acceptable": 0.7}, "no effect unless sites are pooled"),
        ({"pool_sites": "site", "site_name": "Leeds"}, "take their names from that column"),
        ({"pool_sites": "site", "subgroups": {"site": "label"}}, "cannot have the name 'site'"),
        ({"smallest_count": 3}, "smallest_count"),
    ],
)
def test_keys_that_contradict_each_other_are_refused(study, settings, words):
    with pytest.raises(InputError, match=words):
        load_config(write(study, patients_at({"A": 1}), **settings).config)


@pytest.mark.slow
def test_a_misspelt_column_is_refused(study):
    assert "Did you mean 'site'?" in write(study, patients_at({"A": 1}), pool_sites="sites").refusal()


@pytest.mark.slow
def test_the_paper_and_a_release(study):
    from docx import Document

    cases = patients_at(SIX, 60)
    study.save("old.csv", cases[["case_id", "score"]].assign(score=1 - cases.score))
    models = {"m": {"predictions": "m.csv"}, "old": {"predictions": "old.csv"}}
    release = {"baseline": "old", "margin": 0.05, "subgroup": "site"}
    design = {"claim": "generalisable", "tier": "external"}
    write(study, cases, pool_sites="site", paper=True, models=models, release=release, design=design)
    assert study.assess(with_report=True) == []
    assert {finding.partition(":")[0] for _, finding in on_sites_of_last_run(study)} == {"Model m"}
    paper = study.results / "s" / "paper"
    methods = (paper / "methods.md").read_text()
    assert "restricted maximum likelihood" in methods and "Improved tests for a random effects" in methods
    assert "Range for a new site" in (paper / "tables.tex").read_text()
    assert any(
        cell.text == "Range for a new site" for t in Document(paper / "tables.docx").tables for cell in t.rows[0].cells
    )
    assert (paper / "figures" / "auroc-by-site-for-model-m.pdf").is_file()
    assert "Other metrics" not in study.report("results.md")
