"""Gathers the cases' scores into one table for each split, and checks what only all the cases together can show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from medassay.errors import InputError, Problem
from medassay.evaluation.case_files import count_remarks, find_predictions
from medassay.evaluation.task import MATCHES, CaseJob, CaseWork, Request, Scored, Scoring
from medassay.formats.label_maps import WHITE
from medassay.formats.label_meanings import require_one_numbering
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import listing, quoted
from medassay.settings import Assessment, refuse_setting
from medassay.tasks.segmentation.case_scores import CaseScores
from medassay.tasks.segmentation.columns import COLUMNS
from medassay.tasks.segmentation.jobs import mask_jobs
from medassay.tasks.segmentation.lesions.tables import lesion_files, lesion_tables
from medassay.tasks.segmentation.named_results import unify
from medassay.tasks.segmentation.structures import Structures, structure_name
from medassay.tasks.segmentation.swaps import find_swaps, warn_of_frequent_swaps


def score_folder(request: Request, work: CaseWork, folder: str | None = None) -> Scoring:
    """Scores a model's masks against their references.

    Args:
        request: The model and the cohort.
        work: Does the cases' jobs, or fetches their results.
        folder: Where the masks are, if they are not the model's `predictions`.
    """
    predictions = find_predictions(request, folder)
    jobs = mask_jobs(request, predictions)
    scoring = gather(request, jobs, cast(list[CaseScores], work(jobs)))
    return replace(
        scoring, notes=[*predictions.notes, *scoring.notes], warnings=[*predictions.warnings, *scoring.warnings]
    )


def gather(request: Request, jobs: Sequence[CaseJob], results: Sequence[CaseScores]) -> Scoring:
    """Joins the `results` of the `jobs`, which are in the same order, into the arrays that `columns.py` describes."""
    require_one_numbering((result["numbering"] for result in results), str(request.settings.reference))
    if any(result["was_map"] for result in results):
        results = [result.get("if_faint", result) for result in results]
    _refuse_ambiguous_relabelling(results, request.settings)
    structures: Structures | None = request.cohort.reference["structures"]
    named = unify(request, jobs, results) if any(result["matches"] for result in results) else None
    if named:
        results, structures = named.results, named.structures
    elif not structures:
        results = _with_white_kept_apart(results)
        structures = _one_structure_per_label(results)
    _require_one_unit(request, jobs, results)
    size_unit = results[0]["size_unit"]
    in_mm = results[0]["in_mm"]

    label_notes: list[Note] = []
    if named:
        label_warnings = named.warnings
    else:
        label_notes, label_warnings = _describe_labels(results, structures, str(request.settings.reference))
    swaps = find_swaps(results, structures, by_name=bool(named))
    warnings = [*warn_of_frequent_swaps(swaps), *label_warnings]
    if not in_mm:
        template = (
            "The mask files do not store a voxel size, so distances and tolerances are in {unit} instead of mm. Set "
            "`spacing` to get them in mm."
        )
        warnings.append(Note("NO_SPACING", template, unit=size_unit))
    warnings += count_remarks(results, "warnings")

    jobs_by_split = grouped((job.split, job) for job in jobs)
    results_by_split = grouped((job.split, result) for job, result in zip(jobs, results, strict=True))
    splits = {split: _tabulate(jobs_by_split[split], results_by_split[split], structures) for split in jobs_by_split}
    about: dict[str, Any] = {
        "structures": structures,
        "size_unit": size_unit,
        "distance_unit": "mm" if in_mm else size_unit,
        "swaps": [f"{swap.describe()}." for swap in swaps],
        "files": grouped((job.split, job.files["prediction"]) for job in jobs),
    }
    if named:
        about[MATCHES] = named.table
    files = lesion_files(splits, request.cohort, list(structures))
    return Scoring(splits, [*count_remarks(results, "notes"), *label_notes], warnings, files, about)


def _tabulate(jobs: Sequence[CaseJob], results: Sequence[CaseScores], structures: Structures) -> Scored:
    positions = {name: position for position, name in enumerate(structures)}
    table = np.full((len(jobs), len(structures), len(COLUMNS)), np.nan)
    for row, result in enumerate(results):
        for name, values in result["values"].items():
            table[row, positions[name]] = np.array(values, dtype=float)
    items = {}
    if jobs[0].options["lesions"]:
        items = lesion_tables(jobs, [result["lesions"] for result in results], list(structures))
    return Scored(np.array([job.case for job in jobs], dtype=np.intp), table, items=items)


def _labels_found(results: Sequence[CaseScores]) -> tuple[set[int], set[int]]:
    """Returns the labels of all references, and those of all predictions."""
    in_references: set[int] = set()
    in_predictions: set[int] = set()
    for result in results:
        in_references.update(result["in_reference"])
        in_predictions.update(result["in_prediction"])
    return in_references, in_predictions


def _refuse_ambiguous_relabelling(results: Sequence[CaseScores], settings: Assessment) -> None:
    in_references, in_predictions = _labels_found(results)
    ambiguous = (in_references | in_predictions).intersection(result["relabelled"] for result in results)
    if ambiguous:
        cause = (
            f"the label {listing(ambiguous)} could stand for the named structure in some masks, but is a different "
            "class in others"
        )
        raise refuse_setting(
            settings, "structures", cause, "Add that label to `structures` under its own name.", code="AMBIGUOUS_LABELS"
        )


def _with_white_kept_apart(results: Sequence[CaseScores]) -> Sequence[CaseScores]:
    """Where references number their classes in greys, a case with white alone has the class 255, and not 1."""
    in_references, _ = _labels_found(results)
    if in_references <= {1}:
        return results
    return [_as_white(result) if result["was_white"] else result for result in results]


def _as_white(result: CaseScores) -> CaseScores:
    return {
        **result,
        "in_reference": [WHITE for _ in result["in_reference"]],
        "in_prediction": [WHITE for _ in result["in_prediction"]],
        "values": {str(WHITE): result["values"]["1"]},
        "lesions": {str(WHITE): lesions for lesions in result["lesions"].values()},
        "notes": [],
    }


def _one_structure_per_label(results: Sequence[CaseScores]) -> Structures:
    in_references, in_predictions = _labels_found(results)
    return {str(label): [label] for label in sorted(in_references | in_predictions)}


def _require_one_unit(request: Request, jobs: Sequence[CaseJob], results: Sequence[CaseScores]) -> None:
    units = Counter(result["size_unit"] for result in results)
    if len(units) == 1:
        return
    usual_unit = units.most_common(1)[0][0]
    odd_cases = [job.case for job, result in zip(jobs, results, strict=True) if result["size_unit"] != usual_unit]
    ids = quoted(request.cohort.case_ids[case] for case in odd_cases)
    cause = (
        f"the sizes of the structures are in different units ({' and '.join(sorted(units))}), which cannot be averaged"
    )
    remedy = "Give `spacing` for the files that do not store a voxel size, and assess 2D and 3D masks separately."
    raise InputError(Problem(str(request.settings.reference), "", cause, remedy, ids, code="MIXED_UNITS"))


def _describe_labels(
    results: Sequence[CaseScores], structures: Structures, folder: str
) -> tuple[list[Note], list[Note]]:
    """Returns a note that counts the labels, and the warnings. Refuses a reference `folder` with nothing to score."""
    in_references, in_predictions = _labels_found(results)
    listed = {label for labels in structures.values() for label in labels}
    remedy = "Check that this is the right folder, and that `structures` lists the labels in its masks."
    if in_references and listed.isdisjoint(in_references):
        cause = f"the masks contain none of the listed structures, only the labels {listing(sorted(in_references))}"
        raise InputError(Problem(folder, "", cause, remedy, code="UNKNOWN_CLASS"))
    if not listed:
        raise InputError(Problem(folder, "", "every mask is empty", remedy, code="EMPTY_FILE"))

    note = Note(
        "LABELS_FOUND",
        "The number of distinct labels is {n_reference:,} in the reference masks ({folder}) and {n_predicted:,} in "
        "the predictions.",
        n_reference=len(in_references),
        folder=Path(folder).name,
        n_predicted=len(in_predictions),
    )
    warnings = []
    unlisted = sorted((in_references | in_predictions) - listed)
    if unlisted:
        template = (
            "These labels are in the masks but were not scored, because `structures` does not list them: {labels}."
        )
        warnings.append(Note("LABELS_NOT_SCORED", template, labels=listing(unlisted, most=10)))
    only_predicted = [
        name
        for name, labels in structures.items()
        if in_references.isdisjoint(labels) and not in_predictions.isdisjoint(labels)
    ]
    if only_predicted:
        template = "These structures were predicted but are in none of the reference masks: {structures}."
        names = listing(map(structure_name, only_predicted))
        warnings.append(Note("STRUCTURES_ONLY_PREDICTED", template, structures=names))
    return [note], warnings
