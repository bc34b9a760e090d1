"""The calibration stage: whether the probabilities mean what they say."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from medassay.analyses.calibration.curves import calibration_curves
from medassay.analyses.calibration.fits import intercepts_and_slopes
from medassay.analyses.calibration.metrics import (
    BRIER,
    CALIBRATION_INTERCEPT,
    CALIBRATION_SLOPE,
    OE_RATIO,
    brier_statistic,
    resampled_statistics,
)
from medassay.analyses.subgroups.fitted import FittedDifferences
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere, slices, whole_split
from medassay.evaluation.task import Evaluation, Measured
from medassay.progress import Progress
from medassay.stats.bootstrap import Statistic, resample
from medassay.stats.estimates import Estimate, Measure, Value, to_estimate
from medassay.stats.totals import Totals
from medassay.tasks import load_task
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.classification.sample import Sample, Sampler

__all__ = ["brier_statistic", "calibrate", "not_probabilities"]


def calibrate(run: Evaluation) -> Measured:
    """Returns one model's calibration for every evaluated split and subgroup, with a curve for each whole split."""
    sampler, level = Sampler(run), run.bootstrap.level
    samples = {split: sampler(whole_split(run, split)) for split in run.cohort.evaluate_on}
    if not samples[run.cohort.evaluate_on[0]].has_probabilities:
        return Measured([row for split, sample in samples.items() for row in not_probabilities(split, sample)])

    ece_bins = ClassificationOptions.of(run.settings).ece_bins
    estimates = estimate_everywhere(run, lambda part: resampled_statistics(sampler(part), ece_bins))
    # The slices are made one at a time, since each holds a copy of its cases' scores.
    n_slices = sum(1 for split in samples for _ in slices(run, split))
    differences = FittedDifferences(
        load_task(run.settings), run, lambda part: intercepts_and_slopes(sampler(part), level)
    )
    with Progress("fitting subgroups", n_slices) as progress:
        for part in chain.from_iterable(slices(run, split) for split in samples):
            fits = list(intercepts_and_slopes(sampler(part), level))
            estimates += [to_estimate(part.split, part.subgroup, measure, value) for measure, value in fits]
            _record_replicates(run, part, fits)
            differences.add(part, fits)
            progress.advance(1)
    figures = {split: {"calibration": calibration_curves(sample, level)} for split, sample in samples.items()}
    return Measured(estimates, figures).joined_with(differences.measured())


def not_probabilities(split: str, sample: Sample) -> Iterator[Estimate]:
    """Yields undefined rows that say why scores which only rank have no calibration. `sample` is the whole split."""
    reason = "the scores of this model are not probabilities, so calibration does not apply"
    if sample.scale == "votes":
        reason = "a proportion of votes is not a probability, so calibration does not apply"
    for name, support in zip(sample.targets, sample.supports, strict=True):
        for metric in (BRIER, CALIBRATION_INTERCEPT, CALIBRATION_SLOPE, OE_RATIO):
            yield to_estimate(split, EVERYONE, Measure(name, metric, support, reason), Value(None))


def _record_replicates(run: Evaluation, part: Slice, fits: list[tuple[Measure, Value]]) -> None:
    """For a paired difference: one Newton step from the fit under each resample, in place of a whole new fit."""
    fits = [(measure, value) for measure, value in fits if value.influence is not None]
    if run.replicates is None or not fits:
        return
    # A fit's influences end at its last patient, but the weights have a row for every patient of the split.
    influence = np.column_stack([np.pad(fit.influence, (0, part.n_drawn - len(fit.influence))) for _, fit in fits])
    influence -= influence.mean(axis=0)  # so that the observed sample takes no step
    weighted_influence = Totals.of_columns(influence, np.arange(part.n_drawn), part.n_drawn)
    statistic = Statistic([measure for measure, _ in fits], weighted_influence)
    (all_steps,) = resample([statistic], part.n_drawn, run.bootstrap)
    for (measure, value), steps in zip(fits, all_steps, strict=True):
        run.replicates[part.split, part.subgroup, measure.target, measure.metric] = steps + (value.estimate or 0)
