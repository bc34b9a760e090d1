"""Runs each chart over the monitored cases, and tells a change from a fault that the baseline already had."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from medassay.analyses.monitoring.limits import FixedChart, steps_of
from medassay.analyses.monitoring.logbook import SIGNAL, Entry, Logbook
from medassay.analyses.monitoring.options import Monitoring
from medassay.analyses.monitoring.series import MORE_EVENTS, Series
from medassay.stats.arrays import Floats
from medassay.stats.cusum import cusum, with_odds_multiplied
from medassay.stats.logistic import last_coefficient

Cause = Literal["change", "baseline", "baseline_and_change"]

_CLIP = 1e-10  # as in the calibration's own fits
_ALPHA = 0.05  # for all classes together


@dataclass(frozen=True)
class Miscalibration:
    """One class's observed and predicted events in the baseline, and the ratio of their odds."""

    target: str
    n_observed: int
    n_expected: float
    odds_ratio: float


@dataclass(frozen=True)
class Signal:
    """The first case at which a chart is above its limit.

    Attributes:
        position: Among the chart's monitored cases, from 1.
        since: The date of the first case of the rise that led to it, which estimates when the change began.
        below_since: The date from which the chart has been back at or below its limit, if it is.
        cause: `baseline` where the model's miscalibration in the baseline explains the signal.
    """

    chart: str
    target: str
    date: str
    since: str
    position: int
    case_id: str
    below_since: str | None
    cause: Cause


@dataclass(frozen=True)
class Watched:
    """One chart's path over the monitored cases."""

    fixed: FixedChart
    case_ids: list[str]
    dates: list[str]
    path: Floats
    signals: list[Signal]  # all but the last have been reviewed


def miscalibration_of(baseline: Series, options: Monitoring, n_targets: int) -> Miscalibration | None:
    """Returns it where the calibration intercept is clearly not 0, and is large enough to move the chart."""
    if baseline.risks is None or len(np.unique(baseline.values)) < 2:
        return None
    risks = baseline.risks.clip(_CLIP, 1 - _CLIP)
    logits, level = np.log(risks / (1 - risks)), 1 - _ALPHA / n_targets
    fit = last_coefficient(np.ones((len(risks), 1)), baseline.values > 0, baseline.patients, offset=logits, level=level)
    if fit.estimate is None or fit.interval is None or fit.interval[0] <= 0 <= fit.interval[1]:
        return None
    if abs(fit.estimate) < math.log(options.odds_ratio) / 4:
        return None
    return Miscalibration(baseline.target, int(baseline.values.sum()), float(risks.sum()), math.exp(fit.estimate))


def watch(
    monitored: Series,
    fixed: FixedChart,
    options: Monitoring,
    miscalibration: Miscalibration | None,
    *,
    case_ids: Sequence[str],
    dates: Sequence[str],
) -> Watched:
    """A chart runs on after a signal, until a review. `case_ids` and `dates` are those of the cohort's cases."""
    steps = steps_of(monitored, np.array(fixed.reference), options)
    its_ids, its_dates = ([texts[case] for case in monitored.cases.tolist()] for texts in (case_ids, dates))
    path, signals, start = np.zeros(len(steps)), [], 0
    for end in (*(bisect_right(its_dates, day) for day in sorted(options.reviewed)), len(steps)):
        path[start:end] = cusum(steps[start:end])
        above = start + np.flatnonzero(path[start:end] > fixed.limit)
        if not len(above):
            continue  # a review of another chart's signal takes no evidence from this one
        first, after_last = int(above[0]), int(above[-1]) + 1
        rise = start + int(np.flatnonzero(np.r_[0, path[start:first]] == 0)[-1])
        signal = Signal(
            chart=fixed.chart,
            target=fixed.target,
            date=its_dates[first],
            since=its_dates[rise],
            position=first + 1,
            case_id=its_ids[first],
            below_since=its_dates[after_last] if after_last < end else None,
            cause=_cause(monitored.only(slice(start, end)), fixed, options, miscalibration),
        )
        signals.append(signal)
        start = end
    return Watched(fixed, its_ids, its_dates, path, signals)


def review_of(date: str, options: Monitoring) -> str | None:
    """Returns the day of the review that covers a signal of this date, which is the first on or after it."""
    days = sorted(options.reviewed)
    position = bisect_left(days, date)
    return days[position] if position < len(days) else None


def _cause(monitored: Series, fixed: FixedChart, options: Monitoring, known: Miscalibration | None) -> Cause:
    """Draws the chart again with the risks corrected for the baseline's error, to see whether a signal remains."""
    if known is None or monitored.risks is None or (known.odds_ratio > 1) != (fixed.chart == MORE_EVENTS):
        return "change"
    corrected = replace(monitored, risks=with_odds_multiplied(monitored.risks, known.odds_ratio))
    remains = cusum(steps_of(corrected, np.empty(0), options)).max() > fixed.limit
    return "baseline_and_change" if remains else "baseline"


def record_signals(signals: Sequence[Signal], options: Monitoring, logbook: Logbook) -> list[Entry]:
    """Adds the new signals to the logbook, and returns the earlier ones that no chart shows any longer.

    Late labels can move a signal's date. It is still the same signal, unless a review lies between the two dates.
    """

    def is_the_same(entry: Entry, signal: Signal) -> bool:
        is_of_the_chart = (entry["chart"], entry["target"]) == (signal.chart, signal.target)
        return is_of_the_chart and review_of(entry["date"], options) == review_of(signal.date, options)

    for signal in signals:
        if not any(is_the_same(entry, signal) for entry in logbook.of_kind(SIGNAL)):
            logbook.add(SIGNAL, {name: getattr(signal, name) for name in ("chart", "target", "date", "since", "cause")})
    return [entry for entry in logbook.of_kind(SIGNAL) if not any(is_the_same(entry, signal) for signal in signals)]
