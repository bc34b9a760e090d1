"""Rule `compute_metrics`."""

from dataclasses import replace

from medassay.steps.evaluation import run_stage
from medassay.tasks.base import Evaluation, Findings, Task
from medassay.tasks.headline import by_unit
from medassay.workflow import layout
from medassay.workflow.layout import Place


def run(place: Place) -> None:
    run_stage(place, _measure, after=layout.SCORES_RECORD, record=layout.METRICS_RECORD)


def _measure(task: Task, run: Evaluation) -> Findings:
    found = task.measure(run)
    return replace(found, estimates=[*found.estimates, *by_unit(task, run, found.estimates)])
