"""Reads a log that has a row for each interaction with each object."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from medassay.cohort.cohort import split_names
from medassay.cohort.columns import find_case_column, find_role, known_names, missing_role, rows_of_model
from medassay.cohort.ids import id_key, read_ids
from medassay.cohort.join import repeated_rows
from medassay.cohort.prediction_sources import only_of_fold
from medassay.cohort.predictions import account_for_missing, prediction_sources, refuse_unknown_cases
from medassay.errors import Problems
from medassay.evaluation.task import Request
from medassay.formats.tables import Column, Table, read_table
from medassay.formats.values import is_missing, read_numbers, tidy, word_key
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import count, quoted, suggestion
from medassay.settings import Assessment
from medassay.tasks.interactive.metrics import OVERLAPS
from medassay.tasks.interactive.options import MOST_INTERACTIONS
from medassay.tasks.interactive.protocols import logged_protocols
from medassay.tasks.interactive.runs import FIRST_REMEDY, ONE_ARM, Run, RunKey, RunsRead, interactions_of
from medassay.tasks.interactive.times import LoggedTimes

_ROLES = ("object", "interaction", "dice", "iou", "seconds", "arm", "reader")
_SECONDS_IN_A_DAY = 86_400
# The roles that hold numbers, each with its highest value and the remedy for one that is out of range.
_NUMBER_ROLES = {
    "interaction": (MOST_INTERACTIONS, f"Number each object's interactions 1, 2, 3, up to {MOST_INTERACTIONS:,}."),
    **dict.fromkeys(OVERLAPS, (1, "Give a value from 0 to 1, or a percentage with a % sign.")),
    "seconds": (_SECONDS_IN_A_DAY, "Give the number of seconds spent, not the time of day."),
}
_INITIAL_STATE = Note(
    "INITIAL_STATE_LOGGED",
    "Interaction 0 was read as the state before the first interaction, and is not counted as an interaction.",
)

_ByRow = Mapping[int, float]


def cases_in_log(settings: Assessment) -> Table | None:
    """Where `cases` is itself a log, returns its distinct cases, with only the columns that describe a case."""
    factors = [factor["column"] for factor in settings.subgroups.values()]
    table = read_table(
        settings.cases, known_names=known_names(settings.columns, *_ROLES) | set(factors), may_be_list=True
    )
    roles = {role: find_role(table, role, settings.columns) for role in ("interaction", *OVERLAPS)}
    is_log = roles["interaction"] and any(roles[overlap] for overlap in OVERLAPS)
    if not is_log or not len(table):
        return None
    candidates = [
        _case_column(table, settings),
        *(find_role(table, role, settings.columns) for role in ("patient", "site", "fold")),
        find_role(table, "split", settings.columns, plausible=split_names(settings).fit),
        *map(table.find, filter(None, [*factors, settings.folds])),
    ]
    columns = list({id(column): column for column in candidates if column}.values())  # one may have two roles
    first_rows: dict[tuple[str, ...], int] = {}
    for row, cells in enumerate(zip(*(map(tidy, column.cells) for column in columns), strict=True)):
        first_rows.setdefault(cells, row)
    return table.only(columns, list(first_rows.values()))


def read_logs(request: Request) -> RunsRead:
    """Reads a model's runs in each scored split."""
    settings = request.settings
    read = RunsRead()
    for split, path, cohort in prediction_sources(request.model, request.cohort, settings):
        table = read_table(path, known_names=known_names(settings.columns, *_ROLES))
        rows = rows_of_model(table, request.model.where)
        rows = only_of_fold(table, rows, cohort.only_fold_of(split), request.model, settings)
        log = _Log(table.only(table.columns, rows), request)
        positions = {cohort.case_keys[case]: case for case in cohort.splits[split]}
        case_by_row = {row: positions[key] for row, key in enumerate(log.ids.keys) if key in positions}
        read.warnings += account_for_missing(set(case_by_row.values()), split, path, cohort, settings)
        read.runs.setdefault(split, []).extend(log.runs(case_by_row))
        read.notes += log.notes
        read.warnings += log.warnings
        for arm, protocol in logged_protocols(log.table, log.arms, list(case_by_row)).items():
            for setting, values in protocol.items():
                known = read.protocols.setdefault(arm, {})
                known[setting] = sorted({*known.get(setting, ()), *values})
    return read


def _case_column(table: Table, settings: Assessment) -> Column:
    column = find_case_column(table, settings.columns) or find_role(table, "patient", settings.columns)
    if not column:
        raise missing_role(table, "case")
    return column


