"""Holds structures that may overlap in one label map, by giving a label to each combination of them that occurs.

A structure is then the union of the labels whose combinations include it, just as a region such as `whole: [1, 2]` is
in an ordinary label map. So the same code scores both, and a hundred structures take no more memory than one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from medassay.formats.lattices import Box, labelled_box
from medassay.formats.other_grids import laid_on
from medassay.formats.segments import Segments
from medassay.formats.volume import Array, Volume

_SLAB_VOXELS = 4_000_000


class Combinations:
    """The labels that a case's two masks share. The first structure alone is label 1, the second alone 2, and so on."""

    def __init__(self, structures: Sequence[str]) -> None:
        self._combinations = [frozenset[str](), *(frozenset([name]) for name in structures)]
        self._labels = {combination: label for label, combination in enumerate(self._combinations)}

    def labels_of(self, structure: str) -> list[int]:
        """Returns the labels that make up a structure in all that has been painted so far."""
        return [label for label, combination in enumerate(self._combinations) if structure in combination]

    def paint_labels(self, label_map: Volume, structures_by_label: Mapping[int, frozenset[str]]) -> Volume:
        """Returns a label map under the shared labels. Any label that is not listed becomes background."""
        old_labels = np.array(sorted({0, *structures_by_label}))
        new_labels = [self._label(structures_by_label.get(label, frozenset())) for label in old_labels.tolist()]
        lookup = np.array(new_labels, self._label_type())
        voxels = np.zeros_like(label_map.voxels, dtype=lookup.dtype)
        # In slabs, to keep the temporary arrays small. Both arrays are flattened in the order of their memory.
        old, new = label_map.voxels.ravel("K"), voxels.ravel("K")
        for start in range(0, old.size, _SLAB_VOXELS):
            slab = old[start : start + _SLAB_VOXELS]
            labelled = np.flatnonzero(slab)
            positions = np.minimum(np.searchsorted(old_labels, slab[labelled]), len(old_labels) - 1)
            new[start + labelled] = np.where(old_labels[positions] == slab[labelled], lookup[positions], 0)
        return replace(label_map, voxels=voxels, meanings={})

    def paint_segments(
        self, segments: Segments, structures_by_position: Mapping[int, frozenset[str]], tolerance_mm: float | None
    ) -> Volume:
        """Returns the listed segments as one label map. They are read one at a time."""
        canvas = None if segments.grid is None else self._blank(segments.grid)
        for position, structures in structures_by_position.items():
            mask = segments.segments[position].read()
            if mask is None:
                continue
            canvas, box, voxels = laid_on(canvas or self._blank(mask), mask, tolerance_mm)
            if inner := labelled_box(voxels):
                canvas = self._add(canvas, box, inner, voxels[inner] != 0, structures)
        if canvas is None:  # none of the files is wanted, but they still say what the grid is
            first = segments.segments[0].read()
            assert first is not None
            canvas = self._blank(first)
        return canvas

    def _add(
        self,
        canvas: Volume,
        box: Box,
        inner: Box,
        inside: Array,
        structures: frozenset[str],
    ) -> Volume:
        old = canvas.voxels[box][inner][inside]
        lookup = np.zeros(len(self._combinations), np.uint32)
        for label in np.flatnonzero(np.bincount(old)).tolist():
            lookup[label] = self._label(self._combinations[label] | structures)
        canvas = replace(canvas, voxels=canvas.voxels.astype(self._label_type(), copy=False))
        canvas.voxels[box][inner][inside] = lookup[old]
        return canvas

    def _blank(self, grid: Volume) -> Volume:
        is_fortran = abs(grid.voxels.strides[0]) < abs(grid.voxels.strides[-1])
        voxels = np.zeros(grid.shape, self._label_type(), order="F" if is_fortran else "C")
        return replace(grid, voxels=voxels, meanings={})

    def _label(self, combination: frozenset[str]) -> int:
        if combination not in self._labels:
            self._labels[combination] = len(self._combinations)
            self._combinations.append(combination)
        return self._labels[combination]

    def _label_type(self) -> np.dtype[np.unsignedinteger]:
        return np.min_scalar_type(len(self._combinations) - 1)
