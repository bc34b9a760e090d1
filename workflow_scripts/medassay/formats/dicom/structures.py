"""Reads the structures of a DICOM SEG or RTSTRUCT."""

from collections.abc import Sequence
from pathlib import Path

from medassay.formats.dicom.files import kind_of
from medassay.formats.dicom.rtstruct import read_rtstruct
from medassay.formats.dicom.seg import read_seg
from medassay.formats.folders import refuse_case_file
from medassay.formats.segments import Segments


def read_dicom_segments(path: Path, beside: Sequence[Path], *, threshold: float | None = None) -> Segments:
    """Reads a SEG or an RTSTRUCT. Whatever is wrong with it is refused here, and not when a segment is read.

    Args:
        path: The SEG or the RTSTRUCT.
        beside: The other DICOM files of the case. An RTSTRUCT needs the headers of its series among them.
        threshold: The fraction, from 0 to 1, at or above which a voxel of a fractional SEG belongs to its segment.

    Returns:
        Segments whose masks are cropped to their boxes, with the grid's three axes. A SEG of an image without a
        position, such as a radiograph, has two axes instead, the row and the column, and its masks are not cropped.
    """
    kind = kind_of(path)
    if kind == "seg":
        return read_seg(path, beside, threshold)
    if kind == "rtstruct":
        return read_rtstruct(path, beside)
    cause = "the DICOM file is neither a segmentation (SEG) nor a structure set (RTSTRUCT)"
    raise refuse_case_file(path, cause, "Export the structures as one of these.", code="UNSUPPORTED_FORMAT")
