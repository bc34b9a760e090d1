"""Scores the lesions of one case, as plain JSON."""

import math
from typing import TypedDict

from medassay.evaluation.averages import cells
from medassay.masks.distances import MaskPair
from medassay.masks.lesions import Lesion, LesionPair, Matching, Outcome
from medassay.tasks.segmentation.jobs import MaskJobOptions
from medassay.tasks.segmentation.lesions.options import BRATS_PENALTY_MM, LesionRule
from medassay.tasks.segmentation.pairs import CaseMasks

LESION_COLUMNS = ("outcome", "reference_volume", "predicted_volume", "size", "dice", "iou", "hd95", "i", "j", "k")


class StructureLesions(TypedDict):
    """One structure's lesions in one case. Volumes are in the unit that sizes are reported in."""

    lesions: list[list[float | None]]  # each in the order of `LESION_COLUMNS`
    false_positive_volume: float
    false_negative_volume: float


def score_lesions(
    case: CaseMasks, options: MaskJobOptions, *, size_unit: float, measuring: bool
) -> dict[str, StructureLesions]:
    """Returns the lesions of each structure that either mask has, or nothing where the config has no `lesions`.

    Args:
        size_unit: The unit of volumes, as a multiple of the spacing's: 1000 for mL from mm.
        measuring: Whether surface distances are computed.
    """
    if options.lesions is None:
        return {}
    rule = LesionRule(**options.lesions)
    _require_volumes_in_mm(case, rule)
    surface = rule.surface(options.surface) if measuring else None
    return {
        name: score_structure(case.masks, labels, rule, surface=surface, size_unit=size_unit)
        for name, labels in case.structures.items()
    }


def score_structure(
    masks: MaskPair, labels: list[int], rule: LesionRule, *, surface: str | None, size_unit: float
) -> StructureLesions:
    """Scores the union of `labels`, which at least one of the masks has."""
    matching = Matching(
        min_iou=rule.min_iou,
        connectivity=rule.connectivity,
        dilation=rule.dilation,
        min_volume=rule.min_volume_mm3,
        counts_small_false_lesions=bool(rule.challenge),
    )
    pair = LesionPair(masks, labels, matching)
    penalty = BRATS_PENALTY_MM if rule.challenge else masks.diagonal
    return StructureLesions(
        lesions=[_row(lesion, masks.voxel_size, size_unit, penalty) for lesion in pair.lesions(surface)],
        false_positive_volume=pair.n_false_positive * masks.voxel_size / size_unit,
        false_negative_volume=pair.n_false_negative * masks.voxel_size / size_unit,
    )


def _row(lesion: Lesion, voxel_size: float, size_unit: float, penalty: float) -> list[float | None]:
    """`penalty` is the HD95 of a lesion that is missed or false."""
    if lesion.outcome == Outcome.FOUND:
        n_summed = lesion.n_reference + lesion.n_predicted
        scores = [2 * lesion.n_both / n_summed, lesion.n_both / (n_summed - lesion.n_both), lesion.hd95]
    elif lesion.outcome == Outcome.TOO_SMALL:
        scores = [math.nan, math.nan, math.nan]
    else:
        scores = [0, 0, penalty]
    volumes = [n_voxels * voxel_size / size_unit for n_voxels in (lesion.n_reference, lesion.n_predicted)]
    n_axes = len(lesion.centre)
    diameter = _equivalent_diameter((lesion.n_reference or lesion.n_predicted) * voxel_size, n_axes)
    centre = lesion.centre if n_axes == 3 else [*lesion.centre, math.nan]
    return cells([lesion.outcome, *volumes, diameter, *scores, *centre])


def _equivalent_diameter(size: float, n_axes: int) -> float:
    """Returns the diameter of the sphere with this volume, or of the circle with this area."""
    if n_axes == 3:
        return math.cbrt(6 * size / math.pi)
    return math.sqrt(4 * size / math.pi)


def _require_volumes_in_mm(case: CaseMasks, rule: LesionRule) -> None:
    if not rule.min_volume_mm3:
        return
    key = "the BraTS preset in `lesions`" if rule.challenge else "`lesions.min_volume_mm3`"
    if len(case.reference.shape) != 3:
        cause = f"the mask is 2D, so its lesions have no volume in mm³, which {key} needs"
        remedy = "Write `lesions` without a minimum volume, as in {match: {iou: 0.1}}."
        raise case.reference.refuse(cause, remedy, code="INVALID_SETTING")
    if not case.in_mm:
        cause = f"the file does not store a voxel size, so its lesions have no volume in mm³, which {key} needs"
        raise case.reference.refuse(cause, "Give the voxel size in `spacing`.", code="MISSING_KEY")
