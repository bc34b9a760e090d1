"""How far the masks of several draws agree, in each case and structure. The reference's contours play no part."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from medassay.analyses.uncertainty.mask_files import (
    SAME_NAMES,
    DrawnMask,
    find_drawn_masks,
    read_drawn_masks,
    refuse_unreadable,
)
from medassay.analyses.uncertainty.mask_runs import NO_EDGES, pairwise_dice
from medassay.errors import Problem, Problems
from medassay.evaluation.case_files import count_remarks
from medassay.evaluation.task import Evaluation, Request
from medassay.grouping import grouped
from medassay.notes import Note, notes_to_json
from medassay.phrases import quoted
from medassay.progress import counted
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.tasks.segmentation.columns import PREDICTED_VOLUME_COLUMN
from medassay.tasks.segmentation.jobs import job_options

# Two draws with this mean Dice are the same: a GPU's rounding alone moves a few voxels across a threshold.
SAME_DICE = 0.9999


@dataclass(frozen=True)
class Agreement:
    """The mean Dice between each pair of one method's draws. The arrays have a row for each case of the cohort.

    Attributes:
        method: Its key in the config.
        by_structure: A column for each of the model's structures. It is 1 where no draw has the structure.
        by_case: The mean over the structures that any draw has, or 1 where every draw is empty.
        n_distinct: The number of draws that repeat no earlier one.
    """

    method: str
    by_structure: Floats
    by_case: Floats
    n_draws: int
    n_distinct: int
    warnings: list[Note]

    def of(self, cases: Ints) -> Floats:
        """Returns the agreement of these cases, which is their confidence."""
        return self.by_case[cases]


@dataclass(frozen=True)
class _Comparison:
    """What is kept of one case's draws."""

    by_structure: dict[str, float]  # of each structure that any draw has
    dice_of_pairs: Floats  # shape (n_draws, n_draws), summed over those structures
    has_structure: Bools  # for each draw, whether it has any of the model's structures
    was_map: Bools  # for each draw
    is_named: list[dict[str, bool]]  # for each draw, as in `DrawnMask`
    warnings: list[Note]


def read_agreement(
    method: str, folders: Sequence[str], splits: Sequence[str], run: Evaluation, request: Request
) -> Agreement:
    """Reads and compares the draws of every case that the model predicts in these splits.

    Args:
        method: Its key in the config, such as `ensemble`.
        folders: Each has the masks or the probability maps of one draw.
    """
    cases_by_split = {split: run.scored[split].cases.tolist() for split in splits}
    files = find_drawn_masks(method, folders, request, cases_by_split)
    comparisons = _compare_cases(files, folders, run, request, are_maps=[False] * len(folders))
    # An image of 0 and 1 is a mask, or a map that is faint throughout. Only the folder's other files show which.
    are_maps = np.any([comparison.was_map for comparison in comparisons.values()], axis=0)
    doubtful = {case: files[case] for case, found in comparisons.items() if (are_maps & ~found.was_map).any()}
    comparisons |= _compare_cases(doubtful, folders, run, request, are_maps=are_maps.tolist())
    _refuse_names_never_found(folders, comparisons)
    _refuse_empty_draws(folders, comparisons, run, splits)

    structures = list(run.about["structures"])
    by_structure = np.full((len(run.cohort.case_ids), len(structures)), np.nan)
    by_case = np.full(len(by_structure), np.nan)
    for case, comparison in comparisons.items():
        by_structure[case] = [comparison.by_structure.get(name, 1.0) for name in structures]
        by_case[case] = np.mean(list(comparison.by_structure.values()) or [1.0])
    n_distinct = _count_distinct(list(comparisons.values()))
    return Agreement(method, by_structure, by_case, len(folders), n_distinct, _warnings(method, comparisons))


