"""The lesion-wise metrics: each one's record, and its value for each structure in each case."""

from typing import NamedTuple, Self

import numpy as np

from medassay.evaluation.averages import cells
from medassay.evaluation.task import Scored
from medassay.masks.lesions import Outcome
from medassay.stats.arrays import Floats, ratio
from medassay.stats.metric import DISTANCE_UNIT, SIZE_UNIT, Metric
from medassay.tasks.segmentation.lesions.options import LesionRule
from medassay.tasks.segmentation.lesions.tables import LesionTable, is_annotated, unmatched_volumes

# These three pool the lesions of all cases.

LESION_SENSITIVITY = Metric(
    name="lesion_sensitivity",
    label="Lesion sensitivity",
    description="The proportion of the reference lesions that the model finds, with the lesions of all cases pooled.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
    rests_on="positives",
    warns_of_collapse=True,
)
LESION_PRECISION = Metric(
    name="lesion_precision",
    label="Lesion precision",
    description="The proportion of the model's lesions that are real, with the lesions of all cases pooled. It is the "
    "number found, divided by the number found or false.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
    rests_on="everyone",
    warns_of_collapse=True,
)
LESION_F1 = Metric(
    name="lesion_f1",
    label="Lesion F1",
    description="The harmonic mean of lesion sensitivity and lesion precision, from 0 to 1. It is twice the number of "
    "lesions found, divided by that plus the numbers of missed and false lesions.",
    better="higher",
    lowest=0,
    highest=1,
)
POOLED = (LESION_SENSITIVITY, LESION_PRECISION, LESION_F1)


class LesionCounts(NamedTuple):
    """The numbers of lesions, in arrays of any one shape and in the order of `COUNTS`."""

    found: Floats
    missed: Floats
    false: Floats

    @classmethod
    def of(cls, lesions: LesionTable) -> Self:
        """Counts by case and structure."""
        return cls(*(lesions.sums(lesions.has(outcome)) for outcome in (Outcome.FOUND, Outcome.MISSED, Outcome.FALSE)))

    @property
    def in_reference(self) -> Floats:
        return self.found + self.missed

    def fractions(self) -> dict[Metric, tuple[Floats, Floats]]:
        """Returns the numerator and the denominator of each of the `POOLED` metrics."""
        return {
            LESION_SENSITIVITY: (self.found, self.found + self.missed),
            LESION_PRECISION: (self.found, self.found + self.false),
            LESION_F1: (2 * self.found, 2 * self.found + self.missed + self.false),
        }


# These have a value for each case, and then a mean and a median.

LESION_DICE = Metric(
    name="lesion_dice",
    label="Lesion-wise Dice",
    description="The mean Dice of the lesions of a case, in which a small lesion counts as much as a large one and a "
    "missed or false lesion scores 0.",
    better="higher",
    lowest=0,
    highest=1,
    min_patients=20,
    warns_of_collapse=True,
)
LESION_HD95 = Metric(
    name="lesion_hd95",
    label="Lesion-wise HD95",
    description="The mean HD95 of the lesions of a case, in which a missed or false lesion is given a fixed, large "
    "distance. That is the image diagonal, or 374 mm with a BraTS preset.",
    better="lower",
    lowest=0,
    unit=DISTANCE_UNIT,
    follows_rare_misses=True,
    rounding="coarse",
)
PANOPTIC_QUALITY = Metric(
    name="panoptic_quality",
    label="Panoptic quality",
    description="The mean IoU of the lesions found in a case, multiplied by the lesion F1 of that case. It measures "
    "detection and contouring together, from 0 to 1.",
    better="higher",
    lowest=0,
    highest=1,
    min_patients=20,
)
OVER_LESIONS = (LESION_DICE, LESION_HD95, PANOPTIC_QUALITY)


def _volume(name: str, label: str, description: str) -> Metric:
    # Most cases have none, so the mean rests on a few cases that a small sample misses.
    return Metric(
        name=name, label=label, description=description, better="lower", lowest=0, unit=SIZE_UNIT, min_patients=50
    )


