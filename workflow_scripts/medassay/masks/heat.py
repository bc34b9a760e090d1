"""Heat maps: brought to an image's size, and cut into a mask or into boxes."""

from collections.abc import Sequence

import numpy as np

from medassay.stats.arrays import Bools, Floats

_BOX_LEVELS = (60, 180)  # of 255


def is_flat(heat: Floats) -> bool:
    """A map that is constant or holds NaN or infinity points nowhere."""
    return not -np.inf < heat.min() < heat.max() < np.inf


def resized(heat: Floats, shape: Sequence[int]) -> Floats:
    """Linear between pixel centres, as PyTorch's `align_corners=False`.

    SciPy's zoom leaves rounding noise on a plateau, which would move the first maximum.
    """
    for axis, length in reversed(list(enumerate(shape))):
        if (given := heat.shape[axis]) != length:
            positions = ((np.arange(length) + 0.5) * (given / length) - 0.5).clip(0, given - 1)
            below = positions.astype(int)
            rises = np.diff(heat, axis=axis, append=heat.take([-1], axis)).take(below, axis)
            rises *= (positions - below).reshape(-1, *[1] * (heat.ndim - 1 - axis))
            rises += heat.take(below, axis)
            heat = rises
    return heat


def scaled(heat: Floats) -> Floats:
    """From 0 to 1."""
    shares: Floats = (heat - heat.min()) / (heat.max() - heat.min())
    return shares


def hot_region(heat: Floats, threshold: float | None) -> Bools:
    """At or above a share of the map's range; without one, above Otsu's threshold over 256 levels."""
    if threshold is not None:
        return scaled(heat) >= threshold
    from skimage.filters import threshold_otsu

    levels = (255 * scaled(heat)).astype(np.uint8)
    region: Bools = levels > threshold_otsu(hist=np.bincount(levels.ravel(), minlength=256))
    return region


def cut_boxes(heat: Floats, shape: Sequence[int]) -> list[tuple[int, int, int, int]]:
    """x, y, w and h of each connected region above 60 and above 180 of 255 (Wang et al. 2017)."""
    from scipy import ndimage

    if is_flat(heat) or is_flat(heat := resized(heat, shape)):
        return []
    levels = 255 * scaled(heat)
    regions = (ndimage.find_objects(ndimage.label(levels > level, np.ones((3, 3)))[0]) for level in _BOX_LEVELS)
    return sorted({(x.start, y.start, x.stop - x.start, y.stop - y.start) for own in regions for y, x in own})
