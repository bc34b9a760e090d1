"""Reads a mask or an image in any of the supported formats, chosen by the file's extension."""

import math
import re
import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from medassay.errors import InputError
from medassay.formats.dicom.files import kind_of
from medassay.formats.folders import format_of, image_files, refuse_case_file
from medassay.formats.images.bitmaps import read_bitmap
from medassay.formats.images.metaimage import read_metaimage
from medassay.formats.images.nifti import read_nifti
from medassay.formats.images.nrrd_files import read_nrrd
from medassay.formats.images.tiff import read_tiff
from medassay.formats.npz import DAMAGE, holds_objects, require_few_voxels
from medassay.formats.volume import Array, ToLabels, Volume
from medassay.phrases import quoted

# What the image libraries raise on damaged bytes, beyond what NumPy's formats raise.
_IMAGE_DAMAGE = (OverflowError, KeyError, IndexError, TypeError, ZeroDivisionError, struct.error)
# The field by which a detached header (.mhd or .nhdr) names the file that holds its voxels.
_DATA_FILE_FIELD = re.compile(rb"^(?:ElementDataFile *=|data ?file *:) *(.+?)\s*$", re.IGNORECASE | re.MULTILINE)
_MAX_HEADER_BYTES = 65536


def read_volume(path: Path, *, to_labels: ToLabels | None = None) -> Volume:
    """Reads a file as a 2D or 3D volume of real numbers, without its axes of length 1. Anything else is refused.

    Args:
        to_labels: Given for a mask only. It narrows the values to labels, and a palette's indices are then kept.
    """
    if path.is_dir() or format_of(path) == "dicom":
        if to_labels:
            cause = "for this purpose, each case needs a single label map, and not DICOM or a file per structure"
            raise refuse_case_file(path, cause, "Save them as NIfTI, NRRD or PNG.", code="UNSUPPORTED_FORMAT")
        return read_image(image_files(path) if path.is_dir() else [path])
    try:
        volume = _read_by_format(path, to_labels)
    except PermissionError:
        cause = "the file cannot be read"
        raise refuse_case_file(
            path, cause, "Check that you have permission to read it.", code="UNREADABLE_FILE"
        ) from None
    except (*DAMAGE, *_IMAGE_DAMAGE):
        raise _refuse_damaged(path) from None
    _require_real_numbers(volume)
    if to_labels and format_of(path) != "nifti":  # a NIfTI file is narrowed while it is read
        volume = replace(volume, voxels=to_labels(volume.voxels, volume.rounding))
    return without_flat_axes(volume)


def read_image(paths: Sequence[Path]) -> Volume:
    """Reads a case's image: its one file, or the DICOM series among its files. A SEG or an RTSTRUCT is no image."""
    if any(format_of(path) != "dicom" for path in paths):
        if len(paths) > 1:
            cause, remedy = "the case has more than one file", "Keep one file per case, or one DICOM series."
            raise refuse_case_file(paths[0].parent, cause, remedy, code="AMBIGUOUS_FILE")
        return read_volume(paths[0])

    from medassay.formats.dicom.series import read_series

    slices = [path for path in paths if kind_of(path) == "image"]
    if not slices:
        cause = "this is DICOM, but not an image"
        raise refuse_case_file(paths[0], cause, "Give the scan's own series.", code="UNSUPPORTED_FORMAT")
    return without_flat_axes(read_series(slices))


def from_array(path: Path, array: Array) -> Volume:
    """Returns an array that came from `path` as a volume, under the same checks as `read_volume`."""
    volume = Volume(path, array)
    _require_real_numbers(volume)
    return without_flat_axes(volume)


def files_of(path: Path) -> list[Path]:
    """Returns every file that reading a case's file or folder depends on, whether or not it exists."""
    files = image_files(path) if path.is_dir() else [path]
    return [needed for file in files for needed in (file, *companions(file))]


def companions(path: Path) -> list[Path]:
    """Returns the other files that reading this one depends on, whether or not they exist.

    These are a TIFF's JSON file of spacing, and the data file that a detached header names.
    """
    if format_of(path) == "tiff":
        return [path.with_suffix(".json")]
    if path.suffix.lower() not in (".mhd", ".nhdr"):
        return []
    try:
        with path.open("rb") as file:
            names = _DATA_FILE_FIELD.findall(file.read(_MAX_HEADER_BYTES))
    except OSError:
        return []
    return [path.parent / name.decode(errors="surrogateescape") for name in names]


