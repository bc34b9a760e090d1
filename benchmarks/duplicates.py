"""How many flipped and turned copies the pixel audit finds among real images, and how many false alarms it raises.

It reads BreastMNIST and AdrenalMNIST3D from the reference data, and exits 1 if a target is missed.
"""

import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness import REFERENCE, Targets
from medassay.audits.pixels.duplicates import Pair, find_duplicates
from medassay.audits.pixels.sources import Item, from_arrays
from medassay.formats.npz import read_members

FILES = {"BreastMNIST": "breastmnist/breastmnist.npz", "AdrenalMNIST3D": "adrenalmnist3d/adrenalmnist3d_64.npz"}
PLANTED, LEAST_FOUND = 100, 95

Images = NDArray[Any]


def pairs_in(splits: Mapping[str, Any]) -> dict[tuple[int, int], Pair]:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "images.npz"), **splits)
        members = read_members(Path(folder, "images.npz"))
        items = [Item("", "", "", [(split, "")]) for split, member in members.items() for _ in range(len(member))]
        pairs = find_duplicates(from_arrays(members, items, is_3d=splits["train"].ndim == 4, gap="")).pairs
    return {(pair.item, pair.other): pair for pair in pairs}


def turned_at_random(image: Images, rng: np.random.Generator) -> Images:
    while True:
        order, flipped = rng.permutation(image.ndim), np.flatnonzero(rng.random(image.ndim) < 0.5)
        if len(flipped) or (np.diff(order) < 0).any():
            return np.flip(image.transpose(order), tuple(flipped))


def measure(name: str, splits: Mapping[str, Images], targets: Targets) -> None:
    published = pairs_in(splits)
    n_exact = sum(pair.exact for pair in published.values())
    n_turned = sum(pair.turn is not None for pair in published.values())
    targets.check(f"{name}: {len(published)} pairs, {n_exact} of them exact and {n_turned} turned", not n_turned)
    further = pairs_in({**splits, "test": splits["test"][..., ::-1]}).keys() - published.keys()
    targets.check(f"{name}: {len(further)} further pairs when the whole test set is flipped", not further)

    rng = np.random.default_rng(0)
    originals = rng.choice(len(splits["train"]), PLANTED, replace=False)
    copies = np.stack([turned_at_random(image, rng) for image in splits["train"][originals]])
    near_copies = (0.9 * copies + 10 + rng.normal(0, 3, copies.shape)).clip(0, 255).astype(np.uint8)
    planted = list(enumerate(originals.tolist(), start=sum(map(len, splits.values()))))
    for kind, images in (("copies", copies), ("near-copies", near_copies)):
        pairs = pairs_in({**splits, "test": np.concatenate([splits["test"], images])})
        n_found = sum(key in pairs and pairs[key].exact == (kind == "copies") for key in planted)
        targets.check(f"{name}: {n_found} of {PLANTED} turned {kind} found", n_found >= LEAST_FOUND)


def main() -> int:
    targets = Targets()
    for name, file in FILES.items():
        with np.load(REFERENCE / file) as arrays:
            measure(name, {split: arrays[f"{split}_images"] for split in ("train", "val", "test")}, targets)
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
