"""A reader study as a run: its status, its reruns, its report and the paper's files."""

import pandas as pd
import pytest
import yaml

from medassay import resources
from medassay.config.load import load_config
from medassay.formats.write import read_json
from medassay.pipeline.hashes import InputHashes, hash_store
from medassay.pipeline.jobs import plan_jobs
from medassay.pipeline.reruns import Reruns
from reader_studies import analysed, findings, reader_tables, write
from studies import medassay as command

ARMS = ("unaided", "aided")


def outcome(study):
    return read_json(study.results / ".medassay" / "assessments" / "s" / "outcome.json")


def answers(study):
    return {answer["question"]: " ".join(answer["lines"]) for answer in outcome(study)["summary"]["answers"]}


@pytest.mark.slow
def test_the_report_and_the_paper_answer_both_questions_without_an_id(study):
    cases, ratings, predictions = reader_tables(patients=150, arms=ARMS, gain=1.5)
    ratings = ratings.replace("r1", "<b>Dr_$Ö$ & co")
    readers = {"baseline": "unaided", "margin": 0.05, "threshold": 50}
    analysed(write(study, cases, ratings, predictions, readers=readers, paper=True), with_report=True)
    assert answers(study)["Is the model as good as the readers?"].startswith("Yes, and better. AUROC is 0.")
    assert answers(study)["Did the aid help?"].startswith("Yes. AUROC is 0.")
    assert "for the mean of 5 readers in arm “aided”, and" in answers(study)["Did the aid help?"]
    assert findings(study) == {}
    assert "&lt;b&gt;Dr_$Ö$ &amp; co" in study.report() and "<b>Dr" not in study.report()

    paper = study.results / "s" / "paper"
    texts = {path.name: path.read_text() for path in paper.glob("*.*") if path.suffix != ".docx"}
    assert not any(prefix in text for text in (study.report(), *texts.values()) for prefix in ("img0", "PAT0"))
    assert "Hillis2007" in texts["references.bib"] and "ObuchowskiRockette1995" in texts["references.bib"]
    assert "left out one patient at a time" in texts["methods.md"]
    assert "Mean of the readers" in texts["tables.tex"] and r"\& co" in texts["tables.tex"]
    figures = {path.stem for path in (paper / "figures").glob("*.pdf")}
    assert figures >= {"the-model-and-the-readers-in-roc-space", "auroc-of-each-reader"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("readers", "exit_code", "words"),
    [
        ({}, 0, "does not show that the two are equally good"),
        ({"margin": 0.01}, 0, "A loss as large as the margin of 0.01 is not ruled out"),
        ({"margin": 0.01, "enforce": True}, 1, "is not ruled out"),
        ({"margin": 0.3, "enforce": True}, 0, "no worse than the margin allows"),
    ],
)
def test_no_difference_found_is_never_a_met_margin(study, readers, exit_code, words):
    cases, ratings, _ = reader_tables(arms=ARMS)
    analysed(write(study, cases, ratings, readers={"baseline": "unaided", **readers}), with_report=True)
    assert list(answers(study)) == ["Did the aid help?", "What threatens these results?"]
    assert (
        answers(study)["Did the aid help?"].startswith("Inconclusive") and words in answers(study)["Did the aid help?"]
    )
    assert outcome(study)["exit_code"] == exit_code
    assert ("did not meet its goal" in outcome(study)["summary"]["title"]) == bool(exit_code)
    assert ("NOT_SHOWN_AS_GOOD" in findings(study)) == (readers.get("margin") == 0.01)


def test_a_study_without_a_model_neither_warns_of_training_overlap_nor_rules_it_out(study):
    analysed(write(study, *reader_tables()[:2]), with_report=True)
    summary = str(outcome(study)["summary"])
    assert "No check failed" in summary and "training" not in summary
    assert not read_json(study.results / "s" / "site_summary.json")["patient_overlap_checked"]


def test_a_leak_blocks_the_reader_study(study):
    cases, ratings, _ = reader_tables(per_patient=2)
    cases["split"] = ["train", *["test"] * 119]
    found, comparison = analysed(write(study, cases, ratings), with_report=True)
    assert found.empty and comparison.empty
    assert outcome(study)["exit_code"] == 1


def test_a_refusal_names_no_case_in_the_report(study):
    cases, ratings, _ = reader_tables()
    assert write(study, cases, pd.concat([ratings, ratings[:1]])).assess(with_report=True)
    assert outcome(study)["exit_code"] == 2 and "img0000" in outcome(study)["messages"][0]
    assert "more than once" in study.report() and "img0000" not in study.report()


def outdated_rules(study):
    config = load_config(study.config)
    reruns = Reruns(config.output_dir, InputHashes(hash_store(config.output_dir, config.output_dir)))
    return {job.stage.rule for job in plan_jobs(config, reruns) if job.is_outdated} - {"enforce"}


@pytest.mark.slow
def test_new_ratings_redo_only_the_reader_study_and_old_results_go_with_it(study):
    cases, ratings, predictions = reader_tables()
    analysed(write(study, cases, ratings, predictions), with_report=True)
    assert outdated_rules(study) == set()
    study.save("ratings.csv", ratings[ratings.reader != "r5"])
    assert outdated_rules(study) == {"assess_readers", "build_report"}
    write(study, cases, ratings, predictions, readers={"margin": 0.1})
    assert "build_cohort" not in outdated_rules(study)

    assert study.write(split_source="external", split_seed=None, resamples=20).assess() == []
    assert not [path for path in (study.results / "s").rglob("*.*") if "reader" in str(path.relative_to(study.results))]


@pytest.mark.slow
def test_check_reads_the_templates_files_and_foresees_the_gate(study):
    cases, ratings, predictions = reader_tables()
    for name, table in (("cases", cases), ("ratings", ratings), ("predictions", predictions)):
        study.save(f"{name}.csv", table)
    template = resources.config_templates()["readers"].read_text()
    study.config.write_text(template.replace("# margin: 0.05", "margin: 0.001").replace("# enforce", "enforce"))
    done = command("check", study.config)
    assert done.returncode == 1 and "Major NOT_SHOWN_AS_GOOD" in done.stdout
    assert "the ratings were read from 'rating', the readers from 'reader'" in done.stdout
    study.save("predictions.csv", predictions.assign(score="high"))
    done = command("check", study.config)
    assert done.returncode == 2 and "NOT_SHOWN_AS_GOOD" not in done.stdout

    config = yaml.safe_load(template)
    del config["assessments"]["my_reader_study"]["models"]
    study.config.write_text(yaml.safe_dump(config))
    assert command("check", study.config).returncode == 0
    study.save("ratings.csv", ratings[1:])
    assert command("check", study.config).returncode == 2
