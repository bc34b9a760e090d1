"""Readers' masks: the Dice of each with each, and whether a model overlaps with them as well as they do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from medassay.analyses.readers.agreement import ALL_READERS, Entry, estimated, pair_name
from medassay.analyses.readers.agreement_metrics import DICE, mean_over_cases
from medassay.analyses.readers.agreement_with_models import against_the_readers
from medassay.analyses.readers.gate import reader_claim
from medassay.analyses.readers.names import distinct_names
from medassay.analyses.readers.result import Findings
from medassay.analyses.readers.study import LONE_ARM, Panel, ReaderStudy
from medassay.analyses.uncertainty.mask_files import drawn_mask, refuse_unreadable
from medassay.analyses.uncertainty.mask_runs import NO_EDGES, pairwise_dice
from medassay.errors import InputError, Problem
from medassay.evaluation.case_files import find_predictions
from medassay.evaluation.task import Evaluation, Request
from medassay.formats.values import word_key
from medassay.notes import Note
from medassay.phrases import count, listing, quoted
from medassay.settings import Model, refuse_setting
from medassay.stats.arrays import Bools, Floats
from medassay.stats.summaries import mean_of_defined
from medassay.tasks.segmentation.case_scores import score_files
from medassay.tasks.segmentation.jobs import MaskJobOptions, job_options, mask_jobs
from medassay.tasks.segmentation.pairs import read_case, read_reference
from medassay.tasks.segmentation.scores import gather
from medassay.verdicts import Claim

_FEWEST_TO_DOUBT = 5  # cases; two people do not draw so many alike to the last voxel


@dataclass(frozen=True)
class _Side:
    """A reader or a model. Its files and their options are by the case's position in the cohort."""

    name: str
    files: dict[int, str]
    options: dict[int, MaskJobOptions]
    structures: list[str]


@dataclass(frozen=True)
class _Overlaps:
    """The masks of one structure. The sides are the readers and then the models.

    Attributes:
        dice: Shape (n_sides, n_sides, n_cases). Two empty masks have 1, and a missing mask has NaN.
        is_drawn: Whether a mask has any voxel, shape (n_sides, n_cases).
    """

    dice: Floats
    is_drawn: Bools

    def of_pairs(self, pairs: Sequence[tuple[int, int]], sides: Sequence[int]) -> Floats:
        """Returns a row for each pair, with NaN in the cases where none of the `sides` drew the structure."""
        first, second = np.transpose(pairs)
        return np.where(self.is_drawn[list(sides)].any(axis=0), self.dice[first, second], np.nan)


def mask_agreement(study: ReaderStudy) -> tuple[Panel, Findings]:
    """Returns who drew which cases, the readers' agreement, and each model's comparison with them."""
    readers, notes = [], []
    for name, folder in _folders(study).items():
        side, remarks = _reader(name, folder, study)
        readers.append(side)
        notes += remarks
    cases = np.unique([case for reader in readers for case in reader.files])
    was_read = np.array([[np.isin(cases, list(reader.files)) for reader in readers]])
    names = [reader.name for reader in readers]
    panel = Panel(str(study.options.masks), [LONE_ARM], names, cases, study.patients_of(cases)[0], was_read)
    claims = _on_missing_masks(panel, study)

    sides = [*readers, *(_model(run, study) for run in study.models.values())]
    everyone = range(len(readers))
    pairs = list(combinations(everyone, 2))
    groups = {ALL_READERS: list(everyone), **{pair_name(names[a], names[b]): [a, b] for a, b in pairs}}
    by_structure = _overlaps(sides, cases.tolist(), study)
    entries, differences = [], []
    for structure, overlaps in by_structure.items():
        for group, members in groups.items():
            dice = mean_of_defined(overlaps.of_pairs(list(combinations(members, 2)), members))
            entries.append(
                Entry(LONE_ARM, group, mean_over_cases(structure, DICE, dice, panel.patients, panel.n_patients))
            )
    for position, model in enumerate(study.models, start=len(readers)):
        for structure, overlaps in by_structure.items():
            members = [*everyone, position]
            if overlaps.is_drawn[members].any():
                among_readers = overlaps.of_pairs(pairs, members)
                with_model = overlaps.of_pairs([(reader, position) for reader in everyone], members)
                differences.append(
                    against_the_readers((LONE_ARM, model), structure, DICE, among_readers, with_model, panel, study)
                )
    claims += _on_copies(sides, list(by_structure.values()), panel)
    return panel, estimated(entries, panel, study, differences).joined_with(Findings(claims=claims, notes=notes))


def _folders(study: ReaderStudy) -> dict[str, str]:
    folders = study.options.mask_folders()
    if len(folders) < 2:
        cause = f"the pattern finds the masks of {count(len(folders), 'reader')}, and agreement needs at least two"
        remedy = "Give each reader a folder. A relative path starts at the config's folder."
        raise refuse_setting(study.settings, "readers.masks", cause, remedy, code="MISSING_FILE")
    if len(distinct_names(list(folders))) < len(folders):
        cause = f"two of the folders {quoted(folders, most=20)} seem to be of the same reader"
        raise refuse_setting(study.settings, "readers.masks", cause, "Keep one folder for each reader.")
    return folders


