"""Words the leakage audit's verdicts on the headers of DICOM images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from medassay.audits.split.id_findings import POSSIBLE_OVERLAP
from medassay.audits.split.overlaps import PATIENT_OVERLAP, WHY_OVERLAP_MATTERS
from medassay.cohort.partitions import split_order
from medassay.grouping import grouped
from medassay.phrases import count, listing, sentences, series
from medassay.stats.labels import split_name
from medassay.verdicts import MAJOR, Claim, GateResult

# The keys of `not_checked`.
PATIENT_IDS = "DICOM_PATIENT_IDS"
UIDS = "DICOM_UIDS"

_NAMES = {"patient_id": "patient id", "study_uid": "study UID", "series_uid": "series UID", "instance_uid": "image UID"}
_SPLIT_AGAIN = "Give these cases one patient id, split the data by patient, then retrain the model and predict again."
_MOST_EXAMPLES = 10

Headers = Mapping[str, Mapping[str, Any]]  # as `compare_headers` returns them
_Groups = Mapping[str, Sequence[Mapping[str, Any]]]  # for each field, the groups of cases that share a value


def with_header_verdicts(split: GateResult, headers: Headers) -> GateResult:
    """Returns the split gate's result with what the DICOM headers show, and with what they could not."""
    claims = list(split.claims)
    not_checked = {**split.not_checked, **_not_checked(headers)}
    if certain := _shared(headers, may_be_placeholder=False):
        claims.append(_overlap_claim(certain))
        not_checked.pop(PATIENT_OVERLAP, None)
    elif doubtful := _shared(headers, may_be_placeholder=True):
        claims.append(_possible_overlap_claim(doubtful))
    return replace(
        split, claims=claims, basis=sentences(split.basis, what_was_compared(headers)), not_checked=not_checked
    )


def what_was_compared(headers: Headers) -> str:
    """Returns a sentence on the identifiers that could be compared, or nothing if none could."""
    names = [f"{name}s" for field, name in _NAMES.items() if headers[field]["n_compared"]]
    if not names:
        return ""
    explanation = " (a UID is a unique identifier)" if names != ["patient ids"] else ""
    return f"The {series(names)} in the DICOM headers were also compared between the data sets{explanation}."


def _not_checked(headers: Headers) -> dict[str, str]:
    reasons = {}
    for code, fields in ((PATIENT_IDS, ["patient_id"]), (UIDS, ["study_uid", "series_uid", "instance_uid"])):
        names_by_number = grouped((headers[field]["n_not_compared"], _NAMES[field]) for field in fields)
        n_cases = headers[fields[0]]["n_compared"] + headers[fields[0]]["n_not_compared"]
        gaps = [
            f"For {number:,} of {count(n_cases, 'case')}, the DICOM {series(names)} "
            f"{'was' if len(names) == 1 else 'were'} missing or replaced by a placeholder, and could not be compared."
            for number, names in names_by_number.items()
            if number
        ]
        if gaps:
            reasons[code] = sentences(*gaps)
    return reasons


def _shared(headers: Headers, *, may_be_placeholder: bool) -> _Groups:
    return grouped(
        (field, group)
        for field in _NAMES
        for group in headers[field]["shared"]
        if group["may_be_placeholder"] == may_be_placeholder
    )


def _overlap_claim(shared: _Groups) -> Claim:
    finding = f"The DICOM headers show the same patient in different data sets: {_what_is_shared(shared)}."
    remedy = _SPLIT_AGAIN
    if list(shared) == ["patient_id"]:
        remedy += " If the cases come from sites that each number their own patients, set `patient_scope: site`."
    return Claim(PATIENT_OVERLAP, MAJOR, "`images`", finding, WHY_OVERLAP_MATTERS, remedy, _examples(shared))


def _possible_overlap_claim(shared: _Groups) -> Claim:
    finding = (
        f"The DICOM headers suggest that the same patient is in different data sets: {_what_is_shared(shared)}. Many "
        "cases have the same value, so it could also be a placeholder that anonymising software left."
    )
    remedy = f"{_SPLIT_AGAIN} If they are different people, waive {POSSIBLE_OVERLAP} and give the reason."
    return Claim(POSSIBLE_OVERLAP, MAJOR, "`images`", finding, WHY_OVERLAP_MATTERS, remedy, _examples(shared))


def _what_is_shared(shared: _Groups) -> str:
    cases = [case for groups in shared.values() for group in groups for case in group["cases"]]
    ids_by_split = grouped((case["split"], case["id"]) for case in cases)
    sides = [
        f"{count(len(set(ids_by_split[split])), 'case')} in the {split_name(split)}"
        for split in sorted(ids_by_split, key=split_order)
    ]
    n_groups = len(set(_group_names(shared)))
    names = [_NAMES[field] for field in shared]
    if n_groups == 1:
        return f"{series(sides)} have the same {series(names)}"
    return f"{series(sides)} each have the same {series(names, 'or')} as a case in another set"


def _group_names(shared: _Groups) -> list[str]:
    return [
        listing((f"{case['id']!r} in {case['split']}" for case in _each_split_first(group["cases"])), most=4)
        for groups in shared.values()
        for group in groups
    ]


def _each_split_first(cases: Sequence[Mapping[str, str]]) -> list[Mapping[str, str]]:
    """Orders the cases so that a list which is cut short still shows both sides."""
    by_split = grouped((case["split"], case) for case in cases).values()
    return [own[0] for own in by_split] + [case for own in by_split for case in own[1:]]


def _examples(shared: _Groups) -> str:
    return f"{listing(dict.fromkeys(_group_names(shared)), most=_MOST_EXAMPLES, separator='; ')}."
