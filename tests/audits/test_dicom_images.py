import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image

from dicom_files import (
    PATIENT_NAME,
    Scan,
    box_contours,
    edit,
    write_radiograph,
    write_rtstruct,
    write_seg,
    write_series,
)
from medassay.cohort.images import ImageFinder, read_image
from medassay.formats.volumes import read_volume
from medassay.masks.views import image_behind
from studies import binary_tables, codes
from textures import textures

SHAPE = (20, 16, 3)
N_CASES = 12  # the first half is for training


class Scans:
    """A study whose cases each have a series, in folders that are named for its UIDs, as an archive exports them."""

    def __init__(self, study):
        self.study = study
        self.folder = study.folder / "images"
        self.cases = pd.DataFrame(
            {
                "case_id": [f"c{i:02}" for i in range(N_CASES)],
                "patient_id": [f"p{i:02}" for i in range(N_CASES)],
                "split": np.repeat(["train", "test"], N_CASES // 2),
                "label": np.arange(N_CASES) % 2,
            }
        )
        self.voxels = list(textures(N_CASES, SHAPE).astype("int16") * 4 - 500)
        self.scans = [Scan(shape=SHAPE, patient_id=f"MRN-77419{i:02}") for i in range(N_CASES)]
        self.files = []

    def change(self, cases, **fields):
        for case in cases:
            self.scans[case] = replace(self.scans[case], **fields)

    def write(self, **settings):
        for case, scan, voxels in zip(self.cases.case_id, self.scans, self.voxels, strict=True):
            self.files.append(write_series(self.folder / case / scan.study_uid / scan.series_uid, scan, voxels))
        predictions = self.cases[self.cases.split == "test"][["case_id"]].assign(score=np.linspace(0.1, 0.9, 6))
        return self.study.write(self.cases, predictions, images="images", split_source="published", **settings)

    def assert_no_header_value_in(self, text=""):
        written = b"".join(path.read_bytes() for path in self.study.results.rglob("*") if path.is_file())
        values = [PATIENT_NAME, *(v for scan in self.scans for v in (scan.patient_id, scan.study_uid, scan.series_uid))]
        assert not [value for value in values if value.lower().encode() in (written + text.encode()).lower()]


@pytest.fixture
def scans(study):
    return Scans(study)


def test_clean_series_pass_with_masks_beside_them(scans):
    study = scans.write()
    for case in ("c00", "c11"):  # both have the same identifiers, which count for nothing
        write_seg(scans.folder / case / "seg.dcm", scans.scans[0], {"liver": np.ones(SHAPE)})
        write_rtstruct(scans.folder / case / "rs.dcm", scans.scans[0], {"liver": box_contours((2, 3, 1), (6, 8, 2))})
        (scans.folder / case / "notes.txt").write_text("Reviewed.")
    gate = study.audit()
    assert (gate["claims"], gate["not_checked"]) == ([], {})
    assert "covered 12 images. The patient ids, study UIDs, series UIDs and image UIDs" in gate["basis"]


@pytest.mark.parametrize(
    ("field", "name"), [("patient_id", "patient id"), ("study_uid", "study UID"), ("series_uid", "series UID")]
)
def test_an_identifier_in_two_splits_blocks(scans, field, name):
    scans.change([1, 8], **{field: getattr(scans.scans[1], field)})
    scans.change([2, 3], **{field: getattr(scans.scans[2], field)})  # within one split it is no leak
    gate = scans.write().audit()
    assert codes(gate) == {"PATIENT_OVERLAP": "Major"}
    (claim,) = gate["claims"]
    assert f"1 case in the training set and 1 case in the test set have the same {name}." in claim["finding"]
    assert "'c01' in train, 'c08' in test." in claim["detail"]
    scans.assert_no_header_value_in()


def test_one_slice_in_two_splits_blocks_and_the_report_shows_no_header(scans):
    study = scans.write(show_ids=True)
    instance_uid = pydicom.dcmread(scans.files[0][2]).SOPInstanceUID
    edit(scans.files[7][1], SOPInstanceUID=instance_uid)
    study.assess(with_report=True)
    assert "have the same image UID" in study.report()
    assert instance_uid not in study.report()
    assert study.metrics().empty
    scans.assert_no_header_value_in()


@pytest.mark.parametrize(
    ("patient_ids", "n_not_compared"),
    [
        (["ANONYMOUS"] * 12, 12),
        ([""] * 12, 12),
        (["TRIAL-7"] * 12, 12),
        (["SET-A"] * 6 + ["SET-B"] * 6, 12),
        (["Anon.", *"12345", "000", "anon", *"6789"], 3),
        ([*"123", *["SITE-B"] * 6, *"456"], 6),
    ],
)
def test_a_placeholder_is_neither_a_leak_nor_a_pass(scans, patient_ids, n_not_compared):
    for case, patient_id in enumerate(patient_ids):
        scans.change([case], patient_id=patient_id)
    gate = scans.write().audit()
    assert (gate["claims"], list(gate["not_checked"])) == ([], ["DICOM_PATIENT_IDS"])
    assert f"For {n_not_compared} of 12 cases" in gate["not_checked"]["DICOM_PATIENT_IDS"]
    assert ("The patient ids, study" in gate["basis"]) == (n_not_compared < 12)


def test_constant_uids_are_not_checked_and_do_not_hide_a_patient(scans):
    scans.cases = scans.cases.drop(columns="patient_id")
    scans.change(range(N_CASES), study_uid="1.2.3")
    scans.change([0, 6], patient_id="MRN-1")
    gate = scans.write().audit()
    assert codes(gate) == {"ID_COL_NOT_PATIENT_LEVEL": "Minor", "PATIENT_OVERLAP": "Major"}
    assert list(gate["not_checked"]) == ["DICOM_UIDS"]


def test_a_value_of_many_cases_without_patient_ids_can_be_waived(scans):
    scans.cases = scans.cases.drop(columns="patient_id")
    scans.change(range(2, 10), patient_id="MRN-1")
    assert codes(scans.write().audit())["POSSIBLE_PATIENT_OVERLAP"] == "Major"


@pytest.mark.parametrize(("other", "expected"), [(7, {}), (8, {"PATIENT_OVERLAP": "Major"})])
def test_sites_may_number_their_own_patients(scans, other, expected):
    scans.cases["site"] = ["North", "South"] * 6
    scans.change([0, other], patient_id="17")
    assert codes(scans.write(patient_scope="site").audit()) == expected


def test_a_series_that_was_converted_to_nifti_is_a_copy(scans):
    study = scans.write()
    shutil.rmtree(scans.folder / "c09")
    converted = nibabel.as_closest_canonical(nibabel.Nifti1Image(scans.voxels[2], scans.scans[2].affine))
    converted.to_filename(scans.folder / "c09.nii.gz")
    gate = study.audit()
    (pair,) = gate["duplicates"]
    assert ([image["id"] for image in pair["images"]], pair["exact"], pair["turn"]) == (["c09", "c02"], True, "")
    assert "For 1 of 12 cases" in gate["not_checked"]["DICOM_UIDS"]


def test_a_faulty_series_is_refused_under_its_case_id(scans):
    study = scans.write(show_ids=True)
    scans.files[4][1].write_bytes(scans.files[4][1].read_bytes()[:-100])
    message = study.refusal()
    assert "cut short" in message and "c04, DICOM file 2 of 3" in message
    scans.assert_no_header_value_in(message)

    write_series(scans.folder / "c03" / "scout", Scan(shape=(8, 8, 1)))
    assert "2 different series (c03" in study.refusal()


def test_a_clip_is_not_checked_and_does_not_stop_the_run(study):
    cases, predictions = binary_tables(12)
    for case, image in zip(cases.case_id, np.random.default_rng(0).integers(0, 999, (len(cases), 8, 8)), strict=True):
        path = write_radiograph(study.folder / f"images/{case}.dcm", image.astype(np.uint16), Scan(patient_id=""))
    edit(path, NumberOfFrames=2, Rows=4)
    assert "1 file is in an unsupported format ('DICOM clips" in str(
        study.write(cases, predictions, images="images").audit()
    )


def test_a_case_with_only_a_mask_is_not_checked(scans):
    study = scans.write()
    shutil.rmtree(scans.folder / "c05")
    write_seg(scans.folder / "c05" / "seg.dcm", scans.scans[5], {"liver": np.ones(SHAPE)})
    assert "1 case has DICOM files but no image" in study.audit()["not_checked"]["DUPLICATE_IMAGES"]


@pytest.mark.parametrize("ending", [".dcm", ""])
def test_a_file_a_case(scans, ending):
    study = scans.write()
    shutil.rmtree(scans.folder)
    images = textures(N_CASES, (30, 40))
    images[10] = images[4][:, ::-1]
    for case, scan, image in zip(scans.cases.case_id, scans.scans, images, strict=True):
        write_radiograph(scans.folder / scan.study_uid / f"{case}{ending}", image, scan)
    write_seg(scans.folder / "masks" / "c00.dcm", scans.scans[0], {"lung": np.ones(SHAPE)})
    gate = study.audit()
    assert ([pair["turn"] for pair in gate["duplicates"]], gate["not_checked"]) == (["flipped left to right"], {})
    scans.assert_no_header_value_in()


@pytest.mark.slow
def test_one_edited_header_reruns_the_audit(scans):
    study = scans.write()
    assert study.run().returncode == 0
    edit(scans.files[9][0], PatientID=scans.scans[0].patient_id)
    done = study.run()
    assert (done.returncode, codes(study.split_gate())) == (1, {"PATIENT_OVERLAP": "Major"})
    scans.assert_no_header_value_in(done.stdout + done.stderr)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        # Slices and series that are numbered as the cases are. Case 3 has no folder, and borrows nothing.
        (["1/1/1.dcm", "1/1/2.dcm", "1/1/3.dcm", "2/3/1.dcm"], {"1": ["1"], "2": ["2"], "3": []}),
        # The cases are studies, within patients who are numbered too.
        (["1/2/a.dcm", "1/3/a.dcm", "2/1/a.dcm"], {"1": ["2/1"], "2": ["1/2"], "3": ["1/3"]}),
        # The cases are images, within such patients.
        (["1/2.dcm", "1/3.dcm", "7/1.dcm"], {"1": ["7/1.dcm"], "2": ["1/2.dcm"], "3": ["1/3.dcm"]}),
        (["a/a.dcm", "a/more.dcm", "b/b.dcm"], {"a": ["a"], "b": ["b"]}),
        (["a.dcm", "a.png", "b.png", "b/x.dcm"], {"a": ["a.png"], "b": ["b.png"]}),
        (["a.dcm", "b.dcm", "c/x.dcm"], {"a": ["a.dcm"], "b": ["b.dcm"], "c": ["c"]}),
        (["train/007/x.dcm", "test/007/x.dcm"], {"data/train/7/": ["train/007"], "test\\7": ["test/007"]}),
        (["train/a/x.dcm", "test/a/x.dcm", "test/new/b/x.dcm"], {"a": ["test/a", "train/a"], "b": ["test/new/b"]}),
        (["1.2.840.1/x.dcm", "1.2.840.10/x.dcm"], {"1.2.840.1": ["1.2.840.1"], "1.2.840.10": ["1.2.840.10"]}),
    ],
)
def test_which_folder_or_file_is_a_cases(tmp_path, files, expected):
    for name in files:
        write_radiograph(tmp_path / name, np.zeros((2, 2), "uint8"))
    finder = ImageFinder(tmp_path, list(expected))
    assert {case: [path.relative_to(tmp_path).as_posix() for path in finder.readable(case)] for case in expected} == (
        expected
    )


