"""Opens a case's masks as they were saved: a label map, a colour image, DICOM, or a folder with a file a structure."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from medassay.formats.colour_masks import colour_segments, is_colour_mask
from medassay.formats.dicom.files import kind_of
from medassay.formats.folders import format_of, image_files, image_stem, refuse_case_file
from medassay.formats.label_maps import as_label_map, read_label_map, read_labels, read_thresholded
from medassay.formats.roles import has_role, is_in_mask_folder, is_scan, structure_named_by
from medassay.formats.segments import Segment, Segments
from medassay.formats.values import word_key
from medassay.formats.volume import Volume
from medassay.grouping import grouped
from medassay.phrases import quoted

_VERTEBRA = re.compile(r"[ctl]\d{1,2}", re.IGNORECASE)


def open_masks(
    path: Path, *, threshold: float | None = None, logits: bool = False, series_in: Path | None = None
) -> Volume | Segments:
    """Returns a label map as it is, and anything else as its separate structures.

    Args:
        path: A case's file, or its folder.
        threshold: The probability at which a structure's file, or a fractional SEG, becomes a mask.
        logits: Whether the files of the structures hold logits.
        series_in: Where else to look for the series of an RTSTRUCT that has none beside it.
    """
    files = image_files(path) if path.is_dir() else [path]
    if all(format_of(file) == "dicom" for file in files):
        return _dicom_segments(path, files, threshold, series_in)
    if path.is_dir():
        return _file_segments(path, structure_files(path, files), threshold, logits)
    volume = read_labels(path)
    return colour_segments(volume) if is_colour_mask(volume) else as_label_map(volume)


def is_single_image(path: Path) -> bool:
    """Returns whether a case's masks are one file in a format other than DICOM."""
    return not path.is_dir() and format_of(path) != "dicom"


def structure_files(folder: Path, files: Sequence[Path]) -> list[Path]:
    """Returns those of a case's files that are masks: all in a subfolder of masks, or else all but the scans."""
    images = [file for file in files if format_of(file) != "dicom"]
    names = [structure_named_by(file, folder.name) for file in images]
    # Beside other vertebrae, T1 and T2 are no MR sequences.
    has_vertebrae = any(_VERTEBRA.fullmatch(name) and not is_scan(name) for name in names)
    not_scans = [
        file
        for file, name in zip(images, names, strict=True)
        if not is_scan(name) or has_role(image_stem(file)) or (has_vertebrae and _VERTEBRA.fullmatch(name))
    ]
    return [file for file in images if is_in_mask_folder(file, folder)] or not_scans or images


def _file_segments(folder: Path, files: Sequence[Path], threshold: float | None, logits: bool) -> Segments:
    names = [structure_named_by(file, folder.name) for file in files]
    if repeated := _repeated(names):
        cause = f"the case's folder has more than one file for {quoted(repeated)}"
        remedy = "Keep one file for each structure. If the subfolders are the cases, list them in a `cases` table."
        raise refuse_case_file(folder, cause, remedy, code="AMBIGUOUS_FILE")
    readers = [partial(_read_structure, file, threshold, logits) for file in files]
    return Segments(folder, None, tuple(Segment(name, None, read) for name, read in zip(names, readers, strict=True)))


def _read_structure(file: Path, threshold: float | None, logits: bool) -> Volume:
    if threshold is None:
        mask = read_label_map(file)
    else:
        mask, _ = read_thresholded(file, threshold, logits=logits, faint=False)
    highest = int(mask.voxels.max())
    if highest > 1 and ((mask.voxels != 0) & (mask.voxels != highest)).any():
        cause = "the file is named for one structure, but it holds more than one value besides 0"
        remedy = (
            "Save each structure as a mask of 0 and 1. If this is the scan, or a map of several structures, take it "
            "out of the case's folder or list the other files in `structures`."
        )
        raise mask.refuse(cause, remedy, code="NOT_A_LABEL_MAP")
    return mask


def _dicom_segments(path: Path, files: Sequence[Path], threshold: float | None, series_in: Path | None) -> Segments:
    from medassay.formats.dicom.structures import read_dicom_segments

    by_kind = grouped((kind_of(file), file) for file in files)
    segs, rtstructs, series = by_kind.get("seg", []), by_kind.get("rtstruct", []), by_kind.get("image", [])
    if not segs and not rtstructs:
        cause = "there is no DICOM SEG or RTSTRUCT here, only images or other kinds of DICOM"
        remedy = "Add the case's SEG or RTSTRUCT. A folder of scans belongs under `images`."
        raise refuse_case_file(path, cause, remedy, code="NOT_A_LABEL_MAP")
    if len(rtstructs) > 1 or (segs and rtstructs):
        cause = "the case's folder has several sets of contours, so it is unclear which one to score"
        remedy = "Keep one RTSTRUCT, or only the SEG files, in each case's folder."
        raise refuse_case_file(path, cause, remedy, code="AMBIGUOUS_FILE")
    if rtstructs and not series and series_in is not None and series_in.is_dir():
        series = [file for file in image_files(series_in) if format_of(file) == "dicom" and kind_of(file) == "image"]
    read = [read_dicom_segments(file, series, threshold=threshold) for file in segs or rtstructs]
    return read[0] if len(read) == 1 else _joined(path, read)


def _joined(folder: Path, segs: Sequence[Segments]) -> Segments:
    """Some tools write a SEG for each structure. Two that name the same structure are two readers or two versions."""
    names = [name for seg in segs for name in dict.fromkeys(segment.name for segment in seg.segments)]
    if repeated := _repeated(names):
        cause = f"more than one SEG in the case's folder has the segment {quoted(repeated)}"
        raise refuse_case_file(folder, cause, "Keep only the SEG that is to be scored.", code="AMBIGUOUS_FILE")
    # Each file numbers its segments from 1, so the numbers tell nothing.
    return Segments(
        folder, segs[0].grid, tuple(replace(segment, number=None) for seg in segs for segment in seg.segments)
    )


def _repeated(names: Sequence[str]) -> list[str]:
    """Returns the first spelling of each name that comes more than once."""
    return [same[0] for same in grouped((word_key(name), name) for name in names).values() if len(same) > 1]
