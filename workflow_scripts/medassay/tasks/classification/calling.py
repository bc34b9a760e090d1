"""How a unit comes by its predicted classes: from its scores, from one number, or from the model itself."""

from dataclasses import replace

from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.stats.arrays import Bools
from medassay.tasks.classification.options import SOLE_OUTPUTS
from medassay.tasks.classification.sample import Sample
from medassay.tasks.classification.thresholds import HIGHEST_SCORE_CALLED, Threshold, calls

CLASS_GIVEN = Note("CLASS_GIVEN", "The predicted class is the one that the model gave.")
GRADE_CUT = Note("GRADE_CUT", "The predicted grade is the output of the model, divided at the cut points.")
BY_PREDICTED_GRADE = Note("BY_PREDICTED_GRADE", "The result is positive if the predicted grade is this one or higher.")
WAYS_OF_CALLING = (HIGHEST_SCORE_CALLED, CLASS_GIVEN, GRADE_CUT, BY_PREDICTED_GRADE)


def calls_in(sample: Sample, thresholds: list[Threshold] | None) -> Bools:
    """Returns whether each target is called for each unit, shape (n_units, n_targets)."""
    return calls(sample, thresholds) if sample.called is None else sample.called


def how_called(sample: Sample) -> Note:
    """Returns the note for a result that rests on no threshold."""
    if sample.called is not None:
        return BY_PREDICTED_GRADE
    return {"call": CLASS_GIVEN, "grade": GRADE_CUT}.get(sample.scale, HIGHEST_SCORE_CALLED)


def without_needless_threshold(run: Evaluation) -> Evaluation:
    """The assessment's `threshold` is for the models that score each class. Calls, as 0 and 1, take the default."""
    if run.model.scores not in SOLE_OUTPUTS:
        return run
    return replace(run, settings=run.settings.with_options(threshold=None))
