"""Exact binomial intervals, and Holm's correction."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv


def binomial_interval(successes: int, trials: int, level: float) -> tuple[float, float]:
    """Clopper and Pearson's."""
    low = betaincinv(successes, trials - successes + 1, (1 - level) / 2) if successes else 0.0
    high = betaincinv(successes + 1, trials - successes, (1 + level) / 2) if successes < trials else 1.0
    return float(low), float(high)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(0, 1)
    return list(map(float, adjusted))
