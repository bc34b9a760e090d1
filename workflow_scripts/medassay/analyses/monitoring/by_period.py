"""The headline and the calibration in the baseline and in each period, with the usual intervals by patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.analyses.monitoring.periods import BASELINE, MONITORED
from medassay.cohort.factors import Factor
from medassay.evaluation.headline import headline_of
from medassay.evaluation.task import Evaluation, Task
from medassay.stats.arrays import Floats
from medassay.stats.estimates import Estimate
from medassay.stats.labels import period_subgroup
from medassay.tasks import task_options

CLEAR_FALL = 3.09  # standard errors; by chance, one comparison in a thousand falls further

_CALIBRATION = ("oe_ratio", "calibration_intercept", "calibration_slope", "brier", "bias")
_EACH, _TOGETHER = "each", "together"  # the two factors


@dataclass(frozen=True)
class ByPeriod:
    """The estimates of the periods that have a labelled case.

    Attributes:
        headline: Its target and its metric.
        worse: The periods, `monitored` among them, in which the headline is clearly worse than in the baseline.
    """

    headline: tuple[str, str]
    estimates: list[Estimate]
    worse: list[str]


def measure_by_period(task: Task, run: Evaluation, periods: Sequence[str]) -> ByPeriod:
    """`periods` holds that of each of the cohort's cases. The resampled values are added to the run's `replicates`."""
    together = [BASELINE if period == BASELINE else MONITORED for period in periods]
    cohort = replace(run.cohort, factors={_EACH: _factor(periods), _TOGETHER: _factor(together)})
    replicates: dict[tuple[str, str, str, str], Floats] = {}
    settings = replace(run.settings, subgroups={})
    divided = replace(run, settings=settings, cohort=cohort, numbers_only=True, replicates=replicates)
    measured = task.measure(divided).estimates
    if task_options(settings).scores_classes:
        from medassay.analyses.calibration.measure import calibrate  # it brings in SciPy

        measured += calibrate(divided).estimates
    headline = headline_of(task, run.cohort, settings, measured)

    estimates, of_headline = [], {}
    for row in measured:
        factor, _, period = row.subgroup.partition("=")
        is_of_a_period = factor == _EACH or (factor, period) == (_TOGETHER, MONITORED)
        if not is_of_a_period or row.metric not in (headline[1], *_CALIBRATION):
            continue
        estimates.append(replace(row, subgroup=period_subgroup(period)))
        resampled = replicates.get((row.cohort, row.subgroup, row.target, row.metric))
        if resampled is not None and run.replicates is not None:
            run.replicates[row.cohort, period_subgroup(period), row.target, row.metric] = resampled
        if resampled is not None and row.ci_low is not None and (row.target, row.metric) == headline:
            of_headline[period] = row, resampled[: run.bootstrap.resamples]
    return ByPeriod(headline, estimates, _clearly_worse(of_headline))


def _factor(periods: Sequence[str]) -> Factor:
    levels = sorted(set(periods), key=lambda period: (period != BASELINE, period))
    code_of = {period: code for code, period in enumerate(levels)}
    return Factor(levels, [code_of[period] for period in periods])


def _clearly_worse(headlines: Mapping[str, tuple[Estimate, Floats]]) -> list[str]:
    """A chart of risks does not see a model that stops ranking cases while its average risk stays right.

    Args:
        headlines: Each period's estimate and its resampled values.
    """
    if BASELINE not in headlines or headlines[BASELINE][0].definition.better is None:
        return []
    baseline, of_baseline = headlines[BASELINE]
    sign, worse = 1 if baseline.definition.better == "higher" else -1, []
    for period, (row, values) in headlines.items():
        differences = values - of_baseline
        differences = differences[np.isfinite(differences)]
        fall = sign * ((baseline.estimate or 0) - (row.estimate or 0))
        if len(differences) > 1 and fall > CLEAR_FALL * differences.std(ddof=1):
            worse.append(period)
    return worse
