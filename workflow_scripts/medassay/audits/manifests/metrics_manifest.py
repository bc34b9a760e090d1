"""Reads `metrics_manifest.json`, whose format `schemas/metrics_manifest.schema.json` publishes.

The format is the same for every task: any manifest may fill in any section. What a task must fill in, and any further
metrics that it may list, are in that task's `ManifestRules`.
"""

import math
from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from medassay.audits.manifests.fields import Fields, open_manifest
from medassay.errors import Problems

if TYPE_CHECKING:
    from medassay.audits.manifests.task_rules import ManifestRules

OVERLAP = ("dice", "iou")
BOUNDARY = ("hd95", "hausdorff", "nsd", "surface_distance")
DISCRIMINATION = ("accuracy", "auroc", "auprc", "sensitivity", "specificity", "ppv", "npv")
CALIBRATION = ("brier", "calibration_slope", "calibration_intercept", "ece")
IMAGE_QUALITY = ("mse", "rmse", "mae", "psnr", "ssim", "snr", "cnr")
METRICS = (
    *OVERLAP,
    *BOUNDARY,
    "pixel_accuracy",
    *DISCRIMINATION,
    *CALIBRATION,
    *("froc", "map", "localization_accuracy", "afp", "noc"),
    *IMAGE_QUALITY,
    "likert_visual_score",
)
METRIC_SYNONYMS = {
    "jaccard": "iou",
    "dsc": "dice",
    "hd": "hausdorff",
    "hd_95": "hd95",
    "assd": "surface_distance",
    "masd": "surface_distance",
    "surface_dice": "nsd",
    "auc": "auroc",
    "roc_auc": "auroc",
    "pr_auc": "auprc",
    "recall": "sensitivity",
    "precision": "ppv",
    "mean_average_precision": "map",
}
AVERAGING = ("one_vs_rest", "macro", "micro", "pairwise", "obuchowski")
MATCH_CRITERIA = ("iou_threshold", "centroid_threshold", "mask_threshold", "iobb_threshold")
INTERACTION_AXES = ("dice_vs_interactions", "interactions_to_threshold")
DOWNSTREAM_TASKS = ("segmentation", "detection", "classification", "quantitative_measurement")

_OVERLAP_CRITERIA = ("iou_threshold", "mask_threshold", "iobb_threshold")  # their threshold is a share, not a distance
_SECTIONS = {
    "classification": ("n_classes", "averaging"),
    "detection": ("match_criterion", "threshold"),
    "interactive": ("interaction_axis", "initial_vs_converged", "per_case_time"),
    "generative": ("downstream_task",),
}


@dataclass(frozen=True)
class Declaration:
    """What a manifest or a text says was reported. A value that is on no list starts with `other:`."""

    task: str
    metrics: set[str]
    ci_reported: bool = False
    n_classes: int | None = None
    averaging: set[str] = field(default_factory=set)
    match_criterion: str = ""
    match_threshold: float | None = None
    interaction_axis: set[str] = field(default_factory=set)
    initial_vs_converged: bool = False
    per_case_time: bool = False
    downstream_task: set[str] = field(default_factory=set)

    def reports_any(self, metrics: Collection[str]) -> bool:
        """Returns whether at least one of these metrics is reported."""
        return not self.metrics.isdisjoint(metrics)

    def values_by_field(self) -> dict[str, Set[object]]:
        """Returns what each field declares, as a verdict would quote it. A false or absent field declares nothing."""
        return {
            "task": {self.task},
            "metrics": self.metrics,
            "ci_reported": _declared_by_flag(self.ci_reported, "intervals"),
            "classification.n_classes": {self.n_classes} - {None},
            "classification.averaging": self.averaging,
            "detection.match_criterion": {self.match_criterion} - {""},
            "detection.threshold": {self.match_threshold} - {None},
            "interactive.interaction_axis": self.interaction_axis,
            "interactive.initial_vs_converged": _declared_by_flag(self.initial_vs_converged, "true"),
            "interactive.per_case_time": _declared_by_flag(self.per_case_time, "true"),
            "generative.downstream_task": self.downstream_task,
        }


def _declared_by_flag(flag: bool, word: str) -> set[str]:
    return {word} if flag else set()


def read_manifest(path: str | Path, families: Mapping[str, "ManifestRules"]) -> Declaration:
    """Reads a metrics manifest, and raises an InputError that names every field that is wrong.

    Args:
        families: The task families that its `task` may name, each with its rules.
    """
    problems = Problems()
    top = open_manifest(path, ("task", "metrics", "ci_reported", *_SECTIONS), problems, needs="`task` and `metrics`")
    classification, detection, interactive, generative = (top.section(name, keys) for name, keys in _SECTIONS.items())
    task = _read_task(top, families, problems)
    metrics = _read_metrics(top, [families[task]] if task in families else list(families.values()))
    match_criterion = detection.choice("match_criterion", MATCH_CRITERIA)
    largest_threshold = 1 if match_criterion in _OVERLAP_CRITERIA else math.inf
    match_threshold = detection.number("threshold", low=0, high=largest_threshold)
    n_classes = classification.number("n_classes", low=2, whole=True)
    declaration = Declaration(
        task=task,
        metrics=metrics,
        ci_reported=top.flag("ci_reported"),
        n_classes=None if n_classes is None else int(n_classes),
        averaging=classification.choices("averaging", AVERAGING, {"one_vs_one": "pairwise"}),
        match_criterion=match_criterion,
        match_threshold=match_threshold,
        interaction_axis=interactive.choices("interaction_axis", INTERACTION_AXES),
        initial_vs_converged=interactive.flag("initial_vs_converged"),
        per_case_time=interactive.flag("per_case_time"),
        downstream_task=generative.choices("downstream_task", DOWNSTREAM_TASKS),
    )
    problems.raise_any()
    return declaration


def _read_metrics(top: Fields, families: Collection["ManifestRules"]) -> set[str]:
    """Reads `metrics`. Where the task was refused, every family's names pass, so that one fault gets one message."""
    names = list(dict.fromkeys(name for rules in families for name in rules.metrics))
    synonyms = {spelling: name for rules in families for spelling, name in rules.synonyms.items()}
    return top.choices("metrics", names, synonyms)


def _read_task(top: Fields, families: Collection[str], problems: Problems) -> str:
    """Reads `task`, which unlike other choices cannot be absent, `none` or `other:`."""
    n_problems_before = len(problems.found)
    task = top.choice("task", families)
    is_refused_already = len(problems.found) > n_problems_before
    if task not in families and not is_refused_already:
        remedy = f"Give one of {', '.join(families)}."
        code = "INVALID_VALUE" if top.has("task") else "MISSING_KEY"
        top.refuse("task", "the manifest does not name a task that medassay can check", remedy, code=code)
    return task
