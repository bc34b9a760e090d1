"""Reads a radiotherapy structure set (RTSTRUCT): contours in the patient, which become masks on a series' grid."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from medassay.formats.dicom.contours import fill_contours, trace_contours
from medassay.formats.dicom.headers import ImageHeader, series_among
from medassay.formats.dicom.parsing import DicomFile, decimals_of, open_dicom, refuse_damaged, text_of
from medassay.formats.dicom.planes import affine_of, box_of, indices_of, mask_in_box
from medassay.formats.dicom.series import ADD_THE_SERIES, grid_of
from medassay.formats.folders import refuse_case_file
from medassay.formats.segments import Segment, Segments
from medassay.formats.volume import LPS_TO_RAS, Array, Volume
from medassay.notes import Note

if TYPE_CHECKING:
    from pydicom import Dataset

_ROI_CONTOUR_SEQUENCE = 0x30060039
_CLOSED_TYPES = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_MAX_OFFSET_SLICES = 0.2  # planning systems round a contour's position, some to a tenth of a millimetre
_ON_CENTRE_VOXELS = 1e-3
_FILLED = Note("RTSTRUCT_FILLED", "the contours of an RTSTRUCT were filled on the voxel grid of their series")


@dataclass
class _Roi:
    """A region of interest, with the RAS vertices of its closed contours."""

    number: int
    name: str
    frame_of_reference: str
    contours: list[Array] = field(default_factory=list)
    has_points_or_lines: bool = False


@dataclass(frozen=True)
class _Outline:
    """A structure's contours on a grid.

    Attributes:
        by_slice: The contours of each slice, as columns and rows.
        is_traced: Whether the contours run from one voxel's centre to the next, as those traced from a mask do. No
            rounding error should then decide whether the voxels on them belong to the structure.
    """

    by_slice: dict[int, list[Array]]
    is_traced: bool


def read_rtstruct(path: Path, beside: Sequence[Path]) -> Segments:
    with open_dicom(path) as file:
        rois = _read_rois(file)
        referenced_series = _referenced_series(file.dataset)
    frames_of_reference = {roi.frame_of_reference for roi in rois} - {""}
    grid = grid_of(_choose_series(path, series_among(beside), referenced_series, frames_of_reference))
    grid = replace(grid, path=path)

    assumptions = list(grid.assumptions)
    if rois and not (frames_of_reference and grid.frame_of_reference):
        assumptions.append(
            Note(
                "FRAME_OF_REFERENCE_ASSUMED",
                "an RTSTRUCT or its series names no frame of reference, so the two were taken to share one",
            )
        )
    segments = []
    for roi in rois:
        outline, notes = _outline_of(roi, grid)
        assumptions += notes
        segments.append(Segment(roi.name, roi.number, partial(_draw, outline, grid), is_drawn=bool(roi.contours)))
    return Segments(path, replace(grid, assumptions=tuple(dict.fromkeys(assumptions))), tuple(segments), (_FILLED,))


def _read_rois(file: DicomFile) -> list[_Roi]:
    """Returns the ROIs, without those that are only points or lines, such as an isocentre or a catheter."""
    file.read_before(_ROI_CONTOUR_SEQUENCE)
    rois = {}
    for item in file.required("StructureSetROISequence"):
        number = int(file.required("ROINumber", item))
        if number in rois:
            cause = f"the RTSTRUCT has two ROIs with the number {number}, so their contours cannot be told apart"
            raise refuse_case_file(file.path, cause, "Export it again.", code="DAMAGED_FILE")
        name = text_of(item, "ROIName") or f"ROI {number}"
        rois[number] = _Roi(number, name, text_of(item, "ReferencedFrameOfReferenceUID"))
    if rois and not file.has_more:
        raise refuse_damaged(file.path)
    for item in file.items_of(_ROI_CONTOUR_SEQUENCE):
        number = int(file.required("ReferencedROINumber", item))
        if number not in rois and item.get("ContourSequence"):
            cause = f"the RTSTRUCT has contours of ROI {number}, but lists no such ROI"
            raise refuse_case_file(file.path, cause, "Export it again.", code="DAMAGED_FILE")
        for contour in item.get("ContourSequence") or ():
            if file.required("ContourGeometricType", contour) not in _CLOSED_TYPES:
                rois[number].has_points_or_lines = True
                continue
            vertices = decimals_of(contour, "ContourData").reshape(-1, 3)
            if len(vertices) < int(contour.get("NumberOfContourPoints") or 0):
                cause = f"a contour of ROI {number} has fewer points than the RTSTRUCT says"
                raise refuse_case_file(file.path, cause, "Export it again.", code="DAMAGED_FILE")
            if len(vertices):
                rois[number].contours.append(vertices * LPS_TO_RAS)
    return [roi for roi in rois.values() if roi.contours or not roi.has_points_or_lines]


def _referenced_series(header: Dataset) -> set[str]:
    return {
        text_of(series, "SeriesInstanceUID")
        for frame_of_reference in header.get("ReferencedFrameOfReferenceSequence") or ()
        for study in frame_of_reference.get("RTReferencedStudySequence") or ()
        for series in study.get("RTReferencedSeriesSequence") or ()
    }


def _choose_series(
    path: Path, series: dict[str, list[ImageHeader]], referenced: set[str], frames_of_reference: set[str]
) -> list[ImageHeader]:
    """Returns the series that the RTSTRUCT refers to or, since anonymisers break references, the only one that fits."""
    if not series:
        cause = "an RTSTRUCT holds only contours, and there is no image series beside it to give them a grid"
        raise refuse_case_file(path, cause, ADD_THE_SERIES, code="MISSING_SERIES")
    if len(frames_of_reference) > 1:
        cause = "the ROIs of the RTSTRUCT are in several frames of reference, whose positions are unrelated"
        remedy = "Export a structure set for one series."
        raise refuse_case_file(path, cause, remedy, code="FRAME_OF_REFERENCE_MISMATCH")
    candidates = [headers for uid, headers in series.items() if uid in referenced] or list(series.values())
    if frames_of_reference:
        in_its_frame = [headers for headers in candidates if headers[0].frame_of_reference in frames_of_reference]
        candidates = in_its_frame or [headers for headers in candidates if not headers[0].frame_of_reference]
    if not candidates:
        cause = "the RTSTRUCT and the series beside it are in different frames of reference, so positions are unrelated"
        remedy = "Put the series that it was drawn on in the case's folder. Anonymise the two together, if at all."
        raise refuse_case_file(path, cause, remedy, code="FRAME_OF_REFERENCE_MISMATCH")
    if len(candidates) > 1:
        cause = f"{len(candidates)} series beside the RTSTRUCT could be the one that it was drawn on"
        raise refuse_case_file(path, cause, "Keep only that series in the case's folder.", code="AMBIGUOUS_SERIES")
    return candidates[0]


def _outline_of(roi: _Roi, grid: Volume) -> tuple[_Outline, list[Note]]:
    """Matches an ROI's contours to slices by their position. Also returns what that had to assume."""
    if not roi.contours:
        return _Outline({}, is_traced=False), []
    vertices = indices_of(np.concatenate(roi.contours), affine_of(grid))
    lengths = [len(contour) for contour in roi.contours]
    starts = np.cumsum(lengths) - lengths
    slices = np.rint(vertices[starts, 2])
    _require_on_slices(roi, grid, slices, vertices[:, 2] - np.repeat(slices, lengths))

    in_plane = vertices[:, :2].copy()
    is_traced = bool(np.abs(in_plane - np.rint(in_plane)).max() < _ON_CENTRE_VOXELS)
    if is_traced:
        in_plane = np.rint(in_plane)
    by_slice: dict[int, dict[bytes, Array]] = {}
    for index, contour in zip(slices, np.split(in_plane, starts[1:]), strict=True):
        by_slice.setdefault(int(index), {})[contour.tobytes()] = contour  # a copy would cancel its original
    outline = _Outline({index: list(contours.values()) for index, contours in by_slice.items()}, is_traced)
    return outline, _assumptions_of(outline, len(roi.contours), in_plane, grid)


