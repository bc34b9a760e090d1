"""The parts of the section on the study design that need results: sample size, units, seeds and shortcuts."""

from collections.abc import Mapping, Sequence
from typing import Any

from medassay.audits.design.options import DesignOptions
from medassay.phrases import sentences, series
from medassay.report.blocks import Block, Cell, Folded, Table, Text
from medassay.report.parts import Columns
from medassay.report.results import Results
from medassay.report.tables import Row, count_cell, estimate_table, folded_if_long, number, value_cell
from medassay.stats.labels import split_name, subgroup_name

UNIT_HEADINGS = {
    "case": "Per case",
    "patient_max": "Per patient (highest value)",
    "patient_mean": "Per patient (mean value)",
}
SHORTCUT_HEADINGS = {
    "shortcut_label_auroc": "Characteristic predicts the finding (AUROC)",
    "shortcut_score_auroc": "Score predicts the characteristic in negative cases (AUROC)",
}


def evidence_blocks(results: Results) -> list[Block]:
    return [*_sizes(results), *_units(results), *_seeds(results), *_shortcuts(results)]


def _sizes(results: Results) -> list[Block]:
    sizes: list[dict[str, Any]] = results.design_gate.facts["sizes"]
    counted = "patients" if results.is_patient_level else "cases"
    has_classes = not all(size["counts_everyone"] for size in sizes)
    needed = f"positive {counted}" if has_classes else counted
    label_headings = ["Subgroup", "Class"] if has_classes else ["Subgroup"]
    headings = {
        "n_positive_patients": needed.capitalize(),
        "n_negative_patients": f"Negative {counted}",
        "width": f"Width of the {100 * results.bootstrap.level:g}% CI",
        "n_more_positive_patients": f"Additional {needed} needed",
    }
    columns = {key: heading for key, heading in headings.items() if any(size[key] is not None for size in sizes)}

    def cell(size: Mapping[str, Any], key: str) -> Cell:
        return Cell(number(size[key])) if key == "width" and size[key] is not None else count_cell(size[key])

    def table(caption: str, chosen: Sequence[Mapping[str, Any]]) -> Table:
        rows = []
        for size in chosen:
            labels = [Cell(subgroup_name(size["subgroup"]))]
            if has_classes:
                labels.append(Cell(results.name_of(size["target"])))
            rows.append([*labels, *(cell(size, key) for key in columns)])
        return Table(caption, [*label_headings, *columns.values()], rows, n_labels=len(label_headings))

    data_set = split_name(results.first_split)
    caption = sentences(f"Sample size of the {data_set}.", _what_sizes_mean(results, sizes, counted, has_classes))
    blocks = folded_if_long(table(caption, [size for size in sizes if size["subgroup"] == "all"]), "Sample size")
    if by_subgroup := [size for size in sizes if size["subgroup"] != "all"]:
        caption = f"Sample size of each subgroup of the {data_set}. The columns are as for the whole {data_set}."
        blocks.append(Folded("Sample size by subgroup", [table(caption, by_subgroup)]))
    return blocks


def _what_sizes_mean(results: Results, sizes: Sequence[Mapping[str, Any]], counted: str, has_classes: bool) -> str:
    if not any(size["width"] for size in sizes):
        return f"Positive {counted} are those who have the class." if has_classes else ""
    metric = results.definition(results.design_gate.facts["headline"]["metric"])
    text = f"The width is that of the confidence interval for {metric.label}"
    text += ", for the model with the widest interval." if len(results.measured) > 1 else "."
    if wanted := next(size["wanted_width"] for size in sizes if size["width"]):
        if not has_classes:
            return f"{text} The last column estimates the additional {counted} needed to narrow it to {wanted:g}."
        return (
            f"{text} The last column estimates the additional positive {counted} needed to narrow that interval to "
            f"{wanted:g}, at the same prevalence."
        )
    return f"{text} To estimate how many more {counted} a narrower interval would need, set `design.interval_width`."


def _units(results: Results) -> list[Block]:
    assert results.lead
    split, (target, metric) = results.first_split, results.lead
    if not any(model.find(split, target, f"{metric}@case") for model in results.measured):
        target, metric = results.headline_target, results.headline_metric
    columns = results.task.unit_columns(results) or Columns(
        f"{results.definition(metric).label} per case and per patient in the {split_name(split)}, with "
        f"{results.intervals} in brackets. For a result per patient, the cases of each patient were combined by taking "
        "their highest or their mean value.",
        {f"{metric}@{unit}": heading for unit, heading in UNIT_HEADINGS.items()},
    )
    rows = [([model.name], model.find_each(split, target, columns.headings)) for model in results.measured]
    table = estimate_table(columns.caption, ["Model"], rows, headings=list(columns.headings.values()))
    return folded_if_long(table, "Results by unit of analysis")


def _seeds(results: Results) -> list[Block]:
    rows = []
    for runs in results.design_gate.facts["seeds"]:
        values = [value_cell(runs[key], None, None, "usual") for key in ("mean", "sd")]
        rows.append([Cell(runs["recipe"]), Cell(str(runs["n_runs"])), *values])
    metric = results.definition(results.design_gate.facts["headline"]["metric"])
    caption = (
        f"{metric.label} across training runs that differ only in their random seed. The standard deviation (SD) shows "
        "the variation between runs, and is not a confidence interval."
    )
    return [Table(caption, ["Training recipe", "Runs", "Mean", "SD"], rows)] if rows else []


def _shortcuts(results: Results) -> list[Block]:
    pairs = results.design_gate.facts["shortcuts"]  # of a factor and a class, for each model
    if not pairs:
        return []
    limit = DesignOptions.of(results.settings).design.shortcut_limit
    rule = (
        "For each class, the subgroups with an above-average prevalence were compared with the others. A "
        f"characteristic is a possible shortcut if the lower confidence limits of both AUROCs exceed {limit:g}. "
        f"Brackets give {results.intervals}."
    )
    every_pair = _shortcut_table(results, f"Check for shortcuts. {rule}", pairs)
    confounded = [pair for pair in pairs if pair["confounded"]]
    if not confounded:
        factors = series(list(dict.fromkeys(pair["factor"] for pair in pairs)), "or")
        summary = Text(f"The check did not flag {factors} as a possible shortcut.")
        return [Folded("Check for shortcuts: none flagged", [summary, every_pair])]
    caption = f"Possible shortcuts. {rule} This shows confounding, but does not prove that the model uses the shortcut."
    blocks = folded_if_long(_shortcut_table(results, caption, confounded), "Possible shortcuts")
    every_pair = _shortcut_table(results, "The same check for every characteristic, class and model.", pairs)
    return [*blocks, Folded("Check for shortcuts: all results", [every_pair])]


def _shortcut_table(results: Results, caption: str, pairs: Sequence[Mapping[str, Any]]) -> Table:
    models = {model.name: model for model in results.measured}
    rows: list[Row] = []
    for pair in pairs:
        metrics = [f"{metric}@{pair['factor']}" for metric in SHORTCUT_HEADINGS]
        estimates = models[pair["model"]].find_each(results.first_split, pair["target"], metrics)
        rows.append(([pair["factor"], results.name_of(pair["target"]), pair["model"]], estimates))
    labels = ["Characteristic", "Class", "Model"]
    return estimate_table(caption, labels, rows, headings=list(SHORTCUT_HEADINGS.values()))
