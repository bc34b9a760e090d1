"""What a reviewer reads first, what an author takes away, and how a crowded report looks in a browser."""

import re
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from browser import assert_pages_are_sound
from medassay.pipeline import status
from medassay.report.answers import HOW_GOOD, MAY_BE_RELEASED, THREATS
from studies import binary_tables, class_tables, external_tables, read_result

RAW_CODE = re.compile(r"\b[A-Z]+(_[A-Z]+)+\b")
JARGON = re.compile(r"\b(gates?|Major|Minor|waived|Nothing\.|believed)", re.IGNORECASE)


def first_screen(study):
    return study.report("results.md").partition("\n## ")[0].replace("\\", "")


def answers(study):
    return dict(re.findall(r"^### (.*?)\n(.*?)(?=^### |\Z)", first_screen(study), re.MULTILINE | re.DOTALL))


def banner_tone(study):
    return re.search(r'<p class="verdict (\w+)"', study.report())[1]


def two_models(study, **settings):
    """A candidate that is a little noisier than its baseline, on too few patients to tell."""
    cases, predictions = binary_tables()
    noise = np.random.default_rng(0).normal(0, 0.1, len(predictions))
    noisy = study.save("new.csv", predictions.assign(score=(predictions.score + noise).clip(0.01, 0.99)))
    models = {"m": {"predictions": "m.csv"}, "new": {"predictions": noisy}}
    release = {"baseline": "m", "metric": "auroc", "margin": 0.02}
    assert study.write(cases, predictions, models=models, release=release, **settings).assess(with_report=True) == []


def methods(study):
    return study.report("results.md").partition("## Methods\n\n")[2].partition("\n\n## ")[0].replace("\\", "")


def test_the_first_screen_answers_each_question(study):
    cases, predictions = binary_tables()
    models = {
        "m": {"predictions": "m.csv"},
        "coin": {"predictions": study.save("coin.csv", predictions.assign(score=0.5))},
    }
    release = {"baseline": "m", "metric": "auroc", "margin": 0.02}
    settings = {"models": models, "release": release, "split_seed": None, "waivers": {"MISSING_SEED": "Lost."}}
    assert study.write(cases, predictions, **settings).assess(with_report=True) == []
    found, row, test = answers(study), study.metrics().loc["test", "all", "1", "auroc"], cases[cases.split == "test"]
    assert list(found) == [HOW_GOOD, MAY_BE_RELEASED, THREATS]
    value = f"{row.estimate:.3f} ({row.ci_low:.3f} to {row.ci_high:.3f})"
    sizes = f"{test.patient_id.nunique()} | {len(test)} | {test.label.sum()}"
    assert f"| Test set | m (baseline) | {value} | {sizes} |" in found[HOW_GOOD]
    assert "Higher is better" in found[HOW_GOOD] and found[HOW_GOOD].count("![") == 1
    assert "coin is worse" in found[MAY_BE_RELEASED]
    assert re.search("Accepted problem:.*seed.*“Lost.”", found[THREATS])
    not_checked = found[THREATS].partition("Not checked:")[2]
    assert "subgroup" in not_checked and "patient overlap" not in found[THREATS].lower()
    assert not RAW_CODE.search(first_screen(study)) and not JARGON.search(first_screen(study))
    assert "MISSING_SEED" in study.report() and "MISSING_SEED" not in methods(study) and "“Lost”" in methods(study)


def test_every_evaluated_cohort_has_its_headline_here_in_the_index_and_in_the_terminal(study):
    two_models(study, evaluate_on=["test", "val"])
    status.conclude(study.results, status.read_outcomes(study.results, ["s"]))
    terminal, index = status.summary(study.results), unescape((study.results / "index.html").read_text())
    for split, title in (("test", "Test set"), ("val", "Validation set")):
        for model, role in (("m", "baseline"), ("new", "new")):
            row = study.metrics(model=model).loc[split, "all", "1", "auroc"]
            value = f"{row.estimate:.3f} ({row.ci_low:.3f} to {row.ci_high:.3f})"
            assert f"| {title} | {model} ({role}) | {value} | {row.n_patients} | {row.n_cases} |" in first_screen(study)
            line = f"{title}, {model}: AUROC {value}; {row.n_patients} patients, {row.n_cases} cases"
            assert line in terminal and line in index

    summary, screen = study.status()["summaries"]["s"], first_screen(study).replace("**", "")
    lines = [line for answer in summary["answers"][1:] for line in answer["lines"]]
    assert len(lines) > 2
    for text in (summary["title"], summary["text"], HOW_GOOD, MAY_BE_RELEASED, THREATS, *lines):
        assert text in screen and text in terminal and text.replace("`", "") in re.sub("</?code>", "", index)


