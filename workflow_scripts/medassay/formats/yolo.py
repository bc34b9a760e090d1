"""Reads YOLO's text files: one for each image, with one line for each object.

A line has the number of the class, counted from 0, and then a box or a polygon in fractions of the image's width and
height. A box is its centre and its sides, and a polygon is the x and y of each corner. A prediction may end in a score.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from medassay.errors import InputError, Problem
from medassay.formats.folders import files_under, format_of, is_bitmap_or_tiff
from medassay.formats.text import read_text, recording_encodings, refuse_file
from medassay.formats.values import parse_number, tidy, word_key
from medassay.grouping import grouped
from medassay.phrases import count, listing, quoted

CLASS_FILE = "classes.txt"  # as LabelImg and Label Studio write it
_EDGE_TOLERANCE = 0.01  # as in Ultralytics, a coordinate may lie this far outside the image
_N_BOX_VALUES = 4
_IMAGES_TRIED, _MOST_LABELS_OF_A_MASK = 5, 8  # to tell masks from photographs
_ANY_SEPARATOR = re.compile(r"[\s;,]+")
_FORM = (
    "Write each line as `class x_centre y_centre width height`, or as `class x1 y1 x2 y2 x3 y3 ...` for a polygon, "
    "with spaces between the values. A prediction may end in its score."
)
_Fault = tuple[str, str, str]  # a cause, a remedy and a code
_NOT_NUMBERS = ("a line is not a class followed by four or more numbers", _FORM, "INVALID_VALUE")
_NOT_A_CLASS = (
    "a line does not start with the number of a class",
    f"The classes are whole numbers from 0, and `classes` gives their names. {_FORM}",
    "INVALID_VALUE",
)
_NOT_FRACTIONS = (
    "coordinates lie outside the range 0 to 1, but YOLO's are fractions of the image's width and height",
    "If they are pixels, divide them by the size of the image, or give them as a table whose columns say what they "
    "are. Clip boxes to the image, and leave out keypoints and track ids.",
    "OUT_OF_RANGE",
)
_NEGATIVE_SIDE = ("a box has a negative side", _FORM, "OUT_OF_RANGE")


@dataclass(frozen=True)
class YoloObject:
    """One line of a file.

    Attributes:
        line: Its number in the file, from 1.
        coordinates: The four values of a box, or the x and y of each corner of a polygon.
    """

    path: Path
    line: int
    class_number: int
    coordinates: list[float]
    score: float | None

    @property
    def is_polygon(self) -> bool:
        return len(self.coordinates) > _N_BOX_VALUES

    @property
    def box(self) -> list[float]:
        """The centre and the sides of the box, or of the box around the polygon."""
        if not self.is_polygon:
            return self.coordinates
        xs, ys = self.coordinates[::2], self.coordinates[1::2]
        return [(min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys)]


def text_files(folder: Path) -> list[Path]:
    """Returns the .txt files at any depth of a folder, apart from its lists of classes."""
    return [path for path in files_under(folder) if _is_text(path)]


def subfolders_with_text(folder: Path) -> list[Path]:
    """Returns the folders at any depth below this one that hold one of its `text_files`."""
    return sorted({path.parent for path in text_files(folder)} - {folder})


def is_yolo_folder(folder: Path, *, may_hold_tables: bool = True) -> bool:
    """Returns whether a path is a folder of YOLO files, and not of masks, heat maps or tables.

    The images may be there too, beside their files or beside a folder `labels`, as Ultralytics saves a run.

    Args:
        may_hold_tables: Whether a .txt file could be a table instead, so that only its content tells.
    """
    try:
        files = list(files_under(folder))
    except OSError:  # it is a file, or its reader will say what is wrong with it
        return False
    texts = [path for path in files if _is_text(path)]
    images = [path for path in files if not _is_text(path) and format_of(path)]
    if not texts or not all(map(is_bitmap_or_tiff, images)):
        return False
    if images:
        stems = {path.stem for path in images}
        texts = [path for path in texts if path.stem in stems or "labels" in path.relative_to(folder).parts]
    elif not may_hold_tables and all(path.suffix.lower() in (".txt", ".cache") for path in files):
        return True
    if any(_is_object(_first_line(path)) for path in texts):
        return not _are_masks(images)
    return bool(texts) and not images and not any(map(_first_line, texts))


def _are_masks(images: Sequence[Path]) -> bool:
    """Whether the images beside the labels are the masks that these were made from, and so the better record."""
    if not images:
        return False
    from medassay.formats.label_maps import labels_in, read_label_map

    try:
        n_labels = [len(labels_in(read_label_map(path).voxels)) for path in images[:_IMAGES_TRIED]]
    except InputError:
        return False
    return 0 < max(n_labels) <= _MOST_LABELS_OF_A_MASK


def is_label_file(path: Path) -> bool:
    """Returns whether a .txt file is empty or starts with an object, unlike a README or a list of images."""
    line = _first_line(path)
    return not line or _is_object(line)


def unread_beside_labels(folder: Path) -> list[Path]:
    """Returns the files of a YOLO folder that are none of its labels, their images, classes or Ultralytics' cache."""

    def belongs(path: Path) -> bool:
        if _is_text(path):
            return is_label_file(path)
        return path.name.lower() == CLASS_FILE or path.suffix == ".cache" or is_bitmap_or_tiff(path)

    return [path for path in files_under(folder) if not belongs(path)]


