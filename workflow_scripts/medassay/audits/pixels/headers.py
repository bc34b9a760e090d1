"""Compares the patient ids and UIDs in the headers of DICOM images across the splits.

The values themselves never leave this module: the evidence names cases, by the user's own ids.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from medassay.audits.pixels.duplicates import Partition, comparisons, has_two_sides
from medassay.audits.pixels.sources import Identifiers, Source
from medassay.audits.split.site_names import site_key
from medassay.cohort.all_cases import AllCases
from medassay.cohort.patients import Patient
from medassay.grouping import grouped

# What anonymisers write in place of a value, once all but its letters and digits are removed.
_PLACEHOLDER = re.compile(
    r"0*|x+|n?a|none|null|blank|empty|unknown|removed|redacted|dummy|default|test|(no)?(patient)?(id)?"
    r"|(anon|anonymous|anonymi[sz]ed|deid|deidentified)(patient)?(id)?"
)
_MOST_PATIENTS_WITH_ONE_VALUE = 5  # a value that more of them have is likely to be a placeholder


class _Study(NamedTuple):
    """Who each image is said to be of, and the partitions to compare. Images are given by their position."""

    patients: list[Patient]
    patient_level: bool
    scope: str
    comparisons: list[list[Partition]]

    def n_patients(self, items: Sequence[int]) -> int:
        return len({self.patients[item].identity(self.scope) for item in items})


def compare_headers(source: Source, all_cases: AllCases, scope: str) -> dict[str, Any]:
    """Returns the evidence as plain JSON. It is empty where no image is DICOM, or there is nothing to compare.

    Args:
        scope: `site` where each site numbers its own patients, and otherwise `global`.

    Returns:
        For each field of `Identifiers`: `n_compared`, the number of images with a usable value; `n_not_compared`; and
        `shared`, the groups of cases that have one value and lie in different partitions. A group has `cases`, each
        with its `id` and `split`, and `may_be_placeholder`.
    """
    identifiers = source.identifiers() if source.identifiers and has_two_sides(source.items) else {}
    if not identifiers:
        return {}
    patients = [all_cases.patient_of_case.get(item.case) or Patient(item.case, item.name) for item in source.items]
    study = _Study(patients, all_cases.patient_level, scope, list(comparisons(source.items)))
    evidence = {}
    for field in Identifiers._fields:
        by_value = grouped((value, item) for item, own in identifiers.items() for value in getattr(own, field))
        groups = _without_placeholders(by_value, study)
        n_compared = len({item for items in groups for item in items})
        if field == "patient_id" and scope == "site":
            groups = [at_site for items in groups for at_site in _by_site(items, study)]
        evidence[field] = {
            "n_compared": n_compared,
            "n_not_compared": len(source.items) - n_compared,
            "shared": _shared(groups, source, study),
        }
    return evidence


def _without_placeholders(by_value: Mapping[str, list[int]], study: _Study) -> list[list[int]]:
    """Returns the images that have each value, for the values that can tell one patient from another."""
    groups = [items for value, items in by_value.items() if not _PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", value))]
    groups = [list(items) for items in dict.fromkeys(map(tuple, groups))]  # the slices of a series give one group
    if _are_constant(groups, study):
        return []
    if study.patient_level:
        return [items for items in groups if study.n_patients(items) <= _MOST_PATIENTS_WITH_ONE_VALUE]
    return groups


def _are_constant(groups: list[list[int]], study: _Study) -> bool:
    """Whether each partition has one value throughout, as it has if an anonymiser gave all its files the same."""
    if all(len(items) == 1 for items in groups):
        return False
    values_of = grouped((item, value) for value, items in enumerate(groups) for item in items)
    for partitions in study.comparisons:
        for partition in partitions:
            if len({tuple(values_of.get(item, ())) for item in partition.items}) > 1:
                return False
    return True


def _by_site(items: list[int], study: _Study) -> list[list[int]]:
    by_site = grouped((site_key(study.patients[item].site), item) for item in items)
    return [items] if "" in by_site else list(by_site.values())  # a case without a site may be from any


def _shared(groups: list[list[int]], source: Source, study: _Study) -> list[dict[str, Any]]:
    # Where the table itself has one patient on both sides, the comparison of its ids has said so.
    groups = [items for items in groups if study.n_patients(items) > 1]
    shared = {}
    for partitions in study.comparisons:
        splits_of = defaultdict(list)
        for partition in partitions:
            for item in partition.items:
                splits_of[item].append(partition.name)
        for position, items in enumerate(groups):
            cases = [{"id": source.items[item].name, "split": split} for item in items for split in splits_of[item]]
            if position not in shared and len({case["split"] for case in cases}) > 1:
                is_common = study.n_patients(items) > _MOST_PATIENTS_WITH_ONE_VALUE
                shared[position] = {"cases": cases, "may_be_placeholder": is_common}
    return sorted(shared.values(), key=lambda group: [case["id"] for case in group["cases"]])
