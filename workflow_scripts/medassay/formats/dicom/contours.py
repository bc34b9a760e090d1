"""Turns the contours of one slice into a mask."""

from collections.abc import Sequence

import numpy as np

from medassay.formats.volume import Array


def fill_contours(contours: Sequence[Array], shape: tuple[int, int]) -> Array:
    """Returns the pixels whose centres lie inside an odd number of contours, so that an inner contour is a hole.

    A centre that lies exactly on a contour is inside on the contour's low side and outside on its high side. Two
    contours that touch therefore share no pixel.

    Args:
        contours: The vertices of each polygon as (x, y), where pixel centres are whole numbers. They may lie outside
            the mask.
        shape: The mask's length along x and along y.
    """
    starts, ends = _edges_of(contours)
    # An edge crosses the rows from its lower end up to, but without, its upper end.
    first_rows = np.ceil(np.minimum(starts[:, 1], ends[:, 1])).clip(0, shape[1]).astype(int)
    end_rows = np.ceil(np.maximum(starts[:, 1], ends[:, 1])).clip(0, shape[1]).astype(int)
    edges, offsets = _expand(end_rows - first_rows)
    rows = first_rows[edges] + offsets
    (x, y), (width, height) = starts[edges].T, (ends - starts)[edges].T
    columns = np.ceil(x + (rows - y) * width / height).clip(0, shape[0]).astype(int)

    # Along a row, each crossing switches between outside and inside.
    switches = np.zeros((shape[1], shape[0] + 1), bool)
    np.logical_xor.at(switches, (rows, columns), True)
    return np.logical_xor.accumulate(switches[:, :-1], axis=1).T


def trace_contours(contours: Sequence[Array], shape: tuple[int, int]) -> Array:
    """Returns the pixels whose centres lie exactly on contours whose vertices are all whole numbers."""
    starts, ends = (vertices.astype(int) for vertices in _edges_of(contours))
    n_steps = np.gcd(*(ends - starts).T).clip(min=1)
    edges, offsets = _expand(n_steps)
    steps = (ends - starts) // n_steps[:, np.newaxis]
    centres = starts[edges] + offsets[:, np.newaxis] * steps[edges]
    centres = centres[((centres >= 0) & (centres < shape)).all(axis=1)]
    mask = np.zeros(shape, bool)
    mask[centres[:, 0], centres[:, 1]] = True
    return mask


def _edges_of(contours: Sequence[Array]) -> tuple[Array, Array]:
    return np.concatenate(contours), np.concatenate([np.roll(contour, -1, axis=0) for contour in contours])


def _expand(counts: Array) -> tuple[Array, Array]:
    """Returns each index as often as its count says, and beside it 0, 1, 2 and so on."""
    indices = np.repeat(np.arange(len(counts)), counts)
    return indices, np.arange(len(indices)) - (np.cumsum(counts) - counts)[indices]
