"""Gives the results of cases that were matched by name one list of structures, as label maps have by themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from medassay.errors import InputError, Problem
from medassay.evaluation.task import CaseJob, Request
from medassay.formats.values import word_key
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.tasks.segmentation.case_scores import CaseScores
from medassay.tasks.segmentation.jobs import MaskJobOptions
from medassay.tasks.segmentation.matches import Side, check_matches, structures_of_references, table_of_matches
from medassay.tasks.segmentation.selection import Values
from medassay.tasks.segmentation.structures import MACRO, Structures, numbered_in_order

_Content = TypeVar("_Content")


@dataclass(frozen=True)
class NamedResults:
    """A model's results, in which each structure has one spelling and is labelled by its position."""

    results: list[CaseScores]
    structures: Structures
    table: list[list[str]]  # of what matched what, with its header
    warnings: list[Note]


def unify(request: Request, jobs: Sequence[CaseJob], results: Sequence[CaseScores]) -> NamedResults:
    """Checks the matches of a model's `results`, of which at least one was matched by name."""
    options, folder = MaskJobOptions(**jobs[0].options), str(request.settings.reference)
    ids = [request.cohort.case_ids[job.case] for job in jobs]
    records = {case_id: result["matches"] for case_id, result in zip(ids, results, strict=True) if result["matches"]}
    if not options.structures and len(records) < len(results):
        cause = "some references name their structures, and the others have only labels"
        remedy = "Say what each structure is in both kinds, as in `structures: {liver: [1, Liver]}`."
        raise InputError(Problem(folder, "", cause, remedy, quoted(records), code="MISSING_KEY"))
    names = list(options.structures or structures_of_references(records.values()))
    if not names:
        raise InputError(
            Problem(folder, "", "every mask is empty", "Check that this is the right folder.", code="EMPTY_FILE")
        )
    if MACRO in names:
        cause = f"a structure is called {MACRO!r}, which is reserved for the mean over structures"
        raise InputError(Problem(folder, "", cause, "Give it another name in `structures`.", code="INVALID_VALUE"))

    stated: Values = {name: list(values) for name, values in (options.values or options.structures or {}).items()}
    spellings = {word_key(name): name for name in names}
    own = {spellings.get(word_key(name), name): values for name, values in (options.own_values or {}).items()}
    reference = Side("reference", folder, {case: each["reference"] for case, each in records.items()}, stated)
    predicted = {case: each["prediction"] for case, each in records.items()}
    prediction = Side("prediction", request.model.prediction_paths()[0], predicted, stated | own)
    prediction = prediction.only(names)
    warnings = check_matches(reference, prediction, names, options.missing, is_every_case=len(records) == len(results))
    if unknown := [name for name in own if name not in names]:
        template = (
            "The model's own `structures` lists {structures} that no reference has, and that went unscored: {names}."
        )
        warnings.append(
            Note("OWN_STRUCTURES_UNUSED", template, structures=count(len(unknown), "name"), names=quoted(unknown))
        )
    return NamedResults(
        results=[_under(names, result, options.structures or {}) for result in results],
        structures=numbered_in_order(names),
        table=table_of_matches(reference, prediction, names),
        warnings=warnings,
    )


def _under(names: Sequence[str], result: CaseScores, stated: Structures) -> CaseScores:
    """Returns a case's result under the shared spellings and labels, less the structures that no reference has."""
    spellings = {word_key(name): name for name in names}
    positions = {word_key(name): label for label, name in enumerate(names, 1)}
    own_labels = numbered_in_order(result["matches"]["structures"]) if result["matches"] else stated
    new_labels = {
        labels[0]: positions[word_key(name)]
        for name, labels in own_labels.items()
        if len(labels) == 1 and word_key(name) in positions
    }
    confusions = [pair for pair in result["confusions"] if set(pair) <= set(new_labels)]
    return {
        **result,
        "values": _respelt(result["values"], spellings),
        "lesions": _respelt(result["lesions"], spellings),
        "in_reference": [new_labels[label] for label in result["in_reference"] if label in new_labels],
        "in_prediction": [new_labels[label] for label in result["in_prediction"] if label in new_labels],
        "confusions": [(new_labels[label], new_labels[other]) for label, other in confusions],
    }


def _respelt(by_structure: Mapping[str, _Content], spellings: Mapping[str, str]) -> dict[str, _Content]:
    return {spellings[word_key(name)]: content for name, content in by_structure.items() if word_key(name) in spellings}
