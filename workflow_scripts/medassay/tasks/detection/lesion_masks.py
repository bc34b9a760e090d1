"""Lesions and marks as the connected regions of masks: a job measures each case, and their results are then joined."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from medassay.cohort.cohort import CaseRows, ReferenceRead
from medassay.errors import InputError, Problem
from medassay.evaluation.case_files import Found, count_remarks, find_files
from medassay.evaluation.task import CaseJob, CaseResult, Request
from medassay.formats.label_meanings import require_one_numbering
from medassay.formats.text import refuse_file
from medassay.masks.overlap import Overlap
from medassay.notes import Note, notes_to_json
from medassay.phrases import count
from medassay.settings import Assessment, refuse_setting
from medassay.stats.arrays import Bools, Floats
from medassay.tasks.detection import mask_files
from medassay.tasks.detection.geometry import Hits
from medassay.tasks.detection.marks import Marks, Predicted
from medassay.tasks.detection.mask_case import MaskCase, MaskJobOptions, Regions, read_case, reading_of
from medassay.tasks.detection.options import DetectionOptions, DetectorOptions
from medassay.tasks.detection.protocols import Rule
from medassay.tasks.detection.reference import ALL, refuse_reserved
from medassay.tasks.segmentation.model_matches import check_model
from medassay.tasks.segmentation.structures import read_own_values, read_values

Region = dict[str, Any]  # a lesion or a mark in a job's result


@dataclass(frozen=True)
class MaskFindings:
    """The lesions and marks of every case.

    Attributes:
        touching: Each mark and lesion that share a voxel, with their IoU.
        ignored_shares: The share of each mark that lies in a region to ignore.
        size_unit: The unit of the diameters.
        matches: The table of what matched what, where the structures were matched by name.
    """

    lesions: Marks
    predicted: Predicted
    touching: Hits
    ignored_shares: Floats
    size_unit: str
    matches: list[list[str]]

    def find_hits(self, rule: Rule) -> tuple[Hits, Bools]:
        """Returns the hits under the `rule`, and whether each mark lies in a region to ignore."""
        return self.touching.only(rule.passes(self.touching.closeness)), rule.passes(self.ignored_shares)


def read_reference(cases: CaseRows, settings: Assessment) -> ReferenceRead:
    """Finds the reference mask of each of the `cases`, and its regions to ignore. No mask is opened yet."""
    files, notes = mask_files.find_references(cases, settings)
    structures, ignore_label = read_values(settings)
    refuse_reserved(structures or (), settings)
    if DetectionOptions.of(settings).protocol == "picai" and len(structures or ()) > 1:
        cause = "the protocol picai scores one kind of lesion, but several structures are named"
        remedy = "Remove this to count every label as a lesion, or name one structure, as in {cancer: [2, 3, 4, 5]}."
        raise refuse_setting(settings, "structures", cause, remedy, code="CONFLICTING_KEYS")
    ignored_files: list[str | None] = [None] * len(files)
    if folder := DetectionOptions.of(settings).ignore:
        ignored_files, ignored_notes = find_files(folder, cases, settings)
        notes += ignored_notes
    content = {
        "files": files,
        "structures": structures,
        "ignore_label": ignore_label,
        "ignored": ignored_files,
        "classes": list(structures or [ALL]),
    }
    return ReferenceRead(content, notes)


def mask_jobs(request: Request, predictions: Found) -> list[CaseJob]:
    """Returns a job for each of a model's `predictions`, with the files and the options that `read_case` takes."""
    reference = request.cohort.reference
    options = DetectionOptions.of(request.settings)
    candidates = DetectorOptions.of(request.model).candidates
    if candidates is not None and len(reference["classes"]) > 1:
        cause = "candidates are extracted for one kind of lesion, but `structures` names several"
        key = f"models.{request.model.name}.candidates"
        raise refuse_setting(request.settings, key, cause, "Assess each structure separately.", code="CONFLICTING_KEYS")
    job_options = MaskJobOptions(
        structures=reference["structures"] or {},
        grid_tolerance_mm=options.grid_tolerance_mm,
        ignore_label=reference["ignore_label"],
        own_values=read_own_values(request.model, request.settings),
        missing=options.missing_structures,
        resample=options.resample == "nearest",
        threshold=options.mask_threshold,
        scores=request.model.scores,
        candidates=candidates,
        is_picai=options.protocol == "picai",
    )
    jobs = []
    for split, paths in predictions.files.items():
        for case, path in paths.items():
            files = {"reference": reference["files"][case], "prediction": path}
            if ignored_file := reference["ignored"][case]:
                files["ignore"] = ignored_file
            jobs.append(CaseJob(split, case, files, dict(job_options)))
    return jobs


