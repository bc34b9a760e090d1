"""Split conformal intervals around a predicted number, and their measured coverage."""

import math
from dataclasses import dataclass, replace

import numpy as np

from medassay.analyses.uncertainty import metrics
from medassay.analyses.uncertainty.conformal import fewest_patients, one_of_each, quantile_of
from medassay.analyses.uncertainty.options import Conformal
from medassay.analyses.uncertainty.quantities import ReadQuantity
from medassay.analyses.uncertainty.result import ALL_CLASSES, MethodResult
from medassay.analyses.uncertainty.shortfall import (
    Calibrated,
    by_patient_and_by_case,
    declare_coverage,
    list_shortfalls,
    significant_shortfalls,
    splits_apart_from,
    unflagged_misses,
)
from medassay.evaluation.averages import Rows
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere, whole_split
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.arrays import Floats, Ints
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Estimate, Measure, Support, Value, to_estimate
from medassay.stats.labels import split_name
from medassay.stats.shares import Share

_ROUNDING = 1 + 1e-9  # two errors that are equal as decimals may differ in their last bits


@dataclass(frozen=True)
class Margin:
    """How far each interval extends to either side of its prediction. It is infinite with too few patients."""

    value: float
    n_patients: int

    def covers(self, reference: Floats, predicted: Floats) -> Floats:
        """Returns 1 where the interval holds the reference value, and otherwise 0."""
        return (np.abs(reference - predicted) <= self.value * _ROUNDING).astype(float)


def calibrate_margin(reference: Floats, predicted: Floats, patients: Ints, coverage: float, seed: int) -> Margin:
    """Fixes the margin on one case drawn from each patient, so that patients are the exchangeable unit."""
    drawn = one_of_each(patients, seed)
    reference, predicted = reference[drawn], predicted[drawn]
    if len(drawn) <= 1 / min(coverage, 1 - coverage):  # MAPIE refuses so few, and its order statistic is taken directly
        return Margin(quantile_of(np.abs(reference - predicted), coverage), len(drawn))
    return Margin(_margin_by_mapie(reference, predicted, coverage), len(drawn))


def _margin_by_mapie(reference: Floats, predicted: Floats, coverage: float) -> float:
    from mapie.conformity_scores import AbsoluteConformityScore
    from mapie.regression import SplitConformalRegressor
    from sklearn.base import BaseEstimator, RegressorMixin

    class SavedModel(RegressorMixin, BaseEstimator):  # type: ignore[misc]
        """Stands in for the model. Its one feature is the saved prediction."""

        def fit(self, features: Floats, values: Floats) -> "SavedModel":
            self.n_features_in_ = 1
            return self

        def predict(self, features: Floats) -> Floats:
            return features[:, 0]

    features = predicted[:, np.newaxis]
    score = AbsoluteConformityScore()
    score.consistency_check = False  # its fixed tolerance fails on rounding alone where the values are large
    mapie = SplitConformalRegressor(SavedModel().fit(features, reference), coverage, score, prefit=True)
    # Every interval has the same width, so the one around a prediction of 0 ends at the margin.
    _, intervals = mapie.conformalize(features, reference).predict_interval(np.zeros((1, 1)))
    return float(intervals[0, 1, 0])


def measure_value_intervals(run: Evaluation, options: Conformal, read: ReadQuantity) -> MethodResult:
    """Calibrates the interval on the tuning split, and measures it on each evaluated split."""
    tune_on, coverage = str(run.cohort.tune_on), options.coverage
    tuning = whole_split(run, tune_on)
    margin = calibrate_margin(*read(tuning.scored), tuning.patients, coverage, run.bootstrap.seed)
    if math.isinf(margin.value):
        return _without_intervals(run, margin, coverage)

    result = MethodResult(estimate_everywhere(run, lambda part: _statistics(part, margin.covers(*read(part.scored)))))
    tests = []
    for split in run.cohort.evaluate_on:
        whole = whole_split(run, split)
        reference, predicted = read(whole.scored)
        covered = margin.covers(reference, predicted)
        result.estimates.append(_margin_row(run, split, margin))
        result.add_per_case("interval_low", whole, ALL_CLASSES, predicted - margin.value)
        result.add_per_case("interval_high", whole, ALL_CLASSES, predicted + margin.value)
        result.add_flags_per_case("covered", whole, ALL_CLASSES, covered)
        if split in splits_apart_from(tune_on, run.cohort):
            tested = Calibrated(covered, whole.patients, margin.n_patients)
            tests += by_patient_and_by_case([tested], coverage, split, "all cases", is_overall=True)

    shortfalls = significant_shortfalls(tests, coverage)
    result.methods = ["conformal"]
    result.manifest = declare_coverage(tests, shortfalls, coverage, run.cohort, per_class=False)
    result.findings["COVERAGE_BELOW_TARGET"] = (
        "The conformal intervals contain the reference value significantly less often than the target of "
        f"{coverage:g}. Their coverage is {list_shortfalls(shortfalls)}."
    )
    named = replace(run.cohort, target_names={ALL_CLASSES: "all cases"})
    if misses := unflagged_misses(result.estimates, metrics.COVERAGE, shortfalls, coverage, named):
        template = (
            "The conformal intervals cover clearly less than their target of {target:g}: {misses}. The margin is "
            "calibrated per patient and varies with the calibration patients, so the check allows for this."
        )
        result.warnings.append(Note("COVERAGE_MISSES_TARGET", template, target=coverage, misses=misses))
    return result


def _statistics(part: Slice, covered: Floats) -> list[Statistic]:
    """Returns the coverage over cases and, where patients have several, over patients."""
    everyone, n_covered = np.ones(len(covered), dtype=bool), int(covered.sum())
    cases = Rows(part, part.scored.cases, covered[:, np.newaxis])
    share = Share.of(covered, part.patients)
    over_cases = Measure(ALL_CLASSES, metrics.COVERAGE, cases.support(everyone, n_covered), share=share)
    statistics = [cases.statistic([over_cases], medians=False)]
    if len(np.unique(part.patients)) < len(part.patients):
        patients = replace(cases, unit="patient")
        over_patients = Measure(ALL_CLASSES, metrics.PATIENT_COVERAGE, patients.support(everyone)).as_share()
        statistics.append(patients.statistic([over_patients], medians=False))
    return statistics


def _margin_row(run: Evaluation, split: str, margin: Margin, why_undefined: str = "") -> Estimate:
    definition = replace(metrics.INTERVAL_MARGIN, unit=run.about.get("units", ""))
    support = Support("case", margin.n_patients, margin.n_patients, None)
    value = Value(None if why_undefined else margin.value)
    return to_estimate(split, EVERYONE, Measure(ALL_CLASSES, definition, support, why_undefined), value)


def _without_intervals(run: Evaluation, margin: Margin, coverage: float) -> MethodResult:
    """An interval that holds every value says nothing, and its coverage of 1 would read as a success."""
    reason = (
        f"the {split_name(str(run.cohort.tune_on))} has {count(margin.n_patients, 'patient')}, and a coverage of "
        f"{coverage:g} needs at least {fewest_patients(coverage):,}"
    )
    return MethodResult(
        estimates=[_margin_row(run, split, margin, reason) for split in run.cohort.evaluate_on],
        warnings=[Note("INTERVAL_UNBOUNDED", "There are no conformal intervals: {reason}.", reason=reason)],
        findings={
            "POINT_PREDICTION_NO_UNCERTAINTY": "The model is intended for clinical use, but gives no measure of its "
            f"own uncertainty. Conformal intervals could not be calibrated: {reason}."
        },
    )
