"""Finds each case's reference mask and predicted volume, under the usual names or under those of picai_eval.

picai_eval calls them CASE_label and CASE_detection_map, and lets the two share a folder.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from medassay.cohort.case_files import CaseFinder, list_images, refuse_several
from medassay.cohort.cohort import CaseRows
from medassay.cohort.predictions import account_for_missing, prediction_sources
from medassay.errors import InputError, Problem, Problems
from medassay.evaluation import case_files
from medassay.evaluation.case_files import Found
from medassay.evaluation.task import Request
from medassay.formats.folders import image_stem
from medassay.formats.tables import Column, Table
from medassay.formats.text import refuse_file
from medassay.formats.yolo import is_yolo_folder
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment
from medassay.stats.labels import split_name
from medassay.tasks.detection.options import DetectorOptions

_DETECTION_MAP = "_detection_map"
_LABEL = "_label"


def cases_table(settings: Assessment) -> Table | None:
    """Returns the cases that the `reference` folder holds, for a config without a table of them."""
    folder = str(settings.reference)
    if not _holds_detection_maps(folder):
        return case_files.table_of_reference(settings)
    case_ids = list(dict.fromkeys(_files_ending_in(_LABEL, folder).values()))
    if not case_ids:
        raise _refuse_maps_as_reference(folder)
    return Table(folder, [Column("case_id", case_ids)], range(len(case_ids)), is_folder=True)


def find_references(cases: CaseRows, settings: Assessment) -> tuple[list[str | None], list[Note]]:
    """Returns the reference mask of each of the `cases`, and notes on the folder. A case without one is refused."""
    folder = str(settings.reference)
    if not _holds_detection_maps(folder):
        return case_files.find_references(cases, settings)
    files_by_key, _ = _by_case(_LABEL, folder, cases.known_cases, settings)
    if not files_by_key:
        raise _refuse_maps_as_reference(folder)
    missing = [case for case, key in zip(cases.ids.spellings, cases.ids.keys, strict=True) if key not in files_by_key]
    if missing:
        cause = f"{len(missing):,} of {count(len(cases.rows), 'evaluated case')} had no reference file"
        remedy = f"Name each annotation CASE{_LABEL}. A case without lesions needs an empty mask."
        raise InputError(Problem(folder, "", cause, remedy, quoted(missing), code="MISSING_CASE"))
    refuse_several(folder, {key: files_by_key[key] for key in cases.ids.keys})
    note = Note(
        "LABELS_BESIDE_DETECTION_MAPS",
        "{folder}: {files} named CASE_label matched an evaluated case.",
        folder=Path(folder).name,
        files=count(len(cases.rows), "file"),
    )
    return [str(files_by_key[key][0]) for key in cases.ids.keys], [note]


def find_predictions(request: Request) -> Found:
    """Finds a model's volume for each scored case."""
    folders = [source.path for source in prediction_sources(request.model, request.cohort, request.settings)]
    for folder in folders:
        if is_yolo_folder(Path(folder)):
            cause = "these are YOLO files, which cannot be matched to a `reference` that is a folder of masks"
            remedy = "Give the reference standard as YOLO files or as COCO JSON, or give the predictions as masks."
            raise refuse_file(folder, cause, remedy, code="UNSUPPORTED_FORMAT")
    if any(map(_holds_detection_maps, folders)):
        found = _find_detection_maps(request)
    else:
        found = case_files.find_predictions(request)
    if DetectorOptions.of(request.model).candidates is None:
        return found
    files = {split: {case: _softmax_of(path) for case, path in paths.items()} for split, paths in found.files.items()}
    return replace(found, files=files)


def _find_detection_maps(request: Request) -> Found:
    settings = request.settings
    found = Found()
    problems = Problems()
    for split, folder, cohort in prediction_sources(request.model, request.cohort, settings):
        files_by_key, strays = _by_case(_DETECTION_MAP, folder, request.known_cases, settings)
        keys = {case: cohort.case_keys[case] for case in cohort.splits[split]}
        files = {case: files_by_key[key] for case, key in keys.items() if key in files_by_key}
        with problems.gathering():
            case_files.refuse_strays(folder, strays)
        with problems.gathering():
            refuse_several(folder, files)
            found.warnings += account_for_missing(files, split, folder, cohort, settings)
        found.files.setdefault(split, {}).update({case: str(paths[0]) for case, paths in files.items()})
        template = "{folder}: {files} named CASE_detection_map matched a case of the {set_name}."
        if n_others := len(list_images(folder)) - len(files):
            template += " The model's results for that set do not use {others} there as a prediction."
        fields = {"files": count(len(files), "file"), "others": count(n_others, "other volume")}
        found.notes.append(
            Note("DETECTION_MAPS_USED", template, folder=Path(folder).name, set_name=split_name(split), **fields)
        )
    problems.raise_any()
    return found


def _holds_detection_maps(folder: str) -> bool:
    return bool(_files_ending_in(_DETECTION_MAP, folder))


def _files_ending_in(ending: str, folder: str) -> dict[Path, str]:
    """Returns the volumes whose names have this ending, each with its name before the ending."""
    stems = {path: image_stem(path) for path in list_images(folder, with_dicom=True)}
    return {path: stem[: -len(ending)] for path, stem in stems.items() if stem.lower().endswith(ending)}


def _by_case(
    ending: str, folder: str, known: Collection[str], settings: Assessment
) -> tuple[dict[str, list[Path]], list[Path]]:
    """Returns the volumes with this ending by the key of their case, and those of no known case."""
    finder = CaseFinder(known, settings.ids)
    files = grouped((finder.named(name), path) for path, name in _files_ending_in(ending, folder).items())
    return {key: paths for key, paths in files.items() if key is not None}, files.get(None, [])


def _softmax_of(path: str) -> str:
    """nnU-Net saves a case's softmax as an npz beside its mask. picai_eval prefers that file too."""
    archive = Path(path).with_name(f"{image_stem(Path(path))}.npz")
    return str(archive) if archive.is_file() else path


def _refuse_maps_as_reference(folder: str) -> InputError:
    cause = f"the folder holds detection maps, but no annotation that is named CASE{_LABEL}"
    remedy = "Name the folder of annotations as `reference`, or give them such names if they share this folder."
    return refuse_file(folder, cause, remedy, code="MISSING_FILE")
