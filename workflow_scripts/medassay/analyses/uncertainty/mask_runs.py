"""Masks as runs of voxels, so that many masks of one case can be held at once and compared in little time.

A structure is stored as its *edges*: the rising positions at which a run of its voxels starts or ends, along the last
axis. The positions are on one endless grid, so masks whose arrays cover different parts of it can still be compared.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from medassay.formats.volume import Array
from medassay.stats.arrays import Floats, Ints

NO_EDGES: Ints = np.empty(0, dtype=np.int64)  # those of an empty mask

_SIDE = 2**20  # of that grid. Three such axes fit in 64 bits.


def edges_by_structure(labels: Array, structures: Mapping[str, Sequence[int]], corner: Ints) -> dict[str, Ints]:
    """Returns the edges of each structure that has a voxel in this label map.

    Args:
        labels: The label map, in 2D or 3D.
        structures: Each structure's labels.
        corner: The index on the common grid of the map's first voxel. It may be negative.
    """
    framed = np.pad(labels, [(0, 0)] * (labels.ndim - 1) + [(1, 1)])  # so that every run ends within its row
    before, after = framed[..., :-1], framed[..., 1:]
    changes = np.unravel_index(np.flatnonzero(before != after), before.shape)
    label_before, label_after = before[changes], after[changes]
    on_common_grid = [index + start + _SIDE // 2 for index, start in zip(changes, corner, strict=True)]
    positions = np.ravel_multi_index(on_common_grid, (_SIDE,) * labels.ndim)
    edges = {}
    for name, its_labels in structures.items():
        is_edge = np.isin(label_before, its_labels) != np.isin(label_after, its_labels)
        if is_edge.any():
            edges[name] = positions[is_edge]
    return edges


def pairwise_dice(masks: Sequence[Ints]) -> Floats:
    """Returns the Dice of each mask with each, given their edges. Two empty masks agree, so their Dice is 1."""
    # Between two neighbouring edges of any of the masks, each mask is either wholly in or wholly out.
    all_edges = np.unique(np.concatenate(masks))
    lengths = np.diff(all_edges)
    is_in = np.array([np.searchsorted(edges, all_edges[:-1], "right") % 2 == 1 for edges in masks])
    n_shared = np.array([is_in[:, is_in_this] @ lengths[is_in_this] for is_in_this in is_in])
    sizes = np.diag(n_shared)
    sums_of_sizes = sizes[:, None] + sizes
    return np.where(sums_of_sizes > 0, 2 * n_shared / sums_of_sizes.clip(1), 1.0)
