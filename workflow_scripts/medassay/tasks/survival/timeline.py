"""Cases in order of time, and the Kaplan-Meier estimates of their event and of their censoring, under any weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from medassay.stats.arrays import Floats, Ints, Weights, ratio
from medassay.tasks.survival.outcomes import Outcomes

_CELLS_PER_BATCH = 500_000  # so that the arrays of a batch stay in the processor's cache
_FEWEST_RESAMPLES_PER_BATCH = 32


@dataclass(frozen=True)
class KaplanMeier:
    """Two step functions, with a column for each resample. Row k holds the value after the first k distinct times.

    Attributes:
        event_free: The chance of not yet having had the event.
        uncensored: The chance of not yet having been censored, which the literature calls G.
    """

    event_free: Floats
    uncensored: Floats


class Timeline:
    """Cases sorted by rising time. At one time, the events come before the censorings.

    Args:
        patients: Each case's row in the bootstrap's weights.

    Attributes:
        order: Sorts any array with a row for each case in the same way.
        times: The distinct times.
        event_rows: The position of each event among the sorted cases.
        event_steps: For each event, the number of distinct times before its own.
        first_later_rows: For each event, the first of the sorted cases that outlasted it.
    """

    def __init__(self, outcomes: Outcomes, patients: Ints) -> None:
        self.order = np.lexsort((~outcomes.events, outcomes.times))
        self.outcomes = outcomes.at(self.order)
        self._patients = patients[self.order]
        self.times, self._starts, steps = np.unique(self.outcomes.times, return_index=True, return_inverse=True)
        self.event_rows = np.flatnonzero(self.outcomes.events)
        self.event_steps = steps[self.event_rows]
        self._ends_of_events = self._starts + np.bincount(self.event_steps, minlength=len(self.times))
        self._ends = np.append(self._starts[1:], len(patients))
        self.first_later_rows = self._ends_of_events[self.event_steps]

    def n_times_by(self, time: float) -> int:
        """The row of a `KaplanMeier` that holds its value at that time."""
        return int(np.searchsorted(self.times, time, "right"))

    def n_cases_by(self, time: float) -> int:
        """The sorted cases from this one on were followed beyond that time."""
        return int(np.searchsorted(self.outcomes.times, time, "right"))

    def n_events_by(self, time: float) -> int:
        return int(np.searchsorted(self.event_rows, self.n_cases_by(time)))

    def in_batches(self, formula: Callable[[Weights], Floats], patient_weights: Weights) -> Floats:
        """Applies a formula to the weights of the sorted cases, a few resamples at a time to limit the memory."""
        size = max(_FEWEST_RESAMPLES_PER_BATCH, _CELLS_PER_BATCH // len(self.order))
        batches = (patient_weights[:, start : start + size] for start in range(0, patient_weights.shape[1], size))
        return np.hstack([formula(np.ascontiguousarray(batch[self._patients])) for batch in batches])

    def kaplan_meier(self, weights: Weights) -> KaplanMeier:
        """Estimates both curves anew for each column of the sorted cases' weights.

        event_free = the product, over the times so far, of 1 - events / at risk
        uncensored = the product of 1 - censorings / (at risk - events)
        """
        from_here_on = np.zeros((len(weights) + 1, weights.shape[1]), dtype=np.int32)
        np.cumsum(weights[::-1], axis=0, dtype=np.int32, out=from_here_on[-2::-1])
        at_risk, after_events, after_censorings = (
            from_here_on[rows] for rows in (self._starts, self._ends_of_events, self._ends)
        )
        return KaplanMeier(_product_so_far(after_events, at_risk), _product_so_far(after_censorings, after_events))

    def observed_once(self) -> KaplanMeier:
        """The curves of the cases as they are."""
        return self.kaplan_meier(np.ones((len(self.order), 1), dtype=np.uint8))

    def risk_by(self, time: float, weights: Weights, curves: KaplanMeier) -> Floats:
        """Returns 1 - Kaplan-Meier. It is NaN where follow-up ends before that time in a censoring."""
        event_free = curves.event_free[self.n_times_by(time)]
        is_known = weights[self.n_cases_by(time) :].any(axis=0) | (event_free == 0)
        return np.where(is_known, 1 - event_free, np.nan)


def _product_so_far(n_remaining: np.ndarray, n_before: np.ndarray) -> Floats:
    """A time at which nobody is left to lose changes nothing."""
    factors = np.ones((len(n_before) + 1, n_before.shape[1]))
    np.divide(n_remaining, n_before, out=factors[1:], where=n_before > 0)
    return np.cumprod(factors, axis=0, out=factors)


def weighted_mean(values: Floats, weights: Weights) -> Floats:
    """Returns the mean of one value for each case, in each resample."""
    return ratio((values[:, None] * weights).sum(axis=0), weights.sum(axis=0))
