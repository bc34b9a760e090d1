"""Simulated patients at several sites, and the runs that each site would make of its own."""

import numpy as np
import pandas as pd
from scipy.special import expit

from medassay.cli import main
from studies import Study

EXTERNAL = {"split_seed": None, "split_source": "external"}


def patients_at(separations, n_patients=120, seed=0):
    """One case for each patient. `separations` has, by site, how far the positives' logits lie above the others'."""
    rng = np.random.default_rng(seed)
    site = np.repeat(list(separations), n_patients)
    label = (rng.random(len(site)) < 0.4).astype(int)
    logit = (label - 0.5) * np.repeat(list(separations.values()), n_patients) + rng.normal(size=len(site))
    numbers = range(len(site))
    ids = {"case_id": [f"ACC{n:05d}" for n in numbers], "patient_id": [f"MRN{n:05d}" for n in numbers]}
    return pd.DataFrame({**ids, "site": site, "label": label, "score": expit(logit)})


def write(study, cases, **settings):
    scores = [column for column in cases if column.startswith(("score", "prob_"))]
    return study.write(cases.drop(columns=scores), cases[["case_id", *scores]], **{**EXTERNAL, **settings})


def pooled_in(study, model="m"):
    assert study.assess() == []
    return read_sites(study.model_file("sites.csv", model))


def read_sites(path):
    return pd.read_csv(path, dtype={"target": str, "note": str}).fillna({"note": ""}).set_index(["target", "metric"])


def run_at(folder, cases, **settings):
    """One hospital's own run. Returns its study."""
    study = write(Study(folder), cases, **settings)
    assert study.assess(with_report=True) == []
    (study.results / "status.json").unlink()  # it still says `running`, since the last rule was left out
    return study


def pool(*arguments):
    return main(["pool", *map(str, arguments)])
