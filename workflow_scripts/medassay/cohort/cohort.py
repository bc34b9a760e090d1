"""The cohort: the cases that get scored, read and joined once for all later rules."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from medassay.cohort.all_cases import AllCases
from medassay.cohort.cases import Cases, read_cases
from medassay.cohort.characteristics import RowLabels, describe_splits
from medassay.cohort.cohort_notes import describe_factors, describe_table, describe_unbinned, describe_unused
from medassay.cohort.columns import find_role, find_stated
from medassay.cohort.factors import (
    Factor,
    describe_missing_words,
    identifying,
    read_factor,
    require_reference,
    with_crossings_marked,
)
from medassay.cohort.fold_selection import Lineup, describe_folds, line_up, warn_of_folds
from medassay.cohort.folds import Folds
from medassay.cohort.held_out import with_held_out_split
from medassay.cohort.ids import Ids
from medassay.cohort.partitions import Membership, SplitNames, is_fold
from medassay.cohort.profile import profile_splits
from medassay.cohort.selection import Selection, plan_splits, select_cases
from medassay.cohort.timeline import Waiting, rows_in_time, set_aside_unlabelled, timeline_of
from medassay.errors import Problems
from medassay.formats.tables import Table
from medassay.formats.values import read_numbers
from medassay.notes import Note, notes_from_json, notes_to_json
from medassay.phrases import count
from medassay.settings import Assessment, Need, refuse_setting
from medassay.stats.labels import is_of_folds


@dataclass(frozen=True)
class CaseRows:
    """What a task needs to read its reference standard."""

    table: Table
    rows: list[int]  # the scored cases' rows, in the cohort's order
    patients: list[str]
    repeats: list[list[int]]  # rows that list one case, as a k-fold table has
    splits: dict[str, list[int]]  # as in the cohort
    array_rows: dict[str, list[int]]
    ids: Ids  # of the scored cases
    known_cases: Collection[str]  # every case's key, scored or not


@dataclass(frozen=True)
class ReferenceRead:
    """A task's reference standard, and what the reader should know about it."""

    content: dict[str, Any]  # plain JSON
    notes: list[Note]
    warnings: list[Note] = field(default_factory=list)  # for the report's first screen
    target_names: dict[str, str] = field(default_factory=dict)  # for a target such as `1`, which tells a reader nothing


@dataclass(frozen=True)
class ResolvedLabels:
    """The cases table under the config's policy for unsure labels."""

    table: Table
    left_out: Collection[int] = ()  # rows
    warnings: Sequence[Note] = ()


class CohortReader(Protocol):
    """A task's part in reading the cohort."""

    predicts_every_case: bool

    def tunes(self, settings: Assessment) -> bool:
        """Tells whether anything is fixed on the tuning split."""

    def cases_table(self, settings: Assessment) -> Table | None:
        """Returns the task's own table, where the config's `cases` is not to be read."""

    def cases_to_score(self, settings: Assessment, known: Collection[str]) -> Collection[str] | None:
        """Returns the keys of the cases with a reference standard, where only some of those `known` have one."""

    def unlabelled_rows(self, cases: Cases, rows: Collection[int], settings: Assessment) -> Collection[int]:
        """Returns those of these rows that have no reference standard yet."""

    def resolve_unsure_labels(
        self, table: Table, scored: Mapping[str, Collection[int]], settings: Assessment
    ) -> ResolvedLabels:
        """Applies the policy for unsure labels. `scored` holds the rows of each split that is scored."""

    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        """Reads the reference standard of the scored cases."""

    def label_texts(self, table: Table, settings: Assessment) -> list[str]:
        """Returns every row's label in words, equal for equal labels, and empty where there is none."""

    def row_labels(
        self, texts: Sequence[str], cases: CaseRows, reference: dict[str, Any], settings: Assessment
    ) -> RowLabels | None:
        """Returns the classes of every row, given its label in words. None where cases have no classes."""


