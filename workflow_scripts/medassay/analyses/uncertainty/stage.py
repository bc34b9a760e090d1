"""Every uncertainty method that a config asks of one model, and the manifest that their results bear out."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from medassay.analyses.uncertainty.case_scores import CaseColumn, CaseValues
from medassay.analyses.uncertainty.options import SAMPLED, Selective, Uncertainty, UncertaintyOptions
from medassay.analyses.uncertainty.quantities import ReadQuantity, quantity_of
from medassay.analyses.uncertainty.result import MethodResult
from medassay.audits.design.gate import DEVELOPMENT, claims_deployment
from medassay.cohort.cohort import Cohort, split_names
from medassay.cohort.partitions import is_named_external
from medassay.errors import Problems
from medassay.evaluation.task import Evaluation, Request
from medassay.options.types import as_list
from medassay.settings import Assessment

Measurement = Callable[[], MethodResult]


def read_parts(run: Evaluation, request: Request, files: Mapping[str, list[str]]) -> list[Measurement]:
    """Reads the files of every method, so that all their problems are reported at once.

    Args:
        files: The model's files, as `options.files_of` gives them.

    Returns:
        For each method, the function that measures it.
    """
    options = UncertaintyOptions.of(run.settings).uncertainty
    if not options.stated():
        return []
    if read_quantity := quantity_of(run.settings.task):
        return _parts_of_quantity(run, options, read_quantity)
    problems = Problems()
    read = {"segmentation": _parts_of_masks, "detection": _parts_of_marks}.get(run.settings.task, _parts_of_scores)
    measurements = read(run, request, options, files, problems)
    problems.raise_any()
    return measurements


# The measuring code is slow to import, so each of the next four functions imports only its own.


def _parts_of_quantity(run: Evaluation, options: Uncertainty, read: ReadQuantity) -> list[Measurement]:
    from medassay.analyses.uncertainty import value_intervals

    if not options.conformal:
        return []
    return [partial(value_intervals.measure_value_intervals, run, options.conformal, read)]


def _parts_of_scores(
    run: Evaluation, request: Request, options: Uncertainty, files: Mapping[str, list[str]], problems: Problems
) -> list[Measurement]:
    from medassay.analyses.uncertainty import coverage, draws, ood, ood_scores, sampled, selective

    measurements: list[Measurement] = []
    if options.conformal:
        with problems.gathering():
            coverage.check_conformal(run, options.conformal)
            measurements.append(partial(coverage.measure_coverage, run, options.conformal))
    for method, method_options in options.sampled_methods().items():
        if SAMPLED[method] in files:  # otherwise this model is not among the method's `models`
            with problems.gathering():
                its_draws = draws.read_draws(method, files[SAMPLED[method]], run, request)
                measurements.append(partial(sampled.measure_draws, run, method_options, its_draws))
    if options.ood:
        with problems.gathering():
            scores = ood_scores.read_ood_scores(run, request, options.ood, files)
            measurements.append(partial(ood.measure_detection, run, options.ood, scores))
    if options.selective:
        with problems.gathering():
            confidence = _read_confidence(run, request, options.selective, files)
            measurements.append(partial(selective.measure_abstention, run, options.selective, confidence))
    return measurements


def _parts_of_masks(
    run: Evaluation, request: Request, options: Uncertainty, files: Mapping[str, list[str]], problems: Problems
) -> list[Measurement]:
    from medassay.analyses.uncertainty import mask_agreement, mask_failures, selective, volume_intervals

    measurements: list[Measurement] = []
    if options.conformal:
        measurements.append(partial(volume_intervals.measure_volume_intervals, run, options.conformal))
    if options.failure_dice is not None:
        measurements.append(partial(mask_failures.measure_failures, run, options.failure_dice))

    confidence: CaseValues | None = None
    for method, method_options in options.sampled_methods().items():
        if SAMPLED[method] not in files:  # this model is not among the method's `models`
            continue
        assert options.failure_dice is not None  # the config's validation asks for it
        gives_confidence = method == options.method_that_ranks_masks()
        is_tuned = gives_confidence and options.selective and options.selective.has_target
        splits = list(run.scored) if is_tuned else run.cohort.evaluate_on
        with problems.gathering():
            agreement = mask_agreement.read_agreement(method, files[SAMPLED[method]], splits, run, request)
            measurements.append(
                partial(mask_failures.measure_disagreement, run, method_options, agreement, options.failure_dice)
            )
            if gives_confidence:
                confidence = agreement
    if options.selective:
        with problems.gathering():
            confidence = confidence or _read_confidence(run, request, options.selective, files)
        if confidence:  # a model without draws has nothing to abstain by
            of_kept = partial(mask_failures.kept_statistics, run, options.failure_dice)
            measurements.append(partial(selective.measure_abstention, run, options.selective, confidence, of_kept))
    return measurements


def _parts_of_marks(
    run: Evaluation, request: Request, options: Uncertainty, files: Mapping[str, list[str]], problems: Problems
) -> list[Measurement]:
    from medassay.analyses.uncertainty import lesion_threshold

    if not options.conformal:
        return []
    with problems.gathering():
        lesion_threshold.check_marks_have_scores(run)
    return [partial(lesion_threshold.measure_lesion_threshold, run, options.conformal)]


def _read_confidence(
    run: Evaluation, request: Request, options: Selective, files: Mapping[str, list[str]]
) -> CaseColumn | None:
    if "confidence" not in files:
        return None
    confidence = CaseColumn(files["confidence"], options.column, request, "`selective`")
    for scored in run.scored.values():
        confidence.require(scored.cases)
    return confidence


def shifted_splits(cohort: Cohort, settings: Assessment) -> list[str]:
    """Returns the splits that `shift` names, or else those named external. None that developed the model counts."""
    names = split_names(settings)
    splits = [names.name(split) for split in as_list(UncertaintyOptions.of(settings).uncertainty.shift)]
    if not splits:
        splits = [split for split in cohort.evaluate_on if is_named_external(split)]
    return [split for split in splits if split not in (*DEVELOPMENT, cohort.tune_on)]


def declare(run: Evaluation, family: str, results: Sequence[MethodResult]) -> dict[str, Any]:
    """Returns the content of `uncertainty_manifest.json`.

    Args:
        family: The task's name in a manifest.
    """
    methods = [method for result in results for method in result.methods]
    manifest: dict[str, Any] = {
        "task": family,
        "deployment_claim": claims_deployment(run.settings),
        "uncertainty_method": _one_or_several(methods),
        "ood_method": "none",
        "selective_prediction": False,
    }
    measured_splits = set()
    for result in results:
        manifest.update(result.manifest)
        if result.manifest or result.methods:  # a failure rate alone is no method
            measured_splits |= {row.cohort for row in result.estimates if row.estimate is not None}
    manifest["calibration_under_shift"] = not measured_splits.isdisjoint(shifted_splits(run.cohort, run.settings))
    manifest["notes"] = "Written from the computed results."
    return manifest


def _one_or_several(methods: list[str]) -> str | list[str]:
    if not methods:
        return "none"
    return methods[0] if len(methods) == 1 else methods
