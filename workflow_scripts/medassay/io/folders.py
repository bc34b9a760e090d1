"""The files of a folder that is an input."""

from pathlib import Path


def files_in(folder: Path) -> list[Path]:
    """Sorted, and without the hidden and lock files that operating systems and spreadsheets leave behind."""
    return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith((".", "~$")))
