"""The warnings on a model whose numbers are correctly computed, and would still mislead."""

from collections.abc import Mapping

import numpy as np

from medassay.notes import Note
from medassay.stats.arrays import Floats
from medassay.stats.estimates import Estimate
from medassay.tasks.regression.metrics import ERROR_TREND, PEARSON, PROPORTIONAL_BIAS

# In a large test set any trend is significant, so a warning also asks for one of this size.
LEAST_ERROR_TREND, LEAST_PROPORTIONAL_BIAS = 0.2, 0.1
_SUSPECT_FACTOR, _GROSS_FACTOR = 2, 5  # between the sizes of the predictions and of the reference values


def doubts_about(reference: Floats, predicted: Floats, estimates: Mapping[str, Estimate], where: str) -> list[Note]:
    """Returns the warnings on one whole split.

    Args:
        estimates: That split's, by metric.
        where: What a sentence calls it, such as `the test set`.
    """
    if np.array_equal(reference, predicted):
        template = (
            "Every prediction in {where} equals its reference value. Check that the predictions were not read from a "
            "copy of the reference column."
        )
        return [Note("PREDICTIONS_EQUAL_REFERENCE", template, where=where)]
    if note := _other_units(reference, predicted, where):
        return [note]  # every trend follows from that
    if clear_sign(estimates[PEARSON.name], 0) < 0:
        template = (
            "In {where}, the predictions fall as the reference values rise. Check the sign of the predictions, and "
            "that the right columns were read."
        )
        return [Note("PREDICTIONS_REVERSED", template, where=where)]
    return _trends(estimates, where)


def clear_sign(row: Estimate | None, least: float) -> int:
    """Returns the estimate's sign if its size is at least `least` and its interval excludes 0, and otherwise 0."""
    if row is None or row.estimate is None or row.ci_low is None or row.ci_high is None:
        return 0
    if abs(row.estimate) < least or row.ci_low <= 0 <= row.ci_high:
        return 0
    return 1 if row.estimate > 0 else -1


def _other_units(reference: Floats, predicted: Floats, where: str) -> Note | None:
    """A model that is merely poor can be off by a factor of two. Then rescaling it does not remove its error."""
    reference_size, predicted_size = float(np.abs(reference).mean()), float(np.abs(predicted).mean())
    if not reference_size or not predicted_size:
        return None
    scale = predicted_size / reference_size
    factor = max(scale, 1 / scale)
    rescaling_halves_error = np.abs(predicted / scale - reference).mean() < np.abs(predicted - reference).mean() / 2
    if factor < _GROSS_FACTOR and not (factor >= _SUSPECT_FACTOR and rescaling_halves_error):
        return None
    template = (
        "The predictions may be in other units than the reference values: in {where}, they are on average "
        "{factor:,.1f} times {size}. Nothing was converted. Check for years against months, a fraction against a "
        "percentage, or outputs that are still standardised."
    )
    return Note("UNITS_MAY_DIFFER", template, where=where, factor=factor, size="larger" if scale > 1 else "smaller")


def _trends(estimates: Mapping[str, Estimate], where: str) -> list[Note]:
    notes = []
    if sign := clear_sign(estimates[ERROR_TREND.name], LEAST_ERROR_TREND):
        template = (
            "In {where}, the error grows as the value {moves} (correlation {trend:.2f}). The limits of agreement are "
            "therefore too narrow for {worse} values and too wide for {better} ones."
        )
        moves, worse, better = ("rises", "high", "low") if sign > 0 else ("falls", "low", "high")
        trend = estimates[ERROR_TREND.name].estimate
        notes.append(
            Note("ERROR_GROWS_WITH_VALUE", template, where=where, moves=moves, trend=trend, worse=worse, better=better)
        )
    if sign := clear_sign(estimates[PROPORTIONAL_BIAS.name], LEAST_PROPORTIONAL_BIAS):
        template = (
            "In {where}, the bias depends on the value: the prediction minus the reference {moves} by {slope:.2f} for "
            "each unit that their mean rises. One bias and one pair of limits of agreement do not hold at all values."
        )
        slope = abs(estimates[PROPORTIONAL_BIAS.name].estimate or 0)
        moves = "rises" if sign > 0 else "falls"
        notes.append(Note("BIAS_DEPENDS_ON_VALUE", template, where=where, moves=moves, slope=slope))
    return notes
