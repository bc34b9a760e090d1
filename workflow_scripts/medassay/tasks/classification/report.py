"""The report's sections for classification."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from medassay.phrases import sentences
from medassay.report.blocks import Block, Figure, Section
from medassay.report.by_class import MOST_CLASSES, ClassView
from medassay.report.canvas import Drawing
from medassay.report.parts import Methods, SubgroupView, TaskReport
from medassay.report.results import ModelResults, Results
from medassay.report.tables import estimate_table
from medassay.stats.labels import split_name
from medassay.tasks.classification import figures as draw
from medassay.tasks.classification import methods
from medassay.tasks.classification.methods import has_exclusive_classes, uses_thresholds
from medassay.tasks.classification.metrics import AUROC_VARIANCE
from medassay.tasks.classification.target_names import UNNAMED_NEGATIVE, UNNAMED_POSITIVE

_RANKING = ("auroc", "auprc", "prevalence")
_KAPPA = "quadratic_weighted_kappa"
_OF_CALLS = ("threshold", "sensitivity", "specificity", "ppv", "npv", "accuracy", "balanced_accuracy", _KAPPA)
_ABOUT_AREAS = (
    "AUROC is the area under the ROC curve (0.5 is chance), and AUPRC is the area under the precision-recall curve "
    "(its chance level equals the prevalence)."
)


class ClassificationReport(TaskReport):
    events_heading: ClassVar[str] = "Positives"
    also_needed_for_a_ci: ClassVar[str] = (
        "For the metrics of a class, at least {fewest} positive and {fewest} negative {counted} were required."
    )
    case_risk: ClassVar[str] = "the proportion of incorrect classifications"

    def event_noun(self, results: Results) -> str:
        return f"positive {results.unit}"

    def title(self, results: Results) -> str:
        return f"{results.settings.task.capitalize()} classification"

    def names_its_targets(self, results: Results) -> bool:
        return results.settings.task != "binary"

    def placed_metrics(self, results: Results) -> Collection[str]:
        return (*_RANKING, *_OF_CALLS, AUROC_VARIANCE.name)  # the variance only serves DeLong's test

    def headline_table(self, results: Results) -> list[Block]:
        split, target, task = results.first_split, results.headline_target, results.settings.task
        columns = [(target, metric) for metric in _RANKING]
        if has_exclusive_classes(results):
            columns += [("all", "balanced_accuracy"), ("all", _KAPPA if task == "ordinal" else "accuracy")]
            rule = "The predicted class is the one with the highest score."
        else:
            columns += [(target, "sensitivity"), (target, "specificity")]
            rule = methods.thresholds_in_brief(results)
        rows = [([model.name], [model.find(split, *column) for column in columns]) for model in results.measured]
        subject = "Performance" if target == "macro" else f"Performance for {results.name_of(target)}"
        averaged = "AUROC, AUPRC and prevalence" if has_exclusive_classes(results) else "All values"
        caption = sentences(
            f"{subject} {_where(results, split)}.",
            f"{averaged} are unweighted means over the classes (macro averages)." if target == "macro" else "",
            _ABOUT_AREAS,
            rule,
            f"The column Positives counts the {results.unit}s with at least one finding."
            if task == "multilabel"
            else "",
        )
        return [estimate_table(caption, ["Model"], rows, counts=results.counts)]

    def split_sections(self, results: Results, split: str) -> list[Section]:
        view = ClassView(results, split)
        return [
            Section("Discrimination", _discrimination(view)),
            Section("Sensitivity, specificity and errors", _operating_point(view), topic="errors"),
        ]

    def subgroup_view(self, results: Results, split: str) -> SubgroupView:
        return SubgroupView(
            results.headline_target,
            drawn=("auroc", "sensitivity", "specificity"),
            listed=(*_RANKING, "sensitivity", "specificity", "calibration_slope"),
            further_targets=ClassView(results, split).drawn_targets,
        )

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        return {
            Methods.LABELS: methods.of_labels(results),
            Methods.METRICS: methods.of_metrics(results),
            Methods.AVERAGES: methods.of_averages(results),
        }


def _where(results: Results, split: str) -> str:
    return f"in the {split_name(split)}, per {results.unit}, with {results.intervals} in brackets"


def _discrimination(view: ClassView) -> list[Block]:
    results, tables = view.results, []
    if not (view.is_binary and view.split == results.first_split):  # there it would repeat the headline's table
        caption = f"Discrimination {_where(results, view.split)}. {_ABOUT_AREAS}"
        tables = view.tables(_RANKING, ("macro", "micro", "pairwise", "obuchowski"), caption, counts=results.counts)

    rocs, precisions = [], []
    for target in view.drawn_targets:
        lines = [
            replace(line, point=_point_on_roc(view.drawn_models[line.style], view.split, target))
            for line in view.lines("roc", target, "auroc")
        ]
        if not lines:
            continue
        name = results.name_of(target)
        rocs.append(Figure(f"ROC curve for {name}", draw.roc(view.title(target, "ROC"), lines)))
        prevalence = view.drawn_models[lines[0].style].value(view.split, target, "prevalence") or 0
        lines = view.lines("precision_recall", target, "auprc")
        drawing = draw.precision_recall(view.title(target, "Precision-recall"), lines, prevalence)
        precisions.append(Figure(f"Precision-recall curve for {name}", drawing))

    subject = results.name_of(view.targets[0]) if view.is_binary else "each class"
    where = f"for {subject} in the {split_name(view.split)}"
    roc_caption = f"Receiver operating characteristic (ROC) curves {where}. The dotted diagonal is chance."
    if uses_thresholds(results):
        roc_caption += " A marker shows the sensitivity and specificity of a model at its threshold, if it has one."
    precision_caption = (
        f"Precision-recall curves {where}. The dotted horizontal line is the prevalence, which is the precision "
        "expected by chance."
    )
    if view.is_binary:
        return tables + view.figures(f"{roc_caption} {precision_caption}", rocs + precisions)
    return tables + view.figures(roc_caption, rocs) + view.figures(precision_caption, precisions)


def _point_on_roc(model: ModelResults, split: str, target: str) -> tuple[float, float] | None:
    if not model.find(split, target, "threshold"):  # calls by the highest score need not lie on the curve
        return None
    sensitivity, specificity = model.value(split, target, "sensitivity"), model.value(split, target, "specificity")
    if sensitivity is None or specificity is None:
        return None
    return 1 - specificity, sensitivity


def _operating_point(view: ClassView) -> list[Block]:
    results = view.results
    if uses_thresholds(results):
        rule = f"A {results.unit} is classified as positive when the score is at or above the threshold."
        if has_exclusive_classes(results):
            rule += " Accuracy, kappa and any result without a threshold use the class with the highest score."
    else:
        rule = "The predicted class is the one with the highest score, and each class is compared with all the others."
    caption = (
        f"Classification results {_where(results, view.split)}. {rule} PPV and NPV are the positive and negative "
        "predictive values."
    )
    tables = view.tables(_OF_CALLS, ("macro", "all"), caption)

    figures = []
    for model in view.drawn_models:
        if drawing := _confusion(view, model):
            figures.append(Figure(f"Confusion matrix of {model.name}", drawing))
    return tables + view.figures(_confusion_caption(results, view.split), figures)


def _confusion_caption(results: Results, split: str) -> str:
    numbers = f"numbers of {results.unit}s in the {split_name(split)}"
    if results.settings.task == "multilabel":
        return (
            f"Correct and incorrect classifications of each finding at its threshold, as {numbers}. A darker cell "
            f"holds a larger proportion of the {results.unit}s with the finding (first two columns) or without it "
            "(last two)."
        )
    rule = "for the highest-scoring class" if has_exclusive_classes(results) else "at the threshold"
    return (
        f"Confusion matrices {rule}, as {numbers}. Rows are the reference standard and columns are the predictions of "
        "the model. A darker cell holds a larger proportion of its row."
    )


def _confusion(view: ClassView, model: ModelResults) -> Drawing | None:
    figures, name_of = model.figures[view.split], view.results.name_of
    if has_exclusive_classes(view.results):
        fits = len(view.targets) <= MOST_CLASSES
        return draw.confusion(model.name, figures["confusion"], list(map(name_of, view.targets))) if fits else None
    counts = {target: cells for target, cells in figures["outcomes"].items() if target in view.drawn_targets}
    if not counts:
        return None
    if view.is_binary:
        positive = view.targets[0]
        matrix = [counts[positive][:2], counts[positive][2:]]
        names = [name_of(positive), name_of(view.reference["negative"] or UNNAMED_NEGATIVE)]
        on_axis = {UNNAMED_POSITIVE: "positive", UNNAMED_NEGATIVE: "negative"}
        return draw.confusion(model.name, matrix, [on_axis.get(name, name) for name in names])
    return draw.outcomes(model.name, {name_of(target): cells for target, cells in counts.items()})


REPORT = ClassificationReport()
