"""Segmentation metrics on CT-sized volumes: speed beside three peers, and a worker's memory."""

import math
import os
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import surface_distance
from numpy.typing import NDArray

from harness import Targets, measure_command, one_core, timed, use_two_cores
from medassay import resources
from medassay.masks.distances import MaskPair
from medassay.masks.overlap import Overlap

Mask = NDArray[np.uint8]

SHAPE, SPACING, TOLERANCE = (512, 512, 240), (0.78, 0.78, 1.5), 2.0
ORGANS = [
    ((170, 250, 130), (95, 85, 55)),
    ((370, 300, 150), (40, 50, 35)),
    ((190, 370, 70), (32, 30, 36)),
    ((330, 380, 75), (32, 30, 36)),
]
REPEATS = 3


def volume(organs: list[Any], rng: np.random.Generator, *, n_strayed: int) -> Mask:
    """Ellipsoids with wavy surfaces. The first `n_strayed` have two islands each, anywhere in the volume."""
    mask = np.zeros(SHAPE, np.uint8, order="F")
    for label, (centre, radii) in enumerate(organs, 1):
        box = tuple(
            slice(max(0, int(c - 1.2 * r)), min(n, int(c + 1.2 * r)))
            for c, r, n in zip(centre, radii, SHAPE, strict=True)
        )
        axes = [(axis - c) / r for axis, c, r in zip(np.ogrid[box], centre, radii, strict=True)]
        waves = sum(0.025 * np.sin(9 * axis + rng.uniform(0, 2 * np.pi)) for axis in axes)
        mask[box][np.sqrt(sum(axis**2 for axis in axes)) + waves < 1] = label
    for label in sorted([*range(1, n_strayed + 1)] * 2):
        mask[tuple(slice(start, start + 4) for start in rng.integers(np.subtract(SHAPE, 4)))] = label
    return mask


def pair(organs: list[Any], n_strayed: int) -> tuple[Mask, Mask]:
    rng = np.random.default_rng(0)
    return volume(organs, rng, n_strayed=0), volume(organs, rng, n_strayed=n_strayed)


def ours(reference: Mask, prediction: Mask, convention: str) -> list[list[float]]:
    masks = MaskPair(reference, prediction, SPACING)
    overlap = Overlap(masks.reference.flat, masks.prediction.flat)
    return [
        [2 * both / (truth + predicted), *masks.boundary([label], convention, TOLERANCE)]
        for label in sorted(overlap.in_reference)
        for truth, predicted, both in [overlap.sizes([label])]
    ]


def by_surface_distance(reference: Mask, prediction: Mask) -> list[list[float]]:
    rows = []
    for label in range(1, int(reference.max()) + 1):
        first, second = reference == label, prediction == label
        found = surface_distance.compute_surface_distances(first, second, SPACING)
        areas = [found[name].sum() for name in ("surfel_areas_gt", "surfel_areas_pred")]
        rows.append(
            [
                surface_distance.compute_dice_coefficient(first, second),
                *(surface_distance.compute_robust_hausdorff(found, percent) for percent in (95, 100)),
                np.average(surface_distance.compute_average_surface_distance(found), weights=areas),
                surface_distance.compute_surface_dice_at_tolerance(found, TOLERANCE),
            ]
        )
    return rows


def by_medpy(reference: Mask, prediction: Mask) -> list[list[float]]:
    """Dice and HD95 of the last organ alone: a small part of the work, which already takes it long."""
    from medpy.metric import binary

    first, second = reference == len(ORGANS), prediction == len(ORGANS)
    return [[binary.dc(first, second), binary.hd95(first, second, SPACING)]]


def by_mikan(reference: Mask, prediction: Mask) -> list[list[float]]:
    import mikan

    labels, metrics = list(range(1, len(ORGANS) + 1)), ["dice", "hd95", "hd", "assd"]
    # It takes the spacing in the reverse of the array's order, as SimpleITK gives them.
    found = mikan.ArrayEvaluator(reference.T, prediction.T, SPACING).labels(labels).metrics(metrics)
    return [list(own.values()) for own in found.values()]


