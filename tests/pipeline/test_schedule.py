"""Releases that arrive over time, and the ledger."""

import json
import shutil

import jsonschema
import numpy as np
import pandas as pd
import pytest

from in_process import graph_of
from medassay.config.load import load_config
from medassay.pipeline import hashes
from scans import shown
from studies import CHECKOUT, binary_tables, jobs_in, read_result

RELEASE = {"baseline": "v1", "margin": 0.07}


def add(study, name, noise=0.01):
    predictions = binary_tables(200)[1]
    scores = (
        predictions.score + np.random.default_rng(len(name) + int(noise * 1e3)).normal(0, noise, len(predictions))
    ).clip(0, 1)
    (study.folder / "releases").mkdir(exist_ok=True)
    study.save(f"releases/{name}/test.csv", predictions.assign(score=scores))


def write(study, **settings):
    usual = {"models": None, "releases": "releases/{model}/test.csv", "release": RELEASE}
    return study.write(settings.pop("table", binary_tables(200)[0]), **{**usual, **settings})


def ledger(study):
    schema = json.loads((CHECKOUT / "schemas" / "ledger.schema.json").read_text())
    entries = [json.loads(line) for line in (study.results / "s" / "ledger.jsonl").read_text().splitlines()]
    for entry in entries:
        jsonschema.validate(entry, schema)
    return entries


def verdicts(study):
    return {
        name: (own["baseline"], own["verdict"])
        for name, own in read_result(study.results / "s" / "release.json")["candidates"].items()
    }


@pytest.mark.slow
def test_a_run_scores_only_what_is_new_and_a_broken_release_stops_no_other(study):
    add(study, "v1", 0)
    add(study, "v2")
    assert write(study, release={**RELEASE, "enforce": True}).run().returncode == 0
    first = (study.results / "s" / "ledger.jsonl").read_bytes()
    assert "Nothing to be done" in study.run("--cores", 2, "-p").stderr
    assert (study.results / "s" / "ledger.jsonl").read_bytes() == first

    add(study, "v10", 2)
    done = study.run("--cores", 2, "-p")
    assert {job[2] for job in jobs_in(done) if len(job) > 2} == {"v10"}
    assert {job[0] for job in jobs_in(done) if len(job) == 2} == {"audit_design", "compare_models", "build_report"}
    assert done.returncode == 1 and study.status()["releases"] == {"s": {"v2": "replace", "v10": "keep"}}
    assert [entry["model"] for entry in ledger(study)] == ["v1", "v2", "v10"]
    assert (study.results / "s" / "ledger.jsonl").read_bytes().startswith(
        first
    ) and "Trend across releases" in study.report()

    done = write(study, release={**RELEASE, "margin": 0.08}).run("--cores", 2, "-p")
    assert {job[0] for job in jobs_in(done) if len(job) > 1} == {"compare_models", "build_report"}
    assert len(ledger(study)) == 6

    study.save("releases/v10/test.csv", "case_id,score\n")
    shutil.rmtree(study.results / ".medassay")
    assert study.run().returncode == 2
    assert verdicts(study) == {"v2": ("v1", "replace"), "v10": ("v1", "invalid")} and len(ledger(study)) == 6

    shutil.rmtree(study.folder / "releases" / "v10")
    assert write(study, release=None).run().returncode == 0
    assert {path.name for path in (study.results / "s").glob("*.*")} == {
        "site_summary.json",
        "report.html",
        "results.md",
        "provenance.json",
        "ledger.jsonl",
    }


def test_each_release_can_be_held_against_the_one_before_or_only_the_latest_judged(study):
    for name in ("v1", "v2", "v10"):
        add(study, name)
    (study.folder / "releases" / "v11").mkdir()
    assert "lacks its predictions file: 'v11'" in shown(write(study, release={**RELEASE, "baseline": "previous"}))
    assert verdicts(study) == {"v2": ("v1", "replace"), "v10": ("v2", "replace")}
    shown(write(study, release={**RELEASE, "candidates": "latest"}))
    assert list(verdicts(study)) == ["v10"]
    assert "no file matches" in write(study, releases="elsewhere/{model}.csv").refusal()


