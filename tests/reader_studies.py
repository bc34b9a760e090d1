"""Synthetic reader studies, and their results as tables."""

import json

import numpy as np
import pandas as pd

from studies import codes, read_result

_TEXT = dict.fromkeys(("arm", "reader", "readers", "baseline", "candidate", "target", "note"), str)


def reader_tables(patients=60, readers=5, arms=("readers",), gain=0.0, per_patient=1, seed=0):
    """Cases, ratings from 0 to 100 with a row each, and a model's probabilities. Later arms are `gain` better."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), per_patient)
    label = (np.arange(len(patient)) % 5 < 2).astype(int)
    ids = [f"img{number:04d}" for number in range(len(patient))]
    cases = pd.DataFrame({"case_id": ids, "patient_id": [f"PAT{number:03d}" for number in patient], "label": label})
    of_the_case = 0.5 * rng.normal(size=patients)[patient] + 0.4 * rng.normal(size=len(patient))

    def outputs(separation):
        return 1 / (1 + np.exp(-(separation * (label - 0.5) + of_the_case + 0.8 * rng.normal(size=len(patient)))))

    ratings = pd.concat(
        pd.DataFrame({"case_id": ids, "reader": f"r{reader + 1}", "arm": arm}).assign(
            rating=np.round(100 * outputs(1.3 + gain * bool(position))).astype(int)
        )
        for position, arm in enumerate(arms)
        for reader in range(readers)
    ).reset_index(drop=True)
    predictions = pd.DataFrame({"case_id": ids, "score": outputs(1.3 + gain).round(4)})
    return cases, ratings if len(arms) > 1 else ratings.drop(columns="arm"), predictions


def write(study, cases, ratings, predictions=None, *, readers=None, **settings):
    """The study has the model `m` only if there are predictions, and a table of cases only if there are cases."""
    usual = {"split_source": "external", "split_seed": None, "resamples": 20}
    if predictions is None:
        usual["models"] = None
    if cases is None:
        study.write(readers={"ratings": study.save("ratings.csv", ratings), **(readers or {})}, **usual | settings)
        study.config.write_text(study.config.read_text().replace("    cases: cases.csv\n", ""))
        return study
    block = {"ratings": study.save("ratings.csv", ratings), **(readers or {})}
    return study.write(cases, predictions, readers=block, **usual | settings)


def published(folder):
    return {entry["name"]: entry["value"] for entry in json.loads((folder / "expected.json").read_text())["values"]}


def result(study, name, assessment="s"):
    return pd.read_csv(study.results / assessment / "readers" / f"{name}.csv", dtype=_TEXT).fillna({"note": ""})


def analysed(study, *, with_report=False):
    """Returns performance.csv and comparison.csv, each indexed by what tells its rows apart."""
    assert study.assess(with_report=with_report) == []
    return (
        result(study, "performance").set_index(["arm", "reader", "target", "metric"]).sort_index(),
        result(study, "comparison").set_index(["candidate", "target", "metric", "random"]).sort_index(),
    )


def findings(study, assessment="s"):
    return codes(read_result(study.results / assessment / "qc" / "reader_study.json"))
