"""Reads one case's reference mask and prediction onto one grid, and finds their connected regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from medassay.formats.grids import on_grid_of
from medassay.formats.label_maps import read_label_map
from medassay.formats.label_meanings import Numbering, numbered_alike
from medassay.formats.volume import Array, Volume
from medassay.notes import Note
from medassay.phrases import listing
from medassay.tasks.detection.score_maps import Prediction, ScoreMapOptions, connected, read_prediction


class MaskJobOptions(ScoreMapOptions):
    """All that reading a case depends on, besides its files."""

    structures: dict[str, list[int]]  # each class's labels; empty where every label is a lesion of one class
    grid_tolerance_mm: float | None
    ignore_label: int | None  # the reference's label for regions to ignore


@dataclass(frozen=True)
class Regions:
    """The connected regions of a mask.

    Attributes:
        numbers: Each voxel's region, from 1, or 0 outside them.
        values: What the regions were found in: a structure's voxels, labels or scores.
    """

    numbers: Array
    values: Array


@dataclass(frozen=True)
class MaskCase:
    """One case's masks, on the reference's grid.

    Attributes:
        reference: The reference's label map, without the label to ignore.
        predicted: The prediction's labels, or its scores with 0 outside the marks.
        labels_by_class: Each class's labels. It is empty where every label is a lesion of one class.
        is_ignored: Whether each voxel is in a region to ignore, or None where the case has no such mask.
        has_scores: Whether `predicted` holds scores.
        numbering: What was learned in giving the two masks the same labels.
        warnings: Each completes the sentence "In 3 cases, ...".
    """

    reference: Volume
    predicted: Array
    labels_by_class: list[list[int]]
    is_ignored: Array | None
    has_scores: bool
    numbering: Numbering
    warnings: list[Note]

    @property
    def n_classes(self) -> int:
        return len(self.labels_by_class) or 1

    def regions(self, class_number: int) -> tuple[Regions, Regions]:
        """Returns one class's lesions and marks. Classes are searched apart, since one may lie within another."""
        reference = self._of_class(self.reference.voxels, class_number)
        lesions = Regions(connected(reference), reference)
        if self.has_scores:
            return lesions, Regions(connected(self.predicted != 0), self.predicted)
        predicted = self._of_class(self.predicted, class_number)
        return lesions, Regions(connected(predicted), predicted)

    def _of_class(self, labels: Array, class_number: int) -> Array:
        if not self.labels_by_class:
            return labels
        return np.isin(labels, self.labels_by_class[class_number]).view(np.uint8)


def read_case(files: Mapping[str, str], options: MaskJobOptions) -> MaskCase:
    """Reads one case.

    Args:
        files: The paths of its `reference` and its `prediction`, and of its regions to `ignore` if it has any.
        options: How to read them.
    """
    tolerance = options["grid_tolerance_mm"]
    labels_by_class = list(options["structures"].values())
    reference = read_label_map(Path(files["reference"]))
    prediction, has_scores, prediction_warnings = _read_prediction(Path(files["prediction"]), options)
    prediction, assumption = on_grid_of(reference, prediction, tolerance)
    numbering = Numbering()
    if labels_by_class:
        reference, prediction, numbering = numbered_alike(reference, prediction, options["structures"])

    is_ignored = None
    if options["ignore_label"]:
        is_ignored = reference.voxels == options["ignore_label"]
        reference = replace(reference, voxels=np.where(is_ignored, 0, reference.voxels))
    if options["is_picai"] and not labels_by_class:  # its labels are grades, and one lesion may have several
        reference = replace(reference, voxels=(reference.voxels != 0).view(np.uint8))
    if "ignore" in files:
        regions, _ = on_grid_of(reference, read_label_map(Path(files["ignore"])), tolerance)
        is_in_region = regions.voxels != 0
        is_ignored = is_in_region if is_ignored is None else is_ignored | is_in_region

    warnings = [] if assumption is None else [assumption]
    warnings += [*prediction_warnings, *numbering.warnings]
    warnings += _warn_of_unlisted_labels(reference.voxels, labels_by_class)
    if not has_scores:
        warnings += _warn_of_unlisted_labels(prediction.voxels, labels_by_class)
    return MaskCase(reference, prediction.voxels, labels_by_class, is_ignored, has_scores, numbering, warnings)


def _warn_of_unlisted_labels(voxels: Array, labels_by_class: Sequence[Sequence[int]]) -> list[Note]:
    if not labels_by_class:
        return []
    listed = {label for labels in labels_by_class for label in labels}
    unlisted = sorted(set(np.unique(voxels[voxels != 0]).tolist()) - listed)
    if not unlisted:
        return []
    template = "the label {labels} was not scored, because `structures` does not list it"
    return [Note("LABELS_NOT_SCORED", template, labels=listing(unlisted))]


def _read_prediction(path: Path, options: MaskJobOptions) -> Prediction:
    if len(options["structures"]) > 1:
        return Prediction(read_label_map(path), has_scores=False)
    return read_prediction(path, options)
