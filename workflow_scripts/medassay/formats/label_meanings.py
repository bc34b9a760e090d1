"""Gives two masks one numbering, where a file says what its labels mean.

A label's meaning is its segment name in a 3D Slicer file, or its colour in a palette. Slicer and image libraries number
the labels of each file separately, so the same number need not be the same structure in two files. Throughout, a
`renumbering` maps a mask's old labels to its new ones.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from medassay.errors import InputError, Problem
from medassay.formats.colour_masks import is_colour
from medassay.formats.label_maps import WHITE, labels_in
from medassay.formats.values import word_key
from medassay.formats.volume import Volume
from medassay.notes import Note
from medassay.phrases import quoted

Structures = Mapping[str, Sequence[int]]  # each structure's labels, by its name

_USE_ONE_PALETTE = "Save both masks with one palette, or both as grey labels."


@dataclass
class Numbering:
    """What was learned in giving a pair of masks one numbering.

    Attributes:
        labels: The reference's labels, by their segment name or colour.
        unmatched: The prediction's names or colours that the reference lacks, and that were compared by number alone.
    """

    warnings: list[Note] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        """Returns what `require_one_numbering` needs."""
        return {"labels": self.labels, "unmatched": self.unmatched}


def numbered_alike(
    reference: Volume, prediction: Volume, structures: Structures | None
) -> tuple[Volume, Volume, Numbering]:
    """Renumbers two masks so that equal labels mean the same thing. Masks of plain numbers stay as they are.

    Args:
        structures: The config's labels for each structure's name, if it has any. A segment of that name gets that
            label in both masks.

    Returns:
        The reference, the prediction, and what was learned about their labels.
    """
    numbering = Numbering()
    if structures:
        reference = _match_to_structures(reference, structures, numbering)
        prediction = _match_to_structures(prediction, structures, numbering)
    if reference.meanings and prediction.meanings and _has_colours(reference) == _has_colours(prediction):
        prediction = _match_by_meaning(reference, prediction, numbering)
    elif any(mask.other_labels or mask.labels_are_arbitrary for mask in (reference, prediction)):
        reference, prediction = _match_by_value(reference, prediction)
    numbering.labels = _labels_by_meaning(reference)
    return reference, prediction, numbering


def require_one_numbering(numberings: Iterable[Mapping[str, Any]], folder: str) -> None:
    """Refuses a folder of masks in which one name or colour has different labels from file to file.

    Each pair of masks can be right in itself while label 1 is the liver in one reference and the spleen in the next.

    Args:
        numberings: Each pair's `Numbering.to_json()`.
        folder: The folder to name in the refusal.
    """
    labels_by_meaning = defaultdict(set)
    unmatched = set()
    for numbering in numberings:
        unmatched.update(numbering["unmatched"])
        for meaning, label in numbering["labels"].items():
            labels_by_meaning[meaning].add(label)
    inconsistent = sorted(
        meaning for meaning, labels in labels_by_meaning.items() if len(labels) > 1 or meaning in unmatched
    )
    if not inconsistent:
        return
    if is_colour(inconsistent[0]):
        cause = f"the masks' palettes give the colour {quoted(inconsistent)} different numbers from file to file"
        remedy = "Save every mask with one palette, or as grey labels."
    else:
        cause = f"the segment {quoted(inconsistent)} has different numbers from file to file"
        remedy = "List the segments by these names in `structures`, as in {liver: 1}; each file is then read by name."
    raise InputError(Problem(folder, "", cause, remedy, code="INCONSISTENT_LABELS"))


def _match_to_structures(mask: Volume, structures: Structures, numbering: Numbering) -> Volume:
    """Gives each segment that has a structure's name that structure's label."""
    renumbering = _renumbering_by_structure_name(mask, structures)
    if not renumbering:
        return mask
    # A segment of another name keeps its number, and would be scored as whichever structure has that number.
    structure_labels = {label for labels in structures.values() for label in labels}
    unknown_segments = [
        name for label, name in mask.meanings.items() if label not in renumbering and label in structure_labels
    ]
    if _changes_any_label(renumbering):
        if unknown_segments:
            cause = f"the file is read by its segments' names, and {quoted(unknown_segments)} is not among `structures`"
            raise mask.refuse(cause, "Add the segment to `structures`, or correct its name.", code="UNKNOWN_CLASS")
        numbering.notes.append(
            Note("SEGMENTS_MATCHED_TO_STRUCTURES", "the segments were matched to the listed structures by their names")
        )
    elif unknown_segments:
        numbering.warnings.append(
            Note(
                "SEGMENT_NOT_IN_STRUCTURES",
                "the segment {segments} is not one of the listed structures, so it was identified by its label number",
                segments=quoted(unknown_segments),
            )
        )
    return _renumbered(mask, renumbering)


def _renumbering_by_structure_name(mask: Volume, structures: Structures) -> dict[int, int]:
    labels_by_name = {word_key(name): labels for name, labels in structures.items()}
    renumbering = {}
    for label, segment_name in mask.meanings.items():
        structure_labels = labels_by_name.get(word_key(segment_name))
        if structure_labels is not None:
            allowed_labels = _without_nested_structures(structure_labels, structures)
            renumbering[label] = label if label in allowed_labels else allowed_labels[0]
    return renumbering


def _without_nested_structures(labels: Sequence[int], structures: Structures) -> Sequence[int]:
    """With {kidney: [1, 2], tumor: [2]}, a segment named kidney is label 1."""
    nested_labels: set[int] = set()
    for other_labels in structures.values():
        if set(other_labels) < set(labels):  # a proper subset
            nested_labels.update(other_labels)
    return [label for label in labels if label not in nested_labels] or labels


def _match_by_meaning(reference: Volume, prediction: Volume, numbering: Numbering) -> Volume:
    """Gives each predicted label the reference's label of the same name or colour."""
    reference_labels = _labels_in(reference)
    predicted_labels = _labels_in(prediction)
    reference_meanings = {label: word_key(name) for label, name in reference.meanings.items()}
    predicted_meanings = {
        label: word_key(name) for label, name in prediction.meanings.items() if label in predicted_labels
    }
    renumbering = _renumbering_by_meaning(reference_meanings, predicted_meanings, reference_labels)
    # These have no match by meaning, and their numbers mean something else in the reference.
    clashing_labels = sorted(predicted_labels.difference(renumbering).intersection(reference_meanings))

    if not prediction.labels_are_arbitrary:
        if not _changes_any_label(renumbering):
            # Nothing shows that the numbers differ, so they stand: two tools may draw label 1 in different colours.
            unmatched = [predicted_meanings[label] for label in clashing_labels if label in predicted_meanings]
            _record_unmatched(numbering, unmatched, reference)
            return prediction
        if clashing_labels and predicted_labels == reference_labels and _has_colours(reference):
            cause = (
                "the mask has the same label numbers as the reference but partly other colours, so it is unclear "
                "whether to match the structures by number or by colour"
            )
            raise prediction.refuse(cause, _USE_ONE_PALETTE, code="AMBIGUOUS_LABELS")

    # A clashing label moves to an unused number, so that it overlaps no structure of the reference.
    first_unused_label = max([*reference_meanings, *predicted_labels]) + 1
    for new_label, label in enumerate(clashing_labels, first_unused_label):
        renumbering[label] = new_label
    numbering.notes.append(
        Note(
            "LABELS_MATCHED_BY_MEANING",
            "the prediction's labels were matched to the reference's by their {meanings}",
            meanings="colours" if _has_colours(reference) else "segment names",
        )
    )
    return _renumbered(prediction, renumbering)


