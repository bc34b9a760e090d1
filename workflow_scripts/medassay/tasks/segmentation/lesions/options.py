"""The config keys of lesion-wise scoring, and the rule that they stand for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from medassay.cohort.factors import SIZE_FACTOR
from medassay.options.base import Complaint, Draft, Options
from medassay.options.types import (
    AS_WHOLE_NUMBER,
    RISING,
    Choice,
    Fraction,
    InvalidValueError,
    NonEmpty,
    NotNegative,
    Positive,
    WholeNumber,
)
from medassay.settings import Assessment


def _require_connectivity(stated: int) -> int:
    if stated not in (6, 18, 26):
        raise InvalidValueError(
            "the connectivity must be 6, 18 or 26", "For 2D masks, 6 stands for 4 neighbours and 26 for 8."
        )
    return stated


class LesionOverlap(Options):
    """The overlap at which two lesions match."""

    iou: Fraction = Field(description="The minimum intersection over union of a predicted and a reference lesion.")


class Lesions(Options):
    """What a lesion is, and when it is found."""

    match: LesionOverlap | Choice[Literal["any_overlap"]] | None = Field(
        None,
        description="The rule for matching lesions. The default, `{iou: 0.1}`, matches them one to one. With "
        "`any_overlap`, a reference lesion is matched with every predicted lesion that overlaps it after `dilation`.",
    )
    connectivity: Annotated[WholeNumber, AfterValidator(_require_connectivity)] = Field(
        26,
        description="Which voxels are connected: those that share a face (6), an edge (18) or a corner (26). In 2D, 6 "
        "stands for 4 neighbours and the others for 8.",
    )
    min_volume_mm3: NotNegative = Field(
        0, description="Reference lesions and false lesions up to this volume, in mm³, are not counted."
    )
    dilation: Annotated[int, Field(ge=0, le=50), AS_WHOLE_NUMBER] = Field(
        0, description="Regions that connect when they are dilated by this many voxels are one lesion."
    )


@dataclass(frozen=True)
class Challenge:
    """A task of BraTS 2023, with the two numbers that its scoring script has for it."""

    title: str
    dilation: int
    min_volume_mm3: float


CHALLENGES = {
    "brats2023_gli": Challenge("adult glioma", dilation=3, min_volume_mm3=50),
    "brats2023_ssa": Challenge("sub-Saharan Africa glioma", dilation=3, min_volume_mm3=50),
    "brats2023_ped": Challenge("paediatric tumour", dilation=3, min_volume_mm3=50),
    "brats2023_men": Challenge("meningioma", dilation=1, min_volume_mm3=50),
    "brats2023_met": Challenge("brain metastasis", dilation=1, min_volume_mm3=2),
}
_Preset = Literal["brats2023_gli", "brats2023_ssa", "brats2023_ped", "brats2023_men", "brats2023_met"]

_USUAL_IOU = 0.1
BRATS_PENALTY_MM = 374  # the HD95 of a missed or false lesion


@dataclass(frozen=True, kw_only=True)
class LesionRule:
    """The config's `lesions`, with its preset or its defaults written out.

    Attributes:
        min_iou: None for matching by any overlap.
        challenge: The title of the BraTS 2023 task whose script is followed, if any. That script counts a false lesion
            of any size, has its own surface convention and penalty, and scores a case without lesions as perfect.
    """

    min_iou: float | None
    connectivity: int
    dilation: int
    min_volume_mm3: float
    challenge: str = ""

    def surface(self, stated: str) -> str:
        """Returns the convention of a lesion's HD95, given the config's `surface`."""
        return "area" if self.challenge else stated

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


class LesionKeys(Options):
    lesions: Lesions | Choice[_Preset] | None = Field(
        None,
        description="Also scores each structure [lesion by lesion](lesions.md). Give the keys below, `{}` for their "
        "defaults, or a preset that follows BraTS 2023: `brats2023_gli`, `brats2023_met`, `brats2023_men`, "
        "`brats2023_ped` or `brats2023_ssa`.",
    )
    size_bins: Annotated[NonEmpty[list[Positive]], RISING] = Field(
        [5, 10, 20],
        description="With `lesions`, the boundaries between the groups of lesion size, in rising order. A size is the "
        "diameter, in mm, of a sphere with the lesion's volume.",
    )

    def lesion_complaints(self, draft: Draft) -> Iterator[Complaint]:
        if "size_bins" in draft.given and "lesions" not in draft.given:
            cause = "groups of lesion size are given, but lesions are not scored"
            yield Complaint(("size_bins",), cause, "Add `lesions: {}`, or remove `size_bins`.", "MISSING_KEY")
        if "lesions" in draft.given and SIZE_FACTOR in draft.settings.subgroups:
            cause = "lesion-wise scoring uses this name for its own subgroups by lesion size"
            yield Complaint(("subgroups", SIZE_FACTOR), cause, "Choose another name.")


def lesion_rule(settings: Assessment) -> LesionRule | None:
    """Returns None where the assessment does not score lesions."""
    stated = LesionKeys.of(settings).lesions
    if stated is None:
        return None
    if isinstance(stated, str):
        challenge = CHALLENGES[stated]
        return LesionRule(
            min_iou=None,
            connectivity=26,
            dilation=challenge.dilation,
            min_volume_mm3=challenge.min_volume_mm3,
            challenge=challenge.title,
        )
    match = stated.match or LesionOverlap(iou=_USUAL_IOU)
    return LesionRule(
        min_iou=match.iou if isinstance(match, LesionOverlap) else None,
        connectivity=stated.connectivity,
        dilation=stated.dilation,
        min_volume_mm3=stated.min_volume_mm3,
    )
