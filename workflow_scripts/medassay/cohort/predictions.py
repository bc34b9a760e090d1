"""A model's prediction files, joined to the cohort's cases."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import compress, repeat
from pathlib import Path

from medassay.cohort import score_arrays as arrays
from medassay.cohort.cohort import Cohort, split_names
from medassay.cohort.columns import find_case_column, find_role, known_names, missing_role, rows_of_model
from medassay.cohort.ids import Ids, patient_mode, read_ids
from medassay.cohort.join import basename_hint, refuse_repeats, repeated_rows
from medassay.cohort.partitions import count_cases, is_fold
from medassay.cohort.patients import Patient
from medassay.cohort.prediction_sources import PredictionSource, refuse_other_folds, rows_of_fold, sources_of
from medassay.errors import InputError, Problem, Problems
from medassay.formats.folders import files_in
from medassay.formats.tables import Column, Table, read_table
from medassay.formats.text import refuse_file
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import FOLD, Assessment, Model, for_each_fold, paths_in, refuse_setting
from medassay.stats.labels import split_name

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz", ".bz2", ".xz", ".xlsx", ".xls", ".ods", ".parquet", *arrays.SUFFIXES)
_NO_ROW = -1
_table_cache: ContextVar[dict[str, Table]] = ContextVar("table_cache")


@dataclass(frozen=True)
class Matched:
    """The rows of one file that predict cases of one split."""

    split: str
    table: Table
    unnamed: list[Column]  # an array's columns, which only their order names
    rows: list[int]
    cases: list[int]  # for each row, its case's position in the cohort


@dataclass
class Predictions:
    parts: list[Matched] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)


@dataclass(frozen=True)
class _PredictionFile:
    table: Table
    unnamed: list[Column]
    ids: Ids | None  # None for an array that is matched by order


@contextmanager
def keeping_tables() -> Iterator[None]:
    """Reads each table once, for one that holds many models' rows."""
    token = _table_cache.set({})
    try:
        yield
    finally:
        _table_cache.reset(token)


def read_predictions(
    model: Model, cohort: Cohort, settings: Assessment, known_cases: Mapping[str, Patient], problems: Problems
) -> Predictions:
    """Reads a model's files and matches their rows to the cases of each scored split.

    Args:
        known_cases: Every case's key, scored or not, to its patient.
        problems: Gains what is wrong. What did match is still returned, so that its values can be checked too.
    """
    reader = _Reader(model, cohort, settings, known_cases, problems)
    paths = _paths_by_split(model, cohort, settings)
    for split in dict.fromkeys([*cohort.splits, *paths]):
        with problems.gathering():
            reader.read_split(split, paths.get(split, []))
    reader.note_unused_rows()
    return reader.result


def no_predictions_for(split: str, model: Model, cohort: Cohort, settings: Assessment) -> InputError:
    """Returns the error for a scored split that the model has no file for."""
    if split in cohort.evaluate_on:
        purpose = "evaluated"
    elif settings.analysis_uses_tuning_split:
        purpose = "needed for tuning"
    else:
        purpose = "needed to tune the threshold"
    cause = f"there are no predictions for the split {split!r}, which is {purpose}"
    remedy = f"Supply them, as in `predictions: {{{split}: FILE}}`."
    where = settings.key("models", model.name, "predictions")
    return InputError(Problem(settings.config_file, where, cause, remedy, code="MISSING_KEY"))


def account_for_missing(
    predicted: Collection[int], split: str, source: str, cohort: Cohort, settings: Assessment
) -> list[Note]:
    """Refuses a split's cases that have no prediction, or returns the warning that counts them.

    Args:
        predicted: The positions in the cohort of the cases that have one.
        source: The file or folder of the predictions, for the error.
    """
    missing = [case for case in cohort.splits[split] if case not in predicted]
    if not missing:
        return []
    n_cases = len(cohort.splits[split])
    cases, has_some = count_cases(n_cases, split), len(missing) < n_cases
    if fold := cohort.only_fold_of(split):
        cases += f" of fold {fold}"
    if settings.missing_predictions == "exclude" and has_some:
        template = (
            "{n_missing:,} of {cases} had no prediction. Cases without a prediction were excluded from all of this "
            "model's results."
        )
        return [Note("PREDICTIONS_MISSING", template, n_missing=len(missing), cases=cases, split=split)]
    cause = f"{len(missing):,} of {cases} had no prediction"
    remedy = "Supply a prediction for every case."
    if has_some:
        remedy += (
            " To exclude the cases without one, and have the report say how many there are, set "
            "`missing_predictions: exclude`."
        )
    ids = quoted(cohort.case_ids[case] for case in missing)
    raise InputError(Problem(source, f"split {split!r}", cause, remedy, ids, code="MISSING_CASE"))


