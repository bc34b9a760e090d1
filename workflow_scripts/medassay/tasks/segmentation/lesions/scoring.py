"""Scores the lesions of one case, as plain JSON."""

import math
from typing import TypedDict

from medassay.evaluation.averages import cells
from medassay.formats.volume import Affine
from medassay.masks.distances import MaskPair
from medassay.masks.lesions import Lesion, LesionPair, Matching, Outcome
from medassay.tasks.segmentation.jobs import MaskJobOptions
from medassay.tasks.segmentation.lesions.options import BRATS_PENALTY_MM, LesionRule
from medassay.tasks.segmentation.pairs import CaseMasks

_CENTRE_COLUMNS = ("i", "j", "k", "x", "y", "z")  # as indices, and then as RAS coordinates
LESION_COLUMNS = ("outcome", "reference_volume", "predicted_volume", "size", "dice", "iou", "hd95", *_CENTRE_COLUMNS)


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
    steps, origin = case.reference.steps, case.reference.origin
    affine = None if steps is None or origin is None else Affine(steps, origin)
    return {
        name: score_structure(case.masks, labels, rule, surface=surface, size_unit=size_unit, affine=affine)
        for name, labels in case.structures.items()
    }


def score_structure(
    masks: MaskPair,
    labels: list[int],
    rule: LesionRule,
    *,
    surface: str | None,
    size_unit: float,
    affine: Affine | None = None,
) -> StructureLesions:
    """Scores the structure that is the union of `labels`. `affine` is the grid's position in space, if it has one."""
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
        lesions=[
            cells([*_measures(lesion, masks.voxel_size, size_unit, penalty), *_centre(lesion, affine)])
            for lesion in pair.lesions(surface)
        ],
        false_positive_volume=pair.n_false_positive * masks.voxel_size / size_unit,
        false_negative_volume=pair.n_false_negative * masks.voxel_size / size_unit,
    )


def _measures(lesion: Lesion, voxel_size: float, size_unit: float, penalty: float) -> list[float]:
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
    return [lesion.outcome, *volumes, diameter, *scores]


def _centre(lesion: Lesion, affine: Affine | None) -> list[float]:
    indices = lesion.centre if len(lesion.centre) == 3 else [*lesion.centre, math.nan]
    if affine is None:
        return [*indices, math.nan, math.nan, math.nan]
    coordinates = affine.origin + sum(index * step for index, step in zip(lesion.centre, affine.steps, strict=True))
    return [*indices, *coordinates.tolist()]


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
