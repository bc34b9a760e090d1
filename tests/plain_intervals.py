"""The interval, slowly: a root finder in place of the closed forms."""

import numpy as np
from scipy import optimize, stats

SHAPES = {"share": (lambda m: m * (1 - m), 1), "amount": (lambda m: m, 1e9), "difference": (lambda m: 1, 1e9)}


def plain_interval(point, resampled, left_out, scale, level=0.95):
    low, high = np.nanpercentile(resampled, [50 - 50 * level, 50 + 50 * level])
    influence = np.array(left_out) - np.mean(left_out)
    quantile = stats.t.ppf(0.5 + level / 2, 2 * np.sum(influence**2) ** 2 / np.sum(influence**4))
    shape, top = SHAPES[scale]

    def excess(m):
        return (m - point) ** 2 - quantile**2 * np.nanvar(resampled) * shape(m) / shape(point)

    bottom = -top if scale == "difference" else 0
    start, end = (optimize.brentq(excess, point, bound, xtol=1e-14, maxiter=500) for bound in (bottom, top))
    return min(low, start), max(high, end)
