"""Reads one model's marks in whichever form they come, and matches them to the lesions.

The later stages find these keys in the result's `about`:

- `classes`: the classes' names.
- `scored`: whether the model gave scores.
- `cut`: the lowest score that counts at the operating point.
- `size_unit`: the unit of the lesions' sizes, or "" where it is unknown.
- `files` and `options`: with folders of masks, what `mask_case.read_case` needs to read each case again. Otherwise
  `files` is empty.
"""

import math
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from medassay.evaluation.task import MATCHES, CaseWork, Request, Scoring
from medassay.formats.text import refuse_file
from medassay.notes import Note
from medassay.phrases import count, listing
from medassay.settings import refuse_setting
from medassay.stats.arrays import Bools
from medassay.tasks.detection import heatmaps, lesion_masks, mask_files
from medassay.tasks.detection.geometry import Hits, Pairs
from medassay.tasks.detection.image_sizes import Findings, in_one_unit, in_pixels
from medassay.tasks.detection.marks import Marks, Predicted
from medassay.tasks.detection.matches import Matched, as_scored, match_all
from medassay.tasks.detection.matching import FALSE, HIT, IGNORED, OVER_THE_LIMIT, REPEAT
from medassay.tasks.detection.options import DetectionOptions, DetectorOptions
from medassay.tasks.detection.predictions import read_marks
from medassay.tasks.detection.protocols import Protocol, Rule, protocol_of
from medassay.tasks.detection.result_tables import result_files

_OUTCOMES_IN_WORDS = {
    HIT: "true positive",
    FALSE: "false positive",
    REPEAT: "on a lesion that was already matched",
    IGNORED: "in a region to ignore",
    OVER_THE_LIMIT: "beyond the limit of marks per case",
}


@dataclass(frozen=True)
class _Matching:
    predicted: Predicted
    matches: dict[str, Matched]  # as `match_all` gives them
    cases_by_split: Mapping[str, list[int]]  # those that were scored
    about: dict[str, Any]


def score_marks(request: Request, work: CaseWork) -> Scoring:
    """Reads and matches the marks of the `request`'s model. `work` gives the results of the jobs for single cases."""
    protocol = protocol_of(request.settings)
    if DetectionOptions.of(request.settings).lesions_are_masks:
        matching = _match_masks(request, work, protocol)
    else:
        matching = _match_coordinates(request, work, protocol)
    predicted = matching.predicted
    lesions = matching.matches["lesions"]
    marks = matching.matches["marks"]
    threshold = _threshold(request)
    splits = {split: as_scored(matching.matches, cases) for split, cases in matching.cases_by_split.items()}
    return Scoring(
        splits,
        notes=[*predicted.notes, _count_outcomes(marks, n_cases=len(request.cohort.case_ids))],
        warnings=[*predicted.warnings, *_warnings(predicted, lesions, marks)],
        files=result_files(splits, request.cohort, predicted.classes, threshold, has_scores=predicted.has_scores),
        about={**matching.about, "classes": predicted.classes, "scored": predicted.has_scores, "cut": threshold},
    )


def _match_coordinates(request: Request, work: CaseWork, protocol: Protocol) -> _Matching:
    """Matches marks to a reference that is a table, COCO JSON or YOLO files."""
    if DetectorOptions.of(request.model).candidates is not None:
        cause = "candidates from softmax volumes can only be matched to a `reference` that is a folder of masks"
        key = f"models.{request.model.name}.candidates"
        raise refuse_setting(request.settings, key, cause, "Remove it, or give masks.", code="CONFLICTING_KEYS")
    findings, predicted = _read_coordinates(request, work, protocol)
    lesions, regions, marks = findings.lesions, findings.regions, findings.marks
    with_lesions = Pairs(marks, lesions)
    with_regions = Pairs(marks, regions, are_regions=True)
    if protocol.rule.kind == "mask_iou" and (with_lesions.overlaps("mask_iou") < 0).any():
        cause = "a mask is of another size than those of its case's reference"
        remedy = "Save masks at the image's own size."
        raise refuse_file(request.model.prediction_paths()[0], cause, remedy, code="SHAPE_MISMATCH")

    def find_hits(rule: Rule) -> tuple[Hits, Bools]:
        is_ignored = np.isin(np.arange(len(marks)), with_regions.hits(rule).marks)
        return with_lesions.hits(rule), is_ignored

    matches = match_all(lesions, marks, protocol, find_hits)
    return _Matching(predicted, matches, request.cohort.splits, {"files": {}, "size_unit": findings.size_unit})


