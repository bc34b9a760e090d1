"""Reads one file's rows as lesions, regions or marks, and checks them against what the rule for a hit needs."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from medassay.cohort.columns import find_role, known_names, missing_role
from medassay.cohort.ids import id_key
from medassay.cohort.marks import MarkFile
from medassay.errors import InputError
from medassay.formats.boxes import FORMS, Shapes, read_shapes
from medassay.formats.tables import Column, name_key
from medassay.formats.values import is_missing, parse_number, word_key
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment
from medassay.tasks.detection.classes import class_names_of
from medassay.tasks.detection.marks import ANY_CLASS, Marks
from medassay.tasks.detection.protocols import OVERLAPS, Protocol, Rule

NO_LESION = "0"  # as a lesion id: a normal case in the reference, and a false positive among the marks
_UNSIZED_NODULE_MM = 10.0  # the diameter that LUNA16 takes where its file gives a negative one
_MOST_CLASSES = 30  # a column with more different words is not taken for one of classes
_READER_COLUMNS = ("reader", "reader_id", "rad_id", "rater", "annotator", "modality")

Noun = Literal["lesion", "region", "mark"]


@dataclass(frozen=True)
class Entries:
    """The rows of a file that hold a lesion, a region or a mark.

    Attributes:
        rows: Their positions in the file's table.
        shapes: Their boxes or points, or None where the marks come matched.
        lesion_ids: Their lesion ids where the marks come matched, and otherwise empty.
        note: How the file was understood.
    """

    file: MarkFile
    rows: list[int]
    shapes: Shapes | None
    lesion_ids: list[str]
    note: Note

    @property
    def n_axes(self) -> int:
        """2 or 3, or 0 where there are no coordinates."""
        if self.shapes is None or not self.rows:
            return 0
        return int(self.shapes.start.shape[1])

    @property
    def case_keys(self) -> list[str]:
        return [self.file.ids.keys[row] for row in self.rows]

    def to_marks(
        self, positions: Mapping[str, int], classes: Sequence[int], values: Sequence[float] | None = None
    ) -> Marks:
        """Returns the entries as a table, in the file's order.

        Args:
            positions: Each case's position in the cohort, by its key.
            classes: Each entry's class, from `class_numbers`.
            values: Each entry's score or weight, if it has one.
        """
        cases = [positions[key] for key in self.case_keys]
        rows = [self.file.table.row_numbers[row] for row in self.rows]
        shapes = self.shapes
        if shapes is None:
            return Marks.of(cases, classes, values=values, rows=rows, keys=self.lesion_ids)
        centre = None
        start = shapes.start
        if shapes.kind == "point":
            centre = shapes.start
            start = np.full_like(shapes.start, np.nan)
        outlines = None
        if self.file.outlines is not None:
            outlines = [self.file.outlines[row] for row in self.rows]
        return Marks.of(
            cases, classes, centre=centre, start=start, size=shapes.size, values=values, rows=rows, keys=outlines
        )

    def class_numbers(self, settings: Assessment, classes: Sequence[str]) -> list[int]:
        """Returns each entry's position among the `classes`, under the aliases in `settings`."""
        file = self.file
        labels = file.labels(self.rows)

        def refuse(cause: str, remedy: str, names: Collection[str]) -> InputError:
            rows = [row for row, label in zip(self.rows, labels, strict=True) if label in names]
            return file.table.refuse(cause, remedy, rows=rows, column=file.label_column, code="UNKNOWN_CLASS")

        numbers = class_names_of(settings).numbers(labels, classes, refuse)
        return [numbers[label] for label in labels]

    def region_class_numbers(self, settings: Assessment, classes: Sequence[str]) -> list[int]:
        """Does the same for regions to ignore, which hold for every class unless both they and the study have some."""
        # Where the reference has no classes, a region's label only says why it is ignored.
        if not classes or self.file.label_column is None:
            return [ANY_CLASS] * len(self.rows)
        return self.class_numbers(settings, classes)

    def warnings(self, source_name: str | None = None) -> list[Note]:
        """Returns the signs that the file was misread. They call it `source_name`, or else by its file name."""
        table = self.file.table
        name = source_name or table.file_name
        warnings = []
        if columns := self._possible_class_columns():
            template = (
                "{file} was read without lesion classes. If the column {columns} contains them, set `columns.label`."
            )
            warnings.append(Note("CLASS_COLUMN_NOT_READ", template, file=name, columns=quoted(columns)))
        # The rows of several readers would be taken for more lesions, or more marks.
        for column in table.columns:
            if word_key(column.name) in _READER_COLUMNS and self._varies_within_a_case(column):
                template = (
                    "In {file}, a case has rows with more than one value in the column {column!r}. Each row was "
                    "counted as a separate finding, even if several describe the same lesion."
                )
                warnings.append(Note("SEVERAL_READERS_IN_FILE", template, file=name, column=column.name))
        return warnings

    def _possible_class_columns(self) -> list[str]:
        """Returns the unread columns that hold a few different words, if no column of classes was found."""
        if self.file.label_column:
            return []
        usual_names = known_names({}, "lesion") | set(map(name_key, _READER_COLUMNS))
        names = []
        for column in self.file.table.columns:
            if column is self.file.id_column or name_key(column.name) in usual_names:
                continue
            words = set(column.cells) - {""}
            if 1 < len(words) <= _MOST_CLASSES and all(math.isnan(parse_number(word)) for word in words):
                names.append(column.name)
        return names

    def _varies_within_a_case(self, column: Column) -> bool:
        case_keys = self.case_keys
        values = map(word_key, column.cells_at(self.rows))
        return len(set(zip(case_keys, values, strict=True))) > len(set(case_keys))


