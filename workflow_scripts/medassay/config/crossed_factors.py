"""A subgroup factor that crosses others, as in `sex_and_age: {cross: [sex, age]}`."""

from collections.abc import Iterator, Mapping
from typing import Any

from medassay.options.base import Complaint
from medassay.phrases import quoted, suggestion

_Entries = Mapping[str, Mapping[str, Any]]  # those of `subgroups`, by name


def with_crossed_entries(entries: _Entries) -> dict[str, dict[str, Any]]:
    """Returns the entries, where `cross` now holds the entry of each factor that it names, and not only the name.

    A crossed factor takes the `column` of its first part, so that a message about it can point into the table.
    """
    expanded = {name: dict(entry) for name, entry in entries.items()}
    for entry in expanded.values():
        if "cross" in entry:
            entry["cross"] = {part: dict(entries[part]) for part in entry["cross"] if part in entries}
            entry["column"] = next((part["column"] for part in entry["cross"].values()), entry["column"])
    return expanded


def crossing_complaints(entries: _Entries) -> Iterator[Complaint]:
    """`entries` hold only the keys that the config states."""
    plain = [name for name, entry in entries.items() if "cross" not in entry]
    for name, entry in entries.items():
        if name in plain:
            continue
        where, parts = ("subgroups", name, "cross"), entry["cross"]
        if "column" in entry or "bins" in entry:
            cause = "a crossed factor has no column or bins of its own"
            yield Complaint(where, cause, "Give `column` and `bins` to the factors that it crosses.", "INVALID_SETTING")
        if len(set(parts)) < max(2, len(parts)):
            cause = "this must name at least two factors, each once"
            yield Complaint(where, cause, "Write it as in `cross: [sex, age]`.", "INVALID_SETTING")
        for part in parts:
            if part not in plain:
                cause = f"{part!r} is not a factor of `subgroups` that is read from a column"
                remedy = "Add it to `subgroups`" + (f", or use one of {quoted(plain, most=12)}." if plain else ".")
                yield Complaint(where, cause, suggestion(part, plain) + remedy, "INVALID_SETTING")
