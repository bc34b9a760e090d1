"""Estimates each arm's curve, NoC and time, and each further arm's difference from the first."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from medassay.evaluation.averages import Rows
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere
from medassay.evaluation.task import Evaluation, Measured
from medassay.notes import Note
from medassay.phrases import count, listing
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.stats.metric import Metric
from medassay.stats.summaries import mean_by_group
from medassay.tasks.interactive.metrics import (
    FORMULAS_AT_A_TARGET,
    NOC,
    OVERLAPS,
    SECONDS_PER_CASE,
    after_interaction,
    run_values,
)
from medassay.tasks.interactive.protocol_gate import Protocol, compare_arms
from medassay.tasks.interactive.protocols import declared_protocols
from medassay.tasks.interactive.runs import ONE_ARM, RunTable, targets_of

_AT_A_TARGET = {metric.name for metric in FORMULAS_AT_A_TARGET}
_ON_SHARED_OBJECTS = Note("ON_SHARED_OBJECTS", "Based on the objects that both arms segmented.")

_Values = Mapping[Metric, Floats]  # each run's, or each object's


def measure(run: Evaluation) -> Measured:
    """Estimates the runs' metrics in every split and subgroup, and compares the arms' protocols."""
    declared = declared_protocols(run.settings)
    logged = {arm: run.about["protocols"].get(arm, {}) for arm in run.about["arm"]}
    targets = targets_of(run.settings)
    rule = Note(
        "NOC_RULE",
        "The target is a value of {overlap}, to be reached within {budget}.",
        overlap=OVERLAPS[run.about["measure"]].label,
        budget=count(run.about["budget"], "interaction"),
    )
    return Measured(
        estimate_everywhere(run, lambda part: _statistics(run, part, targets, rule)),
        warnings=_warn_of_arms(declared, logged, highest_target=targets[-1]),
        claims=compare_arms(declared, logged, run.settings.key("interactive", "arms")),
        captioned=[rule],
    )


def _warn_of_arms(
    declared: Mapping[str, Protocol], logged: Mapping[str, Protocol], *, highest_target: float
) -> list[Note]:
    warnings = []
    absent = [arm for arm in declared if arm not in logged]
    is_the_unnamed_arm = len(declared) == 1 and ONE_ARM in logged  # a folder of masks does not name its arm
    if absent and not is_the_unnamed_arm:
        template = "These arms are listed in `interactive.arms` but have no runs: {arms}."
        warnings.append(Note("ARM_WITHOUT_RUNS", template, arms=listing(absent)))
    for arm, protocol in logged.items():
        aims = protocol.get("target") or declared.get(arm, {}).get("target", ())
        aim = max(map(float, aims), default=highest_target)
        if aim < highest_target:
            template = (
                "The {arm} arm aimed for an overlap of only {aim:g}, so runs that stopped there count as failures to "
                "reach {target:g}."
            )
            warnings.append(Note("ARM_STOPS_BELOW_TARGET", template, arm=arm, aim=aim, target=highest_target))
    return warnings


def _statistics(run: Evaluation, part: Slice, targets: list[float], rule: Note) -> list[Statistic]:
    table = RunTable(part.scored.items["runs"], run.about)
    summaries = run_values(table.curves(), targets)
    values = summaries | _points_of_curves(table) if part.subgroup == EVERYONE else summaries
    is_in_arm = {arm: table.numbers("arm") == number for number, arm in enumerate(run.about["arm"])}

    statistics = []
    for arm, is_its_run in is_in_arm.items():
        if is_its_run.any():
            arm_values = {metric: column[is_its_run] for metric, column in values.items()}
            means = _means(part, arm, table.cases[is_its_run], arm_values, rule)
            statistics.append(_failing_at(run.about["budget"], means))
            statistics.append(_time_per_case(part, arm, table, is_its_run))

    first_arm, *further_arms = run.about["arm"]
    for arm in further_arms:
        cases, differences = _paired_differences(table, summaries, is_in_arm[arm], is_in_arm[first_arm])
        if len(cases):
            statistics.append(_means(part, f"{arm} minus {first_arm}", cases, differences, rule, _ON_SHARED_OBJECTS))
    return statistics


def _points_of_curves(table: RunTable) -> dict[Metric, Floats]:
    """The state before any interaction is a point only if every run has it."""
    points = {}
    for name, overlap in OVERLAPS.items():
        for interaction, values in enumerate(table.curve(name).T):
            if not np.isnan(values).any():
                points[after_interaction(overlap, interaction)] = values
    return points


def _means(part: Slice, target: str, cases: Ints, values: _Values, rule: Note, *notes: Note) -> Statistic:
    """Returns each metric's mean over objects. All carry the `notes`, and those at a target the `rule` too."""
    rows = Rows(part, cases, np.column_stack(list(values.values())), "object")
    support = rows.support(np.ones(len(cases), dtype=bool), len(cases))
    measures = []
    for metric in values:
        mean = Measure(target, metric, support, notes=notes)
        if metric.base_name in _AT_A_TARGET:
            mean = replace(mean, notes=(rule, *notes))
        measures.append(mean.as_share() if metric.is_counted else mean)
    return rows.statistic(measures, medians=False)


