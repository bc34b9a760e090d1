"""Real label maps with known answers."""

import json

import pandas as pd
import pytest
import yaml

import scans
from studies import medassay, read_metrics

PREFIXES = {"border": "mr", "pooled": "medpy", "area": "dm"}


def compare(found, folder, surface, tolerance):
    found = found[found["empty"] != "both"].set_index("target")
    rows = json.loads((folder / "expected.json").read_text())["rows"]
    assert list(found.index) == [row["structure"] for row in rows]
    names = {"hd95": "hd95", "hausdorff": "hd", "assd": "assd", "nsd": f"nsd_{tolerance}"}
    for row in rows:
        expected = {"dice": row["dice"], "iou": row["iou"]}
        if row["pred_voxels"]:  # MedPy's other two are those of `border`
            expected |= {
                column: row.get(f"{PREFIXES[surface]}_{name}", row[f"mr_{name}"]) for column, name in names.items()
            }
        assert found.loc[row["structure"], list(expected)].to_dict() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "model", "surface", "tolerance"), [("abdomen", "fast", "border", 3), ("spine", "model", "area", 2)]
)
@pytest.mark.slow
def test_the_config_runs_unchanged(reference, tmp_path, name, model, surface, tolerance):
    done = medassay("run", reference / name / "config.yaml", "--output-dir", tmp_path)
    assert done.returncode == 0, done.stderr
    folder = tmp_path / name / "models" / model
    compare(pd.read_csv(folder / "per_case.csv", dtype={"target": str}), reference / name, surface, tolerance)
    report = (tmp_path / name / "report.html").read_text()
    assert {"border": "(MONAI convention)", "area": "(DeepMind surface-distance convention)"}[surface] in report
    assert (
        ("Labels 60 and 61 look swapped" in report)
        == (name == "spine")
        == ("no sign that one structure was given the label of another" not in report)
    )
    assert "case1" not in report
    if name == "abdomen":
        missed = read_metrics(folder / "metrics.csv").loc["test", "all", "lung_middle_lobe_right"].estimate
        assert missed[["dice", "nsd", "n_empty_prediction"]].tolist() == [0, 0, 1]
        assert missed["hd95"] == pytest.approx(3 * (122**2 + 101**2 + 30**2) ** 0.5)


@pytest.mark.parametrize("surface", PREFIXES)
@pytest.mark.parametrize("name", ["abdomen", "spine"])
def test_every_convention(reference, study, name, surface):
    stated = yaml.safe_load((reference / name / "config.yaml").read_text())["assessments"][name]
    paths = {key: str(reference / name / stated[key]) for key in ("reference", "structures") if key in stated}
    model = {"predictions": str(reference / name / "predictions")}
    scans.write(study, surface=surface, nsd_tolerance_mm=1, model=model, **paths)
    compare(scans.per_case(study), reference / name, surface, 1)


def run_unchanged(folder, tmp_path):
    done = medassay("run", folder / "config.yaml", "--output-dir", tmp_path)
    assert done.returncode == 0, done.stderr
    return json.loads((folder / "expected.json").read_text())


@pytest.mark.slow
def test_a_real_seg_is_scored_against_a_nifti_file(reference, tmp_path):
    expected = run_unchanged(reference / "dicom-seg", tmp_path)["liver.dcm"]["segments"]["1"]
    (row,) = pd.read_csv(tmp_path / "liver/models/shifted/per_case.csv").itertuples()
    assert row.target == "Liver"
    assert row.dice == pytest.approx(expected["dice_against"]["predictions/liver.nii.gz"], abs=1e-12)
    assert row.reference_volume == pytest.approx(expected["volume_ml"], rel=1e-6)


@pytest.mark.slow
def test_a_real_rtstruct_is_scored_against_masks_on_other_grids(reference, tmp_path):
    expected = run_unchanged(reference / "rtstruct", tmp_path)
    drawn = expected["STS_002"]["rois"]["GTV_Mass_CT"]["plastimatch"]
    for model, dice in (("ct_grid", 1), ("pet_grid", expected["other_grids"]["pet"]["dice"])):
        (row,) = pd.read_csv(tmp_path / "sarcoma/models" / model / "per_case.csv").itertuples()
        assert row.dice == pytest.approx(dice, abs=1e-12)
        assert row.reference_volume == pytest.approx(drawn["volume_ml"], rel=1e-6)
    methods = (tmp_path / "sarcoma/results.md").read_text().partition("## Methods")[2]
    assert "pet_grid" in methods and "nearest-neighbour" in methods and "centre lay inside" in methods


def test_the_overlapping_segments_of_a_real_seg_match_their_own_masks(reference, study):
    folder = reference / "dicom-seg"
    expected = json.loads((folder / "expected.json").read_text())["partial_overlaps.dcm"]["segments"]
    for name, source in (("ref/c0.dcm", "seg/partial_overlaps.dcm"), ("pred/c0.nrrd", "masks/partial_overlaps-1.nrrd")):
        (study.folder / name).parent.mkdir()
        (study.folder / name).symlink_to(folder / source)
    own = {"green": 1, "orange": 1, "purple": 1, "light blue": 4, "dark blue": 5}
    rows = scans.per_case(scans.write(study, model={"structures": own})).set_index("target")
    for segment in expected.values():
        row, label = rows.loc[segment["label"]], own[segment["label"].lower().replace("_", " ")]
        assert row.dice == pytest.approx(segment["dice_against"][f"partial_overlaps-1.nrrd label {label}"])
        assert row.reference_volume == pytest.approx(segment["volume_ml"], rel=1e-6)
