"""Holds an assessment's files against its `provenance.json`. It writes nothing, and trusts no remembered hash."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from medassay.config.load import as_stated
from medassay.config.yaml_text import read_yaml
from medassay.errors import InputError, Problems
from medassay.io.folders import files_in
from medassay.workflow import layout
from medassay.workflow.hashes import content_hash, file_hash, tree_hash
from medassay.workflow.layout import Place

Provenance = Mapping[str, Any]


def changed_results(place: Place, provenance: Provenance) -> Iterator[str]:
    folder = place(layout.PROVENANCE).parent
    for entry in provenance["outputs"]:
        yield from _compare("result", folder / entry["path"], entry["sha256"])
    if provenance["export_sha256"]:
        yield from _compare("export", place(layout.EXPORT_FOLDER), provenance["export_sha256"], is_tree=True)


def changed_inputs(place: Place, provenance: Provenance) -> Iterator[str]:
    moves = _moves(place.root, provenance)

    def now(recorded: str) -> Path:
        path = Path(recorded)
        return next((new / path.relative_to(old) for old, new in moves if path.is_relative_to(old)), path)

    known = {now(entry["path"]) for entry in provenance["inputs"]}
    for entry in provenance["inputs"]:
        yield from _compare("input", now(entry["path"]), entry["sha256"], is_tree=entry["path"] in provenance["trees"])
    for folder in filter(Path.is_dir, map(now, provenance["folders"])):
        yield from (f"new input: {path}" for path in files_in(folder) if path not in known)
    config = now(provenance["config_file"])
    try:
        stated = as_stated(read_yaml(config, Problems()).content).get(provenance["assessment"])
    except InputError:
        yield f"{'unreadable' if config.exists() else 'missing'} config: {config}"
    else:
        if content_hash(stated) != provenance["config_sha256"]:
            yield f"changed config: {config}"


def _moves(root: Path, provenance: Provenance) -> list[tuple[Path, Path]]:
    """Old folders with their new places. A copied study is held against its own inputs, and not the original's."""
    old_root, config = Path(provenance["results_folder"]), Path(provenance["config_file"])
    old_study = Path(os.path.commonpath([old_root, config.parent]))
    new_study = [root, *root.parents][min(len(old_root.relative_to(old_study).parts), len(root.parents))]
    came_along = (new_study / config.relative_to(old_study)).exists()
    return [(old_root, root), *[(old_study, new_study)] * came_along]


def _compare(kind: str, path: Path, recorded: str | None, *, is_tree: bool = False) -> Iterator[str]:
    found = tree_hash(path) if is_tree else file_hash(path)
    if found != recorded:
        how = "new" if not recorded else "changed" if found else "unreadable" if path.exists() else "missing"
        yield f"{how} {kind}: {path}"
