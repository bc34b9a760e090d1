"""Combines the cases of one unit of analysis, such as the tiles of a slide, into one label and one score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from medassay.stats.arrays import Bools, Floats, Ints, add_rows
from medassay.tasks.classification.options import Aggregate, TopK


@dataclass(frozen=True)
class Groups:
    """The units of some cases. Every array that a method is given has a row for each case."""

    of_case: Ints  # each case's unit, numbered from 0 without gaps

    @classmethod
    def by(cls, codes: Ints) -> "Groups":
        """Returns the groups of equal codes, in the order of the codes."""
        return cls(np.unique(codes, return_inverse=True)[1])

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_case)

    @cached_property
    def order(self) -> Ints:
        """The cases, with those of each unit next to each other."""
        return np.argsort(self.of_case, kind="stable")

    @cached_property
    def starts(self) -> Ints:
        """Where each unit begins in `order`."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def first_cases(self) -> Ints:
        return self.order[self.starts]

    def any(self, flags: Bools) -> Bools:
        found: Bools = np.logical_or.reduceat(flags[self.order], self.starts)
        return found

    def shares(self, flags: Bools) -> Floats:
        """Returns the proportion of each unit's cases that have each flag."""
        shares: Floats = np.add.reduceat(flags[self.order].astype(float), self.starts) / self.sizes[:, None]
        return shares

    def leading(self, k: int) -> tuple[Bools, Ints]:
        """Returns which positions in `order` are among the first k of their unit, and where units begin among those."""
        is_leading = np.arange(len(self.of_case)) - np.repeat(self.starts, self.sizes) < k
        n_leading = np.minimum(self.sizes, k)
        return is_leading, np.cumsum(n_leading) - n_leading


def combined_labels(groups: Groups, labels: Bools, *, are_grades: bool) -> Bools:
    """A unit has every class that any of its cases has, or their highest grade."""
    labels = groups.any(labels)
    if are_grades:
        n_grades_at_or_above = np.cumsum(labels[:, ::-1], axis=1)[:, ::-1]
        labels &= n_grades_at_or_above == 1
    return labels


def combined_scores(groups: Groups, scores: Floats, aggregate: Aggregate | None, scale: str) -> Floats:
    """Returns the maximum, the mean, or the mean of the k highest, of each unit's scores for each class."""
    if isinstance(aggregate, TopK):
        falling = np.column_stack([column[np.lexsort((-column, groups.of_case))] for column in scores.T])
        is_leading, starts = groups.leading(aggregate.top_k)
        return _means(falling[is_leading], starts, scale)
    if aggregate == "max":
        highest: Floats = np.maximum.reduceat(scores[groups.order], groups.starts)
        return highest
    return _means(scores[groups.order], groups.starts, scale)


def combined_grade_scores(groups: Groups, scores: Floats, aggregate: Aggregate | None, scale: str) -> Floats:
    """Does the same for a score for each grade, where the highest scores are those of the worst cases.

    Cases are ordered by their predicted grade, and then by their expected one. The maximum of each grade's own scores
    would call a patient healthy for having one clearly healthy eye.
    """
    if aggregate == "mean":
        return combined_scores(groups, scores, aggregate, scale)
    worst_first = np.lexsort((-expected_grades(scores), -scores.argmax(axis=1), groups.of_case))
    is_leading, starts = groups.leading(aggregate.top_k if isinstance(aggregate, TopK) else 1)
    return _means(scores[worst_first[is_leading]], starts, scale)


def votes(scores: Floats, scale: str, *, are_exclusive: bool) -> Bools:
    """Returns the classes that each case votes for: its highest-scoring one, or each with a probability from 0.5 up."""
    if are_exclusive:
        return one_hot(scores.argmax(axis=1), scores.shape[1])
    return scores >= (0 if scale == "logit" else 0.5)


def one_hot(classes: Ints, n_classes: int) -> Bools:
    flags: Bools = classes[:, None] == np.arange(n_classes)
    return flags


def expected_grades(scores: Floats) -> Floats:
    """Returns each unit's mean grade, counted from 0, under its probabilities of shape (n_units, n_grades)."""
    return add_rows((scores * np.arange(scores.shape[1])).T)


def _means(scores: Floats, starts: Ints, scale: str) -> Floats:
    """The mean of each unit's scores. Its cases are adjacent, and begin at `starts`."""
    if scale == "logit":
        # The logit of the mean probability, without passing through probabilities that saturate.
        log_sum_positive = np.logaddexp.reduceat(-np.logaddexp(0, -scores), starts)
        log_sum_negative = np.logaddexp.reduceat(-np.logaddexp(0, scores), starts)
        mean = log_sum_positive - log_sum_negative
    else:
        mean = np.add.reduceat(scores, starts) / np.diff(starts, append=len(scores))[:, None]
    # Rounding must not move the mean of equal scores off their value, and so off a tie or a threshold.
    bounded: Floats = np.clip(mean, np.minimum.reduceat(scores, starts), np.maximum.reduceat(scores, starts))
    return bounded
