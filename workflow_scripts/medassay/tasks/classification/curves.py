"""The points and counts that the report draws."""

from typing import Any

import numpy as np

from medassay.stats.arrays import Floats
from medassay.tasks.classification.metrics import confusion_cells
from medassay.tasks.classification.sample import Sample
from medassay.tasks.classification.thresholds import Threshold, calls, operating_points

_POINTS_A_CURVE = 240


def discrimination_figures(sample: Sample, thresholds: list[Threshold] | None) -> dict[str, Any]:
    cells = confusion_cells(sample.labels, calls(sample, thresholds))
    figures: dict[str, Any] = {"roc": {}, "precision_recall": {}, "outcomes": {}}
    for target, name in enumerate(sample.targets):
        if thresholds is None or thresholds[target].value is not None:
            figures["outcomes"][name] = np.bincount(cells[:, target], minlength=4).tolist()
        if not sample.lacks(target):
            _, true, false = operating_points(sample.scores[:, target], sample.labels[:, target])
            recall, precision = true / true[-1], true / (true + false)
            figures["roc"][name] = _thinned(np.append(0, false / false[-1]), np.append(0, recall))
            # Steps, as average precision counts them: each precision holds over the recall that it adds.
            figures["precision_recall"][name] = _thinned(
                np.append(0, np.repeat(recall, 2)[:-1]), np.repeat(precision, 2)
            )
    if sample.exclusive:
        n_classes = len(sample.targets)
        pairs = sample.labels.argmax(axis=1) * n_classes + sample.scores.argmax(axis=1)
        figures["confusion"] = np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes).tolist()
    return figures


def _thinned(x: Floats, y: Floats) -> list[list[float]]:
    """Points at even distances along the curve, with both ends of every long jump."""
    travelled = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    after = np.searchsorted(travelled, np.linspace(0, travelled[-1], _POINTS_A_CURVE))
    kept = np.unique(np.clip([*after, *(after - 1), len(x) - 1], 0, len(x) - 1))
    return [np.round(x[kept], 4).tolist(), np.round(y[kept], 4).tolist()]
