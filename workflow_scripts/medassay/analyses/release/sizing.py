"""How many patients a criterion needs.

The size is for a difference that the config assumes, and by default for two equal models. The observed difference would
be a poor guide: in an inconclusive study it lies near the margin, where a small error changes the size many times over.
"""

import math

from medassay.analyses.release.evidence import POWER, Evidence
from medassay.stats.special import ndtri

# The standard error and the allowance are estimates, and too few patients lose more power than too many gain.
RESERVE = 0.1


def patients_needed(evidence: Evidence, level: float) -> int | None:
    """Returns how many patients in all give an 80% chance of meeting the criterion, if the gain is as expected.

    With f times the patients, the standard error s falls with the square root of f, and the allowance a with f. So f
    solves sqrt((z s)² / f + a² / f²) + 0.84 s / sqrt(f) = expected gain + margin, where z is the normal quantile.

    There is no such number where the expected gain would not meet the criterion, or where the data rule that gain out.
    """
    interval, room = evidence.row.gain_interval, evidence.criterion.expected_gain + evidence.criterion.margin
    if interval is None or room <= 0 or evidence.rules_out_the_expected_gain or evidence.error_rate == 0:
        return None
    usual_z = float(ndtri((1 + level) / 2))
    z = -float(ndtri(evidence.error_rate)) if evidence.error_rate else usual_z
    standard_error = (interval[1] - interval[0]) / (2 * usual_z)
    if not math.isfinite(standard_error):
        return None

    # A larger test set tends to hold a worse patient, so an allowance that comes from the worst one falls more slowly.
    decay = 0.5 if evidence.allowance and evidence.allowance.cost_from == "worst_patient" else 1

    def is_enough(n_patients: int) -> bool:
        factor = n_patients / evidence.n_patients
        error = standard_error / math.sqrt(factor)
        return math.hypot(z * error, evidence.unseen_loss / factor**decay) + float(ndtri(POWER)) * error <= room

    too_few, enough = 0, 1
    while not is_enough(enough):
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        too_few, enough = (too_few, middle) if is_enough(middle) else (middle, enough)
    return round(enough * (1 + RESERVE))
