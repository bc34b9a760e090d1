"""Finds and reads the masks of ensemble members, dropout passes or Laplace samples, which have a folder each."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from medassay.analyses.uncertainty.mask_runs import edges_by_structure
from medassay.errors import InputError, Problem, Problems
from medassay.evaluation.case_files import find_predictions
from medassay.evaluation.task import Request
from medassay.formats.folders import refuse_case_file
from medassay.formats.label_maps import WHITE
from medassay.formats.lattices import index_of
from medassay.formats.values import word_key
from medassay.formats.volume import Volume
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.stats.arrays import Ints
from medassay.tasks.segmentation.jobs import MaskJobOptions
from medassay.tasks.segmentation.pairs import CaseMasks, read_case, read_reference
from medassay.tasks.segmentation.structures import Structures

_Content = TypeVar("_Content")

SAME_NAMES = "Give the structures the same names as in the model's `predictions`."
_ONE_FOLDER_EACH = 'Give each member, pass or sample a folder of its own, and name them all, as in "members/*".'


@dataclass(frozen=True)
class DrawnMask:
    """One draw's mask of one case. Each structure has the name under which the model's own was scored."""

    edges: dict[str, Ints]  # of each structure that it has; see `mask_runs.py`
    was_map: bool  # whether it was cut from a probability map
    is_named: dict[str, bool]  # where structures are matched by name: whether its files name each, even if empty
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
        paths: Each draw's file or folder.
        options: How the model's own mask of this case is read.
        are_maps: For each draw, whether it is known to be a probability map, even if it holds only 0 and 1.
        scored_structures: The model's structures. Any other is left out.
    """
    reference, masks, problems = read_reference(reference_path), [], Problems()
    grid = None  # the first draw's. Another's may be padded differently, where it reaches beyond the reference.
    for path, is_map in zip(paths, are_maps, strict=True):
        with problems.gathering():
            case = read_case(reference, path, options, faint=is_map)
            grid = grid or case.reference
            masks.append(drawn_mask(case, grid, path, options, scored_structures))
    problems.raise_any()
    return masks


def drawn_mask(
    case: CaseMasks, grid: Volume, path: str, options: MaskJobOptions, scored_structures: Collection[str]
) -> DrawnMask:
    """Returns the mask that was read from `path`, on the `grid` that the case's other masks share."""
    structures = _under_scored_names(case.structures, case, scored_structures)
    is_named = _under_scored_names(_named_in(case), case, scored_structures)
    _refuse_unnamed(path, is_named, options)
    return DrawnMask(_edges_on(grid, case, structures, path), case.was_map, is_named, case.warnings)


def _under_scored_names(
    by_structure: Mapping[str, _Content], case: CaseMasks, scored_structures: Collection[str]
) -> dict[str, _Content]:
    if case.was_white and str(WHITE) in scored_structures:  # the other cases showed that 255 is not label 1
        return {str(WHITE): content for content in by_structure.values()}
    spellings = {word_key(name): name for name in scored_structures} if case.matches else {}
    respelt = {spellings.get(word_key(name), name): content for name, content in by_structure.items()}
    return {name: content for name, content in respelt.items() if name in scored_structures}


def _named_in(case: CaseMasks) -> dict[str, bool]:
    if not case.matches:
        return {}
    selection = case.matches["prediction"]
    return {name: name not in selection["missing"] for name in selection["found"]}


def _refuse_unnamed(path: str, is_named: Mapping[str, bool], options: MaskJobOptions) -> None:
    """A name that matches nothing must not be read as an empty mask, which would pass for disagreement."""
    unnamed = [name for name in is_named if not is_named[name]]
    if unnamed and options.missing == "refuse":
        remedy = f"{SAME_NAMES} If the files leave out a structure that is empty, set `missing_structures: empty`."
        raise refuse_case_file(
            Path(path), f"the mask does not name {quoted(unnamed)}", remedy, code="MISSING_STRUCTURE"
        )


def _edges_on(grid: Volume, case: CaseMasks, structures: Structures, path: str) -> dict[str, Ints]:
    """Returns the edges of a draw's structures, at their place on a grid that has the same steps."""
    if case.predicted.ndim != len(grid.shape):
        cause = "this mask has another number of axes than the same case's mask in the first folder"
        remedy = "Save every member, pass or sample in the same format."
        raise refuse_case_file(Path(path), cause, remedy, code="SHAPE_MISMATCH")
    corner = np.zeros(len(grid.shape), dtype=np.intp)
    if grid.origin is not None and case.reference.origin is not None:
        corner = np.rint(index_of(grid, case.reference.origin)).astype(np.intp)
    # Runs are quickest to find along the axis that is fastest in memory. Every draw must take the same one.
    axes = np.argsort(-np.abs(grid.voxels.strides), kind="stable")
    return edges_by_structure(case.predicted.transpose(axes), structures, corner[axes])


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
