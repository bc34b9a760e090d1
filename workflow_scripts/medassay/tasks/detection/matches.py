"""One model's matched lesions and marks, in the form that is saved for the later stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from medassay.evaluation.task import Scored
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.tasks.detection.geometry import Hits
from medassay.tasks.detection.marks import Marks
from medassay.tasks.detection.matching import FALSE, HIT, REPEAT, match, within_limit
from medassay.tasks.detection.protocols import Protocol, Rule

MAIN_RULE = 0  # its position in `Protocol.rules`

# The columns of `Matched.table`.
_CLASS, _VALUE, _DIAMETER, _ROW = range(4)
_CENTRE = slice(4, 7)
_SIZE = slice(7, 10)
_FIRST_RULE = 10

# Takes a rule. Returns its hits, and whether each mark lies in a region to ignore under it.
FindHits = Callable[[Rule], tuple[Hits, Bools]]


@dataclass(frozen=True)
class Matched:
    """Lesions with a rating under each rule, or marks with an outcome under each.

    A `rule` is given by its position in `Protocol.rules`. The other columns are those of `Marks`, except that the
    centre and the size always have three axes, with NaN for those that are absent.
    """

    cases: Ints
    table: Floats

    @classmethod
    def lesions_of(cls, scored: Scored) -> "Matched":
        return cls(scored.items["lesions"].cases, scored.items["lesions"].values)

    @classmethod
    def marks_of(cls, scored: Scored) -> "Matched":
        return cls(scored.items["marks"].cases, scored.items["marks"].values)

    def __len__(self) -> int:
        return len(self.cases)

    def only(self, kept: Bools) -> "Matched":
        return Matched(self.cases[kept], self.table[kept])

    @property
    def classes(self) -> Floats:
        return self.table[:, _CLASS]

    @property
    def values(self) -> Floats:
        """A mark's score, or a lesion's weight."""
        return self.table[:, _VALUE]

    @property
    def diameter(self) -> Floats:
        return self.table[:, _DIAMETER]

    @property
    def rows(self) -> Floats:
        return self.table[:, _ROW]

    @property
    def centre(self) -> Floats:
        return self.table[:, _CENTRE]

    @property
    def size(self) -> Floats:
        return self.table[:, _SIZE]

    def ratings(self, rule: int = MAIN_RULE) -> Floats:
        """For lesions, returns the score of the mark that found each, or minus infinity where none did."""
        return self.table[:, _FIRST_RULE + rule]

    def outcomes(self, rule: int = MAIN_RULE) -> Floats:
        """For marks, returns each one's position in `matching.OUTCOMES`."""
        return self.table[:, _FIRST_RULE + rule]

    def false_marks(self, rule: int = MAIN_RULE) -> "Matched":
        """For marks, returns those that are false positives."""
        return self.only(self.outcomes(rule) == FALSE)

    def rating_a_case(self, protocol: Protocol) -> "Matched":
        """For marks, returns those whose highest score is their case's. PI-CAI also counts repeated hits."""
        outcomes = (HIT, FALSE, REPEAT) if protocol.is_picai else (HIT, FALSE)
        return self.only(np.isin(self.outcomes(), outcomes))


def match_all(lesions: Marks, marks: Marks, protocol: Protocol, find_hits: FindHits) -> dict[str, Matched]:
    """Matches the marks to the lesions under each of the protocol's rules.

    Args:
        lesions: The reference standard.
        marks: The model's marks, sorted by case, class and falling score.
        protocol: The rules, and what becomes of repeated hits and of marks beyond the limit.
        find_hits: Compares the two under one rule.

    Returns:
        The `lesions` and the `marks`, under those keys.
    """
    is_kept = within_limit(marks, protocol)
    ratings_by_rule = []
    outcomes_by_rule = []
    for rule in protocol.rules:
        hits, is_ignored = find_hits(rule)
        ratings, outcomes = match(marks, lesions, hits, protocol, is_ignored=is_ignored, is_kept=is_kept)
        ratings_by_rule.append(ratings)
        outcomes_by_rule.append(outcomes)
    return {"lesions": _with_results(lesions, ratings_by_rule), "marks": _with_results(marks, outcomes_by_rule)}


def as_scored(matches: dict[str, Matched], cases: Sequence[int]) -> Scored:
    """Returns the part of what `match_all` gave that belongs to one split's `cases`, which are cohort positions."""
    items = {}
    for side, matched in matches.items():
        in_split = matched.only(np.isin(matched.cases, cases))
        items[side] = Scored(in_split.cases, in_split.table)
    return Scored(np.array(cases, dtype=np.intp), np.empty((len(cases), 0)), items=items)


def highest(values: Floats, groups: Ints, n_groups: int) -> Floats:
    """Returns each group's highest value, or minus infinity for an empty group. `groups` has each value's group."""
    maxima = np.full(n_groups, -np.inf)
    np.maximum.at(maxima, groups, values)
    return maxima


def _with_results(marks: Marks, results_by_rule: Sequence[Floats | Ints]) -> Matched:
    absent_axes = np.full((len(marks), 3 - marks.n_axes), np.nan)
    columns = [marks.classes, marks.values, marks.diameter, marks.rows]
    geometry = [marks.centre, absent_axes, marks.size, absent_axes]
    return Matched(marks.cases, np.column_stack([*columns, *geometry, *results_by_rule]))