def score_case(job: CaseJob) -> CaseResult:
    """Lists the lesions and marks of one job's case, and the IoU of each pair that touches, as plain JSON."""
    case = read_case(job.files, cast(MaskJobOptions, job.options))
    lesions: list[Region] = []
    marks: list[Region] = []
    pairs = []
    ignored_shares = []
    for class_number in range(case.n_classes):
        lesion_regions, mark_regions = case.regions(class_number)
        overlap = Overlap(lesion_regions.numbers.ravel(), mark_regions.numbers.ravel())
        for (lesion, mark), n_shared in sorted(overlap.shared.items()):
            if lesion and mark:  # regions count from 1, and 0 is the background
                iou = n_shared / (overlap.in_reference[lesion] + overlap.in_prediction[mark] - n_shared)
                pairs.append([len(marks) + mark - 1, len(lesions) + lesion - 1, iou])
        lesions += _describe(case, lesion_regions, overlap.in_reference, class_number, has_scores=False)
        marks += _describe(case, mark_regions, overlap.in_prediction, class_number, has_scores=case.has_scores)
        ignored_shares += _ignored_shares(case, mark_regions, overlap.in_prediction)
    return {
        "lesions": lesions,
        "marks": marks,
        "pairs": pairs,
        "ignored_shares": ignored_shares,
        "has_scores": case.has_scores,
        "size_unit": "mm" if case.reference.spacing else "pixels",
        "n_axes": len(case.reference.shape),
        "numbering": case.numbering.to_json(),
        "matches": case.matches,
        "notes": notes_to_json(case.notes),
        "warnings": notes_to_json(case.warnings),
    }


def gather(request: Request, jobs: Sequence[CaseJob], results: Sequence[CaseResult]) -> MaskFindings:
    """Joins the `results` that `score_case` gave for the `jobs`, and refuses cases that cannot be pooled."""
    reference_folder = str(request.settings.reference)
    require_one_numbering((result["numbering"] for result in results), reference_folder)
    _refuse_mixed_units(results, reference_folder)
    has_scores = _has_scores(request, results)
    records = [result["matches"] for result in results]
    named = None
    if any(records):
        named = check_model(request, reading_of(cast(MaskJobOptions, jobs[0].options)), jobs, records)

    # A case that is in two evaluated splits has two jobs, and counts once.
    result_of_case = {job.case: result for job, result in zip(jobs, results, strict=True)}
    lesion_rows: list[tuple[int, Region]] = []
    mark_rows: list[tuple[int, Region]] = []
    pairs = []
    ignored_shares = []
    for case in sorted(result_of_case):
        result = result_of_case[case]
        pairs += [(len(mark_rows) + mark, len(lesion_rows) + lesion, iou) for mark, lesion, iou in result["pairs"]]
        lesion_rows += [(case, lesion) for lesion in result["lesions"]]
        mark_rows += [(case, mark) for mark in result["marks"]]
        ignored_shares += result["ignored_shares"]

    # Matching takes the marks of a case and class by falling score.
    marks = _as_marks(mark_rows)
    order = np.lexsort((-marks.values, marks.classes, marks.cases))
    sorted_position = np.argsort(order)
    pair_marks, pair_lesions, ious = np.reshape(pairs, (-1, 3)).T
    touching = Hits(sorted_position[pair_marks.astype(np.intp)], pair_lesions.astype(np.intp), ious)

    note = Note(
        "REGIONS_IN_MASKS",
        "Counting each connected region as one finding, the reference masks contain {lesions} and the predictions "
        "contain {marks}.",
        lesions=count(len(lesion_rows), "lesion"),
        marks=count(len(mark_rows), "mark"),
    )
    classes = request.cohort.reference["classes"]
    notes = [*count_remarks(results, "notes"), *_describe_candidates(request), note]
    warnings = [*(named.warnings if named else []), *count_remarks(results, "warnings")]
    return MaskFindings(
        lesions=_as_marks(lesion_rows),
        predicted=Predicted(marks.take(order), classes, has_scores, notes, warnings),
        touching=touching,
        ignored_shares=np.array(ignored_shares)[order],
        size_unit=results[0]["size_unit"],
        matches=named.table if named else [],
    )


