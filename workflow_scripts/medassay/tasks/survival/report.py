"""The report's sections on time to event."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from medassay.phrases import sentences
from medassay.report.blocks import Answer, Block, Cell, Figure, Figures, Section, Text
from medassay.report.canvas import COLOURS, Line
from medassay.report.parts import Methods, SubgroupView, TaskReport
from medassay.report.results import ModelResults, Results
from medassay.report.tables import Row, estimate_table, folded_if_long, model_table, with_interval
from medassay.stats.labels import split_name
from medassay.stats.metric import Metric
from medassay.tasks.survival import figures, metrics, report_methods
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.options import SurvivalOptions
from medassay.tasks.survival.report_methods import gives_risks
from medassay.tasks.survival.risk_groups import FACTOR

_TARGET = "all"
_MOST_DRAWN_MODELS = len(COLOURS)
_HOW_TO_READ_DISCRIMINATION = (
    "Each value is how often the model ranks two patients correctly, where 0.5 is chance and 1 is perfect. Harrell's "
    "and Uno's C ask which patient has the event first, and the AUROC asks which has it by the horizon. Uno's C and "
    "the AUROC are corrected for censoring. The events are those by the horizon."
)
_HOW_TO_READ_CALIBRATION = (
    "The O/E ratio is the observed over the mean predicted risk: above 1, the predicted risks are too low. A slope "
    "below 1 means that they are too extreme. For both, 1 is ideal. A lower Brier score is better, and the scaled "
    "Brier score is its improvement over giving everybody the observed risk."
)


class SurvivalReport(TaskReport):
    events_heading: ClassVar[str] = "Events"
    finding: ClassVar[str] = "the event"
    also_needed_for_a_ci: ClassVar[str] = (
        "At least {fewest} {counted} with the event were required too and, for a metric that was corrected for "
        "censoring, at least {fewest} who were followed beyond the horizon."
    )

    def title(self, results: Results) -> str:
        return "Time-to-event task"

    def event_noun(self, results: Results) -> str:
        return "event"

    def names_its_targets(self, results: Results) -> bool:
        return False

    def describe_target(self, results: Results, target: str) -> str:
        outcome = SurvivalOptions.of(results.settings).outcome
        return f"for {outcome}" if outcome else ""

    def placed_metrics(self, results: Results) -> Collection[str]:
        distances = [metric.distance() for metric in metrics.AT_A_HORIZON if metric.ideal is not None]
        return [metric.name for metric in (*metrics.AT_A_HORIZON, *distances)]

    def further_paper_metrics(self, results: Results) -> Sequence[str]:
        return _metrics_at(results, _horizons(results))

    def not_checked(self, results: Results, topics: Collection[str]) -> list[str]:
        gaps = ["competing risks (censored patients are assumed to remain at risk of the event)"]
        if only_rank := [model.name for model in results.measured if not gives_risks(model)]:
            gaps.insert(0, f"calibration of {report_methods.names(only_rank)}, for lack of predicted probabilities")
        return gaps if results.measured else []

    def answers(self, results: Results) -> list[Answer]:
        if not _horizons(results):
            return []
        horizon = _horizons(results)[-1]
        models = filter(gives_risks, results.models_in_answers)
        lines = [line for model in models if (line := _predicted_and_observed(results, model, horizon))]
        return [Answer(f"Are the predicted risks right at {horizon.words}?", lines, "calibration")] if lines else []

    def headline_table(self, results: Results) -> list[Block]:
        split = results.first_split
        caption = (
            f"Results per {results.unit} in the {split_name(split)}, with {results.intervals} in brackets. "
            "Harrell's C and the number of events cover all follow-up."
        )
        table = model_table(results, caption, split, _TARGET, _main_metrics(results)[:5], counts=results.counts)
        return [table, Text(report_methods.follow_up(results, split))]

    def subgroup_view(self, results: Results, split: str) -> SubgroupView:
        listed = _main_metrics(results)
        drawn = [name for name in listed if results.definition(name).base_name in ("c_index", "auroc", "oe_ratio")]
        return SubgroupView(_TARGET, drawn[:3], listed, factors_shown_elsewhere=(FACTOR,))

    def split_sections(self, results: Results, split: str) -> list[Section]:
        has_risks = any(map(gives_risks, results.measured))
        return [
            Section("Risk groups", _risk_groups(results, split)),
            Section("Discrimination", _discrimination(results, split)),
            Section("Calibration", _calibration(results, split), topic="calibration" if has_risks else ""),
        ]

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        return report_methods.statements(results)


def _horizons(results: Results) -> list[Horizon]:
    return SurvivalOptions.of(results.settings).horizons


def _predicted_and_observed(results: Results, model: ModelResults, horizon: Horizon) -> Cell | None:
    split = results.first_split
    observed = model.value(split, _TARGET, horizon.of(metrics.OBSERVED_RISK).name)
    ratio = model.find(split, _TARGET, horizon.of(metrics.OE_RATIO).name)
    if not observed or ratio is None or not ratio.estimate:
        return None
    risks = (
        f"{model.name} predicted a risk of {observed / ratio.estimate:.1%} on average, and {observed:.1%} was observed."
    )
    return Cell(risks, f"Observed over predicted: {with_interval(ratio)}.")


def _main_metrics(results: Results) -> list[str]:
    """Harrell's C, and then the main metrics at the longest horizon."""
    return [metrics.C_INDEX.name, *_metrics_at(results, _horizons(results)[-1:])]


