"""A sample's metrics, in the form that the bootstrap takes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from medassay.stats.arrays import Floats, Weights
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import MIN_PATIENTS, Measure
from medassay.stats.metric import Metric
from medassay.tasks.survival import metrics
from medassay.tasks.survival.formulas import AtHorizon, Concordance
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.sample import Sample
from medassay.tasks.survival.timeline import Timeline, weighted_mean

TARGET = "all"

_ONLY_RANKS = "the model's scores only rank patients, and this needs the probability of the event by the horizon"
_NOBODY_BEYOND = "nobody was followed beyond the horizon"
_NO_PAIR = "nobody was followed beyond the time of an observed event"
_NO_SLOPE = "the predicted risks are all equal, or they order the events perfectly"


def performance(sample: Sample, horizons: Sequence[Horizon]) -> Statistic:
    """Returns Harrell's C over all follow-up, and then every metric at each horizon."""
    timeline = Timeline(sample.outcomes, sample.patients)
    columns = np.ascontiguousarray(sample.scores[timeline.order].T)
    concordances = [Concordance(timeline, scores) for scores in columns]
    at_horizons = []
    for position, horizon in enumerate(horizons):
        column = sample.column_for(position)
        at_horizons.append((column, AtHorizon(timeline, columns[column], horizon.time, are_risks=sample.are_risks)))

    def compute(weights: Weights) -> Floats:
        pairs = [concordance.pairs(weights) for concordance in concordances]
        rows = [pairs[-1].harrell_c()]
        if at_horizons:
            curves = timeline.kaplan_meier(weights)
            rows += [at_horizon.values(weights, curves, pairs[column]) for column, at_horizon in at_horizons]
        return np.vstack(rows)

    no_pair = _NO_PAIR if sample.outcomes.events.any() else "no event was observed"
    measures = [Measure(TARGET, metrics.C_INDEX, sample.support(), no_pair)]
    measures += [_measure(sample, metric, horizon) for horizon in horizons for metric in metrics.AT_A_HORIZON]
    return Statistic(measures, partial(timeline.in_batches, compute))


def observed_and_predicted(sample: Sample, horizon: Horizon, position: int, subgroup: str = "") -> Statistic:
    """Returns a group's observed risk by the horizon at that position and, if there is one, its mean predicted risk."""
    timeline = Timeline(sample.outcomes, sample.patients)
    risks = sample.scores[timeline.order, position] if sample.are_risks else None

    def compute(weights: Weights) -> Floats:
        observed = timeline.risk_by(horizon.time, weights, timeline.kaplan_meier(weights))
        return np.vstack([observed] if risks is None else [observed, weighted_mean(risks, weights)])

    wanted = [metrics.OBSERVED_RISK] if risks is None else [metrics.OBSERVED_RISK, metrics.PREDICTED_RISK]
    measures = [replace(_measure(sample, metric, horizon), subgroup=subgroup) for metric in wanted]
    return Statistic(measures, partial(timeline.in_batches, compute))


def _measure(sample: Sample, metric: Metric, horizon: Horizon) -> Measure:
    rests_on_events_alone = metric in (metrics.C_INDEX, metrics.CALIBRATION_SLOPE)
    support = sample.support(horizon.time, needs_controls=not rests_on_events_alone)
    if metric is metrics.PREDICTED_RISK:  # no outcome enters it
        too_few = f"there are fewer than {MIN_PATIENTS} patients" if support.n_patients < MIN_PATIENTS else ""
        support = replace(support, no_interval=too_few, n_fewest=None)
    return Measure(TARGET, horizon.of(metric), support, _why_undefined(sample, metric, horizon))


def _why_undefined(sample: Sample, metric: Metric, horizon: Horizon) -> str:
    if metric in metrics.CALIBRATION and not sample.are_risks:
        return _ONLY_RANKS
    if not sample.outcomes.followed_beyond(horizon.time).any():
        return _NOBODY_BEYOND
    if metric is metrics.OE_RATIO:
        return "every predicted risk is 0"
    if not sample.outcomes.event_by(horizon.time).any():
        return "no event was observed by the horizon"
    return _NO_SLOPE if metric is metrics.CALIBRATION_SLOPE else _NO_PAIR
