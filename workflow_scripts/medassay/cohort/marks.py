"""Reads a file of lesions or predicted marks, which is a table or COCO JSON, and finds each row's case and class."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medassay.cohort.coco import Coco, Names, is_json, parse_coco
from medassay.cohort.columns import find_case_column, find_role, find_stated, known_names, missing_role
from medassay.cohort.ids import Ids, id_key, read_ids
from medassay.cohort.join import basename_hint
from medassay.formats import boxes, outlines
from medassay.formats.outlines import Outline
from medassay.formats.tables import Column, Table, read_table
from medassay.formats.text import read_user_json
from medassay.formats.values import is_missing, tidy
from medassay.formats.yolo import YoloObject
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment


@dataclass(frozen=True)
class YoloFolder:
    """What a folder of YOLO files holds, beyond the table that is made of it.

    Attributes:
        objects: One for each row of that table.
        cases: The keys of the cases that have a file, even an empty one.
        strays: The files that are named for no known case.
        class_names: The names of the classes 0, 1, 2 and so on, or none where they are known only by number.
    """

    path: Path
    objects: list[YoloObject]
    cases: set[str]
    strays: list[Path]
    class_names: list[str]
    warnings: list[Note]


@dataclass(frozen=True)
class MarkFile:
    """A table with one row per lesion or mark. Its coordinates are still to be read, by `formats.boxes`.

    Attributes:
        ids: Each row's case.
        label_column: The column of classes, if there is one.
        names: For COCO JSON, what its numbers stand for.
        crowds: For COCO JSON, the rows that are marked `iscrowd`.
        outlines: For COCO JSON that was read as masks, each row's mask. For YOLO files, each row's `polygon`, which
            becomes a mask once the size of its image is known.
        yolo: For a folder of YOLO files, what else was found in it.
    """

    table: Table
    id_column: Column
    ids: Ids
    label_column: Column | None
    names: Names | None = None
    crowds: set[int] = field(default_factory=set)
    outlines: list[Outline] | None = None
    yolo: YoloFolder | None = None

    def labels(self, rows: Sequence[int]) -> list[str]:
        """Returns the class of each of these rows, or "" for each if the file has no column of classes."""
        column = self.label_column
        if column is None:
            return [""] * len(rows)
        blank_rows = [row for row in rows if is_missing(column.cells[row])]
        if blank_rows:
            cause = f"{count(len(blank_rows), 'class is', 'classes are')} blank"
            remedy = "Fill in the class on every row."
            raise self.table.refuse(cause, remedy, rows=blank_rows, column=column, code="MISSING_VALUE")
        return [tidy(column.cells[row]) for row in rows]

    def refuse_misspelled_cases(self, evaluated: Collection[str], known: Collection[str]) -> None:
        """Refuses a reference whose ids seem to be written in another way than the study's.

        A reference may cover more cases than the study has, so an unknown id is not an error in itself. It is one if
        no id is known, or if it has the base name of an evaluated case that has no rows.

        Args:
            evaluated: The keys of the cases that are evaluated.
            known: The keys of every case that the study lists.
        """
        keys = self.ids.keys
        unknown_rows = [row for row, key in enumerate(keys) if key not in known]
        names_with_rows = {id_key(key, "basename") for key in set(keys) if key in known}
        names_without_rows = {id_key(key, "basename") for key in evaluated} - names_with_rows
        rows = [row for row in unknown_rows if id_key(keys[row], "basename") in names_without_rows]
        if not rows and len(unknown_rows) == len(self.table):
            rows = unknown_rows
        if not rows:
            return
        spellings = [self.ids.spellings[row] for row in rows]
        cause = f"{count(len(rows), 'row is', 'rows are')} for an unknown case"
        remedy = basename_hint(spellings, evaluated) or "Write the case ids exactly as they are in the cases table."
        raise self.table.refuse(
            cause, remedy, rows=rows, column=self.id_column, ids=quoted(spellings), code="UNKNOWN_ID"
        )


def read_mark_file(
    path: str, settings: Assessment, known: Collection[str], *, names: Names | None = None, as_masks: bool = False
) -> MarkFile:
    """Reads a table or COCO JSON, as the file's extension says.

    Args:
        known: The keys of every case that the study lists.
        names: What the numbers of a COCO reference stand for, which a list of COCO results needs.
        as_masks: Whether to read each annotation's `segmentation` instead of its `bbox`. A table is then refused.
    """
    if is_json(path):
        return from_coco(parse_coco(read_user_json(path), path), settings, known, names, as_masks=as_masks)
    table = read_table(path, known_names=known_names(settings.columns, "finding", "lesion") | boxes.NAMES)
    if as_masks:
        remedy = (
            "Give a COCO JSON file with `segmentation`, or YOLO files with polygons, or give folders of masks for both "
            "the reference and the predictions."
        )
        raise table.refuse("masks are needed, but this is a table", remedy, code="UNSUPPORTED_FORMAT")
    id_column = find_case_column(table, settings.columns) or find_role(table, "patient", settings.columns)
    if id_column is None:
        raise missing_role(table, "case")
    return MarkFile(table, id_column, read_ids(table, id_column, settings.ids), find_class_column(table, settings))


def find_class_column(table: Table, settings: Assessment) -> Column | None:
    """Returns the column that the config names as the label or, without one, a column that is named for findings."""
    return find_stated(table, "label", settings.columns) or find_role(table, "finding", settings.columns)


def from_coco(
    coco: Coco, settings: Assessment, known: Collection[str], names: Names | None, *, as_masks: bool
) -> MarkFile:
    """Returns COCO JSON that has been parsed already as a `MarkFile`. The arguments are as in `read_mark_file`."""
    names = _completed(coco.names(known, settings.ids), names)
    coco.refuse_contradictions(names, known, settings.ids)
    masks = None
    bounding_boxes: list[Any]
    if as_masks:
        masks = _read_outlines(coco, names)
        bounding_boxes = [outlines.bounds(mask) for mask in masks]
    else:
        bounding_boxes = [annotation.get("bbox") for annotation in coco.annotations]
    table = coco.table(names, bounding_boxes)
    id_column = table.columns[0]
    return MarkFile(
        table,
        id_column,
        ids=read_ids(table, id_column, settings.ids),
        label_column=table.find("label"),
        names=names,
        crowds={row for row, annotation in enumerate(coco.annotations) if annotation.get("iscrowd") in (1, "1")},
        outlines=masks,
    )


def _completed(names: Names, reference_names: Names | None) -> Names:
    """Whatever a file does not list itself is taken from its reference."""
    if reference_names is None:
        return names
    return Names(
        cases=names.cases or reference_names.cases,
        classes=names.classes or reference_names.classes,
        sizes=names.sizes or reference_names.sizes,
    )


def _read_outlines(coco: Coco, names: Names) -> list[Outline]:
    masks = []
    bad_rows = []
    for row, (annotation, image_id) in enumerate(zip(coco.annotations, coco.image_ids(), strict=True)):
        mask = outlines.to_outline(annotation.get("segmentation"), names.sizes.get(image_id))
        if mask is None:
            bad_rows.append(row)
        else:
            masks.append(mask)
    if bad_rows:
        cause = f"{count(len(bad_rows), 'annotation has', 'annotations have')} no valid `segmentation`"
        remedy = (
            "Give each mask as run lengths that cover the whole image, or as polygons together with the image's "
            "`height` and `width`."
        )
        raise coco.refuse_annotations(cause, remedy, bad_rows, code="INVALID_VALUE")
    return masks
