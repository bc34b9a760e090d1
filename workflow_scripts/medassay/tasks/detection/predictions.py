"""Reads a model's marks from tables, COCO JSON or YOLO files."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from medassay.cohort.case_files import CaseFinder
from medassay.cohort.coco import Names, refuse_other_image
from medassay.cohort.columns import available, find_role, find_stated, rows_of_model
from medassay.cohort.ids import file_stem, id_key, read_ids
from medassay.cohort.marks import MarkFile, read_mark_file
from medassay.cohort.prediction_sources import only_of_fold
from medassay.cohort.predictions import prediction_sources, refuse_unknown_cases, table_files
from medassay.evaluation.task import Request
from medassay.formats.tables import Column
from medassay.formats.text import refuse_file
from medassay.formats.values import is_missing, read_numbers, word_key
from medassay.formats.yolo import is_yolo_folder
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment
from medassay.tasks.detection import yolo_folders
from medassay.tasks.detection.classes import class_names_of, name_numbered_marks
from medassay.tasks.detection.mark_checks import refuse_mixed_units, refuse_wrong_lesion_ids, warn_of_copies
from medassay.tasks.detection.marks import Marks, Predicted
from medassay.tasks.detection.options import DetectionOptions
from medassay.tasks.detection.protocols import Protocol
from medassay.tasks.detection.reference import ALL, refuse_reserved
from medassay.tasks.detection.tables import Entries, read_entries, refuse_other_axes


def read_marks(request: Request, protocol: Protocol, lesions: Marks, n_axes: int) -> Predicted:
    """Reads one model's marks for the evaluated cases.

    Args:
        request: The model and the cohort.
        protocol: Its rule says what a mark must hold.
        lesions: The reference's lesions, which the marks are checked against.
        n_axes: The number of axes of the reference's coordinates, or 0 where it has none.
    """
    reader = _SourceReader(request, protocol, n_axes)
    cases_by_source = _cases_by_source(request)
    is_yolo = _are_yolo([source for source, _ in cases_by_source])
    positions_by_file = []
    for (source, fold), positions in cases_by_source.items():
        n_earlier = len(reader.entries)
        if is_yolo:
            reader.read_yolo(source, positions, fold)
        else:
            reader.read(source, positions, fold)
        positions_by_file += [positions for entries in reader.entries[n_earlier:] if entries.rows]

    classes = _classes(request, reader.entries, lesions)
    filled = [entries for entries in reader.entries if entries.rows]
    scores_by_file = [_scores(entries, request.settings, protocol) for entries in filled]
    has_scores = None not in scores_by_file
    if not has_scores and any(scores_by_file):
        table = filled[scores_by_file.index(None)].file.table
        raise table.refuse(
            "this file has no scores, although other files of the model have them",
            "Add a `score` column.",
            code="MISSING_COLUMN",
        )

    marks_by_file = [
        entries.to_marks(positions, entries.class_numbers(request.settings, classes), scores)
        for entries, scores, positions in zip(filled, scores_by_file, positions_by_file, strict=True)
    ]
    for entries, file_marks in zip(filled, marks_by_file, strict=True):
        if entries.shapes is None:
            refuse_wrong_lesion_ids(entries, file_marks, lesions)
        elif not (is_yolo or DetectionOptions.of(request.settings).reference_is_yolo):  # those are converted later
            refuse_mixed_units(entries, file_marks, lesions)
    marks = Marks.joined(marks_by_file)
    warnings = reader.warnings if is_yolo else [*warn_of_copies(marks), *reader.warnings]
    return Predicted(marks, classes, has_scores, reader.notes, warnings, is_yolo)


def _are_yolo(sources: Sequence[str]) -> bool:
    """Returns whether the predictions of every split are YOLO files, and refuses a model that has both kinds."""
    others = [source for source in sources if not is_yolo_folder(Path(source))]
    if others and len(others) < len(sources):
        cause = "this is no folder of YOLO files, but the model's predictions for another split are"
        raise refuse_file(others[0], cause, "Give every split in the same format.", code="UNSUPPORTED_FORMAT")
    return not others


def _cases_by_source(request: Request) -> dict[tuple[str, str], dict[str, int]]:
    """Returns the cases' positions by key, for each file or folder and each fold. Splits may share one."""
    positions: dict[tuple[str, str], dict[str, int]] = {}
    for split, source, cohort in prediction_sources(request.model, request.cohort, request.settings):
        of_source = positions.setdefault((source, cohort.only_fold_of(split)), {})
        of_source.update((cohort.case_keys[case], case) for case in cohort.splits[split])
    return positions


