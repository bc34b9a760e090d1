import base64
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from medassay.cli import main
from medassay.config.load import load_config
from medassay.errors import InputError
from medassay.masks.views import PREDICTION_COLOUR, REFERENCE_COLOUR
from medassay.settings import Bootstrap
from medassay.stats.bootstrap import draw_weights
from plain_intervals import could_fail, kish, plain_interval_of_an_estimate
from scans import blobs, one_case, per_case, save, shown, square, write
from studies import codes

SHIFTED = np.roll(square(), 2, 0)


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [
        ("{}.nii.gz", "{0}/{0}_seg.nii.gz"),
        ("{}.nii.gz", "{0}_0000/{0}_0000_trans.nii.gz"),
        ("{}_gt.nii.gz", "fold_0/validation/{}.NII.GZ"),
        ("{}/segmentation.nii.gz", "{}_pred.nii"),
        ("{0}/{0}_seg.nii.gz", "{}.nrrd"),
    ],
)
def test_files_are_found_as_tools_name_them(study, truth, predicted):
    for case, mask in (("case_0000", square()), ("case_0001", SHIFTED)):
        path = save(study.folder / "ref" / truth.format(case), square())
        if path.parent.name == case:
            save(path.parent / f"{case}_t1.nii.gz", SHIFTED)
        name = study.folder / "pred" / predicted.format(case)
        save(name.with_name(name.name.lower()), mask).rename(name)
        np.savez(name.with_name(name.name.partition(".")[0]), probabilities=np.zeros(3))
    save(study.folder / "pred/progress.png", square())
    study.save("pred/plans.json", "{}")
    assert per_case(write(study)).set_index("case_id").dice.to_dict() == {"case_0000": 1, "case_0001": 0.8}


def test_no_case_or_file_is_dropped_silently(study):
    write(study, [square()] * 3, [square()] * 2)
    assert "1 of 3 test cases had no prediction ('c2')" in study.refusal()
    assert "1 of 3 test cases had no prediction. Cases without a prediction were excluded" in shown(
        write(study, missing_predictions="exclude")
    )
    save(study.folder / "pred/c9.npy", square())
    save(study.folder / "pred/c1.png", square())
    assert all(words in study.refusal() for words in ("no known case ('c9.npy')", "more than one file"))
    study.save("cases.csv", "case_id\nc0\nc7\n")
    assert "1 of 2 evaluated cases had no reference file ('c7')" in write(study).refusal()
    assert "no such folder" in write(study, reference="gone").refusal()


def test_nnunets_regions_ignore_label_and_folds(study):
    truth, predicted = square() + square(start=4, stop=8), square() + square(start=4, stop=6)
    truth[20:], predicted[25:28, 3:6] = 3, 1
    labels = {"background": 0, "whole": [1, 2], "core": 2, "ignore": 3}
    study.save("dataset.json", json.dumps({"labels": labels, "regions_class_order": [1, 2], "file_ending": ".png"}))
    study.save("splits_final.json", json.dumps([{"train": ["c0"], "val": ["c1"]}, {"train": ["c1"], "val": ["c0"]}]))
    settings = {"structures": "dataset.json", "splits": "splits_final.json", "split_source": None, "split_seed": 12345}
    write(study, [truth] * 2, [predicted] * 2, ".png", **settings)
    assert "set `evaluate_on: val`" in study.refusal()
    found = per_case(write(study, evaluate_on="val", nsd_tolerance_mm={"core": 9, "default": 0}, **settings))
    assert found[["target", "dice", "nsd"]].to_numpy().tolist() == [["whole", 1, 1], ["core", 0.4, 1]] * 2
    assert set(per_case(write(study, [truth] * 3, [predicted] * 3, ".png", **settings)).case_id) == {"c2"}
    write(study, patient_from_case="(c)", **settings)
    assert "PATIENT_OVERLAP" in codes(study.audit())
    assert study.metrics().empty


