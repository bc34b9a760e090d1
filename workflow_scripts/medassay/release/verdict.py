"""`replace`, `keep` or `inconclusive`, from the intervals and the margins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy.special import ndtri

from medassay.phrases import count
from medassay.release.criteria import Criterion
from medassay.release.differences import Difference
from medassay.stats.intervals import Spread
from medassay.stats.names import subgroup_name, summary_name
from medassay.stats.significance import holm
from medassay.tasks.slices import EVERYONE

REPLACE, KEEP, INCONCLUSIVE, INVALID = "replace", "keep", "inconclusive", "invalid"

_POWER = 0.8
_COUNTED = ("sensitivity", "specificity", "ppv", "npv", "accuracy", "reached", "cpm", "pointing_game")


@dataclass(frozen=True)
class Evidence:
    criterion: Criterion
    row: Difference
    spread: Spread | None  # of the difference, where it has an interval
    n_patients: int
    n_behind: int  # the patients that could have told the two apart, such as the positive ones; 0 for equal predictions

    @property
    def span(self) -> tuple[float, float] | None:
        """The interval, turned so that higher is better."""
        low, high = self.row.ci_low, self.row.ci_high
        if low is None or high is None:
            return None
        return (low, high) if self.criterion.sign > 0 else (-high, -low)


@dataclass(frozen=True)
class Verdict:
    verdict: str
    reason: str
    patients_needed: int | None = None


def judge(evidence: Sequence[Evidence], level: float) -> tuple[Verdict, list[Difference]]:
    """The verdict, and the criteria's rows with their own.

    Every criterion must hold for `replace`, which needs no correction. Any can bring `keep`, so those on subgroups
    must also stand Holm's.
    """
    verdicts = [_alone(own) for own in evidence]
    subgroups = [i for i, own in enumerate(evidence) if own.row.subgroup != EVERYONE and own.span]
    for i, p_value in zip(subgroups, holm([_chance_within_margin(evidence[i]) for i in subgroups]), strict=True):
        if len(subgroups) > 1 and verdicts[i] == KEEP and p_value >= (1 - level) / 2:
            verdicts[i] = INCONCLUSIVE
    rows = [
        replace(own.row, margin=own.criterion.margin, verdict=verdict)
        for own, verdict in zip(evidence, verdicts, strict=True)
    ]
    overall = next(own for own in (INVALID, KEEP, INCONCLUSIVE, REPLACE) if own in verdicts)
    deciding = [own for own, verdict in zip(evidence, verdicts, strict=True) if verdict == overall]
    if overall == INCONCLUSIVE:
        worst = max(deciding, key=lambda own: patients_needed(own, level) or math.inf)
        return Verdict(overall, _reason(worst, overall, level, len(evidence)), patients_needed(worst, level)), rows
    return Verdict(overall, _reason(min(deciding, key=_clearance), overall, level, len(evidence))), rows


def patients_needed(evidence: Evidence, level: float) -> int | None:
    """In all, for an 80% chance of a verdict if the difference is as estimated."""
    span, margin, difference = evidence.span, evidence.criterion.margin, evidence.row.difference
    if span is None or difference is None or (room := abs(evidence.criterion.sign * difference + margin)) < 1e-12:
        return None
    by_three = 3 / evidence.n_behind / room if evidence.n_behind and _unseen_loss(evidence) >= margin else 0
    z = float(ndtri((1 + level) / 2))
    factor = max(by_three, ((span[1] - span[0]) / (2 * z) * (z + float(ndtri(_POWER))) / room) ** 2)
    return max(evidence.n_patients + 1, math.ceil(evidence.n_patients * factor)) if math.isfinite(factor) else None


def _alone(evidence: Evidence) -> str:
    span, margin = evidence.span, evidence.criterion.margin
    if evidence.row.difference is None:
        return INVALID
    if span is None:
        return INCONCLUSIVE
    return (
        REPLACE
        if span[0] > -margin and _unseen_loss(evidence) < margin
        else KEEP
        if span[1] < -margin
        else INCONCLUSIVE
    )


def _unseen_loss(evidence: Evidence) -> float:
    """By the rule of three. It bounds a share of patients, and any figure on which no patient tells the two apart."""
    span, row = evidence.span, evidence.row
    has_no_width = span is not None and max(map(abs, span)) < 1e-12
    if not evidence.n_behind or not (has_no_width or row.metric.partition("@")[0].endswith(_COUNTED)):
        return -math.inf
    return 3 / evidence.n_behind - evidence.criterion.sign * (row.difference or 0)


def _chance_within_margin(evidence: Evidence) -> float:
    assert evidence.spread
    sign = evidence.criterion.sign
    return evidence.spread.chance_beyond(-sign * evidence.criterion.margin, sign)


def _clearance(evidence: Evidence) -> float:
    """In widths of the interval, so that metrics of any scale can be ranked."""
    low, high = evidence.span or (0, 0)
    return (low + evidence.criterion.margin) / max(high - low, 1e-12)


def _reason(evidence: Evidence, verdict: str, level: float, n_criteria: int) -> str:
    row, margin = evidence.row, evidence.criterion.margin
    name = summary_name(row.target, row.metric)
    name += f" for {row.target!r}" * (row.target not in ("all", "macro"))
    name += f" in {subgroup_name(row.subgroup)!r}" * (row.subgroup != EVERYONE) + f" on {row.cohort!r}"
    if row.difference is None:
        return f"The {name} is undefined for {row.candidate} or for {row.baseline}."
    change = f"{name} changes by {row.difference:+.3g} from {row.baseline}"
    if row.ci_low is None or row.ci_high is None:
        why = "too few patients give it no" if math.isfinite(row.difference) else "an infinite value has no"
        return f"The {change}, but {why} interval."
    change += f" ({row.ci_low:+.3g} to {row.ci_high:+.3g}{', lower is better' * (evidence.criterion.sign < 0)})"
    if verdict == REPLACE:
        start = f"All {n_criteria} criteria hold; at the closest, the" if n_criteria > 1 else "The"
        return f"{start} {change}, which rules out a loss of {margin:g}."
    if verdict == KEEP:
        return f"The {change}, a loss of more than the margin of {margin:g}."
    needed = patients_needed(evidence, level)
    remedy = (
        f"; about {count(needed, 'patient')} would be needed, and there are {evidence.n_patients:,}" if needed else ""
    )
    if evidence.span and evidence.span[0] > -margin:
        return f"The {change}, but a loss of {margin:g} could go unseen in so few patients{remedy}."
    return f"The {change}, which neither rules out nor shows a loss of {margin:g}{remedy}."
