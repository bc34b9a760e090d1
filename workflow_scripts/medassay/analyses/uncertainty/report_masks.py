"""The report's section on the uncertainty of a segmentation, and its sentences in the Methods."""

from medassay.analyses.uncertainty import figures as draw
from medassay.analyses.uncertainty import methods
from medassay.analyses.uncertainty.options import SAMPLED, Conformal, Selective, Uncertainty
from medassay.analyses.uncertainty.report_tables import (
    SAMPLER_TITLES,
    SELECTIVE,
    abstention_table,
    by_subgroup,
    risk_curves,
    table,
    where,
)
from medassay.phrases import series
from medassay.report.blocks import Block, Figure, Figures
from medassay.report.results import ModelResults, Results
from medassay.stats.labels import split_name

_MOST_PLOTS = 3

# Each table's metrics, with their headings.
_INTERVALS = {
    "coverage": "Coverage",
    "patient_coverage": "Coverage, averaged per patient",
    "volume_margin": "Margin to either side",
    "relative_volume_margin": "Margin, as a proportion of the prediction",
    "volume_interval_width": "Mean width",
}
_FAILURES = {"dice_failure_rate": "Failure rate"}
_KEPT = {
    "dice": "Dice in all cases",
    "selective_dice": "Dice in the cases kept",
    "dice_failure_rate": "Failure rate in all cases",
    "selective_failure_rate": "Failure rate in the cases kept",
}

ERROR_AUROCS = tuple(f"{method}_error_auroc" for method in SAMPLED)
ACROSS_COHORTS = ("selective_dice", "dice_failure_rate")
PLACED = (*_INTERVALS, *_KEPT, *(f"{method}_disagreement" for method in SAMPLED))


def blocks(results: Results, options: Uncertainty) -> list[Block]:
    found = []
    for method in options.sampled_methods():
        found += _disagreement(results, method, options)
    if options.failure_dice is not None and not options.sampled_methods():
        caption = f"Failed cases {where(results)}. {_failure_rule(options.failure_dice)}"
        found += table(results, "Failed cases", caption, _FAILURES, leave_out=_repeated_targets(results))
    if options.selective:
        found += _abstention(results, options.selective)
    if options.conformal:
        found += _volume_intervals(results, options.conformal)
    return found


def statements(results: Results, options: Uncertainty) -> list[str]:
    """Returns the sentences of the Methods on each method that the config states."""
    found = []
    if options.failure_dice is not None:
        found += [
            _failure_rule(options.failure_dice),
            "A case in which both masks were empty counted as a Dice of 1, and a single structure was counted only in "
            "the cases in which either mask had it.",
        ]
    if options.sampled_methods():
        found += _statements_on_disagreement(options)
    if options.selective:
        found += _statements_on_abstention(results, options.selective, options.method_that_ranks_masks())
    if options.conformal:
        found += _statements_on_intervals(results, options.conformal)
    return found


def _size_unit(results: Results) -> str:
    return " or ".join(dict.fromkeys(model.about["size_unit"] for model in results.measured))


def _size(results: Results) -> str:
    """Returns `volume`, or `area` for 2D masks."""
    return "area" if _size_unit(results) in ("mm²", "pixels") else "volume"


def _failure_rule(failure_dice: float) -> str:
    return (
        f"A structure counted as failed if its Dice was below {failure_dice:g}, and a whole case if the mean Dice of "
        "its structures was."
    )


def _repeated_targets(results: Results) -> list[str]:
    """Returns the targets whose rows would only repeat those of the one structure that there is."""
    if any(len(model.about["structures"]) > 1 for model in results.measured):
        return []
    # The whole case differs from its only structure where some cases have nothing in either mask.
    rows = [row for row in results.estimates_on(results.first_split) if row.subgroup == "all"]
    n_cases = {row.n_cases for row in rows if row.metric == "dice_failure_rate"}
    return ["all"] if len(n_cases) <= 1 else []


def _disagreement(results: Results, method: str, options: Uncertainty) -> list[Block]:
    assert options.failure_dice is not None
    columns = {
        f"{method}_disagreement": "Mean disagreement",
        **_FAILURES,
        f"{method}_error_auroc": "AUROC of disagreement for failure",
    }
    caption = (
        f"Disagreement among {methods.SAMPLERS[method]} {where(results)}. Disagreement is 1 minus the mean Dice "
        f"between each pair of their masks, so it needs no reference. {_failure_rule(options.failure_dice)} The AUROC "
        "says how well disagreement picks out the failures, where 0.5 is chance and 1 is perfect."
    )
    title, repeated = SAMPLER_TITLES[method], _repeated_targets(results)
    if not repeated:
        caption += " The row for all structures is of whole cases."
    found = table(results, title, caption, columns, counts={"n_cases": "Cases"}, leave_out=repeated)
    found += _scatter_plots(results, method, options)
    return found + by_subgroup(results, f"{title} by subgroup", columns, leave_out=repeated)


