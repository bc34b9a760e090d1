"""A release verdict is symmetric, is seldom wrong, and says what its criteria hide."""

import numpy as np
import pandas as pd
import pytest

import release_errors
import scans
from scans import shown, square
from studies import binary_tables, external_tables, read_result

BOTH = {"old": {"predictions": "old.csv"}, "m": {"predictions": "m.csv"}}
FOLDERS = {"old": {"predictions": "old"}, "m": {"predictions": "pred"}}


def entry(study, model="m"):
    assert study.assess() == []
    return read_result(study.results / "s" / "release.json")["candidates"][model]


def differences(study):
    table = pd.read_csv(study.results / "s" / "comparison.csv", dtype={"target": str})
    return table.set_index(["method", "cohort", "subgroup", "target", "metric"]).sort_index()


@pytest.mark.parametrize("n_studies", [100, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("setting", release_errors.SETTINGS, ids=lambda setting: setting.name)
def test_a_verdict_is_seldom_wrong_and_an_equal_candidate_is_accepted(setting, n_studies):
    slack = 0.04 if n_studies == 100 else 0  # two standard errors
    assert setting.at_least <= release_errors.rate(setting, n_studies) <= setting.at_most + slack


def write_pair(study, change, patients=200, old=lambda scores: scores, **release):
    cases, predictions = binary_tables(patients)
    study.save("old.csv", predictions.assign(score=old(predictions.score)))
    release = {"baseline": "old", "margin": 0.02, **release}
    return study.write(cases, predictions.assign(score=change(predictions.score)), models=BOTH, release=release)


def test_a_copy_of_the_baseline_is_called_one(study):
    found = entry(write_pair(study, lambda scores: scores, margin=0.2))
    assert found["verdict"] == "replace" and "identical" in found["reason"]


@pytest.mark.slow
def test_a_collapse_at_the_operating_point_is_said_everywhere(study):
    done = write_pair(study, lambda scores: scores / 10, margin=0.2, enforce=True).run()
    found = read_result(study.results / "s" / "release.json")["candidates"]["m"]
    assert (done.returncode, found["verdict"]) == (0, "replace")
    first_screen, index = study.report("results.md").partition("\n## ")[0], (study.results / "index.html").read_text()
    for text in (found["reason"], done.stdout, first_screen, index):
        assert "Sensitivity" in text and "to 0.00" in text
    assert "Caution: m detects none of the" in first_screen and "Yes:" not in first_screen


def test_more_patients_are_not_advised_for_a_candidate_that_has_collapsed(study):
    found = entry(write_pair(study, lambda scores: scores / 10))
    assert found["verdict"] == "inconclusive" and found["patients_needed"]
    first_screen = shown(study).partition("\n## ")[0]
    assert first_screen.index("detects none of the") < first_screen.index("rare kinds of")
    assert "Release not supported" in first_screen and "Not yet" not in first_screen and "80%" not in first_screen


@pytest.mark.parametrize("calls", [lambda scores: 1.0 * (scores > 0.5), lambda scores: 0.2 + 0.6 * (scores > 0.5)])
@pytest.mark.parametrize("metric", ["auroc", "auprc"])
@pytest.mark.parametrize("side", ["baseline", "candidate"])
def test_calls_are_never_compared_by_an_area(study, calls, metric, side):
    models = {"change": calls} if side == "candidate" else {"change": lambda scores: scores, "old": calls}
    found = entry(write_pair(study, **models, metric=metric))
    assert found["verdict"] == "invalid" and "yes/no decisions" in found["reason"]
    rows = differences(study).difference
    assert rows.xs("auroc", level="metric").isna().all() and rows.xs("sensitivity", level="metric").notna().all()


def test_the_methods_give_only_the_corrections_and_tests_that_ran(study):
    found = entry(write_pair(study, lambda scores: scores**2))
    assert (found["paired_tests"], found["subgroups_corrected"]) == (["delong"], False)
    text = shown(study)
    assert all(words in text for words in ("non-inferiority margin of 0.02", "3c/n", "DeLong et al. 1988"))
    assert "Holm" not in text and "AFROC" not in text
    entry(write_pair(study, lambda scores: scores**2, criteria=[{"metric": "auprc", "margin": 0.07}]))
    assert "non-inferiority margin of 0.07" in shown(study) and "Holm 1979" in shown(study)


def test_the_methods_give_the_terms_that_reproduce_the_allowance(study):
    (criterion,) = entry(write_pair(study, lambda scores: scores**2))["criteria"]
    terms = criterion["allowance"]
    assert criterion["unseen_loss"] == 3 * terms["cost"] / terms["n_patients"]
    assert f"(c = {terms['cost']:.3g}, n = {terms['n_patients']})" in shown(study)
    assert "whichever was smaller" in shown(study)


def test_several_criteria_are_a_table_on_the_first_screen_where_it_fits(study, monkeypatch):
    write_pair(study, lambda scores: scores**1.1, criteria=[{"metric": "brier", "margin": 0.2}])
    first_screen = shown(study).partition("\n## ")[0]
    assert "| Criterion | Result | Change (95% CI) | Worst case | Limit |" in first_screen
    assert "changed by" not in first_screen and "truly equal" in first_screen
    monkeypatch.setattr("medassay.report.answers._LINES_ON_A_SCREEN", 10)
    first_screen = shown(study).partition("\n## ")[0]
    assert "| Criterion |" not in first_screen and "rare kinds of" in first_screen


def write_masks(study, references, old, new, **release):
    for number, mask in enumerate(old):
        scans.save(study.folder / "old" / f"c{number}.npy", mask)
    return scans.write(study, references, new, models=FOLDERS, release={"baseline": "old", "margin": 0.02, **release})


@pytest.mark.slow
def test_thirty_patients_cannot_rule_out_rare_failures_unless_the_config_says_so(study):
    references = [square(stop=12 + i % 9) for i in range(30)]
    old, new = ([np.roll(mask, 1, axis) for mask in references] for axis in (0, 1))
    found = entry(write_masks(study, references, old, new))
    assert found["verdict"] == "inconclusive" and "failures in rare kinds of case" in found["reason"]
    assert found["criteria"][0]["unseen_loss"] == pytest.approx(
        3 / 30 * study.metrics().estimate["test", "all", "1", "dice"]
    )
    assert entry(write_masks(study, references, old, new, rare_failures="ignore"))["verdict"] == "replace"
    first_screen, _, rest = shown(study).partition("\n## ")
    assert "rare failures was switched off" in first_screen
    assert "switched off, so the decision used the CIs alone" in rest and "3c/n" not in rest


@pytest.mark.parametrize("label", [1, 2])
def test_swapping_two_segmenters_changes_only_the_sign(study, label):
    empty, speck = square() * 0, square(start=30, stop=32, label=label)
    references = [square(stop=12 + i) for i in range(10)] + [empty] * 30
    near = [np.roll(mask, 1, 0) for mask in references[:10]]
    write_masks(study, references, near + [speck] * 25 + [empty] * 5, near + [empty] * 26 + [speck] * 4)
    forward, rows = entry(study), differences(study)
    scans.write(study, models=FOLDERS, release={"baseline": "m", "margin": 0.02})
    backward, swapped = entry(study, "old"), differences(study)
    pd.testing.assert_series_equal(rows.difference, -swapped.difference)
    np.testing.assert_allclose(rows.ci_low, -swapped.ci_high, atol=1e-12)
    assert rows.difference["bootstrap", "test", "all", "1", "dice"] == 0
    assert rows.difference["bootstrap", "test", "all", str(label), "false_structure_rate"] == pytest.approx(-21 / 40)
    assert forward["verdict"] != "keep"
    assert backward["verdict"] == "keep" and "Rate of falsely predicted structures" in backward["reason"]


def test_two_cohorts_of_different_sizes_get_a_verdict(study):
    rng = np.random.default_rng(0)
    labels = np.arange(70) % 2
    cases, predictions = external_tables(labels, score=(labels + rng.random(70) * 2) / 3)
    study.save("old.csv", predictions.assign(score=rng.random(70)))
    release = {"baseline": "old", "margin": 0.05, "criteria": [{"margin": 0.05, "cohort": "external"}]}
    cases = cases.assign(split=np.repeat(["test", "external"], [40, 30]))
    study.write(cases, predictions, models=BOTH, release=release, evaluate_on=["test", "external"])
    assert [row["cohort"] for row in entry(study)["criteria"] if row["ci_low"] is not None] == ["test", "external"]
