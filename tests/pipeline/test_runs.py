"""The real workflow, run once."""

import hashlib
import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest

from browser import assert_pages_are_sound
from medassay.medmnist import Evaluator
from studies import (
    CHECKOUT,
    SCHEMA_OF,
    Study,
    binary_tables,
    class_tables,
    medassay,
    read_metrics,
    read_result,
    snakemake,
)

MODEL_FILES = {
    "metrics.csv",
    "subgroup_differences.csv",
    "sites.csv",
    "per_case.csv",
    "metrics_manifest.json",
    "qc/metric_reporting.json",
}


def files_under(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def check_medmnist_demo(results):
    """Each kind of evaluation, a round trip through the standard name, and an export in 2D and in 3D."""
    root = results / "demo_data" / "medmnist"
    for name, stem in (("binary", "pneumoniamnist_64"), ("multilabel", "chestmnist"), ("3d", "fracturemnist3d")):
        model = results / f"medmnist_{name}" / "models" / "run1"
        (standard,) = model.glob(f"medmnist/{stem}_test_[[]AUC]*@run1.csv")
        figures = (
            read_metrics(model / "metrics.csv").loc["test", "all", "all"].estimate[["medmnist_auc", "medmnist_acc"]]
        )
        assert Evaluator.parse_and_evaluate(standard, root=root) == pytest.approx(tuple(figures))
        assert list(standard.parent.iterdir()) == [standard]
        assert "Synthetic data" in (results / f"medmnist_{name}" / "report.html").read_text()
    pairs = read_result(results / "medmnist_binary/qc/split_leakage.json")["duplicates"]
    assert [[image["id"] for image in pair["images"]] for pair in pairs] == [
        ["test 3", "train 7"],
        ["test 5", "train 9"],
    ]
    assert len(list(results.glob("medmnist_binary/export/pneumoniamnist_64/*.png"))) == 160
    assert len(list(results.glob("medmnist_3d/export/fracturemnist3d/*.gif"))) == 10


def test_bare_snakemake_runs_the_demo_and_a_browser_shows_its_reports(tmp_path):
    done = snakemake("--cores", 4, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    results = tmp_path / "results"
    status = read_result(results / "status.json")
    assert status["assessments"] == dict.fromkeys(("effusion", "organs", "lesions"), "passed")
    assert list(status["releases"]) == ["effusion", "organs"]
    assert not (results / "demo_data" / "medmnist").exists()
    assert "Nothing to be done" in snakemake("--cores", 4, cwd=tmp_path).stderr
    assert medassay("verify", results).returncode == 0
    assert_pages_are_sound(results / "index.html", *results.glob("*/report.html"))


@pytest.mark.slow
def test_a_terminal_shows_one_bar_for_the_whole_run(study):
    terminal, their_end = pty.openpty()
    command = [sys.executable, "-m", "medassay", "run", study.write(*binary_tables()).config]
    environment, shown = os.environ | {"TERM": "xterm", "COLUMNS": "120"}, b""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=their_end, env=environment) as process:
        os.close(their_end)
        with suppress(OSError):  # which is how a terminal says that it has closed
            while chunk := os.read(terminal, 4096):
                shown += chunk
    os.close(terminal)
    counts = set(re.findall(rb"(\d+)/12", shown))
    assert (process.returncode, len(counts) > 3, b"s: build report" in shown) == (0, True, True)


@pytest.mark.slow
def test_the_tour_shows_every_kind_of_assessment(tmp_path):
    done = medassay("run", "--tour", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    results = tmp_path / "results"
    status = read_result(results / "status.json")
    assert list(status["assessments"].values()) == ["passed"] * 17
    for name in ("effusion", "findings", "pneumonia", "oedema"):
        own = {"report.html", "results.md", "provenance.json", "qc/split_leakage.json", "qc/validation_design.json"}
        own.add("site_summary.json")
        own |= {
            "ledger.jsonl",
            *(("comparison.csv", "release.json", "changed_patients.csv") if name == "effusion" else ()),
        }
        files = {file for file in files_under(results / name) if not file.startswith("figures/")}
        assert files == own | {f"models/{m}/{file}" for m in ("v1", "v2") for file in MODEL_FILES}
        assert all(read_result(path) for file in SCHEMA_OF for path in (results / name).rglob(file))
        assert "Synthetic data" in (results / name / "report.html").read_text()
        assert f'href="{name}/report.html"' in (results / "index.html").read_text()
    old, new = (
        read_metrics(results / "effusion/models" / m / "metrics.csv").loc["test", "all", "1"] for m in ("v1", "v2")
    )
    assert new.estimate["auroc"] > old.estimate["auroc"]
    assert new.n_cases["auroc"] > 1.5 * new.n_patients["auroc"]
    # The generator makes v2 calibrated and v1 overconfident.
    assert old.ci_high["calibration_slope"] < 1
    assert new.ci_low["calibration_slope"] < 1 < new.ci_high["calibration_slope"]
    check_medmnist_demo(results)
    for name, words in (
        ("organs", "Worst cases"),
        ("clicking", "human minus simulated"),
        ("denoising", "Downstream"),
        ("lesions", "FROC curve"),
        ("ejection_fraction", "Bland-Altman plot"),
        ("deployment", "Conformal sets"),
        ("localization", "IoBB threshold"),
        ("attribution", "Shuffled labels"),
    ):
        assert all(own in (results / name / "report.html").read_text() for own in (words, "Synthetic data"))
        assert all(read_result(path) for file in SCHEMA_OF for path in (results / name).rglob(file))
        assert "SYN0" not in (results / name / "results.md").read_text()
    assert "Nothing to be done" in medassay("run", "--tour", "--printshellcmds", cwd=tmp_path).stderr
    assert medassay("verify", results).returncode == 0
    assert len(status["headlines"]) == 17
    documented = "".join(page.read_text() for page in (CHECKOUT / "docs").glob("*.md"))
    metrics = {name for path in results.rglob("metrics.csv") for name in read_metrics(path).index.unique("metric")}
    names = {name.partition("@")[0].removesuffix("_median").replace("mc_dropout_", "ensemble_") for name in metrics}
    assert names - set(re.findall(r"`(\w+)[`@]", documented)) == set()
    assert_pages_are_sound(results / "index.html", *results.glob("*/report.html"))


def test_lint_is_clean(tmp_path):
    done = snakemake("--lint", cwd=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_one_failure_does_not_stop_the_others_and_the_demo_does_not_leak_in(study, tmp_path):
    cases, predictions = binary_tables()
    models = {
        "m": {"predictions": "m.csv"},
        "broken": {"predictions": study.save("bad.csv", predictions.assign(score=7))},
    }
    others = {"leaky": {"cases": study.save("leaky.csv", cases.assign(patient_id="one"))}, "fine": {}}
    study.write(cases, predictions, models=models, others=others)
    assert snakemake("--cores", 2, "--configfile", study.config, cwd=tmp_path).returncode != 0
    assert study.status()["assessments"] == {"s": "error", "leaky": "blocked", "fine": "passed"}
    assert study.status()["exit_code"] == 2
    assert study.metrics().equals(study.metrics(assessment="fine"))
    assert study.metrics(model="broken").empty
    assert study.metrics(assessment="leaky").empty
    assert "There are no results for broken" in study.report()
    assert not (study.results / "demo_data").exists()


def test_awkward_paths_work_and_nothing_is_written_outside_the_results(tmp_path):
    study = Study(tmp_path / 'it\'s [a] "study" @ {site} $HOME; #1')
    cases, predictions = binary_tables()
    name = "Res Net (v1.2) [lr=0.1]@b's"
    study.write(cases, models={name: {"predictions": study.save("{run} *.csv", predictions)}})
    home, here, results = tmp_path / "home", tmp_path / "here", tmp_path / "new" / "{out} 'put': [1]"
    home.mkdir()
    here.mkdir()
    (here / "random.py").write_text("raise SystemExit('a file in the working folder was imported')")
    inputs = files_under(study.folder)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "MPL", "XDG_"))} | {
        "HOME": str(home)
    }
    done = study.run("--output-dir", results, cwd=here, env=environment | {"PYTHONSAFEPATH": "1"})
    assert done.returncode == 0, done.stderr
    assert files_under(results / "s" / "models" / name) == MODEL_FILES
    assert all(name.startswith(".cache/medassay/") for name in files_under(home))  # compiled kernels alone
    assert (files_under(here), files_under(study.folder)) == ({"random.py"}, inputs)


