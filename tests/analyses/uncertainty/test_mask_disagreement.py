import json
import shutil
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

import scans
from dicom_files import Scan, write_seg
from medassay.analyses.uncertainty.mask_runs import NO_EDGES, edges_by_structure, pairwise_dice
from medassay.cli import main
from medassay.config.load import load_config
from medassay.errors import InputError
from scans import shown, square
from studies import codes
from uncertain_studies import (
    DEPLOYMENT,
    STRUCTURES,
    UNSHIFTED,
    cases_table,
    ensemble_masks,
    gate_of,
    verdicts,
    write_masks,
)

ENSEMBLE = {"ensemble": {"members": "members/{model}_*"}, "failure_dice": 0.8}


def dice(first, second):
    total = first.sum() + second.sum()
    return 2 * (first & second).sum() / total if total else np.nan


def slow_table(cases, folders):
    """Each case's Dice and agreement, by structure and as a whole, one pair of masks at a time."""
    rows = []
    for number in range(len(cases)):
        members = [masks[number] for name, masks in folders.items() if name.startswith("members")]
        row = {}
        for name, label in STRUCTURES.items():
            row["dice", name] = dice(folders["ref"][number] == label, folders["pred"][number] == label)
            pairs = [dice(first == label, second == label) for first, second in combinations(members, 2)]
            row["agreement", name] = np.nan if np.isnan(pairs).all() else np.nan_to_num(pairs, nan=1).mean()
        for kind in ("dice", "agreement"):
            row[kind, "all"] = np.nanmean([row[kind, name] for name in STRUCTURES])
        rows.append(row)
    table = pd.DataFrame(rows)
    table.columns = pd.MultiIndex.from_tuples(table.columns)
    return table["dice"], table["agreement"].fillna(1)


def small_study(n_patients=4, seed=0, **options):
    rng = np.random.default_rng(seed)
    cases = cases_table(n_patients, rng, most_cases=1)
    return cases, ensemble_masks(cases, rng, **options)


def disagreement_by_case(study):
    study.measure()
    table = pd.read_csv(study.model_file("per_case_uncertainty.csv"), dtype={"target": str})
    return table.set_index(["target", "case_id"]).sort_index().ensemble_disagreement


@given(st.integers(0, 10_000), st.sampled_from([(9, 7), (5, 6, 4)]))
def test_the_dice_of_runs_is_scikit_learns_f1(seed, shape):
    rng = np.random.default_rng(seed)
    maps, margins = [scans.blobs(rng, shape, n_labels=3) for _ in range(2)], rng.integers(3, size=len(shape))
    padded = np.pad(maps[1], [(margin, 1) for margin in margins])
    edges = [
        edges_by_structure(labels, {"s": [1, 3]}, corner).get("s", NO_EDGES)
        for labels, corner in ((maps[0], 0 * margins), (padded, -margins))
    ]
    expected = f1_score(*(np.isin(labels, [1, 3]).ravel() for labels in maps), zero_division=1)
    assert pairwise_dice(edges) == pytest.approx(np.array([[1, expected], [expected, 1]]))


def test_empty_masks_agree_with_each_other_and_with_nothing_else():
    assert pairwise_dice([NO_EDGES, NO_EDGES, np.array([0, 4])]).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("unit", ["case", "patient"])
def test_disagreement_failure_and_abstention_are_a_plain_loop(study, unit):
    rng = np.random.default_rng(1)
    cases = cases_table(40, rng)
    folders = ensemble_masks(cases, rng)
    by_unit = {"unit": "patient", "aggregate": "mean"} if unit == "patient" else {}
    block = {**ENSEMBLE, "selective": {"coverage": 0.7}}
    metrics = write_masks(study, cases, folders, block, subgroups=["site"], design=DEPLOYMENT, **by_unit).measure()
    assert codes(gate_of(study)) == UNSHIFTED

    dices, agreement = slow_table(cases, folders)
    units = cases.patient_id if unit == "patient" else cases.case_id
    confidence = agreement["all"].groupby(units).transform("mean")
    of_tuning = confidence[cases.split == "val"].groupby(units).first()
    threshold = max(level for level in of_tuning if (of_tuning >= level).mean() >= 0.7)
    assert metrics.estimate["test", "all", "all", "selective_threshold"] == pytest.approx(threshold)
    for subgroup, is_in in (("all", True), ("site=north", cases.site == "north")):
        found, is_tested = metrics.loc["test", subgroup].estimate, (cases.split == "test") & is_in
        is_kept = is_tested & (confidence >= threshold)
        for target in dices:
            has_dice, has_failed = dices[target].notna(), dices[target] < 0.8
            scores, failures = 1 - agreement[target][is_tested & has_dice], has_failed[is_tested & has_dice]
            assert found[target, "ensemble_disagreement"] == pytest.approx(scores.mean())
            assert found[target, "dice_failure_rate"] == pytest.approx(failures.mean())
            assert found[target, "ensemble_error_auroc"] == pytest.approx(roc_auc_score(failures, scores))
            assert found[target, "selective_failure_rate"] == pytest.approx(has_failed[is_kept & has_dice].mean())
        kept_dice = dices[is_kept].groupby(units).mean().mean()[list(STRUCTURES)]
        assert [found[name, "selective_dice"] for name in STRUCTURES] == pytest.approx(kept_dice.tolist())
        assert found["macro", "selective_dice"] == pytest.approx(kept_dice.mean())
    whole = metrics.loc["test", "all", "all"].drop("selective_threshold")
    assert (whole.ci_low <= whole.estimate).all() and (whole.estimate <= whole.ci_high).all()
    assert whole.estimate["selective_risk"] < whole.estimate["risk"]


