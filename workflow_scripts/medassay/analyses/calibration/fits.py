"""The calibration intercept and slope, by logistic regression of the label on the logit of the probability."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from medassay.analyses.calibration.metrics import CALIBRATION_INTERCEPT, CALIBRATION_SLOPE
from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.estimates import Measure, Value
from medassay.stats.logistic import last_coefficient
from medassay.stats.threads import map_in_threads
from medassay.tasks.classification.sample import Sample

_CLIP = 1e-10  # how near to 0 or 1 a probability may be, so that its logit is finite
_LARGEST_LOGIT = float(np.log((1 - _CLIP) / _CLIP))


def intercepts_and_slopes(sample: Sample, level: float) -> Iterator[tuple[Measure, Value]]:
    """Yields each class's intercept and then its slope, with intervals at the confidence `level`."""
    outputs = sample.scores if sample.scale == "logit" else sample.probabilities
    for fits in map_in_threads(partial(_fit_class, sample, outputs, level), range(len(sample.targets))):
        yield from fits


def _fit_class(sample: Sample, outputs: Floats, level: float, target: int) -> list[tuple[Measure, Value]]:
    rows, missing_side = sample.rows_of(target), sample.lacks(target)
    logits, n_clipped = _clipped_logits(np.ascontiguousarray(outputs[rows, target]), sample.scale)
    if missing_side:
        intercept = slope = Value(None)
    else:
        labels, patients = np.ascontiguousarray(sample.labels[rows, target]), sample.patients[rows]
        intercept = _fit_intercept(logits, labels, patients, level)
        slope = _fit_slope(logits, labels, patients, level)
    name, support, notes = sample.targets[target], sample.supports[target], _notes_on_clipping(n_clipped)
    return [
        (Measure(name, CALIBRATION_INTERCEPT, support, missing_side, notes), intercept),
        (Measure(name, CALIBRATION_SLOPE, support, missing_side, notes), slope),
    ]


def _fit_intercept(logits: Floats, positive: Bools, patients: Ints, level: float) -> Value:
    """Fits a in logit(P(positive)) = a + logit."""
    return last_coefficient(np.ones((len(logits), 1)), positive, patients, offset=logits, level=level)


def _fit_slope(logits: Floats, positive: Bools, patients: Ints, level: float) -> Value:
    """Fits b in logit(P(positive)) = a + b * logit, with an intercept of its own."""
    if logits.min() == logits.max():
        return Value(None, why_undefined="every score is the same")
    if logits[~positive].max() <= logits[positive].min() or logits[positive].max() <= logits[~positive].min():
        return Value(None, why_undefined="the scores separate the classes perfectly, so the slope is infinite")
    design = np.array([np.ones(len(logits)), logits - logits.mean()]).T
    return last_coefficient(design, positive, patients, offset=np.zeros(len(logits)), level=level)


def _clipped_logits(outputs: Floats, scale: str) -> tuple[Floats, int]:
    """Returns the logits of one class's logits or probabilities, and how many were clipped."""
    logits = outputs
    if scale != "logit":
        with np.errstate(divide="ignore"):
            logits = np.log(outputs) - np.log1p(-outputs)
    n_clipped = int(np.count_nonzero(np.abs(logits) > _LARGEST_LOGIT + 1e-9))
    return logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT), n_clipped


def _notes_on_clipping(n_clipped: int) -> tuple[Note, ...]:
    if not n_clipped:
        return ()
    template = "For this fit, {probabilities} at or very near 0 or 1 had to be clipped to {clip:g} from that limit."
    probabilities = count(n_clipped, "probability", "probabilities")
    return (Note("PROBABILITIES_CLIPPED", template, probabilities=probabilities, clip=_CLIP),)
