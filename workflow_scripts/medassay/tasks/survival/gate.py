"""What the metrics manifest of a time-to-event model must report."""

from medassay.audits.manifests.task_rules import Check, ManifestRules
from medassay.verdicts import MAJOR, MINOR, Rule

_CORRECTED_FOR_CENSORING = ("uno_c", "auroc")
_CALIBRATION = ("oe_ratio", "calibration_slope", "calibration_intercept", "brier", "scaled_brier")
_CONCORDANCE = r"(?:c (?:ind(?:ex|ices)|statistics?)|concordance(?: ind(?:ex|ices)| statistics?)?)"
_POSSESSIVE = r"(?:['\u2019]?s)?"

MANIFEST_RULES = ManifestRules(
    checks=(
        Check(
            "SURVIVAL_METRIC_MISSING",
            Rule(
                MAJOR,
                "metrics",
                "No measure of discrimination over time, such as a C-index or a time-dependent AUROC, is reported.",
                "Accuracy ignores censoring, and a difference between risk groups does not show how well individual "
                "patients are ranked.",
                "Report Harrell's C and, at a horizon, Uno's C or the time-dependent AUROC.",
            ),
            fails=lambda declared: not declared.reports_any(("c_index", *_CORRECTED_FOR_CENSORING)),
            minor_beside_unlisted_metric=True,
        ),
        Check(
            "HARRELL_C_ONLY",
            Rule(
                MINOR,
                "metrics",
                "Harrell's C is the only measure of discrimination.",
                "It depends on how long patients were followed, so it cannot be compared between studies.",
                "Choose a `horizon`, and report Uno's C or the time-dependent AUROC at it.",
            ),
            fails=lambda declared: "c_index" in declared.metrics and not declared.reports_any(_CORRECTED_FOR_CENSORING),
        ),
        Check(
            "SURVIVAL_CALIBRATION_MISSING",
            Rule(
                MINOR,
                "metrics",
                "Nothing compares the predicted with the observed risks.",
                "A model can rank patients well and still give each of them a risk that is far too high or too low.",
                "Save each patient's probability of the event by the horizon, and report the O/E ratio, the "
                "calibration slope and the Brier score.",
            ),
            fails=lambda declared: not declared.reports_any(_CALIBRATION),
        ),
    ),
    own_metrics=("c_index", "uno_c", "oe_ratio", "scaled_brier"),
    own_synonyms={
        "harrell_c": "c_index",
        "concordance": "c_index",
        "concordance_index": "c_index",
        "time_dependent_auc": "auroc",
        "time_dependent_auroc": "auroc",
        "ipa": "scaled_brier",
    },
    own_phrases={
        "uno_c": rf"(?:uno{_POSSESSIVE}|ipcw) (?:{_CONCORDANCE}|c)",
        "c_index": rf"harrell{_POSSESSIVE} (?:{_CONCORDANCE}|c)|{_CONCORDANCE}",
        "oe_ratio": r"o ?[/:] ?e(?: ratios?)?|observed ?(?:to|over|/|:) ?expected",
        "scaled_brier": r"scaled brier|index of prediction accuracy",
    },
)
CODES = MANIFEST_RULES.codes
