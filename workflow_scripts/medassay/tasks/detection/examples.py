"""The largest missed lesions and the strongest false positives, drawn where there is something to draw them on."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from medassay.cohort.images import ImageFinder, read_image
from medassay.errors import InputError
from medassay.evaluation.averages import cells
from medassay.evaluation.task import Evaluation
from medassay.formats.folders import format_of
from medassay.formats.volume import Array
from medassay.masks.views import View, contour_image, image_behind
from medassay.notes import Note
from medassay.stats.arrays import Floats, Ints
from medassay.tasks.detection.image_sizes import FRACTIONS
from medassay.tasks.detection.mask_case import read_case
from medassay.tasks.detection.matches import Matched
from medassay.tasks.detection.matching import OVER_THE_LIMIT

_MOST_SHOWN = 8
_CONTEXT = 4  # the side of the drawn crop, as a multiple of the finding's
_SIDE_OF_A_POINT = 0.02  # of the box around a point that has no size, as a share of the image's longer side

Example = dict[str, Any]


class _Drawing(NamedTuple):
    png: str = ""  # empty where nothing could be drawn
    why_no_image: str = ""  # why the case's image is not behind it, where the user could change that


def examples(run: Evaluation, split: str) -> tuple[dict[str, list[Example]], list[Note]]:
    """Chooses and draws one split's errors at the operating point.

    Returns:
        The examples under the keys `missed` and `false`, and a warning for each whose image could not be used.
    """
    threshold = run.about["cut"]
    lesions = Matched.lesions_of(run.scored[split])
    marks = Matched.marks_of(run.scored[split])
    marks = marks.only((marks.values >= threshold) & (marks.outcomes() != OVER_THE_LIMIT))
    gallery = _Gallery(run, lesions, marks)

    missed = lesions.only(lesions.ratings() < threshold)
    largest_first = np.argsort(-np.nan_to_num(missed.diameter), kind="stable")
    false_marks = marks.false_marks()
    strongest_first = np.lexsort((-np.nan_to_num(false_marks.diameter), -false_marks.values))
    shown = {
        "missed": gallery.describe(missed, missed.ratings(), largest_first[:_MOST_SHOWN]),
        "false": gallery.describe(false_marks, false_marks.values, strongest_first[:_MOST_SHOWN]),
    }
    return shown, gallery.warnings


class _Gallery:
    """Draws a finding among the `lesions` and `marks` of its case and class, and gathers the warnings."""

    def __init__(self, run: Evaluation, lesions: Matched, marks: Matched) -> None:
        self._run = run
        self._lesions = lesions
        self._marks = marks
        self._images = ImageFinder(Path(run.settings.images), run.cohort.case_ids) if run.settings.images else None
        self.warnings: list[Note] = []

    def describe(self, findings: Matched, scores: Floats, positions: Ints) -> list[Example]:
        """Returns an example for each of the `findings` at these `positions`, in their order."""
        run = self._run
        described = []
        for position in positions.tolist():
            finding = findings.only(np.arange(len(findings)) == position)
            has_score = run.about["scored"] and np.isfinite(scores[position])
            described.append(
                {
                    "case": self._case_id(finding),
                    "class": run.about["classes"][int(finding.classes[0])],
                    "row": int(finding.rows[0]),
                    "size": cells(finding.diameter)[0],
                    "score": float(scores[position]) if has_score else None,
                    "image": self._draw(finding),
                }
            )
        return described

    def _case_id(self, finding: Matched) -> str:
        return self._run.cohort.case_ids[int(finding.cases[0])]

    def _draw(self, finding: Matched) -> str:
        drawing = self._draw_masks(finding) if self._run.about["files"] else self._draw_boxes(finding)
        if drawing.why_no_image:
            template = "An example of a missed lesion or a false positive is shown without its image: {reason}."
            self.warnings.append(Note("EXAMPLE_WITHOUT_IMAGE", template, reason=drawing.why_no_image))
        return drawing.png

    def _draw_boxes(self, finding: Matched) -> _Drawing:
        # Only 2D coordinates are surely in pixels. In 3D they may as well be in millimetres.
        is_2d = np.isnan(finding.centre[0]).tolist() == [False, False, True]
        if self._images is None or not is_2d:
            return _Drawing()
        if self._run.about["size_unit"] == FRACTIONS:
            return _Drawing(why_no_image="the size of at least one image is unknown")
        paths = self._images.readable(self._case_id(finding))
        if len(paths) != 1 or format_of(paths[0]) in ("nifti", "itk"):
            return _Drawing(why_no_image="`images` does not have exactly one 2D image file for the case")
        try:
            image = read_image(paths[0])
        except InputError as error:
            return _Drawing(why_no_image=error.problems[0].cause)

        lesions = self._lesions.only(self._lesions.cases == finding.cases[0])
        marks = self._marks.only(self._marks.cases == finding.cases[0])
        centres = np.concatenate([lesions.centre, marks.centre])[:, :2]
        height, width = image.shape[:2]
        if image.ndim != 3 or (centres > (width, height)).any():
            return _Drawing(why_no_image="the coordinates do not fit within the image, which may have been resized")

        def mask_of(boxes: Matched) -> Array:
            boxes = boxes.only(boxes.classes == finding.classes[0])
            y_then_x = [1, 0]
            return _filled_boxes(boxes.centre[:, y_then_x], boxes.size[:, y_then_x], (height, width))

        around = mask_of(finding)
        png = contour_image(mask_of(lesions), mask_of(marks), image, (1, 1), around=around, context=_CONTEXT)
        return _Drawing(png)

    def _draw_masks(self, finding: Matched) -> _Drawing:
        about = self._run.about
        case = read_case(about["files"][str(finding.cases[0])], about["options"])
        grid = case.reference
        n_axes = len(grid.shape)
        image, why_no_image = image_behind(grid, self._images, self._case_id(finding))
        view = View(grid, grid.spacing or [1.0] * n_axes)
        index = view.slice_through(finding.centre[0, :n_axes].astype(int))

        lesions, marks = case.regions(int(finding.classes[0]))
        box = _filled_boxes(finding.centre[:, :n_axes], finding.size[:, :n_axes], grid.shape)
        reference = view.slices(lesions.numbers)[index] != 0
        predicted = view.slices(marks.numbers)[index] != 0
        around = view.slices(box)[index] != 0
        background = reference if image is None else view.slices(image.voxels)[index]
        png = contour_image(reference, predicted, background, view.pixel, around=around, context=_CONTEXT)
        return _Drawing(png, "" if why_no_image is None else str(why_no_image))


def _filled_boxes(centres: Array, sizes: Array, shape: tuple[int, ...]) -> Array:
    """Returns a mask of that `shape` that is true inside the boxes."""
    sizes = np.nan_to_num(sizes, nan=_SIDE_OF_A_POINT * max(shape))
    starts = np.floor(centres - sizes / 2).clip(0).astype(int)
    stops = np.ceil(centres + sizes / 2).clip(0).astype(int)
    mask = np.zeros(shape, dtype=bool)
    for start, stop in zip(starts, stops, strict=True):
        mask[tuple(map(slice, start, stop))] = True
    return mask
