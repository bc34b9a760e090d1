"""A segmentation's volumes get the agreement analysis of regression."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import medassay
from studies import read_result


def save_bars(folder, lengths):
    """A mask for each case, with that many pixels of the structure."""
    folder.mkdir()
    for case, length in enumerate(lengths):
        mask = (np.arange(400) < length).reshape(20, 20)
        Image.fromarray(mask.astype(np.uint8)).save(folder / f"c{case:02d}.png")


def test_volumes_agree_as_regression_measures_it_and_a_release_asks_for_no_bias(study):
    rng, n = np.random.default_rng(0), 16
    reference = np.r_[0, 0, rng.integers(100, 300, n - 2)]
    old = np.r_[0, 30, reference[2:] + rng.integers(0, 20, n - 2)]  # the second case has a false structure
    new = np.r_[0, 0, old[2:] - 70]
    for name, lengths in (("labels", reference), ("old", old), ("new", new)):
        save_bars(study.folder / name, lengths)
    patients = [f"P{case // 2}" for case in range(n)]
    study.write(
        pd.DataFrame({"case_id": [f"c{case:02d}" for case in range(n)], "patient_id": patients}),
        task="segmentation",
        split_source="external",
        reference="labels",
        structures={1: "bar"},
        models={name: {"predictions": name} for name in ("old", "new")},
        release={"baseline": "old", "metric": "volume_bias", "margin": 5},
    )
    assert study.assess() == []

    found = study.metrics(model="old").loc["test", "all", "bar"]
    expected = medassay.regression_metrics(reference[1:], old[1:], patients=patients[1:], resamples=100)
    for name in ("bias", "loa_lower", "loa_upper", "ccc", "icc"):
        assert found.estimate[f"volume_{name}"] == pytest.approx(expected["all", name].estimate)
    assert found.ci_low["volume_bias"] == pytest.approx(found.ci_low["volume_error"])

    decision = read_result(study.results / "s" / "release.json")["candidates"]["new"]
    bias, false_structures = decision["criteria"]
    assert (decision["verdict"], false_structures["metric"]) == ("keep", "false_structure_rate")
    assert bias["difference"] == pytest.approx(abs((new - reference)[2:].mean()) - (old - reference)[2:].mean())
