"""`replace`, `keep` or `inconclusive`, from the intervals and the margins."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from medassay.analyses.release import reasons
from medassay.analyses.release.differences import Difference
from medassay.analyses.release.evidence import Evidence
from medassay.analyses.release.sizing import patients_needed
from medassay.notes import Note
from medassay.stats.significance import holm

REPLACE, KEEP, INCONCLUSIVE, INVALID = "replace", "keep", "inconclusive", "invalid"


@dataclass(frozen=True)
class Verdict:
    verdict: str
    reason: Note
    patients_needed: int | None = None


def judge(evidence: Sequence[Evidence], level: float) -> tuple[Verdict, list[Difference]]:
    """Returns the verdict, and each criterion's row with its margin and its own verdict.

    Args:
        evidence: One for each criterion.
        level: The confidence level of the intervals.
    """
    verdicts = _corrected_verdicts(evidence, level)
    rows = [
        replace(item.row, margin=item.criterion.margin, verdict=verdict)
        for item, verdict in zip(evidence, verdicts, strict=True)
    ]
    overall = next(verdict for verdict in (INVALID, KEEP, INCONCLUSIVE, REPLACE) if verdict in verdicts)
    deciding = [item for item, verdict in zip(evidence, verdicts, strict=True) if verdict == overall]
    met = [item for item, verdict in zip(evidence, verdicts, strict=True) if verdict == REPLACE]
    if overall == INCONCLUSIVE:
        # A subgroup is only part of the test set, so criteria are ranked by how many times over it must grow.
        worst = max(deciding, key=lambda item: (patients_needed(item, level) or math.inf) / max(item.n_patients, 1))
        needed = patients_needed(worst, level)
        reason = reasons.why_inconclusive(worst, deciding, met, level, needed)
        return Verdict(overall, reason, needed if needed and needed > worst.n_patients else None), rows
    worst = min(deciding, key=_clearance)
    if overall == INVALID:
        reason = reasons.why_invalid(worst)
    elif overall == KEEP:
        reason = reasons.why_keep(worst, met, level, len(evidence))
    else:
        reason = reasons.why_replace(worst, met, level)
    return Verdict(overall, reason), rows


def _corrected_verdicts(evidence: Sequence[Evidence], level: float) -> list[str]:
    """Returns each criterion's verdict.

    Every criterion must hold for `replace`, which therefore needs no correction. Any one can bring `keep`, so that
    must stand Holm's correction over all of them.
    """
    verdicts = [_uncorrected_verdict(item) for item in evidence]
    tested = [position for position, item in enumerate(evidence) if item.row.gain_interval]
    if len(tested) > 1:
        corrected = holm([_chance_within_margin(evidence[position]) for position in tested])
        for position, p_value in zip(tested, corrected, strict=True):
            if verdicts[position] == KEEP and p_value >= (1 - level) / 2:
                verdicts[position] = INCONCLUSIVE
    return verdicts


def _uncorrected_verdict(evidence: Evidence) -> str:
    if evidence.row.difference is None:
        return INVALID
    if evidence.row.gain_interval is None:
        return INCONCLUSIVE
    if evidence.worst_case > -evidence.criterion.margin:
        return REPLACE
    return KEEP if evidence.row.gain_interval[1] < -evidence.criterion.margin else INCONCLUSIVE


def _chance_within_margin(evidence: Evidence) -> float:
    """Returns a p-value with no floor of one resample, which would put `keep` out of reach of many criteria."""
    assert evidence.spread
    sign = evidence.criterion.sign
    return evidence.spread.chance_beyond(-sign * evidence.criterion.margin, sign, count_estimate=False)


def _clearance(evidence: Evidence) -> float:
    """Returns how far the interval clears the margin, in its own widths, so that any two metrics can be ranked."""
    low, high = evidence.row.gain_interval or (0, 0)
    return (low + evidence.criterion.margin) / max(high - low, 1e-12)
