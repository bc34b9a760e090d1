"""Hashes of the inputs and of the code, which decide what reruns."""

import hashlib
import json
import os
import platform
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from medassay import __version__, resources
from medassay.formats.folders import files_in, files_under
from medassay.formats.write import read_json, write_json

_LIBRARIES = (
    "snakemake",
    "numpy",
    "pandas",
    "pydantic",
    "chardet",
    "scipy",
    "numba",
    "mapie",
    "matplotlib",
    "pillow",
    "scikit-learn",
    "scikit-image",
    "nibabel",
    "simpleitk",
    "tifffile",
    "imagecodecs",
    "pynrrd",
    "pydicom",
    "highdicom",
    "jinja2",
    "pyarrow",
    "pycocotools",
    "python-calamine",
    "python-docx",
    "xlrd",
    "pyyaml",
)
# A file may change again within one tick of its file system's clock, so a fresh file's hash is not remembered.
_SETTLED_NS = 2_500_000_000


def file_hash(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def content_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def tree_hash(root: Path, hash_of: Callable[[Path], str | None] = file_hash) -> str | None:
    try:
        return content_hash([(path.relative_to(root).as_posix(), hash_of(path)) for path in files_under(root)])
    except OSError:
        return None


def hash_store(working_folder: Path, results_folder: Path) -> Path:
    """It is among Snakemake's own state, the one place that even a dry run may write to."""
    return working_folder / ".snakemake" / "medassay" / f"hashes-{content_hash(str(results_folder))[:12]}.json"


class InputHashes:
    """Remembers a hash for as long as the file's size, inode and both its times stay as they were."""

    def __init__(self, store: Path | None = None) -> None:
        self._store = store
        self._used: dict[str, list[str]] = {}

    @cached_property
    def _known(self) -> dict[str, list[str]]:
        try:
            return dict(read_json(self._store)["files"]) if self._store else {}
        except (OSError, ValueError, KeyError):
            return {}

    def of(self, paths: Iterable[str], trees: Iterable[str] = ()) -> dict[str, str | None]:
        """Each file's hash, or None where it cannot be read. A folder stands for its files; a tree gets one hash."""
        hashes = {tree: tree_hash(Path(tree), self.of_file) for tree in trees}
        for path in map(Path, paths):
            try:
                files = (files_in(path) if path.is_dir() else None) or [path]
            except OSError:
                files = [path]
            hashes |= {str(file): self.of_file(file) for file in files}
        return hashes

    def save(self) -> None:
        if self._store and self._used != self._known:
            write_json(self._store, {"files": self._used}, compact=True)

    def of_file(self, path: Path) -> str | None:
        try:
            stat = path.stat()
        except OSError:
            return None
        # The change time cannot be set, so it moves even when a copy keeps an older modification time.
        signature = f"{stat.st_size} {stat.st_ino} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        key = content_hash(str(path))  # the path of a DICOM file often holds a patient's id or a UID
        earlier = self._used.get(key) or self._known.get(key)
        digest = earlier[1] if earlier and earlier[0] == signature else file_hash(path)
        if digest and time.time_ns() - stat.st_ctime_ns > _SETTLED_NS:
            self._used[key] = [signature, digest]
        return digest


class CodeHashes(NamedTuple):
    everything: str
    without_report: str  # so that a change to the report's words or style recomputes no number


def code_hashes() -> CodeHashes:
    package = [
        Path(folder, name)
        for folder, _, names in os.walk(resources.PACKAGE)
        for name in names
        if name.endswith((".py", ".j2", ".css", ".json"))
    ]
    shipped = [
        resources.SNAKEFILE,
        *resources.STEP_RUNNER.parent.glob("*.py"),
        *resources.RULES.glob("*.smk"),
        *resources.SCHEMAS.glob("*.json"),
    ]
    hashes = {path: (_portable_name(path), file_hash(path)) for path in {*package, *shipped}}
    computing = [entry for path, entry in hashes.items() if not _only_shapes_the_report(path)]
    return CodeHashes(content_hash(sorted(hashes.values())), content_hash(sorted(computing)))


def _portable_name(path: Path) -> str:
    """It is the same in a checkout and in an installed wheel."""
    folder = resources.ROOT if path.is_relative_to(resources.ROOT) else resources.PACKAGE
    return path.relative_to(folder).as_posix().removeprefix("workflow_scripts/medassay/")


def _only_shapes_the_report(path: Path) -> bool:
    """The report package does, and so do the modules in which a task, an analysis or an audit writes its part."""
    if not path.is_relative_to(resources.PACKAGE):
        return False
    package = path.relative_to(resources.PACKAGE).parts[0]
    if package in ("tasks", "analyses", "audits"):
        return path.stem.startswith(("report", "figures"))
    return package == "report"


def versions() -> dict[str, str]:
    from importlib import metadata  # it is slow to import, and no step needs it

    found = {"medassay": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            found[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            found[name] = "not installed"
    return found
