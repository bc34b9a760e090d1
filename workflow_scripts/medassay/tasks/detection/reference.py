"""Reads the lesions, and the regions to ignore, from tables, COCO JSON or YOLO files."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np

from medassay.cohort.cohort import CaseRows, ReferenceRead
from medassay.cohort.columns import find_role
from medassay.cohort.ids import id_key
from medassay.cohort.join import repeated_rows
from medassay.cohort.marks import MarkFile, read_mark_file
from medassay.errors import InputError, Problem
from medassay.formats.values import read_numbers
from medassay.formats.yolo import is_yolo_folder
from medassay.notes import Note
from medassay.phrases import count, listing, quoted
from medassay.settings import Assessment, refuse_setting
from medassay.tasks.detection import yolo_folders
from medassay.tasks.detection.classes import assessed_in_order, class_names_of, reference_numbering
from medassay.tasks.detection.image_sizes import recorded_sizes
from medassay.tasks.detection.marks import Marks
from medassay.tasks.detection.options import DetectionOptions
from medassay.tasks.detection.protocols import Protocol, protocol_of
from medassay.tasks.detection.tables import Entries, read_entries, refuse_other_axes

ALL = "all"  # the target that pools every class, and the one class of a reference that names none
MACRO = "macro"  # the target of a mean over the classes


def annotated_cases(settings: Assessment, known: Collection[str]) -> set[str]:
    """Returns the keys of the cases that the reference names. `known` has the keys of all the study's cases."""
    file = _open_reference(settings, known)
    file.refuse_misspelled_cases(known, known)
    if file.yolo:
        return file.yolo.cases
    return {*file.ids.keys, *_listed_images(file, settings)}


def read_reference(cases: CaseRows, settings: Assessment) -> ReferenceRead:
    """Reads the lesions of the evaluated `cases`, and their regions to ignore."""
    protocol = protocol_of(settings)
    positions = {key: case for case, key in enumerate(cases.ids.keys)}
    file = _open_reference(settings, cases.known_cases)
    if file.yolo:
        for split, members in cases.splits.items():
            yolo_folders.refuse_split_without_files(file.yolo, split, [cases.ids.keys[case] for case in members])
    file.refuse_misspelled_cases(positions, cases.known_cases)
    _refuse_unlisted_images(file, cases, settings)

    lesion_rows = [row for row in _evaluated_rows(file, positions) if row not in file.crowds]
    entries = read_entries(file, lesion_rows, settings, protocol, "lesion")
    numbering = reference_numbering(settings)
    classes = _classes(file, numbering, settings, protocol)
    class_numbers = entries.class_numbers(settings, classes or [ALL])
    _refuse_repeated_ids(entries)
    lesions = Marks.joined([entries.to_marks(positions, class_numbers, _weights(entries, settings))])
    notes = [*file.table.notes, entries.note]
    if file.yolo:
        notes += yolo_folders.describe(file, positions, "lesion")

    regions = []
    n_axes = lesions.n_axes
    for source, rows in _region_sources(file, positions, cases.known_cases, settings):
        region_entries = read_entries(source, rows, settings, protocol, "region")
        refuse_other_axes(region_entries, n_axes)
        n_axes = n_axes or region_entries.n_axes
        regions.append(region_entries.to_marks(positions, region_entries.region_class_numbers(settings, classes)))
        notes.append(region_entries.note)

    if classes:
        notes.append(_count_by_class(classes, class_numbers))
    notes += _note_other_cases(file, positions)
    warnings = [
        *_warn_of_unknown_cases(file, positions, cases.known_cases),
        *entries.warnings(),
        *_warn_of_unboxed_images(lesions, len(positions), protocol),
        *_warn_of_copies(lesions, is_yolo=file.yolo is not None),
    ]
    if file.yolo:
        warnings += yolo_folders.warn_of_reference(file.yolo)
    is_in_mm = protocol.name == "luna16" or file.table.find("diameter_mm") is not None
    content = {
        "classes": classes,
        "lesions": lesions.for_each_listing(cases.ids.keys).to_json(),
        "regions": Marks.joined(regions).for_each_listing(cases.ids.keys).to_json(),
        "names": asdict(file.names) if file.names else None,
        "numbering": numbering,
        "image_sizes": recorded_sizes(cases, file.names, settings),
        "size_unit": "mm" if is_in_mm else "",
    }
    return ReferenceRead(content, notes, warnings)