def _renumbering_by_meaning(
    reference_meanings: Mapping[int, str], predicted_meanings: Mapping[int, str], reference_labels: set[int]
) -> dict[int, int]:
    # A palette may hold a colour twice. The entry that the reference uses is sorted last, and so wins.
    used_labels_last = sorted(reference_meanings, key=lambda label: label in reference_labels)
    labels_by_meaning = {reference_meanings[label]: label for label in used_labels_last}
    renumbering = {}
    for label, meaning in predicted_meanings.items():
        if reference_meanings.get(label) == meaning:
            renumbering[label] = label
        elif meaning in labels_by_meaning:
            renumbering[label] = labels_by_meaning[meaning]
    return renumbering


def _record_unmatched(numbering: Numbering, unmatched: list[str], reference: Volume) -> None:
    numbering.unmatched = unmatched
    if unmatched and not _has_colours(reference):
        numbering.warnings.append(
            Note(
                "SEGMENT_NOT_IN_REFERENCE",
                "the reference has no segment named {segments}, so the predicted segment was matched by its label "
                "number",
                segments=quoted(unmatched),
            )
        )


def _match_by_value(reference: Volume, prediction: Volume) -> tuple[Volume, Volume]:
    """Matches a mask of plain numbers with one whose labels can be read in two ways, or in none.

    The second reading is taken only if the masks share no label under the first, and share one under the second.
    """
    reference = _without_arbitrary_labels(reference)
    prediction = _without_arbitrary_labels(prediction)
    reference_labels = _labels_in(reference)
    predicted_labels = _labels_in(prediction)
    if reference_labels & predicted_labels:
        return reference, prediction
    to_reference_labels = {other_label: label for label, other_label in reference.other_labels.items()}
    for renumbering in (prediction.other_labels, to_reference_labels):
        if predicted_labels.issubset(renumbering):
            new_labels = {renumbering[label] for label in predicted_labels}
            if reference_labels & new_labels:
                return reference, _renumbered(prediction, renumbering)
    return reference, prediction


