"""How often the 95% intervals of regression hold the truth, in simulated studies. Prints Markdown tables.

Every latent value is standard normal, and shares half its variance with the same patient's other cases. The errors are
either normal, or skewed and growing with the value. The truth comes from plain formulas on two million cases.

Exits 1 if coverage is under 93%, by more than the simulation's own error, where most intervals carry no warning.
"""

import argparse
import itertools
import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import stats

from interval_coverage import LEAST_COVERAGE, weights_for
from medassay.evaluation.slices import Slice
from medassay.evaluation.task import Scored
from medassay.settings import Bootstrap
from medassay.stats.agreement import Pairs
from medassay.stats.arrays import Floats
from medassay.stats.distance_spread import DistanceSpread
from medassay.stats.estimates import MAY_BE_NARROW, to_estimate
from medassay.stats.intervals import Spread, value_of
from medassay.tasks.regression.measure import statistics
from medassay.tasks.regression.options import RegressionOptions


class Setting(NamedTuple):
    n_patients: int
    is_skewed: bool
    many_cases: bool


SETTINGS = [Setting(*values) for values in itertools.product((30, 100, 300), (False, True), (False, True))]
NAMES = {
    "mae": "MAE",
    "rmse": "RMSE",
    "bias": "Bias",
    "loa_lower": "Lower limit",
    "loa_upper": "Upper limit",
    "ccc": "CCC",
    "icc": "ICC",
    "r2": "R²",
    "pearson": "Pearson",
    "spearman": "Spearman",
    "calibration_slope": "Slope",
    "proportional_bias": "Proportional bias",
    "error_trend": "Trend",
    "within@5": "Within",
    "distance": "Change in bias",  # in its distance from 0, against a baseline with no bias, which is the hardest case
}
OPTIONS = RegressionOptions(tolerance=5)
MEAN_CASES = 2.5  # of a patient who may have many; their number is geometric

Tally = Counter[tuple[str, str]]  # by metric, and by what is counted


def draw(latent: Callable[[], Floats], *, is_skewed: bool) -> tuple[Floats, Floats, Floats]:
    """Returns the reference values, a model's predictions, and those of a baseline without bias."""
    value, noise = latent(), latent()
    reference = 50 + 10 * value
    if is_skewed:
        noise = np.exp(0.25 * value) * np.expm1(0.35 * noise) / 0.35
    return reference, 51 + 8.5 * value + 4 * noise, reference + 4 * latent()


@cache
def truths(is_skewed: bool) -> dict[str, float]:
    rng = np.random.default_rng(0)
    reference, predicted, _ = draw(lambda: rng.standard_normal(2_000_000), is_skewed=is_skewed)
    difference, level = predicted - reference, (predicted + reference) / 2
    bias, covariance = difference.mean(), np.cov(reference, predicted)[0, 1]
    concordance = 2 * covariance / (reference.var() + predicted.var() + bias**2)
    return {
        "mae": np.abs(difference).mean(),
        "rmse": np.sqrt(np.mean(difference**2)),
        "bias": bias,
        "loa_lower": bias - 1.96 * difference.std(),
        "loa_upper": bias + 1.96 * difference.std(),
        "ccc": concordance,
        "icc": concordance,  # the two differ only in a finite sample
        "r2": 1 - np.mean(difference**2) / reference.var(),
        "pearson": np.corrcoef(reference, predicted)[0, 1],
        "spearman": stats.spearmanr(reference, predicted).statistic,
        "calibration_slope": covariance / predicted.var(),
        "proportional_bias": np.cov(difference, level)[0, 1] / level.var(),
        "error_trend": np.corrcoef(np.abs(difference - bias), level)[0, 1],
        "within@5": np.mean(np.abs(difference) <= 5),
        "distance": abs(bias),
    }


def intervals(setting: Setting, seed: int, resampling: Bootstrap) -> Iterator[tuple[str, float, float, bool]]:
    """Yields each metric's name, the ends of its interval in one study, and whether that carries a warning."""
    n = setting.n_patients
    rng = np.random.default_rng([seed, *setting])
    patients = np.repeat(np.arange(n), rng.geometric(1 / MEAN_CASES, n) if setting.many_cases else 1)

    def latent() -> Floats:
        values: Floats = (rng.standard_normal(n)[patients] + rng.standard_normal(len(patients))) / np.sqrt(2)
        return values

    def spread_of(values: Floats) -> Spread:
        return Spread(float(values[0]), values[1:], resampling.resamples)

    reference, predicted, baseline = draw(latent, is_skewed=setting.is_skewed)
    part = Slice("test", "all", Scored(np.arange(len(patients)), np.column_stack([reference, predicted])), patients, n)
    weights, spreads = weights_for(n, resampling), {}
    for statistic in statistics(part, OPTIONS):
        for measure, values in zip(statistic.measures, statistic.compute(weights), strict=True):
            spreads[measure.metric] = spread_of(values)
            row = to_estimate("", "", measure, value_of(measure, spreads[measure.metric], resampling.level))
            assert row.ci_low is not None
            assert row.ci_high is not None
            yield row.metric, row.ci_low, row.ci_high, row.has_note(MAY_BE_NARROW.code)
    baseline_bias = spread_of(Pairs(reference, baseline, patients, n)(weights).bias())
    change = DistanceSpread.between(spreads["bias"], baseline_bias).interval(resampling.level, "difference")
    assert change
    yield "distance", *change, False


def simulate(setting: Setting, truth: dict[str, float], n_studies: int, resamples: int) -> Tally:
    tally = Tally()
    for seed in range(n_studies):
        for name, low, high, is_warned in intervals(setting, seed, Bootstrap(resamples)):
            tally[name, "holds"] += bool(low <= truth[name] <= high)
            tally[name, "warned"] += is_warned
    return tally


def print_table(tallies: dict[Setting, Tally], n_studies: int) -> None:
    print("The interval holds the truth, in % († most of them carry a warning)\n")
    print(f"| Patients | Errors | Cases | {' | '.join(NAMES.values())} |")
    print("|---:" * (3 + len(NAMES)) + "|")
    for setting, tally in tallies.items():
        cells = [str(setting.n_patients), "skewed" if setting.is_skewed else "normal"]
        cells.append("many" if setting.many_cases else "one")
        for name in NAMES:
            mark = "†" if 2 * tally[name, "warned"] > n_studies else ""
            cells.append(f"{100 * tally[name, 'holds'] / n_studies:.1f}{mark}")
        print(f"| {' | '.join(cells)} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="for each setting")
    parser.add_argument("--resamples", type=int, default=Bootstrap.resamples)
    arguments = parser.parse_args()
    n_studies = arguments.studies
    with ProcessPoolExecutor(min(len(SETTINGS), os.cpu_count() or 1)) as pool:
        work = partial(simulate, n_studies=n_studies, resamples=arguments.resamples)
        results = list(pool.map(work, SETTINGS, [truths(setting.is_skewed) for setting in SETTINGS]))
    print_table(dict(zip(SETTINGS, results, strict=True)), n_studies)

    unwarned = [tally[name, "holds"] for tally in results for name in NAMES if 2 * tally[name, "warned"] <= n_studies]
    lowest, error = min(unwarned) / n_studies, math.sqrt(LEAST_COVERAGE * (1 - LEAST_COVERAGE) / n_studies)
    print(f"\nWithout a warning, the lowest coverage is {lowest:.1%}. Its standard error is about {error:.1%}.")
    return int(lowest < LEAST_COVERAGE - 2 * error)


if __name__ == "__main__":
    sys.exit(main())
