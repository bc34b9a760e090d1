"""DICOM series, SEGs and RTSTRUCTs, against public files with known answers, peer libraries and synthetic files."""

import json
import logging
import os
import subprocess
import sys
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from imagecodecs import jpeg8_encode
from pydicom import uid
from scipy.spatial.transform import Rotation
from skimage.measure import points_in_poly

from dicom_files import (
    PATIENT_NAME,
    Scan,
    box_contours,
    edit,
    item,
    write_multiframe,
    write_radiograph,
    write_rtstruct,
    write_seg,
    write_series,
)
from medassay import limits
from medassay.errors import InputError
from medassay.formats.dicom.contours import fill_contours, trace_contours
from medassay.formats.dicom.files import identity_of, kind_of
from medassay.formats.dicom.series import read_series
from medassay.formats.dicom.structures import read_dicom_segments
from medassay.formats.folders import is_dicom

AXIAL = Scan()
OBLIQUE = Scan(orientation=tuple(Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix()[:2].ravel()))
TILTED = Scan(shear=(0, 0.7, 0))
SAGITTAL = Scan(orientation=(0, 1, 0, 0, 0, -1))
SCANS = pytest.mark.parametrize(
    "scan", [AXIAL, OBLIQUE, TILTED, SAGITTAL], ids=["axial", "oblique", "tilted", "sagittal"]
)
NO_SPACING = {"SpacingBetweenSlices": None}


def noise(scan, seed=0):
    return np.random.default_rng(seed).integers(0, 2000, scan.shape).astype(np.int16)


def speckles(scan, slices=None, seed=0):
    """A random mask away from the edges, on some slices or on all."""
    mask = noise(scan, seed) > 1000
    mask[:2] = mask[:, -3:] = False
    if slices is not None:
        mask[:, :, np.setdiff1d(range(scan.shape[2]), slices)] = False
    return mask


def on_scan(segment, scan):
    """A segment's voxels on the whole of a scan, placed by nothing but their positions in space."""
    whole = np.zeros(scan.shape, bool)
    mask = segment.read()
    if mask is not None:
        positions = np.argwhere(mask.voxels) @ mask.steps + mask.origin
        indices = np.c_[positions, np.ones(len(positions))] @ np.linalg.inv(scan.affine)[:3].T
        np.testing.assert_allclose(indices, np.rint(indices), atol=1e-4)
        assert indices.min() > -0.5
        whole[tuple(np.rint(indices).astype(int).T)] = True
    return whole


def assert_grid_of(scan, volume):
    assert volume.shape == scan.shape
    np.testing.assert_allclose(np.c_[volume.steps.T, volume.origin], scan.affine[:3], atol=1e-5)
    np.testing.assert_allclose(volume.spacing, np.linalg.norm(scan.steps, axis=1), atol=1e-5)
    assert volume.frame_of_reference == scan.frame_of_reference


def refusal(read, *arguments, **keywords):
    """The one problem that a reader raises. It must give nothing of the header away."""
    with pytest.raises(InputError) as caught:
        read(*arguments, **keywords)
    (problem,) = caught.value.problems
    for private in (PATIENT_NAME[:7], AXIAL.patient_id, uid.PYDICOM_ROOT_UID):
        assert private not in str(caught.value)
    return problem


def assumed(segments):
    return [note.code for note in segments.grid.assumptions]


def cut(path, n_bytes):
    path.write_bytes(path.read_bytes()[:n_bytes])
    return path


def with_undefined_lengths(dataset):
    for element in dataset.iterall():
        if element.VR == "SQ":
            element.is_undefined_length = True
            for own in element.value:
                own.is_undefined_length_sequence_item = True


def save_as(path, encoding):
    """Rewrites a file in another of the encodings that scanners and planning systems use."""
    dataset = pydicom.dcmread(path)
    if encoding == "undefined lengths":
        with_undefined_lengths(dataset)
    elif encoding == "no preamble":
        dataset.preamble = None
        del dataset.file_meta
        return pydicom.dcmwrite(path, dataset, implicit_vr=True, little_endian=True)
    elif encoding.is_compressed:
        dataset.compress(encoding)
    else:
        dataset.file_meta.TransferSyntaxUID = encoding
    return dataset.save_as(path)


ENCODINGS = ["undefined lengths", "no preamble", uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian]


def assert_measures(segment, expected):
    mask = segment.read()
    indices = np.argwhere(mask.voxels)
    assert len(indices) == expected["voxels"]
    assert len(indices) * mask.voxel_size / 1000 == pytest.approx(expected["volume_ml"], rel=1e-5)
    centroid = (indices.mean(axis=0) @ mask.steps + mask.origin) * (-1, -1, 1)
    np.testing.assert_allclose(centroid, expected["centroid_lps_mm"], atol=1e-3)


