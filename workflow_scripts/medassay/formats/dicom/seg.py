"""Reads a DICOM segmentation (SEG): binary, fractional or a label map.

The frames are decoded one at a time. What each holds of a segment is cropped and compressed, and a segment's mask is
put together from those patches when it is asked for.
"""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from medassay import limits
from medassay.errors import InputError
from medassay.formats.dicom.parsing import (
    PIXEL_DATA,
    DicomFile,
    first_item,
    open_dicom,
    refuse_damaged,
    text_of,
)
from medassay.formats.dicom.pixels import decoding
from medassay.formats.dicom.planes import (
    Plane,
    blank_voxels,
    box_of,
    mask_in_box,
    pixel_spacing_of,
    plane_of,
    read_frames,
)
from medassay.formats.dicom.seg_grid import Placement, SegGeometry, place_frames
from medassay.formats.folders import refuse_case_file
from medassay.formats.segments import Segment, Segments
from medassay.formats.volume import Array, Volume
from medassay.notes import Note

if TYPE_CHECKING:
    from pydicom import Dataset

_BACKGROUND_CODE = ("DCM", "125040")


class _Frames(NamedTuple):
    """What the headers of the frames say. `numbers` has each frame's segment, or None for a frame of a label map."""

    planes: list[Plane]
    numbers: list[int | None]
    pixel_spacing: tuple[float, float] | None


class _Patch(NamedTuple):
    """What one frame holds of one segment, within a box of the frame's rows and columns."""

    frame: int
    box: tuple[slice, ...]
    compressed: bytes

    @classmethod
    def of(cls, frame: int, box: tuple[slice, ...], mask: Array) -> _Patch:
        return cls(frame, box, zlib.compress(np.packbits(mask).tobytes(), 1))

    @property
    def mask(self) -> Array:
        n_rows, n_columns = (side.stop - side.start for side in self.box)
        bits = np.unpackbits(np.frombuffer(zlib.decompress(self.compressed), np.uint8), count=n_rows * n_columns)
        return bits.view(bool).reshape(n_rows, n_columns)


def read_seg(path: Path, beside: Sequence[Path], threshold: float | None) -> Segments:
    with open_dicom(path) as file:
        frames = _read_frame_headers(file)
        header = file.dataset
        size = (int(file.required("Columns")), int(file.required("Rows")))
        names = _segment_names(file)
        assumptions: list[Note] = []
        if header.SegmentationType == "LABELMAP":
            patches = _patches_of_label_map(file, names)
        else:
            patches, assumptions = _patches_of_masks(file, names, frames.numbers, threshold)
        referenced = {text_of(series, "SeriesInstanceUID") for series in header.get("ReferencedSeriesSequence") or ()}
        geometry = SegGeometry(path, frames.planes, size, text_of(header, "FrameOfReferenceUID"), referenced)

    if frames.planes:
        placement = place_frames(geometry, beside)
        _require_distinct_frames(path, frames.numbers, [tuple(start) for start in placement.starts.tolist()])
        grid = placement.grid
        assemble = partial(_assemble, placement)
    else:
        _require_distinct_frames(path, frames.numbers, [()] * len(frames.numbers))
        grid = Volume(path, blank_voxels(path, size[::-1]), spacing=frames.pixel_spacing)
        assemble = partial(_assemble_flat, grid)
    segments = tuple(Segment(names[number], number, partial(assemble, own)) for number, own in patches.items())
    return Segments(path, replace(grid, assumptions=(*grid.assumptions, *assumptions)), segments)


def _read_frame_headers(file: DicomFile) -> _Frames:
    planes = []
    numbers: list[int | None] = []
    pixel_spacing = None
    for frame in read_frames(file):
        plane = plane_of(frame, file.path)
        if plane is not None:
            planes.append(plane)
        else:
            pixel_spacing = pixel_spacing_of(frame.group("PixelMeasuresSequence"), "PixelSpacing")
        if file.required("SegmentationType") == "LABELMAP":
            numbers.append(None)
        else:
            numbers.append(int(file.required("ReferencedSegmentNumber", frame.group("SegmentIdentificationSequence"))))
    if len(numbers) != int(file.dataset.get("NumberOfFrames") or 1) or 0 < len(planes) < len(numbers):
        cause = "the SEG does not say where each of its frames lies"
        remedy = "Copy or export it again. A SEG of a whole-slide image cannot be read."
        raise refuse_case_file(file.path, cause, remedy, code="DAMAGED_FILE")
    return _Frames(planes, numbers, pixel_spacing)


