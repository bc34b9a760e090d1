"""The exact distance to a surface that lies nearby. On a large organ it is several times as fast as a k-d tree."""

from functools import lru_cache

import numpy as np
from numba import njit

from medassay.stats.arrays import Floats, Ints

_REACH = 12  # in typical voxels


def distances_nearby(places: Ints, others: Ints, shape: tuple[int, ...], spacing: tuple[float, ...]) -> Floats:
    """From each of `places` to the nearest of `others`, and NaN where that is out of reach.

    Both are positions in a flat array, whose `shape` and `spacing` start with its fastest axis. The others rise.
    """
    (width, height, depth), (step, *across) = (*shape, 1)[:3], (*spacing, spacing[-1])[:3]
    offsets, squares = _lines_around(*across)
    starts = np.concatenate([[0], np.cumsum(np.bincount(others // width, minlength=height * depth))])
    found = np.full(len(places), np.inf)
    _search(places, others, starts, width, height, depth, float(step), offsets, squares, found)
    return np.sqrt(np.where(found <= squares[-1], found, np.nan))


@lru_cache(maxsize=8)
def _lines_around(up: float, deep: float) -> tuple[Ints, Floats]:
    """The offsets of all lines along the fastest axis that are within reach, nearest first, and their squares."""
    reach = _REACH * np.sqrt(up * deep)
    rows, planes = (np.arange(-int(reach / step), int(reach / step) + 1) for step in (up, deep))
    offsets = np.stack(np.meshgrid(rows, planes), axis=-1).reshape(-1, 2)
    squares = np.square(offsets * [up, deep]).sum(axis=1, dtype=float)
    order = np.argsort(squares)[: np.count_nonzero(squares < reach**2)]
    return offsets[order], squares[order]


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _search(
    places: Ints,
    others: Ints,
    starts: Ints,
    width: int,
    height: int,
    depth: int,
    step: float,
    offsets: Ints,
    squares: Floats,
    found: Floats,
) -> None:
    for i, place in enumerate(places):
        best, own_line = found[i], place // width
        own_row, own_plane = own_line % height, own_line // height
        for k, square in enumerate(squares):
            if square >= best:
                break
            row, plane = own_row + offsets[k, 0], own_plane + offsets[k, 1]
            if 0 <= row < height and 0 <= plane < depth:
                line = plane * height + row
                level = place + (line - own_line) * width
                for j in range(starts[line], starts[line + 1]):
                    best = min(best, square + ((others[j] - level) * step) ** 2)
                    if others[j] >= level:
                        break
        found[i] = best
