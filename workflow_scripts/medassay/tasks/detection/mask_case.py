"""Reads one case's reference mask and prediction onto one grid, and finds their connected regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from medassay.formats.case_masks import is_single_image, open_masks
from medassay.formats.folders import refuse_case_file
from medassay.formats.grids import on_grid_of
from medassay.formats.label_maps import read_label_map
from medassay.formats.label_meanings import Numbering, numbered_alike
from medassay.formats.other_grids import on_one_grid
from medassay.formats.volume import Array, Volume
from medassay.notes import Note
from medassay.phrases import listing
from medassay.tasks.detection.score_maps import ScoreMapOptions, connected, read_prediction
from medassay.tasks.segmentation.by_name import Masks, Reading, match_by_name
from medassay.tasks.segmentation.selection import Values
from medassay.tasks.segmentation.structures import as_labels


class MaskJobOptions(ScoreMapOptions):
    """All that reading a case depends on, besides its files."""

    structures: Values  # each class's labels or names; empty where every label is a lesion of one class
    own_values: Values | None  # the model's
    missing: str  # the config's `missing_structures`
    resample: bool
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
        matches: What matched what, where the structures were matched by name.
        notes: Each of these and of the `warnings` completes the sentence "In 3 cases, ...".
    """

    reference: Volume
    predicted: Array
    labels_by_class: list[list[int]]
    is_ignored: Array | None
    has_scores: bool
    numbering: Numbering
    matches: dict[str, Any] | None
    notes: list[Note]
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
    reference_path = Path(files["reference"])
    reference = open_masks(reference_path)
    prediction, has_scores, warnings = _read_prediction(Path(files["prediction"]), reference_path, options)
    is_numbered = options["own_values"] is None and (not options["structures"] or as_labels(options["structures"]))
    if is_numbered and isinstance(reference, Volume) and isinstance(prediction, Volume):
        case = _numbered_case(reference, prediction, options, has_scores=has_scores)
    elif options["structures"]:
        case = _named_case(reference, prediction, options, has_scores=has_scores)
    else:
        cause = "this case's masks name their structures, and not all of these need be lesions"
        remedy = "Name the lesions in `structures`, as in {tumour: GTV}, or write {lesion: nonzero} to count them all."
        raise refuse_case_file(reference_path, cause, remedy, code="MISSING_KEY")

    is_ignored = case.is_ignored
    if "ignore" in files:
        regions, _ = on_grid_of(case.reference, read_label_map(Path(files["ignore"])), options["grid_tolerance_mm"])
        is_in_region = regions.voxels != 0
        is_ignored = is_in_region if is_ignored is None else is_ignored | is_in_region
    return replace(case, is_ignored=is_ignored, warnings=[*case.warnings, *warnings])


def reading_of(options: MaskJobOptions) -> Reading:
    return Reading(
        values=options["structures"],
        own_values=options["own_values"],
        ignore=options["ignore_label"],
        missing=options["missing"],
        grid_tolerance_mm=options["grid_tolerance_mm"],
        resample=options["resample"],
    )


def _numbered_case(reference: Volume, prediction: Volume, options: MaskJobOptions, *, has_scores: bool) -> MaskCase:
    structures = as_labels(options["structures"]) or {}
    labels_by_class = list(structures.values())
    placed = on_one_grid(reference, prediction, options["grid_tolerance_mm"], resample=options["resample"])
    reference, prediction, numbering = placed.reference, placed.prediction, Numbering()
    if structures:
        reference, prediction, numbering = numbered_alike(reference, prediction, structures)

    is_ignored = None
    if options["ignore_label"]:
        is_ignored = reference.voxels == options["ignore_label"]
        reference = replace(reference, voxels=np.where(is_ignored, 0, reference.voxels))
    if options["is_picai"] and not structures:  # its labels are grades, and one lesion may have several
        reference = replace(reference, voxels=(reference.voxels != 0).view(np.uint8))

    warnings = [*placed.warnings, *numbering.warnings, *_warn_of_unlisted_labels(reference.voxels, labels_by_class)]
    if not has_scores:
        warnings += _warn_of_unlisted_labels(prediction.voxels, labels_by_class)
    notes = list(placed.notes)
    return MaskCase(
        reference, prediction.voxels, labels_by_class, is_ignored, has_scores, numbering, None, notes, warnings
    )


def _named_case(reference: Masks, prediction: Masks, options: MaskJobOptions, *, has_scores: bool) -> MaskCase:
    matched = match_by_name(reference, prediction, reading_of(options), is_map=has_scores)
    placed = matched.masks
    return MaskCase(
        reference=placed.reference,
        predicted=placed.prediction.voxels,
        labels_by_class=list(matched.structures.values()),
        is_ignored=np.isin(placed.reference.voxels, matched.ignored) if matched.ignored else None,
        has_scores=has_scores,
        numbering=Numbering(),
        matches=matched.record,
        notes=list(placed.notes),
        warnings=list(placed.warnings),
    )


def _warn_of_unlisted_labels(voxels: Array, labels_by_class: Sequence[Sequence[int]]) -> list[Note]:
    if not labels_by_class:
        return []
    listed = {label for labels in labels_by_class for label in labels}
    unlisted = sorted(set(np.unique(voxels[voxels != 0]).tolist()) - listed)
    if not unlisted:
        return []
    template = "the label {labels} was not scored, because `structures` does not list it"
    return [Note("LABELS_NOT_SCORED", template, labels=listing(unlisted))]


def _read_prediction(path: Path, reference: Path, options: MaskJobOptions) -> tuple[Masks, bool, tuple[Note, ...]]:
    """Returns the masks, whether they are a map of scores, and any warnings."""
    if len(options["structures"]) > 1 or not is_single_image(path):
        return open_masks(path, threshold=options["threshold"], series_in=reference), False, ()
    return read_prediction(path, options)
