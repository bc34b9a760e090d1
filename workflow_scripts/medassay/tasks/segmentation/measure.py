"""Estimates each metric's mean and median for each structure, and their mean over the structures."""

from dataclasses import replace
from typing import Any

import numpy as np

from medassay.evaluation.averages import Rows, counts, median_of
from medassay.evaluation.distances import with_distances
from medassay.evaluation.slices import Slice, estimate_everywhere
from medassay.evaluation.task import Evaluation, Measured
from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.arrays import Floats, Weights
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.stats.metric import DISTANCE_UNIT, SIZE_UNIT, Metric
from medassay.stats.summaries import mean_of_defined
from medassay.tasks.segmentation.columns import (
    DICE_COLUMN,
    HD95_COLUMN,
    REFERENCE_VOLUME_COLUMN,
    EmptyMasks,
    is_in_reference,
)
from medassay.tasks.segmentation.macro import macro_of
from medassay.tasks.segmentation.metrics import EMPTY_COUNTS, FALSE_STRUCTURE_RATE, FORMULAS, MISSED_STRUCTURE_RATE, NSD
from medassay.tasks.segmentation.options import MaskOptions
from medassay.tasks.segmentation.structures import MACRO
from medassay.tasks.segmentation.volumes import drawn_volumes, volume_statistics
from medassay.tasks.segmentation.worst import worst_cases

_MOST_POINTS = 4000  # in a figure
_FEWEST_POINTS_PER_STRUCTURE = 20


def measure(run: Evaluation) -> Measured:
    """Estimates every metric in every split and subgroup, and gathers what the report draws."""
    estimates = estimate_everywhere(
        run, lambda part: [*mask_statistics(run, part), _misses(run, part), false_structure_statistic(run, part)]
    )
    figures = {}
    warnings = []
    if not run.numbers_only:
        for split in run.cohort.evaluate_on:
            worst, image_warnings = worst_cases(run, split)
            figures[split] = {
                "distributions": _distributions(run, split),
                "volumes": drawn_volumes(run, split),
                "worst": worst,
            }
            warnings += image_warnings
    estimates = with_distances(run, estimates)
    return Measured(estimates, figures, _distinct(warnings), captioned=_distinct(list(_unit_notes(run).values())))


def mask_statistics(run: Evaluation, part: Slice) -> list[Statistic]:
    """Returns the means and medians, the counts of empty masks, and the agreement of volumes."""
    names = list(run.about["structures"])
    values = part.scored.values
    rows = Rows(part, part.scored.cases, values[:, :, : len(FORMULAS)].reshape(len(values), -1), run.settings.unit)
    unit_notes = _unit_notes(run)

    structure_means = []
    for position, name in enumerate(names):
        structure_means += _describe_means(name, values[:, position : position + 1], rows, unit_notes)
    by_structure = rows.statistic(structure_means, medians=True)
    macro_means = [
        replace(
            macro_of(structure_means[column :: len(FORMULAS)], of_all.support, of_all.notes),
            if_undefined=of_all.if_undefined,
        )
        for column, of_all in enumerate(_describe_means(MACRO, values, rows, unit_notes))
    ]

    def compute(weights: Weights) -> Floats:
        estimates = by_structure.compute(weights)
        means, medians = estimates.reshape(2, len(names), len(FORMULAS), -1)
        return np.vstack([estimates, mean_of_defined(means), mean_of_defined(medians)])

    measures = [*by_structure.measures, *macro_means, *map(median_of, macro_means)]
    return [Statistic(measures, compute), _count_empty_masks(names, values, rows), *volume_statistics(run, part)]


def _misses(run: Evaluation, part: Slice) -> Statistic:
    """Returns, of the cases whose reference has a structure, the share in which the prediction lacks it."""
    is_present, is_missed = is_in_reference(part.scored.values), EmptyMasks.of(part.scored.values).only_prediction
    rows = Rows(part, part.scored.cases, np.where(is_present, is_missed, np.nan), run.settings.unit)
    reason = "the structure is in none of the reference masks"
    measures = [
        Measure(name, MISSED_STRUCTURE_RATE, rows.support(present, int(missed.sum())), reason)
        for name, present, missed in zip(run.about["structures"], is_present.T, is_missed.T, strict=True)
    ]
    by_structure = rows.statistic(measures, medians=False)
    of_all = rows.support(np.asarray(is_present.any(axis=1)), int(is_missed.any(axis=1).sum()))

    def compute(weights: Weights) -> Floats:
        rates = by_structure.compute(weights)
        return np.vstack([rates, mean_of_defined(rates)])

    return Statistic([*by_structure.measures, macro_of(by_structure.measures, of_all)], compute)


