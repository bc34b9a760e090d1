"""Results whose names depend on the data. They are listed, since Snakemake's `directory()` would clear the whole
folder, with anyone else's files in it."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from medassay.io.write import read_json, write_json
from medassay.workflow import layout
from medassay.workflow.layout import Group, Place


class Listing:
    def __init__(self, place: Place, group: Group) -> None:
        self._place = place
        self._file = place(group.ticket).with_suffix(".files.json")
        self.folder = place(group.folder)

    def names(self) -> list[str]:
        with suppress(OSError, ValueError, KeyError):
            return list(read_json(self._file)["files"])
        # Without the working files, the provenance still says what was ours.
        with suppress(OSError, ValueError, KeyError):
            provenance = self._place(layout.PROVENANCE)
            paths = (provenance.parent / entry["path"] for entry in read_json(provenance)["outputs"])
            return [path.name for path in paths if path.parent == self.folder]
        return []

    def is_whole(self) -> bool:
        return all(os.path.exists(f"{self.folder}/{name}") for name in self.names())  # noqa: PTH110  (there may be 200,000)

    @contextmanager
    def writing(self, names: Sequence[str]) -> Iterator[None]:
        """Lists the files before they are written, so that a kill orphans none, and then removes the earlier others."""
        earlier = self.names()
        write_json(self._file, {"files": list(dict.fromkeys([*earlier, *names]))}, compact=True)
        try:
            yield
        except BaseException:
            write_json(self._file, {"files": earlier}, compact=True)  # what stands under the new names may not be ours
            raise
        self._remove(set(earlier) - set(names))
        write_json(self._file, {"files": list(names)}, compact=True)

    def clear(self) -> None:
        if self.names():
            with self.writing([]):
                pass

    def _remove(self, names: Iterable[str]) -> None:
        folders: set[Path] = set()
        for path in (self.folder / name for name in names):
            path.unlink(missing_ok=True)
            folders.add(path.parent)
        for folder in sorted(folders, reverse=True):
            with suppress(OSError):  # it still holds files
                folder.rmdir()
