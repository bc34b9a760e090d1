"""Reads a manifest's fields strictly: a value that is not understood must not pass for a declaration."""

import math
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from medassay.errors import Problem, Problems
from medassay.formats.text import read_user_json, refuse_file
from medassay.formats.write import FORMAT_VERSION
from medassay.phrases import listing, suggestion

NONE = "none"

_QUOTED_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")
_OTHER = re.compile(r"\s*other\s*:\s*(?P<description>\S.*)", re.IGNORECASE | re.DOTALL)
_LARGEST_NUMBER = 1e300  # leaves out infinity, and whole numbers that a float cannot hold


def fold(value: str) -> str:
    """Returns a value as the lists spell it: in lower case, with `_` for each space or hyphen."""
    return re.sub(r"[\s_-]+", "_", value.strip().casefold())


def is_other(value: str) -> bool:
    """Returns whether a value that was read is `other:` with a description, and so on no list."""
    return value.startswith("other:")


class Fields:
    """One JSON object of a manifest.

    Each getter records what is wrong with its field and returns a harmless value, so that the user sees every fault at
    once. A field that is null counts as absent.

    Args:
        content: The parsed object.
        allowed: The keys that it may have.
        file: The manifest's path.
        problems: Where the faults are recorded.
        section_name: The object's key in the manifest. It is empty for the top level.
    """

    def __init__(
        self, content: object, allowed: Collection[str], file: str, problems: Problems, section_name: str = ""
    ) -> None:
        self._file = file
        self._problems = problems
        self._section_name = section_name
        self._content: Mapping[str, Any] = {}
        if isinstance(content, dict):
            self._content = content
        else:
            remedy = f"Its fields are {listing(allowed, most=20)}."
            self.refuse("", "this must be a JSON object", remedy, code="INVALID_VALUE")
        for key in self._content:
            if key not in allowed:
                remedy = f"{suggestion(key, allowed)}Use {listing(allowed, most=20)}."
                self.refuse(key, "the field is unknown", remedy, code="UNKNOWN_KEY")

    def refuse(self, key: str, cause: str, remedy: str, *, code: str) -> None:
        """Records a fault in a field, or in the whole object where `key` is empty."""
        name = ".".join(filter(None, (self._section_name, key)))
        where = f"field {name!r}" if name else ""
        self._problems.add(Problem(self._file, where, cause, remedy, code=code))

    def has(self, key: str) -> bool:
        """Returns whether the field is given."""
        return self._content.get(key) is not None

    def section(self, key: str, allowed: Collection[str]) -> "Fields":
        """Returns the object under `key`, which may have the `allowed` keys. An absent one is empty."""
        content = self._content[key] if self.has(key) else {}
        return Fields(content, allowed, self._file, self._problems, key)

    def flag(self, key: str) -> bool:
        """Returns a field that is true or false. An absent one is false."""
        value = self._content.get(key)
        if value is not None and not isinstance(value, bool):
            remedy = "Write true or false, without quotes."
            self.refuse(key, f"{value!r} is not true or false", remedy, code="INVALID_VALUE")
        return value is True

    def optional_flag(self, key: str) -> bool | None:
        """Returns a field that is true or false, or None where it is absent."""
        return self.flag(key) if self.has(key) else None

    def text(self, key: str) -> str:
        """Returns a field of free text. An absent one is empty."""
        value = self._content.get(key)
        if isinstance(value, str):
            return value
        if value is not None:
            self.refuse(key, f"{value!r} is not text", "Put it in quotes.", code="INVALID_VALUE")
        return ""

    def number(self, key: str, *, low: float, high: float = math.inf, whole: bool = False) -> float | None:
        """Returns a number from `low` to `high` inclusive, or None where the field is absent."""
        if not self.has(key):
            return None
        value = self._content[key]
        if isinstance(value, str) and _QUOTED_NUMBER.fullmatch(value.strip()):
            value = float(value)  # a spreadsheet's export puts numbers in quotes
        if not _is_number(value, whole=whole):
            code = "INVALID_VALUE"
        elif not low <= value <= high:
            code = "OUT_OF_RANGE"
        else:
            return float(value)
        kind = "whole number" if whole else "number"
        bounds = f"of at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        self.refuse(key, f"{value!r} is not allowed", f"Give a {kind} {bounds}.", code=code)
        return None

    def choice(self, key: str, allowed: Collection[str], synonyms: Mapping[str, str] | None = None) -> str:
        """Returns one of the `allowed` names or an `other:` value. It is empty where the field is absent or `none`.

        Args:
            synonyms: Other spellings, each with the allowed name that it stands for.
        """
        text = self.text(key)
        if not isinstance(self._content.get(key), str):
            return ""
        return self._listed_name(key, text, allowed, synonyms or {})

    def choices(
        self, key: str, allowed: Collection[str], synonyms: Mapping[str, str] | None = None, *, or_one: bool = False
    ) -> set[str]:
        """Returns the names in a list, each read as `choice` reads one.

        Args:
            or_one: Whether a single name may stand without brackets. `none` always may.
        """
        values = self._content[key] if self.has(key) else []
        if isinstance(values, str) and (or_one or fold(values) == NONE):
            values = [values]
        if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
            remedy = f'Write it as ["{next(iter(allowed))}", ...].'
            self.refuse(key, f"{values!r} is not a list of names", remedy, code="INVALID_VALUE")
            return set()
        return {self._listed_name(key, value, allowed, synonyms or {}) for value in values} - {""}

    def _listed_name(self, key: str, value: str, allowed: Collection[str], synonyms: Mapping[str, str]) -> str:
        if other := _OTHER.fullmatch(value):
            return f"other:{other['description'].strip()}"
        name = synonyms.get(fold(value), fold(value))
        if name in allowed:
            return name
        if name != NONE:
            choices = f"Write 'other:{value}', none, or one of {listing(allowed, most=60)}."
            remedy = suggestion(name, allowed, cutoff=0.75) + choices
            self.refuse(key, f"{value!r} is not one of the accepted names", remedy, code="INVALID_VALUE")
        return ""


def _is_number(value: object, *, whole: bool) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    is_finite = abs(value) < _LARGEST_NUMBER  # false for NaN too
    return is_finite and (not whole or value == int(value))


def open_manifest(path: str | Path, allowed: Collection[str], problems: Problems, *, needs: str) -> Fields:
    """Returns a manifest's top level, and raises InputError where the file is empty or holds no JSON object.

    Args:
        allowed: The keys that it may have, besides the `notes` and `format_version` that any manifest may.
        problems: Where the faults of its fields are recorded. The caller raises them once it has read every field.
        needs: The words that name its essential fields, for the refusal of an empty manifest.
    """
    content = read_user_json(path)
    if not content or (isinstance(content, dict) and list(content) == ["format_version"]):
        raise refuse_file(path, "the manifest is empty", f"It needs at least the fields {needs}.", code="EMPTY_FILE")
    top = Fields(content, (*allowed, "notes", "format_version"), str(path), problems)
    if not isinstance(content, dict):
        problems.raise_any()
    top.text("notes")
    top.number("format_version", low=1, high=FORMAT_VERSION, whole=True)
    return top
