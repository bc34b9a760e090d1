"""The files of a folder that is an input."""

from collections.abc import Iterator
from pathlib import Path


def files_in(folder: Path) -> list[Path]:
    """Sorted, and without the hidden and lock files that operating systems and spreadsheets leave behind."""
    return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith((".", "~$")))


def files_under(folder: Path) -> Iterator[Path]:
    """The same at any depth. A link to a folder is followed once."""
    seen, waiting = set(), [folder]
    while waiting:
        here = waiting.pop()
        if here.resolve() not in seen:
            seen.add(here.resolve())
            yield from files_in(here)
            waiting += sorted((path for path in here.iterdir() if path.is_dir() and path.name[0] != "."), reverse=True)
