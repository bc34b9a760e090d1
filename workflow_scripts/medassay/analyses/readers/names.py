"""The names of readers and arms. They are text, and two spellings of one name are one reader."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from medassay.cohort.ids import id_key
from medassay.formats.values import tidy, without_zero_decimals, word_key
from medassay.phrases import quoted, suggestion
from medassay.settings import Assessment, refuse_setting


def key_of(name: str) -> str:
    return word_key(id_key(name, "lenient"))


def distinct_names(spellings: Iterable[str]) -> list[str]:
    """Returns the commonest spelling of each name, with `r2` before `r10`, whatever the order of a file's rows."""
    counts = Counter(iter(spellings))  # of a mapping, it would take the values for counts
    by_key: dict[str, str] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        by_key.setdefault(key_of(spelling), _tidied(spelling))
    return [by_key[key] for key in sorted(by_key, key=_natural_order)]


def position_of(name: str, names: Sequence[str], settings: Assessment, key: str, noun: str) -> int:
    """Returns where a name from the config stands among those in the data.

    Args:
        key: The key under `readers` that gives the name.
        noun: What it is the name of, such as `arm`.
    """
    keys = [key_of(known) for known in names]
    if key_of(name) not in keys:
        remedy = f"{suggestion(name, names)}The {noun}s are {quoted(names, most=20)}."
        raise refuse_setting(settings, f"readers.{key}", f"there is no {noun} {name!r}", remedy)
    return keys.index(key_of(name))


def _tidied(spelling: str) -> str:
    return without_zero_decimals(tidy(spelling))


def _natural_order(key: str) -> tuple[list[tuple[int, str]], str]:
    parts = re.split(r"([0-9]+)", key)
    return [(len(part) if position % 2 else 0, part) for position, part in enumerate(parts)], key
