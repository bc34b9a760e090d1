"""Tests whether a task's main metrics differ between subgroups.

A level's resamples are those of its row in `metrics.csv`. Only a rest of several levels is new, and the task measures
it as it does any subgroup.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from medassay.analyses.subgroups.contrasts import Contrast, contrasts_in, with_rests_as_subgroups
from medassay.analyses.subgroups.differences import (
    OF_THE_TASK,
    Difference,
    Side,
    difference_between,
    to_json,
    untested,
)
from medassay.analyses.subgroups.sizes import Sizes
from medassay.evaluation.headline import headline_of
from medassay.evaluation.slices import EVERYONE, slices
from medassay.evaluation.task import Evaluation, Measured, Task
from medassay.grouping import grouped
from medassay.stats.estimates import Estimate
from medassay.stats.gaps import Group
from medassay.stats.intervals import Spread
from medassay.stats.labels import is_a_class

# A rest needs only a variance, which takes fewer resamples than the percentiles of an interval do.
_MOST_LEVELS = 5
MOST_RESAMPLES_OF_A_REST = 250
_VALUES_MEASURED_AT_ONCE = 4_000_000
# These averages weigh the classes by their size, or repeat the macro average.
_UNTESTED_TARGETS = ("micro", "pairwise", "obuchowski")
_BETWEEN_ARMS = " minus "  # in the name of a target that is itself a difference


@dataclass(frozen=True)
class _Subgroup:
    """The tested estimates of one subgroup, by target and metric."""

    sides: dict[tuple[str, str], Side]

    def classes_with(self, metric: str) -> set[str]:
        """Returns the classes that its macro average of this metric covers."""
        rows = [side.row for side in self.sides.values() if side.row.metric == metric]
        return {row.target for row in rows if is_a_class(row.target) and row.estimate is not None}


def measure(task: Task, run: Evaluation, estimates: Sequence[Estimate]) -> Measured:
    """Gives no row of `metrics.csv`. `run.replicates` must hold the resamples of the `estimates`."""
    figures = {}
    for split in run.cohort.evaluate_on:
        if contrasts := contrasts_in(run, split):
            metrics = tested_metrics(task, run, estimates)
            wanted = {contrast.subgroup for contrast in contrasts} | {contrast.other_subgroup for contrast in contrasts}
            subgroups = _subgroups(task, run, split, [row for row in estimates if row.subgroup in wanted], metrics)
            subgroups |= _rests(task, run, contrasts, metrics)
            rows = [row for contrast in contrasts for row in _differences(contrast, subgroups, run.bootstrap.level)]
            figures[split] = {OF_THE_TASK: to_json(rows)}
    return Measured([], figures)


def tested_metrics(task: Task, run: Evaluation, estimates: Sequence[Estimate]) -> set[str]:
    """Returns the task's headline, the study's own, and the task's `main_metrics`, at their levels.

    A few levels are horizons, each of which matters. Of many, such as thresholds of overlap, the first stands for all.
    """
    metrics = {task.headline(run.cohort, estimates)[1], headline_of(task, run.cohort, run.settings, estimates)[1]}
    definitions = {row.metric: row.definition for row in estimates if row.subgroup == EVERYONE}
    for name in task.main_metrics:
        at_levels = [metric.name for metric in definitions.values() if metric.level and metric.base_name == name]
        if len(at_levels) > _MOST_LEVELS:
            at_levels = at_levels[:1]
        metrics.update([name] if name in definitions else at_levels)
    return metrics


def _subgroups(
    task: Task, run: Evaluation, split: str, estimates: Sequence[Estimate], metrics: Collection[str]
) -> dict[str, _Subgroup]:
    rows_by_subgroup = grouped(
        (row.subgroup, row)
        for row in estimates
        if row.cohort == split and row.metric in metrics and _is_tested(row.target)
    )
    subgroups = {}
    for part in slices(run, split):
        if rows := rows_by_subgroup.get(part.subgroup):
            sizes = Sizes(task, run, part)
            sides = {(row.target, row.metric): Side(row, _group(run, row, sizes)) for row in rows}
            subgroups[part.subgroup] = _Subgroup(sides)
    return subgroups


def _is_tested(target: str) -> bool:
    return target not in _UNTESTED_TARGETS and _BETWEEN_ARMS not in target


def _group(run: Evaluation, row: Estimate, sizes: Sizes) -> Group | None:
    """An estimate that has no interval in `metrics.csv` is not tested either."""
    assert run.replicates is not None
    replicates = run.replicates.get((row.cohort, row.subgroup, row.target, row.metric))
    if replicates is None or row.estimate is None or row.ci_low is None:
        return None
    # A copy, so that the resamples of a rest's other metrics need not stay in memory.
    return Group.from_resamples(Spread(row.estimate, replicates.copy(), run.bootstrap.resamples), sizes.behind(row))


def _rests(
    task: Task, run: Evaluation, contrasts: Sequence[Contrast], metrics: Collection[str]
) -> dict[str, _Subgroup]:
    """Measures each rest that is more than one level.

    Each is nearly a copy of the split, so a large split takes only as many at once as it has factors. The first pass
    held that many copies too.
    """
    contrasts = [contrast for contrast in contrasts if contrast.other_level is None]
    if not contrasts:
        return {}
    split = contrasts[0].split
    n_values = max(run.scored[split].values.size, len(run.cohort.case_ids))
    n_at_once = max(len(run.cohort.factors), _VALUES_MEASURED_AT_ONCE // n_values)
    bootstrap = replace(run.bootstrap, resamples=min(run.bootstrap.resamples, MOST_RESAMPLES_OF_A_REST))
    wanted = {contrast.other_subgroup for contrast in contrasts}
    rests: dict[str, _Subgroup] = {}
    for start in range(0, len(contrasts), n_at_once):
        of_rests = with_rests_as_subgroups(run, contrasts[start : start + n_at_once])
        of_rests = replace(of_rests, bootstrap=bootstrap, numbers_only=True, replicates={})
        of_rests = replace(of_rests, unwanted_targets=_UNTESTED_TARGETS, unwanted_subgroups=[EVERYONE])
        estimates = [row for row in task.measure(of_rests).estimates if row.subgroup in wanted]
        rests |= _subgroups(task, of_rests, split, estimates, metrics)
    return rests


def _differences(contrast: Contrast, subgroups: dict[str, _Subgroup], level: float) -> Iterator[Difference]:
    own, other = (subgroups.get(name, _Subgroup({})) for name in (contrast.subgroup, contrast.other_subgroup))
    for (target, metric), side in own.sides.items():
        if target == "macro" and own.classes_with(metric) != other.classes_with(metric):
            yield untested(contrast, side.row, "the two averages cover different classes or structures")
        else:
            yield difference_between(contrast, side, other.sides.get((target, metric)), level)
