"""The tables and figures of the section on uncertainty that every task shares."""

from collections.abc import Collection, Iterable, Mapping

from medassay.analyses.uncertainty import figures as draw
from medassay.analyses.uncertainty import methods
from medassay.analyses.uncertainty.options import Selective
from medassay.grouping import grouped
from medassay.phrases import sentences
from medassay.report.blocks import Block, Figure, Figures, Folded
from medassay.report.canvas import COLOURS
from medassay.report.results import ModelResults, Results, curves_by_target
from medassay.report.tables import Counts, Row, estimate_table, folded_if_long
from medassay.stats.estimates import Estimate
from medassay.stats.labels import split_name, subgroup_name

SAMPLER_TITLES = {"ensemble": "Deep ensemble", "mc_dropout": "Monte Carlo dropout", "laplace": "Laplace approximation"}
SELECTIVE = {
    "risk": "Risk without abstention",
    "selective_coverage": "Proportion kept",
    "selective_risk": "Risk among those kept",
    "aurc": "Area under the risk-coverage curve",
}

_MOST_CURVES = 16
_NAMES_OF_ALL = {"segmentation": "All structures", "detection": "All lesions"}


def where(results: Results) -> str:
    return f"in the {split_name(results.first_split)}, with {results.intervals} in brackets"


def target_heading(results: Results) -> str:
    return "Structure" if results.settings.task == "segmentation" else "Class"


def target_name(results: Results, target: str) -> str:
    if target == "all":
        return _NAMES_OF_ALL.get(results.settings.task, "All classes")
    return "Macro average" if target == "macro" else results.name_of(target)


def row_of(results: Results, target: str) -> str:
    """Returns the target in whose row this one is shown. A segmentation's two summaries share a row."""
    return "all" if target == "macro" and results.settings.task == "segmentation" else target


def cells_of(
    results: Results, model: ModelResults, split: str, target: str, metrics: Iterable[str], subgroup: str = "all"
) -> list[Estimate | None]:
    """Returns the estimates of one such row."""
    also_shown = "macro" if row_of(results, "macro") == target else target
    return [
        model.find(split, target, metric, subgroup) or model.find(split, also_shown, metric, subgroup)
        for metric in metrics
    ]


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
    rows = [
        ([target_name(results, target), model.name], cells_of(results, model, results.first_split, target, columns))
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
            estimates = cells_of(results, model, results.first_split, target, columns, subgroup)
            rows.append(([subgroup_name(subgroup), target_name(results, target), model.name], estimates))
    labels = ["Subgroup", target_heading(results), "Model"]
    folded = estimate_table(f"{title} {where(results)}.", labels, rows, headings=list(columns.values()))
    return [Folded(title, [folded])] if folded.rows else []


def _subgroups_and_targets(results: Results, metrics: Collection[str]) -> list[tuple[str, str]]:
    """Within each subgroup, the summaries come first."""
    rows = (row for row in results.estimates_on(results.first_split) if row.metric in metrics)
    pairs = []
    for subgroup, targets in grouped((row.subgroup, row_of(results, row.target)) for row in rows).items():
        in_order = sorted(dict.fromkeys(targets), key=lambda target: target not in ("all", "macro"))
        pairs += [(subgroup, target) for target in in_order]
    return pairs


def abstention_table(
    results: Results, selective: Selective, columns: Mapping[str, str], remark: str = ""
) -> list[Block]:
    rule = methods.abstention_rule(results, selective)
    caption = f"Results when the model abstains on its least confident {results.unit}s, {where(results)}. {rule}"
    return table(results, "Abstention", sentences(caption, remark), columns)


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