@pytest.mark.parametrize("structures", [{1: "a", 2: "a"}, {"a": [1, 2]}, {0: "background", "a": [2, 1]}, "old.json"])
def test_each_way_to_name_a_structure(study, structures):
    study.save("old.json", json.dumps({"labels": {"0": "background", "1": "a", "2": "a"}}))
    assert one_case(write(study, [square()], [square(label=2)], structures=structures)).dice == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"structures": {7: "a"}}, "only the labels 1"),
        ({"structures": {"a": 1.5}}, "must pair a name"),
        ({"structures": {"cup": 0, "disc": 1}}, "is the background"),
        ({"structures": {1: "macro"}}, "Rename"),
        ({"structures": {1: "liver"}, "nsd_tolerance_mm": {"livr": 2}}, "Did you mean 'liver'"),
        ({"spacing": [1, 2, 3]}, "`spacing` has 3 numbers"),
        ({"split_source": None}, "split_source: external"),
    ],
)
def test_settings_that_do_not_fit_the_masks(study, settings, words):
    assert words in write(study, [square()], [square()], **settings).refusal()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"reference": None}, "'reference' is missing"),
        ({"positive": 1}, "a segmentation task has no use"),
        ({"threshold": "youden"}, "a fixed threshold"),
        ({"unit": "patient", "aggregate": "max"}, "aggregate: mean"),
        ({"task": "binary", "cases": "x.csv"}, "it is for segmentation"),
        ({"task": "generative"}, "'data_range' is missing"),
        ({"task": "generative", "data_range": 1, "downstream": "s"}, "generative too"),
        ({"task": "generative", "data_range": 1, "downstream": "t"}, "no assessment 't'"),
        ({"task": "generative", "data_range": 1, "clip": True}, "needs both ends"),
        ({"task": "interactive", "reference": None, "model": {"masks": "x"}}, "Add `reference`"),
    ],
)
def test_keys_that_do_not_fit_the_task(study, settings, words):
    with pytest.raises(InputError, match=words):
        load_config(write(study, **settings).config)


def test_spacing_by_case_and_units_that_cannot_be_mixed(study):
    study.save("cases.csv", "case_id,pixel\nc0.npy,0.5\nc1.npy,2\n")
    assert per_case(write(study, [square()] * 2, [SHIFTED] * 2, spacing="pixel")).hd95.tolist() == [1, 4]
    assert "distances and tolerances are in pixels" in shown(write(study))
    for folder in ("ref", "pred"):
        (study.folder / folder / "c1.npy").unlink()
        save(study.folder / folder / "c1.nii", square())
    assert "mm² and pixels" in study.refusal()


def test_a_tiff_volume_takes_nnunets_spacing_file(study):
    solid = square((6, 9, 4), 1, 3)
    write(study, [solid], [np.roll(solid, 1, 0)], ".tif")
    for step in (4, 7):
        study.save("ref/c0.json", json.dumps({"spacing": [step, 1, 1]}))
        assert one_case(study).hausdorff == step


def test_empty_masks_are_counted_and_stay_in_the_mean(study):
    empty = square(label=0)
    write(study, [square(), square(), empty, empty], [square(), empty, square(), empty], nsd_tolerance_mm=1, spacing=2)
    cases, diagonal = per_case(study), 64 * 2**0.5
    assert cases["empty"].fillna("").tolist() == ["", "prediction", "reference", "both"]
    assert cases.iloc[3, 4:-1].isna().all()
    assert cases.volume_error.tolist()[:3] == [0, -400, 400]
    found = study.metrics().loc["test", "all", "1"]
    expected = {"dice": 1 / 3, "dice_median": 0, "nsd": 1 / 3, "hd95": 2 * diagonal / 3, "assd_median": diagonal}
    expected |= {"n_empty_prediction": 1, "n_empty_reference": 1, "n_both_empty": 1, "relative_volume_error": -0.5}
    assert found.estimate[list(expected)].to_dict() == pytest.approx(expected)
    assert (found.n_cases["dice"], found.n_events["dice"]) == (3, 2)
    assert "In mm, computed with the `border` surface convention. Includes 2 missed" in found.note["hd95"]
    lacking = write(study).measure().loc["test", "all", "1", "nsd"]
    assert (np.isnan(lacking.estimate), lacking.note) == (True, "Undefined: no tolerance was set (`nsd_tolerance_mm`).")


