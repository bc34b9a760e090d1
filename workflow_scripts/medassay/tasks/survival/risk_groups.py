"""Risk groups. Their cut points are stated in advance or are quantiles of the scores; no outcome enters them."""

from dataclasses import dataclass

import numpy as np

from medassay.evaluation.slices import whole_split
from medassay.evaluation.task import Evaluation
from medassay.evaluation.tuning import tuning_for
from medassay.options.types import as_list
from medassay.stats.arrays import Floats, Ints
from medassay.tasks.survival.options import SurvivalModelOptions, SurvivalOptions
from medassay.tasks.survival.outcomes import Outcomes
from medassay.tasks.survival.sample import Sample

# What `metrics.csv` calls the factor. Many cases tables have a clinical `risk_group` of their own.
FACTOR = "model_risk_group"

_NAMES = (
    ("everyone",),
    ("low", "high"),
    ("low", "medium", "high"),
    ("lowest", "low", "high", "highest"),
    ("lowest", "low", "medium", "high", "highest"),
)


@dataclass(frozen=True)
class RiskGroups:
    """One model's groups.

    Attributes:
        quantiles_of: The split of whose scores the cut points are quantiles. It is empty where they were stated.
    """

    cut_points: list[float]
    quantiles_of: str = ""

    @classmethod
    def of(cls, run: Evaluation, split: str) -> "RiskGroups":
        if stated := as_list(SurvivalModelOptions.of(run.model).cut_points):
            return cls(stated)
        options = SurvivalOptions.of(run.settings)
        tuning = tuning_for(run.cohort, split) if options.risk_groups_from == "tuning" else None
        if tuning:
            split = tuning.split
        scores = Sample.of(run, whole_split(run, split), Outcomes.of(run.cohort)).ranking
        return cls(quantile_cut_points(scores, options.risk_groups), split)

    @property
    def names(self) -> tuple[str, ...]:
        return _NAMES[len(self.cut_points)]

    def subgroup(self, group: int) -> str:
        """Returns what `metrics.csv` calls that group."""
        return f"{FACTOR}={self.names[group]}"


def group_of(scores: Floats, cut_points: list[float]) -> Ints:
    """Returns each score's group, from 0 for the lowest. A score at a cut point is in the higher group."""
    return np.searchsorted(cut_points, scores, "right")


def quantile_cut_points(scores: Floats, n_groups: int) -> list[float]:
    """Returns the cut points that come closest to groups of equal size.

    Equal scores stay together, so a model with few distinct scores may get fewer groups.
    """
    distinct, n_with_score = np.unique(scores, return_counts=True)
    candidates, n_below = distinct[1:], np.cumsum(n_with_score)[:-1]
    if not len(candidates):
        return []
    wanted_below = len(scores) * np.arange(1, n_groups) / n_groups
    return sorted({float(candidates[np.abs(n_below - wanted).argmin()]) for wanted in wanted_below})
