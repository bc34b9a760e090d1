"""The tables of a reader study, for the report and for a paper."""

from dataclasses import replace
from itertools import product

from medassay.analyses.readers.result import MEAN, Difference
from medassay.analyses.readers.view import View
from medassay.phrases import sentences
from medassay.report.blocks import Cell, Table
from medassay.report.paper.cells import Footnotes, capitalised
from medassay.report.tables import value_cell

_VERDICTS = {
    "superior": Cell("Better", tone="pass"),
    "non_inferior": Cell("Non-inferior", tone="pass"),
    "inferior": Cell("Worse", tone="fail"),
    "inconclusive": Cell("Inconclusive", tone="warn"),
    "not_assessed": Cell("Not assessed", tone="muted"),
}
_HOLDS_FOR = {
    "both": "Other readers and other patients",
    "cases": "These readers only",
    "readers": "These patients only",
}
_MOST_COLUMNS = 6
_SECONDARY = "This metric is secondary: the conclusion does not rest on it."


def comparison_table(view: View, *, of_models: bool) -> Table | None:
    """Returns the models against the readers, or else the arms against the baseline, with both taken as random."""
    rows = [row for row in view.differences(of_models=of_models) if row.random == "both"]
    if not rows:
        return None
    footnotes, body = Footnotes(), []
    for row in sorted(rows, key=lambda row: (view.candidates.index(row.candidate), not row.is_primary)):
        metric = Cell(view.subject(row.target, row.metric), marks=footnotes.mark("" if row.is_primary else _SECONDARY))
        sides = [value_cell(value, None, None, "usual") for value in (row.candidate_estimate, row.baseline_estimate)]
        verdict = replace(_VERDICTS[row.verdict], marks=footnotes.mark(row.note))
        body.append([Cell(row.candidate), metric, verdict, *sides, _difference(row), _p_value(row)])
    baseline = rows[0].baseline
    if of_models:
        arm = f" in arm “{baseline}”" if view.has_arms else ""
        subject = f"Each model against the mean of the readers{arm}, on the cases that they read."
        header = ["Model", "Metric", "Result", "Model's value", "Readers' mean"]
    else:
        subject = f"The mean of the readers in each arm against the baseline arm, “{baseline}”."
        header = ["Arm", "Metric", "Result", "In this arm", "In the baseline"]
    caption = sentences(subject, "The intervals allow for chance in the choice of readers and patients.", _key(view))
    header += [f"Difference ({view.results.ci})", "p-value"]
    return Table(caption, header, body, n_labels=3, footnotes=footnotes.texts)


def three_analyses_table(view: View) -> Table:
    """Returns every difference with both random, and with the readers or the cases fixed."""
    footnotes, body = Footnotes(), []
    for row in view.findings.comparison:
        labels = (row.candidate, view.subject(row.target, row.metric), _HOLDS_FOR[row.random])
        difference = replace(_difference(row), marks=footnotes.mark(row.note))
        degrees = Cell("" if row.df is None else f"{row.df:,.1f}")
        body.append([*map(Cell, labels), difference, degrees, _p_value(row)])
    caption = (
        "Each difference under three assumptions. A result for these readers only treats the readers as fixed, and "
        "one for these patients only treats the cases as fixed. Both ignore a source of chance, so only the first "
        "row of each three supports a general claim."
    )
    header = ["Compared", "Metric", "Holds for", f"Difference ({view.results.ci})", "Degrees of freedom", "p-value"]
    return Table(caption, header, body, n_labels=3, footnotes=footnotes.texts)


def performance_table(view: View) -> Table:
    """Returns a row for each target and reader. The arms stand side by side if they fit, and otherwise have rows."""
    targets = view.targets
    metrics = list(dict.fromkeys(metric for target in targets for metric in view.metrics_of(target)))
    is_side_by_side = view.has_arms and len(metrics) * len(view.arms) <= _MOST_COLUMNS
    arms_of_each_row = [view.arms] if is_side_by_side else [[arm] for arm in view.arms]
    labels = {"Class": len(targets) > 1, "Arm": view.has_arms and not is_side_by_side, "Reader": True}
    footnotes, body = Footnotes(), []
    for target, arms, reader in product(targets, arms_of_each_row, [*view.design["readers"], MEAN]):
        names = (capitalised(view.name_of(target)), arms[0], "Mean of the readers" if reader == MEAN else reader)
        cells = [Cell(name) for name, is_shown in zip(names, labels.values(), strict=True) if is_shown]
        for metric, arm in product(metrics, arms):
            row = view.find(arm, reader, target, metric)
            cell = value_cell(row.estimate, row.ci_low, row.ci_high, "usual") if row else Cell("")
            cells.append(replace(cell, marks=footnotes.mark(row.note if row else "")))
        body.append(cells)
    caption = (
        f"Each reader's performance, with the {view.results.ci} in brackets. A reader's interval allows for chance in "
        "the choice of patients. The interval of the mean also allows for the choice of readers."
    )
    columns = [view.metric(metric).label for metric in metrics]
    if is_side_by_side:
        columns = [f"{label} in arm “{arm}”" for label, arm in product(columns, view.arms)]
    header = [*(label for label, is_shown in labels.items() if is_shown), *columns]
    return Table(caption, header, body, n_labels=sum(labels.values()), footnotes=footnotes.texts)


def _key(view: View) -> str:
    better = "“Better” means that the whole interval shows a gain."
    if margin := view.options.margin:
        return (
            f"{better} “Non-inferior” means that it rules out a loss of {margin:g} (the margin), and “worse” that it "
            "shows a larger loss. The p-value is for no difference, and is two-sided."
        )
    return (
        f"{better} “Worse” means that it shows a loss. No margin was set, so non-inferiority was not tested. The "
        "p-value is two-sided."
    )


def _difference(row: Difference) -> Cell:
    return value_cell(row.difference, row.ci_low, row.ci_high, "usual")


def _p_value(row: Difference) -> Cell:
    if row.p_value is None:
        return Cell("")
    return Cell("<0.001" if row.p_value < 0.001 else f"{row.p_value:.3f}")
