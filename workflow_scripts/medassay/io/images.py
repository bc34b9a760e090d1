"""A picture file to an array: height and width, or three axes for a volume, and then channels."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from medassay.errors import InputError, Problem
from medassay.io.npz import DAMAGE

_COLOURS_AT_MOST = 4


@cache
def readable_suffixes() -> frozenset[str]:
    common = {"PNG", "JPEG", "JPEG2000", "TIFF", "BMP", "GIF", "WEBP", "PPM"}
    return frozenset({".npy", *(suffix for suffix, name in Image.registered_extensions().items() if name in common)})


def read_image(path: Path) -> NDArray[Any]:
    try:
        if path.suffix.lower() == ".npy":
            return _with_channels(np.load(path, allow_pickle=False))
        with Image.open(path) as picture:
            frames = [np.atleast_3d(_plain(frame)) for frame in ImageSequence.Iterator(picture)]
        # A further frame of another size is a thumbnail, as cameras and scanners add.
        is_volume = len(frames) > 1 and all(frame.shape[:2] == frames[0].shape[:2] for frame in frames)
        return np.stack(np.broadcast_arrays(*frames)) if is_volume else frames[0]
    except (*DAMAGE, Image.DecompressionBombError):
        # The file's name is a case id, so it goes where reports can leave it out.
        cause, remedy = "a file is damaged, too large or no picture", "Replace it, or take it out of the folder."
        raise InputError(Problem("`images`", "", cause, remedy, str(path))) from None


def _plain(frame: Image.Image) -> NDArray[Any]:
    """Palettes are looked up and transparency is dropped, so that a copy in another mode has the same pixels."""
    keeps_its_values = frame.mode in ("L", "RGB", "I", "F") or frame.mode.startswith("I;16")
    return np.asarray(frame if keeps_its_values else frame.convert("RGB"))


def _with_channels(array: NDArray[Any]) -> NDArray[Any]:
    array = array.squeeze()
    if array.ndim > 2 and array.shape[0] <= _COLOURS_AT_MOST < array.shape[-1]:
        array = np.moveaxis(array, 0, -1)
    if array.ndim <= 2 or array.shape[-1] > _COLOURS_AT_MOST:
        array = array[..., None]
    if array.ndim not in (3, 4) or array.dtype.kind not in "biuf" or not array.size:
        raise ValueError("not a picture")
    return array
