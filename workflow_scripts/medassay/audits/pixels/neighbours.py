"""Finds each image's nearest neighbours, and decides which are too near to be another patient's anatomy."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from medassay.audits.pixels.signatures import resized, unit_rows
from medassay.audits.pixels.turns import Turn
from medassay.progress import counted
from medassay.stats.arrays import Floats, Ints

_LEAST_CORRELATION = 0.95
_REFERENCE_RANK = 10  # the rank of the neighbour that says how alike different images are
_LARGEST_SHARE = 0.1  # a copy is at most this share of that neighbour's distance away
_CHANCE_FLAGS = 0.1  # how many look-alikes in a whole split may be expected to come that near
_DISTANCE_WITH_FEW_IMAGES = 0.001  # a copy's largest distance where there are too few neighbours to go by
_CANDIDATES = 32
_CELLS_PER_BLOCK = 8_000_000  # limits the memory that one block of queries takes
_IMAGES_PER_BLOCK = 2000
_FLOAT16_VALUES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)  # by their bits

Signatures = NDArray[np.float16]


def nearest(signatures: Signatures, queries: Ints, pool: Ints, turns: Sequence[Turn] = ()) -> tuple[Ints, Floats]:
    """Returns each query's nearest items in the pool, and their distances (1 - correlation), nearest first.

    Candidates are found at half the resolution, which is what makes 100,000 images affordable, and then measured.

    Args:
        signatures: Every item's signature.
        queries: The positions of the items whose neighbours are wanted.
        pool: The positions of the items among which to look.
        turns: For each query, a turn to undo first. Without them, the queries are taken as they lie.
    """
    n_neighbours = min(_CANDIDATES, len(pool))
    coarse_pool = _coarse(signatures, pool)
    flat = signatures.reshape(len(signatures), -1)
    neighbours = np.empty((len(queries), n_neighbours), dtype=np.intp)
    distances = np.empty((len(queries), n_neighbours))
    cells_per_query = max(len(pool), flat.shape[1])
    block_size = max(16, _CELLS_PER_BLOCK // cells_per_query)
    for start in counted("comparing blocks of images", range(0, len(queries), block_size)):
        rows = slice(start, start + block_size)
        block = signatures[queries[rows]]
        if turns:
            block = np.stack([turn.undo(signature) for turn, signature in zip(turns[rows], block, strict=True)])
        best_columns = largest(_coarse(block, np.arange(len(block))) @ coarse_pool.T, n_neighbours)
        candidates = pool[np.sort(best_columns, axis=1)]
        rows_of_block = block.reshape(len(block), -1).astype(np.float32)
        candidate_distances = _distances(rows_of_block, flat.view(np.uint16), candidates, _FLOAT16_VALUES)
        order = np.argsort(candidate_distances, axis=1, kind="stable")
        neighbours[rows] = np.take_along_axis(candidates, order, axis=1)
        distances[rows] = np.take_along_axis(candidate_distances, order, axis=1)
    return neighbours, distances


def growth_of(distances: Floats) -> float:
    """Estimates 2/m for images that vary in m ways, from how fast the distances from `nearest` grow with the rank."""
    if not has_enough_neighbours(distances):
        return 0.0
    inner = distances[:, _REFERENCE_RANK // 2 - 1]
    outer = distances[:, _REFERENCE_RANK - 1]
    log_ratios = np.log(outer[inner > 0] / inner[inner > 0])
    expected = sum(1 / rank for rank in range(_REFERENCE_RANK // 2, _REFERENCE_RANK))
    return float(np.median(log_ratios)) / expected if len(log_ratios) else 0.0


def copy_distances(distances: Floats, growth: float, n_chances: int) -> Floats:
    """Returns for each query the distance under which a neighbour is a near-copy, given the distances from `nearest`.

    Where images vary in m ways, the chance that a stranger comes within a share t of the k-th neighbour's distance is
    about (k - 1) t^(m/2). Simple shapes, such as masks, have a small m and come very near by chance, so t is lowered
    until few such flags are expected.

    Args:
        growth: 2/m, from `growth_of`.
        n_chances: How many searches could raise such a flag.
    """
    if not has_enough_neighbours(distances):
        return np.full(len(distances), _DISTANCE_WITH_FEW_IMAGES)
    outer = distances[:, _REFERENCE_RANK - 1]
    farthest = distances[:, -1]
    share = nearness_share(growth, n_chances)
    # Augmenting before the split leaves a crowd of copies, so that the k-th neighbour is one too.
    crowded = outer <= share * farthest
    limits: Floats = np.minimum(1 - _LEAST_CORRELATION, share * np.where(crowded, farthest, outer))
    return limits


def has_enough_neighbours(distances: Floats) -> bool:
    return bool(distances.shape[1] >= _REFERENCE_RANK)


def nearness_share(growth: float, n_chances: int) -> float:
    """Returns the share t that `copy_distances` describes."""
    return float(min(_LARGEST_SHARE, (_CHANCE_FLAGS / ((_REFERENCE_RANK - 1) * n_chances)) ** growth))


def _coarse(signatures: Signatures, items: Ints) -> NDArray[np.float32]:
    """Returns these items' signatures at half the resolution, as rows of length 1."""
    sides = [side // 2 for side in signatures.shape[1:]]
    coarse = np.empty((len(items), int(np.prod(sides))), dtype=np.float32)
    for start in range(0, len(items), _IMAGES_PER_BLOCK):
        rows = slice(start, start + _IMAGES_PER_BLOCK)
        block = signatures[items[rows]].astype(np.float32)
        coarse[rows] = unit_rows(resized(block, sides).reshape(len(block), -1))
    return coarse


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _distances(queries: NDArray[Any], bits: NDArray[np.uint16], candidates: Ints, values: NDArray[Any]) -> Floats:
    """Returns each query's distance to each of its candidates.

    Half the squared difference equals 1 - correlation, and keeps its precision for near-copies. The candidates'
    signatures are given as `bits` to look up in `values`, because Numba has no 16-bit floats.
    """
    distances = np.empty(candidates.shape)
    for row in range(candidates.shape[0]):
        query = queries[row]
        for column in range(candidates.shape[1]):
            candidate = bits[candidates[row, column]]
            total = 0.0
            for pixel in range(len(query)):
                difference = values[candidate[pixel]] - query[pixel]
                total += difference * difference
            distances[row, column] = total / 2
    return distances


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def largest(values: NDArray[Any], n_neighbours: int) -> Ints:
    """Returns the columns of each row's largest values, in no order.

    One comparison rejects nearly every column, which makes this faster than a partition.
    """
    columns = np.zeros((values.shape[0], n_neighbours), dtype=np.intp)
    for row in range(values.shape[0]):
        best = np.full(n_neighbours, -np.inf, dtype=np.float32)
        weakest = best[0]
        for column in range(values.shape[1]):
            if values[row, column] > weakest:
                slot = best.argmin()
                best[slot] = values[row, column]
                columns[row, slot] = column
                weakest = best.min()
    return columns
