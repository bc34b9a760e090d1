"""The memory that 100 structures of a 512 x 512 x 300 CT take, saved as a file for each. The masks are synthetic.

Exits 1 if the whole run passes 2 GB.
"""

import json
import sys
import tempfile
from pathlib import Path

import nibabel
import numpy as np
from nibabel.affines import from_matvec

from harness import Targets, measure_command, use_two_cores

SHAPE, N_STRUCTURES, MOST_BYTES = (512, 512, 300), 100, 2e9
AFFINE = from_matvec(np.diag([0.8, 0.8, 1.5]), [-200, -200, -300])


def write_structures(folder: Path, shift: int) -> None:
    """Ellipsoids at random places, so that many of them overlap. The first fills much of the scan, as a body does."""
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    for number in range(N_STRUCTURES):
        radii = rng.integers(10, 60, 3) if number else np.array([200, 160, 140])
        start = rng.integers(0, np.array(SHAPE) - 2 * radii - 4) + shift
        x, y, z = np.ogrid[tuple(slice(-1, 1, 2j * radius) for radius in radii)]
        mask = np.zeros(SHAPE, np.uint8, order="F")
        mask[tuple(map(slice, start, start + 2 * radii))] = x**2 + y**2 + z**2 <= 1
        nibabel.save(nibabel.Nifti1Image(mask, AFFINE), folder / f"organ_{number}.nii.gz")


def main() -> int:
    use_two_cores()
    targets = Targets()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_structures(folder / "reference/case/segmentations", shift=0)
        write_structures(folder / "model/case", shift=2)
        (folder / "cases.csv").write_text("case_id\ncase\n")
        settings: dict[str, object] = {
            "task": "segmentation",
            "cases": "cases.csv",
            "reference": "reference",
            "split_source": "external",
        }
        settings |= {"models": {"model": {"predictions": "model"}}}
        (folder / "config.yaml").write_text(json.dumps({"assessments": {"study": settings}}))
        seconds, peak = measure_command("run", folder / "config.yaml", "--cores", 2)
    targets.check(f"{N_STRUCTURES} structures: {seconds:.0f} s; peak {peak / 1e6:,.0f} MB", peak < MOST_BYTES)
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
