"""Monitors one model: measures each period, runs the charts, and keeps the logbook."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from medassay.analyses.monitoring import label_free
from medassay.analyses.monitoring.by_period import measure_by_period
from medassay.analyses.monitoring.findings import Findings
from medassay.analyses.monitoring.logbook import Logbook
from medassay.analyses.monitoring.options import Monitoring
from medassay.analyses.monitoring.periods import BASELINE, MONITORED, count_periods, period_of
from medassay.analyses.monitoring.plan import changes_of_plan, plan_in_force
from medassay.analyses.monitoring.series import MORE_EVENTS, series_of
from medassay.analyses.monitoring.signals import miscalibration_of, record_signals, watch
from medassay.cohort.timeline import Timeline
from medassay.errors import InputError
from medassay.evaluation.task import Evaluation, Request, Task


def monitor_without_labels(timeline: Timeline, options: Monitoring, logbook: Logbook) -> Findings:
    """Counts the cases. Without any label even the classes are unknown, so the predictions are not read."""
    periods = [period_of(day, options) for day in timeline.dates]
    return Findings(
        options=options,
        counts=count_periods(timeline, options),
        changes_of_plan=changes_of_plan(logbook),
        withdrawn=record_signals([], options, logbook),
        n_damaged_lines=logbook.n_damaged,
        shifts=label_free.shifts(label_free.subgroup_traits(timeline), timeline, periods),
    )


def monitor(
    task: Task, run: Evaluation, request: Request, timeline: Timeline, options: Monitoring, logbook: Logbook
) -> Findings:
    date_of = dict(zip(timeline.case_keys, timeline.dates, strict=True))
    dates = [date_of.get(key, "") for key in run.cohort.case_keys]  # the tuning split's cases need none
    by_period = measure_by_period(task, run, [period_of(day, options) for day in dates])
    found = Findings(
        options=options,
        counts=count_periods(timeline, options),
        changes_of_plan=[],
        withdrawn=[],
        n_damaged_lines=logbook.n_damaged,
        shifts=[],
        headline=by_period.headline,
        estimates=by_period.estimates,
        worse=by_period.worse,
    )
    found = _with_label_free_findings(_with_charts(found, task, run, dates, logbook), task, run, request, timeline)
    withdrawn = record_signals(found.all_signals, options, logbook)
    return replace(found, changes_of_plan=changes_of_plan(logbook), withdrawn=withdrawn)


def _with_charts(found: Findings, task: Task, run: Evaluation, dates: list[str], logbook: Logbook) -> Findings:
    options, cohort = found.options, run.cohort
    is_monitored = np.array(dates) >= options.start
    all_series = series_of(task, run, dates)
    baselines = [series.only(~is_monitored[series.cases]) for series in all_series]
    monitored = [series.only(is_monitored[series.cases]) for series in all_series]
    targets = {series.target for series in all_series}
    miscalibrated = {
        series.target: miscalibration_of(series, options, len(targets))
        for series in baselines
        if series.chart == MORE_EVENTS
    }
    charted = np.unique(np.concatenate([series.cases for series in monitored])).tolist()
    last_review = max(options.reviewed, default="")
    found = replace(
        found,
        miscalibrated=list(filter(None, miscalibrated.values())),
        n_charted_patients=len({cohort.patients[case] for case in charted if dates[case] > last_review}),
        last_labelled=max((dates[case] for case in charted), default=None),
        names={target: cohort.name_of(target) for target in targets} if len(targets) > 1 else {},
    )
    # Until a monitored case has a label, the baseline may still fill up: nothing has been seen that could bias it.
    plan = plan_in_force(task, run, baselines, options, logbook) if charted else None
    if plan is None:
        return found
    fixed = {(chart.chart, chart.target): chart for chart in plan.charts}
    watched = [
        watch(
            series,
            fixed[series.chart, series.target],
            options,
            miscalibrated.get(series.target),
            case_ids=cohort.case_ids,
            dates=dates,
        )
        for series in monitored
    ]
    return replace(found, plan=plan, watched=watched)


def _with_label_free_findings(
    found: Findings, task: Task, run: Evaluation, request: Request, timeline: Timeline
) -> Findings:
    periods = [period_of(day, found.options) for day in timeline.dates]
    unread = ""
    try:
        scores = label_free.score_traits(run, timeline, label_free.unlabelled_scores(task, request, timeline))
    except InputError as error:
        # No result rests on these predictions yet. They are refused like any others once their labels arrive.
        scores, problem = label_free.score_traits(run, timeline, None), error.problems[0]
        unread = (
            "they are missing" if problem.code == "MISSING_CASE" else f"{Path(problem.file).name} has a fault there"
        )
    traits = [*scores, *label_free.subgroup_traits(timeline)]
    return replace(
        found,
        shifts=label_free.shifts(traits, timeline, periods),
        selective=label_free.selective_labelling(traits, timeline, periods),
        mean_scores=_mean_by_period(scores[0], periods) if len(scores) == 1 and not unread else {},
        unread_scores=unread,
    )


def _mean_by_period(score: label_free.Trait, periods: Sequence[str]) -> dict[str, float]:
    of_case, is_known = np.array(periods), ~np.isnan(score.values)
    members = {period: is_known & (of_case == period) for period in set(periods)}
    members[MONITORED] = is_known & (of_case != BASELINE)
    return {period: float(score.values[chosen].mean()) for period, chosen in members.items() if chosen.any()}
