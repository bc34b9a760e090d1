"""The error budget: the chance of any false `replace`, shared out among all the comparisons on one test set.

Each comparison is tested at its own error rate, and these rates add up to no more than the budget. By Bonferroni's
inequality, that bounds the chance of any false `replace`, however alike the candidates are.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from medassay.analyses.release.evidence import Evidence
from medassay.analyses.release.options import Release
from medassay.settings import Assessment, Bootstrap, refuse_setting

_FEWEST_RESAMPLES_IN_A_TAIL = 10
_ROUNDING = 1e-9


def usual_rate(level: float) -> float:
    """Returns the one-sided error rate of a verdict that has no budget."""
    return round((1 - level) / 2, 12)


def share_of(release: Release, level: float) -> float:
    """Returns the error rate for a new comparison. A budget never makes a test more lenient."""
    assert release.error_budget
    return min(round(release.error_budget / release.planned_candidates, 12), usual_rate(level))


def check_resamples(release: Release, bootstrap: Bootstrap, settings: Assessment) -> None:
    """Refuses a share that is too small for the resamples to find the limit of its interval."""
    share = share_of(release, bootstrap.level)
    n_needed = math.ceil(_FEWEST_RESAMPLES_IN_A_TAIL / max(share, 1e-12) - _ROUNDING)
    if share < usual_rate(bootstrap.level) and bootstrap.resamples < n_needed:
        cause = (
            f"each of {release.planned_candidates:,} candidates gets an error rate of {percent(share)}, and "
            f"{bootstrap.resamples:,} bootstrap resamples are too few to estimate so small a tail"
        )
        remedy = f"Set `bootstrap: {{resamples: {n_needed}}}` or more, or lower `planned_candidates`."
        raise refuse_setting(settings, "release.error_budget", cause, remedy)


def percent(rate: float) -> str:
    return f"{100 * rate:.3g}%"


@dataclass(frozen=True)
class Grant:
    """The error rate at which one comparison is tested. It is 0 where the budget does not cover the comparison."""

    comparison_sha256: str
    error_rate: float


class Account:
    """What has been spent on one test set.

    Args:
        spent: The error rate of each earlier comparison, by its hash, oldest first.
        identify: Gives the hash of the comparison of a baseline and a candidate, from their names.
        n_unknown: The damaged lines of the ledger. Each may have been a comparison, so it takes a share.
    """

    def __init__(
        self,
        release: Release,
        level: float,
        spent: Mapping[str, float],
        identify: Callable[[str, str], str],
        n_unknown: int = 0,
    ) -> None:
        assert release.error_budget
        self._budget, self._share = release.error_budget, share_of(release, level)
        self._spent, self._identify, self._n_unknown = dict(spent), identify, n_unknown

    def offer(self, baseline: str, candidate: str) -> Grant:
        """Returns the rate that this comparison had before, or else a new share, as far as the budget reaches."""
        comparison = self._identify(baseline, candidate)
        if comparison in self._spent:
            # Comparisons from before the budget was set may have overdrawn it. The oldest are covered first.
            n_up_to_it = list(self._spent).index(comparison) + 1
            rate, total = self._spent[comparison], sum(list(self._spent.values())[:n_up_to_it])
        else:
            rate, total = self._share, self.total + self._share
        return Grant(comparison, rate if total <= self._budget + _ROUNDING else 0.0)

    def spend(self, grant: Grant) -> None:
        if grant.error_rate:
            self._spent[grant.comparison_sha256] = grant.error_rate

    @property
    def total(self) -> float:
        return sum(self._spent.values()) + self._n_unknown * self._share

    def to_json(self) -> dict[str, Any]:
        return {
            "budget": self._budget,
            "share": self._share,
            "spent": round(self.total, 12),
            "n_comparisons": len(self._spent) + self._n_unknown,
        }


def at_error_rate(evidence: Evidence, error_rate: float, level: float) -> Evidence:
    """Returns the evidence as a budget has it judged. The interval that is reported stays as it is."""
    if error_rate >= usual_rate(level):
        return evidence
    evidence = replace(evidence, error_rate=error_rate)
    if not (error_rate and evidence.allowance):
        return evidence
    # n patients without a failure rule out a rate of -ln(error rate) / n. The rule of three is the case of 5%.
    multiplier = max(evidence.allowance.multiplier, -math.log(error_rate))
    allowance = replace(evidence.allowance, multiplier=multiplier)
    return replace(evidence, allowance=allowance, unseen_loss=allowance.loss)
