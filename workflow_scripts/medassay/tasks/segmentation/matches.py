"""Checks, over all the cases, what was matched by name, and lists it as a table.

A name that matches nothing must never become a Dice of 0, since nothing in the result would show the mistake.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from medassay.errors import InputError, Problem, Problems
from medassay.formats.colour_masks import is_colour
from medassay.formats.values import word_key
from medassay.notes import Note
from medassay.phrases import count, listing, quoted, suggestion
from medassay.tasks.segmentation.selection import NONZERO, Values, is_name

Record = Mapping[str, Any]  # one case's `Matched.record`

_MOST_SHOWN = 12


@dataclass(frozen=True)
class Side:
    """The references, or one model's predictions, of the cases that were matched by name.

    Attributes:
        role: `reference` or `prediction`.
        selections: Each case's `Selection.to_json()`, by its id.
        values: What the config says that each structure is on this side. It may say nothing.
    """

    role: str
    folder: str
    selections: Mapping[str, Mapping[str, Any]]
    values: Values

    def found(self, structure: str) -> Counter[str]:
        """Returns what made up a structure, with the number of cases of each."""
        return Counter(part for parts in self.found_by_case(structure).values() for part in parts)

    def found_by_case(self, structure: str) -> dict[str, list[str]]:
        key = word_key(structure)
        return {
            case: [part for name, parts in selection["found"].items() if word_key(name) == key for part in parts]
            for case, selection in self.selections.items()
        }

    def unused(self, structures: Sequence[str]) -> list[str]:
        """Returns what the files hold besides the structures, in order of appearance."""
        keys, unused = set(map(word_key, structures)), []
        for selection in self.selections.values():
            unused += selection["unused"]
            unused += [
                part for name, parts in selection["found"].items() if word_key(name) not in keys for part in parts
            ]
        return list(dict.fromkeys(unused))

    def lacking(self, structure: str) -> list[str]:
        """Returns the cases whose files should name a structure, and do not."""
        key, cases = word_key(structure), []
        for case, selection in self.selections.items():
            is_missing = key in map(word_key, selection["missing"])
            is_unknown = self.role == "reference" and key not in map(word_key, selection["found"])
            if is_missing or (is_unknown and not is_colour(structure)):
                cases.append(case)
        return cases


def check_matches(
    reference: Side, prediction: Side, structures: Sequence[str], missing: str, *, is_every_case: bool
) -> list[Note]:
    """Refuses names that match nothing, and returns warnings on what else may be a mistake.

    Args:
        missing: The config's `missing_structures`.
        is_every_case: Whether no case is a pair of label maps, which may have what these cases lack.
    """
    problems = Problems()
    for side in (reference, prediction):
        other = reference if side is prediction else prediction
        never_found = list(_never_found(side, other, structures)) if is_every_case else []
        problems.add(*never_found, *_taken_from_different_segments(side, structures))
        if missing == "refuse" and not never_found:
            problems.add(*_missing_in_some_cases(side, structures))
    problems.raise_any()
    warnings = [*_partly_matched(reference, prediction, structures)]
    for side in (reference, prediction):
        warnings += [*_assumed_for_missing(side, structures, missing), *_by_number(side)]
        warnings += _labels_never_found(side, structures) if is_every_case else []
    return warnings


def table_of_matches(reference: Side, prediction: Side, structures: Sequence[str]) -> list[list[str]]:
    """Returns a header, a row for each structure, and a row for whatever the files hold besides."""
    rows = [["Structure", "In the reference", "In the predictions"]]
    rows += [[name, _describe(reference, name), _describe(prediction, name)] for name in structures]
    unused = [listing(side.unused(structures), most=_MOST_SHOWN) for side in (reference, prediction)]
    if any(unused):
        rows.append(["Not scored", *(text or "nothing" for text in unused)])
    return rows


def _describe(side: Side, structure: str) -> str:
    parts = (f"{part} ({count(n_cases, 'case')})" for part, n_cases in side.found(structure).items())
    return listing(parts, most=_MOST_SHOWN) or "nothing"


def _key_of(side: Side) -> str:
    return "`structures`" if side.role == "reference" else "this model's `structures`"


def _never_found(side: Side, other: Side, structures: Sequence[str]) -> Iterator[Problem]:
    """A list may hold the names of both sides, as in [GTV, tumour], so one of its names need occur in only one."""
    held = side.unused(structures)
    unknown = [name for name in structures if len(side.lacking(name)) == len(side.selections)]
    for structure, values in side.values.items():
        found = {word_key(part) for each in (side, other) for part in each.found(structure)}
        is_shared = side.role == "prediction" and values == other.values.get(structure)
        if structure in unknown:
            position = unknown.index(structure)
            unknown[position : position + 1] = [str(value) for value in values if is_name(value)] or [structure]
        elif not is_shared:  # the reference's turn has covered those
            names = [value for value in values if isinstance(value, str) and value != NONZERO]
            is_all_there = any(part.startswith("label_") for part in found)  # of a label map, which has no names
            unknown += [name for name in names if word_key(name) not in found and not is_all_there]
    if unknown:
        cause = f"no case's {side.role} has {quoted(unknown, most=_MOST_SHOWN)}"
        if held:
            cause += f"; what they have besides the other structures is {quoted(held, most=_MOST_SHOWN)}"
        remedy = (
            f"{suggestion(unknown[0], held)}Give the name that these files use in {_key_of(side)}, or list only the "
            "structures to be scored in the assessment's `structures`."
        )
        yield Problem(side.folder, "", cause, remedy, code="UNKNOWN_CLASS")


def _missing_in_some_cases(side: Side, structures: Sequence[str]) -> Iterator[Problem]:
    lacking = {name: cases for name in structures if (cases := side.lacking(name))}
    if not lacking:
        return
    counts = listing((f"{name!r} in {count(len(cases), 'case')}" for name, cases in lacking.items()), most=_MOST_SHOWN)
    cases = list(dict.fromkeys(case for cases in lacking.values() for case in cases))
    others = [part for case in cases for part in side.selections[case]["unused"]]
    cause = f"the {side.role} does not name {counts}"
    if others:
        cause += f"; those cases also have {quoted(others, most=_MOST_SHOWN)}"
    remedy = (
        f"If it has another name there, list every spelling in {_key_of(side)}, as in {{tumour: [GTV, GTV_1]}}. If the "
        "files leave out a structure that is empty, set `missing_structures: empty`. If the reference leaves out what "
        "nobody drew, set `missing_structures: not_annotated`."
    )
    yield Problem(side.folder, "", cause, remedy, quoted(cases), code="MISSING_STRUCTURE")


def _taken_from_different_segments(side: Side, structures: Sequence[str]) -> Iterator[Problem]:
    for structure in structures:
        by_number = [each["found"][structure] for each in side.selections.values() if structure in each["by_number"]]
        n_numbers = sum(isinstance(value, int) for value in side.values.get(structure, ()))
        names = {word_key(name): name for parts in by_number for name in parts}
        if len(names) > n_numbers:
            cause = f"the number given for {structure!r} belongs to {quoted(names.values())} in different files"
            remedy = f"Give the segments' names in {_key_of(side)}, in place of their numbers."
            yield Problem(side.folder, "", cause, remedy, code="INCONSISTENT_LABELS")


def _assumed_for_missing(side: Side, structures: Sequence[str], missing: str) -> list[Note]:
    lacking = [f"{name} in {count(len(cases), 'case')}" for name in structures if (cases := side.lacking(name))]
    if not lacking:
        return []
    if side.role == "reference" and missing == "not_annotated":
        template = "The reference has no contour of {structures}. Each such case was left out for that structure."
        return [Note("STRUCTURES_NOT_ANNOTATED", template, structures=listing(lacking))]
    template = "The files of the {role} do not name {structures}. Each such structure was scored as empty."
    return [Note("MISSING_STRUCTURES_EMPTY", template, role=side.role, structures=listing(lacking))]


def _by_number(side: Side) -> list[Note]:
    pairs = dict.fromkeys(
        f"{structure} from {quoted(selection['found'][structure])}"
        for selection in side.selections.values()
        for structure in selection["by_number"]
    )
    template = "No segment of the {role} has a structure's name, so they were taken by number: {pairs}."
    return [Note("SEGMENTS_TAKEN_BY_NUMBER", template, role=side.role, pairs=listing(pairs))] if pairs else []


def _labels_never_found(side: Side, structures: Sequence[str]) -> list[Note]:
    """A label that never occurs may be mistyped, or of a structure that the model never finds."""
    absent = [name for name in structures if not side.found(name) and not side.lacking(name)]
    unused = side.unused(structures)
    if unused and len(absent) == len(structures):
        cause = f"the masks have none of the structures' labels or colours, only {listing(unused, most=_MOST_SHOWN)}"
        remedy = f"Say in {_key_of(side)} which of these each structure is."
        raise InputError(Problem(side.folder, "", cause, remedy, code="UNKNOWN_CLASS"))
    absent += [name for name in structures if name not in absent and _lacks_a_listed_label(side, name)]
    if not absent or not unused:
        return []
    template = (
        "In the {role}, not every label or colour that is given for {structures} was matched, while these were not "
        "scored: {unused}. Check that the structures are listed correctly."
    )
    return [Note("LABEL_NEVER_FOUND", template, role=side.role, structures=listing(absent), unused=listing(unused))]


def _lacks_a_listed_label(side: Side, structure: str) -> bool:
    """Whether one of several labels never occurs, or belongs to a named segment that was left out."""
    numbers = {value for value in side.values.get(structure, ()) if isinstance(value, int)}
    found = side.found(structure)
    if any(part.startswith("label ") for part in found):
        return any(f"label {number}" not in found for number in numbers) and len(numbers) > 1
    has_names = any(map(is_name, side.values.get(structure, ())))
    return has_names and any(numbers.intersection(each["unused_numbers"]) for each in side.selections.values())


def _partly_matched(reference: Side, prediction: Side, structures: Sequence[str]) -> Iterator[Note]:
    """With {kidneys: [left, right]}, a file that lacks one of the two would only seem to be a poor match."""
    for structure in structures:
        sides = [side for side in (reference, prediction) if sum(map(is_name, side.values.get(structure, ()))) > 1]
        found = [
            (case, frozenset(map(word_key, parts)))
            for side in sides
            for case, parts in side.found_by_case(structure).items()
            if parts
        ]
        distinct = {parts for _, parts in found}
        if cases := {case for case, parts in found if any(parts < other for other in distinct)}:
            template = "In {cases}, a file has only some of the segments that make up {structure} in other files."
            yield Note("STRUCTURE_PARTLY_NAMED", template, cases=count(len(cases), "case"), structure=structure)