def _failing_at(budget: int, means: Statistic) -> Statistic:
    """A run that fails outright uses its whole budget of interactions."""
    measures = [
        replace(mean, failure_value=budget) if mean.definition.base_name == NOC.name else mean
        for mean in means.measures
    ]
    return replace(means, measures=measures)


def _mean_by_object(table: RunTable, values: Floats, is_used: Bools) -> tuple[Floats, Ints]:
    """Returns the mean over each object's repeats, and each object's id, from which `_cases_of` tells its case."""
    object_ids = table.cases * len(table.about["object"]) + table.numbers("object")
    return mean_by_group(values[is_used], object_ids[is_used])


def _cases_of(table: RunTable, object_ids: Ints) -> Ints:
    return object_ids // len(table.about["object"])


def _paired_differences(table: RunTable, values: _Values, in_arm: Bools, in_first_arm: Bools) -> tuple[Ints, _Values]:
    """Returns the case of each object that both arms worked on, and the arm's values minus the first arm's."""
    columns = np.column_stack(list(values.values()))
    means, object_ids = _mean_by_object(table, columns, in_arm)
    first_means, first_object_ids = _mean_by_object(table, columns, in_first_arm)
    shared_ids, rows, first_rows = np.intersect1d(object_ids, first_object_ids, return_indices=True)
    differences = means[rows] - first_means[first_rows]
    # A difference has neither the range of its metric nor that metric's kind of interval.
    metrics = [replace(one, lowest=None, highest=None, is_counted=False, interval_scale="difference") for one in values]
    return _cases_of(table, shared_ids), dict(zip(metrics, differences.T, strict=True))


def _time_per_case(part: Slice, arm: str, table: RunTable, in_arm: Bools) -> Statistic:
    """A case's time is the sum over its objects. One object without a time leaves the case without one."""
    object_seconds, object_ids = _mean_by_object(table, table.seconds, in_arm)
    cases, row_of_object = np.unique(_cases_of(table, object_ids), return_inverse=True)
    case_seconds = np.bincount(row_of_object, object_seconds).astype(float)
    rows = Rows(part, cases, case_seconds[:, np.newaxis])
    is_timed = ~np.isnan(case_seconds)
    mean = Measure(arm, SECONDS_PER_CASE, rows.support(is_timed), "no time was logged")
    if not is_timed.all():
        untimed = count(int((~is_timed).sum()), "case")
        mean = mean.with_note(
            Note("TIME_INCOMPLETE", "Leaves out {cases} for which the logged time is incomplete.", cases=untimed)
        )
    return rows.statistic([mean], medians=True)
