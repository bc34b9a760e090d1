"""The metrics of interactive segmentation: each one's record, and its formula for a table of runs.

To add a metric, write its record and its formula here, and pair them in `FORMULAS`, or in `FORMULAS_AT_A_TARGET` if it
depends on the target. Final masks get the metrics of segmentation.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from medassay.phrases import count
from medassay.stats.arrays import Bools, Floats
from medassay.stats.metric import Metric
from medassay.tasks.segmentation.metrics import DICE, IOU

OVERLAPS = {DICE.name: DICE, IOU.name: IOU}  # what a curve can show

_SLACK = 1e-12  # for a Dice that was converted from an IoU


@dataclass(frozen=True)
class Curves:
    """All that a formula can use. A curve has a row for each run, and a column for each interaction in the budget.

    Attributes:
        n_interactions: How many interactions each run made, within the budget.
        dice: The Dice after each interaction. A run that stopped early keeps its last value.
        iou: Likewise, the IoU.
        overlap: Whichever of those two the targets are values of.
    """

    n_interactions: Floats
    dice: Floats
    iou: Floats
    overlap: Floats

    @property
    def budget(self) -> int:
        return int(self.overlap.shape[1])

    def is_at_least(self, target: float) -> Bools:
        return self.overlap >= target - _SLACK


INTERACTIONS = Metric(
    name="interactions",
    label="Interactions made",
    description="The number of interactions (such as clicks) made per object, up to the maximum allowed.",
    better="lower",
    lowest=0,
    interval_scale="other",
    rounding="coarse",
)
INITIAL_DICE = DICE.like(
    "initial_dice", "Initial Dice", "The Dice overlap with the reference standard after the first interaction."
)
FINAL_DICE = DICE.like(
    "final_dice", "Final Dice", "The Dice overlap with the reference standard after the last interaction."
)
PEAK_DICE = DICE.like(
    "peak_dice", "Peak Dice", "The highest Dice overlap with the reference standard after any interaction."
)
INITIAL_IOU = IOU.like(
    "initial_iou", "Initial IoU", "The intersection over union with the reference standard after the first interaction."
)
FINAL_IOU = IOU.like(
    "final_iou", "Final IoU", "The intersection over union with the reference standard after the last interaction."
)
PEAK_IOU = IOU.like(
    "peak_iou", "Peak IoU", "The highest intersection over union with the reference standard after any interaction."
)

FORMULAS: dict[Metric, Callable[[Curves], Floats]] = {
    INTERACTIONS: lambda curves: curves.n_interactions,
    INITIAL_DICE: lambda curves: curves.dice[:, 0],
    FINAL_DICE: lambda curves: curves.dice[:, -1],
    PEAK_DICE: lambda curves: curves.dice.max(axis=1),
    INITIAL_IOU: lambda curves: curves.iou[:, 0],
    FINAL_IOU: lambda curves: curves.iou[:, -1],
    PEAK_IOU: lambda curves: curves.iou.max(axis=1),
}

NOC = Metric(
    name="noc",
    label="Interactions needed",
    description="The number of clicks (NoC) is the mean number of interactions needed to reach the target overlap "
    "with the reference standard, with a failure counted as the maximum allowed. The target is part of the name, as "
    "in `noc@0.9`.",
    better="lower",
    lowest=1,
    unit="interactions",
    rounding="coarse",
    failure_is="the budget of interactions",
)


def number_of_clicks(curves: Curves, target: float) -> Floats:
    """NoC@T is the first interaction, counted from 1, after which the overlap is at least T.

    A run that never gets there counts as the budget (Sofiiuk et al. 2022).
    """
    is_reached = curves.is_at_least(target)
    return np.where(is_reached.any(axis=1), is_reached.argmax(axis=1) + 1.0, curves.budget)


REACHED = Metric(
    name="reached",
    label="Success rate",
    description="The proportion of objects that reach the target overlap with the reference standard within the "
    "allowed number of interactions. The target is part of the name, as in `reached@0.9`.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
)


def reached(curves: Curves, target: float) -> Floats:
    """This is 1 for a run whose overlap is at least the target after some interaction, and 0 for any other."""
    return np.asarray(curves.is_at_least(target).any(axis=1), dtype=float)


FORMULAS_AT_A_TARGET: dict[Metric, Callable[[Curves, float], Floats]] = {NOC: number_of_clicks, REACHED: reached}

# This one is summed over a case's objects, in `measure.py`.
SECONDS_PER_CASE = Metric(
    name="seconds_per_case",
    label="Time per case (s)",
    description="The time spent on all the objects of a case, in seconds.",
    better="lower",
    lowest=0,
    rounding="coarse",
)


def at_target(metric: Metric, target: float) -> Metric:
    """Returns the record of a metric at one target, such as `noc@0.9`."""
    return metric.at(f"{target:g}", f"for {target:g} overlap" if metric == NOC else f"at {target:g} overlap")


def after_interaction(overlap: Metric, interaction: int) -> Metric:
    """Returns the record of one point of a curve, such as `dice@3`. Interaction 0 is the state before any."""
    return overlap.at(str(interaction), f"after {count(interaction, 'interaction')}")


def run_metrics(targets: Sequence[float]) -> list[Metric]:
    """Returns the metrics that each run has a value of, in the order of `run_values`."""
    return [*FORMULAS, *(at_target(metric, target) for target in targets for metric in FORMULAS_AT_A_TARGET)]


def run_values(curves: Curves, targets: Sequence[float]) -> dict[Metric, Floats]:
    """Returns each run's value of each metric."""
    values = {metric: formula(curves) for metric, formula in FORMULAS.items()}
    for target in targets:
        for metric, formula in FORMULAS_AT_A_TARGET.items():
            values[at_target(metric, target)] = formula(curves, target)
    return values
