"""Gathers what was matched by name in all of a model's cases, and has it checked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from medassay.errors import InputError, Problem
from medassay.evaluation.task import CaseJob, Request
from medassay.formats.values import word_key
from medassay.notes import Note
from medassay.phrases import quoted
from medassay.tasks.segmentation.by_name import Reading
from medassay.tasks.segmentation.matches import Record, Side, check_matches, table_of_matches
from medassay.tasks.segmentation.structures import MACRO


@dataclass(frozen=True)
class ModelMatches:
    names: list[str]  # of the structures
    table: list[list[str]]  # of what matched what, with its header
    warnings: list[Note]


def check_model(
    request: Request, reading: Reading, jobs: Sequence[CaseJob], records: Sequence[Record | None]
) -> ModelMatches:
    """Refuses a model whose names do not match. A job whose two files are plain label maps has no record."""
    folder, is_every_case = str(request.settings.reference), all(records)
    by_case = {request.cohort.case_ids[job.case]: record for job, record in zip(jobs, records, strict=True) if record}
    names = list(reading.values or _names_in_references(by_case, folder, is_every_case=is_every_case))
    spellings = {word_key(name): name for name in names}
    stated, own = reading.values or {}, reading.own_values or {}
    own_values = {spellings[word_key(name)]: values for name, values in own.items() if word_key(name) in spellings}

    reference = Side("reference", folder, {case: record["reference"] for case, record in by_case.items()}, stated)
    predicted = {case: record["prediction"] for case, record in by_case.items()}
    prediction = Side("prediction", request.model.prediction_paths()[0], predicted, stated | own_values)
    warnings = check_matches(reference, prediction, names, reading.missing, is_every_case=is_every_case)
    if unknown := [name for name in own if word_key(name) not in spellings]:
        template = "These structures of the model were not scored, because no reference names them: {names}."
        warnings.append(Note("OWN_STRUCTURES_UNUSED", template, names=quoted(unknown)))
    return ModelMatches(names, table_of_matches(reference, prediction, names), warnings)


def _names_in_references(records: Mapping[str, Record], folder: str, *, is_every_case: bool) -> list[str]:
    """Returns every name that a reference has, in order of appearance and as it was first spelt."""
    if not is_every_case:
        cause = "some references name their structures, and the others have only labels"
        remedy = "Say what each structure is in both kinds, as in `structures: {liver: [1, Liver]}`."
        raise InputError(Problem(folder, "", cause, remedy, quoted(records), code="MISSING_KEY"))
    spellings: dict[str, str] = {}
    for record in records.values():
        for name in record["reference"]["found"]:
            spellings.setdefault(word_key(name), name)
    if not spellings:
        remedy = "Check that this is the right folder."
        raise InputError(Problem(folder, "", "every mask is empty", remedy, code="EMPTY_FILE"))
    if MACRO in spellings.values():
        cause = f"a structure is called {MACRO!r}, which is reserved for the mean over structures"
        raise InputError(Problem(folder, "", cause, "Give it another name in `structures`.", code="INVALID_VALUE"))
    return list(spellings.values())
