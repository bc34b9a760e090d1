"""The files in an input folder that are not read, so that none is passed over in silence."""

from collections.abc import Collection
from pathlib import Path

from medassay.cohort.predictions import TABLE_SUFFIXES
from medassay.formats.folders import files_under, format_of, image_stem
from medassay.formats.yolo import is_yolo_folder, unread_beside_labels
from medassay.phrases import count, quoted

_COMPANIONS = (".json", ".pkl", ".raw", ".zraw", ".raw.gz")  # beside an image of the same name
_OF_NNUNET = ("dataset.json", "plans.json", "summary.json", "predict_from_raw_data_args.json", "postprocessing.json")


def unread_in(folder: Path, named: Collection[Path], *, may_hold_images: bool, may_hold_dicom: bool) -> list[str]:
    """Each as FOLDER/PATH.

    Args:
        named: The files that the config names for themselves, which are read wherever they stand.
        may_hold_images: Whether the folder may hold a file for each case, and not only tables.
        may_hold_dicom: Whether those files may be DICOM.
    """
    try:
        files = [path for path in files_under(folder) if path not in named]
    except OSError:  # it is a file, or its reader will say what is wrong with it
        return []
    unread_formats = ("",) if may_hold_dicom else ("", "dicom")
    images = {path for path in files if format_of(path) not in unread_formats} if may_hold_images else set()
    if may_hold_images and is_yolo_folder(folder):
        unread = [path for path in unread_beside_labels(folder) if path not in named]
    elif images:
        companions = {path.with_name(image_stem(path) + suffix) for path in images for suffix in _COMPANIONS}
        unread = [path for path in files if not (path in images or path in companions or path.name in _OF_NNUNET)]
    else:
        unread = [path for path in files if path.parent != folder or path.suffix.lower() not in TABLE_SUFFIXES]
    return [path.relative_to(folder.parent).as_posix() for path in unread]


def describe_unread(files: Collection[str], *, with_names: bool) -> str:
    """A file may be named for a patient, so without names only the folders and the extensions are given."""
    names = list(dict.fromkeys(file.partition("/")[0] for file in files))
    folders = f"{'folder' if len(names) == 1 else 'folders'} {quoted(names)}"
    examples = quoted(files, most=10) if with_names else quoted(Path(file).suffix or "no extension" for file in files)
    return f"In the input {folders}, {count(len(files), 'file was', 'files were')} not read: {examples}."
