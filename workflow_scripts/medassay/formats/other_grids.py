"""Brings a predicted mask onto its reference's grid where the two grids differ.

The voxels of a crop or a pad only need to be put in their place. Any other mask must be resampled, which the config has
to ask for. Either way no labelled voxel is cut off: where the prediction reaches beyond the reference's grid, that grid
is padded with background.
"""

from dataclasses import dataclass, replace

import numpy as np

from medassay.errors import InputError
from medassay.formats.grids import on_grid_of, require_same_frame
from medassay.formats.lattices import (
    Box,
    extent_on,
    have_positions,
    index_of,
    labelled_part,
    padded_to_hold,
    position_of,
    start_on_lattice,
    whole,
)
from medassay.formats.resampling import resampled, stretched
from medassay.formats.volume import Array, Volume
from medassay.notes import Note

RESAMPLED = Note("RESAMPLED", "the prediction was resampled to the reference's grid by nearest neighbour")
CROPPED = Note(
    "CROPPED",
    "the two masks cover different parts of the same voxel grid, and whatever lies outside a mask was taken as its "
    "background",
)
_SAME_CORNER = Note(
    "CROPPED_AT_SAME_CORNER",
    "the two masks have different shapes but the same origin, and were aligned at that corner, which is wrong if the "
    "prediction was cropped or resized without updating its header",
)
_STRETCHED = Note(
    "STRETCHED", "the files have no position in space, so the prediction was assumed to show the whole reference image"
)
_BEYOND_THE_REFERENCE = Note(
    "PREDICTED_BEYOND_REFERENCE",
    "the prediction marks voxels outside the volume that the reference covers, and these counted as false positives",
)
_MISMATCHES = ("SHAPE_MISMATCH", "GRID_MISMATCH")
_OFFER_RESAMPLING = "If the model works on a grid of its own, set `resample: nearest`."


@dataclass(frozen=True)
class OnOneGrid:
    """Two masks in which equal indices are the same location. The remarks complete the words "In 3 cases, ..."."""

    reference: Volume
    prediction: Volume
    notes: tuple[Note, ...] = ()
    warnings: tuple[Note, ...] = ()


def on_one_grid(reference: Volume, prediction: Volume, tolerance_mm: float | None, *, resample: bool) -> OnOneGrid:
    """Lays a prediction on its reference, or refuses it. `tolerance_mm` is that of `grids.on_grid_of`."""
    require_same_frame(reference, prediction)
    # These stay separate notes, since the Methods ask for them by their codes.
    assumptions = (*reference.assumptions, *prediction.assumptions)
    reference, prediction = replace(reference, assumptions=()), replace(prediction, assumptions=())
    try:
        aligned, assumption = on_grid_of(reference, prediction, tolerance_mm)
    except InputError as error:
        if error.problems[0].code not in _MISMATCHES:
            raise
        mismatch = error.problems[0]
    else:
        return OnOneGrid(reference, aligned, warnings=assumptions if assumption is None else (*assumptions, assumption))

    if have_positions(reference, prediction):
        if placed := _as_crop(reference, prediction, tolerance_mm):
            return replace(placed, warnings=(*assumptions, *placed.warnings))
        if resample:
            placed = _placed(reference, prediction, *resampled(reference, prediction))
            return replace(placed, notes=(RESAMPLED,), warnings=(*assumptions, *placed.warnings))
    elif reference.steps is None and prediction.steps is None and len(reference.shape) == len(prediction.shape) == 2:
        if resample:
            return OnOneGrid(reference, stretched(reference, prediction), (RESAMPLED,), (*assumptions, _STRETCHED))
    else:
        reason = " It cannot be resampled, because one of the files has no position in space." if resample else ""
        raise InputError(replace(mismatch, remedy=mismatch.remedy + reason))
    raise InputError(replace(mismatch, remedy=f"{mismatch.remedy} {_OFFER_RESAMPLING}"))


