"""A mask or an image as it is stored, with where its voxels lie: NIfTI, NRRD, MetaImage, TIFF, pictures and NumPy."""

import gzip
import json
import logging
import math
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from medassay.errors import InputError
from medassay.io.folders import format_of, refuse_case_file
from medassay.io.npz import DAMAGE, require_few_voxels
from medassay.limits import require_within
from medassay.phrases import quoted

Array = NDArray[Any]
Convert = Callable[[Array], Array]

PICTURE_DAMAGE = (OverflowError, KeyError, IndexError, TypeError, ZeroDivisionError, struct.error)

_SLAB_VOXELS = 4_000_000
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by NIfTI's codes for metres and microns
_DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file *:) *(.+?)\s*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Volume:
    """Two or three axes of space, none of length 1, and then channels if `has_channels`."""

    path: Path
    voxels: Array
    has_channels: bool = False
    spacing: tuple[float, ...] | None = None  # in mm; None where the format holds none
    steps: Array | None = None  # a row an axis: its step from voxel to voxel, in mm to the right, front and top
    origin: Array | None = None
    reversed_by_reader: bool = False  # the format's usual reader, SimpleITK, hands the axes over back to front

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.voxels.shape[: self.voxels.ndim - self.has_channels])

    def refuse(self, cause: str, remedy: str) -> InputError:
        return refuse_case_file(self.path, cause, remedy)


def read_volume(path: Path, *, as_labels: Convert | None = None) -> Volume:
    """`as_labels` narrows a mask's values. NIfTI passes through it slab by slab, so floats are never held whole."""
    kind = format_of(path)
    try:
        if kind == "nifti":
            return _without_flat_axes(_read_nifti(path, as_labels or np.asarray))
        readers = {"itk": _read_itk, "numpy": _read_numpy, "tiff": _read_tiff}
        volume = readers[kind](path) if kind in readers else _read_picture(path, keep_indices=bool(as_labels))
    except PermissionError:
        raise refuse_case_file(path, "the file cannot be read", "Check its permissions.") from None
    except (*DAMAGE, *PICTURE_DAMAGE):
        cause = "the file is cut short, damaged or not what its extension says"
        raise refuse_case_file(path, cause, "Copy or save it again.") from None
    _require_numbers(volume)
    return _without_flat_axes(replace(volume, voxels=as_labels(volume.voxels)) if as_labels else volume)


def from_array(path: Path, array: Array) -> Volume:
    _require_numbers(volume := Volume(path, array))
    return _without_flat_axes(volume)


def companions(path: Path) -> list[Path]:
    """The other files that reading this one depends on."""
    if format_of(path) == "tiff":
        return [path.with_suffix(".json")]
    if path.suffix.lower() not in (".mhd", ".nhdr"):
        return []
    try:
        with path.open("rb") as file:
            names = _DATA_FILE.findall(file.read(65536))
    except OSError:
        return []
    return [path.parent / name.decode(errors="surrogateescape") for name in names]


def _require_numbers(volume: Volume) -> None:
    if volume.voxels.dtype.kind not in "biuf" or not volume.voxels.size:
        raise volume.refuse("the file holds no real numbers", "Save one number a voxel.")


def _without_flat_axes(volume: Volume) -> Volume:
    voxels, shape = volume.voxels, volume.shape
    kept = [axis for axis, length in enumerate(shape) if length > 1]
    kept = sorted(kept + [axis for axis in range(len(shape)) if axis not in kept][: max(0, 2 - len(kept))])
    channels = voxels.shape[-1:] if volume.has_channels and voxels.shape[-1] > 1 else ()
    if len(kept) < 2 or len(kept) > 4 - len(channels):
        raise volume.refuse(f"the shape {voxels.shape} is that of no 2D or 3D image", "Save one image a file.")
    voxels = voxels.reshape(*(shape[axis] for axis in kept), *channels)
    if len(kept) == 4:  # a bare array, whose channels are first or last
        first = voxels.shape[0] < voxels.shape[-1]
        return Volume(volume.path, np.moveaxis(voxels, 0, -1) if first else voxels, has_channels=True)
    spacing = volume.spacing
    if spacing and len(spacing) == len(shape):
        spacing = tuple(spacing[axis] for axis in kept)
    if spacing and (len(spacing) != len(kept) or not all(0 < step < math.inf for step in spacing)):
        raise volume.refuse(f"the spacing {spacing} is not one positive number an axis", "Correct the header.")
    steps = None if volume.steps is None else volume.steps[kept]
    return replace(volume, voxels=voxels, has_channels=bool(channels), spacing=spacing, steps=steps)