@dataclass(frozen=True)
class Cohort:
    """The scored cases. They are sorted by id, so that no result depends on the order of a file's rows.

    In a cross-validation that the config declares they are sorted by fold first, and a case is listed once for each
    fold whose model predicts it. The sizes in `partitions` count it once.
    """

    case_ids: list[str]
    case_keys: list[str]
    patient_ids: list[str]
    patients: list[str]  # equal for two cases exactly when they are one patient's
    patient_level: bool
    splits: dict[str, list[int]]  # each scored split's cases, by their positions in these lists
    evaluate_on: list[str]  # the headline's split comes first
    tune_on: str | None  # None where nothing is tuned
    factors: dict[str, Factor]
    reference: dict[str, Any]  # the task's own
    case_column: str
    array_rows: dict[str, list[int]]  # each case's row in an array that holds one split and no ids
    table_rows: list[int]  # the same for an array that holds every case
    n_table_rows: int
    partitions: dict[str, dict[str, int]]  # every split's number of cases and patients
    profile: dict[str, dict[str, Any]]  # and its sites, dates, labels and subgroups
    notes: list[Note]
    warnings: list[Note]
    n_folds: int = 0  # where a split pools the held-out cases of a cross-validation
    target_names: dict[str, str] = field(default_factory=dict)
    characteristics: dict[str, Any] = field(default_factory=dict)  # for a paper's Table 1
    folds: Folds | None = None  # only where the config has `folds` or `{fold}`
    timeline: dict[str, Any] = field(default_factory=dict)  # a `Timeline` as JSON, only with `monitoring`

    def scheme_of(self, split: str) -> str:
        """Returns words such as `5-fold cross-validation` for the split of the held-out cases, and otherwise none."""
        if self.folds and self.folds.held_out:
            return self.folds.scheme(split) if split == self.folds.held_out else ""
        return f"{self.n_folds}-fold cross-validation" if split == "val" and self.n_folds else ""

    def position_of_each_case(self, settings: Assessment, key: str, cases: Collection[int] = ()) -> dict[str, int]:
        """Returns positions by the cases' keys, for a file with one entry a case. It cannot serve several folds.

        Args:
            key: The config key that names the file.
            cases: The positions that are wanted. By default, all are.
        """
        wanted = cases or range(len(self.case_keys))
        positions = {self.case_keys[case]: case for case in wanted}
        if len(positions) < len(wanted):
            cause = "this needs one model for each case, but the models of several folds predict the same case"
            remedy = "Remove the key, or assess each fold's model in an assessment of its own."
            raise refuse_setting(settings, key, cause, remedy, code="CONFLICTING_KEYS")
        return positions

    def is_fold_subgroup(self, subgroup: str) -> bool:
        """Whether rows of this subgroup are of the folds. Without folds, a factor may have their name."""
        return self.folds is not None and is_of_folds(subgroup)

    def only_fold_of(self, split: str) -> str:
        """Returns the fold's name where the split has been narrowed to one fold, and otherwise an empty one."""
        if self.folds is None or split not in self.folds.layouts:
            return ""
        first, last = (self.folds.codes[self.splits[split][end]] for end in (0, -1))
        return self.folds.names[first] if first == last else ""

    def is_divided(self, split: str) -> bool:
        """Whether each case of the split belongs to a fold."""
        return self.folds is not None and split in self.folds.layouts

    def name_of(self, target: str) -> str:
        """Returns what a reader calls a class or a structure, such as `effusion` for a binary task's class `1`."""
        return self.target_names.get(target, target)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Cohort":
        fields = dict(data)
        fields["case_keys"] = data["case_keys"] or data["case_ids"]
        fields["patient_ids"], fields["patients"] = _decoded(data["patient_ids"]), _decoded(data["patients"])
        fields["factors"] = {name: Factor(**factor) for name, factor in data["factors"].items()}
        fields["folds"] = Folds(**data["folds"]) if data.get("folds") else None
        fields["notes"] = notes_from_json(data["notes"])
        fields["warnings"] = notes_from_json(data["warnings"])
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            # Every later step loads this, so a text that repeats is written, and then held in memory, only once.
            "case_keys": None if self.case_keys == self.case_ids else self.case_keys,
            "patient_ids": _encoded(self.patient_ids),
            "patients": _encoded(self.patients),
            "factors": {name: vars(factor) for name, factor in self.factors.items()},
            "folds": vars(self.folds) if self.folds else None,
            "notes": notes_to_json(self.notes),
            "warnings": notes_to_json(self.warnings),
        }


def _encoded(texts: Sequence[str]) -> dict[str, list[Any]]:
    positions: dict[str, int] = {}
    codes = [positions.setdefault(text, len(positions)) for text in texts]
    return {"distinct": list(positions), "codes": codes}


def _decoded(encoded: Mapping[str, list[Any]]) -> list[str]:
    return list(map(encoded["distinct"].__getitem__, encoded["codes"]))