def _without_arbitrary_labels(mask: Volume) -> Volume:
    """A single structure under an arbitrary label becomes a mask of 0 and 255. Several cannot be told apart."""
    if not mask.labels_are_arbitrary:
        return mask
    labels = _labels_in(mask)
    if len(labels) > 1:
        cause = (
            "the palette's order is arbitrary, so the labels can only be matched by colour, but the other mask has "
            "no colours"
        )
        raise mask.refuse(cause, _USE_ONE_PALETTE, code="AMBIGUOUS_LABELS")
    return replace(_renumbered(mask, dict.fromkeys(labels, WHITE)), meanings={})


def _labels_by_meaning(mask: Volume) -> dict[str, int]:
    """A named segment counts even if it is empty. A palette's colour counts only if some voxel has it."""
    meanings = mask.meanings
    if meanings and _has_colours(mask):
        used_labels = _labels_in(mask)
        meanings = {label: colour for label, colour in meanings.items() if label in used_labels}
    return {word_key(meaning): label for label, meaning in meanings.items()}


def _changes_any_label(renumbering: Mapping[int, int]) -> bool:
    return any(old != new for old, new in renumbering.items())


def _renumbered(mask: Volume, renumbering: Mapping[int, int]) -> Volume:
    if not _changes_any_label(renumbering):
        return mask
    wide_enough = np.result_type(mask.voxels, np.min_scalar_type(max(renumbering.values())))
    voxels = mask.voxels.astype(wide_enough)
    for old, new in renumbering.items():
        voxels[mask.voxels == old] = new
    unchanged_meanings = {label: meaning for label, meaning in mask.meanings.items() if label not in renumbering}
    moved_meanings = {new: mask.meanings[old] for old, new in renumbering.items() if old in mask.meanings}
    return replace(mask, voxels=voxels, meanings=unchanged_meanings | moved_meanings)


def _labels_in(mask: Volume) -> set[int]:
    return set(labels_in(mask.voxels))


def _has_colours(mask: Volume) -> bool:
    return all(map(is_colour, mask.meanings.values()))
