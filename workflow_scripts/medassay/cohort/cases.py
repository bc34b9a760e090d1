"""The cases table joined to its splits: each row's case, patient and partitions."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from medassay.cohort.all_cases import AllCases
from medassay.cohort.columns import available, find_case_column, find_role, known_names, missing_role
from medassay.cohort.fold_sources import find_fold_column, read_beside_folds
from medassay.cohort.ids import Ids, read_ids
from medassay.cohort.join import Join, basename_hint, join, refuse_repeats, repeated_rows
from medassay.cohort.partitions import (
    EXCLUDED,
    Membership,
    Partitions,
    SplitNames,
    all_in_split,
    is_fold,
    read_partitions,
)
from medassay.cohort.patients import Patient, Patients, read_patients, stand_in_patients
from medassay.cohort.seeds import find_seed
from medassay.cohort.split_files import SplitFile, read_split_files
from medassay.cohort.split_ids import file_lists_cases, files_list_cases, patient_keys, patients_from_files
from medassay.cohort.stacked_tables import StackedTable, stack
from medassay.errors import Problems
from medassay.formats.tables import Column, Table, read_table
from medassay.notes import Note
from medassay.phrases import count, quoted, sentences, suggestion
from medassay.settings import ONLY_TEST_CASES, Assessment, refuse_setting

_SplitsByRow = dict[int, frozenset[tuple[str, str]]]  # each row's splits, each with its fold


@dataclass(frozen=True)
class Cases:
    """The cases table, and for each of its rows the case, the patient and the splits."""

    table: Table
    id_column: Column
    ids: Ids
    patients: list[Patient]
    members: list[Membership]
    all_cases: AllCases
    notes: list[Note]
    repeats: list[list[int]]  # the groups of rows that list one case, as a k-fold table has
    out_of_fold: set[tuple[int, str]] = field(default_factory=set)  # each row that a fold holds out, with that fold
    warnings: list[Note] = field(default_factory=list)

    @cached_property
    def all_ids(self) -> Container[str]:
        """Every case's and patient's id in lower case, to tell one that has slipped into another column."""
        return _LowerCaseIds(self.ids, self.patients)


class _LowerCaseIds:
    """They are listed on the first search, since most studies have no cell that even looks like an id."""

    def __init__(self, cases: Ids, patients: list[Patient]) -> None:
        self._cases, self._patients = cases, patients

    def __contains__(self, text: object) -> bool:
        return text in self._ids

    @cached_property
    def _ids(self) -> set[str]:
        spellings = chain(self._cases.spellings, {patient.spelling for patient in self._patients})
        return set(map(str.casefold, spellings))


def read_cases(settings: Assessment, names: SplitNames, scored: list[str], task_table: Table | None) -> Cases:
    """Reads the cases table and the `splits` files, and joins them.

    Args:
        scored: The splits whose every case must be in the cases table.
        task_table: The task's own table of cases, which then stands in for the config's `cases`.
    """
    problems = Problems()
    with problems.gathering():
        table = _read_cases_table(settings, names) if task_table is None or settings.case_tables else task_table
        id_column = find_case_column(table, settings.columns) or find_role(table, "patient", settings.columns)
        if id_column is None:
            raise missing_role(table, "case")
        ids = read_ids(table, id_column, settings.ids)
        with problems.gathering():
            patients = read_patients(table, settings, ids)
        folds: list[str] = []
        if fold_column := find_fold_column(table, settings):
            table_splits, folds = read_beside_folds(table, fold_column, ids.keys, settings, names)
        else:
            table_splits = read_partitions(table, ids.keys, settings.columns, names)
    with problems.gathering():
        files = read_split_files(settings, names)
    problems.raise_any()
    _require_stated_columns(settings, [table, *(file.table for file in files)])
    if table_splits is None and not files:
        table_splits = _all_test(table, settings)

    repeats = repeated_rows(ids.keys)
    refuse_repeats(table, id_column, ids, _repeats_within_a_split(repeats, table_splits, folds))
    by_case = bool(files) and files_list_cases(files, ids, patients, settings)
    if patients is None and by_case:
        patients = patients_from_files(files, ids)
    patients = patients or stand_in_patients(table, settings, id_column)
    under_two_patients = [rows for rows in repeats if len({patients.rows[row].key for row in rows}) > 1]
    refuse_repeats(table, id_column, ids, under_two_patients)

    all_cases = _empty_all_cases(table, table_splits, files, patients, settings)
    all_cases.patient_of_case = dict(zip(ids.keys, patients.rows, strict=True))
    cases = Cases(table, id_column, ids, patients.rows, [], all_cases, list(table.notes), repeats)
    _add_split_files(cases, files, patients, scored, settings, by_case=by_case)
    if table_splits is None and table.is_folder and str(settings.splits).lower().endswith(".json"):
        table_splits = _outside_the_folds(cases)
    if table_splits is not None:
        _add_table_splits(cases, table_splits)
    if folds:
        _add_fold_column(cases, folds, settings)
    _refuse_cases_without_split(cases, files, has_fold_column=bool(folds))
    if isinstance(table, StackedTable):
        # A policy for unsure labels would take the blanks of an absent class for labels.
        (cases.warnings if "unsure_labels" in settings.options else cases.notes).extend(table.absent_columns)
    return cases


def _read_cases_table(settings: Assessment, names: SplitNames) -> Table:
    if not settings.case_tables:
        return _read_one_table(settings.cases, settings)
    tables, problems = [], Problems()
    for path in settings.case_tables:
        with problems.gathering():
            tables.append(_read_one_table(path, settings))
    problems.raise_any()
    return stack(tables, list(settings.case_tables.values()), settings, names)


def _read_one_table(path: str, settings: Assessment) -> Table:
    factors = {factor["column"] for factor in settings.subgroups.values()}
    table = read_table(path, known_names=known_names(settings.columns) | factors, may_be_list=True)
    if not len(table):
        raise table.refuse("the table has no rows", "Add one row for each case.", code="EMPTY_FILE")
    return table


def _require_stated_columns(settings: Assessment, tables: list[Table]) -> None:
    """A mistyped name must not hand its role to some other column, or to none."""
    problems = Problems()
    for role in ("patient", "split", "site", "date", "index"):
        stated = settings.columns.get(role, [])
        if stated and not any(any(map(table.find, stated)) for table in tables):
            cause = f"there is no column {quoted(stated)}, which `columns.{role}` names"
            remedy = suggestion(stated[0], tables[0].names()) + available(tables[0])
            problems.add(*tables[0].refuse(cause, remedy, code="MISSING_COLUMN").problems)
    problems.raise_any()


def _all_test(table: Table, settings: Assessment) -> Partitions:
    """Without any splits, every case is a test case, but only if the config says so or the predictions have folds."""
    if settings.split_source in ONLY_TEST_CASES or settings.fold_predictions:
        return Partitions("", all_in_split(len(table), "test"))
    if table.is_folder:
        cause = "nothing says which split each case is in"
        remedy = (
            "Give a `splits` file, or a `cases` table with a split column. If every case is a test case from "
            "outside the training data, set `split_source: external`, or `internal` if it is from your own data."
        )
    else:
        cause = "no split column was found"
        remedy = (
            "Name it with `columns: {split: NAME}`, or give a `splits` file. If every case is a test case from outside "
            f"the training data, set `split_source: external`, or `internal` if it is from your own data. "
            f"{available(table)}"
        )
    raise table.refuse(cause, remedy, code="MISSING_COLUMN")


def _repeats_within_a_split(
    repeats: list[list[int]], table_splits: Partitions | None, folds: Sequence[str]
) -> list[list[int]]:
    """A case that is listed in two partitions is no mere repeat but a leak, and the audit should get to say so."""
    splits_by_row = _splits_by_row(table_splits.members) if table_splits and repeats else {}
    return [
        rows for rows in repeats if repeated_rows((splits_by_row.get(row), folds[row] if folds else "") for row in rows)
    ]


def _splits_by_row(members: Iterable[Membership]) -> _SplitsByRow:
    splits = defaultdict(set)
    for row, split, fold in members:
        splits[row].add((split, fold))
    return {row: frozenset(row_splits) for row, row_splits in splits.items()}


def _empty_all_cases(
    table: Table, table_splits: Partitions | None, files: list[SplitFile], patients: Patients, settings: Assessment
) -> AllCases:
    """Returns where the patients, the splits and the seed come from, with nobody placed yet."""
    if files:
        path, split_column = files[0].table.path, files[0].partitions.column
    else:
        path, split_column = table.path, table_splits.column if table_splits else ""
    n_rows = sum(len(file.table) for file in files) or len(table)
    return AllCases(path, patients.source, split_column, n_rows, patients.patient_level, _seed(settings, table, files))


def _seed(settings: Assessment, cases_table: Table, files: list[SplitFile]) -> int | None:
    if settings.split_seed is not None or settings.split_source:
        return settings.split_seed
    seeds = (find_seed(table.path, table) for table in (*(file.table for file in files), cases_table))
    return next((seed for seed in seeds if seed is not None), None)


def _add_split_files(
    cases: Cases, files: list[SplitFile], patients: Patients, scored: list[str], settings: Assessment, *, by_case: bool
) -> None:
    for file in files:
        cases.notes.extend(file.table.notes)
    problems = Problems()
    for file in files:
        with problems.gathering():
            if file_lists_cases(file, cases.ids, patients, settings, others_do=by_case):
                _add_split_file_of_cases(cases, file, scored, has_images=bool(settings.images))
            else:
                _add_split_file_of_patients(cases, file, settings)
    problems.raise_any()


def _add_split_file_of_cases(cases: Cases, file: SplitFile, scored: list[str], *, has_images: bool) -> None:
    joined = join(file.ids.keys, cases.ids.keys)
    extra_rows = joined.missing  # the file's cases that the cases table lacks
    splits_by_row = _splits_by_row(file.partitions.members) if extra_rows else {}
    scored_extra_rows = [row for row in extra_rows if any(split in scored for split, _ in splits_by_row[row])]
    _refuse_scored_cases_without_labels(cases, file, scored_extra_rows)
    _add_patients_of_file(cases, file, extra_rows)
    if extra_rows:
        note = Note(
            "CASES_ONLY_AUDITED",
            "{file} lists {cases} that {cases_file} does not. Such cases are included in the leakage check, but are "
            "not evaluated.",
            file=file.table.file_name,
            cases=count(len(extra_rows), "case"),
            cases_file=cases.table.file_name,
        )
        cases.notes.append(note)
    if has_images:
        for row in extra_rows:
            for split, fold in sorted(splits_by_row[row]):
                cases.all_cases.list_case(file.ids.keys[row], file.ids.spellings[row], "", split, fold)
    patients = [cases.all_cases.patient_of_case[key] for key in file.ids.keys]
    cases.all_cases.add_placements(file.table, file.partitions, patients)
    _add_members(cases, file, joined, file.ids.keys)


def _refuse_scored_cases_without_labels(cases: Cases, file: SplitFile, rows: list[int]) -> None:
    if not rows:
        return
    spellings = [file.ids.spellings[row] for row in rows]
    cause = (
        f"{count(len(rows), 'case')} in a split that is used for evaluation or tuning cannot be found in "
        f"{cases.table.file_name}"
    )
    remedy = (
        basename_hint(spellings, cases.ids.spellings)
        or f"Add the cases to that table, or give them the split {EXCLUDED!r} to leave them out."
    )
    raise file.table.refuse(cause, remedy, rows=rows, ids=quoted(spellings), code="MISSING_CASE")


def _add_patients_of_file(cases: Cases, file: SplitFile, extra_rows: list[int]) -> None:
    """Learns the patients of the cases that only a split file lists, and refuses one that is unknown or disputed."""
    patient_of_case, keys, spellings = cases.all_cases.patient_of_case, file.ids.keys, file.ids.spellings
    if not cases.all_cases.patient_level:
        for row in extra_rows:
            patient_of_case.setdefault(keys[row], Patient(keys[row], spellings[row]))
    elif file.patients:
        disputed_rows = []
        for row, patient in enumerate(file.patients.rows):
            if patient_of_case.setdefault(keys[row], patient).key != patient.key:
                disputed_rows.append(row)
        if disputed_rows:
            cause = f"{count(len(disputed_rows), 'case has', 'cases have')} a different patient id here than elsewhere"
            remedy = f"Give each case the same patient id in every row, here and in {cases.table.file_name}."
            ids = quoted(spellings[row] for row in disputed_rows)
            raise file.table.refuse(cause, remedy, rows=disputed_rows, ids=ids, code="CONFLICTING_VALUES")
    if unknown_rows := [row for row in extra_rows if keys[row] not in patient_of_case]:
        cause = f"the patient of {count(len(unknown_rows), 'case')} is unknown, so leakage cannot be checked"
        remedy = f"Add the cases to {cases.table.file_name}, add a patient column here, or set `patient_from_case`."
        ids = quoted(spellings[row] for row in unknown_rows)
        raise file.table.refuse(cause, remedy, rows=unknown_rows, ids=ids, code="UNKNOWN_ID")


def _add_split_file_of_patients(cases: Cases, file: SplitFile, settings: Assessment) -> None:
    if file.patients:
        listed = file.patients.rows
    else:
        listed = list(map(Patient, patient_keys(file, settings), file.ids.spellings))
    scope = settings.patient_scope if all(patient.site for patient in listed) else "global"
    keys = [patient.identity(scope) for patient in listed]
    joined = join(keys, [patient.identity(scope) for patient in cases.patients])
    if joined.missing:
        note = Note(
            "PATIENTS_ONLY_AUDITED",
            "{file} lists {patients} with no case in {cases_file}. Such patients are included in the leakage check, "
            "but are not evaluated.",
            file=file.table.file_name,
            patients=count(len(joined.missing), "patient"),
            cases_file=cases.table.file_name,
        )
        cases.notes.append(note)
    # A patient is placed once for each site at which the cases table has them.
    at_each_site = []
    for patient, key in zip(listed, keys, strict=True):
        sites = {cases.patients[row].site for row in joined.rows.get(key, ())} or {patient.site}
        at_each_site.append([patient._replace(site=site) for site in sorted(sites)])
    cases.all_cases.add_shared_placements(file.table, file.partitions, at_each_site)
    _add_members(cases, file, joined, keys)


def _add_members(cases: Cases, file: SplitFile, joined: Join, keys: Sequence[str]) -> None:
    """Carries a split file's splits over to the rows of the cases table. `keys` are those that were joined."""
    for row, split, fold in file.partitions.members:
        for case_row in joined.rows.get(keys[row], ()):
            cases.members.append(Membership(case_row, split, fold))
    for row, fold in _out_of_fold(file.partitions):
        cases.out_of_fold.update((case_row, fold) for case_row in joined.rows.get(keys[row], ()))


