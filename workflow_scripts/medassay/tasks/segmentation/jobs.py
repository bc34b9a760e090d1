"""The jobs that each score one case's masks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from medassay.evaluation.case_files import Found
from medassay.evaluation.task import CaseJob, Request
from medassay.tasks.segmentation.by_name import Reading
from medassay.tasks.segmentation.lesions.options import lesion_rule
from medassay.tasks.segmentation.options import MaskOptions
from medassay.tasks.segmentation.selection import Values
from medassay.tasks.segmentation.structures import OTHER_STRUCTURES, Structures, as_values, read_own_values


@dataclass(frozen=True)
class MaskJobOptions:
    """All that scoring a case depends on, besides its files."""

    structures: Structures | None  # None where the config names none
    ignore: int | None  # the reference's label for voxels that count in neither mask
    tolerances: dict[str, float]  # of NSD, by structure
    spacing: list[float] | None  # from the config: one number for all axes, or one for each
    grid_tolerance_mm: float | None
    surface: str
    threshold: float | None
    logits: bool  # whether a map holds logits, and not probabilities
    values: Values | None = None  # what the config says that each structure is, unless it gives only labels
    own_values: Values | None = None  # the model's own
    missing: str = "refuse"  # the config's `missing_structures`
    resample: bool = False
    lesions: dict[str, Any] | None = None  # the fields of a `LesionRule`, where lesions are scored

    def tolerance_of(self, structure: str) -> float | None:
        return self.tolerances.get(structure, self.tolerances.get(OTHER_STRUCTURES))

    @property
    def reading(self) -> Reading:
        values = self.values or as_values(self.structures)
        return Reading(values, self.own_values, self.ignore, self.missing, self.grid_tolerance_mm, self.resample)

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def job_options(request: Request, cases: Iterable[int]) -> dict[int, MaskJobOptions]:
    """Returns the options of each of the `cases`, which are positions in the cohort."""
    reference = request.cohort.reference
    options = MaskOptions.of(request.settings)
    lesions = lesion_rule(request.settings)
    own_values = read_own_values(request.model, request.settings)
    return {
        case: MaskJobOptions(
            structures=reference["structures"],
            ignore=reference["ignore"],
            tolerances=reference["tolerances"],
            spacing=reference["spacings"][case],
            grid_tolerance_mm=options.grid_tolerance_mm,
            surface=options.surface,
            threshold=options.threshold,
            logits=request.model.scores == "logit",
            values=reference["values"],
            own_values=own_values,
            missing=options.missing_structures,
            resample=options.resample == "nearest",
            lesions=lesions.to_json() if lesions else None,
        )
        for case in cases
    }


def mask_jobs(request: Request, predictions: Found) -> list[CaseJob]:
    """Returns a job for each predicted mask, whose files are its `reference` and its `prediction`."""
    references = request.cohort.reference["files"]
    jobs = []
    for split, paths in predictions.files.items():
        options = job_options(request, paths)
        for case, path in paths.items():
            files = {"reference": references[case], "prediction": path}
            jobs.append(CaseJob(split, case, files, options[case].to_json()))
    return jobs
