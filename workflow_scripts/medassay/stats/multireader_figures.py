"""One reader's figure of merit, such as an AUROC or a sensitivity, with its leave-one-patient-out jackknife.

Each function takes only the cases that the reader read. The patients are numbered once for the whole study, so the
covariance of any two figures follows from the patients whom they share, and a design need not be fully crossed.
"""

import math
from dataclasses import dataclass

import numpy as np

from medassay.stats.arrays import Bools, Floats, Ints, ratio
from medassay.stats.shares import Share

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
    weights = np.ones(np.count_nonzero(is_positive))
    return weighted_area(
        scores[is_positive], weights, patients[is_positive], scores[~is_positive], patients[~is_positive], n_patients
    )


def weighted_area(
    positive_scores: Floats,
    positive_weights: Floats,
    positive_patients: Ints,
    negative_scores: Floats,
    negative_patients: Ints,
    n_patients: int,
) -> Figure:
    """Returns the weighted share of the pairs of a positive and a negative in which the positive scores higher.

    This is the wAFROC area where the positives are lesions, whose weights add up to 1 in each case, and the negatives
    are the highest false marks of the cases without a lesion. What was not marked scores minus infinity.

    Leaving a patient out takes away the pairs with that patient's positives and those with that patient's negatives.
    The pairs within the patient are among both, so they are added back once. Sorting finds all three sums.
    """
    distinct, ranks = np.unique(np.concatenate([positive_scores, negative_scores]), return_inverse=True)
    positive_ranks, negative_ranks = ranks[: len(positive_scores)], ranks[len(positive_scores) :]
    weight_at_rank = np.bincount(positive_ranks, positive_weights, len(distinct))
    negatives_at_rank = np.bincount(negative_ranks, minlength=len(distinct))
    wins = positive_weights * (negatives_at_rank.cumsum() - negatives_at_rank / 2)[positive_ranks]
    losses = (weight_at_rank[::-1].cumsum()[::-1] - weight_at_rank / 2)[negative_ranks]

    # These keys sort by patient and then by score, so that a search counts a patient's own lower negatives.
    negative_keys = np.sort(negative_patients * len(distinct) + negative_ranks)
    first_keys = positive_patients * len(distinct)
    start = np.searchsorted(negative_keys, first_keys)
    below = np.searchsorted(negative_keys, first_keys + positive_ranks, side="left")
    below_or_tied = np.searchsorted(negative_keys, first_keys + positive_ranks, side="right")
    own_wins = positive_weights * ((below + below_or_tied) / 2 - start)

    weight = np.bincount(positive_patients, positive_weights, n_patients)
    n_negatives = np.bincount(negative_patients, minlength=n_patients)
    wins_with_patient = np.bincount(positive_patients, wins - own_wins, n_patients) + np.bincount(
        negative_patients, losses, n_patients
    )
    value = float(ratio(wins.sum(), weight.sum() * n_negatives.sum()).clip(0, 1))
    left_out = ratio(wins.sum() - wins_with_patient, (weight.sum() - weight) * (n_negatives.sum() - n_negatives))
    sides = {"positive": int(np.count_nonzero(weight)), "negative": int(np.count_nonzero(n_negatives))}
    return _figure(value, left_out, (weight > 0) | (n_negatives > 0), sides)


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
