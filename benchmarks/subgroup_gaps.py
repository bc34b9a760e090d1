"""How often a clear gap between subgroups is raised, on simulated studies with and without a true one.

Each study goes through the product's own metrics, calibration fits, tests and correction. Without a true gap, a study
counts as a false alarm if any of its factors, levels, classes or metrics shows a clear gap.

Exits 1 if more than 5% of such studies raise one, or if a sensitivity of 0.30 against 0.79 is missed too often.
"""

import argparse
import sys
from collections.abc import Iterable, Sequence
from dataclasses import MISSING, dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from harness import Targets
from medassay.analyses.calibration.fits import intercepts_and_slopes
from medassay.analyses.subgroups import analysis
from medassay.analyses.subgroups.differences import Difference, differences_in
from medassay.analyses.subgroups.fitted import FittedDifferences
from medassay.cohort.cohort import Cohort
from medassay.cohort.factors import Factor
from medassay.evaluation.averages import Rows
from medassay.evaluation.slices import Slice, estimate_everywhere, slices
from medassay.evaluation.task import Evaluation, Measured, Scored, Task
from medassay.settings import Assessment, Bootstrap, Model
from medassay.stats.arrays import Floats, Ints
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Estimate, Measure
from medassay.tasks.classification.sample import Sampler
from medassay.tasks.classification.task import TASK as CLASSIFICATION
from medassay.tasks.classification.task import Classification
from medassay.tasks.segmentation.metrics import DICE, HD95
from simulation import DICE_LOGIT, DICE_SPREAD, HD95_MEDIAN, HD95_SPREAD, Study
from simulation import Setting as Patients

RESAMPLES = 300
USUAL_SENSITIVITY, LOW_SENSITIVITY = 0.79, 0.30
MOST_FALSE_ALARMS = 0.05
EVEN, UNBALANCED, EIGHT_SITES = (0.5, 0.5), (0.8, 0.14, 0.06), (0.4, 0.2, 0.1, 0.1, 0.05, 0.05, 0.05, 0.05)


@dataclass(frozen=True)
class Setting:
    """One kind of study.

    Attributes:
        factors: The shares of each factor's levels.
        prevalences: Those of the classes. Without any, each case has a Dice and an HD95.
        many_cases: Whether patients have as many cases as NIH's do.
        by_case: Whether a level is drawn for each case, so that a patient may be in several.
        shift: Of the positives' scores, in standard deviations. 1.5 is an AUROC of 0.86, and 3 one of 0.98.
        least_raised: Where it is set, the sensitivity is low in the first factor's last level, and this share of the
            studies must raise that.
    """

    name: str
    n_patients: int
    factors: Sequence[Sequence[float]]
    prevalences: Sequence[float] = (0.3,)
    many_cases: bool = False
    by_case: bool = False
    shift: float = 1.5
    sensitivity: float = USUAL_SENSITIVITY
    least_raised: float | None = None


SETTINGS = [
    Setting("2,000 patients, two even factors", 2000, [EVEN, EVEN]),
    Setting("60 patients, two even factors", 60, [EVEN, EVEN]),
    Setting("300 patients, unbalanced levels and eight sites", 300, [UNBALANCED, EIGHT_SITES]),
    Setting("400 patients, unbalanced, AUROC 0.98", 400, [UNBALANCED, UNBALANCED], shift=3.0, sensitivity=0.95),
    Setting("1,500 patients, unbalanced, classes of 2% to 10%", 1500, [EVEN, UNBALANCED], (0.02, 0.04, 0.1)),
    Setting("300 patients with many cases, unbalanced", 300, [EVEN, UNBALANCED], many_cases=True),
    Setting("150 patients with many cases in several levels", 150, [EVEN, UNBALANCED], many_cases=True, by_case=True),
    Setting("600 patients with many cases, a class of 3%", 600, [EVEN, UNBALANCED], (0.03,), many_cases=True),
    Setting("Dice and HD95, 100 patients, unbalanced and eight sites", 100, [UNBALANCED, EIGHT_SITES], ()),
    Setting("Dice and HD95, 400 patients with many cases", 400, [EVEN, UNBALANCED], (), many_cases=True),
    Setting("500 patients, a fifth in the level", 500, [(0.8, 0.2), EVEN, UNBALANCED], least_raised=0.9),
    Setting("300 patients, half in the level", 300, [EVEN, EVEN, UNBALANCED], least_raised=0.9),
    Setting(
        "500 patients with many cases, one of three levels",
        500,
        [(0.4, 0.3, 0.3), EVEN, UNBALANCED],
        many_cases=True,
        by_case=True,
        least_raised=0.9,
    ),
    Setting("200 patients, a fifth in the level", 200, [(0.8, 0.2), EVEN, UNBALANCED], least_raised=0.0),
]


class Masks(Classification):
    """Stands in for any task that averages a value of each case. Only what measures it is used."""

    main_metrics = (HD95.name,)

    def measure(self, run: Evaluation) -> Measured:
        def statistics_of(part: Slice) -> list[Statistic]:
            rows = Rows(part, part.scored.cases, part.scored.values)
            support = rows.support(np.ones(len(part.patients), dtype=bool))
            return [rows.statistic([Measure("all", metric, support) for metric in (DICE, HD95)], medians=False)]

        return Measured(estimate_everywhere(run, statistics_of))

    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        return "all", DICE.name

    def events(self, run: Evaluation, part: Slice) -> dict[str, tuple[Ints, Ints | None]]:
        return {}


