"""A whole run on CT-sized masks, on two cores, beside a loop that reads the same files and calls surface-distance.

Exits 1 if the target is missed.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from harness import Targets, measure_command, one_core, timed, use_two_cores
from masks import ORGANS, SPACING, TOLERANCE, by_surface_distance, volume

N_CASES, N_DISTINCT = 40, 4  # writing a volume takes longer than scoring it, so the cases repeat a few pairs
LEAST_SPEEDUP = 5


def write_study(folder: Path, n_cases: int) -> Path:
    """Label maps of 8 bits in gzipped NIfTI, as nnU-Net saves them. Half of the predictions have stray islands."""
    rng = np.random.default_rng(0)
    for side in ("reference", "model"):
        (folder / side).mkdir(parents=True)
        paths = [folder / side / f"case{case:03d}.nii.gz" for case in range(n_cases)]
        for case, path in enumerate(paths):
            if case >= N_DISTINCT:
                os.link(paths[case % N_DISTINCT], path)
                continue
            mask = volume(ORGANS, rng, n_strayed=2 if side == "model" and case % 2 else 0)
            nibabel.save(nibabel.Nifti1Image(mask, np.diag([*SPACING, 1])), path)
    (folder / "config.yaml").write_text(
        "assessments: {ct: {task: segmentation, split_source: external, reference: reference, surface: area, "
        f"nsd_tolerance_mm: {TOLERANCE}, models: {{m: {{predictions: model}}}}}}}}"
    )
    return folder / "config.yaml"


def loop(folder: Path) -> list[list[float]]:
    """A row for each case and organ."""
    rows = []
    for reference in sorted((folder / "reference").iterdir()):
        files = reference, folder / "model" / reference.name
        rows += by_surface_distance(*(np.asarray(nibabel.load(file).dataobj) for file in files))
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n_cases", type=int, nargs="?", default=N_CASES)
    n_cases = parser.parse_args().n_cases
    use_two_cores()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure_command("run", write_study(folder / "compiling", 2), "--cores", 2)
        seconds, peak = measure_command("run", write_study(folder / "study", n_cases), "--cores", 2)
        with one_core():
            looped, expected = timed(loop, folder / "study")
        per_case = pd.read_csv(folder / "study" / "results" / "ct" / "models" / "m" / "per_case.csv")
    np.testing.assert_allclose(per_case[["dice", "hd95", "hausdorff", "assd", "nsd"]], expected, rtol=1e-4)
    targets = Targets()
    targets.check(
        f"A whole run on {n_cases} cases: {seconds:.1f} s, {looped / seconds:.1f} times as fast as the loop "
        f"({looped:.0f} s); peak {peak / 1e6:,.0f} MB",
        looped >= LEAST_SPEEDUP * seconds,
    )
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