def test_a_series_is_drawn_behind_a_mask_on_its_grid(tmp_path):
    scan, (voxels,) = Scan(shape=SHAPE), textures(1, SHAPE)
    write_series(tmp_path / "images" / "a" / "ct", scan, voxels)
    expected = nibabel.as_closest_canonical(nibabel.Nifti1Image(voxels, scan.affine))
    expected.to_filename(tmp_path / "images" / "a" / "mask.nii")
    image, note = image_behind(
        read_volume(tmp_path / "images/a/mask.nii"), ImageFinder(tmp_path / "images", ["a"]), "a"
    )
    assert note is None
    assert np.array_equal(image.voxels, expected.get_fdata())


def test_a_single_slice_keeps_its_rows_and_columns(tmp_path):
    (rows,) = textures(1, (16, 16))
    prone = Scan(shape=(16, 16, 1), orientation=(-1, 0, 0, 0, -1, 0))
    (path,) = write_series(tmp_path / "images" / "a", prone, rows.T[..., None])
    assert np.array_equal(read_image(path)[..., 0], rows)
    Image.fromarray(rows).save(tmp_path / "mask.png")
    image, _ = image_behind(read_volume(tmp_path / "mask.png"), ImageFinder(tmp_path / "images", ["a"]), "a")
    assert np.array_equal(image.voxels, rows)
