"""A deployment claim without uncertainty is blocked, and each remedy that the verdict quotes lifts it."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

import scans
from studies import CHECKOUT
from uncertain_studies import (
    DEPLOYMENT,
    cases_table,
    ensemble_masks,
    gate_of,
    lesions_and_marks,
    write_marks,
    write_masks,
)


def fails(study):
    study.measure()
    return gate_of(study)["summary"]["n_major"] > 0


def remedies(study):
    """The pieces of config that the verdict on a blocked study quotes."""
    assert fails(study)
    (claim,) = gate_of(study)["claims"]
    assert claim["verdict"] == "POINT_PREDICTION_NO_UNCERTAINTY"
    return [yaml.safe_load(text) for text in re.findall(r"`(\w+: [^`]+)`", claim["remedy"])]


def follow(study, remedy, original):
    config = yaml.safe_load(original)
    assessment = config["assessments"]["s"]
    for key, value in remedy.items():
        assessment[key] = {**assessment.get(key, {}), **value}
    study.config.write_text(yaml.safe_dump(config))
    return study


def assert_each_remedy_works(study, expected_keys):
    original, offered = study.config.read_text(), remedies(study)
    assert [next(iter(value)) for remedy in offered for value in remedy.values()] == expected_keys
    for remedy in offered:
        follow(study, remedy, original)
        if "design" in remedy:  # without the claim, this gate does not run
            assert study.assess() == [] and not study.model_file("qc/uncertainty_reporting.json").exists()
        else:
            assert not fails(study)


def test_segmentation(study):
    rng = np.random.default_rng(0)
    cases = cases_table(18, rng, most_cases=1)  # the 9 validation patients that the remedy asks for
    folders = ensemble_masks(cases, rng, n_members=2)
    folders |= {name.replace("members", "passes"): masks for name, masks in folders.items()}
    write_masks(study, cases, folders, None, design=DEPLOYMENT)
    assert_each_remedy_works(study, ["ensemble", "mc_dropout", "conformal"])


def test_detection(study):
    rng = np.random.default_rng(0)
    cases = cases_table(60, rng)
    write_marks(study, cases, *lesions_and_marks(cases, rng), None, design=DEPLOYMENT)
    assert_each_remedy_works(study, ["conformal", "POINT_PREDICTION_NO_UNCERTAINTY", "claim"])


def config_of_the_manual(study, page):
    """Writes the config of that page's walk-through, under the names that a `Study` expects."""
    (text,) = re.findall(r"```yaml\n(.*?)```", (CHECKOUT / "docs" / page).read_text(), re.DOTALL)
    (assessment,) = yaml.safe_load(text)["assessments"].values()
    assert assessment.pop("cases") == "cases.csv"  # as in every `Study`
    return study.write(resamples=20, **assessment)


@pytest.mark.slow
def test_the_manuals_walk_throughs_pass(study):
    rng = np.random.default_rng(0)
    cases = cases_table(30, rng)
    names = {"ref": "labels", "pred": "masks"}
    folders = {names.get(name, name.replace("m_", "v1_")): masks for name, masks in ensemble_masks(cases, rng).items()}
    write_masks(study, cases, folders, None)
    lesions, false_marks = lesions_and_marks(cases, rng, missed=0)
    study.save("lesions.csv", lesions.drop(columns="score"))
    study.save("marks.csv", pd.concat([lesions, false_marks]))
    for page, metric in (("uncertainty-masks.md", "selective_dice"), ("uncertainty-detection.md", "conformal_afp")):
        assert config_of_the_manual(study, page).assess() == []
        assert gate_of(study, "v1")["summary"]["n_major"] == 0
        assert study.metrics(model="v1").xs(metric, level="metric").estimate.notna().all()


@pytest.mark.slow
def test_a_task_that_has_no_method(study):
    images = [np.random.default_rng(seed).random((16, 16)) for seed in range(4)]
    scans.write(study, images[:2], images[2:], task="generative", data_range=1, design=DEPLOYMENT, resamples=20)
    assert_each_remedy_works(study, ["POINT_PREDICTION_NO_UNCERTAINTY", "claim"])


@pytest.mark.slow
def test_the_first_remedy_takes_a_whole_run_from_blocked_to_passed(study):
    """The study is as bare as can be: one case, no table of cases, and no validation set."""
    mask = scans.square((8, 8, 8), stop=6)
    scans.write(study, [mask], [np.roll(mask, 1, 0)], ".nrrd", design=DEPLOYMENT, resamples=20)
    blocked = study.run()
    assert blocked.returncode == 1 and "uncertainty: {ensemble:" in blocked.stdout + blocked.stderr
    for axis in range(3):
        scans.save(study.folder / f"members/m_{axis}/c0.nrrd", np.roll(mask, 1, axis))
    passed = follow(study, remedies(study)[0], study.config.read_text()).run()
    assert passed.returncode == 0, passed.stdout + passed.stderr
    assert "does not show that disagreement" in study.report("results.md")