def _read_coordinates(request: Request, work: CaseWork, protocol: Protocol) -> tuple[Findings, Predicted]:
    """Reads a model's marks, and brings them and the reference standard into one unit."""
    reference = request.cohort.reference
    lesions = Marks.from_json(reference["lesions"])
    regions = Marks.from_json(reference["regions"])
    size_unit = reference["size_unit"]
    if heatmaps.has_heatmaps(request):
        if DetectionOptions.of(request.settings).reference_is_yolo:
            height, width = heatmaps.image_shape_of(request.settings)
            sizes = np.full((len(request.cohort.case_ids), 2), [width, height], dtype=float)
            lesions, regions, size_unit = in_pixels(lesions, sizes), in_pixels(regions, sizes), "pixels"
        predicted = heatmaps.read_heatmaps(request, work, lesions)
        return Findings(lesions, regions, predicted.marks, size_unit), predicted
    predicted = read_marks(request, protocol, lesions, lesions.n_axes or regions.n_axes)
    findings = Findings(lesions, regions, predicted.marks, size_unit)
    findings = in_one_unit(findings, request, protocol.rule, marks_are_yolo=predicted.is_yolo)
    return findings, replace(predicted, marks=findings.marks, notes=[*predicted.notes, *findings.notes])


def _match_masks(request: Request, work: CaseWork, protocol: Protocol) -> _Matching:
    """Matches marks to a reference that is a folder of masks."""
    found = mask_files.find_predictions(request)
    jobs = lesion_masks.mask_jobs(request, found)
    findings = lesion_masks.gather(request, jobs, work(jobs))
    predicted = replace(
        findings.predicted,
        notes=[*found.notes, *findings.predicted.notes],
        warnings=[*found.warnings, *findings.predicted.warnings],
    )
    matches = match_all(findings.lesions, predicted.marks, protocol, findings.find_hits)
    cases_by_split = {split: list(files) for split, files in found.files.items()}
    about = {
        "files": {str(job.case): job.files for job in jobs},
        "options": jobs[0].options,
        "size_unit": findings.size_unit,
        **({MATCHES: findings.matches} if findings.matches else {}),
    }
    return _Matching(predicted, matches, cases_by_split, about)


def _threshold(request: Request) -> float:
    """Returns the lowest score that counts at the operating point, on the scale of the marks' scores."""
    options = DetectionOptions.of(request.settings)
    threshold = options.threshold
    if threshold is None:
        return -sys.float_info.max  # every mark counts, but a missed lesion's rating of minus infinity is still below
    # Maps of logits were turned into probabilities when they were read, but a table's scores stay as they are.
    if request.model.scores != "logit" or options.lesions_are_masks:
        return threshold
    if not 0 < threshold < 1:
        cause = "the threshold is a probability, even when the scores are logits"
        raise refuse_setting(
            request.settings, "threshold", cause, "Give a number between 0 and 1.", code="OUT_OF_RANGE"
        )
    return math.log(threshold / (1 - threshold))


def _count_outcomes(marks: Matched, *, n_cases: int) -> Note:
    n_marks = Counter(marks.outcomes().tolist())
    counts = [f"{n_marks[outcome]:,} {words}" for outcome, words in _OUTCOMES_IN_WORDS.items() if n_marks[outcome]]
    return Note(
        "MARK_OUTCOMES",
        "The model made marks in {n_marked:,} of {cases}. Marks by outcome, before any threshold: {outcomes}.",
        n_marked=len(np.unique(marks.cases)),
        cases=count(n_cases, "case"),
        outcomes=", ".join(counts) or "none",
    )


def _warnings(predicted: Predicted, lesions: Matched, marks: Matched) -> list[Note]:
    if not len(marks):
        return [Note("NO_MARKS", "The model made no marks, so every lesion counts as missed.")]
    warnings = []
    if not predicted.has_scores:
        template = (
            "The predictions have no confidence scores, so the results are for a single operating point, without a "
            "FROC curve."
        )
        warnings.append(Note("MARKS_WITHOUT_SCORES", template))
    elif len(marks) > 1 and (marks.values == marks.values[0]).all():
        template = (
            "Every mark has the same score, so the curves and the metrics that rank marks by score describe only a "
            "single operating point."
        )
        warnings.append(Note("MARKS_WITH_ONE_SCORE", template))
    unmarked = [predicted.classes[int(number)] for number in np.setdiff1d(lesions.classes, marks.classes)]
    if unmarked:
        template = (
            "The model never predicted {classes}, so all such lesions count as missed. If the model uses another "
            "name for the class, set `class_aliases`."
        )
        warnings.append(Note("CLASSES_WITHOUT_MARKS", template, classes=listing(unmarked)))
    if len(lesions) and not np.isfinite(lesions.ratings()).any():
        template = (
            "None of the marks matches a lesion. Check that the predictions and the reference standard use the same "
            "axes, origin and unit."
        )
        warnings.append(Note("NO_HITS", template))
    return warnings
