"""How well the readers agree with each other, as the rows of `agreement.csv`. It needs no reference standard."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from medassay.analyses.readers.agreement_metrics import ABSOLUTE_DIFFERENCE, as_estimate, icc, kappas, mean_over_cases
from medassay.analyses.readers.agreement_with_models import against_the_readers
from medassay.analyses.readers.design import baseline_arm
from medassay.analyses.readers.merits import outputs_of
from medassay.analyses.readers.result import Difference, Findings, Row
from medassay.analyses.readers.study import Panel, Ratings, ReaderStudy
from medassay.analyses.readers.values import MOST_STEPS
from medassay.stats.arrays import Floats
from medassay.stats.bootstrap import Statistic, estimate
from medassay.stats.summaries import mean_of_defined

ALL_READERS = "all"  # in place of a pair's names


class Entry(NamedTuple):
    """What is to become one row."""

    arm: str
    readers: str
    statistic: Statistic


class _Scale(NamedTuple):
    positions: Floats  # in the shape of the ratings
    levels: list[str]


def pair_name(first: str, second: str) -> str:
    return f"{first}+{second}"


def agreement_of(ratings: Ratings, study: ReaderStudy, *, is_primary: bool) -> Findings:
    """Returns the agreement in each arm, of all the readers and of each pair that shares a case.

    Args:
        is_primary: Whether a model's agreement with the readers is to answer the study's question, because the model
            and the readers cannot be compared on a reference standard.
    """
    panel, scale = ratings.panel, _scale_of(ratings)
    if len(panel.readers) < 2:
        return Findings()
    entries = []
    for arm, arm_name in enumerate(panel.arms):
        for name, readers in _groups(panel, arm):
            statistics = _statistics(ratings, scale, arm, readers, is_pair=name != ALL_READERS)
            entries += [Entry(arm_name, name, statistic) for statistic in statistics]
    differences = [replace(row, is_primary=is_primary) for row in _of_models(ratings, study)]
    levels = scale.levels if scale and ratings.kind != "category" and len(scale.levels) > 2 else []
    return estimated(entries, panel, study, differences, levels)


def estimated(
    entries: Sequence[Entry],
    panel: Panel,
    study: ReaderStudy,
    differences: Sequence[Difference],
    levels: Sequence[str] = (),
) -> Findings:
    """Returns the entries' rows with their intervals, and what the report needs to describe them.

    Args:
        differences: Those between the models and the readers.
        levels: The ordered scale, where kappa is weighted.
    """
    rows, labels = [], dict[str, str]()
    values = estimate([entry.statistic for entry in entries], panel.n_patients, study.bootstrap)
    for entry, (value,) in zip(entries, values, strict=True):
        found = as_estimate(entry.statistic.measures[0], value)
        numbers = found.estimate, found.ci_low, found.ci_high
        rows.append(Row(entry.arm, entry.readers, found.target, found.metric, *numbers, found.note))
        labels[found.metric] = found.definition.label
    content = {"agreement": {"labels": labels, "scale": list(levels)}}
    return Findings(agreement=rows, content=content, against_readers=list(differences))


def _groups(panel: Panel, arm: int) -> Iterator[tuple[str, list[int]]]:
    was_read = panel.was_read[arm]
    readers = np.flatnonzero(was_read.any(axis=1)).tolist()
    if len(readers) >= 2:
        yield ALL_READERS, readers
    for first, second in combinations(readers, 2):
        if (was_read[first] & was_read[second]).any():
            yield pair_name(panel.readers[first], panel.readers[second]), [first, second]


def _scale_of(ratings: Ratings) -> _Scale | None:
    """Returns None for ratings that are not categories, such as a score from 0 to 100."""
    if ratings.levels:
        return _Scale(ratings.values, ratings.levels)
    lowest, highest = np.nanmin(ratings.values), np.nanmax(ratings.values)
    if ratings.kind != "number" and ratings.n_distinct <= 2:
        return _Scale(np.where(np.isnan(ratings.values), np.nan, ratings.values > lowest), ["0", "1"])
    are_whole = not np.nansum(ratings.values % 1)
    if not are_whole or highest - lowest >= MOST_STEPS:
        return None
    return _Scale(ratings.values - lowest, [str(step) for step in range(int(lowest), int(highest) + 1)])


def _statistics(
    ratings: Ratings, scale: _Scale | None, arm: int, readers: list[int], *, is_pair: bool
) -> Iterator[Statistic]:
    patients = ratings.panel.patients, ratings.panel.n_patients
    is_ordered = ratings.kind != "category"
    are_calls = ratings.kind != "number" and scale is not None and len(scale.levels) <= 2
    for position, target in enumerate(ratings.targets):
        values = ratings.values[arm, readers, :, position].T
        if is_ordered and not are_calls:
            yield icc(target, values, *patients)
        if ratings.kind == "number":
            distances = mean_of_defined(_distances_among(values.T))
            yield mean_over_cases(target, ABSOLUTE_DIFFERENCE, distances, *patients)
        if scale:
            categories = scale.positions[arm, readers, :, position].T
            yield from kappas(target, categories, len(scale.levels), *patients, is_ordered=is_ordered, cohen=is_pair)
        # Two ratings may still have calls of their own beside them.
        if ratings.calls is not None and not (scale and np.array_equal(ratings.calls, scale.positions, equal_nan=True)):
            calls = ratings.calls[arm, readers, :, position].T
            (of_calls,) = kappas(target, calls, 2, *patients, is_ordered=False, cohen=is_pair)
            measure = of_calls.measures[0]
            renamed = replace(measure, definition=measure.definition.at("calls", "of the calls"))
            yield replace(of_calls, measures=[renamed])


def _distances_among(by_reader: Floats) -> Floats:
    """Returns the absolute difference of each pair of readers, shape (n_pairs, n_cases)."""
    first, second = np.triu_indices(len(by_reader), 1)
    distances: Floats = np.abs(by_reader[first] - by_reader[second])
    return distances


def _of_models(ratings: Ratings, study: ReaderStudy) -> Iterator[Difference]:
    if ratings.kind != "number" or not study.models:
        return
    panel = ratings.panel
    arm = baseline_arm(panel, study)
    by_reader = ratings.values[arm, :, :, 0]
    among_readers = _distances_among(by_reader)
    for name, run in study.models.items():
        with_model = np.abs(by_reader - outputs_of(run, panel, study.split).answers)
        sides = panel.arms[arm], name
        yield against_the_readers(sides, "all", ABSOLUTE_DIFFERENCE, among_readers, with_model, panel, study)