def test_the_reference_moves_neither_a_disagreement_nor_the_threshold(study):
    cases, folders = small_study(8)
    block = {**ENSEMBLE, "selective": {"coverage": 0.5}}
    before = disagreement_by_case(write_masks(study, cases, folders, block))
    threshold = study.metrics().estimate["test", "all", "all", "selective_threshold"]
    write_masks(study, cases, {"ref": [np.minimum(mask, 1) for mask in folders["pred"]]}, block)
    assert disagreement_by_case(study).equals(before)
    assert study.metrics().estimate["test", "all", "all", "selective_threshold"] == threshold


def test_a_member_may_be_saved_in_any_way_that_a_prediction_may(study):
    cases, folders = small_study(shape=(16, 14, 12))
    expected = disagreement_by_case(write_masks(study, cases, folders, ENSEMBLE, ".nii.gz"))
    assert expected["all"].tolist() == pytest.approx((1 - slow_table(cases, folders)[1]["all"])[1::2].tolist())
    for name in ("m_0", "m_1"):
        shutil.rmtree(study.folder / "members" / name)
    flipped = np.diag([-1.0, 1, 1, 1])
    flipped[0, 3] = 15
    for case, first, second in zip(cases.case_id, folders["members/m_0"], folders["members/m_1"], strict=True):
        scans.save(study.folder / "members/m_0" / case / "seg.nii.gz", first[::-1], affine=flipped)
        scans.save(study.folder / "members/m_1" / f"{case}_pred.nrrd", second.astype(np.float32))
    assert disagreement_by_case(study).equals(expected)


def test_a_crop_and_a_mask_that_reaches_beyond_the_reference_keep_their_place(study):
    def placed_at(start):
        affine = np.diag([2.0, 2, 3, 1])
        affine[:3, 3] = np.multiply(start, [2, 2, 3]) + 50
        return affine

    scans.write(study, structures={"liver": 1}, uncertainty=ENSEMBLE, resamples=20)
    cube, beyond = square((12, 12, 12), stop=6), np.zeros((16, 12, 14), np.uint8)
    beyond[:10, 2:6, 4:8] = 1  # the cube, and 96 more voxels that start outside the reference
    for folder, mask, start in (
        ("ref", cube, (0, 0, 0)),
        ("pred", cube, (0, 0, 0)),
        ("members/m_0", beyond, (-4, 0, -2)),
        ("members/m_1", cube[1:8, 2:9, 1:7], (1, 2, 1)),
    ):
        scans.save(study.folder / folder / "c0.nii", mask, affine=placed_at(start))
    assert disagreement_by_case(study)["liver", "c0"] == pytest.approx(1 - 2 * 64 / (64 + 160))


def test_a_file_for_each_structure_is_matched_by_name_and_a_wrong_name_is_refused(study):
    cases, folders = small_study()
    for folder, masks in folders.items():
        for case, mask in zip(cases.case_id, masks, strict=True):
            for name, label in STRUCTURES.items():
                spelt = name.title() if folder == "members/m_1" else name
                scans.save(study.folder / folder / case / f"{spelt}.npy", (mask == label).astype(np.uint8))
    found = disagreement_by_case(write_masks(study, cases, {}, ENSEMBLE, structures=None))
    for target, agreement in slow_table(cases, folders)[1].items():
        assert found[target].tolist() == pytest.approx((1 - agreement)[1::2].tolist())
    for path in list(study.folder.glob("members/m_2/*/tumour.npy")):
        path.rename(path.with_stem("tumor"))
    assert "m_2, 2 files: the mask does not name 'tumour'" in study.refusal()
    write_masks(study, cases, {}, ENSEMBLE, structures=None, missing_structures="empty")
    assert "m_2: no case's mask in this folder names 'tumour'" in study.refusal()


