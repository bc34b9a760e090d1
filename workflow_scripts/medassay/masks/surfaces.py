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
        flat: The labels, with the frame.
        shape: The shape with the frame, which is one voxel thick.
    """

    def __init__(self, labels: NDArray[Any], order: Literal["C", "F"]) -> None:
        framed = np.zeros([length + 2 for length in labels.shape], labels.dtype, order=order)
        interior = tuple(slice(1, -1) for _ in labels.shape)
        framed[interior] = labels
        self.flat = framed.ravel(order)
        self.shape = framed.shape
        self.order = order
        self._strides = [stride // framed.itemsize for stride in framed.strides]
        self._neighbour_offsets = [sign * stride for stride, sign in product(self._strides, (-1, 1))]

    def indices(self, positions: Ints) -> Ints:
        """Returns one row per position, with its index along each axis of the map without the frame."""
        return np.column_stack(np.unravel_index(positions, self.shape, order=self.order)) - 1

    def voxels(self, labels: Sequence[int]) -> Ints:
        """Returns one row for each voxel of the structure, as `indices` does."""
        positions = [np.empty(0, np.intp)]
        for start in range(0, self.flat.size, BLOCK):
            foreground = np.flatnonzero(self.flat[start : start + BLOCK] != 0) + start
            if len(foreground):
                positions.append(foreground[self._is_inside(labels, foreground)])
        return self.indices(np.concatenate(positions))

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
