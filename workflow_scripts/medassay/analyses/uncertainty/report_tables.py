"""The tables and figures of the section on uncertainty that every task shares."""

from collections.abc import Collection, Mapping

from medassay.analyses.uncertainty import figures as draw
from medassay.analyses.uncertainty import methods
from medassay.analyses.uncertainty.options import Selective
from medassay.report.blocks import Block, Figure, Figures, Folded
from medassay.report.canvas import COLOURS
from medassay.report.results import Results, curves_by_target
from medassay.report.tables import Counts, Row, estimate_table, folded_if_long
from medassay.stats.labels import split_name, subgroup_name

SAMPLER_TITLES = {"ensemble": "Deep ensemble", "mc_dropout": "Monte Carlo dropout", "laplace": "Laplace approximation"}
SELECTIVE = {
    "risk": "Risk without abstention",
    "selective_coverage": "Proportion kept",
    "selective_risk": "Risk among those kept",
    "aurc": "Area under the risk-coverage curve",
}

_MOST_CURVES = 16
_NAMES_OF_ALL = {"segmentation": "Whole case", "detection": "All lesions"}


def where(results: Results) -> str:
    return f"in the {split_name(results.first_split)}, with {results.intervals} in brackets"


def target_heading(results: Results) -> str:
    return "Structure" if results.settings.task == "segmentation" else "Class"


def target_name(results: Results, target: str) -> str:
    if target == "all":
        return _NAMES_OF_ALL.get(results.settings.task, "All classes")
    return "Macro average" if target == "macro" else results.name_of(target)


def table(
    results: Results,
    title: str,
    caption: str,
    columns: Mapping[str, str],
    *,
    counts: Counts = None,
    leave_out: Collection[str] = (),
) -> list[Block]:
    """Returns a table of the headline's split, with a row for each target and model.

    Args:
        title: That of the fold, if the table is long.
        columns: The metrics, with their headings.
        counts: The counts that end each row, which are those of its first metric.
        leave_out: The targets that get no row.
    """
    targets = [target for subgroup, target in _subgroups_and_targets(results, columns) if subgroup == "all"]
    targets.sort(key=lambda target: target not in ("all", "macro"))  # summaries first
    rows = [
        ([target_name(results, target), model.name], model.find_each(results.first_split, target, columns))
        for target in targets
        if target not in leave_out
        for model in results.measured
    ]
    labels = [target_heading(results), "Model"]
    return folded_if_long(estimate_table(caption, labels, rows, counts=counts, headings=list(columns.values())), title)


def by_subgroup(
    results: Results, title: str, columns: Mapping[str, str], *, leave_out: Collection[str] = ()
) -> list[Block]:
    """Returns the same for each subgroup, under a fold."""
    rows: list[Row] = []
    for subgroup, target in _subgroups_and_targets(results, columns):
        if subgroup == "all" or target in leave_out:
            continue
        for model in results.measured:
            estimates = model.find_each(results.first_split, target, columns, subgroup)
            rows.append(([subgroup_name(subgroup), target_name(results, target), model.name], estimates))
    labels = ["Subgroup", target_heading(results), "Model"]
    folded = estimate_table(f"{title} {where(results)}.", labels, rows, headings=list(columns.values()))
    return [Folded(title, [folded])] if folded.rows else []


def _subgroups_and_targets(results: Results, metrics: Collection[str]) -> list[tuple[str, str]]:
    rows = results.estimates_on(results.first_split)
    return list(dict.fromkeys((row.subgroup, row.target) for row in rows if row.metric in metrics))


def abstention_table(results: Results, selective: Selective) -> list[Block]:
    rule = methods.abstention_rule(results, selective)
    caption = f"Results when the model abstains on its least confident {results.unit}s, {where(results)}. {rule}"
    return table(results, "Abstention", caption, SELECTIVE)


def risk_curves(results: Results) -> list[Block]:
    curves = curves_by_target(results.measured[-len(COLOURS) :], results.first_split, "selective")
    figures = []
    for target, by_model in list(curves.items())[:_MOST_CURVES]:
        name = "" if target == "all" else results.name_of(target)
        figures.append(Figure(f"Risk-coverage curve for {name or 'all cases'}", draw.risk_curves(name, by_model)))
    caption = (
        f"Risk-coverage curves in the {split_name(results.first_split)}, with pointwise {results.intervals}. Each "
        f"shows the risk ({results.task.case_risk}) among the {results.unit}s that are kept, as the least confident "
        "ones are set aside."
    )
    return [Figures(caption, figures)] if figures else []
