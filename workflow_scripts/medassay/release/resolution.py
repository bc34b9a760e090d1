"""How small a loss the test set could have shown. A bootstrap cannot resample a miss that it never saw."""

import numpy as np

from medassay.release.differences import Difference
from medassay.stats.arrays import Floats, Ints
from medassay.tasks.base import Task
from medassay.tasks.pairing import Side
from medassay.tasks.slices import slices, whole_split

_OF_POSITIVES = ("sensitivity", "pointing_game")
_OF_EVERYONE = ("accuracy", "brier", "ece", "kappa", "medmnist_acc")


def patients_behind(task: Task, baseline: Side, candidate: Side, row: Difference) -> int:
    """The patients who could have told the two apart; 0 where they are one model, as far as this metric can tell."""
    own = candidate.estimates.get(row.key)
    if own is None or _are_equal(baseline, candidate, row):
        return 0
    metric, n_patients = row.metric.partition("@")[0], own.n_patients
    part = next((one for one in slices(candidate.run, row.cohort) if one.subgroup == row.subgroup), None)
    events = task.events(candidate.run, part) if part and metric not in _OF_EVERYONE else {}

    def fewest(positive: Ints, negative: Ints | None) -> int:
        n_positive = len(np.unique(positive))
        n_negative = n_patients - n_positive if negative is None else len(np.unique(negative))
        if metric == "specificity":
            return n_negative
        return n_positive if negative is None or metric in _OF_POSITIVES else min(n_positive, n_negative)

    classes = [events[row.target]] if row.target in events else events.values()
    # A mean over classes feels a patient of its rarest class the most.
    sizes = [size for pair in classes if (size := fewest(*pair))]
    return min(n_patients, len(sizes) * min(sizes)) if sizes else n_patients


def _are_equal(baseline: Side, candidate: Side, row: Difference) -> bool:
    first, second = (whole_split(own.run, row.cohort).scored for own in (baseline, candidate))
    if row.metric in ("auroc", "auprc") and row.target != "micro" and first.values.size:
        # A recalibrated model ranks as it did.
        return all(map(_rank_alike, *(own.values.reshape(len(own.cases), -1).T for own in (first, second))))
    pairs = [(first, second), *zip(first.items.values(), second.items.values(), strict=False)]
    same_calls = baseline.run.model.threshold == candidate.run.model.threshold
    return same_calls and all(np.array_equal(one.values, other.values, equal_nan=True) for one, other in pairs)


def _rank_alike(first: Floats, second: Floats) -> bool:
    return np.array_equal(np.unique(first, return_inverse=True)[1], np.unique(second, return_inverse=True)[1])
