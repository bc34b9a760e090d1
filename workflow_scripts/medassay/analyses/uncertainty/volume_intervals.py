"""Split conformal intervals for the volume of each structure, and their measured coverage and width.

A structure counts only in the cases in which either mask has it, as for its Dice. Otherwise the many cases without a
rare structure, whose error is 0, would make up the coverage, and hide that it is missed wherever it is present.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from medassay.analyses.uncertainty import metrics
from medassay.analyses.uncertainty.conformal import fewest_patients, one_of_each, quantile_of
from medassay.analyses.uncertainty.options import Conformal
from medassay.analyses.uncertainty.result import MethodResult
from medassay.analyses.uncertainty.shortfall import (
    Calibrated,
    CoverageTest,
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
from medassay.phrases import count, listing
from medassay.stats.arrays import Floats, Ints
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Estimate, Measure, Support, Value, to_estimate
from medassay.stats.labels import split_name
from medassay.stats.metric import Metric
from medassay.stats.shares import Share
from medassay.tasks.segmentation.columns import PREDICTED_VOLUME_COLUMN, REFERENCE_VOLUME_COLUMN

_ROUNDING = 1 + 1e-9  # two errors of the same number of voxels may differ in their last bits
_IN_NO_MASK = "the structure is in neither the reference masks nor the predictions"


@dataclass(frozen=True)
class Margin:
    """What the tuning split fixes for one structure.

    Attributes:
        value: How far the interval extends to either side of the predicted volume. It is infinite if unbounded.
        is_relative: Whether `value` is a proportion of the predicted volume, and not a volume.
        n_patients: The calibration patients.
        why_unbounded: Empty where `value` is finite.
    """

    value: float
    is_relative: bool
    n_patients: int
    why_unbounded: str = ""

    def interval(self, predicted: Floats) -> tuple[Floats, Floats]:
        """Returns the lower and the upper end for each predicted volume."""
        if self.why_unbounded:
            return np.zeros(len(predicted)), np.full(len(predicted), np.inf)
        reach = self.value * predicted if self.is_relative else self.value
        return (predicted - reach).clip(0), predicted + reach

    def covers(self, reference: Floats, predicted: Floats) -> Floats:
        """Returns 1 where the interval holds the reference volume, 0 where it does not, and NaN where there is none."""
        errors = volume_errors(reference, predicted, is_relative=self.is_relative)
        return np.where(np.isnan(errors), np.nan, errors <= self.value * _ROUNDING)


class _Structure(NamedTuple):
    name: str
    position: int  # among the model's structures
    margin: Margin

    def volumes_in(self, part: Slice) -> tuple[Floats, Floats]:
        return _volumes(part, self.position)


def volume_errors(reference: Floats, predicted: Floats, *, is_relative: bool) -> Floats:
    """Returns the conformity scores. Relative to an empty prediction, any error is infinite."""
    errors: Floats = np.abs(reference - predicted)
    if not is_relative:
        return errors
    with np.errstate(divide="ignore"):
        return errors / predicted


def calibrate_margin(reference: Floats, predicted: Floats, patients: Ints, options: Conformal, seed: int) -> Margin:
    """Fixes the margin on one case drawn from each patient, so that patients are the exchangeable unit.

    Args:
        reference: Each case's reference volume, or NaN where neither mask has the structure.
        predicted: Likewise, its predicted volume.
        patients: Each case's patient, as a number.
    """
    is_relative = options.volume_error == "relative"
    errors = volume_errors(reference, predicted, is_relative=is_relative)
    has_structure = ~np.isnan(errors)
    errors = errors[has_structure][one_of_each(patients[has_structure], seed)]
    value, n_patients = quantile_of(errors, options.coverage), len(errors)
    if math.isfinite(value):
        return Margin(value, is_relative, n_patients)
    n_needed = fewest_patients(options.coverage)
    if n_patients < n_needed:
        reason = f"it was calibrated on {count(n_patients, 'patient')}, and at least {n_needed:,} are needed"
    else:
        reason = "the model misses the structure too often for a margin that is relative to the predicted volume"
    return Margin(value, is_relative, n_patients, reason)


def measure_volume_intervals(run: Evaluation, options: Conformal) -> MethodResult:
    """Calibrates an interval for each structure on the tuning split, and measures it on each evaluated split."""
    tune_on = str(run.cohort.tune_on)
    tuning = whole_split(run, tune_on)
    structures = []
    for position, name in enumerate(run.about["structures"]):
        margin = calibrate_margin(*_volumes(tuning, position), tuning.patients, options, run.bootstrap.seed)
        structures.append(_Structure(name, position, margin))
    unit_note = Note("SIZE_UNIT", "In {unit}.", unit=run.about["size_unit"])

    result = MethodResult(estimate_everywhere(run, lambda part: _statistics(part, structures, unit_note)))
    for split in run.cohort.evaluate_on:
        whole = whole_split(run, split)
        for structure in structures:
            result.estimates.append(_margin_row(split, structure, unit_note))
            _add_cases(result, whole, structure)
    result.warnings = _warn_of_unbounded(structures, run)
    bounded = [structure for structure in structures if not structure.margin.why_unbounded]
    if not bounded:  # an interval from nothing to infinity is no measure of uncertainty
        result.findings["POINT_PREDICTION_NO_UNCERTAINTY"] = (
            "The model is intended for clinical use, but every conformal interval for volume is unbounded, so it "
            f"gives no measure of its own uncertainty. {_reasons(structures, run)}"
        )
        return result

    tests = []
    for split in splits_apart_from(tune_on, run.cohort):
        tests += _coverage_tests(run, whole_split(run, split), bounded, options.coverage)
    shortfalls = significant_shortfalls(tests, options.coverage)
    result.methods = ["conformal"]
    result.manifest = declare_coverage(tests, shortfalls, options.coverage, run.cohort, per_class=True)
    result.findings["COVERAGE_BELOW_TARGET"] = (
        "The conformal intervals contain the reference volume significantly less often than the target of "
        f"{options.coverage:g}. Their coverage is {list_shortfalls(shortfalls)}."
    )
    result.warnings += _warn_of_uneven_patients(result.estimates, shortfalls, options.coverage, run)
    return result


def _volumes(part: Slice, position: int) -> tuple[Floats, Floats]:
    """Returns the reference and the predicted volume of one structure, which are NaN where neither mask has it."""
    values = part.scored.values[:, position]
    return values[:, REFERENCE_VOLUME_COLUMN], values[:, PREDICTED_VOLUME_COLUMN]


def _statistics(part: Slice, structures: Sequence[_Structure], unit_note: Note) -> list[Statistic]:
    """Returns the coverage and the width over cases and, where patients have several, the coverage over patients."""
    covered = np.full((len(part.patients), len(structures)), np.nan)
    widths = covered.copy()
    for column, structure in enumerate(structures):
        if not structure.margin.why_unbounded:  # a coverage of 1 would read as a success
            reference, predicted = structure.volumes_in(part)
            low, high = structure.margin.interval(predicted)
            covered[:, column], widths[:, column] = structure.margin.covers(reference, predicted), high - low

    def means(metric: Metric, values: Floats, unit: str, notes: tuple[Note, ...] = ()) -> Statistic:
        rows, measures = Rows(part, part.scored.cases, values, unit), []
        for structure, column in zip(structures, values.T, strict=True):
            has_value, n_covered, share = ~np.isnan(column), None, None
            if metric == metrics.COVERAGE:
                n_covered, share = int(np.nansum(column)), Share.of(column[has_value], part.patients[has_value])
            support = rows.support(has_value, n_covered)
            measure = Measure(structure.name, metric, support, _why_undefined(structure.margin), notes, share=share)
            measures.append(measure.as_share() if metric == metrics.PATIENT_COVERAGE else measure)
        return rows.statistic(measures, medians=False)

    statistics = [means(metrics.COVERAGE, covered, "case")]
    if len(np.unique(part.patients)) < len(part.patients):
        statistics.append(means(metrics.PATIENT_COVERAGE, covered, "patient"))
    return [*statistics, means(metrics.VOLUME_INTERVAL_WIDTH, widths, "case", (unit_note,))]


def _why_undefined(margin: Margin) -> str:
    return f"the interval is unbounded, because {margin.why_unbounded}" if margin.why_unbounded else _IN_NO_MASK


def _margin_row(split: str, structure: _Structure, unit_note: Note) -> Estimate:
    margin = structure.margin
    support = Support("case", margin.n_patients, margin.n_patients, None)
    if margin.is_relative:
        measure = Measure(structure.name, metrics.RELATIVE_VOLUME_MARGIN, support, _why_undefined(margin))
    else:
        measure = Measure(structure.name, metrics.VOLUME_MARGIN, support, _why_undefined(margin), (unit_note,))
    return to_estimate(split, EVERYONE, measure, Value(None if margin.why_unbounded else margin.value))


def _add_cases(result: MethodResult, whole: Slice, structure: _Structure) -> None:
    reference, predicted = structure.volumes_in(whole)
    low, high = structure.margin.interval(np.nan_to_num(predicted))
    result.add_per_case("volume_low", whole, structure.name, low)
    result.add_per_case("volume_high", whole, structure.name, high)
    if not structure.margin.why_unbounded:
        result.add_flags_per_case("covered", whole, structure.name, structure.margin.covers(reference, predicted))


def _coverage_tests(
    run: Evaluation, whole: Slice, structures: Sequence[_Structure], coverage: float
) -> list[CoverageTest]:
    tests = []
    is_only_structure = len(run.about["structures"]) == 1
    for structure in structures:
        covered = structure.margin.covers(*structure.volumes_in(whole))
        is_tested = ~np.isnan(covered)
        tested = Calibrated(covered[is_tested], whole.patients[is_tested], structure.margin.n_patients)
        subject = run.cohort.name_of(structure.name)
        tests += by_patient_and_by_case([tested], coverage, whole.split, subject, is_overall=is_only_structure)
    return tests


def _reasons(structures: Sequence[_Structure], run: Evaluation) -> str:
    """Returns a sentence on why the first of the unbounded intervals is so."""
    first = next(structure for structure in structures if structure.margin.why_unbounded)
    return f"For {run.cohort.name_of(first.name)}, {first.margin.why_unbounded}."


def _warn_of_unbounded(structures: Sequence[_Structure], run: Evaluation) -> list[Note]:
    names = [run.cohort.name_of(structure.name) for structure in structures if structure.margin.why_unbounded]
    if not names:
        return []
    template = "The {set_name} cannot bound the conformal interval for the volume of {structures}. {reason}"
    tune_on = str(run.cohort.tune_on)
    fields = {"split": tune_on, "set_name": split_name(tune_on), "structures": listing(names)}
    return [Note("VOLUME_INTERVAL_UNBOUNDED", template, **fields, reason=_reasons(structures, run))]


def _warn_of_uneven_patients(
    estimates: Sequence[Estimate], shortfalls: Sequence[CoverageTest], coverage: float, run: Evaluation
) -> list[Note]:
    """The gate tests the coverage per patient. That over cases is lower if often-imaged patients are harder."""
    misses = unflagged_misses(estimates, metrics.COVERAGE, shortfalls, coverage, run.cohort)
    if not misses:
        return []
    template = (
        "Over all cases, the volume intervals cover clearly less than their target of {target:g}: {misses}. The "
        "margin is calibrated per patient and varies with the calibration patients, so the check allows for this."
    )
    return [Note("COVERAGE_MISSES_TARGET", template, target=coverage, misses=misses)]
