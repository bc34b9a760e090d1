"""Recognises a folder that has one file per structure, as TotalSegmentator writes, from the names of its files.

Such a folder must not pass for one with a file per case, or each organ would be counted as a case.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from medassay.formats.folders import image_stem
from medassay.formats.roles import ANATOMY, FOLDERS_OF_STRUCTURES
from medassay.grouping import grouped

_SIDE = re.compile(r"(?<![a-z])(left|right|l|r|upper|lower)(?![a-z])")
_NUMBER = re.compile(r"\d+")


def are_structures(files: Sequence[Path]) -> bool:
    """Returns whether the files seem to be named for structures. There must be at least one.

    `liver.nii.gz` beside `spleen.nii.gz` are structures, while `liver_1` beside `lung_2` are cases.
    """
    names_by_folder = defaultdict(list)
    for path in files:
        names_by_folder[path.parent].append(image_stem(path).casefold())
    if max(len(names) for names in names_by_folder.values()) < 2:
        return False
    if _repeat_across_folders(names_by_folder.values()):
        return True
    return any(_folder_holds_structures(folder, names) for folder, names in names_by_folder.items())


def share_folders(files: Sequence[Path]) -> bool:
    """Returns whether a folder has the structures of several cases, as with `p1_liver` beside `p2_liver`."""
    names_by_folder = grouped((path.parent, image_stem(path).casefold()) for path in files)
    for names in names_by_folder.values():
        numbers = {tuple(_NUMBER.findall(prefix)) for prefix in _organs_by_case(names)}
        if len(numbers) > 1 and _has_several_organs_per_case(names):
            return True
    return False


def _repeat_across_folders(names_of_each_folder: Iterable[Sequence[str]]) -> bool:
    """Whether a name without a number is in several folders, as `liver` is in each case's."""
    n_folders_by_name: Counter[str] = Counter()
    for names in names_of_each_folder:
        n_folders_by_name.update(set(names))
    return any(n_folders > 1 and not _has_number(name) for name, n_folders in n_folders_by_name.items())


def _folder_holds_structures(folder: Path, names: Sequence[str]) -> bool:
    unnumbered = [name for name in names if not _has_number(name)]
    anatomical = [name for name in unnumbered if ANATOMY.search(name)]
    structures = {_structure_in(name) for name in anatomical}
    if len(structures) >= 2 and len(anatomical) >= len(unnumbered) / 2:
        return True
    if _has_several_organs_per_case(names):
        return True
    return folder.name.casefold() in FOLDERS_OF_STRUCTURES and len(names) > 1 and len(unnumbered) == len(names)


def _structure_in(name: str) -> tuple[str, ...]:
    """`lesion_a` and `lesion_b` name the same structure, while `kidney_left` and `kidney_right` name two."""
    organs = [match[1] for match in ANATOMY.finditer(name)]
    return (*organs, *_SIDE.findall(name))


def _has_several_organs_per_case(names: Sequence[str]) -> bool:
    """Whether most cases have names such as `p1_liver` beside `p1_spleen`, where the case's number comes first."""
    organs_by_case = _organs_by_case(names)
    n_with_several = sum(len(organs) > 1 for organs in organs_by_case.values())
    return n_with_several > len(organs_by_case) / 2


def _organs_by_case(names: Iterable[str]) -> dict[str, set[str]]:
    organs_by_case = defaultdict(set)
    for name in names:
        organ = ANATOMY.search(name)
        if organ is None:
            continue
        prefix = name[: organ.start()]
        suffix = name[organ.end() :]
        if _has_number(prefix) and not _has_number(suffix):
            organs_by_case[prefix].add(organ[1])
    return organs_by_case


def _has_number(name: str) -> bool:
    return _NUMBER.search(name) is not None
