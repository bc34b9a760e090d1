"""The calibration curves that the report draws."""

import numpy as np

from medassay.progress import Progress
from medassay.stats.arrays import Floats
from medassay.stats.loess import loess
from medassay.stats.special import stdtrit
from medassay.stats.threads import map_in_threads
from medassay.tasks.classification.sample import Sample

_CURVE_POINTS = 40
_HISTOGRAM_BINS = 40
_MOST_TRIMMED = 5  # the curve stops short of so many scores at each end, which are too few to draw it through


def calibration_curves(sample: Sample, level: float) -> dict[str, dict[str, list[float]]]:
    """Returns, as plain JSON, a loess curve for each class that has both positives and negatives.

    A curve has its `predicted` and `observed` values and a `histogram` of the probabilities. With enough patients for
    an interval it also has `low` and `high`, a pointwise band at the confidence `level`.
    """
    probabilities = sample.probabilities
    targets = [target for target in range(len(sample.targets)) if not sample.lacks(target)]
    with Progress("fitting curves", len(targets)) as progress:
        curves = map_in_threads(
            lambda target: _curve(sample, target, probabilities[:, target], level), targets, progress=progress
        )
    return {sample.targets[target]: curve for target, curve in zip(targets, curves, strict=True)}


def _curve(sample: Sample, target: int, all_probabilities: Floats, level: float) -> dict[str, list[float]]:
    rows = sample.rows_of(target)
    probabilities = np.ascontiguousarray(all_probabilities[rows])
    n_trimmed = min(_MOST_TRIMMED, len(probabilities) // 20)
    lowest, highest = np.sort(probabilities)[[n_trimmed, -1 - n_trimmed]]
    predicted = np.unique(np.linspace(lowest, highest, _CURVE_POINTS))
    labels = sample.labels[rows, target].astype(float)
    observed, standard_error = loess(probabilities, labels, sample.patients[rows], predicted)
    lines = {"predicted": predicted, "observed": observed}
    if not sample.supports[target].no_interval:
        margin = stdtrit(sample.supports[target].n_patients - 1, (1 + level) / 2) * standard_error
        lines |= {"low": observed - margin, "high": observed + margin}
    curve = {name: np.round(line.clip(0, 1), 5).tolist() for name, line in lines.items()}
    curve["histogram"] = np.histogram(probabilities, _HISTOGRAM_BINS, (0, 1))[0].tolist()
    return curve