def read_objects(folder: Path, paths: Iterable[Path]) -> list[YoloObject]:
    """Reads some of a folder's files. All lines with the same fault are refused in one message."""
    objects = []
    faults = []
    for path in paths:
        for number, line in _filled_lines(folder, path):
            values = [_number(word) for word in line.split()]
            n_coordinates = (len(values) - 1) // 2 * 2  # they come in pairs, so a value that is left over is the score
            coordinates = values[1 : 1 + n_coordinates]
            if fault := _fault_of(values, coordinates):
                faults.append((fault, (path, number)))
                continue
            score = values[-1] if len(values) > 1 + n_coordinates else None
            objects.append(YoloObject(path, number, int(values[0]), coordinates, score))
    problems = [_problem(folder, *fault, places) for fault, places in grouped(faults).items()]
    if problems:
        raise InputError(*problems)
    return objects


def refuse_objects(folder: Path, cause: str, remedy: str, objects: Iterable[YoloObject], *, code: str) -> InputError:
    """Returns the error to raise for some lines of a folder's files."""
    return InputError(_problem(folder, cause, remedy, code, [(found.path, found.line) for found in objects]))


def class_files(folder: Path) -> list[Path]:
    """Returns the lists of classes at any depth of a folder. A folder `labels` may have one beside it instead."""
    files = [path for path in files_under(folder) if path.name.lower() == CLASS_FILE]
    if not files and folder.name == "labels" and (folder.parent / CLASS_FILE).is_file():
        return [folder.parent / CLASS_FILE]
    return files


def read_class_names(path: Path) -> list[str]:
    """Returns the names of the classes 0, 1, 2 and so on, from a data.yaml or a text file with one on each line."""
    text = read_text(path)
    names = _names_in_yaml(text, path) if path.suffix.lower() in (".yaml", ".yml") else text.rstrip().split("\n")
    names = [tidy(name) for name in names]
    if not names or "" in names:
        cause = "a class has no name, so the numbers of the classes are unclear"
        raise refuse_file(path, cause, "List every class, without blank entries.", code="MISSING_VALUE")
    spellings_by_class = grouped((word_key(name), name) for name in names).values()
    if repeated := [spellings[0] for spellings in spellings_by_class if len(spellings) > 1]:
        cause = f"the class {quoted(repeated)} is listed twice"
        remedy = "Give each class its own name. To merge two classes, use `class_aliases`."
        raise refuse_file(path, cause, remedy, code="DUPLICATE_ID")
    return names


