"""The config keys of segmentation. Interactive segmentation shares those that say how masks are compared."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from medassay.evaluation.options import AveragedUnitKeys, CaseFileOptions, ScoresKey
from medassay.formats.values import parse_number
from medassay.options.base import Complaint, Draft, ModelOptions, Options
from medassay.options.types import (
    Choice,
    File,
    InvalidValueError,
    MaskLabel,
    NonEmpty,
    NotNegative,
    Number,
    Positive,
    Texts,
)
from medassay.settings import Model
from medassay.tasks.segmentation.lesions.options import LesionKeys

_REFERENCE = (
    "The folder of reference masks, with a file or a folder for each case. A case's folder holds a file for each "
    "structure, or a DICOM SEG, or an RTSTRUCT beside its series."
)


def _require_fixed_threshold(stated: object) -> object:
    number = parse_number(stated) if isinstance(stated, str) else stated
    if not (isinstance(number, float) and 0 < number < 1):
        raise InvalidValueError("a probability map needs a fixed threshold", "Give a number between 0 and 1.")
    return stated


def _require_name(stated: str) -> str:
    if not math.isnan(parse_number(stated)):
        raise ValueError("a number cannot be a name")
    return stated


_Name = Annotated[str, Field(min_length=1), AfterValidator(_require_name)]
_Spacing = Positive | _Name
_StatedStructures = File | NonEmpty[dict[str, Texts]] | NonEmpty[list[MaskLabel | _Name]] | None


class StructuresKey(Options):
    structures: _StatedStructures = Field(
        None,
        description="The structures to score, with what each is in the masks: a label, the name of a segment, an ROI "
        'or a file, a colour such as `"#ff0000"`, `nonzero`, or a list of these. Write `{1: liver}`, `{liver: 1}`, '
        "`{whole: [1, 2]}`, `{tumour: GTV}` or a list of labels or names, or name a JSON file such as nnU-Net's "
        "`dataset.json`. By default, every label in the masks is scored, or every name in the reference.",
    )

    def structure_files(self) -> list[str]:
        return [self.structures] if isinstance(self.structures, str) else []


class MaskReadingKeys(StructuresKey):
    """How a case's files become two masks on one grid. Detection shares these."""

    resample: Choice[Literal["never", "nearest"]] = Field(
        "never",
        description="`nearest` puts a prediction that has another voxel grid on its reference's, by nearest neighbour, "
        "and the Methods say so. A crop or a pad of the same grid needs no resampling.",
    )
    missing_structures: Choice[Literal["refuse", "empty", "not_annotated"]] = Field(
        "refuse",
        description="What it means when a case's SEG, RTSTRUCT or folder does not name a structure. `refuse` treats "
        "it as a mistake. With `empty`, the structure is empty there. With `not_annotated`, it is empty in a "
        "prediction, but a case whose reference lacks it is left out for that structure.",
    )


class OwnStructuresKey(ModelOptions):
    structures: _StatedStructures = Field(
        None,
        description="This model's own labels, names or colours for the structures, if they differ from the "
        "reference's. It takes the same forms as the assessment's `structures`.",
    )

    def structure_files(self) -> list[str]:
        return [self.structures] if isinstance(self.structures, str) else []


class SegmenterOptions(ScoresKey, OwnStructuresKey):
    """The keys of a model that segments."""


class MaskOptions(MaskReadingKeys, CaseFileOptions):
    """How a predicted mask is compared with its reference."""

    reference: File | None = Field(None, description=_REFERENCE)
    surface: Choice[Literal["border", "pooled", "area"]] = Field(
        "border",
        description="The convention for surface distances: `border` (as in MONAI), `pooled` (as in MedPy) or `area` "
        "(as in DeepMind's surface-distance).",
    )
    nsd_tolerance_mm: NotNegative | NonEmpty[dict[str, NotNegative]] | None = Field(
        None,
        description="The tolerance of the normalised surface Dice (NSD), in mm. Without it, NSD is not computed. If "
        "`structures` is set, you can give one tolerance per structure, with `default` for the rest.",
    )
    spacing: _Spacing | Annotated[list[_Spacing], Field(min_length=2, max_length=3)] | None = Field(
        None,
        description="The voxel size in mm, for file formats that do not store it. Give a number or a column of the "
        "cases table, either once or for each axis. Without it, distances in such files are in pixels.",
    )
    threshold: Annotated[Number, BeforeValidator(_require_fixed_threshold)] | None = Field(
        None,
        description="The probability, between 0 and 1, at which a structure's probability map, or a fractional DICOM "
        "SEG, is turned into a mask.",
    )

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        if isinstance(self.nsd_tolerance_mm, dict) and "structures" not in draft.given:
            cause, remedy = (
                "a tolerance is given per structure, but the structures are not named",
                "Add `structures`, or give one tolerance for all of them.",
            )
            yield Complaint(("nsd_tolerance_mm",), cause, remedy, "MISSING_KEY")
        for model in draft.models:
            if model.scores == "score" or (model.scores == "logit" and "threshold" not in draft.given):
                remedy = "Use `probability` or `logit` together with a `threshold`. For label maps, remove both keys."
                yield Complaint(
                    ("models", model.name, "scores"),
                    "scores of this kind cannot be turned into a mask with these settings",
                    remedy,
                )

    def cohort_files(self) -> list[str]:
        return self.structure_files()

    def model_tables(self, model: Model) -> list[str]:
        return OwnStructuresKey.of(model).structure_files()

    def case_folders(self) -> list[str]:
        return [self.reference] if self.reference else []

    def for_cohort(self) -> dict[str, Any]:
        options = super().for_cohort()
        if self.threshold is not None:
            options["threshold"] = 0.5  # any value will do: the cohort only asks whether there is one
        return options


class SegmentationOptions(AveragedUnitKeys, MaskOptions, LesionKeys):
    """For the task `segmentation`; see [Segmentation](segmentation.md)."""

    title: ClassVar[str] = "Segmentation"
    per_model: ClassVar[type[ModelOptions]] = SegmenterOptions
    has_case_risk: ClassVar[bool] = True
    late_keys: ClassVar[tuple[str, ...]] = ("size_bins",)

    reference: File = Field(description=_REFERENCE)

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        yield from self.unit_complaints(draft)
        yield from self.lesion_complaints(draft)
        yield from super().complaints(draft)


OPTIONS = SegmentationOptions
