"""Finds the images that match another once they are flipped or turned.

Searching once for each turn would take 8 times as long, and 48 times for volumes. So one search is made on profiles
that no turn changes, and only the few pairs that it cannot rule out are tried in every turn.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn

from medassay.audits.pixels.neighbours import Signatures, copy_distances, growth_of, largest, nearest
from medassay.audits.pixels.signatures import unit_rows
from medassay.audits.pixels.turns import Turn, all_turns
from medassay.progress import counted
from medassay.stats.arrays import Floats, Ints

_ROUNDING = 1e-5  # two signatures of the same pixels are never further apart
_FREQUENCIES = 8  # along each axis of a profile
_CANDIDATES = 32
_MOST_SAMPLED = 1000
_CELLS_PER_BLOCK = 8_000_000
_IMAGES_PER_BLOCK = 500


class TurnedMatch(NamedTuple):
    """An image that comes near to others when one turn is undone."""

    item: int
    turn: Turn
    distance: float  # to the nearest
    others: list[int]  # those that are near enough to be its originals, nearest first; there may be none

    @property
    def may_be_exact(self) -> bool:
        """Whether the signatures are equal, so that the pixels themselves are worth comparing."""
        return self.distance <= _ROUNDING


def turned_matches(signatures: Signatures, queries: Ints, pool: Ints, limits: Floats) -> list[TurnedMatch]:
    """Returns the queries that are, or may be, turned copies of images in the pool, the nearest match first.

    Args:
        signatures: Every item's signature.
        queries: The positions of the items to look up.
        pool: The positions of the items among which to look.
        limits: The distance under which each query, as it lies, would be a near-copy.
    """
    suspects = list(_suspects(signatures, queries, pool, np.maximum(limits, _ROUNDING)))
    if not suspects:
        return []
    # A left knee, flipped, is much nearer to every right knee than it was. So a match has to stand out among the
    # neighbours that the image has in its new position too.
    items, turns = zip(*suspects, strict=True)
    neighbours, distances = nearest(signatures, np.array(items), pool, turns)
    n_chances = len(queries) * len(all_turns(signatures.ndim - 1))
    is_near = distances <= copy_distances(distances, _growth_within(signatures, pool), n_chances)[:, None]
    matches = [
        TurnedMatch(item, turn, float(distances[row, 0]), neighbours[row, is_near[row]].tolist())
        for row, (item, turn) in enumerate(suspects)
    ]
    return sorted(matches, key=lambda match: match.distance)


def _suspects(signatures: Signatures, queries: Ints, pool: Ints, limits: Floats) -> Iterator[tuple[int, Turn]]:
    """Yields each query with each turn that brings it within its limit of another image."""
    turns = all_turns(signatures.ndim - 1)
    positions = np.arange(signatures[0].size).reshape(signatures.shape[1:])
    positions_by_turn = np.stack([turn.undo(positions).ravel() for turn in turns])
    flat = signatures.reshape(len(signatures), -1)
    for row, candidates in _not_ruled_out(signatures, queries, pool, limits):
        turned = unit_rows(flat[queries[row]].astype(np.float64))[positions_by_turn]
        distances = 1 - turned @ unit_rows(flat[candidates].astype(np.float64)).T
        for index in np.flatnonzero(distances.min(axis=1) <= limits[row]):
            yield int(queries[row]), turns[index]


def _not_ruled_out(signatures: Signatures, queries: Ints, pool: Ints, limits: Floats) -> Iterator[tuple[int, Ints]]:
    """Yields the row of each query whose profile is within its limit of some others', with the nearest of those."""
    pool_profiles, query_profiles = profiles(signatures, pool), profiles(signatures, queries)
    least_likeness = 1 - limits - _ROUNDING
    block_size = max(16, _CELLS_PER_BLOCK // len(pool))
    for start in counted("looking for turned copies in blocks of images", range(0, len(queries), block_size)):
        rows = slice(start, start + block_size)
        likeness = query_profiles[rows] @ pool_profiles.T
        close_rows = np.flatnonzero(likeness.max(axis=1) >= least_likeness[rows])
        best_columns = largest(likeness[close_rows], min(_CANDIDATES, len(pool)))
        for row, columns in zip(close_rows.tolist(), best_columns, strict=True):
            candidates = pool[columns[likeness[row, columns] >= least_likeness[start + row]]]
            candidates = candidates[candidates != queries[start + row]]  # a case may be listed in both partitions
            if len(candidates):
                yield start + row, candidates


def profiles(signatures: Signatures, items: Ints) -> NDArray[np.float32]:
    """Returns rows of length 1 that no turn changes. Their dot product is at least the correlation in any turn.

    A flip changes only the signs of an image's cosine coefficients, and a quarter turn also exchanges coefficients
    such as (1, 2) and (2, 1). So a profile holds the sizes of the coarse ones, sorted within each group that can be
    exchanged, and then the joint size of all the rest.
    """
    n_axes = signatures.ndim - 1
    coarse_part = (slice(None), *[slice(_FREQUENCIES)] * n_axes)
    blocks = []
    for start in range(0, len(items), _IMAGES_PER_BLOCK):
        block = signatures[items[start : start + _IMAGES_PER_BLOCK]].astype(np.float32)
        sizes = np.abs(dctn(block, axes=range(1, n_axes + 1), norm="ortho"))
        coarse = sizes[coarse_part].reshape(len(block), -1)
        columns = [np.sort(coarse[:, groups], axis=-1).reshape(len(block), -1) for groups in _exchangeable(n_axes)]
        sizes[coarse_part] = 0
        rest = np.linalg.norm(sizes.reshape(len(block), -1), axis=1, keepdims=True)
        blocks.append(unit_rows(np.hstack([*columns, rest])))
    return np.concatenate(blocks)


@cache
def _exchangeable(n_axes: int) -> list[Ints]:
    """Returns the groups of coarse coefficients that turns exchange: for each size of group, a row for each group."""
    shape = (_FREQUENCIES,) * n_axes
    positions = np.arange(_FREQUENCIES**n_axes).reshape(shape)
    exchanged = np.stack([positions.transpose(order).ravel() for order in permutations(range(n_axes))], axis=1)
    by_size = defaultdict(list)
    for group in sorted({tuple(sorted(set(row))) for row in exchanged.tolist()}):
        by_size[len(group)].append(group)
    return [np.array(groups) for groups in by_size.values()]


def _growth_within(signatures: Signatures, pool: Ints) -> float:
    """Measures `growth_of` among the pool's own images, since the queries may all lie another way."""
    sample = pool[:: len(pool) // _MOST_SAMPLED + 1]
    _, distances = nearest(signatures, sample, pool)
    return growth_of(distances[:, 1:])  # the nearest is the image itself
