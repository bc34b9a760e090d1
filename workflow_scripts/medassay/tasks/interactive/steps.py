"""Reads a folder with a mask for each interaction with each case. A case's objects are its reference's structures."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from medassay.cohort.case_files import CaseFinder, list_images, refuse_files, refuse_several
from medassay.cohort.predictions import account_for_missing, prediction_sources
from medassay.errors import InputError, Problem, Problems
from medassay.evaluation.task import CaseJob, Request
from medassay.formats.folders import image_stem
from medassay.formats.label_maps import WHITE
from medassay.formats.roles import without_role
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import count
from medassay.settings import refuse_setting
from medassay.stats.labels import split_name
from medassay.tasks.interactive.options import MOST_INTERACTIONS
from medassay.tasks.interactive.runs import FIRST_REMEDY, ONE_ARM, Run, RunKey, RunsRead, interactions_of
from medassay.tasks.segmentation.case_scores import CaseScores, score_masks
from medassay.tasks.segmentation.jobs import MaskJobOptions, job_options
from medassay.tasks.segmentation.metrics import StructurePair, dice
from medassay.tasks.segmentation.pairs import read_case, read_reference

_STEP_WORDS = r"clicks?|interactions?|iter(?:ation)?|step|round|prompts?"
_STEP = re.compile(rf"(?P<name>.*?)[-_. ]?(?:(?:{_STEP_WORDS})[-_. ]?)?(?P<step>\d+)", re.IGNORECASE)
_LAYOUTS = "Save them as CASE/1.nii.gz, CASE_click1.nii.gz or click1/CASE.nii.gz, with any mask's extension."

_MasksByStep = dict[int, Path]


class StepScores(CaseScores):
    """The scores of a case's last mask, and each object's Dice at every step."""

    objects: dict[str, list[float]]


def step_jobs(request: Request, read: RunsRead) -> list[CaseJob]:
    """Returns a job for each case, and adds notes on the folders to `read`.

    A job's files are the `reference`, each mask under its interaction's number, and the last again as the `prediction`.
    """
    settings = request.settings
    if not settings.reference:
        cause = "the predictions are a folder of masks, but there are no reference masks to compare them with"
        raise refuse_setting(
            settings, "reference", cause, "Add `reference`, or give a log as `predictions`.", code="MISSING_KEY"
        )
    budget = interactions_of(settings).budget or MOST_INTERACTIONS
    jobs = []
    for split, folder, cohort in prediction_sources(request.model, request.cohort, settings):
        masks_by_key = _find_masks(folder, request)
        keys = {case: cohort.case_keys[case] for case in cohort.splits[split]}
        masks = {case: masks_by_key[key] for case, key in keys.items() if key in masks_by_key}
        read.warnings += account_for_missing(masks, split, folder, cohort, settings)
        read.notes.append(_describe_folder(folder, split, masks, budget, n_other_cases=len(masks_by_key) - len(masks)))
        options = job_options(request, masks)
        for case, paths in masks.items():
            steps = [step for step in paths if step <= budget]
            files = {str(step): str(paths[step]) for step in steps}
            files["reference"] = cohort.reference["files"][case]
            files["prediction"] = str(paths[max(steps)])
            jobs.append(CaseJob(split, case, files, options[case].to_json()))
    return jobs


def steps_of(job: CaseJob) -> list[int]:
    """Returns the interactions that a job has masks for. A job for a final mask alone has none."""
    return sorted(int(role) for role in job.files if role.isdigit())


def score_steps(job: CaseJob, *, measuring: bool) -> StepScores:
    """Scores each of a job's masks. Without `measuring`, the last one gets no surface distances."""
    options = MaskJobOptions(**job.options)
    reference = read_reference(job.files["reference"])
    dice_by_step = []
    for step in steps_of(job):
        case = read_case(reference, job.files[str(step)], options)
        pairs = {
            name: StructurePair.of(case.masks, case.overlap, labels, surface=None)
            for name, labels in case.structures.items()
        }
        objects = {name: pair for name, pair in pairs.items() if pair.n_reference}
        dice_by_step.append([dice(pair) for pair in objects.values()])
    # Objects are matched by position: a binary reference's is called 1 or 255, depending on the mask beside it.
    curves = [list(curve) for curve in zip(*dice_by_step, strict=True)]
    return {**score_masks(case, options, measuring=measuring), "objects": dict(zip(objects, curves, strict=True))}


