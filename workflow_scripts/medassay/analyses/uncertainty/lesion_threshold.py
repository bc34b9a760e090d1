"""A detector's score threshold, calibrated to a stated lesion sensitivity, and what it achieves."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.analyses.uncertainty import conformal, metrics, risk_control
from medassay.analyses.uncertainty.options import Conformal
from medassay.analyses.uncertainty.result import MethodResult
from medassay.analyses.uncertainty.risk_control import RatedLesions
from medassay.analyses.uncertainty.shortfall import (
    CoverageTest,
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
from medassay.settings import refuse_setting
from medassay.stats.arrays import Bools, Floats, Ints, sigmoid
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Estimate, Measure, Support, Value, to_estimate
from medassay.stats.labels import split_name
from medassay.tasks import load_task
from medassay.tasks.detection.matches import Matched
from medassay.tasks.detection.options import DetectionOptions
from medassay.tasks.detection.reference import ALL
from medassay.tasks.detection.sample import Sample, samples_of

# Holm's correction divides the level by the number of tests, and a permutation test must be able to go below that.
_FEWEST_PERMUTATIONS, _PERMUTATIONS_PER_TEST = 1999, 200
_EVERY_MARK_COUNTS = Note("EVERY_MARK_COUNTS", "Where no threshold could be calibrated, every mark is counted.")


@dataclass(frozen=True)
class _Threshold:
    """What the tuning split fixes for one target."""

    value: float  # minus infinity where there is none, so that every mark counts
    lesions: RatedLesions  # those that it was calibrated on
    why_none: str = ""


def check_marks_have_scores(run: Evaluation) -> None:
    """Refuses a detector that has no score to put a threshold on."""
    task = load_task(run.settings)
    if all(task.gives_calls(run, split, ALL) for split in run.scored):
        cause = f"the marks of {run.model.name!r} have no scores, or all the same one, so there is no threshold to set"
        remedy = "Save each mark with its score, or remove `conformal`."
        raise refuse_setting(run.settings, "uncertainty", cause, remedy, code="CONFLICTING_KEYS")


def measure_lesion_threshold(run: Evaluation, options: Conformal) -> MethodResult:
    """Calibrates a threshold for each class, or one for all, and measures it on each evaluated split."""
    assert options.sensitivity is not None  # the config's validation asks for it
    classes, target = run.about["classes"], options.sensitivity
    pooled, *by_class = samples_of(whole_split(run, str(run.cohort.tune_on)), classes)
    calibrated = by_class if by_class and options.per_class else [pooled]
    thresholds = {sample.target: _calibrate(sample, target) for sample in calibrated}
    # By the position of the class, whether or not each has a threshold of its own.
    lowest_scores = np.broadcast_to([threshold.value for threshold in thresholds.values()], len(classes))

    def statistics_of(part: Slice) -> list[Statistic]:
        return [each for sample in samples_of(part, classes) for each in _statistics(sample, lowest_scores)]

    result = MethodResult(estimate_everywhere(run, statistics_of))
    for split in run.cohort.evaluate_on:
        result.estimates += [_threshold_row(split, name, threshold, run) for name, threshold in thresholds.items()]
        whole = whole_split(run, split)
        for sample in samples_of(whole, classes)[-len(classes) :]:
            result.add_per_case("n_found", whole, sample.target, _n_found_by_case(sample, lowest_scores))
            result.add_per_case("n_false_marks", whole, sample.target, _n_false_by_case(sample, lowest_scores))
    result.warnings = _warn_of_no_threshold(thresholds, target, run)
    if all(threshold.why_none for threshold in thresholds.values()):
        result.findings["POINT_PREDICTION_NO_UNCERTAINTY"] = (
            "The model is intended for clinical use, but no score threshold could be calibrated to a lesion "
            f"sensitivity of {target:g}. {_reasons(thresholds, run)}"
        )
        return result

    tests = _sensitivity_tests(run, thresholds, target)
    shortfalls = significant_shortfalls(tests, target)
    result.methods = ["conformal"]
    result.manifest = declare_coverage(tests, shortfalls, target, run.cohort, per_class=options.per_class)
    result.findings["COVERAGE_BELOW_TARGET"] = (
        f"The lesion sensitivity falls short of the target of {target:g} by more than the calibration allows for. "
        f"Averaged per patient, it is {list_shortfalls(shortfalls)}."
    )
    result.warnings += _warn_of_uneven_patients(result.estimates, shortfalls, target, run)
    return result


def _rated_lesions(sample: Sample) -> RatedLesions:
    return RatedLesions.of(sample.lesions.ratings(), sample.patients(sample.lesions))


def _calibrate(tuning: Sample, sensitivity: float) -> _Threshold:
    lesions = _rated_lesions(tuning)
    value = risk_control.calibrate_threshold(lesions, sensitivity)
    if math.isfinite(value):
        return _Threshold(value, lesions)
    set_name, n_needed = split_name(tuning.part.split), conformal.fewest_patients(sensitivity)
    patients = count(lesions.n_patients, "patient")
    if lesions.n_patients < n_needed:
        reason = f"the {set_name} has {patients} with a lesion, and at least {n_needed:,} are needed"
    elif not len(tuning.marks):
        reason = f"the predictions have no such mark in the {set_name}, so check that they cover that set"
    else:
        highest = lesions.sensitivity(-math.inf)
        # Rounded down, so that the figure can be copied into the config.
        reachable = math.floor(100 * highest * lesions.n_patients / (lesions.n_patients + 1) + 1e-9) / 100
        reason = (
            f"even with every mark counted, the sensitivity in the {set_name} is {highest:.3f}, which with "
            f"{patients} supports a target of at most {reachable:g}"
        )
    return _Threshold(value, lesions, reason)


def _is_found(lesions: Matched, lowest_scores: Floats) -> Bools:
    ratings = lesions.ratings()
    return np.isfinite(ratings) & (ratings >= lowest_scores[lesions.classes.astype(np.intp)])


def _n_found_by_case(sample: Sample, lowest_scores: Floats) -> Ints:
    found = sample.lesions.only(_is_found(sample.lesions, lowest_scores))
    return np.bincount(sample.case_positions(found), minlength=len(sample.part.patients))


def _n_false_by_case(sample: Sample, lowest_scores: Floats) -> Ints:
    false_marks = sample.marks.false_marks()
    counted = false_marks.only(false_marks.values >= lowest_scores[false_marks.classes.astype(np.intp)])
    return np.bincount(sample.case_positions(counted), minlength=len(sample.part.patients))


def _statistics(sample: Sample, lowest_scores: Floats) -> list[Statistic]:
    """Returns the sensitivity over patients and over lesions, and the false positives per case."""
    part, target = sample.part, sample.target
    classes_present = np.concatenate([sample.lesions.classes, sample.marks.classes]).astype(np.intp)
    notes = (_EVERY_MARK_COUNTS,) if np.isinf(lowest_scores[classes_present]).any() else ()

    is_found = _is_found(sample.lesions, lowest_scores).astype(float)[:, None]
    of_lesions = sample.support("lesion")
    by_lesion = Measure(target, metrics.CONFORMAL_SENSITIVITY, of_lesions, sample.lacks_lesions, notes)
    by_patient = replace(
        by_lesion, definition=metrics.PATIENT_CONFORMAL_SENSITIVITY, support=replace(of_lesions, unit="patient")
    )
    n_false = _n_false_by_case(sample, lowest_scores).astype(float)[:, None]
    by_case = Measure(target, metrics.CONFORMAL_AFP, sample.support("case", needs_lesions=False), notes=notes)
    return [
        Rows(part, sample.lesions.cases, is_found, "patient").statistic([by_patient.as_share()], medians=False),
        Rows(part, sample.lesions.cases, is_found).statistic([by_lesion], medians=False),
        Rows(part, part.scored.cases, n_false).statistic([by_case], medians=False),
    ]


def _threshold_row(split: str, target: str, threshold: _Threshold, run: Evaluation) -> Estimate:
    n_patients = threshold.lesions.n_patients
    support = Support("patient", n_patients, n_patients, len(threshold.lesions.ratings))
    measure = Measure(target, metrics.CONFORMAL_THRESHOLD, support, threshold.why_none)
    # Maps of logits were turned into probabilities when they were read, but a table's scores stay as they are.
    if run.model.scores == "logit" and not DetectionOptions.of(run.settings).lesions_are_masks:
        probability = float(sigmoid(np.array([threshold.value]))[0])
        template = "This is a logit. As a probability, which the key `threshold` takes, it is {probability:.6g}."
        measure = measure.with_note(Note("THRESHOLD_IS_LOGIT", template, probability=probability))
    return to_estimate(split, EVERYONE, measure, Value(None if threshold.why_none else threshold.value))


def _sensitivity_tests(run: Evaluation, thresholds: dict[str, _Threshold], target: float) -> list[CoverageTest]:
    """Returns a test for each target that has a threshold of its own, and for each class that shares one."""
    classes = run.about["classes"]
    splits = splits_apart_from(str(run.cohort.tune_on), run.cohort)
    n_permutations = max(_FEWEST_PERMUTATIONS, _PERMUTATIONS_PER_TEST * len(splits) * (len(classes) + 1))
    tests = []
    for split in splits:
        pooled, *by_class = samples_of(whole_split(run, split), classes)
        for sample in [pooled, *by_class] if pooled.target in thresholds else by_class:
            tested = _rated_lesions(sample)
            if not tested.n_patients:
                continue
            threshold = thresholds.get(sample.target) or thresholds[pooled.target]
            achieved = tested.sensitivity(threshold.value)
            if threshold.why_none:
                p_value = 0.0 if achieved < target else 1.0  # no calibration stands behind it, so none is allowed for
            elif sample.target in thresholds:
                p_value = risk_control.shortfall_p(
                    threshold.lesions, tested, target, n_permutations=n_permutations, seed=run.bootstrap.seed
                )
            else:  # a class that shares its threshold was never calibrated itself, so there is nothing to deal out
                n_tested, n_calibrated = tested.n_patients, threshold.lesions.n_patients
                p_value = conformal.shortfall_p(achieved * n_tested, [n_tested], [n_calibrated], target)
            subject = run.cohort.name_of(sample.target)
            tests.append(CoverageTest(split, subject, sample is pooled, achieved, p_value, tested.n_patients))
    return tests


def _reasons(thresholds: dict[str, _Threshold], run: Evaluation) -> str:
    """Returns a sentence on why the first target without a threshold has none."""
    name = next(name for name, threshold in thresholds.items() if threshold.why_none)
    return f"For {run.cohort.name_of(name)}, {thresholds[name].why_none}."


def _warn_of_no_threshold(thresholds: dict[str, _Threshold], target: float, run: Evaluation) -> list[Note]:
    names = [run.cohort.name_of(name) for name, threshold in thresholds.items() if threshold.why_none]
    if not names:
        return []
    template = (
        "No score threshold could be calibrated to a lesion sensitivity of {target:g} for {classes}, so every such "
        "mark is counted. {reason}"
    )
    reason = _reasons(thresholds, run)
    return [Note("NO_CALIBRATED_THRESHOLD", template, target=target, classes=listing(names), reason=reason)]


def _warn_of_uneven_patients(
    estimates: Sequence[Estimate], shortfalls: Sequence[CoverageTest], target: float, run: Evaluation
) -> list[Note]:
    """The gate tests the sensitivity per patient. That over lesions is lower if patients with many are harder."""
    misses = unflagged_misses(estimates, metrics.CONFORMAL_SENSITIVITY, shortfalls, target, run.cohort)
    if not misses:
        return []
    template = (
        "Over all lesions, the sensitivity at the calibrated threshold is clearly below its target of {target:g}: "
        "{misses}. The threshold is calibrated per patient and varies with the calibration patients, so the check "
        "allows for this."
    )
    return [Note("SENSITIVITY_MISSES_TARGET", template, target=target, misses=misses)]
