"""How often the monitoring charts give a false alarm, and how soon they see a change.

Each limit is set by the product from one simulated baseline. The chart then runs on new patients from the population
that the baseline came from, which the product never sees.

Exits 1 if false alarms come clearly sooner than `run_length` states.
"""

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from harness import Targets
from medassay.analyses.monitoring.limits import HORIZON, FixedChart, fix_chart, reference_of, steps_of
from medassay.analyses.monitoring.options import Monitoring
from medassay.analyses.monitoring.series import (
    FEWER_EVENTS,
    HIGHER_BIAS,
    LARGER_ERROR,
    MORE_EVENTS,
    WRONG_CALLS,
    Series,
)
from medassay.stats.arrays import Floats, Ints
from medassay.stats.cusum import cusum, run_lengths

SHORTEST_SHARE = 0.75  # of the stated run length
SEPARATION = 1.2  # between the classes' scores, in standard deviations; an AUROC of 0.80
WITHIN_PATIENT = 0.7  # the correlation between two cases of one patient
N_LIMITS = 8  # for a chart of errors

Rng = np.random.Generator


def patients_and_noise(rng: Rng, n_patients: int, cases_each: int) -> tuple[Ints, Floats]:
    patients = np.repeat(np.arange(n_patients), cases_each)
    shared, own = rng.normal(size=n_patients)[patients], rng.normal(size=len(patients))
    return patients, math.sqrt(WITHIN_PATIENT) * shared + math.sqrt(1 - WITHIN_PATIENT) * own


@dataclass(frozen=True)
class RiskSetting:
    """A calibrated classifier. All the cases of one patient have the same label."""

    chart: str
    prevalence: float
    n_patients: int
    cases_each: int
    run_length: int

    def draw(self, rng: Rng, n_patients: int, odds_ratio: float = 1) -> Series:
        patients, noise = patients_and_noise(rng, n_patients, self.cases_each)
        labels = (rng.random(n_patients) < expit(logit(self.prevalence) + math.log(odds_ratio)))[patients]
        risks = expit(logit(self.prevalence) + SEPARATION * (noise + SEPARATION * (labels - 0.5)))
        return Series(self.chart, "1", np.arange(len(patients)), patients, labels.astype(float), risks)


@dataclass(frozen=True)
class ErrorSetting:
    """`values` turns standard normal noise into the values before (False) or after (True) the `change`."""

    name: str
    change: str
    chart: str
    values: Callable[[Floats, bool], Floats]
    n_patients: int
    cases_each: int = 1

    def draw(self, rng: Rng, n_patients: int, *, changed: bool = False) -> Series:
        patients, noise = patients_and_noise(rng, n_patients, self.cases_each)
        return Series(self.chart, "all", np.arange(len(patients)), patients, self.values(noise, changed))


RISKS = [
    RiskSetting(MORE_EVENTS, 0.06, 1800, 1, 370),
    RiskSetting(MORE_EVENTS, 0.06, 1800, 1, 10_000),
    RiskSetting(FEWER_EVENTS, 0.06, 1800, 1, 10_000),
    RiskSetting(MORE_EVENTS, 0.3, 500, 1, 10_000),
    RiskSetting(FEWER_EVENTS, 0.3, 500, 1, 10_000),
    RiskSetting(MORE_EVENTS, 0.3, 50, 1, 10_000),
    RiskSetting(MORE_EVENTS, 0.3, 500, 3, 10_000),
    RiskSetting(FEWER_EVENTS, 0.3, 500, 3, 10_000),
    RiskSetting(MORE_EVENTS, 0.3, 500, 1, 100_000),
]
ABSOLUTE = ErrorSetting("absolute error", "SD doubles", LARGER_ERROR, lambda z, changed: np.abs(z) * (1 + changed), 200)
BIAS = ErrorSetting("bias", "1 SD", HIGHER_BIAS, lambda z, changed: z + changed, 200)
DICE = ErrorSetting("1 - Dice", "0.88 to 0.80", LARGER_ERROR, lambda z, changed: expit(-2 + 0.6 * (z + changed)), 100)
CALLS = ErrorSetting(
    "wrong calls", "10% to 18%", WRONG_CALLS, lambda z, changed: np.where(z > 1.2816 - 0.373 * changed, 1.0, 0.0), 500
)
ERRORS = [
    ABSOLUTE,
    replace(ABSOLUTE, n_patients=30),
    BIAS,
    replace(BIAS, n_patients=30),
    replace(BIAS, n_patients=60, cases_each=4),
    DICE,
    CALLS,
]


