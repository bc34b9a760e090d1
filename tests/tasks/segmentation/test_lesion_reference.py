"""Lesions of real prostate and brain masks, with known answers."""

import json

import pandas as pd
import pytest

import scans

BRAIN = {"WT": [1, 2, 4], "TC": [1, 4], "ET": [4]}
COUNTS = {"n_found_lesions": "tp", "n_false_lesions": "fp", "n_missed_lesions": "fn"}


def per_case(study, folder, model, **settings):
    scans.write(study, reference=str(folder / "reference"), model={"predictions": str(folder / model)}, **settings)
    return scans.per_case(study).set_index(["case_id", "target"])


def expected_in(reference):
    return json.loads((reference / "lesion-wise" / "expected.json").read_text())


def by_panoptica(known):
    n_lesions = known["tp"] + known["fp"] + known["fn"]
    return {
        **{column: known[key] for column, key in COUNTS.items()},
        "lesion_f1": known["rq"],
        "panoptic_quality": known["pq"] if known["tp"] else 0,
        "lesion_dice": known["sq_dsc"] * known["tp"] / n_lesions if known["tp"] else 0,
    }


def by_brats(known):
    counts = {column: known[key] for column, key in COUNTS.items()}
    return {**counts, "lesion_dice": known["lesionwise_dice"], "lesion_hd95": known["lesionwise_hd95"]}


def check(row, known, lesion_wise):
    volumes = known["autopet_rule"]
    expected = {
        **lesion_wise,
        "false_positive_volume": volumes["false_positive_ml"],
        "false_negative_volume": volumes["false_negative_ml"],
    }
    assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("key", "iou"),
    [
        ("panoptica_iou10", 0.1),
        pytest.param("panoptica_iou50", 0.5, marks=pytest.mark.slow),
        pytest.param("panoptica_any_overlap", 0, marks=pytest.mark.slow),
    ],
)
def test_prostate_lesions_are_matched_as_panoptica_does(reference, study, key, iou):
    settings = {"structures": {"lesion": "nonzero"}, "grid_tolerance_mm": 0.25}
    found = per_case(
        study, reference / "lesion-wise" / "prostate", "Bosma22a", lesions={"match": {"iou": iou}}, **settings
    )
    cases = expected_in(reference)["prostate"]["cases"]
    assert len(found) == len(cases) == 11
    for case, known in cases.items():
        check(found.loc[case, "lesion"], known, by_panoptica(known[key]))
    tp, fp, fn = pd.DataFrame([known[key] for known in cases.values()])[["tp", "fp", "fn"]].sum()
    pooled = study.metrics().loc["test", "all", "lesion"].estimate
    assert pooled[["lesion_sensitivity", "lesion_precision", "lesion_f1"]].tolist() == pytest.approx(
        [tp / (tp + fn), tp / (tp + fp), 2 * tp / (2 * tp + fp + fn)]
    )


@pytest.mark.parametrize(
    "model", ["isen-20", *(pytest.param(m, marks=pytest.mark.slow) for m in ("scan-20", "yixinmpl-20"))]
)
@pytest.mark.parametrize("preset", ["brats2023_gli", "brats2023_met"])
def test_the_brats_presets(reference, study, model, preset):
    found = per_case(study, reference / "lesion-wise" / "brats", model, structures=BRAIN, lesions=preset)
    assert len(found) == 6
    for case, by_structure in expected_in(reference)["brats"][model].items():
        for name, known in by_structure.items():
            check(found.loc[case, name], known, by_brats(known[f"{preset}_rule"]))
