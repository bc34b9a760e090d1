"""Paired differences, candidate minus baseline: the rows of `comparison.csv`."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from medassay.analyses.release.wording import result_name
from medassay.cohort.cohort import Cohort
from medassay.evaluation.distances import deviation
from medassay.evaluation.pairing import Key, Side, Test
from medassay.evaluation.slices import EVERYONE, slices
from medassay.evaluation.task import Task
from medassay.evaluation.units import Unit
from medassay.grouping import grouped
from medassay.stats.distance_spread import DistanceSpread
from medassay.stats.estimates import Estimate
from medassay.stats.intervals import Spread
from medassay.stats.labels import FOLD_MEAN, FOLD_SD
from medassay.stats.metric import Metric
from medassay.stats.significance import holm
from medassay.stats.special import ndtr, ndtri, stdtr, stdtrit

BOOTSTRAP = "bootstrap"

# Of `comparison.csv`. Each is an attribute of a `Difference`.
COLUMNS = (
    "baseline",
    "candidate",
    "cohort",
    "subgroup",
    "target",
    "metric",
    "difference",
    "ci_low",
    "ci_high",
    "p_value",
    "method",
    "margin",
    "verdict",
)

# A reader looks for these first, so they get an empty row even where too few patients leave them undefined.
_ALWAYS_LISTED = ("auroc", "dice", "cpm")
# The levels of the rows that repeat the headline by another unit of analysis. Those are never resampled in pairs.
_UNIT_LEVELS = frozenset(unit.value for unit in Unit)


@dataclass(frozen=True)
class Difference:
    """One row of `comparison.csv`. Only a row that is a criterion has a margin and a verdict."""

    baseline: str
    candidate: str
    cohort: str
    subgroup: str
    target: str
    definition: Metric
    difference: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    method: str = BOOTSTRAP
    margin: float | None = None
    verdict: str = ""

    @property
    def metric(self) -> str:
        return self.definition.name

    @property
    def key(self) -> Key:
        return self.cohort, self.subgroup, self.target, self.metric

    @property
    def gain(self) -> float:
        """The difference, turned so that higher is better. It is 0 where the difference is undefined."""
        return self.definition.direction * (self.difference or 0)

    @property
    def gain_interval(self) -> tuple[float, float] | None:
        """The interval, turned likewise."""
        if self.ci_low is None or self.ci_high is None:
            return None
        if self.definition.better == "lower":
            return -self.ci_high, -self.ci_low
        return self.ci_low, self.ci_high

    def name_in(self, cohort: Cohort, target_noun: str) -> str:
        """Returns what a reader calls this result, such as "AUROC for effusion at the North site"."""
        return result_name(self.definition, self.cohort, self.subgroup, self.target, cohort.name_of, target_noun)

    def cells(self) -> list[Any]:
        return [getattr(self, column) for column in COLUMNS]

    def to_json(self) -> dict[str, Any]:
        return dict(zip(COLUMNS, self.cells(), strict=True))


def differences(task: Task, baseline: Side, candidate: Side) -> list[Difference]:
    """Returns the bootstrap's row for each figure that both models have, and then the rows of the task's own tests."""
    rows = {}
    for key, new in candidate.estimates.items():
        if new.subgroup == FOLD_SD:  # the difference between two SDs says nothing of which model is better
            continue
        if new.subgroup == FOLD_MEAN and new.definition.distance_of:  # its interval needs one signed value a model
            continue
        if key in baseline.estimates and (row := _by_bootstrap(baseline, candidate, new, key)):
            rows[key] = row
    rows |= _emptied_for_calls(task, (baseline, candidate), rows.values())
    tested = [*rows.values(), *_by_paired_tests(task, baseline, candidate, rows)]
    return _corrected_over_subgroups(tested, candidate.run.cohort)


def spread_of(baseline: Side, candidate: Side, row: Difference) -> Spread:
    """Returns the row's difference in each resample. Both models were resampled with the same patient weights."""
    assert row.difference is not None
    if row.definition.distance_of:
        return DistanceSpread.between(own_spread(candidate, row), own_spread(baseline, row))
    with np.errstate(invalid="ignore"):  # two infinite PSNRs
        gaps = candidate.replicates[row.key] - baseline.replicates[row.key]
    return Spread(row.difference, gaps, candidate.run.bootstrap.resamples)


def own_spread(side: Side, row: Difference) -> Spread:
    """Returns the spread of one model's result. For a distance from an ideal, it is that of the signed deviation."""
    key = row.cohort, row.subgroup, row.target, row.definition.distance_of or row.metric
    own, resampled = side.estimates[key], side.replicates[key]
    assert own.estimate is not None
    if not row.definition.distance_of:
        return Spread(own.estimate, resampled, side.run.bootstrap.resamples)
    point = float(deviation(own.definition, own.estimate))
    return Spread(point, deviation(own.definition, resampled), side.run.bootstrap.resamples)