def _compare_cases(
    files: Mapping[int, list[str]],
    folders: Sequence[str],
    run: Evaluation,
    request: Request,
    *,
    are_maps: Sequence[bool],
) -> dict[int, _Comparison]:
    references, structures = run.cohort.reference["files"], run.about["structures"]
    options = job_options(request, files)
    comparisons, problems = {}, Problems()
    for case in counted("comparing masks", files):
        with problems.gathering():
            masks = read_drawn_masks(
                references[case], files[case], options[case], are_maps=are_maps, scored_structures=structures
            )
            comparisons[case] = _compare(masks)
    refuse_unreadable(problems.found, folders)
    return comparisons


def _compare(masks: Sequence[DrawnMask]) -> _Comparison:
    n_draws = len(masks)
    pairs = np.triu_indices(n_draws, 1)
    by_structure, dice_of_pairs = {}, np.zeros((n_draws, n_draws))
    for name in sorted({name for mask in masks for name in mask.edges}):
        dice = pairwise_dice([mask.edges.get(name, NO_EDGES) for mask in masks])
        by_structure[name] = float(dice[pairs].mean()) if n_draws > 1 else 1.0
        dice_of_pairs += dice
    return _Comparison(
        by_structure=by_structure,
        dice_of_pairs=dice_of_pairs,
        has_structure=np.array([bool(mask.edges) for mask in masks]),
        was_map=np.array([mask.was_map for mask in masks]),
        is_named=[mask.is_named for mask in masks],
        warnings=[warning for mask in masks for warning in mask.warnings],
    )


def _refuse_names_never_found(folders: Sequence[str], comparisons: Mapping[int, _Comparison]) -> None:
    """Even where a file may leave out an empty structure, one that no file of a draw names is likely misspelt."""
    problems = Problems()
    for draw, folder in enumerate(folders):
        by_structure = grouped(
            pair for comparison in comparisons.values() for pair in comparison.is_named[draw].items()
        )
        if unknown := [name for name, is_named in by_structure.items() if not any(is_named)]:
            cause = f"no case's mask in this folder names {quoted(unknown)}"
            problems.add(Problem(folder, "", cause, f"{SAME_NAMES} Save it even if empty.", code="UNKNOWN_CLASS"))
    problems.raise_any()


def _refuse_empty_draws(
    folders: Sequence[str], comparisons: Mapping[int, _Comparison], run: Evaluation, splits: Sequence[str]
) -> None:
    """A draw that was saved with other labels is read as empty, and would pass for one that disagrees."""
    if not any((run.scored[split].values[..., PREDICTED_VOLUME_COLUMN] > 0).any() for split in splits):
        return
    has_structure = np.any([comparison.has_structure for comparison in comparisons.values()], axis=0)
    cause = "none of the masks in this folder has any of the structures, although the model's own masks do"
    remedy = "Save them with the same labels, or on the same scale, as the model's `predictions`."
    problems = Problems()
    for folder, has_any in zip(folders, has_structure, strict=True):
        if not has_any:
            problems.add(Problem(folder, "", cause, remedy, code="UNKNOWN_CLASS"))
    problems.raise_any()


def _count_distinct(comparisons: Sequence[_Comparison]) -> int:
    n_compared = sum(len(comparison.by_structure) for comparison in comparisons)
    if not n_compared:  # every draw is empty
        return 1
    mean_dice = np.sum([comparison.dice_of_pairs for comparison in comparisons], axis=0) / n_compared
    repeats_an_earlier_draw = np.tril(mean_dice >= SAME_DICE, -1).any(axis=1)
    return int(np.count_nonzero(~repeats_an_earlier_draw))


def _warnings(method: str, comparisons: Mapping[int, _Comparison]) -> list[Note]:
    remarks = [{"warnings": notes_to_json(comparison.warnings)} for comparison in comparisons.values()]
    return [
        Note("REMARK_ON_DRAWS", "{remark} This concerns the masks of `{method}`.", remark=str(remark), method=method)
        for remark in count_remarks(remarks, "warnings")
    ]
