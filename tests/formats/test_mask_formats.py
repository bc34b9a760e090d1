"""A mask or an image is read as its format defines it, whichever library wrote it."""

import imagecodecs
import imageio.v3 as imageio
import nibabel
import nrrd
import numpy as np
import png
import pytest
import SimpleITK as sitk
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import scans
from medassay.cli import main
from medassay.cohort.structure_files import are_structures
from medassay.errors import InputError
from medassay.formats.label_maps import read_label_map
from medassay.formats.label_meanings import numbered_alike
from medassay.formats.volume import Volume
from medassay.formats.volumes import read_volume
from medassay.masks.distances import MaskPair
from scans import one_case, per_case, shown, square
from studies import external_tables

TO_LPS = np.array([-1, -1, 1])
COLOURS = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255]], np.uint8)


def with_nibabel(kind=nibabel.Nifti1Image, dtype=np.uint8, stored=None, unit=("mm", 1), qform_only=False):
    def write(path, labels, affine):
        affine = np.diag([*[1 / unit[1]] * 3, 1]) @ affine
        image = kind(labels.astype(dtype), affine, dtype=stored or dtype)
        image.header.set_xyzt_units(unit[0])
        if qform_only:
            image.set_qform(affine, code=1)
            image.set_sform(None, code=0)
        nibabel.save(image, path)

    return write


def with_simpleitk(path, labels, affine):
    image, spacing = sitk.GetImageFromArray(labels.T), np.linalg.norm(affine[:3, :3], axis=0)
    image.SetSpacing(spacing.tolist())
    image.SetDirection((affine[:3, :3] / spacing * TO_LPS[:, None]).ravel().tolist())
    image.SetOrigin((affine[:3, 3] * TO_LPS).tolist())
    sitk.WriteImage(image, str(path), useCompression=path.suffix != ".mhd")


def with_pynrrd(space, signs, unit=("mm", 1), dtype="u1"):
    def write(path, labels, affine):
        placed = affine[:3].T * signs / unit[1]
        header = {"space": space, "space directions": placed[:3], "space origin": placed[3]}
        nrrd.write(str(path), labels.astype(dtype), {**header, "space units": [unit[0]] * 3})

    return write


VOLUME_WRITERS = {
    "nibabel.nii": with_nibabel(),
    "nibabel2.nii.gz": with_nibabel(nibabel.Nifti2Image, np.int16),
    "floats.nii.gz": with_nibabel(dtype=np.float32),
    "scaled.nii.gz": with_nibabel(dtype=np.float64, stored=np.uint8),
    "microns.nii": with_nibabel(unit=("micron", 1e-3)),
    "qform.nii": with_nibabel(qform_only=True),
    **{f"itk{suffix}": with_simpleitk for suffix in (".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")},
    "lps.nrrd": with_pynrrd("left-posterior-superior", TO_LPS),
    "ras.nhdr": with_pynrrd("right-anterior-superior", 1, dtype=">i2"),
    "las.nrrd": with_pynrrd("LAS", [-1, 1, 1], ("cm", 10)),
    "microns.nrrd": with_pynrrd("RAS", 1, ("um", 1e-3)),
}