def _reader(name: str, folder: str, study: ReaderStudy) -> tuple[_Side, list[Note]]:
    """Scores a reader's masks against the reference as a model's are, so that they pass the same checks."""
    cohort = replace(study.cohort, splits={study.split: study.cohort.splits[study.split]})
    request = Request(Model(name, folder), cohort, study.settings, study.known_cases)
    # A reader's folder may be the reference too. Missing masks are accounted for over all the readers.
    lenient = replace(study.settings, reference=None, missing_predictions="exclude")
    jobs = mask_jobs(request, find_predictions(replace(request, settings=lenient)))
    results, problems = [], list[Problem]()
    for job in jobs:
        try:
            results.append(score_files(job, measuring=False))
        except InputError as error:
            problems += error.problems
    refuse_unreadable(problems, [folder])
    scoring = gather(request, jobs, results)
    files = {job.case: job.files["prediction"] for job in jobs}
    template = "The masks of the reader {reader} were checked as a model's predictions are. {warning}"
    notes = [
        Note("READER_MASKS", template, reader=name, warning=str(warning))
        for warning in scoring.warnings
        if warning.code != "NO_SPACING"  # Dice needs none
    ]
    return _Side(name, files, job_options(request, files), list(scoring.about["structures"])), notes


def _model(run: Evaluation, study: ReaderStudy) -> _Side:
    files = dict(zip(run.scored[study.split].cases.tolist(), run.about["files"][study.split], strict=True))
    request = Request(run.model, study.cohort, study.settings, study.known_cases)
    return _Side(run.model.name, files, job_options(request, files), list(run.about["structures"]))


def _on_missing_masks(panel: Panel, study: ReaderStudy) -> list[Claim]:
    """A missing file may mean that there was nothing to draw, so it is not passed over unless the config says so."""
    cases, was_read = study.cohort.splits[study.split], panel.was_read[0]
    n_expected = len(panel.readers) * len(cases)
    n_missing = n_expected - int(was_read.sum())
    if not n_missing:
        return []
    lacking = [name for name, own in zip(panel.readers, was_read, strict=True) if own.sum() < len(cases)]
    missing = f"{n_missing:,} of the readers' {n_expected:,} masks {'is' if n_missing == 1 else 'are'} missing"
    if study.options.missing_ratings != "exclude":
        remedy = (
            "Give an empty mask where a reader saw nothing to draw. If a reader never saw these cases, set "
            "`missing_ratings: exclude` under `readers`."
        )
        incomplete = np.setdiff1d(cases, panel.cases[was_read.all(axis=0)])
        ids = quoted(study.cohort.case_ids[case] for case in incomplete)
        raise InputError(
            Problem(panel.path, "", f"{missing}, from {quoted(lacking)}", remedy, ids, code="MISSING_CASE")
        )
    finding = f"{missing}. Each case was analysed with the readers who drew it, if there were at least two."
    return [reader_claim("NOT_FULLY_CROSSED", panel.path, finding)]


def _overlaps(sides: Sequence[_Side], cases: Sequence[int], study: ReaderStudy) -> dict[str, _Overlaps]:
    """Returns those of each structure that anyone drew. Only one case's masks are in memory at a time."""
    structures = list({word_key(name): name for side in sides for name in side.structures}.values())
    dice = np.full((len(structures), len(sides), len(sides), len(cases)), np.nan)
    is_drawn = np.zeros((len(structures), len(sides), len(cases)), dtype=bool)
    are_maps = [_has_maps(side, study) for side in sides]
    for column, case in enumerate(cases):
        reference, grid, masks = read_reference(study.cohort.reference["files"][case]), None, {}
        for position, side in enumerate(sides):
            if case in side.files:
                read = read_case(reference, side.files[case], side.options[case], faint=are_maps[position])
                grid = grid or read.reference
                masks[position] = drawn_mask(read, grid, side.files[case], side.options[case], structures)
        for row, structure in enumerate(structures):
            # Under `not_annotated`, a reader whose files do not name a structure has not looked at it.
            present = [
                position
                for position, mask in masks.items()
                if mask.is_named.get(structure, True)
                or sides[position].options[case].missing != "not_annotated"
                or position >= len(sides) - len(study.models)
            ]
            if present:
                edges = [masks[position].edges.get(structure, NO_EDGES) for position in present]
                dice[row, :, :, column][np.ix_(present, present)] = pairwise_dice(edges)
                is_drawn[row, present, column] = [len(own) > 0 for own in edges]
    return {name: _Overlaps(dice[row], is_drawn[row]) for row, name in enumerate(structures) if is_drawn[row].any()}


def _has_maps(side: _Side, study: ReaderStudy) -> bool:
    """An image of 0 and 1 is a faint probability map, and no mask, if any other of the side's files is a map."""
    references = study.cohort.reference["files"]
    return any(
        read_case(read_reference(references[case]), path, side.options[case]).was_map
        for case, path in side.files.items()
        if side.options[case].threshold is not None
    )


def _on_copies(sides: Sequence[_Side], by_structure: Sequence[_Overlaps], panel: Panel) -> list[Claim]:
    copies = []
    for first, second in combinations(range(len(sides)), 2):
        if by_structure and first < len(panel.readers):
            dice = np.vstack([overlaps.of_pairs([(first, second)], [first, second]) for overlaps in by_structure])
            if (mean_of_defined(dice) == 1).sum() >= max(_FEWEST_TO_DOUBT, np.isfinite(dice).any(axis=0).sum() / 2):
                copies.append(f"{sides[first].name} and {sides[second].name}")
    if not copies:
        return []
    finding = f"In most cases, the masks of {listing(copies, separator='; ')} are identical."
    return [reader_claim("IDENTICAL_MASKS", panel.path, finding)]