def _out_of_fold(partitions: Partitions) -> set[tuple[int, str]]:
    """Returns the rows that some fold holds out, each with that fold, apart from a fixed test set."""
    folds = set(filter(is_fold, {member.split for member in partitions.members}))
    rows = {(row, split) for row, split, _ in partitions.members if split in folds} if folds else set()
    if partitions.inner:
        training = {member.row for member in partitions.members if member.split == "train"}
        rows |= {(row, fold or split) for row, split, fold in partitions.inner if split != "train" and row in training}
    return rows


def _add_fold_column(cases: Cases, folds: Sequence[str], settings: Assessment) -> None:
    """Adds the fold that holds each row out. Where development cases have folds, those of a test set are ignored."""
    if any(member.fold for member in cases.members):
        if settings.folds:
            cause = "both this column and the `splits` file give the folds"
            raise refuse_setting(settings, "folds", cause, "Remove one of the two keys.", code="CONFLICTING_KEYS")
        return
    placed = {member.row for member in cases.members}
    unplaced = [Membership(row, "train") for row, fold in enumerate(folds) if fold and row not in placed]
    cases.all_cases.add_placements(cases.table, Partitions("", unplaced), cases.patients)
    cases.members.extend(unplaced)

    developed = [member for member in cases.members if member.split in ("train", "val") and folds[member.row]]
    if developed:
        cases.out_of_fold.update((member.row, folds[member.row]) for member in developed)
    else:  # the table already calls the held-out cases its test set
        developed = [member for member in cases.members if member.split == "test" and folds[member.row]]
        _refuse_test_cases_without_fold(cases, folds, settings, any_has_one=bool(developed))
        cases.members[:] = [
            member._replace(fold=folds[member.row]) if member.split == "test" else member for member in cases.members
        ]
    # A training case without a fold trains every fold's model, so its patient may be held out in none.
    inner = [Membership(member.row, folds[member.row]) for member in developed]
    inner += [member for member in cases.members if member.split == "train" and not folds[member.row]]
    cases.all_cases.add_placements(cases.table, Partitions("", [], inner), cases.patients)