def split_names(settings: Assessment) -> SplitNames:
    """Returns the names of splits that this assessment knows."""
    listed = settings.splits if isinstance(settings.splits, dict) else ()
    of_tables = filter(None, settings.case_tables.values())
    return SplitNames(settings.split_aliases, [*settings.evaluate_on, settings.tune_on, *listed, *of_tables])


def read_cohort(
    settings: Assessment, task: CohortReader, *, with_characteristics: bool = True
) -> tuple[Cohort, AllCases]:
    """Reads and joins an assessment's tables. Returns the cases to score, and all cases for the audits.

    Args:
        with_characteristics: Whether to count each split's labels for the report, which takes time and refuses nothing.
    """
    names = split_names(settings)
    plan = plan_splits(settings, names, task_tunes=task.tunes(settings))
    cases = read_cases(settings, names, plan.scored, task.cases_table(settings))
    if settings.has_folds:
        cases = with_held_out_split(
            cases, plan.evaluate_on, settings, names, predicts_every_case=task.predicts_every_case
        )
    selection = select_cases(cases, plan, settings)
    annotated = task.cases_to_score(settings, cases.all_cases.patient_of_case)
    if annotated is not None:
        selection.keep_annotated(annotated)
    # A model saves its scores for unsure cases too, so they count among an array's rows.
    rows_in_arrays = {split: sorted(selection.rows[split]) for split in selection.plan.scored}
    waiting = set_aside_unlabelled(selection, task.unlabelled_rows) if Need.TIMELINE in settings.needs else None
    labelled_rows = {split: sorted(selection.rows[split]) for split in rows_in_arrays} if waiting else rows_in_arrays
    resolved = task.resolve_unsure_labels(cases.table, labelled_rows, settings)
    cases = replace(cases, table=resolved.table)
    selection.leave_out_unsure(resolved.left_out)
    timeline = _timeline(selection, waiting, rows_in_arrays) if waiting else {}
    lineup = line_up(selection, names)
    rows = lineup.rows

    problems = Problems()
    with problems.gathering():
        scored = _case_rows(cases, selection, lineup, rows_in_arrays, settings)
        reference = task.read_reference(scored, settings)
    with problems.gathering():
        factors, factor_warnings = _read_factors(cases, rows, selection.patients, settings)
    problems.raise_any()
    labels = [""] * len(cases.table)
    if not settings.medmnist and (with_characteristics or settings.images):
        labels = task.label_texts(cases.table, settings)
    profile, date_warnings = profile_splits(cases, selection.rows, labels, settings)
    characteristics = {}
    if with_characteristics:
        row_labels = task.row_labels(labels, scored, reference.content, settings)
        characteristics = describe_splits(selection, row_labels, factors)
    if settings.images:
        for row, split, fold in _places_of_images(cases, settings):
            cases.all_cases.list_case(cases.ids.keys[row], cases.ids.spellings[row], labels[row], split, fold)

    patient_ids = [patient.spelling for patient in cases.patients]
    cohort = Cohort(
        case_ids=list(scored.ids.spellings),
        case_keys=list(scored.ids.keys),
        patient_ids=_take(patient_ids, rows),
        patients=scored.patients,
        patient_level=cases.all_cases.patient_level,
        splits=scored.splits,
        evaluate_on=selection.plan.evaluate_on,
        tune_on=selection.plan.tune_on,
        factors=factors,
        reference=reference.content,
        case_column=cases.id_column.name,
        array_rows=scored.array_rows,
        table_rows=scored.rows,
        n_table_rows=len(cases.table),
        partitions=selection.sizes(),
        profile=profile,
        notes=[
            describe_table(cases),
            *cases.notes,
            *selection.notes,
            *describe_folds(lineup),
            *reference.notes,
            *describe_factors(factors),
        ],
        warnings=[
            *cases.warnings,
            *warn_of_folds(lineup, selection),
            *selection.warnings,
            *resolved.warnings,
            *date_warnings,
            *reference.warnings,
            *describe_unused(selection.unused_splits()),
            *describe_unbinned(factors),
            *factor_warnings,
        ],
        n_folds=_count_folds(selection, lineup.folds),
        folds=lineup.folds,
        target_names=reference.target_names,
        characteristics=characteristics,
        timeline=timeline,
    )
    return cohort, cases.all_cases