def _names_in_yaml(text: str, path: Path) -> list[str]:
    remedy = "List the classes under `names`, as in `names: [cyst, tumour]` or `names: {0: cyst, 1: tumour}`."
    try:
        content = yaml.load(text, Loader=yaml.BaseLoader)  # every value stays text, even a class named `no`
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"line {mark.line + 1}" if mark else ""
        raise refuse_file(path, "this is not valid YAML", remedy, where=where, code="DAMAGED_FILE") from None
    if not isinstance(content, dict) or "names" not in content:
        raise refuse_file(path, "the key `names` is missing", remedy, code="MISSING_KEY")
    if "kpt_shape" in content:
        cause = "the labels of this data set have keypoints, which would be mistaken for the corners of polygons"
        remedy = "Keep only the class, the box and any score on each line, and remove `kpt_shape`."
        raise refuse_file(path, cause, remedy, where="kpt_shape", code="UNSUPPORTED_FORMAT")
    names = content["names"]
    if isinstance(names, dict):
        names = [names.get(str(number)) for number in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        cause = "this does not give one name for each class from 0 on"
        raise refuse_file(path, cause, remedy, where="names", code="INVALID_VALUE")
    if "nc" in content and parse_number(str(content["nc"])) != len(names):
        cause = f"`nc` is {content['nc']}, but `names` lists {count(len(names), 'class', 'classes')}"
        raise refuse_file(path, cause, "Correct one of the two.", where="nc", code="CONFLICTING_KEYS")
    return names


def _is_text(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and path.name.lower() != CLASS_FILE


def _filled_lines(folder: Path, path: Path) -> list[tuple[int, str]]:
    """Returns each line that is neither blank nor a comment, with its number."""
    try:
        # No guess at the encoding can garble numbers, and a note on one would show the file's name, which is an id.
        with recording_encodings():
            lines = read_text(path).split("\n")
    except InputError as error:
        (problem,) = error.problems
        name = path.relative_to(folder).as_posix()
        raise InputError(Problem(str(folder), "", problem.cause, problem.remedy, name, code=problem.code)) from None
    return [(number, line) for number, line in enumerate(map(tidy, lines), 1) if line and not line.startswith("#")]


def _first_line(path: Path) -> str:
    try:
        lines = _filled_lines(path.parent, path)
    except InputError:
        return "unreadable"
    return lines[0][1] if lines else ""


def _is_object(line: str) -> bool:
    """A table starts with a header instead. The test is loose, so that the reader can say what is wrong with a line."""
    words = _ANY_SEPARATOR.split(line)
    return len(words) > _N_BOX_VALUES and not any(math.isnan(parse_number(word)) for word in words[-_N_BOX_VALUES:])


def _number(word: str) -> float:
    try:
        return float(word)  # this is many times quicker, and a folder may hold millions of numbers
    except ValueError:
        return parse_number(word)


def _fault_of(values: list[float], coordinates: list[float]) -> _Fault | None:
    if len(coordinates) < _N_BOX_VALUES or not all(map(math.isfinite, values[1:])):
        return _NOT_NUMBERS
    if not values[0].is_integer() or values[0] < 0:
        return _NOT_A_CLASS
    if min(coordinates) < -_EDGE_TOLERANCE or max(coordinates) > 1 + _EDGE_TOLERANCE:
        return _NOT_FRACTIONS
    if len(coordinates) == _N_BOX_VALUES and min(coordinates[2:]) < 0:
        return _NEGATIVE_SIDE
    return None


def _problem(folder: Path, cause: str, remedy: str, code: str, places: list[tuple[Path, int]]) -> Problem:
    """The files are named for their cases, so the places go where a report can leave them out."""
    where = f"{count(len(places), 'line')} in {count(len({path for path, _ in places}), 'file')}"
    examples = listing(f"{path.relative_to(folder).as_posix()} line {line}" for path, line in places)
    return Problem(str(folder), where, cause, remedy, examples, code=code)
