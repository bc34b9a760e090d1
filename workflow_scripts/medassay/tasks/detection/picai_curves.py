"""The points of the two curves whose areas make the PI-CAI score."""

import numpy as np

from medassay.evaluation.task import Scored
from medassay.stats.arrays import Floats, Ints
from medassay.tasks.detection.matches import Matched
from medassay.tasks.detection.protocols import Protocol
from medassay.tasks.detection.result_tables import case_scores

Points = list[list[float]]  # each is x and y


def picai_curves(scored: Scored, protocol: Protocol) -> dict[str, Points]:
    """Returns the `roc` curve of a split's cases and the `precision_recall` curve of its lesions, where they exist."""
    lesions = Matched.lesions_of(scored)
    scores = case_scores(scored, 1, protocol)[:, 0]
    has_lesion = np.isin(scored.cases, lesions.cases)
    return {
        "roc": _roc(scores[has_lesion], scores[~has_lesion]),
        "precision_recall": _precision_recall(lesions.ratings(), Matched.marks_of(scored).false_marks().values),
    }


def _roc(positives: Floats, negatives: Floats) -> Points:
    if not len(positives) or not len(negatives):
        return []
    thresholds = np.unique([*positives, *negatives, np.inf])[::-1]
    rates = [_n_reaching(scores, thresholds) / len(scores) for scores in (negatives, positives)]
    points: Points = np.column_stack(rates).tolist()
    return points


def _precision_recall(ratings: Floats, false_scores: Floats) -> Points:
    """Returns steps, so that the area under them is the AP. They end at the highest recall that is reached."""
    thresholds = np.unique(ratings[np.isfinite(ratings)])[::-1]
    n_detected = _n_reaching(ratings, thresholds)
    precisions = n_detected / (n_detected + _n_reaching(false_scores, thresholds))
    points = []
    last_recall = 0.0
    for n_lesions, precision in zip(n_detected.tolist(), precisions.tolist(), strict=True):
        recall = n_lesions / len(ratings)
        points += [[last_recall, precision], [recall, precision]]
        last_recall = recall
    return points


def _n_reaching(scores: Floats, thresholds: Floats) -> Ints:
    return len(scores) - np.searchsorted(np.sort(scores), thresholds, "left")
