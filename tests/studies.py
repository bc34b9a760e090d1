"""Small synthetic studies, and two ways to run one: through Snakemake, or step by step in this process."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
import yaml

from in_process import run_jobs
from medassay.errors import Problem
from medassay.formats.write import read_json

CHECKOUT = Path(__file__).resolve().parents[1]
SCHEMA_OF = {
    "status.json": "status",
    "release.json": "release",
    "provenance.json": "provenance",
    "site_summary.json": "site_summary",
    "pooled.json": "pooled",
    "metrics_manifest.json": "metrics_manifest",
    "split_leakage.json": "gate",
    "validation_design.json": "gate",
    "metric_reporting.json": "gate",
    "uncertainty_manifest.json": "uncertainty_manifest",
    "explainability_report.json": "explainability_report",
}


def binary_tables(patients=90, seed=0):
    """Cases with one to three images a patient, and predictions for val and test."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), rng.integers(1, 4, patients))
    label = (rng.random(patients)[patient] + rng.normal(0, 0.1, len(patient)) > 0.6).astype(int)
    cases = pd.DataFrame(
        {
            "case_id": [f"img{i:04d}" for i in range(len(patient))],
            "patient_id": [f"PAT{i:03d}" for i in patient],
            "split": np.array(["train", "val", "test", "test"])[patient % 4],
            "label": label,
            "site": np.array(["north", "south", "Zürich"])[patient % 3],
            "age": rng.integers(20, 90, patients)[patient],
        }
    )
    logit = 1.6 * label - 1 + rng.normal(size=patients)[patient] + rng.normal(0, 0.5, len(patient))
    predictions = pd.DataFrame({"case_id": cases.case_id, "score": np.round(1 / (1 + np.exp(-logit)), 3)})
    return cases, predictions[cases.split != "train"]


def class_tables(classes=("a", "b", "c"), patients=120, seed=0):
    rng = np.random.default_rng(seed)
    cases, _ = binary_tables(patients, seed)
    truth = rng.integers(len(classes), size=len(cases))
    powers = np.exp(1.2 * np.eye(len(classes))[truth] + rng.normal(size=(len(cases), len(classes))))
    predictions = pd.DataFrame(powers / powers.sum(axis=1, keepdims=True), columns=[f"prob_{c}" for c in classes])
    predictions.insert(0, "case_id", cases.case_id)
    return cases.assign(label=np.array(classes)[truth]), predictions


def external_tables(labels, **columns):
    """One test case a patient."""
    ids = [f"c{i}" for i in range(len(labels))]
    cases = pd.DataFrame({"case_id": ids, "patient_id": ids, "split": "test", "label": labels})
    return cases, pd.DataFrame({"case_id": ids, **columns})


def read_result(path):
    """A JSON result, which must be strict and fit its schema."""
    content = json.loads(path.read_text(encoding="utf-8"), parse_constant=pytest.fail)
    name = "gate" if path.parent.name == "qc" else SCHEMA_OF.get(path.name, "gate")
    schema = json.loads((CHECKOUT / "schemas" / f"{name}.schema.json").read_text())
    jsonschema.validate(content, schema)
    assert content["format_version"] == 1
    return content


def codes(gate):
    return {claim["verdict"]: claim["severity"] for claim in gate["claims"]}


def read_metrics(path):
    text = dict.fromkeys(("cohort", "subgroup", "target", "note"), str)
    table = pd.read_csv(path, dtype=text).fillna({"note": ""})
    return table.set_index(["cohort", "subgroup", "target", "metric"]).sort_index()


def medassay(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "medassay", *map(str, arguments)], capture_output=True, text=True, **options
    )


def snakemake(*arguments, snakefile=CHECKOUT / "Snakefile", **options):
    command = [sys.executable, "-m", "snakemake", "--snakefile", snakefile, *arguments]
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def copy_of_the_checkout(folder):
    for name in ("rules", "schemas", "config", "profiles", "workflow_scripts"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(CHECKOUT / "Snakefile", folder)
    return folder


def jobs_in(done):
    """Those that Snakemake's output lists, each as its rule and the values of its wildcards."""
    assert "Traceback" not in done.stderr, done.stderr
    jobs = set()
    listed = re.findall(r"^( *)(?:local)?rule (\w+):\n((?:\1 +\S.*\n)+)", done.stdout + done.stderr, re.MULTILINE)
    for _, rule, details in listed:
        wildcards = re.search(r"wildcards: (.*)", details)
        jobs.add((rule, *(re.findall(r"=([^,]*)", wildcards[1]) if wildcards else ())))
    return jobs


class Study:
    """One assessment `s` with one model `m`, unless the settings say otherwise."""

    def __init__(self, folder):
        self.folder, self.config, self.results = folder, folder / "config.yaml", folder / "results"
        folder.mkdir(parents=True)

    def save(self, name, table):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(table if isinstance(table, str) else table.to_csv(index=False), encoding="utf-8")
        return name

    def write(self, cases=None, predictions=None, *, model=None, resamples=100, others=None, limits=None, **settings):
        for name, table in (("cases.csv", cases), ("m.csv", predictions)):
            if table is not None:
                self.save(name, table)
        models = {"m": {"predictions": "m.csv", **(model or {})}}
        usual = {"task": "binary", "cases": "cases.csv", "split_seed": 1, "models": models}
        if "reference" in settings and not (self.folder / "cases.csv").exists():
            del usual["cases"]
        if settings.get("medmnist"):
            usual = {"cases": None if cases is None else "cases.csv", "models": models}
        assessments = {name: {**usual, **own} for name, own in {"s": settings, **(others or {})}.items()}
        assessments = {name: {k: v for k, v in own.items() if v is not None} for name, own in assessments.items()}
        content = {
            "bootstrap": {"resamples": resamples},
            "assessments": assessments,
            **({"limits": limits} if limits else {}),
        }
        self.config.write_text(yaml.safe_dump(content, sort_keys=False, allow_unicode=True), encoding="utf-8")
        return self

    def run(self, *arguments, **options):
        return medassay("run", self.config, *arguments, **options)

    def assess(self, *, with_report=False):
        """The rules' own commands, without Snakemake's seconds. Returns the problems that they recorded about `s`."""
        jobs = run_jobs(self.config, leave_out={"enforce"} if with_report else {"enforce", "build_report"})
        records = [
            read_json(job.paths(job.stage.record))
            for job in jobs
            if job.paths.assessment == "s" and not job.paths.batch
        ]
        problems = [Problem.from_json(problem) for record in records for problem in record.get("problems", ())]
        return list(dict.fromkeys(problems))

    def measure(self):
        assert self.assess() == []
        assert len(self.metrics()), self.split_gate()
        return self.metrics()

    def refusal(self):
        problems = self.assess()
        assert problems
        assert all(problem.file and problem.cause and problem.remedy for problem in problems)
        return "\n".join(problem.describe() for problem in problems)

    def model_file(self, name, model="m", assessment="s"):
        return self.results / assessment / "models" / model / name

    def metrics(self, **which):
        return read_metrics(self.model_file("metrics.csv", **which))

    def metrics_bytes(self):
        self.measure()
        return self.model_file("metrics.csv").read_bytes()

    def split_gate(self):
        return read_result(self.results / "s" / "qc" / "split_leakage.json")

    def audit(self):
        assert self.assess() == []
        return self.split_gate()

    def status(self):
        return read_result(self.results / "status.json")

    def report(self, name="report.html"):
        return (self.results / "s" / name).read_text(encoding="utf-8")
