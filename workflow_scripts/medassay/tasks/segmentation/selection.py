"""Finds which of a file's segments, colours or labels make up each structure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from medassay.formats.colour_masks import is_colour
from medassay.formats.label_maps import WHITE
from medassay.formats.values import word_key

NONZERO = "nonzero"  # as a structure's value: everything but the background

Value = int | str  # a label or a segment's number; or a name, a colour or NONZERO
Values = dict[str, list[Value]]  # each structure's values, by its name


@dataclass(frozen=True)
class Part:
    """Something that a file tells apart: a segment, an ROI, a colour or a label. It has a name, a number or both."""

    name: str | None
    number: int | None

    @property
    def key(self) -> str | None:
        return None if self.name is None else word_key(self.name)

    def __str__(self) -> str:
        return f"label {self.number}" if self.name is None else self.name


@dataclass
class Selection:
    """What one side of a case, its reference or its prediction, has for each structure.

    Attributes:
        parts: All that the file tells apart.
        chosen: For each structure, the positions in `parts` of those that make it up.
        missing: The structures that a file of named segments does not name.
        by_number: The structures that were taken from named segments by their numbers alone.
        need_numbers: The structures that are given by name, in a file that has no names.
        need_names: The structures that are given by labels, in a file whose names do not say which those are.
    """

    parts: Sequence[Part]
    chosen: dict[str, list[int]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    by_number: list[str] = field(default_factory=list)
    need_numbers: list[str] = field(default_factory=list)
    need_names: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        used = {position for positions in self.chosen.values() for position in positions}
        return {
            "found": {name: self._names(positions) for name, positions in self.chosen.items()},
            "unused": self._names([position for position in range(len(self.parts)) if position not in used]),
            "unused_numbers": [part.number for position, part in enumerate(self.parts) if position not in used],
            "missing": self.missing,
            "by_number": self.by_number,
        }

    def _names(self, positions: Sequence[int]) -> list[str]:
        return list(dict.fromkeys(str(self.parts[position]) for position in positions))


def is_name(value: Value) -> bool:
    """Returns whether a structure's value is the name of a segment, an ROI or a file."""
    return isinstance(value, str) and value != NONZERO and not is_colour(value)


def select(parts: Sequence[Part], values: Mapping[str, Sequence[Value]], *, has_names: bool) -> Selection:
    """Chooses the parts of each structure.

    Args:
        has_names: Whether the file names its structures. Such a file can lack one, whereas a label or a colour that
            does not occur in a mask is simply empty.
    """
    selection = Selection(parts)
    for structure, stated in values.items():
        if NONZERO in stated:
            selection.chosen[structure] = list(range(len(parts)))
        elif has_names:
            _select_named(selection, structure, values)
        else:
            _select_unnamed(selection, structure, values)
    return selection


def _select_named(selection: Selection, structure: str, values: Mapping[str, Sequence[Value]]) -> None:
    parts, stated = selection.parts, values[structure]
    numbers = [value for value in stated if isinstance(value, int)]
    names = [str(value) for value in stated if is_name(value)]
    has_a_structures_name = bool({part.key for part in parts} & set(map(word_key, values)))
    if names or not numbers:
        chosen = _named(parts, names or [structure])
        is_missing = not chosen
    elif has_a_structures_name:
        # Numbers differ from file to file, so a number stands for the name that the config gives to it.
        label_names = [_name_of_label(number, values) for number in numbers]
        chosen = _named(parts, [structure, *label_names])
        lacks_own_labels = structure in label_names and not _named(parts, [structure])
        is_missing = not chosen or lacks_own_labels
        if label_names.count(structure) > 1 and not is_missing and len(_named(parts, list(values))) < len(parts):
            selection.need_names.append(structure)  # the segment of its name may be only one of its labels
    else:
        chosen = [position for position, part in enumerate(parts) if part.number in numbers]
        is_missing = not chosen
        selection.by_number += [structure] if chosen else []
    selection.chosen[structure] = chosen
    selection.missing += [structure] if is_missing else []


def _named(parts: Sequence[Part], names: Sequence[str]) -> list[int]:
    keys = set(map(word_key, names))
    return [position for position, part in enumerate(parts) if part.key in keys]


def _name_of_label(label: int, values: Mapping[str, Sequence[Value]]) -> str:
    """With {kidney: [1, 2], tumour: 2}, label 2 is called tumour."""
    return min((name for name, stated in values.items() if label in stated), key=lambda name: len(values[name]))


def _select_unnamed(selection: Selection, structure: str, values: Mapping[str, Sequence[Value]]) -> None:
    parts, stated = selection.parts, values[structure]
    numbers = [value for value in stated if isinstance(value, int)]
    colours = {word_key(value) for value in stated if isinstance(value, str) and is_colour(value)}
    chosen = [position for position, part in enumerate(parts) if part.number in numbers or _colour_of(part) in colours]
    if not chosen and len(values) == 1 and _is_binary_mask_of(parts, numbers, has_colours=bool(colours)):
        chosen = [0]
    selection.chosen[structure] = chosen
    can_have_numbers = bool(numbers) and all(part.number is not None for part in parts)
    known = {word_key(str(value)) for each in values.values() for value in each} | {"#ffffff"}
    can_have_colours = bool(colours) and all(part.name or _colour_of(part) in known for part in parts)
    if parts and not (chosen or can_have_numbers or can_have_colours):
        selection.need_numbers.append(structure)


def _colour_of(part: Part) -> str:
    """An RGB image of only black and white or greys is read as a grey one."""
    return word_key(part.name or "#" + f"{part.number:02x}" * 3)


def _is_binary_mask_of(parts: Sequence[Part], numbers: Sequence[int], *, has_colours: bool) -> bool:
    """Tools save a lone structure as 1 or as 255. But where it is said to be label 2, label 1 is something else."""
    if len(parts) != 1 or parts[0].name is not None:
        return False
    if parts[0].number == WHITE:
        return not has_colours
    return parts[0].number == 1 and (not numbers or list(numbers) == [WHITE])
