"""Estimates every detection metric for each class, subgroup and lesion size, and the FROC curves with their bands."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from medassay.cohort.factors import SIZE_FACTOR, bin_names
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere
from medassay.evaluation.task import Evaluation, Measured
from medassay.notes import Note
from medassay.stats.arrays import Floats
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Estimate, Measure
from medassay.stats.metric import Metric
from medassay.tasks.detection import metrics
from medassay.tasks.detection.examples import examples
from medassay.tasks.detection.options import DetectionOptions
from medassay.tasks.detection.picai_curves import picai_curves
from medassay.tasks.detection.protocols import protocol_of, rates_of
from medassay.tasks.detection.sample import Sample, samples_of

# A point of a drawn FROC curve. It is resampled like any metric, but goes to the figure and not to `metrics.csv`.
# It has the range of a sensitivity, so that its interval is the one that the table gives at the same rate.
_CURVE_POINT = Metric(name="band", label="Band", better=None, lowest=0, highest=1)
_N_CURVE_POINTS = 49
_MOST_CLASS_CURVES = 30


def measure(run: Evaluation) -> Measured:
    """Estimates every metric in every split and subgroup, and gathers what the report draws."""
    plan = _Plan(run)
    rows = estimate_everywhere(run, plan.statistics)
    figures: dict[str, dict[str, Any]] = {}
    warnings = []
    if not run.numbers_only:
        for split in run.cohort.evaluate_on:
            shown, image_warnings = examples(run, split)
            figures[split] = {"froc": plan.curves(rows, split), **shown}
            if plan.protocol.is_picai:
                figures[split] |= picai_curves(run.scored[split], plan.protocol)
            warnings += image_warnings
    estimates = [row for row in rows if row.definition not in plan.curve_points]
    captioned = [*(rule.note for rule in plan.protocol.rules), *plan.threshold_notes]
    return Measured(estimates, figures, list(dict.fromkeys(warnings)), captioned=captioned)


class _Plan:
    """Says which statistics each split and subgroup of one model's evaluation gets."""

    def __init__(self, run: Evaluation) -> None:
        self.options = DetectionOptions.of(run.settings)
        self.protocol = protocol_of(run.settings)
        self.rates = rates_of(run.settings)
        self.classes: list[str] = run.about["classes"]
        self.has_scores: bool = run.about["scored"]
        self.threshold: float = run.about["cut"]
        self.threshold_notes = _threshold_notes(self.options.threshold)
        curve_rates = _curve_rates(self.rates)
        self.curve_points: dict[Metric, float] = {_CURVE_POINT.at(str(rate)): rate for rate in curve_rates}

    def statistics(self, part: Slice) -> list[Statistic]:
        pooled, *by_class = samples_of(part, self.classes)
        is_whole_split = part.subgroup == EVERYONE
        statistics = [metrics.picai(pooled, self.protocol)] if self.protocol.is_picai else []
        for position, sample in enumerate([pooled, *by_class]):
            with_curve = is_whole_split and position <= _MOST_CLASS_CURVES
            statistics += self._of_target(sample, pooled, with_curve=with_curve)
        if self.has_scores and not self.protocol.is_picai:  # PI-CAI has an AP of its own
            statistics.append(metrics.average_precision(by_class or [pooled], pooled, self.protocol))
        if is_whole_split:
            for size, sample in _samples_by_size(pooled, self.options.size_bins).items():
                statistics += self._of_size(size, sample, pooled)
        return statistics

    def curves(self, rows: Sequence[Estimate], split: str) -> dict[str, list[Any]]:
        """Returns each target's FROC curve. A point is a rate, the sensitivity there and the ends of its interval."""
        curves: dict[str, list[Any]] = {}
        for row in rows:
            if row.cohort == split and row.definition in self.curve_points and row.estimate is not None:
                point = [self.curve_points[row.definition], row.estimate, row.ci_low, row.ci_high]
                curves.setdefault(row.target, []).append(point)
        return curves

    def _of_target(self, sample: Sample, pooled: Sample, *, with_curve: bool) -> list[Statistic]:
        statistics = []
        if self.has_scores:
            statistics.append(metrics.froc(sample, self.protocol, self.rates))
            statistics.append(metrics.jafroc(sample, self.protocol))
            if with_curve:
                statistics.append(self._curve(sample))
        statistics += metrics.operating_point(sample, pooled, self.protocol, self.threshold, self.threshold_notes)
        statistics.append(
            metrics.whole_units(sample, self.protocol, self.options.unit, self.threshold, has_scores=self.has_scores)
        )
        return statistics

    def _of_size(self, size: str, sample: Sample, pooled: Sample) -> list[Statistic]:
        """A false positive belongs to no lesion size, so a size gets only the shares of lesions that are found."""
        main_rule_only = replace(self.protocol, swept=())
        ratios, _ = metrics.operating_point(sample, pooled, main_rule_only, self.threshold, self.threshold_notes)
        accuracy = metrics.LOCALIZATION_ACCURACY.at(self.protocol.rule.tag)
        statistics = [ratios.only(lambda measure: measure.definition == accuracy)]
        if self.has_scores:
            statistics.append(metrics.froc(sample, self.protocol, self.rates))
        return [_in_subgroup(statistic, f"{SIZE_FACTOR}={size}") for statistic in statistics]

    def _curve(self, sample: Sample) -> Statistic:
        curve = sample.froc()
        support = sample.support("lesion")
        rates = list(self.curve_points.values())
        measures = [Measure(sample.target, point, support).as_share() for point in self.curve_points]
        return Statistic(measures, lambda weights: curve.sensitivities(weights, rates))


def _curve_rates(table_rates: Sequence[float]) -> list[float]:
    """Returns rates that are evenly spaced on a log scale, together with the table's own, in rising order."""
    even_rates = np.geomspace(table_rates[0], table_rates[-1], _N_CURVE_POINTS).tolist()
    further_rates = [rate for rate in even_rates if not np.isclose(rate, table_rates).any()]
    return sorted([*table_rates, *further_rates])


def _threshold_notes(threshold: float | None) -> list[Note]:
    if threshold is None:
        return []
    return [
        Note(
            "MARKS_AT_THRESHOLD", "Only marks with a score of at least {threshold:g} are counted.", threshold=threshold
        )
    ]


def _in_subgroup(statistic: Statistic, subgroup: str) -> Statistic:
    return replace(statistic, measures=[replace(measure, subgroup=subgroup) for measure in statistic.measures])


def _samples_by_size(pooled: Sample, stated_edges: list[float] | None) -> dict[str, Sample]:
    """Returns the lesions of each size with all the false positives, so that every size has the same thresholds."""
    sizes = pooled.lesions.diameter
    if not len(sizes) or np.isnan(sizes).any():
        return {}
    edges = stated_edges or _edges_of_thirds(sizes)
    if not edges:
        return {}
    bins = np.searchsorted(edges, sizes, "right")
    samples = {}
    for number, name in enumerate(bin_names(edges)):
        is_in_bin = bins == number
        if is_in_bin.any():
            samples[name] = pooled.with_lesions(is_in_bin)
    return samples


def _edges_of_thirds(sizes: Floats) -> list[float]:
    """Returns the tertiles to two significant digits, without any that has every size on one side."""
    edges = {float(f"{tertile:.2g}") for tertile in np.quantile(sizes, [1 / 3, 2 / 3])}
    return sorted(edge for edge in edges if sizes.min() < edge <= sizes.max())
