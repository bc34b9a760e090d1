"""One model's estimates, figures and warnings."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere, whole_split
from medassay.evaluation.task import Evaluation, Measured
from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Estimate
from medassay.stats.labels import split_name
from medassay.tasks.survival import curves
from medassay.tasks.survival.horizons import Horizon, rounded_duration
from medassay.tasks.survival.metrics import C_INDEX
from medassay.tasks.survival.options import SurvivalOptions
from medassay.tasks.survival.outcomes import Outcomes
from medassay.tasks.survival.risk_groups import RiskGroups, group_of
from medassay.tasks.survival.sample import Sample
from medassay.tasks.survival.statistics import observed_and_predicted, performance

_FEW_PATIENTS = 20  # with the event by a horizon, or followed beyond it


def measure(run: Evaluation) -> Measured:
    horizons, outcomes = SurvivalOptions.of(run.settings).horizons, Outcomes.of(run.cohort)
    groups = {split: RiskGroups.of(run, split) for split in run.cohort.evaluate_on}

    def statistics_of(part: Slice) -> list[Statistic]:
        sample = Sample.of(run, part, outcomes)
        statistics = [performance(sample, horizons)]
        if part.subgroup == EVERYONE:
            statistics += _by_risk_group(sample, groups[part.split], horizons)
        return statistics

    estimates = estimate_everywhere(run, statistics_of)
    if run.numbers_only:
        return Measured(estimates)
    figures, warnings = {}, list(_worse_than_chance(estimates))
    for split in run.cohort.evaluate_on:
        part = whole_split(run, split)
        sample = Sample.of(run, part, outcomes)
        drawn: dict[str, Any] = {
            "follow_up": curves.follow_up(sample),
            "kaplan_meier": curves.kaplan_meier_curves(sample, groups[split]),
        }
        if sample.are_risks:
            drawn["calibration_by_horizon"] = curves.calibration_curves(sample, horizons, part.n_drawn, run.bootstrap)
        figures[split] = drawn
        warnings += _thin_horizons(sample, horizons, split)
    return Measured(estimates, figures, warnings)


def _by_risk_group(sample: Sample, groups: RiskGroups, horizons: Sequence[Horizon]) -> Iterator[Statistic]:
    membership = group_of(sample.ranking, groups.cut_points)
    for group in np.unique(membership).tolist():
        members = sample.only(membership == group)
        for position, horizon in enumerate(horizons):
            yield observed_and_predicted(members, horizon, position, groups.subgroup(group))


def _worse_than_chance(estimates: Sequence[Estimate]) -> Iterator[Note]:
    for row in estimates:
        if row.subgroup != EVERYONE or row.definition != C_INDEX or row.estimate is None:
            continue
        if (row.estimate if row.ci_high is None else row.ci_high) < 0.5:
            template = (
                "Harrell's C in the {set_name} is {estimate:.3f}, which is worse than chance. A higher score was read "
                "as an earlier event. If the model gives a survival time or a probability of surviving, save its "
                "negative or 1 minus it instead. Check the coding of the event too."
            )
            yield Note("C_BELOW_CHANCE", template, set_name=split_name(row.cohort), estimate=row.estimate)


def _thin_horizons(sample: Sample, horizons: Sequence[Horizon], split: str) -> Iterator[Note]:
    outcomes = sample.outcomes
    for horizon in horizons:
        n_events = sample.count_patients(outcomes.event_by(horizon.time))
        n_beyond = sample.count_patients(outcomes.followed_beyond(horizon.time))
        if n_events < _FEW_PATIENTS:
            yield Note(
                "FEW_EVENTS_BY_HORIZON",
                "In the {set_name}, only {patients} had the event by {horizon}, so the results at that horizon are "
                "unreliable. Follow-up runs to {longest}; check that the horizon is in the same unit.",
                set_name=split_name(split),
                patients=count(n_events, "patient"),
                horizon=horizon.words,
                longest=rounded_duration(float(outcomes.times.max()), horizon.units),
            )
        if n_beyond < _FEW_PATIENTS:
            yield Note(
                "FEW_BEYOND_HORIZON",
                "In the {set_name}, only {patients} followed beyond {horizon}. They stand in for everybody who was "
                "censored earlier, so the results at that horizon are unreliable.",
                set_name=split_name(split),
                patients=count(n_beyond, "patient was", "patients were"),
                horizon=horizon.words,
            )
