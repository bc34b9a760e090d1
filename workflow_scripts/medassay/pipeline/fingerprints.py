"""The user's files that a job reads, and their hashes at the time that it read them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medassay.formats.folders import files_under, image_files, image_suffix
from medassay.formats.sheets import file_of
from medassay.pipeline.hashes import InputHashes, content_hash

Fingerprint = dict[str, Any]  # plain data, which is saved as JSON; `take_fingerprint` describes its keys


@dataclass(frozen=True)
class UserFiles:
    """The paths that one job reads. Each may be a file, a folder, or absent, since another rule may yet make it.

    Args:
        files: Paths whose content matters. A folder here stands for the files directly in it.
        trees: Paths whose content matters. A folder here stands for all that is under it.
        names: Folders of which only the names of the images matter.
    """

    files: list[str] = field(default_factory=list)
    trees: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)

    def paths(self) -> list[str]:
        """Returns the paths of all three kinds, each once."""
        return _distinct([*self.files, *self.trees, *self.names])


def user_files(
    files: Iterable[str | None] = (), trees: Iterable[str | None] = (), names: Iterable[str | None] = ()
) -> UserFiles:
    """Returns the `UserFiles` of these paths, without repeats and without those that the config does not set."""
    return UserFiles(files=_distinct(files), trees=_distinct(trees), names=_distinct(names))


def take_fingerprint(read: UserFiles, hashes: InputHashes) -> Fingerprint:
    """Returns the present state of the files that a job reads.

    The fingerprint has these keys:

        hashes: The hash of each file and each tree, or None for one that cannot be read.
        trees: The folders that have one hash for all that is under them.
        folders: The folders whose files each have a hash.
        names: For each folder of `read.names`, the hash of the names of its images.
    """
    trees = [path for path in read.trees if Path(path).is_dir()]
    files = [*read.files, *(path for path in read.trees if path not in trees)]
    return {
        "hashes": hashes.of(files, trees),
        "trees": trees,
        "folders": [path for path in files if Path(path).is_dir()],
        "names": {folder: content_hash(_readable_names(folder)) for folder in read.names},
    }


def first_difference(before: Fingerprint, after: Fingerprint) -> str | None:
    """Returns the first path that has changed, appeared or gone between two fingerprints, or None if none has."""
    for part in ("hashes", "names"):
        for path in before[part] | after[part]:
            is_in_both = path in before[part] and path in after[part]
            if not is_in_both or before[part][path] != after[part][path]:
                return str(path)
    return None


def image_names(folder: str) -> list[str] | None:
    """Returns the relative path of each image under a folder, or None if the folder cannot be read."""
    try:
        return [path.relative_to(folder).as_posix() for path in image_files(Path(folder))]
    except OSError:
        return None


def changed_during_the_run(path: str) -> SystemExit:
    """Returns the error that fails a job whose input changed, so that its results are not saved under old hashes."""
    return SystemExit(f"{path} changed while the run was reading it. Run again.")


def _readable_names(folder: str) -> list[str] | None:
    """The softmax volumes that nnU-Net saves beside its masks are no images, but candidates may be taken from them."""
    names = image_names(folder)
    if names is None:
        return None
    archives = [path for path in files_under(Path(folder)) if image_suffix(path) == ".npz"]
    return _distinct([*names, *(path.relative_to(folder).as_posix() for path in archives)])


def _distinct(paths: Iterable[str | None]) -> list[str]:
    """Of a workbook's sheet, it is the workbook that is read."""
    return list(dict.fromkeys(file_of(path) for path in paths if path))
