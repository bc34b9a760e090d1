"""The config's `classes`, which may name a file, and the names that YOLO's class numbers stand for."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from medassay.cohort.marks import MarkFile
from medassay.evaluation.class_names import ClassNames
from medassay.formats.tables import Column
from medassay.formats.text import refuse_file
from medassay.formats.values import word_key
from medassay.formats.yolo import class_files, read_class_names
from medassay.notes import Note
from medassay.phrases import listing, quoted
from medassay.settings import Assessment
from medassay.tasks.detection.options import DetectionOptions


def class_names_of(settings: Assessment) -> ClassNames:
    """Returns the reader of class names. It needs no `classes`, and other tasks allow only a list there."""
    return ClassNames(settings.with_options(classes=None))


def stated_classes(settings: Assessment) -> list[str]:
    """Returns the classes that the config lists, or that the file which it names does. There may be none."""
    stated = DetectionOptions.of(settings).classes
    if isinstance(stated, str):
        return read_class_names(Path(stated))
    return stated or []


def assessed_in_order(names: Sequence[str], settings: Assessment) -> list[str]:
    """Returns a data set's classes under their aliases, each once, and without those that are left out."""
    class_names = class_names_of(settings)
    by_key = {word_key(assessed): assessed for name in names for assessed in class_names.found_in([name])}
    return list(by_key.values())


def listed_in(folder: str, *, may_be_beside: bool) -> list[str]:
    """Returns the classes in a YOLO folder's own classes.txt, or none if it has no such file.

    Args:
        may_be_beside: Whether a list beside the folder counts too.
    """
    files = [file for file in class_files(Path(folder)) if may_be_beside or file.is_relative_to(folder)]
    lists = [read_class_names(file) for file in files]
    if any(not _are_alike(names, lists[0]) for names in lists):
        cause = "the files named classes.txt in this folder do not list the same classes in the same order"
        remedy = "Number the classes alike everywhere, or name the subfolder that holds only the files to be read."
        raise refuse_file(folder, cause, remedy, code="CONFLICTING_VALUES")
    return lists[0] if lists else []


def reference_numbering(settings: Assessment) -> list[str]:
    """Returns the names of the classes 0, 1, 2 and so on, as the config or a YOLO reference gives them, if at all."""
    stated = stated_classes(settings)
    if not DetectionOptions.of(settings).reference_is_yolo:
        return stated
    listed = listed_in(str(settings.reference), may_be_beside=True)
    if stated and listed and not _are_alike(stated, listed):
        cause = f"its classes.txt lists {quoted(listed, most=20)}, but `classes` gives {quoted(stated, most=20)}"
        remedy = "Correct the list that is wrong, or remove it. To rename a class, use `class_aliases`."
        raise refuse_file(str(settings.reference), cause, remedy, code="CONFLICTING_VALUES")
    return stated or listed


def describe_numbering(folder: str, names: Sequence[str]) -> list[Note]:
    """Returns a note that lets the reader check which class each of a YOLO folder's numbers was taken for."""
    if not names:
        return []
    pairs = listing((f"{number} = {name}" for number, name in enumerate(names)), most=20)
    return [Note("YOLO_CLASSES", "{folder}: the classes were read as {pairs}.", folder=Path(folder).name, pairs=pairs)]


def name_yolo_predictions(file: MarkFile, classes: Sequence[str], settings: Assessment) -> MarkFile:
    """Refuses YOLO predictions whose class numbers nothing names, unless there is only one thing that they can mean.

    The order of a reference's categories is no guide, since exports add, drop and sort them.

    Args:
        classes: The reference's classes.
    """
    numbers = _unexplained_numbers(file, classes, settings)
    if numbers and len(classes) == 1 and _labels_in(file) == ["0"]:
        return _relabelled(file, {"0": classes[0]})
    if not numbers or all(name.isdigit() for name in classes):
        return file
    cause = f"nothing says which of the classes {quoted(classes, most=20)} the numbers {quoted(numbers)} stand for"
    remedy = "Set `classes` to the data.yaml that the model was trained with, or list the classes in that order."
    raise file.table.refuse(cause, remedy, code="UNKNOWN_CLASS")


def name_numbered_marks(
    file: MarkFile, numbering: Sequence[str], classes: Sequence[str], settings: Assessment
) -> tuple[MarkFile, list[Note]]:
    """Names the class numbers of a table or of COCO results, where the reference is a YOLO folder.

    YOLO counts from 0, but COCO results often count from 1. The numbers that occur must show which is meant.

    Args:
        numbering: The names of the reference's classes 0, 1, 2 and so on, if it has any.
        classes: The reference's assessed classes.
    """
    if file.names and file.names.classes:
        return file, []
    labels = _labels_in(file)
    aliases = set(map(word_key, DetectionOptions.of(settings).class_aliases))
    if not labels or not all(label.isdigit() for label in labels) or (numbering and aliases.issuperset(labels)):
        return file, []
    numbers = {int(label) for label in labels}
    if not numbering:
        assert file.label_column
        is_coco = file.names is not None or word_key(file.label_column.name) == "category_id"
        if not is_coco or 0 in numbers:
            return file, []
        if len(classes) == len(labels) == 1:
            return _relabelled(file, {labels[0]: classes[0]}), []
    fitting = [first for first in (0, 1) if numbers <= set(range(first, first + len(numbering)))]
    if len(fitting) != 1:
        cause = f"it is unclear which classes of the YOLO reference the numbers {quoted(labels, most=20)} stand for"
        remedy = "YOLO counts classes from 0, but other formats often count from 1. "
        if numbering:
            remedy += f"Map each number to its class, as in `class_aliases: {{{labels[0]}: {numbering[0]}}}`."
        else:
            remedy += "Set `classes` to the data.yaml of the data set, or list the classes in its order."
        raise file.table.refuse(cause, remedy, column=file.label_column, code="UNKNOWN_CLASS")
    (first,) = fitting
    names = {label: numbering[int(label) - first] for label in labels}
    pairs = listing((f"{label} = {name}" for label, name in names.items()), most=20)
    template = "{file}: the classes were read as {pairs}, since only counting from {first} fits its numbers."
    return _relabelled(file, names), [
        Note("CLASS_NUMBERS_NAMED", template, file=file.table.file_name, pairs=pairs, first=first)
    ]


def _unexplained_numbers(file: MarkFile, classes: Sequence[str], settings: Assessment) -> list[str]:
    """Returns the numbers in a YOLO folder without a list of classes that the config neither maps nor leaves out."""
    assert file.yolo
    if file.yolo.class_names or not classes:
        return []
    class_names = class_names_of(settings)
    return [label for label in _labels_in(file) if class_names.found_in([label]) == [label] and label not in classes]


def _labels_in(file: MarkFile) -> list[str]:
    """Returns the different labels in a file, with numbers in rising order."""
    cells = file.label_column.cells if file.label_column else []
    return sorted({word_key(cell) for cell in set(cells) if cell.strip()}, key=lambda label: (len(label), label))


def _relabelled(file: MarkFile, names: dict[str, str]) -> MarkFile:
    assert file.label_column
    labels = [names.get(word_key(cell), cell) for cell in file.label_column.cells]
    return replace(file, label_column=Column(file.label_column.name, labels))


def _are_alike(names: Sequence[str], others: Sequence[str]) -> bool:
    return list(map(word_key, names)) == list(map(word_key, others))
