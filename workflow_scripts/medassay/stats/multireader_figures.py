"""One reader's figure of merit, such as an AUROC or a sensitivity, with its leave-one-patient-out jackknife.

Each function takes only the cases that the reader read. The patients are numbered once for the whole study, so the
covariance of any two figures follows from the patients whom they share, and a design need not be fully crossed.
"""

import math
from dataclasses import dataclass

import numpy as np

from medassay.stats.arrays import Bools, Floats, Ints, ratio
from medassay.stats.bootstrap import everyone_once
from medassay.stats.shares import Share
from medassay.stats.wins import Wins

_NEGLIGIBLE = 1e-13  # what rounding leaves of a change of 0 in a value between 0 and 1


@dataclass(frozen=True)
class Figure:
    """A figure of merit, and how it changes as each patient is left out.

    Attributes:
        value: NaN where it is undefined.
        deviations: Shape (n_patients,). For each of the n patients who were read, sqrt((n - 1) / n) times the distance
            of the value without that patient from the mean of such values; 0 for the others. The sum of the products
            of two figures' deviations is their jackknife covariance.
        n_fewest: The patients behind it. Where it has positives and negatives, those on the smaller side.
        reason: Why it has no value, or else why it has no variance. Empty where it has both.
        share: Its counts, where it is a count over a count.
    """

    value: float
    deviations: Floats
    n_fewest: int
    reason: str = ""
    share: Share | None = None

    @property
    def variance(self) -> float:
        return math.nan if self.reason else float(np.square(self.deviations).sum())


def auroc(scores: Floats, is_positive: Bools, patients: Ints, n_patients: int) -> Figure:
    """Returns the empirical area under the ROC curve, in which a tie counts a half.

    Args:
        scores: Shape (n_cases,). A higher score says that the case is more likely positive.
        is_positive: Shape (n_cases,).
        patients: The index of each case's patient, shape (n_cases,).
        n_patients: The number of patients in the study.
    """
    positives, negatives = patients[is_positive], patients[~is_positive]
    wins = Wins(scores[is_positive], positives, np.ones(len(positives)), scores[~is_positive], negatives)
    return area(wins, positives, negatives, n_patients)


def area(wins: Wins, positive_patients: Ints, negative_patients: Ints, n_patients: int) -> Figure:
    """Returns any figure that compares positives with negatives, such as wAFROC, given the patient of each."""
    value = float(wins(everyone_once(n_patients))[0].clip(0, 1))
    has_positive = np.bincount(positive_patients, minlength=n_patients) > 0
    has_negative = np.bincount(negative_patients, minlength=n_patients) > 0
    sides = {"positive": int(has_positive.sum()), "negative": int(has_negative.sum())}
    return _figure(value, wins.without_each(n_patients), has_positive | has_negative, sides)


def sensitivity(calls: Bools, is_positive: Bools, patients: Ints, n_patients: int) -> Figure:
    """Returns the share of the positive cases that were called positive. The arguments are like those of `auroc`."""
    return _share(calls, is_positive, patients, n_patients, "positive")


def specificity(calls: Bools, is_positive: Bools, patients: Ints, n_patients: int) -> Figure:
    """Returns the share of the negative cases that were called negative. The arguments are like those of `auroc`."""
    return _share(~calls, ~is_positive, patients, n_patients, "negative")


def _share(is_right: Bools, is_counted: Bools, patients: Ints, n_patients: int, side: str) -> Figure:
    trials = np.bincount(patients[is_counted], minlength=n_patients)
    successes = np.bincount(patients[is_counted & is_right], minlength=n_patients)
    return _figure(
        float(ratio(successes.sum(), trials.sum())),
        ratio(successes.sum() - successes, trials.sum() - trials),
        np.bincount(patients, minlength=n_patients) > 0,
        {side: int(np.count_nonzero(trials))},
        Share.of(is_right[is_counted], patients[is_counted]),
    )


def _figure(
    value: float, left_out: Floats, was_read: Bools, patients_by_side: dict[str, int], share: Share | None = None
) -> Figure:
    side = min(patients_by_side, key=patients_by_side.__getitem__)
    n_fewest = patients_by_side[side]
    deviations = np.zeros(len(left_out))
    if n_fewest == 0:
        return Figure(math.nan, deviations, 0, f"no {side} case was read")
    if n_fewest == 1:
        return Figure(value, deviations, 1, f"one patient has all the {side} cases that were read")
    values = left_out[was_read]
    if np.ptp(values) > _NEGLIGIBLE:
        deviations[was_read] = (values - values.mean()) * math.sqrt(1 - 1 / len(values))
    return Figure(value, deviations, n_fewest, share=share)
