"""The points and counts that the report draws."""

from typing import Any

import numpy as np

from medassay.stats.arrays import Floats
from medassay.tasks.classification.calling import calls_in
from medassay.tasks.classification.cumulative import grade_or_higher
from medassay.tasks.classification.sample import Sample
from medassay.tasks.classification.thresholds import Threshold, confusion_cells, has_calls, operating_points

_POINTS_PER_CURVE = 240


def discrimination_figures(sample: Sample, thresholds: list[Threshold] | None) -> dict[str, Any]:
    """Returns plain JSON for the report.

    By class, `roc` and `precision_recall` hold a curve's x and y values, and `outcomes` holds TP, FN, FP and TN. For
    exclusive classes, `confusion` has a row for each true class and a column for each called one.
    """
    figures: dict[str, Any] = {"roc": {}, "precision_recall": {}, "outcomes": {}}
    _add_classes(figures, sample, thresholds)
    if sample.task == "ordinal":
        _add_classes(figures, grade_or_higher(sample), None)
    if sample.exclusive:
        n_classes = len(sample.targets)
        pairs = sample.labels.argmax(axis=1) * n_classes + sample.scores.argmax(axis=1)
        figures["confusion"] = np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes).tolist()
    return figures


def _add_classes(figures: dict[str, Any], sample: Sample, thresholds: list[Threshold] | None) -> None:
    cells = confusion_cells(sample.labels, calls_in(sample, thresholds))
    for target, name in enumerate(sample.targets):
        rows = sample.rows_of(target)
        if has_calls(thresholds, target):
            figures["outcomes"][name] = np.bincount(cells[rows, target], minlength=4).tolist()
        if sample.lacks(target) or sample.why_unranked:
            continue
        _, tp, fp = operating_points(sample.scores[rows, target], sample.labels[rows, target])
        recall, precision, false_positive_rate = tp / tp[-1], tp / (tp + fp), fp / fp[-1]
        figures["roc"][name] = thinned(np.append(0, false_positive_rate), np.append(0, recall))
        # Steps, as average precision counts them: each precision holds over the recall that it adds.
        figures["precision_recall"][name] = thinned(np.append(0, np.repeat(recall, 2)[:-1]), np.repeat(precision, 2))


def thinned(x: Floats, y: Floats) -> list[list[float]]:
    """Points at even distances along the curve, with both ends of every long jump."""
    distance_along = np.append(0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y))))
    next_points = np.searchsorted(distance_along, np.linspace(0, distance_along[-1], _POINTS_PER_CURVE))
    last_point = len(x) - 1
    drawn = np.unique(np.clip([*next_points, *(next_points - 1), last_point], 0, last_point))
    return [np.round(x[drawn], 4).tolist(), np.round(y[drawn], 4).tolist()]