def _scatter_plots(results: Results, method: str, options: Uncertainty) -> list[Block]:
    assert options.failure_dice is not None
    figures, has_threshold = [], False
    for model in results.measured[-_MOST_PLOTS:]:
        if points := model.figures.get(results.first_split, {}).get(f"{method}_disagreement"):
            limit = _most_disagreement(results, model) if method == options.method_that_ranks_masks() else None
            has_threshold |= limit is not None
            drawing = draw.disagreement_against_dice(model.name, points, options.failure_dice, limit)
            figures.append(Figure(f"{SAMPLER_TITLES[method]}: disagreement and Dice of {model.name}", drawing))
    caption = (
        f"The model's mean Dice in each case of the {split_name(results.first_split)}, against the disagreement among "
        f"{methods.SAMPLERS[method]}. Cases at the lower left failed without warning."
    )
    if has_threshold:
        caption += " Those to the right of the dotted line go to a person."
    return [Figures(caption, figures)] if figures else []


def _most_disagreement(results: Results, model: ModelResults) -> float | None:
    """Returns the abstention threshold as a disagreement, unless it applies to the means of patients."""
    least_agreement = model.value(results.first_split, "all", "selective_threshold")
    if least_agreement is None or results.unit != "case":
        return None
    return 1 - least_agreement


def _abstention(results: Results, selective: Selective) -> list[Block]:
    remark = "" if selective.confidence else "Confidence is 1 minus the disagreement."
    found = abstention_table(results, selective, {**SELECTIVE, "selective_threshold": "Lowest confidence kept"}, remark)
    if not found:
        return []
    repeated = _repeated_targets(results)
    if selective.has_target:
        caption = (
            f"What remains when the least confident {results.unit}s go to a person, {where(results)}. Those "
            f"{results.unit}s are left out, and are not assumed to be corrected."
        )
        if not repeated:
            caption += " For all structures, the Dice is the mean over them, and a failure is that of a whole case."
        found += table(results, "Dice after abstention", caption, _KEPT, leave_out=repeated)
    found += risk_curves(results)
    columns = {**SELECTIVE, "selective_dice": _KEPT["selective_dice"]}
    return found + by_subgroup(results, "Abstention by subgroup", columns)


def _volume_intervals(results: Results, conformal: Conformal) -> list[Block]:
    size = _size(results)
    caption = (
        f"Conformal intervals for the {size} of each structure {where(results)}. Each case is given a range around "
        f"its predicted {size}, and coverage is the proportion of ranges that contain the reference {size}. The "
        f"margin was calibrated on the {methods.tuning_set(results)} to reach a coverage of "
        f"{methods.percentage(conformal.coverage)}. The coverage shown is measured, among the cases in which either "
        "mask has the structure, and is not guaranteed."
    )
    title = f"Conformal intervals for {size}"
    columns = dict(_INTERVALS)
    for metric in ("volume_margin", "volume_interval_width"):
        columns[metric] += f" ({_size_unit(results)})"
    overall = table(results, title, caption, columns, counts={"n_cases": "Cases"})
    return overall + by_subgroup(results, f"{title} by subgroup", columns)


def _statements_on_disagreement(options: Uncertainty) -> list[str]:
    samplers = series([methods.SAMPLERS[method] for method in options.sampled_methods()], "and, separately,")
    return [
        f"The masks of {samplers} were read in the same way as those of the model.",
        "Their disagreement on a structure was 1 minus the mean Dice over all pairs of them, where two masks that both "
        "lacked the structure had a Dice of 1.",
        "The disagreement of a case was the mean over the structures that any of these masks had, or 0 if all were "
        "empty.",
        "An AUROC measured how well the disagreement identified the failures of the model's own masks, case by case.",
    ]


def _statements_on_abstention(results: Results, selective: Selective, method: str | None) -> list[str]:
    confidence = methods.SUPPLIED_CONFIDENCE
    if method:
        confidence = f"their confidence, which was 1 minus the disagreement among {methods.SAMPLERS[method]}"
    if results.unit == "patient":
        confidence += ", averaged over the cases of each patient"
    found = methods.abstention(results, selective, confidence)
    if selective.has_target:
        found.append(f"The Dice among the {results.unit}s kept was averaged in the same way as that of all of them.")
    return found


def _statements_on_intervals(results: Results, conformal: Conformal) -> list[str]:
    size = _size(results)
    score = f"the absolute difference between the predicted and the reference {size}"
    if conformal.volume_error == "relative":
        score += f", divided by the predicted {size}"
    drawn = ", using one randomly drawn case per patient" if results.is_patient_level else ""
    return [
        f"Split conformal prediction was used to give each structure an interval for its {size}, with a target "
        f"coverage (the proportion of intervals that contain the reference {size}) of "
        f"{methods.percentage(conformal.coverage)}.",
        f"The conformity score was {score}, in the cases in which either mask had the structure.",
        f"The margin was calibrated on the {methods.tuning_set(results)}, separately for each structure{drawn}. Of n "
        f"calibration scores in ascending order, it was the one whose rank was {conformal.coverage:g}(n + 1), rounded "
        "up, and it was then held fixed. Where that rank exceeded n, the interval was unbounded.",
        f"The interval extended by this margin to either side of the predicted {size}, but not below 0.",
        "To test for coverage below the target, coverage was averaged within each patient and compared with the "
        "beta-binomial distribution expected of valid intervals (Vovk 2012), in a one-sided test at the 5% level with "
        "Holm's correction over structures and evaluated sets.",
        *methods.on_coverage_by_case(results),
    ]