def _require_on_slices(roi: _Roi, grid: Volume, slices: Array, offsets: Array) -> None:
    if slices.min() < 0 or slices.max() >= grid.shape[2]:
        cause = f"contours of ROI {roi.number} lie on no slice: they are beyond the end of the series"
        raise grid.refuse(cause, ADD_THE_SERIES, code="CONTOURS_OFF_SLICES")
    if np.abs(offsets).max() > _MAX_OFFSET_SLICES:
        cause = f"contours of ROI {roi.number} lie on no slice: they are between the slices, or at an angle to them"
        raise grid.refuse(cause, ADD_THE_SERIES, code="CONTOURS_OFF_SLICES")


def _assumptions_of(outline: _Outline, n_contours: int, vertices: Array, grid: Volume) -> list[Note]:
    notes = []
    if outline.is_traced:
        notes.append(
            Note(
                "CONTOURS_THROUGH_CENTRES",
                "contours of an RTSTRUCT run exactly through voxel centres, as those traced from a mask do, so the "
                "voxels on them were counted as inside",
            )
        )
    if sum(map(len, outline.by_slice.values())) < n_contours:
        notes.append(Note("CONTOURS_REPEATED", "an RTSTRUCT repeats a contour exactly, and it was counted once"))
    if (vertices < -1).any() or (vertices > grid.shape[:2]).any():
        notes.append(
            Note("CONTOURS_CLIPPED", "contours of an RTSTRUCT reach beyond the image, and were cut off at its edge")
        )
    if len(outline.by_slice) > 2 and np.diff(sorted(outline.by_slice)).min() > 1:
        notes.append(
            Note(
                "CONTOURS_SKIP_SLICES",
                "a structure of an RTSTRUCT has no contours on neighbouring slices, and the slices between its "
                "contours were left empty",
            )
        )
    return notes


def _draw(outline: _Outline, grid: Volume) -> Volume | None:
    """Returns a structure's mask in its box, or None if it covers no voxel."""
    if not outline.by_slice:
        return None
    vertices = np.concatenate([contour for contours in outline.by_slice.values() for contour in contours])
    low = np.ceil(vertices.min(axis=0)).clip(0, grid.shape[:2]).astype(int)
    high = (np.floor(vertices.max(axis=0)) + 1).clip(0, grid.shape[:2]).astype(int)
    width, height = (high - low).tolist()
    first_slice = min(outline.by_slice)
    mask = np.zeros((width, height, max(outline.by_slice) - first_slice + 1), bool, order="F")
    for index, contours in outline.by_slice.items():
        in_box = [contour - low for contour in contours]
        mask[:, :, index - first_slice] = fill_contours(in_box, (width, height))
        if outline.is_traced:
            mask[:, :, index - first_slice] |= trace_contours(in_box, (width, height))
    box = box_of(mask)
    if box is None:
        return None
    return mask_in_box(grid, np.array([*low, first_slice]) + [side.start for side in box], mask[box])
