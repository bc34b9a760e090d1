"""The config keys of detection."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, Field, model_validator

from medassay.cohort.factors import SIZE_FACTOR
from medassay.evaluation.options import CaseFileOptions, ClassNameKeys, ScoresKey, ThresholdKey, UnitKeys, WhereKey
from medassay.formats import yolo
from medassay.options.base import Complaint, Draft, ModelOptions, Options
from medassay.options.types import (
    RISING,
    Boolean,
    Choice,
    File,
    Fraction,
    ImageSize,
    InvalidValueError,
    NonEmpty,
    Number,
    Positive,
    Share,
    TableFile,
    Text,
)
from medassay.settings import Model
from medassay.tasks.segmentation.options import MaskReadingKeys, OwnStructuresKey

# The match rules that each benchmark's protocol allows.
_RULES_OF_PROTOCOL = {
    "luna16": {"distance"},
    "coco": {"iou", "mask_iou"},
    "chestxray8": {"iou", "iobb"},
    "picai": {"iou", "mask_iou"},
}


class Match(Options):
    """The rule for matching a predicted mark to a lesion. Give exactly one key."""

    iou: Fraction | None = Field(
        None, description="The minimum intersection over union of the predicted and reference boxes."
    )
    iobb: Fraction | None = Field(
        None, description="The minimum intersection of the two boxes, as a proportion of the predicted box."
    )
    mask_iou: Fraction | None = Field(
        None, description="The minimum intersection over union of the predicted and reference masks."
    )
    distance: Positive | Choice[Literal["radius", "box"]] | None = Field(
        None,
        description="The maximum distance between the centres of the mark and the lesion. With `radius` or `box` "
        "instead of a number, the centre of the mark must lie within the lesion's own radius or box.",
    )

    @model_validator(mode="before")
    @classmethod
    def _require_one_rule(cls, stated: object) -> object:
        if isinstance(stated, dict) and len(stated) != 1:
            raise InvalidValueError(
                "exactly one match rule is needed", "Give one of `iou`, `iobb`, `mask_iou` and `distance`."
            )
        return stated


def _require_fixed_threshold(stated: object) -> object:
    if isinstance(stated, dict) or str(stated).lower() == "youden":
        cause = "medassay does not tune the threshold of a detector"
        raise InvalidValueError(cause, "Give a score that was fixed beforehand.")
    return stated


@lru_cache
def _holds_yolo_labels(folder: Path, modified_ns: int) -> bool:
    """Every stage asks this many times, and a folder may hold many files. Its date is part of the cache's key."""
    return yolo.is_yolo_folder(folder, may_hold_tables=False)


class DetectorOptions(ScoresKey, ThresholdKey, WhereKey, OwnStructuresKey):
    candidates: Share | Choice[Literal["dynamic"]] | None = Field(
        None,
        description="How lesion candidates are extracted from softmax volumes: `dynamic`, as in the PI-CAI baselines, "
        "or a fixed probability threshold. Leave it out for detection maps. See [PI-CAI](picai.md).",
    )


