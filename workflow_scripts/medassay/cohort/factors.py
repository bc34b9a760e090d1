"""Subgroup factors: a column's cells to ordered levels."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from medassay.cohort.columns import require_named
from medassay.formats.identifiers import identifies_patients
from medassay.formats.tables import Column, Table, name_key
from medassay.formats.values import is_missing, read_numbers, tidy, without_zero_decimals, word_key
from medassay.notes import Note
from medassay.phrases import count, quoted, suggestion

MISSING_LEVEL = "missing"
DUPLICATE_FACTOR = "duplicate"  # added where the pixel audit finds any
SIZE_FACTOR = "lesion_size"  # added by detection
_MOST_LEVELS = 200
_BETWEEN_CROSSED_LEVELS = " & "


@dataclass(frozen=True)
class Factor:
    levels: list[str]
    codes: list[int]  # each case's position in `levels`
    is_identifying: bool = False  # its levels name patients, so a report shows it only with `show_ids`


def read_factor(
    table: Table, rows: Sequence[int], name: str, setting: Mapping[str, Any], id_columns: Sequence[Column | None] = ()
) -> Factor:
    """Reads one subgroup factor. Blank cells get a last level of their own.

    Args:
        rows: The cases' rows, in the order that the codes are to have.
        name: The subgroup's name in the config.
        setting: Its entry there: a `column`, and for numbers the `bins`. A crossed factor has `cross`, which holds the
            entries of the factors that it combines.
        id_columns: The columns of case and patient ids, which no subgroup may print.
    """
    column = require_named(table, setting["column"], f"the subgroup {name!r}")
    if "cross" in setting:
        parts = [read_factor(table, rows, part, entry, id_columns) for part, entry in setting["cross"].items()]
        levels, codes = _crossed_levels(parts)
    elif "bins" in setting:
        levels, codes = _binned_levels(table, column, rows, setting["bins"])
    elif any(id_column and id_column.name == column.name for id_column in id_columns):
        cause = f"the subgroup {name!r} is a column of ids, which the report would print"
        remedy = "Remove it from `subgroups`. The results for each case and patient are in per_case.csv."
        raise table.refuse(cause, remedy, column=column, code="INVALID_SETTING")
    else:
        levels, codes = _named_levels(column, rows)
    if len(levels) > _MOST_LEVELS:
        cause = f"the subgroup {name!r} has {len(levels):,} levels, but at most {_MOST_LEVELS} are allowed"
        remedy = "Set `bins` to group a column of numbers into ranges, or merge some of the levels in the table."
        if "cross" in setting:
            remedy = "Cross fewer factors, or factors with fewer levels."
        raise table.refuse(cause, remedy, column=column, code="TOO_LARGE")
    if None in codes:
        levels.append(MISSING_LEVEL)
    return Factor(levels, [len(levels) - 1 if code is None else code for code in codes])


def reference_level(factor: Factor, setting: Mapping[str, Any]) -> str | None:
    """Returns the level that the entry's `reference` names, however it is capitalised or spaced, if there is one."""
    if "reference" not in setting:
        return None
    stated = setting["reference"]
    if stated in factor.levels:
        return str(stated)
    return next((level for level in factor.levels if word_key(level) == word_key(stated)), None)


def require_reference(table: Table, name: str, setting: Mapping[str, Any], factor: Factor) -> None:
    """Refuses a `reference` that is none of the factor's levels."""
    if "reference" not in setting or reference_level(factor, setting) is not None:
        return
    cause = f"the `reference` of the subgroup {name!r} is not one of its levels among the scored cases"
    remedy = "Remove `reference`."
    if not factor.is_identifying:
        remedy = f"{suggestion(setting['reference'], factor.levels)}Use one of {quoted(factor.levels, most=30)}."
    column = require_named(table, setting["column"], f"the subgroup {name!r}")
    raise table.refuse(cause, remedy, column=column, code="INVALID_SETTING")


def with_crossings_marked(
    factors: Mapping[str, Factor], settings: Mapping[str, Mapping[str, Any]]
) -> dict[str, Factor]:
    """Returns the factors, with each marked as identifying that crosses one that is: its levels spell theirs out."""
    marked = dict(factors)
    for name, factor in factors.items():
        if any(factors[part].is_identifying for part in settings[name].get("cross", ())):
            marked[name] = replace(factor, is_identifying=True)
    return marked


