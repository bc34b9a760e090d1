"""Structures that are known by name or colour, in DICOM, in a file each, or under a model's own labels."""

import json

import numpy as np
import pytest
from PIL import Image

from dicom_files import Scan, box_contours, write_rtstruct, write_seg, write_series
from medassay.cli import main
from medassay.formats.segments import Segment, Segments
from medassay.formats.volume import Volume
from medassay.tasks.segmentation.combinations import Combinations
from scans import blobs, one_case, per_case, save, shown, square, write

SCAN = Scan(shape=(16, 14, 8))
VOXEL_ML = np.prod(SCAN.spacing) / 1000


def box(start, stop):
    mask = np.zeros(SCAN.shape, np.uint8)
    mask[tuple(map(slice, start, stop))] = 1
    return mask


LIVER, TUMOUR = box((2, 2, 1), (10, 10, 6)), box((4, 4, 2), (8, 8, 4))  # the tumour lies within the liver
MOVED = np.roll(TUMOUR, 1, axis=0)  # its Dice is 0.75


def save_structures(folder, masks):
    for name, mask in masks.items():
        save(folder / f"{name}.nii.gz", mask, affine=SCAN.affine)


def dice_by_structure(study):
    return per_case(study).set_index("target").dice.to_dict()


def plain_dice(first, second):
    return 2 * np.sum(first & second) / (first.sum() + second.sum())


def as_files(folder, masks):
    save_structures(folder / "c0/segmentations", masks)
    save(folder / "c0/ct.nii.gz", np.full(SCAN.shape, -1000, np.int16), affine=SCAN.affine)


def as_files_named_for_the_case(folder, masks):
    save_structures(folder / "c0", {f"c0_{name.upper()}_mask": mask for name, mask in masks.items()})


def as_seg(folder, masks):
    write_seg(folder / "c0.dcm", SCAN, dict(reversed(masks.items())))


def as_a_seg_each(folder, masks):
    for number, (name, mask) in enumerate(masks.items()):
        write_seg(folder / f"c0/study/{number}/IM0001", SCAN, {name: mask})


def as_rtstruct(folder, masks):
    write_series(folder / "c0/CT", SCAN, pixels=False)
    corners = {name: (np.argwhere(mask).min(0), np.argwhere(mask).max(0) + 1) for name, mask in masks.items()}
    write_rtstruct(folder / "c0/RT/RS.dcm", SCAN, {name: box_contours(*ends) for name, ends in corners.items()})


@pytest.mark.parametrize(
    ("save_reference", "save_prediction"),
    [
        (as_files, as_files_named_for_the_case),
        (as_seg, as_files),
        (as_files, as_a_seg_each),
        (as_rtstruct, as_seg),
        (as_a_seg_each, as_rtstruct),
    ],
)
def test_overlapping_structures_score_alike_however_they_are_saved(study, save_reference, save_prediction):
    save_reference(study.folder / "ref", {"liver": LIVER, "tumour": TUMOUR})
    save_prediction(study.folder / "pred", {"liver": LIVER, "tumour": MOVED})
    rows = per_case(write(study)).set_index("target")
    assert set(rows.case_id) == {"c0"}
    assert rows.dice.to_dict() == {"liver": 1, "tumour": 0.75}
    assert rows.hausdorff.to_dict() == pytest.approx({"liver": 0, "tumour": SCAN.spacing[0]})
    assert rows.reference_volume.liver == pytest.approx(LIVER.sum() * VOXEL_ML)


@pytest.mark.parametrize("seed", range(5))
def test_combinations_keep_every_one_of_many_overlapping_masks(seed, tmp_path):
    rng = np.random.default_rng(seed)
    masks = {f"s{number}": rng.random((9, 8, 7)) < 0.4 for number in range(12)}
    segments = [Segment(name, None, lambda mask=mask: Volume(tmp_path, mask)) for name, mask in masks.items()]
    combinations = Combinations(list(masks))
    wanted = {position: frozenset([name]) for position, name in enumerate(masks)}
    painted = combinations.paint_segments(Segments(tmp_path, None, tuple(segments)), wanted, None)
    assert painted.voxels.max() > 255
    for name, mask in masks.items():
        assert np.array_equal(np.isin(painted.voxels, combinations.labels_of(name)), mask)


