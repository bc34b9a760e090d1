"""Reads a case whose structures are known by names or colours, or by other labels in each of its two masks."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

from medassay.errors import InputError
from medassay.formats.colour_masks import is_colour
from medassay.formats.folders import refuse_case_file
from medassay.formats.label_maps import labels_in
from medassay.formats.other_grids import OnOneGrid, on_one_grid
from medassay.formats.roles import names_an_organ, structure_named_by
from medassay.formats.segments import Segments
from medassay.formats.values import word_key
from medassay.formats.volume import Volume
from medassay.formats.volumes import without_flat_axes
from medassay.phrases import listing, quoted
from medassay.tasks.segmentation.combinations import Combinations
from medassay.tasks.segmentation.selection import Part, Selection, Values, is_name, select
from medassay.tasks.segmentation.structures import Structures

Masks = Volume | Segments

_IGNORED = ""  # the name under which the reference's ignored label is painted; no structure can have it


@dataclass(frozen=True)
class Reading:
    """What the config says of how a case's files become two masks."""

    values: Values | None  # each structure's, or None where the config names no structures
    own_values: Values | None  # the model's
    ignore: int | None  # the reference's label for voxels that count in neither mask
    missing: str  # the config's `missing_structures`
    grid_tolerance_mm: float | None
    resample: bool


@dataclass(frozen=True)
class Matched:
    """A case's two masks under one set of labels, and what was matched to what.

    Attributes:
        structures: Each structure's labels. The first of them is its position, counted from 1.
        record: The structures' names in that order, and `Selection.to_json()` of the `reference` and the `prediction`.
    """

    masks: OnOneGrid
    structures: Structures
    ignored: list[int]
    record: dict[str, Any]


def match_by_name(reference: Masks, prediction: Masks, options: Reading, *, is_map: bool) -> Matched:
    """Finds each structure in both masks, and lays the prediction on the reference's grid.

    Args:
        is_map: Whether the prediction shows one structure as a map of scores, or as the mask that was cut from one.
            Its values are then kept as they are.
    """
    if isinstance(reference, Segments):
        # A planning system's template lists ROIs whether or not anybody drew them.
        reference = replace(reference, segments=tuple(segment for segment in reference.segments if segment.is_drawn))
    reference_values = options.values or _named_in(reference, prediction, options)
    in_reference = _select(reference, reference_values, "Give their labels in `structures`")
    if options.missing == "not_annotated":
        in_reference.chosen |= {name: [] for name in in_reference.missing}
    predicted_values = _predicted_values(prediction, reference_values, in_reference, options)
    names = list(dict.fromkeys([*reference_values, *predicted_values]))
    combinations = Combinations(names)
    truth = _paint(reference, in_reference, combinations, options, ignore_label=options.ignore)
    if is_map and isinstance(prediction, Volume):
        _require_one_structure(prediction, reference_values)
        in_prediction = Selection([Part("the probability map", None)], {names[0]: [0]})
        is_annotated = names[0] in predicted_values
        predicted = prediction if is_annotated else replace(prediction, voxels=0 * prediction.voxels)
    else:
        in_prediction = _select(prediction, predicted_values, "Give this model's labels in its own `structures`")
        predicted = _paint(prediction, in_prediction, combinations, options)
    if truth.steps is None or predicted.steps is None or len(truth.shape) != len(predicted.shape):
        # A SEG of one frame has three axes, and the image that it is compared with may have two.
        truth, predicted = without_flat_axes(truth), without_flat_axes(predicted)
    placed = on_one_grid(truth, predicted, options.grid_tolerance_mm, resample=options.resample)
    notes = [note for masks in (reference, prediction) if isinstance(masks, Segments) for note in masks.notes]
    return Matched(
        masks=replace(placed, notes=(*notes, *placed.notes)),
        structures={name: combinations.labels_of(name) for name in names},
        ignored=combinations.labels_of(_IGNORED),
        record={"structures": names, "reference": in_reference.to_json(), "prediction": in_prediction.to_json()},
    )


def _require_one_structure(probability_map: Volume, values: Values) -> None:
    if len(values) > 1:
        cause = f"a probability map shows one structure, but there are {len(values)}"
        remedy = "Name the one that it shows in `structures`, or save a file for each structure."
        raise probability_map.refuse(cause, remedy, code="AMBIGUOUS_LABELS")


def _named_in(reference: Masks, prediction: Masks, options: Reading) -> Values:
    """Where the config names no structures, they are those that the reference names."""
    if isinstance(reference, Volume):
        if isinstance(prediction, Segments) and not reference.voxels.any():  # a colour mask that is all black
            return {}
        theirs = (
            "the model has `structures` of its own" if options.own_values else "the prediction names its structures"
        )
        cause = f"this mask tells its structures by label, whereas {theirs}"
        remedy = "Name the reference's labels in the assessment's `structures`, as in {liver: 1} or {tumour: nonzero}."
        raise reference.refuse(cause, remedy, code="MISSING_KEY")
    return _each_by_its_name(reference)


