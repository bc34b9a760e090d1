"""Reads a file as a label map: one small whole number per voxel, with 0 for the background."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from medassay.formats.folders import is_bitmap_or_tiff, refuse_case_file
from medassay.formats.volume import Array, Volume
from medassay.formats.volumes import read_volume

WHITE = 255
LARGEST_LABEL = 2**31 - 1
ROUNDING = 0.01  # scaling and resampling leave whole numbers, and the ends of a probability's range, a little off
NOT_LABELS = (
    "Save a label map, with one whole number per voxel. If these are predicted probabilities of one structure, set "
    "`threshold`; if of several, save their argmax."
)
_WHITE_16_BIT = 65535
_SLAB_VOXELS = 4_000_000
_MAX_ONE_HOT_CHANNELS = 32


def read_label_map(path: Path) -> Volume:
    """Returns a mask as unsigned labels without channels.

    One-hot channels become their argmax, and a 16-bit image in black and white becomes 0 and 255. A JPEG file, any
    other channels, and values that are not whole numbers are refused.
    """
    return as_label_map(read_labels(path))


def read_labels(path: Path) -> Volume:
    """Returns a mask's whole numbers, with any channels that the file has."""
    if path.suffix.lower() in (".jpg", ".jpeg"):
        cause = "the mask is a JPEG file, and JPEG compression changes the values near every edge"
        raise refuse_case_file(path, cause, "Save the original mask as PNG.", code="LOSSY_MASK")
    volume = read_volume(path, to_labels=partial(_as_labels, path))
    if is_bitmap_or_tiff(path) and _is_16_bit_black_and_white(volume.voxels):
        volume = replace(volume, voxels=(volume.voxels >> 8).astype(np.uint8))
    return volume


def as_label_map(volume: Volume) -> Volume:
    """Returns what `read_labels` gave without its channels."""
    for axis in _possible_channel_axes(volume):
        if _is_one_hot(volume.voxels, axis):
            return replace(volume, voxels=volume.voxels.argmax(axis).astype(np.uint8), has_channels=False)
    if volume.has_channels:
        cause = f"the mask has {volume.voxels.shape[-1]} channels or colours, which are not one-hot with a background"
        raise volume.refuse(cause, "Save one label per voxel, with 0 for the background.", code="NOT_A_LABEL_MAP")
    if volume.is_bare_array and _is_grey_in_three_channels(volume.voxels):
        return replace(volume, voxels=volume.voxels[..., 0])
    return volume


def read_thresholded(path: Path, threshold: float, *, logits: bool, faint: bool) -> tuple[Volume, bool]:
    """Reads a map of one structure's probability as a mask of 0 and 1. A label map is read as it is.

    Args:
        threshold: The probability at or above which a voxel is in the structure, even if the file holds logits.
        logits: Whether a map of floats holds logits.
        faint: Whether a bitmap or TIFF of only 0 and 1 is known to be a probability map, on which 1 is nearly black.
            Otherwise it is a label map.

    Returns:
        The mask, and whether it was made by thresholding.
    """
    volume = read_volume(path)
    if holds_scaled_labels(volume) and not logits:
        return read_label_map(path), False
    if volume.has_channels:
        if not _holds_fractions(volume.voxels):
            return read_label_map(path), False
        volume = _foreground_scores(volume, logits=logits)

    voxels = volume.voxels
    lowest = float(voxels.min())
    highest = float(voxels.max())
    if np.isnan(lowest):
        raise volume.refuse("the map holds NaN", "Replace each NaN with a number.", code="MISSING_VALUE")
    if voxels.dtype.kind != "f":
        # Integers are probabilities only as the greys of an image, where white is 1.
        holds_greys = is_bitmap_or_tiff(path) and voxels.dtype != bool and (highest > 1 or faint)
        if not holds_greys:
            return read_label_map(path), False
        white = WHITE if voxels.dtype.itemsize == 1 else _WHITE_16_BIT
        cutoff = threshold * white
    elif logits:
        cutoff = float(np.log(threshold / (1 - threshold)))
    else:
        _require_probabilities(volume, lowest, highest)
        cutoff = threshold
    return replace(volume, voxels=(voxels >= cutoff).view(np.uint8)), True


def labels_in(voxels: Array) -> list[int]:
    """Returns the labels of a mask in rising order, without the background. Only the start of each run is looked at."""
    flat = voxels.ravel("K")
    labels = np.unique(np.concatenate([flat[:1], flat[1:][flat[1:] != flat[:-1]]]))
    return [int(label) for label in labels if label]


