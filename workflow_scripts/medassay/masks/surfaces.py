"""Finds the surface of every structure in a label map, from one pass over it.

A voxel is addressed by its position in the flattened map. A structure is the union of some labels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from medassay.masks.overlap import BLOCK
from medassay.masks.surface_areas import areas_by_code
from medassay.stats.arrays import Bools, Floats, Ints

_LINES_PER_GROUP = 32


@dataclass(frozen=True)
class Surface:
    """The points of a structure's surface.

    Attributes:
        positions: Their positions in `FramedMap.flat`, in ascending order.
        areas: The area that each stands for, or None if all count alike.
    """

    positions: Ints
    areas: Floats | None = None


class FramedMap:
    """A label map within a frame of background, flattened, so that a neighbour is always a fixed offset away.

    Args:
        labels: The label map, in 2D or 3D.
        order: The order to flatten it in, as NumPy names it. The map's order in memory is the fastest.

    Attributes:
        shape: The shape with the frame, which is one voxel thick.
    """

    def __init__(self, labels: NDArray[Any], order: Literal["C", "F"]) -> None:
        self._labels = labels
        self.shape = tuple(length + 2 for length in labels.shape)
        self.order = order
        one_step_along_each_axis = tuple(np.eye(labels.ndim, dtype=np.intp))
        self._strides: list[int] = np.ravel_multi_index(one_step_along_each_axis, self.shape, order=order).tolist()
        self._neighbour_offsets = [sign * stride for stride, sign in product(self._strides, (-1, 1))]

    @cached_property
    def flat(self) -> NDArray[Any]:
        """The labels, with the frame."""
        framed = np.zeros(self.shape, self._labels.dtype, order=self.order)
        framed[(slice(1, -1),) * framed.ndim] = self._labels
        return framed.ravel(self.order)

    def indices(self, positions: Ints) -> Ints:
        """Returns one row per position, with its index along each axis of the map without the frame."""
        return np.column_stack(np.unravel_index(positions, self.shape, order=self.order)) - 1

    def voxels(self, labels: Sequence[int]) -> Ints:
        """Returns the structure's voxels in the map without the frame, with a row of indices for each axis."""
        lines, occupied = self._lines
        values = lines[occupied].ravel()
        foreground = np.flatnonzero(values != 0)
        line, column = np.divmod(foreground[np.isin(values[foreground], labels)], lines.shape[1])
        if self.order == "C":
            return np.vstack([np.array(np.unravel_index(occupied, self._labels.shape[:-1]))[:, line], column])
        return np.vstack([column, np.array(np.unravel_index(occupied, self._labels.shape[1:], order="F"))[:, line]])

    @cached_property
    def _lines(self) -> tuple[NDArray[Any], Ints]:
        """The map without the frame, as lines along its fastest axis, and which of them are not all background."""
        width = self._labels.shape[-1 if self.order == "C" else 0]
        lines = self._labels.ravel(self.order).reshape(-1, width)
        # Most lines are empty, and one maximum over many is several times as fast as one for each.
        group_maxima = np.maximum.reduceat(lines.ravel(), np.arange(0, lines.size, _LINES_PER_GROUP * width))
        candidates = np.flatnonzero(group_maxima.repeat(_LINES_PER_GROUP)[: len(lines)])
        return lines, candidates[lines[candidates].max(axis=1) > 0]

    def border(self, labels: Sequence[int]) -> Surface:
        """Returns the structure's voxels that have a face neighbour outside it: the mask minus its erosion."""
        borders = [self._border_by_label[label] for label in labels if label in self._border_by_label]
        if len(borders) == 1:
            return Surface(borders[0])
        # Where two of the structure's labels meet, their borders may lie inside it.
        positions = np.sort(np.concatenate(borders))
        is_interior = np.ones(len(positions), dtype=bool)
        for offset in self._neighbour_offsets:
            is_interior &= self._is_inside(labels, positions + offset)
        return Surface(positions[~is_interior])

    def elements(self, labels: Sequence[int], steps: Floats) -> Surface:
        """Returns the marching cubes (or squares) that the structure's surface crosses, each with its area.

        A cell's position is that of its lowest corner. `masks.surface_areas` describes cells and their codes.

        Args:
            steps: One row per axis, with the vector from one voxel to the next.
        """
        # A cell with corners on both sides of the surface has a border voxel among them.
        cells = self._cells_around(self.border(labels).positions)
        corner_offsets = [int(np.dot(corner, self._strides)) for corner in product((0, 1), repeat=len(steps))]
        codes = np.zeros(len(cells), dtype=np.uint8)
        for bit, offset in enumerate(corner_offsets):
            codes |= self._is_inside(labels, cells + offset).view(np.uint8) << bit
        all_corners_inside = 2 ** len(corner_offsets) - 1
        is_crossed = codes != all_corners_inside
        areas = areas_by_code(tuple(map(tuple, steps.tolist())))
        return Surface(cells[is_crossed], areas[codes[is_crossed]])

    def _cells_around(self, voxels: Ints) -> Ints:
        """Returns the cells that have one of these voxels as a corner, in ascending order."""
        cells = voxels
        for stride in self._strides:
            # A stable sort merges two sorted halves in linear time, which `np.union1d` does not.
            cells = np.sort(np.concatenate([cells - stride, cells]), kind="stable")
            is_first = np.concatenate([[True], cells[1:] != cells[:-1]])
            cells = cells[is_first]
        return cells

    @cached_property
    def _border_by_label(self) -> dict[int, Ints]:
        positions = self._all_borders()
        positions = positions[np.argsort(self.flat[positions], kind="stable")]  # ascending within each label
        labels, label_starts = np.unique(self.flat[positions], return_index=True)
        return dict(zip(labels.tolist(), np.split(positions, label_starts)[1:], strict=True))

    def _all_borders(self) -> Ints:
        """Returns the foreground voxels that have a face neighbour with another label."""
        margin = max(self._strides)  # the first and last planes are frame, and lack some neighbours
        end = self.flat.size - margin
        borders = [np.empty(0, np.intp)]
        for start in range(margin, end, BLOCK):
            stop = min(start + BLOCK, end)
            block = self.flat[start:stop]
            if not block.max():
                continue
            differs = np.zeros(len(block), dtype=bool)
            for offset in self._neighbour_offsets:
                differs |= block != self.flat[start + offset : stop + offset]
            borders.append(np.flatnonzero(differs & (block != 0)) + start)
        return np.concatenate(borders)

    def _is_inside(self, labels: Sequence[int], positions: Ints) -> Bools:
        values = self.flat[positions]
        return np.equal(values, labels[0]) if len(labels) == 1 else np.isin(values, labels)