def _each_by_its_name(masks: Segments) -> Values:
    spellings = {word_key(segment.name): segment.name for segment in reversed(masks.segments)}
    return {name: [name] for name in dict.fromkeys(spellings[word_key(segment.name)] for segment in masks.segments)}


def _predicted_values(prediction: Masks, values: Values, in_reference: Selection, options: Reading) -> Values:
    own = {word_key(name): stated for name, stated in (options.own_values or {}).items()}
    wanted = dict(values)
    if not options.values:
        # What this reference does not name, another case's may. Only all the cases together show which count.
        offered = options.own_values or (_each_by_its_name(prediction) if isinstance(prediction, Segments) else {})
        known = set(map(word_key, values))
        for name, stated in offered.items():
            if word_key(name) not in known and (options.missing == "empty" or is_colour(name)):
                wanted[name] = stated
    if options.missing == "not_annotated":
        wanted = {name: stated for name, stated in wanted.items() if name not in in_reference.missing}
    return {name: own.get(word_key(name), stated) for name, stated in wanted.items()}


def _select(masks: Masks, values: Values, remedy: str) -> Selection:
    if isinstance(masks, Segments):
        parts = [Part(segment.name, segment.number) for segment in masks.segments]
        # An RGB mask has at least one colour, since one that is all black is read as a grey image.
        has_names = not parts or not all(is_colour(segment.name) for segment in masks.segments)
    else:
        parts, has_names = _parts_of_label_map(masks, values)
    selection = select(parts, values, has_names=has_names)
    if selection.need_numbers:
        raise _refuse_unnamed(masks, selection, remedy)
    if selection.need_names:
        structure = selection.need_names[0]
        cause = (
            f"{structure!r} is given as several labels, and it is unclear which of {quoted(map(str, parts))} those are"
        )
        remedy = f"List its segments by name too, as in {{{structure}: [{listing(values[structure])}, NAME, NAME]}}."
        raise refuse_case_file(masks.path, cause, remedy, code="AMBIGUOUS_LABELS")
    return selection


def _parts_of_label_map(label_map: Volume, values: Values) -> tuple[list[Part], bool]:
    """Returns a part for each label, and whether they have names, as in 3D Slicer's files."""
    labels = labels_in(label_map.voxels)
    if not all(map(is_colour, label_map.meanings.values())):
        return [Part(label_map.meanings.get(label), label) for label in sorted({*labels, *label_map.meanings})], True
    file_name = structure_named_by(label_map.path, label_map.path.parent.name)
    if len(labels) <= 1 and _is_file_of_one_structure(file_name, values):
        return [Part(file_name, labels[0] if labels else 1)], True
    return [Part(label_map.meanings.get(label), label) for label in labels], False


def _is_file_of_one_structure(file_name: str, values: Values) -> bool:
    """Whether a case's only file is named for a structure, which need not be one of those that are wanted."""
    if not all(is_name(value) for stated in values.values() for value in stated):
        return False
    if len(values) == 1 and word_key(file_name) in map(word_key, values):
        return False  # it is that structure, whatever the reference calls it
    names = {word_key(str(value)) for stated in values.values() for value in stated}
    return word_key(file_name) in names or names_an_organ(file_name)


def _refuse_unnamed(masks: Masks, selection: Selection, remedy: str) -> InputError:
    held = "labels" if any(part.name is None for part in selection.parts) else "colours"
    example = "{liver: 1}" if held == "labels" else '{liver: "#ff0000"}'
    cause = f"the mask has only {held}, and nothing says which of them is {quoted(selection.need_numbers)}"
    if held == "colours":
        cause += f"; they are {listing(selection.parts)}"
    return refuse_case_file(
        masks.path, cause, f"{remedy.replace('labels', held)}, as in {example}.", code="UNKNOWN_CLASS"
    )


def _paint(
    masks: Masks,
    selection: Selection,
    combinations: Combinations,
    options: Reading,
    ignore_label: int | None = None,
) -> Volume:
    by_position: dict[int, frozenset[str]] = defaultdict(frozenset)
    for structure, positions in selection.chosen.items():
        for position in positions:
            by_position[position] |= {structure}
    if isinstance(masks, Segments):
        return combinations.paint_segments(masks, by_position, options.grid_tolerance_mm)
    by_label = {selection.parts[position].number or 0: names for position, names in by_position.items()}
    if ignore_label:
        by_label[ignore_label] = frozenset([_IGNORED])
    return combinations.paint_labels(masks, by_label)