def test_an_inconclusive_release_is_never_shown_in_green(study):
    two_models(study)
    assert read_result(study.results / "s" / "release.json")["candidates"]["new"]["verdict"] == "inconclusive"
    assert banner_tone(study) == "warn" and "is inconclusive" in first_screen(study)
    assert re.search("Release not (yet )?supported", first_screen(study))
    assert "believed" not in study.report()


def test_without_a_comparison_the_report_says_that_it_decides_no_release(study):
    study.write(*binary_tables()).assess(with_report=True)
    assert "makes no release decision" in answers(study)[MAY_BE_RELEASED] and banner_tone(study) != "pass"


def test_a_refused_input_is_named_and_supports_no_release(study):
    cases, predictions = binary_tables()
    assert study.write(cases, predictions.assign(score="unreadable")).assess(with_report=True)
    found = answers(study)
    assert banner_tone(study) == "fail" and "Not known." in found[HOW_GOOD]
    assert "Not on the evidence" in found[MAY_BE_RELEASED] and "Unusable input:** m.csv" in found[THREATS]


def test_warnings_that_do_not_fit_are_folded_and_none_is_lost(study, monkeypatch):
    notes = [f"Warning number {number} is long. " + "It goes on. " * 15 for number in range(30)]
    monkeypatch.setattr("medassay.report.threats.all_notes", lambda results: notes)
    study.write(*binary_tables()).assess(with_report=True)
    header = study.report().partition("</header>")[0]
    assert "more findings</summary>" in header
    assert all(note.strip() in header and note.strip() in first_screen(study) for note in notes)
    assert_pages_are_sound(study.results / "s" / "report.html")


def test_a_blocked_first_screen_says_why_and_gives_no_number(study):
    cases, predictions = binary_tables()
    cases.loc[cases.split == "train", "patient_id"] = cases.patient_id[cases.split == "test"].iloc[0]
    study.write(cases, predictions).assess(with_report=True)
    found = answers(study)
    assert "Failed check:** 1 patient" in found[THREATS] and "Not known." in found[HOW_GOOD]
    assert "Not on the evidence" in found[MAY_BE_RELEASED] and "the metrics suit the task" in found[THREATS]
    assert banner_tone(study) == "fail" and not RAW_CODE.search(first_screen(study))
    assert "PATIENT_OVERLAP" in study.report()
    assert "believed" not in study.report() and "## Methods" not in study.report("results.md")
    assert_pages_are_sound(study.results / "s" / "report.html")


def test_a_small_study_is_warned_of_on_the_first_screen(study):
    study.write(*external_tables([1] * 7 + [0] * 40, score=np.linspace(0, 5, 47) % 1)).assess(with_report=True)
    assert "may be too narrow" in answers(study)[THREATS]
    assert "Patient overlap" in answers(study)[THREATS]
    assert "could not be checked" in methods(study) and "found no patient" not in methods(study)


def test_the_methods_paragraph_follows_the_settings(study):
    settings = {"threshold": {"sensitivity": 0.8}, "subgroups": ["site"], "unit": "patient", "aggregate": "max"}
    study.write(*binary_tables(), resamples=123, **settings).assess(with_report=True)
    text = methods(study)
    stated = ("123 bootstrap resamples", "sensitivity of at least 0.8", "by site", "analysis was the patient")
    assert [words for words in (*stated, "found no patient", "calibration intercept") if words not in text] == []
    assert text.count("\n\n") >= 4 and "`" not in text
    study.write(model={"scores": "score"}).assess(with_report=True)
    assert [words for words in (*stated, "calibration", "probability of 0.5") if words in methods(study)] == []