@pytest.mark.parametrize("path", ["s/models/m/per_case.csv", "s/results.md", "index.html"])
def test_a_file_that_is_not_ours_is_never_replaced(study, path):
    cases, predictions = binary_tables()
    theirs = study.results / path
    theirs.parent.mkdir(parents=True)
    theirs.write_text(predictions.to_csv(index=False))
    study.write(cases, predictions, model={"predictions": str(theirs)} if path.endswith(".csv") else {})
    done = study.run()
    assert (done.returncode, str(theirs) in done.stderr) == (2, True)
    assert theirs.read_text() == predictions.to_csv(index=False)


def test_provenance_names_what_was_read_and_written(study):
    assert study.write(*class_tables(), task="multiclass").run().returncode == 0
    provenance = read_result(study.results / "s" / "provenance.json")
    assert {entry["path"] for entry in provenance["inputs"]} == {
        str(study.folder / name) for name in ("cases.csv", "m.csv")
    }
    assert {entry["path"] for entry in provenance["outputs"]} == files_under(study.results / "s") - {"provenance.json"}
    for entry in provenance["inputs"] + provenance["outputs"]:
        assert entry["sha256"] == hashlib.sha256((study.results / "s" / entry["path"]).read_bytes()).hexdigest()

    # The recorded config is a config, and gives the same numbers.
    numbers = study.model_file("metrics.csv").read_bytes()
    study.config.write_text(json.dumps(provenance["config"]))
    assert study.metrics_bytes() == numbers


