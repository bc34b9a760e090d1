"""One model's charts and tables in the report's section on monitoring."""

from collections.abc import Mapping, Sequence
from typing import Any

from medassay.analyses.monitoring.figures import cusum_chart, metric_by_period
from medassay.analyses.monitoring.periods import BASELINE, MONITORED
from medassay.analyses.monitoring.shown import TOPIC, Monitored
from medassay.analyses.monitoring.wording import chart_name
from medassay.grouping import grouped
from medassay.phrases import count, sentences
from medassay.report.blocks import Block, Bullets, Cell, Figure, Figures, Folded, Table
from medassay.report.results import Results
from medassay.report.tables import count_cell, estimate_table, folded_if_long, number
from medassay.stats.estimates import Estimate
from medassay.stats.labels import class_name, is_a_class, period_subgroup, summary_name

_PERIOD_NAMES = {BASELINE: "Baseline", MONITORED: "All monitored"}
_CALIBRATION = ("oe_ratio", "bias", "calibration_slope")
_MOST_DRAWN_CLASSES = 6
_CAUSES = {"baseline": "as in the baseline", "baseline_and_change": "partly as in the baseline"}


def model_blocks(results: Results, model: Monitored) -> list[Block]:
    blocks: list[Block] = []
    if model.facts["charts"]:
        blocks += [_chart_figures(results, model), *folded_if_long(_chart_table(results, model), "Every chart")]
    blocks += _period_figures(results, model)
    blocks += folded_if_long(period_table(results, model), f"Results of {model.name} by period")
    blocks += _tables_by_class(results, model)
    if changes := model.facts["changes"]:
        blocks.append(Folded(f"Changes to the baseline and the limits of {model.name}", [Bullets(changes)]))
    return blocks