class _SourceReader:
    """Reads a model's files and folders in turn, and checks each file against those before it."""

    def __init__(self, request: Request, protocol: Protocol, n_axes: int) -> None:
        self._request = request
        self._protocol = protocol
        self._n_axes = n_axes
        self._marked_cases: set[tuple[str, str]] = set()  # each with its fold
        self.entries: list[Entries] = []
        self.notes: list[Note] = []
        self.warnings: list[Note] = []

    def read(self, source: str, case_keys: Collection[str], fold: str) -> None:
        """Reads the marks of those cases from a file, or from a folder of tables."""
        files = self._open(source)
        self._refuse_other_split(files, case_keys)
        parts = []
        file_notes = []
        for file in files:
            rows = self._rows_to_read(file, case_keys, fold)
            entries = read_entries(file, rows, self._request.settings, self._protocol, "mark")
            refuse_other_axes(entries, self._n_axes)
            self._n_axes = self._n_axes or entries.n_axes
            parts.append(entries)
            file_notes += [*file.table.notes, _describe_file(entries, n_other_rows=len(file.table) - len(rows))]
        self.entries += parts

        if Path(source).is_dir():  # its files may be named for their cases, which a report must not show
            folder = Path(source).name
            self.notes.append(_describe_folder(folder, parts))
            self.warnings += dict.fromkeys(warning for entries in parts for warning in entries.warnings(folder))
        else:
            self.notes += file_notes
            self.warnings += [warning for entries in parts for warning in entries.warnings()]

    def read_yolo(self, folder: str, case_keys: Collection[str], fold: str) -> None:
        """Reads the marks of those cases from a folder of YOLO files."""
        file = yolo_folders.open_predictions(folder, self._request)
        assert file.yolo
        cohort = self._request.cohort
        for split, cases in cohort.splits.items():
            keys = {cohort.case_keys[case] for case in cases}
            if keys.issubset(case_keys):
                yolo_folders.refuse_split_without_files(file.yolo, split, keys)
        rows = self._rows_to_read(file, case_keys, fold)
        entries = read_entries(file, rows, self._request.settings, self._protocol, "mark")
        refuse_other_axes(entries, self._n_axes)
        self.entries.append(entries)
        self.notes.append(_describe_file(entries, n_other_rows=len(file.table) - len(rows)))
        self.notes += yolo_folders.describe(file, case_keys, "mark")
        self.warnings += [*file.yolo.warnings, *yolo_folders.warn_of_repeated_lines(file.yolo, entries.rows)]

    def _open(self, source: str) -> list[MarkFile]:
        request = self._request
        stored_names = request.cohort.reference["names"]
        names = Names(**stored_names) if stored_names else None
        as_masks = self._protocol.rule.kind == "mask_iou"
        files = [
            read_mark_file(path, request.settings, request.known_cases, names=names, as_masks=as_masks)
            for path in table_files(source)
        ]
        if not DetectionOptions.of(request.settings).reference_is_yolo:
            return [_with_coco_names(file, names, request.settings.ids) for file in files]
        reference = request.cohort.reference
        named_files = []
        for file in files:
            named_file, notes = name_numbered_marks(
                file, reference["numbering"], reference["classes"], request.settings
            )
            named_files.append(named_file)
            if not Path(source).is_dir():  # its files may be named for their cases
                self.notes += notes
        return named_files

    def _refuse_other_split(self, files: Sequence[MarkFile], case_keys: Collection[str]) -> None:
        marked_cases = {key for file in files for key in file.ids.keys}
        if marked_cases and marked_cases.isdisjoint(case_keys):
            self._refuse_unknown_cases(files[0])
            cause = "none of the marks is for an evaluated case"
            raise files[0].table.refuse(
                cause, "Check that this file belongs to the split that is evaluated.", code="MISSING_CASE"
            )

    def _refuse_unknown_cases(self, file: MarkFile) -> None:
        refuse_unknown_cases(file.table, file.id_column, file.ids, self._request.known_cases, "mark")

    def _rows_to_read(self, file: MarkFile, case_keys: Collection[str], fold: str) -> list[int]:
        """Returns this model's rows for those cases, and refuses a case that an earlier file has marked."""
        self._refuse_unknown_cases(file)
        keys = file.ids.keys
        rows = [row for row in rows_of_model(file.table, self._request.model.where) if keys[row] in case_keys]
        rows = only_of_fold(file.table, rows, fold, self._request.model, self._request.settings)
        if marked_before := [row for row in rows if (keys[row], fold) in self._marked_cases]:
            cause = "a case is also marked in another file"
            raise file.table.refuse(
                cause, "Keep all the marks of a case in one file.", rows=marked_before, code="DUPLICATE_ID"
            )
        self._marked_cases.update((keys[row], fold) for row in rows)
        return rows


