"""Describes one id: how else it can be spelled, which ids it holds, and what kind of id it is.

This module looks at case-folded text only, and knows nothing of partitions.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from medassay.cohort.ids import file_stem, has_file_extension
from medassay.formats.values import without_zero_decimals

TOKEN = re.compile(r"\d+|[^\W\d_]+")  # a number or a word
HEXADECIMAL = re.compile(r"[0-9a-f]{6,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

_WORD_AND_NUMBER = re.compile(r"(?:([a-z]+)[_-]?)?0*([0-9]+)")
_ONLY_SEPARATORS = re.compile(r"[\s_\-:./\N{HYPHEN}-\N{HORIZONTAL BAR}\N{MINUS SIGN}]*")
_TCGA_PATIENT = re.compile(r"tcga[-_.][0-9a-z]{2}[-_.][0-9a-z]{4}(?![0-9a-z])")  # the rest of a barcode is the sample
_SPLIT_FOLDER = re.compile(r"\A(.*/)?((images|labels)t[rs]|train(ing)?|val(id(ation)?)?|test(ing)?)/(?=\D+\d)")
_GROUPED_THOUSANDS = re.compile(r"\d{1,3}([,' ]\d{3})+")
_LETTER_BESIDE_DIGIT = re.compile(r"[a-f]+\d|\d[a-f]")
_SEPARATOR_OF_DIGITS = re.compile(r"[\s_\-./]")
_FILE_ROLE = re.compile(r"([-_.](0000|seg|mask|label|pred|gt|image|img))+$")
_WORD_FOR_PATIENT = re.compile(r"(patient|pat|pt|pid|p|subject|subj|sub|participant|case|mrn|id)(id|no|nr)?(?=\d)")
_SCAN_OF_A_PATIENT = re.compile(
    r"(?<=\d)([\s_\-.(]+(l|r|left|right|od|os|ct|mri?|pet|cc|mlo|ap|pa|pre|post|baseline|follow_?up|copy|flip(ped)?"
    r"|t[12](w|c|ce)|flair|dwi|adc"
    r"|(v|t|visit|ses|session|study|scan|series|slice|tile|patch|aug)[-_]?\d+|aug)\)?)+$"
)
_WORD_FOR_SCAN = re.compile(r"(scan|image|img|im|study|series|exam|slice|file)\d")
_SPLIT_NAME = re.compile(r"(?<![a-z])(train(ing)?|val(id(ation)?)?|test(ing)?)(?![a-z])")

_MOST_TOKENS = 16  # a longer text is no decorated id, and holds too many ids to try


def spelling_key(text: str) -> str:
    """Returns one key for ids that differ only in padding, separators or accents, such as `pat-0020` and `pat20`.

    Zeros after a point are kept, since `1.01` and `1.1` are two ids, and so are the zeros within a hash.
    """
    if simple := _WORD_AND_NUMBER.fullmatch(text):  # the commonest kind of id, which this spares the steps below
        word, number = simple.groups("")
        return word + number
    text = without_accents(text)
    if _GROUPED_THOUSANDS.fullmatch(text):
        return re.sub(r"\D", "", text)
    if is_hash(text):
        return text.replace("-", "")
    return _joined_tokens(text)


def _joined_tokens(text: str) -> str:
    """Drops the numbers' padding and the separators, but leaves `_` between two numbers."""
    key = ""
    position = 0
    for token in TOKEN.finditer(text):
        gap = text[position : token.start()]
        word = token[0]
        follows_number = key[-1:].isdigit()
        is_fraction = follows_number and gap == "."
        if word.isdigit() and not is_fraction:
            word = word.lstrip("0") or "0"
        if key and _ONLY_SEPARATORS.fullmatch(gap):
            gap = "_" if follows_number and word.isdigit() else ""
        key += gap + word
        position = token.end()
    return key + text[position:]


def id_in_file_name(text: str) -> str | None:
    """Returns `pat20` for `imagestr/pat20_0000.nii.gz`, and None where the text is not a file name."""
    if "." not in text or not has_file_extension(text):
        return None
    return _FILE_ROLE.sub("", file_stem(text))


