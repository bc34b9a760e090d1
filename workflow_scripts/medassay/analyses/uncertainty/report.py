"""The report's section on uncertainty."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from medassay.analyses.uncertainty import figures as draw
from medassay.analyses.uncertainty import methods, report_marks, report_masks, report_values
from medassay.analyses.uncertainty.options import (
    Conformal,
    Uncertainty,
    UncertaintyOptions,
)
from medassay.analyses.uncertainty.quantities import quantity_of
from medassay.analyses.uncertainty.report_tables import (
    SAMPLER_TITLES,
    SELECTIVE,
    abstention_table,
    by_subgroup,
    cells_of,
    risk_curves,
    row_of,
    table,
    target_heading,
    target_name,
    where,
)
from medassay.analyses.uncertainty.stage import shifted_splits
from medassay.report.blocks import Block, Figure, Figures, Section
from medassay.report.parts import Methods, ReportPart
from medassay.report.results import Results
from medassay.report.tables import Row, estimate_table, folded_if_long
from medassay.stats.labels import split_name
from medassay.tasks import task_options

_TOPIC = "uncertainty"
_MOST_HISTOGRAMS = 3

# Each table's metrics, with their headings.
_CONFORMAL = {
    "coverage": "Coverage",
    "patient_coverage": "Coverage, averaged per patient",
    "coverage_absent": "Coverage when the finding is absent",
    "coverage_overall": "Coverage over all cases",
    "set_size": "Mean classes per set",
    "empty_sets": "Proportion of empty sets",
}
_OF_SAMPLES = {  # each name follows that of the sampler
    "auroc": "AUROC of the mean prediction",
    "brier": "Brier score of the mean prediction",
    "entropy": "Entropy",
    "mutual_information": "Mutual information",
    "error_auroc": "AUROC of mutual information for errors",
}
_ABOUT_SAMPLES = (
    "Entropy measures the total uncertainty of their mean prediction, and mutual information is the part of it that "
    "comes from their disagreement."
)
_OOD = {
    "ood_auroc": "AUROC",
    "ood_fpr_at_95_tpr": "OOD images accepted when 95% of study cases are",
    "ood_threshold": "Threshold",
    "ood_detected": "OOD images flagged",
    "ood_false_alarms": "Study cases flagged",
}
_ACROSS_COHORTS = (
    *("calibration_intercept", "calibration_slope", "brier", "coverage", "set_size", "selective_risk"),
    *report_masks.ACROSS_COHORTS,
    *report_marks.ACROSS_COHORTS,
)
_OF_OTHER_CASES = (
    *(*_OOD, "ood_aupr_in", "ood_aupr_out", "conformal_quantile", "conformal_quantile_absent"),
    *("volume_margin", "relative_volume_margin", "conformal_threshold", report_values.MARGIN),
)


class UncertaintyReport(ReportPart):
    check_names: ClassVar[Mapping[str, str]] = {
        "COVERAGE_BELOW_TARGET": "the coverage of the conformal prediction",
        "ENSEMBLE_NOT_INDEPENDENT": "whether the members of the ensemble are independent",
        "MCDROPOUT_DISABLED_AT_INFERENCE": "whether dropout was active",
    }
    metrics_of_other_cases: ClassVar[Collection[str]] = _OF_OTHER_CASES

    def placed_metrics(self, results: Results) -> Collection[str]:
        if not _options(results).stated():
            return ()
        of_samples = [metric for sampler in SAMPLER_TITLES for metric in _columns_of_sampler(sampler)]
        of_tasks = (*report_masks.PLACED, *report_marks.PLACED)
        return (*_CONFORMAL, *of_samples, *of_tasks, *SELECTIVE, *_OF_OTHER_CASES, "selective_threshold")

    def not_checked(self, results: Results, topics: Collection[str]) -> list[str]:
        task = results.settings.task
        can_be_measured = task_options(results.settings).has_case_risk or task == "detection" or quantity_of(task)
        if can_be_measured and _TOPIC not in topics:
            return ["whether the model can tell when it is likely to be wrong (uncertainty)"]
        return []

    def further_sections(self, results: Results) -> list[Section]:
        """The section is on the headline's split, and ends with every split side by side."""
        options = _options(results)
        if not options.stated():
            return []
        blocks_of = {"segmentation": report_masks.blocks, "detection": report_marks.blocks}
        otherwise = report_values.blocks if quantity_of(results.settings.task) else _blocks_of_scores
        blocks = blocks_of.get(results.settings.task, otherwise)(results, options)
        return [Section("Uncertainty", [*blocks, *_by_cohort(results)], _TOPIC)]

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        statements_of = {"segmentation": report_masks.statements, "detection": report_marks.statements}
        otherwise = report_values.statements if quantity_of(results.settings.task) else methods.statements
        statements = statements_of.get(results.settings.task, otherwise)(results, _options(results))
        return {Methods.ANALYSES: statements}


