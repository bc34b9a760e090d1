"""Chooses the worst cases, and draws each as one slice with both contours."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from medassay.cohort.images import ImageFinder
from medassay.evaluation.task import Evaluation, Request
from medassay.formats.label_maps import WHITE
from medassay.formats.values import word_key
from medassay.formats.volume import Array, Volume
from medassay.grouping import grouped
from medassay.masks.views import View, contour_image, image_behind
from medassay.notes import Note
from medassay.stats.arrays import Bools, Floats
from medassay.stats.metric import Metric
from medassay.tasks.segmentation.columns import (
    DICE_COLUMN,
    HAUSDORFF_COLUMN,
    HD95_COLUMN,
    PREDICTED_VOLUME_COLUMN,
    REFERENCE_VOLUME_COLUMN,
)
from medassay.tasks.segmentation.jobs import job_options
from medassay.tasks.segmentation.metrics import DICE, HD95
from medassay.tasks.segmentation.pairs import CaseMasks, read_case, read_reference

_MOST_BY_DICE = 8
_MOST_BY_DISTANCE = 4
_MOST_WITH_AN_EMPTY_MASK = 3

_Cell = tuple[int, int]  # a case's row among a split's values, and a structure's position


def worst_cases(run: Evaluation, split: str) -> tuple[list[dict[str, Any]], list[Note]]:
    """Returns a split's worst cases as plain JSON, and warnings about images that could not be drawn behind them."""
    cohort = run.cohort
    scored = run.scored[split]
    names = list(run.about["structures"])
    chosen_by = _choose(scored.values)
    cases = {row: int(scored.cases[row]) for row, _ in chosen_by}
    options = job_options(Request(run.model, cohort, run.settings, {}), cases.values())
    images = ImageFinder(Path(run.settings.images), cohort.case_ids) if run.settings.images else None

    entries = {}
    warnings = []
    for row, structures in grouped(chosen_by.keys()).items():  # so that each case is read once
        case = cases[row]
        reference = read_reference(cohort.reference["files"][case])
        masks = read_case(reference, run.about["files"][split][row], options[case])
        image, why_no_image = image_behind(masks.reference, images, cohort.case_ids[case])
        if why_no_image is not None:
            template = "One of the worst cases is shown as contours only, without its image: {reason}."
            warnings.append(Note("WORST_CASE_WITHOUT_IMAGE", template, reason=str(why_no_image)))
        for structure in structures:
            values = scored.values[row, structure]
            name = "1" if masks.was_white and names[structure] == str(WHITE) else names[structure]
            labels = {word_key(name): labels for name, labels in masks.structures.items()}[word_key(name)]
            entries[row, structure] = {
                "case": cohort.case_ids[case],
                "structure": names[structure],
                "dice": values[DICE_COLUMN],
                "hd95": values[HD95_COLUMN],
                "empty": _empty_mask(values),
                "by": chosen_by[row, structure].name,
                "image": _draw(masks, labels, image, at_farthest=chosen_by[row, structure] == HD95),
            }
    return [entries[cell] for cell in chosen_by], warnings


def _empty_mask(values: Floats) -> str:
    """Returns which mask lacks the structure, or "" if both have it."""
    if not values[REFERENCE_VOLUME_COLUMN]:
        return "reference"
    if not values[PREDICTED_VOLUME_COLUMN]:
        return "prediction"
    return ""


def _choose(values: Floats) -> dict[_Cell, Metric]:
    """Returns the cells to show, in order, each with the metric that chose it."""
    imperfect = [(int(row), int(structure)) for row, structure in np.argwhere(values[..., DICE_COLUMN] < 1)]
    in_both_masks = {cell for cell in imperfect if not _empty_mask(values[cell])}
    chosen_by = dict.fromkeys(_lowest_dice(values, imperfect, in_both_masks), DICE)
    farthest_first = sorted(
        in_both_masks, key=lambda cell: (-values[cell][HD95_COLUMN], -values[cell][HAUSDORFF_COLUMN], cell)
    )
    for cell in farthest_first[:_MOST_BY_DISTANCE]:
        chosen_by.setdefault(cell, HD95)
    return chosen_by


def _lowest_dice(values: Floats, cells: list[_Cell], in_both_masks: set[_Cell]) -> list[_Cell]:
    """Each structure has a quota, and the empty masks share one, so that no one kind of failure fills the gallery."""
    n_structures = len({structure for _, structure in cells})
    most_per_structure = max(2, math.ceil(_MOST_BY_DICE / max(1, n_structures)))
    n_by_structure: Counter[int] = Counter()
    n_with_empty_mask = 0
    chosen = []
    for cell in sorted(cells, key=lambda cell: (values[cell][DICE_COLUMN], -values[cell][REFERENCE_VOLUME_COLUMN])):
        _, structure = cell
        if cell in in_both_masks:
            n_by_structure[structure] += 1
            is_within_quota = n_by_structure[structure] <= most_per_structure
        else:
            n_with_empty_mask += 1
            is_within_quota = n_with_empty_mask <= _MOST_WITH_AN_EMPTY_MASK
        if is_within_quota:
            chosen.append(cell)
    return chosen[:_MOST_BY_DICE]


def _has_any(voxels: Array, labels: list[int]) -> Bools:
    """For one label, `np.isin` takes many times as long."""
    return np.equal(voxels, labels[0]) if len(labels) == 1 else np.isin(voxels, labels)


def _draw(case: CaseMasks, labels: list[int], image: Volume | None, *, at_farthest: bool) -> str:
    """Draws the slice through the farthest border voxel, or else the one in which the masks differ most."""
    view = View(case.reference, case.masks.spacing)
    reference_slices = view.slices(case.reference.voxels)
    predicted_slices = view.slices(case.predicted)
    if at_farthest:
        index = view.slice_through(case.masks.farthest(labels))
    else:
        n_differing = [
            np.count_nonzero(_has_any(reference, labels) != _has_any(prediction, labels))
            for reference, prediction in zip(reference_slices, predicted_slices, strict=True)
        ]
        index = int(np.argmax(n_differing))
    truth = np.isin(reference_slices[index], labels)
    predicted = np.isin(predicted_slices[index], labels)
    background = view.slices(image.voxels)[index] if image else reference_slices[index] != 0
    context = np.inf if at_farthest else 1.5
    return contour_image(truth, predicted, background, view.pixel, around=truth | predicted, context=context)
