"""Decodes the pixels of an image, and converts them to the modality's values, such as Hounsfield units."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from medassay.formats.dicom.headers import ImageHeader
from medassay.formats.dicom.parsing import PIXEL_DATA, DicomFile, open_dicom
from medassay.formats.folders import refuse_case_file
from medassay.formats.volume import Array

if TYPE_CHECKING:
    from pydicom import Dataset

_PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# 12-bit and lossless JPEG, in which many archives store their scans. pydicom needs further libraries for them.
_DEEP_JPEG = ("1.2.840.10008.1.2.4.51", "1.2.840.10008.1.2.4.57", "1.2.840.10008.1.2.4.70")


def read_pixels(header: ImageHeader) -> list[Array]:
    """Returns each frame as rows, columns and, if it is in colour, RGB channels. Higher values are brighter."""
    from pydicom.dataset import FileMetaDataset
    from pydicom.pixels.utils import pixel_array

    with open_dicom(header.path) as file:
        dataset = file.read_before(PIXEL_DATA + 1)
        if not any(keyword in dataset for keyword in _PIXEL_KEYWORDS):
            cause = "the DICOM file has a header but no pixels, so it is cut short or was saved without them"
            raise refuse_case_file(header.path, cause, "Copy or export it again.", code="DAMAGED_FILE")
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = file.syntax
        with decoding(file):
            if file.syntax in _DEEP_JPEG and not header.is_colour:
                frames = _decode_deep_jpeg(dataset, header.n_frames)
            else:
                frames = list(pixel_array(dataset)) if header.n_frames > 1 else [pixel_array(dataset)]
        return [_values_of(frame, dataset, *rescale) for frame, rescale in zip(frames, header.rescales, strict=True)]


@contextmanager
def decoding(file: DicomFile) -> Iterator[None]:
    """Refuses a file whose compression no installed decoder can undo."""
    try:
        yield
    except RuntimeError:  # pydicom raises it where it has no decoder, and where all of its decoders failed
        # The standard's name for a transfer syntax says nothing about a patient.
        name = file.syntax.name if file.syntax.is_transfer_syntax else "a vendor's own format"
        cause = f"the pixels are compressed as {name}, and could not be decoded"
        remedy = "Export the file again without compression, or decompress it, for example with `gdcmconv --raw`."
        raise refuse_case_file(file.path, cause, remedy, code="UNSUPPORTED_FORMAT") from None


def _decode_deep_jpeg(dataset: Dataset, n_frames: int) -> list[Array]:
    from imagecodecs import jpeg8_decode
    from pydicom.encaps import generate_frames

    stored_type = np.dtype(f"{'i' if dataset.PixelRepresentation else 'u'}{dataset.BitsAllocated // 8}")
    n_unused_bits = dataset.BitsAllocated - dataset.BitsStored
    frames = []
    for data in generate_frames(dataset.PixelData, number_of_frames=n_frames):
        frame = jpeg8_decode(data).astype(stored_type).reshape(dataset.Rows, dataset.Columns)
        frames.append(frame << n_unused_bits >> n_unused_bits)  # JPEG has no signs, and the shifts restore them
    return frames


def _values_of(stored: Array, dataset: Dataset, slope: float, intercept: float) -> Array:
    from pydicom.pixels.processing import apply_color_lut, apply_modality_lut

    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(stored, dataset)[..., :3]
    if stored.ndim == 3:
        return stored
    is_inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    if dataset.get("ModalityLUTSequence"):
        values = apply_modality_lut(stored, dataset)
        return _inverted(values, dataset.ModalityLUTSequence[0].LUTDescriptor[2]) if is_inverted else values
    if is_inverted:
        stored = _inverted(stored, dataset.get("BitsStored", 0))
    return _rescaled(stored, slope, intercept)


def _inverted(values: Array, n_bits: int) -> Array:
    """Mirrors values within the range that their bits can hold, so that all images of a series are mirrored alike."""
    lowest_plus_highest = (1 << n_bits) - 1 if values.dtype.kind == "u" else -1
    return lowest_plus_highest - values


def _rescaled(stored: Array, slope: float, intercept: float) -> Array:
    """Whole numbers are kept in 16 bits where they fit, which halves the memory that a CT scan takes."""
    if (slope, intercept) == (1, 0):
        return stored
    values: Array = stored * slope + intercept
    is_whole = stored.dtype.kind != "f" and slope.is_integer() and intercept.is_integer()
    if is_whole and values.min() >= -(2**15) and values.max() < 2**15:
        return values.astype(np.int16)
    return values.astype(np.float32)
