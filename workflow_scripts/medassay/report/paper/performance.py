"""The tables of results: each model in every evaluated cohort, overall, by class and by subgroup."""

from collections.abc import Mapping, Sequence

from medassay.phrases import sentences
from medassay.report.blocks import Cell, Table
from medassay.report.paper.cells import (
    NOT_MEASURED,
    UNNAMED_CLASS,
    Footnotes,
    capitalised,
    cohort_heading,
    estimate_cell,
    in_parts,
    metric_heading,
)
from medassay.report.results import ModelResults, Results
from medassay.report.tables import count_cell
from medassay.stats.estimates import Estimate
from medassay.stats.labels import FOLD_MEAN, FOLD_SD, fold_row_name, fold_subgroup, subgroup_name, summary_name

THRESHOLD = "threshold"  # the metric that holds a model's decision threshold

_MOST_MODELS = 4  # in one table
_MACRO = "Macro is the unweighted mean over the {plural}."
_DASH = "A dash marks a value that was not measured."

_Line = tuple[Sequence[str], Sequence[Estimate | None]]  # a row's labels, and an estimate for each column


def overall_tables(results: Results, models: Sequence[ModelResults]) -> list[Table]:
    """Returns a table with a row for each cohort and metric, in several parts if there are many models."""
    return [_overall(results, part) for part in in_parts(models, _MOST_MODELS)]


def class_table(results: Results, models: Sequence[ModelResults]) -> Table | None:
    """Returns the results of each class or structure, where the headline sums up several."""
    lines: dict[str, list[_Line]] = {}
    view = results.task.subgroup_view(results, results.first_split)
    for split in results.splits:
        targets = _single_targets(results, split)
        lines[split] = [
            ([results.name_of(target), model.name], model.find_each(split, target, view.listed))
            for target in targets
            for model in models
        ]
    title = f"Performance for each {view.target_noun}."
    return _by_row(results, title, view.target_noun.capitalize(), view.listed, lines)


def subgroup_table(results: Results, models: Sequence[ModelResults]) -> Table | None:
    lines: dict[str, list[_Line]] = {}
    view = results.task.subgroup_view(results, results.first_split)
    for split in results.splits:
        subgroups = [
            subgroup
            for subgroup in dict.fromkeys(row.subgroup for row in results.estimates_on(split))
            if subgroup.partition("=")[0] not in view.factors_shown_elsewhere
        ]
        if len(subgroups) > 1:
            lines[split] = [
                ([subgroup_name(subgroup), model.name], model.find_each(split, view.target, view.listed, subgroup))
                for subgroup in subgroups
                for model in models
            ]
    title = sentences(
        f"Performance by subgroup{_of_target(results, view.target)}.",
        "The intervals are not corrected for multiple comparisons.",
    )
    return _by_row(results, title, "Subgroup", view.listed, lines)


def fold_table(results: Results, models: Sequence[ModelResults]) -> Table | None:
    """Returns the results of each fold of a cross-validation, between the pooled result and the folds' mean and SD."""
    lines: dict[str, list[_Line]] = {}
    view = results.task.subgroup_view(results, results.first_split)
    for split in results.splits:
        if folds := results.listed_folds(split):
            lines[split] = [
                ([fold_row_name(subgroup), model.name], model.find_each(split, view.target, view.listed, subgroup))
                for model in models
                for subgroup in ("all", *map(fold_subgroup, folds.names), FOLD_MEAN, FOLD_SD)
            ]
    title = sentences(
        f"Performance by fold{_of_target(results, view.target)}.",
        "The pooled result takes the predictions of all folds together.",
        "The mean and the sample standard deviation (SD) are of the folds' values.",
    )
    return _by_row(results, title, "Fold", view.listed, lines)


def _single_targets(results: Results, split: str) -> list[str]:
    """Returns the classes or structures, and none if the headline's is the only one.

    The task's view names only as many as a report can draw. The others are those that have the same metrics.
    """
    view = results.task.subgroup_view(results, split)
    named = [target for target in view.further_targets if target != view.target]
    if not named:
        return []
    metrics_of: dict[str, set[str]] = {}
    for row in results.estimates_on(split):
        if row.subgroup == "all" and row.target != "macro":
            metrics_of.setdefault(row.target, set()).add(row.metric)
    of_every_one = set.intersection(*(metrics_of.get(target, set()) for target in named))
    alike = [target for target, metrics in metrics_of.items() if of_every_one and metrics >= of_every_one]
    return list(dict.fromkeys([*view.further_targets, *alike]))


def _plural(noun: str) -> str:
    return f"{noun}es" if noun.endswith("s") else f"{noun}s"


def _of_target(results: Results, target: str) -> str:
    noun = results.task.subgroup_view(results, results.first_split).target_noun
    if target == "macro":
        return f", as the unweighted mean over the {_plural(noun)}"
    name = results.name_of(target)
    return "" if target == "all" or name == UNNAMED_CLASS else f', for the {noun} "{name}"'


def _counts(results: Results, target: str) -> dict[str, str]:
    """What counts as an event differs between the classes of a mean, so a mean is given without the events."""
    return {key: heading for key, heading in results.counts.items() if (key, target) != ("n_events", "macro")}


