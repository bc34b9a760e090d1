"""Damaged bytes give a result or a clear error, and never a fault."""

import json
import random

import numpy as np
import pandas as pd
import pytest

import marks
import scans
from archives import make_archive, make_scores, save_scores
from medassay import limits
from medassay.cli import main
from medassay.cohort.images import read_image
from medassay.errors import InputError
from medassay.formats.label_maps import read_label_map
from studies import binary_tables

INSERTS = [b",", b'"', b"\n", b";", b" ", b"-", b"0", b"[", b"{", b":", b"\xff", b"e9999", b"&", b""]


@pytest.mark.parametrize(
    "name", ["config.yaml", "cases.csv", "m.csv", "m.xlsx", "m.parquet", "m.npz", "breastmnist.npz"]
)
@pytest.mark.slow
def test_damage_is_never_a_fault(study, capsys, name):
    cases, predictions = binary_tables(12)
    study.write(cases, predictions, threshold="youden", model={"predictions": name} if name.startswith("m.") else {})
    predictions.to_excel(study.folder / "m.xlsx", index=False)
    predictions.to_parquet(study.folder / "m.parquet")
    np.savez_compressed(study.folder / "m.npz", case_id=predictions.case_id.to_numpy(str), score=predictions.score)
    if name == "breastmnist.npz":
        labels = make_archive(study.folder, "breastmnist", counts=(1, 1, 2))["test_labels"]
        save_scores(study.folder / "m.csv", make_scores("breastmnist", labels))
        study.write(medmnist={"flag": "breastmnist", "root": "."})
    assert main(["check", str(study.config)]) == 0

    rng, sound, ends = random.Random(0), (study.folder / name).read_bytes(), set()
    for _ in range(150):
        start = rng.randrange(len(sound))
        (study.folder / name).write_bytes(
            sound[:start] + rng.choice(INSERTS) + sound[start + rng.choice([0, 1, 1, 9]) :]
        )
        ends.add(main(["check", str(study.config)]))
        assert "Traceback" not in capsys.readouterr().err
    assert 2 in ends


def damaged(sound, rng, times):
    for _ in range(times):
        start = rng.randrange(min(len(sound), rng.choice([400, 10**6])))
        yield sound[:start] + rng.choice([b"", rng.choice(INSERTS) + sound[start + rng.choice([0, 1, 1, 9]) :]])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("read", [read_label_map, read_image])
@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha", ".png", ".tif", ".npy"])
def test_a_damaged_image_is_read_or_named(tmp_path, read, suffix):
    scans.save(path := tmp_path / f"c{suffix}", scans.square())
    limits.use({"voxels": 10**6})
    refused = 0
    for content in damaged(path.read_bytes(), random.Random(0), 150):
        path.write_bytes(content)
        try:
            read(path)
        except InputError as error:
            refused += path.name in str(error)
    assert refused > 50


@pytest.mark.parametrize("name", ["ref.csv", "marks.csv", "coco.json", "log.csv", "splits.csv.gz", "manifest.json"])
@pytest.mark.slow
def test_damage_to_the_other_inputs_is_never_a_fault(study, capsys, name):
    boxes = pd.DataFrame({"case_id": ["c0", "c1"], "x": 1, "y": 2, "w": 9, "h": 9})
    marks.write(study, boxes, boxes.assign(score=0.5), 3)
    path, command = study.folder / name, ["check", str(study.config)]
    if name == "coco.json":
        images = [{"id": i, "file_name": f"c{i}", "width": 20, "height": 20} for i in range(3)]
        lesion = {"id": 1, "image_id": 0, "category_id": 1, "bbox": [1, 2, 9, 9], "iscrowd": 0}
        path.write_text(json.dumps({"images": images, "annotations": [lesion], "categories": [{"id": 1, "name": "a"}]}))
        study.config.write_text(study.config.read_text().replace("ref.csv", name))
    elif name == "log.csv":
        study.save(name, "case_id,interaction,dice,seconds\nc0,1,0.5,3\nc0,2,0.9,1\nc1,1,0.6,2\nc2,1,0.95,2\n")
        study.write(task="interactive", split_source="external", model={"predictions": name})
    elif name == "splits.csv.gz":
        binary_tables(12)[0].to_csv(path, index=False)
        command = ["gate", "split", "--splits", str(path), "--seed", "1"]
    elif name == "manifest.json":
        assert study.assess() == []
        path.write_bytes(study.model_file("metrics_manifest.json").read_bytes())
        command = ["gate", "metrics", "--manifest", str(path)]
    assert main(command) in (0, 1)
    ends = set()
    for content in damaged(path.read_bytes(), random.Random(0), 80):
        path.write_bytes(content)
        ends.add(main(command))
        assert "Traceback" not in capsys.readouterr().err
    assert 2 in ends


def test_refused_cases_hide_no_fault_of_another_file(study, capsys):
    cases, _ = binary_tables()
    study.save("m.npz", "PK cut short")
    files = {"metrics_manifest": study.save("manifest.json", "{"), "trained_on": "absent.txt"}
    study.write(cases.assign(label=cases.label.where(cases.index % 9 > 0)), model={"predictions": "m.npz", **files})
    assert main(["check", str(study.config)]) == 2
    for said in (capsys.readouterr().err, study.refusal()):
        assert all(name in said for name in ("cases.csv", "m.npz", *files.values()))
