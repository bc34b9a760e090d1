"""The measured coverage and size of conformal sets."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from medassay.analyses.uncertainty import metrics
from medassay.analyses.uncertainty.choices import Choice, choices_in
from medassay.analyses.uncertainty.conformal import Calibration, SplitConformal
from medassay.analyses.uncertainty.options import Conformal
from medassay.analyses.uncertainty.result import ALL_CLASSES, MethodResult
from medassay.analyses.uncertainty.shortfall import (
    CoverageTest,
    coverage_tests,
    kind_of_shortfall,
    list_shortfalls,
    significant_shortfalls,
    splits_apart_from,
)
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere, whole_split
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.phrases import listing
from medassay.settings import refuse_setting
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import MIN_PATIENTS, Estimate, Measure, Support, Value, to_estimate
from medassay.stats.labels import split_name
from medassay.stats.metric import Metric
from medassay.stats.shares import Share
from medassay.stats.summaries import Means, mean_by_group
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS
from medassay.tasks.classification.sample import Sample, Sampler

_EXACT_INTERVAL = Note("EXACT_INTERVAL", "This is an exact binomial confidence interval.")
_MEAN_OVER_FINDINGS = Note("MEAN_OVER_FINDINGS", "This is the mean over the findings.")

_Key = tuple[str, Metric]  # a target, and a metric of it


class _Sets(NamedTuple):
    """The conformal sets of one choice in one slice."""

    choice: Choice
    calibration: Calibration
    holds: Bools  # shape (n_units, n_outcomes)


def check_conformal(run: Evaluation, options: Conformal) -> None:
    """Refuses conformal sets that cannot be made from this model's scores, or for these classes."""
    if run.model.scores == "score":
        cause = (
            f"conformal sets need probabilities, and the outputs of {run.model.name!r} are declared as `scores: score`"
        )
        remedy = "Give probabilities or logits."
        raise refuse_setting(run.settings, "uncertainty", cause, remedy, code="CONFLICTING_KEYS")
    suits_aps = run.settings.task in EXCLUSIVE_TASKS and len(run.cohort.reference["targets"]) >= 3
    if options.method == "aps" and not suits_aps:
        cause = "the method `aps` needs three or more mutually exclusive classes"
        raise refuse_setting(run.settings, "uncertainty", cause, "Use `lac`.", code="CONFLICTING_KEYS")


def measure_coverage(run: Evaluation, options: Conformal) -> MethodResult:
    """Calibrates conformal sets on the tuning split, and measures them on each evaluated split."""
    conformal, sampler = SplitConformal(options, run.bootstrap.seed), Sampler(run)
    tune_on, negative_class = str(run.cohort.tune_on), run.cohort.reference["negative"]
    tuning = sampler(whole_split(run, tune_on))
    tuning_choices = choices_in(tuning, negative_class)
    calibrations = [
        conformal.calibrate(choice.probabilities, choice.truth, tuning.patients) for choice in tuning_choices
    ]

    def sets_of(sample: Sample) -> list[_Sets]:
        return [
            _Sets(choice, calibration, conformal.sets(choice.probabilities, calibration))
            for choice, calibration in zip(choices_in(sample, negative_class), calibrations, strict=True)
        ]

    def statistics_of(part: Slice) -> list[Statistic]:
        sample = sampler(part)
        return _statistics(sample, sets_of(sample))

    result = MethodResult(estimate_everywhere(run, statistics_of), methods=["conformal"])
    independent_splits = splits_apart_from(tune_on, run.cohort)
    tests = []
    for split in run.cohort.evaluate_on:
        whole = whole_split(run, split)
        sample = sampler(whole)
        for choice, calibration, holds in sets_of(sample):
            result.estimates += _quantile_rows(split, choice, calibration, sample.unit)
            if split in independent_splits:
                tests += coverage_tests(conformal, calibration, choice, choice.covered(holds), sample.patients, split)
            for outcome, is_held in zip(choice.outcomes, holds.T, strict=True):
                result.add_per_case(outcome.per_case_column, whole, outcome.target, is_held.astype(int))

    shortfalls = significant_shortfalls(tests, options.coverage)
    result.findings["COVERAGE_BELOW_TARGET"] = _describe_shortfalls(shortfalls, options.coverage)
    result.manifest = {
        "coverage_target": options.coverage,
        "coverage_validated": run.cohort.evaluate_on[0] in independent_splits,
        "coverage_shortfall": kind_of_shortfall(shortfalls),
        "conformal_per_class": options.per_class,
    }
    result.warnings = _warn_of_full_sets(tuning_choices, calibrations, tune_on)
    return result


def _describe_shortfalls(shortfalls: Sequence[CoverageTest], target: float) -> str:
    return (
        "The conformal prediction sets contain the true class significantly less often than the target of "
        f"{target:g}. Their coverage is {list_shortfalls(shortfalls)}."
    )


