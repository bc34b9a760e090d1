"""Where the slices of a series and the frames of a SEG lie, and the grid that they form.

A grid's axes are the column, the row and the slice, which are x, y and z for an axial series.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from medassay import limits
from medassay.formats.dicom.parsing import DicomFile, decimals_of, first_item
from medassay.formats.folders import refuse_case_file
from medassay.formats.volume import LPS_TO_RAS, Affine, Array, Volume
from medassay.notes import Note

if TYPE_CHECKING:
    from pydicom import Dataset

# Headers round their positions, some to a tenth of a millimetre, so a slice may be this far from its place in a grid.
TOLERANCE_VOXELS = 0.1
SAME_POSITION_MM = 0.002
_PER_FRAME_FUNCTIONAL_GROUPS = 0x52009230
_MAX_DIRECTION_ERROR = 0.01


class Frame(NamedTuple):
    """The header of one frame. An image of a single frame has no functional groups."""

    own_groups: Dataset | None
    shared_groups: Dataset | None
    header: Dataset

    def group(self, keyword: str) -> Dataset:
        """Returns the frame's own functional group, else the one that all frames share, else the whole header."""
        for groups in (self.own_groups, self.shared_groups):
            item = None if groups is None else first_item(groups, keyword)
            if item is not None:
                return item
        return self.header


class Plane(NamedTuple):
    """Where a slice or a frame lies.

    Attributes:
        position: The RAS position of its first pixel.
        steps: The RAS vectors from one column to the next, and from one row to the next.
        slice_spacing: Its SpacingBetweenSlices, or None where it has none.
        thickness: Its SliceThickness, or None where it has none.
    """

    position: Array
    steps: Array
    slice_spacing: float | None
    thickness: float | None

    @property
    def normal(self) -> Array:
        normal: Array = np.cross(*self.steps)
        return normal / float(np.linalg.norm(normal))


def read_frames(file: DicomFile) -> Iterator[Frame]:
    """Yields the header of each frame, or the file's header once where the frames have none of their own."""
    header = file.read_before(_PER_FRAME_FUNCTIONAL_GROUPS)
    shared_groups = first_item(header, "SharedFunctionalGroupsSequence")
    has_own_groups = False
    for own_groups in file.items_of(_PER_FRAME_FUNCTIONAL_GROUPS):
        has_own_groups = True
        yield Frame(own_groups, shared_groups, header)
    if not has_own_groups:
        yield Frame(None, shared_groups, header)


def plane_of(frame: Frame, path: Path) -> Plane | None:
    """Returns where a frame lies, or None if it has no position in the patient, as a radiograph has none."""
    position = decimals_of(frame.group("PlanePositionSequence"), "ImagePositionPatient")
    orientation = decimals_of(frame.group("PlaneOrientationSequence"), "ImageOrientationPatient")
    if not position.size or not orientation.size:
        return None
    directions = orientation.reshape(2, 3)
    if np.abs(directions @ directions.T - np.eye(2)).max() > _MAX_DIRECTION_ERROR:
        cause = "its ImageOrientationPatient is not two unit vectors at right angles"
        raise refuse_case_file(path, cause, "Export the file again.", code="DAMAGED_FILE")
    measures = frame.group("PixelMeasuresSequence")
    spacing = pixel_spacing_of(measures, "PixelSpacing")
    if spacing is None:
        cause = "its PixelSpacing is missing, or is not two positive numbers"
        raise refuse_case_file(path, cause, "Export the file again.", code="INVALID_SPACING")
    between_rows, between_columns = spacing
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return Plane(
        position=position.reshape(3) * LPS_TO_RAS,
        steps=directions * [[between_columns], [between_rows]] * LPS_TO_RAS,
        slice_spacing=_length_of(measures, "SpacingBetweenSlices"),
        thickness=_length_of(measures, "SliceThickness"),
    )


def pixel_spacing_of(dataset: Dataset, keyword: str) -> tuple[float, float] | None:
    """Returns the distance between rows and that between columns, or None unless both are given and positive."""
    spacing = decimals_of(dataset, keyword)
    if len(spacing) != 2 or spacing.min() <= 0:
        return None
    return float(spacing[0]), float(spacing[1])


def _length_of(dataset: Dataset, keyword: str) -> float | None:
    """Some scanners give the spacing a sign, and some write 0 for a length that they do not know."""
    numbers = decimals_of(dataset, keyword)
    return abs(float(numbers[0])) if numbers.size and numbers[0] else None


def are_parallel(planes: Sequence[Plane], size: tuple[int, int]) -> bool:
    """Returns whether planes of so many columns and rows have one orientation and one pixel spacing."""
    steps = np.array([plane.steps for plane in planes])
    drifts = np.linalg.norm(steps - steps[0], axis=2) * size / np.linalg.norm(steps[0], axis=1)
    return bool(drifts.max() <= TOLERANCE_VOXELS)


def indices_of(points: Array, affine: Affine) -> Array:
    """Returns the voxel indices of RAS points, which are whole numbers at the voxels' centres."""
    indices: Array = (points - affine.origin) @ np.linalg.inv(affine.steps)
    return indices


def are_whole(indices: Array) -> bool:
    return bool(np.abs(indices - np.rint(indices)).max() <= TOLERANCE_VOXELS)


def affine_of(grid: Volume) -> Affine:
    assert grid.steps is not None and grid.origin is not None
    return Affine(grid.steps, grid.origin)


def blank_voxels(path: Path, shape: Sequence[int]) -> Array:
    """Returns zeros that take no memory."""
    limits.require_within("voxels", math.prod(map(int, shape)), path, is_case_file=True)
    return np.broadcast_to(np.uint8(0), tuple(shape))


def blank_grid(
    path: Path, shape: Sequence[int], affine: Affine, frame_of_reference: str, assumptions: Sequence[Note] = ()
) -> Volume:
    return Volume(
        path,
        blank_voxels(path, shape),
        spacing=tuple(np.linalg.norm(affine.steps, axis=1).tolist()),
        steps=affine.steps,
        origin=affine.origin,
        usual_reader="SimpleITK",
        frame_of_reference=frame_of_reference,
        assumptions=tuple(assumptions),
    )


def mask_in_box(grid: Volume, corner: Array, mask: Array) -> Volume:
    """Returns a boolean mask as a volume whose first voxel is at the index `corner` of a grid."""
    steps, origin = affine_of(grid)
    return replace(grid, voxels=mask.view(np.uint8), origin=origin + corner @ steps, assumptions=())


def box_of(mask: Array) -> tuple[slice, ...] | None:
    """Returns the smallest box that holds all of a mask, or None if the mask is empty."""
    box = []
    for axis in range(mask.ndim):
        filled = np.flatnonzero(mask.any(axis=tuple(other for other in range(mask.ndim) if other != axis)))
        if not filled.size:
            return None
        box.append(slice(int(filled[0]), int(filled[-1]) + 1))
    return tuple(box)