class DetectionOptions(UnitKeys, MaskReadingKeys, ClassNameKeys, CaseFileOptions):
    """For the task `detection`; see [Detection](detection.md).

    `structures`, `missing_structures`, `resample` and `batch_size` apply to masks.
    """

    title: ClassVar[str] = "Detection"
    per_model: ClassVar[type[ModelOptions]] = DetectorOptions
    late_keys: ClassVar[tuple[str, ...]] = ("threshold",)
    column_roles: ClassVar[Mapping[str, str]] = {
        "lesion": "The id of the lesion, for marks that were matched to lesions beforehand.",
        "weight": "The weight of a lesion within its case, for wAFROC.",
    }

    reference: TableFile = Field(
        description="The reference standard: a table of lesions, a COCO JSON file, or a folder of masks or of "
        "YOLO files."
    )
    classes: NonEmpty[list[Text]] | File | None = Field(  # type: ignore[assignment]  # here it may also be a file
        None,
        description="The classes, in order, or a `data.yaml` or `classes.txt` that lists them. In "
        "[YOLO files](yolo.md), the first has the number 0. The default is those found in the reference standard.",
    )
    match: Match | Choice[Literal["lesion_id"]] | None = Field(
        None,
        description="The rule for matching a predicted mark to a lesion, or `lesion_id` if the marks were matched "
        "beforehand. Required, unless `protocol` is set.",
    )
    protocol: Choice[Literal["luna16", "coco", "chestxray8", "picai"]] | None = Field(
        None, description="The benchmark whose scoring rules to follow: `luna16`, `coco`, `chestxray8` or `picai`."
    )
    ignore: TableFile | None = Field(
        None,
        description="Regions to ignore, in the same format as `reference`. A mark in one of them does not count as a "
        "false positive.",
    )
    ignore_repeat_hits: Boolean = Field(
        False,
        description="Whether further marks on a lesion that is already matched are ignored. By default they count as "
        "false positives.",
    )
    only_annotated: Boolean = Field(False, description="Whether to evaluate only the cases that appear in `reference`.")
    threshold: Annotated[Number, BeforeValidator(_require_fixed_threshold)] | None = Field(
        None,
        description="The lowest score at which a mark counts at the operating point. With `scores: logit`, give it "
        "as a probability. By default, every mark counts.",
    )
    aggregate: Choice[Literal["max", "mean"]] | None = Field(
        None,
        description="How the cases of a patient are combined with `unit: patient`. For detection, it must be `max`.",
    )
    fp_rates: NonEmpty[list[Positive]] = Field(
        [], description="Additional numbers of false positives per case at which to report the sensitivity."
    )
    size_bins: Annotated[NonEmpty[list[Positive]], RISING] | None = Field(
        None,
        description="The boundaries between the groups of lesion size, in rising order. By default, the lesions are "
        "divided into thirds.",
    )
    mask_threshold: Positive | None = Field(
        None,
        description="The lowest value at which a voxel in a map of scores belongs to a mark. By default, every voxel "
        "above 0 does.",
    )
    image_size: ImageSize | None = Field(
        None,
        description="The size of every image in pixels: one side, or `[width, height]`. YOLO's coordinates are scaled "
        "to it, and heat maps are resized to it before boxes are derived from them. For heat maps with the protocol "
        "`chestxray8`, the default is 1024.",
    )

    @property
    def reference_is_yolo(self) -> bool:
        folder = Path(self.reference)
        return folder.is_dir() and _holds_yolo_labels(folder, folder.stat().st_mtime_ns)

    @property
    def lesions_are_masks(self) -> bool:
        return Path(self.reference).is_dir() and not self.reference_is_yolo

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        yield from self.unit_complaints(draft)
        yield from self._matching_complaints(draft)
        yield from self._candidate_complaints(draft)
        if self.missing_structures == "not_annotated":
            cause = "in detection, every case counts for every class"
            remedy = "Use `empty`, or leave the cases that were not annotated out of the `cases` table."
            yield Complaint(("missing_structures",), cause, remedy, "INVALID_SETTING")
        if self.aggregate == "mean":
            cause = "in detection, the score of a patient is always that of their highest-scoring mark"
            yield Complaint(("aggregate",), cause, "Use `aggregate: max`.", "INVALID_SETTING")
        if SIZE_FACTOR in draft.settings.subgroups:
            yield Complaint(
                ("subgroups", SIZE_FACTOR),
                "detection uses this name for its own subgroups by lesion size",
                "Choose another name.",
            )

    def _matching_complaints(self, draft: Draft) -> Iterator[Complaint]:
        if draft.given.isdisjoint({"protocol", "match"}):
            protocols = ", ".join(_RULES_OF_PROTOCOL)
            remedy = f"Set `match`, as in {{iou: 0.1}} or {{distance: radius}}, or `protocol`: {protocols}."
            cause = "no rule is given for matching a mark to a lesion, and every result depends on it"
            yield Complaint((), cause, remedy, "MISSING_KEY")
        if self.protocol and self.match:
            allowed = _RULES_OF_PROTOCOL[self.protocol]
            if not (isinstance(self.match, Match) and allowed.issuperset(self.match.stated())):
                cause = f"the protocol {self.protocol} only matches by {' or '.join(sorted(allowed))}"
                yield Complaint(("match",), cause, "Remove one of the two keys.")
        if self.protocol and self.is_stated("ignore_repeat_hits"):
            cause = f"the protocol {self.protocol} has its own rule for repeated marks on a lesion"
            yield Complaint(("ignore_repeat_hits",), cause, "Remove this, or use `match` alone.")
        if self.match == "lesion_id" and self.ignore:
            yield Complaint(
                ("ignore",),
                "marks that are matched by lesion id have no coordinates, so regions to ignore cannot apply",
                "Remove it.",
            )

    def _candidate_complaints(self, draft: Draft) -> Iterator[Complaint]:
        if self.protocol == "picai" and self.mask_threshold is not None:
            cause = "the protocol picai has its own rules for turning a softmax volume into candidates"
            remedy = f"Remove this, and give the model `candidates: {self.mask_threshold:g}`."
            yield Complaint(("mask_threshold",), cause, remedy)
        for model in draft.models:
            if DetectorOptions.of(model).candidates is None:
                continue
            key = ("models", model.name, "candidates")
            if self.mask_threshold is not None and self.protocol != "picai":
                cause = "this and `mask_threshold` both say how a map of scores becomes marks"
                yield Complaint(key, cause, "Remove one of the two keys.")
            if model.scores == "score":
                cause = "candidates are extracted from probabilities, but the model has `scores: score`"
                yield Complaint(key, cause, "Give volumes of probabilities, or of logits with `scores: logit`.")

    def cohort_files(self) -> list[str]:
        if self.lesions_are_masks:
            return self.structure_files()
        files = [*self.structure_files(), *self._lesion_paths()]
        if isinstance(self.classes, str):
            files.append(self.classes)
        if self.reference_is_yolo:
            # A folder stands only for the files directly in it, and labels are often kept in one for each split.
            folders = [Path(path) for path in self._lesion_paths() if Path(path).is_dir()]
            files += [str(subfolder) for folder in folders for subfolder in yolo.subfolders_with_text(folder)]
            files += [str(file) for file in yolo.class_files(Path(self.reference))]
        return files

    def model_tables(self, model: Model) -> list[str]:
        return OwnStructuresKey.of(model).structure_files()

    def case_folders(self) -> list[str]:
        return self._lesion_paths() if self.lesions_are_masks else []

    def _lesion_paths(self) -> list[str]:
        return [self.reference, self.ignore] if self.ignore else [self.reference]


OPTIONS = DetectionOptions