def test_labels_outside_the_structures_or_the_references_are_reported(study):
    write(study, [square()], [square() + square(start=20, stop=24, label=9)])
    assert "in none of the reference masks: label 9" in shown(study)
    assert study.metrics().estimate["test", "all", "macro", "dice"] == 0.5
    assert "does not list them: 9" in shown(write(study, structures=[1]))


@pytest.mark.parametrize("unit", ["case", "patient"])
def test_summaries_equal_a_plain_bootstrap_of_patients(study, unit):
    rng = np.random.default_rng(1)
    masks = [[blobs(rng, (14, 12), 2) * (1 if i % 5 else np.uint8(0)) for i in range(24)] for _ in range(2)]
    masks[1][3][masks[1][3] == 2] = 0
    cases = pd.DataFrame({"case_id": [f"c{i}" for i in range(24)], "patient_id": np.sort(rng.integers(12, size=24))})
    study.save("cases.csv", cases.assign(site=cases.patient_id % 2))
    by_patient = {"unit": "patient", "aggregate": "mean"} if unit == "patient" else {}
    values = per_case(write(study, *masks, subgroups=["site"], resamples=60, **by_patient))
    patients, found = sorted(set(values.patient_id)), study.metrics()
    if by_patient:
        values = values.groupby(["patient_id", "target"], as_index=False)[["dice", "hd95"]].mean()
    weights = np.c_[next(draw_weights(len(patients), Bootstrap(60))), 1 - np.eye(len(patients), dtype=int)]
    for subgroup, members in (("all", values), ("site=1", values[values.patient_id % 2 == 1])):
        draws = [
            members,
            *(
                members.loc[members.index.repeat(column[np.searchsorted(patients, members.patient_id)])]
                for column in weights.T
            ),
        ]
        for metric, how in (("dice", "mean"), ("hd95", "mean"), ("hd95", "median")):
            table = pd.DataFrame([draw.groupby("target")[metric].agg(how) for draw in draws])
            for target, (point, *rest) in table.assign(macro=table.mean(axis=1)).items():
                row = found.loc["test", subgroup, target, metric + "_median" * (how == "median")]
                assert row.estimate == pytest.approx(point)
                if row.n_patients >= 5:
                    counted = members.dropna(subset=metric)
                    counted = counted if target == "macro" else counted[counted.target == target]
                    ids = counted.drop_duplicates("patient_id" if by_patient else "case_id").patient_id
                    of_slice = cases.patient_id if subgroup == "all" else cases.patient_id[cases.patient_id % 2 == 1]
                    effective = (
                        None if by_patient else min(kish(of_slice), len(set(ids)) if target == "macro" else kish(ids))
                    )
                    expected = plain_interval_of_an_estimate(
                        point,
                        rest[:60],
                        rest[60:],
                        "share" if metric == "dice" else "amount",
                        uneven=ids.value_counts().nunique() > 1,
                        failure=0 if metric == "dice" else None,
                        n_could_fail=could_fail(ids, effective),
                    )
                    if how == "median":
                        sizes = ids.value_counts()
                        t = stats.t.ppf(0.975, 2 * (sizes**2).sum() ** 2 / (sizes**4).sum())
                        tail = stats.norm.cdf(-t) if sizes.nunique() > 1 else 0.025
                        expected = np.nanquantile(rest[:60], [tail, 1 - tail])
                    assert [row.ci_low, row.ci_high] == pytest.approx(expected)
    assert found.n_patients["test", "all", "macro", "dice"] >= 5


