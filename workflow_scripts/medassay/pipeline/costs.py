"""The memory, time and threads that a job asks a cluster for: generous estimates from the sizes of its files."""

import math
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from medassay.formats.folders import files_in, files_under

_PACKED = (".gz", ".bz2", ".xz", ".npz", ".parquet", ".xlsx", ".png", ".nrrd", ".mha")
_UNPACKS_TO = 6
_MOST_IMAGES_MEASURED = 200
_LARGE_TABLES_MB = 30
MOST_THREADS = 4  # Snakemake lowers it to `--cores`


class InputSize(NamedTuple):
    """Unpacked, roughly."""

    tables_mb: int = 0  # of all together
    largest_image_mb: int = 0


class Cost(NamedTuple):
    fixed: float
    per_mb_of_tables: float
    per_mb_of_the_largest_image: float = 0

    def of(self, size: InputSize) -> int:
        for_images = self.per_mb_of_the_largest_image * size.largest_image_mb
        return math.ceil(self.fixed + self.per_mb_of_tables * size.tables_mb + for_images)


# By the kind of job.
MEMORY_MB = {"light": Cost(1000, 20), "tables": Cost(1500, 40), "images": Cost(2000, 40, 15)}
MINUTES = {"light": Cost(10, 0.02), "tables": Cost(15, 0.1), "images": Cost(60, 0.1, 0.3)}


def measuring_threads(size: InputSize) -> int:
    """Threads pay where compiled loops do most of the work. Smaller jobs do better side by side, on one core each."""
    return MOST_THREADS if size.tables_mb >= _LARGE_TABLES_MB else 1


def input_size(files: Iterable[str], trees: Iterable[str]) -> InputSize:
    tables, images = 0.0, [0.0]
    for path in map(Path, files):
        with suppress(OSError):
            tables += sum(map(_unpacked_mb, files_in(path) if path.is_dir() else [path]))
    for path in map(Path, trees):
        with suppress(OSError):
            if path.is_dir():
                # A packed mask unpacks to far more than an image does.
                images += [
                    _UNPACKS_TO * _unpacked_mb(file) for file in islice(files_under(path), _MOST_IMAGES_MEASURED)
                ]
            else:
                tables += _unpacked_mb(path)
    return InputSize(math.ceil(tables), math.ceil(max(images)))


def _unpacked_mb(path: Path) -> float:
    return path.stat().st_size / 1e6 * (_UNPACKS_TO if path.suffix.lower() in _PACKED else 1)
