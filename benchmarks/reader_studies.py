"""How often the analysis of a reader study errs, in simulated studies. Prints Markdown tables.

`roe_metz.py` simulates studies with no true difference, and `reader_agreement.py` simulates panels of readers.

Exits 1 if the test rejects outside 3% to 7% of the time, or if coverage is under 93% where most intervals carry no
warning. Both allow for the simulation's own error.
"""

import argparse
import itertools
import math
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import reader_agreement
import roe_metz
from interval_coverage import LEAST_COVERAGE
from reader_agreement import Panel
from roe_metz import SEPARATIONS, STRUCTURES, Design, Setting

Tally = Counter[tuple[str, str]]

FEWEST_REJECTIONS, MOST_REJECTIONS = 0.03, 0.07
# Each design, with its readers and patients, is run under every structure and separation.
STUDIES: list[tuple[Design, int, int]] = [
    ("two arms", 3, 50),
    ("two arms", 5, 100),
    ("two arms", 10, 200),
    ("clustered", 5, 60),
    ("model", 5, 100),
    ("split-plot", 6, 180),
    ("sensitivity", 5, 100),
]
# Some are just large enough to lose their warning, which is where an interval is most likely to mislead.
PANELS = [
    Panel(15, 0.4, many_cases=True),
    Panel(15, 0.05, many_cases=True),
    Panel(60, 0.4, many_cases=True),
    Panel(100, 0.4, many_cases=False),
    Panel(100, 0.05, many_cases=False),
    Panel(100, 0.05, many_cases=True),
    Panel(250, 0.05, many_cases=True),
    Panel(700, 0.05, many_cases=False),
]
INTERVALS = {"difference": "Difference", "arm": "An arm", "logit": "An arm, logit", "reader": "One reader"}


def share(tally: Tally, name: str, what: str) -> float:
    return tally[name, what] / tally[name, "given"] if tally[name, "given"] else math.nan


def is_warned(tally: Tally, name: str) -> bool:
    return share(tally, name, "warned") > 0.5


def error_of(rate: float, n_studies: int) -> float:
    """Three standard errors, since there are many settings."""
    return 3 * math.sqrt(rate * (1 - rate) / n_studies)


def falls_short(tally: Tally, name: str) -> bool:
    least = LEAST_COVERAGE - error_of(LEAST_COVERAGE, max(1, tally[name, "given"]))
    return share(tally, name, "holds") < least and not is_warned(tally, name)


def summary(tallies: list[Tally], name: str) -> str:
    """The coverage over all the settings, and its range."""
    each = [100 * share(tally, name, "holds") for tally in tallies]
    pooled = sum(tallies, Tally())
    return (
        f"{100 * share(pooled, name, 'holds'):.1f}{'†' * is_warned(pooled, name)} ({min(each):.1f} to {max(each):.1f})"
    )


def check_tests(pool: ProcessPoolExecutor, n_studies: int) -> list[str]:
    """Prints the table of the Roe-Metz studies, and returns what falls short."""
    print("In %, over 12 variance structures, with their range († most of the intervals carry a warning)\n")
    print(f"| Design | Readers | Patients | Rejects | {' | '.join(INTERVALS.values())} |\n|---" + "|---:" * 7 + "|")
    failures = []
    for design, *size in STUDIES:
        settings = [Setting(design, *variances, *size) for variances in itertools.product(STRUCTURES, SEPARATIONS)]
        tallies = list(pool.map(partial(roe_metz.simulate, n_studies=n_studies), settings))
        rates = [1 - share(tally, "difference", "holds") for tally in tallies]
        rejects = f"{100 * sum(rates) / len(rates):.1f} ({100 * min(rates):.1f} to {100 * max(rates):.1f})"
        cells = [design, *map(str, size), rejects, *(summary(tallies, name) for name in INTERVALS)]
        print(f"| {' | '.join(cells)} |", flush=True)
        if not FEWEST_REJECTIONS <= sum(rates) / len(rates) <= MOST_REJECTIONS:
            failures.append(f"{design} with {size[0]} readers rejects {rejects}%")
        for setting, tally in zip(settings, tallies, strict=True):
            failures += [f"{setting}: {INTERVALS[name]}" for name in INTERVALS if falls_short(tally, name)]
    return failures


def check_agreement(pool: ProcessPoolExecutor, n_studies: int, resamples: int) -> list[str]:
    """Prints the table of the panels, and returns what falls short."""
    names, failures = reader_agreement.NAMES, []
    print("\nThe interval holds the truth, in % († most of them carry a warning)\n")
    print(f"| Patients | Abnormal | Cases | {' | '.join(names)} |\n" + "|---:" * (3 + len(names)) + "|")
    tallies = pool.map(partial(reader_agreement.simulate, n_studies=n_studies, resamples=resamples), PANELS)
    for panel, tally in zip(PANELS, tallies, strict=True):
        cells = [str(panel.n_patients), f"{panel.share_abnormal:.0%}", "many" if panel.many_cases else "one"]
        cells += [f"{100 * share(tally, name, 'holds'):.1f}{'†' * is_warned(tally, name)}" for name in names]
        print(f"| {' | '.join(cells)} |", flush=True)
        failures += [f"{panel}: {name}" for name in names if falls_short(tally, name)]
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000, help="for each setting")
    parser.add_argument("--resamples", type=int, default=1000, help="for the intervals of agreement")
    parser.add_argument("--only", choices=("tests", "agreement"))
    arguments, failures = parser.parse_args(), []
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        if arguments.only != "agreement":
            failures += check_tests(pool, arguments.studies)
        if arguments.only != "tests":
            failures += check_agreement(pool, arguments.studies, arguments.resamples)
    for failure in failures:
        print(f"Falls short: {failure}")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
