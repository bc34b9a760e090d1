"""Finds patients whose ids differ as text, but who are, or may be, one person.

Comparing ids proves nothing where the two sides write them differently. So the audit matches the spellings that are
safe to match, reports those that may be the same, and says so where no id of one side could have matched the other's.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, combinations
from typing import NamedTuple

from medassay.audits.split import id_spellings, site_names
from medassay.audits.split.id_patterns import are_numbered_alike, are_uniform
from medassay.audits.split.id_spellings import id_in_file_name, spelling_key
from medassay.cohort.all_cases import AllCases, Placement
from medassay.cohort.partitions import is_named_external, lists_training
from medassay.cohort.patients import Patient

_USUAL_SHARE = 0.1  # a form that fewer of a partition's ids have is an exception there
_MOST_SAMPLED = 2000


class Suspicion(NamedTuple):
    """Two placements in different partitions that may be one patient's."""

    first: Placement
    second: Placement
    is_likely: bool


class FormGap(NamedTuple):
    """Two partitions whose ids are of different kinds, each shown by one of its placements."""

    first: Placement
    second: Placement


class PatientMatcher:
    """Tells which placements are one person's, and which may be.

    Args:
        all_cases: The study's patients and partitions.
        listed: The further placements of the models' `trained_on` lists.
        exact: Whether ids that are spelled differently are always different patients.

    Attributes:
        ids_are_uniform: Whether all ids have one prefix and one length, so that there is no spelling to question.
        ids_are_numbered_alike: Whether they differ only in the values of their numbers, whatever their lengths. It
            is never set for exact ids, which keep what a spreadsheet adds to a number.
    """

    def __init__(self, all_cases: AllCases, listed: Iterable[Placement], *, exact: bool) -> None:
        # A dict keeps the table's order, in which a large table is read much faster than in a set's.
        keys = {row.patient.key: None for row in chain(all_cases.placements, all_cases.inner_folds, listed)}.keys()
        self.ids_are_uniform = are_uniform(keys)
        self.ids_are_numbered_alike = not exact and (self.ids_are_uniform or are_numbered_alike(keys))
        self._matches_spellings = not exact and not self.ids_are_uniform
        self._may_have_look_alikes = not exact and not self.ids_are_numbered_alike
        self._ids_name_patients = all_cases.patient_level
        self._spelling_key = cache(spelling_key)
        self._site_key = cache(site_names.site_key)
        self._aliases: dict[str, str] = {}  # a file's name or a case's id, to the person that it stands for
        if self._may_have_look_alikes:
            self._add_file_name_aliases(keys)
        if all_cases.patient_level and all_cases.patient_of_case and not exact:
            self._add_case_aliases(keys, all_cases.patient_of_case)

    def person(self, patient: Patient, scope: str) -> str:
        """Returns a text that is equal for two patients exactly when they are taken for one person.

        Args:
            scope: `site` where each site numbers its own patients, and otherwise `global`.
        """
        person = self._person_of_id(patient.key)
        if scope == "site":
            return f"{self._site_key(patient.site)}\n{person}"
        return person

    def with_repeated_id(self, placements: Sequence[Placement]) -> list[Placement]:
        """Returns the placements that share their id, in any safe spelling, with another, whatever their sites.

        Only these can be in conflict, and a sound split has none, so the slower checks start from them.
        """
        ids = [row.patient.key for row in placements]
        if self._may_have_look_alikes or self._aliases:
            ids = [self._person_of_id(key) for key in ids]
        if len(set(ids)) == len(ids):
            return []
        n_placements = Counter(ids)
        return [row for row, key in zip(placements, ids, strict=True) if n_placements[key] > 1]

    def suspicions(self, placements: Sequence[Placement], scope: str) -> list[Suspicion]:
        """Returns the pairs across partitions that `person` keeps apart, but that may be one patient."""
        suspicions: list[Suspicion] = []
        if scope == "site":
            suspicions += self._at_similar_sites(placements)
        if not self._may_have_look_alikes:
            return suspicions
        for first, second, is_likely in self._related_ids(placements):
            if self._person_of_id(first.patient.key) == self._person_of_id(second.patient.key):
                continue
            if not self._from_different_sources(first, second):
                suspicions.append(Suspicion(first, second, is_likely))
            elif is_likely and scope != "site":
                suspicions.append(Suspicion(first, second, is_likely=False))
        return suspicions

    def form_gaps(self, placements: Sequence[Placement]) -> Iterator[FormGap]:
        """Yields each partition whose ids are of another kind than the training patients'.

        A partition that is known to come from elsewhere is left out, since its ids are expected to differ.
        """
        if self.ids_are_uniform:
            return
        by_split = defaultdict(list)
        for placement in placements:
            by_split[placement.split].append(placement)
        forms = {split: _usual_forms(rows) for split, rows in by_split.items()}
        for first, second in combinations(sorted(by_split), 2):
            if not lists_training((first, second)) or not forms[first].isdisjoint(forms[second]):
                continue
            if is_named_external(first) or is_named_external(second):
                continue
            if not self._have_separate_sites(by_split[first], by_split[second]):
                yield FormGap(by_split[first][0], by_split[second][0])

    def _person_of_id(self, key: str) -> str:
        if key in self._aliases:
            return self._aliases[key]
        if self._matches_spellings:
            return self._spelling_key(key)
        return key

    def _add_file_name_aliases(self, keys: Collection[str]) -> None:
        """Joins a file's name to the id that it is named for, if that id is there too."""
        stems = {key: id_in_file_name(key) for key in keys}
        plain_ids = {self._spelling_key(key) for key, stem in stems.items() if stem is None}
        for key, stem in stems.items():
            if stem is not None and self._spelling_key(stem) in plain_ids:
                self._aliases[key] = self._spelling_key(stem)

    def _add_case_aliases(self, keys: Collection[str], patient_of_case: Mapping[str, Patient]) -> None:
        """Joins an entry of a list of patients that is really a known case, in any spelling, to that case's patient."""
        known_patients = {patient.key for patient in patient_of_case.values()}
        # A patient's number may equal some case's id by chance, so plain numbers are not looked up.
        unknown_ids = [key for key in keys if key not in known_patients and not key.isdecimal()]
        if not unknown_ids:
            return
        patient_of_spelling = {_case_spelling(case): patient for case, patient in patient_of_case.items()}
        for key in unknown_ids:
            patient = patient_of_spelling.get(_case_spelling(key))
            if patient is not None:
                self._aliases[key] = self._person_of_id(patient.key) if patient.key in keys else patient.key

    def _have_separate_sites(self, first: Iterable[Placement], second: Iterable[Placement]) -> bool:
        """Whether every site is known, and none is on both sides."""
        first_sites = {self._site_key(row.patient.site) for row in first}
        second_sites = {self._site_key(row.patient.site) for row in second}
        return "" not in first_sites and "" not in second_sites and first_sites.isdisjoint(second_sites)

    def _from_different_sources(self, first: Placement, second: Placement) -> bool:
        only_one_is_external = is_named_external(first.split) != is_named_external(second.split)
        return only_one_is_external or self._have_separate_sites([first], [second])

    def _at_similar_sites(self, placements: Sequence[Placement]) -> Iterator[Suspicion]:
        """Yields the pairs with one id whose sites may be one site.

        Where each site numbers its own patients, a second name for a site hides all of its overlap.
        """
        by_id: dict[str, dict[tuple[str, str], Placement]] = defaultdict(dict)
        for row in self.with_repeated_id(placements):
            site_and_split = (self._site_key(row.patient.site), row.split)
            by_id[self._person_of_id(row.patient.key)].setdefault(site_and_split, row)
        may_be_one_site = cache(site_names.may_be_one_site)
        for rows in by_id.values():
            for first, second in combinations(rows.values(), 2):
                first_site = self._site_key(first.patient.site)
                second_site = self._site_key(second.patient.site)
                if first.split == second.split or first_site == second_site:
                    continue
                if may_be_one_site(first.patient.site, second.patient.site):
                    yield Suspicion(first, second, is_likely=True)
                elif first_site.isdigit() != second_site.isdigit():  # a site's code on one side, its name on the other
                    yield Suspicion(first, second, is_likely=False)

    def _related_ids(self, placements: Sequence[Placement]) -> Iterator[Suspicion]:
        """Yields the pairs across partitions in which one id holds the other, or both come down to the same id."""
        distinct = list({(row.patient.key, row.split): row for row in placements}.values())
        yield from self._one_id_within_another(distinct)
        scan_keys = [self._spelling_key(id_spellings.without_scan_details(row.patient.key)) for row in distinct]
        yield from _pairs_with_equal_keys(distinct, scan_keys, is_likely=True)
        unlabelled_keys = [id_spellings.without_labels(row.patient.key) for row in distinct]
        for pair in _pairs_with_equal_keys(distinct, unlabelled_keys, is_likely=False):
            if not self._are_numbered_within_splits(pair.first, pair.second):
                yield pair

    def _are_numbered_within_splits(self, first: Placement, second: Placement) -> bool:
        """Whether these are ids of images such as `train_7` and `test_7`, whose numbers start again in each split."""
        if self._ids_name_patients:
            return False
        return id_spellings.names_a_split(first.patient.key) and id_spellings.names_a_split(second.patient.key)

    def _one_id_within_another(self, placements: Sequence[Placement]) -> Iterator[Suspicion]:
        by_spelling = defaultdict(list)
        for row in placements:
            by_spelling[self._spelling_key(row.patient.key)].append(row)
        for row in placements:
            if row.patient.key.isdecimal():
                continue
            for inner_id in id_spellings.inner_ids(row.patient.key):
                for other in by_spelling.get(inner_id.key, ()):
                    if other.split != row.split:
                        yield Suspicion(row, other, inner_id.is_distinctive)


def _case_spelling(case_id: str) -> str:
    return spelling_key(id_in_file_name(case_id) or case_id)


def _pairs_with_equal_keys(
    placements: Sequence[Placement], keys: Sequence[str], *, is_likely: bool
) -> Iterator[Suspicion]:
    """Pairs the first placements that a key has in each partition. `keys` has one entry per placement."""
    n_placements = Counter(keys)
    by_key: dict[str, dict[str, Placement]] = defaultdict(dict)
    for row, key in zip(placements, keys, strict=True):
        if n_placements[key] > 1:
            by_key[key].setdefault(row.split, row)
    for by_split in by_key.values():
        for first, second in combinations(by_split.values(), 2):
            yield Suspicion(first, second, is_likely)


def _usual_forms(placements: Sequence[Placement]) -> set[str]:
    """Returns the kinds of id that are common in a partition, judged from an even sample of its sorted ids."""
    keys = sorted({placement.patient.key: None for placement in placements})
    sample = keys[:: len(keys) // _MOST_SAMPLED + 1]
    counts = Counter(form for key in sample for form in id_spellings.forms_of(key.casefold()))
    return {form for form, n_ids in counts.items() if n_ids >= _USUAL_SHARE * len(sample)}
