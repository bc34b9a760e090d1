"""Dated cases for the tests of monitoring, and the reading of its results."""

import json

import jsonschema
import numpy as np
import pandas as pd
from scipy.special import expit

from studies import CHECKOUT, read_result

START = "2024-01-01"


def dated(months, per_month, seed=0):
    """Cases from July 2023 on, so that six months are the baseline."""
    rng = np.random.default_rng(seed)
    month = np.repeat(np.arange(months), per_month)
    days = (np.datetime64("2023-07") + month).astype("datetime64[D]") + rng.integers(28, size=len(month))
    ids = [f"EXAM{number:05d}" for number in range(len(month))]
    return pd.DataFrame({"case_id": ids, "patient_id": [f"P{name}" for name in ids], "date": days.astype(str)}), rng


def risk_cases(months=9, per_month=60, *, odds=1.0, since=START, seed=0):
    """The scores are calibrated, until the odds are multiplied from `since` on."""
    cases, rng = dated(months, per_month, seed)
    logits = rng.normal(-1, 1.3, len(cases))
    label = rng.random(len(cases)) < expit(logits + np.log(odds) * (cases.date >= since))
    return cases.assign(label=label.astype(int).astype(str), score=expit(logits).round(4))


def without_labels(cases, chosen):
    return cases.assign(label=cases.label.astype(str).mask(chosen, ""))


def write(study, cases, *, monitoring=None, **settings):
    models = {"m": {"predictions": "cases.csv", **settings.pop("model", {})}}
    usual = {"split_seed": None, "split_source": "external", "models": models, "resamples": 60}
    keys = {"start": START, "period": "quarter", "run_length": 300, **(monitoring or {})}
    if "limit" in keys:
        del keys["run_length"]
    return study.write(cases, **{**usual, "monitoring": keys, **settings})


def fitting(schema, content):
    jsonschema.validate(content, json.loads((CHECKOUT / "schemas" / f"{schema}.schema.json").read_text()))
    return content


def result(study, model="m"):
    return fitting("monitoring", read_result(study.model_file("qc/monitoring.json", model)))


def monitor(study, cases, *, with_report=False, **settings):
    assert write(study, cases, **settings).assess(with_report=with_report) == []
    return result(study)


def finding(gate, code):
    return " ".join(claim["finding"] for claim in gate["claims"] if claim["verdict"] == code)


def logbook(study):
    lines = (study.results / "s" / "monitoring" / "m.jsonl").read_text().splitlines()
    return [fitting("logbook", json.loads(line)) for line in lines]