def _blocks_of_scores(results: Results, options: Uncertainty) -> list[Block]:
    blocks = []
    if options.conformal:
        blocks += _conformal_sets(results, options.conformal)
    for sampler, name in SAMPLER_TITLES.items():
        caption = f"Uncertainty from {methods.SAMPLERS[sampler]} {where(results)}. {_ABOUT_SAMPLES}"
        blocks += table(results, name, caption, _columns_of_sampler(sampler))
    if options.ood:
        caption = f"Detection of unfamiliar images {where(results)}. {methods.ood_rule(results, options.ood)}"
        blocks += table(results, "Out-of-distribution detection", caption, _OOD)
        blocks += _ood_histograms(results)
    if options.selective:
        blocks += abstention_table(results, options.selective, SELECTIVE)
        blocks += risk_curves(results)
        blocks += by_subgroup(results, "Abstention by subgroup", SELECTIVE)
    return blocks


def _options(results: Results) -> Uncertainty:
    return UncertaintyOptions.of(results.settings).uncertainty


def _columns_of_sampler(sampler: str) -> dict[str, str]:
    return {f"{sampler}_{name}": heading for name, heading in _OF_SAMPLES.items()}


def _conformal_sets(results: Results, conformal: Conformal) -> list[Block]:
    calibrated = "for each class" if conformal.per_class else "for all classes together"
    caption = (
        f"Conformal prediction sets {where(results)}. Each {results.unit} is given a set of plausible classes, and "
        f"coverage is the proportion of sets that contain the true class. The sets were calibrated {calibrated} on "
        f"the {methods.tuning_set(results)} to reach a coverage of {methods.percentage(conformal.coverage)}. The "
        f"coverage shown is measured, among the {results.unit}s of the class in that row, and is not guaranteed."
    )
    overall = table(results, "Conformal sets", caption, _CONFORMAL)
    return overall + by_subgroup(results, "Conformal sets by subgroup", _CONFORMAL)


def _ood_histograms(results: Results) -> list[Block]:
    figures = []
    for model in results.measured[-_MOST_HISTOGRAMS:]:
        if scores := model.figures.get(results.first_split, {}).get("ood"):
            figures.append(Figure(f"OOD scores of {model.name}", draw.histograms(model.name, scores)))
    caption = (
        f"Distribution of the out-of-distribution (OOD) score in the {split_name(results.first_split)} and in the "
        "held-out set of OOD images. The dotted line is the threshold, where one was set."
    )
    return [Figures(caption, figures)] if figures else []


def _by_cohort(results: Results) -> list[Block]:
    assert results.cohort
    if len(results.splits) < 2:
        return []
    reference, shifted = results.cohort.reference, shifted_splits(results.cohort, results.settings)
    targets = ["all", results.headline_target, *reference.get("targets", ()), reference.get("negative") or "all"]
    metrics = [results.headline_metric, *_ACROSS_COHORTS]
    if not task_options(results.settings).scores_classes:  # its targets are known only from its results
        targets += [row.target for row in results.estimates_on(results.first_split) if row.metric in _ACROSS_COHORTS]
    if results.settings.task == "segmentation":
        metrics += report_masks.ERROR_AUROCS
    has_targets = not quantity_of(results.settings.task)
    rows: list[Row] = []
    for target in dict.fromkeys(row_of(results, target) for target in targets):
        for model in results.measured:
            for split in results.splits:
                name = f"{split_name(split)} (shifted)" if split in shifted else split_name(split)
                labels = [target_name(results, target), model.name, name] if has_targets else [model.name, name]
                rows.append((labels, cells_of(results, model, split, target, metrics)))
    caption = f"Results in each evaluated set at the same thresholds, with {results.intervals} in brackets."
    if shifted:
        caption += " A set marked as shifted is one that is expected to differ from the data used to develop the model."
    headings = [target_heading(results), "Model", "Set"] if has_targets else ["Model", "Set"]
    side_by_side = estimate_table(caption, headings, rows)
    return folded_if_long(side_by_side, "Comparison of the evaluated sets")


REPORT = UncertaintyReport()
