"""Runs each chart over the monitored cases, and tells a change from a fault that the baseline already had."""

import math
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
        cause: `baseline` where the model's miscalibration in the baseline explains the signal.
    """

    chart: str
    target: str
    date: str
    since: str
    position: int
    case_id: str
    cause: Cause


@dataclass(frozen=True)
class Watched:
    """One chart's path over the monitored cases."""

    fixed: FixedChart
    case_ids: list[str]
    dates: list[str]
    path: Floats
    signal: Signal | None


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
    """The chart is not reset after a signal. `case_ids` and `dates` are those of the cohort's cases."""
    path = cusum(steps_of(monitored, np.array(fixed.reference), options))
    its_ids, its_dates = ([texts[case] for case in monitored.cases.tolist()] for texts in (case_ids, dates))
    above, signal = np.flatnonzero(path > fixed.limit), None
    if len(above):
        first = int(above[0])
        rise = int(np.flatnonzero(np.r_[0, path[:first]] == 0)[-1])
        cause = _cause(monitored, fixed, options, miscalibration)
        signal = Signal(fixed.chart, fixed.target, its_dates[first], its_dates[rise], first + 1, its_ids[first], cause)
    return Watched(fixed, its_ids, its_dates, path, signal)


def _cause(monitored: Series, fixed: FixedChart, options: Monitoring, known: Miscalibration | None) -> Cause:
    """Draws the chart again with the risks corrected for the baseline's error, to see whether a signal remains."""
    if known is None or monitored.risks is None or (known.odds_ratio > 1) != (fixed.chart == MORE_EVENTS):
        return "change"
    corrected = replace(monitored, risks=with_odds_multiplied(monitored.risks, known.odds_ratio))
    remains = cusum(steps_of(corrected, np.empty(0), options)).max() > fixed.limit
    return "baseline_and_change" if remains else "baseline"


def record_signals(signals: Sequence[Signal], options: Monitoring, logbook: Logbook) -> list[Entry]:
    """Adds the new signals to the logbook, and returns the earlier ones that no chart shows any longer.

    Late labels can move a signal's date. That is still the same signal, until it has been reviewed.
    """
    for signal in signals:
        dates = [entry["date"] for entry in logbook.of_kind(SIGNAL) if _is_of_chart(entry, signal)]
        if signal.date not in dates and all(date in options.reviewed for date in dates):
            fields = ("chart", "target", "date", "since", "cause")
            logbook.add(SIGNAL, {name: getattr(signal, name) for name in fields})
    return [entry for entry in logbook.of_kind(SIGNAL) if not any(_is_of_chart(entry, signal) for signal in signals)]


def _is_of_chart(entry: Entry, signal: Signal) -> bool:
    return (entry["chart"], entry["target"]) == (signal.chart, signal.target)
