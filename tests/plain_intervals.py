"""The interval, slowly: a root finder in place of the closed forms."""

import numpy as np
from scipy import optimize, stats

SHAPES = {"share": (lambda m: m * (1 - m), 1), "amount": (lambda m: m, 1e9), "difference": (lambda m: 1, 1e9)}


def plain_interval(point, resampled, left_out, scale, level=0.95, variance=None):
    low, high = np.nanpercentile(resampled, [50 - 50 * level, 50 + 50 * level])
    influence = np.array(left_out) - np.mean(left_out)
    quantile = stats.t.ppf(0.5 + level / 2, 2 * np.sum(influence**2) ** 2 / np.sum(influence**4))
    shape, top = SHAPES[scale]

    def excess(m):
        return (m - point) ** 2 - quantile**2 * (variance or np.nanvar(resampled)) * shape(m) / shape(point)

    bottom = -top if scale == "difference" else 0
    start, end = (optimize.brentq(excess, point, bound, xtol=1e-14, maxiter=500) for bound in (bottom, top))
    return min(low, start), max(high, end)


def plain_interval_of_an_estimate(point, resampled, left_out, scale, *, uneven=False, failure=None, n_could_fail=None):
    """The 95% interval with the allowances that a single estimate gets and a difference does not."""
    influence = np.mean(left_out) - np.array(left_out)
    error = np.nanstd(resampled)
    if uneven:
        error = np.clip(np.sqrt(np.sum(influence**2)), error, 1.5 * error)
    limits = list(plain_interval(point, resampled, left_out, scale, variance=error**2))
    skewness = stats.skew(influence) / np.sqrt(len(influence))
    quantile = stats.t.ppf(0.975, 2 * np.sum(influence**2) ** 2 / np.sum(influence**4))
    reach = (quantile + abs(skewness) * (2 * stats.norm.ppf(0.975) ** 2 + 1) / 6) * error
    limits.append(np.clip(point + np.sign(skewness) * reach, 0, SHAPES[scale][1]))
    if failure is not None:
        rate = stats.beta.ppf(0.95, 1, n_could_fail)
        limits.append((1 - rate) * point + rate * failure)
    return min(limits), max(limits)


def kish(patient_ids):
    _, sizes = np.unique(patient_ids, return_counts=True)
    return sizes.sum() ** 2 / np.sum(sizes**2)


def could_fail(patient_ids, effective=None):
    """The harmonic mean of the number of patients and Kish's effective number, from each case's patient."""
    return stats.hmean([len(set(patient_ids)), effective or kish(patient_ids)])
