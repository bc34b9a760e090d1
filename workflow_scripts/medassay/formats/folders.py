"""Lists the files of an input folder, and tells each file's image format from its name."""

from collections.abc import Iterator
from pathlib import Path

from medassay.errors import InputError, Problem

RESULTS_MARK = ".medassay"  # a folder that holds this is a results folder, and never an input
_FORMATS_BY_SUFFIX = {
    **dict.fromkeys((".nii", ".nii.gz"), "nifti"),
    **dict.fromkeys((".nrrd", ".nhdr", ".mha", ".mhd"), "itk"),
    **dict.fromkeys((".npy", ".npz"), "numpy"),
    **dict.fromkeys((".tif", ".tiff"), "tiff"),
    **dict.fromkeys((".png", ".bmp", ".gif", ".jpg", ".jpeg", ".jp2", ".webp", ".pgm", ".ppm"), "bitmap"),
}
_DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_DICOM_MARK, _DICOM_MARK_OFFSET = b"DICM", 128
_NNUNET_TRAINING_PLOT = "progress.png"


def files_in(folder: Path) -> list[Path]:
    """Returns a folder's files, sorted, without the hidden and lock files that systems and spreadsheets leave."""
    return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith((".", "~$")))


def files_under(folder: Path) -> Iterator[Path]:
    """Yields what `files_in` returns for a folder and then for its subfolders, depth first and in sorted order.

    Hidden folders and results folders within it are skipped. A link to a folder is followed once.
    """
    visited = set()
    to_visit = [folder]
    while to_visit:
        current = to_visit.pop()
        if current.resolve() in visited:
            continue
        visited.add(current.resolve())
        yield from files_in(current)
        to_visit += sorted(filter(_is_input_folder, current.iterdir()), reverse=True)


def _is_input_folder(path: Path) -> bool:
    return path.is_dir() and not path.name.startswith(".") and not (path / RESULTS_MARK).exists()


def image_suffix(path: Path) -> str:
    """Returns the file's extension in lower case. `.nii.gz` counts as one extension."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def image_stem(path: Path) -> str:
    """Returns an image file's name without its extension."""
    suffix = image_suffix(path)
    if not suffix or suffix[1:].isdigit():  # a DICOM file may be named `IM0001`, or for its UID
        return path.name
    return path.name[: -len(suffix)]


def format_of(path: Path) -> str:
    """Returns the format that the name promises: nifti, itk, numpy, tiff or bitmap, or "" for any other file.

    DICOM files often have no extension, so "dicom" is also told from a file's first bytes.
    """
    if file_format := _FORMATS_BY_SUFFIX.get(image_suffix(path)):
        return file_format
    return "dicom" if is_dicom(path) else ""


def is_dicom(path: Path) -> bool:
    """Returns whether a file has a DICOM extension or the DICM mark. A DICOMDIR, which is only an index, is not one."""
    if path.stem.upper() == "DICOMDIR":
        return False
    if path.suffix.lower() in _DICOM_SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            return file.read(_DICOM_MARK_OFFSET + len(_DICOM_MARK))[_DICOM_MARK_OFFSET:] == _DICOM_MARK
    except OSError:
        return False


def is_bitmap_or_tiff(path: Path) -> bool:
    """Returns whether the format is made for display, so that its largest integer means white."""
    return format_of(path) in ("bitmap", "tiff")


def image_files(folder: Path) -> list[Path]:
    """Returns the images and masks at any depth of a folder.

    What nnU-Net keeps beside its masks is left out: its training plot, and the npz of probabilities that has the same
    name as a mask.
    """
    files = [path for path in files_under(folder) if format_of(path) and path.name != _NNUNET_TRAINING_PLOT]
    names_in_other_formats = {(path.parent, image_stem(path)) for path in files if image_suffix(path) != ".npz"}

    def holds_probabilities(path: Path) -> bool:
        return image_suffix(path) == ".npz" and (path.parent, image_stem(path)) in names_in_other_formats

    return [path for path in files if not holds_probabilities(path)]


def refuse_case_file(path: Path, cause: str, remedy: str, *, code: str) -> InputError:
    """Returns the error to raise for a file whose name may be an id. The name goes where reports can leave it out."""
    return InputError(Problem("a case's file", "", cause, remedy, ids=str(path), code=code))
