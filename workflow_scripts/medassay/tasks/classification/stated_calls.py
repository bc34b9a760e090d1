"""A binary model's calls beside its scores. They show where a score is the confidence of the call, as timm saves it."""

from collections.abc import Iterator

import numpy as np

from medassay.cohort.predictions import Matched
from medassay.formats.tables import Column, name_key
from medassay.notes import Note
from medassay.settings import Assessment, Model
from medassay.stats.arrays import Bools, Floats
from medassay.stats.delong import placements
from medassay.tasks.classification.classes import LabelKeys, Reference

CALL_NAMES = {
    f"{start}{end}"
    for start in ("pred", "preds", "predicted", "prediction", "predictions", "ypred", "yhat", "top1", "top", "model")
    for end in ("", "class", "label", "index", "idx", "classid", "grade")
} - {"model", "top"} | {"call", "decision", "argmax"}
_CALLS_OR_TRUTH = {"class", "classid", "classidx", "classname", "label", "labelid"}
_MAYBE_CALLS = {"index", "idx", "output", *_CALLS_OR_TRUTH}
_FEWEST_ROWS = 6
_AGREEMENT = 0.75  # as the AUROC of the scores for the calls; a threshold for each site would still reach this


def as_positive_scores(
    part: Matched, score: Column, values: Floats, reference: Reference, model: Model, settings: Assessment
) -> tuple[Floats, list[Note]]:
    """Returns the scores of the positive class, and a warning if they had to be derived from a column of calls.

    Args:
        score: The file's one column of scores.
        values: Its numbers for the matched rows, as one column.
    """
    scores = values[:, 0]
    if len(scores) < _FEWEST_ROWS:
        return values, []
    for column, called in _columns_of_calls(part, score, reference, settings):
        fits_one_threshold = called.any() and scores[called].min() >= scores[~called].max()
        if model.scores == "probability" and scores.min() >= 0.5 and not fits_one_threshold:
            _require_confidence_of_calls(part, score, column, scores, called)
            warning = Note(
                "CONFIDENCE_CONVERTED",
                "In {file}, {score!r} is the probability of whichever class {calls!r} predicts. It was converted to "
                "the probability of the positive class.",
                file=part.table.file_name,
                score=score.name,
                calls=column.name,
            )
            return np.where(called, scores, 1 - scores)[:, None], [warning]
        if name_key(column.name) in CALL_NAMES and called.any() and _agreement(scores, called) < _AGREEMENT:
            cause = f"the predicted classes in {column.name!r} and the scores in {score.name!r} contradict each other"
            remedy = (
                "Save the score of the positive class, not that of the predicted class, or remove the column of "
                "predicted classes."
            )
            raise part.table.refuse(cause, remedy, code="CONFLICTING_VALUES")
    return values, []


def _columns_of_calls(
    part: Matched, score: Column, reference: Reference, settings: Assessment
) -> Iterator[tuple[Column, Bools]]:
    """Yields each column that holds calls, some of them negative, with whether each row is called positive."""
    for column in part.table.columns:
        is_named_as_calls = name_key(column.name) in CALL_NAMES
        if column is score or not (is_named_as_calls or name_key(column.name) in _MAYBE_CALLS):
            continue
        called = _calls_in(column, part, reference, settings)
        if called is None or called.all():
            continue
        if not is_named_as_calls and (called == np.isin(part.cases, reference.positives[0])).all():
            continue  # the true labels, carried along
        yield column, called


def _require_confidence_of_calls(part: Matched, score: Column, calls: Column, scores: Floats, called: Bools) -> None:
    """Refuses scores of 0.5 or more that could be anything but the confidence of these calls."""
    if not called.any():
        cause = f"every prediction in {calls.name!r} is negative, yet every score in {score.name!r} is 0.5 or more"
        remedy = (
            "Save the probability of the positive class. If the scores already are that, remove the column of "
            "predicted classes."
        )
    elif name_key(calls.name) in _CALLS_OR_TRUTH:
        # Taking slightly outdated labels for calls would feed the truth into the scores.
        cause = (
            f"every score in {score.name!r} is 0.5 or more, and {calls.name!r} differs from the labels in the cases "
            "table"
        )
        remedy = (
            "If that column holds the predicted classes, and the score is the probability of the predicted class, "
            "rename it `prediction`. If it holds true labels, remove it."
        )
    elif _agreement(scores, called) >= _AGREEMENT:
        cause = (
            f"{score.name!r} could be the probability of the positive class, or of the class that {calls.name!r} "
            "predicts"
        )
        remedy = "Save the probability of the positive class, and remove the column of predicted classes."
    else:
        return
    raise part.table.refuse(cause, remedy, code="AMBIGUOUS_COLUMN")


def _agreement(scores: Floats, called: Bools) -> float:
    """Returns the AUROC of the scores for the calls."""
    return float(placements(scores, called)[called].mean())


def _calls_in(column: Column, part: Matched, reference: Reference, settings: Assessment) -> Bools | None:
    """Tells whether each row is called positive, or returns None if the column holds anything but the two classes."""
    keys = LabelKeys(settings)
    is_positive = {str(index): name == reference.targets[0] for index, name in enumerate(reference.order or ())}
    is_positive |= {keys(reference.negative or "0"): False, keys(reference.targets[0]): True}
    cells = column.cells_at(part.rows)
    meanings = {cell: is_positive.get(keys(cell)) for cell in set(cells)}
    if None in meanings.values() and set(map(keys, meanings)) <= {"0", "1"}:
        meanings = {cell: keys(cell) == "1" for cell in meanings}  # as for a score, 1 stands for the positive class
    return None if None in meanings.values() else np.array([meanings[cell] for cell in cells], dtype=bool)