def _describe_candidates(request: Request) -> list[Note]:
    candidates = DetectorOptions.of(request.model).candidates
    if candidates is None:
        return []
    how = "a dynamic threshold" if candidates == "dynamic" else f"a threshold of {candidates:g}"
    return [Note("CANDIDATES_EXTRACTED", "Lesion candidates were extracted from softmax volumes with {how}.", how=how)]


def _describe(
    case: MaskCase, regions: Regions, n_voxels: Mapping[int, int], class_number: int, *, has_scores: bool
) -> list[Region]:
    """Returns each region's class, its box in voxels, the diameter of a ball as large, and its highest score or 1."""
    from scipy import ndimage

    n_axes = len(case.reference.shape)
    size_of_unit_ball = math.pi / 6 if n_axes == 3 else math.pi / 4
    described = []
    for number, box in enumerate(ndimage.find_objects(regions.numbers), 1):
        value = 1.0
        if has_scores:
            value = _as_written(regions.values[box][regions.numbers[box] == number].max())
        size = n_voxels[number] * case.reference.voxel_size
        described.append(
            {
                "class": class_number,
                "start": [axis.start for axis in box],
                "size": [axis.stop - axis.start for axis in box],
                "diameter": (size / size_of_unit_ball) ** (1 / n_axes),
                "value": value,
            }
        )
    return described


def _as_written(score: np.generic) -> float:
    """Converts through text, so that a float32 0.7 is not just under a threshold of 0.7."""
    return float(str(score))


def _ignored_shares(case: MaskCase, marks: Regions, n_voxels: Mapping[int, int]) -> list[float]:
    n_marks = len(n_voxels)
    if case.is_ignored is None:
        return [0.0] * n_marks
    n_ignored = np.bincount(marks.numbers[case.is_ignored], minlength=n_marks + 1)
    return [int(n_ignored[mark]) / n_voxels[mark] for mark in range(1, n_marks + 1)]


def _as_marks(rows: Sequence[tuple[int, Region]]) -> Marks:
    """Builds the table from each region's case and description."""
    regions = [region for _, region in rows]
    return Marks.of(
        cases=[case for case, _ in rows],
        classes=[region["class"] for region in regions],
        start=[region["start"] for region in regions],
        size=[region["size"] for region in regions],
        diameter=[region["diameter"] for region in regions],
        values=[region["value"] for region in regions],
    )


def _refuse_mixed_units(results: Sequence[CaseResult], folder: str) -> None:
    units = sorted({f"{result['size_unit']} {result['n_axes']}D" for result in results})
    if len(units) > 1:
        cause = (
            f"the masks differ in their unit or dimensions ({' and '.join(units)}), so lesion sizes cannot be compared"
        )
        raise InputError(
            Problem(folder, "", cause, "Assess them separately, or save them all in the same way.", code="MIXED_UNITS")
        )


def _has_scores(request: Request, results: Sequence[CaseResult]) -> bool:
    """Returns whether the predictions are maps of scores. A file without marks could be either, and has no say."""
    folder = request.model.prediction_paths()[0]
    has_scores = [result["has_scores"] for result in results if result["marks"]]
    if all(has_scores):
        return True
    if any(has_scores):
        cause = "some files are maps of scores and others are label maps"
        raise refuse_file(
            folder, cause, "Save them all in the same way, or set `mask_threshold`.", code="CONFLICTING_VALUES"
        )
    options = DetectionOptions.of(request.settings)
    if options.threshold is not None or options.protocol:
        cause = "label maps have no scores, which `threshold` and `protocol` need"
        remedy = (
            "Save the score of each predicted lesion as the value of its voxels. If the whole numbers are scores, such "
            "as PI-RADS categories, set `scores: score`."
        )
        if options.protocol == "picai":
            remedy += " To use the softmax volumes that nnU-Net saves beside its masks, set `candidates: dynamic`."
        raise refuse_file(folder, cause, remedy, code="LABELS_AS_SCORES")
    return False
