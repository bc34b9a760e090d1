"""Positions on a lattice, which is a grid without its edges. A crop or a pad of a grid lies on the same lattice."""

from dataclasses import replace
from itertools import product

import numpy as np

from medassay.formats.grids import allowed_gap, with_axes_of
from medassay.formats.volume import Array, Volume
from medassay.limits import require_within

Box = tuple[slice, ...]


def have_positions(first: Volume, second: Volume) -> bool:
    """Returns whether the two can be compared by where they lie in space."""
    return len(first.shape) == len(second.shape) and _has_position(first) and _has_position(second)


def position_of(grid: Volume, indices: Array) -> Array:
    """Returns where indices lie in space. They may have fractions, and may be outside the grid."""
    assert grid.steps is not None and grid.origin is not None
    positions: Array = grid.origin + indices @ grid.steps
    return positions


def index_of(grid: Volume, positions: Array) -> Array:
    """Returns the indices, with fractions, at which positions in space lie on a grid."""
    assert grid.steps is not None and grid.origin is not None
    indices: Array = (positions - grid.origin) @ np.linalg.pinv(grid.steps)
    return indices


def corners_of(box: Box) -> Array:
    """Returns a row for each corner of a box, with the index of the voxel there."""
    return np.array(list(product(*((edge.start, edge.stop - 1) for edge in box))))


def whole(volume: Volume) -> Box:
    return tuple(slice(0, length) for length in volume.shape)


def extent_on(grid: Volume, volume: Volume, box: Box, *, edge: float = 0.5) -> tuple[Array, Array]:
    """Returns the lowest and the highest index on `grid` that a box of `volume` reaches.

    Args:
        edge: How far a voxel reaches beyond its centre, in voxels.
    """
    corners = np.array(list(product(*((side.start - edge, side.stop - 1 + edge) for side in box))))
    indices = index_of(grid, position_of(volume, corners))
    return indices.min(axis=0), indices.max(axis=0)


def labelled_box(voxels: Array) -> Box | None:
    """Returns the smallest box that holds every voxel but the background, or None if there is none."""
    box: list[slice] = []
    for axis in range(voxels.ndim):
        others = tuple(other for other in range(voxels.ndim) if other != axis)
        occupied = np.flatnonzero(voxels[tuple(box)].any(axis=others))
        if not len(occupied):
            return None
        box.append(slice(int(occupied[0]), int(occupied[-1]) + 1))
    return tuple(box)


def labelled_part(voxels: Array, start: Array) -> tuple[Array, Array]:
    """Crops an array that begins at the index `start` to its labels. Returns where the crop begins, and the crop."""
    box = labelled_box(voxels)
    if box is None:
        return np.zeros_like(start), voxels[(slice(0, 0),) * voxels.ndim]
    return start + np.array([edge.start for edge in box]), voxels[box]


def start_on_lattice(target: Volume, volume: Volume, tolerance_mm: float | None) -> tuple[Volume, Array] | None:
    """Returns the volume with the target's axes, and the index in the target of its first voxel, which may be negative.

    It returns None if the volume's voxels do not lie on the target's lattice.
    """
    volume = with_axes_of(target, volume)
    corners = corners_of(whole(volume))
    start = np.rint(index_of(target, position_of(volume, corners[0]))).astype(int)
    gaps = position_of(volume, corners) - position_of(target, start + corners)
    # The corners of a single slice do not show its thickness, but a voxel's volume depends on it.
    is_as_thick = np.allclose(volume.spacing or (), target.spacing or (), rtol=0.05)
    if not is_as_thick or np.linalg.norm(gaps, axis=1).max() > allowed_gap(target, tolerance_mm):
        return None
    return volume, start


def padded_to_hold(grid: Volume, start: Array, shape: tuple[int, ...]) -> tuple[Volume, Box]:
    """Pads a grid with background if a box that begins at the index `start` needs it. Returns it and the box in it."""
    before = np.maximum(0, -start)
    after = np.maximum(0, start + shape - np.array(grid.shape))
    if before.any() or after.any():
        require_within("voxels", np.prod(before + after + grid.shape, dtype=float), grid.path, is_case_file=True)
        voxels = np.pad(grid.voxels, list(zip(before, after, strict=True)))
        grid = replace(grid, voxels=voxels, origin=position_of(grid, -before), qform=None)
    return grid, tuple(slice(first, first + length) for first, length in zip(start + before, shape, strict=True))


def _has_position(volume: Volume) -> bool:
    """A file that was saved without its header has steps of 1 from an origin of 0, which say nothing."""
    if volume.steps is None or volume.origin is None:
        return False
    has_default_steps = np.array_equal(np.abs(volume.steps), np.eye(3)[: len(volume.steps)])
    return bool(volume.frame_of_reference) or bool(volume.origin.any()) or not has_default_steps