def test_the_latest_is_the_newest_whatever_else_is_there(study):
    for name in ("v1.0", "v2.0", "v2.0-rc1"):
        add(study, name)
    latest = {**RELEASE, "baseline": "previous", "candidates": "latest", "enforce": True}
    shown(write(study, release=latest, models={"v2.0": {"predictions": "releases/v2.0/test.csv", "threshold": 0.4}}))
    assert verdicts(study) == {"v2.0": ("v2.0-rc1", "replace")}
    assert "no new model" in shown(write(study, release={**latest, "baseline": "v2.0"}))
    assert "cannot be a candidate" in write(study, release={**latest, "candidates": ["v1.0"]}).refusal()
    (study.folder / "releases" / "v3.0").mkdir()
    assert "**Release blocked.**" in shown(write(study, release=latest)) and verdicts(study)["v3.0"][1] == "invalid"


def test_another_baseline_tuning_set_or_subgroup_is_a_change_after_a_first_look(study):
    for number in (1, 2, 3):
        add(study, f"v{number}", number / 100)
    cases, settings = binary_tables(200)[0], {"threshold": "youden", "subgroups": ["site"]}
    shown(write(study, **settings))
    shown(write(study, release={**RELEASE, "candidates": "latest"}, **settings))
    assert len(ledger(study)) == 3
    settings["release"] = {**RELEASE, "baseline": "v2", "candidates": "latest"}
    assert "first been seen, the baseline of v3 changed from v1 to v2" in shown(write(study, **settings))
    changed = cases.assign(label=cases.label.where(cases.split != "val", 1 - cases.label), site=cases.site[::-1].values)
    text = shown(write(study, table=changed, **settings))
    assert "seen, the tuning set changed" in text and "seen, the site of the test cases changed" in text


def test_a_release_that_trained_on_test_patients_is_blocked_alone(study):
    for name, patient in (("v1", "PAT000"), ("v2", "PAT004"), ("v3", "PAT002")):
        add(study, name)
        study.save(f"releases/{name}/train.txt", f"{patient}\n")
    write(study, releases={"predictions": "releases/{model}/test.csv", "trained_on": "releases/{model}/train.txt"})
    text = shown(study)
    assert verdicts(study) == {"v2": ("v1", "replace"), "v3": ("v1", "invalid")}
    assert "Model v3: 1 patient is both" in text and "PATIENT_OVERLAP" in text
    assert "PAT002" not in text and not len(study.metrics(model="v3"))


@pytest.mark.slow
def test_the_ledger_shows_what_changed_after_a_first_look(study):
    add(study, "v1", 0)
    add(study, "v2")
    assert "had first been seen" not in shown(write(study))
    shutil.copytree(study.folder, moved := study.folder.with_name("moved"))
    study.folder, study.config, study.results = moved, moved / "config.yaml", moved / "results"
    assert "2 evaluations of 2 sets" in shown(study)

    assert "`release.margin` changed from 0.07 to 0.1" in shown(write(study, release={**RELEASE, "margin": 0.1}))
    assert "`release.margin` changed from 0.1 to 0.07" in shown(write(study)) and len(ledger(study)) == 4
    assert "`threshold` changed from not set to 0.3" in shown(write(study, threshold=0.3))
    cases = binary_tables(200)[0]
    assert "reference standard of the test set changed" not in shown(
        write(study, table=cases.assign(label=cases.label.where(cases.split != "train", 0)))
    )
    assert "reference standard of the test set changed" in shown(
        write(study, table=cases.assign(label=cases.label.where(cases.index != cases.index[-1], 1 - cases.label)))
    )
    add(study, "v2", 0.02)
    assert "predictions of v2 were replaced" in shown(study)


@pytest.mark.parametrize("damage", [lambda lines: lines[1:], lambda lines: [lines[0], lines[1][:40]]])
def test_an_edited_ledger_is_noticed_and_kept(study, damage):
    add(study, "v1", 0)
    add(study, "v2")
    shown(write(study))
    path = study.results / "s" / "ledger.jsonl"
    path.write_text(edited := "\n".join(damage(path.read_text().splitlines())))
    assert "was edited or damaged" in shown(study) and path.read_text().startswith(edited + "\n{")


def test_a_step_hashes_no_input_that_the_submitting_process_has(study, monkeypatch):
    add(study, "v1", 0)
    add(study, "v2")
    monkeypatch.setattr(hashes, "_SETTLED_NS", 0)
    shown(write(study))
    graph_of(load_config(study.config))  # it hashes the inputs, to see whether they have changed
    hashed, file_hash = [], hashes.file_hash
    monkeypatch.setattr(hashes, "file_hash", lambda path: hashed.append(path) or file_hash(path))
    shown(study)
    assert [path for path in hashed if path.is_relative_to(study.folder) and study.results not in path.parents] == []
    assert len(pd.read_csv(study.results / "s" / "comparison.csv")) > 0
