"""The cohort: the cases that get scored, read and joined once for all later rules."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from medassay.errors import InputError, Problem, Problems
from medassay.io.cases import Cases, read_cases
from medassay.io.columns import find_stated
from medassay.io.factors import Factor, natural_order, read_factor
from medassay.io.join import repeated_rows
from medassay.io.partitions import SplitNames
from medassay.io.roster import Roster
from medassay.io.tables import Table
from medassay.io.values import read_numbers
from medassay.phrases import count, quoted
from medassay.settings import Assessment


@dataclass(frozen=True)
class CaseRows:
    """What a task needs to read its reference standard."""

    table: Table
    rows: list[int]  # the scored cases' rows, in the cohort's order
    patients: list[str]
    repeats: list[list[int]]  # rows that list one case, as a k-fold table has


ReadReference = Callable[[CaseRows, Assessment], tuple[dict[str, Any], list[str]]]


@dataclass(frozen=True)
class Cohort:
    """Cases are sorted by id, so that no result depends on the order of a file's rows."""

    case_ids: list[str]
    case_keys: list[str]
    patient_ids: list[str]
    patients: list[str]  # equal for two cases exactly when they are one patient's
    patient_level: bool
    splits: dict[str, list[int]]
    evaluate_on: list[str]  # the headline's split comes first
    tune_on: str | None  # None where nothing is tuned
    factors: dict[str, Factor]
    reference: dict[str, Any]  # the task's own
    case_column: str
    array_rows: dict[str, list[int]]  # each case's row in an array that holds one split and no ids
    table_rows: list[int]  # the same for an array that holds every case
    n_table_rows: int
    partitions: dict[str, dict[str, int]]  # every split's number of cases and patients
    notes: list[str]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Cohort":
        return cls(**{**data, "factors": {name: Factor(**factor) for name, factor in data["factors"].items()}})

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "factors": {name: vars(factor) for name, factor in self.factors.items()}}


def split_names(settings: Assessment) -> SplitNames:
    listed = settings.splits if isinstance(settings.splits, dict) else ()
    return SplitNames(settings.split_aliases, [*settings.evaluate_on, settings.tune_on, *listed])


def read_cohort(settings: Assessment, read_reference: ReadReference, *, tuned: bool) -> tuple[Cohort, Roster]:
    names = split_names(settings)
    tune_on = names.name(settings.tune_on) if tuned else None
    evaluate_on = list(dict.fromkeys(map(names.name, settings.evaluate_on)))
    evaluate_on.sort(key=lambda split: (split != "test", split in (tune_on, "train", "val")))
    scored = list(dict.fromkeys([*evaluate_on, *([tune_on] if tune_on else [])]))
    cases = read_cases(settings, names, scored)

    first_rows = {key: row for row, key in reversed(list(enumerate(cases.ids.keys)))}
    members = defaultdict(set)
    for row, split, _ in cases.members:
        members[split].add(first_rows[cases.ids.keys[row]])
    _refuse_empty_splits(settings, list(members), evaluate_on, tune_on)
    rows = sorted(set().union(*(members[split] for split in scored)), key=cases.ids.keys.__getitem__)
    position = {row: i for i, row in enumerate(rows)}
    splits = {split: sorted(position[row] for row in members[split]) for split in scored}
    patients = [patient.identity(settings.patient_scope) for patient in cases.patients]

    problems, factors = Problems(), {}
    with problems.gathering():
        case_rows = CaseRows(cases.table, rows, [patients[row] for row in rows], repeated_rows(cases.ids.keys))
        reference, reference_notes = read_reference(case_rows, settings)
    for name, setting in settings.subgroups.items():
        with problems.gathering():
            factors[name] = read_factor(cases.table, rows, name, setting)
    with problems.gathering():
        array_rows = {split: _array_rows(cases, settings, [rows[i] for i in splits[split]]) for split in scored}
    problems.raise_any()

    cohort = Cohort(
        case_ids=[cases.ids.spellings[row] for row in rows],
        case_keys=[cases.ids.keys[row] for row in rows],
        patient_ids=[cases.patients[row].spelling for row in rows],
        patients=case_rows.patients,
        patient_level=cases.roster.patient_level,
        splits=splits,
        evaluate_on=evaluate_on,
        tune_on=tune_on,
        factors=factors,
        reference=reference,
        case_column=cases.id_column.name,
        array_rows=array_rows,
        table_rows=rows,
        n_table_rows=len(cases.table),
        partitions={
            split: {"cases": len(members[split]), "patients": len({patients[row] for row in members[split]})}
            for split in sorted(members, key=_split_order)
        },
        notes=[*_describe(cases), *cases.notes, *reference_notes, *_describe_factors(factors)],
    )
    return cohort, cases.roster


def _split_order(split: str) -> tuple[int, list[tuple[float, str]]]:
    return {"train": 0, "val": 1, "test": 2}.get(split, 3), natural_order(split)


def _refuse_empty_splits(settings: Assessment, found: list[str], evaluate_on: list[str], tune_on: str | None) -> None:
    remedy = f"The splits are {quoted(sorted(found), most=12)}. Name one of them, or map a name with `split_aliases`."
    causes = [("evaluate_on", f"no case is in the split {split!r}") for split in evaluate_on if split not in found]
    if tune_on and tune_on not in found:
        causes.append(("tune_on", f"the threshold is to be tuned on {tune_on!r}, but no case is in that split"))
    if causes:
        raise InputError(*(Problem(settings.config_file, settings.key(key), cause, remedy) for key, cause in causes))


def _array_rows(cases: Cases, settings: Assessment, rows: Sequence[int]) -> list[int]:
    column = find_stated(cases.table, "index", settings.columns)
    if column is None:
        rank = {row: i for i, row in enumerate(sorted(rows))}
        return [rank[row] for row in rows]
    numbers = read_numbers(cases.table, column, rows)
    if sorted(numbers) != list(range(len(rows))):
        cause = f"within a split of {count(len(rows), 'case')}, the index is not 0 to {len(rows) - 1}, each once"
        raise cases.table.refuse(cause, "Number each split's cases from 0, as its array does.", column=column)
    return list(map(int, numbers))


def _describe(cases: Cases) -> list[str]:
    roster, name = cases.roster, cases.table.file_name
    ids = f"case ids from {cases.id_column.name!r}" if cases.id_column.name else "case ids from the first column"
    patients = f"patients from {roster.id_col!r}" if roster.patient_level else "no patient column"
    splits = f"splits from {roster.split_col!r}" if roster.split_col else "every case is a test case"
    return [f"{name}: {count(len(cases.table), 'row')}; {ids}; {patients}; {splits}."]


def _describe_factors(factors: Mapping[str, Factor]) -> list[str]:
    return [f"Subgroup {name!r}: {quoted(factor.levels, most=12)}." for name, factor in factors.items()]
