"""Whether a model differs from the readers more than the readers differ from each other.

Each case gives two numbers: the mean over all pairs of readers, and the mean over the pairs of the model and a reader.
Their difference is averaged over the cases. The interval resamples patients, so it holds for these readers.
"""

import math
from dataclasses import replace

import numpy as np

from medassay.analyses.readers.agreement_metrics import as_estimate, mean_over_cases
from medassay.analyses.readers.performance import FEWEST_FOR_A_VERDICT, verdict_of
from medassay.analyses.readers.result import Difference, Verdict
from medassay.analyses.readers.study import Panel, ReaderStudy
from medassay.phrases import sentences
from medassay.stats.arrays import Floats
from medassay.stats.bootstrap import resample
from medassay.stats.estimates import Value
from medassay.stats.intervals import Spread
from medassay.stats.metric import Metric
from medassay.stats.summaries import mean_of_defined


def change_in(metric: Metric) -> Metric:
    """Returns the record of a difference between two values of the metric."""
    lowest = None if metric.highest is None else -metric.highest
    return replace(metric, lowest=lowest, interval_scale="difference", min_patients=50)


def value_of_change(spread: Spread, level: float) -> Value:
    """Returns the interval that a paired difference gets everywhere, which is the one that its p-value goes with."""
    if math.isnan(spread.point):
        return Value(None)
    return Value(spread.point, spread.interval(level, "difference"))


def against_the_readers(
    sides: tuple[str, str],
    target: str,
    metric: Metric,
    among_readers: Floats,
    with_model: Floats,
    panel: Panel,
    study: ReaderStudy,
) -> Difference:
    """Returns the row of `comparison.csv` for the model's value with the readers, minus theirs with each other.

    Args:
        sides: The names of the readers' arm and of the model.
        among_readers: The metric for each pair of readers, shape (n_pairs, n_cases). NaN where a pair has none.
        with_model: Likewise for the model and each reader, shape (n_readers, n_cases).
    """
    before, after = mean_of_defined(among_readers), mean_of_defined(with_model)
    is_paired = ~np.isnan(after - before)
    statistic = mean_over_cases(target, change_in(metric), after - before, panel.patients, panel.n_patients)
    measure, settings, margin = statistic.measures[0], study.bootstrap, study.options.margin
    point = float((after - before)[is_paired].mean()) if is_paired.any() else math.nan
    spread = Spread(point, resample([statistic], panel.n_patients, settings)[0][0], settings.resamples)
    found = as_estimate(measure, value_of_change(spread, settings.level))

    verdict: Verdict = "not_assessed"
    note, p_value, p_non_inferior = found.note, None, None
    if found.ci_low is not None and found.ci_high is not None:
        p_value = min(1.0, 2 * min(spread.chance_beyond(0, 1), spread.chance_beyond(0, -1)))
        if margin:
            p_non_inferior = spread.chance_beyond(-metric.direction * margin, -metric.direction)
        if found.n_patients < FEWEST_FOR_A_VERDICT:
            note = sentences(note, f"No verdict is given with fewer than {FEWEST_FOR_A_VERDICT} patients.")
        else:
            low, high = sorted((metric.direction * found.ci_low, metric.direction * found.ci_high))
            verdict = verdict_of(low, high, margin)
    return Difference(
        baseline=sides[0],
        candidate=sides[1],
        target=target,
        metric=metric.name,
        random="cases",
        difference=found.estimate,
        ci_low=found.ci_low,
        ci_high=found.ci_high,
        df=None,
        p_value=p_value,
        margin=margin,
        verdict=verdict,
        p_non_inferior=p_non_inferior,
        baseline_estimate=float(before[is_paired].mean()) if is_paired.any() else None,
        candidate_estimate=float(after[is_paired].mean()) if is_paired.any() else None,
        is_primary=True,
        note=note,
    )
