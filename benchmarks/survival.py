"""2,000 resamples of Harrell's C on 10,000 patients, against loops over lifelines and scikit-survival.

Each peer's loop would take minutes, so it is timed on a few resamples and scaled up. Times are CPU seconds of this
process, after compiling. Exits 1 if medassay is under 100 times as fast as the faster peer, if it gives another value
for any of those resamples, or if its time grows much faster than n log n.
"""

import argparse
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from lifelines.utils import concordance_index
from sksurv.metrics import concordance_index_censored

from harness import Targets, use_two_cores
from medassay.settings import Bootstrap
from medassay.stats import bootstrap
from medassay.stats.arrays import Floats, Ints
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.outcomes import Outcomes
from medassay.tasks.survival.sample import Sample
from medassay.tasks.survival.statistics import performance

N_PATIENTS, LEAST_RATIO = 10_000, 100
SIZES = (2_500, 10_000, 40_000, 160_000)
# From the smallest size to the largest, n log n grows as n^1.1 and a count of all pairs as n^2. The rest of this
# allowance is for the processor's caches, which the larger sizes outgrow.
LARGEST_EXPONENT = 1.35
SETTINGS = Bootstrap(resamples=2000)


def simulate(n_patients: int) -> Sample:
    """About half of the patients have the event. Times are whole days, so that many are tied."""
    rng = np.random.default_rng(0)
    hazard = 0.15 * np.exp(0.8 * rng.normal(size=n_patients))
    event, last_contact = rng.exponential(1 / hazard), rng.uniform(1, 10, n_patients)
    outcomes = Outcomes(np.ceil(365 * np.minimum(event, last_contact)), event <= last_contact)
    risks = -np.expm1(-5 * hazard)[:, None]
    return Sample(outcomes, risks, True, np.arange(n_patients), np.ones(n_patients, dtype=np.intp))


def cpu_seconds(work: Callable[[], Any]) -> tuple[float, Any]:
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def ours(sample: Sample, horizons: tuple[Horizon, ...] = ()) -> Floats:
    """Sorts, draws the resamples and the jackknife, and forms the intervals. Returns Harrell's C in each resample."""
    statistics, n_patients = [performance(sample, horizons)], len(sample.patients)
    replicates = bootstrap.resample(statistics, n_patients, SETTINGS)
    bootstrap.intervals(statistics, replicates, n_patients, SETTINGS)
    harrell_c: Floats = replicates[0][0]
    return harrell_c


def by_lifelines(sample: Sample, rows: Ints) -> float:
    return float(concordance_index(sample.outcomes.times[rows], -sample.ranking[rows], sample.outcomes.events[rows]))


def by_scikit_survival(sample: Sample, rows: Ints) -> float:
    outcomes = sample.outcomes.at(rows)
    return float(concordance_index_censored(outcomes.events, outcomes.times, sample.ranking[rows], tied_tol=0)[0])


def against_peers(targets: Targets, n_timed: int) -> None:
    sample = simulate(N_PATIENTS)
    seconds, our_values = cpu_seconds(partial(ours, sample))
    print(f"medassay: {seconds:.2f} s for {SETTINGS.resamples:,} resamples of {N_PATIENTS:,} patients")
    weights = next(bootstrap.draw_weights(N_PATIENTS, SETTINGS, block=n_timed))
    resamples = [np.repeat(np.arange(N_PATIENTS), times_drawn) for times_drawn in weights.T]
    for name, peer in (("lifelines", by_lifelines), ("scikit-survival", by_scikit_survival)):
        timings = [cpu_seconds(partial(peer, sample, rows)) for rows in resamples]
        scaled = SETTINGS.resamples * float(np.median([own for own, _ in timings]))
        gap = np.abs(our_values[:n_timed] - [value for _, value in timings]).max()
        targets.check(
            f"{name}: {scaled:,.0f} s, scaled up from {n_timed} resamples; medassay is {scaled / seconds:,.0f} times "
            f"as fast, and the values differ by at most {gap:.1e}",
            scaled / seconds >= LEAST_RATIO and gap < 1e-12,
        )
    seconds, _ = cpu_seconds(partial(ours, sample, (Horizon(5 * 365),)))
    print(f"medassay: {seconds:.2f} s for every metric at one horizon, with a Cox fit in each resample")


def growth(targets: Targets) -> None:
    print("\n| Patients | Seconds | Nanoseconds per resample and n log2 n |\n|---|---|---|")
    seconds = []
    for size in SIZES:
        seconds.append(cpu_seconds(partial(ours, simulate(size)))[0])
        print(
            f"| {size:,} | {seconds[-1]:.2f} | {1e9 * seconds[-1] / SETTINGS.resamples / size / math.log2(size):.2f} |"
        )
    exponent = np.polyfit(np.log(SIZES), np.log(seconds), 1)[0]
    targets.check(f"\nThe time grows as n^{exponent:.2f}", exponent <= LARGEST_EXPONENT)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-resamples", type=int, default=10, help="how many resamples each peer is timed on")
    options, targets = parser.parse_args(), Targets()
    use_two_cores()
    ours(simulate(200), (Horizon(365),))  # compiles
    against_peers(targets, options.peer_resamples)
    growth(targets)
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
