"""The report's sections for detection."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from medassay.cohort.factors import SIZE_FACTOR
from medassay.phrases import sentences
from medassay.report.blocks import Block, Figure, Figures, Folded, Section, Text
from medassay.report.canvas import COLOURS
from medassay.report.forest import forest
from medassay.report.legends import legend_summary
from medassay.report.parts import Columns, Methods, SubgroupView, TaskReport, remarks_on_unlike_support
from medassay.report.results import ModelResults, Results
from medassay.report.tables import Counts, Row, estimate_table, folded_if_long, model_table, target_rows
from medassay.stats.labels import split_name
from medassay.tasks.detection import report_picai
from medassay.tasks.detection.figures import froc_curves
from medassay.tasks.detection.metrics import ap_under
from medassay.tasks.detection.protocols import OVERLAPS, protocol_of, rates_of
from medassay.tasks.detection.reference import ALL, MACRO
from medassay.tasks.detection.report_examples import example_blocks
from medassay.tasks.detection.report_methods import counted_marks, has_scores, methods_sentences, size_definition
from medassay.tasks.segmentation.report_reading import tables_of_matches

_MOST_SUBGROUP_TABLES = 30
_OF_THE_CURVE = ("cpm", "sensitivity@1fp")
_AT_THE_THRESHOLD = ("localization_accuracy", "afp", "missed", "false_marks")
_JAFROC = ("wafroc", "afroc", "wafroc1", "afroc1")
_OF_WHOLE_UNITS = {
    "case": ("case_sensitivity", "case_specificity", "case_auroc"),
    "patient": ("patient_sensitivity", "patient_specificity", "patient_auroc"),
}
# For each of the paper's tables: the title of its fold, and what its values are.
_CHESTXRAY8_TABLES = {
    "localization_accuracy": (
        "Lesion sensitivity",
        "The proportion of reference boxes matched by a predicted box (the localisation accuracy of ChestX-ray8)",
    ),
    "afp": (
        "False positives per image",
        "The number of predicted boxes per image that match no reference box (the AFP of ChestX-ray8)",
    ),
    "afp_per_box": (
        "False positives per reference box",
        "The number of false positives divided by the number of reference boxes of all classes, as in the table of "
        "the ChestX-ray8 paper,",
    ),
}
_CHESTXRAY8_OVERLAPS = {"iobb": "intersection over the predicted box (IoBB)", "iou": "intersection over union (IoU)"}
_CPM = "CPM is the mean sensitivity at seven rates from 1/8 to 8 false positives (FP) per case."


class DetectionReport(TaskReport):
    events_heading: ClassVar[str] = "Lesions"
    finding: ClassVar[str] = "a lesion"
    also_needed_for_a_ci: ClassVar[str] = (
        "A metric that used {counted} with lesions, {counted} without lesions or both required at least {fewest} in "
        "each group that it used."
    )

    def event_noun(self, results: Results) -> str:
        return "lesion"

    def placed_metrics(self, results: Results) -> Collection[str]:
        of_whole_units = (*_OF_WHOLE_UNITS["case"], *_OF_WHOLE_UNITS["patient"])
        of_curves = ("cpm", "sensitivity", "ap", "map", *report_picai.METRICS)
        return (*of_curves, "afp_per_box", *_AT_THE_THRESHOLD, *_JAFROC, *of_whole_units)

    def remarks(self, results: Results) -> list[str]:
        return remarks_on_unlike_support(results)

    def headline_table(self, results: Results) -> list[Block]:
        split, pooled = results.first_split, _targets(results)[0]
        at_threshold = _under_the_rule(results, "localization_accuracy", "afp")
        if protocol_of(results.settings).is_picai:
            of_curves = [*report_picai.METRICS, "sensitivity@1fp"]
            legend = f"{report_picai.LEGEND} FP is short for false positive."
        else:
            of_curves = [*_OF_THE_CURVE, "map", "wafroc"]
            legend = (
                f"{_CPM} mAP is the mean average precision, and wAFROC is the area under the weighted alternative FROC "
                "curve."
            )
        metrics = dict.fromkeys([results.headline_metric, *of_curves, *at_threshold])
        columns = [("all" if metric == "map" else pooled, metric) for metric in metrics]
        rows = [([model.name], [model.find(split, *column) for column in columns]) for model in results.measured]
        caption = sentences(
            f"Lesion detection {_scope(results, split)}",
            _match_rule(results),
            legend if has_scores(results) else "",
            f"Lesion sensitivity and false positives per case count {counted_marks(results)}.",
        )
        return [estimate_table(caption, ["Model"], rows, counts=results.counts)]

    def split_sections(self, results: Results, split: str) -> list[Section]:
        is_picai = protocol_of(results.settings).is_picai
        return [
            Section("Localisation", _chestxray8_tables(results, split)),
            Section("PI-CAI metrics", report_picai.blocks(results, split, _targets(results)[0]) if is_picai else []),
            Section("FROC analysis", [*_froc_curves(results, split), *_froc_table(results, split)]),
            Section("JAFROC" if is_picai else "Average precision and JAFROC", _areas(results, split)),
            Section("Results at the operating point", _operating_point(results, split)),
            Section("Results by lesion size", _by_size(results, split)),
            Section("Missed lesions and false positives", example_blocks(results, split), topic="errors"),
            Section("How the structures were matched", tables_of_matches(results, split)),
        ]

    def subgroup_view(self, results: Results, split: str) -> SubgroupView:
        protocol = protocol_of(results.settings)
        if protocol.is_picai:
            metrics = list(report_picai.METRICS)
        elif has_scores(results) and protocol.name != "chestxray8":
            metrics = [*_OF_THE_CURVE, *_under_the_rule(results, "afp")]
        else:
            metrics = _under_the_rule(results, "localization_accuracy", "afp")
        targets = _targets(results)[:_MOST_SUBGROUP_TABLES]
        return SubgroupView(targets[0], metrics, metrics, targets, factors_shown_elsewhere=[SIZE_FACTOR])

    def unit_columns(self, results: Results) -> Columns:
        (by_lesion,) = _under_the_rule(results, "localization_accuracy")
        headings = {by_lesion: "Per lesion", "case_sensitivity": "Per case", "patient_sensitivity": "Per patient"}
        caption = (
            "Sensitivity at the operating point for each unit of analysis. A case or a patient counts as detected if "
            "at least one of their lesions is."
        )
        return Columns(caption, headings)

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        return {Methods.METRICS: methods_sentences(results)}


def _targets(results: Results) -> list[str]:
    """The one that covers all classes comes first."""
    classes = list(dict.fromkeys(name for model in results.measured for name in model.about["classes"]))
    return list(dict.fromkeys(["all", *classes])) if len(classes) > 1 else classes


def _under_the_rule(results: Results, *metrics: str) -> list[str]:
    """Returns these metrics' names under the headline's rule for a hit."""
    tag = protocol_of(results.settings).rule.tag
    return [f"{metric}@{tag}" for metric in metrics]


def _match_rule(results: Results) -> str:
    return str(protocol_of(results.settings).rule.note)


def _scope(results: Results, split: str) -> str:
    """Returns the end of a caption's first sentence."""
    return f"on the {split_name(split)}, with {results.intervals}."


