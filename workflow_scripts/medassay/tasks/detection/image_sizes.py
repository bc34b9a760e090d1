"""Brings YOLO's fractions of the image and other files' pixels into one unit, from the size of each case's image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from medassay.cohort.coco import Names
from medassay.cohort.cohort import CaseRows
from medassay.cohort.ids import id_key
from medassay.errors import InputError, Problem
from medassay.evaluation.task import Request
from medassay.formats import outlines
from medassay.formats.folders import is_bitmap_or_tiff
from medassay.formats.values import parse_number
from medassay.notes import Note
from medassay.phrases import count, quoted, series
from medassay.settings import Assessment, refuse_setting
from medassay.stats.arrays import Bools, Floats
from medassay.tasks.detection.mark_checks import are_fractions
from medassay.tasks.detection.marks import Marks
from medassay.tasks.detection.options import DetectionOptions
from medassay.tasks.detection.protocols import Rule

FRACTIONS = "image sides"  # the unit of a lesion's size where the sizes of the images are unknown
_SIZE_COLUMNS = (("image_width", "image_height"), ("img_width", "img_height"), ("width", "height"), ("columns", "rows"))
_LONGEST_SIDE = 1_000_000
_OVERHANG = 0.01  # how far outside its image the centre of a box may lie, as a share of the side
_EXIF_ORIENTATION = 274
_QUARTER_TURNS = (5, 6, 7, 8)
_GIVE_SIZES = (
    "Add the columns `width` and `height`, in pixels, to the cases table, or set `images`. If all images have the "
    "same size, you can set `image_size` instead."
)
_IN_FRACTIONS = Note(
    "YOLO_IN_FRACTIONS",
    "The size of at least one image is unknown, so coordinates and lesion sizes stay fractions of the image's width "
    "and height. The overlap of two boxes does not depend on this.",
)


@dataclass(frozen=True)
class Findings:
    """The three kinds of things that are compared, in one unit.

    Attributes:
        size_unit: That unit, or "" where the files do not say what it is.
    """

    lesions: Marks
    regions: Marks
    marks: Marks
    size_unit: str
    notes: tuple[Note, ...] = ()


def recorded_sizes(cases: CaseRows, coco: Names | None, settings: Assessment) -> dict[str, list[list[float] | None]]:
    """Returns each case's width and height or None, by the words for where they are recorded.

    Only YOLO files need the sizes, so a cell that holds none is not refused here.
    """
    recorded: dict[str, list[list[float] | None]] = {}
    if coco and coco.sizes:
        by_key = {id_key(coco.cases[image], settings.ids): size[::-1] for image, size in coco.sizes.items()}
        recorded["the COCO reference"] = [_checked(by_key.get(key, ())) for key in cases.ids.keys]
    for names in _SIZE_COLUMNS:
        try:
            widths, heights = map(cases.table.find, names)
        except InputError:  # two columns have one of these names
            continue
        if widths is not None and heights is not None:
            pairs = zip(widths.cells_at(cases.rows), heights.cells_at(cases.rows), strict=True)
            recorded["the cases table"] = [_checked([parse_number(cell) for cell in pair]) for pair in pairs]
            break
    return recorded


def in_one_unit(findings: Findings, request: Request, rule: Rule, *, marks_are_yolo: bool) -> Findings:
    """Turns fractions into pixels if every image's size is known. Otherwise only boxes in fractions can be compared."""
    options = DetectionOptions.of(request.settings)
    if not (options.reference_is_yolo or marks_are_yolo):
        return findings
    lesions, regions, marks = findings.lesions, findings.regions, findings.marks
    reference_in_fractions = options.reference_is_yolo or (are_fractions(lesions) and are_fractions(regions))
    marks_in_fractions = marks_are_yolo or are_fractions(marks)

    sizes, sources = _sizes_of(request)
    is_unknown = np.isnan(sizes[:, 0])
    if is_unknown.any():
        if not (reference_in_fractions and marks_in_fractions):
            raise _refuse_unknown_sizes(request, is_unknown, "to compare YOLO's fractions of the image with pixels")
        if rule.kind not in ("iou", "iobb"):
            needed_for = "to draw YOLO's polygons" if rule.kind == "mask_iou" else "to measure distances"
            raise _refuse_unknown_sizes(request, is_unknown, needed_for)
        if options.size_bins:
            raise _refuse_unknown_sizes(request, is_unknown, "to sort the lesions into `size_bins`")
        return replace(findings, size_unit=FRACTIONS, notes=(_IN_FRACTIONS,))

    if reference_in_fractions:
        lesions, regions = in_pixels(lesions, sizes), in_pixels(regions, sizes)
        _refuse_lesions_without_pixels(lesions, request)
    else:
        _refuse_outside_image(lesions, sizes, str(request.settings.reference), request, sources)
    if marks_in_fractions:
        marks = in_pixels(marks, sizes)
    else:
        _refuse_outside_image(marks, sizes, request.model.prediction_paths()[0], request, sources)
    template = "YOLO's fractions of the image were converted to pixels with the image sizes from {sources}."
    return Findings(lesions, regions, marks, "pixels", (Note("YOLO_IN_PIXELS", template, sources=sources),))


