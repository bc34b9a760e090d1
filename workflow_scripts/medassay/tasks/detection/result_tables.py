"""The rows of `per_case.csv`, `lesions.csv` and `marks.csv`, all under the protocol's main rule.

Throughout, `threshold` is the lowest score that counts at the operating point.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from medassay.cohort.cohort import Cohort
from medassay.evaluation.averages import cells
from medassay.evaluation.task import Scored
from medassay.formats.write import csv_text
from medassay.stats.arrays import Floats, Ints
from medassay.tasks.detection.matches import Matched, highest
from medassay.tasks.detection.matching import OUTCOMES
from medassay.tasks.detection.protocols import Protocol

CASE_COLUMNS = ("n_lesions", "n_found", "n_false_marks", "score")
_HEADER = ("case_id", "patient_id", "cohort", "target", "row", "x", "y", "z", "size", "score", "outcome")


class CaseCounts(NamedTuple):
    """Each array has a row for each case and a column for each class.

    Attributes:
        n_lesions: The lesions in the reference.
        n_found: Those of them that are found at the operating point.
        n_false_marks: The false positives at the operating point.
    """

    n_lesions: Ints
    n_found: Ints
    n_false_marks: Ints


def count_by_case(scored: Scored, n_classes: int, threshold: float) -> CaseCounts:
    """Counts the lesions and the false positives of each case and class in `scored`."""
    lesions = Matched.lesions_of(scored)
    false_marks = Matched.marks_of(scored).false_marks()
    shape = (len(scored.cases), n_classes)
    n_cells = len(scored.cases) * n_classes

    def count_in(positions: Ints) -> Ints:
        return np.bincount(positions, minlength=n_cells).reshape(shape)

    lesion_cells = _cells_of(lesions, scored, n_classes)
    false_cells = _cells_of(false_marks, scored, n_classes)
    return CaseCounts(
        n_lesions=count_in(lesion_cells),
        n_found=count_in(lesion_cells[lesions.ratings() >= threshold]),
        n_false_marks=count_in(false_cells[false_marks.values >= threshold]),
    )


def case_scores(scored: Scored, n_classes: int, protocol: Protocol) -> Floats:
    """Returns the score of each case and class in `scored`, or minus infinity where no mark gives it one."""
    marks = Matched.marks_of(scored).rating_a_case(protocol)
    scores = highest(marks.values, _cells_of(marks, scored, n_classes), len(scored.cases) * n_classes)
    return scores.reshape(len(scored.cases), n_classes)


def case_rows(
    scored: Scored, classes: Sequence[str], protocol: Protocol, threshold: float, *, has_scores: bool
) -> Iterator[tuple[int, str, Sequence[object]]]:
    """Yields a case's position in the cohort, a class and the values of `CASE_COLUMNS`, for each case and class."""
    counts = count_by_case(scored, len(classes), threshold)
    scores = _shown_scores(case_scores(scored, len(classes), protocol), has_scores=has_scores)
    tallies = np.stack([counts.n_lesions, counts.n_found, counts.n_false_marks], axis=-1).tolist()
    for row, case in enumerate(scored.cases.tolist()):
        for name, tally, score in zip(classes, tallies[row], cells(scores[row]), strict=True):
            yield case, name, (*tally, score)


def result_files(
    splits: Mapping[str, Scored], cohort: Cohort, classes: Sequence[str], threshold: float, *, has_scores: bool
) -> dict[str, str]:
    """Returns the text of `lesions.csv` and `marks.csv`, by name. They give the outcome of each lesion and mark.

    Args:
        splits: The matches of each split.
        cohort: The source of the case and patient ids.
        classes: The classes' names.
        threshold: The lowest score that counts at the operating point.
        has_scores: Whether the model gave scores. If it did not, the column of scores stays empty.
    """
    lesion_rows: list[Sequence[object]] = []
    mark_rows: list[Sequence[object]] = []
    for split, scored in splits.items():
        lesions = Matched.lesions_of(scored)
        ratings = _shown_scores(lesions.ratings(), has_scores=has_scores)
        outcomes = np.where(lesions.ratings() >= threshold, "found", "missed").tolist()
        lesion_rows += _rows(lesions, ratings, outcomes, split, cohort, classes)

        marks = Matched.marks_of(scored)
        scores = _shown_scores(marks.values, has_scores=has_scores)
        outcomes = [OUTCOMES[int(outcome)] for outcome in marks.outcomes().tolist()]
        for position in np.flatnonzero(scores < threshold).tolist():
            outcomes[position] = "under the threshold"
        mark_rows += _rows(marks, scores, outcomes, split, cohort, classes)
    return {"lesions.csv": csv_text(_HEADER, lesion_rows), "marks.csv": csv_text(_HEADER, mark_rows)}


def _cells_of(matched: Matched, scored: Scored, n_classes: int) -> Ints:
    """Returns the position of each lesion or mark in a flattened table of cases by classes."""
    return np.searchsorted(scored.cases, matched.cases) * n_classes + matched.classes.astype(np.intp)


def _shown_scores(scores: Floats, *, has_scores: bool) -> Floats:
    """Returns NaN, and so an empty cell, in place of each score that the model did not give."""
    if not has_scores:
        return np.full(scores.shape, np.nan)
    return np.where(np.isfinite(scores), scores, np.nan)


def _rows(
    matched: Matched, scores: Floats, outcomes: Sequence[str], split: str, cohort: Cohort, classes: Sequence[str]
) -> Iterator[Sequence[object]]:
    class_numbers = matched.classes.astype(int).tolist()
    file_rows = matched.rows.astype(int).tolist()
    numbers = np.column_stack([matched.centre, matched.diameter, scores]).tolist()
    for position, case in enumerate(matched.cases.tolist()):
        yield (
            cohort.case_ids[case],
            cohort.patient_ids[case],
            split,
            classes[class_numbers[position]],
            file_rows[position] or None,
            *cells(numbers[position]),
            outcomes[position],
        )
