"""Whether a text could identify a patient, so that a report without `show_ids` leaves it out."""

import re
from collections import Counter
from collections.abc import Container, Sequence

_NUMBER_OR_CODE = re.compile(r"[+-]?(\d{1,2}|\d*[.,]\d+(e[+-]?\d+)?|\d+%)", re.IGNORECASE)
_IDENTIFYING_NAME = re.compile(
    r"(patient|subject|person|first|last|full|sur|given|family|file)name|mrn|ssn|nhs(number|no)?|dob|(dateof)?birth(date|day)?"
    r"|accession(number|no)?|(medical)?record(number|no)|.*uid|e?mail|phone|address"
)
_YEAR = re.compile(r"(?<!\S)(19|20)\d\d(?!\S)")
_FEWEST_LEVELS = 8


def is_distinctive(text: str) -> bool:
    """A site called 2 is not patient 2, but a site called PAT0002 is."""
    return len(text) > 1 and not _NUMBER_OR_CODE.fullmatch(text)


def looks_like_an_id(text: str) -> bool:
    return is_distinctive(text) and bool(re.search(r"\d{3}|\w \w", text))


def identifies_patients(
    name_key: str, levels: Sequence[str], patients_by_level: Counter[str], ids: Container[str]
) -> bool:
    """Tells whether a subgroup's column identifies patients: by its name, by an id in it, or by a value per patient.

    Args:
        name_key: The column's name in lower case, without spaces or punctuation.
        levels: The column's distinct values.
        patients_by_level: How many patients have each value.
        ids: Every known case and patient id, in lower case.
    """
    if _IDENTIFYING_NAME.fullmatch(name_key) or any(_holds_an_id(level, ids) for level in levels):
        return True
    personal = [level for level in levels if patients_by_level[level] == 1 and is_distinctive(level)]
    are_codes = all(re.search(r"\d{4}", _YEAR.sub("", level)) for level in personal)
    return 2 * len(personal) > len(levels) and (len(personal) >= _FEWEST_LEVELS or are_codes)


def _holds_an_id(level: str, ids: Container[str]) -> bool:
    """Within a longer text only a code counts, since `Aera 2020` says nothing of patient 2020."""
    codes = [word for word in level.split() if looks_like_an_id(word) and not word.isdigit()]
    return any(is_distinctive(text) and text.casefold() in ids for text in (level, *codes))