def add_runs(read: RunsRead, jobs: Sequence[CaseJob], results: Sequence[StepScores], structures: Sequence[str]) -> None:
    """Adds a run for each object to `read`.

    Args:
        read: What `step_jobs` was given.
        jobs: What it returned.
        results: Their results, in the same order.
        structures: The names of the structures in all the final masks.
    """
    for job, result in zip(jobs, results, strict=True):
        is_white = result["was_white"] and str(WHITE) in structures
        for name, curve in result["objects"].items():
            key = RunKey(job.case, ONE_ARM, str(WHITE) if is_white else name, repeat="")
            from_initial_state = curve if "0" in job.files else [math.nan, *curve]
            read.runs.setdefault(job.split, []).append(Run(key, {"dice": from_initial_state}))
    n_empty = sum(not result["objects"] for result in results)
    if n_empty:
        template = "{cases} an empty reference mask, and so no object to segment."
        read.notes.append(Note("CASES_WITHOUT_OBJECTS", template, cases=count(n_empty, "case has", "cases have")))
    for job in jobs:
        if job.split not in read.runs:
            where = f"split {job.split!r}"
            raise InputError(
                Problem("`reference`", where, "every mask is empty", "Check the folder.", code="EMPTY_FILE")
            )


def _describe_folder(
    folder: str, split: str, masks: Mapping[int, _MasksByStep], budget: int, *, n_other_cases: int
) -> Note:
    steps = [step for paths in masks.values() for step in paths]
    n_beyond = sum(step > budget for step in steps)
    unused = ""
    if n_beyond:
        unused += f"; left out {n_beyond:,} beyond the maximum number of interactions"
    if n_other_cases:
        unused += f"; did not need the masks of {count(n_other_cases, 'other case')}"
    return Note(
        "STEP_MASKS_FOUND",
        "{folder}: found {masks} for the {split_name}{unused}.",
        folder=Path(folder).name,
        masks=count(len(steps), "mask"),
        split=split,
        split_name=split_name(split),
        unused=unused,
    )


def _find_masks(folder: str, request: Request) -> dict[str, _MasksByStep]:
    """Returns each case's masks by its key, numbered so that 1 follows the first interaction."""
    finder = CaseFinder(request.known_cases, request.settings.ids)
    files = grouped((_case_and_step(path, Path(folder), finder), path) for path in list_images(folder))
    problems = Problems()
    strays = files.pop(None, [])
    if strays:
        cause = f"{count(len(strays), 'file is', 'files are')} not named for a known case and an interaction"
        remedy = f"{_LAYOUTS} For final masks that go with a log, use `masks`."
        problems.add(*refuse_files(folder, cause, remedy, strays, code="UNKNOWN_ID").problems)
    with problems.gathering():
        refuse_several(folder, files)

    paths = {key: files[key][0] for key in sorted(key for key in files if key is not None)}
    first_step = interactions_of(request.settings).first
    numbered_zero = [path for (_, step), path in paths.items() if step == 0]
    if first_step is None and numbered_zero:
        cause = "the mask numbered 0 could be the result of the first interaction or the state before it"
        raise refuse_files(folder, cause, FIRST_REMEDY, numbered_zero, code="AMBIGUOUS_FILE")
    shift = 1 if first_step == 0 else 0
    masks: dict[str, _MasksByStep] = {}
    for (case, step), path in paths.items():
        masks.setdefault(case, {})[step + shift] = path
    with problems.gathering():
        _refuse_gaps(folder, masks)
    problems.raise_any()
    return masks


def _refuse_gaps(folder: str, masks: Mapping[str, _MasksByStep]) -> None:
    after_gaps = []
    for paths in masks.values():
        after_gaps += [path for step, path in paths.items() if step > 1 and step - 1 not in paths]
    if after_gaps:
        cause = f"the mask before {count(len(after_gaps), 'file')} is missing, so the interactions cannot be counted"
        raise refuse_files(folder, cause, "Save a mask for every interaction.", after_gaps, code="MISSING_FILE")


def _case_and_step(path: Path, root: Path, finder: CaseFinder) -> tuple[str, int] | None:
    """Returns the key of the case that a mask is named for and its interaction's number, or None if it has neither."""
    folders = ["", "", *path.relative_to(root).parent.parts]
    grandparent, parent = folders[-2:]
    stem = without_role(image_stem(path))
    # Each layout is the name that may be the case's, and the match that may hold the step.
    if stem == parent and not stem.isdigit():
        layouts = [(parent, _STEP.fullmatch(grandparent))]  # click1/CASE/CASE_seg, as MONAI saves
    else:
        in_stem = _STEP.fullmatch(stem)
        layouts = [(parent, in_stem), (stem, _STEP.fullmatch(parent))]  # CASE/1 and click1/CASE
        # With no mark before the number, case1 and its mask 2 could not be told from case12.
        if in_stem and in_stem.end("name") < in_stem.start("step"):
            layouts.append((in_stem["name"], in_stem))  # CASE_click1
    for name, match in layouts:
        if name and match:
            case = finder.named(name)
            if case:
                return case, int(match["step"])
    return None
