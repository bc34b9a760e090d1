"""The rows of a classifier's `per_case.csv`."""

from collections.abc import Iterator, Sequence

import numpy as np

from medassay.evaluation.task import Evaluation
from medassay.progress import Progress
from medassay.tasks.classification.aggregation import one_hot
from medassay.tasks.classification.classes import Reference
from medassay.tasks.classification.grades import at_least_targets, cut, cut_points_of

_CASES_AT_ONCE = 200


def case_rows(run: Evaluation, split: str) -> Iterator[tuple[int, str, Sequence[object]]]:
    """Yields each case's label and score for each target. A label that is ignored is empty.

    With `scores: grade`, a grade's score is 1 if it is the predicted one, and the number is that of each `>=` target.
    """
    reference, scored, n_cases = Reference(**run.cohort.reference), run.scored[split], len(run.cohort.case_ids)
    targets, scores = reference.targets, scored.values
    labels, known = reference.labels(n_cases)[scored.cases], reference.known(n_cases)
    if run.model.scores == "grade":
        predicted = cut(scores[:, 0], cut_points_of(run.model, run.settings, targets))
        labels = np.hstack([labels, labels.argmax(axis=1)[:, None] >= np.arange(1, len(targets))])
        scores = np.hstack([one_hot(predicted, len(targets)), scores[:, 1:]])
        targets = [*targets, *at_least_targets(targets)]
    cells = labels.astype("uint8")
    if known is not None:
        cells = np.where(known[scored.cases], cells.astype(object), "")
    with Progress("writing cases", len(scored.cases)) as progress:
        for start in range(0, len(scored.cases), _CASES_AT_ONCE):
            block = slice(start, start + _CASES_AT_ONCE)
            cases = scored.cases[block]
            values = zip(cells[block].ravel().tolist(), scores[block].ravel().tolist(), strict=True)
            yield from zip(np.repeat(cases, len(targets)).tolist(), targets * len(cases), values, strict=True)
            progress.advance(len(cases))
