"""What counts as a hit: the rule that the config states, or a benchmark's protocol."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from medassay.notes import Note
from medassay.settings import Assessment
from medassay.stats.arrays import Bools, Floats
from medassay.tasks.detection.options import DetectionOptions, Match

CPM_RATES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
OVERLAPS = {"iou": "IoU", "iobb": "IoBB", "mask_iou": "mask IoU"}

# A rounding error, as in 0.1 + 0.2, must not put an overlap or a distance on the wrong side of its limit.
ROUNDING_SLACK = 1e-12

_OVERLAPS_IN_WORDS = {
    "iou": "an intersection over union (IoU)",
    "iobb": "an intersection over the predicted box (IoBB)",
    "mask_iou": "a mask intersection over union (IoU)",
}
_RULES_WITHOUT_A_LIMIT = {
    "radius": "a distance between their centres of less than the radius of the lesion",
    "box": "the centre of the mark to lie within the box of the lesion",
    "lesion_id": "the mark to carry the id of that lesion, assigned beforehand",
}
_MANIFEST_CRITERIA = {
    "iou": "iou_threshold",
    "iobb": "iobb_threshold",
    "mask_iou": "mask_threshold",
    "distance": "centroid_threshold",
    "radius": "centroid_threshold",
    "box": "centroid_threshold",
    "lesion_id": "other:matched beforehand, by lesion id",
}
_DEFAULT_IOU = 0.5
_PICAI_IOU = 0.1
_MOST_MARKS = 100  # in both COCO and LUNA16

Repeats = Literal["false", "ignore", "shared"]


@dataclass(frozen=True)
class Rule:
    """One test of whether a mark hits a lesion.

    Attributes:
        kind: One of `OVERLAPS`, or `distance`, `radius`, `box` or `lesion_id`.
        limit: The least overlap, or the greatest distance. The last three kinds have none.
        strict: Whether an overlap must exceed the limit, and not merely reach it.
    """

    kind: str
    limit: float = 0.0
    strict: bool = False

    @property
    def has_limit(self) -> bool:
        return self.kind not in _RULES_WITHOUT_A_LIMIT

    @property
    def excludes_limit(self) -> bool:
        """Whether an overlap equal to the limit is no hit. An overlap of 0 never is one."""
        return self.strict or self.limit == 0

    @property
    def tag(self) -> str:
        """The level of a metric under this rule, such as `iou0.5`."""
        return f"{self.kind}{self.limit:g}" if self.has_limit else self.kind

    @property
    def words(self) -> str:
        """The words that complete the sentence "Matching a mark to a lesion requires ..."."""
        if self.kind in OVERLAPS:
            comparison = "above" if self.excludes_limit else "of at least"
            return f"{_OVERLAPS_IN_WORDS[self.kind]} {comparison} {self.limit:g}"
        if self.kind == "distance":
            return f"a distance between their centres of at most {self.limit:g}, in the unit of the coordinates"
        return _RULES_WITHOUT_A_LIMIT[self.kind]

    @property
    def note(self) -> Note:
        return Note("HIT_RULE", "Matching a mark to a lesion requires {rule}.", rule=self.words)

    def passes(self, overlaps: Floats) -> Bools:
        """Returns whether each of the `overlaps` is large enough for a hit."""
        if self.excludes_limit:
            return overlaps > self.limit + ROUNDING_SLACK
        return overlaps >= self.limit - ROUNDING_SLACK


@dataclass(frozen=True)
class Protocol:
    """All that decides how marks are matched to lesions.

    Attributes:
        name: `luna16`, `coco`, `chestxray8` or `picai`. It is empty where the config gives only `match`.
        rule: The main rule, which the FROC curve and the headline use.
        swept: A benchmark's series of rules. COCO averages AP over them, and ChestX-ray8 reports each.
        repeats: What a further hit on a lesion is. With `false` it is a false positive, and with `ignore` it is not.
            `shared` ignores it too, and also lets one mark hit several lesions.
        most_marks: How many of a case's marks count, where the benchmark limits them.
    """

    name: str
    rule: Rule
    swept: tuple[Rule, ...] = ()
    repeats: Repeats = "false"
    most_marks: int | None = None

    @property
    def rules(self) -> list[Rule]:
        """Every rule that marks are matched under, with the main one first."""
        return list(dict.fromkeys([self.rule, *self.swept]))

    @property
    def operating_point_rules(self) -> list[Rule]:
        """The rules that get a localization accuracy and an AFP."""
        return self.rules if self.name == "chestxray8" else [self.rule]

    @property
    def averaged_rules(self) -> list[Rule]:
        """The rules that mAP is the mean over."""
        return list(self.swept) if self.name == "coco" else [self.rule]

    @property
    def needs_scores(self) -> bool:
        return self.name in ("coco", "luna16", "picai")

    @property
    def is_picai(self) -> bool:
        """PI-CAI matches for the most overlap, whatever the scores, and rates a case by its highest candidate."""
        return self.name == "picai"

    def manifest_fields(self) -> dict[str, Any]:
        """Returns the main rule as the metrics manifest declares it."""
        fields: dict[str, Any] = {"match_criterion": _MANIFEST_CRITERIA[self.rule.kind]}
        if self.rule.has_limit:
            fields["threshold"] = self.rule.limit
        return fields


def protocol_of(settings: Assessment) -> Protocol:
    """Returns the protocol that an assessment's `protocol`, `match` and `ignore_repeat_hits` describe."""
    options = DetectionOptions.of(settings)
    stated = _stated_rule(options)
    if options.protocol == "picai":
        return Protocol("picai", Rule("mask_iou", stated.limit if stated else _PICAI_IOU), repeats="ignore")
    if options.lesions_are_masks:  # `iou` then means the IoU of the masks
        stated = Rule("mask_iou", stated.limit if stated else _DEFAULT_IOU)
    if options.protocol == "luna16":
        return Protocol("luna16", stated or Rule("radius"), repeats="shared", most_marks=_MOST_MARKS)
    if options.protocol == "chestxray8":
        return _chestxray8(stated)
    rule = stated or Rule("iou", _DEFAULT_IOU)
    if options.protocol == "coco":
        limits = np.linspace(0.5, 0.95, 10).round(2).tolist()
        return Protocol("coco", rule, tuple(Rule(rule.kind, limit) for limit in limits), most_marks=_MOST_MARKS)
    return Protocol("", rule, repeats="ignore" if options.ignore_repeat_hits else "false")


def rates_of(settings: Assessment) -> list[float]:
    """Returns the numbers of false positives per case at which an assessment gives the sensitivity, rising."""
    return sorted({*CPM_RATES, *DetectionOptions.of(settings).fp_rates})


def _chestxray8(stated: Rule | None) -> Protocol:
    by_iobb = [Rule("iobb", limit, strict=True) for limit in (0.1, 0.25, 0.5, 0.75, 0.9)]
    by_iou = [Rule("iou", tenths / 10, strict=True) for tenths in range(1, 8)]
    rule = replace(stated, strict=True) if stated else by_iobb[0]
    return Protocol("chestxray8", rule, (*by_iobb, *by_iou), repeats="shared")


def _stated_rule(options: DetectionOptions) -> Rule | None:
    if options.match is None:
        return None
    if not isinstance(options.match, Match):
        return Rule(options.match)
    ((kind, limit),) = options.match.stated().items()
    if isinstance(limit, str):  # `distance: radius` or `distance: box`
        return Rule(limit)
    return Rule(kind, limit)
