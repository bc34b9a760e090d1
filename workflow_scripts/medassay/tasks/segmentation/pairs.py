"""Reads one case's two masks onto one grid and under one numbering."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from medassay.formats.case_masks import is_single_image, open_masks
from medassay.formats.label_maps import NOT_LABELS, WHITE, labels_in, read_thresholded
from medassay.formats.label_meanings import Numbering, numbered_alike
from medassay.formats.other_grids import OnOneGrid, on_one_grid
from medassay.formats.volume import Array, Volume
from medassay.masks.distances import MaskPair
from medassay.masks.overlap import Overlap
from medassay.notes import Note
from medassay.tasks.segmentation.by_name import Masks, match_by_name
from medassay.tasks.segmentation.jobs import MaskJobOptions
from medassay.tasks.segmentation.structures import Structures

# With this many labels that the config does not list, a mask is checked for being an image of shades.
_MANY_LABELS = 32
_MANY_LABELS_WITH_WHITE = 8
_MOST_CHANNELS = 4

_FILE_SPACING_USED = Note(
    "FILE_SPACING_USED", "the voxel size stored in the file was used instead of the `spacing` in the config"
)


@dataclass(frozen=True)
class Reference:
    """A case's reference as it was opened, to compare any number of predictions with."""

    path: Path
    masks: Masks


@dataclass(frozen=True)
class CaseMasks:
    """A case's two masks, ready to be compared."""

    reference: Volume
    predicted: Array  # on the reference's grid
    masks: MaskPair
    overlap: Overlap
    structures: Structures  # those that either mask has
    in_mm: bool
    notes: list[Note]  # these and the warnings are fragments, for `count_remarks`
    warnings: list[Note]
    was_white: bool = False  # whether label 1 is 255 in the files, with no structure named
    was_map: bool = False  # whether the prediction was a probability map
    relabelled: int | None = None  # the label that was read as the one stated structure's
    numbering: Numbering = field(default_factory=Numbering)
    matches: dict[str, Any] | None = None  # `Matched.record`, where the structures were matched by name


@dataclass(frozen=True)
class _Relabelled:
    """Two masks, after 1 and 255 were taken for the same structure where that is safe."""

    truth: Array
    predicted: Array
    was_white: bool = False
    old_label: int | None = None
    notes: tuple[Note, ...] = ()


def read_reference(path: str) -> Reference:
    """Opens a case's reference, which is a file or a folder."""
    return Reference(Path(path), open_masks(Path(path)))


def read_case(reference: Reference, path: str, options: MaskJobOptions, *, faint: bool = False) -> CaseMasks:
    """Reads a prediction and lays it on its reference.

    Args:
        path: The predicted mask or probability map, or the case's folder.
        options: How the two are compared.
        faint: Whether an image of 0 and 1 is read as a very faint probability map, and not as a mask.
    """
    prediction, was_map = _read_prediction(Path(path), reference, options, faint=faint)
    is_numbered = options.values is None and options.own_values is None
    if is_numbered and isinstance(reference.masks, Volume) and isinstance(prediction, Volume):
        return _numbered_case(reference.masks, prediction, options, was_map=was_map)
    return _named_case(reference.masks, prediction, options, was_map=was_map)


def _numbered_case(reference: Volume, prediction: Volume, options: MaskJobOptions, *, was_map: bool) -> CaseMasks:
    stated = options.structures
    placed = on_one_grid(reference, prediction, options.grid_tolerance_mm, resample=options.resample)
    reference, prediction, numbering = numbered_alike(placed.reference, placed.prediction, stated)
    truth, predicted = _without_ignored(reference.voxels, prediction.voxels, [options.ignore] if options.ignore else [])
    if was_map:
        predicted = _label_thresholded_map(prediction, predicted, truth, stated)
    relabelled = _match_binary_labels(truth, predicted, stated)
    case = _case_masks(placed, relabelled.truth, relabelled.predicted, stated, options)
    _refuse_shades(reference, case.masks.reference.flat, case.overlap.in_reference, stated)
    _refuse_shades(prediction, case.masks.prediction.flat, case.overlap.in_prediction, stated)
    return replace(
        case,
        was_white=relabelled.was_white,
        was_map=was_map,
        relabelled=relabelled.old_label,
        numbering=numbering,
        notes=[*numbering.notes, *relabelled.notes, *case.notes],
        warnings=[*case.warnings, *numbering.warnings],
    )


