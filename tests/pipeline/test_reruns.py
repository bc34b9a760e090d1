"""The real workflow, run again after each kind of change."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from studies import Study, binary_tables, codes, copy_of_the_checkout, medassay, read_result, snakemake

TWO_MODELS = {"m": {"predictions": "m.csv"}, "other": {"predictions": "other.csv"}}


@pytest.fixture
def passed(study):
    study.cases, study.predictions = binary_tables()
    study.write(study.cases, study.predictions)
    done = study.run()
    assert done.returncode == 0, done.stderr
    return study


def stamps(study):
    files = (path for path in (study.results / "s").rglob("*") if path.is_file() and path.parent.name != "figures")
    return {path.relative_to(study.results / "s").as_posix(): path.stat().st_mtime_ns for path in files}


def rewritten(study, *arguments):
    before = stamps(study)
    done = study.run(*arguments)
    assert done.returncode == 0, done.stderr
    return {name for name, stamp in stamps(study).items() if before.get(name) != stamp}


def auroc(study):
    return study.metrics().estimate["test", "all", "1", "auroc"]


def test_a_leak_blocks_every_number_until_it_is_fixed(passed):
    numbers, headline = passed.model_file("metrics.csv").read_bytes(), auroc(passed)
    leaky = passed.cases.copy()
    moved = leaky[(leaky.split == "test") & leaky.duplicated("patient_id")].iloc[0]
    leaky.loc[moved.name, "split"] = "train"
    passed.save("cases.csv", leaky)

    for _ in range(2):
        done = passed.run()
        assert (done.returncode, "PATIENT_OVERLAP" in done.stdout, moved.patient_id in done.stdout) == (1, True, True)
        assert (passed.status()["status"], passed.status()["assessments"]) == ("blocked", {"s": "blocked"})
    assert codes(passed.split_gate()) == {"PATIENT_OVERLAP": "Major"}
    assert codes(read_result(passed.model_file("qc/metric_reporting.json"))) == {"NOT_CHECKED": "Major"}
    assert read_result(passed.model_file("metrics_manifest.json"))["metrics"] == []
    for name in ("metrics.csv", "per_case.csv"):
        assert passed.model_file(name).read_text().count("\n") == 1
    for page in (passed.report(), passed.report("results.md"), (passed.results / "index.html").read_text()):
        assert re.search(r"Blocked.*Failed check.*1 patient.*PATIENT_OVERLAP", page, re.DOTALL)
        assert "AUROC" not in page
        assert moved.patient_id not in page
    traces = (repr(float(headline)).encode(), b'"auroc"')
    keepers = [p.name for p in passed.results.rglob("*") if p.is_file() and any(t in p.read_bytes() for t in traces)]
    assert keepers == ["ledger.jsonl"]

    passed.save("cases.csv", passed.cases)
    assert passed.run().returncode == 0
    assert passed.model_file("metrics.csv").read_bytes() == numbers
    assert passed.status()["status"] == "passed"


@pytest.mark.slow
def test_cores_and_row_order_change_no_byte(tmp_path):
    cases, predictions = binary_tables(300)
    settings = {"threshold": "youden", "subgroups": ["site"], "resamples": 600}
    one = Study(tmp_path / "one").write(cases, predictions, **settings)
    four = Study(tmp_path / "four").write(
        cases.sample(frac=1, random_state=1), predictions.sample(frac=1, random_state=2), **settings
    )
    assert one.run("--cores", "1").returncode == four.run("--cores", "4").returncode == 0
    for name in ("metrics.csv", "per_case.csv"):
        assert one.model_file(name).read_bytes() == four.model_file(name).read_bytes()


def test_reruns_follow_content_and_not_dates(passed):
    for name in ("cases.csv", "m.csv", "config.yaml"):
        (passed.folder / name).touch()
    assert rewritten(passed) == set()

    # The same size and an older date, with Snakemake's notes gone and its triggers cut down.
    path, before = passed.folder / "m.csv", auroc(passed)
    path.write_text(path.read_text().replace(",0.8", ",0.1"))
    os.utime(path, (1e9, 1e9))
    shutil.rmtree(passed.results / ".snakemake")
    changed = rewritten(passed, "--rerun-triggers", "mtime")
    assert changed == stamps(passed).keys() - {"qc/split_leakage.json"}
    assert auroc(passed) < before


@pytest.mark.slow
def test_one_named_result_is_brought_up_to_date_without_snakemakes_notes(passed):
    shutil.rmtree(passed.write(threshold=0.3).results / ".snakemake")
    done = snakemake("s/models/m/metrics.csv", "--cores", 2, "--configfile", passed.config, cwd=passed.folder)
    assert done.returncode == 0, done.stderr
    assert passed.metrics().estimate["test", "all", "1", "threshold"] == 0.3


def test_a_change_of_config_reruns_what_depends_on_it(passed):
    pages = {"report.html", "results.md", "provenance.json", "site_summary.json"}
    passed.write(show_ids=True)
    assert rewritten(passed) == pages
    passed.save("other.csv", passed.predictions)
    passed.write(models=TWO_MODELS)
    pages.add("qc/validation_design.json")
    of_a_model = (
        "per_case.csv",
        "metrics.csv",
        "subgroup_differences.csv",
        "sites.csv",
        "metrics_manifest.json",
        "qc/metric_reporting.json",
    )
    assert rewritten(passed) == {*pages, "ledger.jsonl", *(f"models/other/{name}" for name in of_a_model)}
    assert "other.csv" in passed.report()

    notes = passed.model_file("my notes.txt", model="other")
    notes.write_text("mine")
    passed.write()
    assert rewritten(passed) == pages
    assert list(notes.parent.iterdir()) == [notes]
    assert "other.csv" not in passed.report()


def test_a_lost_input_or_a_broken_config_is_no_pass(passed):
    config = passed.config.read_text()
    passed.config.write_text(config + "    treshold: 1\n")
    done = passed.run()
    assert (done.returncode, "Did you mean 'threshold'" in done.stderr, passed.status()["status"]) == (2, True, "error")
    assert "Not current: s" in (passed.results / "index.html").read_text()
    passed.config.write_text(config)
    assert (rewritten(passed), passed.status()["status"]) == (set(), "passed")
    assert "AUROC" in passed.report()

    (passed.folder / "m.csv").unlink()
    done = passed.run()
    assert (done.returncode, "m.csv: there is no such file" in done.stderr, passed.status()["status"]) == (
        2,
        True,
        "error",
    )
    assert "Traceback" not in done.stderr
    assert "Error in rule" not in done.stderr
    assert passed.metrics().empty
    assert "AUROC" not in passed.report()


def test_a_deleted_result_comes_back(passed):
    numbers = passed.model_file("metrics.csv").read_bytes()
    passed.model_file("metrics.csv").unlink()
    assert passed.run().returncode == 0
    assert passed.model_file("metrics.csv").read_bytes() == numbers

    # By itself, since a run that has any other work writes the index anyway.
    index = passed.results / "index.html"
    index.unlink()
    assert rewritten(passed) == set()
    assert index.exists()


def test_a_killed_run_is_no_pass_and_the_next_recovers(passed):
    passed.write(threshold=0.3)
    command = [sys.executable, "-m", "medassay", "run", passed.config]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + 120
        while passed.status()["status"] != "running" or (passed.results / "s" / "report.html").exists():
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGSTOP)
        second = passed.run()
        os.killpg(process.pid, signal.SIGKILL)
    assert (second.returncode, "another run" in second.stderr) == (2, True)
    assert passed.status()["status"] == "running"
    assert not passed.model_file("metrics.csv").exists()
    assert passed.run().returncode == 0
    assert passed.metrics().estimate["test", "all", "1", "threshold"] == 0.3


@pytest.mark.slow
def test_new_code_reruns_and_a_crash_in_one_model_spares_the_other(study, tmp_path):
    copy = copy_of_the_checkout(tmp_path / "checkout")
    cases, predictions = binary_tables()
    study.save("other.csv", predictions)
    study.write(cases, predictions, models=TWO_MODELS)

    def run():
        return snakemake("--cores", 1, "--configfile", study.config, cwd=tmp_path, snakefile=copy / "Snakefile")

    assert run().returncode == 0
    step = copy / "workflow_scripts" / "medassay" / "pipeline" / "steps" / "scores.py"
    line = "    settings, model = job.assessment, job.model\n"
    step.write_text(step.read_text().replace(line, f"{line}    assert model.name != 'other'\n"))
    assert run().returncode != 0
    assert (study.status()["status"], study.status()["exit_code"]) == ("error", 3)
    assert not study.model_file("metrics.csv", model="other").exists()
    assert "other was not measured" in study.report()
    assert f"{auroc(study):.3f}" in study.report()


@pytest.mark.slow
def test_a_run_that_stops_early_leaves_no_pass(passed):
    passed.write(threshold=0.3)
    assert passed.run("--forcerun", "no_such_rule").returncode == 2
    assert passed.status()["status"] == "error"
    done = passed.run("--until", "score_cases")
    assert (done.returncode, "no verdict yet" in done.stderr, passed.status()["status"]) == (0, True, "running")


@pytest.mark.slow
def test_the_demo_does_not_replace_real_results(passed):
    before = stamps(passed)
    done = medassay("run", cwd=passed.folder)
    assert (done.returncode, "real data" in done.stderr) == (2, True)
    assert (stamps(passed), passed.status()["assessments"]) == (before, {"s": "passed"})


@pytest.mark.slow
def test_what_qualifies_a_pass_goes_wherever_the_pass_does(study):
    cases, predictions = binary_tables()
    done = study.write(cases.drop(columns="patient_id"), predictions, positive=0).run()
    for text in (done.stdout, " ".join(study.status()["caveats"]["s"]), (study.results / "index.html").read_text()):
        assert "Patient overlap could not be checked" in text
        assert "may be reversed" in text
