"""What the report draws, as plain JSON: Kaplan-Meier curves by risk group, and calibration curves."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from medassay.settings import Bootstrap
from medassay.stats import bootstrap
from medassay.stats.estimates import to_estimate
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.risk_groups import RiskGroups, group_of, quantile_cut_points
from medassay.tasks.survival.sample import Sample
from medassay.tasks.survival.statistics import observed_and_predicted
from medassay.tasks.survival.timeline import Timeline

_MOST_STEPS = 600  # of a drawn curve, which is more than a printed figure can resolve
_MOST_TICKS = 7
_FEWEST_CALIBRATION_GROUPS, _MOST_CALIBRATION_GROUPS, _EVENTS_PER_GROUP = 3, 10, 30


def follow_up(sample: Sample) -> dict[str, Any]:
    """Returns the numbers that describe follow-up. Its median is by the reverse Kaplan-Meier method, if it has one."""
    timeline = Timeline(sample.outcomes, sample.patients)
    half_are_censored = timeline.observed_once().uncensored[1:, 0] <= 0.5 + 1e-12
    return {
        "n_units": len(sample.patients),
        "n_events": int(sample.outcomes.events.sum()),
        "median": float(timeline.times[half_are_censored][0]) if half_are_censored.any() else None,
        "longest": float(timeline.times[-1]),
    }


def kaplan_meier_curves(sample: Sample, groups: RiskGroups) -> dict[str, Any]:
    """Returns each risk group's curve, with its number at risk at each tick of the time axis."""
    longest = float(sample.outcomes.times.max())
    ticks, membership = _ticks(longest), group_of(sample.ranking, groups.cut_points)
    curves = []
    for group, name in enumerate(groups.names):
        members = sample.only(membership == group)
        at_risk = [int((members.outcomes.times >= tick).sum()) for tick in ticks]
        curves.append({"name": name, "subgroup": groups.subgroup(group), "at_risk": at_risk, **_steps(members)})
    return {
        "cut_points": groups.cut_points,
        "quantiles_of": groups.quantiles_of,
        "ticks": ticks,
        "longest": longest,
        "groups": curves,
    }


def _steps(sample: Sample) -> dict[str, list[float]]:
    """The curve from time 0 to the group's last follow-up. Each height holds from its time on."""
    if not len(sample.patients):
        return {"times": [], "event_free": []}
    timeline = Timeline(sample.outcomes, sample.patients)
    times, event_free = np.append(0.0, timeline.times), timeline.observed_once().event_free[:, 0]
    drops = np.unique(timeline.event_steps) + 1
    if len(drops) > _MOST_STEPS:
        drops = drops[np.linspace(0, len(drops) - 1, _MOST_STEPS).round().astype(int)]
    kept = np.unique([0, *drops, len(times) - 1])
    return {"times": times[kept].tolist(), "event_free": event_free[kept].round(5).tolist()}


def _ticks(longest: float) -> list[float]:
    """Round times from 0. Multiples of 12 are among the choices, since they are whole years in months."""
    if longest == 0:
        return [0.0]
    shortest_step = longest / _MOST_TICKS
    power = 10.0 ** math.floor(math.log10(shortest_step))
    steps = sorted([power, 2 * power, 5 * power, 10 * power, 12.0, 24.0, 36.0])
    step = next(step for step in steps if step > shortest_step)
    return [float(f"{tick * step:.6g}") for tick in range(int(longest / step) + 1)]


def calibration_curves(
    sample: Sample, horizons: Sequence[Horizon], n_drawn: int, settings: Bootstrap
) -> dict[str, dict[str, Any]]:
    """Returns, by each horizon's level, the observed and the mean predicted risk in groups of similar predicted risk.

    Each group has a Kaplan-Meier estimate of its own, so censoring may depend on the predicted risk.
    """
    curves: dict[str, dict[str, Any]] = {}
    levels, statistics = [], []
    for position, horizon in enumerate(horizons):
        n_events = sample.count_patients(sample.outcomes.event_by(horizon.time))
        n_groups = min(_MOST_CALIBRATION_GROUPS, max(_FEWEST_CALIBRATION_GROUPS, n_events // _EVENTS_PER_GROUP))
        risks = sample.scores[:, position]
        cut_points = quantile_cut_points(risks, n_groups)
        membership = group_of(risks, cut_points)
        curves[horizon.level] = {"n_groups": len(cut_points) + 1, "points": []}
        for group in range(len(cut_points) + 1):
            levels.append(horizon.level)
            statistics.append(observed_and_predicted(sample.only(membership == group), horizon, position))

    values = bootstrap.estimate(statistics, n_drawn, settings)
    for level, statistic, (observed, predicted) in zip(levels, statistics, values, strict=True):
        row = to_estimate("", "", statistic.measures[0], observed)
        if row.estimate is not None:
            point = {"predicted": predicted.estimate, "observed": row.estimate, "low": row.ci_low, "high": row.ci_high}
            curves[level]["points"].append(point)
    return curves