def read_entries(file: MarkFile, rows: Sequence[int], settings: Assessment, protocol: Protocol, noun: Noun) -> Entries:
    """Reads the rows' coordinates or lesion ids. Blank rows, and those of classes that are left out, are dropped.

    Args:
        file: The open file.
        rows: The positions of the rows to read.
        settings: The source of the column names and of the classes that are left out.
        protocol: Its rule says what a row must hold.
        noun: What the rows are.
    """
    assessed_rows = _rows_of_assessed_classes(file, rows, settings)
    shapes = None
    lesion_ids: dict[int, str] = {}
    if protocol.rule.kind == "lesion_id":
        column = find_role(file.table, "lesion", settings.columns)
        if column is None:
            raise missing_role(file.table, "lesion")
        lesion_ids = _read_lesion_ids(column, assessed_rows, noun)
        filled_rows = list(lesion_ids)
        reading = f"lesion ids from {column.name!r}"
    else:
        shapes = read_shapes(file.table, assessed_rows)
        if file.yolo:
            shapes = replace(shapes, reading="YOLO boxes")
        _check_shapes(file, shapes, protocol, noun)
        filled_rows = list(shapes.rows)
        reading = shapes.reading
        if file.outlines is not None:
            reading = "masks from YOLO polygons" if file.yolo else "masks"

    details = [reading]
    if not file.yolo:
        details.append(f"classes from {file.label_column.name!r}" if file.label_column else "no class column")
    elif noun == "mark":
        details.append("with scores" if file.table.find("score") else "without scores")
    if n_blank := len(assessed_rows) - len(filled_rows):
        details.append(f"{count(n_blank, 'row')} without a {noun}")
    if n_left_out := len(rows) - len(assessed_rows):
        details.append(f"{count(n_left_out, 'row')} of classes that are left out")
    note = Note(
        "MARK_FILE_READ",
        "{file}: {entries}; {details}.",
        file=file.table.file_name,
        entries=count(len(filled_rows), noun),
        details="; ".join(details),
    )
    return Entries(file, filled_rows, shapes, list(lesion_ids.values()), note)


def refuse_other_axes(entries: Entries, n_axes: int) -> None:
    """Refuses `entries` whose coordinates do not have the reference's `n_axes`, which is 0 where that is unknown."""
    if n_axes and entries.n_axes and entries.n_axes != n_axes:
        cause = f"the coordinates are in {entries.n_axes}D, but those of the reference are in {n_axes}D"
        raise entries.file.table.refuse(cause, FORMS, code="SHAPE_MISMATCH")


def _rows_of_assessed_classes(file: MarkFile, rows: Sequence[int], settings: Assessment) -> list[int]:
    if file.label_column is None:
        return list(rows)
    labels = file.label_column.cells
    left_out = set(filter(class_names_of(settings).is_left_out, set(labels)))
    return [row for row in rows if labels[row] not in left_out]


def _read_lesion_ids(column: Column, rows: Sequence[int], noun: Noun) -> dict[int, str]:
    """Returns the ids by row. A mark without one is a false positive, but such a row of the reference is no lesion."""
    lesion_ids = {}
    for row in rows:
        cell = column.cells[row]
        lesion_id = NO_LESION if is_missing(cell) else id_key(cell, "lenient")
        if noun == "mark" or lesion_id != NO_LESION:
            lesion_ids[row] = lesion_id
    return lesion_ids


def _check_shapes(file: MarkFile, shapes: Shapes, protocol: Protocol, noun: Noun) -> None:
    """Refuses shapes that the rule cannot use. Under LUNA16 it first fills in the diameters that are unknown."""
    if not shapes.rows:
        return
    _refuse_other_kind(file, shapes, protocol.rule, noun)
    if noun == "mark":
        return
    if protocol.name == "luna16":
        shapes.size[shapes.size < 0] = _UNSIZED_NODULE_MM
    _refuse_missing_sizes(file, shapes, protocol.rule, noun)


def _refuse_other_kind(file: MarkFile, shapes: Shapes, rule: Rule, noun: Noun) -> None:
    if rule.kind in OVERLAPS or (noun == "lesion" and rule.kind == "box"):
        needed = "box"
        other_rules = "`{distance: radius}` or `{distance: 10}`"
    elif noun == "lesion" and rule.kind == "radius":
        needed = "point"
        other_rules = "`{iou: 0.1}` or `{distance: box}`"
    else:
        return  # the rule uses only the centre
    if shapes.kind != needed:
        cause = f"a match requires {rule.words}, which needs a {needed}, but this file holds {shapes.reading}"
        raise file.table.refuse(cause, f"Set `match` to {other_rules}, or change the file.", code="UNSUPPORTED_SHAPE")


def _refuse_missing_sizes(file: MarkFile, shapes: Shapes, rule: Rule, noun: Noun) -> None:
    if rule.kind != "distance" and np.isnan(shapes.size).any():
        cause = f"a match requires {rule.words}, but no column gives a size"
        raise file.table.refuse(cause, "Add `diameter`, or set `match: {distance: 10}`.", code="MISSING_COLUMN")
    shortest_sides = shapes.size.min(axis=1).tolist()
    rows = [row for row, side in zip(shapes.rows, shortest_sides, strict=True) if side <= 0]
    if rows:
        cause = f"{count(len(rows), f'{noun} has', f'{noun}s have')} no size, so no mark could match"
        remedy = "Give a size above 0. A case without lesions needs no row, or a blank one."
        ids = quoted(file.ids.spellings[row] for row in rows)
        raise file.table.refuse(cause, remedy, rows=rows, ids=ids, code="OUT_OF_RANGE")
