"""The validation design: did the evaluated patients help to fix anything that is then measured on them?"""

from medassay.gates.verdicts import MAJOR, Claim, GateResult
from medassay.io.cohort import Cohort
from medassay.phrases import count
from medassay.settings import Assessment

CODES = ("TUNED_ON_TEST",)

_DEVELOPMENT = ("train", "val", "calibration")
_NOT_CHECKED = {
    "PREPROCESSING_FIT_ON_TEST": "Saved predictions do not show how the images were prepared.",
    "CLAIM_OUTRUNS_TIER": "The study's claim and its level of validation were not examined.",
    "SHORTCUT_SUSPECTED": "Factors were not tested as shortcuts.",
}


def audit_design(cohort: Cohort, settings: Assessment) -> GateResult:
    headline, claims = cohort.evaluate_on[0], []
    tuning = set(cohort.splits[cohort.tune_on]) if cohort.tune_on else set()
    # Figures on a development split are no claim, unless they are the headline; their rows carry a note.
    claimed = [split for split in cohort.evaluate_on if split == headline or split not in _DEVELOPMENT]
    for split, shared in ((split, own) for split in claimed if (own := tuning.intersection(cohort.splits[split]))):
        claims.append(
            Claim(
                "TUNED_ON_TEST",
                MAJOR,
                settings.key("tune_on"),
                f"The threshold is tuned on {count(len(shared), 'case')} that {split!r} is then evaluated on.",
                "A threshold fitted to the evaluated cases flatters sensitivity and specificity.",
                "Tune on another split, or give the threshold as a number that was fixed beforehand.",
            )
        )
    basis = "Checked that no threshold is tuned on the evaluated cases, and nothing else of the design."
    return GateResult("design", claims, basis, dict(_NOT_CHECKED))
