"""The report's sections for segmentation, which an interactive task's final masks share."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from medassay.cohort.factors import SIZE_FACTOR
from medassay.phrases import count, sentences
from medassay.report.blocks import (
    Answer,
    Block,
    Bullets,
    Cell,
    Comparison,
    Figure,
    Figures,
    Folded,
    Section,
    Table,
    Text,
)
from medassay.report.canvas import COLOURS
from medassay.report.galleries import worst_case_galleries
from medassay.report.parts import Methods, SubgroupView, TaskReport
from medassay.report.results import ModelResults, Results
from medassay.report.tables import Row, count_cell, estimate_table, folded_if_long, model_table, number, target_rows
from medassay.stats.labels import split_name
from medassay.tasks.segmentation import figures as draw
from medassay.tasks.segmentation import report_volumes
from medassay.tasks.segmentation.lesions import report as lesion_report
from medassay.tasks.segmentation.lesions.options import lesion_rule
from medassay.tasks.segmentation.lesions.report_methods import lesion_methods
from medassay.tasks.segmentation.options import MaskOptions
from medassay.tasks.segmentation.report_methods import SURFACE_SOURCES, methods_sentences
from medassay.tasks.segmentation.report_reading import tables_of_matches
from medassay.tasks.segmentation.structures import structure_name

# A mean distance mostly counts the missed structures, so the median and the rate of misses come first.
_MAIN = ("dice", "dice_median", "hd95_median", "missed_structure_rate", "nsd")
_FURTHER = ("iou", "hd95", "hausdorff", "assd", "volume_error", "absolute_volume_error", "relative_volume_error")
_EMPTY = {"n_empty_prediction": "Missed", "n_empty_reference": "Falsely predicted", "n_both_empty": "Correctly absent"}
_ONLY_IN_CSV = ("false_structure_rate",)
_MOST_DRAWN_STRUCTURES, _MOST_SUBGROUP_TABLES, _MOST_SWAPS = 150, 30, 20


class SegmentationReport(TaskReport):
    finding: ClassVar[str] = "the structure in the reference mask"
    case_risk: ClassVar[str] = "1 minus the mean Dice of a case"

    def placed_metrics(self, results: Results) -> Collection[str]:
        return (
            *_MAIN,
            *_FURTHER,
            *_EMPTY,
            *_ONLY_IN_CSV,
            *lesion_report.PLACED_METRICS,
            *report_volumes.PLACED_METRICS,
        )

    def answers(self, results: Results) -> list[Answer]:
        if results.measured and lesion_rule(results.settings):
            return [lesion_report.lesion_answer(results)]
        return []

    def headline_table(self, results: Results) -> list[Block]:
        split = results.first_split
        structures = _scored_structures(results, split)
        if len(structures) == 1:
            about = (
                f"Results for {structure_name(structures[0])} on the {split_name(split)}, as the mean or the median "
                f"over the {results.unit}s."
            )
        else:
            about = (
                f"Results on the {split_name(split)}. Each value was first calculated for each of the "
                f"{len(structures):,} structures, as the mean or the median over the {results.unit}s. The table shows "
                f"the average of those {len(structures):,} values."
            )
        caption = f"{about} {_legend(results)} Values in brackets are {results.intervals}."
        table = model_table(results, caption, split, "macro", _MAIN, counts=results.counts)

        tallies = []
        for model in results.measured:
            n_missed, n_false, _ = _empty_counts(model, split, "macro")
            if n_missed or n_false:
                tallies.append(_tally(model.name, n_missed, n_false))
        if not tallies:
            return [table]
        return [table, Text(sentences(*tallies, "Each of these errors is included with a Dice of 0."))]

    def split_sections(self, results: Results, split: str) -> list[Section]:
        structures = _scored_structures(results, split)
        by_structure = [*_distributions(results, split, structures), *_tables(results, split, structures)]
        rule = lesion_rule(results.settings)
        return [
            Section("Results by structure", by_structure),
            *(lesion_report.lesion_sections(results, split, structures, rule) if rule else []),
            Section("Missed, falsely predicted and swapped structures", _faults(results, split, structures)),
            Section("Dice by structure size", _dice_against_size(results, split) if structures else []),
            Section("Agreement in size", report_volumes.volume_blocks(results, split, structures)),
            Section("Worst cases", _worst_cases(results, split), topic="errors"),
            Section("How the structures were matched", tables_of_matches(results, split)),
        ]

    def subgroup_view(self, results: Results, split: str) -> SubgroupView:
        view = SubgroupView(
            results.headline_target,
            drawn=("dice", "hd95_median", "nsd"),
            listed=_MAIN,
            further_targets=_scored_structures(results, split)[:_MOST_SUBGROUP_TABLES],
            target_noun="structure",
        )
        if not lesion_rule(results.settings):
            return view
        return replace(
            view,
            drawn=("dice", *lesion_report.SUBGROUP_METRICS),
            listed=("dice", "hd95_median", "nsd", *lesion_report.SUBGROUP_METRICS),
            factors_shown_elsewhere=[SIZE_FACTOR],
        )

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        statements = methods_sentences(results)
        if rule := lesion_rule(results.settings):
            statements += lesion_methods(results, rule)
        return {Methods.METRICS: statements}


def _tally(model: str, n_missed: int, n_false: int) -> str:
    missed = count(n_missed, "structure") if n_missed else "no structure"
    false = count(n_false, "that was absent", "that were absent") if n_false else "none that was absent"
    return f"{model} missed {missed} and predicted {false}."


def _distance_unit(results: Results) -> str:
    return str(results.measured[0].about["distance_unit"])


def _size_unit(results: Results) -> str:
    return str(results.measured[0].about["size_unit"])


def _listed_structures(results: Results) -> list[str]:
    return list(dict.fromkeys(name for model in results.measured for name in model.about["structures"]))


def _scored_structures(results: Results, split: str) -> list[str]:
    scored = {name for model in results.measured for name in model.figures[split]["distributions"]}
    return [name for name in _listed_structures(results) if name in scored]


def _legend(results: Results) -> str:
    """Explains the metrics of the main tables, with their unit, convention and tolerance."""
    options, unit = MaskOptions.of(results.settings), _distance_unit(results)
    text = (
        "Dice measures overlap, from 0 to 1. HD95 is the 95th-percentile Hausdorff distance between the contours, in "
        f"{unit} ({SURFACE_SOURCES[options.surface]} convention); lower is better. The rate of misses is how often "
        "the model predicted none of a structure that was present."
    )
    if options.nsd_tolerance_mm is None:
        return text
    if isinstance(options.nsd_tolerance_mm, dict):
        tolerance = "the tolerance set for each structure"
    else:
        tolerance = f"{options.nsd_tolerance_mm:g} {unit}"
    return (
        f"{text} NSD (normalised surface Dice) is the proportion of the points on the two contours that lie within "
        f"{tolerance} of the other contour."
    )


def _drawn_models(results: Results, split: str) -> dict[str, draw.Distributions]:
    return {model.name: model.figures[split]["distributions"] for model in results.measured[-len(COLOURS) :]}


def _distributions(results: Results, split: str, structures: Sequence[str]) -> list[Block]:
    if not structures:
        return []
    models = _drawn_models(results, split)
    limits = sentences(
        f"Only the first {_MOST_DRAWN_STRUCTURES} structures are shown."
        if len(structures) > _MOST_DRAWN_STRUCTURES
        else "",
        f"Only the last {len(models)} models are shown." if len(models) < len(results.measured) else "",
    )
    is_thinned = any(len(data["points"]) < data["n"] for data in draw.every_distribution(models))
    dots = "The dots are an evenly spaced sample of the cases" if is_thinned else "Each dot is one case"
    caption = sentences(
        f"Dice and HD95 (95th-percentile Hausdorff distance) for each structure on the {split_name(split)}. {dots}, "
        "the bar spans the interquartile range, and the black line is the median.",
        limits,
    )
    drawing = draw.distributions(structures[:_MOST_DRAWN_STRUCTURES], models, _distance_unit(results))
    return [Figures(caption, [Figure("Dice and HD95 by structure", drawing, wide=True)])]


def _dice_against_size(results: Results, split: str) -> list[Block]:
    caption = (
        f"Dice against the size of the structure in the reference standard ({split_name(split)}). Each dot is one "
        "structure in one case. The same contouring error lowers Dice more in a small structure than in a large one, "
        "so compare structures of similar size."
    )
    drawing = draw.dice_against_size(_drawn_models(results, split), _size_unit(results))
    return [Figures(caption, [Figure("Dice against size", drawing)])]


def _tables(results: Results, split: str, structures: Sequence[str]) -> list[Block]:
    labels = ["Structure", "Model"]
    scope = f"per {results.unit} for each structure on the {split_name(split)}, with {results.intervals}."
    caption = f"Mean and median {scope} {_legend(results)}"
    main = estimate_table(caption, labels, _rows(results, split, structures, _MAIN), counts=results.counts)
    caption = (
        f"Mean {scope} IoU is the intersection over union. HD95, the Hausdorff distance and the average symmetric "
        f"surface distance (ASSD) are in {_distance_unit(results)}. The volume error is the predicted size minus the "
        f"reference size, in {_size_unit(results)}, and the relative volume error is its ratio to the reference size."
    )
    further = estimate_table(caption, labels, _rows(results, split, structures, _FURTHER))
    return [
        *folded_if_long(main, "Table by structure"),
        Folded("IoU, mean distances and volume error", [further]),
    ]


def _rows(results: Results, split: str, structures: Sequence[str], metrics: Sequence[str]) -> list[Row]:
    rows = target_rows(results.measured, split, structures, metrics)
    return [([structure_name(structure), model], estimates) for (structure, model), estimates in rows]


def _empty_counts(model: ModelResults, split: str, target: str) -> list[int]:
    return [int(model.value(split, target, metric) or 0) for metric in _EMPTY]


def _faults(results: Results, split: str, structures: Sequence[str]) -> list[Block]:
    """Returns the counts of empty masks and the swapped labels. They are folded where they show no error."""
    rows = []
    n_errors = 0
    for structure in structures:
        for model in results.measured:
            tallies = _empty_counts(model, split, structure)
            n_missed, n_false, _ = tallies
            n_errors += n_missed + n_false
            if any(tallies):
                rows.append([Cell(structure_name(structure)), Cell(model.name), *map(count_cell, tallies)])
    caption = (
        f"Number of cases in the {split_name(split)} in which a structure was missed entirely, predicted although it "
        "was absent, or correctly left out. The first two kinds are included in the results with a Dice of 0. The "
        "third has no Dice and is not included."
    )
    table = Table(caption, ["Structure", "Model", *_EMPTY.values()], rows, n_labels=2)

    remarks = [] if rows else ["Every scored structure is in both the reference mask and the prediction of every case."]
    if n_absent := len(_listed_structures(results)) - len(structures):
        absent = count(n_absent, "listed structure is", "listed structures are")
        remarks.append(f"{absent} in none of the masks of the {split_name(split)}, and so not shown.")
    swaps = [f"{model.name}: {swap}" for model in results.measured for swap in model.about["swaps"]]
    remarks += swaps[:_MOST_SWAPS] or ["There is no sign that one structure was given the label of another."]
    if len(swaps) > _MOST_SWAPS:
        remarks.append(f"The list leaves out {count(len(swaps) - _MOST_SWAPS, 'more finding')} of this kind.")
    blocks = [*folded_if_long(table, "Missed and falsely predicted structures"), Bullets(remarks)]
    if n_errors or swaps:
        return blocks
    return [Folded("No structure was missed or falsely predicted, and no labels look swapped", blocks)]


def _worst_cases(results: Results, split: str) -> list[Block]:
    def worst_of(model: ModelResults) -> list[Comparison]:
        comparisons = []
        for case in model.figures[split]["worst"]:
            values = f"Dice {number(case['dice'])}, HD95 {case['hd95']:.1f} {model.about['distance_unit']}"
            image = (case["image"], values, case["case"] if results.show_ids else "")
            comparisons.append(Comparison(structure_name(case["structure"]), _why_among_the_worst(case), [image]))
        return comparisons

    caption = (
        "The structures with the lowest Dice, each in the slice where the masks differ most, and then those with the "
        "largest HD95, at the point of greatest distance. The reference contour is blue and the predicted contour is "
        "orange."
    )
    return worst_case_galleries(results, caption, worst_of)


def _why_among_the_worst(case: Mapping[str, Any]) -> str:
    if case["empty"] == "prediction":
        return "Missed"
    if case["empty"] == "reference":
        return "Falsely predicted"
    return "Large contour distance" if case["by"] == "hd95" else ""


REPORT = SegmentationReport()