class TestPublicFiles:
    @pytest.mark.parametrize("has_series", [False, True])
    @pytest.mark.parametrize(
        ("name", "series"),
        [
            ("reference/liver.dcm", "ct-3slice"),
            ("seg/partial_overlaps.dcm", "ct-3slice"),
            ("seg/23x38x3.seg", "image-23x38x3"),
            ("seg/sparse-labelmap-noppv.dcm", "image-23x38x3"),
            ("seg/sparse-labelmap-ppv5.dcm", "image-23x38x3"),
        ],
    )
    def test_a_seg_gives_what_highdicom_and_dcmqi_give(self, reference, name, series, has_series):
        folder = reference / "dicom-seg"
        expected = json.loads((folder / "expected.json").read_text())[(folder / name).name]
        found = read_dicom_segments(folder / name, sorted((folder / series).iterdir()) if has_series else [])
        assert list(found.grid.shape[::-1]) == expected["volume_shape"]
        assert not found.grid.assumptions
        listed = {int(number): own for number, own in expected["segments"].items() if own["label"] != "Background"}
        assert {own.number: own.name for own in found.segments} == {n: own["label"] for n, own in listed.items()}
        for segment in found.segments:
            assert_measures(segment, listed[segment.number])

    @pytest.mark.parametrize(("name", "case"), [("rtstruct", "STS_002"), ("rtstruct-lung", "LUNG1-001")])
    def test_an_rtstruct_gives_what_plastimatch_gives(self, reference, name, case):
        expected = json.loads((reference / name / "expected.json").read_text())[case]
        folder = reference / name / "dicom" / case
        found = read_dicom_segments(next((folder / "mask").iterdir()), sorted((folder / "image").iterdir()))
        assert list(found.grid.shape) == expected["size_xyz"]
        np.testing.assert_allclose(found.grid.origin * (-1, -1, 1), expected["origin_lps"])
        np.testing.assert_allclose(found.grid.spacing, expected["spacing"])
        assert not found.grid.assumptions
        assert {segment.name for segment in found.segments} == set(expected["rois"])
        for segment in found.segments:
            assert_measures(segment, expected["rois"][segment.name]["voxel_centre_even_odd"])

    @pytest.mark.parametrize("series", ["dicom-seg/ct-3slice", "rtstruct/dicom/STS_002/image"])
    def test_a_series_gives_what_simpleitk_gives(self, reference, series):
        import SimpleITK

        image = SimpleITK.ReadImage(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(reference / series)))
        volume = read_series(sorted((reference / series).iterdir()))
        np.testing.assert_array_equal(volume.voxels, SimpleITK.GetArrayFromImage(image).T)
        np.testing.assert_allclose(volume.origin * (-1, -1, 1), image.GetOrigin())
        np.testing.assert_allclose(volume.spacing, image.GetSpacing())


class TestFiles:
    def test_a_file_is_known_by_its_suffix_or_its_mark(self, tmp_path):
        content = write_series(tmp_path, AXIAL)[0].read_bytes()
        for name in ("IM0001", "1.2.840.113619.2", "x.seg", "DICOMDIR"):
            (tmp_path / name).write_bytes(content)
            assert is_dicom(tmp_path / name) == (name != "DICOMDIR")
        for name in ("a.DCM", "a.dicom", "a.IMA", "notes.txt", "README"):
            (tmp_path / name).write_text("short")
            assert is_dicom(tmp_path / name) == name.startswith("a.")
        assert not is_dicom(tmp_path)

    def test_importing_the_readers_imports_no_dicom_library(self):
        code = (
            "import sys, pathlib, medassay.formats.dicom.structures, medassay.formats.folders as folders;"
            "folders.is_dicom(pathlib.Path(sys.executable)); print({'pydicom', 'highdicom'} & set(sys.modules))"
        )
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "set()\n"

    def test_kinds_and_identities(self, tmp_path):
        image, dose, plan, report, _ = write_series(tmp_path, AXIAL)
        edit(dose, SOPClassUID=uid.RTDoseStorage, Modality="RTDOSE")
        edit(plan, SOPClassUID=uid.RTPlanStorage, Modality="RTPLAN", Rows=None)
        edit(report, SOPClassUID=uid.ComprehensiveSRStorage, Modality="SR", Rows=None)
        seg = write_seg(tmp_path / "seg", AXIAL, {"a": speckles(AXIAL)}, kind="LABELMAP")
        rtstruct = write_rtstruct(tmp_path / "rs", AXIAL, {"a": []})
        assert list(map(kind_of, (image, seg, rtstruct))) == ["image", "seg", "rtstruct"]
        assert set(map(kind_of, (dose, plan, report))) == {"other"}
        for path in (image, seg, rtstruct):
            header = pydicom.dcmread(path)
            own_uids = (header.SeriesInstanceUID, header.SOPInstanceUID)
            assert identity_of(path) == (AXIAL.patient_id, AXIAL.study_uid, *own_uids, AXIAL.frame_of_reference)
        assert refusal(read_series, [dose]).code == "UNSUPPORTED_FORMAT"
        assert refusal(read_dicom_segments, image, []).code == "UNSUPPORTED_FORMAT"

    @pytest.mark.parametrize("content", [b"", b"not an image\n" * 30, b"\x89PNG\r\n\x1a\n" + bytes(300), bytes(400)])
    def test_a_file_that_is_not_dicom_is_refused(self, tmp_path, content):
        (tmp_path / "a.dcm").write_bytes(content)
        assert refusal(kind_of, tmp_path / "a.dcm").code == "DAMAGED_FILE"
        assert refusal(identity_of, tmp_path / "a.dcm").code == "DAMAGED_FILE"

    def test_the_libraries_say_nothing_about_invalid_values(self, tmp_path, caplog, capfd):
        paths = write_series(tmp_path, replace(AXIAL, series_uid="1.2.3.4.5.6.7.8"))
        for path in paths:
            path.write_bytes(path.read_bytes().replace(b"1.2.3.4.5.6.7.8", PATIENT_NAME.encode()))
        with pytest.warns(UserWarning, match="Zebedee"):
            assert pydicom.dcmread(paths[0]).SeriesInstanceUID
        caplog.clear()
        with caplog.at_level(logging.DEBUG, "pydicom"), warnings.catch_warnings(record=True, action="always") as caught:
            read_series(paths)
            identity_of(paths[0])
            assert logging.getLogger("pydicom").level == logging.DEBUG
        assert (caught, caplog.text, *capfd.readouterr()) == ([], "", "", "")

    @pytest.mark.parametrize("encoding", [uid.ExplicitVRLittleEndian, *ENCODINGS])
    @pytest.mark.parametrize("kind", ["image", "seg", "rtstruct"])
    def test_a_file_is_refused_wherever_it_is_cut(self, tmp_path, kind, encoding):
        scan = Scan(shape=(8, 8, 2))
        series = write_series(tmp_path, scan)
        path = series[0]
        if kind == "seg":
            path = write_seg(tmp_path / "seg", scan, {"a": speckles(scan)})
        if kind == "rtstruct":
            path = write_rtstruct(tmp_path / "rs", scan, dict.fromkeys("ab", box_contours((1, 1, 0), (3, 3, 2))))
        save_as(path, encoding)
        for n_bytes in range(path.stat().st_size - 2, 0, -13):  # the last byte of a deflated file may be padding
            cut(path, n_bytes)
            problem = refusal(read_series, series) if kind == "image" else refusal(read_dicom_segments, path, series)
            assert (problem.code, problem.ids) == ("DAMAGED_FILE", str(path)), n_bytes

    def test_the_limits_hold(self, tmp_path):
        paths = write_series(tmp_path, AXIAL)
        seg = write_seg(tmp_path / "seg", AXIAL, {"a": speckles(AXIAL)})
        limits.use({"voxels": 500})
        assert refusal(read_series, paths).code == refusal(read_dicom_segments, seg, []).code == "TOO_LARGE"
        limits.use({"unpacked_mb": 0})
        save_as(seg, uid.DeflatedExplicitVRLittleEndian)
        assert refusal(kind_of, seg).code == "TOO_LARGE"