def _describe_file(entries: Entries, *, n_other_rows: int) -> Note:
    if not n_other_rows:
        return entries.note
    template = "{file}: {entries}; {details}. The analysis did not need {others}."
    return Note("MARK_FILE_PARTLY_READ", template, **entries.note.fields, others=count(n_other_rows, "other row"))


def _describe_folder(folder: str, parts: Sequence[Entries]) -> Note:
    return Note(
        "MARK_FOLDER_READ",
        "{folder}: read {marks} from {rows} in {tables}.",
        folder=folder,
        marks=count(sum(len(entries.rows) for entries in parts), "mark"),
        rows=count(sum(len(entries.file.table) for entries in parts), "row"),
        tables=count(len(parts), "table"),
    )


def _with_coco_names(file: MarkFile, names: Names | None, id_mode: str) -> MarkFile:
    """Translates a table that gives a COCO reference's numbers, as `image_id` and `category_id`, to their names."""
    if file.names or not names:
        return file
    image_numbers = [word_key(cell) for cell in file.id_column.cells]
    if word_key(file.id_column.name) == "image_id" and names.cases.keys() >= set(image_numbers):
        case_ids = Column(file.id_column.name, [names.cases[number] for number in image_numbers])
        file = replace(file, ids=read_ids(file.table, case_ids, id_mode))
        _refuse_other_file_names(file, names, id_mode)
    categories = file.label_column
    if categories and word_key(categories.name) == "category_id":
        labels = [names.classes.get(word_key(cell), cell) for cell in categories.cells]
        file = replace(file, label_column=Column(categories.name, labels))
    return file


def _refuse_other_file_names(file: MarkFile, names: Names, id_mode: str) -> None:
    """Refuses rows whose `file_name` is that of another image than their `image_id`."""
    column = file.table.find("file_name")
    if column is None:
        return
    finder = CaseFinder({id_key(case, id_mode) for case in names.cases.values()}, id_mode)
    case_of_name = {cell: finder.named(cell) or finder.named(file_stem(cell)) for cell in set(column.cells)}
    rows = [row for row, cell in enumerate(column.cells) if case_of_name[cell] not in (None, file.ids.keys[row])]
    if rows:
        raise refuse_other_image(file.table, rows)


def _classes(request: Request, parts: Sequence[Entries], lesions: Marks) -> list[str]:
    """Returns the reference's classes. Only a reference with neither classes nor lesions takes the marks' classes."""
    if reference_classes := request.cohort.reference["classes"]:
        return list(reference_classes)
    labels = [label for entries in parts for label in entries.file.labels(entries.rows)]
    classes = class_names_of(request.settings).found_in(labels)
    if len(classes) <= 1:
        return [ALL]
    if len(lesions):
        file = parts[0].file
        cause = f"the marks have the classes {quoted(classes)}, but the reference has no classes"
        remedy = "Give the reference a `label` column, or merge the classes into one with `class_aliases`."
        raise file.table.refuse(cause, remedy, column=file.label_column, code="UNKNOWN_CLASS")
    refuse_reserved(classes, request.settings)
    return classes


def _scores(entries: Entries, settings: Assessment, protocol: Protocol) -> list[float] | None:
    """Returns each mark's score, or None where the file has none and the config needs none."""
    table = entries.file.table
    if entries.file.yolo:
        column = table.find("score")
    else:
        column = find_stated(table, "score", settings.columns) or find_role(table, "confidence", settings.columns)
    if column and not all(is_missing(column.cells[row]) for row in entries.rows):
        return [score + 0.0 for score in read_numbers(table, column, entries.rows)]  # the sum turns -0.0 into 0.0

    if DetectionOptions.of(settings).threshold is not None:
        needed_by = "threshold"
    elif "score" in settings.columns and not entries.file.yolo:
        needed_by = "columns.score"
    elif protocol.needs_scores:
        needed_by = protocol.name
    else:
        return None
    remedy = f"Add a `score` column, or name it with `columns: {{score: NAME}}`. {available(table)}"
    if entries.file.yolo:
        remedy = (
            "Save each score at the end of its line, as Ultralytics does with `save_conf=True`. For the sensitivity "
            "and the false positives alone, use `match: {iou: 0.5}` without `protocol` or `threshold`."
        )
    raise table.refuse(f"the marks have no scores, which `{needed_by}` needs", remedy, code="MISSING_COLUMN")