@pytest.mark.slow
def test_overlapping_dicom_segments_on_slices_that_the_reference_leaves_out(study):
    scan, slabs = Scan(shape=(12, 10, 8)), {}
    for folder, start, stop in (("ref", 3, 5), ("pred", 3, 5), ("members/m_0", 0, 5), ("members/m_1", 3, 8)):
        slabs[folder] = np.zeros(scan.shape, np.uint8)
        slabs[folder][2:8, 2:8, start:stop] = 1
        write_seg(study.folder / folder / "c0.dcm", scan, {"liver": slabs[folder], "tumour": slabs["ref"]})
    found = disagreement_by_case(scans.write(study, uncertainty=ENSEMBLE, resamples=20))
    assert found.droplevel("case_id").to_dict() == pytest.approx({"liver": 0.6, "tumour": 0, "all": 0.3})


def test_probability_maps_are_cut_at_the_threshold_even_where_they_are_faint(study):
    cases = cases_table(4, np.random.default_rng(0), most_cases=1).assign(split="test")
    grey = 200 * square() + 90 * square(start=14, stop=20)
    folders = {
        "ref": [square()] * 4,
        "pred": [grey] * 4,
        "members/m_0": [grey] * 4,
        "members/m_1": [grey, 200 * square(stop=7), square(), 0 * grey],  # the third is nearly black
    }
    write_masks(study, cases, folders, ENSEMBLE, ".png", structures=None, threshold=0.5)
    assert disagreement_by_case(study)["1"].tolist() == pytest.approx([0, 1 - 2 * 25 / 125, 1, 1])


def test_white_is_its_own_structure_among_other_greys(study):
    cases = cases_table(2, np.random.default_rng(0), most_cases=1).assign(split="test")
    masks = [square(label=128), square(label=255)]
    folders = {"ref": masks, "pred": masks, "members/m_0": masks, "members/m_1": [masks[0], square(stop=7, label=255)]}
    found = disagreement_by_case(write_masks(study, cases, folders, ENSEMBLE, ".png", structures=None))
    assert found["255"].tolist() == pytest.approx([0, 0.6])


@pytest.mark.parametrize("method", ["ensemble", "mc_dropout"])
def test_draws_that_differ_by_a_stray_voxel_are_no_method(study, method):
    cases = cases_table(4, np.random.default_rng(0), most_cases=1)
    mask = square((120, 120), stop=110)
    stray = mask.copy()
    stray[2, 2] = 0
    folders = {"ref": [mask] * 4, "pred": [mask] * 4, "members/m_0": [mask] * 4, "members/m_1": [stray] * 4}
    key, minor = {
        "ensemble": ("members", "ENSEMBLE_NOT_INDEPENDENT"),
        "mc_dropout": ("passes", "MCDROPOUT_DISABLED_AT_INFERENCE"),
    }[method]
    block = {method: {key: "members/*"}, "failure_dice": 0.8, "selective": {"coverage": 0.5}}
    found = verdicts(write_masks(study, cases, folders, block, design=DEPLOYMENT))
    assert found == {"POINT_PREDICTION_NO_UNCERTAINTY": "Major", minor: "Minor", **UNSHIFTED}
    # It makes no difference where the claim is made.
    study.save("own.json", json.dumps({"deployment_claim": True, "uncertainty_method": "other:by eye"}))
    write_masks(study, cases, {}, block, design={"tier": "silent"}, model={"uncertainty_manifest": "own.json"})
    assert verdicts(study)["POINT_PREDICTION_NO_UNCERTAINTY"] == "Major"


def test_neither_a_failure_rate_nor_a_constant_confidence_is_a_method(study):
    cases, folders = small_study()
    study.save("sure.csv", cases[["case_id"]].assign(confidence=1))
    for block in ({"failure_dice": 0.8}, {"selective": {"coverage": 0.5, "confidence": "sure.csv"}}):
        found = verdicts(write_masks(study, cases, folders, block, design=DEPLOYMENT))
        assert found["POINT_PREDICTION_NO_UNCERTAINTY"] == "Major"


