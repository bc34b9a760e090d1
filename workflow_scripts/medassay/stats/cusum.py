"""Cumulative sum (CUSUM) charts: the steps that a case adds, the chart's path, and how long it runs to a signal."""

import numpy as np

from medassay.stats.arrays import Floats, Ints
from medassay.stats.special import ndtri

_FIRST_WINDOW = 256  # cases that are looked at in one go


def cusum(steps: Floats) -> Floats:
    """Returns S = max(0, S + step) after each step, from S = 0 (Page 1954).

    That recursion equals the running total less its lowest value so far, which needs no loop.
    """
    totals = np.cumsum(steps)
    path: Floats = totals - np.minimum(np.minimum.accumulate(totals), 0)
    return path


def risk_steps(outcomes: Floats, risks: Floats | float, odds_ratio: float) -> Floats:
    """Returns each outcome's log-likelihood ratio, y ln R - ln(1 - p + R p) (Steiner et al. 2000).

    It is positive where the outcome y is more likely if the odds are R times those of the predicted risk p.
    """
    steps: Floats = outcomes * np.log(odds_ratio) - np.log1p((odds_ratio - 1) * risks)
    return steps


def with_odds_multiplied(risks: Floats, odds_ratio: float) -> Floats:
    multiplied: Floats = odds_ratio * risks / (1 + (odds_ratio - 1) * risks)
    return multiplied


def normal_scores(values: Floats, reference: Floats) -> Floats:
    """Returns each value's place among the sorted `reference` values, as a quantile of the normal distribution.

    The place is (the number below + half the number equal + 0.5) / (n + 1).
    """
    twice_the_rank = np.searchsorted(reference, values, "left") + np.searchsorted(reference, values, "right")
    scores: Floats = ndtri((twice_the_rank + 1) / (2 * len(reference) + 2))
    return scores


def run_lengths(steps: Floats, limit: float) -> Ints:
    """Returns the number of steps up to each signal of a chart that starts again from 0 after every signal."""
    lengths = []
    start, window = 0, _FIRST_WINDOW
    while start < len(steps):
        above = np.flatnonzero(cusum(steps[start : start + window]) > limit)
        if len(above):
            lengths.append(int(above[0]) + 1)
            start, window = start + lengths[-1], _FIRST_WINDOW
        elif start + window >= len(steps):
            break
        else:
            window *= 4
    return np.array(lengths, dtype=np.intp)
