"""Rule `compute_metrics`."""

from medassay.steps.evaluation import run_stage
from medassay.workflow import layout
from medassay.workflow.layout import Place


def run(place: Place) -> None:
    run_stage(place, lambda task, own: task.measure(own), after=layout.SCORES_RECORD, record=layout.METRICS_RECORD)
