"""What a formula in `metrics.py` is given, and how its rows follow: one for each class, and the summaries over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medassay.notes import Note
from medassay.stats.arrays import Bools, Floats, Ints, Weights, add_rows, ratio
from medassay.stats.bootstrap import Statistic, everyone_once
from medassay.stats.estimates import Counted, Measure, Support
from medassay.stats.metric import Metric
from medassay.stats.ranking import Ranking
from medassay.stats.shares import Share
from medassay.stats.threads import map_in_threads
from medassay.stats.totals import Totals
from medassay.tasks.classification.calling import calls_in, how_called
from medassay.tasks.classification.sample import Sample
from medassay.tasks.classification.thresholds import Threshold, confusion_cells, has_calls


@dataclass(frozen=True)
class Counts:
    """The weighted true and false positives and negatives, each of shape (n_classes, n_resamples)."""

    tp: Floats
    fn: Floats
    fp: Floats
    tn: Floats
    deployment_prevalence: Floats  # shape (n_classes, 1), with NaN where the config states none

    @property
    def total(self) -> Floats:
        return self.tp + self.fn + self.fp + self.tn


@dataclass(frozen=True)
class WeightedScores:
    """One class's scores and labels under a block of resamples. A unit is a case, unless `unit` says otherwise.

    The first three are empty unless a metric `reads_units`.
    """

    scores: Floats  # shape (n_units,)
    labels: Bools  # shape (n_units,)
    patients: Ints  # each unit's row in the weights
    ranking: Ranking  # the units, sorted once for all resamples
    weights: Weights
    n_positive: Floats  # the weighted number of positive units, shape (n_resamples,)
    n_units: Floats  # likewise, of all units
    _swept: list[Floats] = field(default_factory=list, init=False)

    @property
    def areas(self) -> Sequence[Floats]:
        """AUROC and average precision, which one sweep gives together."""
        if not self._swept:  # in Python 3.11, `cached_property` would let only one thread sweep at a time
            self._swept.extend(self.ranking.areas(self.weights))
        return self._swept

    @cached_property
    def unit_weights(self) -> Floats:
        """How often each unit was drawn, shape (n_units, n_resamples)."""
        return self.weights[self.patients].astype(float)


_Units = tuple[Floats, Bools, Ints]  # the scores, the labels and the patients
_NO_UNITS: _Units = (np.empty(0), np.empty(0, dtype=bool), np.empty(0, dtype=np.intp))


@dataclass(frozen=True)
class OneClass:
    """One class in the sample as it was observed, with no resampling."""

    labels: Bools  # shape (n_units,)
    called: Bools  # shape (n_units,)
    patients: Ints  # each unit's row in the weights
    unit: str
    n_positive_patients: int
    n_negative_patients: int
    missing_side: str  # such as "there are no positive cases", or empty where there are both kinds
    deployment_prevalence: float | None

    @cached_property
    def sensitivity(self) -> Share | None:
        return Share.of(self.called[self.labels], self.patients[self.labels])

    @cached_property
    def specificity(self) -> Share | None:
        negative = ~self.labels
        return Share.of(~self.called[negative], self.patients[negative])


@dataclass(frozen=True, kw_only=True)
class ClassMetric:
    """A metric of one class against the rest. Only its record and its formula are required.

    Attributes:
        definition: Its record.
        share: For a count over a count, gives the counts, from which its interval then follows with no resampling.
        n_trials: Gives the number of patients who could have moved it, so that a value of 0 or 1 gets an interval.
        why_undefined: Gives the reason to show where it has no value, if that is not a lack of positives or negatives.
        note: Gives a note for each class's row.
        has_macro_mean: Whether its mean over the classes is reported.
        chance_level_of: The metric that it is the chance level of. Its macro mean then covers the same classes.
        fixed_if_exclusive: Says why its summaries cannot vary where each unit has exactly one class, if so.
        skipped_if_exclusive: Whether it is left out where each unit has exactly one class, because `multiclass.py`
            measures it over all classes at once.
    """

    definition: Metric
    share: Callable[[OneClass], Counted | None] | None = None
    n_trials: Callable[[OneClass], int] | None = None
    why_undefined: Callable[[OneClass], str] | None = None
    note: Callable[[OneClass], Note] | None = None
    has_macro_mean: bool = True
    chance_level_of: Metric | None = None
    fixed_if_exclusive: Note | None = None
    skipped_if_exclusive: bool = False


@dataclass(frozen=True, kw_only=True)
class RankingMetric(ClassMetric):
    """A metric that needs no threshold. Its formula gives shape (n_resamples,), with NaN where it is undefined.

    Attributes:
        reads_units: Whether the formula reads each unit's score, label or weight. If none does, the subgroups' copies
            of them need not stay in memory for the whole bootstrap.
    """

    formula: Callable[[WeightedScores], Floats]
    reads_units: bool = True


@dataclass(frozen=True, kw_only=True)
class ThresholdMetric(ClassMetric):
    """A function of the four counts. Its formula gives their shape, with NaN where it is undefined."""

    formula: Callable[[Counts], Floats]


def one_vs_rest(
    metrics: Sequence[RankingMetric | ThresholdMetric],
    sample: Sample,
    thresholds: list[Threshold] | None,
    prevalences: Sequence[float | None],
) -> Statistic:
    """Returns each metric of each class against the rest and then, unless the task is binary, the macro means.

    Args:
        metrics: In the order of their rows.
        sample: The units to measure.
        thresholds: One for each class, or None where the class with the highest score is called.
        prevalences: Each class's deployment prevalence, or None where the config states none.
    """
    if sample.exclusive:
        metrics = [metric for metric in metrics if not metric.skipped_if_exclusive]
    called = calls_in(sample, thresholds)
    evaluate = _Evaluator(metrics, sample, called, thresholds, prevalences)

    def measures_of(target: int) -> list[Measure]:
        observed = _observe(sample, target, called, prevalences[target])
        threshold = thresholds[target] if thresholds else None
        return [_class_measure(metric, sample, target, observed, threshold) for metric in metrics]

    measures = list(chain.from_iterable(map_in_threads(measures_of, range(len(sample.targets)))))

    # The classes of a macro mean are chosen once, so that every resample averages the same ones.
    classes_in_mean, estimates = {}, evaluate(everyone_once(sample.n_drawn))
    if sample.task != "binary":
        for metric in metrics:
            if metric.has_macro_mean:
                deciding = metric.definition if sample.why_unranked else metric.chance_level_of or metric.definition
                included = np.flatnonzero(~np.isnan(estimates[deciding.name][:, 0]))
                classes_in_mean[metric.definition.name] = included
                measures.append(_macro_measure(metric, sample, included))

    # A ratio that is infinite in the data is undefined. One that is so only in some resamples keeps those.
    is_infinite = np.isinf(np.stack(list(estimates.values()), axis=1)).ravel()

    def compute(weights: Weights) -> Floats:
        values = evaluate(weights)
        class_rows = np.stack(list(values.values()), axis=1).reshape(-1, weights.shape[1])
        class_rows[is_infinite] = np.nan
        means = [ratio(add_rows(values[name][included]), len(included)) for name, included in classes_in_mean.items()]
        return np.vstack([class_rows, *means])

    return Statistic(measures, compute)


def pooled(metrics: Sequence[RankingMetric], sample: Sample) -> Statistic:
    """Returns the micro averages, for which every pair of a unit and a class counts as one binary decision."""
    n_targets = len(sample.targets)
    known = slice(None) if sample.known is None else sample.known.ravel()
    decisions = np.full(len(sample.labels), n_targets) if sample.known is None else sample.known.sum(axis=1)
    patients: NDArray[Any] = np.repeat(sample.patients.astype(np.int32), decisions)
    units: _Units = sample.scores.ravel()[known], sample.labels.ravel()[known], patients
    ranking = Ranking(*units)
    if not _any_reads_units(metrics):
        units = _NO_UNITS
    positives_and_decisions = np.column_stack([sample.labels.sum(axis=1), decisions])
    totals = Totals.of_columns(positives_and_decisions, sample.patients, sample.n_drawn)

    def compute(weights: Weights) -> Floats:
        n_positive, n_decisions = totals(weights)
        weighted = WeightedScores(*units, ranking, weights, n_positive, n_decisions)
        return np.stack([metric.formula(weighted) for metric in metrics])

    support, reason = sample.pooled_support(), "there are no positive cases, or no negative cases, in any class"
    return Statistic([_summary_measure("micro", metric, sample, support, reason) for metric in metrics], compute)


def _any_reads_units(metrics: Sequence[ClassMetric]) -> bool:
    return any(isinstance(metric, RankingMetric) and metric.reads_units for metric in metrics)


def _units_of(sample: Sample, target: int) -> _Units:
    rows = sample.rows_of(target)
    return sample.scores[rows, target], sample.labels[rows, target], sample.patients[rows]


class _Evaluator:
    """Applies the formulas under any patient weights. What does not depend on the weights is prepared once."""

    def __init__(
        self,
        metrics: Sequence[RankingMetric | ThresholdMetric],
        sample: Sample,
        called: Bools,
        thresholds: list[Threshold] | None,
        prevalences: Sequence[float | None],
    ) -> None:
        self._metrics, self._is_ranked = metrics, not sample.why_unranked
        n_targets = len(sample.targets)
        units = [_units_of(sample, target) for target in range(n_targets)]
        self._rankings = map_in_threads(lambda of_class: Ranking(*of_class), units)
        self._units = units if _any_reads_units(metrics) else [_NO_UNITS] * n_targets
        cells = confusion_cells(sample.labels, called).astype(np.int32) * n_targets
        cells += np.arange(n_targets, dtype=np.int32)
        counted = True if sample.known is None else sample.known
        self._totals = Totals(cells, sample.patients[:, None], counted, n_sums=4 * n_targets, n_patients=sample.n_drawn)
        self._prevalences = np.array([[np.nan if prevalence is None else prevalence] for prevalence in prevalences])
        self._has_calls = np.array([[has_calls(thresholds, target)] for target in range(n_targets)])

    def __call__(self, weights: Weights) -> dict[str, Floats]:
        """Returns each metric's values by its name, with shape (n_classes, n_resamples)."""
        tp, fn, fp, tn = self._totals(weights).reshape(4, len(self._rankings), -1)
        counts = Counts(tp, fn, fp, tn, self._prevalences)
        columns = zip(self._units, self._rankings, tp + fn, counts.total, strict=True)
        classes = [
            WeightedScores(*units, ranking, weights, n_positive, n_units)
            for units, ranking, n_positive, n_units in columns
        ]
        values = {}
        for metric in self._metrics:
            if metric.definition.needs_scores and not self._is_ranked:
                values[metric.definition.name] = np.full(tp.shape, np.nan)
            elif isinstance(metric, RankingMetric):
                values[metric.definition.name] = np.stack([metric.formula(weighted) for weighted in classes])
            else:
                values[metric.definition.name] = np.where(self._has_calls, metric.formula(counts), np.nan)
        return values


