"""Opens a YOLO folder as the reference standard or as a model's predictions, and says what was found in it."""

from collections.abc import Collection, Sequence
from pathlib import Path

from medassay.cohort.join import repeated_rows
from medassay.cohort.marks import MarkFile, YoloFolder
from medassay.cohort.yolo import read_yolo_folder
from medassay.evaluation.case_files import refuse_strays
from medassay.evaluation.task import Request
from medassay.formats.text import refuse_file
from medassay.formats.yolo import refuse_objects, unread_beside_labels
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment
from medassay.stats.labels import split_name
from medassay.tasks.detection.classes import describe_numbering, listed_in, name_yolo_predictions, reference_numbering
from medassay.tasks.detection.protocols import protocol_of


def open_labels(folder: str, settings: Assessment, known: Collection[str]) -> MarkFile:
    """Reads the reference standard, or the regions to ignore. `known` has the keys of all the study's cases."""
    as_masks = protocol_of(settings).rule.kind == "mask_iou"
    file = read_yolo_folder(folder, known, settings.ids, reference_numbering(settings), as_masks=as_masks)
    assert file.yolo
    if scored := [found for found in file.yolo.objects if found.score is not None]:
        cause = "the lines end in a score, so these look like predictions and not like a reference standard"
        remedy = "Name the folder of labels here, or remove the last value from each line."
        raise refuse_objects(Path(folder), cause, remedy, scored, code="CONFLICTING_VALUES")
    return file


def open_predictions(folder: str, request: Request) -> MarkFile:
    """Reads a model's marks. The folder's own classes.txt, if it has one, tells what its numbers stand for."""
    settings, reference = request.settings, request.cohort.reference
    own_path, reference_path = Path(folder).resolve(), Path(str(settings.reference)).resolve()
    if own_path.is_relative_to(reference_path) or (reference_path.is_dir() and reference_path.is_relative_to(own_path)):
        cause = "this folder shares its files with the reference standard"
        remedy = "Give the folder that holds only the predictions of this model."
        raise refuse_file(folder, cause, remedy, code="CONFLICTING_KEYS")
    numbering = listed_in(folder, may_be_beside=False) or reference["numbering"]
    as_masks = protocol_of(settings).rule.kind == "mask_iou"
    file = read_yolo_folder(folder, request.known_cases, settings.ids, numbering, as_masks=as_masks)
    assert file.yolo
    refuse_strays(folder, file.yolo.strays)
    if request.model.scores == "probability":
        scored = [(found, found.score) for found in file.yolo.objects if found.score is not None]
        if improbable := [found for found, score in scored if not 0 <= score <= 1]:
            cause = "the value at the end of a line is the score, but it is not between 0 and 1"
            remedy = "If it is a track id, remove it. If it is a score on another scale, set `scores: score`."
            raise refuse_objects(Path(folder), cause, remedy, improbable, code="OUT_OF_RANGE")
    return name_yolo_predictions(file, reference["classes"], settings)


def refuse_split_without_files(yolo: YoloFolder, split: str, case_keys: Collection[str]) -> None:
    """Without a file an image has no boxes, so the folder of another split would be read without any error."""
    if case_keys and yolo.cases.isdisjoint(case_keys):
        cause = f"none of the files is named for a case of the {split_name(split)}"
        remedy = (
            "Name each file after its case id, and check that the folder covers this set. If no image of the set has "
            "a box, add an empty file for one of them."
        )
        raise refuse_file(yolo.path, cause, remedy, code="MISSING_CASE")


def describe(file: MarkFile, evaluated: Collection[str], noun: str) -> list[Note]:
    """Returns notes on the files of the `evaluated` cases, and on the classes. `noun` is what a line stands for."""
    yolo = file.yolo
    assert yolo
    n_with_file = len(yolo.cases.intersection(evaluated))
    template = "{folder}: {n_with_file:,} of {cases} had a YOLO file."
    if n_with_file < len(evaluated):
        template += " A case without a file has no {noun}s."
    cases = count(len(evaluated), "evaluated case")
    note = Note("YOLO_FILES", template, folder=yolo.path.name, n_with_file=n_with_file, cases=cases, noun=noun)
    notes = [note, *describe_numbering(str(yolo.path), yolo.class_names)]
    n_polygons = sum(
        found.is_polygon for found, key in zip(yolo.objects, file.ids.keys, strict=True) if key in evaluated
    )
    if n_polygons and file.outlines is None:
        template = "{folder}: the bounding box was used for {polygons}. To compare their shapes, match by `mask_iou`."
        notes.append(
            Note("YOLO_POLYGONS_AS_BOXES", template, folder=yolo.path.name, polygons=count(n_polygons, "polygon"))
        )
    return notes


def warn_of_reference(yolo: YoloFolder) -> list[Note]:
    """Returns the warnings on a folder of labels. The pipeline itself lists the unread files of a model."""
    warnings = list(yolo.warnings)
    if unread := unread_beside_labels(yolo.path):
        template = "In the input folder {folder!r}, {files} not read: {extensions}."
        files = count(len(unread), "file was", "files were")
        extensions = quoted(path.suffix or "no extension" for path in unread)
        warnings.append(Note("YOLO_FILES_UNREAD", template, folder=yolo.path.name, files=files, extensions=extensions))
    return warnings


def warn_of_repeated_lines(yolo: YoloFolder, rows: Sequence[int]) -> list[Note]:
    """Returns a warning if some of the predictions in these `rows` are exact copies of others."""
    objects = [yolo.objects[row] for row in rows]
    groups = repeated_rows((found.path, found.class_number, *found.coordinates, found.score) for found in objects)
    if not groups:
        return []
    template = (
        "{copies} of another in the same YOLO file, and a copy can count as a false positive. Ultralytics adds to the "
        "files of an earlier run, so save predictions into an empty folder."
    )
    n_copies = sum(len(group) - 1 for group in groups)
    return [Note("REPEATED_YOLO_LINES", template, copies=count(n_copies, "line is a copy", "lines are copies"))]
