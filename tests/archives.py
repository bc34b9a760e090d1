"""Small synthetic npz files in MedMNIST's form."""

import numpy as np
import pandas as pd

from medassay.medmnist.registry import BINARY, MULTILABEL, DataSet

ONE_OF_EACH_TASK = ("breastmnist", "chestmnist", "dermamnist", "retinamnist")


def make_archive(root, flag, size=28, counts=(30, 21, 42), **changes):
    data_set, rng, arrays = DataSet(flag, size), np.random.default_rng(0), {}
    shape = (size,) * 3 if data_set.is_3d else (size, size, 3)[: 2 + (data_set.info["n_channels"] == 3)]
    n_classes = len(data_set.classes)
    for split, n in zip(("train", "val", "test"), counts, strict=True):
        if data_set.task == MULTILABEL:
            labels = np.column_stack([rng.permutation(n) % 3 == 0 for _ in range(n_classes)])
        else:
            labels = rng.permutation(n)[:, None] % n_classes
        arrays |= {
            f"{split}_images": rng.integers(256, size=(n, *shape), dtype="uint8"),
            f"{split}_labels": labels.astype("uint8"),
        }
    arrays = {name: array for name, array in (arrays | changes).items() if array is not None}
    root.mkdir(exist_ok=True)
    np.savez_compressed(data_set.path_in(root), **arrays)
    return arrays


def make_scores(flag, labels, seed=0, levels=None):
    """With `levels`, full of ties, some of them at 0.5."""
    data_set, rng = DataSet(flag), np.random.default_rng(seed)
    truth = labels if data_set.task == MULTILABEL else np.eye(len(data_set.classes))[labels[:, 0]]
    scores = np.exp(truth + rng.normal(size=truth.shape))
    scores = scores / (2 + scores) if data_set.task == MULTILABEL else scores / scores.sum(axis=1, keepdims=True)
    if levels:
        scores = np.round(scores * levels) / levels
    return scores[:, 1:] if data_set.task == BINARY and seed % 2 else scores


def save_scores(path, scores, **options):
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(scores).to_csv(path, **{"header": False, **options})
    return path


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