def options_for(run_length: int) -> Monitoring:
    return Monitoring(start="2024-01-01", run_length=run_length)


def lengths_on(series: Series, chart: FixedChart, options: Monitoring) -> Ints:
    return run_lengths(steps_of(series, np.array(chart.reference), options), chart.limit)


def try_risks(setting: RiskSetting, rng: Rng, *, n_baselines: int, n_signals: int) -> tuple[float, float, float]:
    """Returns the mean limit, the run length over all the baselines, and the delay after the odds have changed."""
    options, limits, quiet, delays = options_for(setting.run_length), [], [], []
    n_patients = min(2_000_000, n_signals * setting.run_length // n_baselines) // setting.cases_each
    n_draws = max(1, n_signals * setting.run_length // n_baselines // 2_000_000)
    for seed in range(n_baselines):
        chart = fix_chart(setting.draw(rng, setting.n_patients), options, seed)
        limits.append(chart.limit)
        quiet += [len(lengths_on(setting.draw(rng, n_patients), chart, options)) for _ in range(n_draws)]
        changed = setting.draw(rng, 50_000, odds_ratio=2 if setting.chart == MORE_EVENTS else 0.5)
        delays += lengths_on(changed, chart, options).tolist()
    return float(np.mean(limits)), n_patients * setting.cases_each / float(np.mean(quiet)), float(np.mean(delays))


def try_errors(
    setting: ErrorSetting, rng: Rng, *, run_length: int, n_studies: int, n_limits: int = N_LIMITS
) -> tuple[float, float, float, float]:
    """Returns the mean limit, the shares of studies with a false alarm by 1,000 and 10,000 cases, and the median delay.

    Every study has a baseline of its own. A limit takes a second to set and hardly depends on the baseline's values,
    since they are ranked, so studies share a few limits. That of wrong calls is set for each number of them.
    """
    options, charts, limits, alarms, delays = options_for(run_length), {}, [], [], []
    for study in range(n_studies):
        baseline = setting.draw(rng, setting.n_patients)
        key = int(baseline.values.sum()) if baseline.kind == "calls" else study % n_limits
        if key not in charts:
            charts[key] = fix_chart(baseline, options, key)
        chart = replace(charts[key], reference=reference_of(baseline, baseline.values).tolist())
        limits.append(chart.limit)
        later = setting.draw(rng, 10 * HORIZON // setting.cases_each)
        is_above = cusum(steps_of(later, np.array(chart.reference), options)) > chart.limit
        alarms.append((is_above[:HORIZON].any(), is_above.any()))
        changed = setting.draw(rng, 2000, changed=True)
        is_above = cusum(steps_of(changed, np.array(chart.reference), options)) > chart.limit
        delays.append(float(is_above.argmax() + 1) if is_above.any() else math.inf)
    early, late = np.mean(alarms, axis=0)
    return float(np.mean(limits)), float(early), float(late), float(np.median(delays))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000, help="for each chart of errors")
    parser.add_argument("--signals", type=int, default=800, help="false alarms to wait for, for each chart of risks")
    arguments, rng, targets = parser.parse_args(), np.random.default_rng(0), Targets()

    print("| Chart | Prevalence | Baseline: patients x cases | Stated | Limit | Achieved | Delay |")
    for risks in RISKS:
        limit, achieved, delay = try_risks(risks, rng, n_baselines=4, n_signals=arguments.signals)
        targets.check(
            f"| {risks.chart} | {risks.prevalence:.0%} | {risks.n_patients:,} x {risks.cases_each} | "
            f"{risks.run_length:,} | {limit:.2f} | {achieved:,.0f} | {delay:,.0f} |",
            achieved >= SHORTEST_SHARE * risks.run_length,
        )

    print("\nA run length of 10,000 means a false alarm in 9.5% of studies by 1,000 cases, and in 63% by 10,000.")
    print("| Values | Baseline: patients x cases | Limit | By 1,000 | By 10,000 | Change | Median delay |")
    for errors in ERRORS:
        limit, early, late, delay = try_errors(errors, rng, run_length=10_000, n_studies=arguments.studies)
        targets.check(
            f"| {errors.name} | {errors.n_patients} x {errors.cases_each} | {limit:.2f} | {early:.1%} | {late:.0%} | "
            f"{errors.change} | {delay:,.0f} |",
            early <= -math.expm1(-HORIZON / (SHORTEST_SHARE * 10_000)),
        )
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
