"""Tells the cases of a study that has no cases table from the files in its `reference` folder."""

from collections.abc import Sequence
from pathlib import Path

from medassay.cohort.case_files import list_images, refuse_files, refuse_several
from medassay.cohort.structure_files import are_structures, share_folders
from medassay.formats.dicom.files import kind_of
from medassay.formats.folders import format_of, image_stem
from medassay.formats.roles import (
    FOLDERS_OF_STRUCTURES,
    ends_with_role,
    has_role,
    is_role,
    names_a_mask_folder,
    without_role,
)
from medassay.formats.tables import Column, Table
from medassay.grouping import grouped


def cases_in(folder: str) -> Table:
    """Returns a cases table, with a case for each file of a folder, or for each subfolder that holds one case."""
    root = Path(folder)
    by_format = grouped((format_of(path) == "dicom", path) for path in list_images(folder, with_dicom=True))
    images, dicom = by_format.get(False, []), by_format.get(True, [])
    case_ids = _cases_of_images(images, root) if images else []
    # DICOM beside a case's label map is that case's scan, or the contours that the map was made from.
    taken = {_top_folder(path, root) for path in images} - {None}
    dicom = [path for path in dicom if _top_folder(path, root) not in taken]
    case_ids = list(dict.fromkeys([*case_ids, *_cases_of_dicom(dicom, root, only_masks=bool(images))]))
    return Table(folder, [Column("case_id", case_ids)], range(len(case_ids)), is_folder=True)


def _cases_of_images(images: list[Path], root: Path) -> list[str]:
    files = _without_images_beside_masks(images, root)
    if are_structures(files):
        return _cases_of_structure_files(files, root)
    case_ids = _case_ids_of(files, root)
    in_folders_of_structures = all(path.parent.name.casefold() in FOLDERS_OF_STRUCTURES for path in files)
    if in_folders_of_structures and len(set(case_ids)) < len(case_ids):  # such as vertebrae_L1 in every case
        return _cases_of_structure_files(files, root)
    refuse_several(str(root), grouped(zip(case_ids, files, strict=True)))
    return case_ids


def _cases_of_structure_files(files: Sequence[Path], root: Path) -> list[str]:
    folders = [_top_folder(path, root) for path in files]
    lacks_a_folder = any(name is None or names_a_mask_folder(name) for name in folders)
    if lacks_a_folder or share_folders(files):
        cause = "there seems to be one file per structure, but these files are not in a folder for each case"
        remedy = (
            "Give each case a subfolder that is named for it, as in `case_1/liver.nii.gz`. If each file is in fact a "
            "separate case, list them in a `cases` table."
        )
        raise refuse_files(str(root), cause, remedy, files, code="AMBIGUOUS_FILE")
    return [name for name in dict.fromkeys(folders) if name]


def _cases_of_dicom(files: Sequence[Path], root: Path, *, only_masks: bool) -> list[str]:
    """A subfolder is one case, and so is a file at the top. Among masks, a scan without contours is not a case."""
    at_the_top = [path for path in files if path.parent == root]
    masks_at_the_top = [path for path in at_the_top if _is_mask(path)]
    folders = grouped((path.relative_to(root).parts[0], path) for path in files if path.parent != root)
    if only_masks or masks_at_the_top:
        at_the_top = masks_at_the_top
        folders = {name: paths for name, paths in folders.items() if any(map(_is_mask, paths))}
    return [*(_case_ids_of(at_the_top, root) if at_the_top else []), *folders]


def _is_mask(path: Path) -> bool:
    return kind_of(path) in ("seg", "rtstruct")


def _top_folder(path: Path, root: Path) -> str | None:
    return None if path.parent == root else path.relative_to(root).parts[0]


def _without_images_beside_masks(files: list[Path], root: Path) -> list[Path]:
    """BraTS and KiTS have a folder for each case, with one mask among its images. Only the masks then count."""
    masks = [path for path in files if has_role(image_stem(path)) and path.parent != root]
    each_folder_has_one_mask = sorted(path.parent for path in masks) == sorted({path.parent for path in files})
    return masks if each_folder_has_one_mask else files


def _case_ids_of(files: Sequence[Path], root: Path) -> list[str]:
    """Returns the files' names without a role that ends them all, or their folders' if the names say nothing."""
    names = [image_stem(path) for path in files]
    while all(map(ends_with_role, names)):
        names = [without_role(name) for name in names]
    each_has_a_subfolder = len({path.parent for path in files} - {root}) == len(files)
    if each_has_a_subfolder and _say_nothing(names):
        return [_case_folder(path, root).name for path in files]
    return names


def _case_folder(path: Path, root: Path) -> Path:
    """In `case_1/segmentations/liver.nii.gz`, the case's folder is not the nearest one."""
    folder = path.parent
    return folder.parent if names_a_mask_folder(folder.name) and folder.parent != root else folder


def _say_nothing(names: Sequence[str]) -> bool:
    """Several names say nothing if they are all the same, and a single one if it is only a role."""
    if len(names) == 1:
        return is_role(names[0])
    return len(set(names)) == 1
