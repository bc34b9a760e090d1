"""Finds each case's file or DICOM series in the `images` folder, and reads its pixels."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medassay.cohort.ids import id_key
from medassay.cohort.image_series import PathKeys, case_folders, dicom_files, may_be_dicom_image
from medassay.errors import InputError
from medassay.formats import volumes
from medassay.formats.dicom.files import Identity, identity_of, kind_of
from medassay.formats.folders import files_under, format_of, image_stem
from medassay.formats.grids import upright
from medassay.formats.roles import is_scan
from medassay.formats.volume import Volume
from medassay.limits import OverLimit

_MAX_CHANNELS = 4
_FORMATS_WITH_HEADERS = ("nifti", "itk")
_PILLOW_FORMATS = ("PNG", "JPEG", "JPEG2000", "TIFF", "BMP", "GIF", "WEBP", "PPM")


@cache
def readable_suffixes() -> frozenset[str]:
    """Returns `.npy`, and every extension that Pillow knows for the common image formats."""
    pillow_suffixes = [suffix for suffix, name in Image.registered_extensions().items() if name in _PILLOW_FORMATS]
    return frozenset({".npy", *pillow_suffixes})


def is_readable(path: Path) -> bool:
    """Returns whether `read_image` reads this file's format, or whether this folder holds a DICOM image."""
    if is_dicom_case(path):
        return any(map(may_be_dicom_image, dicom_files(path)))
    return path.suffix.lower() in readable_suffixes() or format_of(path) in _FORMATS_WITH_HEADERS


def is_dicom_case(path: Path) -> bool:
    """Returns whether what `ImageFinder` found for a case is DICOM, as every folder that it finds is."""
    return path.is_dir() or format_of(path) == "dicom"


def read_case_volume(path: Path) -> Volume:
    """Reads a case's file, or the DICOM series in its folder."""
    if not is_dicom_case(path):
        return volumes.read_volume(path)
    with _naming_no_dicom_file(path):
        return volumes.read_image(dicom_files(path))


def read_identities(path: Path) -> list[Identity]:
    """Returns the identifiers of each DICOM image in a case's file or folder."""
    with _naming_no_dicom_file(path):
        return [identity_of(file) for file in dicom_files(path) if kind_of(file) == "image"]


@contextmanager
def _naming_no_dicom_file(case_path: Path) -> Iterator[None]:
    """Makes an error name the case. The folders and files of a series are often named for values in its headers."""
    try:
        yield
    except InputError as error:
        files = [str(file) for file in dicom_files(case_path)]
        problems = []
        for problem in error.problems:
            ids = case_path.name
            if len(files) > 1 and problem.ids in files:
                ids += f", DICOM file {files.index(problem.ids) + 1} of {len(files)} in order of name"
            problems.append(replace(problem, file="`images`", ids=ids))
        raise type(error)(*problems) from None


def as_stored(image: Volume) -> Volume:
    """Returns a 2D DICOM image as rows and columns without a position, as a PNG of it would be."""
    if image.steps is None:
        return image
    return Volume(image.path, image.voxels.swapaxes(0, 1), has_channels=image.has_channels)


def read_image(path: Path) -> NDArray[Any]:
    """Returns an image's pixels, with two or three spatial axes and then one of channels.

    Copies of an image give the same pixels, even if one was stored in another orientation or with one bit per pixel.
    """
    try:
        volume = read_case_volume(path)
    except OverLimit:
        raise
    except InputError as error:
        raise InputError(*(replace(problem, file="`images`") for problem in error.problems)) from None
    if is_dicom_case(path):
        # Boxes and maps are given in the rows and columns of a 2D image, wherever in space it lies.
        return _upright_pixels(as_stored(volume) if len(volume.shape) == 2 else volume)
    file_format = format_of(path)
    if file_format in _FORMATS_WITH_HEADERS:
        return _upright_pixels(volume)
    pixels = volume.voxels
    if pixels.dtype == bool and file_format != "numpy":
        pixels = pixels * np.uint8(255)  # white, in 8 bits
    if volume.has_channels:
        return pixels
    if file_format == "bitmap":
        return pixels[..., np.newaxis]
    return _with_channels_last(pixels)


def _upright_pixels(volume: Volume) -> NDArray[Any]:
    order, flipped_axes = upright(volume)
    voxels = volume.voxels if volume.has_channels else volume.voxels[..., np.newaxis]
    return np.flip(voxels.transpose(*order, -1), flipped_axes)


def _with_channels_last(array: NDArray[Any]) -> NDArray[Any]:
    """A bare array's last axis holds channels if it is short, or else its first does if that is."""
    if array.ndim > 2:
        if array.shape[-1] <= _MAX_CHANNELS:
            return array
        if array.shape[0] <= _MAX_CHANNELS:
            return np.moveaxis(array, 0, -1)
    return array[..., np.newaxis]


