"""Lays one volume on another's grid, so that equal indices are the same location.

Axes may be flipped or reordered. Nothing is resampled or broadcast: a volume on another grid is refused here, and
`formats.other_grids` takes over for masks. Two volumes that both have a position in space are matched by it. Any others
are matched by the order of their axes, and a note says what was assumed.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

import numpy as np

from medassay.errors import InputError
from medassay.formats.volume import Affine, Array, Volume
from medassay.notes import Note

# Headers round their affines, so by default two grids may be this share of the smallest spacing apart.
_DEFAULT_TOLERANCE_VOXELS = 0.05
_SAVE_AGAIN = "Save it on the same voxel grid as the case's other files, with the same header geometry."
_OR_SAVE_AGAIN = "Otherwise save it on the same voxel grid as the case's other files."


class _Alignment(NamedTuple):
    volume: Volume  # with the target's axes
    is_as_stored: bool  # whether no axis had to be flipped or reordered
    form: str = "sform"  # "qform" if it rests on either file's qform


def on_grid_of(target: Volume, volume: Volume, tolerance_mm: float | None = None) -> tuple[Volume, Note | None]:
    """Flips and reorders a volume's axes to match the target's, and refuses it if the grids still differ.

    Args:
        target: The volume whose grid counts.
        volume: The volume to lay on it.
        tolerance_mm: The largest gap between the grids that counts as none, anywhere in the volume. The default is
            5% of the target's smallest spacing, which applies to the origin and to each axis separately.

    Returns:
        The volume with the target's axes, and a note of what was assumed in reading or aligning the two, or None
        where nothing was.
    """
    require_same_frame(target, volume)
    if target.steps is not None and volume.steps is not None and len(target.shape) == len(volume.shape):
        volume, assumption = _align_by_either_affine(target, volume, tolerance_mm)
    else:
        volume, assumption = _align_by_axis_order(target, volume, tolerance_mm)
    assumptions = [*target.assumptions, *volume.assumptions]
    if assumption is not None:
        assumptions.append(assumption)
    return volume, _as_one_note(assumptions)


def require_same_frame(target: Volume, volume: Volume) -> None:
    """Refuses two DICOM files whose positions cannot be compared."""
    if target.frame_of_reference and volume.frame_of_reference not in ("", target.frame_of_reference):
        cause = (
            "it is in another DICOM frame of reference than the case's other files, so their positions are unrelated"
        )
        remedy = "Check that all are of the same scan, and that they were de-identified together."
        raise volume.refuse(cause, remedy, code="FRAME_OF_REFERENCE_MISMATCH")


def with_axes_of(target: Volume, volume: Volume) -> Volume:
    """Flips and reorders a volume's axes to run as nearly as they can like the target's. Both need a position."""
    order, is_opposed = _nearest_axes(target, volume)
    return _flipped(_transposed(volume, order), is_opposed)


def upright(volume: Volume) -> tuple[list[int], tuple[int, ...]]:
    """Returns how to turn a volume so that its slices are axial and drawn as a radiologist sees them.

    The turned axes run from superior to inferior, anterior to posterior, and right to left. A volume without a position
    in space stays as it is.

    Returns:
        The order to transpose the axes to, and the axes to flip after that.
    """
    if volume.steps is None:
        return list(range(len(volume.shape))), ()
    nearest_ras_axis = np.abs(volume.steps).argmax(axis=1)  # for each axis: 0 for R, 1 for A and 2 for S
    order = np.argsort(-nearest_ras_axis, kind="stable").tolist()
    flipped = [new_axis for new_axis, axis in enumerate(order) if volume.steps[axis, nearest_ras_axis[axis]] > 0]
    return order, tuple(flipped)


def _as_one_note(assumptions: list[Note]) -> Note | None:
    distinct = list({note.code: note for note in assumptions}.values())  # both files may need the same assumption
    if not distinct:
        return None
    if len(distinct) == 1:
        return distinct[0]
    return Note("SEVERAL_ASSUMPTIONS", "{assumptions}", assumptions=", and ".join(map(str, distinct)))


def _align_by_axis_order(target: Volume, volume: Volume, tolerance_mm: float | None) -> tuple[Volume, Note | None]:
    assumption = None
    if bool(target.usual_reader) != bool(volume.usual_reader):
        if _has_axes_reversed(target, volume):
            volume = _transposed(volume, list(reversed(range(len(volume.shape)))))
            order = "SimpleITK's (z, y, x)"
        else:
            order = "nibabel's (x, y, z)"
        assumption = Note(
            "AXIS_ORDER_ASSUMED",
            "only one of the two files has a header, so the axes of the other were assumed to be in {order} order",
            order=order,
        )
    elif (target.steps is None) != (volume.steps is None):
        assumption = Note(
            "VOXELS_PAIRED_AS_STORED",
            "only one of the two files records its position in space, so their voxels were paired as they are stored",
        )
    _require_same_shape(target, volume)
    if target.spacing and volume.spacing:
        _require_same_spacing(target, volume, tolerance_mm)
    return volume, assumption


def _has_axes_reversed(target: Volume, volume: Volume) -> bool:
    """Whether the one of the two that has no header is in SimpleITK's order, (z, y, x).

    The shapes decide where they can. If both orders fit, as for a cube, the library that usually reads the other file
    is taken to have made the array.
    """
    if volume.shape[::-1] != target.shape:
        return False
    if volume.shape != target.shape:
        return True
    return "SimpleITK" in (target.usual_reader, volume.usual_reader)


def _align_by_either_affine(target: Volume, volume: Volume, tolerance_mm: float | None) -> tuple[Volume, Note | None]:
    """Where a NIfTI file's two affines disagree, nibabel goes by its sform, and ITK often by its qform."""
    if target.qform is None and volume.qform is None:
        return _align_by_position(target, volume, tolerance_mm).volume, None
    alignments = _alignments_that_fit(target, volume, tolerance_mm)
    chosen = alignments[0]  # the sforms', if they fit
    # A file that ITK made from the other has the same voxel order, under whichever affine ITK read.
    derived_file = volume if target.qform is not None else target
    if derived_file.written_by_itk:
        chosen = next((alignment for alignment in alignments if alignment.is_as_stored), chosen)
    if chosen.form == "sform" and chosen.is_as_stored:
        return chosen.volume, None
    return chosen.volume, Note(
        "AFFINES_DISAGREE",
        "the two records of orientation in a NIfTI header (the qform and the sform) disagree, "
        "and the {form} was used to align the files",
        form=chosen.form,
    )


