"""Divides a structure's voxels into connected regions.

A set of voxels is an array with one row per voxel, which holds its index along each axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from medassay.stats.arrays import Bools, Ints

# The number of axes along which a neighbour may be offset at once: 1 for a shared face, 2 an edge and 3 a corner.
_AXES_BY_CONNECTIVITY = {6: 1, 18: 2, 26: 3}
_DILATION_CONNECTIVITY = 18  # as in BraTS


@dataclass(frozen=True)
class Regions:
    """A set of voxels, divided into regions that are numbered from 0.

    Attributes:
        voxels: The set.
        numbers: The region of each voxel.
    """

    voxels: Ints
    numbers: Ints

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def sizes(self) -> Ints:
        """The number of voxels in each region."""
        return np.bincount(self.numbers)

    def voxels_of(self, regions: Sequence[int]) -> Ints:
        return np.concatenate([self._voxels_by_region[region] for region in regions])

    @cached_property
    def _voxels_by_region(self) -> list[Ints]:
        in_order = self.voxels[np.argsort(self.numbers, kind="stable")]
        return np.split(in_order, np.cumsum(self.sizes)[:-1])


class PackedGrid:
    """The smallest grid on which two sets of voxels touch, and connect, just as they do on the whole image.

    Each run of empty planes is cut short, so that the time and the memory depend on the size of the lesions, and not on
    that of the scan or on how far apart they lie.

    Args:
        reference: The reference's voxels.
        prediction: The predicted voxels. One of the two sets may be empty.
        most_dilation: The largest dilation that will be asked for.

    Attributes:
        reference: The position of each of the reference's voxels in the flattened grid.
        prediction: The same for the predicted voxels.
    """

    def __init__(self, reference: Ints, prediction: Ints, most_dilation: int) -> None:
        widest_step = 2 * most_dilation + 2  # leaves one empty plane between two dilated regions
        packed_axes = []
        for indices in np.concatenate([reference, prediction]).T:
            occupied = np.flatnonzero(np.bincount(indices))
            steps = np.minimum(np.diff(occupied, prepend=occupied[0]), widest_step)
            packed_index = np.zeros(occupied[-1] + 1, dtype=np.intp)
            packed_index[occupied] = most_dilation + np.cumsum(steps)
            packed_axes.append(packed_index[indices])
        self._shape = tuple(int(indices.max()) + 1 + most_dilation for indices in packed_axes)
        positions = np.ravel_multi_index(packed_axes, self._shape)
        self.reference = positions[: len(reference)]
        self.prediction = positions[len(reference) :]

    def region_map(self, positions: Ints, connectivity: int, dilation: int) -> Ints:
        """Returns, for every position of the grid, its region in the dilated set of `positions`, or -1 outside it."""
        from scipy import ndimage

        mask = np.zeros(self._shape, dtype=bool)
        mask.ravel()[positions] = True
        if dilation:
            mask = ndimage.binary_dilation(mask, self._neighbourhood(_DILATION_CONNECTIVITY), iterations=dilation)
        numbers: Ints = ndimage.label(mask, self._neighbourhood(connectivity))[0].ravel()
        numbers -= 1
        return numbers

    def _neighbourhood(self, connectivity: int) -> Bools:
        """In 2D, this is 4 neighbours for a connectivity of 6, and otherwise 8."""
        from scipy import ndimage

        element: Bools = ndimage.generate_binary_structure(len(self._shape), _AXES_BY_CONNECTIVITY[connectivity])
        return element
