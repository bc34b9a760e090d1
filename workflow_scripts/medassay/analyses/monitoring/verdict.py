"""The verdict on drift, and all that qualifies it."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from medassay.analyses.monitoring.findings import Findings
from medassay.analyses.monitoring.gate import (
    DRIFT,
    DRIFT_NOT_ASSESSED,
    HEADLINE_WORSE,
    LOGBOOK_DAMAGED,
    NEEDS_REVIEW,
    NO_SIGNAL,
    NOT_ASSESSED,
    PERFORMANCE_DRIFT,
    RULES,
    SIGNAL_WITHDRAWN,
)
from medassay.analyses.monitoring.label_free import Difference
from medassay.analyses.monitoring.periods import BASELINE, PeriodCount
from medassay.analyses.monitoring.plan import FEWEST_PATIENTS
from medassay.analyses.monitoring.signals import Signal, review_of
from medassay.analyses.monitoring.wording import chart_name, in_period, of_class, what_happened
from medassay.phrases import count, listing, quoted, sentences
from medassay.report.tables import number
from medassay.settings import Assessment
from medassay.stats.labels import in_a_sentence, period_subgroup, summary_name
from medassay.verdicts import MAJOR, Claim, GateResult

GATE = "monitoring"

_MOST_NAMED = 3


def gate_monitoring(found: Findings, settings: Assessment) -> GateResult:
    where, unassessed = settings.key("monitoring"), _why_not_assessed(found)
    claims = [_drift_claim(signal, found, where) for signal in found.signals]
    claims += _earlier_signals(found, where)
    if unassessed and not found.signals:
        claim = _claim(DRIFT_NOT_ASSESSED, where, f"Drift was not assessed. {unassessed}")
        # With no label at all, the run has no result either, so its exit code must not read as a pass.
        claims.append(claim if found.estimates else replace(claim, severity=MAJOR, remedy="Add the labels."))
    claims += [_claim(code, where, finding) for code, finding in _other_findings(found) if finding]

    not_checked = {PERFORMANCE_DRIFT: unassessed} if unassessed and not found.signals else {}
    if found.unread_scores:
        not_checked["CASE_MIX_SHIFT"] = f"The predictions of the unlabelled cases were not read: {found.unread_scores}."
    basis = (
        f"Of {count(found.monitored.n_cases, 'case')} from {found.options.start} on, {found.monitored.n_labelled:,} "
        f"had a label. The baseline had {count(found.baseline.n_labelled, 'labelled case')}."
    )
    facts = {"verdict": _verdict(claims), GATE: _facts(found)}
    return GateResult(GATE, claims, basis, not_checked, facts)


def gate_to_json(gate: GateResult) -> dict[str, Any]:
    """Returns the content of `qc/monitoring.json`, whose summary says OK only where drift was assessed."""
    content = gate.to_json()
    content.setdefault("verdict", NOT_ASSESSED)
    if content["verdict"] == NOT_ASSESSED and not gate.fails:
        content["summary"]["verdict"] = "NOT_ASSESSED"
    return content


def _verdict(claims: list[Claim]) -> str:
    codes = {claim.verdict for claim in claims}
    if PERFORMANCE_DRIFT in codes:
        return DRIFT
    if codes & {SIGNAL_WITHDRAWN, LOGBOOK_DAMAGED}:
        return NEEDS_REVIEW
    return NOT_ASSESSED if DRIFT_NOT_ASSESSED in codes else NO_SIGNAL


def _claim(code: str, where: str, finding: str) -> Claim:
    severity, why, remedy = RULES[code]
    return Claim(code, severity, where, finding, why, remedy)


def _why_not_assessed(found: Findings) -> str:
    """Returns why the absence of a signal says nothing of the model today, if it does not."""
    monitored, start, least = found.monitored, found.options.start, found.options.min_labelled
    if not monitored.n_labelled + found.baseline.n_labelled:
        return f"None of the {monitored.n_cases + found.baseline.n_cases:,} cases has a label yet."
    if not monitored.n_cases:
        return f"There is no case from {start} on yet."
    if not monitored.n_labelled:
        return f"No case from {start} on has a label yet ({monitored.n_cases:,} waiting)."
    if found.plan is None:
        return f"The baseline, before {start}, has fewer than {FEWEST_PATIENTS} patients with a label."
    newest = found.periods[-1]
    if not newest.n_labelled:
        return f"No case of the newest period, {newest.period}, has a label yet ({newest.n_cases:,} waiting)."
    for counted in (newest, _newest_periods(found.periods), monitored):
        if counted.share_labelled < least:
            cases = f"{counted.n_labelled:,} of {counted.n_cases:,} cases {in_period(counted.period)}"
            return f"Labels have arrived for only {cases}."
    if found.n_charted_patients < FEWEST_PATIENTS:
        since = f"after the review of {max(reviews)}" if (reviews := found.options.reviewed) else f"from {start} on"
        return f"Fewer than {FEWEST_PATIENTS} patients {since} have a label."
    return ""


def _newest_periods(periods: list[PeriodCount]) -> PeriodCount:
    """Joins the newest periods until they have enough labels to judge by.

    One labelled case in a period that has just begun must not vouch for the months without labels before it.
    """
    n_cases = n_labelled = 0
    for oldest in reversed(periods):
        n_cases, n_labelled = n_cases + oldest.n_cases, n_labelled + oldest.n_labelled
        if n_labelled >= FEWEST_PATIENTS:
            break
    return PeriodCount(f"{oldest.period} and later", n_cases, n_labelled)


def _drift_claim(signal: Signal, found: Findings, where: str) -> Claim:
    happened = what_happened(signal.chart, signal.target, found.names)
    finding = f"From about {signal.since}, {happened}. The monitoring chart crossed its limit on {signal.date}."
    if signal.cause == "baseline":
        finding = (
            f"{happened[0].upper()}{happened[1:]}, and the monitoring chart crossed its limit on {signal.date}. "
            "The model already erred this way in the baseline, which explains the signal: there is no evidence of a "
            "change."
        )
    elif signal.cause == "baseline_and_change":
        finding += " The model already erred this way in the baseline, but the signal remains after allowing for that."
    if signal.below_since:
        finding += f" It has been back below the limit since {signal.below_since}."
    claim = replace(
        _claim(PERFORMANCE_DRIFT, where, finding), ids=f"The first case above it: {quoted([signal.case_id])}."
    )
    return replace(claim, remedy=RULES["BASELINE_MISCALIBRATED"][2]) if signal.cause == "baseline" else claim


def _earlier_signals(found: Findings, where: str) -> Iterator[Claim]:
    for entry in (*map(asdict, found.reviewed_signals), *found.withdrawn):
        chart = in_a_sentence(chart_name(entry["chart"])) + of_class(entry["target"], found.names)
        if day := review_of(entry["date"], found.options):
            finding = f"The signal of {entry['date']} ({chart}) was reviewed on {day}: “{found.options.reviewed[day]}”"
            yield _claim("SIGNAL_REVIEWED", where, finding)
        else:
            finding = (
                f"An earlier run, on {entry['time'][:10]}, found a signal dated {entry['date']} ({chart}). With "
                "today's data and settings, the chart no longer shows it."
            )
            yield _claim(SIGNAL_WITHDRAWN, where, finding)


def _other_findings(found: Findings) -> Iterator[tuple[str, str]]:
    """Yields each further code with its finding, which is empty where there is none."""
    if found.n_damaged_lines:
        places = count(found.n_damaged_lines, "place")
        yield LOGBOOK_DAMAGED, f"The logbook of the limits and the signals was edited, cut or deleted ({places})."
    yield HEADLINE_WORSE, _worse_headline(found)
    if found.changes_of_plan:
        times = "once" if len(found.changes_of_plan) == 1 else f"{len(found.changes_of_plan):,} times"
        opening = f"The baseline and the limits were changed {times} after monitoring had begun."
        yield "LIMITS_CHANGED", sentences(opening, *found.changes_of_plan[-_MOST_NAMED:])
    if found.plan and found.plan.baseline_change:
        change = found.plan.baseline_change
        yield "BASELINE_CHANGED", f"The baseline has changed since it was fixed on {found.plan.fixed_on}: {change}."
    yield "BASELINE_MISCALIBRATED", _miscalibration(found)
    if found.selective:
        period, differences = in_period(found.selective[0].period), _in_words(found.selective)
        yield "SELECTIVE_LABELS", f"The labelled cases {period} differ from the unlabelled ones: {differences}."
    yield "LABELS_MISSING", _missing_labels(found)
    if found.shifts:
        period, differences = in_period(found.shifts[0].period), _in_words(found.shifts)
        yield "CASE_MIX_SHIFT", f"The cases {period} differ from those of the baseline: {differences}."


def _worse_headline(found: Findings) -> str:
    if not found.worse:
        return ""
    rows = {row.subgroup: row for row in found.estimates if (row.target, row.metric) == found.headline}
    baseline = rows[period_subgroup(BASELINE)]

    def shown(period: str) -> str:
        return number(rows[period_subgroup(period)].estimate or 0, baseline.definition.rounding)

    values = listing((f"{shown(period)} {in_period(period)}" for period in reversed(found.worse)), most=_MOST_NAMED)
    name = in_a_sentence(summary_name(baseline.target, baseline.definition))
    return f"The {name} was clearly worse than the baseline's {shown(BASELINE)}: {values}."


def _miscalibration(found: Findings) -> str:
    counts = [
        f"{fault.n_observed:,} cases were positive{of_class(fault.target, found.names)} where it predicted "
        f"{fault.n_expected:,.0f}"
        for fault in found.miscalibrated
    ]
    if not counts:
        return ""
    return f"The model was already miscalibrated in the baseline: {listing(counts, most=_MOST_NAMED, separator='; ')}."


def _missing_labels(found: Findings) -> str:
    """The newest period is left out where the verdict already speaks of it."""
    earlier = found.periods if found.signals else found.periods[:-1]
    sparse = [
        f"{counted.period} ({counted.n_labelled:,} of {counted.n_cases:,})"
        for counted in reversed([found.baseline, *earlier])
        if counted.n_cases and counted.share_labelled < found.options.min_labelled
    ]
    if not sparse or not found.monitored.n_labelled:
        return ""
    return f"Few cases have a label in {count(len(sparse), 'period')}: {listing(sparse, most=_MOST_NAMED)}."


def _in_words(differences: list[Difference]) -> str:
    phrases = [
        f"{item.trait} in {item.mean:.0%} against {item.other_mean:.0%}"
        if item.is_share
        else f"mean {item.trait} {number(item.mean)} against {number(item.other_mean)}"
        for item in differences
    ]
    return listing(phrases, most=_MOST_NAMED, separator="; ")


def _facts(found: Findings) -> dict[str, Any]:
    plan = found.plan
    charts = [
        {
            **{key: value for key, value in asdict(chart.fixed).items() if key != "reference"},
            "n_cases": len(chart.path),
            "highest": float(chart.path.max(initial=0)),
            "latest": float(chart.path[-1]) if len(chart.path) else 0.0,
        }
        for chart in found.watched
    ]
    return {
        "start": found.options.start,
        "last_labelled": found.last_labelled,
        "fixed": {"on": plan.fixed_on, "seed": plan.seed, "baseline": plan.baseline} if plan else None,
        "headline": list(found.headline) if found.headline else None,
        "periods": [
            {**asdict(counted), "mean_score": found.mean_scores.get(counted.period)} for counted in found.counts
        ],
        "charts": charts,
        "signals": [asdict(signal) for signal in found.signals],
        "reviewed_signals": [asdict(signal) for signal in found.reviewed_signals],
        "withdrawn_signals": [
            {key: entry[key] for key in ("time", "chart", "target", "date")} for entry in found.withdrawn
        ],
        "changes": found.changes_of_plan,
        "miscalibrated_in_baseline": [asdict(fault) for fault in found.miscalibrated],
    }