def _alignments_that_fit(target: Volume, volume: Volume, tolerance_mm: float | None) -> list[_Alignment]:
    """Tries every pair of the two files' affines, sforms first, and refuses the volume if none fits."""
    alignments = []
    problems = []
    for target_form, positioned_target in _under_each_affine(target).items():
        for volume_form, positioned_volume in _under_each_affine(volume).items():
            try:
                alignment = _align_by_position(positioned_target, positioned_volume, tolerance_mm)
            except InputError as error:
                problems.append(error.problems[0])
                continue
            if "qform" in (target_form, volume_form):
                alignment = alignment._replace(form="qform")
            alignments.append(alignment)
    if not alignments:
        problem = problems[0]
        cause = (
            f"{problem.cause}; the two records of orientation in a NIfTI header (the qform and the sform) disagree, "
            "and neither fits"
        )
        raise volume.refuse(cause, problem.remedy, code=problem.code)
    return alignments


def _under_each_affine(volume: Volume) -> dict[str, Volume]:
    volumes = {"sform": volume}
    if volume.qform is not None:
        volumes["qform"] = replace(volume, steps=volume.qform.steps, origin=volume.qform.origin)
    return volumes


def _align_by_position(target: Volume, volume: Volume, tolerance_mm: float | None) -> _Alignment:
    order, is_opposed = _nearest_axes(target, volume)
    volume = _transposed(volume, order)
    _require_same_shape(target, volume)
    _require_same_spacing(target, volume, tolerance_mm)
    volume = _flipped(volume, is_opposed)
    _require_same_position(target, volume, tolerance_mm)
    return _Alignment(volume, is_as_stored=list(order) == sorted(order) and not is_opposed.any())


def _nearest_axes(target: Volume, volume: Volume) -> tuple[tuple[int, ...], Array]:
    """Returns the volume's most nearly parallel axis for each of the target's, and whether it runs the other way."""
    cosines = _directions(target) @ _directions(volume).T  # one row per axis of the target
    axes = range(len(target.shape))
    order = max(permutations(axes), key=lambda candidate: np.abs(cosines[axes, candidate]).sum())
    return order, cosines[axes, order] < 0


def _affine(volume: Volume) -> Affine:
    assert volume.steps is not None and volume.origin is not None
    return Affine(volume.steps, volume.origin)