def false_structure_statistic(run: Evaluation, part: Slice) -> Statistic:
    """Returns the share of all cases in which a structure is predicted although the reference lacks it.

    It is taken over all cases, so that one false structure weighs as much as one Dice of 0.
    """
    names = list(run.about["structures"])
    empty = EmptyMasks.of(part.scored.values)
    is_false = empty.only_reference
    rows = Rows(part, part.scored.cases, is_false.astype(float), run.settings.unit)
    all_cases = np.ones(len(is_false), dtype=bool)

    def describe(target: str, n_false: int) -> Measure:
        support = rows.support(all_cases, int(n_false))
        return Measure(
            target,
            FALSE_STRUCTURE_RATE,
            support,
            "the structure is in every reference mask, so it cannot be predicted falsely",
        )

    measures = [describe(name, n_false) for name, n_false in zip(names, is_false.sum(axis=0), strict=True)]
    by_structure = rows.statistic(measures, medians=False)
    if len(names) == 1:
        macro = replace(by_structure.measures[0], target=MACRO)  # the same share, so with the same interval
    else:
        macro = describe(MACRO, int(is_false.any(axis=1).sum()))
    can_be_false = (is_false | empty.both).any(axis=0)
    is_defined = np.append(can_be_false, can_be_false.any())[:, np.newaxis]

    def compute(weights: Weights) -> Floats:
        rates = by_structure.compute(weights)
        return np.where(is_defined, np.vstack([rates, mean_of_defined(rates)]), np.nan)

    return Statistic([*by_structure.measures, macro], compute)


def _describe_means(target: str, values: Floats, rows: Rows, unit_notes: dict[Metric, Note]) -> list[Measure]:
    """Returns a measure for each metric. `values` has the target's one structure or, for the macro mean, all."""
    empty = EmptyMasks.of(values)
    n_events = int(is_in_reference(values).any(axis=1).sum())
    n_empty = int(empty.only_prediction.sum() + empty.only_reference.sum())
    is_in_no_mask = bool(empty.both.all())
    measures = []
    for column, metric in enumerate(FORMULAS):
        is_defined = ~np.isnan(values[:, :, column])
        notes = [unit_notes[metric]] if metric in unit_notes else []
        if n_empty and metric.unit == DISTANCE_UNIT:
            template = "Includes {masks}, for which the distance is set to the image diagonal."
            masks = count(n_empty, "missed or falsely predicted structure")
            notes.append(Note("EMPTY_MASKS_AT_DIAGONAL", template, masks=masks))
        support = rows.support(np.asarray(is_defined.any(axis=1)), n_events)
        measures.append(Measure(target, metric, support, _why_undefined(metric, is_in_no_mask), tuple(notes)))
    return measures


def _why_undefined(metric: Metric, is_in_no_mask: bool) -> str:
    if is_in_no_mask:
        return "the structure is in neither the reference masks nor the predictions"
    if metric == NSD:
        return "no tolerance was set (`nsd_tolerance_mm`)"
    return "the structure is in none of the reference masks"


def _count_empty_masks(names: list[str], values: Floats, rows: Rows) -> Statistic:
    by_structure = np.stack(EmptyMasks.of(values), axis=-1).sum(axis=0)  # with a column for each of `EMPTY_COUNTS`
    support = rows.support(np.ones(len(values), dtype=bool))
    measures = [Measure(target, metric, support) for target in (*names, MACRO) for metric in EMPTY_COUNTS]
    return counts(measures, [*by_structure.ravel(), *by_structure.sum(axis=0)])


def _unit_notes(run: Evaluation) -> dict[Metric, Note]:
    """Returns the note on its unit and its convention, for each metric that has either."""
    surface = MaskOptions.of(run.settings).surface
    notes = {NSD: Note("SURFACE_CONVENTION", "Computed with the `{surface}` surface convention.", surface=surface)}
    for metric in FORMULAS:
        unit = metric.unit_in(run.about)
        if metric.unit == DISTANCE_UNIT:
            notes[metric] = Note(
                "DISTANCE_UNIT",
                "In {unit}, computed with the `{surface}` surface convention.",
                unit=unit,
                surface=surface,
            )
        elif metric.unit == SIZE_UNIT:
            notes[metric] = Note("SIZE_UNIT", "In {unit}.", unit=unit)
    return notes


def _distinct(notes: list[Note]) -> list[Note]:
    return [note for position, note in enumerate(notes) if note not in notes[:position]]


def _distributions(run: Evaluation, split: str) -> dict[str, Any]:
    """Returns each structure's quartiles of Dice and HD95, and as many of its cases as a figure can hold."""
    values = run.scored[split].values[:, :, [DICE_COLUMN, HD95_COLUMN, REFERENCE_VOLUME_COLUMN]]
    points_by_structure = {}
    for position, name in enumerate(run.about["structures"]):
        points = values[~np.isnan(values[:, position, 0]), position]
        if len(points):
            points_by_structure[name] = points[np.argsort(points[:, 0], kind="stable")]

    most_points = max(_FEWEST_POINTS_PER_STRUCTURE, _MOST_POINTS // max(1, len(points_by_structure)))
    distributions = {}
    for name, points in points_by_structure.items():
        # The sample runs evenly through the order of Dice, so that the worst and the best are always in it.
        sample = np.linspace(0, len(points) - 1, min(most_points, len(points))).round().astype(int)
        distributions[name] = {
            "n": len(points),
            "quartiles": np.percentile(points[:, :2], [0, 25, 50, 75, 100], axis=0).T.tolist(),
            "points": points[sample].tolist(),
        }
    return distributions