def prediction_sources(model: Model, cohort: Cohort, settings: Assessment) -> list[PredictionSource]:
    """Returns the files or folders of predictions to read: one for each scored split, or for each of its folds.

    The sources of one split are in the order of their cases.
    """
    paths = _stated_path_of_each_split(model, cohort, settings)
    return [source for split, path in paths.items() for source in sources_of(split, path, model, cohort, settings)]


def path_of_each_split(model: Model, cohort: Cohort, settings: Assessment) -> dict[str, str]:
    """Returns the file or folder of predictions for each scored split, for a reader that cannot take one a fold."""
    sources = prediction_sources(model, cohort, settings)
    if len(sources) > len(cohort.splits):
        cause = "predictions of this kind cannot be read fold by fold"
        remedy = "Put each case's out-of-fold prediction in one place, and give the folds with `folds`."
        raise refuse_setting(settings, f"models.{model.name}.predictions", cause, remedy)
    return {source.split: source.path for source in sources}


def _stated_path_of_each_split(model: Model, cohort: Cohort, settings: Assessment) -> dict[str, str]:
    if not isinstance(model.predictions, dict):
        return dict.fromkeys(cohort.splits, paths_in(model.predictions)[0])
    paths = {split_names(settings).name(split): path for split, path in model.predictions.items()}
    if lacking := [split for split in cohort.splits if split not in paths]:
        raise no_predictions_for(lacking[0], model, cohort, settings)
    return {split: paths[split] for split in cohort.splits}


def refuse_unknown_cases(table: Table, column: Column, ids: Ids, known: Collection[str], noun: str) -> None:
    """Refuses the rows whose case is not in the cases table.

    Args:
        ids: What was read from the column.
        known: The key of every case.
        noun: What a row is, such as `prediction`.
    """
    if rows := [row for row, key in enumerate(ids.keys) if key not in known]:
        spellings = [ids.spellings[row] for row in rows]
        cause = f"{count(len(rows), f'{noun} is', f'{noun}s are')} for an unknown case"
        remedy = basename_hint(spellings, known) or "Add the cases to the cases table, or remove the rows."
        raise table.refuse(cause, remedy, rows=rows, column=column, ids=quoted(spellings), code="UNKNOWN_ID")


def _paths_by_split(model: Model, cohort: Cohort, settings: Assessment) -> dict[str, list[str]]:
    names = split_names(settings)
    if isinstance(model.predictions, dict):
        return {names.name(split): _files_or_pattern(path) for split, path in model.predictions.items()}
    files = []
    for path in paths_in(model.predictions):
        files += _files_or_pattern(path)
    # An array may have no ids, so among several files its name says which split it holds.
    split_of_file = {}
    for path in files:
        split = names.known(Path(path).stem)
        if split and not is_fold(split) and len(files) > 1 and path.lower().endswith(arrays.SUFFIXES):
            split_of_file[path] = split
    return {split: [path for path in files if split_of_file.get(path, split) == split] for split in cohort.splits}


def _files_or_pattern(path: str) -> list[str]:
    return [path] if FOLD in path else table_files(path)


def table_files(path: str) -> list[str]:
    """Returns the tables and arrays in a folder, or else the path itself."""
    if not Path(path).is_dir():
        return [path]
    if files := [str(file) for file in files_in(Path(path)) if file.suffix.lower() in TABLE_SUFFIXES]:
        return files
    raise refuse_file(
        path,
        "the folder holds no table or array",
        "Give the path of the file that holds the predictions.",
        code="MISSING_FILE",
    )