def compare_speed(targets: Targets) -> None:
    for name, n_strayed in (("no islands", 0), ("islands of two organs", 2)):
        masks = pair(ORGANS, n_strayed)
        seconds, found = {}, {}
        for convention in ("border", "pooled", "area"):
            seconds[convention], found[convention] = timed(ours, *masks, convention, repeats=REPEATS)
        print(f"4 organs, {name}: " + ", ".join(f"`{own}` {taken:.2f} s" for own, taken in seconds.items()))
        for peer, work, convention, least in (
            ("surface-distance", by_surface_distance, "area", 8.2),
            ("mikan-rs", by_mikan, "border", 1),
            ("MedPy's Dice and HD95 of one organ", by_medpy, "pooled", 1),
        ):
            theirs, expected = timed(work, *masks, repeats=1 if work is by_medpy else REPEATS)
            np.testing.assert_allclose(
                np.array(found[convention])[-len(expected) :, : len(expected[0])], expected, rtol=1e-5
            )
            ratio = theirs / seconds[convention]
            targets.check(f"  `{convention}` is {ratio:.1f} times as fast as {peer} ({theirs:.1f} s)", ratio > least)


def count_structures() -> None:
    """Each has islands, so that its bounding box is most of the volume."""
    small = [((40 + 48 * (i % 10), 40 + 48 * (i // 10), 30 + 37 * i % 180), (10, 10, 6)) for i in range(100)]
    one, hundred = (timed(ours, *pair(small[:n], n), "border", repeats=REPEATS)[0] for n in (1, 100))
    print(f"Small structures with islands: 1 takes {one:.2f} s, and 100 take {hundred:.2f} s ({hundred / one:.1f}x)")


def measure_memory(folder: Path) -> None:
    """The prediction is float32, as MONAI saves it."""
    for name, mask, dtype in zip(("reference", "model"), pair(ORGANS, 2), (np.uint8, np.float32), strict=True):
        nibabel.save(nibabel.Nifti1Image(mask.astype(dtype), np.diag([*SPACING, 1])), folder / f"{name}.nii.gz")
    for n_cases in (2, 16):
        study = folder / str(n_cases)
        for name in ("reference", "model"):
            (study / name).mkdir(parents=True)
            for case in range(n_cases):
                os.link(folder / f"{name}.nii.gz", study / name / f"case{case}.nii.gz")
        (study / "config.yaml").write_text(
            "assessments: {s: {task: segmentation, split_source: external, reference: reference, surface: area, "
            "nsd_tolerance_mm: 2, models: {m: {predictions: model}}}}"
        )
        seconds, _ = measure_command("run", study / "config.yaml")
        for kept in (study / "results").glob(".medassay/assessments/s/models/m/cases/*"):
            kept.unlink()
        batch, pictures = (_peak_of_step(study, step) for step in ("batch", "metrics"))
        print(
            f"{n_cases} cases in one batch: the run takes {seconds:.0f} s; "
            f"its batch peaks at {batch} MB, and drawing the worst cases at {pictures} MB"
        )


def _peak_of_step(study: Path, step: str) -> int:
    """It repeats the command of the last run, which Snakemake's detailed summary gives."""
    run = [sys.executable, "-m", "medassay", "run", str(study / "config.yaml"), "--detailed-summary"]
    summary = subprocess.run(run, check=True, capture_output=True, text=True).stdout
    arguments = shlex.split(summary.partition(f"run_step.py {step} ")[2].partition(" 3>&2")[0])
    # Through a small parent, since a child's peak starts at that of the process that forked it.
    command = [sys.executable, __file__, sys.executable, str(resources.STEP_RUNNER), step, *arguments]
    return int(subprocess.run(command, cwd=study / "results", check=True, capture_output=True, text=True).stdout)


if __name__ == "__main__":
    if sys.argv[1:]:
        subprocess.run(sys.argv[1:], check=True)
        print(math.ceil(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6))
        sys.exit()
    use_two_cores()
    with tempfile.TemporaryDirectory() as scratch:
        measure_memory(Path(scratch))
    targets = Targets()
    with one_core():
        compare_speed(targets)
        count_structures()
    sys.exit(targets.exit_code)