def _read_nifti(path: Path, convert: Convert) -> Volume:
    import nibabel
    from nibabel.spatialimages import HeaderDataError
    from nibabel.wrapstruct import WrapStructError

    with path.open("rb") as raw:
        file: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
        start = file.read(4)
        file.seek(0)
        is_second_version = 540 in (int.from_bytes(start, "little"), int.from_bytes(start, "big"))
        kind: Any = nibabel.Nifti2Header if is_second_version else nibabel.Nifti1Header
        try:
            header = kind(file.read(kind.sizeof_hdr), check=False)
            if header["magic"].item() not in (b"n+1", b"n+2"):
                raise ValueError("no NIfTI header")
            shape, affine, scaling = header.get_data_shape(), header.get_best_affine(), header.get_slope_inter()
        except (HeaderDataError, WrapStructError) as error:
            raise ValueError from error
        if header.get_data_dtype().kind not in "iuf":
            raise refuse_case_file(path, "the file holds colours or complex numbers", "Save one number a voxel.")
        require_within("voxels", math.prod(shape), path, is_case_file=True)
        file.seek(max(header.get_data_offset(), kind.single_vox_offset))
        flat = _stream(file, math.prod(shape), header.get_data_dtype(), scaling, convert)
    space = (*shape, 1, 1)[:3]
    voxels = flat.reshape((*space, -1), order="F")
    unit = _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
    zooms = np.abs(header["pixdim"][1:4].astype(float))
    if not (header["sform_code"] or header["qform_code"]):
        return Volume(path, voxels, True, tuple((zooms * unit).tolist()))
    steps = affine[:3, :3].T
    lengths = np.linalg.norm(steps, axis=1)
    spacing = _nifti_spacing(path, zooms, lengths, np.array(space) > 1)
    if not np.isfinite(affine).all() or not lengths[np.array(space) > 1].all():
        raise ValueError("no affine")
    steps = steps * (unit * spacing / np.where(lengths > 0, lengths, 1))[:, None]
    return Volume(path, voxels, True, tuple((spacing * unit).tolist()), steps, affine[:3, 3] * unit)


def _nifti_spacing(path: Path, zooms: Array, lengths: Array, matters: Array) -> Array:
    """A header states the spacing twice. Where the two differ, the one that is all 1 was never set."""
    if np.allclose(zooms[matters], lengths[matters], rtol=1e-3, atol=0) or (lengths[matters] == 1).all():
        return zooms
    if (zooms[matters] == 1).all():
        return lengths
    cause = f"the header's voxel size is {zooms.round(4).tolist()}, but its affine's is {lengths.round(4).tolist()}"
    raise refuse_case_file(path, cause, "Save it again with one spacing.")


def _stream(file: IO[bytes], size: int, dtype: np.dtype[Any], scaling: tuple[Any, Any], convert: Convert) -> Array:
    if size <= 0:
        raise ValueError("no size")
    slope, intercept = scaling
    flat = np.empty(0, np.uint8)
    for start in range(0, size, _SLAB_VOXELS):
        length = min(_SLAB_VOXELS, size - start)
        slab = np.frombuffer(file.read(length * dtype.itemsize), dtype, count=length)
        slab = convert(slab if slope in (None, 1) and not intercept else slab * float(slope) + float(intercept))
        wide_enough = np.result_type(flat, slab) if start else slab.dtype.newbyteorder("=")
        if not start or wide_enough != flat.dtype:
            earlier, flat = flat[:start], np.empty(size, wide_enough)
            flat[:start] = earlier
        flat[start : start + length] = slab
    file.read(1)  # gzip checks its checksum at the end
    return flat


