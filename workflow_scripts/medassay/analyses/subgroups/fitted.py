"""Tests whether fitted coefficients, such as the calibration slope, differ between subgroups."""

from collections.abc import Callable, Iterable
from typing import Any

from medassay.analyses.subgroups.contrasts import Contrast, contrasts_in, with_rests_as_subgroups
from medassay.analyses.subgroups.differences import OF_CALIBRATION, Side, difference_between, to_json
from medassay.analyses.subgroups.sizes import Sizes
from medassay.evaluation.slices import Slice, slices
from medassay.evaluation.task import Evaluation, Measured, Task
from medassay.stats.estimates import Measure, Value, to_estimate
from medassay.stats.gaps import Group

Fits = Iterable[tuple[Measure, Value]]


class FittedDifferences:
    """Is shown each subgroup's fits as they are made for `metrics.csv`, so that only the rests are left to fit.

    Args:
        fit: Makes the same fits for any slice.
    """

    def __init__(self, task: Task, run: Evaluation, fit: Callable[[Slice], Fits]) -> None:
        self._task, self._run, self._fit = task, run, fit
        self._contrasts = {split: contrasts_in(run, split) for split in run.cohort.evaluate_on}
        self._sides: dict[tuple[str, str], dict[tuple[str, str], Side]] = {}  # by split and subgroup

    def add(self, part: Slice, fits: Fits) -> None:
        contrasts = self._contrasts[part.split]
        if not any(part.subgroup in (contrast.subgroup, contrast.other_subgroup) for contrast in contrasts):
            return
        sizes = Sizes(self._task, self._run, part)
        sides = self._sides[part.split, part.subgroup] = {}
        for measure, value in fits:
            row, group = to_estimate(part.split, part.subgroup, measure, value), None
            if row.estimate is not None and row.ci_low is not None:
                group = Group.from_influence(row.estimate, value.influence, sizes.behind(row), part.n_drawn)
            sides[row.target, row.metric] = Side(row, group)

    def measured(self) -> Measured:
        """Returns the differences, once every subgroup has been added."""
        figures: dict[str, Any] = {}
        for split, contrasts in self._contrasts.items():
            rows = []
            for contrast in contrasts:
                if contrast.other_level is None:
                    self._add_rest(contrast)
                own, other = self._sides[split, contrast.subgroup], self._sides[split, contrast.other_subgroup]
                for key, side in own.items():
                    rows.append(difference_between(contrast, side, other.get(key), self._run.bootstrap.level))
            if rows:
                figures[split] = {OF_CALIBRATION: to_json(rows)}
        return Measured([], figures)

    def _add_rest(self, contrast: Contrast) -> None:
        for part in slices(with_rests_as_subgroups(self._run, [contrast]), contrast.split):
            if part.subgroup == contrast.other_subgroup:
                self.add(part, self._fit(part))
