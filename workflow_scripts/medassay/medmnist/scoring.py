"""AUC and ACC by MedMNIST's rules: the raw columns, the last one for a binary task, a strict threshold, and argmax."""

from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medassay.errors import Problem
from medassay.medmnist.public import MedMNISTError
from medassay.medmnist.registry import BINARY, MULTILABEL, TASKS
from medassay.stats.arrays import Bools


class Metrics(NamedTuple):
    AUC: float
    ACC: float


def getAUC(y_true: ArrayLike, y_score: ArrayLike, task: str) -> float:
    """The mean, over the score columns, of the area under the ROC curve. Raises where one is undefined."""
    from sklearn.metrics import (
        roc_auc_score,
    )  # the function that MedMNIST calls, so that a name rounds as it does there

    truth, scores = against_the_rest(y_true, y_score, task)
    if one_sided := np.flatnonzero(truth.all(axis=0) | ~truth.any(axis=0)).tolist():
        which = "" if task == BINARY else f" of class {', '.join(map(str, one_sided))}"
        raise _refuse("y_true", f"the AUC{which} is undefined", "It needs both positive and negative labels.")
    areas = [float(roc_auc_score(own, column)) for own, column in zip(truth.T, scores.T, strict=True)]
    return _mean(areas)


def getACC(y_true: ArrayLike, y_score: ArrayLike, task: str, threshold: float = 0.5) -> float:
    """The share of right calls: `score > threshold`, averaged over the labels, or else the class with the top score."""
    right = right_calls(*against_the_rest(y_true, y_score, task), task, threshold)
    return _mean(right.mean(axis=0).tolist())


def right_calls(truth: Bools, scores: NDArray[Any], task: str, threshold: float = 0.5) -> Bools:
    if task in (BINARY, MULTILABEL):
        right: Bools = (scores > threshold) == truth
        return right
    return np.take_along_axis(truth, scores.argmax(axis=1)[:, None], axis=1)


def against_the_rest(y_true: ArrayLike, y_score: ArrayLike, task: str) -> tuple[Bools, NDArray[Any]]:
    """The truth and the scores as two matrices of one shape. Nothing is broadcast."""
    if task not in TASKS:
        raise _refuse("task", f"{task!r} is not a MedMNIST task", f"Use one of {', '.join(map(repr, TASKS))}.")
    labels, scores = as_matrix(y_true, "y_true"), as_matrix(y_score, "y_score")
    if len(labels) != len(scores):
        raise _refuse("y_score", f"it has {len(scores):,} rows for {len(labels):,} labels", "Give a row an image.")
    n_columns = scores.shape[1]
    fits = {BINARY: n_columns <= 2, MULTILABEL: n_columns == labels.shape[1]}.get(task, n_columns > 1)
    if not fits or (task != MULTILABEL and labels.shape[1] != 1):
        cause = f"the shape {scores.shape} does not suit labels of shape {labels.shape} in a {task} task"
        raise _refuse("y_score", cause, "Give scores, not classes: a column a class, or one column for a binary task.")
    n_values = 2 if task in (BINARY, MULTILABEL) else n_columns
    if not np.isin(labels, np.arange(n_values)).all():
        cause = f"not every label is a whole number from 0 to {n_values - 1}"
        raise _refuse("y_true", cause, "Check the labels, and that y_score has a column for every class.")
    if task in (BINARY, MULTILABEL):
        return labels == 1, scores[:, -1:] if task == BINARY else scores
    return labels == np.arange(n_columns), scores


def as_matrix(values: ArrayLike, name: str) -> NDArray[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf" or not array.ndim or not array.size or sum(n > 1 for n in array.shape[1:]) > 1:
        raise _refuse(name, f"{array.shape} of {array.dtype} is no matrix of numbers", "Give a row an image.")
    matrix = array.reshape(len(array), -1)
    if bad := np.flatnonzero(~np.isfinite(matrix).all(axis=1)).tolist():
        raise _refuse(name, f"{len(bad):,} rows are not finite, the first being row {bad[0]}", "Give each a number.")
    return matrix


def _mean(values: list[float]) -> float:
    """Added one by one as in MedMNIST. From Python 3.12 `sum` compensates, which can move a rounded name."""
    return reduce(add, values) / len(values)


def _refuse(argument: str, cause: str, remedy: str) -> MedMNISTError:
    return MedMNISTError(Problem(argument, "", cause, remedy))
