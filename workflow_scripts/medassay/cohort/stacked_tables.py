"""Several tables of cases, such as one for each cohort, read as one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from medassay.cohort.columns import find_case_column, find_role, missing_role
from medassay.cohort.partitions import EXCLUDED, SplitNames
from medassay.errors import InputError, Problems
from medassay.formats.tables import Column, Table, name_key
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import listing, quoted
from medassay.settings import Assessment

_ROLES = ("patient", "site", "label")  # besides those that the config names
_SPLIT_COLUMN = "split"


@dataclass(frozen=True)
class StackedTable(Table):
    """The rows of several tables, one under the other. A message still names the file that a row is from.

    Attributes:
        row_paths: For each row, the path of its table.
        absent_columns: For each table that lacks some of the others' columns, a note that names them.
    """

    row_paths: Sequence[str] = ()
    absent_columns: list[Note] = field(default_factory=list)

    @property
    def file_name(self) -> str:
        return " and ".join(Table(path, [], ()).file_name for path in dict.fromkeys(self.row_paths))

    def refuse(
        self,
        cause: str,
        remedy: str,
        *,
        rows: Iterable[int] = (),
        column: Column | None = None,
        ids: str = "",
        code: str,
    ) -> InputError:
        problems = Problems()
        rows_by_path = grouped((self.row_paths[row], row) for row in rows) or {self.path: []}
        for path, its_rows in rows_by_path.items():
            table = Table(path, self.columns, self.row_numbers)
            problems.add(*table.refuse(cause, remedy, rows=its_rows, column=column, ids=ids, code=code).problems)
        return InputError(*problems.found)


def stack(tables: Sequence[Table], splits: Sequence[str], settings: Assessment, names: SplitNames) -> StackedTable:
    """Joins tables whose columns are matched by their roles, or else by their names.

    Args:
        splits: For each table, the split that the config gives all its cases, or an empty name.
    """
    tables = [_with_split(table, split, settings, names) for table, split in zip(tables, splits, strict=True)]
    roles = [_roles(table, settings, names) for table in tables]
    for role in ("case", "patient", "split"):
        lacking = [table for table, found in zip(tables, roles, strict=True) if role not in found]
        if 0 < len(lacking) < len(tables) and not (role == "patient" and settings.patient_from_case):
            raise missing_role(lacking[0], role)

    headers: dict[str, str] = {}
    columns_by_table = []
    for table, found in zip(tables, roles, strict=True):
        columns = {}
        for column in table.columns:
            role = next((role for role in found if found[role] is column), "")
            # A role's column takes the name that it has in the first table with that role.
            name = next(other[role].name for other in roles if role in other) if role else column.name
            if not role and column.unnamed:
                continue
            if name_key(name) in columns:
                cause = f"two columns would both be read as {name!r}"
                raise table.refuse(cause, "Rename or remove one of them.", code="AMBIGUOUS_COLUMN")
            headers.setdefault(name_key(name), name)
            columns[name_key(name)] = column
        columns_by_table.append(columns)

    cells: dict[str, list[str]] = {key: [] for key in headers}
    absent_columns = []
    for table, columns in zip(tables, columns_by_table, strict=True):
        for key in headers:
            cells[key] += columns[key].cells if key in columns else [""] * len(table)
        if absent := [name for key, name in headers.items() if key not in columns]:
            template = "{file} lacks these columns of the other tables, which were read as blank there: {columns}."
            absent_columns.append(Note("COLUMNS_ABSENT", template, file=table.file_name, columns=quoted(absent)))
    delimiters = {table.delimiter for table in tables}
    return StackedTable(
        tables[0].path,
        [Column(name, cells[key]) for key, name in headers.items()],
        [number for table in tables for number in table.row_numbers],
        delimiters.pop() if len(delimiters) == 1 else "",
        [note for table in tables for note in table.notes],
        row_paths=[table.path for table in tables for _ in range(len(table))],
        absent_columns=absent_columns,
    )


def _roles(table: Table, settings: Assessment, names: SplitNames) -> dict[str, Column]:
    found = {
        "case": find_case_column(table, settings.columns),
        "split": find_role(table, "split", settings.columns, plausible=names.fit),
    }
    for role in (*_ROLES, *settings.columns):
        if role not in found:
            try:
                found[role] = find_role(table, role, settings.columns)
            except InputError:  # the joined table has the same columns, and is refused if the role is needed
                found[role] = None
    return {role: column for role, column in found.items() if column is not None}


def _with_split(table: Table, split: str, settings: Assessment, names: SplitNames) -> Table:
    """A table of one cohort may call all its cases `test`. Training cases or several splits contradict the config."""
    if not split:
        return table
    cells = [split] * len(table)
    own = find_role(table, "split", settings.columns, plausible=names.fit)
    if own is not None:
        own_splits = names.read(table, own)
        distinct = set(own_splits) - {EXCLUDED}
        if len(distinct) > 1 or (distinct == {"train"} and names.name(split) != "train"):
            cause = f"`cases` puts this table in the split {split!r}, but its rows say {listing(sorted(distinct))}"
            remedy = "Give `cases` as a list of tables, so that each row's own split is used, or remove the column."
            raise table.refuse(cause, remedy, column=own, code="CONFLICTING_VALUES")
        cells = [EXCLUDED if own_split == EXCLUDED else split for own_split in own_splits]
    name = settings.columns.get("split", [_SPLIT_COLUMN])[0]
    return replace(table, columns=[*(column for column in table.columns if column is not own), Column(name, cells)])
