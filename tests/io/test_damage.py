"""Damaged bytes give a result or a clear error, and never a fault."""

import random

import numpy as np
import pytest

from archives import make_archive, make_scores, save_scores
from medassay.cli import main
from studies import binary_tables

INSERTS = [b",", b'"', b"\n", b";", b" ", b"-", b"0", b"[", b"{", b":", b"\xff", b"e9999", b"&", b""]


@pytest.mark.parametrize(
    "name", ["config.yaml", "cases.csv", "m.csv", "m.xlsx", "m.parquet", "m.npz", "breastmnist.npz"]
)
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