def with_interval(row: Difference, spread: Spread, level: float) -> Difference:
    """Adds the interval at that confidence level, and the two-sided p-value that goes with it."""
    interval = spread.interval(level, "difference")
    if interval is None:
        return row
    low, high = interval
    if row.definition.scale == "share":
        low, high = np.clip(interval, -1, 1).tolist()
    tail = min(spread.chance_beyond(0, side) for side in (-1, 1))
    return replace(row, ci_low=low, ci_high=high, p_value=min(1.0, 2 * tail))


def models_with_calls_only(task: Task, sides: Iterable[Side], row: Difference) -> list[str]:
    """Names the models that give yes/no decisions where the row's metric needs scores: they would lose unfairly."""
    if not row.definition.needs_scores:
        return []
    return [side.name for side in sides if task.gives_calls(side.run, row.cohort, row.target)]


def _by_bootstrap(baseline: Side, candidate: Side, new: Estimate, key: Key) -> Difference | None:
    """Returns None for a figure that is left out of the comparison."""
    old, definition = baseline.estimates[key], new.definition
    if not definition.is_compared or definition.level in _UNIT_LEVELS:
        return None
    row = Difference(baseline.name, candidate.name, new.cohort, new.subgroup, new.target, definition)
    is_resampled = key in baseline.replicates and key in candidate.replicates
    if old.estimate is None or new.estimate is None or math.isnan(new.estimate - old.estimate):
        return row if is_resampled or definition.name in _ALWAYS_LISTED else None
    row = replace(row, difference=new.estimate - old.estimate)
    if old.ci_low is None or new.ci_low is None:
        return row
    if not is_resampled:
        return None
    return with_interval(row, spread_of(baseline, candidate, row), baseline.run.bootstrap.level)


def _emptied_for_calls(task: Task, sides: Sequence[Side], rows: Iterable[Difference]) -> dict[Key, Difference]:
    """Returns the rows that need scores where a model gives calls, without their numbers."""
    emptied = {}
    by_split_and_target = grouped(((row.cohort, row.target), row) for row in rows if row.definition.needs_scores)
    for group in by_split_and_target.values():
        if models_with_calls_only(task, sides, group[0]):
            for row in group:
                emptied[row.key] = replace(row, difference=None, ci_low=None, ci_high=None, p_value=None)
    return emptied


def _corrected_over_subgroups(rows: Sequence[Difference], cohort: Cohort) -> list[Difference]:
    """Applies Holm's correction to each subgroup's p-value, over the subgroups of its metric and target.

    The folds are a family of their own. Their mean is of all cases, and is no more corrected than the pooled value.
    """
    families = grouped(
        ((row.cohort, row.target, row.metric, row.method, cohort.is_fold_subgroup(row.subgroup)), position)
        for position, row in enumerate(rows)
        if row.subgroup not in (EVERYONE, FOLD_MEAN) and row.p_value is not None
    )
    corrected = list(rows)
    for positions in families.values():
        p_values = holm([rows[position].p_value or 0 for position in positions])
        for position, p_value in zip(positions, p_values, strict=True):
            corrected[position] = replace(rows[position], p_value=p_value)
    return corrected


def _by_paired_tests(
    task: Task, baseline: Side, candidate: Side, rows: Mapping[Key, Difference]
) -> Iterator[Difference]:
    runs = baseline.run, candidate.run
    for split in baseline.run.cohort.evaluate_on:
        for parts in zip(slices(baseline.run, split), slices(candidate.run, split), strict=True):
            for test in task.paired_tests(runs, parts):
                row = rows.get((split, parts[0].subgroup, test.target, test.metric))
                if row and row.difference is not None and not math.isnan(test.variance):
                    yield _by_variance(row, test, baseline.run.bootstrap.level)


def _by_variance(row: Difference, test: Test, level: float) -> Difference:
    """Returns the row with the test's interval and p-value, by the normal law or by Student's."""
    assert row.difference is not None
    standard_error, quantile = math.sqrt(test.variance), (1 + level) / 2
    if standard_error > 1e-12:
        statistic = abs(row.difference) / standard_error
    elif abs(row.difference) > 1e-12:
        statistic = math.inf
    else:
        statistic = 0.0
    if math.isinf(test.degrees):
        critical, tail = float(ndtri(quantile)), float(ndtr(-statistic))
    else:
        critical, tail = float(stdtrit(test.degrees, quantile)), float(stdtr(test.degrees, -statistic))
    reach = standard_error * critical
    return replace(
        row, ci_low=row.difference - reach, ci_high=row.difference + reach, p_value=2 * tail, method=test.method
    )
