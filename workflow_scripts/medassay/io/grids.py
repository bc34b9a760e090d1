"""Lays one volume on another's grid. Axes may be flipped or reordered; nothing is resampled or broadcast."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from medassay.io.volumes import Volume

_SLACK = 0.05  # of the smallest voxel side, anywhere in the volume: headers round their affines
_SAVE_AGAIN = "Save it on the grid of the case's other files, header and all; nothing is resampled here."


def on_grid_of(target: Volume, volume: Volume) -> tuple[Volume, str]:
    """The volume with the target's axes, and what had to be assumed for that, if anything."""
    if target.steps is not None and volume.steps is not None and len(target.shape) == len(volume.shape):
        return _by_position(target, volume), ""
    assumed = ""
    if (target.steps is None) != (volume.steps is None):
        placed = volume if target.steps is None else target
        back_to_front = volume.shape[::-1] == target.shape and (
            placed.reversed_by_reader or volume.shape != target.shape
        )
        if back_to_front:
            volume = _transposed(volume, range(len(volume.shape))[::-1])
        order = "SimpleITK's (z, y, x)" if back_to_front else "nibabel's (x, y, z)"
        assumed = f"one file has a position in space and the other none, so the other's axes were taken as {order}"
    if volume.shape != target.shape:
        raise volume.refuse(f"the shape is {volume.shape}, where the case's grid is {target.shape}", _SAVE_AGAIN)
    if target.spacing and volume.spacing:
        _require_spacing(target, volume)
    return volume, assumed


def upright(volume: Volume) -> tuple[list[int], tuple[int, ...]]:
    """The order of axes and the axes to flip afterwards, so that a slice is drawn as a radiologist sees it."""
    if volume.steps is None:
        return list(range(len(volume.shape))), ()
    nearest = np.abs(volume.steps).argmax(axis=1)
    order = np.argsort(-nearest, kind="stable").tolist()
    return order, tuple(place for place, axis in enumerate(order) if volume.steps[axis, nearest[axis]] > 0)


def _by_position(target: Volume, volume: Volume) -> Volume:
    assert target.steps is not None and volume.steps is not None and target.spacing and volume.spacing
    cosines = (target.steps / np.c_[list(target.spacing)]) @ (volume.steps / np.c_[list(volume.spacing)]).T
    axes = range(len(target.shape))
    order = max(permutations(axes), key=lambda order: np.abs(cosines[axes, order]).sum())
    volume = _transposed(volume, order)
    assert volume.steps is not None and volume.origin is not None and target.origin is not None
    if volume.shape != target.shape:
        raise volume.refuse(f"the shape is {volume.shape}, where the case's grid is {target.shape}", _SAVE_AGAIN)
    _require_spacing(target, volume)
    flipped, spans = cosines[axes, order] < 0, np.c_[list(target.shape)] - 1
    origin = volume.origin + (volume.steps * spans)[flipped].sum(axis=0)
    steps = np.where(flipped[:, None], -volume.steps, volume.steps)
    slack = _SLACK * min(target.spacing)
    if np.linalg.norm((steps - target.steps) * spans, axis=1).max() > slack:
        raise volume.refuse("the axes point in other directions than those of the case's grid", _SAVE_AGAIN)
    if (gap := np.linalg.norm(origin - target.origin)) > slack:
        raise volume.refuse(f"the origin or orientation puts it {gap:.3g} mm off the case's grid", _SAVE_AGAIN)
    return replace(volume, voxels=np.flip(volume.voxels, tuple(np.flatnonzero(flipped))), steps=steps, origin=origin)


def _require_spacing(target: Volume, volume: Volume) -> None:
    assert target.spacing and volume.spacing
    drift = np.abs(np.subtract(target.spacing, volume.spacing)) * (np.array(target.shape) - 1)
    if drift.max() > _SLACK * min(target.spacing):
        own, wanted = (" x ".join(f"{step:.6g}" for step in one.spacing or ()) for one in (volume, target))
        raise volume.refuse(f"the spacing is {own} mm, where the case's grid has {wanted}", _SAVE_AGAIN)


def _transposed(volume: Volume, order: Sequence[int]) -> Volume:
    return replace(
        volume,
        voxels=volume.voxels.transpose(*order, *range(len(order), volume.voxels.ndim)),
        spacing=volume.spacing and tuple(volume.spacing[axis] for axis in order),
        steps=None if volume.steps is None else volume.steps[list(order)],
    )
