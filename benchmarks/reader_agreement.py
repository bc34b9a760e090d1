"""Simulated panels of readers, for the intervals of kappa, the ICC, and a model's excess difference from the readers.

Each reader sees a case's latent value with a bias and an error of their own. Grades are cut from what they see. The
readers are the same in every study, as the intervals assume, and the truth is the value on 500,000 cases.
"""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from interval_coverage import weights_for
from medassay.analyses.readers.agreement_metrics import ABSOLUTE_DIFFERENCE, as_estimate, icc, kappas, mean_over_cases
from medassay.analyses.readers.agreement_with_models import change_in, value_of_change
from medassay.settings import Bootstrap
from medassay.stats.arrays import Floats, Ints
from medassay.stats.bootstrap import Statistic, everyone_once
from medassay.stats.intervals import Spread, value_of

BIASES = np.array([-0.2, 0.0, 0.1, 0.2])
ERROR = 0.5  # the standard deviation of a reader's error, where that of the latent values is 1
MEAN_CASES = 8  # of a patient who may have many; their number is geometric
NAMES = ("Fleiss", "Cohen", "Cohen, linear", "Cohen, quadratic", "ICC", "ICC, skewed", "Excess difference")


class Panel(NamedTuple):
    n_patients: int
    share_abnormal: float  # of the ratings; the two higher of the three grades have half of it each
    many_cases: bool


def draw(panel: Panel, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Returns what each reader, and last a model, sees in each case, and the patients."""
    n_cases = rng.geometric(1 / MEAN_CASES, panel.n_patients) if panel.many_cases else 1
    patients = np.repeat(np.arange(panel.n_patients), n_cases)
    shape = (len(BIASES) + 2,)
    effects = (
        rng.normal(size=(panel.n_patients, *shape))[patients] + rng.normal(size=(len(patients), *shape))
    ) / 2**0.5
    return effects[:, :1] + ERROR * effects[:, 1:] + np.r_[BIASES, 0], patients


def statistics(panel: Panel, seen: Floats, patients: Ints, n_patients: int) -> list[Statistic]:
    """Returns one for each of `NAMES`."""
    readers, model = seen[:, :-1], seen[:, -1:]
    cuts = -ndtri([panel.share_abnormal, panel.share_abnormal / 2]) * math.hypot(1, ERROR)
    grades = np.digitize(readers, cuts).astype(float)
    first, second = np.triu_indices(len(BIASES), 1)
    excess = np.abs(readers - model).mean(axis=1) - np.abs(readers[:, first] - readers[:, second]).mean(axis=1)
    return [
        *kappas("all", grades.clip(0, 1), 2, patients, n_patients, is_ordered=False, cohen=False),
        *kappas("all", grades[:, :2], 3, patients, n_patients, is_ordered=True, cohen=True),
        icc("all", readers, patients, n_patients),
        icc("all", np.exp(readers / 2), patients, n_patients),
        mean_over_cases("all", change_in(ABSOLUTE_DIFFERENCE), excess, patients, n_patients),
    ]


def truths(panel: Panel, n_cases: int) -> list[float]:
    seen, _ = draw(Panel(n_cases, panel.share_abnormal, many_cases=False), np.random.default_rng(0))
    as_one_patient = statistics(panel, seen, np.zeros(n_cases, dtype=np.intp), 1)
    return [float(statistic.compute(everyone_once(1))[0, 0]) for statistic in as_one_patient]


def simulate(panel: Panel, n_studies: int, resamples: int, n_for_truth: int = 500_000) -> Counter[tuple[str, str]]:
    """Counts how often each interval is `given`, `holds` the truth and is `warned` of."""
    tally, settings = Counter[tuple[str, str]](), Bootstrap(resamples)
    truth, weights = truths(panel, n_for_truth), weights_for(panel.n_patients, settings)
    rng = np.random.default_rng(list(repr(tuple(panel)).encode()))
    for _ in range(n_studies):
        of_study = statistics(panel, *draw(panel, rng), panel.n_patients)
        for name, statistic, true in zip(NAMES, of_study, truth, strict=True):
            values, measure = statistic.compute(weights)[0], statistic.measures[0]
            spread, level = Spread(values[0], values[1:], resamples), settings.level
            is_change = name == "Excess difference"
            found = as_estimate(
                measure, value_of_change(spread, level) if is_change else value_of(measure, spread, level)
            )
            if found.ci_low is not None and found.ci_high is not None:
                tally[name, "given"] += 1
                tally[name, "holds"] += bool(found.ci_low <= true <= found.ci_high)
                tally[name, "warned"] += found.has_note("MAY_BE_NARROW")
    return tally