class TestNih:
    """Real chest X-ray predictions, with published and independently computed answers."""

    @staticmethod
    def run(config, results):
        return medassay("run", config, "--output-dir", results)

    @pytest.mark.slow
    def test_the_published_numbers_come_out(self, reference, tmp_path):
        before = files_under(reference / "nih")
        done = self.run(reference / "nih" / "config.yaml", tmp_path)
        assert done.returncode == 0, done.stderr
        assert files_under(reference / "nih") == before
        expected = json.loads((reference / "nih" / "expected.json").read_text())
        found = {m: read_metrics(tmp_path / "nih/models" / m / "metrics.csv").loc["test"] for m in ("zech", "haooyuee")}

        for model, metrics in found.items():
            published, computed = expected["published"][model]["auroc"], expected["computed"][model]
            assert len(published) == 14
            assert metrics.estimate["all", "macro", "auroc"] == pytest.approx(computed["macro_auroc"], abs=1e-9)
            for finding, area in published.items():
                own, peer = metrics.loc["all", finding], computed["per_class"][finding]
                wanted = [area, peer["average_precision"], peer["brier"]]
                assert list(own.estimate[["auroc", "auprc", "brier"]]) == pytest.approx(wanted, abs=1e-9)
                assert list(own.loc["auroc", ["n_patients", "n_cases", "n_events"]]) == [6187, 22433, peer["n_pos"]]

        zech = found["zech"]
        for finding, peer in expected["image_level_R"]["per_class"].items():
            fitted = zech.loc["all", finding].estimate[["calibration_intercept", "calibration_slope"]]
            assert list(fitted) == pytest.approx(
                [peer["zech_cal_intercept_slope_fixed_1"], peer["zech_cal_slope"]], abs=1e-6
            )
        # The peer's is the percentile interval. Ours holds it, and is wider where few patients have the finding.
        for finding, most in (("Effusion", 0.25), ("Hernia", 0.75)):
            row, peer = zech.loc["all", finding, "auroc"], expected["patient_bootstrap_zech"][finding]
            assert [row.ci_low, row.ci_high] == pytest.approx(peer["ci95"], abs=most * peer["se"])
            assert row.ci_low - peer["ci95"][0] < 0.25 * peer["se"] > peer["ci95"][1] - row.ci_high
        for factor, column in (("sex", "Patient Gender"), ("view", "View Position")):
            for level, areas in expected["computed"]["zech_subgroup_auroc"][column].items():
                assert {name: zech.estimate[f"{factor}={level}", name, "auroc"] for name in areas} == pytest.approx(
                    areas, abs=1e-9
                )
        assert (tmp_path / "nih" / "report.html").stat().st_size < 5_000_000

    @pytest.mark.slow
    def test_a_leak_and_a_shuffle(self, reference, tmp_path):
        for path in (reference / "nih").iterdir():
            (tmp_path / path.name).write_bytes(path.read_bytes())
        config, results, splits = (
            tmp_path / "config.yaml",
            tmp_path / "results",
            tmp_path / "split_patient_level.csv.gz",
        )
        metrics = results / "nih/models/zech/metrics.csv"
        assert self.run(config, results).returncode == 0
        numbers, table = metrics.read_bytes(), pd.read_csv(splits)
        moved = table.index[(table.split == "test") & table.duplicated("patient_id")][0]
        table.assign(split=table.split.mask(table.index == moved, "train")).to_csv(splits, index=False)
        assert self.run(config, results).returncode == 1
        assert read_metrics(metrics).empty

        table.to_csv(splits, index=False)
        for path in tmp_path.glob("*.csv.gz"):
            pd.read_csv(path, dtype=str).sample(frac=1, random_state=0).to_csv(path, index=False)
        assert medassay("run", config, "--cores", 1).returncode == 0
        assert metrics.read_bytes() == numbers
