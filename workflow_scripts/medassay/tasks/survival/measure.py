"""One model's estimates, figures and warnings."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from medassay.evaluation.distances import with_distances
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere, whole_split
from medassay.evaluation.task import Evaluation, Measured
from medassay.stats.bootstrap import Statistic
from medassay.tasks.survival import curves
from medassay.tasks.survival.doubts import doubts_about
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.options import SurvivalOptions
from medassay.tasks.survival.outcomes import Outcomes
from medassay.tasks.survival.risk_groups import RiskGroups, group_of
from medassay.tasks.survival.sample import Sample
from medassay.tasks.survival.statistics import observed_and_predicted, performance


def measure(run: Evaluation) -> Measured:
    horizons, outcomes = SurvivalOptions.of(run.settings).horizons, Outcomes.of(run.cohort)
    groups = {split: RiskGroups.of(run, split) for split in run.cohort.evaluate_on}

    def statistics_of(part: Slice) -> list[Statistic]:
        sample = Sample.of(run, part, outcomes)
        statistics = [performance(sample, horizons)]
        if part.subgroup == EVERYONE:
            statistics += _by_risk_group(sample, groups[part.split], horizons)
        return statistics

    estimates = with_distances(run, estimate_everywhere(run, statistics_of))
    if run.numbers_only:
        return Measured(estimates)
    figures, warnings = {}, []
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
        warnings += doubts_about(sample, horizons, estimates, split)
    return Measured(estimates, figures, warnings)


def _by_risk_group(sample: Sample, groups: RiskGroups, horizons: Sequence[Horizon]) -> Iterator[Statistic]:
    membership = group_of(sample.ranking, groups.cut_points)
    for group in np.unique(membership).tolist():
        members = sample.only(membership == group)
        for position, horizon in enumerate(horizons):
            yield observed_and_predicted(members, horizon, position, groups.subgroup(group))
