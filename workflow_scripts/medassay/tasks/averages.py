"""The statistics of any task that gives each case, or each object, a value of its own."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.stats.arrays import Bools, Floats, Ints, Weights
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import MIN_PATIENTS, Measure, Support
from medassay.stats.summaries import Means, Medians, mean_by_group
from medassay.tasks.slices import Slice

MEDIAN = "_median"


@dataclass(frozen=True)
class Rows:
    """A table of values within one slice, with NaN where there is none."""

    part: Slice
    cases: Ints  # of each row
    values: Floats
    unit: str = "case"  # with `patient`, a patient's rows are averaged first

    def support(self, counted: Bools, n_events: int | None = None) -> Support:
        cases = np.unique(self.cases[counted])
        n_patients = len(np.unique(self.part.patients_of(cases)))
        too_few = f"fewer than {MIN_PATIENTS} patients" if n_patients < MIN_PATIENTS else ""
        return Support(self.unit, n_patients, len(cases), n_events, too_few)

    def statistic(self, measures: Sequence[Measure], *, medians: bool) -> Statistic:
        """`measures` name the columns' means. The medians follow them, in the same order."""
        values, patients = self.values, self.part.patients_of(self.cases)
        if self.unit == "patient":
            values, patients = mean_by_group(values, patients)
        means = Means(values, patients, self.part.n_drawn)
        if not medians:
            return Statistic(list(measures), means)
        middles = Medians(values, patients)

        def compute(weights: Weights) -> Floats:
            return np.vstack([means(weights), middles(weights)])

        return Statistic([*measures, *(replace(own, metric=own.metric + MEDIAN) for own in measures)], compute)


def counts(measures: Sequence[Measure], numbers: Sequence[int]) -> Statistic:
    """Plain counts, as rows without an interval."""
    column = np.array(numbers, dtype=float)[:, None]
    return Statistic([replace(own, fixed=True) for own in measures], lambda drawn: column.repeat(drawn.shape[1], 1))


def cells(values: Iterable[float]) -> list[float | None]:
    """For JSON and CSV, where an undefined value is empty."""
    return [None if math.isnan(value) else float(value) for value in values]
