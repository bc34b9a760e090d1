"""Ordinary masks on which other tools give a plausible wrong number."""

import nibabel
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from scans import blobs, one_case, per_case, save, shown, square, write

SOLID = square((9, 12, 7), 2, 6)
SOLID[6, 2:9, 3] = 1  # so that no flip or swap of axes leaves it as it is


@pytest.mark.parametrize(("surface", "hd95"), [("border", 14.1), ("pooled", 0), ("area", 15)])
def test_a_small_island_depends_on_the_convention(study, surface, hd95):
    prediction = square()
    prediction[2, 25:28] = 1
    assert one_case(write(study, [square()], [prediction], surface=surface)).hd95 == pytest.approx(hd95)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd", ".mha", ".mhd", ".npy", ".png", ".tif"])
@pytest.mark.parametrize(("spacing", "hd95"), [((5, 1), 5), ((1, 5), 1)])
def test_spacing_belongs_to_its_axis(study, suffix, spacing, hd95):
    stated = list(spacing) if suffix in (".npy", ".png", ".tif") else None
    assert one_case(write(study, [square()], [np.roll(square(), 1, 0)], suffix, spacing, spacing=stated)).hd95 == hd95


@pytest.mark.parametrize("surface", ["border", "area"])
def test_a_float32_spacing_is_within_an_equal_tolerance(study, surface):
    write(study, [square()], [np.roll(square(), 1, 0)], ".nii", (0.8, 0.8), nsd_tolerance_mm=0.8, surface=surface)
    assert one_case(study).nsd == 1


@pytest.mark.parametrize(
    "orientation", [[[0, -1], [1, 1], [2, 1]], [[2, -1], [0, 1], [1, -1]], [[1, 1], [0, 1], [2, 1]]]
)
def test_flipped_and_reordered_axes_with_the_affine_to_match(study, orientation):
    turn = np.eye(4)
    turn[:2, :2], turn[:3, 3] = [[0.96, -0.28], [0.28, 0.96]], (-100, 20, 7)
    path = save(study.folder / "ref/c0.nii.gz", SOLID, affine=turn @ np.diag([0.7, 1.1, 3, 1]))
    (study.folder / "pred").mkdir()
    nibabel.save(nibabel.load(path).as_reoriented(np.array(orientation)), study.folder / "pred/c0.nii.gz")
    found = one_case(write(study))
    assert (found.dice, found.hausdorff) == (1, 0)
    assert found.reference_volume == pytest.approx(SOLID.sum() * 0.7 * 1.1 * 3 / 1000)


@pytest.mark.parametrize("suffix", [".nrrd", ".mha"])
def test_nifti_and_itk_formats_share_a_grid(study, suffix):
    save(study.folder / "ref/c0.nii", SOLID, (0.7, 1.1, 3))
    save(study.folder / f"pred/c0{suffix}", SOLID, (0.7, 1.1, 3))
    assert one_case(write(study)).dice == 1


@pytest.mark.parametrize(
    ("suffix", "array", "order"),
    [(".nii", SOLID, "nibabel"), (".nii", SOLID.T, "SimpleITK"), (".mha", SOLID.T, "SimpleITK")],
)
def test_a_bare_array_beside_a_header_is_read_with_a_warning(study, suffix, array, order):
    save(study.folder / f"ref/c0{suffix}", SOLID, (0.7, 1.1, 3))
    assert one_case(write(study, [], [array])).dice == 1
    assert f"assumed to be in {order}" in shown(study)


@pytest.mark.parametrize(
    ("entry", "change", "words"),
    [
        ((0, 3), 0.0006, ""),
        ((0, 3), 0.5, "0.5 mm off"),
        ((1, 1), 0.1, "the spacing is"),
        ((0, 1), 0.05, "other directions"),
    ],
)
def test_only_rounding_may_move_a_grid(study, entry, change, words):
    affine = np.eye(4)
    affine[entry] += change
    save(study.folder / "pred/c0.nii", SOLID, affine=affine)
    write(study, [SOLID], [], ".nii")
    assert words in study.refusal() if words else one_case(study).dice == 1


