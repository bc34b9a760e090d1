"""Two models' means over the same cases and structures.

A model's own mean counts a structure that the reference lacks only where that model invents it, so two such means may
rest on different cases. Here inventing a structure costs the candidate, and ceasing to invent one earns it nothing.
"""

from dataclasses import replace

import numpy as np

from medassay.tasks.base import Evaluation
from medassay.tasks.pairing import Side
from medassay.tasks.segmentation.measure import EMPTY_COUNTS, measure
from medassay.tasks.segmentation.scores import VALUES

_PERFECT = np.array([float(name in ("dice", "iou", "nsd")) for name in VALUES])


def on_the_same_cases(baseline: Side, candidate: Side) -> tuple[Side, Side]:
    structures = {**baseline.run.about["structures"], **candidate.run.about["structures"]}
    old, new = (_with_structures(own.run, structures) for own in (baseline, candidate))
    matched = {}
    for split, scored in old.scored.items():
        values = np.where(np.isnan(scored.values[..., :1]), _PERFECT, scored.values)
        matched[split] = replace(scored, values=np.where(np.isnan(new.scored[split].values), np.nan, values))
    if old is baseline.run and new is candidate.run and _scores_the_same(old, new):
        return baseline, candidate
    return _measured(baseline, old, replace(old, scored=matched)), _measured(candidate, new, new)


def _scores_the_same(old: Evaluation, new: Evaluation) -> bool:
    return all(
        np.array_equal(np.isnan(own.values), np.isnan(new.scored[split].values)) for split, own in old.scored.items()
    )


def _with_structures(run: Evaluation, structures: dict[str, list[int]]) -> Evaluation:
    if list(structures) == list(run.about["structures"]):
        return run
    columns, scored = [list(structures).index(name) for name in run.about["structures"]], {}
    for split, own in run.scored.items():
        values = np.full((len(own.cases), len(structures), len(VALUES)), np.nan)
        values[:, columns] = own.values
        scored[split] = replace(own, values=values)
    return replace(run, scored=scored, about={**run.about, "structures": structures})


def _measured(side: Side, whole: Evaluation, compared: Evaluation) -> Side:
    compared = replace(compared, is_aside=True, replicates={})
    again = Side.of(whole, [row for row in measure(compared).estimates if row.metric not in EMPTY_COUNTS], {})
    return Side(whole, {**side.estimates, **again.estimates}, {**side.replicates, **(compared.replicates or {})})
