"""Reads a prediction that is a volume: a label map, a map of scores, a detection map or a softmax volume."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from medassay.formats.folders import is_bitmap_or_tiff
from medassay.formats.label_maps import ROUNDING, holds_scaled_labels, read_label_map
from medassay.formats.volume import Array, Volume
from medassay.formats.volumes import read_volume
from medassay.notes import Note
from medassay.stats.arrays import sigmoid
from medassay.tasks.detection.candidates import MOST_VOXELS_OF_A_SPECK, Extraction, extract_candidates

_NO_PROBABILITY = 1e-12
# A label map whose regions fall into more pieces of one value than this, on average, is taken for a map of scores.
_MOST_PIECES_PER_REGION = 4
_ENDED_AT_SPECKS = Note(
    "CANDIDATES_ENDED_AT_SPECKS",
    "the dynamic extraction of candidates ended early, as it does in PI-CAI's own code, because the highest values "
    "left were in regions of at most {n_voxels} voxels; any fainter lesion was not extracted",
    n_voxels=MOST_VOXELS_OF_A_SPECK,
)


class ScoreMapOptions(TypedDict):
    """What the config says of a model's volumes."""

    threshold: float | None  # the config's `mask_threshold`
    scores: str  # the model's: probability, logit or score
    candidates: Extraction | None  # the model's
    is_picai: bool


class Prediction(NamedTuple):
    """A label map or, with `has_scores`, a map of scores with 0 outside the marks."""

    volume: Volume
    has_scores: bool
    warnings: tuple[Note, ...] = ()


def read_prediction(path: Path, options: ScoreMapOptions) -> Prediction:
    """Reads a model's volume for one class."""
    volume = read_volume(path)
    if np.isnan(volume.voxels.min()) or np.isinf(volume.voxels.max()):
        raise volume.refuse(
            "the map contains NaN or infinity", "Give every voxel a finite value.", code="INVALID_VALUE"
        )
    if options["candidates"] is not None:
        return _candidates_of(volume, options["candidates"], options["scores"])
    if options["is_picai"] and volume.has_channels and volume.voxels.dtype.kind == "f":
        volume = _lesion_channel(volume, options["scores"])
    config_implies_scores = options["threshold"] is not None or options["scores"] != "probability"
    if volume.has_channels or (not config_implies_scores and _looks_like_labels(volume)):
        labels = read_label_map(path)
        _refuse_scores_as_labels(volume, labels.voxels)
        return Prediction(labels, has_scores=False)

    scores = _scores(volume, options["scores"])
    if options["is_picai"]:
        _require_detection_map(volume, scores)
    else:
        scores = _only_the_marks(volume, scores, options["threshold"])
    return Prediction(replace(volume, voxels=scores), has_scores=True)


def connected(labels: Array) -> Array:
    """Numbers the regions of voxels that have one label and touch, even at a corner."""
    from scipy import ndimage
    from skimage.measure import label

    # Only the box around the labels is searched, to spare memory.
    boxes = ndimage.find_objects((labels != 0).view(np.uint8))
    if not boxes:
        return np.zeros(labels.shape, np.uint8)
    (box,) = boxes
    numbers_in_box = label(labels[box], connectivity=labels.ndim)
    numbers = np.zeros(labels.shape, np.min_scalar_type(numbers_in_box.max()))
    numbers[box] = numbers_in_box
    return numbers


def _candidates_of(volume: Volume, extraction: Extraction, kind_of_scores: str) -> Prediction:
    if volume.has_channels:
        volume = _lesion_channel(volume, kind_of_scores)
    holds_greys = is_bitmap_or_tiff(volume.path) and volume.voxels.max() > 1
    if volume.voxels.dtype.kind != "f" and volume.voxels.any() and not holds_greys:
        cause = "the file holds whole numbers, but `candidates` needs the probability of a lesion in each voxel"
        remedy = "Give the softmax volume, and not the label map that was made from it."
        raise volume.refuse(cause, remedy, code="LABELS_AS_SCORES")
    # Equal peaks are taken in the order of the voxels. PI-CAI's code reads a file with SimpleITK, as (z, y, x).
    axes = list(range(len(volume.shape)))
    if volume.usual_reader:
        axes.reverse()
    extracted = extract_candidates(_scores(volume, kind_of_scores).transpose(axes), extraction)
    detection_map = replace(volume, voxels=extracted.detection_map.transpose(axes))
    return Prediction(detection_map, True, (_ENDED_AT_SPECKS,) if extracted.ended_at_specks else ())