class TestSeries:
    @SCANS
    def test_slices_are_sorted_by_position(self, tmp_path, scan):
        paths = write_series(tmp_path, scan, noise(scan), RescaleSlope=2, RescaleIntercept=-1024)
        shuffled = [edit(paths[index], InstanceNumber=number) for number, index in enumerate((3, 0, 4, 2, 1))]
        renamed = [path.rename(tmp_path / str(number)) for number, path in enumerate(shuffled)]
        volume = read_series(renamed)
        assert_grid_of(scan, volume)
        np.testing.assert_array_equal(volume.voxels, 2 * noise(scan) - 1024)
        assert volume.voxel_size == pytest.approx(0.8 * 0.6 * 2.5)

    def test_headers_alone_give_the_grid(self, tmp_path):
        paths = write_series(tmp_path, OBLIQUE, pixels=False)
        volume = read_series(paths, pixels=False)
        assert_grid_of(OBLIQUE, volume)
        assert volume.voxels.strides == (0, 0, 0)
        assert "no pixels" in refusal(read_series, paths).cause

    def test_each_slice_has_its_own_rescale(self, tmp_path):
        slopes = [1, 40, 0.25, 3, 1]
        paths = write_series(tmp_path, AXIAL, noise(AXIAL))
        for path, slope in zip(paths, slopes, strict=True):
            edit(path, RescaleSlope=slope, RescaleIntercept=0)
        enhanced = write_multiframe(tmp_path / "enhanced", AXIAL, noise(AXIAL), order=(4, 1, 0, 3, 2), slopes=slopes)
        for volume in (read_series(paths), read_series([enhanced])):
            assert_grid_of(AXIAL, volume)
            np.testing.assert_array_equal(volume.voxels, noise(AXIAL) * slopes)

    @pytest.mark.parametrize("encoding", [*ENCODINGS, uid.RLELossless, uid.JPEGLSLossless])
    def test_encodings(self, tmp_path, encoding):
        paths = write_series(tmp_path, AXIAL, noise(AXIAL))
        for path in paths:
            save_as(path, encoding)
        np.testing.assert_array_equal(read_series(paths).voxels, noise(AXIAL))

    def test_a_radiograph_has_rows_and_columns_and_is_inverted_within_its_bits(self, tmp_path):
        image = np.arange(12, dtype=np.uint16).reshape(3, 4)
        elements = {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, "HighBit": 11}
        volume = read_series([write_radiograph(tmp_path / "a", image, ImagerPixelSpacing=[0.1, 0.2], **elements)])
        np.testing.assert_array_equal(volume.voxels, 4095 - image)
        assert (volume.spacing, volume.steps) == ((0.1, 0.2), None)
        assert [note.code for note in volume.assumptions] == ["DETECTOR_SPACING_USED"]

    def test_the_position_of_a_radiograph_is_ignored(self, tmp_path):
        position = {"ImagePositionPatient": [0, 0, 0], "ImageOrientationPatient": [0] * 6}
        assert read_series([write_radiograph(tmp_path / "a", np.zeros((3, 4)), **position)]).shape == (3, 4)

    @pytest.mark.parametrize("n_bits", [12, 16])
    def test_lossless_jpeg_keeps_negative_values(self, tmp_path, n_bits):
        image = noise(AXIAL)[:, :, 0] - 1000
        path = write_radiograph(tmp_path / "a", image, BitsStored=n_bits, HighBit=n_bits - 1)
        unsigned = image.view(np.uint16) & (2**n_bits - 1)
        store_compressed(path, uid.JPEGLosslessSV1, jpeg8_encode(unsigned, lossless=True, bitspersample=n_bits))
        np.testing.assert_array_equal(read_series([path]).voxels, image)

    def test_a_lookup_table_replaces_the_rescale(self, tmp_path):
        table = item()
        table.add_new("LUTDescriptor", "US", [4, 0, 16])
        table.add_new("LUTData", "US", [5, 50, 500, 5000])
        path = write_radiograph(tmp_path / "a", np.array([[0, 1], [3, 2]], np.uint16), ModalityLUTSequence=[table])
        assert read_series([path]).voxels.tolist() == [[5, 50], [5000, 500]]

    def test_colour_is_an_axis_of_channels(self, tmp_path):
        image = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
        path = write_radiograph(tmp_path / "a", image)
        np.testing.assert_array_equal(read_series([path]).voxels, image)
        assert read_series([path]).shape == read_series([path], pixels=False).shape == (4, 5)

    def test_a_single_slice_keeps_three_axes(self, tmp_path):
        scan = replace(OBLIQUE, shape=(12, 10, 1))
        assert_grid_of(scan, read_series(write_series(tmp_path, scan)))
        unknown = read_series(write_series(tmp_path, scan, SliceThickness=None, SpacingBetweenSlices=None))
        assert [note.code for note in unknown.assumptions] == ["SLICE_THICKNESS_ASSUMED"]

    def test_rounded_positions_are_an_even_grid(self, tmp_path):
        scan = Scan(shape=(4, 4, 17), spacing=(1, 1, 0.625))
        paths = write_series(tmp_path, scan)
        for index, path in enumerate(paths):
            edit(path, ImagePositionPatient=scan.positions((0, 0, index)).round(1).tolist())
        assert_grid_of(scan, read_series(paths))

    def test_a_gap_is_refused(self, tmp_path):
        paths = write_series(tmp_path, AXIAL)
        for kept in (paths[:2] + paths[3:], [paths[0], paths[2], paths[3]]):
            problem = refusal(read_series, kept)
            assert problem.code == "MISSING_SLICES"
            assert "a gap of 5 mm between slices that are 2.5 mm apart" in problem.cause

    @pytest.mark.parametrize(
        ("elements", "code"),
        [
            ({"SeriesInstanceUID": uid.generate_uid()}, "MIXED_SERIES"),
            ({"FrameOfReferenceUID": uid.generate_uid()}, "MIXED_SERIES"),
            ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, "MIXED_SERIES"),
            ({"PixelSpacing": [0.7, 0.8]}, "MIXED_SERIES"),
            ({"Rows": 5}, "MIXED_SERIES"),
            ({"ImagePositionPatient": [-20, 30, -97.5]}, "REPEATED_SLICES"),
            ({"ImagePositionPatient": [-20, 30, -94.4]}, "UNEVEN_SLICES"),
            ({"ImagePositionPatient": [-19, 30, -95]}, "UNEVEN_SLICES"),
            ({"ImagePositionPatient": None}, "UNSUPPORTED_SHAPE"),
            ({"ImagePositionPatient": [1, 2]}, "DAMAGED_FILE"),
            ({"ImageOrientationPatient": [0] * 6}, "DAMAGED_FILE"),
            ({"PixelSpacing": [0, 0]}, "INVALID_SPACING"),
        ],
    )
    def test_a_slice_that_does_not_fit_is_named(self, tmp_path, elements, code):
        paths = write_series(tmp_path, AXIAL)
        edit(paths[2], **elements)
        problem = refusal(read_series, paths)
        assert (problem.code, problem.ids) == (code, str(paths[2]))

    @pytest.mark.parametrize("syntax", [uid.MPEG2MPML, uid.JPEG2000Lossless, uid.JPEGLosslessSV1])
    def test_a_compression_that_cannot_be_decoded_is_named(self, tmp_path, syntax):
        path = write_radiograph(tmp_path / "a", np.zeros((4, 4), np.uint8))
        store_compressed(path, syntax, b"not pixels")
        problem = refusal(read_series, [path])
        assert problem.code == "UNSUPPORTED_FORMAT"
        assert syntax.name in problem.cause
        assert read_series([path], pixels=False).shape == (4, 4)

    def test_a_compressed_file_that_is_cut_short_is_refused(self, tmp_path):
        path = write_series(tmp_path, AXIAL, noise(AXIAL))[0]
        save_as(path, uid.RLELossless)
        assert "cut short" in refusal(read_series, [cut(path, -40)]).cause


