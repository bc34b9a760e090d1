"""Reads what the config says of the masks: which labels make each structure, their tolerances, and the spacing."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from medassay.cohort.cohort import CaseRows
from medassay.cohort.columns import require_named
from medassay.errors import InputError, Problem
from medassay.formats.colour_masks import is_colour
from medassay.formats.label_maps import LARGEST_LABEL, WHITE
from medassay.formats.text import read_user_json
from medassay.formats.values import parse_number, read_numbers, tidy, without_zero_decimals, word_key
from medassay.notes import Note
from medassay.options.types import as_list
from medassay.phrases import count, listing, quoted, suggestion
from medassay.settings import Assessment, Model, refuse_setting
from medassay.tasks.segmentation.options import MaskOptions, OwnStructuresKey, StructuresKey
from medassay.tasks.segmentation.selection import NONZERO, Value, Values, is_name

MACRO = "macro"  # the target of the mean over structures
OTHER_STRUCTURES = ""  # the key of the tolerance for every structure that has none of its own
Structures = dict[str, list[int]]  # each structure's labels, by its name

_Refuse = Callable[[str, str], InputError]  # from a cause and a remedy

_FORMS = 'Write {1: liver}, {liver: 1}, {whole: [1, 2]}, {tumour: GTV}, {tumour: nonzero} or {liver: "#ff0000"}.'
_BACKGROUND_NAMES = ("background", "bg", "0", "none", "clear_label")
_MOST_DIGITS = len(str(LARGEST_LABEL))


def read_mask_options(cases: CaseRows, settings: Assessment) -> tuple[dict[str, Any], list[Note]]:
    """Returns the structures, the label to ignore, the tolerances and each case's spacing, with notes on them."""
    options = MaskOptions.of(settings)
    values, ignore_label = read_values(settings)
    numbered = as_labels(values)
    if options.threshold is not None and numbered and len(numbered) > 1:
        cause = f"a probability map shows one structure, but `structures` names {len(numbered)}"
        raise refuse_setting(settings, "threshold", cause, "Save label maps instead.", code="CONFLICTING_KEYS")
    notes = []
    if values:
        names = listing((f"{name} ({'+'.join(map(str, stated))})" for name, stated in values.items()), most=12)
        notes.append(
            Note(
                "STRUCTURES",
                "The config names {structures}, with the mask {kind} in brackets: {names}.",
                kind="labels" if numbered else "names or labels",
                structures=count(len(values), "structure"),
                names=names,
            )
        )
    if ignore_label:
        template = (
            "Voxels with the label {label} in the reference mask are marked to be ignored, and were left out of both "
            "masks."
        )
        notes.append(Note("LABEL_IGNORED", template, label=ignore_label))
    content = {
        "structures": numbered or (values and numbered_in_order(values)),
        "values": None if numbered else values,
        "ignore": ignore_label,
        "tolerances": _tolerances(options, values or {}, settings),
        "spacings": _spacings(options, cases),
    }
    return content, notes


def numbered_in_order(names: Iterable[str]) -> Structures:
    """Returns the labels of structures that are known by name, which are their positions, as in `Combinations`."""
    return {name: [label] for label, name in enumerate(names, 1)}


def structure_name(structure: str) -> str:
    """Returns `label 3` for a structure that is known only by its number, and any other name as it is."""
    return f"label {structure}" if structure.isdigit() else structure


def names_of_numbered(structures: Structures | None) -> dict[str, str]:
    """Returns what a reader calls each structure that is known only by its number.

    Where the config names no structures, the labels are unknown until the masks are read, so all up to 255 are named.
    """
    targets = list(structures) if structures else [str(label) for label in range(1, WHITE + 1)]
    return {target: structure_name(target) for target in targets if target.isdigit()}


def read_values(settings: Assessment) -> tuple[Values | None, int | None]:
    """Returns the config's structures and the label that it names `ignore`. Either is None where it is not given."""
    stated = StructuresKey.of(settings).structures
    if stated is None:
        return None, None
    refuse = _refusal(stated, settings, "structures")
    values = _values_by_name(_entries(stated, refuse), refuse)
    ignored = values.pop("ignore")[0] if "ignore" in values else None
    if isinstance(ignored, str):
        raise refuse("`ignore` must be a label", "Give the number that marks the voxels to be left out.")
    if not values:
        raise refuse("only the background is named, so there is no structure to score", _FORMS)
    if MACRO in values:
        raise refuse(f"the name {MACRO!r} is reserved for the mean over structures", "Rename that structure.")
    return values, ignored


def read_own_values(model: Model, settings: Assessment) -> Values | None:
    """Returns a model's own values for the structures, under the assessment's names where it has any."""
    stated = OwnStructuresKey.of(model).structures
    if stated is None:
        return None
    refuse = _refusal(stated, settings, f"models.{model.name}.structures")
    own = _values_by_name(_entries(stated, refuse), refuse)
    own.pop("ignore", None)
    shared, _ = read_values(settings)
    if shared is None:
        return own
    spellings = {word_key(name): name for name in shared}
    unknown = [name for name in own if word_key(name) not in spellings]
    if unknown and not isinstance(stated, str):  # a file lists all that the model can segment
        remedy = f"{suggestion(unknown[0], shared)}Use the names of the assessment's `structures`."
        raise refuse(f"{unknown[0]!r} is not one of the structures", remedy)
    own = {spellings[word_key(name)]: values for name, values in own.items() if name not in unknown}
    # A model with labels of its own is unlikely to use the reference's for the rest.
    unlisted = [name for name, values in shared.items() if name not in own and not any(map(is_name, values))]
    if unlisted:
        raise refuse(f"this gives no value for {quoted(unlisted)}", "List every structure that is scored.")
    return own


