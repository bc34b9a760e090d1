"""Rule `compute_metrics`: the task's own metrics, then those of each analysis that has no rule of its own."""

from dataclasses import replace
from functools import partial

from medassay.analyses import analysis_packages
from medassay.evaluation.task import Evaluation, Measured, Task
from medassay.parts import parts_of
from medassay.pipeline.steps.evaluation import run_stage


def measure(task: Task, evaluation: Evaluation) -> Measured:
    if evaluation.replicates is None and evaluation.settings.subgroups:
        # The tests between subgroups reuse the resamples, which are saved only for a comparison of models.
        evaluation = replace(evaluation, replicates={})
    by_task = task.measure(evaluation)
    measured = by_task
    for analyse in parts_of(analysis_packages(), "analysis", "measure"):
        measured = measured.joined_with(analyse(task, evaluation, by_task.estimates))
    return measured


run = partial(run_stage, measure)