def _class_rows(
    results: Results, models: Sequence[ModelResults], split: str, targets: Sequence[str], metrics: Sequence[str]
) -> list[Row]:
    """Returns a row for each class and model, with the class as a reader calls it."""
    summaries = {ALL: "All lesions", MACRO: "Mean over classes"}
    return [
        ([summaries.get(target) or results.name_of(target), model], estimates)
        for (target, model), estimates in target_rows(models, split, targets, metrics)
    ]


def _table(
    results: Results,
    split: str,
    title: str,
    caption: str,
    metrics: Sequence[str],
    *,
    counts: Counts = None,
    targets: Sequence[str] = (),
    states_rule: bool = True,
) -> list[Block]:
    """Returns a table by class or by model. Its caption gains the match rule, unless the headings give that."""
    if states_rule:
        caption = sentences(caption, _match_rule(results))
    targets = targets or _targets(results)
    if len(targets) == 1:
        table = model_table(results, caption, split, targets[0], metrics, counts=counts)
    else:
        rows = _class_rows(results, results.measured, split, targets, metrics)
        table = estimate_table(caption, ["Class", "Model"], rows, counts=counts)
    return folded_if_long(table, title)


def _froc_curves(results: Results, split: str) -> list[Block]:
    targets = _targets(results)
    title_of_all = "All classes" if len(targets) > 1 else ""
    figures: list[Figure] = []
    for target in targets:
        curves, summaries = {}, []
        for model in results.measured[-len(COLOURS) :]:
            if curve := model.figures[split]["froc"].get(target):
                curves[model.name] = curve
                summaries.append(legend_summary(results, "CPM", model.find(split, target, "cpm")))
        if curves:
            title = title_of_all if target == "all" else results.name_of(target)
            drawing = froc_curves(title, curves, small=bool(figures), summaries=summaries)
            figures.append(Figure(f"FROC curve {title}", drawing))
    caption = (
        f"Free-response ROC (FROC) curves on the {split_name(split)}: the proportion of lesions detected against the "
        "number of false positives per case, as the score threshold is lowered. The bands are pointwise "
        f"{results.intervals}. {_match_rule(results)}"
    )
    by_class = f"FROC curves for each class of lesion on the {split_name(split)}, with pointwise {results.intervals}."
    groups = [Figures(caption, figures[:1]), Figures(by_class, figures[1:])]
    return [group for group in groups if group.figures]


