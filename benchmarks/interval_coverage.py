"""How often the 95% intervals hold the truth, in simulated studies. Prints Markdown tables.

These settings are smooth; `clinic_coverage.py` has hard ones. Exits 1 if coverage is under 93% in a setting where most
intervals carry no warning. It also does if, with 250 patients or more and a prevalence of 30%, coverage reaches 98% or
10% of the intervals carry a warning. Each limit allows two standard errors of the simulation.
"""

import argparse
import itertools
import math
import os
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial

import numpy as np

from medassay.analyses.calibration.fits import intercepts_and_slopes
from medassay.settings import Bootstrap
from medassay.stats import bootstrap
from medassay.stats.arrays import Ints, Weights
from medassay.stats.estimates import MAY_BE_NARROW, Measure, Value, to_estimate
from medassay.stats.intervals import Spread, value_of
from medassay.stats.metric import Metric
from simulation import Setting, Study, truths

SETTINGS = [Setting(*values) for values in itertools.product((50, 250, 1000), (0.3, 0.03), (False, True))]
NAMES = {
    "auroc": "AUROC",
    "auprc": "AUPRC",
    "sensitivity": "Sensitivity",
    "calibration_slope": "Slope",
    "dice": "Dice",
    "hd95": "HD95",
    "cpm": "CPM",
    "difference": "Difference",
}
DIFFERENCE = Metric(name="difference", label="Difference in AUROC", better=None)
LEAST_COVERAGE, MOST_COVERAGE, MOST_WARNED = 0.93, 0.98, 0.10
IMAGE_RESAMPLES = 400  # enough to show how far the image-level interval falls short

Tally = Counter[tuple[str, str]]  # by metric, and by what is counted


@lru_cache(maxsize=2)
def weights_for(n_units: int, settings: Bootstrap) -> Weights:
    """Everyone once, and then the product's own draw, which depends on nothing but the seed and the number."""
    blocks = [*bootstrap.draw_weights(n_units, settings), *bootstrap.leave_groups_out(n_units)]
    return np.ascontiguousarray(np.hstack([bootstrap.everyone_once(n_units), *blocks]))


def intervals(study: Study, units: Ints, settings: Bootstrap) -> Iterator[tuple[Measure, Value, Spread | None]]:
    statistics, weights = study.statistics(units), weights_for(int(units[-1]) + 1, settings)
    *rows, rival = np.vstack([statistic.compute(weights) for statistic in statistics])
    *measures, like_auroc = (measure for statistic in statistics for measure in statistic.measures)
    for measure, row in zip(measures, rows, strict=True):
        spread = Spread(float(row[0]), row[1:], settings.resamples)
        yield measure, value_of(measure, spread, settings.level), spread
    gaps = Spread(float(rows[0][0] - rival[0]), rows[0][1:] - rival[1:], settings.resamples)
    value = Value(None) if np.isnan(gaps.point) else Value(gaps.point, gaps.interval(settings.level, "difference"))
    yield Measure("1", DIFFERENCE, like_auroc.support), value, gaps
    yield *list(intercepts_and_slopes(study.sample(study.logits(), units), settings.level))[1], None


def simulate(setting: Setting, n_studies: int, resamples: int = Bootstrap.resamples) -> Tally:
    tally, truth = Tally(), truths(setting.prevalence)
    for seed in range(n_studies):
        study, given = Study(setting, seed), set()
        for measure, value, spread in intervals(study, study.patients, Bootstrap(resamples)):
            row, name = to_estimate("", "", measure, value), measure.metric
            if row.ci_low is None or row.ci_high is None:
                continue
            given.add(name)
            holds, warned = row.ci_low <= truth[name] <= row.ci_high, row.has_note(MAY_BE_NARROW.code)
            counted = {"given": True, "holds": holds, "warned": warned, "silent": not holds and not warned}
            counted["percentile"] = spread is not None and _percentiles_hold(spread, truth[name])
            tally.update((name, outcome) for outcome, is_so in counted.items() if is_so)
        if setting.many_cases and given:
            tally.update((name, "image") for name in _held_by_image(study, truth) if name in given)
    return tally


