"""The verdicts of monitoring: each code's severity, why it matters and what to do."""

from medassay.verdicts import MAJOR, MINOR

# The values of `verdict`.
DRIFT, NEEDS_REVIEW, NOT_ASSESSED, NO_SIGNAL = "drift", "needs_review", "not_assessed", "no_signal"

PERFORMANCE_DRIFT = "PERFORMANCE_DRIFT"
SIGNAL_WITHDRAWN = "SIGNAL_WITHDRAWN"
LOGBOOK_DAMAGED = "LOGBOOK_DAMAGED"
HEADLINE_WORSE = "HEADLINE_WORSE"
DRIFT_NOT_ASSESSED = "DRIFT_NOT_ASSESSED"

RULES = {
    PERFORMANCE_DRIFT: (
        MAJOR,
        "Decisions that rely on the model may be wrong more often than expected.",
        "Review the cases from that date on, and look for a change of scanner, protocol, patients or labelling. Then "
        "follow your plan for recalibrating or withdrawing the model. Record the review under "
        "`monitoring.reviewed`.",
    ),
    SIGNAL_WITHDRAWN: (
        MAJOR,
        "Late labels can rightly undo a signal, but so can a change that merely hides it.",
        "Find out why it has gone. Then give the day of your review and what you found under `monitoring.reviewed`.",
    ),
    LOGBOOK_DAMAGED: (
        MAJOR,
        "An earlier limit or signal may have been lost.",
        "Restore the file from a backup. If there is none, say what is known of its content in a waiver of this code.",
    ),
    DRIFT_NOT_ASSESSED: (
        MINOR,
        "Only labels can show whether the model is still right. Its scores can look as before while it fails.",
        "Label the newest cases, or a random sample of them. For a sample, lower `monitoring.min_labelled`.",
    ),
    "SIGNAL_REVIEWED": (
        MINOR,
        "The results of that time may still be affected. The finding is the study team's, and was not checked.",
        "Nothing more. The signal stays on record.",
    ),
    HEADLINE_WORSE: (
        MINOR,
        "The charts do not see every kind of decline, such as a model that ranks cases worse while its average risk "
        "stays right.",
        "Review the errors of that time, and check whether the patients have changed.",
    ),
    "BASELINE_MISCALIBRATED": (
        MINOR,
        "The charts compare outcomes with the model's own probabilities, so they will signal even if nothing changes.",
        "Recalibrate the model on the baseline, and monitor the recalibrated probabilities.",
    ),
    "BASELINE_CHANGED": (
        MINOR,
        "The tables show today's baseline, but the charts keep the one that was fixed.",
        "If the change is a correction, set a new `monitoring.revision` to fix the limits again. If the model itself "
        "changed, give it a new name.",
    ),
    "LIMITS_CHANGED": (
        MINOR,
        "A baseline or a limit that is chosen after results were seen can hide a signal.",
        "State the reason for the change wherever these results are reported.",
    ),
    "LABELS_MISSING": (
        MINOR,
        "A change in those periods could go unseen, and the charts will be redrawn when their labels arrive.",
        "Label those cases, or a random sample of them.",
    ),
    "SELECTIVE_LABELS": (
        MINOR,
        "If the cases to be labelled are chosen by their score or their outcome, the results do not hold for all "
        "cases. Positive labels that arrive sooner than negative ones can cause a false signal.",
        "Label every case, or a random sample that does not depend on the model's output.",
    ),
    "CASE_MIX_SHIFT": (
        MINOR,
        "The patients or the images may have changed. This alone does not show that the model is worse.",
        "Find the cause, and label a sample of those cases soon.",
    ),
}
CODES = tuple(RULES)
