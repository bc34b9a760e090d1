"""The report's answer and sections on lesions."""

from collections.abc import Sequence

from medassay.cohort.factors import SIZE_FACTOR, bin_names
from medassay.phrases import count, sentences
from medassay.report.blocks import Answer, Block, Cell, Figure, Figures, Folded, Section, Text
from medassay.report.canvas import COLOURS
from medassay.report.forest import forest
from medassay.report.results import ModelResults, Results
from medassay.report.tables import Row, estimate_table, folded_if_long, target_rows, with_interval
from medassay.stats.labels import split_name
from medassay.stats.metric import Metric
from medassay.tasks.segmentation.lesions import metrics
from medassay.tasks.segmentation.lesions.figures import lesion_dice_against_dice
from medassay.tasks.segmentation.lesions.options import LesionKeys, LesionRule
from medassay.tasks.segmentation.lesions.report_methods import penalty_in_words, rule_in_brief, size_in_words
from medassay.tasks.segmentation.structures import MACRO, structure_name

_TOPIC = "lesions"
_DETECTION = (*metrics.COUNTS, *metrics.POOLED, metrics.FALSE_LESIONS_PER_CASE)
_IN_BRIEF = {
    metrics.LESION_SENSITIVITY: "sensitivity",
    metrics.LESION_PRECISION: "precision",
    metrics.LESION_DICE: "lesion-wise Dice",
}
_MOST_SIZE_PANELS = 4

PLACED_METRICS = [metric.name for metric in (*_DETECTION, *metrics.AVERAGED, metrics.FALSE_LESION_CASE_RATE)]
SUBGROUP_METRICS = [metric.name for metric in _IN_BRIEF]


def lesion_answer(results: Results) -> Answer:
    lines = [_in_brief(results, model) for model in results.models_in_answers]
    return Answer("Does it find each lesion?", lines, _TOPIC)


def _in_brief(results: Results, model: ModelResults) -> Cell:
    split = results.first_split
    figures = []
    for metric, label in _IN_BRIEF.items():
        row = model.find(split, MACRO, metric.name)
        if row and row.estimate is not None:
            figures.append(f"{label} {with_interval(row)}")
    detail = ", ".join(figures)
    if len(model.about["structures"]) > 1:  # structures may overlap, so their lesions are not added up
        return Cell(f"{model.name}, mean over structures ({split_name(split)}):", f"{detail}.")
    n_found, n_missed, n_false = (int(model.value(split, MACRO, metric.name) or 0) for metric in metrics.COUNTS)
    tally = (
        f"{model.name} found {n_found:,} of {count(n_found + n_missed, 'lesion')} in the {split_name(split)}, with "
        f"{count(n_false, 'false lesion')}"
    )
    return Cell(f"{tally}:", f"{detail}.") if detail else Cell(f"{tally}.")


def lesion_sections(results: Results, split: str, structures: Sequence[str], rule: LesionRule) -> list[Section]:
    """Returns the sections on one split, in which a mask has each of the `structures`."""
    if not structures:
        return []
    by_lesion = [
        Text(f"{rule_in_brief(results, rule)} Each model's lesions.csv lists every lesion with its position."),
        *_detection_table(results, split, structures),
        *_contour_tables(results, split, structures, rule),
        *_against_dice(results, split),
    ]
    return [
        Section("Lesion by lesion", by_lesion, topic=_TOPIC),
        Section("Sensitivity by lesion size", _by_size(results, split, structures)),
    ]


def _rows(results: Results, split: str, structures: Sequence[str], shown: Sequence[Metric]) -> list[Row]:
    names = [metric.name for metric in shown]
    return target_rows(results.measured, split, structures, names, name_of=structure_name)


def _detection_table(results: Results, split: str, structures: Sequence[str]) -> list[Block]:
    caption = (
        f"Found, missed and false lesions in the {split_name(split)}, with the lesions of all cases pooled and "
        f"{results.intervals}. Sensitivity is the proportion of the reference lesions that were found, precision is "
        "the number found divided by the number found or false, and F1 is their harmonic mean."
    )
    headings = ["Found", "Missed", "False", "Sensitivity", "Precision", "F1", metrics.FALSE_LESIONS_PER_CASE.label]
    rows = _rows(results, split, structures, _DETECTION)
    table = estimate_table(caption, ["Structure", "Model"], rows, headings=headings)
    return folded_if_long(table, "Found, missed and false lesions")


