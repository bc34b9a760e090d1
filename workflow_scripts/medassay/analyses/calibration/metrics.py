"""The metrics of calibration. `fits.py` has the logistic fits behind the intercept and the slope."""

from dataclasses import replace

import numpy as np

from medassay.notes import Note
from medassay.stats.arrays import Floats, Weights, add_rows, ratio
from medassay.stats.bootstrap import Statistic
from medassay.stats.calibration_error import BinnedGaps
from medassay.stats.estimates import Measure
from medassay.stats.metric import Metric
from medassay.stats.totals import Totals
from medassay.tasks.classification.sample import Sample

CALIBRATION_INTERCEPT = Metric(
    name="calibration_intercept",
    label="Calibration intercept",
    description="Whether the predicted probabilities are right on average: 0 is ideal, below 0 they are too high, "
    "and above 0 they are too low. It is the intercept of a logistic regression with the logit of the probability as "
    "an offset.",
    better=None,
    citation="Cox 1958; Van Calster et al. 2016",
)
CALIBRATION_SLOPE = Metric(
    name="calibration_slope",
    label="Calibration slope",
    description="Whether the predicted probabilities are spread correctly: 1 is ideal, below 1 they are too extreme, "
    "and above 1 they are too cautious. It is the coefficient of the logit of the probability in a logistic "
    "regression.",
    better=None,
    citation="Cox 1958; Van Calster et al. 2016",
)

BRIER = Metric(
    name="brier",
    label="Brier score",
    description="The mean squared difference between the predicted probability and the label, where 0 is perfect. It "
    "runs up to 1 for one class, and up to 2 when it is summed over mutually exclusive classes.",
    better="lower",
    lowest=0,
    highest=1,
    needs_scores=True,
    interval_scale="other",
    rests_on="everyone",
)


def brier_statistic(sample: Sample) -> Statistic:
    """Returns mean((probability - label)^2) for each class, then its sum over exclusive classes or its macro mean."""
    n_targets = len(sample.targets)
    errors = np.square(sample.probabilities - sample.labels)
    if sample.known is None:
        errors_and_ones = np.column_stack([errors, np.ones(len(errors))])
    else:  # each class counts its own units
        errors_and_ones = np.column_stack([errors * sample.known, sample.known])
    totals = Totals.of_columns(errors_and_ones, sample.patients, sample.n_drawn)

    reason = "every label of this class is ignored"
    classes = zip(sample.targets, sample.supports, strict=True)
    measures = [Measure(name, BRIER, support, reason) for name, support in classes]
    if sample.exclusive:
        note = Note("BRIER_SUMMED", "This is the sum over the classes, which ranges from 0 to 2.")
        measures.append(Measure("all", replace(BRIER, highest=2), sample.overall_support(), notes=(note,)))
    elif sample.task == "multilabel":
        measures.append(
            Measure("macro", BRIER, sample.mean_support(np.arange(n_targets)), "every label of one class is ignored")
        )

    # If `compute` named the sample, every subgroup's scores would stay in memory for the whole bootstrap.
    is_exclusive, is_multilabel = sample.exclusive, sample.task == "multilabel"

    def compute(weights: Weights) -> Floats:
        sums = totals(weights)
        by_class = ratio(sums[:n_targets], sums[n_targets:])
        if is_exclusive:
            return np.vstack([by_class, add_rows(by_class)])
        if is_multilabel:
            return np.vstack([by_class, add_rows(by_class) / n_targets])
        return by_class

    return Statistic(measures, compute)


OE_RATIO = Metric(
    name="oe_ratio",
    label="O/E ratio",
    description="The observed number of positive cases divided by the expected number, which is the sum of the "
    "predicted probabilities: 1 is ideal, below 1 the probabilities are too high, and above 1 they are too low.",
    better=None,
    lowest=0,
    needs_scores=True,
)


def oe_statistic(sample: Sample) -> Statistic:
    """Returns sum(label) / sum(probability) for each class."""
    n_targets = len(sample.targets)
    expected = sample.probabilities if sample.known is None else sample.probabilities * sample.known
    totals = Totals.of_columns(np.column_stack([sample.labels, expected]), sample.patients, sample.n_drawn)

    def compute(weights: Weights) -> Floats:
        sums = totals(weights)
        return ratio(sums[:n_targets], sums[n_targets:])

    classes = zip(sample.targets, sample.supports, strict=True)
    reason = "the probabilities add up to 0"
    return Statistic([Measure(name, OE_RATIO, support, reason) for name, support in classes], compute)


ECE = Metric(
    name="ece",
    label="ECE",
    description="The expected calibration error: the average gap between the probability that the model gives its "
    "predicted class and how often that class is correct. The gap is measured within bins of that probability.",
    better="lower",
    lowest=0,
    highest=1,
    needs_scores=True,
    interval_scale="other",
    rests_on="everyone",
)


def ece_statistic(sample: Sample, n_bins: int) -> Statistic:
    """Returns the top-label ECE over `n_bins` bins of equal width. A confidence of 1 is in the last bin.

    ECE = sum over the bins of (the bin's share of the units) * |its accuracy - its mean confidence|
    """
    confidence = sample.probabilities.max(axis=1)
    is_right = sample.scores.argmax(axis=1) == sample.labels.argmax(axis=1)
    bins = np.searchsorted(np.arange(1, n_bins) / n_bins, confidence, side="right")
    # Each unit adds its gap to its bin's sum, and 1 to a last sum, which counts the units.
    sum_indices = np.column_stack([bins, np.full(len(bins), n_bins)])
    gaps_and_ones = np.column_stack([is_right - confidence, np.ones(len(bins))])
    totals = Totals(sum_indices, sample.patients[:, None], gaps_and_ones, n_sums=n_bins + 1, n_patients=sample.n_drawn)

    def compute(weights: Weights) -> Floats:
        sums = totals(weights)
        gaps_by_bin, n_units = sums[:-1], sums[-1]
        return ratio(add_rows(np.abs(gaps_by_bin)), n_units)[None]

    note = Note("ECE_BINS", "This is computed for the predicted class, in {n_bins} bins of equal width.", n_bins=n_bins)
    gaps = BinnedGaps.of(confidence, is_right, bins, sample.patients)
    return Statistic([Measure("all", ECE, sample.overall_support(), notes=(note,), binned_gaps=gaps)], compute)


def resampled_statistics(sample: Sample, ece_bins: int) -> list[Statistic]:
    """Returns the calibration metrics whose intervals come from the bootstrap. List a new one here."""
    statistics = [brier_statistic(sample), oe_statistic(sample)]
    if sample.exclusive:
        statistics.append(ece_statistic(sample, ece_bins))
    return statistics
