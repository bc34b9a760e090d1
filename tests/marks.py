"""Small detection studies."""

import json

import pandas as pd

BOX = "case_id,x,y,w,h"


def write(study, lesions, marks, n_cases=2, **settings):
    """Cases c0, c1, ...; each file is a table's text, a data frame, or what is to be saved as JSON."""
    names = [
        study.save(f"{name}.json", json.dumps(own)) if isinstance(own, dict | list) else study.save(f"{name}.csv", own)
        for name, own in (("ref", lesions), ("marks", marks))
    ]
    cases = pd.DataFrame({"case_id": [f"c{i}" for i in range(n_cases)]}).assign(patient_id=lambda own: own.case_id)
    usual = {"task": "detection", "split_seed": None, "split_source": "external", "reference": names[0]}
    usual |= {} if "protocol" in settings else {"match": {"iou": 0.1}}
    model = {"predictions": names[1], **settings.pop("model", {})}
    table = settings.pop("table", cases)
    (study.folder / "cases.csv").unlink(missing_ok=True)
    return study.write(table, model=model, **{"resamples": 20, **usual, **settings})


def overall(study, target="all"):
    return study.measure().loc["test", "all", target].estimate


def outcomes(study, side="marks"):
    study.measure()
    return pd.read_csv(study.model_file(f"{side}.csv")).sort_values("row").outcome.tolist()
