"""How often the 95% intervals of time-to-event metrics hold the truth, in simulated studies. Prints Markdown tables.

The truth of each metric that is corrected for censoring comes from a million patients whom nobody censored, so a bias
in that correction lowers the coverage too. Exits 1 if coverage is under 93% in a setting where most intervals carry no
warning, by more than the simulation's own error.
"""

import argparse
import itertools
import math
import sys
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.metrics import roc_auc_score

from medassay.settings import Bootstrap
from medassay.stats import bootstrap
from medassay.stats.arrays import Floats, Weights
from medassay.stats.estimates import MAY_BE_NARROW, Estimate, to_estimate
from medassay.stats.intervals import Spread, value_of
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.outcomes import Outcomes
from medassay.tasks.survival.sample import Sample
from medassay.tasks.survival.statistics import performance

HORIZON = Horizon(5)
NAMES = {
    "c_index": "Harrell's C",
    "uno_c@5": "Uno's C",
    "auroc@5": "AUROC",
    "brier@5": "Brier",
    "scaled_brier@5": "Scaled Brier",
    "oe_ratio@5": "O/E",
    "calibration_slope@5": "Slope",
    "observed_risk@5": "Observed risk",
    "difference": "Difference in C",
}
LEAST_COVERAGE = 0.93
POPULATION = 1_000_000

Tally = Counter[tuple[str, str]]  # by metric, and by what is counted


class Setting(NamedTuple):
    n_patients: int
    hazard: float  # per year, of a typical patient
    many_cases: bool  # a patient has one to five slides, each with a score of its own


SETTINGS = [Setting(*values) for values in itertools.product((60, 250, 1000), (0.12, 0.025), (False, True))]


class Study:
    """Two models read each patient's prognosis with noise. Follow-up ends at random between 1 and 10 years."""

    def __init__(self, setting: Setting, seed: int) -> None:
        rng, n = np.random.default_rng([seed, setting.n_patients]), setting.n_patients
        self.patients = np.repeat(np.arange(n), rng.integers(1, 6, n) if setting.many_cases else 1)
        prognosis = rng.normal(size=n)
        self.event_times = rng.exponential(1 / (setting.hazard * np.exp(0.9 * prognosis)))[self.patients]
        last_contact = rng.uniform(1, 10, n)[self.patients]
        self.outcomes = Outcomes(np.minimum(self.event_times, last_contact), self.event_times <= last_contact)

        def risks(noise: float) -> Floats:
            reading = prognosis[self.patients] + rng.normal(0, noise, len(self.patients))
            by_horizon: Floats = -np.expm1(-HORIZON.time * setting.hazard * np.exp(0.8 * reading))
            return by_horizon

        self.risks, self.rival_risks = risks(0.5), risks(0.8)

    def sample(self, risks: Floats, outcomes: Outcomes | None = None) -> Sample:
        return Sample(outcomes or self.outcomes, risks[:, None], True, self.patients, np.ones_like(self.patients))


def point_estimates(sample: Sample) -> dict[str, float]:
    statistic = performance(sample, [HORIZON])
    values = statistic.compute(bootstrap.everyone_once(len(sample.patients)))[:, 0].tolist()
    return {measure.metric: value for measure, value in zip(statistic.measures, values, strict=True)}


@lru_cache
def truths(hazard: float) -> dict[str, float]:
    """Harrell's C and the slope depend on the censoring by their definition, so theirs come from censored patients."""
    everyone = Study(Setting(POPULATION, hazard, many_cases=False), seed=10**6)
    censored = point_estimates(everyone.sample(everyone.risks))
    rival = point_estimates(everyone.sample(everyone.rival_risks))
    never_censored = Outcomes(everyone.event_times, np.ones(POPULATION, dtype=bool))
    has_event = everyone.event_times <= HORIZON.time
    observed, brier = has_event.mean(), np.square(has_event - everyone.risks).mean()
    return {
        "c_index": censored["c_index"],
        "uno_c@5": point_estimates(everyone.sample(everyone.risks, never_censored))["c_index@5"],
        "auroc@5": roc_auc_score(has_event, everyone.risks),
        "brier@5": brier,
        "scaled_brier@5": 1 - brier / (observed * (1 - observed)),
        "oe_ratio@5": observed / everyone.risks.mean(),
        "calibration_slope@5": censored["calibration_slope@5"],
        "observed_risk@5": observed,
        "difference": censored["c_index"] - rival["c_index"],
    }