def _all_signals(facts: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [*facts["reviewed_signals"], *facts["signals"]]


def _chart_figures(results: Results, model: Monitored) -> Figures:
    facts, paths = model.facts, model.results.figures[results.first_split][TOPIC]
    by_target = grouped((chart["target"], (chart, path)) for chart, path in zip(facts["charts"], paths, strict=True))

    def nearness_to_a_signal(target: str) -> float:
        return float(max(chart["highest"] / chart["limit"] for chart, _ in by_target[target]))

    drawn = sorted(by_target, key=nearness_to_a_signal, reverse=True)[:_MOST_DRAWN_CLASSES]
    figures = []
    for target in drawn:
        title = f"{model.name}, {class_name(results.name_of(target))}" if len(by_target) > 1 else model.name
        charts, its_paths = zip(*by_target[target], strict=True)
        signals = [signal for signal in _all_signals(facts) if signal["target"] == target]
        figures.append(Figure(f"CUSUM chart of {title}", cusum_chart(title, charts, its_paths, signals), wide=True))
    caption = sentences(
        "A cumulative sum (CUSUM) chart adds up evidence of a change, one labelled case at a time.",
        "Each line stays near 0 while the model works as expected. A line that crosses its limit is a signal that the "
        "model's performance has changed (drifted).",
        f"These are the {len(drawn)} classes whose charts rose highest." if len(drawn) < len(by_target) else "",
    )
    return Figures(caption, figures)


def _chart_table(results: Results, model: Monitored) -> Table:
    facts = model.facts
    has_classes = len({chart["target"] for chart in facts["charts"]}) > 1
    signals = {(signal["chart"], signal["target"]): signal for signal in _all_signals(facts)}  # the last
    rows = []
    for chart in facts["charts"]:
        signal = signals.get((chart["chart"], chart["target"]))
        labels = [Cell(results.name_of(chart["target"]))] if has_classes else []
        rows.append(
            [
                *labels,
                Cell(chart_name(chart["chart"])),
                _signal_cell(signal, is_open=signal in facts["signals"]),
                *(Cell(f"{chart[key]:.2f}") for key in ("limit", "highest", "latest")),
                *(_cases_cell(chart[key]) for key in ("run_length", "delay")),
            ]
        )
    header = ["Chart", "Signal", "Limit", "Highest", "Latest", "Cases to a false alarm", "Cases to detect a change"]
    if facts["charts"][0]["chart"] == "larger_error":
        change = f"a shift of {model.options.shift:g} standard deviation{'' if model.options.shift == 1 else 's'}"
    else:
        change = f"a {model.options.odds_ratio:g}-fold change in the odds"
    fixed = facts["fixed"]
    caption = sentences(
        f"The charts of {model.name}. Their limits were fixed on {fixed['on']}, with "
        f"{count(fixed['baseline']['n_cases'], 'labelled case')} in the baseline.",
        "“Highest” and “Latest” are values of the chart.",
        f"The last two columns come from simulation. They give the average number of cases until a signal if nothing "
        f"changes, and after {change}.",
        chance_of_a_false_alarm(facts["charts"]),
    )
    return Table(caption, ["Class", *header] if has_classes else header, rows, n_labels=2 + has_classes)


def two_digits(n_cases: int) -> int:
    """A simulated average is good to two digits."""
    return int(float(f"{n_cases:.2g}"))


def _cases_cell(n_cases: int | None) -> Cell:
    return Cell("very many") if n_cases is None else count_cell(two_digits(n_cases))


def chance_of_a_false_alarm(charts: Sequence[Mapping[str, Any]]) -> str:
    """The longer a model is watched, the likelier a false alarm becomes, which a reader of a signal should know."""
    expected = sum(chart["n_cases"] / chart["run_length"] for chart in charts if chart["run_length"])
    if not expected:
        return ""
    return f"Over the cases so far, chance alone would give about {expected:.2g} false alarms on all charts together."


def _signal_cell(signal: Mapping[str, Any] | None, *, is_open: bool) -> Cell:
    if signal is None:
        return Cell("none")
    if not is_open:
        return Cell(signal["date"], "reviewed", tone="warn")
    return Cell(signal["date"], _CAUSES.get(signal["cause"], f"after a rise from {signal['since']}"), tone="fail")


def _row(results: Results, model: Monitored, period: str, figure: Sequence[str]) -> Estimate | None:
    return model.results.find(results.first_split, figure[0], figure[1], period_subgroup(period))


def _figures_of(results: Results, model: Monitored, target: str) -> list[tuple[str, str]]:
    """Returns the headline's metric and the calibration of one target, where some period has them."""
    periods = [counted["period"] for counted in model.facts["periods"]]
    figures = dict.fromkeys((target, metric) for metric in (model.facts["headline"][1], *_CALIBRATION))
    return [figure for figure in figures if any(_row(results, model, period, figure) for period in periods)]


def _period_figures(results: Results, model: Monitored) -> list[Block]:
    periods = [counted["period"] for counted in model.facts["periods"][1:-1]]
    figures = []
    for figure in _figures_of(results, model, model.facts["headline"][0]) if model.facts["headline"] else ():
        rows = [_row(results, model, period, figure) for period in periods]
        if defined := [row for row in rows if row and row.ci_low is not None]:
            title = f"{summary_name(figure[0], defined[0].definition)} of {model.name}"
            drawing = metric_by_period(title, periods, rows, _row(results, model, BASELINE, figure))
            figures.append(Figure(f"{title} by period", drawing))
    caption = (
        f"Each period against the baseline (line and band), with {results.intervals}. Among many periods, some will "
        "lie outside the band by chance, so the verdict rests on the CUSUM chart. A period with too few cases for an "
        "interval is left blank."
    )
    return [Figures(caption, figures)] if figures else []


def period_table(results: Results, model: Monitored, target: str | None = None) -> Table:
    """Returns a row for each period. A period without labels has only its counts."""
    periods, headline = model.facts["periods"], model.facts["headline"]
    figures = _figures_of(results, model, target or headline[0]) if headline else []
    estimates = [
        ([counted["period"]], [_row(results, model, counted["period"], f) for f in figures]) for counted in periods
    ]
    measured = estimate_table("", ["Period"], estimates)
    cells_of = {row[0].text: list(row[1:]) for row in measured.rows}
    has_scores = any(counted["mean_score"] is not None for counted in periods)
    rows = []
    for counted in periods:
        period, mean = counted["period"], counted["mean_score"]
        cells = [
            Cell(_PERIOD_NAMES.get(period, period)),
            count_cell(counted["n_cases"]),
            count_cell(counted["n_labelled"]),
        ]
        if has_scores:
            cells.append(Cell("" if mean is None else number(mean)))
        rows.append(cells + cells_of.get(period, [Cell("not assessed", tone="muted")] * len(measured.header[1:])))
    header = ["Period", "Cases", "With a label", *(["Mean output"] if has_scores else []), *measured.header[1:]]
    shown_target = results.task.describe_target(results, target or headline[0]) if figures else ""
    metrics = {metric for _, metric in figures}
    caption = sentences(
        sentences(f"Results of {model.name} by period", shown_target)
        + (f", with {results.intervals}." if figures else "."),
        "The mean output is over all cases, labelled or not." if has_scores else "",
        "The O/E ratio is the observed number of positives over the predicted number, and is ideally 1."
        if "oe_ratio" in metrics
        else "",
        "The bias is the mean of the prediction minus the reference." if "bias" in metrics else "",
        "A calibration slope below 1 means that the predictions are too extreme, and above 1 too cautious."
        if "calibration_slope" in metrics
        else "",
    )
    return Table(caption, header, rows, footnotes=measured.footnotes)


def _tables_by_class(results: Results, model: Monitored) -> list[Block]:
    if not model.facts["headline"]:
        return []
    of_periods = (row for row in model.results.estimates if row.subgroup.startswith(period_subgroup("")))
    targets = dict.fromkeys(row.target for row in of_periods if is_a_class(row.target))
    tables = [period_table(results, model, target) for target in targets if target != model.facts["headline"][0]]
    return [Folded(f"Results of {model.name} by period, for each {results.target_noun}", tables)] if tables else []
