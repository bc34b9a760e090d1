"""Lesion-wise scoring of real prostate and brain masks: speed and results beside panoptica's."""

import io
import sys
from contextlib import redirect_stdout
from typing import NamedTuple

import nibabel
import numpy as np
import panoptica
from numpy.typing import NDArray
from panoptica.utils.edge_case_handling import EdgeCaseHandler, EdgeCaseResult, MetricZeroTPEdgeCaseHandling
from panoptica.utils.label_group import LabelMergeGroup
from panoptica.utils.segmentation_class import SegmentationClassGroups

from harness import REFERENCE, Targets, one_core, timed, use_two_cores
from medassay.masks.distances import MaskPair
from medassay.masks.lesions import Outcome
from medassay.tasks.segmentation.lesions.options import LesionRule
from medassay.tasks.segmentation.lesions.scoring import LESION_COLUMNS, score_structure

DATA = REFERENCE / "lesion-wise"
STRUCTURES = {"prostate": [[1, 2, 3, 4, 5]], "brats": [[1, 2, 4], [1, 4], [4]]}
RULE = LesionRule(min_iou=0.1, connectivity=26, dilation=0, min_volume_mm3=0)
SURFACE = "pooled"  # the convention of panoptica's HD95
SCORES = ("dice", "iou", "hd95")
LEAST_RATIO = 5
REPEATS = 3


class Case(NamedTuple):
    reference: NDArray[np.uint8]
    prediction: NDArray[np.uint8]
    spacing: tuple[float, ...]
    structures: list[list[int]]


def read_cases(name: str) -> list[Case]:
    cases = []
    for path in sorted((DATA / name).glob("*/*.nii.gz")):
        if path.parent.name == "reference":
            continue
        files = [nibabel.load(file) for file in (DATA / name / "reference" / path.name, path)]
        reference, prediction = (np.asarray(file.dataobj).astype(np.uint8) for file in files)
        cases.append(Case(reference, prediction, tuple(map(float, files[0].header.get_zooms())), STRUCTURES[name]))
    return cases


def ours(cases: list[Case]) -> list[list[float]]:
    """For each structure in each case: the found, missed and false lesions, and the summed scores of those found."""
    rows = []
    for case in cases:
        masks = MaskPair(case.reference, case.prediction, case.spacing)
        for labels in case.structures:
            lesions = score_structure(masks, labels, RULE, surface=SURFACE, size_unit=1000)["lesions"]
            table = dict(zip(LESION_COLUMNS, np.array(lesions, float).reshape(-1, len(LESION_COLUMNS)).T, strict=True))
            counts = [np.sum(table["outcome"] == outcome) for outcome in (Outcome.FOUND, Outcome.MISSED, Outcome.FALSE)]
            rows.append([*counts, *(table[score][table["outcome"] == Outcome.FOUND].sum() for score in SCORES)])
    return rows


def by_panoptica(cases: list[Case], groups: dict[str, LabelMergeGroup] | None) -> list[list[float]]:
    """Returns the same rows as `ours`. Without `groups`, each case must be one structure as two binary masks."""
    metrics = [panoptica.Metric.DSC, panoptica.Metric.IOU, panoptica.Metric.HD95]
    evaluator = panoptica.Panoptica_Evaluator(
        expected_input=panoptica.InputType.SEMANTIC,
        instance_approximator=panoptica.ConnectedComponentsInstanceApproximator(),
        instance_matcher=panoptica.NaiveThresholdMatching(panoptica.Metric.IOU, RULE.min_iou),
        segmentation_class_groups=SegmentationClassGroups(groups) if groups else None,
        instance_metrics=metrics,
        global_metrics=[],
        edge_case_handler=EdgeCaseHandler(dict.fromkeys(metrics, MetricZeroTPEdgeCaseHandling(EdgeCaseResult.NAN))),
    )
    rows = []
    for case in cases:
        by_group = evaluator.evaluate(case.prediction, case.reference, voxelspacing=case.spacing, result_all=False)
        for found in by_group.values():
            sums = [found.tp * mean for mean in (found.sq_dsc, found.sq, found.sq_hd95)] if found.tp else [0, 0, 0]
            rows.append([found.tp, found.fn, found.fp, *sums])
    return rows


def as_binary_masks(cases: list[Case]) -> list[Case]:
    """Returns a case for each structure, so that panoptica can also be timed without picking out the labels."""
    binary = []
    for case in cases:
        for labels in case.structures:
            reference, prediction = (np.isin(mask, labels).view(np.uint8) for mask in (case.reference, case.prediction))
            binary.append(Case(reference, prediction, case.spacing, [[1]]))
    return binary


def compare_speed(targets: Targets, name: str) -> None:
    cases = read_cases(name)
    groups = {f"structure{number}": LabelMergeGroup(labels) for number, labels in enumerate(STRUCTURES[name])}
    seconds, found = timed(ours, cases, repeats=REPEATS)
    with redirect_stdout(io.StringIO()):
        from_maps, expected = timed(by_panoptica, cases, groups, repeats=REPEATS)
        from_binary, _ = timed(by_panoptica, as_binary_masks(cases), None, repeats=REPEATS)
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    print(f"{name}, {len(cases)} pairs of label maps: {seconds:.2f} s, with panoptica's counts, Dice, IoU and HD95")
    ratio = from_maps / seconds
    targets.check(f"  {ratio:.1f} times as fast as panoptica ({from_maps:.2f} s)", ratio >= LEAST_RATIO)
    print(f"  {from_binary / seconds:.1f} times as fast as panoptica on ready-made binary masks ({from_binary:.2f} s)")


if __name__ == "__main__":
    use_two_cores()
    targets = Targets()
    with one_core():
        for name in STRUCTURES:
            compare_speed(targets, name)
    sys.exit(targets.exit_code)
