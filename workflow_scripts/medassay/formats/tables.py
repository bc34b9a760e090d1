"""The one table reader. A cell stays as it was written until `ids` or `values` reads its column as ids or numbers."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

from medassay.errors import InputError, Problem
from medassay.formats import containers
from medassay.formats.cell_grid import CellGrid, IsColumnName, count_filled
from medassay.formats.delimited import read_delimited
from medassay.formats.headers import below_header, below_titles
from medassay.formats.id_lists import side_by_side
from medassay.formats.identifiers import is_distinctive, looks_like_an_id
from medassay.formats.sheets import sheet_of
from medassay.formats.text import decode, read_bytes, refuse_file
from medassay.notes import Note
from medassay.phrases import listing, quoted_in

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import DTypeLike, NDArray

_NOT_A_LETTER_OR_DIGIT = re.compile(r"[\W_]+")
_NUMERIC = re.compile(r"[+-]?\d*[.,]?\d+(e[+-]?\d+)?%?", re.IGNORECASE)
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"')
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_INDEX_HEADER = re.compile(r"(unnamed: ?\d+)?", re.IGNORECASE)


def name_key(name: str) -> str:
    """Returns one key for the spellings of a name, such as `Patient ID`, `patient_id` and `PatientID`."""
    return _NOT_A_LETTER_OR_DIGIT.sub("", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a table. Two columns are equal if their names and their cells are.

    Attributes:
        name: The header, without outer spaces. It is empty where the column has none.
        values: A column of the DataFrame that a file was read into, or a list of texts. Use `cells` or `series`.
    """

    name: str
    values: "pd.Series | Sequence[str]"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Column) and self.name == other.name and self.cells == other.cells

    @property
    def unnamed(self) -> bool:
        """Whether the header is empty, or is what pandas writes for an empty one."""
        return bool(_INDEX_HEADER.fullmatch(self.name))

    @cached_property
    def cells(self) -> list[str]:
        """Each cell's text. The list is made on first use, which a column of scores or flags seldom comes to."""
        if isinstance(self.values, Sequence):
            return list(self.values)
        cells: list[Any] = self.values.to_numpy(dtype=object).tolist()
        return list(map(str, cells)) if self.values.dtype.kind == "f" else cells

    @cached_property
    def series(self) -> "pd.Series":
        """The cells as text, or as numbers where the file stores them so."""
        import pandas as pd

        return pd.Series(self.values, dtype=object) if isinstance(self.values, Sequence) else self.values

    @cached_property
    def _factorized(self) -> "tuple[NDArray[Any], list[str]]":
        import numpy as np

        is_text = self.series.dtype.kind != "f"
        codes, distinct = (self.series if is_text else Column(self.name, self.cells).series).factorize()
        narrowest_signed_type = np.min_scalar_type(-len(distinct) - 1)
        return codes.astype(narrowest_signed_type), distinct.to_numpy(dtype=object).tolist()

    @property
    def distinct(self) -> list[str]:
        """The different texts, in the order of their first rows."""
        return self._factorized[1]

    def map(self, meaning_of: Callable[[str], object], dtype: "DTypeLike") -> "NDArray[Any]":
        """Returns an array with the meaning of each cell. The function is called once for each different text."""
        import numpy as np

        codes, distinct = self._factorized
        meanings: NDArray[Any] = np.array([meaning_of(cell) for cell in distinct], dtype=dtype)[codes]
        return meanings

    def cells_at(self, rows: Iterable[int]) -> list[str]:
        return list(map(self.cells.__getitem__, rows))

    def rows_with(self, texts: Container[str], *, among: Iterable[SupportsIndex] | None = None) -> list[int]:
        """Returns the rows whose cell is one of the texts: of the whole column, or of `among` and in its order."""
        if not texts:
            return []
        cells = self.cells
        return [int(row) for row in (range(len(cells)) if among is None else among) if cells[row] in texts]