def _contour_tables(results: Results, split: str, structures: Sequence[str], rule: LesionRule) -> list[Block]:
    about = results.measured[0].about
    labels = ["Structure", "Model"]
    scope = f"per {results.unit} in the {split_name(split)}, with {results.intervals}."
    caption = (
        f"Mean lesion-wise results {scope} Lesion-wise Dice and HD95 (in {about['distance_unit']}) give every lesion "
        f"of a case the same weight. A missed or false lesion has a Dice of 0 and an HD95 of {penalty_in_words(rule)}, "
        "so this HD95 mostly reflects how many such lesions there are. Panoptic quality combines detection and "
        f"overlap, from 0 to 1. The false positive and false negative volumes (in {about['size_unit']}, over all "
        "cases) are those of the regions of one mask that do not overlap the other mask at all."
    )
    means = estimate_table(caption, labels, _rows(results, split, structures, metrics.AVERAGED), counts=results.counts)
    median_rows = _rows(results, split, structures, [metric.median() for metric in metrics.AVERAGED])
    medians = estimate_table(f"The median of the same results {scope}", labels, median_rows)
    return [
        *folded_if_long(means, "Lesion-wise Dice and HD95"),
        Folded("Medians of the lesion-wise results", [medians]),
    ]


def _against_dice(results: Results, split: str) -> list[Block]:
    drawn = {model.name: model.figures[split]["lesion_dice"] for model in results.measured[-len(COLOURS) :]}
    if not any(data["n"] for data in drawn.values()):
        return []
    is_thinned = any(len(data["points"]) < data["n"] for data in drawn.values())
    caption = sentences(
        f"Lesion-wise Dice against the Dice of the whole structure ({split_name(split)}). Each dot is one structure in "
        "one case. A dot far below the diagonal is a case whose Dice hides missed, false or poorly contoured lesions.",
        "The dots are an evenly spaced sample." if is_thinned else "",
    )
    drawing = lesion_dice_against_dice({name: data["points"] for name, data in drawn.items()})
    return [Figures(caption, [Figure("Lesion-wise Dice against Dice", drawing)])]


def _by_size(results: Results, split: str, structures: Sequence[str]) -> list[Block]:
    sensitivity = metrics.LESION_SENSITIVITY
    measured = {row.subgroup for row in results.estimates_on(split)}
    unit = results.measured[0].about["distance_unit"]
    names = {"all": "All sizes"}  # by subgroup
    for level in bin_names(LesionKeys.of(results.settings).size_bins):
        if f"{SIZE_FACTOR}={level}" in measured:
            names[f"{SIZE_FACTOR}={level}"] = _with_unit(level, unit)
    if len(names) == 1:
        return []

    panels = {}
    for target in structures if len(structures) <= _MOST_SIZE_PANELS else [MACRO]:
        of_target = "mean over the structures" if target == MACRO else structure_name(target)
        title = sensitivity.label if len(structures) == 1 else f"{sensitivity.label}, {of_target}"
        panels[title] = {
            model.name: [model.find(split, target, sensitivity.name, subgroup) for subgroup in names]
            for model in results.measured[-len(COLOURS) :]
        }
    rows: list[Row] = []
    for structure in structures:
        for subgroup, name in names.items():
            for model in results.measured:
                row = model.find(split, structure, sensitivity.name, subgroup)
                if row and row.n_events:
                    rows.append(([structure_name(structure), name, model.name], [row]))
    caption = (
        f"The proportion of the reference lesions of each size that were found in the {split_name(split)}, with "
        f"{results.intervals}. Size is {size_in_words(results)}."
    )
    counts = {"n_events": "Lesions", **results.counts}
    table = estimate_table(caption, ["Structure", "Size", "Model"], rows, counts=counts)
    figure = Figure("Sensitivity by lesion size", forest(list(names.values()), panels), wide=True)
    figure_caption = f"{caption} An open marker has too few patients for an interval."
    return [Figures(figure_caption, [figure]), *folded_if_long(table, "Table by lesion size")]


def _with_unit(level: str, unit: str) -> str:
    """Returns `5 to under 10 mm`, or `20 mm and over`."""
    numbers, and_over, _ = level.partition(" and over")
    return f"{numbers.capitalize()} {unit}{and_over}"