def _directions(volume: Volume) -> Array:
    """Returns the direction cosines, with one row per axis."""
    directions: Array = _affine(volume).steps / np.array(volume.spacing)[:, np.newaxis]
    return directions


def _steps_per_axis(volume: Volume) -> Array:
    """Returns the number of steps from each axis's first voxel to its last, as a column."""
    n_steps: Array = np.array(volume.shape)[:, np.newaxis] - 1
    return n_steps


def _transposed(volume: Volume, order: Sequence[int]) -> Volume:
    channel_axes = range(len(order), volume.voxels.ndim)
    spacing = volume.spacing
    if spacing:
        spacing = tuple(spacing[axis] for axis in order)
    return replace(
        volume,
        voxels=volume.voxels.transpose(*order, *channel_axes),
        spacing=spacing,
        steps=None if volume.steps is None else volume.steps[list(order)],
    )


def _flipped(volume: Volume, is_flipped: Array) -> Volume:
    """Reverses some axes. The origin moves to their far ends, so that every voxel keeps its location."""
    steps, origin = _affine(volume)
    return replace(
        volume,
        voxels=np.flip(volume.voxels, tuple(np.flatnonzero(is_flipped))),
        steps=np.where(is_flipped[:, np.newaxis], -steps, steps),
        origin=origin + (steps * _steps_per_axis(volume))[is_flipped].sum(axis=0),
    )


def _require_same_shape(target: Volume, volume: Volume) -> None:
    if volume.shape != target.shape:
        cause = f"the shape is {volume.shape}, but the case's other files have {target.shape}"
        raise volume.refuse(cause, _SAVE_AGAIN, code="SHAPE_MISMATCH")


def _require_same_spacing(target: Volume, volume: Volume, tolerance_mm: float | None) -> None:
    """A difference in spacing counts by the gap that it adds up to at the far end of its axis."""
    assert target.spacing and volume.spacing
    differences = np.abs(np.subtract(target.spacing, volume.spacing))
    gap = float((differences * (np.array(target.shape) - 1)).max())
    if gap > allowed_gap(target, tolerance_mm):
        cause = (
            f"the spacing is {_describe_spacing(volume.spacing)} mm, "
            f"but the case's other files have {_describe_spacing(target.spacing)} mm; across the image, the "
            f"difference adds up to {gap:.3g} mm"
        )
        raise volume.refuse(cause, _remedy(target, gap), code="GRID_MISMATCH")


def _require_same_position(target: Volume, volume: Volume, tolerance_mm: float | None) -> None:
    """Two grids differ by an offset between their origins, and by a drift that grows along each axis."""
    offset = _affine(volume).origin - _affine(target).origin
    drifts = (_affine(volume).steps - _affine(target).steps) * _steps_per_axis(target)
    offset_mm = float(np.linalg.norm(offset))
    drift_mm = float(np.linalg.norm(drifts, axis=1).max())
    # The gap is linear in a voxel's index, so it is largest at a corner.
    corners = np.array(list(product((0, 1), repeat=len(target.shape))))
    corner_gap_mm = float(np.linalg.norm(offset + corners @ drifts, axis=1).max())

    judged_gap_mm = max(drift_mm, offset_mm) if tolerance_mm is None else corner_gap_mm
    if judged_gap_mm > allowed_gap(target, tolerance_mm):
        if drift_mm > offset_mm:
            cause = (
                "the axes point in other directions than those of the case's other files, "
                f"which shifts a corner by {corner_gap_mm:.3g} mm"
            )
        else:
            cause = f"the origin or orientation puts it {corner_gap_mm:.3g} mm off the case's grid"
        raise volume.refuse(cause, _remedy(target, corner_gap_mm), code="GRID_MISMATCH")


def allowed_gap(target: Volume, tolerance_mm: float | None) -> float:
    """Returns the largest gap, in mm, between another grid and the target's that counts as none."""
    if tolerance_mm is not None:
        return tolerance_mm
    return _DEFAULT_TOLERANCE_VOXELS * min(target.spacing or [1])


def _describe_spacing(spacing: Sequence[float]) -> str:
    return " x ".join(f"{step:.6g}" for step in spacing)


def _remedy(target: Volume, gap_mm: float) -> str:
    """A wider tolerance is offered only for a gap of less than a voxel."""
    if gap_mm < max(target.spacing or [1]):
        return f"If the headers differ only by rounding, set `grid_tolerance_mm` above that gap. {_OR_SAVE_AGAIN}"
    return _SAVE_AGAIN
