"""Finds the grid that the frames of a SEG lie on.

A SEG leaves out its empty frames, so the distances between those that it has need not be its slice spacing.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from medassay.errors import InputError
from medassay.formats.dicom.headers import series_among
from medassay.formats.dicom.planes import (
    SAME_POSITION_MM,
    TOLERANCE_VOXELS,
    Plane,
    affine_of,
    are_parallel,
    are_whole,
    blank_grid,
    indices_of,
)
from medassay.formats.dicom.series import ADD_THE_SERIES, grid_of
from medassay.formats.folders import refuse_case_file
from medassay.formats.volume import Affine, Array, Volume
from medassay.notes import Note

_SAME_SPACING = 0.01  # as a share of the spacing
_MIN_ROOM_SLICES = 1.9  # frames this many thicknesses apart have room for another one between them


class SegGeometry(NamedTuple):
    """What a SEG says about where it lies. `size` is the columns and rows of a frame."""

    path: Path
    planes: Sequence[Plane]
    size: tuple[int, int]
    frame_of_reference: str
    referenced_series: set[str]

    @property
    def positions(self) -> Array:
        return np.array([plane.position for plane in self.planes])

    @property
    def gaps(self) -> Array:
        """The distances between neighbouring slices that have frames."""
        gaps = np.diff(np.sort(self.positions @ self.planes[0].normal))
        distinct: Array = gaps[gaps >= SAME_POSITION_MM]
        return distinct

    def fits(self, slice_spacing: float) -> bool:
        """Whether every two frames are a whole number of such slices apart."""
        in_slices = self.gaps / slice_spacing
        return not in_slices.size or (are_whole(in_slices) and bool(in_slices.min() > 0.5))


class Placement(NamedTuple):
    """Where the frames lie in a grid.

    Attributes:
        starts: For each frame, the index of its first pixel.
        steps: How the index changes from one column of a frame to the next, and from one row to the next.
    """

    grid: Volume
    starts: Array
    steps: Array


def place_frames(seg: SegGeometry, beside: Sequence[Path]) -> Placement:
    """Places the frames on the grid of their series if that is beside them, and otherwise on a grid that spans them."""
    if not are_parallel(seg.planes, seg.size):
        cause = "the frames of the SEG differ in orientation or pixel spacing"
        raise refuse_case_file(seg.path, cause, "Export a SEG for one series.", code="MIXED_SERIES")
    try:
        placement, assumptions = _on_series(seg, beside), list[Note]()
    except InputError:
        note = Note(
            "SERIES_NOT_USED",
            "the DICOM files beside a SEG are damaged or do not form an even grid, so the SEG's own grid was used",
        )
        placement, assumptions = None, [note]
    if placement is None:
        placement = _on_own_grid(seg, assumptions)
        return placement._replace(grid=replace(placement.grid, omits_empty_slices=True))
    return placement


def _on_series(seg: SegGeometry, beside: Sequence[Path]) -> Placement | None:
    """Tries the series that the SEG refers to or, since anonymisers break references, the only one that fits."""
    series = {
        uid: headers
        for uid, headers in series_among(beside).items()
        if headers[0].frame_of_reference == seg.frame_of_reference
    }
    candidates = [headers for uid, headers in series.items() if uid in seg.referenced_series] or series.values()
    placements = [_on_grid(seg, replace(grid_of(headers), path=seg.path)) for headers in candidates]
    fitting = [placement for placement in placements if placement is not None]
    if len(fitting) != 1:
        return None
    placement = fitting[0]

    plane = seg.planes[0]
    spacing = float(np.abs(affine_of(placement.grid).steps @ plane.normal).max())
    stated = plane.slice_spacing or (plane.thickness if seg.gaps.size else None)
    if stated and stated > _MIN_ROOM_SLICES * spacing and are_whole(np.array(stated / spacing)) and seg.fits(stated):
        return None  # the SEG has thicker slices, whose centres happen to be those of some of the series' slices
    if plane.slice_spacing and not _is_same_spacing(plane.slice_spacing, spacing):
        note = Note(
            "SERIES_SPACING_USED",
            "a SEG states another slice spacing than that of the series on whose slices it lies, and the series' "
            "spacing was used",
        )
        return placement._replace(grid=replace(placement.grid, assumptions=(*placement.grid.assumptions, note)))
    return placement


def _on_grid(seg: SegGeometry, grid: Volume) -> Placement | None:
    """Returns None unless each pixel is a voxel of the grid's lattice. The grid grows where frames reach beyond it."""
    affine = affine_of(grid)
    exact_starts = indices_of(seg.positions, affine)
    exact_steps = seg.planes[0].steps @ np.linalg.inv(affine.steps)
    starts, steps = np.rint(exact_starts).astype(int), np.rint(exact_steps).astype(int)
    drift = np.abs(exact_steps - steps).T @ seg.size
    if not are_whole(exact_starts) or drift.max() > TOLERANCE_VOXELS or (np.abs(steps).sum(axis=1) != 1).any():
        return None
    corners = np.vstack([starts, starts + np.subtract(seg.size, 1) @ steps, (0, 0, 0), np.subtract(grid.shape, 1)])
    low, high = corners.min(axis=0), corners.max(axis=0)
    affine = affine._replace(origin=affine.origin + low @ affine.steps)
    grid = blank_grid(seg.path, (high - low + 1).tolist(), affine, seg.frame_of_reference, grid.assumptions)
    return Placement(grid, starts - low, steps)


