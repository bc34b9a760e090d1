"""What one criterion is judged on."""

import math
from dataclasses import dataclass

from medassay.analyses.release.criteria import Criterion
from medassay.analyses.release.differences import Difference
from medassay.analyses.release.resolution import Allowance
from medassay.notes import Note
from medassay.stats.intervals import Spread

POWER = 0.8  # the chance of meeting a criterion that the number of patients needed is to give


@dataclass(frozen=True)
class Evidence:
    """One criterion's difference, with its uncertainty and the words that describe it."""

    criterion: Criterion
    row: Difference
    spread: Spread | None  # of the difference, where it has an interval
    n_patients: int
    unseen_loss: float = 0.0  # what outright failures could cost that are too rare to show in this sample
    why_invalid: Note | None = None
    name: str = "The result"  # as a reader sees it, such as "AUROC for effusion"
    unit: str = ""  # such as mm
    counted: str = "patient"  # what `n_patients` counts: cases, where their patients are not known
    allowance: Allowance | None = None  # the terms of `unseen_loss`
    error_rate: float | None = None  # where an error budget allows less than the confidence level does

    @property
    def lowest_gain(self) -> float:
        """The lower confidence limit of the gain, at the error rate of the budget if there is one."""
        assert self.row.gain_interval
        if self.error_rate is None:
            return self.row.gain_interval[0]
        if self.error_rate == 0 or self.spread is None:
            return -math.inf
        interval = self.spread.interval(1 - 2 * self.error_rate, "difference")
        return min(self.criterion.sign * limit for limit in interval) if interval else -math.inf

    @property
    def worst_case(self) -> float:
        """The lowest gain in the interval, moved down for rare failures. The two uncertainties add in squares."""
        gain, lowest_gain = self.row.gain, self.lowest_gain
        if not self.unseen_loss:
            return lowest_gain
        return gain - math.hypot(gain - lowest_gain, self.unseen_loss)

    @property
    def is_estimated_beyond_margin(self) -> bool:
        return self.row.gain < -self.criterion.margin

    @property
    def rules_out_the_expected_gain(self) -> bool:
        return self.row.gain_interval is not None and self.row.gain_interval[1] < self.criterion.expected_gain