def store_compressed(path, syntax, data):
    dataset = pydicom.dcmread(path)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = pydicom.encaps.encapsulate([data])
    dataset["PixelData"].VR = "OB"
    dataset.save_as(path)


class TestSeg:
    @SCANS
    @pytest.mark.parametrize("has_series", [False, True])
    def test_overlapping_segments_with_missing_frames(self, tmp_path, scan, has_series):
        masks = {"Leber ä": speckles(scan, [1, 2]), "tumour": speckles(scan, [2, 4], 1), "none": speckles(scan, [])}
        series = write_series(tmp_path, scan, pixels=False) if has_series else []
        found = read_dicom_segments(write_seg(tmp_path / "seg", scan, masks), series)
        span = replace(scan, shape=(12, 10, 4), origin=scan.positions((0, 0, 1)))
        assert_grid_of(scan if has_series else span, found.grid)
        assert not found.grid.assumptions
        assert [(own.number, own.name) for own in found.segments] == list(enumerate(masks, 1))
        for segment in found.segments:
            np.testing.assert_array_equal(on_scan(segment, scan), masks[segment.name])
        assert found.segments[1].read().shape == (10, 7, 3)
        assert found.segments[2].read() is None

    @pytest.mark.parametrize("n_columns", range(3, 11))
    def test_frames_that_do_not_end_on_a_byte(self, tmp_path, n_columns):
        scan = Scan(shape=(n_columns, 3, 9))
        mask = noise(scan) > 700
        (segment,) = read_dicom_segments(write_seg(tmp_path / "seg", scan, {"a": mask}), []).segments
        np.testing.assert_array_equal(on_scan(segment, scan), mask)

    def test_frames_padded_to_a_byte_are_refused(self, tmp_path):
        scan = Scan(shape=(3, 3, 9))
        path = write_seg(tmp_path / "seg", scan, {"a": np.ones(scan.shape)}, PixelData=b"\xff\x01" * 9)
        assert "where each frame starts" in refusal(read_dicom_segments, path, []).cause

    @pytest.mark.parametrize("encoding", [*ENCODINGS, uid.RLELossless, uid.JPEGLSLossless])
    @pytest.mark.parametrize("kind", ["FRACTIONAL", "LABELMAP"])
    def test_encodings(self, tmp_path, kind, encoding):
        masks = {"a": speckles(AXIAL, [0, 3]), "b": ~speckles(AXIAL)}
        path = write_seg(tmp_path / "seg", AXIAL, {name: 255 * mask for name, mask in masks.items()}, kind=kind)
        save_as(path, encoding)
        found = read_dicom_segments(path, [])
        np.testing.assert_array_equal([on_scan(own, AXIAL) for own in found.segments], list(masks.values()))

    def test_fractions_need_a_threshold(self, tmp_path):
        values = noise(AXIAL) % 201
        path = write_seg(tmp_path / "seg", AXIAL, {"a": values}, kind="FRACTIONAL", MaximumFractionalValue=200)
        assert "`threshold`" in refusal(read_dicom_segments, path, []).remedy
        assert (values == 100).any()
        (segment,) = read_dicom_segments(path, [], threshold=0.5).segments
        np.testing.assert_array_equal(on_scan(segment, AXIAL), values >= 100)

    def test_fractions_that_never_reach_the_threshold_are_noted(self, tmp_path):
        path = write_seg(tmp_path / "seg", AXIAL, {"a": speckles(AXIAL)}, kind="FRACTIONAL")
        assert assumed(read_dicom_segments(path, [], threshold=0.5)) == ["NOTHING_ABOVE_THRESHOLD"]

    def test_0_is_a_segment_where_the_background_is_another_label(self, tmp_path):
        path = write_seg(tmp_path / "seg", AXIAL, {"air": ~speckles(AXIAL)}, kind="LABELMAP")
        edit(path, lambda dataset: dataset.add_new("PixelPaddingValue", "US", 1))
        edit(path, lambda dataset: setattr(dataset.SegmentSequence[0], "SegmentLabel", "liver"))
        (segment,) = read_dicom_segments(path, []).segments
        assert (segment.number, segment.name) == (0, "liver")
        np.testing.assert_array_equal(on_scan(segment, AXIAL), speckles(AXIAL))

    @pytest.mark.parametrize("kind", ["BINARY", "LABELMAP"])
    def test_pixels_of_an_unlisted_segment_are_refused(self, tmp_path, kind):
        path = write_seg(tmp_path / "seg", AXIAL, {"a": speckles(AXIAL), "b": ~speckles(AXIAL)}, kind=kind)
        edit(path, lambda dataset: dataset.SegmentSequence.pop())
        assert "segment 2, but lists no such" in refusal(read_dicom_segments, path, []).cause

    @pytest.mark.parametrize(
        ("slices", "measures", "outcome"),
        [
            ([2], {}, []),
            ([0, 4], {}, []),
            ([0, 2, 4], {}, ["FRAMES_SKIP_SLICES"]),
            ([2], NO_SPACING, ["THICKNESS_TAKEN_AS_SPACING"]),
            ([0, 1, 4], NO_SPACING, ["THICKNESS_TAKEN_AS_SPACING"]),
            ([0, 1, 4], {"SpacingBetweenSlices": 1.1}, ["THICKNESS_TAKEN_AS_SPACING"]),
            ([0, 1, 4], {**NO_SPACING, "SliceThickness": 5}, ["SPACING_TAKEN_FROM_FRAMES"]),
            ([0, 1, 4], {**NO_SPACING, "SliceThickness": 2}, ["SPACING_TAKEN_FROM_FRAMES"]),
            ([0, 1, 2], {**NO_SPACING, "SliceThickness": None}, ["SPACING_TAKEN_FROM_FRAMES"]),
            ([0, 2, 4], NO_SPACING, "refused"),
            ([0, 2], {**NO_SPACING, "SliceThickness": 5}, ["THICKNESS_TAKEN_AS_SPACING"]),
            ([0, 3], {**NO_SPACING, "SliceThickness": None}, "refused"),
            ([2], {**NO_SPACING, "SliceThickness": None}, "refused"),
        ],
    )
    def test_the_slice_spacing_is_never_guessed_silently(self, tmp_path, slices, measures, outcome):
        mask = speckles(AXIAL, slices)
        path = write_seg(tmp_path / "seg", AXIAL, {"a": mask}, measures=measures)
        if outcome == "refused":
            assert refusal(read_dicom_segments, path, []).code == "UNKNOWN_SLICE_SPACING"
            found = read_dicom_segments(path, write_series(tmp_path, AXIAL))
        else:
            found = read_dicom_segments(path, [])
            assert assumed(found) == outcome
        is_as_if_contiguous = slices == [0, 2]  # nothing in that file tells it from two slices of 5 mm
        assert found.segments[0].read().spacing == pytest.approx((0.8, 0.6, 5 if is_as_if_contiguous else 2.5))
        np.testing.assert_array_equal(on_scan(found.segments[0], AXIAL), mask)

    def test_a_stated_spacing_that_the_thickness_contradicts_is_noted(self, tmp_path):
        path = write_seg(
            tmp_path / "seg", AXIAL, {"a": speckles(AXIAL, [0, 1])}, measures={"SpacingBetweenSlices": 0.5}
        )
        assert assumed(read_dicom_segments(path, [])) == ["FRAMES_SKIP_SLICES"]

    @pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
    def test_what_highdicom_writes(self, tmp_path, kind):
        import highdicom
        from pydicom.sr.coding import Code

        scan = replace(OBLIQUE, shape=(11, 9, 5))
        blank = dict.fromkeys(("PatientSex", "StudyID", "StudyDate", "StudyTime", "AccessionNumber"), "")
        series = write_series(tmp_path, scan, **blank)
        masks = [speckles(scan, [0, 4]), ~speckles(scan) & speckles(scan, [2], 1)]
        tissue = Code("85756007", "SCT", "Tissue")
        seg = highdicom.seg.Segmentation(
            source_images=[pydicom.dcmread(path) for path in series],
            pixel_array=np.stack([mask.T for mask in masks], axis=-1),
            segmentation_type=kind,
            segment_descriptions=[highdicom.seg.SegmentDescription(n, "a", tissue, tissue, "MANUAL") for n in (1, 2)],
            series_instance_uid=uid.generate_uid(),
            series_number=1,
            sop_instance_uid=uid.generate_uid(),
            instance_number=1,
            **dict.fromkeys(("manufacturer", "manufacturer_model_name", "software_versions"), "a"),
            device_serial_number="1",
        )
        seg.save_as(tmp_path / "seg")
        for beside in (series, []):
            found = read_dicom_segments(tmp_path / "seg", beside)
            assert_grid_of(scan, found.grid)
            np.testing.assert_array_equal([on_scan(segment, scan) for segment in found.segments], masks)

    def test_a_rounded_spacing_does_not_add_up(self, tmp_path):
        scan = Scan(shape=(4, 4, 90), spacing=(1, 1, 2 / 3))
        path = write_seg(tmp_path / "seg", scan, {"a": np.ones(scan.shape)}, measures={"SpacingBetweenSlices": 0.67})
        assert_grid_of(scan, read_dicom_segments(path, []).grid)

    @pytest.mark.parametrize(
        ("orientation", "spacing", "start"),
        [
            ((1, 0, 0, 0, 1, 0), (0.8, 0.6, 2.5), (3, 2, 1)),
            ((1, 0, 0, 0, -1, 0), (0.8, 0.6, 2.5), (3, 8, 4)),
            ((0, -1, 0, -1, 0, 0), (0.6, 0.8, 2.5), (9, 8, 4)),
            ((0, 1, 0, 0, 0, -1), (0.6, 2.5, 0.8), (9, 2, 4)),
        ],
    )
    def test_a_cropped_or_turned_seg_takes_the_grid_of_its_series(self, tmp_path, orientation, spacing, start):
        own = replace(AXIAL, shape=(5, 4, 3), orientation=orientation, spacing=spacing, origin=AXIAL.positions(start))
        mask = noise(own) > 1000
        found = read_dicom_segments(write_seg(tmp_path / "seg", own, {"a": mask}), write_series(tmp_path, AXIAL))
        assert_grid_of(AXIAL, found.grid)
        np.testing.assert_array_equal(found.segments[0].read().steps, found.grid.steps)
        np.testing.assert_array_equal(on_scan(found.segments[0], own), mask)

    @pytest.mark.parametrize(
        "changes",
        [
            {"spacing": (0.4, 0.3, 2.5)},
            {"spacing": (1.6, 1.2, 2.5)},
            {"spacing": (0.8, 0.6, 5), "shape": (12, 10, 3)},
            {"origin": (-20, 30, -99)},
            {"frame_of_reference": uid.generate_uid(), "shape": (12, 10, 2)},
        ],
    )
    def test_a_seg_on_another_lattice_keeps_its_own_grid(self, tmp_path, changes):
        own = replace(AXIAL, **changes)
        path = write_seg(tmp_path / "seg", own, {"a": speckles(own)})
        assert_grid_of(own, read_dicom_segments(path, write_series(tmp_path, AXIAL)).grid)

    def test_a_series_that_is_short_or_has_a_gap_loses_no_voxel(self, tmp_path):
        series = write_series(tmp_path, AXIAL)
        path = write_seg(tmp_path / "seg", AXIAL, {"a": speckles(AXIAL)})
        for kept, codes in ((series[2:], []), (series[:2] + series[3:], ["SERIES_NOT_USED"])):
            found = read_dicom_segments(path, kept)
            assert_grid_of(AXIAL, found.grid)
            assert assumed(found) == codes
            np.testing.assert_array_equal(on_scan(found.segments[0], AXIAL), speckles(AXIAL))

    def test_the_series_corrects_a_wrong_spacing(self, tmp_path):
        path = write_seg(tmp_path / "seg", AXIAL, {"a": speckles(AXIAL)}, measures={"SpacingBetweenSlices": 1.25})
        found = read_dicom_segments(path, write_series(tmp_path, AXIAL))
        assert_grid_of(AXIAL, found.grid)
        assert assumed(found) == ["SERIES_SPACING_USED"]

    def test_two_frames_at_one_position_are_refused(self, tmp_path):
        def repeat(dataset):
            first, second, *_ = dataset.PerFrameFunctionalGroupsSequence
            second.PlanePositionSequence = first.PlanePositionSequence

        path = edit(write_seg(tmp_path / "seg", AXIAL, {"a": speckles(AXIAL)}), repeat)
        assert refusal(read_dicom_segments, path, []).code == "REPEATED_SLICES"

    def test_a_seg_of_a_radiograph_has_its_rows_and_columns(self, tmp_path):
        mask = speckles(AXIAL, [0])
        path = write_seg(tmp_path / "seg", AXIAL, {"a": mask})
        edit(path, lambda dataset: delattr(dataset.PerFrameFunctionalGroupsSequence[0], "PlanePositionSequence"))
        found = read_dicom_segments(path, [write_radiograph(tmp_path / "image", noise(AXIAL)[:, :, 0].T)])
        assert (found.grid.shape, found.grid.spacing) == ((10, 12), (0.6, 0.8))
        np.testing.assert_array_equal(found.segments[0].read().voxels, mask[:, :, 0].T)

    def test_the_frames_are_not_held_in_memory(self, tmp_path):
        scan = Scan(shape=(512, 512, 10))
        mask = np.zeros(scan.shape, np.uint8, order="F")
        mask[200:260, 100:180] = 255
        path = write_seg(tmp_path / "seg", scan, dict.fromkeys("abcdefgh", mask), kind="FRACTIONAL")
        read_dicom_segments(path, [])  # so that imports do not count
        tracemalloc.start()
        counts = [np.count_nonzero(segment.read().voxels) for segment in read_dicom_segments(path, []).segments]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert counts == [60 * 80 * 10] * 8
        assert peak < path.stat().st_size / 5


