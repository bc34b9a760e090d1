"""The report's section on calibration."""

from collections.abc import Collection, Mapping, Sequence

from medassay.analyses.calibration import decision_curves
from medassay.analyses.calibration.figures import calibration_curves
from medassay.phrases import sentences
from medassay.report.blocks import Figure, Section, Text
from medassay.report.by_class import ClassView
from medassay.report.parts import Methods, ReportPart
from medassay.report.results import ModelResults, Results
from medassay.stats.labels import split_name
from medassay.tasks import task_options
from medassay.tasks.classification.methods import has_exclusive_classes
from medassay.tasks.classification.options import ClassificationOptions

_METRICS = ("calibration_intercept", "calibration_slope", "oe_ratio", "brier", "ece")
_HOW_TO_READ_TABLE = (
    "A perfectly calibrated model has an intercept of 0 and a slope of 1. An intercept below 0 means that the "
    "predicted probabilities are too high on average, and a slope below 1 means that they are too extreme. The O/E "
    "ratio is the observed number of positives over the number that the probabilities predict, and is ideally 1. The "
    "Brier score is the mean squared error of the probabilities, so lower is better."
)
_HOW_TO_READ_CURVES = (
    "Each curve shows the observed proportion of positives at each predicted probability, smoothed by loess, and the "
    "dotted diagonal is perfect calibration. The histogram below shows the distribution of the predicted "
    "probabilities, with counts on a logarithmic scale."
)
_METHOD = (
    "Calibration was assessed by logistic regression of the reference label on the logit of the predicted "
    "probability (Cox 1958; Van Calster et al. 2016).",
    "The calibration intercept was estimated with the logit as an offset, and the calibration slope in a second, "
    "unpenalised model with its own intercept. For these fits, probabilities were clipped to lie at least 1e-10 from "
    "0 and 1.",
    "The Brier score was the mean squared difference between the predicted probability and the label (0 or 1).",
    "The ratio of observed to expected (O/E) was the number of positives divided by the sum of the predicted "
    "probabilities.",
    "Calibration curves were smoothed by local linear regression (loess) with a span of two thirds.",
)


class CalibrationReport(ReportPart):
    def placed_metrics(self, results: Results) -> Collection[str]:
        return (*_METRICS, *decision_curves.metrics(results)) if _applies(results) else ()

    def not_checked(self, results: Results, topics: Collection[str]) -> list[str]:
        if _applies(results) and not all(_has_probabilities(results, model) for model in results.measured):
            return ["whether the predicted probabilities match the observed rates (calibration)"]
        return []

    def split_sections(self, results: Results, split: str) -> list[Section]:
        if not _applies(results):
            return []
        view, figures = ClassView(results, split), []
        for target in view.drawn_targets:
            if lines := view.lines("calibration", target, "calibration_slope", metric_name="slope"):
                drawing = calibration_curves(view.title(target, "Calibration"), lines)
                figures.append(Figure(f"Calibration curve for {results.name_of(target)}", drawing))
        where = f"in the {split_name(split)}"
        table_caption = sentences(
            f"Calibration {where}, with {results.intervals} in brackets.",
            _HOW_TO_READ_TABLE,
            "ECE is the expected calibration error, and lower is better." if has_exclusive_classes(results) else "",
        )
        figure_caption = f"Calibration curves {where}, with pointwise {results.intervals}. {_HOW_TO_READ_CURVES}"
        blocks = view.tables(_METRICS, ("macro", "all"), table_caption) + view.figures(figure_caption, figures)
        # Where every model only ranks, the section just says so, and is no evidence on the topic.
        is_evidence = any(_has_probabilities(results, model) for model in results.models)
        if not is_evidence and any(model.model.scores != "score" for model in results.models):
            blocks = [Text("Calibration was not assessed, because the outputs are not probabilities.")]
        calibration = Section("Calibration", blocks, topic="calibration" if is_evidence else "")
        return [calibration, Section("Clinical usefulness", decision_curves.blocks(view))]

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        if not _applies(results):
            return {}
        have_probabilities = [_has_probabilities(results, model) for model in results.measured]
        of_calibration = _methods(results) if any(have_probabilities) else []
        return {Methods.ANALYSES: [*of_calibration, *decision_curves.methods(results, have_probabilities)]}


def _methods(results: Results) -> list[str]:
    clustered = ", both clustered by patient" if results.is_patient_level else ""
    statements = [
        *_METHOD,
        "The confidence intervals of the intercept and slope used a jackknife variance, and the pointwise band of "
        f"the curve used a sandwich variance{clustered}.",
    ]
    if has_exclusive_classes(results):
        n_bins = ClassificationOptions.of(results.settings).ece_bins
        statements.append(
            "Calibration was assessed for each class against all the others, and the overall Brier score was the sum "
            f"over the classes. For the expected calibration error, {results.unit}s were grouped into {n_bins} "
            "equal-width bins by their highest predicted probability; the error was the absolute difference between "
            "the accuracy and the mean of that probability in each bin, averaged with the sizes of the bins as "
            "weights."
        )
    return statements


def _has_probabilities(results: Results, model: ModelResults) -> bool:
    is_by_vote = ClassificationOptions.of(results.settings).aggregate == "vote"
    return model.model.scores in ("probability", "logit") and not is_by_vote


def _applies(results: Results) -> bool:
    return task_options(results.settings).scores_classes


REPORT = CalibrationReport()