def without_scan_details(text: str) -> str:
    """Returns the id without a split's folder, a file's extension, or an ending that names a side, visit or copy."""
    if barcode := _TCGA_PATIENT.match(text):
        return barcode[0]
    text = _SPLIT_FOLDER.sub("", text)
    return _SCAN_OF_A_PATIENT.sub("", id_in_file_name(text) or text)


def without_labels(text: str) -> str:
    """Returns the spelling key without a word for "patient" or a split's name: `20` for `sub-020` and `train_20`."""
    key = spelling_key(_SPLIT_NAME.sub("", without_scan_details(text)).strip("_-./ "))
    word = _WORD_FOR_PATIENT.match(key)
    return key[word.end() :] if word else key


def names_a_split(text: str) -> bool:
    """Returns whether an id holds a split's name, as `train_20` does."""
    return _SPLIT_NAME.search(text) is not None


class InnerId(NamedTuple):
    """A shorter id that a longer one holds."""

    key: str  # its spelling key
    is_distinctive: bool  # it is unlikely to be there by chance, or because two hospitals both count from 1


def inner_ids(text: str) -> Iterator[InnerId]:
    """Yields each run of an id's words and numbers that ends in a number, except the whole id."""
    tokens = list(TOKEN.finditer(text))
    if len(tokens) > _MOST_TOKENS or is_hash(text) or _TCGA_PATIENT.match(text):
        return
    for index, first_token in enumerate(tokens):
        text_before = text[: first_token.start()]
        for last_token in tokens[index:]:
            inner_text = text[first_token.start() : last_token.end()]
            if inner_text != text and last_token[0].isdigit():
                key = spelling_key(inner_text)
                yield InnerId(key, _is_distinctive(key, text_before))
    digits = _SEPARATOR_OF_DIGITS.sub("", text)
    if digits != text and digits.isdigit() and len(digits) >= 6:  # as in 123-45-6789
        yield InnerId(spelling_key(digits), is_distinctive=True)


def _is_distinctive(key: str, text_before: str) -> bool:
    prefix = "".join(TOKEN.findall(text_before))
    is_small_number = key.isdigit() and len(key) < 3
    if not prefix:
        return not is_small_number
    if text_before.endswith(("/", "\\")):
        return not key.isdigit()
    if _is_word_for_patient(prefix):
        return len(prefix) > 2 or not is_small_number
    return False  # any other prefix may be a hospital's own


def _is_word_for_patient(word: str) -> bool:
    match = _WORD_FOR_PATIENT.match(f"{word}0")  # the pattern needs a digit to follow
    return match is not None and match.end() == len(word)


def forms_of(text: str) -> set[str]:
    """Returns the kinds of id that a text could be. Ids with no kind in common can never match."""
    text = without_zero_decimals(without_scan_details(text))
    if is_hash(text):
        return {"hashes"}
    key = spelling_key(text)
    if not any(map(str.isdigit, key)):
        return {"names without a number"}
    if _WORD_FOR_SCAN.match(key):
        return {"ids of scans"}
    forms = set()
    number = without_labels(text)
    if number.isdigit():
        # Row numbers and record numbers are both numbers. Each length also counts as its neighbours.
        forms = {f"numbers of about {n_digits} digits" for n_digits in range(len(number), len(number) + 3)}
    if key[0].isalpha():
        forms.add("numbers with a prefix")
    elif not key.isdigit():
        forms.add("numbers in several parts or with a suffix")
    return forms


def is_hash(text: str) -> bool:
    """Returns whether an id is hexadecimal with letters and digits mixed, as a hash or a UUID is."""
    if text.isdigit() or not HEXADECIMAL.fullmatch(text):
        return False
    return len(_LETTER_BESIDE_DIGIT.findall(text)) >= 2


def without_accents(text: str) -> str:
    """Returns `zurich` for `zürich`."""
    if text.isascii():
        return text
    return "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