class TestContours:
    CENTRES = np.argwhere(np.ones((17, 13)))

    def test_random_polygons_cover_what_scikit_image_says(self):
        rng = np.random.default_rng(0)
        for _ in range(300):
            contours = [rng.uniform(-4, 21, (rng.integers(3, 12), 2)) for _ in range(rng.integers(1, 4))]
            expected = np.sum([points_in_poly(self.CENTRES, contour) for contour in contours], axis=0) % 2
            np.testing.assert_array_equal(fill_contours(contours, (17, 13)).ravel(), expected)

    def test_vertices_on_the_rows_of_centres_are_crossed_once(self):
        rng = np.random.default_rng(1)
        for _ in range(300):
            contour = np.c_[rng.uniform(-4, 21, 7), rng.choice(np.arange(-2, 15), 7, replace=False)]
            expected = points_in_poly(self.CENTRES, contour)
            np.testing.assert_array_equal(fill_contours([contour], (17, 13)).ravel(), expected)

    def test_with_its_trace_a_polygon_includes_its_edges_as_in_scikit_image(self):
        rng = np.random.default_rng(2)
        for _ in range(300):
            contour = rng.integers(-4, 21, (3, 2)).astype(float)
            if abs(np.linalg.det(contour[1:] - contour[0])) < 0.5:  # scikit-image finds no edges without an area
                continue
            mask = fill_contours([contour], (17, 13)) | trace_contours([contour], (17, 13))
            np.testing.assert_array_equal(mask.ravel(), points_in_poly(self.CENTRES, contour))


