"""Lesion-wise scoring from the config to the result files, the release decision and the report."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import scans
from medassay.config.load import load_config
from medassay.errors import InputError
from studies import read_result

SHAPE = (40, 12, 12)
BOXES = {"large": np.s_[0:10, 0:10, 0:10], "small": np.s_[15:18, 0:3, 0:3], "false": np.s_[30:32, 0:2, 0:2]}


def mask(*boxes, label=1):
    """The large lesion has 1,000 voxels, the small one 27 and the false one 8."""
    values = np.zeros(SHAPE, np.uint8)
    for name in boxes:
        values[BOXES[name]] = label
    return values


def write(study, references, predictions, **settings):
    return scans.write(study, references, predictions, **{"spacing": 1, "lesions": {}, **settings})


def compare(study, references, old, new, release, **settings):
    for number, values in enumerate(new):
        scans.save(study.folder / "new" / f"c{number}.npy", values)
    models = {"m": {"predictions": "pred"}, "new": {"predictions": "new"}}
    write(study, references, old, models=models, release={"baseline": "m", **release}, **settings).measure()
    decision = read_result(study.results / "s" / "release.json")["candidates"]["new"]
    return decision, {row["metric"]: row for row in decision["criteria"]}


def test_a_study_worked_by_hand(study):
    references = [mask("large", "small")] * 6 + [mask()] * 2
    predictions = [mask("large", "small")] * 2 + [mask("large", "false")] * 4 + [mask("false"), mask()]
    cases = pd.DataFrame({"case_id": [f"c{i}" for i in range(8)], "site": list("aabbbbbb")})
    study.save("cases.csv", cases.assign(patient_id=cases.case_id))
    report = scans.shown(write(study, references, predictions, subgroups=["site"], structures={"tumour": 1}))

    metrics = study.metrics().loc["test"]
    diagonal = math.hypot(*SHAPE)
    expected = {
        "n_found_lesions": 8,
        "n_missed_lesions": 4,
        "n_false_lesions": 5,
        "lesion_sensitivity": 8 / 12,
        "lesion_precision": 8 / 13,
        "lesion_f1": 16 / 25,
        "lesion_dice": (2 + 4 / 3) / 7,
        "lesion_dice_median": 1 / 3,
        "lesion_hd95": (4 * 2 / 3 + 1) * diagonal / 7,
        "panoptic_quality": (2 + 4 / 2) / 7,
        "false_positive_volume": 5 * 0.008 / 8,
        "false_negative_volume": 4 * 0.027 / 8,
        "false_lesions_per_case": 5 / 8,
        "false_lesion_case_rate": 1 / 8,
    }
    for target in ("tumour", "macro"):
        assert metrics.loc["all", target].estimate[list(expected)].to_dict() == pytest.approx(expected)
    sensitivity = metrics.xs(("tumour", "lesion_sensitivity"), level=("target", "metric"))
    assert sensitivity.estimate.to_dict() == pytest.approx(
        {"all": 2 / 3, "site=a": 1, "site=b": 0.5, "lesion_size=under 5": 1 / 3, "lesion_size=10 to under 20": 1}
    )
    small = sensitivity.loc["lesion_size=under 5"]
    assert (small.unit, small.n_patients, small.n_events) == ("lesion", 6, 6)
    assert [small.ci_low, small.ci_high] == pytest.approx(list(stats.binomtest(2, 6).proportion_ci()))

    per_case = pd.read_csv(study.model_file("per_case.csv")).set_index("case_id")
    assert per_case.loc["c7", ["lesion_sensitivity", "lesion_dice", "lesion_hd95", "panoptic_quality"]].isna().all()
    lesions = pd.read_csv(study.model_file("lesions.csv")).query("case_id == 'c2'").set_index("outcome")
    assert lesions.index.tolist() == ["found", "missed", "false"]
    assert lesions.loc["missed", ["reference_volume", "size", "i", "j", "k"]].tolist() == pytest.approx(
        [0.027, (27 * 6 / math.pi) ** (1 / 3), 16, 1, 1]
    )

    assert "m found 8 of 12 lesions in the test set, with 5 false lesions" in report
    assert "Dice is 0.85 but lesion-wise Dice is 0.48, with 4 of 12 lesions missed and 5 false lesions" in report
    assert "with an IoU of at least 0.1 were matched one to one" in report
    assert "| tumour | Under 5 mm | m | 0.333" in report
    assert "Other metrics" not in report


def test_the_other_results_are_the_same_with_and_without_lesions(study):
    masks = [mask("large", "small")] * 6, [mask("large", "false")] * 3 + [mask("small")] * 3
    with_lesions = write(study, *masks).measure()
    columns = pd.read_csv(study.model_file("per_case.csv")).columns.tolist()
    without = write(study, *masks, lesions=None).measure()
    pd.testing.assert_frame_equal(with_lesions.loc[without.index], without)
    assert not without.index.get_level_values("metric").str.contains("lesion|panoptic|_volume$").any()
    assert pd.read_csv(study.model_file("per_case.csv")).columns.tolist() == columns[: columns.index("empty") + 1]
    assert not study.model_file("lesions.csv").exists()


@pytest.mark.slow
def test_a_patients_scans_do_not_count_as_independent(study):
    cases = pd.DataFrame({"case_id": [f"c{i}" for i in range(18)], "patient_id": [f"p{i // 3}" for i in range(18)]})
    study.save("cases.csv", cases)
    found = write(study, [mask("small")] * 18, [mask("small")] * 12 + [mask()] * 6).measure().loc["test", "all", "1"]
    row = found.loc["lesion_sensitivity"]
    assert [row.ci_low, row.ci_high] == pytest.approx(list(stats.binomtest(4, 6).proportion_ci()))


def test_a_preset_scores_a_case_without_lesions_as_perfect_and_says_so(study):
    references, predictions = [mask("large"), mask("small"), mask()], [mask("large", "false"), mask(), mask()]
    report = scans.shown(write(study, references, predictions, lesions="BraTS2023-GLI"))
    per_case = pd.read_csv(study.model_file("per_case.csv"))
    assert per_case.lesion_dice.tolist() == [0.5, 1, 1]
    assert per_case.lesion_hd95.tolist() == [187, 0, 0]
    assert pd.read_csv(study.model_file("lesions.csv")).outcome.tolist() == ["found", "false", "too_small"]
    assert "Includes 2 cases in which a structure has no reference lesion" in report
    assert "Dice is 1.00 but lesion-wise Dice is 0.50" in report


@pytest.mark.slow
def test_a_good_model_gets_no_warning_and_specks_in_the_reference_get_one(study):
    speckled = mask("large")
    speckled[39, 11, 11] = 1
    report = scans.shown(write(study, [speckled] * 2, [speckled] * 2))
    assert "Dice overstates" not in report
    assert "have 2 lesions under 2 mm across, out of 4" in report


@pytest.mark.slow
def test_white_2d_masks_without_a_pixel_size(study):
    reference = scans.square(label=255)
    reference[20:22, 20:22] = reference[22:24, 22:24] = 255
    lesions = {"connectivity": 6}
    report = scans.shown(
        scans.write(study, [reference], [scans.square(label=255)], ".png", lesions=lesions, size_bins=[3])
    )
    metrics = study.metrics().loc["test"].estimate
    assert metrics["all", "1", "n_missed_lesions"] == 2
    assert metrics["all", "1", "false_negative_volume"] == 8
    assert metrics["lesion_size=3 and over", "1", "lesion_sensitivity"] == 1
    assert "(4-connectivity)" in report and "Under 3 pixels" in report


def test_a_lesions_centre_is_given_in_the_files_coordinates(study):
    affine = np.array([[0, -2, 0, 100], [1, 0, 0, -50], [0, 0, 3, 7], [0, 0, 0, 1]])
    for folder in ("ref", "pred"):
        scans.save(study.folder / folder / "c0.nii.gz", mask("small"), affine=affine)
    write(study, [], [], spacing=None).measure()
    (lesion,) = pd.read_csv(study.model_file("lesions.csv")).itertuples()
    assert [lesion.x, lesion.y, lesion.z, lesion.reference_volume] == pytest.approx([98, -34, 10, 27 * 0.006])


def test_a_model_that_predicts_nothing_has_no_precision(study):
    found = write(study, [mask("small")] * 5, [mask()] * 5).measure().loc["test", "all", "1"]
    assert found.estimate[["lesion_sensitivity", "lesion_f1", "lesion_dice"]].tolist() == [0, 0, 0]
    assert found.note["lesion_precision"] == "Undefined: the model predicted no lesion."
    assert found.ci_high["lesion_f1"] > 0.5


def test_a_mean_over_structures_has_no_interval_if_one_is_rare(study):
    masks = [mask("large")] * 5 + [mask("large") + mask("small", label=2)]
    found = write(study, masks, [mask("large")] * 6, structures={"liver": 1, "node": 2}).measure().loc["test", "all"]
    macro = found.loc["macro", "lesion_sensitivity"]
    assert macro.estimate == 0.5 and math.isnan(macro.ci_low)
    assert "fewer than 5 patients have a value for node" in macro.note


def test_a_release_that_loses_the_small_lesions_is_kept_back(study):
    references = [mask("large", "small")] * 8
    release = {"margin": 0.05, "criteria": [{"metric": "lesion_sensitivity", "subgroup": "lesion_size", "margin": 0.1}]}
    decision, _ = compare(study, references, references, [mask("large")] * 7 + references[:1], release)
    assert decision["verdict"] == "keep"
    kept = [(row["subgroup"], row["difference"]) for row in decision["criteria"] if row["verdict"] == "keep"]
    assert kept == [("lesion_size=under 5", -7 / 8)]


def test_models_are_compared_on_the_same_cases_and_false_lesions_on_their_own(study):
    """The new model's label 1 is in no reference, so its structures are not in the same positions as the old one's."""
    references = [mask("large", label=2)] * 6 + [mask("small", label=2)] * 6
    new = references[:6] + [mask("large", label=2) + mask("false")] * 6
    release = {"metric": "lesion_dice", "targets": "2", "margin": 0.05}
    decision, criteria = compare(study, references, references, new, release, lesions={"min_volume_mm3": 30})
    assert criteria["lesion_dice"]["difference"] == 0
    assert criteria["false_lesion_case_rate"]["difference"] == 0.5
    assert decision["verdict"] == "keep"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"lesions": "brats2023"}, "brats2023_gli"),
        ({"lesions": True}, "brats2023_gli"),
        ({"lesions": {"connectivity": 8}}, "6 stands for 4 neighbours"),
        ({"lesions": {"match": {"iou": 10}}}, "lesions.match.iou"),
        ({"lesions": {"min_volume": 10}}, "min_volume_mm3"),
        ({"lesions": None, "size_bins": [5]}, "lesions are not scored"),
        ({"subgroups": ["lesion_size"]}, "Choose another name"),
    ],
)
def test_a_wrong_key_is_refused(study, settings, words):
    with pytest.raises(InputError, match=words):
        load_config(write(study, [], [], **settings).config)


def test_a_minimum_volume_needs_volumes_in_mm(study):
    write(study, [mask("large")], [mask("large")], spacing=None, lesions="brats2023_met")
    assert "Give the voxel size in `spacing`" in study.refusal()
    write(study, [scans.square()], [scans.square()], lesions={"min_volume_mm3": 5})
    assert "the mask is 2D" in study.refusal()