def in_pixels(marks: Marks, sizes: Floats) -> Marks:
    """Scales `marks` from fractions of the image to pixels, and draws their polygons as masks.

    Args:
        sizes: The width and the height of each case's image, with a row for each case of the cohort.
    """
    if not len(marks):
        return marks
    scale = sizes[marks.cases]
    keys = marks.keys.copy()
    for row, key in enumerate(marks.keys):
        if isinstance(key, dict) and "polygon" in key:
            corners = np.reshape(key["polygon"], (-1, 2)) * scale[row]
            width, height = scale[row].astype(int).tolist()
            keys[row] = outlines.to_outline([corners.ravel().tolist()], [height, width])
    size = marks.size * scale
    return replace(
        marks, centre=marks.centre * scale, start=marks.start * scale, size=size, diameter=size.max(axis=1), keys=keys
    )


def _checked(size: Sequence[float]) -> list[float] | None:
    is_valid = len(size) == 2 and all(1 < side < _LONGEST_SIDE and side == math.floor(side) for side in size)
    return list(size) if is_valid else None


def _sizes_of(request: Request) -> tuple[Floats, str]:
    """Returns each case's width and height, which are NaN where unknown, and the words for where they came from."""
    settings, case_ids = request.settings, request.cohort.case_ids
    sizes = np.full((len(case_ids), 2), np.nan)
    sources = []

    def fill_gaps(source: str, offered: Sequence[Sequence[float] | None]) -> None:
        gaps = [case for case in np.flatnonzero(np.isnan(sizes[:, 0])).tolist() if offered[case]]
        if gaps:
            sizes[gaps] = [offered[case] for case in gaps]
            sources.append(source)

    for source, recorded in request.cohort.reference["image_sizes"].items():
        fill_gaps(source, recorded)
    if stated := DetectionOptions.of(settings).image_size:
        size = stated if isinstance(stated, list) else [stated, stated]
        if n_other := int((~np.isnan(sizes[:, 0]) & (sizes != size).any(axis=1)).sum()):
            cause = f"{count(n_other, 'image has', 'images have')} another size in {series(sources)}"
            remedy = "Remove it. It is the size of the images themselves, and not that of the model's input."
            raise refuse_setting(settings, "image_size", cause, remedy, code="CONFLICTING_KEYS")
        fill_gaps("`image_size`", [size] * len(case_ids))
    if settings.images and np.isnan(sizes).any():
        fill_gaps("the image files", _sizes_of_files(Path(settings.images), case_ids))
    return sizes, series(sources)


def _sizes_of_files(folder: Path, case_ids: Sequence[str]) -> list[list[float] | None]:
    """Reads only the headers. Ultralytics turns a photograph upright, so its labels refer to the upright image."""
    from PIL import Image

    from medassay.cohort.images import ImageFinder

    finder = ImageFinder(folder, case_ids)

    def size_of(case_id: str) -> list[float] | None:
        paths = [path for path in finder.readable(case_id) if is_bitmap_or_tiff(path)]
        if len(paths) != 1:
            return None
        try:
            with Image.open(paths[0]) as image:
                # Pillow gives the size of a TIFF file upright already.
                is_turned = image.format != "TIFF" and image.getexif().get(_EXIF_ORIENTATION) in _QUARTER_TURNS
                return _checked(image.size[::-1] if is_turned else image.size)
        except (OSError, Image.DecompressionBombError):
            return None

    return list(map(size_of, case_ids))


def _refuse_unknown_sizes(request: Request, is_unknown: Bools, needed_for: str) -> InputError:
    cause = (
        f"the size of each image is needed {needed_for}, but it is unknown for {int(is_unknown.sum()):,} of "
        f"{count(len(is_unknown), 'case')}"
    )
    ids = quoted(request.cohort.case_ids[case] for case in np.flatnonzero(is_unknown))
    source = request.model.prediction_paths()[0]
    return InputError(Problem(source, "", cause, _GIVE_SIZES, ids, code="MISSING_VALUE"))


def _refuse_outside_image(marks: Marks, sizes: Floats, file: str, request: Request, sources: str) -> None:
    """A wrong size would shift and shrink every box of the other side."""
    if not len(marks):
        return
    is_outside = (marks.centre > sizes[marks.cases] * (1 + _OVERHANG)).any(axis=1)
    if is_outside.any():
        cause = f"{count(int(is_outside.sum()), 'row lies', 'rows lie')} outside the image, by its size from {sources}"
        remedy = "Give the size of the images to which these coordinates refer, with the width first."
        ids = quoted(request.cohort.case_ids[case] for case in marks.cases[is_outside])
        raise InputError(Problem(file, "", cause, remedy, ids, code="OUT_OF_RANGE"))


def _refuse_lesions_without_pixels(lesions: Marks, request: Request) -> None:
    empty = [row for row, key in enumerate(lesions.keys) if isinstance(key, dict) and not any(outlines.bounds(key))]
    if empty:
        cause = f"{count(len(empty), 'polygon covers', 'polygons cover')} no pixel, so no mark could match"
        remedy = "Correct or remove each such polygon, and check the sizes of the images."
        ids = quoted(f"{request.cohort.case_ids[lesions.cases[row]]} line {lesions.rows[row]}" for row in empty)
        raise InputError(Problem(str(request.settings.reference), "", cause, remedy, ids, code="OUT_OF_RANGE"))
