"""The metrics of segmentation: each one's record, and its formula for one structure in one case.

To add a metric, write its record and its formula here, and pair them in `FORMULAS`. It then gets a column in
`per_case.csv`, and a mean and a median for each structure. R is the reference's mask, and P the predicted one.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from medassay.stats.metric import DISTANCE_UNIT, SIZE_UNIT, Metric
from medassay.tasks.regression import metrics as regression

if TYPE_CHECKING:
    from medassay.masks.distances import MaskPair, SurfaceDistances
    from medassay.masks.overlap import Overlap


@dataclass(frozen=True)
class StructurePair:
    """One structure in a case's two masks, at least one of which has it. This is all that a formula can use.

    Attributes:
        n_reference: The structure's voxels in the reference.
        n_predicted: Its voxels in the prediction.
        n_both: Its voxels in both.
        voxel_size: A voxel's volume or a pixel's area, in the unit that sizes are reported in.
        diagonal: The length of the image's diagonal, which stands in for a distance that has no surface to end on.
        tolerance: The tolerance of NSD, if one is given.
        distances: The distances between the two surfaces, or None where one mask lacks the structure.
    """

    n_reference: int
    n_predicted: int
    n_both: int
    voxel_size: float
    diagonal: float
    tolerance: float | None
    distances: "SurfaceDistances | None"

    @classmethod
    def of(
        cls,
        masks: "MaskPair",
        overlap: "Overlap",
        labels: Sequence[int],
        *,
        surface: str | None,
        tolerance: float | None = None,
        size_unit: float = 1,
    ) -> Self:
        """Compares one structure in two label maps.

        Args:
            masks: The two label maps.
            overlap: Their confusion matrix.
            labels: The labels whose union is the structure.
            surface: The convention for surface distances. None skips them, which is the slow part.
            tolerance: The tolerance of NSD, in the unit of the spacing.
            size_unit: The unit of sizes, as a multiple of the spacing's: 1000 for mL from mm.
        """
        n_reference, n_predicted, n_both = overlap.sizes(labels)
        distances = None
        if surface and n_reference and n_predicted:
            distances = masks.surface_distances(labels, surface)
        voxel_size = masks.voxel_size / size_unit
        return cls(n_reference, n_predicted, n_both, voxel_size, masks.diagonal, tolerance, distances)


DICE = Metric(
    name="dice",
    label="Dice",
    description="The Dice coefficient measures the overlap of the predicted and reference masks, from 0 (none) to 1 "
    "(identical). It is twice the size of their intersection, divided by the sum of their sizes.",
    better="higher",
    lowest=0,
    highest=1,
    min_patients=20,
    warns_of_collapse=True,
)


def dice(pair: StructurePair) -> float:
    """Dice = 2 |R ∩ P| / (|R| + |P|)."""
    return 2 * pair.n_both / (pair.n_reference + pair.n_predicted)


IOU = Metric(
    name="iou",
    label="IoU",
    description="The intersection over union (Jaccard index) measures the overlap of the predicted and reference "
    "masks, from 0 (none) to 1 (identical).",
    better="higher",
    lowest=0,
    highest=1,
    min_patients=20,
)


def iou(pair: StructurePair) -> float:
    """IoU = |R ∩ P| / (|R| + |P| - |R ∩ P|)."""
    return pair.n_both / (pair.n_reference + pair.n_predicted - pair.n_both)


def _distance(name: str, label: str, description: str) -> Metric:
    return Metric(
        name=name,
        label=label,
        description=description,
        better="lower",
        lowest=0,
        unit=DISTANCE_UNIT,
        follows_rare_misses=True,
        rounding="coarse",
    )


HD95 = _distance(
    "hd95",
    "HD95",
    "The 95th-percentile Hausdorff distance measures how far the predicted contour lies from the reference contour, "
    "ignoring the worst 5% of points; for a structure that the model missed, it is set to the image diagonal.",
)


def hd95(pair: StructurePair) -> float:
    """HD95 is the larger of the two directions' 95th percentiles or, with `surface: pooled`, that of both together."""
    return pair.diagonal if pair.distances is None else pair.distances.hd95()


HAUSDORFF = _distance(
    "hausdorff",
    "Hausdorff distance",
    "The Hausdorff distance is the largest distance from a point on either contour, predicted or reference, to the "
    "other contour.",
)


def hausdorff(pair: StructurePair) -> float:
    """The Hausdorff distance is the maximum of both directions' distances."""
    return pair.diagonal if pair.distances is None else float(pair.distances.pooled.max())


ASSD = _distance(
    "assd",
    "ASSD",
    "The average symmetric surface distance is the mean distance between the predicted and reference contours, over "
    "the points of both.",
)


def assd(pair: StructurePair) -> float:
    """ASSD is the mean of both directions' distances, pooled."""
    return pair.diagonal if pair.distances is None else pair.distances.mean()


NSD = Metric(
    name="nsd",
    label="NSD",
    description="The normalised surface Dice (NSD) is the proportion of the predicted and reference contours that lies "
    "within a set tolerance of the other contour. The tolerance is given by `nsd_tolerance_mm`.",
    better="higher",
    lowest=0,
    highest=1,
    min_patients=20,
)


def nsd(pair: StructurePair) -> float:
    """NSD is the share of both directions' distances that are at most the tolerance."""
    if pair.tolerance is None:
        return math.nan
    return 0.0 if pair.distances is None else pair.distances.share_within(pair.tolerance)


