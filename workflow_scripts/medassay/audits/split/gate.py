"""The leakage audit: is any patient on both sides of a split, and can the split be made again?"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from medassay.audits.split.id_findings import (
    FORMS_DIFFER,
    POSSIBLE_OVERLAP,
    TRAINED_ON,
    UNUSUAL_ID,
    look_alike_claims,
    unusual_id_claims,
)
from medassay.audits.split.look_alikes import FormGap, PatientMatcher, Suspicion
from medassay.audits.split.overlaps import (
    PATIENT_OVERLAP,
    Overlaps,
    find_overlaps,
    partition_overlap_claim,
    trained_on_overlap_claim,
)
from medassay.cohort.all_cases import AllCases, Placement
from medassay.cohort.partitions import lists_training
from medassay.phrases import count, listing, sentences
from medassay.stats.labels import split_name
from medassay.verdicts import MAJOR, MINOR, Claim, GateResult

CODES = (
    PATIENT_OVERLAP,
    POSSIBLE_OVERLAP,
    FORMS_DIFFER,
    UNUSUAL_ID,
    "MISSING_SEED",
    "SINGLE_PARTITION",
    "ID_COL_NOT_PATIENT_LEVEL",
)

_PIXELS_NOT_CHECKED = {
    "DUPLICATE_IMAGES": "The images themselves were not compared.",
    "NEAR_DUPLICATE_IMAGES": "The images themselves were not compared.",
}
_WHY_PATIENTS_MATTER = (
    "One patient could have cases in both the training and the test set without being detected, and the confidence "
    "intervals treat cases as independent, so they may be too narrow."
)

TrainingLists = Mapping[str, Sequence[Placement]]  # each model's `trained_on`


class _IdFindings(NamedTuple):
    """The verdicts from comparing ids, and the overlapping patients behind them."""

    claims: list[Claim]
    overlaps: Overlaps


def audit_split(
    all_cases: AllCases,
    *,
    scope: str = "global",
    require_seed: bool = True,
    trained_on: TrainingLists | None = None,
    held_out: Collection[str] = ("test",),
    exact_ids: bool = False,
    is_medmnist: bool = False,
) -> GateResult:
    """Audits a split for leakage by its ids, and returns the verdicts. The pixel audit adds its own afterwards.

    Args:
        scope: `site` where each site numbers its own patients, and otherwise `global`.
        require_seed: Whether the split is random, and so needs a recorded seed.
        trained_on: Each model's training patients, by the model's name.
        held_out: The splits whose patients must be in no `trained_on` list.
        exact_ids: Whether ids that are spelled differently are always different patients.
        is_medmnist: Whether the cases are the images of a MedMNIST file, with no table from the user.
    """
    trained_on = trained_on or {}
    claims, overlaps = _compare_ids(all_cases, trained_on, held_out, scope, exact_ids=exact_ids)
    n_subjects, partition_sizes = _count_subjects(all_cases, scope)
    partitions = list(partition_sizes)

    if require_seed and all_cases.seed is None:
        claims.append(_missing_seed(all_cases))
    if not _has_two_sides(all_cases, partitions):
        claims.append(_single_partition(all_cases, partitions, list(trained_on)))
    if not all_cases.patient_level:
        claims.append(_no_patients_in_medmnist(all_cases) if is_medmnist else _not_patient_level(all_cases))

    not_checked = dict(_PIXELS_NOT_CHECKED)
    if not overlaps and (reason := _why_overlap_is_not_ruled_out(all_cases, partitions, trained_on, claims)):
        not_checked[PATIENT_OVERLAP] = reason
    return GateResult(
        "split",
        claims,
        _basis(all_cases, n_subjects, partitions, trained_on),
        not_checked,
        facts=_facts(all_cases, n_subjects, partition_sizes, overlaps),
        totals={"n_overlapping_subjects": len(overlaps)},
    )


def audit_training_list(
    model: str,
    training: Sequence[Placement],
    all_cases: AllCases,
    held_out: Collection[str],
    scope: str,
    *,
    exact_ids: bool,
) -> list[Claim]:
    """Returns the verdicts on one model's `trained_on` alone.

    Args:
        model: The model's name.
        training: The patients that its `trained_on` lists.
        held_out: The splits whose patients must not be among them.
        scope: `site` where each site numbers its own patients, and otherwise `global`.
        exact_ids: Whether ids that are spelled differently are always different patients.
    """
    matcher = PatientMatcher(all_cases, training, exact=exact_ids)
    return _compare_with_training_list(model, training, all_cases, held_out, matcher, scope).claims


def audit_not_run(reason: str) -> GateResult:
    """Returns the result of an audit whose inputs could not be read. It has every key of a real one."""
    facts = _facts(None, None, {}, {})
    return replace(GateResult.not_run("split", reason), facts=facts, totals={"n_overlapping_subjects": None})


def _compare_ids(
    all_cases: AllCases, trained_on: TrainingLists, held_out: Collection[str], scope: str, *, exact_ids: bool
) -> _IdFindings:
    """Compares the partitions with each other, and then each `trained_on` list with the held-out ones."""
    listed = [row for training in trained_on.values() for row in training]
    matcher = PatientMatcher(all_cases, listed, exact=exact_ids)
    claims, overlaps = _compare_partitions(all_cases, matcher, scope)
    for model, training in trained_on.items():
        findings = _compare_with_training_list(model, training, all_cases, held_out, matcher, scope)
        claims += findings.claims
        overlaps = findings.overlaps | overlaps  # a patient's first conflict is the one that is listed
    if all_cases.patient_level and not overlaps:
        claims += unusual_id_claims([*all_cases.placements, *listed], matcher, scope)
    return _IdFindings(claims, overlaps)


def _compare_partitions(all_cases: AllCases, matcher: PatientMatcher, scope: str) -> _IdFindings:
    comparisons = _comparisons(all_cases)
    claims = []
    overlaps: Overlaps = {}
    for context, placements in comparisons.items():
        if fold_overlaps := find_overlaps(placements, matcher, scope):
            claims.append(partition_overlap_claim(fold_overlaps, all_cases, matcher, scope=scope, context=context))
            overlaps = fold_overlaps | overlaps
    if overlaps:
        return _IdFindings(claims, overlaps)

    suspicions: list[Suspicion] = []
    gaps: list[FormGap] = []
    for placements in comparisons.values():
        suspicions += matcher.suspicions(placements, scope)
        gaps += matcher.form_gaps(placements)
    return _IdFindings(look_alike_claims(suspicions, gaps, patient_level=all_cases.patient_level), {})


def _comparisons(all_cases: AllCases) -> dict[str, list[Placement]]:
    """Returns the sets of placements within which a patient may have one partition only, by the words for each."""
    comparisons = defaultdict(list)
    for placement in all_cases.inner_folds:
        context = f" in {placement.fold}" if placement.fold else " of the cross-validation"
        comparisons[context].append(placement)

    by_fold = defaultdict(list)
    for placement in all_cases.placements:
        by_fold[placement.fold].append(placement)
    in_every_fold = by_fold.pop("", [])
    if not by_fold:
        comparisons[""] = in_every_fold
    for fold in sorted(by_fold):
        comparisons[f" in {fold}"] = [*in_every_fold, *by_fold[fold]]
    return comparisons


def _compare_with_training_list(
    model: str,
    training: Sequence[Placement],
    all_cases: AllCases,
    held_out: Collection[str],
    matcher: PatientMatcher,
    scope: str,
) -> _IdFindings:
    if not all(placement.patient.site for placement in training):
        scope = "global"  # a list without sites cannot tell two sites' patients apart, so every match counts
    evaluated = [placement for placement in all_cases.placements if placement.split in held_out]
    placements = [*training, *evaluated]
    all_overlaps = find_overlaps(placements, matcher, scope)
    overlaps = {person: rows for person, rows in all_overlaps.items() if _involves_list(rows)}
    if overlaps:
        return _IdFindings([trained_on_overlap_claim(overlaps, all_cases, model)], overlaps)

    suspicions = [pair for pair in matcher.suspicions(placements, scope) if _involves_list((pair.first, pair.second))]
    gaps = [gap for gap in matcher.form_gaps(placements) if _involves_list(gap)]
    list_name = f"the training data of {model}"
    claims = look_alike_claims(suspicions, gaps, patient_level=all_cases.patient_level, list_name=list_name)
    return _IdFindings(claims, {})


def _involves_list(placements: Iterable[Placement]) -> bool:
    return any(placement.split == TRAINED_ON for placement in placements)


def _count_subjects(all_cases: AllCases, scope: str) -> tuple[int, dict[str, int]]:
    """Returns the number of distinct patients in all, and in each partition in the order of their names."""
    subjects = defaultdict(set)
    for placement in all_cases.placements:
        subjects[placement.split].add(placement.patient.identity(scope))
    everyone = set().union(*subjects.values())
    return len(everyone), {split: len(subjects[split]) for split in sorted(subjects)}


def _has_two_sides(all_cases: AllCases, partitions: Sequence[str]) -> bool:
    return len(partitions) > 1 or bool(all_cases.inner_folds)


def _why_overlap_is_not_ruled_out(
    all_cases: AllCases, partitions: Sequence[str], trained_on: TrainingLists, claims: Sequence[Claim]
) -> str:
    """Says why finding no overlap does not show that there is none. It is empty where that does show it."""
    if form_findings := [claim.finding for claim in claims if claim.verdict == FORMS_DIFFER]:
        return sentences(*form_findings)
    if not trained_on:
        if not _has_two_sides(all_cases, partitions):
            return "Only one data set was supplied, so there was nothing to compare its patients with."
        inner_splits = {placement.split for placement in all_cases.inner_folds}
        if not lists_training([*partitions, *inner_splits]):
            return "The training patients were not supplied."
    if not all_cases.patient_level:
        return "The data do not say which patient each case came from."
    return ""


def _missing_seed(all_cases: AllCases) -> Claim:
    return Claim(
        "MISSING_SEED",
        MAJOR,
        all_cases.file,
        "No random seed is recorded for the division into training and test data.",
        "Without the seed, nobody can reproduce a random split or show that it was not chosen for its results.",
        "Give `split_seed` (--seed), a split_seed.txt beside the table, or a `seed` column. If the split was not "
        "random, set `split_source` to published, temporal or external (--no-require-seed).",
    )


def _single_partition(all_cases: AllCases, partitions: Sequence[str], models: Sequence[str]) -> Claim:
    finding = "No case is assigned to a data set."
    if partitions:
        finding = f"Only one data set, the {split_name(partitions[0])}, was supplied."
    if models:
        why = f"Its patients could be compared only with the listed training patients of {listing(models)}."
        remedy = "Check that each `trained_on` list is complete."
    else:
        why = "Its patients could not be compared with the training patients."
        remedy = "Add the training cases to the table, or list the training patients of each model in `trained_on`."
    return Claim("SINGLE_PARTITION", MINOR, all_cases.file, finding, why, remedy)


def _not_patient_level(all_cases: AllCases) -> Claim:
    stand_ins = {patient.key for patient in all_cases.patient_of_case.values()}
    if stand_ins and len(stand_ins) == len(all_cases.patient_of_case):
        finding = "No patient ids were supplied, so each case was treated as a separate patient."
    else:
        finding = (
            f"No patient ids were supplied, so cases with the same {all_cases.id_col!r} were treated as one patient, "
            "and all others as different patients."
        )
    remedy = (
        "Add a patient column, name one with `columns: {patient: NAME}` (--id-col), or set `patient_from_case` "
        "(--patient-from-case)."
    )
    return Claim("ID_COL_NOT_PATIENT_LEVEL", MINOR, all_cases.file, finding, _WHY_PATIENTS_MATTER, remedy)


def _no_patients_in_medmnist(all_cases: AllCases) -> Claim:
    finding = "MedMNIST has no patient ids, so each image was treated as a separate patient."
    remedy = (
        "State this as a limitation. If the original data set names the patient of each image, give that in a `cases` "
        "table."
    )
    return Claim("ID_COL_NOT_PATIENT_LEVEL", MINOR, all_cases.file, finding, _WHY_PATIENTS_MATTER, remedy)


def _basis(all_cases: AllCases, n_subjects: int, partitions: Sequence[str], trained_on: TrainingLists) -> str:
    """Says what the audit compared."""
    subjects = f"The ids of {count(n_subjects, 'patient')}" if all_cases.patient_level else count(n_subjects, "id")
    were = "was" if n_subjects == 1 and not all_cases.patient_level else "were"
    folds = {placement.fold for placement in all_cases.placements} - {""}
    if len(partitions) < 2:
        basis = [f"{subjects} {were} read."]
    elif folds:
        basis = [f"{subjects} {were} compared across {len(partitions)} data sets, in each of {len(folds)} folds."]
    else:
        basis = [f"{subjects} {were} compared across {len(partitions)} data sets."]
    if all_cases.inner_folds:
        also = " also" if len(partitions) > 1 else ""
        basis.append(f"The cross-validation folds were{also} compared with each other.")
    for model, training in trained_on.items():
        listed_ids = {placement.patient.key for placement in training}
        known_ids = listed_ids.intersection(placement.patient.key for placement in all_cases.placements)
        basis.append(
            f"The list of training patients for {model} has {count(len(listed_ids), 'id')}, with {len(known_ids):,} of "
            "them in these data sets."
        )
    return sentences(*basis)


def _facts(
    all_cases: AllCases | None, n_subjects: int | None, partition_sizes: dict[str, int], overlaps: Overlaps
) -> dict[str, object]:
    """Returns the split gate's own keys of the JSON result. The table's are null where it could not be read."""
    table = {name: getattr(all_cases, name, None) for name in ("file", "id_col", "split_col", "n_rows", "seed")}
    overlap_rows = [list(map(_placement_to_json, overlaps[person])) for person in sorted(overlaps)]
    return {**table, "n_subjects": n_subjects, "partitions": partition_sizes, "overlaps": overlap_rows}


def _placement_to_json(row: Placement) -> dict[str, str]:
    return {"id": row.patient.spelling, "split": row.split, "fold": row.fold, "where": row.where}
