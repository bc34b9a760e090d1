"""Synthetic segmentation and detection studies with a validation set, in which some cases are harder than others."""

import numpy as np
import pandas as pd

import marks
import scans
from studies import codes, read_result

DEPLOYMENT = {"tier": "silent", "claim": "deployment"}
UNSHIFTED = {"NO_CALIBRATION_UNDER_SHIFT": "Minor"}
STRUCTURES = {"liver": 1, "tumour": 2}


def gate_of(study, model="m"):
    return read_result(study.model_file("qc/uncertainty_reporting.json", model))


def verdicts(study):
    study.measure()
    return codes(gate_of(study))


def cases_table(n_patients, rng, most_cases=2):
    """Every second patient is in the validation set."""
    patient = np.repeat(np.arange(n_patients), rng.integers(1, most_cases + 1, n_patients))
    return pd.DataFrame(
        {
            "case_id": [f"c{number}" for number in range(len(patient))],
            "patient_id": [f"p{number}" for number in patient],
            "split": np.where(patient % 2, "test", "val"),
            "site": np.where(patient % 4 < 2, "north", "south"),
        }
    )


def liver_with_tumour(rng, radii, noise, shape=(24, 20)):
    """Two discs or balls, whose centre and radii are off by about `noise`. A radius under 1 leaves one out."""
    centre = np.array(shape) / 2 + rng.normal(0, noise, len(shape))
    distance = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - centre, axis=-1)
    mask = np.zeros(shape, np.uint8)
    for label, radius in enumerate(np.add(radii, rng.normal(0, noise / 2, 2)), 1):
        mask[(distance < radius) & (radius >= 1)] = label
    return mask


def ensemble_masks(cases, rng, n_members=3, shape=(24, 20)):
    """Each folder's masks, in the order of the cases."""
    folders = {name: [] for name in ("ref", "pred", *(f"members/m_{number}" for number in range(n_members)))}
    for _ in range(len(cases)):
        radii, noise = (rng.uniform(5, 8), rng.choice([0, 3, 4])), rng.uniform(0.1, 1.5)
        for name, masks in folders.items():
            masks.append(liver_with_tumour(rng, radii, 0 if name == "ref" else noise, shape))
    return folders


def write_masks(study, cases, folders, uncertainty, suffix=".npy", header=None, **settings):
    study.save("cases.csv", cases)
    for name, masks in folders.items():
        for case, mask in zip(cases.case_id, masks, strict=False):
            scans.save(study.folder / name / f"{case}{suffix}", mask, header)
    usual = {"structures": STRUCTURES, "resamples": 20, "split_source": None, "split_seed": 1}
    return scans.write(study, uncertainty=uncertainty, **{**usual, **settings})


def lesions_and_marks(cases, rng, classes=("nodule",), harder_by=0.0, missed=0.02):
    """Boxes 20 pixels apart. Each lesion's row has the `score` of the mark on it, or NaN, and so needs no matching."""
    lesions, false_marks = [], []
    for case in cases.itertuples():
        for place in range(rng.integers(4)):
            logit = rng.normal(2 - (harder_by if case.split == "test" else 0))
            score = np.nan if rng.random() < missed else round(1 / (1 + np.exp(-logit)), 3)
            lesions.append((case.case_id, rng.choice(classes), 20 * place, 0, score))
        for place in range(rng.integers(3)):
            false_marks.append((case.case_id, rng.choice(classes), 20 * place, 50, round(rng.random(), 3)))
    columns = ["case_id", "class", "x", "y", "score"]
    return [pd.DataFrame(rows, columns=columns).assign(w=10, h=10) for rows in (lesions, false_marks)]


def write_marks(study, cases, lesions, false_marks, conformal, **settings):
    predicted = pd.concat([lesions.dropna(), false_marks])
    usual = {"table": cases, "split_source": None, "split_seed": 1}
    if conformal:
        usual["uncertainty"] = {"conformal": conformal}
    return marks.write(study, lesions.drop(columns="score"), predicted, **{**usual, **settings})