def _warn_of_full_sets(choices: Sequence[Choice], calibrations: Sequence[Calibration], tune_on: str) -> list[Note]:
    always_held = []
    for choice, calibration in zip(choices, calibrations, strict=True):
        for outcome, quantile in zip(choice.outcomes, calibration.quantiles, strict=True):
            if np.isinf(quantile):
                always_held.append(str(outcome))
    if not always_held:
        return []
    template = (
        "The {set_name} has too few patients to calibrate the conformal prediction sets for {classes}. Such a class "
        "is included in every set, whatever the model predicts."
    )
    return [
        Note(
            "TOO_FEW_TO_CALIBRATE", template, split=tune_on, set_name=split_name(tune_on), classes=listing(always_held)
        )
    ]


def _statistics(sample: Sample, all_sets: Sequence[_Sets]) -> list[Statistic]:
    """Returns the means over units and, where patients have several, the coverages over patients."""
    columns: dict[_Key, Floats] = {}
    for sets in all_sets:
        columns |= _values_by_unit(sets)
    over_findings = _means_over_findings(columns, sample.targets) if sample.task == "multilabel" else {}
    columns |= over_findings

    def mean_of_each(columns: Mapping[_Key, Floats], patients: Ints, unit: str) -> Statistic:
        if_undefined = f"no {sample.unit} has this class"
        measures = [
            _measure(key, values, patients, unit, if_undefined, is_over_findings=key in over_findings)
            for key, values in columns.items()
        ]
        return Statistic(measures, Means(np.column_stack(list(columns.values())), patients, sample.n_drawn))

    statistics = [mean_of_each(columns, sample.patients, sample.unit)]
    if sample.n_patients < len(sample.patients):
        statistics.append(mean_of_each(*_coverage_by_patient(columns, sample.patients), "patient"))
    return statistics


def _values_by_unit(sets: _Sets) -> dict[_Key, Floats]:
    """Returns each unit's value of each metric. A class's metrics are NaN for the units of other classes."""
    choice = sets.choice
    covered, sizes = choice.covered(sets.holds), sets.holds.sum(axis=1).astype(float)
    columns = {
        (choice.target, choice.coverage): covered,
        (choice.target, metrics.SET_SIZE): sizes,
        (choice.target, metrics.EMPTY_SETS): (sizes == 0).astype(float),
    }
    for position, outcome in enumerate(choice.outcomes):
        has_outcome = choice.truth == position
        columns[outcome.target, outcome.coverage] = np.where(has_outcome, covered, np.nan)
        # A multilabel finding already has its set size, over all units.
        columns.setdefault((outcome.target, metrics.SET_SIZE), np.where(has_outcome, sizes, np.nan))
    return columns


def _means_over_findings(columns: Mapping[_Key, Floats], findings: Collection[str]) -> dict[_Key, Floats]:
    def mean_of(metric: Metric) -> Floats:
        return np.asarray(np.mean([columns[finding, metric] for finding in findings], axis=0))

    return {
        (ALL_CLASSES, metrics.COVERAGE): mean_of(metrics.COVERAGE_OVERALL),
        (ALL_CLASSES, metrics.SET_SIZE): mean_of(metrics.SET_SIZE),
    }


def _coverage_by_patient(columns: Mapping[_Key, Floats], patients: Ints) -> tuple[dict[_Key, Floats], Ints]:
    """Returns each patient's mean of each coverage, and those patients."""
    coverages = {
        (target, metrics.COVERAGE_BY_PATIENT[metric]): values
        for (target, metric), values in columns.items()
        if metric in metrics.COVERAGE_BY_PATIENT
    }
    means, distinct_patients = mean_by_group(np.column_stack(list(coverages.values())), patients)
    return dict(zip(coverages, means.T, strict=True)), distinct_patients


def _measure(
    key: _Key, values: Floats, patients: Ints, unit: str, if_undefined: str, *, is_over_findings: bool
) -> Measure:
    target, metric = key
    is_defined = ~np.isnan(values)
    values, patients = values[is_defined], patients[is_defined]
    n_patients = len(np.unique(patients))
    too_few = f"there are fewer than {MIN_PATIENTS} patients" if n_patients < MIN_PATIENTS else ""
    counts_covered_units = metric in metrics.COVERAGE_BY_PATIENT and not is_over_findings
    support = Support(unit, n_patients, len(values), int(values.sum()) if counts_covered_units else None, too_few)
    if is_over_findings:
        return Measure(target, metric, support, if_undefined, (_MEAN_OVER_FINDINGS,))
    is_count = metric.scale == "share" and np.isin(values, (0, 1)).all()
    measure = Measure(target, metric, support, if_undefined, share=Share.of(values, patients) if is_count else None)
    if counts_covered_units and n_patients == len(values) and not too_few:
        return measure.with_note(_EXACT_INTERVAL)
    return measure


def _quantile_rows(split: str, choice: Choice, calibration: Calibration, unit: str) -> list[Estimate]:
    rows = []
    quantiles = calibration.quantiles.tolist()
    for outcome, quantile, n_patients in zip(choice.outcomes, quantiles, calibration.n_patients, strict=True):
        if_undefined = f"there are too few calibration patients ({n_patients:,}), so every set contains this class"
        measure = Measure(outcome.target, outcome.quantile, Support(unit, n_patients, n_patients, None), if_undefined)
        rows.append(to_estimate(split, EVERYONE, measure, Value(None if np.isinf(quantile) else quantile)))
    return rows
