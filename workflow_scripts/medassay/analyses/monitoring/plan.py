"""Fixes the baseline and the limits once, and tells what has changed since."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from medassay.analyses.monitoring.limits import FixedChart, fix_chart
from medassay.analyses.monitoring.logbook import PLAN, Entry, Logbook, hash_of
from medassay.analyses.monitoring.options import Monitoring
from medassay.analyses.monitoring.series import Series
from medassay.evaluation.task import Evaluation, Task
from medassay.phrases import series as in_a_series
from medassay.progress import counted
from medassay.tasks import task_options

FEWEST_PATIENTS = 20  # in a baseline, and among the monitored cases for a verdict of no signal

_DIGITS_HASHED = 6  # saving the same predictions again, in single precision, is seldom a change at this many


@dataclass(frozen=True)
class Plan:
    """The charts that are in force.

    Attributes:
        fixed_on: The day of the run that fixed them.
        baseline: Its counts and hashes as they were then.
        baseline_change: How the baseline differs today, in words, or nothing.
    """

    charts: list[FixedChart]
    fixed_on: str
    seed: int
    baseline: dict[str, Any]
    baseline_change: str


def plan_in_force(
    task: Task, run: Evaluation, baselines: Sequence[Series], options: Monitoring, logbook: Logbook
) -> Plan | None:
    """Returns the recorded plan for these settings, and fixes one if there is none. None if the baseline is too small.

    Args:
        baselines: Each chart's series before the start.
    """
    settings, present = _settings_of(baselines, options), _describe_baseline(task, run, baselines)
    plans = logbook.of_kind(PLAN)
    entry = next((plan for plan in plans if plan["settings"] == settings), None)
    if entry is None:
        if min(len(np.unique(series.patients)) for series in baselines) < FEWEST_PATIENTS:
            return None
        seed, n_targets = run.bootstrap.seed, len({series.target for series in baselines})
        charts = [
            asdict(fix_chart(series, options, seed, n_targets=n_targets))
            for series in counted("simulating limits", baselines)
        ]
        entry = logbook.add(PLAN, {"settings": settings, "seed": seed, "baseline": present, "charts": charts})
    elif plans[-1]["settings"] != settings:  # going back to earlier settings is a change too
        logbook.add(PLAN, {key: entry[key] for key in ("settings", "seed", "baseline", "charts")})
    return Plan(
        charts=[FixedChart(**chart) for chart in entry["charts"]],
        fixed_on=entry["time"][:10],
        seed=entry["seed"],
        baseline=entry["baseline"],
        baseline_change=_baseline_change(entry["baseline"], present),
    )


def changes_of_plan(logbook: Logbook) -> list[str]:
    """Returns a sentence for each time that the baseline and the limits were fixed again, oldest first."""
    return [_change_between(old, new) for old, new in pairwise(logbook.of_kind(PLAN))]


def _settings_of(baselines: Sequence[Series], options: Monitoring) -> dict[str, Any]:
    change = "shift" if baselines[0].kind == "errors" else "odds_ratio"
    return {
        "start": options.start,
        change: float(getattr(options, change)),
        "run_length": None if options.limit else options.run_length,
        "limit": options.limit,
        "revision": options.revision,
        "charts": sorted([series.chart, series.target] for series in baselines),
    }


def _describe_baseline(task: Task, run: Evaluation, baselines: Sequence[Series]) -> dict[str, Any]:
    """It holds hashes and no id. Masks are known only by their scores, so either mask's change shows as one."""
    cohort, scored = run.cohort, run.scored[run.cohort.evaluate_on[0]]
    cases = np.unique(np.concatenate([series.cases for series in baselines])).tolist()
    has_label_files = task_options(run.settings).has_case_files
    outputs = scored.values[np.isin(scored.cases, cases)]
    if baselines[0].kind != "errors":  # the order of the classes is no change
        outputs = outputs[:, np.argsort(cohort.reference["targets"])] if outputs.shape[1] > 1 else outputs
    return {
        "n_cases": len(cases),
        "n_patients": len({cohort.patients[case] for case in cases}),
        "cases_sha256": hash_of([(cohort.case_keys[case], cohort.patients[case]) for case in cases]),
        "labels_sha256": "" if has_label_files else hash_of(task.labels_of(cohort, cases)),
        "results_sha256": hash_of([f"{value:.{_DIGITS_HASHED}g}" for value in outputs.ravel().tolist()]),
    }


def _baseline_change(fixed: Mapping[str, Any], present: Mapping[str, Any]) -> str:
    if fixed["n_cases"] != present["n_cases"]:
        return f"it had {fixed['n_cases']:,} labelled cases, and now has {present['n_cases']:,}"
    if fixed["cases_sha256"] != present["cases_sha256"]:
        return "it now holds other cases or patients"
    if fixed["labels_sha256"] != present["labels_sha256"]:
        return "some of its labels are different"
    if fixed["results_sha256"] == present["results_sha256"]:
        return ""
    return (
        "some of its predictions are different" if present["labels_sha256"] else "some of its masks score differently"
    )


def _change_between(old: Entry, new: Entry) -> str:
    before, after, changes = old["settings"], new["settings"], []
    for key in before | after:
        if before.get(key) == after.get(key):
            continue
        if key == "charts":
            changes.append("the classes or the kind of output changed")
        else:
            changes.append(f"`{key}` changed from {_shown(before.get(key))} to {_shown(after.get(key))}")
    return f"On {new['time'][:10]}, {in_a_series(changes) or 'they were fixed again'}."


def _shown(value: object) -> str:
    if value is None:
        return "not set"
    return f"{value:g}" if isinstance(value, float) else str(value)