def _refuse_test_cases_without_fold(
    cases: Cases, folds: Sequence[str], settings: Assessment, *, any_has_one: bool
) -> None:
    remedy = "Give each case of the cross-validation the fold in which it was held out."
    if not any_has_one:
        raise refuse_setting(settings, "folds", "no case has a fold in this column", remedy, code="MISSING_VALUE")
    if rows := [member.row for member in cases.members if member.split == "test" and not folds[member.row]]:
        cause = f"{count(len(rows), 'test case has', 'test cases have')} no fold, although the others have one"
        raise cases.table.refuse(cause, remedy, rows=rows, code="MISSING_VALUE")


def _outside_the_folds(cases: Cases) -> Partitions | None:
    """nnU-Net's folds hold its training cases only, so the reference folder's other cases are its test set."""
    rows = _rows_without_split(cases)
    if not rows or any(placement.split == "test" for placement in cases.all_cases.placements):
        return None
    template = "The test set was taken to be the {cases} not listed in any cross-validation fold."
    cases.notes.append(Note("TEST_SET_OUTSIDE_FOLDS", template, cases=count(len(rows), "case")))
    return Partitions("", [Membership(row, "test") for row in rows])


def _add_table_splits(cases: Cases, table_splits: Partitions) -> None:
    """Adds the splits of the cases table's own column."""
    members = _members_beside_split_files(cases, table_splits) if cases.members else table_splits.members
    cases.all_cases.add_placements(cases.table, replace(table_splits, members=members), cases.patients)
    cases.out_of_fold.update(_out_of_fold(table_splits))
    cases.members.extend(members)


