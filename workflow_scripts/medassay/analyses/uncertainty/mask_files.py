"""Finds and reads the masks of ensemble members, dropout passes or Laplace samples, which have a folder each."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from medassay.analyses.uncertainty.mask_runs import edges_by_structure
from medassay.errors import InputError, Problem, Problems
from medassay.evaluation.case_files import find_predictions
from medassay.evaluation.task import Request
from medassay.formats.label_maps import WHITE, read_label_map
from medassay.formats.volume import Volume
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.stats.arrays import Ints
from medassay.tasks.segmentation.jobs import MaskJobOptions
from medassay.tasks.segmentation.pairs import read_case

_ONE_FOLDER_EACH = 'Give each member, pass or sample a folder of its own, and name them all, as in "members/*".'


@dataclass(frozen=True)
class DrawnMask:
    """One draw's mask of one case."""

    edges: dict[str, Ints]  # of each structure that it has; see `mask_runs.py`
    was_map: bool  # whether it was cut from a probability map
    warnings: list[Note]  # fragments, for `count_remarks`


def read_drawn_masks(
    reference_path: str,
    paths: Sequence[str],
    options: MaskJobOptions,
    *,
    are_maps: Sequence[bool],
    scored_structures: Collection[str],
) -> list[DrawnMask]:
    """Reads each draw's mask of one case, exactly as the model's own mask is read.

    Args:
        reference_path: The case's reference, which gives the grid and the numbering of the labels.
        paths: Each draw's file.
        options: How the model's own mask of this case is read.
        are_maps: For each draw, whether it is known to be a probability map, even if it holds only 0 and 1.
        scored_structures: The names under which the model's structures were scored.
    """
    reference = read_label_map(Path(reference_path))
    # Runs are quickest to find along the axis that is fastest in memory. Every draw must take the same one.
    strides = reference.voxels.strides
    axes = np.argsort(-np.abs(strides), kind="stable")
    masks, problems = [], Problems()
    for path, is_map in zip(paths, are_maps, strict=True):
        with problems.gathering():
            case = read_case(reference, path, options, faint=is_map)
            structures = case.structures
            if case.was_white and str(WHITE) in scored_structures:  # the other cases showed that 255 is not label 1
                structures = {str(WHITE): labels for labels in structures.values()}
            corner = _corner_on(reference, case.reference)
            edges = edges_by_structure(case.predicted.transpose(axes), structures, corner[axes])
            masks.append(DrawnMask(edges, case.was_map, case.warnings))
    problems.raise_any()
    return masks


def _corner_on(reference: Volume, volume: Volume) -> Ints:
    """Returns the index on the reference's grid of the first voxel of a volume that has the same steps."""
    if reference.steps is None or reference.origin is None or volume.origin is None:
        return np.zeros(len(reference.shape), dtype=np.intp)
    indices, *_ = np.linalg.lstsq(reference.steps.T, volume.origin - reference.origin, rcond=None)
    return np.asarray(np.rint(indices), dtype=np.intp)


def find_drawn_masks(
    method: str, folders: Sequence[str], request: Request, cases_by_split: dict[str, list[int]]
) -> dict[int, list[str]]:
    """Returns, for each of these cases, its file in each folder.

    Args:
        method: Its key in the config, such as `ensemble`.
        cases_by_split: The cases that the model itself predicts, as positions in the cohort.
    """
    cohort = replace(request.cohort, splits=cases_by_split)
    # The usual remedy for a missing file does not apply here, so the missing cases are refused below.
    request = replace(request, cohort=cohort, settings=replace(request.settings, missing_predictions="exclude"))
    files: dict[int, list[str]] = {case: [] for cases in cases_by_split.values() for case in cases}
    problems = Problems()
    for folder in folders:
        with problems.gathering():
            found = _files_in(folder, request, is_only_folder=len(folders) == 1)
            if missing := [case for case in files if case not in found]:
                cause = f"this folder of `{method}` lacks {count(len(missing), 'case')} that the model predicts"
                remedy = "Give a mask of each of these cases from every member, pass or sample, even if it is empty."
                ids = quoted(cohort.case_ids[case] for case in missing)
                raise InputError(Problem(folder, "", cause, remedy, ids, code="MISSING_CASE"))
            for case, paths in files.items():
                paths.append(found[case])
    problems.raise_any()
    return files


def _files_in(folder: str, request: Request, *, is_only_folder: bool) -> dict[int, str]:
    try:
        found = find_predictions(request, folder)
    except InputError as error:
        if not is_only_folder:
            raise
        # A folder that holds every member's subfolder looks like one with several files for each case.
        problems = [
            replace(problem, remedy=_ONE_FOLDER_EACH) if problem.code == "AMBIGUOUS_FILE" else problem
            for problem in error.problems
        ]
        raise InputError(*problems) from None
    return {case: path for files in found.files.values() for case, path in files.items()}


def refuse_unreadable(problems: Iterable[Problem], folders: Sequence[str]) -> None:
    """Raises the problems of single files, with one message for all the files of a folder that have one fault."""
    names_by_fault = grouped(_in_its_folder(problem, folders) for problem in problems)
    together = Problems()
    for fault, names in names_by_fault.items():
        together.add(replace(fault, where=count(len(set(names)), "file"), ids=quoted(names)))
    together.raise_any()


def _in_its_folder(problem: Problem, folders: Sequence[str]) -> tuple[Problem, str]:
    """Returns the problem as one of a folder, and the name of the file, which a case's problem has as its `ids`."""
    path = Path(problem.ids)
    for folder in folders:
        if path.is_relative_to(folder):
            return replace(problem, file=folder, ids=""), str(path.relative_to(folder))
    return replace(problem, ids=""), problem.ids