@lru_cache(maxsize=1)
def weights_for(n_patients: int, settings: Bootstrap) -> Weights:
    """Everyone once, and then the product's own draw, which depends on nothing but the seed and the number."""
    blocks = [*bootstrap.draw_weights(n_patients, settings), *bootstrap.leave_groups_out(n_patients)]
    return np.hstack([bootstrap.everyone_once(n_patients), *blocks])


def intervals(study: Study, weights: Weights, settings: Bootstrap) -> Iterator[tuple[str, Estimate, float, float]]:
    """Yields each interval that the product would give, with its metric and the row that carries its warnings."""
    statistic = performance(study.sample(study.risks), [HORIZON])
    values = statistic.compute(weights)
    for measure, row in zip(statistic.measures, values, strict=True):
        if measure.metric not in NAMES:
            continue
        spread = Spread(float(row[0]), row[1:], settings.resamples)
        estimate = to_estimate("", "", measure, value_of(measure, spread, settings.level))
        if estimate.ci_low is None or estimate.ci_high is None:
            continue
        yield measure.metric, estimate, estimate.ci_low, estimate.ci_high
        if measure.metric == "c_index":
            gaps = row - performance(study.sample(study.rival_risks), []).compute(weights)[0]
            if interval := Spread(float(gaps[0]), gaps[1:], settings.resamples).interval(settings.level, "difference"):
                yield "difference", estimate, *interval


def simulate(setting: Setting, n_studies: int, settings: Bootstrap) -> Tally:
    tally, truth, weights = Tally(), truths(setting.hazard), weights_for(setting.n_patients, settings)
    for seed in range(n_studies):
        for name, row, low, high in intervals(Study(setting, seed), weights, settings):
            counted = {"given": True, "holds": low <= truth[name] <= high, "warned": row.has_note(MAY_BE_NARROW.code)}
            tally.update((name, outcome) for outcome, is_so in counted.items() if is_so)
    return tally


def mostly_warned(tally: Tally, name: str) -> bool:
    return 2 * tally[name, "warned"] > tally[name, "given"]


def cell(tally: Tally, name: str) -> str:
    if not tally[name, "given"]:
        return ""
    return f"{100 * tally[name, 'holds'] / tally[name, 'given']:.1f}{'†' if mostly_warned(tally, name) else ''}"


def falls_short(tally: Tally, name: str) -> bool:
    """Whether a one-sided binomial test at 1% finds the coverage too low. There are about a hundred such tests."""
    if mostly_warned(tally, name):
        return False
    return bool(stats.binom.cdf(tally[name, "holds"], tally[name, "given"], LEAST_COVERAGE) < 0.01)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="in each setting")
    parser.add_argument("--resamples", type=int, default=Bootstrap.resamples)
    parser.add_argument("--most-patients", type=int, default=1000, help="leaves out the larger settings")
    options = parser.parse_args()

    error = 100 * math.sqrt(0.95 * 0.05 / options.studies)
    print(f"Coverage in %, of {options.studies:,} studies with {options.resamples:,} resamples each.")
    print(f"Its standard error is about {error:.1f}. † marks a setting in which most intervals carry a warning.\n")
    print(f"| Patients | Risk by the horizon | Cases per patient | {' | '.join(NAMES.values())} |")
    print("|---" * (3 + len(NAMES)) + "|")
    shortfalls = []
    for setting in SETTINGS:
        if setting.n_patients > options.most_patients:
            continue
        tally = simulate(setting, options.studies, Bootstrap(options.resamples))
        risk, cases = truths(setting.hazard)["observed_risk@5"], "1 to 5" if setting.many_cases else "1"
        cells = " | ".join(cell(tally, name) for name in NAMES)
        print(f"| {setting.n_patients:,} | {risk:.0%} | {cases} | {cells} |", flush=True)
        shortfalls += [f"{NAMES[name]} in {setting}" for name in NAMES if falls_short(tally, name)]
    for shortfall in shortfalls:
        print(f"MISSED: {shortfall}")
    return 1 if shortfalls else 0


if __name__ == "__main__":
    sys.exit(main())