def _segment_names(file: DicomFile) -> dict[int, str]:
    names = {}
    for item in file.required("SegmentSequence"):
        number = int(file.required("SegmentNumber", item))
        if number in names:
            cause = f"the SEG has two segments with the number {number}, so their frames cannot be told apart"
            raise refuse_case_file(file.path, cause, "Export it again.", code="DAMAGED_FILE")
        names[number] = text_of(item, "SegmentLabel") or f"Segment {number}"
    return names


def _decode_frames(file: DicomFile) -> Iterator[Array]:
    """Yields the stored values of each frame, as rows and columns."""
    from highdicom.frame import decode_frame

    header = file.dataset
    for index, data in enumerate(_bytes_of_frames(file)):
        with decoding(file):
            frame = decode_frame(
                data,
                transfer_syntax_uid=file.syntax,
                rows=header.Rows,
                columns=header.Columns,
                samples_per_pixel=1,
                bits_allocated=header.BitsAllocated,
                bits_stored=header.BitsStored,
                photometric_interpretation="MONOCHROME2",  # a label map's palette is only for display
                index=index,
            )
        yield frame


def _bytes_of_frames(file: DicomFile) -> Iterator[bytes]:
    from pydicom.encaps import generate_frames

    header = file.dataset
    n_frames = int(header.get("NumberOfFrames") or 1)
    limits.require_within("voxels", header.Rows * header.Columns, file.path, is_case_file=True)
    length = file.enter(PIXEL_DATA)
    if length is None:
        raise refuse_damaged(file.path)
    if not file.syntax.is_transfer_syntax or file.syntax.is_encapsulated:
        for _, data in zip(range(n_frames), generate_frames(file.stream, number_of_frames=n_frames), strict=True):
            yield data
        return
    # Binary frames follow each other bit by bit, so a frame may start and end within a byte.
    n_bits = header.Rows * header.Columns * header.BitsAllocated
    _require_unpadded_frames(file, length, n_frames, n_bits)
    start = file.stream.tell()
    for index in range(n_frames):
        first_byte, end_byte = index * n_bits // 8, ((index + 1) * n_bits + 7) // 8
        file.stream.seek(start + first_byte)
        yield file.stream.read(end_byte - first_byte)