class TestRtstruct:
    BOX = box_contours((2, 1, 1), (9, 8, 4))

    def read(self, folder, rois, scan=AXIAL):
        return read_dicom_segments(write_rtstruct(folder / "rs", scan, rois), write_series(folder, scan, pixels=False))

    @SCANS
    def test_a_box_with_a_hole_and_an_island(self, tmp_path, scan):
        contours = self.BOX + box_contours((3, 2, 2), (8, 7, 3)) + box_contours((5, 4, 2), (6, 5, 3))
        expected = np.zeros(scan.shape, bool)
        expected[2:9, 1:8, 1:4], expected[3:8, 2:7, 2], expected[5, 4, 2] = True, False, True
        found = self.read(tmp_path, {"a": contours}, scan)
        assert_grid_of(scan, found.grid)
        assert not found.grid.assumptions
        assert found.segments[0].read().shape == (7, 7, 3)
        np.testing.assert_array_equal(on_scan(found.segments[0], scan), expected)

    @pytest.mark.parametrize("encoding", ENCODINGS)
    def test_encodings(self, tmp_path, encoding):
        path = write_rtstruct(tmp_path / "rs", AXIAL, {"Rückenmark": self.BOX})
        save_as(path, encoding)
        (segment,) = read_dicom_segments(path, write_series(tmp_path, AXIAL)).segments
        assert (segment.name, segment.read().voxels.sum()) == ("Rückenmark", 147)

    def test_which_rois_are_segments(self, tmp_path):
        point, line = [(3, 3, 1.5)], [(1, 1, 0), (5, 5, 4)]
        between_centres = [(3.1, 3.1, 0), (3.9, 3.1, 0), (3.5, 3.9, 0)]
        rois = [("a", [*self.BOX, point]), ("centre", [point]), ("wire", [line]), ("none", []), ("a", self.BOX[:1])]
        segments = self.read(tmp_path, [*rois, ("speck", [between_centres])]).segments
        found = [(own.number, own.name, own.read() and own.read().voxels.sum()) for own in segments]
        assert found == [(1, "a", 147), (4, "none", None), (5, "a", 49), (6, "speck", None)]

    @pytest.mark.parametrize(
        ("contours", "n_voxels", "code"),
        [
            (BOX + BOX[:1], 147, "CONTOURS_REPEATED"),
            (box_contours((-5, 8, 0), (3, 20, 1)), 6, "CONTOURS_CLIPPED"),
            (box_contours((30, 30, 0), (40, 40, 1)), 0, "CONTOURS_CLIPPED"),
            (box_contours((0, 0, 0), (12, 10, 5))[::2], 360, "CONTOURS_SKIP_SLICES"),
            ([[(2, 2, 0), (6, 2, 0), (6, 5, 0), (2, 5, 0)]], 20, "CONTOURS_THROUGH_CENTRES"),
        ],
    )
    def test_what_is_assumed_is_noted(self, tmp_path, contours, n_voxels, code):
        found = self.read(tmp_path, {"a": contours}, OBLIQUE)
        assert assumed(found) == [code]
        mask = found.segments[0].read()
        assert (mask.voxels.sum() if mask else 0) == n_voxels

    @pytest.mark.parametrize("heights", [(1.5, 1.5, 1.5), (5, 5, 5), (-1, -1, -1), (1, 1, 2)])
    def test_a_contour_on_no_slice_is_refused(self, tmp_path, heights):
        contour = np.c_[[(1.2, 1.2), (6.2, 1.2), (3.2, 6.2)], heights]
        assert refusal(self.read, tmp_path, {"a": [contour]}).code == "CONTOURS_OFF_SLICES"

    def test_the_choice_among_series(self, tmp_path):
        pet = replace(AXIAL, series_uid=uid.generate_uid(), spacing=(4, 4, 2.5))
        scans = {"ct": AXIAL, "pet": pet, "other": Scan()}
        ct, pet, other = (write_series(tmp_path / name, scan) for name, scan in scans.items())
        scout = write_series(
            tmp_path / "scout", replace(AXIAL, series_uid=uid.generate_uid()), ImageType=["ORIGINAL", "LOCALIZER"]
        )
        linked = write_rtstruct(tmp_path / "linked", AXIAL, {"a": self.BOX})
        unlinked = write_rtstruct(tmp_path / "unlinked", replace(AXIAL, series_uid="1.2.3"), {"a": self.BOX})
        assert_grid_of(AXIAL, read_dicom_segments(linked, [*pet, *other, *ct, unlinked]).grid)
        assert_grid_of(AXIAL, read_dicom_segments(unlinked, other + scout + ct).grid)
        assert refusal(read_dicom_segments, unlinked, pet + ct).code == "AMBIGUOUS_SERIES"
        assert refusal(read_dicom_segments, linked, other).code == "FRAME_OF_REFERENCE_MISMATCH"
        assert refusal(read_dicom_segments, linked, [unlinked]).code == "MISSING_SERIES"
        assert refusal(read_dicom_segments, linked, ct[:2] + ct[3:]).code == "MISSING_SLICES"

    def test_the_series_that_it_refers_to_must_share_its_frame_of_reference(self, tmp_path):
        path = write_rtstruct(tmp_path / "rs", AXIAL, {"a": self.BOX})
        moved = write_series(tmp_path, AXIAL, FrameOfReferenceUID=uid.generate_uid())
        assert refusal(read_dicom_segments, path, moved).code == "FRAME_OF_REFERENCE_MISMATCH"
        unknown = write_series(tmp_path, AXIAL, FrameOfReferenceUID=None)
        assert assumed(read_dicom_segments(path, unknown)) == ["FRAME_OF_REFERENCE_ASSUMED"]

    @pytest.mark.parametrize(
        ("change", "cause"),
        [
            (lambda dataset: dataset.StructureSetROISequence.pop(), "lists no such ROI"),
            (lambda dataset: setattr(dataset.StructureSetROISequence[1], "ROINumber", 1), "two ROIs"),
            (lambda dataset: delattr(dataset.ROIContourSequence[0].ContourSequence[0], "ContourData"), "fewer points"),
        ],
    )
    def test_a_file_that_contradicts_itself_is_refused(self, tmp_path, change, cause):
        path = edit(write_rtstruct(tmp_path / "rs", AXIAL, {"a": self.BOX, "b": self.BOX}), change)
        assert cause in refusal(read_dicom_segments, path, write_series(tmp_path, AXIAL)).cause
