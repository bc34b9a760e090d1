"""Whether two models are, for some purpose, the same model."""

import numpy as np

from medassay.evaluation.pairing import Side
from medassay.stats.arrays import Floats, Ints


def give_the_same_results(baseline: Side, candidate: Side, split: str) -> bool:
    """Whether both have the same values for every case of the split, and turn them into calls in the same way."""
    old_model, new_model = baseline.run.model, candidate.run.model
    if old_model.threshold != new_model.threshold or old_model.scores != new_model.scores:
        return False
    if old_model.options.get("cut_points") != new_model.options.get("cut_points"):
        return False
    old, new = baseline.run.scored[split], candidate.run.scored[split]
    tables = [(old, new), *zip(old.items.values(), new.items.values(), strict=False)]
    return all(np.array_equal(first.values, second.values, equal_nan=True) for first, second in tables)


def rank_alike(baseline: Side, candidate: Side, split: str) -> bool:
    """Whether both have an AUROC and put the cases in one order, as a model does before and after recalibration."""
    if not any(row.metric == "auroc" for row in candidate.estimates.values()):
        return False
    old, new = baseline.run.scored[split].values, candidate.run.scored[split].values
    return all(np.array_equal(_ranks(first), _ranks(second)) for first, second in zip(old.T, new.T, strict=True))


def _ranks(scores: Floats) -> Ints:
    return np.unique(scores, return_inverse=True)[1]
