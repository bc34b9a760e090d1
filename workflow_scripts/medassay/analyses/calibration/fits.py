"""The calibration intercept and slope, by logistic regression of the label on the logit of the probability."""

from collections.abc import Iterator

import numpy as np

from medassay.analyses.calibration.metrics import CALIBRATION_INTERCEPT, CALIBRATION_SLOPE
from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.estimates import Measure, Value
from medassay.stats.logistic import last_coefficient
from medassay.tasks.classification.sample import Sample

_CLIP = 1e-10  # how near to 0 or 1 a probability may be, so that its logit is finite
_LARGEST_LOGIT = float(np.log((1 - _CLIP) / _CLIP))


def intercepts_and_slopes(sample: Sample, level: float) -> Iterator[tuple[Measure, Value]]:
    """Yields each class's intercept and then its slope, with intervals at the confidence `level`."""
    all_logits, n_clipped = _clipped_logits(sample)
    for target, name in enumerate(sample.targets):
        missing_side = sample.lacks(target)
        if missing_side:
            intercept = slope = Value(None)
        else:
            rows = sample.rows_of(target)
            logits, labels = np.ascontiguousarray(all_logits[rows, target]), sample.labels[rows, target]
            intercept = _fit_intercept(logits, labels, sample.patients[rows], level)
            slope = _fit_slope(logits, labels, sample.patients[rows], level)
        support, notes = sample.supports[target], _notes_on_clipping(int(n_clipped[target]))
        yield Measure(name, CALIBRATION_INTERCEPT, support, missing_side, notes), intercept
        yield Measure(name, CALIBRATION_SLOPE, support, missing_side, notes), slope


def _fit_intercept(logits: Floats, positive: Bools, patients: Ints, level: float) -> Value:
    """Fits a in logit(P(positive)) = a + logit."""
    return last_coefficient(np.ones((len(logits), 1)), positive, patients, offset=logits, level=level)


def _fit_slope(logits: Floats, positive: Bools, patients: Ints, level: float) -> Value:
    """Fits b in logit(P(positive)) = a + b * logit, with an intercept of its own."""
    if logits.min() == logits.max():
        return Value(None, why_undefined="every score is the same")
    if logits[~positive].max() <= logits[positive].min() or logits[positive].max() <= logits[~positive].min():
        return Value(None, why_undefined="the scores separate the classes perfectly, so the slope is infinite")
    design = np.column_stack([np.ones(len(logits)), logits - logits.mean()])
    return last_coefficient(design, positive, patients, offset=np.zeros(len(logits)), level=level)


def _clipped_logits(sample: Sample) -> tuple[Floats, Ints]:
    """Returns the logits, and how many of each target's were clipped."""
    logits = sample.scores
    if sample.scale != "logit":
        probabilities = sample.probabilities
        with np.errstate(divide="ignore"):
            logits = np.log(probabilities) - np.log1p(-probabilities)
    is_clipped = np.abs(logits) > _LARGEST_LOGIT + 1e-9
    if sample.known is not None:
        is_clipped &= sample.known
    return logits.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT), is_clipped.sum(axis=0)


def _notes_on_clipping(n_clipped: int) -> tuple[Note, ...]:
    if not n_clipped:
        return ()
    template = "For this fit, {probabilities} at or very near 0 or 1 had to be clipped to {clip:g} from that limit."
    probabilities = count(n_clipped, "probability", "probabilities")
    return (Note("PROBABILITIES_CLIPPED", template, probabilities=probabilities, clip=_CLIP),)
