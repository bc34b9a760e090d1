"""Joins folders that hold a file for each case to the cohort, for the tasks that score such files."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from medassay.cohort.case_files import POSTPROCESSED, CaseFinder, refuse_files
from medassay.cohort.cases import Cases
from medassay.cohort.cohort import CaseRows
from medassay.cohort.folder_cases import cases_in
from medassay.cohort.predictions import account_for_missing, prediction_sources
from medassay.errors import InputError, Problem, Problems
from medassay.evaluation.task import Request
from medassay.formats.folders import files_under, format_of
from medassay.formats.tables import Table
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment
from medassay.stats.labels import split_name


@dataclass
class Found:
    """A model's prediction files."""

    files: dict[str, dict[int, str]] = field(default_factory=dict)  # by split, then by position in the cohort
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)


def table_of_reference(settings: Assessment) -> Table | None:
    """Returns the cases that the `reference` folder holds, or None where the config has a table of `cases`."""
    return None if settings.cases else cases_in(str(settings.reference))


def find_files(folder: str, cases: CaseRows, settings: Assessment) -> tuple[list[str | None], list[Note]]:
    """Finds the scored cases' files in a folder, which may hold other files too.

    Returns:
        Each case's file or folder, or None, and a note that counts the files that are used and those that are not.
    """
    finder = CaseFinder(cases.known_cases, settings.ids)
    files_by_key, strays = finder.sort(folder)
    used = {key: files_by_key[key] for key in cases.ids.keys if key in files_by_key}
    sources = finder.sources(folder, used)
    files = [sources.get(key) for key in cases.ids.keys]
    n_used = sum(map(len, used.values()))
    n_others = len(strays) + sum(map(len, files_by_key.values())) - n_used
    name = Path(folder).name
    if not n_others:
        return files, [
            Note(
                "CASE_FILES_USED",
                "{folder}: {files} matched an evaluated case.",
                folder=name,
                files=count(n_used, "file"),
            )
        ]
    note = Note(
        "CASE_FILES_PARTLY_USED",
        "{folder}: {files} matched an evaluated case, and {others} left out for matching none.",
        folder=name,
        files=count(n_used, "file"),
        others=count(n_others, "other file was", "other files were"),
    )
    return files, [note]


def find_references(cases: CaseRows, settings: Assessment) -> tuple[list[str | None], list[Note]]:
    """Does what `find_files` does for the `reference` folder, and refuses a case that has no file there."""
    files, notes = find_files(str(settings.reference), cases, settings)
    missing = [case_id for case_id, file in zip(cases.ids.spellings, files, strict=True) if file is None]
    if missing:
        cause = f"{len(missing):,} of {count(len(files), 'evaluated case')} had no reference file"
        remedy = "Name each file after its case id. A case with nothing to segment needs an empty mask."
        raise InputError(Problem(str(settings.reference), "", cause, remedy, quoted(missing), code="MISSING_CASE"))
    return files, notes


def rows_without_reference(cases: Cases, rows: Collection[int], settings: Assessment) -> list[int]:
    """Returns the rows whose case has no file in the `reference` folder yet. The folder may still be empty."""
    folder = Path(str(settings.reference))
    if folder.is_dir() and not any(files_under(folder)):
        return list(rows)
    files_by_key, strays = CaseFinder(cases.all_cases.patient_of_case, settings.ids).sort(str(folder))
    if not files_by_key:  # masks that are all misnamed would otherwise pass for ones that have not arrived
        refuse_strays(str(folder), strays)
    return [row for row in rows if cases.ids.keys[row] not in files_by_key]


