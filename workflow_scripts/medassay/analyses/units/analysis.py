"""Measures the headline again by case and by patient."""

from collections.abc import Sequence
from dataclasses import replace

from medassay.evaluation.headline import headline_of
from medassay.evaluation.slices import EVERYONE
from medassay.evaluation.task import Evaluation, Measured, Task
from medassay.evaluation.units import Unit
from medassay.stats.estimates import Estimate


def measure(task: Task, run: Evaluation, estimates: Sequence[Estimate]) -> Measured:
    """Gives rows such as `auroc@patient_max`, unless every patient has one case, so that the units are all the same."""
    split = run.cohort.evaluate_on[0]
    cases = run.cohort.splits[split]
    if len({run.cohort.patients[case] for case in cases}) == len(cases):
        return Measured([])
    headline = headline_of(task, run.cohort, run.settings, estimates)
    whole_split = replace(run.cohort, factors={}, evaluate_on=[split])
    rows = []
    for unit in task.units(run):
        by_unit = estimates
        if unit != Unit.of(run.settings):
            settings = unit.applied_to(run.settings)
            rerun = replace(run, settings=settings, cohort=whole_split, numbers_only=True, replicates=None)
            rerun = replace(rerun, unwanted_targets={"micro"} - {headline[0]})
            by_unit = task.measure(rerun).estimates
        overall = [row for row in by_unit if row.cohort == split and row.subgroup == EVERYONE]
        rows += task.rows_for_unit(run, unit, overall, headline)
    return Measured(rows)