def _froc_table(results: Results, split: str) -> list[Block]:
    metrics = ["cpm", *(f"sensitivity@{rate:g}fp" for rate in rates_of(results.settings))]
    caption = (
        f"The proportion of lesions detected at fixed numbers of false positives per case {_scope(results, split)} "
        f"{_CPM}"
    )
    return _table(results, split, "Sensitivity by class", caption, metrics)


def _areas(results: Results, split: str) -> list[Block]:
    protocol, targets = protocol_of(results.settings), _targets(results)
    precisions = [*dict.fromkeys(ap_under(rule).name for rule in protocol.rules), "ap"]
    caption = f"Average precision (AP), the area under the precision-recall curve for lesions, {_scope(results, split)}"
    is_coco = protocol.name == "coco"
    if is_coco:
        caption += " The headings give the intersection over union (IoU) that a match requires."
    averaged = [*targets[1:], MACRO] if len(targets) > 1 else targets
    blocks = _table(results, split, "Average precision", caption, precisions, targets=averaged, states_rule=not is_coco)
    caption = (
        f"JAFROC figures of merit {_scope(results, split)} AFROC is the probability that a lesion scores higher than "
        "every false positive in a case without lesions. It gives each lesion the same weight, whereas wAFROC gives "
        "each case with lesions the same weight. AFROC1 and wAFROC1 use the false positives of all cases."
    )
    return blocks + _table(results, split, "JAFROC figures of merit", caption, _JAFROC)


def _operating_point(results: Results, split: str) -> list[Block]:
    unit, metrics = results.unit, _under_the_rule(results, *_AT_THE_THRESHOLD)
    caption = (
        f"Per-lesion results {_scope(results, split)} Lesion sensitivity is the proportion of lesions detected. These "
        f"results count {counted_marks(results)}."
    )
    blocks = _table(results, split, "Per-lesion results", caption, metrics, counts=results.counts)
    caption = (
        f"Per-{unit} results {_scope(results, split)} A {unit} with lesions is a true positive if at least one lesion "
        f"is detected, and a {unit} without lesions is a true negative if there is no false positive."
    )
    return blocks + _table(results, split, f"Per-{unit} results", caption, _OF_WHOLE_UNITS[unit])


def _chestxray8_tables(results: Results, split: str) -> list[Block]:
    """Returns accuracy and AFP as that paper gives them, with a row for each class and a column for each limit."""
    protocol = protocol_of(results.settings)
    if protocol.name != "chestxray8":
        return []
    blocks: list[Block] = []
    for kind, overlap in _CHESTXRAY8_OVERLAPS.items():
        rules = sorted((rule for rule in protocol.rules if rule.kind == kind), key=lambda rule: rule.limit)
        headings = [f"{OVERLAPS[kind]} > {rule.limit:g}" for rule in rules]
        for name, (subject, meaning) in _CHESTXRAY8_TABLES.items():
            metrics = [f"{name}@{rule.tag}" for rule in rules]
            rows = []
            for model in results.measured:
                rows += _class_rows(results, [model], split, _targets(results), metrics)
            caption = f"{meaning} {_scope(results, split)} The headings give the {overlap} that a match requires."
            table = estimate_table(caption, ["Class", "Model"], rows, headings=headings)
            title = f"{subject} at each {OVERLAPS[kind]} threshold"
            if kind == "iobb" and name != "afp_per_box":
                blocks += folded_if_long(table, title)
            else:
                blocks.append(Folded(title, [table]))
    return blocks


def _by_size(results: Results, split: str) -> list[Block]:
    names = {"all": "All"}  # by subgroup
    for row in results.estimates_on(split):
        factor, _, level = row.subgroup.partition("=")
        if factor == SIZE_FACTOR:
            names[row.subgroup] = level
    if len(names) == 1:
        return [
            Text(
                "Results by lesion size are not available, because the lesions have no recorded size or too little "
                "variation in size."
            )
        ]
    models, target = results.measured, _targets(results)[0]
    metrics = _under_the_rule(results, "localization_accuracy")
    if has_scores(results):
        metrics = [*_OF_THE_CURVE, *metrics]

    panels = {}
    for metric in metrics:
        panels[results.definition(metric).label] = {
            model.name: [model.find(split, target, metric, subgroup) for subgroup in names]
            for model in models[-len(COLOURS) :]
        }
    rows = [
        ([name, model.name], model.find_each(split, target, metrics, subgroup))
        for subgroup, name in names.items()
        for model in models
    ]
    caption = (
        f"Sensitivity by lesion size {_scope(results, split)} Size is {size_definition(results)}. The same score "
        f"thresholds apply to every size group. {_match_rule(results)}"
    )
    table = estimate_table(caption, ["Size", "Model"], rows, counts={"n_events": "Lesions"})
    return [
        Figures(caption, [Figure("Sensitivity by lesion size", forest(list(names.values()), panels), wide=True)]),
        Folded("Table by lesion size", [table]),
    ]


REPORT = DetectionReport()
