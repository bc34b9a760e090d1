"""Finds labels that the predictions give to the wrong structure, as when left and right are exchanged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from medassay.notes import Note
from medassay.phrases import count
from medassay.tasks.segmentation.case_scores import CaseScores
from medassay.tasks.segmentation.structures import Structures

_MOST_NAMED = 6


@dataclass(frozen=True)
class Swap:
    """A reference label that is predicted as another."""

    label: str  # as a reader sees it, such as "2 (spleen)"
    predicted_as: str
    is_mutual: bool  # whether the other is predicted as this one too
    n_swapped: int  # cases
    n_present: int  # the cases whose reference has the label
    is_named: bool = False  # whether the two are known by name alone, and have no labels

    def describe(self) -> str:
        cases = f"{self.n_swapped:,} of {count(self.n_present, 'case')}"
        if self.is_named:
            relation = (
                f"and {self.predicted_as} look swapped" if self.is_mutual else f"is predicted as {self.predicted_as}"
            )
            return f"The structure{'s' if self.is_mutual else ''} {self.label} {relation} in {cases}"
        if self.is_mutual:
            return f"Labels {self.label} and {self.predicted_as} look swapped in {cases}"
        return f"Label {self.label} is predicted as {self.predicted_as} in {cases}"


def find_swaps(results: Sequence[CaseScores], structures: Structures, *, by_name: bool = False) -> list[Swap]:
    """Returns the swaps that involve a scored label: mutual ones first, and then the most frequent first."""
    listed = {label for labels in structures.values() for label in labels}
    n_present: Counter[int] = Counter()
    n_swapped: Counter[tuple[int, int, bool]] = Counter()
    for result in results:
        n_present.update(result["in_reference"])
        pairs = {(label, other) for label, other in result["confusions"] if label in listed or other in listed}
        for label, other in pairs:
            is_mutual = (other, label) in pairs
            if not is_mutual or label < other:  # a mutual swap counts once
                n_swapped[label, other, is_mutual] += 1

    def rank(key: tuple[int, int, bool]) -> tuple[bool, int, int, int]:
        label, other, is_mutual = key
        return not is_mutual, -n_swapped[key], label, other

    names = {labels[0]: name for name, labels in structures.items() if len(labels) == 1 and name != str(labels[0])}

    def with_name(label: int) -> str:
        if by_name:
            return names.get(label, str(label))
        return f"{label} ({names[label]})" if label in names else str(label)

    return [
        Swap(
            with_name(label), with_name(other), is_mutual, n_swapped[label, other, is_mutual], n_present[label], by_name
        )
        for label, other, is_mutual in sorted(n_swapped, key=rank)
    ]


def warn_of_frequent_swaps(swaps: Sequence[Swap]) -> list[Note]:
    """Returns one warning for the swaps that occur in at least half of the cases with their label, if there are any."""
    frequent = [swap for swap in swaps if 2 * swap.n_swapped >= swap.n_present]
    if not frequent:
        return []
    descriptions = [swap.describe() for swap in frequent[:_MOST_NAMED]]
    if len(frequent) > _MOST_NAMED:
        descriptions.append(f"The same was found for {count(len(frequent) - _MOST_NAMED, 'more pair')} of labels")
    template = (
        "{swaps}. The masks were scored without correction. Check that the predictions and the reference standard "
        "name or number their structures in the same way."
    )
    return [Note("LABELS_SWAPPED", template, swaps=". ".join(descriptions))]