VOLUME_ERROR = Metric(
    name="volume_error",
    label="Volume error",
    description="The volume error is the predicted volume minus the reference volume. For 2D masks it is the "
    "difference in area.",
    better=None,
    unit=SIZE_UNIT,
)


def volume_error(pair: StructurePair) -> float:
    """The volume error is |P| - |R|, in the unit of sizes."""
    return (pair.n_predicted - pair.n_reference) * pair.voxel_size


ABSOLUTE_VOLUME_ERROR = Metric(
    name="absolute_volume_error",
    label="Absolute volume error",
    description="The absolute volume error is the difference between the predicted and reference volumes, whichever "
    "is larger.",
    better="lower",
    lowest=0,
    unit=SIZE_UNIT,
)


def absolute_volume_error(pair: StructurePair) -> float:
    return abs(volume_error(pair))


RELATIVE_VOLUME_ERROR = Metric(
    name="relative_volume_error",
    label="Relative volume error",
    description="The relative volume error is the predicted volume minus the reference volume, as a proportion of "
    "the reference volume.",
    better=None,
    lowest=-1,
)


def relative_volume_error(pair: StructurePair) -> float:
    """The relative volume error is (|P| - |R|) / |R|, which is undefined for an empty reference."""
    if not pair.n_reference:
        return math.nan
    return (pair.n_predicted - pair.n_reference) / pair.n_reference


# In the order of the columns of `per_case.csv`. Dice stays first: abstention takes a case's risk from that column.
FORMULAS: dict[Metric, Callable[[StructurePair], float]] = {
    DICE: dice,
    IOU: iou,
    HD95: hd95,
    HAUSDORFF: hausdorff,
    ASSD: assd,
    NSD: nsd,
    VOLUME_ERROR: volume_error,
    ABSOLUTE_VOLUME_ERROR: absolute_volume_error,
    RELATIVE_VOLUME_ERROR: relative_volume_error,
}

# The agreement of a structure's volumes over the cases. `volumes.py` measures it with the formulas of regression.


def _of_volumes(metric: Metric, label: str, what: str) -> Metric:
    return replace(
        metric,
        name=f"volume_{metric.name}",
        label=label,
        description=f"{what} of a structure's predicted volumes against its reference volumes, defined as "
        f"`{metric.name}` is for regression.",
        unit=SIZE_UNIT if metric in regression.IN_UNITS else "",
    )


# This is the mean of `volume_error`, and so has the same interval.
VOLUME_BIAS = replace(_of_volumes(regression.BIAS, "Bias in volume", "The bias"), interval_scale=None, min_patients=10)
VOLUME_LOA_LOWER = _of_volumes(
    regression.LOA_LOWER, "Lower limit of agreement in volume", "The lower limit of agreement"
)
VOLUME_LOA_UPPER = _of_volumes(
    regression.LOA_UPPER, "Upper limit of agreement in volume", "The upper limit of agreement"
)
VOLUME_CCC = _of_volumes(regression.CCC, "CCC of volume", "The concordance correlation coefficient")
VOLUME_ICC = _of_volumes(regression.ICC, "ICC(2,1) of volume", "The intraclass correlation coefficient")
VOLUME_PROPORTIONAL_BIAS = _of_volumes(
    regression.PROPORTIONAL_BIAS, "Proportional bias in volume", "The proportional bias"
)
VOLUME_ERROR_TREND = _of_volumes(regression.ERROR_TREND, "Trend in the scatter of volume", "The trend in the scatter")
# Each with the metric of regression whose formula it has.
VOLUME_AGREEMENT = {
    VOLUME_BIAS: regression.BIAS,
    VOLUME_LOA_LOWER: regression.LOA_LOWER,
    VOLUME_LOA_UPPER: regression.LOA_UPPER,
    VOLUME_CCC: regression.CCC,
    VOLUME_ICC: regression.ICC,
    VOLUME_PROPORTIONAL_BIAS: regression.PROPORTIONAL_BIAS,
    VOLUME_ERROR_TREND: regression.ERROR_TREND,
}

# The rest are counted over cases, from which masks are empty.

MISSED_STRUCTURE_RATE = Metric(
    name="missed_structure_rate",
    label="Rate of misses",
    description="The proportion of the cases that have the structure in which the model predicts none of it.",
    better="lower",
    lowest=0,
    highest=1,
    is_counted=True,
    rests_on="positives",
)
FALSE_STRUCTURE_RATE = Metric(
    name="false_structure_rate",
    label="Rate of falsely predicted structures",
    description="The proportion of all cases in which the model predicts a structure that is absent from the "
    "reference standard.",
    better="lower",
    lowest=0,
    highest=1,
    is_counted=True,
    rests_on="everyone",
)


def _count(name: str, label: str, description: str) -> Metric:
    return Metric(name=name, label=label, description=description, better=None, lowest=0, interval_scale="other")


N_EMPTY_PREDICTION = _count(
    "n_empty_prediction",
    "Missed structures",
    "The number of cases in which the structure is in the reference standard and absent from the prediction.",
)
N_EMPTY_REFERENCE = _count(
    "n_empty_reference",
    "Falsely predicted structures",
    "The number of cases in which the structure is predicted and is absent from the reference standard.",
)
N_BOTH_EMPTY = _count(
    "n_both_empty",
    "Correctly absent structures",
    "The number of cases in which the structure is absent from both the reference standard and the prediction.",
)
EMPTY_COUNTS = (N_EMPTY_PREDICTION, N_EMPTY_REFERENCE, N_BOTH_EMPTY)
