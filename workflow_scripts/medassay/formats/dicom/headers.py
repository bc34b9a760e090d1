"""Reads the headers of images, and sorts a folder's images into series."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from medassay.formats.dicom.files import read_kind
from medassay.formats.dicom.parsing import open_dicom, text_of
from medassay.formats.dicom.planes import Frame, Plane, pixel_spacing_of, plane_of, read_frames


@dataclass(frozen=True)
class ImageHeader:
    """What it takes to place an image's frames in a series.

    Attributes:
        size: Its numbers of columns and of rows.
        planes: Where each frame lies. It is empty unless every frame has a position.
        pixel_spacing: The distances between rows and between columns in the patient, if given.
        detector_spacing: The same distances on a radiograph's detector, if given.
        rescales: The slope and the intercept of each frame.
        is_localizer: Whether it is a scout view, on which the scan was planned.
    """

    path: Path
    series_uid: str
    frame_of_reference: str
    size: tuple[int, int]
    n_frames: int
    is_colour: bool
    planes: tuple[Plane, ...]
    pixel_spacing: tuple[float, float] | None
    detector_spacing: tuple[float, float] | None
    rescales: tuple[tuple[float, float], ...]
    is_localizer: bool


def read_image_header(path: Path) -> ImageHeader | None:
    """Returns None if the file is not an image."""
    with open_dicom(path) as file:
        if read_kind(file) != "image":
            return None
        planes, rescales = [], []
        for frame in read_frames(file):
            plane = None if _is_radiograph(frame) else plane_of(frame, path)
            if plane is not None:
                planes.append(plane)
            rescales.append(_rescale_of(frame))
        header = file.dataset
        n_frames = int(header.get("NumberOfFrames") or 1)
        return ImageHeader(
            path=path,
            series_uid=text_of(header, "SeriesInstanceUID"),
            frame_of_reference=text_of(header, "FrameOfReferenceUID"),
            size=(int(header.Columns), int(header.Rows)),
            n_frames=n_frames,
            is_colour=text_of(header, "PhotometricInterpretation").startswith(("RGB", "YBR", "PALETTE")),
            planes=tuple(planes) if len(planes) == n_frames else (),
            pixel_spacing=pixel_spacing_of(header, "PixelSpacing"),
            detector_spacing=pixel_spacing_of(header, "ImagerPixelSpacing"),
            rescales=tuple(rescales),
            is_localizer="LOCALIZER" in text_of(header, "ImageType"),
        )


def series_among(paths: Sequence[Path]) -> dict[str, list[ImageHeader]]:
    """Returns the series that structures can be drawn on, by their UIDs.

    Files that are not images are left out, and so are series of scout views or screenshots.
    """
    series: dict[str, list[ImageHeader]] = {}
    for header in filter(None, map(read_image_header, paths)):
        series.setdefault(header.series_uid, []).append(header)
    return {
        uid: headers
        for uid, headers in series.items()
        if any(header.planes and not header.is_localizer for header in headers)
    }


def _is_radiograph(frame: Frame) -> bool:
    """A projection has no position in the patient, although some devices fill those elements in."""
    return frame.own_groups is None and text_of(frame.header, "Modality") in ("CR", "DX", "MG")


def _rescale_of(frame: Frame) -> tuple[float, float]:
    transformation = frame.group("PixelValueTransformationSequence")
    return float(transformation.get("RescaleSlope") or 1), float(transformation.get("RescaleIntercept") or 0)