def _on_own_grid(seg: SegGeometry, assumptions: list[Note]) -> Placement:
    spacing, note = _slice_spacing(seg)
    if note is not None:
        assumptions = [*assumptions, note]
    plane, positions = seg.planes[0], seg.positions
    heights = positions @ plane.normal
    lowest, highest = positions[heights.argmin()], positions[heights.argmax()]
    # Headers round the spacing, and the error would add up over many slices. The distance between the ends is exact.
    n_steps = np.rint(seg.gaps / spacing).sum()
    through_ends = (highest - lowest) / n_steps if n_steps else spacing * plane.normal
    # The frames are stacked along a line, which slants after a gantry tilt, unless each is cropped in its own way.
    for slice_step in (through_ends, (through_ends @ plane.normal) * plane.normal):
        affine = Affine(np.vstack([plane.steps, slice_step]), lowest)
        placement = _on_grid(seg, blank_grid(seg.path, (1, 1, 1), affine, seg.frame_of_reference, assumptions))
        if placement is not None:
            return placement
    cause = "the frames of the SEG do not lie on an even grid"
    raise refuse_case_file(seg.path, cause, "Resample it to an even grid, and save it as NIfTI.", code="UNEVEN_SLICES")


def _slice_spacing(seg: SegGeometry) -> tuple[float, Note | None]:
    """Returns the slice spacing of a SEG without its series, and refuses one where that would be a guess."""
    stated, thickness, gaps = seg.planes[0].slice_spacing, seg.planes[0].thickness, seg.gaps
    if stated and seg.fits(stated):
        # Two slices far apart are ordinary, unless they are so thick that they touch.
        is_telling = len(gaps) > 1 or (len(gaps) == 1 and thickness and _is_same_spacing(thickness, gaps[0]))
        if is_telling and gaps.min() > _MIN_ROOM_SLICES * stated:
            return stated, Note(
                "FRAMES_SKIP_SLICES",
                "by the slice spacing that a SEG states, none of its frames are on neighbouring slices, and the "
                "slices between them were left empty",
            )
        return stated, None
    if thickness and (not gaps.size or _is_same_spacing(thickness, gaps.min())) and seg.fits(thickness):
        return thickness, Note(
            "THICKNESS_TAKEN_AS_SPACING",
            "a SEG without its series states no slice spacing that fits its frames, so its slice thickness was used",
        )
    if not gaps.size or _may_skip_slices(gaps, thickness) or not seg.fits(gaps.min()):
        cause = (
            "the SEG has no SpacingBetweenSlices that fits its frames, and they are too few, too far apart or too "
            "uneven to tell its slice spacing"
        )
        raise refuse_case_file(seg.path, cause, ADD_THE_SERIES, code="UNKNOWN_SLICE_SPACING")
    return float(gaps.min()), Note(
        "SPACING_TAKEN_FROM_FRAMES",
        "a SEG without its series states no slice spacing that fits its frames, so the distance between its nearest "
        "frames was used",
    )


def _may_skip_slices(gaps: Array, thickness: float | None) -> bool:
    """Whether even the nearest two frames may have an empty slice between them."""
    if thickness:
        return bool(gaps.min() > _MIN_ROOM_SLICES * thickness)
    return int(np.count_nonzero(np.rint(gaps / gaps.min()) == 1)) < 2


def _is_same_spacing(one: float, other: float) -> bool:
    return abs(one - other) <= _SAME_SPACING * other