@dataclass(frozen=True)
class Table:
    """The rows under a file's header. Code refers to a row by its position from 0.

    Attributes:
        path: The file, with its sheet if the config names one.
        row_numbers: For each row, the number that an editor or a spreadsheet shows, and so the one for messages.
        delimiter: What separates the cells of a text file. It is empty for other formats.
        is_folder: Whether the rows are a folder's files, which have no numbers to show.
    """

    path: str
    columns: list[Column]
    row_numbers: Sequence[int]
    delimiter: str = ""
    notes: list[Note] = field(default_factory=list)
    is_folder: bool = False

    @classmethod
    def of_frame(cls, path: str, frame: "pd.DataFrame", delimiter: str = "", notes: Iterable[Note] = ()) -> "Table":
        """Wraps a DataFrame whose index holds the row numbers. Its columns are shared, and not copied."""
        columns = [Column(name.strip(), series) for name, series in frame.items()]
        return cls(path, columns, frame.index.tolist(), delimiter, list(notes))

    @classmethod
    def of_columns(cls, path: str, columns: dict[str, list[str]]) -> "Table":
        """Builds a table from each column's name and cells, with the rows numbered from 1."""
        length = max(map(len, columns.values()), default=0)
        return cls(path, [Column(name.strip(), cells) for name, cells in columns.items()], range(1, length + 1))

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def frame(self) -> "pd.DataFrame":
        """The table as a DataFrame, indexed by the row numbers. Columns may share a name."""
        import pandas as pd

        frame = pd.DataFrame({i: column.series.set_axis(range(len(self))) for i, column in enumerate(self.columns)})
        frame.index, frame.columns = self.row_numbers, [column.name for column in self.columns]
        return frame

    @property
    def file_name(self) -> str:
        return Path(self.path).name

    @property
    def is_bare_list(self) -> bool:
        return len(self.columns) == 1 and not self.columns[0].name

    def names(self) -> list[str]:
        return [column.name for column in self.columns if column.name]

    def find(self, name: str) -> Column | None:
        """Returns the column of that name, in any case and spacing. Two of them are refused."""
        matches = [column for column in self.columns if column.name.casefold() == name.strip().casefold()]
        if not matches and (key := name_key(name)):
            matches = [column for column in self.columns if name_key(column.name) == key]
        if len(matches) > 1:
            cause = f"{len(matches)} columns are named {name!r}"
            raise self.refuse(
                cause, "Keep one of these columns, and rename or remove the others.", code="AMBIGUOUS_COLUMN"
            )
        return matches[0] if matches else None

    def only(self, columns: Iterable[Column], rows: Sequence[int]) -> "Table":
        """Returns a table of those columns and rows. Each row keeps its number."""
        frame = replace(self, columns=list(columns)).frame
        return Table.of_frame(self.path, frame.take(list(rows)), self.delimiter, self.notes)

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
        """Returns the error for a fault in this table.

        Args:
            cause: What is wrong, as a clause without a full stop.
            remedy: What to do about it, in whole sentences.
            rows: The positions of the rows at fault. The message gives their numbers.
            column: The column at fault.
            ids: Examples that may identify patients, which a report can leave out.
            code: The kind of fault, such as `MISSING_VALUE`.
        """
        if self.is_folder:
            return InputError(Problem(self.path, "", cause, remedy, ids, code=code))
        location = []
        if numbers := [self.row_numbers[row] for row in rows]:
            location.append(f"row {numbers[0]}" if len(numbers) == 1 else f"rows {listing(numbers)}")
        if column is not None and column.name:
            location.append(f"column {column.name!r}")
        private = self._private_cells(f"{cause} {remedy}")
        return InputError(Problem(self.path, ", ".join(location), cause, remedy, ids, private, code=code))

    def _private_cells(self, message: str) -> tuple[str, ...]:
        """Returns the quoted cells that look like an id or a name, or that stand in two columns as in a shifted row."""
        quotes = set(filter(is_distinctive, quoted_in(message)))
        if not quotes:
            return ()
        n_columns = Counter[str]()
        for column in self.columns:
            n_columns.update(quotes.intersection(map(str.strip, column.cells)))
        return tuple(sorted(cell for cell in n_columns if n_columns[cell] > 1 or looks_like_an_id(cell)))