def test_bad_members_are_named_and_leave_no_pass(study):
    cases, folders = small_study()
    write_masks(study, cases, folders, ENSEMBLE)
    member = study.folder / "members/m_1"
    (member / "c0.npy").unlink()  # the validation set is not needed without abstention
    assert main(["check", str(study.config)]) == 0
    (member / "c1.npy").unlink()
    assert "m_1: this folder of `ensemble` lacks 1 case that the model predicts ('c1')" in study.refusal()
    assert codes(gate_of(study)) == {"NOT_CHECKED": "Major"}
    for case in ("c1", "c3"):
        scans.save(member / f"{case}.npy", square((5, 5)))
    (problem,) = study.assess()
    assert (problem.file, problem.where, problem.ids) == (str(member), "2 files", "'c1.npy', 'c3.npy'")
    write_masks(study, cases, {"members/m_1": [7 * mask for mask in folders["pred"]]}, ENSEMBLE)
    assert "m_1: none of the masks in this folder has any of the structures" in study.refusal()
    for members, words in (("members", "a folder of its own"), ("absent_*", "no such folder"), ("ref", "both the ref")):
        assert words in write_masks(study, cases, {}, {**ENSEMBLE, "ensemble": {"members": members}}).refusal()


@pytest.mark.parametrize(
    ("task", "block", "words"),
    [
        ("segmentation", {"ensemble": {"members": "a*"}}, "failure_dice: 0.7"),
        ("segmentation", {"selective": {"coverage": 0.8}}, "Add an `ensemble` or `mc_dropout` block"),
        ("segmentation", {**ENSEMBLE, "mc_dropout": {"passes": "p*"}, "selective": {}}, "agreement_of: ensemble"),
        ("segmentation", {**ENSEMBLE, "selective": {"agreement_of": "laplace"}}, "has no `laplace`"),
        ("segmentation", {"conformal": {"method": "aps"}}, "takes `coverage` and `volume_error`"),
        ("segmentation", {"ood": {"method": "msp"}}, "not measured for segmentation"),
        ("detection", {"conformal": {}}, "sensitivity: 0.9"),
        ("detection", {"conformal": {"coverage": 0.9}}, "takes `sensitivity` and `per_class`"),
        ("detection", {"ensemble": {"members": "a*"}}, "takes `conformal` and `shift`"),
        ("binary", {"conformal": {"sensitivity": 0.9}}, "not measured for binary"),
        ("binary", {"failure_dice": 0.7}, "not measured for binary"),
        ("binary", {"selective": {"agreement_of": "ensemble"}}, "only a segmentation"),
        ("generative", {"conformal": {}}, "regression, segmentation and detection only"),
    ],
)
def test_a_key_of_another_task_is_refused_with_those_that_fit(study, task, block, words):
    reference = {} if task == "binary" else {"reference": "ref"}
    with pytest.raises(InputError, match=words):
        load_config(study.write(task=task, uncertainty=block, **reference).config)


@pytest.mark.slow
def test_the_report_of_two_methods_and_of_a_baseline_that_has_neither(study):
    cases, folders = small_study(40)
    folders |= {"old": folders["members/m_0"], "passes/0": folders["pred"], "passes/1": folders["members/m_1"]}
    block = {
        "ensemble": {"members": "members/m_*", "models": ["m"]},
        "mc_dropout": {"passes": "passes/*", "models": ["m"]},
        "failure_dice": 0.8,
        "selective": {"risk": 0.15, "agreement_of": "mc_dropout"},
        "conformal": {"coverage": 0.8},
    }
    models = {"old": {"predictions": "old"}, "m": {"predictions": "pred"}}
    release = {"baseline": "old", "margin": 0.2}
    text = shown(write_masks(study, cases, folders, block, models=models, release=release, paper=True))
    for words in (
        "Disagreement among the members of the deep ensemble",
        "1 minus the disagreement among the Monte Carlo dropout passes",
        "Dice in the cases kept",
        "Conformal intervals for the area of each structure",
    ):
        assert words in text
    assert "Other metrics" not in text and "guaranteed" not in text.replace("not guaranteed", "")
    table = pd.read_csv(study.model_file("per_case_uncertainty.csv")).query("target == 'all'")
    assert table.confidence.tolist() == pytest.approx((1 - table.mc_dropout_disagreement).tolist())
    assert "selective_dice" not in study.metrics(model="old").index.get_level_values("metric")


@pytest.mark.slow
def test_a_changed_mask_deep_in_a_members_folder_reruns_the_analysis(study):
    cases, folders = small_study(n_members=1)
    for case, mask in zip(cases.case_id, folders["pred"], strict=True):
        scans.save(study.folder / "members/m_1" / case / "seg.npy", mask)
    write_masks(study, cases, folders, ENSEMBLE)
    assert study.run().returncode == 0
    before = study.metrics().estimate["test", "all", "all", "ensemble_disagreement"]
    scans.save(study.folder / "members/m_1/c1/seg.npy", folders["members/m_0"][1])
    assert study.run().returncode == 0
    assert study.metrics().estimate["test", "all", "all", "ensemble_disagreement"] < before
