"""Time and memory as a study grows, on two cores: a million cases, 50 releases, and 1,000 masks. All are synthetic.

Exits 1 if memory passes 2 GB, if time grows much faster than the study, or if the million cases take more than a third
of the time that the commit 1c2de29 takes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from scipy.special import expit

from harness import Targets, measure_command, use_two_cores
from simulation import Setting, Study

MOST_BYTES, MOST_GROWTH = 2e9, 1.5  # the growth of the time for each case, release or mask
EARLIER_COMMIT, LEAST_SPEEDUP = "1c2de29", 3
CLASSES = [f"finding_{letter}" for letter in "abcdefghijklmn"]


def write_cases(folder: Path, n_cases: int) -> dict[str, Any]:
    """Like NIH's test set: 14 findings, three factors, and as many cases a patient."""
    rng = np.random.default_rng(0)
    patients = Study(Setting(n_cases // 3, 0.3, many_cases=True), 0).patients[:n_cases]
    ids = {"case_id": [f"{case:08d}.png" for case in range(n_cases)]}
    labels = rng.random((n_cases, len(CLASSES))) < np.geomspace(0.18, 0.003, len(CLASSES))
    scores = expit(1.5 * labels - 3 + rng.standard_normal(labels.shape)).round(6)
    factors = {"sex": np.array(["F", "M"])[patients % 2], "view": rng.choice(["AP", "PA"], n_cases)}
    cases = {**ids, "patient_id": patients, **factors, "age": 20 + patients % 67}
    pd.DataFrame(cases | dict(zip(CLASSES, labels.T.astype(int), strict=True))).to_csv(
        folder / "cases.csv", index=False
    )
    pd.DataFrame(ids | dict(zip(CLASSES, scores.T, strict=True))).to_csv(folder / "model.csv", index=False)
    subgroups = {"sex": "sex", "view": "view", "age": {"column": "age", "bins": [40, 60]}}
    settings = {"task": "multilabel", "cases": "cases.csv", "classes": CLASSES, "subgroups": subgroups}
    return {**settings, "models": {"model": {"predictions": "model.csv"}}}


def write_releases(folder: Path, n_releases: int) -> dict[str, Any]:
    study, rng = Study(Setting(1500, 0.3, many_cases=True), 0), np.random.default_rng(0)
    ids = {"case_id": [f"case{case}" for case in range(len(study.patients))]}
    cases = {**ids, "patient_id": study.patients, "label": study.positive.astype(int), "site": study.patients % 3}
    pd.DataFrame(cases).to_csv(folder / "cases.csv", index=False)
    (folder / "releases").mkdir()
    for number in range(1, n_releases + 1):
        scores = expit(study.logits() + rng.normal(0, 0.4, len(study.scores)))
        pd.DataFrame({**ids, "score": scores}).to_csv(folder / "releases" / f"v{number}.csv", index=False)
    settings = {"task": "binary", "cases": "cases.csv", "subgroups": ["site"], "releases": "releases/{model}.csv"}
    return {**settings, "release": {"baseline": "v1", "metric": "auroc", "margin": 0.02}}


def write_masks(folder: Path, n_cases: int) -> dict[str, Any]:
    """Three balls in 96 x 96 x 64 voxels."""
    rng, grid = np.random.default_rng(0), np.ogrid[:96, :96, :64]
    for side in ("reference", "model"):
        (folder / side).mkdir()
        for case in range(n_cases):
            mask = np.zeros((96, 96, 64), np.uint8)
            for label, centre in enumerate(rng.normal([[24, 30, 30], [66, 30, 34], [48, 70, 30]]), 1):
                mask[sum((axis - at) ** 2 for axis, at in zip(grid, centre, strict=True)) < 15**2] = label
            nibabel.save(nibabel.Nifti1Image(mask, np.eye(4)), folder / side / f"case{case}.nii.gz")
    settings = {"task": "segmentation", "reference": "reference", "nsd_tolerance_mm": 2}
    return {**settings, "models": {"model": {"predictions": "model"}}}


SERIES: dict[str, tuple[Callable[[Path, int], dict[str, Any]], tuple[int, ...]]] = {
    "cases": (write_cases, (22_400, 224_000, 1_000_000)),
    "releases": (write_releases, (5, 50)),
    "masks": (write_masks, (100, 1000)),
}


def write_study(folder: Path, noun: str, size: int) -> Path:
    settings = {"split_source": "external", **SERIES[noun][0](folder, size)}
    (folder / "config.yaml").write_text(json.dumps({"assessments": {noun: settings}}))
    return folder / "config.yaml"


def compare_with_earlier_commit(config: Path, seconds: float, targets: Targets) -> None:
    """It runs on the libraries of this environment."""
    checkout, repository = config.parent / "checkout", Path(__file__).resolve().parents[1]
    checkout.mkdir()
    archive = subprocess.run(["git", "archive", EARLIER_COMMIT], cwd=repository, check=True, stdout=subprocess.PIPE)
    subprocess.run(["tar", "-x"], cwd=checkout, input=archive.stdout, check=True)
    arguments = "run", config, "--output-dir", config.parent / "earlier", "--cores", 2
    earlier, peak = measure_command(*arguments, checkout=checkout)
    targets.check(
        f"  {earlier / seconds:.1f} times as fast as {EARLIER_COMMIT} ({earlier:.0f} s; peak {peak / 1e6:,.0f} MB)",
        earlier >= LEAST_SPEEDUP * seconds,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", nargs="*", default=list(SERIES), help=" or ".join(SERIES))
    use_two_cores()
    targets = Targets()
    for noun in parser.parse_args().series:
        least = float("inf")
        for size in SERIES[noun][1]:
            with tempfile.TemporaryDirectory() as folder:
                config = write_study(Path(folder), noun, size)
                seconds, peak = measure_command("run", config, "--cores", 2)
                report = (Path(folder) / "results" / noun / "report.html").stat().st_size
                least = min(least, seconds / size)
                targets.check(
                    f"{size:,} {noun}: {seconds:.0f} s; peak {peak / 1e6:,.0f} MB; a report of {report / 1e6:.1f} MB",
                    peak < MOST_BYTES and seconds / size < MOST_GROWTH * least,
                )
                if noun == "cases" and size == max(SERIES[noun][1]):
                    compare_with_earlier_commit(config, seconds, targets)
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