def _members_beside_split_files(cases: Cases, table_splits: Partitions) -> list[Membership]:
    """Beside `splits`, the cases table's column fills the gaps, and must otherwise agree."""
    from_files = _splits_by_row(cases.members)
    members, disputed_rows = [], []
    for member in table_splits.members:
        splits = from_files.get(member.row)
        if splits is None:
            members.append(member)
        elif any(fold for _, fold in splits):
            # Folds reshuffle train and val. A fixed test set must stay out of all of them.
            if member.split not in ("train", "val") and not is_fold(member.split):
                members.append(member)
        elif member.split not in {split for split, _ in splits}:
            disputed_rows.append(member.row)
    if disputed_rows:
        cause = f"column {table_splits.column!r} and the `splits` file disagree on {count(len(disputed_rows), 'case')}"
        remedy = "Remove the column or the `splits` key, whichever is wrong."
        raise cases.table.refuse(cause, remedy, rows=disputed_rows, code="CONFLICTING_VALUES")
    return members


def _rows_without_split(cases: Cases) -> list[int]:
    rows_with_split = {member.row for member in cases.members}
    return [row for row in range(len(cases.table)) if row not in rows_with_split]


def _refuse_cases_without_split(cases: Cases, files: list[SplitFile], *, has_fold_column: bool) -> None:
    rows = _rows_without_split(cases)
    if rows and has_fold_column and not files:
        cause = f"{count(len(rows), 'case has', 'cases have')} no fold"
        remedy = (
            "Give each case the fold in which it was held out. In place of a fold, write `test` for a fixed test set, "
            f"`train` for a case that was never held out, or `{EXCLUDED}`."
        )
        raise cases.table.refuse(cause, remedy, rows=rows, code="MISSING_VALUE")
    if rows:
        spellings = [cases.ids.spellings[row] for row in rows]
        hint = basename_hint(spellings, (spelling for file in files for spelling in file.ids.spellings))
        cause = f"{count(len(rows), 'case is', 'cases are')} in no split"
        remedy = sentences(
            hint, f"List every case in `splits`. To leave a case out on purpose, give it the split {EXCLUDED!r}."
        )
        raise cases.table.refuse(cause, remedy, rows=rows, ids=quoted(spellings), code="MISSING_CASE")