def _observe(sample: Sample, target: int, called: Bools, deployment_prevalence: float | None) -> OneClass:
    n_positive_patients, n_negative_patients = sample.sides[target]
    rows = sample.rows_of(target)
    return OneClass(
        labels=sample.labels[rows, target],
        called=called[rows, target],
        patients=sample.patients[rows],
        unit=sample.unit,
        n_positive_patients=n_positive_patients,
        n_negative_patients=n_negative_patients,
        missing_side=sample.lacks(target),
        deployment_prevalence=deployment_prevalence,
    )


def _class_measure(
    metric: ClassMetric, sample: Sample, target: int, observed: OneClass, threshold: Threshold | None
) -> Measure:
    reason = metric.why_undefined(observed) if metric.why_undefined else observed.missing_side
    notes = [metric.note(observed)] if metric.note else []
    if metric.definition.needs_scores:
        reason = sample.why_unranked or reason
    if isinstance(metric, ThresholdMetric):
        if threshold is None or sample.scale == "call":
            notes.append(how_called(sample))
        elif not threshold.is_fixed:
            reason = threshold.why_undefined
    return Measure(
        sample.targets[target],
        metric.definition,
        sample.supports[target],
        if_undefined=reason or "its formula has no value for these data",
        notes=tuple(notes),
        n_trials=metric.n_trials(observed) if metric.n_trials else 0,
        share=metric.share(observed) if metric.share else None,
    )


def _macro_measure(metric: ClassMetric, sample: Sample, included: Ints) -> Measure:
    support, reason = sample.mean_support(included), "it is undefined for every class"
    if metric.definition.rests_on == "negatives":  # a rare class has plenty of those
        support = support.for_mean_of([sample.support_of_negatives(target) for target in included])
    if metric.definition.needs_scores:
        reason = sample.why_unranked or reason
    return _summary_measure("macro", metric, sample, support, reason, sample.notes_on_left_out(included))


def _summary_measure(
    target: str, metric: ClassMetric, sample: Sample, support: Support, reason: str, notes: tuple[Note, ...] = ()
) -> Measure:
    if sample.exclusive and metric.fixed_if_exclusive is not None:
        return Measure(target, metric.definition, support, reason, (metric.fixed_if_exclusive, *notes), fixed=True)
    return Measure(target, metric.definition, support, reason, notes)