@pytest.mark.parametrize("name", VOLUME_WRITERS)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_a_volume_comes_back_with_its_voxels_and_geometry(tmp_path_factory, name, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("volume") / name
    labels = rng.integers(0, rng.integers(2, 30), rng.integers(2, 9, 3)).astype(np.uint8)
    affine, spacing = np.eye(4), rng.uniform(0.3, 5, 3)
    affine[:3, :3] = Rotation.from_rotvec(rng.normal(size=3)).as_matrix() * spacing * rng.choice([-1, 1], 3)
    affine[:3, 3] = rng.uniform(-200, 200, 3)
    VOLUME_WRITERS[name](path, labels, affine)
    volume = read_label_map(path)
    np.testing.assert_array_equal(volume.voxels, labels)
    np.testing.assert_allclose(volume.spacing, spacing, rtol=1e-5)
    np.testing.assert_allclose(np.vstack([volume.steps, volume.origin]), affine[:3].T, atol=5e-3)
    assert volume.qform is None and volume.sheared_steps is None


def paletted(labels, colours=COLOURS):
    picture = Image.fromarray(labels)
    picture.putpalette(colours.ravel().tolist())
    return picture


def with_pypng(path, rows, **options):
    with path.open("wb") as file:
        png.Writer(rows.shape[1], len(rows), **options).write(file, rows.reshape(len(rows), -1).tolist())


def appended(path, labels):
    for plane in labels:
        tifffile.imwrite(path, plane, append=True)


def pillow_pages(path, labels):
    first, *rest = map(Image.fromarray, labels)
    first.save(path, save_all=True, append_images=rest, compression="tiff_lzw")


# Each with the number of axes, and the highest label, that it can hold.
ARRAY_WRITERS = {
    **{
        f"pillow{suffix}": (2, 3, lambda path, labels: Image.fromarray(labels).save(path))
        for suffix in (".png", ".bmp", ".gif", ".pgm", ".tif", ".jp2")
    },
    **{
        f"palette{suffix}": (2, 3, lambda path, labels: paletted(labels).save(path, optimize=False))
        for suffix in (".png", ".bmp", ".gif", ".tif")
    },
    **{
        f"bits{suffix}": (2, 1, lambda path, labels: Image.fromarray(labels > 0).save(path))
        for suffix in (".png", ".bmp", ".tif")
    },
    "fax.tif": (2, 1, lambda path, labels: Image.fromarray(labels > 0).save(path, compression="group4")),
    "lossless.webp": (2, 3, lambda path, labels: Image.fromarray(labels).save(path, lossless=True)),
    "rgb.png": (2, 3, lambda path, labels: Image.fromarray(labels).convert("RGB").save(path)),
    "rgba.png": (2, 3, lambda path, labels: Image.fromarray(labels).convert("RGBA").save(path)),
    "rgba.tif": (2, 3, lambda path, labels: Image.fromarray(labels).convert("RGBA").save(path)),
    "alpha.png": (2, 3, lambda path, labels: Image.fromarray(np.dstack([0 * labels] * 3 + [labels])).save(path)),
    "deep.png": (2, 3, lambda path, labels: with_pypng(path, labels, greyscale=True, bitdepth=16)),
    "deep_rgb.png": (
        2,
        3,
        lambda path, labels: with_pypng(path, np.dstack([labels] * 3), greyscale=False, bitdepth=16),
    ),
    "itk.png": (2, 3, lambda path, labels: sitk.WriteImage(sitk.GetImageFromArray(labels), str(path))),
    "itk.tif": (3, 3, lambda path, labels: sitk.WriteImage(sitk.GetImageFromArray(labels), str(path))),
    "imageio.tif": (2, 1, lambda path, labels: imageio.imwrite(path, labels > 0)),
    "bool.tif": (3, 1, lambda path, labels: tifffile.imwrite(path, labels > 0)),
    "bare_bool.tif": (2, 1, lambda path, labels: tifffile.imwrite(path, labels > 0, metadata=None)),
    "lzw.tif": (3, 3, lambda path, labels: tifffile.imwrite(path, labels.astype(np.uint16), compression="lzw")),
    "imagej.tif": (3, 3, lambda path, labels: tifffile.imwrite(path, labels, imagej=True)),
    "floats.tif": (3, 3, lambda path, labels: tifffile.imwrite(path, labels.astype(float))),
    "appended.tif": (3, 3, appended),
    "pages.tif": (3, 3, pillow_pages),
    "numpy.npy": (3, 3, lambda path, labels: np.save(path, np.asfortranarray(labels))),
    "numpy.npz": (2, 3, lambda path, labels: np.savez_compressed(path, labels.astype(">i4"))),
}


@pytest.mark.parametrize("name", ARRAY_WRITERS)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_a_mask_without_a_position_comes_back_with_its_labels(tmp_path_factory, name, seed):
    n_axes, highest, write = ARRAY_WRITERS[name]
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("picture") / name
    labels = rng.integers(0, highest + 1, rng.integers(5, 20, n_axes)).astype(np.uint8)
    write(path, labels)
    volume = read_label_map(path)
    np.testing.assert_array_equal(volume.voxels, labels)
    assert volume.spacing is None


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jp2"])
def test_sixteen_bits_a_colour_are_kept(tmp_path, suffix):
    pixels, path = np.random.default_rng(0).integers(0, 4096, (9, 11, 3), np.uint16), tmp_path / f"c{suffix}"
    if suffix == ".png":
        with_pypng(path, pixels, greyscale=False, bitdepth=16)
    elif suffix == ".tif":
        tifffile.imwrite(path, np.moveaxis(pixels, -1, 0), photometric="rgb", planarconfig="separate", metadata=None)
    else:
        path.write_bytes(imagecodecs.jpeg2k_encode(pixels, reversible=True))
    np.testing.assert_array_equal(read_volume(path).voxels, pixels)


def test_a_pgm_keeps_its_own_samples(tmp_path):
    samples = np.arange(0, 4080, 34, dtype=">u2").reshape(10, 12)
    (tmp_path / "c.pgm").write_bytes(b"P5 12 10 4095\n" + samples.tobytes())
    np.testing.assert_array_equal(read_volume(tmp_path / "c.pgm").voxels, samples)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_pillow_turns_it(tmp_path, orientation):
    pixels, path = np.arange(35, dtype=np.uint8).reshape(5, 7), tmp_path / "c.tif"
    tifffile.imwrite(path, pixels, metadata=None, extratags=[(274, "H", 1, orientation)])
    turns = {
        2: "FLIP_LEFT_RIGHT",
        3: "ROTATE_180",
        4: "FLIP_TOP_BOTTOM",
        5: "TRANSPOSE",
        6: "ROTATE_270",
        7: "TRANSVERSE",
        8: "ROTATE_90",
    }
    expected = Image.fromarray(pixels).transpose(Image.Transpose[turns[orientation]]) if orientation > 1 else pixels
    np.testing.assert_array_equal(read_volume(path).voxels, np.asarray(expected))


def test_white_is_zero_is_undone_for_an_image_and_read_as_meant_for_a_mask(tmp_path):
    mask = square(label=255)
    for name, stored in (("inverted", 255 - mask), ("ink", mask)):
        tifffile.imwrite(tmp_path / f"{name}.tif", stored, photometric="miniswhite")
        np.testing.assert_array_equal(read_volume(tmp_path / f"{name}.tif").voxels, 255 - stored)
        np.testing.assert_array_equal(read_label_map(tmp_path / f"{name}.tif").voxels, mask)
        assert read_label_map(tmp_path / f"{name}.tif").assumptions
    large = np.pad(np.full((8, 10), 255, np.uint8), [(0, 2), (0, 0)])
    tifffile.imwrite(tmp_path / "large.tif", large, photometric="miniswhite")
    with pytest.raises(InputError, match="either could be the structure"):
        read_label_map(tmp_path / "large.tif")
    tifffile.imwrite(tmp_path / "labels.tif", large // 255, photometric="miniswhite")
    np.testing.assert_array_equal(read_label_map(tmp_path / "labels.tif").voxels, large // 255)


def test_the_background_is_found_however_it_is_drawn(tmp_path):
    small, large = square() > 0, np.pad(np.ones((8, 10), bool), [(0, 2), (0, 0)])

    def red(mask, background):
        return Image.fromarray(np.where(mask[..., None], [255, 0, 0], [background] * 3).astype(np.uint8))

    drawn = [
        (large, red(large, 0).quantize(2), {}),
        (small, red(small, 255).convert("P"), {}),
        (small, Image.fromarray(np.where(small, 1, 255).astype(np.uint8)), {"transparency": 255}),
        (np.zeros((4, 4), bool), Image.new("RGBA", (4, 4), (255, 255, 255, 0)), {}),
    ]
    for expected, picture, options in drawn:
        picture.save(tmp_path / "mask.png", **options)
        np.testing.assert_array_equal(read_label_map(tmp_path / "mask.png").voxels > 0, expected)


def test_labels_that_can_be_matched_in_two_ways_are_never_matched_in_silence(tmp_path):
    labels = np.array([[0, 1, 2]], np.uint8)

    def mask(*meanings):
        return Volume(tmp_path, labels, meanings=dict(enumerate(meanings, 1)))

    with pytest.raises(InputError, match="partly other colours"):
        numbered_alike(mask("#ff0000", "#00ff00"), mask("#00ff00", "#0000ff"), None)
    _, _, remarks = numbered_alike(mask("liver", "gut"), mask("spleen", "gut"), None)
    assert "no segment named 'spleen'" in str(remarks.warnings[0])
    nested, _, _ = numbered_alike(mask("tumor", "kidney"), mask(), {"kidney": [1, 2], "tumor": [2]})
    assert nested.voxels.tolist() == [[0, 2, 1]]


def test_a_segment_name_that_starts_with_a_hash_is_no_colour(tmp_path):
    def mask(*names):
        return Volume(tmp_path, np.array([[0, 1, 2]], np.uint8), meanings=dict(enumerate(names, 1)))

    # Taken for a palette, the reference was not matched by name to a file with any ordinary name.
    _, prediction, _ = numbered_alike(mask("#1 liver", "#2 spleen"), mask("#2 spleen", "#1 liver", "gut"), None)
    assert prediction.voxels.tolist() == [[0, 2, 1]]
    _, _, numbering = numbered_alike(mask("#1 liver", "#2 spleen"), mask("#1 liver", "#3 gut"), None)
    assert [warning.code for warning in numbering.warnings] == ["SEGMENT_NOT_IN_REFERENCE"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("p1_liver p1_spleen p2_liver p2_spleen", True),
        ("kidney_left kidney_right", True),
        ("lesion_a lesion_b lesion_c", False),
        ("p1_left_eye p1_right_eye p2_left_eye p2_right_eye", False),
    ],
)
def test_files_of_structures_are_told_from_files_of_cases(tmp_path, names, expected):
    assert are_structures([tmp_path / f"{name}.png" for name in names.split()]) == expected


def test_float_tiffs_can_be_audited_for_copies(study):
    cases, predictions = external_tables([0, 1, 0, 1], score=[0.1, 0.9, 0.2, 0.8])
    cases = cases.assign(split=["train", "train", "test", "test"])
    for number, name in enumerate(cases.case_id):
        scans.save(study.folder / "images" / f"{name}.tif", np.random.default_rng(number % 3).random((8, 8)))
    assert "DUPLICATE_IMAGES" in [
        claim["verdict"] for claim in study.write(cases, predictions, images="images").audit()["claims"]
    ]


class TestColoursAndNames:
    labels = square() + square(start=20, stop=26, label=2)

    def write(self, study, references, predictions, suffix=".png", **settings):
        for folder, pictures in (("ref", references), ("pred", predictions)):
            (study.folder / folder).mkdir(exist_ok=True)
            for number, picture in enumerate(pictures):
                picture.save(study.folder / folder / f"c{number}{suffix}")
        return scans.write(study, **settings)

    def reordered(self, labels, order):
        """The same colours, with `order[i]` as the index of label i."""
        return paletted(np.array(order, np.uint8)[labels], COLOURS[np.argsort(order)])

    @pytest.mark.parametrize("order", [(2, 1, 0, 3), (0, 2, 1, 3), (3, 0, 1, 2)])
    @pytest.mark.parametrize("suffix", [".png", ".gif", ".tif"])
    def test_the_same_colours_match_under_other_indices(self, study, order, suffix):
        found = per_case(self.write(study, [paletted(self.labels)], [self.reordered(self.labels, order)], suffix))
        assert dict(zip(found.target, found.dice, strict=True)) == {"1": 1, "2": 1}

    def test_the_same_indices_match_under_other_colours(self, study):
        other = paletted(self.labels, COLOURS // 2)
        assert per_case(self.write(study, [paletted(self.labels)], [other])).dice.tolist() == [1, 1]

    def test_a_colour_that_the_reference_lacks_is_no_hit(self, study):
        red, green = (Image.fromarray(COLOURS[square() * label]).quantize() for label in (1, 2))
        assert per_case(self.write(study, [red], [green])).dice.tolist() == [0, 0]

    def test_references_whose_palettes_disagree_are_refused(self, study):
        pictures = [paletted(self.labels), self.reordered(self.labels, (0, 2, 1, 3))]
        assert "palettes" in self.write(study, pictures, pictures).refusal()

    @pytest.mark.parametrize("mode", ["web", "adaptive", "red", "transparent", "16 bits"])
    def test_one_structure_matches_a_plain_mask_however_it_is_stored(self, study, mode):
        white = Image.fromarray(square(label=255))
        picture = {
            "web": white.convert("RGB").convert("P"),
            "adaptive": white.convert("RGB").quantize(),
            "red": Image.fromarray(COLOURS[square()]).convert("P"),
            "transparent": Image.merge("LA", [Image.new("L", white.size, 255), white]),
            "16 bits": Image.fromarray(square().astype(np.uint16) * 65535),
        }[mode]
        assert one_case(self.write(study, [white], [picture])).dice == 1

    def test_labels_behind_a_grey_palette_or_in_two_bits_match_plain_ones(self, study):
        greys = paletted(self.labels, np.repeat([[0], [100], [200]], 3, axis=1))
        assert per_case(self.write(study, [Image.fromarray(self.labels)], [greys])).dice.tolist() == [1, 1]
        with_pypng(study.folder / "pred" / "c0.png", self.labels, greyscale=True, bitdepth=2)
        assert per_case(study).dice.tolist() == [1, 1]

    def slicer(self, path, names, layers=False):
        """A liver and a spleen, numbered in the order of `names`."""
        organs = {"liver": square((9, 10, 11), 1, 4), "spleen": square((9, 10, 11), 5, 8)}
        header = {"space": "LPS", "space directions": np.eye(3), "space origin": np.zeros(3)}
        for number, name in enumerate(names):
            segment = {"Name": name.capitalize(), "Layer": number * layers, "LabelValue": 1 if layers else number + 1}
            header |= {f"Segment{number}_{key}": str(value) for key, value in segment.items()}
        voxels = sum(organs[name] * np.uint8(number) for number, name in enumerate(names, 1))
        if layers:
            voxels = np.stack([organs[name] for name in names])
            header |= {
                "space directions": np.vstack([np.full(3, np.nan), np.eye(3)]),
                "kinds": ["list", *["domain"] * 3],
            }
        path.parent.mkdir(exist_ok=True)
        nrrd.write(str(path), voxels, header)

    @pytest.mark.parametrize("layers", [False, True])
    def test_slicers_segments_are_matched_by_name(self, study, layers):
        self.slicer(study.folder / "ref" / "c0.seg.nrrd", ["liver", "spleen"])
        self.slicer(study.folder / "pred" / "c0.seg.nrrd", ["spleen", "liver"], layers)
        assert per_case(scans.write(study)).dice.tolist() == [1, 1]

        self.slicer(study.folder / "ref" / "c1.seg.nrrd", ["spleen"])
        scans.save(study.folder / "pred" / "c1.nii.gz", square((9, 10, 11), 5, 8, 2), affine=np.diag([-1, -1, 1, 1]))
        assert "different numbers" in study.refusal()
        found = per_case(scans.write(study, structures={1: "liver", 2: "spleen"})).dropna(subset="dice")
        assert list(zip(found.target, found.dice, strict=True)) == [("liver", 1), ("spleen", 1), ("spleen", 1)]


class TestGeometry:
    mask, flip = square((10, 10, 10), 1, 4) | np.roll(square((10, 10, 10), 1, 3), 5, 2), np.diag([-1.0, 1, 1, 1])

    def nifti(self, study, folder, voxels, sform=None, qform=None):
        image = nibabel.Nifti1Image(voxels, None)
        image.set_sform(sform, code=0 if sform is None else 2)
        image.set_qform(qform, code=0 if qform is None else 1)
        (study.folder / folder).mkdir(exist_ok=True)
        nibabel.save(image, path := study.folder / folder / "c0.nii.gz")
        return path

    @pytest.mark.parametrize("suffix", [".nii.gz", ".mha"])
    def test_a_copy_through_itk_of_a_file_with_two_affines_is_the_same_mask(self, study, suffix):
        sform = nibabel.affines.from_matvec(self.flip[:3, :3], [9, 0, 0])
        source = self.nifti(study, "ref", self.mask, sform, np.eye(4))
        (study.folder / "pred").mkdir()
        sitk.WriteImage(sitk.ReadImage(str(source)), str(study.folder / "pred" / f"c0{suffix}"))
        assert one_case(scans.write(study)).dice == 1 and "(the qform and the sform) disagree" in shown(study)

    def test_a_copy_that_nibabel_reoriented_by_the_sform_is_the_same_mask(self, study):
        sform = nibabel.affines.from_matvec(self.flip[:3, :3], [9, 0, 0])
        source = self.nifti(study, "ref", self.mask, sform, np.eye(4))
        (study.folder / "pred").mkdir()
        nibabel.save(nibabel.as_closest_canonical(nibabel.load(source)), study.folder / "pred" / "c0.nii.gz")
        assert one_case(scans.write(study)).dice == 1

    @pytest.mark.parametrize("suffix", [".mha", ".nrrd"])
    def test_a_cube_without_an_affine_is_not_transposed(self, study, suffix):
        source = self.nifti(study, "ref", self.mask)
        (study.folder / "pred").mkdir()
        sitk.WriteImage(sitk.ReadImage(str(source)), str(study.folder / "pred" / f"c0{suffix}"))
        assert one_case(scans.write(study)).dice == 1

    def test_a_qfac_of_zero_is_one(self, tmp_path):
        image = nibabel.Nifti1Image(self.mask, None)
        image.set_qform(np.diag([1, 2, 3, 1]), code=1)
        content = bytearray(image.to_bytes())
        content[76:80] = bytes(4)  # pixdim[0]
        (tmp_path / "c.nii").write_bytes(content)
        np.testing.assert_allclose(read_volume(tmp_path / "c.nii").steps, np.diag([1, 2, 3]))

    @pytest.mark.parametrize("slices_apart", [False, True])
    def test_a_gantry_tilt_is_measured_in_space(self, study, slices_apart):
        affine = np.diag([1.0, 1, 2, 1])
        affine[1, 2] = 2 * np.tan(np.radians(25))
        masks = self.mask, np.roll(self.mask, (1, 2), (1, 2))
        for folder, mask in zip(("ref", "pred"), masks, strict=True):
            image = nibabel.Nifti1Image(mask, affine)
            if slices_apart:
                image.header.set_zooms((1, 1, 2))
            (study.folder / folder).mkdir()
            nibabel.save(image, study.folder / folder / "c0.nii")
        distances = cdist(*(nibabel.affines.apply_affine(affine, np.argwhere(mask)) for mask in masks))
        row = one_case(scans.write(study))
        assert row.hausdorff == pytest.approx(max(distances.min(axis=0).max(), distances.min(axis=1).max()), rel=1e-6)
        assert row.reference_volume == pytest.approx(self.mask.sum() * 2 / 1000, rel=1e-6)

    @pytest.mark.parametrize("n_axes", [2, 3])
    def test_surface_elements_do_not_depend_on_a_rotation_of_space(self, n_axes):
        rng, spacing = np.random.default_rng(0), (0.7, 1.3, 3.0)[:n_axes]
        masks = [scans.blobs(rng, (12,) * n_axes) for _ in range(2)]
        turned = np.diag(spacing) @ Rotation.from_rotvec([0.3, 0.5, 0.7]).as_matrix()[:n_axes]
        plain, by_steps = (MaskPair(*masks, spacing, steps).boundary([1], "area", 1) for steps in (None, turned))
        assert by_steps == pytest.approx(plain)

    @pytest.mark.parametrize(
        ("header", "spacing"),
        [
            ({}, None),
            ({"spacings": [2, 3, 4]}, (2, 3, 4)),
            ({"spacings": [50] * 3, "units": ["microns"] * 3}, (0.05,) * 3),
        ],
    )
    def test_a_nrrd_has_the_spacing_that_it_states_and_no_other(self, tmp_path, header, spacing):
        nrrd.write(str(tmp_path / "c.nrrd"), self.mask, header)
        assert read_volume(tmp_path / "c.nrrd").spacing == (spacing and pytest.approx(spacing))

    @pytest.mark.parametrize(
        ("line", "spacing"), [(b"", None), (b"DistanceUnits = um\nElementSpacing = 2 3 4\n", (0.002, 0.003, 0.004))]
    )
    def test_so_has_a_metaimage(self, tmp_path, line, spacing):
        header = b"NDims = 3\nDimSize = 10 10 10\n" + line + b"ElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
        (tmp_path / "c.mha").write_bytes(header + self.mask.tobytes())
        assert read_volume(tmp_path / "c.mha").spacing == (spacing and pytest.approx(spacing))

    def test_a_small_gap_between_grids_is_measured_and_can_be_allowed(self, study):
        tilted = np.eye(4)
        tilted[0, 1] = 0.02
        self.nifti(study, "ref", self.mask, np.eye(4))
        self.nifti(study, "pred", self.mask, tilted)
        message = scans.write(study).refusal()
        assert "0.18 mm" in message and "`grid_tolerance_mm`" in message
        assert scans.write(study, grid_tolerance_mm=0.17).refusal()
        assert one_case(scans.write(study, grid_tolerance_mm=0.19)).dice == 1


class TestFolders:
    @pytest.mark.parametrize("patients", [["s0001/segmentations"], ["s1", "s2"], ["."]])
    def test_a_file_a_structure_is_not_a_file_a_case(self, study, patients):
        for folder in ("ref", "pred"):
            for patient in patients:
                for name in ("liver", "kidney_left", "rib_left_1"):
                    scans.save(study.folder / folder / patient / f"{name}.nii.gz", square((4, 5, 6), 1, 3))
        if patients == ["."]:
            assert "one file per structure" in scans.write(study).refusal()
        else:
            rows = per_case(scans.write(study))
            assert set(rows.case_id) == {patient.partition("/")[0] for patient in patients}
            assert set(rows.target) == {"liver", "kidney_left", "rib_left_1"} and (rows.dice == 1).all()

    def test_cases_may_be_named_for_their_organ(self, study):
        for folder in ("ref", "pred"):
            for name in ("liver_0", "liver_1", "lung_2"):
                scans.save(study.folder / folder / f"{name}.npy", square())
        assert len(per_case(scans.write(study))) == 3

    @pytest.mark.parametrize("folder", ["ref", "pred"])
    def test_a_file_that_is_not_read_is_named(self, study, capsys, folder):
        scans.write(study, [square()], [square()], ".mhd")
        (study.folder / folder / "MRN7731.vtk").write_bytes(b"# vtk")
        text = shown(study)
        assert "1 file was not read: '.vtk'" in text.partition("\n## ")[0] and "MRN7731" not in text + study.report()
        assert main(["check", str(study.config)]) == 0 and f"{folder}/MRN7731.vtk" in capsys.readouterr().out
        assert "MRN7731.vtk" in shown(scans.write(study, show_ids=True))

    def test_a_deployment_claim_on_masks_is_told_a_remedy_that_works(self, study):
        design = {"tier": "silent", "claim": "deployment"}
        text = shown(scans.write(study, [square()], [square()], design=design))
        assert "classifiers only" in text and "Add conformal" not in text
        waivers = {"POINT_PREDICTION_NO_UNCERTAINTY": "Voxel entropy of five folds."}
        assert "**Passed only by exception.**" in shown(scans.write(study, design=design, waivers=waivers))