def laid_on(canvas: Volume, mask: Volume, tolerance_mm: float | None) -> tuple[Volume, Box, Array]:
    """Finds the place of one structure's mask among a case's others. It may be a crop, but is never resampled.

    Returns:
        The canvas, padded if the mask reaches beyond it; the mask's box in it; and the mask's voxels with its axes.
    """
    require_same_frame(canvas, mask)
    found = start_on_lattice(canvas, mask, tolerance_mm) if have_positions(canvas, mask) else None
    if found and (canvas.frame_of_reference or _is_crop_or_pad(canvas, *found)):
        aligned, start = found
    else:
        aligned, assumption = on_grid_of(canvas, mask, tolerance_mm)
        if assumption is not None and not canvas.assumptions:
            canvas = replace(canvas, assumptions=(assumption,))
        start = np.zeros(len(canvas.shape), int)
    return *padded_to_hold(canvas, start, aligned.shape), aligned.voxels


def _as_crop(reference: Volume, prediction: Volume, tolerance_mm: float | None) -> OnOneGrid | None:
    found = start_on_lattice(reference, prediction, tolerance_mm)
    if found is None:
        return None
    aligned, start = found
    is_dicom = bool(reference.frame_of_reference or prediction.frame_of_reference)
    if not _is_crop_or_pad(reference, aligned, start):
        return None
    placed = _placed(reference, aligned, *labelled_part(aligned.voxels, start))
    starts_at_same_corner = np.abs(index_of(reference, position_of(prediction, np.zeros_like(start)))).max() < 0.01
    warnings = (_SAME_CORNER,) if starts_at_same_corner and not is_dicom else ()
    return replace(placed, notes=(CROPPED,), warnings=(*warnings, *placed.warnings))


def _is_crop_or_pad(reference: Volume, prediction: Volume, start: Array) -> bool:
    """Along each axis, one grid must hold the other. A grid that is merely shifted more likely has a wrong origin."""
    if reference.frame_of_reference and reference.frame_of_reference == prediction.frame_of_reference:
        return True  # a SEG leaves out its empty slices, so two masks of one scan need not share any
    end, size = start + prediction.shape, np.array(reference.shape)
    one_holds_the_other = ((start >= 0) & (end <= size)) | ((start <= 0) & (end >= size))
    is_transposed = sorted(prediction.shape) == sorted(reference.shape)
    return bool(one_holds_the_other.all()) and not is_transposed


def _with_the_scans_slices(reference: Volume, prediction: Volume) -> Volume:
    """Gives a SEG the empty slices that it left out, where a prediction shows how far the scan reaches.

    The distance of a missed structure is the image's diagonal, which would otherwise be far too short.
    """
    if not reference.omits_empty_slices or prediction.omits_empty_slices:
        return reference
    first, last = (round(float(index[2])) for index in extent_on(reference, prediction, whole(prediction), edge=0))
    return padded_to_hold(reference, np.array([0, 0, first]), (1, 1, last - first + 1))[0]


def _placed(reference: Volume, prediction: Volume, start: Array, labelled: Array) -> OnOneGrid:
    """Puts the `labelled` part of a prediction, which begins at the reference's index `start`, on that grid."""
    with_all_slices = _with_the_scans_slices(reference, prediction)
    start = np.rint(index_of(with_all_slices, position_of(reference, start))).astype(int)
    grid, box = padded_to_hold(with_all_slices, start, labelled.shape)
    voxels = np.zeros_like(grid.voxels, dtype=labelled.dtype)
    voxels[box] = labelled
    placed = replace(prediction, voxels=voxels, spacing=grid.spacing, steps=grid.steps, origin=grid.origin, qform=None)
    # Nothing is drawn on the slices that a SEG leaves out, so a prediction there is an ordinary false positive.
    is_unusual = grid.shape != with_all_slices.shape and not reference.omits_empty_slices
    return OnOneGrid(grid, placed, warnings=(_BEYOND_THE_REFERENCE,) if is_unusual else ())
