"""How a model's masks or images are shared out among jobs, which has to be known before any job runs.

A batch's ticket holds no file's hash, since only the cohort says which files are its own. Its record lists the files
that it read, and it is current while those keep their hashes.
"""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from medassay.io.folders import image_files
from medassay.io.write import read_json
from medassay.settings import FILE_TASKS, Assessment, Model
from medassay.workflow import layout
from medassay.workflow.hashes import InputHashes
from medassay.workflow.layout import Place

_USUAL_SIZE = 20
_MOST_BATCHES = 50  # by default; a job takes a second to start


def folders_of(model: Model, settings: Assessment, is_generated: Callable[[str], bool]) -> list[str]:
    """The model's folders with a file a case."""

    def is_folder(path: str) -> bool:
        return not Path(path).suffix if is_generated(path) else Path(path).is_dir()

    paths = [*model.prediction_paths(), *([model.masks] if model.masks else [])]
    return list(filter(is_folder, paths)) if settings.task in FILE_TASKS else []


def names_in(folder: str) -> list[str] | None:
    try:
        return [path.relative_to(folder).as_posix() for path in image_files(Path(folder))]
    except OSError:
        return None


def count_batches(folders: Sequence[str], settings: Assessment) -> int:
    n_files = sum(len(names_in(folder) or ()) for folder in folders)
    if size := settings.options.get("batch_size"):
        return max(1, math.ceil(n_files / int(size)))
    return min(_MOST_BATCHES, max(1, math.ceil(n_files / _USUAL_SIZE)))


def is_current(place: Place, hashes: InputHashes) -> bool:
    try:
        read = read_json(place(layout.BATCH_RECORD))["content"]["hashes"]
    except FileNotFoundError:
        return True  # it is yet to be made
    except (OSError, ValueError, KeyError):
        return False
    return bool(hashes.of(read) == read)
