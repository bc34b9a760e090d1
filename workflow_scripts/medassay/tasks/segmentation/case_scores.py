"""Scores one case's masks."""

from pathlib import Path
from typing import Any, NotRequired, TypedDict

from medassay.evaluation.averages import cells
from medassay.evaluation.task import CaseJob
from medassay.formats.case_masks import is_single_image
from medassay.notes import notes_to_json
from medassay.tasks.segmentation.columns import column_values
from medassay.tasks.segmentation.jobs import MaskJobOptions
from medassay.tasks.segmentation.lesions.scoring import StructureLesions, score_lesions
from medassay.tasks.segmentation.metrics import StructurePair
from medassay.tasks.segmentation.pairs import CaseMasks, read_case, read_reference

_CUBIC_MM_PER_ML = 1000


class CaseScores(TypedDict):
    """One case's result, as plain JSON. `CaseMasks` describes the keys that it shares with this."""

    values: dict[str, list[float | None]]  # by structure, in the order of `COLUMNS`
    lesions: dict[str, StructureLesions]  # by structure; empty unless the config has `lesions`
    size_unit: str
    in_mm: bool
    in_reference: list[int]  # the labels that it has
    in_prediction: list[int]
    confusions: list[tuple[int, int]]  # each a reference label, and another that the prediction gives to its voxels
    was_white: bool
    was_map: bool
    relabelled: int | None
    numbering: dict[str, Any]
    matches: dict[str, Any] | None
    notes: list[dict[str, Any]]
    warnings: list[dict[str, Any]]
    if_faint: NotRequired["CaseScores"]  # the scores if the prediction is a probability map after all


def score_files(job: CaseJob, *, measuring: bool) -> CaseScores:
    """Reads and scores the two files of a job. Without `measuring`, no surface distances are computed."""
    options = MaskJobOptions(**job.options)
    reference = read_reference(job.files["reference"])
    case = read_case(reference, job.files["prediction"], options)
    scores = score_masks(case, options, measuring=measuring)
    # An image of 0 and 1 is a mask, or a map that is faint throughout. Only the other cases' files show which.
    if options.threshold and not case.was_map and is_single_image(Path(job.files["prediction"])):
        as_faint_map = read_case(reference, job.files["prediction"], options, faint=True)
        if as_faint_map.was_map:
            scores["if_faint"] = score_masks(as_faint_map, options, measuring=measuring)
    return scores


def score_masks(case: CaseMasks, options: MaskJobOptions, *, measuring: bool) -> CaseScores:
    """Scores each structure that either mask has. Without `measuring`, no surface distances are computed."""
    size_unit = _size_unit(case)
    size_divisor = _CUBIC_MM_PER_ML if size_unit == "mL" else 1
    values = {}
    for name, labels in case.structures.items():
        pair = StructurePair.of(
            case.masks,
            case.overlap,
            labels,
            surface=options.surface if measuring else None,
            tolerance=options.tolerance_of(name),
            size_unit=size_divisor,
        )
        values[name] = cells(column_values(pair))
    return CaseScores(
        values=values,
        lesions=score_lesions(case, options, size_unit=size_divisor, measuring=measuring),
        size_unit=size_unit,
        in_mm=case.in_mm,
        in_reference=sorted(case.overlap.in_reference),
        in_prediction=sorted(case.overlap.in_prediction),
        confusions=case.overlap.confusions(),
        was_white=case.was_white,
        was_map=case.was_map,
        relabelled=case.relabelled,
        numbering=case.numbering.to_json(),
        matches=case.matches,
        notes=notes_to_json(case.notes),
        warnings=notes_to_json(case.warnings),
    )


def _size_unit(case: CaseMasks) -> str:
    if len(case.reference.shape) == 3:
        return "mL" if case.in_mm else "voxels"
    return "mm²" if case.in_mm else "pixels"
