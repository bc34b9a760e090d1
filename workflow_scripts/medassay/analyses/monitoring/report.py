"""What the report says of monitoring: its answer on the first screen, its banner and its section."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from medassay.analyses.monitoring.gate import (
    DRIFT,
    DRIFT_NOT_ASSESSED,
    NEEDS_REVIEW,
    NO_SIGNAL,
    PERFORMANCE_DRIFT,
    SIGNAL_WITHDRAWN,
)
from medassay.analyses.monitoring.methods import methods_of
from medassay.analyses.monitoring.options import MonitoringOptions
from medassay.analyses.monitoring.report_tables import model_blocks, period_table, two_digits
from medassay.analyses.monitoring.shown import TOPIC, Monitored, monitored_models
from medassay.audits.design.options import DesignOptions
from medassay.phrases import count, sentences, series
from medassay.report.blocks import Answer, Block, Cell, Notice, Section, Table, Text
from medassay.report.parts import Methods, ReportPart
from medassay.report.results import Results
from medassay.report.verdict import of_models
from medassay.verdicts import Claim

_TITLE = "Monitoring over time"
_MOST_ANSWERED = 3  # models
# They qualify the answer, and a full first screen may fold their own lines away.
_DOUBTS = {
    "HEADLINE_WORSE": "the main result was clearly worse than in the baseline",
    "LIMITS_CHANGED": "the limits were changed after monitoring began",
    "BASELINE_CHANGED": "the baseline has changed",
    "SIGNAL_REVIEWED": "an earlier signal was reviewed",
    "BASELINE_MISCALIBRATED": "the probabilities were already off in the baseline",
    "SELECTIVE_LABELS": "the labelled cases are not typical",
    "LABELS_MISSING": "some periods have few labels",
    "CASE_MIX_SHIFT": "the scores or the patients have shifted",
}


class MonitoringReport(ReportPart):
    check_names: ClassVar[Mapping[str, str]] = {
        PERFORMANCE_DRIFT: "whether the model has drifted",
        "CASE_MIX_SHIFT": "whether the scores of the unlabelled cases have shifted",
    }

    def answers(self, results: Results) -> list[Answer]:
        if MonitoringOptions.of(results.settings).monitoring is None:
            return []
        models = sorted(
            monitored_models(results), key=lambda model: (model.verdict != DRIFT, model.verdict == NO_SIGNAL)
        )
        lines = [_answer(model, is_named=len(results.models) > 1) for model in models[:_MOST_ANSWERED]]
        if len(models) > _MOST_ANSWERED:
            lines.append(Cell(f"The details cover {count(len(models) - _MOST_ANSWERED, 'more model')}.", tone="muted"))
        return [Answer("Is it still working?", lines or [Cell("Not assessed.", "Nothing could be measured.")], TOPIC)]

    def blocked_banner(self, results: Results, failed: Sequence[Claim]) -> Notice | None:
        codes = {claim.verdict for claim in failed}
        if not codes <= {PERFORMANCE_DRIFT, SIGNAL_WITHDRAWN, DRIFT_NOT_ASSESSED}:
            return None
        if PERFORMANCE_DRIFT in codes:
            return _drift_banner(monitored_models(results))
        if SIGNAL_WITHDRAWN in codes:
            text = "An earlier run found a signal of drift that the charts no longer show. Find out why."
            return Notice("fail", "An earlier signal needs review", [("", text)])
        return Notice("warn", "Not assessed: no case has a label yet", [("", "The cases were only counted.")])

    def design_evidence(self, results: Results) -> Mapping[str, str]:
        findings = []
        for model in monitored_models(results):
            line = _answer(model, is_named=False)
            findings.append(of_models([model.name], sentences(line.text, line.detail)))
        if not findings:
            has_plan = DesignOptions.of(results.settings).design.monitoring is not None
            return {"monitoring": "This run holds no monitoring results to back the plan."} if has_plan else {}
        return {"monitoring": sentences(*findings, f"See “{_TITLE}”, and each model's qc/monitoring.json.")}

    def opening_sections(self, results: Results) -> list[Section]:
        models = monitored_models(results)
        blocks: list[Block] = []
        if models:
            blocks.append(
                Text(
                    f"The cases before {models[0].facts['start']} are the baseline, and the later ones are monitored. "
                    "Only cases with a label can show whether the model is still right. The other sections of this "
                    "report pool all labelled cases, of the baseline and after it."
                )
            )
        for model in models:
            blocks += model_blocks(results, model)
        return [Section(_TITLE, blocks, topic=TOPIC)]

    def paper_tables(self, results: Results) -> Mapping[str, Sequence[Table]]:
        return {"monitoring": [period_table(results, model) for model in monitored_models(results)]}

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        models = monitored_models(results)
        return {Methods.ANALYSES: methods_of(results, models)} if models else {}


def _answer(model: Monitored, *, is_named: bool) -> Cell:
    """The findings themselves follow among the threats, so this says only the verdict and its dates."""
    name, facts = f"{model.name}: " if is_named else "", model.facts
    new = "new " if facts["reviewed_signals"] or facts["withdrawn_signals"] else ""
    changes = [signal for signal in facts["signals"] if signal["cause"] != "baseline"]
    if changes:
        since, date = min(signal["since"] for signal in changes), changes[0]["date"]
        detail = f"The first signal came on {date}. {_labels(model)}"
        return Cell(f"{name}No: it has drifted since about {since}.", detail, tone="fail")
    if facts["signals"]:
        detail = f"The signal of {facts['signals'][0]['date']} reflects that, and shows no change. {_labels(model)}"
        return Cell(f"{name}Its probabilities were already off in the baseline.", detail, tone="fail")
    if model.verdict == NEEDS_REVIEW:
        return Cell(f"{name}Unclear.", "An earlier signal may have been lost; see the failed check below.", tone="fail")
    if model.verdict != NO_SIGNAL:
        so_far = f"The labelled cases, up to {facts['last_labelled']}, give no {new}signal." if facts["charts"] else ""
        detail = sentences(model.gate.not_checked[PERFORMANCE_DRIFT], so_far, _doubts(model))
        return Cell(f"{name}Not assessed.", detail, tone="warn")
    has_doubts = bool(model.gate.claims)
    detail = sentences(_doubts(model), _labels(model), _blind_spell(model))
    return Cell(
        f"{name}No {new}signal of drift up to {facts['last_labelled']}.", detail, tone="warn" if has_doubts else ""
    )


def _doubts(model: Monitored) -> str:
    codes = {claim.verdict for claim in model.gate.claims}
    doubts = [words for code, words in _DOUBTS.items() if code in codes]
    return f"Note that {series(doubts)}." if doubts else ""


def _labels(model: Monitored) -> str:
    monitored = model.facts["periods"][-1]
    return f"{monitored['n_labelled']:,} of {monitored['n_cases']:,} cases since {model.facts['start']} have a label."


def _blind_spell(model: Monitored) -> str:
    delays = [chart["delay"] for chart in model.facts["charts"]]
    if None in delays:
        return "Some changes would take very long to show."
    return f"A change can take about {two_digits(max(delays)):,} labelled cases to show."


def _drift_banner(models: Sequence[Monitored]) -> Notice:
    signals = [(signal, model.name) for model in models for signal in model.facts["signals"]]
    changes = [(signal, name) for signal, name in signals if signal["cause"] != "baseline"]
    if not changes:
        text = "Outcomes differ from the predicted probabilities, as they already did before monitoring began."
        return Notice("fail", "Monitoring signal: miscalibrated from the start", [("", text)])
    signal, name = min(changes, key=lambda change: change[0]["since"])
    text = (
        f"Monitoring of {name} gave a signal on {signal['date']}. The results below pool all periods, so they may not "
        "describe the model as it works today."
    )
    return Notice("fail", f"Performance has drifted since about {signal['since']}", [("", text)])


REPORT = MonitoringReport()