@pytest.mark.parametrize("suffix", [".npy", ".nii"])
@pytest.mark.parametrize("shape", [(32, 31), (32, 32, 2), (1, 32)])
def test_another_shape_is_refused_and_never_broadcast(study, suffix, shape):
    assert "the shape is" in write(study, [square()], [np.ones(shape, np.uint8)], suffix).refusal()


@pytest.mark.parametrize("suffix", [".npy", ".nii"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, np.int64, ">i2"])
def test_a_flat_axis_and_whole_floats_are_read_as_meant(study, suffix, dtype):
    truth, prediction = square((4, 4), 0, 2), square((4, 4), 0, 3)
    found = one_case(write(study, [truth[..., None]], [prediction.astype(dtype)], suffix))
    assert (found.dice, found.hausdorff) == pytest.approx((8 / 13, 2**0.5))


@pytest.mark.parametrize("structures", [None, {1: "lesion"}, {255: "lesion"}])
@pytest.mark.parametrize("mode", ["L", "1", "RGB", "RGBA", "P", "I;16"])
def test_a_white_mask_is_the_structure(study, mode, structures):
    (study.folder / "pred").mkdir()
    Image.fromarray(square(label=255)).convert(mode).save(study.folder / "pred/c0.png")
    found = one_case(write(study, [square()], [], ".png", structures=structures))
    assert (found.dice, found.target) == (1, "lesion" if structures else "1")


def test_white_stays_one_class_among_greys(study):
    greys = square(label=255) + square(start=15, stop=20, label=128)
    found = per_case(write(study, [greys, square(label=255)], [greys, square(label=255)], ".png"))
    assert found[["target", "empty"]].fillna("").to_numpy().tolist() == [
        ["128", ""],
        ["255", ""],
        ["128", "both"],
        ["255", ""],
    ]


def test_a_colour_palette_holds_labels_and_colours_must_be_named(study):
    picture = Image.fromarray(square(label=2))
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    write(study, [square(label=2)], [square()], ".png")
    picture.save(study.folder / "pred/c0.png")
    assert one_case(study).dice == 1
    picture.convert("RGB").save(study.folder / "pred/c0.png")
    assert "Name the reference's labels in the assessment's `structures`" in study.refusal()
    assert one_case(write(study, structures={"a": 2}, model={"structures": {"a": "#008000"}})).dice == 1


@pytest.mark.parametrize(
    ("suffix", "scale", "model"), [(".nii.gz", None, {}), (".png", 255, {}), (".npy", None, {"scores": "logit"})]
)
def test_a_probability_map_needs_a_threshold(study, suffix, scale, model):
    smooth = ndimage.gaussian_filter(square().astype(float), 1.5).clip(1e-6, 1 - 1e-6)
    saved = (smooth * scale).round().astype(np.uint8) if scale else np.log(smooth / (1 - smooth)) if model else smooth
    assert "set `threshold`" in write(study, [square()], [saved], suffix).refusal()
    assert one_case(write(study, threshold=0.4, model=model)).predicted_volume == np.sum(smooth >= 0.4)
    if model:
        assert "scores: logit" in write(study, threshold=0.4).refusal()


@pytest.mark.parametrize(("suffix", "axis"), [(".npy", 0), (".npy", -1), (".nii.gz", -1)])
@pytest.mark.parametrize("shape", [(9, 8), (9, 8, 7)])
def test_one_hot_channels_are_no_axis_of_space(study, suffix, axis, shape):
    labels = blobs(np.random.default_rng(0), shape, 2)
    one_hot = np.moveaxis(np.eye(3, dtype=np.float32)[labels], -1, axis)
    one_hot = one_hot[:, :, None] if suffix == ".nii.gz" and len(shape) == 2 else one_hot
    assert per_case(write(study, [labels], [one_hot], suffix)).dice.tolist() == [1, 1]


def test_swapped_labels_are_scored_as_they_stand_and_named(study):
    truth = square() + square(start=15, stop=25, label=2) + square(start=27, stop=30, label=3)
    write(study, [truth] * 3, [np.array([0, 2, 1, 3], np.uint8)[truth]] * 3, structures={1: "left", 2: "right", 3: "x"})
    assert study.measure().estimate.xs("dice", level="metric").droplevel([0, 1])[["left", "right", "x"]].tolist() == [
        0,
        0,
        1,
    ]
    assert "Labels 1 (left) and 2 (right) look swapped in 3 of 3 cases" in shown(study).partition("## Headline")[0]
    assert "Label 1 is predicted as 2" in shown(write(study, [square()] * 3, [square(label=2)] * 3))