def test_a_models_own_labels_give_the_results_of_the_renumbered_masks(study):
    rng = np.random.default_rng(0)
    truths, predictions = ([blobs(rng, (12, 13, 14), 3) for _ in range(2)] for _ in range(2))
    structures = {"a": 1, "b": 2, "whole": [1, 2, 3]}
    expected = per_case(write(study, truths, predictions, ".nii.gz", structures=structures))
    renumbered = [np.array([0, 30, 1, 2], np.uint8)[mask] for mask in predictions]
    own = {"A": 30, "b": 1, "whole": "nonzero"}
    found = per_case(write(study, truths, renumbered, ".nii.gz", structures=structures, model={"structures": own}))
    assert found.equals(expected)


def test_a_models_own_file_of_labels_may_list_more_and_is_reread_when_it_changes(study):
    study.save("own.json", json.dumps({"labels": {"background": 0, "liver": 5, "spleen": 1}}))
    write(study, [square()], [square(label=5)], structures={"liver": 1}, model={"structures": "own.json"})
    assert one_case(study).dice == 1
    study.save("own.json", json.dumps({"labels": {"background": 0, "liver": 1, "spleen": 5}}))
    assert "only label 5" in study.refusal()


def test_the_ignored_label_is_left_out_of_masks_that_are_matched_by_name(study):
    truth = square(stop=12)
    truth[2:7, 2:12] = 9
    write(study, [truth], [square(label=4)], structures={"a": 1, "ignore": 9}, model={"structures": {"a": 4}})
    assert one_case(study).dice == 1


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"structures": {"tumour": "tumor"}}, "no case's reference has 'tumor'"),
        ({"structures": ["tumor"]}, "Did you mean 'tumour'"),
        ({"structures": {"all": ["liver", "tumor"]}}, "no case's reference has 'tumor'"),
        ({"model": {"structures": {"tumour": "GTV"}}}, "no case's prediction has 'GTV'"),
        ({"structures": ["liver"], "model": {"structures": {"livr": "liver"}}}, "Did you mean 'liver'"),
        ({"structures": {"a": 1, "b": 2}, "model": {"structures": {"a": 2}}}, "gives no value for 'b'"),
        ({"structures": {"tumour": "tumor"}, "missing_structures": "empty"}, "no case's reference has 'tumor'"),
    ],
)
def test_a_misspelt_name_is_a_message(study, settings, words):
    for folder in ("ref", "pred"):
        as_files(study.folder / folder, {"liver": LIVER, "tumour": TUMOUR})
    assert words in write(study, **settings).refusal()


class TestAStructureThatSomeCasesLack:
    @pytest.fixture(autouse=True)
    def three_cases(self, study):
        both, liver = {"liver": LIVER, "tumour": TUMOUR}, {"liver": LIVER}
        for case, reference, prediction in (("c0", both, both), ("c1", both, liver), ("c2", liver, both)):
            save_structures(study.folder / "ref" / case, reference)
            save_structures(study.folder / "pred" / case, prediction)

    def tumours(self, study, **settings):
        rows = per_case(write(study, **settings))
        assert (rows[rows.target == "liver"].dice == 1).all()
        return rows[rows.target == "tumour"].dice.fillna(-1).tolist()

    def test_is_refused(self, study):
        message = write(study).refusal()
        assert "the reference does not name 'tumour' in 1 case ('c2')" in message
        assert "the prediction does not name 'tumour' in 1 case ('c1')" in message

    @pytest.mark.parametrize("structures", [None, ["liver", "tumour"]])
    def test_may_be_declared_empty_or_not_annotated(self, study, structures):
        assert self.tumours(study, structures=structures, missing_structures="empty") == [1, 0, 0]
        assert self.tumours(study, structures=structures, missing_structures="not_annotated") == [1, 0, -1]
        first_screen = shown(study).partition("\n## ")[0]
        assert "no contour of tumour in 1 case" in first_screen and "was scored as empty" in first_screen


