"""Tells which files of a folder belong to which case, under the names that nnU-Net, MONAI and people give them.

A case has one file, or a folder of its own with a file for each structure or with DICOM.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TypeVar

from medassay.cohort.ids import file_stem, id_key
from medassay.errors import InputError, Problem
from medassay.formats.folders import files_under, format_of, image_files, image_stem
from medassay.formats.roles import has_role, is_in_mask_folder, is_scan, names_an_organ, with_fewer_endings
from medassay.formats.text import refuse_file
from medassay.grouping import grouped
from medassay.phrases import count, quoted

Key = TypeVar("Key")

POSTPROCESSED = "postprocessed"  # nnU-Net's second set of masks, within the folder of the first


def list_images(folder: str, *, with_dicom: bool = False) -> list[Path]:
    """Returns the images and masks at any depth of a folder, and refuses a folder that has none."""
    root = Path(folder)
    if not root.is_dir():
        remedy = "Name a folder that holds one file per case. A relative path starts at the config's folder."
        if root.exists():
            raise refuse_file(folder, "this is a file, not a folder", remedy, code="UNSUPPORTED_FORMAT")
        raise refuse_file(folder, "there is no such folder", remedy, code="MISSING_FILE")
    try:
        files = [path for path in image_files(root) if with_dicom or format_of(path) != "dicom"]
        if files:
            return files
        other_suffixes = sorted(path.suffix.lower() for path in files_under(root) if path.suffix)
    except OSError as error:
        cause = f"the folder cannot be read: {error.strerror}"
        raise refuse_file(folder, cause, "Check that you have permission to read it.", code="UNREADABLE_FILE") from None
    cause = "the folder holds no image or mask"
    if other_suffixes:
        cause += f", only {quoted(other_suffixes)}"
    remedy = "Save one file per case, as NIfTI, NRRD, MHA, PNG, TIFF or npy."
    raise refuse_file(folder, cause, remedy, code="MISSING_FILE")


class CaseFinder:
    """Finds the case that a file is named for.

    Args:
        keys: The keys of the cases to look among.
        mode: The config's `ids`, which says how an id becomes a key.
    """

    def __init__(self, keys: Collection[str], mode: str) -> None:
        self._keys = keys
        self._mode = mode
        # A table may give its ids as file names. A stem that several of them share tells no case.
        keys_by_stem = grouped((id_key(file_stem(key), mode), key) for key in keys)
        self._key_by_stem = {stem: matches[0] for stem, matches in keys_by_stem.items() if len(matches) == 1}
        # A series has hundreds of files in one folder, and telling the format of one may mean opening it.
        self._folder_around = cache(self._search_folders)
        self._is_dicom = cache(lambda path: format_of(path) == "dicom")

    def named(self, name: str) -> str | None:
        """Returns the key of the case that has this name, with or without its endings, or None if there is none."""
        for shortened in with_fewer_endings(name):
            key = id_key(shortened, self._mode)
            case = key if key in self._keys else self._key_by_stem.get(key)
            if case:
                return case
        return None

    def of_file(self, path: Path, root: Path) -> str | None:
        """Returns the key of the case that a file is named for or, below `root`, that its folder is named for.

        A DICOM file goes by its folder first, because slices are often named by numbers, which may be case ids too.
        """
        by_name, folder = self.named(image_stem(path)), self._folder_of(path, root)
        if folder is None or (by_name and not self._is_dicom(path)):
            return by_name
        return self.named(folder.name)

    def sort(self, folder: str) -> tuple[dict[str, list[Path]], list[Path]]:
        """Assigns a folder's images and masks to cases.

        nnU-Net's postprocessed masks count only where there are no others.

        Returns:
            Each case's files by its key, and the files of no case. Among those are the DICOM files of a case that also
            has a file in another format.
        """
        root = Path(folder)
        all_files = list_images(folder, with_dicom=True)
        files = [path for path in all_files if path.parent != root / POSTPROCESSED] or all_files
        by_case = grouped((self.of_file(path, root), path) for path in files)
        unassigned = by_case.pop(None, [])
        preferred = {case: self._preferred(paths, root) for case, paths in by_case.items() if case}
        for case, paths in preferred.items():
            unassigned += [path for path in set(by_case[case]).difference(paths) if self._is_dicom(path)]
        return preferred, sorted(unassigned)

    def sources(self, folder: str, files: Mapping[Key, Sequence[Path]]) -> dict[Key, str]:
        """Returns what to read for each case: its one file, or its folder. Refuses files that lie in several places.

        Args:
            files: Each case's files, as `sort` gave them.
        """
        root = Path(folder)
        folders = {case: {self._folder_of(path, root) for path in paths} for case, paths in files.items()}
        own_folders = {case: found.pop() for case, found in folders.items() if len(found) == 1 and None not in found}
        refuse_several(folder, {case: paths for case, paths in files.items() if case not in own_folders})
        # Where files are named for structures, a case with only one of them is no label map either.
        has_structure_files = any(len(paths) > 1 and not self._is_dicom(paths[0]) for paths in files.values())
        sources = {}
        for case, paths in files.items():
            is_whole = len(paths) == 1 and (not has_structure_files or self.named(image_stem(paths[0])))
            sources[case] = str(paths[0] if is_whole or case not in own_folders else own_folders[case])
        return sources

    def _folder_of(self, path: Path, root: Path) -> Path | None:
        """Returns the case's folder that a file lies in, at any depth. A series' folder may be named by a number."""
        return self._folder_around(path.parent, root, outermost=self._is_dicom(path))

    def _search_folders(self, innermost: Path, root: Path, *, outermost: bool) -> Path | None:
        around = (innermost, *innermost.parents)
        nearest_first = [folder for folder in around if folder != root and folder.is_relative_to(root)]
        folders = nearest_first[::-1] if outermost else nearest_first
        return next((folder for folder in folders if self.named(folder.name)), None)

    def _preferred(self, files: list[Path], root: Path) -> list[Path]:
        """Returns those of a case's files that are to be read.

        In order, these win: the files at the top of the case's folder that are named for the case or for a role, a
        lone file there that is not the scan, the files in a subfolder of masks, any others, and last of all DICOM.
        """
        images = [path for path in files if not self._is_dicom(path)]
        if not images:
            return [path for path in files if self._folder_of(path, root)] or files
        at_the_top = [path for path in images if self.named(image_stem(path)) or self.named(path.parent.name)]
        if named := [path for path in at_the_top if self.named(image_stem(path)) or has_role(image_stem(path))]:
            # Beside files for several organs, `body_mask` is one more structure, and not the case's label map.
            organs = [path for path in at_the_top if path not in named and names_an_organ(image_stem(path))]
            is_one_of_them = len(organs) > 1 and all(names_an_organ(image_stem(path)) for path in named)
            return at_the_top if is_one_of_them else named
        if len(at_the_top) == 1 and not is_scan(image_stem(at_the_top[0])):
            return at_the_top
        masks = [path for path in images if is_in_mask_folder(path, self._folder_of(path, root) or root)]
        return masks or (at_the_top if len(at_the_top) == 1 else images)


def refuse_several(folder: str, files: Mapping[Key, Sequence[Path]]) -> None:
    """Refuses a folder in which a case has more than one file.

    Args:
        files: Each case's files.
    """
    duplicates = [paths for paths in files.values() if len(paths) > 1]
    if duplicates:
        cause = f"{count(len(duplicates), 'case has', 'cases have')} more than one file"
        remedy = (
            "Keep one file per case, or name the subfolder that holds only the files to be read. If each case has a "
            "folder with one file per structure, list those folders' names in a `cases` table."
        )
        raise refuse_files(folder, cause, remedy, chain.from_iterable(duplicates), code="AMBIGUOUS_FILE")


def refuse_files(folder: str, cause: str, remedy: str, paths: Iterable[Path], *, code: str) -> InputError:
    """Returns the error to raise for some of a folder's files. Their names go where reports can leave them out."""
    names = quoted(str(path.relative_to(folder)) for path in paths)
    return InputError(Problem(folder, "", cause, remedy, names, code=code))
