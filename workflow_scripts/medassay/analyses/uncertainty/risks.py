"""What abstention needs of each case or patient: how confident the model is, and how wrong."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from medassay.analyses.uncertainty.case_scores import CaseValues
from medassay.analyses.uncertainty.result import ALL_CLASSES
from medassay.evaluation.slices import Slice
from medassay.evaluation.task import Evaluation
from medassay.settings import refuse_setting
from medassay.stats.arrays import Floats, Ints
from medassay.stats.summaries import mean_by_group
from medassay.tasks import load_task, task_options
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS
from medassay.tasks.classification.sample import Sample, Sampler
from medassay.tasks.classification.thresholds import calls, values_for
from medassay.tasks.classification.tuning import thresholds_for

_SMALLEST_PROBABILITY = 1e-10  # so that a probability of 0 or 1 has a finite logit
_LARGEST_THRESHOLD = 1e9  # so that a score is a finite distance from an infinite threshold


@dataclass(frozen=True)
class Risks:
    """One target's values in one slice, with an entry for each unit of analysis."""

    confidence: Floats  # higher is more confident
    risk: Floats  # from 0, for a right answer, to 1
    patients: Ints


RiskFinder = Callable[[Slice], dict[str, Risks]]  # gives each target's risks in any slice


def risk_finder(run: Evaluation, case_confidence: CaseValues | None) -> RiskFinder:
    """Returns the function that gives a slice's risks.

    Args:
        case_confidence: A confidence for each case, from the user's table or from the agreement of several masks. A
            task without class scores needs it.
    """
    if task_options(run.settings).scores_classes:
        return _risks_of_calls(run, case_confidence)
    assert case_confidence  # the config's validation asks for it
    return _risks_from_task(run, case_confidence)


def _risks_from_task(run: Evaluation, case_confidence: CaseValues) -> RiskFinder:
    task, unit = load_task(run.settings), run.settings.unit

    def find(part: Slice) -> dict[str, Risks]:
        confidence = _by_unit(case_confidence.of(part.scored.cases), part, unit)
        risk = _by_unit(task.case_risks(run, part), part, unit)
        patients = np.unique(part.patients) if unit == "patient" else part.patients
        return {ALL_CLASSES: Risks(confidence, risk, patients)}

    return find


def _risks_of_calls(run: Evaluation, case_confidence: CaseValues | None) -> RiskFinder:
    """A classifier's risk is a wrong call: of the top class where classes are exclusive, or else of each finding."""
    sampler, is_exclusive = Sampler(run), run.settings.task in EXCLUSIVE_TASKS
    thresholds_of = {split: None if is_exclusive else thresholds_for(run, sampler, split) for split in run.scored}
    if not all(threshold.is_fixed for thresholds in thresholds_of.values() for threshold in thresholds or ()):
        cause = "abstention needs each case to be classified, but a class has no threshold"
        raise refuse_setting(run.settings, "uncertainty", cause, "Set `threshold`.", code="MISSING_KEY")

    def find(part: Slice) -> dict[str, Risks]:
        sample, thresholds = sampler(part), thresholds_of[part.split]
        is_wrong = calls(sample, thresholds) != sample.labels
        if thresholds is None:
            targets = [ALL_CLASSES]
            is_wrong = is_wrong.any(axis=1, keepdims=True)
            confidence = sample.probabilities.max(axis=1, keepdims=True)
        else:
            targets = sample.targets
            confidence = _distance_from(values_for(sample, thresholds), sample)
        if case_confidence:
            by_unit = _by_unit(case_confidence.of(part.scored.cases), part, sample.unit)
            confidence = by_unit[:, None].repeat(len(targets), axis=1)
        return {
            target: Risks(confidence[:, position], is_wrong[:, position].astype(float), sample.patients)
            for position, target in enumerate(targets)
        }

    return find


def _distance_from(thresholds: Floats, sample: Sample) -> Floats:
    """Returns how far each score is from its class's threshold. Probabilities are compared as logits."""
    scores = sample.scores
    if sample.scale == "probability":
        scores, thresholds = _logit(scores), _logit(thresholds)
    margins: Floats = np.abs(scores - thresholds.clip(-_LARGEST_THRESHOLD, _LARGEST_THRESHOLD))
    return margins


def _logit(probabilities: Floats) -> Floats:
    log_for: Floats = np.log(probabilities.clip(_SMALLEST_PROBABILITY))
    log_against: Floats = np.log((1 - probabilities).clip(_SMALLEST_PROBABILITY))
    return log_for - log_against


def _by_unit(case_values: Floats, part: Slice, unit: str) -> Floats:
    if unit == "case":
        return case_values
    patient_means, _ = mean_by_group(case_values, part.patients)
    return patient_means