def test_a_list_may_hold_the_spellings_of_different_cases(study):
    for case, name in (("c0", "GTV"), ("c1", "gtv-1")):
        write_seg(study.folder / f"ref/{case}.dcm", SCAN, {"Body": LIVER, name: TUMOUR})
        save(study.folder / f"pred/{case}.nii.gz", MOVED, affine=SCAN.affine)
    assert "those cases also have 'Body', 'gtv-1'" in write(study, structures={"tumour": "GTV"}).refusal()
    assert per_case(write(study, structures={"tumour": ["GTV", "GTV_1"]})).dice.tolist() == [0.75, 0.75]


def test_a_file_that_lacks_one_part_of_a_structure_is_warned_of(study):
    as_files(study.folder / "ref", {"kidney_left": LIVER, "kidney_right": TUMOUR})
    as_files(study.folder / "pred", {"kidney_left": LIVER, "kidney_rigth": TUMOUR})
    text = shown(write(study, structures={"kidneys": ["kidney_left", "kidney_right"]}))
    assert "only some of the segments that make up kidneys" in text.partition("\n## ")[0]


def test_a_segment_goes_by_its_name_before_its_number(study):
    save(study.folder / "ref/c0.nii.gz", LIVER + TUMOUR, affine=SCAN.affine)
    write_seg(study.folder / "pred/c0.dcm", SCAN, {"Tumour": TUMOUR, "Liver": LIVER - TUMOUR})
    assert dice_by_structure(write(study, structures={"liver": [1, 2], "tumour": 2})) == {"liver": 1, "tumour": 1}
    assert "taken by number: a from 'Tumour'" in shown(write(study, structures={"a": 1}))
    assert "Name the reference's labels" in write(study).refusal()


def test_a_number_that_means_another_segment_in_each_file_is_refused(study):
    for case, names in (("c0", ["Liver", "Tumour"]), ("c1", ["Tumour", "Liver"])):
        for folder in ("ref", "pred"):
            write_seg(study.folder / folder / f"{case}.dcm", SCAN, dict.fromkeys(names, LIVER))
    assert "belongs to 'Liver', 'Tumour' in different files" in write(study, structures={"a": 1}).refusal()


def test_a_label_map_needs_labels_for_named_structures(study):
    as_seg(study.folder / "ref", {"liver": LIVER, "tumour": TUMOUR})
    save(study.folder / "pred/c0.nii.gz", LIVER + TUMOUR, affine=SCAN.affine)
    assert "nothing says which of them is 'tumour', 'liver'" in write(study).refusal()
    own = {"structures": {"Liver": [1, 2], "Tumour": 2}}
    assert dice_by_structure(write(study, model=own)) == {"liver": 1, "tumour": 1}


def test_swapped_names_are_warned_of(study):
    left, right = box((0, 0, 0), (4, 4, 4)), box((8, 8, 0), (12, 12, 4))
    as_files(study.folder / "ref", {"kidney_left": left, "kidney_right": right})
    as_files(study.folder / "pred", {"kidney_left": right, "kidney_right": left})
    assert "kidney_left and kidney_right look swapped in 1 of 1 case" in shown(write(study))


def test_labels_within_one_structure_cannot_be_swapped(study):
    assert "predicted as" not in shown(write(study, [square(label=3)], [square()], structures={"lesion": [1, 3]}))


def test_each_structure_may_be_a_probability_map(study):
    as_files(study.folder / "ref", {"liver": LIVER, "tumour": TUMOUR})
    as_files(study.folder / "pred", {"liver": 0.2 + 0.7 * LIVER, "tumour": 0.6 * MOVED})
    assert dice_by_structure(write(study, threshold=0.5)) == {"liver": 1, "tumour": 0.75}


def test_the_structures_of_several_cases_in_one_folder_are_not_one_case(study):
    for folder in ("ref", "pred"):
        names = [f"p{case}_{organ}" for case in (1, 2) for organ in ("liver", "spleen")]
        save_structures(study.folder / folder / "test", dict.fromkeys(names, LIVER))
    assert "not in a folder for each case" in write(study).refusal()


def test_a_changed_or_added_structure_file_is_scored_again(study):
    for folder in ("ref", "pred"):
        as_files(study.folder / folder, {"liver": LIVER, "tumour": TUMOUR})
    assert dice_by_structure(write(study)) == {"liver": 1, "tumour": 1}
    as_files(study.folder / "pred", {"tumour": MOVED, "cyst": TUMOUR})
    as_files(study.folder / "ref", {"cyst": TUMOUR})
    assert dice_by_structure(study) == {"cyst": 1, "liver": 1, "tumour": 0.75}


