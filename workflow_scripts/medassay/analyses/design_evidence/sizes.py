"""Whether the test set is large enough, and how many more patients a narrower interval would take."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from medassay.analyses.design_evidence.rows import RowsByModel
from medassay.audits.design.claims import design_claim
from medassay.cohort.cohort import Cohort
from medassay.evaluation.slices import EVERYONE, slices
from medassay.evaluation.task import Evaluation, Task
from medassay.phrases import count, listing, series
from medassay.stats.labels import class_name, is_a_class, split_name
from medassay.verdicts import Claim

_ENOUGH_PATIENTS = 100  # on each side of a class
_USUAL_WIDTH = 0.1  # of a proportion's interval


@dataclass(frozen=True)
class SampleSize:
    """The patients behind the headline metric, for one class in one subgroup."""

    subgroup: str
    target: str
    n_positive_patients: int
    n_negative_patients: int | None  # where the task counts them
    width: float | None  # of the interval, in the model where it is widest
    wanted_width: float | None
    n_more_positive_patients: int | None  # that the wanted width takes, at the same prevalence
    counts_everyone: bool = False  # where the task has no classes, so that no patient is positive or negative


def sample_sizes(
    task: Task, run: Evaluation, rows: RowsByModel, headline: tuple[str, str], stated_width: float | None
) -> list[SampleSize]:
    """Returns the size of each class in each subgroup of the headline's split.

    Args:
        headline: Its target and its metric.
        stated_width: The width of the interval that the config asks for, if any.
    """
    headline_target, metric = headline
    sizes = []
    for part in slices(run, run.cohort.evaluate_on[0]):
        if run.cohort.is_fold_subgroup(part.subgroup):
            continue
        events = task.events(run, part)
        counts_everyone = not events
        if not any(_is_measured(rows, target, metric) for target in events):
            events[headline_target] = part.patients, None  # a figure of all cases together
        for target, (positive, negative) in events.items():
            intervals = _intervals(rows, (part.subgroup, target, metric))
            width, wanted_width = _widest(intervals), stated_width or _usual_width(rows, metric, intervals)
            n_positive = len(set(positive.tolist()))
            n_negative = None if negative is None else len(set(negative.tolist()))
            n_more = more_patients_needed(n_positive, width, wanted_width) if width and wanted_width else None
            sizes.append(
                SampleSize(part.subgroup, target, n_positive, n_negative, width, wanted_width, n_more, counts_everyone)
            )
    return sizes


def more_patients_needed(n_patients: int, width: float, wanted_width: float) -> int:
    """An interval's width falls with the square root of the patients, so it takes n ((width / wanted)² - 1) more."""
    return max(0, math.ceil(n_patients * ((width / wanted_width) ** 2 - 1)))


def few_events_claims(sizes: Sequence[SampleSize], split: str, cohort: Cohort) -> list[Claim]:
    """Returns FEW_EVENTS where a class has too few positive or negative patients in the whole split."""
    overall = [size for size in sizes if size.subgroup == EVERYONE]
    # Where classes have two sides, an entry without negatives stands for all cases together, and is no class.
    classes = [size for size in overall if size.n_negative_patients is not None] or overall
    shortfalls = [text for size in classes if (text := _shortfall(size, cohort, is_alone=len(classes) == 1))]
    if not shortfalls:
        return []
    wanted = f"{_ENOUGH_PATIENTS} positive"
    if classes[0].n_negative_patients is not None:
        wanted += f" and {_ENOUGH_PATIENTS} negative"
    counted = "patients" if cohort.patient_level else "cases"
    found = series(shortfalls) if len(shortfalls) <= 2 else listing(shortfalls, most=8)
    finding = (
        f"The {split_name(split)} has only {found}; at least {wanted} {counted} are usually recommended"
        f"{' for each' if len(shortfalls) > 1 else ''}."
    )
    return [design_claim("FEW_EVENTS", f"split {split!r}", finding)]


def _shortfall(size: SampleSize, cohort: Cohort, *, is_alone: bool) -> str:
    """Returns words such as "42 positive patients for effusion", or nothing where the class has enough patients."""
    sides = {"positive": size.n_positive_patients, "negative": size.n_negative_patients}
    too_few = [(n, side) for side, n in sides.items() if n is not None and n < _ENOUGH_PATIENTS]
    if not too_few:
        return ""
    counted = "patient" if cohort.patient_level else "case"
    *others, (n_last, last_side) = too_few
    words = series([*(f"{n} {side}" for n, side in others), count(n_last, f"{last_side} {counted}")])
    if is_alone:
        return words
    if is_a_class(size.target):
        return f"{words} for {class_name(cohort.name_of(size.target))}"
    # Beside the classes, such an entry counts every patient, with or without a finding.
    return f"{count(size.n_positive_patients, counted)} in total"


def _is_measured(rows: RowsByModel, target: str, metric: str) -> bool:
    return any((EVERYONE, target, metric) in model_rows for model_rows in rows.values())


def _intervals(rows: RowsByModel, key: tuple[str, str, str]) -> list[tuple[float, float]]:
    intervals = []
    for model_rows in rows.values():
        row = model_rows.get(key)
        if row and row.ci_low is not None and row.ci_high is not None:
            intervals.append((row.ci_low, row.ci_high))
    return intervals


def _widest(intervals: Sequence[tuple[float, float]]) -> float | None:
    width = max((high - low for low, high in intervals), default=0)
    return width if 0 < width < math.inf else None


def _usual_width(rows: RowsByModel, metric: str, intervals: Sequence[tuple[float, float]]) -> float | None:
    """A metric such as an error has no usual width, though its values may happen to lie between 0 and 1."""
    if any(row.metric == metric and row.definition.highest != 1 for own in rows.values() for row in own.values()):
        return None
    return _USUAL_WIDTH if all(0 <= low <= high <= 1 for low, high in intervals) else None
