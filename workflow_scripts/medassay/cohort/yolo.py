"""Joins a folder of YOLO files to the cases, and gives its objects the form of a table of boxes."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from medassay.cohort.case_files import CaseFinder, refuse_files
from medassay.cohort.ids import Ids, file_stem, id_key
from medassay.cohort.marks import MarkFile, YoloFolder
from medassay.formats import yolo
from medassay.formats.tables import Column, Table
from medassay.formats.yolo import YoloObject
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.stats.arrays import Bools, Floats

_BOX_COLUMNS = ("cx", "cy", "w", "h")
_OVERHANG = 0.02  # a box that reaches further beyond the image than this share of its side was not merely rounded
_FEWEST_OVERHANGING = 3
_SUSPECT_SHARE = 0.1
_TELLING_SHARE = 0.25


def read_yolo_folder(
    path: str, known: Collection[str], id_mode: str, class_names: Sequence[str], *, as_masks: bool
) -> MarkFile:
    """Reads every file of labels or predictions in a folder. The coordinates stay fractions of the image.

    Args:
        known: The keys of every case that the study lists.
        id_mode: The config's `ids`.
        class_names: The names of the classes 0, 1, 2 and so on. Without any, a class is known by its number.
        as_masks: Whether the polygons are needed, and not only the boxes around them.
    """
    folder = Path(path)
    case_of_file, strays = _assign_files(folder, known, id_mode)
    objects = yolo.read_objects(folder, case_of_file)
    has_scores = _has_scores(folder, objects)
    _refuse_unnamed_classes(folder, objects, class_names)
    warnings = _check_order_of_values(folder, objects)
    if as_masks and (boxes := [found for found in objects if not found.is_polygon]):
        remedy = "Give polygons, or compare boxes with `match: {iou: 0.5}`."
        cause = "`mask_iou` needs polygons, but these lines hold boxes"
        raise yolo.refuse_objects(folder, cause, remedy, boxes, code="UNSUPPORTED_SHAPE")

    id_column = Column("case_id", [found.path.stem for found in objects])
    labels = [class_names[found.class_number] if class_names else str(found.class_number) for found in objects]
    label_column = Column("class", labels)
    all_boxes = [found.box for found in objects]
    columns = [Column(name, [repr(box[axis]) for box in all_boxes]) for axis, name in enumerate(_BOX_COLUMNS)]
    if has_scores:
        columns.append(Column("score", [repr(found.score) for found in objects]))
    lines = [found.line for found in objects]
    return MarkFile(
        Table(path, [id_column, label_column, *columns], lines, is_folder=True),
        id_column,
        Ids(id_column.cells, [case_of_file[found.path] for found in objects]),
        label_column,
        outlines=[{"polygon": found.coordinates} for found in objects] if as_masks else None,
        yolo=YoloFolder(folder, objects, set(case_of_file.values()), strays, list(class_names), warnings),
    )


def _assign_files(folder: Path, known: Collection[str], id_mode: str) -> tuple[dict[Path, str], list[Path]]:
    """Returns the key of each file's case, and those of the files whose case the study does not list."""
    finder = CaseFinder(known, id_mode)
    case_of_file = {}
    strays = []
    for path in yolo.text_files(folder):
        if case := finder.named(path.stem) or finder.named(file_stem(path.stem)):
            case_of_file[path] = case
        elif yolo.is_label_file(path):
            case_of_file[path] = id_key(path.stem, id_mode)
            strays.append(path)
    files_by_case = grouped((case, path) for path, case in case_of_file.items() if case in known)
    if repeats := [paths for paths in files_by_case.values() if len(paths) > 1]:
        cause = f"{count(len(repeats), 'case has', 'cases have')} more than one file"
        remedy = "Keep one file per image, or name the subfolder that holds only the files to be read."
        files = [path for paths in repeats for path in paths]
        raise refuse_files(str(folder), cause, remedy, files, code="AMBIGUOUS_FILE")
    return case_of_file, strays


def _has_scores(folder: Path, objects: Sequence[YoloObject]) -> bool:
    scored = [found for found in objects if found.score is not None]
    unscored = [found for found in objects if found.score is None]
    if scored and unscored:
        fewer, cause = scored, "these lines end in a score, but the others do not"
        if len(unscored) <= len(scored):
            fewer, cause = unscored, "these lines have no score, but the others do"
        remedy = (
            "Give every prediction a score, and no line of the reference standard. Ultralytics adds to the files of "
            "an earlier run, so save predictions into an empty folder."
        )
        raise yolo.refuse_objects(folder, cause, remedy, fewer, code="CONFLICTING_VALUES")
    return bool(scored)


def _refuse_unnamed_classes(folder: Path, objects: Sequence[YoloObject], class_names: Sequence[str]) -> None:
    if class_names and (unnamed := [found for found in objects if found.class_number >= len(class_names)]):
        numbers = quoted(str(found.class_number) for found in unnamed)
        cause = f"the class {numbers} has no name, because the list ends at {len(class_names) - 1}: {class_names[-1]}"
        remedy = "YOLO counts classes from 0. Give `classes` the whole list that these files were written with."
        raise yolo.refuse_objects(folder, cause, remedy, unnamed, code="UNKNOWN_CLASS")


def _check_order_of_values(folder: Path, objects: Sequence[YoloObject]) -> list[Note]:
    """Other tools write the same numbers in another order. Read as YOLO's, many boxes then reach beyond the image.

    Returns:
        A warning if many boxes do so. If another order would put them all inside the image, the folder is refused.
    """
    boxes = [found for found in objects if not found.is_polygon]
    values = np.array([found.coordinates for found in boxes]).reshape(-1, 4)
    is_overhanging = _overhangs(values)
    n_overhanging = int(is_overhanging.sum())
    if n_overhanging < max(_FEWEST_OVERHANGING, _SUSPECT_SHARE * len(boxes)):
        return []

    likely_order = ""
    if (values[:, 2:] > values[:, :2]).all():
        likely_order = "two corners, as in `class x1 y1 x2 y2`"
    elif boxes[0].score is not None:
        values_after_the_first = np.array([[*found.coordinates[1:], found.score] for found in boxes])
        if not _overhangs(values_after_the_first).any():
            likely_order = "the score first, as in `class score x y width height`"
    if likely_order and n_overhanging >= _TELLING_SHARE * len(boxes):
        cause = f"many boxes reach beyond the image, and the lines seem to give {likely_order}"
        remedy = "Write each line as `class x_centre y_centre width height`, with any score at the end."
        overhanging = [boxes[position] for position in np.flatnonzero(is_overhanging)]
        raise yolo.refuse_objects(folder, cause, remedy, overhanging, code="AMBIGUOUS_VALUE")
    template = (
        "In {folder}, {n_overhanging:,} of {boxes} reach beyond the image. Check that each line gives the centre of "
        "its box, and not a corner."
    )
    n_boxes = count(len(boxes), "box", "boxes")
    return [Note("YOLO_BOXES_OVERHANG", template, folder=folder.name, n_overhanging=n_overhanging, boxes=n_boxes)]


def _overhangs(boxes: Floats) -> Bools:
    """Returns whether each box, given by its centre and its sides, reaches beyond the image."""
    reach_from_the_middle = np.abs(boxes[:, :2] - 0.5) + boxes[:, 2:] / 2
    return np.asarray((reach_from_the_middle > 0.5 + _OVERHANG).any(axis=1))
