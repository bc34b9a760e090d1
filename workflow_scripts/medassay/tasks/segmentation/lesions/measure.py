"""Estimates the lesion-wise metrics, and warns where they tell another story than Dice."""

from typing import NamedTuple

import numpy as np

from medassay.evaluation.slices import estimate_everywhere
from medassay.evaluation.task import Evaluation, Measured
from medassay.masks.lesions import Outcome
from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.arrays import Floats
from medassay.stats.labels import split_name
from medassay.tasks.segmentation.columns import DICE_COLUMN
from medassay.tasks.segmentation.lesions.metrics import AVERAGED, LESION_DICE, LESION_F1, LesionCounts, case_values
from medassay.tasks.segmentation.lesions.options import LesionRule
from medassay.tasks.segmentation.lesions.statistics import lesion_statistics, unit_note
from medassay.tasks.segmentation.lesions.tables import LesionTable
from medassay.tasks.segmentation.structures import structure_name

_LARGE_GAP = 0.1  # by which Dice exceeds lesion-wise Dice or lesion F1
_SPECK_DIAMETER_MM = 2
_MANY_SPECKS = 0.1  # as a share of the reference lesions
_MOST_POINTS = 4000  # in a figure


def measure_lesions(run: Evaluation, rule: LesionRule) -> Measured:
    """Estimates every lesion-wise metric in every split and subgroup, and gathers what the report draws."""
    estimates = estimate_everywhere(run, lambda part: lesion_statistics(run, part, rule))
    figures = {}
    warnings = []
    for split in run.cohort.evaluate_on:
        both_kinds_of_dice = _both_kinds_of_dice(run, split, rule)
        if not run.numbers_only:
            figures[split] = {"lesion_dice": _points(both_kinds_of_dice)}
        warnings += _warn_of_flattering_dice(run, split, both_kinds_of_dice)
        warnings += _warn_of_specks(run, split, rule)
    captioned = [note for metric in AVERAGED if (note := unit_note(run, rule, metric))]
    return Measured(estimates, figures, warnings, captioned=captioned)


def _both_kinds_of_dice(run: Evaluation, split: str, rule: LesionRule) -> list[Floats]:
    """Returns, for each structure, the Dice and the lesion-wise Dice of each case that has a real or false lesion."""
    scored = run.scored[split]
    counts = LesionCounts.of(LesionTable.of(scored))
    has_lesion = counts.in_reference + counts.false > 0
    values = np.stack([scored.values[..., DICE_COLUMN], case_values(scored, rule)[LESION_DICE]], axis=-1)
    return [values[has_lesion[:, structure], structure] for structure in range(values.shape[1])]


def _points(both_kinds_of_dice: list[Floats]) -> dict[str, object]:
    """Returns as many cases as a figure can hold, evenly through the order of the gap between their two values."""
    points = np.concatenate(both_kinds_of_dice)
    points = points[np.argsort(points[:, 1] - points[:, 0], kind="stable")]
    sample = np.linspace(0, len(points) - 1, min(_MOST_POINTS, len(points))).round().astype(int)
    return {"n": len(points), "points": points[sample].tolist()}


class _Gap(NamedTuple):
    """One structure's mean Dice, beside what its lesions show."""

    structure: str
    dice: float
    lesion_dice: float
    lesion_f1: float
    n_lesions: int
    n_missed: int
    n_false: int

    @property
    def size(self) -> float:
        return self.dice - min(self.lesion_dice, self.lesion_f1)


def _gaps(run: Evaluation, split: str, both_kinds_of_dice: list[Floats]) -> list[_Gap]:
    by_case = LesionCounts.of(LesionTable.of(run.scored[split]))
    totals = LesionCounts(*(counts.sum(axis=0) for counts in by_case))
    twice_found, f1_denominators = totals.fractions()[LESION_F1]
    gaps = []
    for position, name in enumerate(run.about["structures"]):
        if not len(both_kinds_of_dice[position]):
            continue
        dice, lesion_dice = both_kinds_of_dice[position].mean(axis=0).tolist()
        gaps.append(
            _Gap(
                structure=name,
                dice=dice,
                lesion_dice=lesion_dice,
                lesion_f1=float(twice_found[position] / f1_denominators[position]),
                n_lesions=int(totals.in_reference[position]),
                n_missed=int(totals.missed[position]),
                n_false=int(totals.false[position]),
            )
        )
    return gaps


def _warn_of_flattering_dice(run: Evaluation, split: str, both_kinds_of_dice: list[Floats]) -> list[Note]:
    """Names the structure with the largest gap, if that is large."""
    large = [gap for gap in _gaps(run, split, both_kinds_of_dice) if gap.size >= _LARGE_GAP]
    if not large:
        return []
    worst = max(large, key=lambda gap: gap.size)
    if worst.dice - worst.lesion_dice >= _LARGE_GAP:
        lesion_wise = f"lesion-wise Dice is {worst.lesion_dice:.2f}"
    else:
        lesion_wise = f"lesion F1 is {worst.lesion_f1:.2f}"
    others = ""
    if len(large) > 1:
        others = f" The same holds for {count(len(large) - 1, 'other structure')}."
    warning = Note(
        "DICE_HIDES_LESION_ERRORS",
        "Dice overstates how well single lesions are segmented{of_structure} in the {split}. Over the cases with a "
        "lesion in either mask, Dice is {dice:.2f} but {lesion_wise}, with {n_missed:,} of {lesions} missed and "
        "{false_lesions}.{others}",
        of_structure=f" for {structure_name(worst.structure)}" if len(run.about["structures"]) > 1 else "",
        split=split_name(split),
        dice=worst.dice,
        lesion_wise=lesion_wise,
        n_missed=worst.n_missed,
        lesions=count(worst.n_lesions, "lesion"),
        false_lesions=count(worst.n_false, "false lesion"),
        others=others,
    )
    return [warning]


def _warn_of_specks(run: Evaluation, split: str, rule: LesionRule) -> list[Note]:
    """Stray voxels in a reference mask each count as a lesion, and can outnumber the real ones."""
    if rule.min_volume_mm3 or run.about["size_unit"] != "mL":
        return []
    lesions = LesionTable.of(run.scored[split])
    sizes = lesions.column("size")[lesions.has(Outcome.FOUND, Outcome.MISSED)]
    n_specks = int((sizes < _SPECK_DIAMETER_MM).sum())
    if not n_specks or n_specks < _MANY_SPECKS * len(sizes):
        return []
    warning = Note(
        "TINY_REFERENCE_LESIONS",
        "The reference masks of the {split} have {specks} under {diameter} mm across, out of {n_lesions:,}. If these "
        "are stray voxels, they distort the lesion-wise results: set `lesions.min_volume_mm3` or `lesions.dilation`.",
        split=split_name(split),
        specks=count(n_specks, "lesion"),
        diameter=_SPECK_DIAMETER_MM,
        n_lesions=len(sizes),
    )
    return [warning]
