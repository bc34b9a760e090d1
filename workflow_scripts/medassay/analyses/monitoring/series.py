"""What each chart follows: one value for each labelled case, in the order of time."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from medassay.analyses.uncertainty.quantities import quantity_of
from medassay.evaluation.slices import Slice, whole_split
from medassay.evaluation.task import Evaluation, Task
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.tasks import task_options
from medassay.tasks.classification.sample import Sampler

MORE_EVENTS, FEWER_EVENTS = "more_events", "fewer_events"
WRONG_CALLS, LARGER_ERROR, HIGHER_BIAS, LOWER_BIAS = "wrong_calls", "larger_error", "higher_bias", "lower_bias"
ALL = "all"  # the target of a chart that is not of one class

Kind = Literal["risks", "calls", "errors"]

_DECIMALS = 10  # 8.3 - 7.3 and 2.5 - 1.5 are to tie, though their floats differ


@dataclass(frozen=True)
class Series:
    """One chart's cases.

    Attributes:
        cases: Their positions in the cohort.
        patients: A number for each case's patient.
        values: The outcome (0 or 1), whether the call was wrong (0 or 1), or the error. The chart looks for a rise in
            them, except that of fewer events.
        risks: The predicted probability of each outcome, where the chart compares the two.
    """

    chart: str
    target: str
    cases: Ints
    patients: Ints
    values: Floats
    risks: Floats | None = None

    @property
    def kind(self) -> Kind:
        if self.risks is not None:
            return "risks"
        return "calls" if self.chart == WRONG_CALLS else "errors"

    def only(self, kept: Bools | Ints | slice) -> "Series":
        risks = None if self.risks is None else self.risks[kept]
        return Series(self.chart, self.target, self.cases[kept], self.patients[kept], self.values[kept], risks)


def series_of(task: Task, run: Evaluation, dates: list[str]) -> list[Series]:
    """Returns every chart's series, with the baseline's cases. `dates` are those of the cohort's cases."""
    part = whole_split(run, run.cohort.evaluate_on[0])
    if task_options(run.settings).scores_classes:
        found = _of_a_classifier(run, part, dates)
    elif quantity := quantity_of(run.settings.task):
        reference, predicted = quantity(part.scored)
        errors = np.round(predicted - reference, _DECIMALS)
        values = {LARGER_ERROR: np.abs(errors), HIGHER_BIAS: errors, LOWER_BIAS: -errors}
        found = [Series(chart, ALL, part.scored.cases, part.patients, values[chart]) for chart in values]
    else:
        errors = np.round(task.case_risks(run, part), _DECIMALS)
        found = [Series(LARGER_ERROR, ALL, part.scored.cases, part.patients, errors)]

    keys = run.cohort.case_keys
    in_time = sorted(part.scored.cases.tolist(), key=lambda case: (dates[case], _id_order(keys[case])))
    place = np.zeros(len(keys), dtype=np.intp)
    place[in_time] = np.arange(len(in_time))
    return [series.only(np.argsort(place[series.cases])) for series in found]


def _id_order(key: str) -> tuple[str, str]:
    """Numbers within an id are compared as numbers, so that case9 comes before case10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(40), key), key


def _of_a_classifier(run: Evaluation, part: Slice, dates: list[str]) -> list[Series]:
    # A unit, such as a patient, is formed within one day, just as within one fold. A later visit then changes no
    # earlier point of the chart.
    days = np.unique(np.array(dates)[part.scored.cases], return_inverse=True)[1]
    by_day, sampler = replace(part, folds=days), Sampler(run)
    sample, groups = sampler(by_day), sampler.groups(by_day)
    cases = part.scored.cases if groups is None else part.scored.cases[groups.first_cases]
    if not sample.has_probabilities:
        is_wrong = (sample.scores > 0.5) != sample.labels
        if sample.known is not None:
            is_wrong &= sample.known
        return [Series(WRONG_CALLS, ALL, cases, sample.patients, is_wrong.any(axis=1).astype(float))]

    found, risks = [], sample.probabilities
    for column, target in enumerate(sample.targets):
        outcomes = sample.labels[:, column].astype(float)
        for chart in (MORE_EVENTS, FEWER_EVENTS):
            series = Series(chart, target, cases, sample.patients, outcomes, risks[:, column])
            found.append(series.only(sample.rows_of(column)))
    return found
