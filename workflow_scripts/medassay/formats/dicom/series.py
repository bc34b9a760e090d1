"""Reads a DICOM series as one volume."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from medassay.errors import InputError
from medassay.formats.dicom.headers import ImageHeader, read_image_header
from medassay.formats.dicom.pixels import read_pixels
from medassay.formats.dicom.planes import (
    SAME_POSITION_MM,
    TOLERANCE_VOXELS,
    Plane,
    affine_of,
    are_parallel,
    blank_grid,
    blank_voxels,
    indices_of,
)
from medassay.formats.folders import refuse_case_file
from medassay.formats.volume import Affine, Array, Volume
from medassay.notes import Note
from medassay.phrases import count

ADD_THE_SERIES = "Put the whole series that it was drawn on in the case's folder. Only the slices' headers are read."
_KEEP_ONE_SERIES = "Keep the slices of one series in the case's folder, and move the others out of it."
_MIN_GAP_SLICES = 1.5  # a step of this many times the usual one means that a slice is missing


def read_series(paths: Sequence[Path], *, pixels: bool = True) -> Volume:
    """Reads the files of one series, one multi-frame file or one radiograph.

    Args:
        paths: The files, in any order. Slices are sorted by their position.
        pixels: Whether to read more than the headers. If not, the voxels are zeros that take no memory.

    Returns:
        Slices with a position have three axes, even if there is only one: the column, the row and the slice. An image
        without a position has two, the row and the column, as a PNG has. Colour adds an axis of channels.
    """
    headers = []
    for path in paths:
        header = read_image_header(path)
        if header is None:
            cause = "the DICOM file is not an image"
            raise refuse_case_file(path, cause, "Give the files of an image series.", code="UNSUPPORTED_FORMAT")
        headers.append(header)
    grid = grid_of(headers)
    if pixels:
        voxels = read_pixels(headers[0])[0] if grid.steps is None else _read_slices(headers, grid)
    elif headers[0].is_colour:
        voxels = blank_voxels(grid.path, (*grid.shape, 3))
    else:
        return grid
    return replace(grid, voxels=voxels, has_channels=headers[0].is_colour)


def grid_of(headers: Sequence[ImageHeader]) -> Volume:
    """Returns the grid of a series, and refuses images that do not form one."""
    first = headers[0]
    _require_one_series(headers)
    if len(headers) == 1 and first.n_frames == 1 and not first.planes:
        return _radiograph_grid(first)
    _require_parallel_slices(headers)
    normal = first.planes[0].normal
    slices = [(plane, header.path) for header in headers for plane in header.planes]
    slices.sort(key=lambda item: float(item[0].position @ normal))
    lowest, path = slices[0]
    if len(slices) == 1:
        return _single_slice_grid(first)
    positions = np.array([plane.position for plane, _ in slices])
    # After a gantry tilt, the step from one slice to the next is not at right angles to the slices.
    slice_step = (positions[-1] - positions[0]) / (len(positions) - 1)
    affine = Affine(np.vstack([lowest.steps, slice_step]), lowest.position)
    _require_even_steps(positions, normal, affine, [path for _, path in slices])
    return blank_grid(path, (*first.size, len(slices)), affine, first.frame_of_reference)


def _require_one_series(headers: Sequence[ImageHeader]) -> None:
    first = headers[0]
    for header in headers:
        if header.series_uid != first.series_uid:
            cause = f"the DICOM images belong to {len({header.series_uid for header in headers})} different series"
            raise _refuse_mixed(header, cause)
        if header.frame_of_reference != first.frame_of_reference:
            raise _refuse_mixed(header, "the slices of the DICOM series are in different frames of reference")
        if (header.size, header.is_colour) != (first.size, first.is_colour):
            raise _refuse_mixed(header, "the images of the DICOM series differ in their rows, columns or colours")


def _require_parallel_slices(headers: Sequence[ImageHeader]) -> None:
    for header in headers:
        if not header.planes:
            n_images = sum(header.n_frames for header in headers)
            cause = f"there are {n_images:,} DICOM images or frames, and not all of them have a position in space"
            remedy = "Give each case one such image, or slices with ImagePositionPatient and ImageOrientationPatient."
            raise refuse_case_file(header.path, cause, remedy, code="UNSUPPORTED_SHAPE")
        if not are_parallel([headers[0].planes[0], *header.planes], header.size):
            cause = "the slices of the DICOM series differ in orientation or pixel spacing, as a scout view would"
            raise _refuse_mixed(header, cause)


def _refuse_mixed(header: ImageHeader, cause: str) -> InputError:
    return refuse_case_file(header.path, cause, _KEEP_ONE_SERIES, code="MIXED_SERIES")


def _require_even_steps(positions: Array, normal: Array, affine: Affine, paths: list[Path]) -> None:
    """Refuses sorted slices that do not lie where the affine puts them, and names the file at the fault."""
    gaps = np.diff(positions @ normal)
    is_repeated = gaps < SAME_POSITION_MM
    if is_repeated.any():
        cause = (
            f"the DICOM series repeats the position of {count(int(is_repeated.sum()), 'slice')}, "
            "as it does if it holds copies of a file, or several phases or echoes"
        )
        remedy = "Keep one image for each position."
        raise refuse_case_file(paths[is_repeated.argmax() + 1], cause, remedy, code="REPEATED_SLICES")
    errors = np.abs(indices_of(positions, affine) - np.outer(np.arange(len(positions)), (0, 0, 1)))
    if errors.max() <= TOLERANCE_VOXELS:
        return
    remedy = "Resample the series to an even grid, and save it and its masks as NIfTI."
    if errors[:, 2].max() <= TOLERANCE_VOXELS:
        cause = "the slices of the DICOM series are shifted sideways against each other"
        raise refuse_case_file(paths[errors.max(axis=1).argmax()], cause, remedy, code="UNEVEN_SLICES")
    usual_gap = np.sort(gaps)[(len(gaps) - 1) // 2]
    if gaps.max() >= _MIN_GAP_SLICES * usual_gap:
        cause = f"the DICOM series has a gap of {gaps.max():.4g} mm between slices that are {usual_gap:.4g} mm apart"
        remedy = "Copy the missing slices. If none is missing, resample the series and its masks to an even grid."
        raise refuse_case_file(paths[gaps.argmax() + 1], cause, remedy, code="MISSING_SLICES")
    cause = f"the slices of the DICOM series are unevenly spaced, from {gaps.min():.4g} to {gaps.max():.4g} mm apart"
    raise refuse_case_file(paths[errors[:, 2].argmax()], cause, remedy, code="UNEVEN_SLICES")


def _radiograph_grid(header: ImageHeader) -> Volume:
    assumptions = []
    if header.detector_spacing and not header.pixel_spacing:
        assumptions.append(
            Note(
                "DETECTOR_SPACING_USED",
                "a radiograph gives only the pixel spacing of its detector, so lengths are not corrected for "
                "magnification",
            )
        )
    return Volume(
        header.path,
        blank_voxels(header.path, header.size[::-1]),
        spacing=header.pixel_spacing or header.detector_spacing,
        assumptions=tuple(assumptions),
    )


def _single_slice_grid(header: ImageHeader) -> Volume:
    plane = header.planes[0]
    depth = plane.slice_spacing or plane.thickness
    assumptions = []
    if depth is None:
        depth = 1.0
        assumptions.append(
            Note("SLICE_THICKNESS_ASSUMED", "a single DICOM slice gives no thickness, so it was taken to be 1 mm thick")
        )
    affine = Affine(np.vstack([plane.steps, depth * plane.normal]), plane.position)
    return blank_grid(header.path, (*header.size, 1), affine, header.frame_of_reference, assumptions)


def _read_slices(headers: Sequence[ImageHeader], grid: Volume) -> Array:
    stack = None
    for header in headers:
        for plane, frame in zip(header.planes, read_pixels(header), strict=True):
            if stack is None:
                stack = np.zeros((grid.shape[2], *frame.shape), frame.dtype.newbyteorder("="))
            # Each slice has a rescale of its own, so a later one may need a wider type.
            stack = stack.astype(np.promote_types(stack.dtype, frame.dtype), copy=False)
            stack[_slice_index(plane, grid)] = frame
    assert stack is not None
    return stack.swapaxes(0, 2)


def _slice_index(plane: Plane, grid: Volume) -> int:
    return round(float(indices_of(plane.position, affine_of(grid))[2]))