class _Log:
    """One model's rows of a log. Reading its `runs` fills in its `notes` and `warnings`."""

    def __init__(self, table: Table, request: Request) -> None:
        settings = request.settings
        self.table = table
        self.options = interactions_of(settings)
        self.notes: list[Note] = []
        self.warnings: list[Note] = []
        self.columns: dict[str, Column] = {}
        for role in _ROLES:
            if column := find_role(table, role, settings.columns):
                self.columns[role] = column

        problems = Problems()
        for role in _ROLES:
            if role not in self.columns and self._is_needed(role, settings):
                problems.add(*missing_role(table, role).problems)
        with problems.gathering():
            case_column = table.find(request.cohort.case_column) or _case_column(table, settings)
            self.ids = read_ids(table, case_column, settings.ids)
            refuse_unknown_cases(table, case_column, self.ids, request.known_cases, "row")
        problems.raise_any()
        self.arms = self._read_arms()

    def runs(self, case_by_row: Mapping[int, int]) -> list[Run]:
        """Reads the runs in some rows. `case_by_row` has those rows, each with its case's position in the cohort."""
        numbers = self._read_numbers(list(case_by_row))
        steps = numbers["interaction"]
        first_step = self._first_step(numbers)
        rows_by_run = self._rows_by_run(case_by_row, steps)
        self._refuse_gaps(rows_by_run.values(), steps, first_step)
        initial_rows = {row for row, step in steps.items() if step < first_step}

        times_by_run = {}
        if "seconds" in numbers:
            column = self.columns["seconds"]
            times = LoggedTimes(self.table, column, numbers["seconds"], rows_by_run, initial_rows, self.options.seconds)
            times_by_run = times.per_step()
            self.warnings += times.warnings()

        runs = []
        for key, rows in rows_by_run.items():
            curves = {name: [numbers[name][row] for row in rows] for name in OVERLAPS if name in numbers}
            seconds = times_by_run.get(key, [])
            if rows[0] not in initial_rows:  # the state before any interaction is then unknown, and took no time
                curves = {name: [math.nan, *curve] for name, curve in curves.items()}
                seconds = [0.0, *seconds] if seconds else []
            runs.append(Run(key, curves, seconds))

        self.notes += [*self.table.notes, self._describe(len(runs), n_unused_rows=len(self.table) - len(case_by_row))]
        if initial_rows:
            self.notes.append(_INITIAL_STATE)
        return runs

    def _is_needed(self, role: str, settings: Assessment) -> bool:
        if role == "interaction" or (role == "dice" and "iou" not in self.columns):
            return True
        return role in settings.columns and role != "reader"

    def _describe(self, n_runs: int, *, n_unused_rows: int) -> Note:
        fields = {
            "file": self.table.file_name,
            "runs": count(n_runs, "run"),
            "columns": "; ".join(f"{role} from {column.name!r}" for role, column in self.columns.items()),
        }
        if n_unused_rows:
            template = "{file}: {runs}; {columns}. The analysis did not need {rows} of other splits."
            return Note("LOG_PARTLY_READ", template, **fields, rows=count(n_unused_rows, "row"))
        return Note("LOG_READ", "{file}: {runs}; {columns}.", **fields)

    def _read_arms(self) -> list[str]:
        """Returns each row's arm, spelled as in the config where that lists the arms."""
        declared = {word_key(arm): arm for arm in self.options.arms}
        if "arm" not in self.columns:
            if len(declared) > 1:
                raise missing_role(self.table, "arm")
            return [next(iter(declared.values()), ONE_ARM)] * len(self.table)
        arms = self._required_texts("arm")
        if not declared:
            return arms
        unknown_rows = [row for row, arm in enumerate(arms) if word_key(arm) not in declared]
        if unknown_rows:
            cause = f"`interactive.arms` does not list the arm {quoted(arms[row] for row in unknown_rows)}"
            remedy = f"{suggestion(arms[unknown_rows[0]], declared.values())}List every arm there."
            raise self.table.refuse(cause, remedy, rows=unknown_rows, column=self.columns["arm"], code="INVALID_VALUE")
        return [declared[word_key(arm)] for arm in arms]

    def _required_texts(self, role: str) -> list[str]:
        """The log may lack this role's column, but the column may have no blank."""
        column = self.columns.get(role)
        if column is not None:
            blank_rows = [row for row, cell in enumerate(column.cells) if is_missing(cell)]
            if blank_rows:
                remedy = "Fill it in on every row."
                raise self.table.refuse(
                    f"the {role} is blank", remedy, rows=blank_rows, column=column, code="MISSING_VALUE"
                )
        return self._texts(column)

    def _texts(self, column: Column | None) -> list[str]:
        """Returns a column's cells, with one spelling for each value."""
        if column is None:
            return [""] * len(self.table)
        keys = {cell: id_key(word_key(cell), "lenient") for cell in set(column.cells)}
        spellings = {keys[cell]: tidy(cell) for cell in sorted(keys, reverse=True)}
        return [spellings[keys[cell]] for cell in column.cells]

    def _read_numbers(self, rows: Sequence[int]) -> dict[str, _ByRow]:
        """Returns the numbers of each role that has a column."""
        numbers: dict[str, _ByRow] = {}
        problems = Problems()
        for role in _NUMBER_ROLES:
            if role in self.columns:
                with problems.gathering():
                    numbers[role] = self._numbers_in_range(role, rows)
        problems.raise_any()
        return numbers

    def _numbers_in_range(self, role: str, rows: Sequence[int]) -> _ByRow:
        column = self.columns[role]
        values = read_numbers(self.table, column, rows, allow_missing=role == "seconds")
        highest, remedy = _NUMBER_ROLES[role]
        must_be_whole = role == "interaction"
        numbers = dict(zip(rows, values, strict=True))
        bad_rows = [
            row for row, value in numbers.items() if value < 0 or value > highest or (must_be_whole and value % 1)
        ]
        if bad_rows:
            cells = quoted(column.cells[row] for row in bad_rows)
            cause = f"{count(len(bad_rows), 'value is', 'values are')} out of range: {cells}"
            raise self.table.refuse(cause, remedy, rows=bad_rows, column=column, code="OUT_OF_RANGE")
        return numbers

    def _first_step(self, numbers: Mapping[str, _ByRow]) -> int:
        """Returns the number that the log gives to the first interaction."""
        if self.options.first is not None:
            return self.options.first
        overlaps = numbers["dice"] if "dice" in numbers else numbers["iou"]
        rows = [row for row, step in numbers["interaction"].items() if step == 0 and overlaps[row] > 0]
        if rows:
            cause = "interaction 0 has a mask already, so it could be the first interaction or the state before it"
            column = self.columns["interaction"]
            raise self.table.refuse(cause, FIRST_REMEDY, rows=rows, column=column, code="AMBIGUOUS_COLUMN")
        return 1

    def _rows_by_run(self, case_by_row: Mapping[int, int], steps: _ByRow) -> dict[RunKey, list[int]]:
        """Returns each run's rows, in the order of their interactions."""
        objects = self._required_texts("object")
        rows = sorted(case_by_row, key=steps.__getitem__)
        for repeats in self._possible_repeats():
            keys = [(case_by_row[row], self.arms[row], objects[row], repeats[row]) for row in rows]
            duplicates = repeated_rows(zip(keys, map(steps.get, rows), strict=True))
            if not duplicates:
                return {RunKey(*key): run_rows for key, run_rows in grouped(zip(keys, rows, strict=True)).items()}
        example_rows = sorted(rows[position] for position in duplicates[0])
        cause = f"{count(len(duplicates), 'interaction is', 'interactions are')} logged more than once"
        remedy = "Keep one row per interaction, or say in `columns` which column is the object, the arm or the reader."
        ids = quoted([self.ids.spellings[example_rows[0]]])
        raise self.table.refuse(cause, remedy, rows=example_rows, ids=ids, code="DUPLICATE_ID")

    def _possible_repeats(self) -> Iterator[list[str]]:
        """Yields each row's repeat in finer and finer ways: a reader or a seed tells runs apart only if it must."""
        yield [""] * len(self.table)
        readers = self._texts(self.columns.get("reader"))
        yield readers
        if seed_column := self.table.find("seed"):
            seeds = self._texts(seed_column)
            yield [f"{reader} seed {seed}".strip() for reader, seed in zip(readers, seeds, strict=True)]

    def _refuse_gaps(self, runs: Iterable[list[int]], steps: _ByRow, first_step: int) -> None:
        late_starts = []
        after_skips = []
        for rows in runs:
            if steps[rows[0]] > first_step:
                late_starts.append(rows[0])
            after_skips += [later for earlier, later in pairwise(rows) if steps[later] - steps[earlier] > 1]
        gaps = [*late_starts, *after_skips]
        if gaps:
            cause = (
                f"the interaction before {count(len(gaps), 'row')} is not logged, so the interactions cannot be counted"
            )
            remedy = f"Log every interaction with each object, numbered from {first_step}."
            ids = quoted(self.ids.spellings[row] for row in gaps)
            column = self.columns["interaction"]
            raise self.table.refuse(cause, remedy, rows=sorted(gaps), column=column, ids=ids, code="MISSING_VALUE")
