"""The words of the uncertainty gate's verdicts, where they depend on the task.

A remedy quotes only keys that the config takes for that task.
"""

from collections.abc import Mapping

from medassay.analyses.uncertainty.quantities import quantity_of

_NO_METHOD = "POINT_PREDICTION_NO_UNCERTAINTY"
_WAIVE_OR_NARROW = (
    "If another tool has measured this model's uncertainty, say how in "
    "`waivers: {POINT_PREDICTION_NO_UNCERTAINTY: REASON}`. Or narrow the claim, as in `design: {claim: internal}`."
)

# By task family and verdict code, the fields of the verdict that replace those written for a classifier.
_WORDS: Mapping[str, Mapping[str, Mapping[str, str]]] = {
    "classification": {},
    "segmentation": {
        _NO_METHOD: {
            "remedy": "Save the masks of each ensemble member in a folder, and add "
            '`uncertainty: {ensemble: {members: "members/{model}_*"}, failure_dice: 0.7}` with the lowest Dice that '
            "you accept. For dropout passes, add "
            '`uncertainty: {mc_dropout: {passes: "passes/{model}_*"}, failure_dice: 0.7}`. Or add '
            "`uncertainty: {conformal: {coverage: 0.9}}` for an interval around each volume. That needs a `cases` "
            "table with a validation split, and the model's masks of at least 9 of its patients."
        },
        "CONFORMAL_NO_COVERAGE_VALIDATION": {
            "finding": "The coverage of the conformal intervals for volume was not measured on enough patients other "
            "than those used to calibrate them.",
            "remedy": "Calibrate on one data set, and measure coverage on another, in which at least five patients "
            "have the structure.",
        },
        "COVERAGE_BELOW_TARGET": {
            "finding": "The conformal intervals contain the reference volume significantly less often than their "
            "target.",
            "why": "Users would trust the measured volumes more than they should.",
            "remedy": "Calibrate on patients similar to those evaluated.",
        },
    },
    "detection": {
        _NO_METHOD: {
            "remedy": "Add `uncertainty: {conformal: {sensitivity: 0.9}}`, with a lesion sensitivity that the model "
            "can reach, to calibrate its score threshold. That needs marks with scores, and a `cases` table with a "
            f"validation split in which, for 0.9, at least 9 patients have a lesion. {_WAIVE_OR_NARROW}"
        },
        "CONFORMAL_NO_COVERAGE_VALIDATION": {
            "finding": "The lesion sensitivity at the calibrated threshold was not measured on enough patients other "
            "than those used to calibrate it.",
            "why": "The threshold reaches its target only if new patients resemble the calibration patients, which "
            "often does not hold.",
            "remedy": "Calibrate on one data set, and measure the sensitivity on another, in which at least five "
            "patients have a lesion.",
        },
        "COVERAGE_BELOW_TARGET": {
            "finding": "The lesion sensitivity at the calibrated threshold is significantly below its target.",
            "why": "The model would miss more lesions than its users expect.",
            "remedy": "Calibrate each class separately, on patients similar to those evaluated, and state a "
            "`sensitivity` that the model can reach in every class.",
        },
    },
}
_OF_QUANTITIES = {
    _NO_METHOD: {
        "remedy": "Add `uncertainty: {conformal: {coverage: 0.9}}` for an interval around each prediction. That needs "
        f"a validation split, with predictions for at least 9 of its patients. {_WAIVE_OR_NARROW}"
    },
    "CONFORMAL_NO_COVERAGE_VALIDATION": {
        "finding": "The coverage of the conformal intervals was not measured on enough patients other than those used "
        "to calibrate them.",
        "remedy": "Calibrate on one data set, and measure coverage on another that has at least five patients.",
    },
    "COVERAGE_BELOW_TARGET": {
        "finding": "The conformal intervals contain the reference value significantly less often than their target.",
        "why": "Users would trust the predicted values more than they should.",
        "remedy": "Calibrate on patients similar to those evaluated.",
    },
}
_OF_OTHER_TASKS = {
    _NO_METHOD: {
        "remedy": "medassay measures uncertainty for classification, regression, segmentation and detection only. "
        f"{_WAIVE_OR_NARROW}"
    }
}


def words_for(family: str, code: str) -> Mapping[str, str]:
    """Returns the fields of a verdict that this task family words differently. Without a family, there are none."""
    if not family:
        return {}
    return _WORDS.get(family, _OF_QUANTITIES if quantity_of(family) else _OF_OTHER_TASKS).get(code, {})