def _read_itk(path: Path) -> Volume:
    import SimpleITK

    itk: Any = SimpleITK
    itk.ProcessObject.SetGlobalWarningDisplay(False)
    path.open("rb").close()  # ITK gives one error for every cause
    reader = itk.ImageFileReader()
    reader.SetImageIO("MetaImageIO" if path.suffix.lower().startswith(".m") else "NrrdImageIO")
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    require_within("voxels", math.prod(reader.GetSize()) * reader.GetNumberOfComponents(), path, is_case_file=True)
    image = reader.Execute()
    n_axes = image.GetDimension()
    stored = itk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
    voxels = np.array(stored.transpose(*range(n_axes)[::-1], n_axes), order="K")
    if n_axes > 3:
        voxels = voxels.reshape(*voxels.shape[:3], -1)
    n_space = min(n_axes, 3)
    spacing = image.GetSpacing()[:n_space]
    steps, origin = np.zeros((n_space, 3)), np.zeros(3)
    steps[:, :n_space] = np.reshape(image.GetDirection(), (n_axes, n_axes))[:n_space, :n_space].T
    origin[:n_space] = image.GetOrigin()[:n_space]
    to_ras = np.array([-1, -1, 1])  # ITK counts to the left and back
    return Volume(path, voxels, True, spacing, steps * np.c_[list(spacing)] * to_ras, origin * to_ras, True)


def _read_numpy(path: Path) -> Volume:
    with path.open("rb") as file:
        try:
            require_few_voxels(file, path)
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return Volume(path, loaded)
            if len(loaded.files) != 1:
                raise refuse_case_file(path, f"the file holds the arrays {quoted(loaded.files)}", "Save one a file.")
            return Volume(path, np.asarray(loaded[loaded.files[0]]))
        except ValueError as error:
            if "Object arrays" not in str(error):
                raise
    raise refuse_case_file(path, "the file holds pickled objects, which are never loaded", "Save a plain array.")


def _read_tiff(path: Path) -> Volume:
    import tifffile

    logging.getLogger("tifffile").disabled = True
    with tifffile.TiffFile(path) as file:
        series = max(file.series, key=lambda own: own.size)
        require_within("voxels", series.size, path, is_case_file=True)
        has_samples, first = series.axes.endswith("S"), series.keyframe
        is_whole = all(own.shape != series.shape for own in file.series if own is not series)
        if is_whole and first.compression in tifffile.TIFF.DECOMPRESSORS and first.bitspersample >= 8:
            # tifffile stores a volume whose last axis has length 3 or 4 as colour, and notes that it was an array.
            volume = Volume(path, series.asarray(), has_channels=has_samples and not file.is_shaped)
        else:  # LZW and the like, or pages that were appended one by one
            volume = _read_picture(path, keep_indices=True)
    return replace(volume, spacing=_sidecar_spacing(path))


def _sidecar_spacing(path: Path) -> tuple[float, ...] | None:
    """nnU-Net keeps a TIFF volume's spacing in a JSON file of the same name."""
    sidecar = path.with_suffix(".json")
    if not sidecar.exists():
        return None
    try:
        spacing = json.loads(sidecar.read_bytes()).get("spacing")
        return None if spacing is None else tuple(map(float, spacing))
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        raise refuse_case_file(sidecar, "this gives no spacing", 'Write it as {"spacing": [5, 0.8, 0.8]}.') from None


@contextmanager
def open_picture(path: Path) -> Iterator[Image.Image]:
    Image.MAX_IMAGE_PIXELS = None  # Pillow's own limit is one that no config could raise
    with Image.open(path) as picture:
        require_within("voxels", math.prod(picture.size) * getattr(picture, "n_frames", 1), path, is_case_file=True)
        yield picture


def _read_picture(path: Path, *, keep_indices: bool) -> Volume:
    with open_picture(path) as picture:
        frames = [np.atleast_3d(_values(frame, keep_indices)) for frame in ImageSequence.Iterator(picture)]
    voxels = np.stack(frames)
    if voxels.shape[-1] in (2, 4):
        voxels, opacity = voxels[..., :-1], voxels[..., -1]
        if keep_indices and opacity.min() != opacity.max() and voxels[opacity == 0].any():
            raise refuse_case_file(path, "the mask is drawn with transparency", "Save it as a grey PNG of labels.")
    return Volume(path, voxels[..., :1] if (voxels == voxels[..., :1]).all() else voxels, has_channels=True)


def _values(frame: Image.Image, keep_indices: bool) -> Array:
    if frame.mode == "P":
        # A colour palette paints labels. A grey one is how an optimiser packs a grey picture, in any order.
        palette = np.reshape(frame.getpalette() or [0, 0, 0], (-1, 3))
        if not keep_indices or (palette == palette[:, :1]).all():
            frame = frame.convert("RGB")
    return np.asarray(frame.convert("RGB") if frame.mode in ("CMYK", "YCbCr", "PA") else frame)