def identifying(factor: Factor, column: str, patients: Sequence[str], ids: Container[str]) -> Factor:
    """Returns the factor, marked if its levels identify patients.

    Args:
        column: The name of the column that it was read from.
        patients: Each case's patient.
        ids: Every known case and patient id, in lower case.
    """
    patients_of_code: list[set[str]] = [set() for _ in factor.levels]
    for code, patient in zip(factor.codes, patients, strict=True):
        patients_of_code[code].add(patient)
    patients_by_level = Counter(dict(zip(factor.levels, map(len, patients_of_code), strict=True)))
    return replace(factor, is_identifying=identifies_patients(name_key(column), factor.levels, patients_by_level, ids))


def describe_missing_words(table: Table, rows: Sequence[int], name: str, setting: Mapping[str, Any]) -> list[Note]:
    """Warns of a word that was read as a blank: `NA` is one to R and pandas, and North America to others."""
    column = require_named(table, setting["column"], f"the subgroup {name!r}")
    words = {cell for cell in column.distinct if is_missing(cell) and any(map(str.isalpha, cell))}
    if "bins" in setting or "cross" in setting or not words:
        return []
    n_cases = Counter(cell.strip() for cell in column.cells_at(rows) if cell in words)
    if not n_cases:
        return []
    warning = Note(
        "LEVEL_READ_AS_MISSING",
        "In the subgroups by {subgroup}, the entry {words} was read as a missing value in {cases}. "
        "If it is the name of a real subgroup, write that name in full in the table of cases.",
        subgroup=name,
        words=quoted(n_cases),
        cases=count(n_cases.total(), "case"),
    )
    return [warning]


def bin_names(edges: Sequence[float]) -> list[str]:
    names = [f"{edge:.12g}" for edge in edges]
    return [f"under {names[0]}", *(f"{low} to under {high}" for low, high in pairwise(names)), f"{names[-1]} and over"]


def natural_order(text: str) -> list[tuple[float, str]]:
    """Sorts `2` before `10`, and `site 2` before `site 10`."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return [(float(text), text)]
    parts = re.findall(r"\d+|\D+", text.casefold())
    return [(float(part), part) if part.isdecimal() else (math.inf, part) for part in parts]


def usual_spellings(cells: Sequence[str]) -> dict[str, str]:
    """Maps each word's key to its most common spelling, in an order that the rows' order does not change."""
    spellings: dict[str, str] = {}
    for cell, _ in sorted(Counter(cells).items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(word_key(cell), without_zero_decimals(" ".join(tidy(cell).split())))
    return {key: spellings[key] for key in sorted(spellings, key=natural_order)}


def _named_levels(column: Column, rows: Sequence[int]) -> tuple[list[str], list[int | None]]:
    cells = column.map(str, object)[list(rows)].tolist()  # one text for each level, and not one for each case
    # Beside `+`, as in a receptor's status, `-` is a level and no blank.
    has_plus = any(set(cell.strip()) == {"+"} for cell in set(cells))
    present = (cell for cell in set(cells) if not is_missing(cell) or (has_plus and cell.strip() == "-"))
    keys = {cell: word_key(cell) for cell in present if word_key(cell) != MISSING_LEVEL}
    spellings = usual_spellings([cell for cell in cells if cell in keys])
    position = {key: code for code, key in enumerate(spellings)}
    return list(spellings.values()), [position[keys[cell]] if cell in keys else None for cell in cells]


def _crossed_levels(parts: Sequence[Factor]) -> tuple[list[str], list[int | None]]:
    """Each combination that occurs is a level, such as `F & under 40`. A case that lacks any part is blank."""
    combinations = list(zip(*(part.codes for part in parts), strict=True))
    levels: dict[str, int] = {}
    code_of: dict[tuple[int, ...], int] = {}
    for combination in sorted(set(combinations)):
        words = [part.levels[code] for part, code in zip(parts, combination, strict=True)]
        if MISSING_LEVEL not in words:
            code_of[combination] = levels.setdefault(_BETWEEN_CROSSED_LEVELS.join(words), len(levels))
    return list(levels), [code_of.get(combination) for combination in combinations]


def _binned_levels(
    table: Table, column: Column, rows: Sequence[int], edges: list[float]
) -> tuple[list[str], list[int | None]]:
    numbers = read_numbers(table, column, rows, allow_missing=True)
    return bin_names(edges), [None if math.isnan(number) else bisect_right(edges, number) for number in numbers]