def as_labels(values: Values | None) -> Structures | None:
    """Returns the values if all are labels, and otherwise None."""
    if not values or any(isinstance(value, str) for stated in values.values() for value in stated):
        return None
    return {name: [int(value) for value in stated] for name, stated in values.items()}


def as_values(structures: Structures | None) -> Values | None:
    return {name: list(labels) for name, labels in structures.items()} if structures else None


def _refusal(stated: object, settings: Assessment, key: str) -> _Refuse:
    def refuse(cause: str, remedy: str) -> InputError:
        if isinstance(stated, str):
            return InputError(Problem(stated, "", cause, remedy, code="INVALID_VALUE"))
        return refuse_setting(settings, key, cause, remedy, code="INVALID_SETTING")

    return refuse


def _entries(stated: object, refuse: _Refuse) -> Mapping[str, Any]:
    content = stated
    if isinstance(stated, str):
        content = read_user_json(stated)
    elif isinstance(stated, list):
        content = {str(value): [value] for value in stated}
    if not isinstance(content, dict):
        raise refuse("this does not map labels to names", _FORMS)
    if isinstance(content.get("labels"), dict):  # nnU-Net's dataset.json
        content = content["labels"]
    return dict(content)


def _values_by_name(content: Mapping[str, Any], refuse: _Refuse) -> Values:
    """An entry is a label with its name, or a name with its values. The background is left out."""
    structures: Values = {}
    for key, stated in content.items():
        if isinstance(stated, str) and _as_label(key) is not None:
            name, entries = stated.strip(), [key]
        else:
            name, entries = key.strip(), as_list(stated)
        values = [value for value in map(_as_value, entries) if value is not None]
        if not values or len(values) < len(entries) or not name:
            raise refuse(f"{key!r} must pair a name with labels that are whole numbers of 0 or more", _FORMS)
        if 0 not in values and "#000000" not in values:
            every = dict.fromkeys([*structures.get(name, ()), *values])
            labels = sorted(value for value in every if isinstance(value, int))
            structures[name] = [*labels, *(value for value in every if isinstance(value, str))]
        elif len(values) > 1 or word_key(name) not in _BACKGROUND_NAMES:
            background = "the label 0" if 0 in values else "the colour black"
            raise refuse(f"{name!r} has {background}, which is the background", "Leave it out, or renumber the masks.")
    return structures


def _as_value(entry: object) -> Value | None:
    """Returns None for what is neither a label nor a name, such as -1 or 1.5."""
    if (label := _as_label(entry)) is not None:
        return label
    if not isinstance(entry, str) or not entry.strip() or not math.isnan(parse_number(entry)):
        return None
    text = entry.strip()
    return text.lower() if text.lower() == NONZERO or is_colour(text) else text


def _as_label(value: object) -> int | None:
    text = without_zero_decimals(tidy(str(value)))
    if text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS and int(text) <= LARGEST_LABEL:
        return int(text)
    return None


def _tolerances(options: MaskOptions, structures: Values, settings: Assessment) -> dict[str, float]:
    """Returns the tolerances by structure. The config may call a structure by its name, or by its only label."""
    stated = options.nsd_tolerance_mm
    if stated is None:
        return {}
    if not isinstance(stated, dict):
        return {OTHER_STRUCTURES: stated}
    names = {"default": OTHER_STRUCTURES}
    names |= {word_key(str(labels[0])): name for name, labels in structures.items() if len(labels) == 1}
    names |= {word_key(name): name for name in structures}
    tolerances = {}
    for key, tolerance in stated.items():
        if word_key(key) not in names:
            remedy = f"{suggestion(key, structures)}Use a name or a label from `structures`, or `default`."
            where = f"nsd_tolerance_mm.{key}"
            raise refuse_setting(settings, where, "there is no such structure", remedy, code="UNKNOWN_CLASS")
        tolerances[names[word_key(key)]] = tolerance
    return tolerances


def _spacings(options: MaskOptions, cases: CaseRows) -> list[list[float] | None]:
    """Returns each case's stated spacing: one number for all axes, or one for each."""
    if options.spacing is None:
        return [None] * len(cases.rows)
    entries = options.spacing if isinstance(options.spacing, list) else [options.spacing]
    spacings_by_axis = [
        _read_spacing_column(cases, entry) if isinstance(entry, str) else [entry] * len(cases.rows) for entry in entries
    ]
    return [list(spacing) for spacing in zip(*spacings_by_axis, strict=True)]


def _read_spacing_column(cases: CaseRows, name: str) -> list[float]:
    column = require_named(cases.table, name, "`spacing`")
    spacings = read_numbers(cases.table, column, cases.rows)
    bad_rows = [row for row, spacing in zip(cases.rows, spacings, strict=True) if spacing <= 0]
    if bad_rows:
        cause = "a spacing is zero or negative"
        raise cases.table.refuse(cause, "Give the voxel size in mm.", rows=bad_rows, column=column, code="OUT_OF_RANGE")
    return spacings
