"""Export beside MedMNIST's, export of 4 GB in little memory, and the pixel audit of 100,000 images, on two cores.

All images are synthetic textures. It needs about 7 GB of temporary space, and exits 1 if a budget is missed.
"""

import io
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
import zipfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from harness import Targets, measure_command, use_two_cores
from medassay import medmnist

SPLITS = ("train", "val", "test")
LEAST_SPEEDUP, MOST_BYTES, MOST_AUDIT_SECONDS = 1.7, 500e6, 60
RACES = {"PneumoniaMNIST": (16_000, (28, 28)), "BloodMNIST": (3_000, (64, 64, 3)), "NoduleMNIST3D": (600, (28, 28, 28))}
REPEATS, PLANTED = 5, 100


def textures(n: int, shape: tuple[int, ...], seed: int = 0) -> NDArray[Any]:
    noise = np.random.default_rng(seed).standard_normal((n, *shape), dtype=np.float32)
    smooth = gaussian_filter(noise, (0, *(side / 20 for side in shape)))
    pictures: NDArray[Any] = (128 + 40 * smooth / smooth.std() + 3 * noise).clip(0, 255).astype(np.uint8)
    return pictures


def labels(n: int) -> NDArray[Any]:
    return (np.arange(n)[:, None] % 2).astype(np.uint8)


def race_export(folder: Path, name: str, n: int, shape: tuple[int, ...], targets: Targets) -> None:
    """The median ratio of MedMNIST's time to ours, each from opening the npz to the last file, with equal pixels."""
    flag, size, is_3d = name.lower(), shape[0], name.endswith("3D")
    stem, postfix = flag + ("" if size == 28 else f"_{size}"), "gif" if is_3d else "png"
    np.savez_compressed(folder / f"{stem}.npz", train_images=textures(n, shape), train_labels=labels(n))
    ours, theirs, ratios = folder / "ours", folder / "theirs", []
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        from medmnist.utils import save2d, save3d

        for repeat in range(REPEATS):
            started = time.perf_counter()
            with np.load(folder / f"{stem}.npz") as data:
                arguments = (str(theirs / str(repeat) / stem), "train", postfix, theirs / str(repeat) / f"{stem}.csv")
                (save3d if is_3d else save2d)(data["train_images"], data["train_labels"], *arguments)
            between = time.perf_counter()
            getattr(medmnist, name)("train", root=folder, size=size).save(ours / str(repeat), cores=2)
            ratios.append((between - started) / (time.perf_counter() - between))
    assert (ours / "0" / f"{stem}.csv").read_bytes() == (theirs / "0" / f"{stem}.csv").read_bytes()
    for path in sorted((theirs / "0" / stem).iterdir())[:200]:
        assert (
            Image.open(path).convert("RGB").tobytes()
            == Image.open(ours / "0" / stem / path.name).convert("RGB").tobytes()
        )
    for own in (ours, theirs):
        shutil.rmtree(own)
    ratio = statistics.median(ratios)
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    targets.check(
        f"Export of {n:,} of shape {shape}: {ratio:.2f} times as fast as MedMNIST ({spread})", ratio >= LEAST_SPEEDUP
    )


def export_4_gb(folder: Path, targets: Targets) -> None:
    block, n_blocks = textures(100, (224, 224, 3)), 270
    n = len(block) * n_blocks
    with zipfile.ZipFile(folder / "pathmnist_224.npz", "w") as archive:
        with archive.open("train_images.npy", "w", force_zip64=True) as file:
            npy.write_array_header_1_0(file, {**npy.header_data_from_array_1_0(block), "shape": (n, 224, 224, 3)})
            for _ in range(n_blocks):
                file.write(block.tobytes())
        with archive.open("train_labels.npy", "w") as file:
            np.save(file, labels(n))
    seconds, peak = measure_command(
        "medmnist", "save", "pathmnist", folder / "large", "--root", folder, "--size", 224, "--cores", 2
    )
    assert len(list((folder / "large" / "pathmnist_224").iterdir())) == n
    targets.check(
        f"Export of {block.nbytes * n_blocks / 1e9:.2f} GB of pixels: peak {peak / 1e6:.0f} MB, {seconds:.0f} s",
        peak < MOST_BYTES,
    )
    shutil.rmtree(folder / "large")
    (folder / "pathmnist_224.npz").unlink()


def audit_100_000(folder: Path, targets: Targets) -> None:
    """Three equal splits, which makes the most pairs. The time is the whole run's, compiling included."""
    images = dict(zip(SPLITS, np.array_split(textures(100_000, (28, 28)), 3), strict=True))
    noise = np.random.default_rng(1).normal(0, 3, (PLANTED, 28, 28))
    images["test"][:PLANTED] = (0.9 * images["train"][:PLANTED] + noise).clip(0, 255)
    arrays: dict[str, Any] = {f"{split}_images": own for split, own in images.items()}
    arrays |= {f"{split}_labels": labels(len(own)) for split, own in images.items()}
    np.savez_compressed(folder / "breastmnist.npz", **arrays)
    config = {"medmnist": {"flag": "breastmnist", "root": "."}, "export": {"splits": "val"}}
    (folder / "config.yaml").write_text(json.dumps({"assessments": {"audit": config}}))
    gate = "audit/qc/split_leakage.json"
    seconds, peak = measure_command("run", folder / "config.yaml", gate, "--cores", 2, "--quiet", "all")
    pairs = [
        [image["id"] for image in pair["images"]]
        for pair in json.loads((folder / "results" / gate).read_text())["duplicates"]
    ]
    found = sum([f"test {i}", f"train {i}"] in pairs for i in range(PLANTED))
    targets.check(f"Audit of 100,000 images: {seconds:.0f} s, peak {peak / 1e6:.0f} MB", seconds < MOST_AUDIT_SECONDS)
    print(f"It found {found} of {PLANTED} planted near-copies, and {len(pairs) - found} other pairs")


def main() -> int:
    use_two_cores()
    targets = Targets()
    with tempfile.TemporaryDirectory() as name:
        os.environ["HOME"], folder = name, Path(name)  # importing medmnist makes ~/.medmnist
        for own, (n, shape) in RACES.items():
            race_export(folder, own, n, shape, targets)
        export_4_gb(folder, targets)
        audit_100_000(folder, targets)
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
