"""How often the pooled interval holds the true average, and the prediction interval a new site's true value.

Patients are simulated at 5 to 25 sites of uneven size, and go through the product's own standard errors and pooling.
An interval must hold the truth at least 93% of the time, unless it carries a warning that says why it may not.
"""

import argparse
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from medassay.analyses.calibration.metrics import OE_RATIO
from medassay.analyses.sites.analysis import log_oe_error
from medassay.analyses.sites.evidence import Site, SiteValue
from medassay.analyses.sites.pooling import SMALL_SITES, UNCERTAIN_SPREAD, pool
from medassay.analyses.sites.scales import PoolingScale
from medassay.analyses.sites.values import with_error
from medassay.stats import delong
from medassay.stats.estimates import MIN_PATIENTS
from medassay.stats.metric import Metric
from medassay.tasks.classification.metrics import AUROC
from medassay.tasks.segmentation.metrics import DICE

TARGET = 0.93
PREVALENCE, TRUE_AUROC, TRUE_DICE = 0.2, 0.85, 0.85
SD_OF_LOG_SIZE = 0.8  # one site in twenty is five times, or a fifth of, the median size


def auroc_at(rng: np.random.Generator, n_patients: int, true_logit: float) -> SiteValue:
    positive = rng.random(n_patients) < PREVALENCE
    n_rarer = int(min(positive.sum(), (~positive).sum()))
    if n_rarer < MIN_PATIENTS:
        return SiteValue("1", AUROC.name, left_out="too few patients")
    scores = rng.normal(size=n_patients) + math.sqrt(2) * ndtri(expit(true_logit)) * positive
    placements = delong.placements(scores, positive)
    auroc = float(placements[positive].mean())
    error = math.sqrt(delong.variance(placements, positive, np.arange(n_patients)))
    value = SiteValue("1", AUROC.name, auroc, n_behind=n_rarer)
    return with_error(value, AUROC, PoolingScale.of(AUROC).error_from_own(auroc, error))


def oe_ratio_at(rng: np.random.Generator, n_patients: int, true_log: float) -> SiteValue:
    risks = rng.beta(2, 2 / PREVALENCE - 2, n_patients)
    positive = rng.random(n_patients) < risks
    ratio = float(positive.sum() / risks.sum() * math.exp(true_log))  # the model's risks are off by that factor
    value = SiteValue("1", OE_RATIO.name, ratio, n_behind=int(positive.sum()))
    return with_error(value, OE_RATIO, log_oe_error(positive, np.arange(n_patients)) if positive.any() else math.nan)


def dice_at(rng: np.random.Generator, n_patients: int, true_logit: float) -> SiteValue:
    """Masks are costly, so a site has a quarter as many. The values have a long tail of poor cases."""
    n_patients, mean = n_patients // 4, expit(true_logit)
    values = rng.beta(8 * mean, 8 * (1 - mean), n_patients)
    value = SiteValue("1", DICE.name, float(values.mean()), n_behind=n_patients)
    bootstrap_error = float(values.std()) / math.sqrt(n_patients)  # what endless resamples of a mean would give
    return with_error(value, DICE, PoolingScale.of(DICE).error_from_own(float(values.mean()), bootstrap_error))


# Each metric's record, its true average on the pooling scale, and the simulation of one site.
METRICS: dict[str, tuple[Metric, float, Callable[[np.random.Generator, int, float], SiteValue]]] = {
    "auroc": (AUROC, float(logit(TRUE_AUROC)), auroc_at),
    "oe_ratio": (OE_RATIO, 0.0, oe_ratio_at),
    "dice": (DICE, float(logit(TRUE_DICE)), dice_at),
}


@dataclass(frozen=True)
class Coverage:
    """Of one interval. `held` is, for each study, the chance that it holds the truth."""

    held: np.ndarray
    is_warned: np.ndarray

    @property
    def overall(self) -> float:
        return float(self.held.mean())

    @property
    def is_adequate(self) -> bool:
        """Where nearly every study is warned of, too few are left to measure the coverage of the rest."""
        return self.overall >= TARGET or self.without_warning >= TARGET or self.is_warned.mean() >= 0.95

    @property
    def without_warning(self) -> float:
        return float(self.held[~self.is_warned].mean()) if not self.is_warned.all() else math.nan

    def describe(self) -> str:
        unwarned = "    -" if math.isnan(self.without_warning) else f"{self.without_warning:5.1%}"
        return f"{self.overall:5.1%} {self.is_warned.mean():4.0%} {unwarned}"


def simulate(name: str, n_sites: int, median_size: int, tau: float, n_studies: int) -> tuple[Coverage, Coverage]:
    """Returns the coverage of the pooled interval and of the prediction interval. `tau` is on the pooling scale."""
    metric, truth, site_value = METRICS[name]
    scale, rng = PoolingScale.of(metric), np.random.default_rng([n_sites, median_size, round(100 * tau)])
    studies = []
    for _ in range(n_studies):
        sizes = np.maximum(20, rng.lognormal(math.log(median_size), SD_OF_LOG_SIZE, n_sites).astype(int))
        true_values = truth + tau * rng.normal(size=n_sites)
        sites = [Site(str(i), [site_value(rng, sizes[i], true_values[i])]) for i in range(n_sites)]
        pooled = pool(("1", name), metric, sites, 0.95)
        if pooled.average is None or pooled.average.new_site is None:
            continue  # fewer than five sites were usable, so nothing is claimed
        low, high = map(scale.forward, pooled.average.interval)
        new_low, new_high = map(scale.forward, pooled.average.new_site)
        # The true values are normal, so the chance that the range holds a new one needs no draw.
        holds_new = (
            ndtr((new_high - truth) / tau) - ndtr((new_low - truth) / tau) if tau else new_low < truth < new_high
        )
        has_small_sites = SMALL_SITES in pooled.notes
        studies.append(
            [low < truth < high, has_small_sites, holds_new, has_small_sites or UNCERTAIN_SPREAD in pooled.notes]
        )
    held, warned, held_new, warned_new = np.array(studies, dtype=float).T
    return Coverage(held, warned > 0), Coverage(held_new, warned_new > 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000, help="the number of studies in each setting")
    parser.add_argument("--metrics", nargs="+", choices=list(METRICS), default=list(METRICS))
    options = parser.parse_args()
    print("For each interval: its coverage, how often it is warned of, and its coverage where it is not.")
    print(f"metric   sites size tau  | {'pooled interval':16} | prediction interval")
    n_missed = 0
    for name, n_sites, size, tau in itertools.product(options.metrics, (5, 10, 25), (100, 250, 600), (0.0, 0.15, 0.4)):
        intervals = simulate(name, n_sites, size, tau, options.studies)
        is_missed = not all(interval.is_adequate for interval in intervals)
        n_missed += is_missed
        columns = " | ".join(interval.describe() for interval in intervals)
        print(f"{name:8} {n_sites:5} {size:4} {tau:4} | {columns}{'  MISSED' if is_missed else ''}", flush=True)
    return int(n_missed > 0)


if __name__ == "__main__":
    raise SystemExit(main())
