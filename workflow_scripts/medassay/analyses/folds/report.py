"""The section on the folds of a cross-validation, for any task. The task's `subgroup_view` says what it shows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from medassay.analyses.folds import methods
from medassay.cohort.folds import Folds
from medassay.phrases import count, sentences
from medassay.report.blocks import Answer, Block, Cell, Figure, Figures, Folded, Section, Table, Text
from medassay.report.canvas import COLOURS
from medassay.report.forest import forest
from medassay.report.parts import Methods, ReportPart, SubgroupView
from medassay.report.results import ModelResults, Results
from medassay.report.tables import estimate_table, folded_if_long, number, value_cell
from medassay.stats.labels import FOLD_MEAN, FOLD_SD, fold_row_name, fold_subgroup, in_a_sentence, summary_name

_TOPIC = "folds"
_MOST_OPEN_MODELS, _MOST_DRAWN_FOLDS, _MOST_COMPARISONS = 2, 25, 3


class FoldsReport(ReportPart):
    def answers(self, results: Results) -> list[Answer]:
        if not results.measured or not results.lead or not (folds := results.listed_folds(results.first_split)):
            return []
        models = results.measured[-_MOST_OPEN_MODELS:][::-1]
        lines = [line for model in models if (line := _spread_in_words(results, folds, model))]
        if not lines:
            return []
        caveat = sentences("The SD is not a confidence interval.", _counted_again(results, results.first_split))
        return [Answer("How much do the folds differ?", [*lines, Cell(caveat, tone="muted")], _TOPIC)]

    def split_sections(self, results: Results, split: str) -> list[Section]:
        folds = results.listed_folds(split)
        return [Section("Results by fold", _blocks(results, folds, split), _TOPIC)] if folds else []

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        if not results.cohort or not results.cohort.folds:
            return {}
        cohort, folds = results.cohort, results.cohort.folds
        return {
            Methods.LABELS: methods.on_pooling(results, cohort, folds),
            Methods.ANALYSES: methods.on_each_fold(results, folds),
        }


def _spread_in_words(results: Results, folds: Folds, model: ModelResults) -> Cell | None:
    assert results.lead
    split = results.first_split
    mean, deviation = (model.find(split, *results.lead, subgroup) for subgroup in (FOLD_MEAN, FOLD_SD))
    if mean is None or deviation is None:
        return None
    if mean.estimate is None or deviation.estimate is None:
        return Cell(f"{model.name}: {in_a_sentence(mean.definition.label)} has no mean over the folds.", deviation.note)
    rows = (model.find(split, *results.lead, fold_subgroup(name)) for name in folds.names)
    values = [row.estimate for row in rows if row and row.estimate is not None]
    average, spread, lowest, highest = (
        number(value, mean.definition.rounding)
        for value in (mean.estimate, deviation.estimate, min(values), max(values))
    )
    return Cell(
        f"{model.name}: {summary_name(mean.target, mean.definition)} has a mean of {average} over "
        f"{count(len(values), 'fold')}, with an SD of {spread}.",
        f"The lowest fold has {lowest}, and the highest {highest}.",
    )


def _counted_again(results: Results, split: str) -> str:
    assert results.cohort
    n_cases, n_predictions = results.cohort.partitions[split]["cases"], len(results.cohort.splits[split])
    if n_cases == n_predictions:
        return ""
    return (
        f"The folds share cases, and the pooled result counts each once for every fold: {n_predictions:,} in all, of "
        f"which {n_cases:,} are distinct."
    )


def _blocks(results: Results, folds: Folds, split: str) -> list[Block]:
    view = results.task.subgroup_view(results, split)
    of_folds = [fold_subgroup(name) for name in folds.names]
    introduction = sentences(
        "Each fold has a model of its own. The pooled result takes the predictions of all folds together, as if one "
        "model had made them, and so it can be worse than the mean of the folds where the models score on different "
        "scales.",
        _counted_again(results, split),
    )
    blocks: list[Block] = [Text(introduction)]
    blocks += _forest_plot(results, split, view, ["all", *of_folds[:_MOST_DRAWN_FOLDS], FOLD_MEAN], len(of_folds))
    subgroups = ["all", *of_folds, FOLD_MEAN, FOLD_SD]

    def tables(target: str, models: Sequence[ModelResults]) -> list[Block]:
        return [table for model in models if (table := _table(results, model, split, view, target, subgroups)).rows]

    earlier, latest = results.measured[:-_MOST_OPEN_MODELS], results.measured[-_MOST_OPEN_MODELS:]
    if len(of_folds) > _MOST_DRAWN_FOLDS:
        earlier, latest = results.measured, []
    blocks += tables(view.target, latest)
    if folded := tables(view.target, earlier):
        blocks.append(Folded(f"Tables of results by fold for {count(len(folded), 'model')}", folded))
    further = [
        Folded(results.name_of(target), of_target)
        for target in view.further_targets
        if target != view.target and (of_target := tables(target, results.measured))
    ]
    if further:
        blocks.append(Folded(f"Results by fold for each {view.target_noun}", further))
    return [*blocks, *_comparisons(results, split)]


def _title(results: Results, target: str) -> str:
    return sentences("Results by fold", results.task.describe_target(results, target))


def _table(
    results: Results, model: ModelResults, split: str, view: SubgroupView, target: str, subgroups: Sequence[str]
) -> Table:
    metrics = list(view.listed)
    if model.find(split, target, "threshold", FOLD_MEAN):
        metrics.append("threshold")  # each fold has its own
    rows = []
    for subgroup in subgroups:
        estimates = model.find_each(split, target, list(dict.fromkeys(metrics)), subgroup)
        if subgroup == FOLD_SD:  # the caption says once what its note would say in every cell
            estimates = [replace(row, notes=()) if row and row.estimate is not None else row for row in estimates]
        rows.append(([fold_row_name(subgroup)], estimates))
    caption = (
        f"{_title(results, target)}, model {model.name}, with {results.intervals} in brackets. The mean and the SD "
        "(the sample standard deviation) are of the folds' values. The SD is not a confidence interval."
    )
    return estimate_table(caption, ["Fold"], rows, counts=results.counts)


def _forest_plot(
    results: Results, split: str, view: SubgroupView, subgroups: Sequence[str], n_folds: int
) -> list[Block]:
    panels = {}
    for metric in view.drawn:
        panel = {
            model.name: [model.find(split, view.target, metric, subgroup) for subgroup in subgroups]
            for model in results.measured[-len(COLOURS) :]
        }
        if any(row and row.estimate is not None for rows in panel.values() for row in rows[1:]):
            panels[summary_name(view.target, results.definition(metric))] = panel
    if not panels:
        return []
    caption = sentences(
        f"{_title(results, view.target)}. The bars are {results.intervals}, for the mean too; no bar shows an SD. A "
        "hollow marker is an estimate without an interval, and the faint vertical lines are the pooled results.",
        f"Only the first {_MOST_DRAWN_FOLDS} of {n_folds} folds are drawn." if n_folds > _MOST_DRAWN_FOLDS else "",
    )
    drawing = forest([fold_row_name(subgroup) for subgroup in subgroups], panels)
    return [Figures(caption, [Figure("Results by fold", drawing, wide=True)])]


def _comparisons(results: Results, split: str) -> list[Block]:
    """Returns, for the newest candidates, the difference from the baseline in the first release criterion."""
    blocks: list[Block] = []
    for name, decision in list(reversed(results.candidates.items()))[:_MOST_COMPARISONS]:
        differences = [row for row in decision.get("by_fold", ()) if row["cohort"] == split]
        if not differences:
            continue
        definition, target = results.definition(differences[0]["metric"]), differences[0]["target"]
        rows = [
            [
                Cell(fold_row_name(row["subgroup"])),
                value_cell(row["difference"], row["ci_low"], row["ci_high"], definition.rounding),
            ]
            for row in differences
        ]
        subject = sentences(definition.label, results.task.describe_target(results, target))
        caption = (
            f"{subject}: {name} minus {decision['baseline']} on the same cases of each fold, with paired "
            f"{results.intervals} in brackets. {str(definition.better).capitalize()} is better."
        )
        blocks += folded_if_long(Table(caption, ["Fold", "Difference"], rows), f"{name} compared fold by fold")
    return blocks


REPORT = FoldsReport()
