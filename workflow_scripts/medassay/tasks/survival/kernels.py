"""Compiled loops over cases that are sorted by rising time, with the events first among those of one time.

`weights` says how often each case was drawn, and has the shape (n_cases, n_resamples). The index `b` counts the
resamples.
"""

import numpy as np
from numba import njit

from medassay.stats.arrays import Bools, Floats, Ints, Weights

_MOST_NEWTON_STEPS = 60
_CONVERGED = 1e-6  # the last step, in SDs of the predictor. Newton's method leaves an error of about its square.
_NO_INFORMATION = 1e-9


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def count_pairs(
    ranks: Ints, event_rows: Ints, first_later_rows: Ints, weights: Weights, concordant: Floats, comparable: Floats
) -> None:
    """For each event, counts its pairs with the cases that outlasted it, in a time that grows as n log n.

    The cases enter a Fenwick tree over the ranks of the scores, from the last case back. So at each event, the tree
    holds exactly those that outlasted it, and tells how many of them have a lower score.

    Args:
        ranks: The rank of each case's score among the distinct scores, counted from 1.
        event_rows: The case of each event, rising.
        first_later_rows: For each event, the first case that outlasted it. All further cases did too.
        concordant: Filled with the pairs in which the event has the higher score, plus half of those with tied scores.
            Its shape is (n_events, n_resamples).
        comparable: Filled with all pairs.
    """
    n_cases, n_resamples = weights.shape
    n_ranks = ranks.max()
    tree = np.zeros((n_ranks + 1, n_resamples), dtype=np.int32)
    with_rank = np.zeros((n_ranks + 1, n_resamples), dtype=np.int32)
    entered = np.zeros(n_resamples, dtype=np.int32)
    lower = np.zeros(n_resamples, dtype=np.int32)
    row = n_cases
    for event in range(len(event_rows) - 1, -1, -1):
        while row > first_later_rows[event]:
            row -= 1
            node = ranks[row]
            for b in range(n_resamples):
                entered[b] += weights[row, b]
                with_rank[node, b] += weights[row, b]
            while node <= n_ranks:
                for b in range(n_resamples):
                    tree[node, b] += weights[row, b]
                node += node & -node

        case = event_rows[event]
        rank = ranks[case]
        node = rank - 1
        while node > 0:
            for b in range(n_resamples):
                lower[b] += tree[node, b]
            node -= node & -node
        for b in range(n_resamples):
            concordant[event, b] = weights[case, b] * (lower[b] + 0.5 * with_rank[rank, b])
            comparable[event, b] = weights[case, b] * float(entered[b])
            lower[b] = 0


@njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _cox_derivatives(
    coefficient: float, predictor: Floats, events: Bools, starts_time: Bools, times_drawn: Weights
) -> tuple[float, float]:
    """Returns the score and the information of the partial likelihood in one resample, each per event."""
    score = information = n_events = 0.0
    # The sums of the hazard, and of it times the predictor and its square: over those at risk, and over the events of
    # the present time.
    risk_0 = risk_1 = risk_2 = tied_0 = tied_1 = tied_2 = 0.0
    n_tied = 0
    for row in range(len(predictor) - 1, -1, -1):
        if times_drawn[row]:
            x = predictor[row]
            hazard = times_drawn[row] * np.exp(coefficient * x)
            risk_0, risk_1, risk_2 = risk_0 + hazard, risk_1 + hazard * x, risk_2 + hazard * x * x
            if events[row]:
                tied_0, tied_1, tied_2 = tied_0 + hazard, tied_1 + hazard * x, tied_2 + hazard * x * x
                n_tied += times_drawn[row]
                score += times_drawn[row] * x
        if starts_time[row] and n_tied:
            for n_gone in range(n_tied):
                share_gone = n_gone / n_tied
                total = risk_0 - share_gone * tied_0
                mean = (risk_1 - share_gone * tied_1) / total
                score -= mean
                information += (risk_2 - share_gone * tied_2) / total - mean * mean
            n_events += n_tied
            tied_0 = tied_1 = tied_2 = 0.0
            n_tied = 0
    return score / n_events, information / n_events


@njit(cache=True, nogil=True, error_model="numpy")  # type: ignore[untyped-decorator]
def fit_cox(
    predictor: Floats, events: Bools, starts_time: Bools, weights: Weights, start: float, coefficients: Floats
) -> None:
    """Fits a Cox model with one predictor to each resample, by Newton's method and with Efron's method for ties.

    A case that was drawn twice counts as two cases with tied times.

    Args:
        predictor: Each case's value, standardised.
        starts_time: Whether a case is the first with its time.
        start: The coefficient to start from.
        coefficients: Shape (n_resamples,), filled with the coefficients, and NaN where the likelihood has no maximum.
    """
    for b in range(weights.shape[1]):
        coefficients[b] = np.nan
        coefficient, low, high = start, -np.inf, np.inf  # the maximum lies between `low` and `high`
        for _ in range(_MOST_NEWTON_STEPS):
            score, information = _cox_derivatives(coefficient, predictor, events, starts_time, weights[:, b])
            if not information > _NO_INFORMATION:  # also if it is NaN
                break
            step = score / information
            if abs(step) < _CONVERGED:
                coefficients[b] = coefficient + step
                break
            if step > 0:
                low = coefficient
            else:
                high = coefficient
            # Far from the maximum the likelihood is nearly flat, and a full step would overshoot.
            longest_step = max(1.0, abs(coefficient) / 2)
            coefficient += max(-longest_step, min(longest_step, step))
            if not low < coefficient < high:
                coefficient = (low + high) / 2