def _named_case(reference: Masks, prediction: Masks, options: MaskJobOptions, *, was_map: bool) -> CaseMasks:
    for mask in (reference, prediction):
        if isinstance(mask, Volume):
            _refuse_shades_of(mask)
    matched = match_by_name(reference, prediction, options.reading, is_map=was_map)
    placed = matched.masks
    truth, predicted = _without_ignored(placed.reference.voxels, placed.prediction.voxels, matched.ignored)
    case = _case_masks(placed, truth, predicted, matched.structures, options)
    return replace(case, was_map=was_map, matches=matched.record)


def _case_masks(
    placed: OnOneGrid, truth: Array, predicted: Array, structures: Structures | None, options: MaskJobOptions
) -> CaseMasks:
    reference, notes, warnings = placed.reference, list(placed.notes), list(placed.warnings)
    spacing = reference.spacing or placed.prediction.spacing
    if not spacing:
        _refuse_possible_channels(reference, options.spacing)
        spacing = _stated_spacing(reference, options.spacing)
    elif options.spacing and _spacings_agree(spacing, options.spacing):
        notes.append(_FILE_SPACING_USED)
    elif options.spacing:
        warnings.append(_FILE_SPACING_USED)

    masks = MaskPair(truth, predicted, spacing or (1.0,) * truth.ndim, reference.sheared_steps)
    overlap = Overlap(masks.reference.flat, masks.prediction.flat)
    return CaseMasks(
        reference=replace(reference, voxels=truth),
        predicted=predicted,
        masks=masks,
        overlap=overlap,
        structures=_structures_present(overlap, structures),
        in_mm=bool(spacing),
        notes=notes,
        warnings=warnings,
    )


def _read_prediction(path: Path, reference: Reference, options: MaskJobOptions, *, faint: bool) -> tuple[Masks, bool]:
    """Returns the predicted masks, and whether they were cut from the probability map of a single structure."""
    if options.threshold is not None and is_single_image(path):
        return read_thresholded(path, options.threshold, logits=options.logits, faint=faint)
    return open_masks(path, threshold=options.threshold, logits=options.logits, series_in=reference.path), False


def _without_ignored(truth: Array, predicted: Array, ignored_labels: list[int]) -> tuple[Array, Array]:
    if not ignored_labels:
        return truth, predicted
    is_ignored = np.isin(truth, ignored_labels)
    return np.where(is_ignored, 0, truth), np.where(is_ignored, 0, predicted)


def _labels_of_only_structure(stated: Structures | None) -> list[int] | None:
    if stated and len(stated) == 1:
        return next(iter(stated.values()))
    return None


def _label_thresholded_map(file: Volume, predicted: Array, truth: Array, stated: Structures | None) -> Array:
    """Gives a thresholded probability map the label of the one structure that it can show."""
    labels = _labels_of_only_structure(stated)
    if labels:
        return _as_label(predicted, labels[0])
    if _binary_label(truth) is None:
        cause = "a probability map shows one structure, but the reference mask has labels other than 1"
        raise file.refuse(
            cause, "Name the structure that the map shows in `structures`, as in {2: tumour}.", code="AMBIGUOUS_LABELS"
        )
    return predicted


def _match_binary_labels(truth: Array, predicted: Array, stated: Structures | None) -> _Relabelled:
    """Tools save one structure as 1 or as 255, so a mask of 0 and the other number takes the expected label."""
    unchanged = _Relabelled(truth, predicted)
    labels = _labels_of_only_structure(stated)
    if stated and not labels:
        return unchanged  # among several structures, 255 could be any
    if labels == [WHITE]:
        old_label = 1
    elif labels and WHITE in labels:
        return unchanged
    else:
        old_label = WHITE

    truth_label = _binary_label(truth)
    predicted_label = _binary_label(predicted)
    binary_labels = (truth_label, predicted_label)
    # With no structure named, a mask of several labels shows that 255 may be one label among others.
    if old_label not in binary_labels or (not labels and None in binary_labels):
        return unchanged

    new_label = labels[0] if labels else 1
    if truth_label == old_label:
        truth = _as_label(truth, new_label)
    if predicted_label == old_label:
        predicted = _as_label(predicted, new_label)
    note = Note(
        "BINARY_MASK_RELABELLED",
        "a mask with only the values 0 and {old} was read as label {new}",
        old=old_label,
        new=new_label,
    )
    if labels:
        return _Relabelled(truth, predicted, old_label=old_label, notes=(note,))
    return _Relabelled(truth, predicted, was_white=1 not in binary_labels, notes=(note,))


