"""Gives the results of cases that were matched by name one list of structures, as label maps have by themselves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from medassay.evaluation.task import CaseJob, Request
from medassay.formats.values import word_key
from medassay.notes import Note
from medassay.tasks.segmentation.case_scores import CaseScores
from medassay.tasks.segmentation.jobs import MaskJobOptions
from medassay.tasks.segmentation.matches import Record
from medassay.tasks.segmentation.model_matches import check_model
from medassay.tasks.segmentation.selection import Selection
from medassay.tasks.segmentation.structures import Structures, numbered_in_order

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
    options = MaskJobOptions(**jobs[0].options)
    checked = check_model(request, options.reading, jobs, [_record_of(result, options) for result in results])
    return NamedResults(
        results=[_under(checked.names, result, options.structures or {}) for result in results],
        structures=numbered_in_order(checked.names),
        table=checked.table,
        warnings=checked.warnings,
    )


def _record_of(result: CaseScores, options: MaskJobOptions) -> Record | None:
    """Two colour masks that are all black were read as grey label maps, but have no labels either."""
    if result["matches"] or options.structures or result["in_reference"] or result["in_prediction"]:
        return result["matches"]
    nothing = Selection([]).to_json()
    return {"structures": [], "reference": nothing, "prediction": nothing}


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
