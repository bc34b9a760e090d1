"""Smooth random images and volumes, of which no two are alike."""

import numpy as np
from scipy.ndimage import gaussian_filter


def textures(n, shape=(48, 48), seed=0):
    smooth = gaussian_filter(np.random.default_rng(seed).normal(size=(n, *shape)), (0, *(side / 20 for side in shape)))
    return (128 + 35 * smooth / smooth.std()).clip(0, 255).astype("uint8")