def read_table(path: str | Path, *, known_names: Collection[str], may_be_list: bool = False) -> Table:
    """Reads delimited text, a workbook or Parquet, told apart by content and not by extension.

    Args:
        path: The file. It may carry a sheet, as `sheets.with_sheet` writes it.
        known_names: Column names that the caller would recognise. They tell the header from a title above it.
        may_be_list: Whether one column without such a name is a bare list, whose first line is an entry like any other.
    """
    path, is_name = str(path), _name_test(known_names)
    data = _read_table_bytes(path)
    if containers.is_parquet(data):
        return Table.of_frame(path, containers.read_parquet(data, path))
    if may_be_list and not containers.is_workbook(data) and not data.startswith(_PICKLE_STARTS):
        text = decode(data, path)
        if entries := side_by_side(text, path):
            return Table.of_columns(path, {"": entries})
        grid = _read_grid(data, path, is_name, text)
    else:
        grid = _read_grid(data, path, is_name)
    if may_be_list and (bare_list := _as_bare_list(grid, path, is_name)) is not None:
        return bare_list
    frame, notes = below_header(grid, path, is_name)
    return Table.of_frame(path, frame, grid.delimiter, notes)


def read_numeric_table(path: str | Path) -> Table:
    """Reads numbers that need no header. Rows above the first that starts with a number are a title or a header."""
    path = str(path)
    grid = _read_grid(_read_table_bytes(path), path, _looks_numeric)
    first = next((position for position, cell in enumerate(grid.frame[0]) if _looks_numeric(cell)), None)
    if first is None:
        cause = "no row starts with a number"
        raise refuse_file(path, cause, "Check that this is the right file.", code="UNSUPPORTED_FORMAT")
    frame, notes = below_titles(grid, path, first)
    return Table.of_frame(path, frame, grid.delimiter, notes)


def require_rows(path: str, known_names: Collection[str]) -> None:
    """Refuses a file that no choice of header or columns could turn into a table."""
    data = _read_table_bytes(path)
    if containers.is_parquet(data):
        containers.read_parquet(data, path)
    else:
        _read_grid(data, path, _name_test(known_names))


def _name_test(known_names: Collection[str]) -> IsColumnName:
    keys = set(map(name_key, known_names)) - {""}
    return lambda cell: name_key(cell) in keys


def _looks_numeric(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell.strip()))


def _read_table_bytes(path: str) -> bytes:
    data = read_bytes(path)
    if sheet_of(path) is not None and not containers.is_workbook(data):
        cause = f"`sheet` is {sheet_of(path)!r}, but this is not a workbook"
        raise refuse_file(path, cause, "Remove `sheet`, or name an xlsx, xls or ods file.", code="UNSUPPORTED_FORMAT")
    return data


def _read_grid(data: bytes, path: str, is_name: IsColumnName, text: str | None = None) -> CellGrid:
    """`text` is the decoded data, where the caller has it already."""
    if data.startswith(_PICKLE_STARTS):
        cause = "this is a Python pickle, and pickles are never loaded because they can run code"
        raise refuse_file(path, cause, "Save it as CSV, Parquet or npz.", code="UNSUPPORTED_FORMAT")
    if _JSON_START.match(data):
        cause = "this is JSON, which is not read as a table"
        raise refuse_file(path, cause, "Save it as CSV or Parquet.", code="UNSUPPORTED_FORMAT")
    if containers.is_workbook(data):
        grid = containers.read_workbook(data, path, is_name)
    else:
        grid = read_delimited(text or decode(data, path), path, is_name)
    if not len(grid):
        raise refuse_file(path, "the file is empty", "Check that the file was saved completely.", code="EMPTY_FILE")
    return grid


def _as_bare_list(grid: CellGrid, path: str, is_name: IsColumnName) -> Table | None:
    """Returns the entries of a file with one a row and no header, without its comments. Any other file gives None."""
    if grid.find_header(is_name)[1]:
        return None
    entries, row_numbers = [], []
    for number, row in zip(grid.frame.index.tolist(), grid.rows(), strict=True):
        if count_filled(row) != 1:
            return None
        if not row[0].startswith("# "):
            entries.append(next(cell for cell in row if cell.strip()))
            row_numbers.append(number)
    return Table(path, [Column("", entries)], row_numbers, grid.delimiter)