def refuse_reserved(classes: Collection[str], settings: Assessment) -> None:
    """Refuses several `classes` if one of them has the name of a summary over the classes."""
    reserved = {ALL, MACRO}.intersection(classes)
    if reserved and len(classes) > 1:
        cause = f"a class is named {quoted(reserved)}, which is reserved for the summaries over classes"
        raise refuse_setting(settings, "classes", cause, "Rename it with `class_aliases`.", code="INVALID_SETTING")


def _open_reference(settings: Assessment, known: Collection[str]) -> MarkFile:
    if DetectionOptions.of(settings).reference_is_yolo:
        return yolo_folders.open_labels(str(settings.reference), settings, known)
    as_masks = protocol_of(settings).rule.kind == "mask_iou"
    return read_mark_file(str(settings.reference), settings, known, as_masks=as_masks)


def _listed_images(file: MarkFile, settings: Assessment) -> set[str]:
    """Returns the case keys of a COCO file's images, with or without lesions. A table has no such list."""
    if file.names is None:
        return set()
    return {id_key(case, settings.ids) for case in file.names.cases.values()}


def _evaluated_rows(file: MarkFile, evaluated: Collection[str]) -> list[int]:
    return [row for row, key in enumerate(file.ids.keys) if key in evaluated]


def _region_sources(
    reference: MarkFile, evaluated: Collection[str], known: Collection[str], settings: Assessment
) -> list[tuple[MarkFile, list[int]]]:
    """Returns the files and rows of the regions to ignore: a COCO reference's crowds, and the `ignore` file."""
    sources = []
    if reference.crowds:
        crowd_rows = [row for row in _evaluated_rows(reference, evaluated) if row in reference.crowds]
        sources.append((reference, crowd_rows))
    if path := DetectionOptions.of(settings).ignore:
        if is_yolo_folder(Path(path), may_hold_tables=False) != (reference.yolo is not None):
            cause = "either both this and `reference` must be folders of YOLO files, or neither"
            remedy = "Give the regions to ignore in the format of the reference standard."
            raise refuse_setting(settings, "ignore", cause, remedy, code="CONFLICTING_KEYS")
        if reference.yolo:
            file = yolo_folders.open_labels(path, settings, known)
        else:
            as_masks = reference.outlines is not None
            file = read_mark_file(path, settings, known, names=reference.names, as_masks=as_masks)
        file.refuse_misspelled_cases(evaluated, known)
        sources.append((file, _evaluated_rows(file, evaluated)))
    return sources


def _classes(file: MarkFile, numbering: list[str], settings: Assessment, protocol: Protocol) -> list[str]:
    """Returns the classes of every split, so that one which only the training cases have may still be predicted."""
    class_names = class_names_of(settings)
    classes = numbering
    # A data set's list has every class that its files number, including those that are renamed or left out.
    if numbering and (file.yolo or isinstance(DetectionOptions.of(settings).classes, str)):
        classes = assessed_in_order(numbering, settings)
    elif numbering:
        if len(class_names.found_in(classes)) < len(classes):
            cause = "a class is listed twice, or is also listed among the classes to leave out"
            raise refuse_setting(settings, "classes", cause, "List each class once.", code="INVALID_SETTING")
    elif file.names and file.names.classes:
        classes = class_names.found_in(file.names.classes.values())
    elif file.label_column:
        rows = read_entries(file, range(len(file.table)), settings, protocol, "lesion").rows
        classes = class_names.found_in(file.labels(rows))
    refuse_reserved(classes, settings)
    return classes