def test_check_prints_what_matched_what(study, capsys):
    as_rtstruct(study.folder / "ref", {"BODY": LIVER, "GTV-1": TUMOUR})
    save(study.folder / "pred/c0.nii.gz", 3 * MOVED + box((0, 0, 0), (1, 1, 1)), affine=SCAN.affine)
    write(study, structures={"tumour": "gtv_1"}, model={"structures": {"tumour": 3}})
    assert main(["check", str(study.config)]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "tumour GTV-1 (1 case) label 3 (1 case)" in lines and "Not scored BODY label 1" in lines
    assert "| tumour | GTV-1 (1 case) | label 3 (1 case) |" in shown(study)


@pytest.mark.parametrize(
    ("names", "structures", "words"),
    [
        (["liver", "tumour"], {"organ": [1, 2], "tumour": 2}, "no case's reference has 'organ'"),
        (["Liver", "Mass"], {"liver": [1, 2]}, "it is unclear which of 'Liver', 'Mass'"),
    ],
)
def test_a_union_of_labels_never_shrinks_to_the_part_that_has_a_name(study, names, structures, words):
    for folder in ("ref", "pred"):
        write_seg(study.folder / folder / "c0.dcm", SCAN, dict(zip(names, (LIVER - TUMOUR, TUMOUR), strict=True)))
    assert words in write(study, structures=structures).refusal()
    listed = one_case(write(study, structures={"whole": [1, 2, *names]}))
    assert listed.reference_volume == pytest.approx(LIVER.sum() * VOXEL_ML)
    assert "not every label" in shown(write(study, structures={"whole": [names[0], 2]}))


@pytest.mark.parametrize("names", [["liver", "spleen", "body_mask"], ["C7", "T1", "T3"]])
def test_no_file_of_a_structure_is_passed_over(study, names):
    for folder in ("ref", "pred"):
        save_structures(study.folder / folder / "c0", dict.fromkeys(names, LIVER))
    study.save("cases.csv", "case_id\nc0\n")
    assert set(dice_by_structure(write(study))) == {name.removesuffix("_mask") for name in names}


def test_numbered_structures_in_totalsegmentators_layout_with_its_scans_as_images(study):
    for case in ("s1", "s2"):
        for folder in ("ref", "pred"):
            save_structures(
                study.folder / folder / case / "segmentations", {"vertebrae_L1": LIVER, "vertebrae_L2": TUMOUR}
            )
    assert set(per_case(write(study)).case_id) == {"s1", "s2"}
    for case in ("s1", "s2"):
        save(study.folder / "ref" / case / "ct.nii.gz", -900 * MOVED.astype(np.int16), affine=SCAN.affine)
    assert "without its image" not in shown(write(study, images="ref"))


def test_another_organs_only_file_is_not_the_wanted_one(study):
    as_files(study.folder / "ref", {"liver": LIVER, "spleen": TUMOUR})
    save_structures(study.folder / "pred/c0", {"spleen": TUMOUR})
    assert "no case's prediction has 'liver'" in write(study, structures=["liver"]).refusal()
    assert one_case(write(study, structures=["spleen"])).dice == 1


def test_a_misspelt_member_of_a_list_is_warned_of_beside_a_models_own_labels(study):
    for case, second in (("c0", "kidney_right"), ("c1", "kidney_rigth")):
        save_structures(study.folder / "ref" / case, {"kidney_left": LIVER - TUMOUR, second: TUMOUR})
        save(study.folder / f"pred/{case}.nii.gz", 2 * LIVER + TUMOUR, affine=SCAN.affine)
    write(study, structures={"kidneys": ["kidney_left", "kidney_right"]}, model={"structures": {"kidneys": [2, 33]}})
    first_screen = shown(study).partition("\n## ")[0]
    assert "In 1 case, a file has only some" in first_screen and "not scored: label 3" in first_screen


class TestColours:
    RED, GREEN = (255, 0, 0), (0, 128, 0)

    def picture(self, study, name, labels, background=(0, 0, 0)):
        return save(study.folder / name, np.array([background, self.RED, self.GREEN], np.uint8)[labels])

    @pytest.mark.parametrize("background", [(0, 0, 0), (255, 255, 255)])
    def test_each_colour_is_a_structure(self, study, background):
        truth = square() + square(start=20, stop=30, label=2)
        predicted = np.roll(truth, 2, axis=0)
        for name, labels in (("ref/c0", truth), ("pred/c0", predicted), ("ref/c1", square()), ("pred/c1", truth)):
            self.picture(study, f"{name}.png", labels, background)
        assert per_case(write(study)).groupby("target").dice.agg(list).to_dict() == {
            "#008000": [0.8, 0],
            "#ff0000": [0.8, 1],
        }
        named = write(study, structures={"disc": "#FF0000", "both": "nonzero"})
        assert per_case(named).groupby("target").dice.agg(list).to_dict() == {
            "disc": [0.8, 1],
            "both": pytest.approx([0.8, plain_dice(square() > 0, truth > 0)]),
        }
        assert "no case's reference has '#fe0000'" in write(study, structures={"disc": "#fe0000"}).refusal()

    def test_a_black_picture_is_an_empty_mask(self, study):
        self.picture(study, "ref/c0.png", square())
        self.picture(study, "pred/c0.png", 0 * square())
        assert one_case(write(study, structures={"disc": "#ff0000"})).empty == "prediction"

    def test_black_and_grey_pictures_among_colour_masks(self, study):
        for folder in ("ref", "pred"):
            self.picture(study, f"{folder}/c0.png", 0 * square())
            self.picture(study, f"{folder}/c1.png", square())
            self.picture(study, f"{folder}/c2.png", square() * (folder == "pred"))
        assert per_case(write(study))["empty"].fillna("").tolist() == ["both", "", "reference"]
        for folder in ("ref", "pred"):
            save(study.folder / folder / "c0.png", np.dstack([square(label=128)] * 3))
        assert per_case(write(study, structures={"a": "#ff0000", "b": "#808080"})).dice[1] == 1

    def test_colours_that_match_nothing_are_refused(self, study):
        self.picture(study, "ref/c0.png", square())
        self.picture(study, "pred/c0.png", square(label=2))
        assert "only #008000" in write(study).refusal()

    def test_smoothed_edges_are_refused(self, study):
        labels = blobs(np.random.default_rng(0), (24, 24), 2)
        for name in ("ref/c0.png", "pred/c0.png"):
            path = self.picture(study, name, labels)
            Image.open(path).resize((60, 60), Image.Resampling.BILINEAR).save(path)
        assert "blended colours" in write(study, structures={"disc": "#ff0000"}).refusal()


class TestDicom:
    def test_a_prediction_on_slices_that_a_seg_leaves_out_is_false(self, study):
        write_seg(study.folder / "ref/c0.dcm", SCAN, {"tumour": TUMOUR})
        write_seg(study.folder / "pred/c0.dcm", SCAN, {"tumour": np.roll(TUMOUR, 4, axis=2)})
        row = one_case(write(study))
        assert row.dice == 0 and row.hausdorff == pytest.approx(4 * SCAN.spacing[2])
        assert row.predicted_volume == pytest.approx(TUMOUR.sum() * VOXEL_ML)

    def test_a_miss_costs_the_diagonal_of_the_scan_and_a_lost_origin_is_refused(self, study):
        write_seg(study.folder / "ref/c0.dcm", SCAN, {"tumour": TUMOUR})
        save(study.folder / "pred/c0.nii.gz", 0 * TUMOUR, affine=SCAN.affine)
        assert one_case(write(study)).hd95 == pytest.approx(np.linalg.norm(np.multiply(SCAN.shape, SCAN.spacing)))
        save(study.folder / "pred/c0.nii.gz", TUMOUR, affine=Scan(origin=(-20, 30, 0)).affine)
        assert "resample: nearest" in study.refusal()
        assert "show different places" in write(study, resample="nearest").refusal()

    def test_an_roi_without_contours_was_not_drawn(self, study):
        drawn = box_contours((4, 4, 2), (8, 8, 4))
        for case, contours in (("c0", drawn), ("c1", [])):
            write_series(study.folder / "ref" / case, SCAN, pixels=False)
            write_rtstruct(study.folder / "ref" / case / "RS.dcm", SCAN, {"A": drawn, "B": contours, "unused": []})
            write_seg(study.folder / f"pred/{case}.dcm", SCAN, {"A": TUMOUR, "B": TUMOUR})
        assert "does not name 'B' in 1 case ('c1')" in write(study).refusal()
        assert per_case(write(study, missing_structures="not_annotated")).dice.fillna(-1).tolist() == [1, 1, 1, -1]

    def test_a_predicted_rtstruct_may_use_the_series_of_the_reference(self, study):
        as_rtstruct(study.folder / "ref", {"tumour": TUMOUR})
        write_rtstruct(study.folder / "pred/c0.dcm", SCAN, {"tumour": box_contours((5, 4, 2), (9, 8, 4))})
        assert one_case(write(study)).dice == 0.75

    @pytest.mark.parametrize("resample", ["never", "nearest"])
    def test_another_frame_of_reference_is_refused(self, study, resample):
        as_seg(study.folder / "ref", {"tumour": TUMOUR})
        write_seg(study.folder / "pred/c0.dcm", Scan(shape=SCAN.shape), {"tumour": TUMOUR})
        assert "another DICOM frame of reference" in write(study, resample=resample).refusal()

    def test_two_sets_of_contours_for_one_case_are_refused(self, study):
        as_rtstruct(study.folder / "ref", {"tumour": TUMOUR})
        write_seg(study.folder / "ref/c0/SEG.dcm", SCAN, {"tumour": TUMOUR})
        as_seg(study.folder / "pred", {"tumour": TUMOUR})
        assert "several sets of contours" in write(study).refusal()

    def test_slices_that_are_numbered_like_cases_stay_in_their_folder(self, study):
        for case in ("1", "2"):
            for number, path in enumerate(write_series(study.folder / "ref" / case / "2", SCAN, pixels=False), 1):
                path.rename(path.with_name(f"{number}.dcm"))
            write_rtstruct(study.folder / "ref" / case / "RS.dcm", SCAN, {"tumour": box_contours((4, 4, 2), (8, 8, 4))})
            save(study.folder / f"pred/{case}.nii.gz", MOVED, affine=SCAN.affine)
        assert per_case(write(study)).set_index("case_id").dice.to_dict() == {"1": 0.75, "2": 0.75}

    def test_a_label_map_wins_over_the_dicom_beside_it(self, study):
        for folder in ("ref", "pred"):
            as_rtstruct(study.folder / folder, {"tumour": LIVER})
            save(study.folder / folder / "c0/tumour.nii.gz", TUMOUR, affine=SCAN.affine)
        study.save("cases.csv", "case_id\nc0\n")
        assert one_case(write(study)).reference_volume == pytest.approx(TUMOUR.sum() * VOXEL_ML)
        assert "9 DICOM files were not read" in shown(study).partition("\n## ")[0]

    def test_a_seg_among_label_maps_is_a_case(self, study):
        as_seg(study.folder / "ref", {"Liver": LIVER})
        for name in ("ref/c1", "pred/c1"):
            save(study.folder / f"{name}.nii.gz", LIVER, affine=SCAN.affine)
        assert "1 of 2 test cases had no prediction ('c0')" in write(study).refusal()
        save(study.folder / "pred/c0.nii.gz", LIVER, affine=SCAN.affine)
        assert "the others have only labels" in study.refusal()
        assert per_case(write(study, structures={"liver": 1})).dice.tolist() == [1, 1]

    def test_a_truncated_reference_is_refused(self, study):
        as_seg(study.folder / "ref", {"Liver": LIVER})
        as_seg(study.folder / "pred", {"Liver": LIVER})
        path = study.folder / "ref/c0.dcm"
        path.write_bytes(path.read_bytes()[:-40])
        assert "cut short" in write(study).refusal()

    def test_no_result_holds_a_detail_of_a_header(self, study):
        as_rtstruct(study.folder / "ref", {"tumour": TUMOUR})
        as_seg(study.folder / "pred", {"tumour": MOVED})
        shown(write(study, show_ids=True))
        written = b"".join(path.read_bytes() for path in study.results.rglob("*") if path.is_file())
        for detail in (SCAN.patient_id, SCAN.study_uid, SCAN.series_uid, SCAN.frame_of_reference):
            assert detail.encode() not in written
