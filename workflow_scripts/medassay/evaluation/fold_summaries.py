"""The mean and the standard deviation of each metric over the folds of a cross-validation."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from medassay.cohort.folds import Folds
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import listing
from medassay.settings import Bootstrap
from medassay.stats.arrays import Floats
from medassay.stats.estimates import MAY_BE_NARROW, Estimate, Measure, Support, Value, to_estimate
from medassay.stats.intervals import Spread, value_of
from medassay.stats.labels import FOLD_MEAN, FOLD_SD, fold_subgroup

_Key = tuple[str, str, str, str]  # the split, the subgroup, the target and the metric

_IS_NO_INTERVAL = Note(
    "FOLD_SD", "This is the sample standard deviation between the folds. It does not give a confidence interval."
)
_FOLD_WITHOUT_INTERVAL = Note("NO_INTERVAL", "No confidence interval is given: {reason}.", reason="a fold has none")


def summarise_folds(
    folds: Folds | None, rows: Iterable[Estimate], replicates: Mapping[_Key, Floats], settings: Bootstrap
) -> Iterator[tuple[Estimate, Floats | None]]:
    """Yields the rows `fold_mean` and `fold_sd` of each figure that has rows for the folds, and has no summary yet.

    Args:
        replicates: The resampled values of the folds' rows. All folds share one draw of the patients, so the mean of
            their values in a resample is the resampled mean, even where folds overlap.

    Yields:
        A row, and its resampled values if it has any.
    """
    if folds is None or not folds.is_listed:
        return
    subgroups = [fold_subgroup(name) for name in folds.names]
    figures = grouped(((row.cohort, row.target, row.metric), row) for row in rows if row.cohort in folds.layouts)
    for (split, target, metric), figure_rows in figures.items():
        by_subgroup = {row.subgroup: row for row in figure_rows}
        of_folds = [by_subgroup[subgroup] for subgroup in subgroups if subgroup in by_subgroup]
        if not of_folds or FOLD_MEAN in by_subgroup:
            continue
        measure = _measure(by_subgroup.get("all"), of_folds)
        values = [row.estimate for row in of_folds if row.estimate is not None]
        if len(values) < len(subgroups):
            defined = {row.subgroup for row in of_folds if row.estimate is not None}
            lacking = [name for name, subgroup in zip(folds.names, subgroups, strict=True) if subgroup not in defined]
            reason = f"it has no value in {'fold' if len(lacking) == 1 else 'the folds'} {listing(lacking)}"
            for subgroup in (FOLD_MEAN, FOLD_SD):
                yield to_estimate(split, subgroup, measure, Value(None, why_undefined=reason)), None
            continue
        resampled = [replicates.get((split, subgroup, target, metric)) for subgroup in subgroups]
        mean, mean_replicates = _mean(split, measure, of_folds, values, resampled, settings)
        yield _no_surer_than(by_subgroup.get("all"), mean), mean_replicates
        yield _standard_deviation(split, measure, values), None


def _measure(pooled: Estimate | None, of_folds: Sequence[Estimate]) -> Measure:
    """The summaries rest on the same cases as the pooled value."""
    first = of_folds[0]
    if pooled is not None:
        support = Support(pooled.unit, pooled.n_patients, pooled.n_cases, pooled.n_events)
    else:
        support = Support(first.unit, max(row.n_patients for row in of_folds), sum(r.n_cases for r in of_folds), None)
    return Measure(first.target, first.definition, support)


def _mean(
    split: str,
    measure: Measure,
    of_folds: Sequence[Estimate],
    values: Sequence[float],
    resampled: Sequence[Floats | None],
    settings: Bootstrap,
) -> tuple[Estimate, Floats | None]:
    mean = sum(values) / len(values)
    if math.isnan(mean):
        return to_estimate(split, FOLD_MEAN, measure, Value(None, why_undefined="a fold's value is infinite")), None
    replicates = [row for row in resampled if row is not None]
    if any(row.ci_low is None for row in of_folds):
        has_some = any(row.ci_low is not None or row.has_note("NO_INTERVAL") for row in of_folds)
        value = Value(mean, notes=(_FOLD_WITHOUT_INTERVAL,) if has_some else ())
        return to_estimate(split, FOLD_MEAN, measure, value), None
    if len(replicates) < len(of_folds):
        note = Note("NO_INTERVAL", "No confidence interval is given: {reason}.", reason="this metric is not resampled")
        return to_estimate(split, FOLD_MEAN, measure, Value(mean, notes=(note,))), None

    mean_replicates = np.mean(replicates, axis=0)
    value = value_of(measure, Spread(mean, mean_replicates, settings.resamples), settings.level)
    if value.interval and value.interval[1] - value.interval[0] <= 1e-12:
        # Every fold is at the end of its range, as with a sensitivity of 1. The folds' own intervals allow for that.
        lows, highs = [row.ci_low or 0.0 for row in of_folds], [row.ci_high or 0.0 for row in of_folds]
        value = replace(value, interval=(float(np.mean(lows)), float(np.mean(highs))))
    return to_estimate(split, FOLD_MEAN, measure, value), mean_replicates


def _no_surer_than(pooled: Estimate | None, mean: Estimate) -> Estimate:
    """The mean has the patients of the pooled value, so it takes over that value's warning and its allowances."""
    if pooled is None or mean.estimate is None or mean.ci_low is None or mean.ci_high is None:
        return mean
    if pooled.interval_method == "bootstrap":
        assert pooled.estimate is not None and pooled.ci_low is not None and pooled.ci_high is not None
        limits = np.array([pooled.ci_low, pooled.ci_high]) + (mean.estimate - pooled.estimate)
        lowest, highest = mean.definition.lowest, mean.definition.highest
        low, high = limits.clip(-math.inf if lowest is None else lowest, highest).tolist()
        mean = replace(mean, ci_low=min(mean.ci_low, low), ci_high=max(mean.ci_high, high))
    if mean.why_narrow:
        return mean
    return replace(mean, notes=(*mean.notes, *(note for note in pooled.notes if note.code == MAY_BE_NARROW.code)))


def _standard_deviation(split: str, measure: Measure, values: Sequence[float]) -> Estimate:
    if not all(map(math.isfinite, values)):
        return to_estimate(split, FOLD_SD, measure, Value(None, why_undefined="a fold's value is infinite"))
    return to_estimate(split, FOLD_SD, measure, Value(float(np.std(values, ddof=1)), notes=(_IS_NO_INTERVAL,)))
