"""Resamples a label map by nearest neighbour."""

from dataclasses import replace

import numpy as np

from medassay.formats.grids import with_axes_of
from medassay.formats.lattices import corners_of, extent_on, index_of, labelled_box, labelled_part, position_of, whole
from medassay.formats.volume import Array, Volume
from medassay.limits import require_within


def resampled(reference: Volume, prediction: Volume) -> tuple[Array, Array]:
    """Gives each voxel of the reference's lattice the label of the predicted voxel in which its centre lies.

    Returns:
        The index on the reference's grid at which the labelled part begins, and that part.
    """
    from scipy import ndimage

    _require_same_place(reference, prediction)
    # With the axes in one order, a centre that lies between two voxels goes the same way however the file is stored.
    prediction = with_axes_of(reference, prediction)
    assert reference.steps is not None and prediction.steps is not None
    box = labelled_box(prediction.voxels)
    if box is None:
        return labelled_part(prediction.voxels, np.zeros(len(reference.shape), int))
    low, high = extent_on(reference, prediction, box)
    first, last = np.floor(low).astype(int), np.ceil(high).astype(int)
    require_within("voxels", np.prod(last - first + 1, dtype=float), prediction.path, is_case_file=True)
    sampled = ndimage.affine_transform(
        prediction.voxels,
        (reference.steps @ np.linalg.pinv(prediction.steps)).T,
        offset=index_of(prediction, position_of(reference, first)) + 1e-6,  # so that halves round up
        output_shape=tuple(last - first + 1),
        order=0,
        mode="grid-constant",
    )
    return labelled_part(sampled, first)


def stretched(reference: Volume, prediction: Volume) -> Volume:
    """Resizes a 2D mask to the reference's shape, as a model's output of a fixed size is resized to its input."""
    rows, columns = (
        ((np.arange(length) + 0.5) * own_length / length).astype(int)
        for length, own_length in zip(reference.shape, prediction.shape, strict=True)
    )
    return replace(prediction, voxels=prediction.voxels[np.ix_(rows, columns)], spacing=reference.spacing)


def _require_same_place(reference: Volume, prediction: Volume) -> None:
    """Resampling a mask of another scan, or one with a wrong header, would give a Dice of 0 and no message."""
    if reference.frame_of_reference and reference.frame_of_reference == prediction.frame_of_reference:
        return
    low, high = extent_on(reference, prediction, whole(prediction))
    shares_space = bool(((high > 0) & (low <= np.array(reference.shape) - 1)).all())
    if len(reference.shape) == 2:  # two slices must also lie in one plane
        corners = position_of(prediction, corners_of(whole(prediction)))
        off_plane = corners - position_of(reference, index_of(reference, corners))
        shares_space &= bool(np.linalg.norm(off_plane, axis=1).max() <= max(reference.spacing or [1]))
    if not shares_space:
        cause = "by their headers, the prediction and the reference show different places, so it cannot be resampled"
        remedy = "Check that both are of the same scan, and that the prediction was saved with the scan's position."
        raise prediction.refuse(cause, remedy, code="GRID_MISMATCH")