def _weights(entries: Entries, settings: Assessment) -> list[float] | None:
    """Returns each lesion's weight for wAFROC, or None where the file has no column of them."""
    table = entries.file.table
    # Beside coordinates, a plain `weight` is more likely the patient's.
    column = find_role(table, "weight", settings.columns, plausible=lambda _: entries.shapes is None)
    if column is None:
        return None
    weights = read_numbers(table, column, entries.rows)
    negative_rows = [row for row, weight in zip(entries.rows, weights, strict=True) if weight < 0]
    if negative_rows:
        remedy = "Give each lesion a weight of 0 or more within its case."
        raise table.refuse("a weight is negative", remedy, rows=negative_rows, column=column, code="OUT_OF_RANGE")
    # RJafroc writes 0 for all of a case's lesions where they are to be equal.
    cases_and_weights = list(zip(entries.case_keys, weights, strict=True))
    weighted_cases = {case for case, weight in cases_and_weights if weight}
    return [weight if case in weighted_cases else 1.0 for case, weight in cases_and_weights]


def _refuse_repeated_ids(entries: Entries) -> None:
    if not entries.lesion_ids:
        return
    if repeats := repeated_rows(zip(entries.case_keys, entries.lesion_ids, strict=True)):
        rows = [entries.rows[position] for position in repeats[0]]
        cause = "a case has two lesions with the same id"
        raise entries.file.table.refuse(cause, "Give each lesion of a case its own id.", rows=rows, code="DUPLICATE_ID")


def _refuse_unlisted_images(file: MarkFile, cases: CaseRows, settings: Assessment) -> None:
    listed = _listed_images(file, settings)
    if not listed:
        return
    absent = [case_id for case_id, key in zip(cases.ids.spellings, cases.ids.keys, strict=True) if key not in listed]
    if absent:
        cause = (
            f"{count(len(absent), 'evaluated case is', 'evaluated cases are')} not among the images that this file "
            "lists"
        )
        remedy = "List every case by its file name or its id, even if it has no lesion, or set `only_annotated: true`."
        raise InputError(Problem(file.table.path, "", cause, remedy, quoted(absent), code="MISSING_CASE"))


def _count_by_class(classes: Sequence[str], class_numbers: Sequence[int]) -> Note:
    n_lesions = Counter(class_numbers)
    counts = [f"{name} {n_lesions[number]:,}" for number, name in enumerate(classes)]
    return Note(
        "LESIONS_BY_CLASS", "The number of lesions in each class is: {counts}.", counts=listing(counts, most=20)
    )


def _note_other_cases(file: MarkFile, positions: Mapping[str, int]) -> list[Note]:
    n_rows = sum(key not in positions for key in file.ids.keys)
    if not n_rows:
        return []
    template = "{file}: left out {rows} for cases that are not evaluated."
    return [Note("LESIONS_OF_OTHER_CASES", template, file=file.table.file_name, rows=count(n_rows, "row"))]


def _warn_of_unknown_cases(file: MarkFile, positions: Mapping[str, int], known: Collection[str]) -> list[Note]:
    unknown = [key for key in file.ids.keys if key not in positions and key not in known]
    if not unknown:
        return []
    warning = Note(
        "LESIONS_OF_UNKNOWN_CASES",
        "The reference standard ({file}) has {rows} for {cases} that the study does not list. These rows were left "
        "out.",
        file=file.table.file_name,
        rows=count(len(unknown), "row"),
        cases=count(len(set(unknown)), "case"),
    )
    return [warning]


def _warn_of_unboxed_images(lesions: Marks, n_cases: int, protocol: Protocol) -> list[Note]:
    n_without = n_cases - len(np.unique(lesions.cases))
    if protocol.name != "chestxray8" or 2 * n_without <= n_cases:
        return []
    template = (
        "{n_without:,} of {images} have no reference box and were counted as normal, although NIH drew boxes on only "
        "a few of its abnormal images. Set `only_annotated: true` to evaluate only the images with boxes."
    )
    return [Note("MOST_IMAGES_WITHOUT_BOXES", template, n_without=n_without, images=count(n_cases, "image"))]


def _warn_of_copies(lesions: Marks, *, is_yolo: bool) -> list[Note]:
    repeats = repeated_rows(lesions.identities())
    if not repeats:
        return []
    template = (
        "{lesions} listed more than once in the reference standard, and each entry was counted as a separate lesion."
    )
    if is_yolo:
        template += " Ultralytics drops such repeats, so its figures for the same files may differ."
    return [Note("REPEATED_LESIONS", template, lesions=count(len(repeats), "lesion is", "lesions are"))]
