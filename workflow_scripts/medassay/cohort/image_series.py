"""Finds the folders of `images` that each hold one case's DICOM series."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from medassay.errors import InputError
from medassay.formats.dicom.files import kind_of
from medassay.formats.dicom.parsing import open_dicom
from medassay.formats.dicom.series import read_series
from medassay.formats.folders import files_under, format_of

PathKeys = tuple[str, ...]  # the id key of each folder in a path, and then of the file's name

# Repeated positions in a single file are the time points of a cine or a dynamic scan.
_UNSUPPORTED = ("UNSUPPORTED_FORMAT", "UNSUPPORTED_SHAPE", "REPEATED_SLICES")


def dicom_files(path: Path) -> list[Path]:
    """Returns the DICOM files at any depth of a case's folder, or a case's one file if that is DICOM."""
    files = files_under(path) if path.is_dir() else [path]
    return [file for file in files if format_of(file) == "dicom"]


def may_be_dicom_image(path: Path) -> bool:
    """Returns False for a SEG, an RTSTRUCT, a dose and the like. A damaged file counts, so that reading refuses it."""
    try:
        return kind_of(path) == "image"
    except InputError:
        return True


class UnsupportedKinds:
    """Tells the DICOM files that are sound but cannot be read as one image, such as an ultrasound clip.

    Like a file in any other unsupported format, these are reported as not checked, and do not stop a run.
    """

    def __init__(self) -> None:
        self._decodable: set[tuple[str, bool]] = set()  # each a transfer syntax, and whether it is in colour

    def __contains__(self, path: Path) -> bool:
        if path.is_dir() or format_of(path) != "dicom":
            return False
        try:
            is_colour = read_series([path], pixels=False).has_channels
            with open_dicom(path) as file:
                encoding = (str(file.syntax), is_colour)
            if encoding not in self._decodable:
                read_series([path])
                self._decodable.add(encoding)
        except InputError as error:
            return error.problems[0].code in _UNSUPPORTED
        return False


def case_folders(folders: Mapping[Path, PathKeys], cases: Sequence[PathKeys]) -> dict[PathKeys, list[Path]]:
    """Returns the folders that are named for each case that has any.

    Patients, studies and series may all be numbered from 1, so that `2/1` is not the folder of case 1. The depth at
    which the most cases have a folder therefore decides. A folder at another depth counts only where it neither holds
    nor lies in a case's folder of that depth.

    Args:
        folders: The folders that hold DICOM at any depth, each with the keys of its path within `images`.
        cases: The keys of each case's id.
    """
    matches = _named_for_cases(folders, cases)
    if not matches:
        return {}
    n_cases = Counter(depth for paths in matches.values() for depth in {len(folders[path]) for path in paths})
    usual_depth = min(n_cases, key=lambda depth: (-n_cases[depth], depth))
    usual = {path for paths in matches.values() for path in paths if len(folders[path]) == usual_depth}
    above_usual = {parent for path in usual for parent in path.parents}
    chosen = {}
    for case, paths in matches.items():
        apart = [path for path in paths if path not in above_usual and usual.isdisjoint(path.parents)]
        if outermost := [path for path in apart if set(apart).isdisjoint(path.parents)]:
            chosen[case] = outermost
    return chosen


def _named_for_cases(folders: Mapping[Path, PathKeys], cases: Sequence[PathKeys]) -> dict[PathKeys, list[Path]]:
    by_path = defaultdict(list)
    by_ending = defaultdict(list)
    for folder, keys in folders.items():
        by_path[keys].append(folder)
        for start in range(len(keys)):
            by_ending[keys[start:]].append(folder)
    matches = {}
    for case in cases:
        # Either the folder's path ends in the id, or the id ends in the folder's path.
        endings_of_id = (case[start:] for start in range(1, len(case)))
        if found := by_ending.get(case) or next(filter(None, map(by_path.get, endings_of_id)), None):
            matches[case] = found
    return matches
