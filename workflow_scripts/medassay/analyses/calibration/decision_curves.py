"""The report's section on net benefit, against treating all and treating none."""

from collections.abc import Sequence

from medassay.analyses.release.figures import decision_curves
from medassay.phrases import sentences, series
from medassay.report.blocks import Block, Cell, Figure, Table
from medassay.report.by_class import ClassView
from medassay.report.results import Results, curves_by_target
from medassay.report.tables import estimate_table, folded_if_long, number, target_rows
from medassay.stats.labels import split_name
from medassay.tasks.classification.grades import at_least_targets
from medassay.tasks.classification.metrics import NET_BENEFIT
from medassay.tasks.classification.net_benefit import net_benefit_at
from medassay.tasks.classification.options import ClassificationOptions

_WHAT_IT_IS = (
    "Net benefit is the proportion of true positives minus the proportion of false positives, with the false positives "
    "weighted by the odds of the threshold probability (the risk at which one would act). A model is useful where its "
    "net benefit is above those of treating all and of treating none, which is 0."
)


def metrics(results: Results) -> list[str]:
    return [net_benefit_at(risk).name for risk in _risks(results)]


def blocks(view: ClassView) -> list[Block]:
    results, split = view.results, view.split
    if not _is_measured(results, split):
        return []
    is_ordinal = results.settings.task == "ordinal"
    targets = at_least_targets(view.targets) if is_ordinal else view.targets
    curves = curves_by_target(view.drawn_models, split, "net_benefit")

    rows = target_rows(results.measured, split, targets, metrics(results), name_of=results.name_of)
    caption = f"Net benefit in the {split_name(split)}, with {results.intervals} in brackets. {_WHAT_IT_IS}"
    found = folded_if_long(estimate_table(caption, ["Class", "Model"], rows), "Net benefit by class")
    if prevalences := {
        target: next(iter(curves[target].values()))["prevalence"] for target in targets if target in curves
    }:
        found += folded_if_long(_treating_all(results, prevalences), "Net benefit of treating all")

    if results.candidates and split == results.first_split:
        return found  # the release decision has these curves, for each candidate beside its baseline
    drawn = at_least_targets(view.drawn_targets) if is_ordinal else view.drawn_targets
    figures = [
        Figure(
            f"Net benefit curve for {results.name_of(target)}", decision_curves(results.name_of(target), curves[target])
        )
        for target in drawn
        if target in curves
    ]
    return found + view.figures(f"Decision curves in the {split_name(split)}. {_WHAT_IT_IS}", figures)


def methods(results: Results, have_probabilities: Sequence[bool]) -> list[str]:
    """`have_probabilities` tells for each model whether its outputs are probabilities."""
    if not results.measured or not _is_measured(results, results.first_split):
        return []
    risks = series([f"{risk:.10g}" for risk in _risks(results)])
    is_assumed = ClassificationOptions.of(results.settings).prevalence
    prevalence = "the assumed prevalence" if is_assumed else "the prevalence in the evaluated set"
    if isinstance(is_assumed, dict):
        prevalence += " or, for a class without one, the prevalence in the evaluated set"
    return [
        "The net benefit at a threshold probability r (Vickers and Elkin 2006) was sensitivity·p - "
        f"(1 - specificity)(1 - p)·r/(1 - r), where p was {prevalence}.",
        f"It was estimated at r = {risks}, and drawn as a decision curve against treating all and treating none.",
        sentences(
            f"For net benefit, a {results.unit} was positive when its predicted probability, not adjusted for any "
            "assumed prevalence, was at least r."
            if any(have_probabilities)
            else "",
            "" if all(have_probabilities) else "A model without probabilities kept its own classification at every r.",
        ),
    ]


def _risks(results: Results) -> list[float]:
    return ClassificationOptions.of(results.settings).risks


def _is_measured(results: Results, split: str) -> bool:
    rows = results.estimates_on(split)
    return any(row.definition.base_name == NET_BENEFIT.name and row.estimate is not None for row in rows)


def _treating_all(results: Results, prevalences: dict[str, float]) -> Table:
    risks = _risks(results)
    rows = [
        [Cell(results.name_of(target)), *(Cell(number(p - (1 - p) * risk / (1 - risk))) for risk in risks)]
        for target, p in prevalences.items()
    ]
    header = ["Class", *(f"Treating all at {100 * risk:.10g}% risk" for risk in risks)]
    return Table("The net benefit of treating all, for comparison. It depends only on the prevalence.", header, rows)