def _metrics_at(results: Results, horizons: Sequence[Horizon]) -> list[str]:
    wanted = [metrics.UNO_C, metrics.AUROC]
    if any(map(gives_risks, results.measured)):
        wanted += [metrics.BRIER, metrics.OE_RATIO, metrics.CALIBRATION_SLOPE]
    return [horizon.of(metric).name for horizon in horizons for metric in wanted]


def _table_by_horizon(
    results: Results, split: str, models: Sequence[ModelResults], shown: Sequence[Metric], caption: str
) -> list[Block]:
    rows: list[Row] = []
    for horizon in _horizons(results):
        names = [horizon.of(metric).name for metric in shown]
        rows += [([horizon.words, model.name], model.find_each(split, _TARGET, names)) for model in models]
    headings = [metric.label for metric in shown]
    table = estimate_table(caption, ["Horizon", "Model"], rows, counts={"n_events": "Events"}, headings=headings)
    return folded_if_long(table, "Table by horizon")


def _discrimination(results: Results, split: str) -> list[Block]:
    caption = sentences(
        f"Discrimination up to each horizon in the {split_name(split)}, with {results.intervals} in brackets.",
        _HOW_TO_READ_DISCRIMINATION,
    )
    return _table_by_horizon(results, split, results.measured, metrics.DISCRIMINATION, caption)


def _calibration(results: Results, split: str) -> list[Block]:
    models = list(filter(gives_risks, results.measured))
    caption = sentences(
        f"Calibration in the {split_name(split)}, with {results.intervals} in brackets.", _HOW_TO_READ_CALIBRATION
    )
    blocks = _table_by_horizon(results, split, models, (metrics.OBSERVED_RISK, *metrics.CALIBRATION), caption)
    if only_rank := [model.name for model in results.measured if not gives_risks(model)]:
        text = (
            f"Calibration was not assessed for {report_methods.names(only_rank)}, whose scores only rank patients. It "
            "needs the probability of the event by the horizon."
        )
        blocks.append(Text(text))
    return [*blocks, *_calibration_figures(results, split)]


def _calibration_figures(results: Results, split: str) -> list[Block]:
    drawn, some_group_is_missing = [], False
    for horizon in _horizons(results):
        lines = []
        for style, model in enumerate(_drawn_models(results)):
            curve = model.figures.get(split, {}).get("calibration_by_horizon", {}).get(horizon.level)
            if not curve:
                continue
            some_group_is_missing |= len(curve["points"]) < curve["n_groups"]
            row = model.find(split, _TARGET, horizon.of(metrics.OE_RATIO).name)
            if curve["points"]:
                lines.append(Line(style, model.name, f"O/E {with_interval(row)}" if row else "", curve["points"]))
        if lines:
            title = f"Calibration at {horizon.words}"
            drawn.append(Figure(f"Calibration curve at {horizon.words}", figures.calibration(title, lines)))
    caption = sentences(
        f"Calibration curves in the {split_name(split)}. Each point is a group of {results.unit}s with similar "
        f"predicted risks, and the dotted diagonal is perfect calibration. The bars are {results.intervals}; a group "
        "with too few events or too little follow-up has none.",
        "A group in which nobody was followed beyond the horizon is not drawn." if some_group_is_missing else "",
        _models_left_out(results),
    )
    return [Figures(caption, drawn)] if drawn else []


def _risk_groups(results: Results, split: str) -> list[Block]:
    options = SurvivalOptions.of(results.settings)
    time_label = f"Time ({options.units})" if options.units else "Time"
    horizon_times = [horizon.time for horizon in options.horizons]
    drawn, cut_points = [], []
    for model in _drawn_models(results):
        curves = model.figures[split]["kaplan_meier"]
        drawing = figures.kaplan_meier(f"Risk groups of {model.name}", curves, time_label, horizon_times)
        drawn.append(Figure(f"Kaplan-Meier curves by risk group for {model.name}", drawing))
        cut_points.append(report_methods.cut_points(results, model, split))
    caption = sentences(
        f"Kaplan-Meier curves for {options.outcome or 'the event'} in the {split_name(split)}, by the risk that each "
        f"model predicted, with the number of {results.unit}s at risk below.",
        "A dotted line marks a horizon." if horizon_times else "",
        "The end of a curve is uncertain where few remain at risk.",
        *cut_points,
        _models_left_out(results),
    )
    return [Figures(caption, drawn), *_risk_group_table(results, split)]


def _risk_group_table(results: Results, split: str) -> list[Block]:
    shown = (metrics.OBSERVED_RISK, metrics.PREDICTED_RISK)
    names = [horizon.of(metric).name for horizon in _horizons(results)[::-1] for metric in shown]
    rows: list[Row] = []
    for model in results.measured:
        for group in model.figures[split]["kaplan_meier"]["groups"]:
            estimates = model.find_each(split, _TARGET, names, group["subgroup"])
            rows.append(([model.name, group["name"].capitalize()], estimates))
    caption = (
        f"The risk of the event in each group in the {split_name(split)}, with {results.intervals} in brackets. The "
        "observed risk is 1 minus the Kaplan-Meier estimate, and the events are those by the "
        f"{'longest ' if len(_horizons(results)) > 1 else ''}horizon."
    )
    table = estimate_table(caption, ["Model", "Risk group"], rows, counts=results.counts)
    return folded_if_long(table, "Table by risk group")


def _drawn_models(results: Results) -> list[ModelResults]:
    return results.measured[-_MOST_DRAWN_MODELS:]


def _models_left_out(results: Results) -> str:
    return f"Only the last {_MOST_DRAWN_MODELS} models are drawn." if len(results.measured) > _MOST_DRAWN_MODELS else ""


REPORT = SurvivalReport()
