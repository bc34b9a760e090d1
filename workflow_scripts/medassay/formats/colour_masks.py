"""Reads an RGB image in which each structure has a colour of its own."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from medassay.formats.folders import is_bitmap_or_tiff
from medassay.formats.images.colours import most_common_on_border
from medassay.formats.segments import Segment, Segments
from medassay.formats.volume import Array, Volume

_COLOUR = re.compile(r"#[0-9a-f]{6}", re.IGNORECASE)
_BLACK, _WHITE = 0x000000, 0xFFFFFF
_MOST_COLOURS = 64
_FEWEST_PIXELS_IN_A_ROW = 1.5  # on average; the blended colours of a smoothed edge come one pixel at a time


def is_colour(name: str) -> bool:
    """Returns whether a name is a colour as #rrggbb. A segment's name may start with # too, as `#1 liver` does."""
    return _COLOUR.fullmatch(name) is not None


def is_colour_mask(volume: Volume) -> bool:
    """Three channels of 0 and 1 are one-hot labels, and not colours."""
    if not (is_bitmap_or_tiff(volume.path) and volume.has_channels and volume.voxels.shape[-1] == 3):
        return False
    return volume.voxels.dtype == np.uint8 and bool(volume.voxels.max() > 1)


def colour_segments(image: Volume) -> Segments:
    """Returns a segment for each colour, named as #rrggbb. The background is black, or failing that, white."""
    red, green, blue = np.moveaxis(image.voxels.astype(np.uint32), -1, 0)
    packed = red << 16 | green << 8 | blue
    colours, n_pixels = np.unique(packed, return_counts=True)
    _refuse_blended(image, packed, n_pixels)
    background = _WHITE if colours[0] != _BLACK and most_common_on_border(packed) == _WHITE else _BLACK
    grid = replace(image, voxels=packed, has_channels=False)
    drawn = [colour for colour in colours.tolist() if colour != background]
    return Segments(
        image.path, grid, tuple(Segment(f"#{colour:06x}", None, partial(_mask_of, grid, colour)) for colour in drawn)
    )


def _mask_of(grid: Volume, colour: int) -> Volume:
    return replace(grid, voxels=grid.voxels == colour)


def _refuse_blended(image: Volume, packed: Array, n_pixels: Array) -> None:
    """The pixels of a smoothed edge have none of the structures' colours, so each structure would shrink."""
    flat = packed.ravel()
    starts_a_run = np.concatenate([[True], flat[1:] != flat[:-1]])
    _, n_runs = np.unique(flat[starts_a_run], return_counts=True)
    n_scattered = int((n_pixels / n_runs < _FEWEST_PIXELS_IN_A_ROW).sum())
    if len(n_pixels) > _MOST_COLOURS or n_scattered > max(3, len(n_pixels) / 2):
        cause = "the image has many blended colours, as a photograph or a mask with smoothed edges has"
        remedy = "Save the mask with one exact colour for each structure, without anti-aliasing or interpolation."
        raise image.refuse(cause, remedy, code="NOT_A_LABEL_MAP")