def _held_by_image(study: Study, truth: dict[str, float]) -> Iterator[str]:
    """The metrics whose interval holds the truth when images are resampled as if they were independent."""
    images = np.arange(len(study.patients))
    for measure, value, spread in intervals(study, images, Bootstrap(IMAGE_RESAMPLES)):
        if value.interval is None:
            continue
        (low, high), true_value = value.interval, truth[measure.metric]
        holds = _percentiles_hold(spread, true_value) if spread else low <= true_value <= high
        if holds:
            yield measure.metric


def _percentiles_hold(spread: Spread, truth: float) -> bool:
    low, high = np.quantile(spread.resampled, [0.025, 0.975])
    return bool(low <= truth <= high)


def _mostly_warned(tally: Tally, name: str) -> bool:
    return 2 * tally[name, "warned"] > tally[name, "given"]


def print_table(title: str, tallies: dict[Setting, Tally], outcome: str) -> None:
    def cell(tally: Tally, name: str) -> str:
        given = tally[name, "given"]
        if not given or (outcome, name) == ("percentile", "calibration_slope"):
            return ""
        mark = "†" if outcome == "holds" and _mostly_warned(tally, name) else ""
        return f"{100 * tally[name, outcome] / given:.1f}{mark}"

    print(f"\n{title}\n\n| Patients | Prevalence | Cases | Studies | {' | '.join(NAMES.values())} |")
    print("|---:" * (4 + len(NAMES)) + "|")
    for setting, tally in tallies.items():
        if setting.many_cases or outcome != "image":
            labels = f"{setting.n_patients:,} | {setting.prevalence:.0%} | {'many' if setting.many_cases else 'one'}"
            print(f"| {labels} | {tally['auroc', 'given']:,} | {' | '.join(cell(tally, name) for name in NAMES)} |")


def _leeway(limit: float, n_studies: int) -> float:
    return 2 * math.sqrt(limit * (1 - limit) / n_studies)


def shortfalls(setting: Setting, tally: Tally) -> Iterator[str]:
    for name, label in NAMES.items():
        given = tally[name, "given"]
        if not given:
            continue
        coverage, warned = tally[name, "holds"] / given, tally[name, "warned"] / given
        if not _mostly_warned(tally, name) and coverage < LEAST_COVERAGE - _leeway(LEAST_COVERAGE, given):
            yield f"{label} covers only {coverage:.1%}"
        # A mean distance always carries a warning, since a sample without a miss cannot show that there are none.
        if setting.n_patients < 250 or setting.prevalence < 0.3 or name == "hd95":
            continue
        if coverage > MOST_COVERAGE + _leeway(MOST_COVERAGE, given):
            yield f"{label} covers {coverage:.1%}, which is needlessly much"
        if warned > MOST_WARNED + _leeway(MOST_WARNED, given):
            yield f"{label} carries a warning in {warned:.1%}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="for each setting")
    with ProcessPoolExecutor(min(len(SETTINGS), os.cpu_count() or 1)) as pool:
        results = list(pool.map(partial(simulate, n_studies=parser.parse_args().studies), SETTINGS[::-1]))
    tallies = dict(zip(SETTINGS, results[::-1], strict=True))
    print_table("The default interval holds the truth, in % († most of them carry a warning)", tallies, "holds")
    print_table("It carries a warning, in %", tallies, "warned")
    print_table("The plain percentile interval by patient holds it, in %", tallies, "percentile")
    print_table("The interval by image holds it, in %", tallies, "image")
    missed = [
        f"{shortfall} in {setting}" for setting in SETTINGS for shortfall in shortfalls(setting, tallies[setting])
    ]
    for shortfall in missed:
        print(f"MISSED: {shortfall}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