class _Reader:
    def __init__(
        self, model: Model, cohort: Cohort, settings: Assessment, known_cases: Mapping[str, Patient], problems: Problems
    ) -> None:
        self.model, self.cohort, self.settings = model, cohort, settings
        self.known_cases, self.problems = known_cases, problems
        self.result = Predictions()
        self._tables: dict[tuple[str, str], _PredictionFile] = {}  # by path, and by fold where one has several folds

    def read_split(self, split: str, paths: Sequence[str]) -> None:
        if not paths:
            raise no_predictions_for(split, self.model, self.cohort, self.settings)
        if split not in self.cohort.splits:
            for path in for_each_fold(paths, self.model.folds):
                for file in table_files(path):
                    self._open(file, split, "")
            template = (
                "The predictions for the {set_name} were not used, because it is used for neither evaluation nor "
                "tuning."
            )
            self.result.notes.append(Note("PREDICTIONS_NOT_NEEDED", template, split=split, set_name=split_name(split)))
            return
        for source in sources_of(split, paths[0], self.model, self.cohort, self.settings):
            with self.problems.gathering():
                self._read_cases(source.cohort, split, table_files(source.path) if FOLD in paths[0] else paths)
        folds = self.cohort.folds
        if folds and folds.layouts.get(split, "disjoint") != "disjoint" and (paths[0], "") in self._tables:
            template = (
                "The predictions for the {set_name} have no folds, so each case has the same one in every fold. That "
                "is right only for a model that was trained on none of these cases, such as a clinical score."
            )
            self.result.warnings.append(Note("SAME_IN_EVERY_FOLD", template, set_name=split_name(split)))

    def _read_cases(self, cohort: Cohort, split: str, paths: Sequence[str]) -> None:
        """Reads a split, or the one fold of it that this `cohort` has been narrowed to."""
        files = [self._open(path, split, cohort.only_fold_of(split)) for path in paths]
        predicted: set[int] = set()
        for file in files:
            if file.ids:
                rows, cases = self._match_by_id(file.ids, cohort, split)
                refuse_other_folds(file.table, rows, cases, cohort, split, self.settings)
            else:
                rows, cases = self._match_by_order(file, cohort, split)
            if not predicted.isdisjoint(cases):
                repeats = [row for row, case in zip(rows, cases, strict=True) if case in predicted]
                cause = f"{count(len(repeats), 'case is', 'cases are')} also predicted in another file of the folder"
                raise file.table.refuse(cause, "Keep only one prediction per case.", rows=repeats, code="DUPLICATE_ID")
            predicted.update(cases)
            self.result.parts.append(Matched(split, file.table, file.unnamed, rows, cases))
        source = paths[0] if len(paths) == 1 else str(Path(paths[0]).parent)
        self.result.warnings += account_for_missing(predicted, split, source, cohort, self.settings)

    def note_unused_rows(self) -> None:
        for file in self._tables.values():
            used_rows = set[int]().union(*(part.rows for part in self.result.parts if part.table is file.table))
            n_unused = len(file.table) - len(used_rows)
            if used_rows and n_unused:
                template = "{file} has {rows} for cases of other splits. Such rows were not needed."
                note = Note("ROWS_NOT_NEEDED", template, file=file.table.file_name, rows=count(n_unused, "row"))
                self.result.notes.append(note)

    def _open(self, path: str, split: str, fold: str) -> _PredictionFile:
        if path.lower().endswith(arrays.SUFFIXES):
            return self._open_array(path, split)
        if (path, "") in self._tables:
            return self._tables[path, ""]
        if (path, fold) in self._tables:
            return self._tables[path, fold]
        table = self._read_table(path)
        rows = rows_of_fold(table, self._id_column(table), fold, self.settings) if self.settings.has_folds else None
        if rows is not None:
            table = table.only(table.columns, rows)
        file = _PredictionFile(table, [], self._checked_ids(table, self._id_column(table)))
        self._tables[path, "" if rows is None else fold] = file
        return file

    def _open_array(self, path: str, split: str) -> _PredictionFile:
        names = split_names(self.settings)
        array = arrays.read_array_table(path, split, names, self.settings.columns, self.model.scores)
        column = array.table.find("case_id")
        return _PredictionFile(array.table, array.unnamed, self._checked_ids(array.table, column) if column else None)

    def _read_table(self, path: str) -> Table:
        cache = _table_cache.get({})
        if path not in cache:
            cache[path] = read_table(path, known_names=known_names(self.settings.columns) | {self.cohort.case_column})
        table = cache[path]
        if self.model.where:
            table = table.only(table.columns, rows_of_model(table, self.model.where))
        self.result.notes += [note for note in table.notes if note not in self.result.notes]
        return table

    def _id_column(self, table: Table) -> Column:
        if column := table.find(self.cohort.case_column or "case_id") or find_case_column(table, self.settings.columns):
            return column
        if column := find_role(table, "patient", self.settings.columns):
            return self._case_of_each_patient(table, column)
        raise missing_role(table, "case")

    def _case_of_each_patient(self, table: Table, column: Column) -> Column:
        """Predictions by patient will do where each patient has one case."""
        cases = {patient.key: case for case, patient in self.known_cases.items()}
        if len(cases) < len(self.known_cases):
            raise missing_role(table, "case")
        ids = read_ids(table, column, patient_mode(self.settings.ids))
        if unknown := [row for row, key in enumerate(ids.keys) if key not in cases]:
            cause = f"{count(len(unknown), 'prediction is', 'predictions are')} for an unknown patient"
            remedy = "Add the patients to the cases table, or remove the rows."
            examples = quoted(ids.spellings[row] for row in unknown)
            raise table.refuse(cause, remedy, rows=unknown, ids=examples, code="UNKNOWN_ID")
        return Column(column.name, [cases[key] for key in ids.keys])

    def _checked_ids(self, table: Table, column: Column) -> Ids:
        ids = read_ids(table, column, self.settings.ids)
        with self.problems.gathering():
            refuse_repeats(table, column, ids, repeated_rows(ids.keys))
        with self.problems.gathering():
            refuse_unknown_cases(table, column, ids, self.known_cases, "prediction")
        return ids

    def _match_by_id(self, ids: Ids, cohort: Cohort, split: str) -> tuple[list[int], list[int]]:
        """Returns the file's rows for the split's cases, and those cases. A repeated id has been refused already."""
        first_row_of = dict(zip(reversed(ids.keys), reversed(range(len(ids.keys))), strict=True))
        cases = cohort.splits[split]
        rows = list(map(first_row_of.get, map(self.cohort.case_keys.__getitem__, cases), repeat(_NO_ROW)))
        is_predicted = [row != _NO_ROW for row in rows]
        return list(compress(rows, is_predicted)), list(compress(cases, is_predicted))

    def _match_by_order(self, file: _PredictionFile, cohort: Cohort, split: str) -> tuple[list[int], list[int]]:
        """Does the same for an array without ids, which holds either the split's cases or all cases."""
        table, cases = file.table, cohort.splits[split]
        n_listed = len(cases) + cohort.partitions[split]["unannotated"]  # with those left out for an unsure label
        has_index = "index" in self.settings.columns
        if len(table) == n_listed:
            self._refuse_one_array_for_two_splits(file, split)
            rows, which_cases = cohort.array_rows[split], f"the cases of the {split_name(split)}"
            if fold := cohort.only_fold_of(split):
                which_cases += f" in fold {fold}"
        elif len(table) == self.cohort.n_table_rows and not has_index:
            rows, which_cases = [self.cohort.table_rows[case] for case in cases], "all cases"
        else:
            cause = (
                f"the array has {count(len(table), 'row')} and no ids, but the split {split!r} has "
                f"{count(n_listed, 'case')}"
            )
            remedy = (
                "Save one array per split, with one row per case in the order of the cases table, or save an npz "
                "file that includes `case_id`."
            )
            raise refuse_file(table.path, cause, remedy, code="SHAPE_MISMATCH")
        if has_index:
            template = "The rows of {file} were matched to {cases} by the index column."
            self.result.notes.append(Note("MATCHED_BY_INDEX", template, file=table.file_name, cases=which_cases))
        else:
            template = (
                "{file} has no case ids, so its rows were assumed to be {cases}, in the same order as in the table "
                "of cases. If the order differs, the results are wrong."
            )
            self.result.warnings.append(Note("MATCHED_BY_ORDER", template, file=table.file_name, cases=which_cases))
        return rows, cases

    def _refuse_one_array_for_two_splits(self, file: _PredictionFile, split: str) -> None:
        for part in self.result.parts:
            if part.split != split and (part.table, part.unnamed) == (file.table, file.unnamed):
                cause = f"one array without ids cannot hold both {part.split!r} and {split!r}"
                remedy = "Save one array per split, or save an npz file that includes `case_id`."
                raise refuse_file(file.table.path, cause, remedy, code="AMBIGUOUS_FILE")