def test_misses_have_an_exact_interval_and_a_rare_structure_leaves_the_mean_without_one(study):
    references = [np.zeros((8, 8), np.uint8) for _ in range(12)]
    for number, mask in enumerate(references):
        mask[1:4, 1 : 3 + number % 4] = 1
    references[0][6:, 6:] = 2
    predictions = [np.roll(mask, 1, axis=1) * np.uint8(number < 10) for number, mask in enumerate(references)]
    per_case(write(study, references, predictions, resamples=60))
    found = study.metrics().loc["test", "all"]
    common = found.index.get_level_values("target")[0]
    misses = found.loc[common, "missed_structure_rate"]
    assert [misses.estimate, misses.ci_low, misses.ci_high] == pytest.approx(
        [2 / 12, *stats.binomtest(2, 12).proportion_ci()]
    )
    assert not np.isnan(found.ci_low[common, "dice"])
    assert np.isnan(found.ci_low["macro", "dice"])
    assert "fewer than 5 patients have a value for" in found.note["macro", "dice"]


def test_the_worst_case_has_both_contours_on_its_upright_image(study):
    truth, image = np.zeros((2, 40, 40, 9), np.uint8)
    truth[22:34, 22:34, 4], image[20:, :, 4] = 1, 200  # on the patient's right, towards the front
    prediction = truth.copy()
    prediction[4:8, 4:8, 4] = 1
    save(study.folder / "images/c0_0000.nii.gz", image, (1, 1, 3))
    write(study, [truth], [prediction], ".nii.gz", (1, 1, 3), images="images", structures={1: "<b>=1+1|"})
    assert "c0" not in shown(study).partition("## Input files and software versions")[0]
    assert "<b>" not in study.report()
    (encoded,) = re.findall(r'image/png;base64,([^"]+)"', study.report())
    picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"))
    blue, orange = (np.argwhere((picture == colour).all(axis=-1)) for colour in (REFERENCE_COLOUR, PREDICTION_COLOUR))
    assert blue.max() < 128 < 200 < orange.max()
    assert picture[200, 20, 0] > 200 > picture[20, 200, 0]
    save(study.folder / "images/c0_0000.nii.gz", image[1:], (1, 1, 3))
    text = shown(write(study, images="images", show_ids=True))
    assert "without its image: the shape is" in text
    assert "(c0)" in text


def test_a_volume_stored_flipped_is_still_a_duplicate(study):
    rng = np.random.default_rng(0)
    study.save("cases.csv", "case_id,split\nc0,test\nc1,train\nc2,train\n")
    volumes = [rng.integers(-1000, 1000, (12, 10, 8)).astype(np.int16) for _ in range(2)]
    for case, volume, affine in (
        ("c0", volumes[0][::-1], np.diag([-1, 1, 1, 1])),
        ("c1", volumes[0], None),
        ("c2", volumes[1], None),
    ):
        save(study.folder / f"set/images/{case}_0000.nii.gz", volume, affine=affine)
        save(study.folder / f"set/labels/{case}.nii.gz", square((12, 10, 8), 1, 4))
    gate = write(study, [square()], [square()], images="set").audit()
    assert [[image["id"] for image in pair["images"]] for pair in gate["duplicates"]] == [["c0", "c1"]]


def test_check_reads_every_mask_and_writes_nothing(study, capsys):
    write(study, [square()] * 2, [square()] * 2)
    assert main(["check", str(study.config)]) == 0
    assert "pred: 2 files matched a case of the test set" in capsys.readouterr().out
    save(study.folder / "pred/c1.npy", square()[1:])
    assert main(["check", str(study.config)]) == 2
    assert "'c1.npy'" in capsys.readouterr().err
    assert not study.results.exists()