FALSE_POSITIVE_VOLUME = _volume(
    "false_positive_volume",
    "False positive volume",
    "The volume of the connected regions of the prediction that do not overlap the reference mask at all.",
)
FALSE_NEGATIVE_VOLUME = _volume(
    "false_negative_volume",
    "False negative volume",
    "The volume of the connected regions of the reference mask that the prediction does not overlap at all.",
)
AVERAGED = (*OVER_LESIONS, FALSE_POSITIVE_VOLUME, FALSE_NEGATIVE_VOLUME)


def case_values(scored: Scored, rule: LesionRule) -> dict[Metric, Floats]:
    """Returns each of the `AVERAGED` metrics by case and structure. With n = found + missed + false lesions:

        lesion-wise Dice = (sum of the lesions' Dice) / n
        lesion-wise HD95 = (sum of the lesions' HD95) / n
        panoptic quality = (sum of the lesions' IoU) / (found + missed / 2 + false / 2)

    These are NaN where n is 0, but for the perfect Dice and HD95 that BraTS gives such a case.
    """
    lesions = LesionTable.of(scored)
    counts = LesionCounts.of(lesions)
    counted = lesions.only(~lesions.has(Outcome.TOO_SMALL))
    n_lesions = counts.in_reference + counts.false
    dice = ratio(counted.sums(counted.column("dice")), n_lesions)
    hd95 = ratio(counted.sums(counted.column("hd95")), n_lesions)
    if rule.challenge:
        is_perfect = (n_lesions == 0) & is_annotated(scored)
        dice = np.where(is_perfect, 1.0, dice)
        hd95 = np.where(is_perfect, 0.0, hd95)
    quality = ratio(counted.sums(counted.column("iou")), counts.found + (counts.missed + counts.false) / 2)
    return dict(zip(AVERAGED, (dice, hd95, quality, *unmatched_volumes(scored)), strict=True))


# These have only a mean, over all cases.

FALSE_LESIONS_PER_CASE = Metric(
    name="false_lesions_per_case",
    label="False lesions per case",
    description="The mean number of predicted lesions in a case that match no reference lesion.",
    better="lower",
    lowest=0,
    rests_on="everyone",
)
FALSE_LESION_CASE_RATE = Metric(
    name="false_lesion_case_rate",
    label="Rate of cases with only false lesions",
    description="The proportion of all cases in which the model predicts a lesion although the reference standard has "
    "none.",
    better="lower",
    lowest=0,
    highest=1,
    is_counted=True,
    rests_on="everyone",
)


def _count(name: str, label: str, description: str) -> Metric:
    return Metric(
        name=name, label=label, description=description, better=None, lowest=0, interval_scale="other", rounding="whole"
    )


FOUND_LESIONS = _count(
    "n_found_lesions", "Lesions found", "The number of reference lesions that a predicted lesion matches."
)
MISSED_LESIONS = _count(
    "n_missed_lesions", "Missed lesions", "The number of reference lesions that no predicted lesion matches."
)
FALSE_LESIONS = _count(
    "n_false_lesions", "False lesions", "The number of predicted lesions that match no reference lesion."
)
COUNTS = (FOUND_LESIONS, MISSED_LESIONS, FALSE_LESIONS)

CASE_COLUMNS = tuple(metric.name for metric in (*COUNTS, *POOLED, *AVERAGED))


def case_cells(scored: Scored, rule: LesionRule) -> list[list[list[float | None]]]:
    """Returns what `per_case.csv` gains, by case, structure and column of `CASE_COLUMNS`."""
    counts = LesionCounts.of(LesionTable.of(scored))
    shares = [ratio(*fraction) for fraction in counts.fractions().values()]
    tallies = np.stack(counts, axis=-1).astype(int).astype(object)
    tallies[~is_annotated(scored)] = None
    values = np.stack([*shares, *case_values(scored, rule).values()], axis=-1)
    n_cases, n_structures, _ = values.shape
    return [
        [[*tallies[row, structure], *cells(values[row, structure])] for structure in range(n_structures)]
        for row in range(n_cases)
    ]
