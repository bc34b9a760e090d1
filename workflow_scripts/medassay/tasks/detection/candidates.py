"""Turns a softmax volume into a detection map, by the rules of report_guided_annotation's lesion extraction.

A detection map is 0 outside the lesion candidates, and every voxel of a candidate holds that candidate's confidence.
"""

from typing import Literal, NamedTuple

import numpy as np

from medassay.formats.volume import Array

Extraction = float | Literal["dynamic"]  # the config's `candidates`

MOST_VOXELS_OF_A_SPECK = 10  # a region of this size or less is no candidate
MOST_CANDIDATES = 5
LOWEST_PEAK = 0.01
PEAK_TO_THRESHOLD = 2.5


class Extracted(NamedTuple):
    """A detection map, and whether the dynamic extraction ended because the highest values left were only specks."""

    detection_map: Array
    ended_at_specks: bool = False


def extract_candidates(softmax: Array, extraction: Extraction) -> Extracted:
    """Returns the detection map of a volume of probabilities.

    The work is done in single precision, as picai_eval does it, so that the same voxels reach each threshold.
    """
    softmax = softmax.astype(np.float32)
    if extraction == "dynamic":
        return _dynamic(softmax)
    return Extracted(_at_threshold(softmax, np.float32(extraction)))


def _at_threshold(softmax: Array, threshold: np.float32) -> Array:
    """Each region that reaches the threshold, and is more than a speck, gets its highest value throughout."""
    is_inside = softmax >= threshold
    region_of_voxel = _regions(is_inside)[is_inside]
    n_voxels = np.bincount(region_of_voxel)
    peaks = np.zeros(len(n_voxels), np.float32)
    np.maximum.at(peaks, region_of_voxel, softmax[is_inside])
    peaks[n_voxels <= MOST_VOXELS_OF_A_SPECK] = 0
    detection_map = np.zeros_like(softmax)
    detection_map[is_inside] = peaks[region_of_voxel]
    return detection_map


def _dynamic(softmax: Array) -> Extracted:
    """Takes out one region at a time, each at a threshold that follows the highest value that is left."""
    detection_map = np.zeros_like(softmax)
    remaining = softmax.copy()
    n_candidates = 0
    while n_candidates < MOST_CANDIDATES and (peak := remaining.max()) >= LOWEST_PEAK:
        threshold = peak / np.float32(PEAK_TO_THRESHOLD)
        box = _box_with_margin(remaining >= threshold)
        regions = _at_threshold(remaining[box], threshold)
        confidence = regions.max()
        if confidence == 0:
            return Extracted(detection_map, ended_at_specks=True)
        is_candidate = _regions(regions == confidence) == 1  # of several with the same peak, the first
        # What touches an earlier candidate is the flank of that lesion, and not another one.
        if not detection_map[box][_with_neighbours(is_candidate)].any():
            detection_map[box][is_candidate] = confidence
            n_candidates += 1
        remaining[box][is_candidate] = 0
    return Extracted(detection_map)


def _box_with_margin(mask: Array) -> tuple[slice, ...]:
    """Returns the box around a mask's voxels and their neighbours. Searching only there saves most of the time."""
    from scipy import ndimage

    (box,) = ndimage.find_objects(mask.view(np.uint8))
    return tuple(slice(max(axis.start - 1, 0), axis.stop + 1) for axis in box)


def _regions(mask: Array) -> Array:
    """Numbers a mask's regions from 1. Voxels are connected even if they touch only at a corner."""
    from scipy import ndimage

    numbers: Array = ndimage.label(mask, structure=np.ones((3,) * mask.ndim))[0]
    return numbers


def _with_neighbours(mask: Array) -> Array:
    from scipy import ndimage

    grown: Array = ndimage.maximum_filter(mask, size=3, mode="constant")
    return grown
