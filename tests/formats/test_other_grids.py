"""A prediction that is cropped, padded or on a grid of its own."""

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from scipy.spatial.transform import Rotation

from medassay.errors import InputError
from medassay.formats.label_maps import read_label_map
from medassay.formats.other_grids import on_one_grid
from scans import blobs, one_case, save, shown, square, write

SHAPE = (20, 18, 16)


def affine_of(spacing, origin, degrees=(0, 0, 0)):
    rotation = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return nibabel.affines.from_matvec(rotation * spacing, origin)


AFFINE = affine_of((0.7, 0.9, 2.5), (-30, 12, 100), (5, 10, 15))


def moved_to(start):
    return AFFINE @ nibabel.affines.from_matvec(np.eye(3), start)


def volume(tmp_path, name, voxels, affine):
    return read_label_map(save(tmp_path / f"{name}.nii.gz", voxels, affine=affine))


def codes(remarks):
    return [remark.code for remark in remarks]


@pytest.mark.parametrize("seed", range(8))
def test_a_crop_in_any_orientation_goes_back_to_its_place(tmp_path, seed):
    rng = np.random.default_rng(seed)
    labels, start = blobs(rng, SHAPE, 2), rng.integers(1, 6, 3)
    box = tuple(map(slice, start, start + rng.integers(3, 10, 3)))
    crop = nibabel.Nifti1Image(labels[box], moved_to(start))
    crop = crop.as_reoriented(np.c_[rng.permutation(3), rng.choice([-1, 1], 3)])
    reference = volume(tmp_path, "whole", labels, AFFINE)
    prediction = volume(tmp_path, "crop", np.asarray(crop.dataobj), crop.affine)
    placed = on_one_grid(reference, prediction, None, resample=False)
    expected = np.zeros_like(labels)
    expected[box] = labels[box]
    assert np.array_equal(placed.prediction.voxels, expected)
    assert codes(placed.notes) == ["CROPPED"] and not placed.warnings


def test_voxels_beyond_the_reference_count_as_false(study):
    truth = square(SHAPE)
    predicted = np.pad(truth, 3)
    save(study.folder / "ref/c0.nii.gz", truth, affine=AFFINE)
    save(study.folder / "pred/c0.nii.gz", predicted, affine=moved_to((-3, -3, -3)))
    assert one_case(write(study)).dice == 1
    predicted[:2, :10, :10] = 1
    save(study.folder / "pred/c0.nii.gz", predicted, affine=moved_to((-3, -3, -3)))
    assert one_case(study).dice == pytest.approx(2000 / 2200)
    assert "outside the volume that the reference covers" in shown(study).partition("\n## ")[0]


@pytest.mark.parametrize(
    ("shape", "affine"),
    [(SHAPE, moved_to((2, 0, 0))), ((10, 10, 10), moved_to((2.5, 0, 0))), (SHAPE[::-1], AFFINE)],
    ids=["shifted", "off the lattice", "transposed under the same header"],
)
def test_what_is_no_crop_is_refused(tmp_path, shape, affine):
    reference, prediction = volume(tmp_path, "a", square(SHAPE), AFFINE), volume(tmp_path, "b", square(shape), affine)
    with pytest.raises(InputError) as refusal:
        on_one_grid(reference, prediction, None, resample=False)
    assert "`resample: nearest`" in refusal.value.problems[0].remedy


def test_a_smaller_array_under_the_same_header_is_warned_of(tmp_path):
    reference, prediction = (
        volume(tmp_path, "a", square(SHAPE), AFFINE),
        volume(tmp_path, "b", square((14,) * 3), AFFINE),
    )
    assert codes(on_one_grid(reference, prediction, None, resample=False).warnings) == ["CROPPED_AT_SAME_CORNER"]


@pytest.mark.parametrize(
    ("reference_affine", "affine", "words"),
    [
        (np.eye(4), np.eye(4), "no position in space"),
        (AFFINE, np.eye(4), "no position in space"),
        (AFFINE, affine_of((1, 1, 2), (500, 0, 0)), "show different places"),
    ],
)
def test_a_mask_without_its_position_is_not_resampled(tmp_path, reference_affine, affine, words):
    reference = volume(tmp_path, "a", square(SHAPE), reference_affine)
    with pytest.raises(InputError) as refusal:
        on_one_grid(reference, volume(tmp_path, "b", square((14,) * 3), affine), None, resample=True)
    assert words in refusal.value.problems[0].describe()


@pytest.mark.parametrize("seed", range(8))
def test_resampling_agrees_with_simpleitk(tmp_path, seed):
    rng = np.random.default_rng(seed)
    affine = affine_of(rng.uniform(0.6, 3, 3), AFFINE[:3, 3] + rng.uniform(0, 4, 3), rng.uniform(-20, 20, 3))
    reference = volume(tmp_path, "a", np.ones(SHAPE, np.uint8), AFFINE)
    prediction = volume(tmp_path, "b", blobs(rng, (12, 13, 14), 3), affine)
    placed = on_one_grid(reference, prediction, None, resample=True)
    expected = sitk.Resample(
        sitk.ReadImage(prediction.path), sitk.ReadImage(reference.path), interpolator=sitk.sitkNearestNeighbor
    )
    on_the_original_grid = placed.prediction.voxels[placed.reference.voxels == 1].reshape(SHAPE)
    assert on_the_original_grid.any()
    assert np.mean(on_the_original_grid != sitk.GetArrayFromImage(expected).T) < 1e-3  # ties, in float32 headers
    size = np.count_nonzero(placed.prediction.voxels) * reference.voxel_size
    assert size == pytest.approx(np.count_nonzero(prediction.voxels) * prediction.voxel_size, rel=0.05)


def test_a_picture_of_another_size_is_stretched_only_if_asked(study):
    small = blobs(np.random.default_rng(0), (16, 16))
    large = np.asarray(Image.fromarray(small).resize((48, 80), Image.Resampling.NEAREST))
    assert "`resample: nearest`" in write(study, [large], [small], ".png").refusal()
    assert one_case(write(study, resample="nearest")).dice == 1
