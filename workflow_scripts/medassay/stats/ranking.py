"""AUROC and average precision under patient weights. Scores are sorted once; each resample is then one sweep."""

import numpy as np
from numpy.typing import NDArray

from medassay.stats import small_sweeps
from medassay.stats.arrays import Bools, Floats, Ints, Weights, ratio

_NUMPY_BUDGET = small_sweeps.NumpyBudget()


class Ranking:
    """Cases in order of falling score, ready to be swept under any patient weights.

    Only a positive's score moves either area. So the cases are cut into one step for each distinct score of a positive,
    and each step into three runs: the negatives above that score, the negatives tied with it, and the positives that
    have it. A last step holds the negatives below every positive.

    Args:
        scores: Shape (n_cases,).
        positive: Whether each case is positive, shape (n_cases,).
        patients: The index of each case's patient, shape (n_cases,).
        classes: The index of each case's true class, shape (n_cases,). Only `balanced_discordance` needs it.
    """

    def __init__(self, scores: Floats, positive: Bools, patients: Ints, *, classes: Ints | None = None) -> None:
        # The order of tied cases matters only to the last bit of `balanced_discordance`, and keeping it is slow.
        negatives, negative_scores = _by_falling_score(scores, ~positive, keep_ties=classes is not None)
        positives, positive_scores = _by_falling_score(scores, positive, keep_ties=classes is not None)
        steps, n_positives = np.unique(positive_scores, return_counts=True)
        positives_above = np.cumsum(n_positives) - n_positives
        negatives_above = np.searchsorted(negative_scores, steps, "left")
        negatives_above_or_tied = np.searchsorted(negative_scores, steps, "right")
        end_of_tied = positives_above + negatives_above_or_tied
        ends = np.column_stack([positives_above + negatives_above, end_of_tied, end_of_tied + n_positives])
        del negative_scores
        order = np.insert(negatives, np.repeat(negatives_above_or_tied, n_positives), positives)

        self._ends = np.vstack([ends, np.full((1, 3), len(scores))]).astype(np.int32)
        self._patients = patients.astype(np.int32, copy=False)[order]
        self._classes = None if classes is None else classes[order].astype(np.int32)

    def areas(self, weights: Weights) -> tuple[Floats, Floats]:
        """Returns AUROC and average precision, each of shape (n_resamples,).

            AUROC = P(a positive scores above a negative) + P(they are tied) / 2
            average precision = sum over the distinct scores of (gain in recall) * precision, with no interpolation

        Both are NaN in a resample that lacks positives or negatives.

        Args:
            weights: Shape (n_patients, n_resamples).
        """
        discordant_pairs, summed_precision, positives, negatives = self._sums_behind_areas(weights, with_precision=True)
        pairs = positives * negatives
        auroc = ratio(pairs - discordant_pairs, pairs)
        average_precision = ratio(summed_precision, np.where(negatives > 0, positives, 0))
        return auroc, average_precision

    def auroc(self, weights: Weights) -> Floats:
        """Returns the first of the `areas`, in less time where there are many positives."""
        discordant_pairs, _, positives, negatives = self._sums_behind_areas(weights, with_precision=False)
        pairs = positives * negatives
        return ratio(pairs - discordant_pairs, pairs)

    def _sums_behind_areas(self, weights: Weights, *, with_precision: bool) -> Floats:
        n_resamples = weights.shape[1]
        sums = np.zeros((4, n_resamples))
        if _NUMPY_BUDGET.spend(len(self._patients), n_resamples):
            small_sweeps.sweep_ranking(self._patients, self._ends, weights, sums)
        else:
            from medassay.stats.sweeps import sweep_ranking

            sweep_ranking(self._patients, self._ends, np.ascontiguousarray(weights), sums, with_precision)
        return sums

    def balanced_discordance(self, weights: Weights, class_totals: Floats) -> Floats:
        """Returns the sum, over the other classes that are present, of 1 - AUROC of the positives against that class.

        The result has the shape (n_resamples,).

        Args:
            weights: Shape (n_patients, n_resamples).
            class_totals: The weighted number of cases of each class, shape (n_classes, n_resamples).
        """
        from medassay.stats.sweeps import sweep_balanced

        discordance = np.zeros(weights.shape[1])
        scale = np.nan_to_num(ratio(1.0, class_totals))
        sweep_balanced(self._patients, self._classes, self._ends, np.ascontiguousarray(weights), scale, discordance)
        return discordance


def _by_falling_score(scores: Floats, among: Bools, *, keep_ties: bool) -> tuple[NDArray[np.int32], Floats]:
    """Returns those cases' positions in that order, and their negated scores, which rise as `searchsorted` needs."""
    cases = np.arange(len(scores), dtype=np.int32)[among]
    negated_scores = scores[among].astype(float, copy=False)
    np.negative(negated_scores, out=negated_scores)  # in place, since a micro average may have many millions
    cases = cases[np.argsort(negated_scores, kind="stable" if keep_ties else None)]
    negated_scores.sort()
    return cases, negated_scores
