"""The cases on which a value, such as a threshold, is fixed before it is applied to an evaluated split."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from medassay.cohort.cohort import Cohort
from medassay.evaluation.slices import Slice, whole_split
from medassay.evaluation.task import Evaluation
from medassay.stats.labels import split_name

# One value from the whole tuning split, or one for each fold: from its own part of that split, or from the other folds.
Scheme = Literal["once", "own_fold", "other_folds"]


@dataclass(frozen=True)
class Tuning:
    split: str  # the one that is tuned on
    scheme: Scheme


def tuning_for(cohort: Cohort, split: str) -> Tuning | None:
    """Returns how values are tuned for the evaluated `split`, or None where nothing is tuned."""
    folds = cohort.folds
    tune_on = folds.held_out if folds and folds.tunes_on_held_out else cohort.tune_on
    if tune_on is None:
        return None
    if not (folds and split in folds.layouts and tune_on in folds.layouts):
        return Tuning(tune_on, "once")
    if tune_on != split:
        return Tuning(tune_on, "own_fold")
    return Tuning(tune_on, "once" if folds.layouts[split] == "shared" else "other_folds")


def tuning_in_words(cohort: Cohort, split: str) -> str:
    """Returns the cases that the evaluated `split` is tuned on, to stand after "chosen on the"."""
    tuning = tuning_for(cohort, split)
    if tuning is None:
        return "tuning set"
    is_held_out = bool(cohort.folds and cohort.scheme_of(tuning.split))
    if tuning.scheme == "other_folds":
        return "held-out cases of the other folds"
    if tuning.scheme == "own_fold":
        return f"{'held-out cases' if is_held_out else split_name(tuning.split)} of the same fold"
    return "held-out cases of all folds" if is_held_out else split_name(tuning.split)


def tuning_cases_by_fold(run: Evaluation, tuning: Tuning) -> list[Slice]:
    """Returns the cases to tune on for each fold, in the order of the folds. A slice may be empty."""
    folds, whole = run.cohort.folds, whole_split(run, tuning.split)
    assert folds is not None and whole.folds is not None
    parts = []
    for code in range(len(folds.names)):
        in_fold = whole.folds == code
        if tuning.scheme == "own_fold":
            parts.append(whole.only(in_fold))
        else:  # where folds overlap, the other folds hold some of this fold's patients too
            parts.append(whole.only(~np.isin(whole.patients, whole.patients[in_fold])))
    return parts