def _require_unpadded_frames(file: DicomFile, length: int, n_frames: int, n_bits: int) -> None:
    """Some writers start each frame on a new byte, against the standard. Each would be read shifted further."""
    needed = (n_frames * n_bits + 7) // 8
    if length < needed:
        raise refuse_damaged(file.path)
    if_padded = n_frames * ((n_bits + 7) // 8)
    if needed + needed % 2 < if_padded <= length:
        cause = "the SEG has more pixel data than its frames need, so it is unclear where each frame starts"
        raise refuse_case_file(file.path, cause, "Export it again with a newer tool.", code="DAMAGED_FILE")


def _patches_of_masks(
    file: DicomFile, names: dict[int, str], numbers: Sequence[int | None], threshold: float | None
) -> tuple[dict[int, list[_Patch]], list[Note]]:
    """Reads a binary or a fractional SEG, in which each frame is of one segment."""
    is_fractional = file.dataset.SegmentationType == "FRACTIONAL"
    maximum = int(file.required("MaximumFractionalValue")) if is_fractional else 1
    patches: dict[int, list[_Patch]] = {number: [] for number in names}
    has_values = False
    for index, (values, number) in enumerate(zip(_decode_frames(file), numbers, strict=True)):
        if number is None or number not in names:
            raise _refuse_unlisted(file.path, number)
        box = box_of(values)
        if box is None:
            continue
        has_values = True
        if is_fractional:
            values = _above_threshold(file.path, values, maximum, threshold)
            box = box_of(values)
        if box is not None:
            patches[number].append(_Patch.of(index, box, values[box]))
    if has_values and not any(patches.values()):
        note = Note(
            "NOTHING_ABOVE_THRESHOLD",
            "no value of a fractional SEG reaches the threshold as a share of its MaximumFractionalValue, so all of "
            "its segments are empty",
        )
        return patches, [note]
    return patches, []


def _above_threshold(path: Path, values: Array, maximum: int, threshold: float | None) -> Array:
    is_positive = values > 0
    if threshold is not None:
        return is_positive & (values / maximum >= threshold)
    if (is_positive & (values != maximum)).any():
        cause = "the SEG is fractional: it holds probabilities or occupancies, and not only 0 and its maximum"
        remedy = "Set `threshold` to the fraction from which a voxel belongs to a segment, or export a binary SEG."
        raise refuse_case_file(path, cause, remedy, code="NOT_A_LABEL_MAP")
    return is_positive


def _patches_of_label_map(file: DicomFile, names: dict[int, str]) -> dict[int, list[_Patch]]:
    from scipy.ndimage import find_objects

    background = _background_labels(file.dataset, names)
    patches: dict[int, list[_Patch]] = {number: [] for number in names if number not in background}
    for index, labels in enumerate(_decode_frames(file)):
        # `find_objects` skips 0, which is a label like any other where the background is another one.
        for label, box in enumerate(find_objects(labels.astype(np.int32) + 1)):
            if box is None or label in background:
                continue
            if label not in patches:
                raise _refuse_unlisted(file.path, label)
            patches[label].append(_Patch.of(index, box, labels[box] == label))
    return patches


def _background_labels(header: Dataset, names: dict[int, str]) -> set[int]:
    """Returns the padding value and the segments coded as background, and 0 unless the file gives it another use."""
    labels = set()
    if header.get("PixelPaddingValue") is not None:
        labels.add(int(header.PixelPaddingValue))
    for item in header.SegmentSequence:
        code = first_item(item, "SegmentedPropertyTypeCodeSequence")
        if code is not None and (code.get("CodingSchemeDesignator"), code.get("CodeValue")) == _BACKGROUND_CODE:
            labels.add(int(item.SegmentNumber))
    if not labels or names.get(0, "background").lower() == "background":
        labels.add(0)
    return labels


def _refuse_unlisted(path: Path, number: int | None) -> InputError:
    cause = f"the SEG has pixels of segment {number}, but lists no such segment"
    return refuse_case_file(path, cause, "Export it again.", code="DAMAGED_FILE")


def _require_distinct_frames(path: Path, numbers: Sequence[int | None], starts: Sequence[tuple[int, ...]]) -> None:
    if len(set(zip(numbers, starts, strict=True))) < len(numbers):
        cause = "the SEG has several frames of one segment at the same position, or without one, as a time series has"
        raise refuse_case_file(path, cause, "Export a SEG for one volume or one image.", code="REPEATED_SLICES")


def _assemble(placement: Placement, patches: Sequence[_Patch]) -> Volume | None:
    """Returns a segment's mask in its box, with the grid's axes."""
    if not patches:
        return None
    # The first and the last pixel of each patch, as a column and a row, and then as an index of the grid.
    in_frame = np.array([[(c.start, r.start), (c.stop - 1, r.stop - 1)] for r, c in (patch.box for patch in patches)])
    ends = placement.starts[[patch.frame for patch in patches], np.newaxis] + in_frame @ placement.steps
    corner = ends.min(axis=(0, 1))
    mask = np.zeros(ends.max(axis=(0, 1)) - corner + 1, bool, order="F")

    column_axis, row_axis = np.abs(placement.steps).argmax(axis=1).tolist()
    column_sign, row_sign = placement.steps.sum(axis=1).tolist()
    for patch, own_ends in zip(patches, ends - corner, strict=True):
        box = tuple(map(slice, own_ends.min(axis=0), own_ends.max(axis=0) + 1))
        as_in_frame = np.moveaxis(mask[box], (row_axis, column_axis), (0, 1))[::row_sign, ::column_sign, 0]
        as_in_frame |= patch.mask
    return mask_in_box(placement.grid, corner, mask)


def _assemble_flat(grid: Volume, patches: Sequence[_Patch]) -> Volume | None:
    """Returns a segment's mask on an image without a position. It is not cropped, because it has no origin."""
    if not patches:
        return None
    mask = np.zeros(grid.shape, np.uint8)
    mask[patches[0].box] = patches[0].mask
    return replace(grid, voxels=mask)