def _about_values(results: Results, shown: Sequence[Estimate], rows: Sequence[Sequence[Cell]]) -> str:
    units = list(dict.fromkeys(row.unit for row in shown))
    return sentences(
        f"The unit of analysis is the {units[0]}." if len(units) == 1 else "",
        f"Values in parentheses are {results.intervals}.",
        _DASH if any(NOT_MEASURED in row for row in rows) else "",
    )


def _reported_metrics(results: Results, split: str) -> list[tuple[str, str]]:
    """Returns targets and metrics: the headline, the task's main ones, and then the others that judge a whole model.

    Variants, such as medians and the steps of a curve, are left to `metrics.csv`. So are the further rows of the target
    `macro`, since some of them are totals and not means.
    """
    assert results.lead
    view = results.task.subgroup_view(results, split)
    chosen = [results.lead, *((view.target, metric) for metric in view.listed)]
    chosen += [(view.target, metric) for metric in results.task.further_paper_metrics(results)]
    for row in results.estimates_on(split):
        is_of_whole_model = row.subgroup == "all" and row.target in {view.target, "all"} - {"macro"}
        is_main = row.definition.is_compared and not row.definition.variant_of
        if is_of_whole_model and (is_main or row.metric == THRESHOLD):
            chosen.append((row.target, row.metric))
    return list(dict.fromkeys(chosen))


def _overall(results: Results, models: Sequence[ModelResults]) -> Table:
    assert results.lead
    view = results.task.subgroup_view(results, results.first_split)
    lines = {
        split: [[model.find(split, *key) for model in models] for key in _reported_metrics(results, split)]
        for split in results.splits
    }
    shown = [row for of_split in lines.values() for line in of_split for row in line if row]
    has_several_units = len({row.unit for row in shown}) > 1

    footnotes, rows = Footnotes(), []
    for split, of_split in lines.items():
        rows.append([Cell(cohort_heading(results, split))])
        leads = [model.find(split, *results.lead) for model in models]
        for key, heading in _counts(results, results.lead[0]).items():
            counts = [getattr(lead, key, None) for lead in leads]
            if any(number is not None for number in counts):
                rows.append([Cell(f"{heading}, n"), *map(count_cell, counts)])
        for line in filter(any, of_split):
            first = next(filter(None, line))
            name = _metric_name(results, first, view.target)
            if has_several_units:
                name += f", per {first.unit}"
            rows.append([Cell(name), *(estimate_cell(row, footnotes) for row in line)])

    caption = sentences(
        f"Performance in each evaluated cohort{'' if view.target == 'macro' else _of_target(results, view.target)}.",
        _MACRO.format(plural=_plural(view.target_noun)) if any(row.target == "macro" for row in shown) else "",
        "The counts are those of the first metric.",
        _about_pooling(results),
        _about_values(results, shown, rows),
    )
    return Table(caption, ["Metric", *(model.name for model in models)], rows, footnotes=footnotes.texts)


def _about_pooling(results: Results) -> str:
    cohort = results.cohort
    if cohort and any(len(cohort.splits[split]) > cohort.partitions[split]["cases"] for split in results.splits):
        return "The predictions of all folds are pooled, and a case counts once for each of its folds."
    return ""


def _metric_name(results: Results, row: Estimate, main_target: str) -> str:
    name = capitalised(metric_heading(results, row.metric, summary_name(row.target, row.definition)))
    return name if row.target in (main_target, "all", "macro") else f"{name}, for {results.name_of(row.target)}"


def _by_row(
    results: Results, title: str, label: str, metrics: Sequence[str], lines: Mapping[str, Sequence[_Line]]
) -> Table | None:
    """Returns a table with a column for each metric of quality that has a value, and None if there is none."""
    every_line = [line for of_split in lines.values() for line in of_split]
    columns = [
        position
        for position, metric in enumerate(metrics)
        if results.definition(metric).is_compared and any(line[position] for _, line in every_line)
    ]
    if not columns:
        return None
    shown = [row for _, line in every_line for row in line if row]
    firsts = [next(filter(None, line)) for _, line in every_line if any(line)]
    counts = {
        key: heading
        for key, heading in _counts(results, firsts[0].target).items()
        if any(getattr(row, key) is not None for row in firsts)
    }
    n_labels = 2 if len({labels[1] for labels, _ in every_line}) > 1 else 1  # one model needs no column

    footnotes, rows = Footnotes(), []
    for split, of_split in lines.items():
        filled = [(labels, line) for labels, line in of_split if any(line)]
        if filled:
            rows.append([Cell(cohort_heading(results, split))])
        for labels, line in filled:
            cells = [Cell(text) for text in labels[:n_labels]]
            cells += [count_cell(getattr(next(filter(None, line)), key)) for key in counts]
            rows.append(cells + [estimate_cell(line[position], footnotes) for position in columns])

    headings = [capitalised(metric_heading(results, metrics[position])) for position in columns]
    header = [*[label, "Model"][:n_labels], *counts.values(), *headings]
    model = f'The model is "{every_line[0][0][1]}".' if n_labels == 1 else ""
    return Table(sentences(title, model, _about_values(results, shown, rows)), header, rows, n_labels, footnotes.texts)
