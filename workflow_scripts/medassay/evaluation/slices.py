"""Splits, subgroups and folds, written once for every task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from medassay.evaluation.fold_summaries import summarise_folds
from medassay.evaluation.task import Evaluation, Scored
from medassay.stats import bootstrap
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Estimate, Measure, Value, to_estimate
from medassay.stats.labels import fold_subgroup

EVERYONE = "all"

_VALUES_RESAMPLED_AT_ONCE = 25_000_000


@dataclass(frozen=True)
class Slice:
    """The scored cases of one split and one subgroup."""

    split: str
    subgroup: str
    scored: Scored
    patients: Ints  # each case's row in the split's weights
    n_drawn: int  # the split's patients, with or without a prediction, so that every model gets the same draw
    folds: Ints | None = None  # each case's fold, where the split is divided into folds

    def only(self, kept: Bools, subgroup: str = "") -> "Slice":
        folds = None if self.folds is None else self.folds[kept]
        return Slice(
            self.split, subgroup or self.subgroup, self.scored.only(kept), self.patients[kept], self.n_drawn, folds
        )

    def within_folds(self, groups: Ints) -> Ints:
        """Splits each group of cases, such as a patient's, by fold, since each fold is another model's prediction.

        Args:
            groups: A number for each case. The numbers that come back are in the same order as these.
        """
        if self.folds is None:
            return groups
        numbers: Ints = groups * (self.folds.max(initial=0) + 1) + self.folds
        return numbers

    def patients_of(self, cases: Ints) -> Ints:
        return self.patients[np.searchsorted(self.scored.cases, cases)]


def slices(run: Evaluation, split: str) -> Iterator[Slice]:
    """The whole split first, then each level of each factor that has a case, and then each fold."""
    members, scored = run.cohort.splits[split], run.scored[split]
    rows, n_drawn = bootstrap.index_patients([run.cohort.patients[case] for case in members])
    patients = rows[np.searchsorted(members, scored.cases)]
    folds = run.cohort.folds if run.cohort.is_divided(split) else None
    whole = Slice(split, EVERYONE, scored, patients, n_drawn, np.array(folds.codes)[scored.cases] if folds else None)
    yield whole
    for name, factor in run.cohort.factors.items():
        codes = np.array(factor.codes)[scored.cases]
        for code, level in enumerate(factor.levels):
            in_level = codes == code
            if in_level.any():
                yield whole.only(in_level, f"{name}={level}")
    if folds and folds.is_listed:
        for code, name in enumerate(folds.names):
            in_fold = np.asarray(whole.folds) == code
            if in_fold.any():
                yield whole.only(in_fold, fold_subgroup(name))


def whole_split(run: Evaluation, split: str) -> Slice:
    return next(slices(run, split))


def estimate_everywhere(run: Evaluation, statistics_of: Callable[[Slice], Sequence[Statistic]]) -> list[Estimate]:
    """A task's statistics, with intervals, for every evaluated split, subgroup and fold, and over the folds."""
    estimates = []
    of_folds: dict[tuple[str, str, str, str], Floats] = {}
    for split in run.cohort.evaluate_on:
        for subgroup, measure, value, resampled in _resample_slices(run, split, statistics_of):
            estimate = to_estimate(split, subgroup, measure, value)
            estimates.append(estimate)
            key = split, estimate.subgroup, estimate.target, estimate.metric
            if run.replicates is not None and not measure.support.no_interval:
                run.replicates[key] = resampled
            if run.cohort.is_fold_subgroup(estimate.subgroup):
                of_folds[key] = resampled
    return with_fold_summaries(run, estimates, of_folds)


def _resample_slices(
    run: Evaluation, split: str, statistics_of: Callable[[Slice], Sequence[Statistic]]
) -> Iterator[tuple[str, Measure, Value, Floats]]:
    """A statistic's memory grows with its slice, so a very large split is resampled some slices at a time."""
    waiting: list[tuple[str, Statistic]] = []
    n_values = 0
    for part in slices(run, split):
        waiting += [(part.subgroup, statistic) for statistic in statistics_of(part)]
        n_values += part.scored.values.size
        n_drawn = part.n_drawn  # the same in every slice
        del part  # it holds a copy of its cases' values
        if n_values >= _VALUES_RESAMPLED_AT_ONCE:
            yield from _resample_together(run, waiting, n_drawn)
            waiting, n_values = [], 0
    if waiting:
        yield from _resample_together(run, waiting, n_drawn)


def _resample_together(
    run: Evaluation, by_subgroup: Sequence[tuple[str, Statistic]], n_drawn: int
) -> Iterator[tuple[str, Measure, Value, Floats]]:
    statistics = [statistic for _, statistic in by_subgroup]
    replicates = bootstrap.resample(statistics, n_drawn, run.bootstrap)
    values = bootstrap.intervals(statistics, replicates, n_drawn, run.bootstrap)
    for (subgroup, statistic), its_values, its_replicates in zip(by_subgroup, values, replicates, strict=True):
        for measure, value, resampled in zip(statistic.measures, its_values, its_replicates, strict=True):
            yield subgroup, measure, value, resampled


def with_fold_summaries(
    run: Evaluation, estimates: Sequence[Estimate], replicates: Mapping[tuple[str, str, str, str], Floats]
) -> list[Estimate]:
    """Adds the mean and the SD over the folds to each figure that lacks them. `replicates` are those of the folds."""
    summaries = []
    for row, resampled in summarise_folds(run.cohort.folds, estimates, replicates, run.bootstrap):
        summaries.append(row)
        if run.replicates is not None and resampled is not None:
            run.replicates[row.cohort, row.subgroup, row.target, row.metric] = resampled
    return [*estimates, *summaries]
