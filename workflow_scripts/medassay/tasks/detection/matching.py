"""Assigns marks to the lesions that they hit, which gives each lesion a rating and each mark an outcome."""

import numpy as np

from medassay.grouping import grouped
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.tasks.detection.geometry import Hits
from medassay.tasks.detection.marks import Marks
from medassay.tasks.detection.protocols import Protocol

OUTCOMES = ("hit", "false mark", "repeat", "ignored", "over the limit")
HIT, FALSE, REPEAT, IGNORED, OVER_THE_LIMIT = range(len(OUTCOMES))

_TIE_BREAK = 1e-12  # far less than the difference between two overlaps that are not equal


def within_limit(marks: Marks, protocol: Protocol) -> Bools:
    """Returns whether each mark is among those that the protocol counts.

    COCO keeps the top 100 of a case and class. LUNA16 keeps a case's marks that score strictly above its 101st.

    Args:
        marks: Sorted by case, class and falling score.
        protocol: Its `most_marks` is the limit.
    """
    is_kept = np.ones(len(marks), dtype=bool)
    limit = protocol.most_marks
    if limit is None:
        return is_kept
    groups = marks.cases
    if protocol.name == "coco":
        n_classes = marks.classes.max(initial=0) + 1
        groups = marks.cases * n_classes + marks.classes
    _, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
    for start, size in zip(starts.tolist(), sizes.tolist(), strict=True):
        if size <= limit:
            continue
        group = slice(start, start + size)
        if protocol.name == "coco":
            is_kept[group] = np.arange(size) < limit
        else:
            scores = marks.values[group]
            is_kept[group] = scores > np.sort(scores)[-limit - 1]
    return is_kept


def pair_by_score(scores: Floats, tie_order: Ints, hits: Hits, *, shares_marks: bool) -> dict[int, int]:
    """Matches greedily: by falling score, each mark takes the closest free lesion that it hits.

    Among marks with the same score, the closest goes first.

    Args:
        scores: Each mark's score.
        tie_order: A number for each lesion. Of two that are equally close, the one with the lower number is taken.
        hits: The pairs that pass the rule.
        shares_marks: Whether one mark may take several lesions.

    Returns:
        The mark of each lesion that has one.
    """
    order = np.lexsort((hits.lesions, tie_order[hits.lesions], hits.marks, -hits.closeness, -scores[hits.marks]))
    mark_of_lesion: dict[int, int] = {}
    used_marks: set[int] = set()
    for mark, lesion in zip(hits.marks[order].tolist(), hits.lesions[order].tolist(), strict=True):
        mark_is_free = shares_marks or mark not in used_marks
        if mark_is_free and lesion not in mark_of_lesion:
            mark_of_lesion[lesion] = mark
            used_marks.add(mark)
    return mark_of_lesion


def pair_by_overlap(cases: Ints, hits: Hits) -> dict[int, int]:
    """Matches one to one as picai_eval does, so that the sum of 1 + overlap over a case's pairs is the largest.

    The scores matter only where two marks fit equally well, and the higher one is then taken.

    Args:
        cases: Each mark's case. The marks of a case are in order of falling score.
        hits: The pairs that pass the rule.

    Returns:
        The mark of each lesion that has one.
    """
    from scipy.optimize import linear_sum_assignment

    mark_of_lesion = {}
    for pairs in grouped((case, pair) for pair, case in enumerate(cases[hits.marks].tolist())).values():
        lesions, rows = np.unique(hits.lesions[pairs], return_inverse=True)
        marks, columns = np.unique(hits.marks[pairs], return_inverse=True)
        gains = np.zeros((len(lesions), len(marks)))
        gains[rows, columns] = 1 + hits.closeness[pairs] - _TIE_BREAK * columns
        for row, column in zip(*linear_sum_assignment(gains, maximize=True), strict=True):
            if gains[row, column]:
                mark_of_lesion[int(lesions[row])] = int(marks[column])
    return mark_of_lesion


def match(
    marks: Marks, lesions: Marks, hits: Hits, protocol: Protocol, *, is_ignored: Bools, is_kept: Bools
) -> tuple[Floats, Ints]:
    """Pairs the marks with the lesions in the protocol's way.

    Args:
        marks: Sorted by case, class and falling score.
        lesions: The reference standard.
        hits: The pairs that pass the rule.
        protocol: How to pair them, and what a further hit on a lesion is.
        is_ignored: Whether each mark lies in a region to ignore. It may then hit a lesion, but is never false.
        is_kept: Whether each mark is within the protocol's limit.

    Returns:
        Each lesion's rating, which is the score of the mark that took it or minus infinity, and each mark's position
        in `OUTCOMES`.
    """
    scores = marks.values
    hits = hits.only(is_kept[hits.marks])
    if protocol.is_picai:
        mark_of_lesion = pair_by_overlap(marks.cases, hits)
    else:
        # Of two lesions with the same IoU, pycocotools takes the one that the file lists later.
        tie_order = -lesions.rows if protocol.name == "coco" else np.zeros_like(lesions.rows)
        mark_of_lesion = pair_by_score(scores, tie_order, hits, shares_marks=protocol.repeats == "shared")

    ratings = np.full(len(lesions), -np.inf)
    ratings[list(mark_of_lesion)] = scores[list(mark_of_lesion.values())]

    # Each outcome overrides those before it.
    outcomes = np.full(len(scores), FALSE)
    outcomes[is_ignored] = IGNORED
    outcomes[~is_kept] = OVER_THE_LIMIT
    if protocol.repeats != "false":
        outcomes[hits.marks] = REPEAT
    outcomes[list(mark_of_lesion.values())] = HIT
    return ratings, outcomes