def test_nifti_units_scaling_and_a_spacing_stated_twice(study):
    def rewrite(affine, zooms, unit):
        for folder, mask in (("ref", square()), ("pred", np.roll(square(), 1, 0))):
            image = nibabel.Nifti1Image(mask.astype(float), affine, dtype=np.int16)  # which nibabel scales to fit
            image.header.set_zooms(zooms)
            image.header.set_xyzt_units(unit)
            nibabel.save(image, study.folder / folder / "c0.nii")

    write(study, [square()], [square()], ".nii")
    for header in ((np.diag([2000, 500, 1, 1]), (2000, 500), "micron"), (np.eye(4), (2, 0.5), "mm")):
        rewrite(*header)
        assert one_case(study).hd95 == 2
    rewrite(np.diag([3, 3, 1, 1]), (2, 0.5), "mm")
    assert "but its affine gives" in study.refusal()


@pytest.mark.parametrize("suffix", [".nii.gz", ".nii", ".nrrd", ".mha", ".npy", ".npz", ".png", ".tif"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.9])
def test_a_file_that_is_cut_short_is_named(study, suffix, share):
    mask = blobs(np.random.default_rng(0), (60, 70), 3)
    write(study, [mask] * 3, [mask] * 3, suffix)
    for path in (study.folder / "pred" / f"{name}{suffix}" for name in ("c1", "c2")):
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    (problem,) = study.assess(with_report=True)
    assert (problem.where, problem.ids) == ("2 files", f"'c1{suffix}', 'c2{suffix}'")
    assert "cut short" in study.report()
    assert "c1" not in study.report("results.md").partition("## Input files and software versions")[0]


def test_jpeg_nan_and_pickles_are_refused(study):
    write(study, [square()] * 3, [np.full((32, 32), np.nan), np.array([{}])])
    save(study.folder / "pred/c2.jpg", square(label=255))
    assert all(words in study.refusal() for words in ("holds NaN", "pickled", "JPEG compression changes"))


def test_white_is_not_taken_for_the_structure_where_it_is_another_class(study):
    organ = square(label=255)
    both = np.where(square(start=4, stop=6), 128, organ).astype(np.uint8)
    assert (
        "a different class" in write(study, [both, organ], [organ, organ], ".png", structures={128: "tumour"}).refusal()
    )


def test_a_bare_array_with_a_short_axis_could_hold_channels(study):
    channels = np.stack([square(), square(stop=8), square(stop=5)])
    assert "2D mask with channels" in write(study, [channels], [channels]).refusal()
    assert one_case(write(study, spacing=[5, 1, 1])).dice == 1


@pytest.mark.parametrize(("dtype", "faint"), [(np.uint8, 1), (np.uint16, 200)])
def test_a_pictures_probabilities_run_to_its_bit_depth(study, dtype, faint):
    maps = [square().astype(dtype) * level for level in (np.iinfo(dtype).max, faint)]
    assert per_case(write(study, [square()] * 2, maps, ".png", threshold=0.5)).dice.tolist() == [1, 0]


def test_a_softmax_of_two_channels_is_cut_at_the_threshold(study):
    write(study, [square((8, 8, 8), 2, 5)], suffix=".nii.gz", threshold=0.6)
    chance = 0.55 + 0.1 * square((8, 8, 8), 2, 5)
    save(study.folder / "pred" / "c0.nii.gz", np.stack([1 - chance, chance], axis=-1))
    assert one_case(study).dice == 1


def test_nnunets_postprocessed_masks_are_another_model_and_the_reference_is_none(study):
    write(study, [square()], [square()])
    save(study.folder / "pred" / "postprocessed" / "c0.npy", square(label=0))
    assert one_case(study).dice == 1
    assert one_case(write(study, model={"predictions": "pred/postprocessed"})).dice == 0
    assert "both the reference and" in write(study, model={"predictions": "ref"}).refusal()