def _read_by_format(path: Path, to_labels: ToLabels | None) -> Volume:
    file_format = format_of(path)
    as_mask = to_labels is not None
    if file_format == "nifti":
        return read_nifti(path, to_labels)
    if file_format == "itk":
        return read_metaimage(path) if path.suffix.lower() in (".mha", ".mhd") else read_nrrd(path)
    if file_format == "numpy":
        return _read_numpy(path)
    if file_format == "tiff":
        return read_tiff(path, as_mask=as_mask)
    return read_bitmap(path, as_mask=as_mask)


def _read_numpy(path: Path) -> Volume:
    with path.open("rb") as file:
        require_few_voxels(file, path)
        try:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return Volume(path, loaded)
            if len(loaded.files) != 1:
                cause = f"the file does not hold exactly one array, but the arrays {quoted(loaded.files)}"
                raise refuse_case_file(path, cause, "Save each array in a file of its own.", code="AMBIGUOUS_ARRAY")
            return Volume(path, np.asarray(loaded[loaded.files[0]]))
        except ValueError:  # NumPy raises this for pickled objects and for damage alike
            if not holds_objects(file):
                raise
    cause = "the file holds pickled objects, which are never loaded"
    raise refuse_case_file(path, cause, "Save it as a plain array of numbers.", code="UNSUPPORTED_FORMAT")


def _refuse_damaged(path: Path) -> InputError:
    if format_of(path) == "itk" and not all(data_file.exists() for data_file in companions(path)):
        cause = "the data file that this header names is not there"
        return refuse_case_file(
            path, cause, "Copy the data file together with the header, and do not rename it.", code="MISSING_FILE"
        )
    cause = "the file is cut short, damaged or not what its extension says"
    return refuse_case_file(path, cause, "Copy or save it again.", code="DAMAGED_FILE")


def _require_real_numbers(volume: Volume) -> None:
    if volume.voxels.dtype.kind not in "biuf" or not volume.voxels.size:
        raise volume.refuse("the file holds no real numbers", "Save one real number per voxel.", code="INVALID_VALUE")


def without_flat_axes(volume: Volume) -> Volume:
    """Drops the axes of length 1, with their spacing and steps, so that a volume of one slice is a 2D image."""
    axes = _axes_to_keep(volume.shape)
    new_shape = [volume.shape[axis] for axis in axes]
    has_channels = volume.has_channels and volume.voxels.shape[-1] > 1
    if has_channels:
        new_shape.append(volume.voxels.shape[-1])
    if len(axes) < 2 or len(new_shape) > 4:
        cause = f"the shape {volume.voxels.shape} is not that of a 2D or 3D image"
        raise volume.refuse(cause, "Save one image per file.", code="UNSUPPORTED_SHAPE")
    voxels = volume.voxels.reshape(new_shape)

    if len(axes) == 4:  # a bare array, whose channels are the shorter of its first and last axes
        if voxels.shape[0] < voxels.shape[-1]:
            voxels = np.moveaxis(voxels, 0, -1)
        return Volume(volume.path, voxels, has_channels=True)
    return replace(
        volume,
        voxels=voxels,
        has_channels=has_channels,
        spacing=_checked_spacing(volume, axes),
        steps=None if volume.steps is None else volume.steps[axes],
        qform=None if volume.qform is None else volume.qform._replace(steps=volume.qform.steps[axes]),
    )


def _axes_to_keep(shape: tuple[int, ...]) -> list[int]:
    """Returns the axes longer than 1, and as many of the others as it takes to make two."""
    long_axes = [axis for axis, length in enumerate(shape) if length > 1]
    flat_axes = [axis for axis in range(len(shape)) if axis not in long_axes]
    n_missing = max(0, 2 - len(long_axes))
    return sorted(long_axes + flat_axes[:n_missing])


def _checked_spacing(volume: Volume, axes: list[int]) -> tuple[float, ...] | None:
    """Returns the spacing along `axes`. A TIFF's JSON file may give it with or without the axes of length 1."""
    spacing = volume.spacing
    if not spacing:
        return spacing
    if len(spacing) == len(volume.shape):
        spacing = tuple(spacing[axis] for axis in axes)
    if len(spacing) != len(axes) or not all(0 < step < math.inf for step in spacing):
        cause = f"the spacing {spacing} does not have one positive number for each axis"
        raise volume.refuse(cause, "Correct the voxel spacing in the header.", code="INVALID_SPACING")
    return spacing
