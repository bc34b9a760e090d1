"""The answer to "How good is the model?": the headline metric on every evaluated split."""

import math
import re
from typing import NamedTuple

from medassay.phrases import count, listing, sentences
from medassay.report.blocks import Cell, Figure, Table
from medassay.report.headline_figure import Point, headline_plot
from medassay.report.results import Results
from medassay.report.tables import estimate_table, named_with_interval
from medassay.report.verdict import all_problems
from medassay.stats.estimates import Estimate
from medassay.stats.metric import Metric

_MOST_ROWS, _MOST_MODELS = 6, 4  # models are left out to keep within these, but a split never is
_A_CASE = "one image, scan or other item with its own prediction"


class _Row(NamedTuple):
    split: str
    model: str
    estimate: Estimate


def explanation(results: Results) -> list[Cell]:
    """Returns what the headline metric is of and what it means, or else why there is none."""
    rows = _rows(results)
    if not rows:
        return [_why_there_is_none(results)]
    row = rows[0].estimate
    meaning = sentences(
        short_description(row.definition),
        direction(row.definition),
        _unit_of_analysis(row),
        "" if results.is_patient_level else "The number of patients is not known.",
        _models_left_out(results),
    )
    return [Cell(f"{_subject(results, row)}.", meaning)]


def table(results: Results) -> Table | None:
    """Returns a row for each split and each of the models that are shown."""
    rows = _rows(results)
    if not rows:
        return None
    counts = {name: heading for name, heading in results.counts.items() if name != "n_events"}
    if event_noun := results.task.event_noun(results):
        counts["n_events"] = f"{event_noun.capitalize()}s"
    labelled = [([results.split_title(row.split), _with_role(results, row.model)], [row.estimate]) for row in rows]
    heading = f"{_axis_label(results, rows[0].estimate)} ({results.ci})"
    return estimate_table("", ["Data set", "Model"], labelled, counts=counts, headings=[heading])


def figure(results: Results) -> Figure | None:
    """Returns the table's estimates as a plot, unless none of them is a finite number."""
    rows = _rows(results)
    if not any(row.estimate.estimate is not None and math.isfinite(row.estimate.estimate) for row in rows):
        return None
    names, points = [model.name for model in results.measured], []
    for row in rows:
        split = results.split_title(row.split) if len(results.splits) > 1 else ""
        points.append(Point(row.model, split, names.index(row.model), row.estimate))
    axis_label = f"{_axis_label(results, rows[0].estimate)} with {results.ci}"
    return Figure("Headline metric with its confidence interval", headline_plot(points, len(names), axis_label))


def in_sentences(results: Results) -> list[Cell]:
    """Returns the table's rows as lines of text, and then what they are of."""
    rows = _rows(results)
    if not rows:
        return [_why_there_is_none(results)]
    lines = []
    for split, model, row in rows:
        value = sentences(named_with_interval(row), "" if row.estimate is None else _unit(results, row))
        why_no_interval = row.note if row.ci_low is None else ""
        lines.append(Cell(f"{results.split_title(split)}, {model}: {value}; {_sizes(results, row)}.", why_no_interval))
    first = rows[0].estimate
    key = f"{_subject(results, first)}, with the {results.ci} in brackets."
    return [*lines, Cell(key, sentences(direction(first.definition), _models_left_out(results)))]


def short_description(metric: Metric) -> str:
    """Returns the first sentence of a metric's description. The rest is for the manual."""
    return re.split(r"(?<=\.) (?=[A-Z])", metric.description, maxsplit=1)[0]


def _shown_models(results: Results) -> list[str]:
    """Returns the newest candidate and its baseline, or else the last models, newest first."""
    names = list(results.lead_rows)
    if compared := [name for name in _roles(results) if name in names]:
        return compared
    n_shown = max(1, min(_MOST_MODELS, _MOST_ROWS // max(1, len(results.splits))))
    return names[::-1][:n_shown]


def _roles(results: Results) -> dict[str, str]:
    if not results.candidates:
        return {}
    candidate, decision = list(results.candidates.items())[-1]
    return {candidate: "new", decision["baseline"]: "baseline"}


def _with_role(results: Results, model: str) -> str:
    role = _roles(results).get(model)
    return f"{model} ({role})" if role else model


def _rows(results: Results) -> list[_Row]:
    if not results.lead:
        return []
    models, shown, rows = {model.name: model for model in results.measured}, _shown_models(results), []
    for split in results.splits:
        for name in shown:
            if estimate := models[name].find(split, *results.lead):
                rows.append(_Row(split, name, estimate))
    return rows


def _why_there_is_none(results: Results) -> Cell:
    if all_problems(results):
        reason = "No performance was calculated, because an input could not be used."
    elif results.split_gate.ran and results.split_gate.fails:
        reason = "No performance was calculated, because the data failed a check and the results could be misleading."
    else:
        reason = "No performance was calculated."
    return Cell("Not known.", reason)


def _subject(results: Results, row: Estimate) -> str:
    return sentences(row.definition.label, results.task.describe_target(results, row.target))


def _unit(results: Results, row: Estimate) -> str:
    """Returns the metric's unit, unless its label already says it."""
    unit = row.definition.unit_in(results.task.file_units(results.measured[0]))
    return "" if unit.lower() in row.definition.label.lower().split() else unit


def _unit_of_analysis(row: Estimate) -> str:
    if row.n_cases == row.n_patients:
        return f"The unit of analysis is the {row.unit}."
    if row.unit == "case":
        return f"The unit of analysis is the case ({_A_CASE})."
    return f"The unit of analysis is the {row.unit}. A case is {_A_CASE}."


def _axis_label(results: Results, row: Estimate) -> str:
    label = f"Mean {row.definition.label}" if row.target == "macro" else row.definition.label
    unit = _unit(results, row)
    return f"{label}, {unit}" if unit.lower() not in label.lower() else label


def has_median(results: Results, metric: str) -> bool:
    """Returns whether a metric is a mean that is also given as a median, so that its bare name could mean either."""
    return any(row.metric == f"{metric}_median" for row in results.estimates_on(results.first_split))


def direction(metric: Metric) -> str:
    return f"{metric.better.capitalize()} is better." if metric.better else ""


def _models_left_out(results: Results) -> str:
    n_others = len(results.lead_rows) - len(_shown_models(results))
    return f"The full results include {count(n_others, 'more model')}." if n_others else ""


def _sizes(results: Results, row: Estimate) -> str:
    sizes = [count(row.n_patients, "patient")] if results.is_patient_level else []
    sizes.append(count(row.n_cases, "case"))
    event_noun = results.task.event_noun(results)
    if event_noun and row.n_events is not None:
        sizes.append(count(row.n_events, event_noun))
    return listing(sizes)