def _binary_label(mask: Array) -> int | None:
    """Returns 1 or 255 for a mask with only that label, 0 for an empty mask, and None for any other."""
    highest = int(mask.max())
    if highest <= 1:
        return highest
    if highest == WHITE and np.count_nonzero(mask) == np.count_nonzero(mask == WHITE):
        return WHITE
    return None


def _as_label(mask: Array, label: int) -> Array:
    relabelled: Array = (mask != 0) * np.min_scalar_type(label).type(label)
    return relabelled


def _spacings_agree(in_file: tuple[float, ...], stated: list[float]) -> bool:
    return len(stated) in (1, len(in_file)) and np.allclose(in_file, stated, rtol=1e-3)


def _refuse_possible_channels(reference: Volume, stated_spacing: list[float] | None) -> None:
    """An array without a header, and with a very short first or last axis, need not be a volume."""
    shape = reference.voxels.shape
    if len(shape) != 3 or reference.usual_reader or len(stated_spacing or ()) == 3:
        return
    if min(shape[0], shape[2]) <= _MOST_CHANNELS < shape[1]:
        cause = f"an array of the shape {shape} could be a 2D mask with channels, or a thin volume"
        remedy = "Save a 2D mask with one label per pixel. If this is a volume, give `spacing` for three axes."
        raise reference.refuse(cause, remedy, code="AMBIGUOUS_FILE")


def _stated_spacing(reference: Volume, stated: list[float] | None) -> tuple[float, ...] | None:
    if not stated:
        return None
    n_axes = len(reference.shape)
    if len(stated) == 1:
        return (stated[0],) * n_axes
    if len(stated) != n_axes:
        cause = f"`spacing` has {len(stated)} numbers, but the mask has {n_axes} axes that are longer than 1"
        raise reference.refuse(
            cause, "Give one number per axis, in the order of the array's axes.", code="SHAPE_MISMATCH"
        )
    return tuple(stated)


def _refuse_shades_of(mask: Volume) -> None:
    if len(labels_in(mask.voxels)) >= _MANY_LABELS_WITH_WHITE:
        flat = mask.voxels.ravel("K")
        _refuse_shades(mask, flat, Overlap(flat, flat).in_reference, None)


def _refuse_shades(file: Volume, flat: Array, sizes: Mapping[int, int], stated: Structures | None) -> None:
    """A blurred mask or a saved heat map has whole numbers too, but most of them lie in single voxels."""
    unlisted_labels = set(sizes).difference(*(stated or {}).values())
    if len(unlisted_labels) < (_MANY_LABELS_WITH_WHITE if WHITE in sizes else _MANY_LABELS):
        return
    starts_a_run = flat[1:] != flat[:-1]
    labels, n_runs = np.unique(flat[1:][starts_a_run], return_counts=True)
    mean_run_lengths = [sizes[label] / number for label, number in zip(labels.tolist(), n_runs, strict=True) if label]
    if np.median(mean_run_lengths) < 2:
        cause = (
            "the values look like shades of grey rather than labels, as in a heat map or a mask that was resized "
            "with interpolation"
        )
        raise file.refuse(cause, NOT_LABELS, code="INVALID_VALUE")


def _structures_present(overlap: Overlap, stated: Structures | None) -> Structures:
    """Where the config names no structures, each label is one."""
    present = {*overlap.in_reference, *overlap.in_prediction}
    if not stated:
        return {str(label): [label] for label in sorted(present)}
    return {name: labels for name, labels in stated.items() if not present.isdisjoint(labels)}