def test_the_methods_paragraph_owns_up_to_what_was_left_out_or_assumed(study):
    cases, predictions = binary_tables()
    cases.loc[::9, "label"] = -1
    val = cases.case_id[cases.split == "val"]
    settings = {
        "evaluate_on": ["test", "val"],
        "missing_predictions": "exclude",
        "unsure_labels": {"uncertain": "positive"},
    }
    study.write(cases, predictions[~predictions.case_id.isin(val[:10])], **settings).assess(with_report=True)
    assert f"fewer cases: {len(val) - 10} for m in the validation set" in methods(study)
    assert "Uncertain labels were counted as positive" in methods(study)
    assert "| Validation set | m | 0." in first_screen(study)


def test_a_model_whose_training_is_unknown_is_not_said_to_be_believable(study):
    cases, predictions = binary_tables()
    trained = study.save("trained.csv", cases[cases.split == "train"][["case_id", "patient_id"]])
    models = {"old": {"predictions": "m.csv", "trained_on": trained}, "new": {"predictions": "m.csv"}}
    assert study.write(cases[cases.split != "train"], predictions, models=models).assess(with_report=True) == []
    assert "Patient overlap could not be checked for new." in study.report() and "believed" not in study.report()


def test_ids_are_no_subgroup(study):
    assert "column of ids" in study.write(*binary_tables(), subgroups=["patient_id"]).refusal()


def test_each_figure_is_saved_twice_under_a_safe_name_and_none_outlives_its_report(study):
    figures = study.results / "s" / "figures"
    study.write(*class_tables(("../a", "A", "肺")), task="multiclass").assess(with_report=True)
    links = re.findall(r"!\[.*?\]\(figures/([a-z0-9-]+)\.png\)", study.report("results.md"))
    assert len(set(links)) == len(links) == study.report().count("data:image/svg") == 14
    assert {path.name for path in figures.iterdir()} == {f"{stem}.{end}" for stem in links for end in ("svg", "png")}
    for stem in links:
        assert Image.open(figures / f"{stem}.png").width > 500
        assert ElementTree.parse(figures / f"{stem}.svg").getroot().tag.endswith("svg")

    (figures / "roc-curve-for-the-positive-class.png").write_text("mine")
    cases, predictions = binary_tables()
    study.write(cases, predictions).assess(with_report=True)
    assert (figures / "roc-curve-for-the-positive-class.new.png").exists()
    assert study.write(cases.assign(patient_id="one"), predictions).run().returncode == 1
    assert [path.read_text() for path in figures.iterdir()] == ["mine"]


def test_a_crowded_report_still_opens_on_one_screen(study):
    cases, predictions = binary_tables()
    name, rng = "DenseNet-121_448px_lr0.0001_augmented_fold{}".format, np.random.default_rng(0)
    for number in range(20):
        study.save(f"runs/{name(number)}.csv", predictions.assign(score=rng.random(len(predictions))))
    settings = {
        "models": None,
        "releases": "runs/{model}.csv",
        "release": {"baseline": name(0), "metric": "auroc", "margin": 0.01, "enforce": True},
        "split_seed": None,
        "waivers": {"MISSING_SEED": "It was lost when the cluster was moved. " * 20},
        "subgroups": ["site"],
    }
    study.write(cases.assign(site="a_very_long_name_of_a_site_" * 4 + cases.site), resamples=40, **settings)
    assert study.assess(with_report=True) == []
    assert_pages_are_sound(study.results / "s" / "report.html")


@pytest.mark.slow
def test_a_hundred_structures_stay_readable(study):
    ids = [f"c{case}" for case in range(6)]
    labels = np.arange(1, 101, dtype=np.uint8).reshape(10, 10).repeat(6, 0).repeat(6, 1)
    for folder in ("labels", "masks"):
        (study.folder / folder).mkdir()
        for number, case in enumerate(ids):
            np.save(study.folder / folder / case, np.roll(labels, number % 3 * (folder == "masks"), 0))
    cases = pd.DataFrame({"case_id": ids, "patient_id": ids, "split": "test"})
    study.write(cases, task="segmentation", reference="labels", spacing=[1, 1], model={"predictions": "masks"})
    assert study.assess(with_report=True) == []
    assert "<summary>Table by structure (100 rows)" in study.report()
    assert_pages_are_sound(study.results / "s" / "report.html")
