"""The statistics of any task that gives each case, or each object, a value of its own."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.evaluation.slices import Slice
from medassay.stats.arrays import Bools, Floats, Ints, Weights
from medassay.stats.bootstrap import Statistic
from medassay.stats.clusters import Clusters, by_jackknife_group, effective_number
from medassay.stats.estimates import MIN_PATIENTS, Measure, Support
from medassay.stats.shares import Share
from medassay.stats.summaries import Means, Medians, mean_by_group


@dataclass(frozen=True)
class Rows:
    """A table of values within one slice, with a column for each measure and NaN where there is no value."""

    part: Slice
    cases: Ints  # of each row
    values: Floats
    unit: str = "case"  # with `patient`, a patient's rows are averaged first

    def support(self, counted: Bools, n_events: int | None = None) -> Support:
        """What an estimate rests on that uses the `counted` rows."""
        cases = np.unique(self.cases[counted])
        patients = self.part.patients_of(self.cases[counted])
        n_patients = len(np.unique(patients))
        too_few = f"there are fewer than {MIN_PATIENTS} patients" if n_patients < MIN_PATIENTS else ""
        if self.unit == "patient":
            clusters = Clusters(len(np.unique(self.part.patients)), n_patients)
        else:
            clusters = replace(Clusters.of(patients), n_effective=effective_number(self.part.patients))
        return Support(self.unit, n_patients, len(cases), n_events, too_few, clusters=clusters)

    def statistic(self, measures: Sequence[Measure], *, medians: bool) -> Statistic:
        """The mean of each column and then, with `medians`, the median of each. `measures` describe the means."""
        values, patients = self.values, self.part.patients_of(self.cases)
        if self.unit == "patient":
            units = self.part.within_folds(self.part.patients)[np.searchsorted(self.part.scored.cases, self.cases)]
            values, _ = mean_by_group(values, units)
            patients = patients[np.unique(units, return_index=True)[1]]
        compute_means = Means(values, patients, self.part.n_drawn)
        means = [_with_share(measure, column, patients) for measure, column in zip(measures, values.T, strict=True)]
        if not medians:
            return Statistic(means, compute_means)
        compute_medians = Medians(values, patients)

        def compute(weights: Weights) -> Floats:
            return np.vstack([compute_means(weights), compute_medians(weights)])

        of_medians = [
            _with_sides(median_of(mean), column, patients) for mean, column in zip(means, values.T, strict=True)
        ]
        return Statistic([*means, *of_medians], compute)


def median_of(mean: Measure) -> Measure:
    return replace(mean, definition=mean.definition.median(), share=None)


def _with_sides(median: Measure, values: Floats, patients: Ints) -> Measure:
    """Leaving out a patient hardly moves a median. Their influence is their values above it, less those below it."""
    clusters, counted = median.support.clusters, ~np.isnan(values)
    if clusters is None or clusters.cases_by_group is None or not counted.any():
        return median
    middle = np.quantile(values[counted], 0.5, method="lower")
    sides = (values[counted] > middle).astype(float) - (values[counted] < middle)
    return replace(median, influence=by_jackknife_group(np.bincount(patients[counted], sides).astype(float)))


def _with_share(measure: Measure, values: Floats, patients: Ints) -> Measure:
    """The mean of hits and misses is a share, and gets a share's interval."""
    if not measure.definition.is_counted:
        return measure
    counted = ~np.isnan(values)
    if not np.isin(values[counted], (0, 1)).all():
        return measure
    return replace(measure, share=Share.of(values[counted], patients[counted]))


def counts(measures: Sequence[Measure], numbers: Sequence[int]) -> Statistic:
    """Plain counts, as rows without an interval."""
    column = np.array(numbers, dtype=float)[:, None]
    fixed = [replace(measure, fixed=True) for measure in measures]
    return Statistic(fixed, lambda weights: column.repeat(weights.shape[1], axis=1))


def cells(values: Iterable[float]) -> list[float | None]:
    """For JSON and CSV, where an undefined value is empty."""
    return [None if math.isnan(value) else float(value) for value in values]