def find_predictions(request: Request, folder: str | None = None) -> Found:
    """Finds a model's file for each scored case.

    Args:
        request: The model and the cohort.
        folder: Where to look for every split's files, in place of the model's `predictions`.
    """
    model = replace(request.model, predictions=folder) if folder else request.model
    finder = CaseFinder(request.known_cases, request.settings.ids)
    predictions = Found()
    problems = Problems()
    for split, split_folder, cohort in prediction_sources(model, request.cohort, request.settings):
        with problems.gathering():
            _refuse_reference_folder(split_folder, request.settings)
            files_by_key, strays = finder.sort(split_folder)
            keys = {case: cohort.case_keys[case] for case in cohort.splits[split]}
            files = {case: files_by_key[key] for case, key in keys.items() if key in files_by_key}
            with problems.gathering():
                refuse_strays(split_folder, [path for path in strays if format_of(path) != "dicom"])
            with problems.gathering():
                predictions.files.setdefault(split, {}).update(finder.sources(split_folder, files))
            predictions.warnings += account_for_missing(files, split, split_folder, cohort, request.settings)
            predictions.warnings += _unread_dicom(split_folder, strays)
            n_others, fold = len(files_by_key) - len(files), cohort.only_fold_of(split)
            predictions.notes += _describe_folder(split_folder, split, fold, files, n_others=n_others)
    problems.raise_any()
    return predictions


def refuse_strays(folder: str, strays: list[Path]) -> None:
    """Refuses a folder of predictions if it has `strays`, which are files that belong to no known case."""
    if strays:
        cause = f"{count(len(strays), 'file is', 'files are')} named for no known case"
        remedy = "Name each file after its case id, or take it out of the folder."
        raise refuse_files(folder, cause, remedy, strays, code="UNKNOWN_ID")


def count_remarks(results: Iterable[Mapping[str, Any]], kind: str) -> list[Note]:
    """Returns each distinct remark on the cases once, with the number of cases that it holds for.

    Args:
        results: Each case's result.
        kind: The key, `notes` or `warnings`, under which a result lists its remarks. Each is a `Note.to_json()` whose
            words complete the sentence "In 3 cases, ...".
    """
    n_cases: Counter[tuple[str, str]] = Counter()
    for result in results:
        distinct_remarks = dict.fromkeys(map(_code_and_words, result[kind]), 1)
        n_cases.update(distinct_remarks)
    return [
        Note("REMARK_ON_CASES", "In {cases}, {remark}.", cases=count(number, "case"), remark=words, remark_code=code)
        for (code, words), number in n_cases.items()
    ]


def _code_and_words(remark: Mapping[str, Any]) -> tuple[str, str]:
    note = Note.from_json(remark)
    return note.code, str(note)


def _unread_dicom(folder: str, strays: list[Path]) -> list[Note]:
    """Unlike other strays, these are not refused, because scans are often kept beside the masks made from them."""
    n_files = sum(format_of(path) == "dicom" for path in strays)
    template = (
        "In the folder {folder}, {files} not read. A DICOM file is read only if it is named for a case, or lies in a "
        "case's folder, and that case has no file in another format."
    )
    files = count(n_files, "DICOM file was", "DICOM files were")
    return [Note("DICOM_NOT_READ", template, folder=Path(folder).name, files=files)] if n_files else []


def _refuse_reference_folder(folder: str, settings: Assessment) -> None:
    if Path(folder).resolve() == Path(str(settings.reference)).resolve():
        cause = "this folder is both the reference and a model's predictions"
        raise InputError(
            Problem(
                folder, "", cause, "Give the folder that holds the predictions of this model.", code="CONFLICTING_KEYS"
            )
        )


def _describe_folder(
    folder: str, split: str, fold: str, files: Mapping[int, list[Path]], *, n_others: int
) -> list[Note]:
    fields = {
        "folder": Path(folder).name,
        "files": count(sum(map(len, files.values())), "file"),
        "split": split,
        "set_name": split_name(split) + (f" in fold {fold}" if fold else ""),
    }
    if n_others:
        template = "{folder}: {files} matched a case of the {set_name}, and {others} not needed for that set."
        notes = [
            Note("PREDICTION_FILES_PARTLY_USED", template, **fields, others=count(n_others, "other was", "others were"))
        ]
    else:
        notes = [Note("PREDICTION_FILES_USED", "{folder}: {files} matched a case of the {set_name}.", **fields)]
    reads_postprocessed = any(POSTPROCESSED in paths[0].parts for paths in files.values())
    if Path(folder, POSTPROCESSED).is_dir() and not reads_postprocessed:
        template = "The subfolder `{folder}` was not read. To assess the masks in it, give its path as the predictions."
        notes.append(Note("POSTPROCESSED_NOT_READ", template, folder=POSTPROCESSED))
    return notes
