"""A classifier beside another: DeLong's test, and which positives each detects."""

from collections.abc import Iterator

import numpy as np

from medassay.evaluation.pairing import Outcomes, Test
from medassay.evaluation.slices import EVERYONE, Slice
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.stats import delong
from medassay.stats.estimates import Estimate, Measure, Value, to_estimate
from medassay.tasks.classification.cumulative import grade_or_higher
from medassay.tasks.classification.metrics import AUROC, AUROC_VARIANCE
from medassay.tasks.classification.sample import Sample, Sampler
from medassay.tasks.classification.thresholds import calls, has_calls
from medassay.tasks.classification.tuning import thresholds_for

_BY_DELONG = Note("DELONG_VARIANCE", "This is DeLong's variance, clustered by patient.")


def delong_tests(baseline: Sample, candidate: Sample) -> Iterator[Test]:
    """Yields the variance of the paired difference in AUROC, for each class with enough patients for an interval."""
    if baseline.task == "ordinal":
        yield from delong_tests(grade_or_higher(baseline), grade_or_higher(candidate))
    if baseline.why_unranked or candidate.why_unranked:
        return
    for target, name in enumerate(baseline.targets):
        if baseline.supports[target].no_interval:
            continue
        rows = baseline.rows_of(target)
        labels = baseline.labels[rows, target]
        baseline_placements = delong.placements(baseline.scores[rows, target], labels)
        candidate_placements = delong.placements(candidate.scores[rows, target], labels)
        paired = candidate_placements - baseline_placements, labels, baseline.patients[rows]
        yield Test(name, AUROC.name, "delong", delong.variance(*paired), delong.degrees_of_freedom(*paired))


def delong_variances(split: str, sample: Sample) -> Iterator[Estimate]:
    """Yields the variance of each class's AUROC. `sample` is the whole of `split`."""
    if sample.why_unranked:
        return
    for target, name in enumerate(sample.targets):
        rows = sample.rows_of(target)
        scores, labels = sample.scores[rows, target], sample.labels[rows, target]
        variance = np.nan
        if not sample.lacks(target):
            variance = delong.variance(delong.placements(scores, labels), labels, sample.patients[rows])
        reason = "there are fewer than two positive or negative patients"
        measure = Measure(name, AUROC_VARIANCE, sample.supports[target], reason, (_BY_DELONG,))
        yield to_estimate(split, EVERYONE, measure, Value(None if np.isnan(variance) else variance))


def outcomes(run: Evaluation, part: Slice) -> Outcomes | None:
    """Returns each unit's positives, true positives and false positives, or None where no class has a threshold."""
    sampler = Sampler(run)
    sample, thresholds = sampler(part), thresholds_for(run, sampler, part.split)
    targets = [target for target in range(len(sample.targets)) if has_calls(thresholds, target)]
    if not targets:
        return None
    labels, called = sample.labels[:, targets], calls(sample, thresholds)[:, targets]
    if sample.known is not None:
        called &= sample.known[:, targets]
    true_positives, false_positives = labels & called, ~labels & called
    names = [sample.targets[target] for target in targets]
    return Outcomes(
        names, sample.patients, labels.astype(float), true_positives.astype(float), false_positives.astype(float)
    )
