"""Ids are text. Each has a spelling, which is shown, and a key, which is compared."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from medassay.io.tables import Column, Table
from medassay.io.values import is_missing, tidy, without_zero_decimals
from medassay.phrases import count, quoted

_LEADING_ZEROS = re.compile(r"^0+(?=\d)")
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d+)?e\+\d+", re.IGNORECASE)
_EXTENSIONS = re.compile(
    r"(\.(png|jpe?g|jp2|tiff?|bmp|gif|webp|pgm|dcm|dicom|ima|nii|nrrd|nhdr|mha|mhd|mgz|img|hdr|npy|npz|h5|hdf5|mat|pt"
    r"|svs|ndpi|mrxs|mp4|avi|gz|zip))+$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Ids:
    spellings: Sequence[str]
    keys: Sequence[str]


def file_stem(text: str) -> str:
    return _EXTENSIONS.sub("", text.strip().replace("\\", "/").rstrip("/").rpartition("/")[2])


def id_key(text: str, mode: str) -> str:
    if mode == "exact":
        return text
    text = tidy(file_stem(text) if mode == "basename" else text)
    return _LEADING_ZEROS.sub("", without_zero_decimals(text)).casefold()


def patient_mode(mode: str) -> str:
    """`basename` shortens case ids only."""
    return "lenient" if mode == "basename" else mode


def read_ids(table: Table, column: Column, mode: str) -> Ids:
    distinct = set(column.cells)
    if blank := {cell for cell in distinct if is_missing(cell) or cell.strip() == "None"}:
        rows = [row for row, cell in enumerate(column.cells) if cell in blank]
        cause = f"{count(len(rows), 'id is', 'ids are')} blank or missing: {quoted(sorted(blank))}"
        raise table.refuse(cause, "Fill in each id, or remove the row.", rows=rows, column=column)
    if rounded := {cell for cell in distinct if _ROUNDED_BY_A_SPREADSHEET.fullmatch(cell.strip())}:
        raise table.refuse(
            "a spreadsheet has turned ids into scientific notation, and their last digits are lost",
            "Export the ids again from their source, with the column formatted as text.",
            rows=[row for row, cell in enumerate(column.cells) if cell in rounded],
            column=column,
            ids=quoted(sorted(rounded)),
        )
    keys = {cell: id_key(cell, mode) for cell in distinct}
    spellings = column.cells if mode == "exact" else [cell.strip() for cell in column.cells]
    return Ids(spellings, [keys[cell] for cell in column.cells])