def simulate(setting: Setting, seed: int) -> list[Difference]:
    """Every latent value shares half its variance with the same patient's other cases."""
    rng = np.random.default_rng([seed, setting.n_patients])
    patients = Study(Patients(setting.n_patients, 0, setting.many_cases), seed).patients

    def latent(n_columns: int) -> Floats:
        shared = rng.standard_normal((setting.n_patients, n_columns))[patients]
        values: Floats = (shared + rng.standard_normal((len(patients), n_columns))) / np.sqrt(2)
        return values

    factors = {}
    for number, shares in enumerate(setting.factors):
        codes = rng.choice(len(shares), len(patients), p=shares)
        codes = codes if setting.by_case else codes[patients]
        factors[f"factor{number}"] = Factor([f"level{code}" for code in range(len(shares))], codes.tolist())

    if not setting.prevalences:
        quality = latent(1)[:, 0]
        is_missed = ndtr(latent(1)[:, 0]) < 0.03  # the model finds nothing, so the distance is the image's diagonal
        dice = np.where(is_missed, 0, expit(DICE_LOGIT + DICE_SPREAD * quality))
        hd95 = np.where(is_missed, 300, HD95_MEDIAN * np.exp(-HD95_SPREAD * quality))
        return _differences(Masks(), _evaluation(patients, factors, np.column_stack([dice, hd95]), {}, {}))

    labels = ndtr(latent(len(setting.prevalences))) < np.array(setting.prevalences)
    cut = setting.shift - ndtri(setting.sensitivity)
    shifts = np.full(len(patients), setting.shift)
    if setting.least_raised is not None:
        shifts[np.array(factors["factor0"].codes) == len(setting.factors[0]) - 1] = cut + ndtri(LOW_SENSITIVITY)

    def risk(scores: Floats) -> Floats:
        risks: Floats = expit(logit(setting.prevalences) + setting.shift * scores - setting.shift**2 / 2)
        return risks

    targets = [f"class{number}" for number in range(len(setting.prevalences))]
    positives = [np.flatnonzero(column).tolist() for column in labels.T]
    reference = {"targets": targets, "positives": positives, "binary": len(targets) == 1}
    options = {"threshold": dict(zip(targets, risk(np.array(cut)).tolist(), strict=True))}
    scores = risk(shifts[:, None] * labels + latent(len(targets)))
    return _differences(CLASSIFICATION, _evaluation(patients, factors, scores, reference, options))


def _evaluation(
    patients: Ints, factors: dict[str, Factor], values: Floats, reference: dict[str, Any], options: dict[str, Any]
) -> Evaluation:
    cases = list(range(len(patients)))
    required = [field.name for field in fields(Cohort) if field.default is field.default_factory is MISSING]
    unused: dict[str, Any] = dict.fromkeys(required)
    cohort = replace(
        Cohort(**unused),
        case_ids=list(map(str, cases)),
        patients=list(map(str, patients)),
        splits={"test": cases},
        evaluate_on=["test"],
        factors=factors,
        reference=reference,
    )
    task = "binary" if reference.get("binary") else "multilabel"
    settings = Assessment("", task, subgroups={name: {"column": name} for name in factors}, options=options)
    scored = {"test": Scored(np.array(cases), values)}
    return Evaluation(settings, Model("", ""), Bootstrap(RESAMPLES), cohort, scored, numbers_only=True, replicates={})


def _differences(task: Task, run: Evaluation) -> list[Difference]:
    measured = analysis.measure(task, run, task.measure(run).estimates)
    if task is CLASSIFICATION:
        sampler = Sampler(run)

        def fit(part: Slice) -> Iterable[Any]:
            return intercepts_and_slopes(sampler(part), run.bootstrap.level)

        of_calibration = FittedDifferences(task, run, fit)
        for part in slices(run, "test"):
            of_calibration.add(part, fit(part))
        measured = measured.joined_with(of_calibration.measured())
    return differences_in(measured.figures)


def raises_the_gap(setting: Setting, rows: Iterable[Difference]) -> bool:
    low_level = ("factor0", f"level{len(setting.factors[0]) - 1}", "sensitivity")
    return any(row.is_clear_gap for row in rows if (row.factor, row.level, row.metric) == low_level)


def main(settings: Sequence[Setting], n_studies: int) -> int:
    targets = Targets()
    for setting in settings:
        studies = [simulate(setting, seed) for seed in range(n_studies)]
        any_gap = np.mean([any(row.is_clear_gap for row in rows) for rows in studies])
        if setting.least_raised is not None:
            raised = np.mean([raises_the_gap(setting, rows) for rows in studies])
            finding = f"A true gap, {setting.name}: raised in {raised:.1%}, and any gap in {any_gap:.1%}"
            targets.check(finding, bool(raised >= setting.least_raised))
            continue
        significant = np.mean([any(row.is_significant for row in rows) for rows in studies])
        tests = [row for rows in studies for row in {row.test: row for row in rows}.values() if row.p_value is not None]
        coverage = np.mean([(row.ci_low or 0) <= 0 <= (row.ci_high or 0) for row in tests])
        finding = (
            f"No gap, {setting.name}: a false alarm in {any_gap:.1%}, and a significant difference in "
            f"{significant:.1%}, with {len(tests) / n_studies:.0f} tests a study; "
            f"{coverage:.1%} of the 95% intervals hold 0"
        )
        targets.check(finding, bool(any_gap <= MOST_FALSE_ALARMS))
    return targets.exit_code


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=300, help="how many to simulate of each kind")
    sys.exit(main(SETTINGS, parser.parse_args().studies))