def _lesion_channel(volume: Volume, kind_of_scores: str) -> Volume:
    """Reduces the channels of the background and the lesion to one. The log-odds are the difference of two logits."""
    n_channels = volume.voxels.shape[-1]
    if n_channels != 2:
        cause = f"the volume has {n_channels} channels, and it is unknown which of them is the lesion"
        remedy = "Save only the channel of the lesion, or that of the background and then that of the lesion."
        raise volume.refuse(cause, remedy, code="UNSUPPORTED_SHAPE")
    background, lesion = np.moveaxis(volume.voxels, -1, 0)
    return replace(volume, voxels=lesion - background if kind_of_scores == "logit" else lesion, has_channels=False)


def _require_detection_map(volume: Volume, scores: Array) -> None:
    """Scored as it is, a softmax volume would give a few huge candidates, and an AP that looks like a poor model's."""
    if scores.min() < 0:
        cause = "a detection map must not have negative values"
        remedy = "Give each candidate a confidence above 0, and every other voxel 0."
        raise volume.refuse(cause, remedy, code="OUT_OF_RANGE")
    is_inside = scores != 0
    if 2 * np.count_nonzero(is_inside) > scores.size:
        evidence = "most of its voxels are above 0"
    elif not _has_one_value_per_region(scores, is_inside):
        evidence = "its values vary within a connected region"
    else:
        return
    cause = f"this looks like a softmax volume and not a detection map, because {evidence}"
    remedy = (
        "To extract lesion candidates from it, give the model `candidates: dynamic`, or a threshold as in "
        "`candidates: 0.5`. In a detection map, all voxels of a candidate hold its one confidence, and the rest are 0."
    )
    raise volume.refuse(cause, remedy, code="NOT_A_DETECTION_MAP")


def _has_one_value_per_region(scores: Array, is_inside: Array) -> bool:
    region_of_voxel = connected(is_inside)[is_inside]
    values = scores[is_inside].astype(np.float32)
    one_value_of_region = np.zeros(int(region_of_voxel.max(initial=0)) + 1, np.float32)
    one_value_of_region[region_of_voxel] = values
    return bool((one_value_of_region[region_of_voxel] == values).all())


def _scores(volume: Volume, kind_of_scores: str) -> Array:
    if kind_of_scores == "logit":
        return sigmoid(volume.voxels.astype(float))
    if kind_of_scores == "probability":
        return _probabilities(volume)
    return volume.voxels


def _looks_like_labels(volume: Volume) -> bool:
    values = volume.voxels
    if values.dtype.kind != "f":
        return True
    holds_whole_numbers = values.max() > 1 and not (values % 1).any()
    return bool(holds_whole_numbers or holds_scaled_labels(volume))


def _refuse_scores_as_labels(volume: Volume, labels: Array) -> None:
    if labels.max() <= 1:
        return
    n_pieces = int(connected(labels).max())
    n_regions = int(connected(labels != 0).max())
    if n_pieces > _MOST_PIECES_PER_REGION * n_regions:
        cause = "its regions contain many different values, so it looks like a map of scores rather than a label map"
        raise volume.refuse(cause, "Set `scores: score`, or save a label map.", code="NOT_A_LABEL_MAP")


def _probabilities(volume: Volume) -> Array:
    """Returns the map's values from 0 to 1. An image file of whole numbers is scaled by the largest of its type."""
    values = volume.voxels
    if values.dtype.kind in "iu" and is_bitmap_or_tiff(volume.path):
        values = values / np.iinfo(values.dtype).max
    if values.min() < -ROUNDING or values.max() > 1 + ROUNDING:
        cause = (
            f"a probability map must lie between 0 and 1, but this one runs from {values.min():.3g} to "
            f"{values.max():.3g}"
        )
        remedy = "Set `scores: logit` or `scores: score`. For label maps, remove `mask_threshold`."
        raise volume.refuse(cause, remedy, code="OUT_OF_RANGE")
    if values.dtype.kind == "f":  # resampling leaves zeros and ones a little off
        values = np.where(values < _NO_PROBABILITY, 0, np.minimum(values, 1))
    return values


def _only_the_marks(volume: Volume, scores: Array, threshold: float | None) -> Array:
    if threshold is not None:
        return np.where(scores >= threshold, scores, 0)
    if 2 * np.count_nonzero(scores) > scores.size:
        cause = "most voxels have a score other than 0, so separate marks cannot be told apart"
        raise volume.refuse(
            cause, "Set `mask_threshold` to the lowest score that belongs to a mark.", code="MISSING_KEY"
        )
    return np.where(scores > 0, scores, 0)
