"""Finds the patients who are in more than one partition, and words the PATIENT_OVERLAP verdict."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from medassay.audits.split.look_alikes import PatientMatcher
from medassay.cohort.all_cases import AllCases, Placement
from medassay.cohort.partitions import split_order
from medassay.phrases import count, listing, sentences
from medassay.stats.labels import split_name
from medassay.verdicts import MAJOR, Claim

PATIENT_OVERLAP = "PATIENT_OVERLAP"

WHY_OVERLAP_MATTERS = (
    "A model can recognise a patient it has already seen, so its results could look better than they really are."
)
_MOST_EXAMPLES = 10

Overlaps = dict[str, list[Placement]]  # each patient in more than one partition, with all of that patient's placements


def find_overlaps(placements: Sequence[Placement], matcher: PatientMatcher, scope: str) -> Overlaps:
    """Returns the patients whom the placements put in more than one partition, sorted by id."""
    by_person = defaultdict(list)
    for placement in matcher.with_repeated_id(placements):
        by_person[matcher.person(placement.patient, scope)].append(placement)
    overlaps = {}
    for person, rows in sorted(by_person.items()):
        if len({row.split for row in rows}) > 1:
            overlaps[person] = rows
    return overlaps


def partition_overlap_claim(
    overlaps: Overlaps, all_cases: AllCases, matcher: PatientMatcher, *, scope: str, context: str
) -> Claim:
    """Returns the verdict on patients who are in several partitions of the study's split.

    Args:
        context: The words that name the fold, such as " in fold_1". It is empty where there are no folds.
    """
    patients_are = _patients_are(len(overlaps), all_cases)
    splits = sorted({row.split for rows in overlaps.values() for row in rows}, key=split_order)
    if len(splits) == 2:
        finding = f"{patients_are} in both the {split_name(splits[0])} and the {split_name(splits[1])}{context}."
    else:
        finding = f"{patients_are} in more than one data set{context}: {_shared_counts(overlaps)}."
    remedies = [
        "Split the data by patient, then retrain the model and repeat its predictions.",
        f"The ids were taken from {all_cases.id_col!r}.",
    ]
    if scope == "global" and _sites_would_explain(overlaps, matcher):
        remedies.append(
            "The shared ids come from different sites. If each site numbers its own patients, set "
            "`patient_scope: site`."
        )
    n_respelled = sum(_has_several_spellings(rows) for rows in overlaps.values())
    if n_respelled:
        finding += f" The spelling differs for {count(n_respelled, 'id')}."
        remedies.append("If these similar ids belong to different people, set `ids: exact`.")
    return _claim(overlaps, finding, sentences(*remedies))


def trained_on_overlap_claim(overlaps: Overlaps, all_cases: AllCases, model: str) -> Claim:
    """Returns the verdict on held-out patients whom a model's `trained_on` lists."""
    finding = (
        f"{_patients_are(len(overlaps), all_cases)} both in the evaluated data and in the training data of {model}."
    )
    remedy = (
        "Remove them from the evaluated data, or retrain that model without them. Its training data are those that "
        "`trained_on` lists."
    )
    return _claim(overlaps, finding, remedy)


def _claim(overlaps: Overlaps, finding: str, remedy: str) -> Claim:
    where = listing(map(_first_rows, overlaps.values()), most=3, separator="; ")
    examples = listing(map(_spellings, overlaps.values()), most=_MOST_EXAMPLES, separator="; ")
    return Claim(PATIENT_OVERLAP, MAJOR, where, finding, WHY_OVERLAP_MATTERS, remedy, ids=f"{examples}.")


def _patients_are(n_patients: int, all_cases: AllCases) -> str:
    noun = "patient" if all_cases.patient_level else "id"
    return count(n_patients, f"{noun} is", f"{noun}s are")


def _shared_counts(overlaps: Overlaps) -> str:
    """Says how many patients each pair of partitions shares."""
    n_shared: Counter[tuple[str, str]] = Counter()
    for rows in overlaps.values():
        for pair in combinations(sorted({row.split for row in rows}), 2):
            n_shared[pair] += 1
    shares = [
        f"the {split_name(first)} and the {split_name(second)} share {n:,}"
        for (first, second), n in sorted(n_shared.items())
    ]
    return listing(shares, most=6, separator="; ")


def _has_several_spellings(rows: Sequence[Placement]) -> bool:
    return len({row.patient.spelling for row in rows}) > 1


def _sites_would_explain(overlaps: Overlaps, matcher: PatientMatcher) -> bool:
    """Whether no overlap would be left if each site numbered its own patients."""
    placements = [row for rows in overlaps.values() for row in rows]
    return all(row.patient.site for row in placements) and not find_overlaps(placements, matcher, "site")


def _spellings(rows: Sequence[Placement]) -> str:
    """Says how one patient's id is spelled in each partition."""
    return " and ".join(dict.fromkeys(f"{row.patient.spelling!r} in {row.split}" for row in rows))


def _first_rows(rows: Sequence[Placement]) -> str:
    """Names one patient's first row in each partition. The partitions are in the order of their last rows."""
    first_row = {row.split: row.where for row in reversed(rows)}
    return " and ".join(f"{where} ({split})" for split, where in reversed(first_row.items()))
