"""What the report says of monitoring: its answer on the first screen, its banner and its section."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from medassay.analyses.monitoring.gate import (
    DRIFT,
    DRIFT_NOT_ASSESSED,
    HEADLINE_WORSE,
    LOGBOOK_DAMAGED,
    NEEDS_REVIEW,
    NO_SIGNAL,
    NOT_ASSESSED,
    PERFORMANCE_DRIFT,
    SIGNAL_WITHDRAWN,
)
from medassay.analyses.monitoring.methods import methods_of
from medassay.analyses.monitoring.options import MonitoringOptions
from medassay.analyses.monitoring.report_tables import chance_of_a_false_alarm, model_blocks, period_table, two_digits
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
_WORST_FIRST = (DRIFT, NEEDS_REVIEW, NOT_ASSESSED, NO_SIGNAL)
# They qualify the answer, and a full first screen may fold their own lines away.
_DOUBTS = {
    HEADLINE_WORSE: "the main result was clearly worse than in the baseline",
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
        models = sorted(monitored_models(results), key=lambda model: _WORST_FIRST.index(model.verdict))
        lines = [_answer(model, is_named=len(results.models) > 1) for model in models[:_MOST_ANSWERED]]
        if len(models) > _MOST_ANSWERED:
            lines.append(Cell(f"The details cover {count(len(models) - _MOST_ANSWERED, 'more model')}.", tone="muted"))
        return [Answer("Is it still working?", lines or [Cell("Not assessed.", "Nothing could be measured.")], TOPIC)]

    def blocked_banner(self, results: Results, failed: Sequence[Claim]) -> Notice | None:
        codes = {claim.verdict for claim in failed}
        if not codes <= {PERFORMANCE_DRIFT, SIGNAL_WITHDRAWN, LOGBOOK_DAMAGED, DRIFT_NOT_ASSESSED}:
            return None
        if PERFORMANCE_DRIFT in codes:
            return _drift_banner(monitored_models(results))
        if SIGNAL_WITHDRAWN in codes:
            text = "An earlier run found a signal of drift that the charts no longer show. Find out why."
            return Notice("fail", "An earlier signal needs review", [("", text)])
        if LOGBOOK_DAMAGED in codes:
            text = "The file that records the limits and the signals was changed, so an earlier signal may be lost."
            return Notice("fail", "The logbook of monitoring is damaged", [("", text)])
        text = (
            "The cases were only counted. No performance was measured, and no check for data leakage was made. Both "
            "follow once labels arrive."
        )
        return Notice("warn", "Not assessed: no case has a label yet", [("", text)])

    def not_assessed(self, results: Results) -> Notice | None:
        waiting = [model for model in monitored_models(results) if model.verdict == NOT_ASSESSED]
        if not waiting:
            return None
        text = sentences(waiting[0].gate.not_checked[PERFORMANCE_DRIFT], "This is not a pass.")
        return Notice("warn", "It is not known whether the model still works", [("", text)])

    def not_checked(self, results: Results, topics: Collection[str]) -> list[str]:
        return ["drift at one site or in one subgroup alone"] if monitored_models(results) else []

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
                    "A case's label is its reference standard, which may arrive late. Only cases with a label can show "
                    "whether the model is still right. The other sections of this report take all labelled cases "
                    "together, those of the baseline included."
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
    if model.verdict == DRIFT:
        line = _answer_to_a_signal(model)
    elif model.verdict == NEEDS_REVIEW:
        line = Cell("Unclear.", "An earlier signal may have been lost; see the failed check below.", tone="fail")
    else:
        line = _answer_without_a_signal(model)
    return replace(line, text=f"{model.name}: {line.text}") if is_named else line


def _answer_to_a_signal(model: Monitored) -> Cell:
    signals = model.facts["signals"]
    changes = [signal for signal in signals if signal["cause"] != "baseline"]
    if not changes:
        detail = f"The signal of {signals[0]['date']} reflects that, and shows no change. {_labels(model)}"
        return Cell("Its probabilities were already off in the baseline.", detail, tone="fail")
    since = min(signal["since"] for signal in changes)
    first = f"The first signal came on {changes[0]['date']}."
    if not _have_subsided(signals):
        return Cell(f"No: it has drifted since about {since}.", sentences(first, _labels(model)), tone="fail")
    calm_since = max(signal["below_since"] for signal in signals)
    detail = sentences(
        first,
        f"The monitoring charts have been within their limits again since {calm_since}, but a signal stands until "
        "it is reviewed.",
        chance_of_a_false_alarm(model.facts["charts"]),
        _labels(model),
    )
    return Cell(f"Not throughout: it has drifted at times since about {since}.", detail, tone="fail")


def _have_subsided(signals: Iterable[Mapping[str, Any]]) -> bool:
    return all(signal["below_since"] for signal in signals)


def _answer_without_a_signal(model: Monitored) -> Cell:
    facts, codes = model.facts, {claim.verdict for claim in model.gate.claims}
    no_signal = "no new signal" if facts["reviewed_signals"] or facts["withdrawn_signals"] else "no signal"
    so_far = f"The labelled cases, up to {facts['last_labelled']}, give {no_signal}." if facts["charts"] else ""
    if model.verdict == NOT_ASSESSED:
        detail = sentences(model.gate.not_checked[PERFORMANCE_DRIFT], so_far, _doubts(codes))
        return Cell("Not assessed.", detail, tone="warn")
    if HEADLINE_WORSE in codes:  # the charts can miss such a fall, so their silence must not come first
        detail = sentences(
            f"The charts give {no_signal}, but they do not see every kind of decline.",
            _doubts(codes - {HEADLINE_WORSE}),
            _labels(model),
        )
        return Cell(f"Doubtful: {_DOUBTS[HEADLINE_WORSE]}.", detail, tone="warn")
    detail = sentences(_doubts(codes), _labels(model), _blind_spell(model))
    text = f"{no_signal.capitalize()} of drift up to {facts['last_labelled']}."
    return Cell(text, detail, tone="warn" if codes else "")


def _doubts(codes: Collection[str]) -> str:
    doubts = [words for code, words in _DOUBTS.items() if code in codes]
    return f"Note that {series(doubts)}." if doubts else ""


def _labels(model: Monitored) -> str:
    monitored = model.facts["periods"][-1]
    if monitored["n_labelled"] == monitored["n_cases"]:
        return f"All {monitored['n_cases']:,} cases since {model.facts['start']} have a label."
    return f"{monitored['n_labelled']:,} of {monitored['n_cases']:,} cases since {model.facts['start']} have a label."


def _blind_spell(model: Monitored) -> str:
    delays = [chart["delay"] for chart in model.facts["charts"]]
    if None in delays:
        return "Some changes would take very long to show."
    return f"On average, a change takes up to {two_digits(max(delays)):,} labelled cases to show."


def _drift_banner(models: Sequence[Monitored]) -> Notice:
    signals = [(signal, model.name) for model in models for signal in model.facts["signals"]]
    changes = [(signal, name) for signal, name in signals if signal["cause"] != "baseline"]
    if not changes:
        text = "Outcomes differ from the predicted probabilities, as they already did before monitoring began."
        return Notice("fail", "Monitoring signal: miscalibrated from the start", [("", text)])
    signal, name = min(changes, key=lambda change: change[0]["since"])
    text = (
        f"Monitoring of {name} signalled a change on {signal['date']}. The results below take all periods together, so "
        "they may not describe the model as it works today."
    )
    at_times = " at times" if _have_subsided(signal for signal, _ in signals) else ""
    return Notice("fail", f"Performance has drifted{at_times} since about {signal['since']}", [("", text)])


REPORT = MonitoringReport()
