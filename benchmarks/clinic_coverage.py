"""How often the 95% intervals hold the truth or carry a warning, in hard settings drawn at random from `clinics.py`.

The methods were chosen on the settings of the seeds 0 and 1, so report those of another. The truth is each metric's
value in a study of 100,000 patients. Exits 1 if a metric misses the truth without a warning in over 7% of the studies
of some setting, beyond what chance explains.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy.stats import binom

from clinic_tasks import LEVEL, TASKS, Analysis
from clinics import Cases, Clinic, draw_clinic
from interval_coverage import LEAST_COVERAGE, weights_for
from medassay.settings import Bootstrap
from medassay.stats.bootstrap import everyone_once
from medassay.stats.estimates import Estimate, to_estimate
from medassay.stats.intervals import Spread, value_of

POPULATION = 100_000
_TWO_STANDARD_ERRORS = 0.023  # the chance of lying that far above a rate

Tally = Counter[tuple[str, str]]  # by metric, and by what is counted


def truths(task: str, clinic: Clinic, n_patients: int = POPULATION) -> dict[str, float]:
    analysis = TASKS[task](Cases(clinic, n_patients, np.random.default_rng(0)))
    found = {measure.metric: value.estimate or 0.0 for measure, value in analysis.fits}
    for statistic in analysis.statistics:
        values = statistic.compute(everyone_once(n_patients))[:, 0].tolist()
        found |= {measure.metric: value for measure, value in zip(statistic.measures, values, strict=True)}
    return found | analysis.truths


def estimates(analysis: Analysis, n_patients: int, resamples: int) -> Iterator[Estimate]:
    weights = weights_for(n_patients, Bootstrap(resamples))
    for statistic in analysis.statistics:
        for measure, row in zip(statistic.measures, statistic.compute(weights), strict=True):
            yield to_estimate("", "", measure, value_of(measure, Spread(float(row[0]), row[1:], resamples), LEVEL))
    for measure, value in analysis.fits:
        yield to_estimate("", "", measure, value)


def simulate(task: str, clinic: Clinic, seed: int, n_studies: int, resamples: int) -> Tally:
    tally, truth = Tally(), truths(task, clinic)
    for study in range(n_studies):
        cases = Cases(clinic, clinic.n_patients, np.random.default_rng([seed, study + 1]))
        for row in estimates(TASKS[task](cases), clinic.n_patients, resamples):
            # A mean that leaves out an absent class says so, and is of another quantity than the truth.
            if row.ci_low is None or row.ci_high is None or row.has_note("CLASSES_LEFT_OUT"):
                continue
            holds, is_warned = row.ci_low - 1e-9 <= truth[row.metric] <= row.ci_high + 1e-9, bool(row.why_narrow)
            counted = {"given": True, "holds": holds, "warned": is_warned, "silent": not holds and not is_warned}
            tally.update((_name(row.metric), outcome) for outcome, is_so in counted.items() if is_so)
    return tally


def _name(metric: str) -> str:
    """The net benefit is taken at each setting's prevalence, and has one row for them all."""
    return "net_benefit" if metric.startswith("net_benefit@") else metric


def _falls_short(tally: Tally, metric: str) -> bool:
    """Whether its misses without a warning lie more than two standard errors above the limit."""
    chance = binom.sf(tally[metric, "silent"] - 1, tally[metric, "given"], 1 - LEAST_COVERAGE)
    return bool(chance < _TWO_STANDARD_ERRORS)


def print_rows(task: str, clinics: Sequence[Clinic], tallies: Sequence[Tally]) -> list[str]:
    """Prints a row for each metric, and returns a line for each setting in which one falls short."""
    total, shortfalls = sum(tallies, Tally()), []
    for metric in dict.fromkeys(metric for metric, _ in total):
        n_unwarned = total[metric, "given"] - total[metric, "warned"]
        unwarned = f"{100 - 100 * total[metric, 'silent'] / n_unwarned:.1f}" if n_unwarned else ""
        warned = 100 * total[metric, "warned"] / total[metric, "given"]
        worst = max(
            tally[metric, "silent"] / tally[metric, "given"] for tally in tallies if tally[metric, "given"] > 50
        )
        print(f"| {task} | {metric} | {unwarned} | {warned:.0f} | {100 - 100 * worst:.1f} |", flush=True)
        for clinic, tally in zip(clinics, tallies, strict=True):
            if tally[metric, "given"] and _falls_short(tally, metric):
                missed = tally[metric, "silent"] / tally[metric, "given"]
                shortfalls.append(f"{metric} of {task} misses without a warning in {missed:.1%} of {clinic}")
    return shortfalls


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), help=" or ".join(TASKS))
    parser.add_argument("--seed", type=int, default=2, help="of the settings")
    parser.add_argument("--settings", type=int, default=20)
    parser.add_argument("--studies", type=int, default=200, help="for each setting")
    parser.add_argument("--resamples", type=int, default=500)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    clinics = [draw_clinic(rng) for _ in range(options.settings)]
    seeds = rng.integers(2**32, size=len(clinics)).tolist()

    print("| Task | Metric | Coverage without a warning | Warned | Covered or warned, in the worst setting |")
    print("|---|---|---:|---:|---:|")
    shortfalls = []
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        for task in options.tasks:
            work = partial(simulate, task, n_studies=options.studies, resamples=options.resamples)
            shortfalls += print_rows(task, clinics, list(pool.map(work, clinics, seeds)))
    for shortfall in shortfalls:
        print(f"MISSED: {shortfall}")
    return int(bool(shortfalls))


if __name__ == "__main__":
    sys.exit(main())
