"""Writes result files. Each is complete or absent, JSON is strict, and CSV has no cell that a spreadsheet would run."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from medassay.formats.text import refuse_file

FORMAT_VERSION = 1
SCRATCH_SUFFIX = ".medassay-part"

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_PLAIN_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


@contextmanager
def replacing(path: str | Path, *, durably: bool = False) -> Iterator[Path]:
    """Yields a scratch file to write, which replaces `path` if the block ends without an error.

    Args:
        durably: Whether to flush the file to the disk first, so that a power cut cannot leave it incomplete.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}{SCRATCH_SUFFIX}")
    try:
        yield scratch
        if durably:
            with scratch.open("rb") as file:
                os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def refusing_unwritable(path: str | Path, remedy: str) -> Iterator[None]:
    """Reports a failure to write as bad input, and not as a fault. It is for a path that the user chose."""
    try:
        yield
    except OSError as error:
        cause = f"it cannot be written: {error.strerror}"
        raise refuse_file(path, cause, remedy, code="UNWRITABLE") from None


def write_text(path: str | Path, text: str) -> None:
    """Writes UTF-8 text with Unix line ends."""
    with replacing(path) as scratch:
        # A file name that is not UTF-8 reaches a message as lone surrogates.
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def write_json(path: str | Path, content: Mapping[str, Any], *, compact: bool = False) -> None:
    """Writes a JSON object with its `format_version`. NaN and infinity raise ValueError.

    Args:
        compact: Whether to write it on one line, without indentation.
    """
    document = {"format_version": FORMAT_VERSION, **content}
    write_text(path, json.dumps(document, indent=None if compact else 2, allow_nan=False, ensure_ascii=False) + "\n")


def read_json(path: str | Path) -> dict[str, Any]:
    """Reads back what `write_json` wrote."""
    content: dict[str, Any] = json.loads(Path(path).read_text(encoding="utf-8"))
    del content["format_version"]
    return content


def as_text_cell(cell: object) -> object:
    """Puts an apostrophe before text that a spreadsheet would run as a formula. Any other cell stays as it is."""
    if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) and not _PLAIN_NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def from_text_cell(cell: str) -> str:
    """Takes off the apostrophe that `as_text_cell` puts on."""
    if cell.startswith("'") and as_text_cell(cell[1:]) == cell:
        return cell[1:]
    return cell


def write_csv(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Writes a CSV file in UTF-8. Floats keep their full precision, and None is an empty cell."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        _write_rows(file, header, rows)


def write_csv_blocks(path: str | Path, header: Sequence[str], blocks: Iterable[Sequence[Sequence[Any]]]) -> None:
    """Writes what `write_csv` would, in a third of the time. Each block holds some rows, as two or more columns."""
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        _write_rows(file, header, ())
        for columns in blocks:
            texts = [cells for cells in map(_plain_texts, columns) if cells is not None]
            if len(texts) == len(columns):
                file.write("\n".join([*map(",".join, zip(*texts, strict=True)), ""]))
            else:
                _add_rows(file, zip(*columns, strict=True))


def _plain_texts(column: Sequence[Any]) -> Iterable[str] | None:
    """Returns the cells as text if all are numbers, or all are text that needs no escaping. Otherwise returns None."""
    kinds = set(map(type, column))
    if kinds <= {int, float}:
        return map(repr, column)
    if kinds == {str}:
        distinct = set(column)
        if not _NEEDS_QUOTES.search("".join(distinct)) and not any(
            text.startswith(_FORMULA_STARTS) for text in distinct
        ):
            return column
    return None


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns the text that `write_csv` would write."""
    buffer = io.StringIO()
    _write_rows(buffer, header, rows)
    return buffer.getvalue()


def _write_rows(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file, lineterminator="\n").writerow(header)
    _add_rows(file, rows)


def _add_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(as_text_cell, row) for row in rows)