def _timeline(selection: Selection, waiting: Waiting, rows_in_arrays: dict[str, list[int]]) -> dict[str, Any]:
    cases, settings, listed = selection.cases, selection.settings, rows_in_arrays[selection.plan.evaluate_on[0]]
    rows = rows_in_time(selection, waiting)
    factors, _ = _read_factors(cases, np.array(rows), selection.patients, settings)
    array_rows = dict(zip(listed, _array_rows(cases.table, settings, listed), strict=True))
    return timeline_of(selection, waiting, array_rows, factors).to_json()


def _take(texts: Sequence[str], rows: NDArray[np.intp]) -> list[str]:
    taken: list[str] = np.array(texts, dtype=object)[rows].tolist()
    return taken


def _case_rows(
    cases: Cases,
    selection: Selection,
    lineup: Lineup,
    rows_in_arrays: dict[str, list[int]],
    settings: Assessment,
) -> CaseRows:
    rows, splits, array_rows = lineup.rows, {}, {}
    for split, split_cases in lineup.splits.items():
        array_row_at_row = np.zeros(len(cases.table), dtype=np.intp)
        array_row_at_row[rows_in_arrays[split]] = _array_rows(cases.table, settings, rows_in_arrays[split])
        splits[split] = split_cases.tolist()
        array_rows[split] = array_row_at_row[rows[split_cases]].tolist()
    return CaseRows(
        table=cases.table,
        rows=rows.tolist(),
        patients=_take(selection.patients, rows),
        repeats=cases.repeats,
        splits=splits,
        array_rows=array_rows,
        ids=Ids(_take(cases.ids.spellings, rows), _take(cases.ids.keys, rows)),
        known_cases=cases.all_cases.patient_of_case,
    )


def _array_rows(table: Table, settings: Assessment, rows: Sequence[int]) -> list[int]:
    """Returns where each of one split's rows of the table stands in an array of that split's scores."""
    in_order = list(range(len(rows)))
    column = find_stated(table, "index", settings.columns)
    if column is None:
        return in_order
    numbers = read_numbers(table, column, rows)
    if sorted(numbers) != in_order:
        cause = (
            f"within a split of {count(len(rows), 'case')}, the index does not hold each number from 0 to "
            f"{len(rows) - 1} exactly once"
        )
        remedy = "Number the cases of each split from 0, in the order of the rows in that split's array of scores."
        raise table.refuse(cause, remedy, column=column, code="INVALID_VALUE")
    return list(map(int, numbers))


def _read_factors(
    cases: Cases, rows: NDArray[np.intp], patients: Sequence[str], settings: Assessment
) -> tuple[dict[str, Factor], list[Note]]:
    """Reads the config's subgroups for the scored rows. `patients` holds the patient of every row of the table."""
    factors, warnings, problems = {}, [], Problems()
    for name, setting in settings.subgroups.items():
        with problems.gathering():
            id_columns = [cases.id_column, find_role(cases.table, "patient", settings.columns)]
            factor = read_factor(cases.table, rows.tolist(), name, setting, id_columns)
            if "bins" not in setting:
                factor = identifying(factor, setting["column"], _take(patients, rows), cases.all_ids)
            factors[name] = factor
            warnings += describe_missing_words(cases.table, rows.tolist(), name, setting)
    problems.raise_any()
    factors = with_crossings_marked(factors, settings.subgroups)
    for name, factor in factors.items():
        require_reference(cases.table, name, settings.subgroups[name], factor)
    return factors, warnings


def _places_of_images(cases: Cases, settings: Assessment) -> list[Membership]:
    """Where folds divide the cases among them, each is a partition of its own, so that a copy across folds counts."""
    trains_by_fold = any(member.fold for member in cases.members if member.split == "train")
    if trains_by_fold or not settings.has_folds:
        return cases.members
    held_out = {member.row for member in cases.members if member.fold}
    if len(held_out) < sum(bool(member.fold) for member in cases.members):
        return cases.members
    return [Membership(row, fold or split) for row, split, fold in cases.members if fold or row not in held_out]


def _count_folds(selection: Selection, scored_folds: Folds | None) -> int:
    if scored_folds and scored_folds.held_out:
        return len(scored_folds.names)
    if not selection.pools_folds:
        return 0
    all_cases, folds = selection.cases.all_cases, set()
    for placement in (*all_cases.placements, *all_cases.inner_folds):
        if placement.fold:
            folds.add(placement.fold)
        elif is_fold(placement.split):
            folds.add(placement.split)
    return len(folds)