def holds_scaled_labels(volume: Volume) -> bool:
    """Returns whether a file that looks like a map of scores is whole labels, moved a little by its scale factor."""
    if not volume.rounding or volume.voxels.max() < 1.5:  # without a label above 1, it may well be probabilities
        return False
    return bool(np.abs(volume.voxels - np.rint(volume.voxels)).max() <= _label_tolerance(volume.rounding))


def _holds_fractions(voxels: Array) -> bool:
    return voxels.dtype.kind == "f" and bool((voxels % 1).any())


def _foreground_scores(volume: Volume, *, logits: bool) -> Volume:
    """Reduces the two channels of a softmax to one. The foreground's log-odds are the difference of the two logits."""
    n_channels = volume.voxels.shape[-1]
    if n_channels != 2:
        cause = f"the map has {n_channels} channels, but a probability map may have only one or two"
        raise volume.refuse(cause, "Save their argmax as a label map.", code="UNSUPPORTED_SHAPE")
    background, foreground = np.moveaxis(volume.voxels, -1, 0)
    scores = foreground - background if logits else foreground
    return replace(volume, voxels=scores, has_channels=False)


def _require_probabilities(volume: Volume, lowest: float, highest: float) -> None:
    if lowest < -ROUNDING or highest > 1 + ROUNDING:
        cause = f"a probability map runs from 0 to 1, but this one runs from {lowest:.3g} to {highest:.3g}"
        remedy = "For logits, set `scores: logit`. For label maps, remove `threshold`."
        raise volume.refuse(cause, remedy, code="OUT_OF_RANGE")


def _label_tolerance(rounding: float) -> float:
    """Returns how far a value may be from a whole number and still be a label."""
    return max(ROUNDING, rounding * 1.001)  # the scale factor itself is rounded to float32


def _as_labels(path: Path, values: Array, rounding: float) -> Array:
    """Returns the values in the narrowest unsigned type, and refuses any that are not labels."""
    if values.dtype == np.uint8:
        return values
    tolerance = _label_tolerance(rounding)
    lowest = float(values.min())
    highest = float(values.max())
    if np.isnan(lowest):
        raise refuse_case_file(path, "the mask holds NaN", "Give the background the label 0.", code="MISSING_VALUE")
    if lowest < -tolerance or highest > LARGEST_LABEL:
        cause = "the values are negative or too large for labels"
        raise refuse_case_file(path, cause, NOT_LABELS, code="NOT_A_LABEL_MAP")
    label_type = np.min_scalar_type(round(highest))
    if values.dtype.kind != "f":
        return values.astype(label_type)

    # Floats are rounded in slabs, to keep the temporary arrays small. Both arrays are flattened in memory order.
    labels = np.empty_like(values, dtype=label_type)
    flat_values = values.ravel("K")
    flat_labels = labels.ravel("K")
    for start in range(0, flat_values.size, _SLAB_VOXELS):
        slab = flat_values[start : start + _SLAB_VOXELS]
        rounded = np.rint(slab)
        if np.abs(slab - rounded).max() > tolerance:
            cause = "the values are not whole numbers, so this is not a label map"
            raise refuse_case_file(path, cause, NOT_LABELS, code="NOT_A_LABEL_MAP")
        flat_labels[start : start + _SLAB_VOXELS] = rounded
    return labels


def _is_16_bit_black_and_white(voxels: Array) -> bool:
    if voxels.dtype != np.uint16:
        return False
    return bool(voxels.max() == _WHITE_16_BIT and np.isin(voxels, (0, voxels.max())).all())


def _possible_channel_axes(volume: Volume) -> tuple[int, ...]:
    if volume.has_channels:
        return (-1,)
    if volume.is_bare_array and volume.voxels.ndim == 3:  # it may be a 2D mask with its channels first or last
        return (0, -1)
    return ()


def _is_one_hot(voxels: Array, axis: int) -> bool:
    """Whether every voxel is 1 in exactly one channel, so that the first channel is the background."""
    if voxels.shape[axis] > _MAX_ONE_HOT_CHANNELS or voxels.max() != 1:
        return False
    return bool((voxels.sum(axis, dtype=np.uint8) == 1).all())


def _is_grey_in_three_channels(voxels: Array) -> bool:
    """OpenCV reads a grey PNG as three equal channels. The value 255 shows that they are not three slices."""
    return voxels.shape[2:] == (3,) and bool(voxels.max() == WHITE and (voxels == voxels[..., :1]).all())
