"""Rule `assess_calibration`."""

from medassay.steps.evaluation import run_stage
from medassay.workflow import layout
from medassay.workflow.layout import Place


def run(place: Place) -> None:
    run_stage(
        place, lambda task, own: task.calibrate(own), after=layout.METRICS_RECORD, record=layout.CALIBRATION_RECORD
    )
