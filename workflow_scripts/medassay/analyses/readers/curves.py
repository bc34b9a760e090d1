"""The ROC curves and operating points that the report draws, on the cases that the readers read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from medassay.analyses.readers.merits import Outputs
from medassay.analyses.readers.study import Ratings
from medassay.stats.arrays import Floats
from medassay.tasks.classification.curves import thinned
from medassay.tasks.classification.thresholds import operating_points


def curves_of(ratings: Ratings, truth: Floats, readers: Sequence[int], models: dict[str, Outputs]) -> dict[str, Any]:
    """Returns, by target, each model's curve and point, and each arm's curves, one for each reader who gave scores.

    The readers' points are their sensitivity and specificity, which the rows of the results already hold.
    """
    if ratings.kind not in ("score", "call", "category"):
        return {}
    curves = {}
    for position, target in enumerate(ratings.levels if ratings.kind == "category" else ratings.targets):
        labels = (truth[:, 0] == position).astype(float) if ratings.kind == "category" else truth[:, position]
        of_models = {
            name: {"curve": _curve(own.scores[:, position], labels), "point": _point(own.calls[:, position], labels)}
            for name, own in models.items()
        }
        of_arms = {}
        if ratings.kind == "score" and ratings.n_distinct > 2:
            for arm, values in zip(ratings.panel.arms, ratings.values[..., position], strict=True):
                of_arms[arm] = list(filter(None, (_curve(values[reader], labels) for reader in readers)))
        curves[target] = {"models": of_models, "arms": of_arms}
    return curves


def _curve(scores: Floats, labels: Floats) -> list[list[float]] | None:
    is_counted = ~np.isnan(scores) & ~np.isnan(labels)
    if len(np.unique(labels[is_counted])) < 2:
        return None
    _, true_positives, false_positives = operating_points(scores[is_counted], labels[is_counted] == 1)
    return thinned(
        np.append(0, false_positives / false_positives[-1]), np.append(0, true_positives / true_positives[-1])
    )


def _point(calls: Floats, labels: Floats) -> list[float] | None:
    sides = [calls[~np.isnan(calls) & (labels == label)] for label in (0, 1)]
    return [float(side.mean()) for side in sides] if all(map(len, sides)) else None