class ImageFinder:
    """Finds a case's file by its name and, as CheXpert's many `view1_frontal.jpg` need, by its folders.

    A case that has a folder of DICOM files is given that folder in place of a file.

    Args:
        root: The `images` folder.
        ids: The ids of all the cases, as they are written. An id may be a path.
    """

    def __init__(self, root: Path, ids: Sequence[str]) -> None:
        self._n_cases_by_name = Counter(_path_keys(case)[-1] for case in ids)
        self._files_by_path: dict[PathKeys, list[Path]] = defaultdict(list)
        self._files_by_ending: dict[PathKeys, list[Path]] = defaultdict(list)
        keys_by_file = {path: _path_keys(path.relative_to(root).as_posix()) for path in files_under(root)}
        dicom = {path: keys for path, keys in keys_by_file.items() if format_of(path) == "dicom"}
        self._folders = _series_folders(root, dicom, [_path_keys(case.rstrip("/\\")) for case in ids]) if dicom else {}
        taken = {folder for folders in self._folders.values() for folder in folders}
        self._scans_by_folder: dict[str, list[Path]] = defaultdict(list)  # as TotalSegmentator's CASE/ct.nii.gz
        for path, keys in keys_by_file.items():
            if len(keys) > 1 and is_scan(image_stem(path)):
                self._scans_by_folder[keys[-2]].append(path)
            if path in dicom and not taken.isdisjoint(path.parents):
                continue  # it is a slice, even if some case has its number for an id
            self._files_by_path[keys].append(path)
            for start in range(len(keys)):
                self._files_by_ending[keys[start:]].append(path)

    def readable(self, case: str) -> list[Path]:
        """Returns those of a case's files whose format can be read."""
        return [path for path in self.of(case) if is_readable(path)]

    def of(self, case: str) -> list[Path]:
        """Returns what could be a case's image: its ordinary files, or else its DICOM files, or else its folders."""
        scans = self._scans_by_folder.get(_path_keys(case)[-1], [])
        files = self._files_of(case) or (scans if len(scans) == 1 else [])
        if ordinary := [path for path in files if not is_dicom_case(path) and is_readable(path)]:
            return ordinary
        folders = self._folders.get(_path_keys(case.rstrip("/\\")))
        return folders if folders and not any(map(is_readable, files)) else files

    def _files_of(self, case: str) -> list[Path]:
        """Readable files that are spelled just as the case's id is win."""
        keys = _path_keys(case)
        # nnU-Net's image ends in its channel, and a file with the bare name is then the mask.
        first_channel = f"{keys[-1]}_0000"
        if (first_channel,) in self._files_by_ending and first_channel not in self._n_cases_by_name:
            return self._files_by_ending[(first_channel,)]
        files = self._files_matching(keys)
        name = case.replace("\\", "/").rpartition("/")[2]
        spelled_alike = [path for path in files if name in (path.name, image_stem(path)) and is_readable(path)]
        return spelled_alike or files

    def _files_matching(self, keys: PathKeys) -> list[Path]:
        if keys in self._files_by_ending:  # the file's path ends in the id
            return self._files_by_ending[keys]
        for start in range(1, len(keys)):
            if keys[start:] in self._files_by_path:  # the id ends in the file's path
                return self._files_by_path[keys[start:]]
        # Their folders disagree, so only a name that no other case has will do.
        if self._n_cases_by_name[keys[-1]] == 1:
            return self._files_by_ending.get(keys[-1:], [])
        return []


def _series_folders(
    root: Path, dicom: Mapping[Path, PathKeys], cases: Sequence[PathKeys]
) -> dict[PathKeys, list[Path]]:
    """Returns the folders of DICOM of each case that has any. `dicom` has the keys of every DICOM file's path."""
    holding_dicom = set()
    for folder in {path.parent.relative_to(root) for path in dicom}:
        holding_dicom.update([folder, *folder.parents])
    holding_dicom.discard(Path())
    folders = case_folders({root / folder: _path_keys(folder.as_posix()) for folder in sorted(holding_dicom)}, cases)
    n_files = Counter(keys[-1] for keys in dicom.values())
    n_cases_with_a_file = sum(n_files[case[-1]] == 1 for case in cases)
    return folders if len(folders) >= n_cases_with_a_file else _apart_from_case_files(folders, dicom, cases)


def _apart_from_case_files(
    folders: Mapping[PathKeys, list[Path]], dicom: Mapping[Path, PathKeys], cases: Sequence[PathKeys]
) -> dict[PathKeys, list[Path]]:
    """Leaves out the folders that hold a case's file, such as that of patient 7 where an image is numbered 7 too."""
    names = {case[-1] for case in cases}
    holding_a_case = {parent for path, keys in dicom.items() if keys[-1] in names for parent in path.parents}
    return {case: paths for case, paths in folders.items() if holding_a_case.isdisjoint(paths)}


def _path_keys(path: str) -> PathKeys:
    *folders, name = path.replace("\\", "/").split("/")
    stem, dot, extension = name.rpartition(".")
    if f"{dot}{extension.lower()}" in readable_suffixes():
        name = stem
    return (*(id_key(folder, "lenient") for folder in folders), id_key(name, "basename"))
