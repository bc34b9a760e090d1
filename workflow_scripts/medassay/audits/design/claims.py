"""The design gate's verdicts, and where its checks gather them."""

from dataclasses import dataclass, field

from medassay.settings import Assessment
from medassay.verdicts import MAJOR, MINOR, Claim

RULES = {  # each code's severity, why it matters and what to do
    "DESIGN_UNDECLARED": (
        MINOR,
        "A reader cannot tell what the results are meant to show.",
        "State `intended_use`, `headline_metric` and `tier` under `design`.",
    ),
    "TUNED_ON_TEST": (
        MAJOR,
        "Anything that is chosen on the evaluated cases makes the results on those cases look too good.",
        "Tune on a separate data set, or use a value that was fixed beforehand.",
    ),
    "PREPROCESSING_FIT_ON_TEST": (
        MAJOR,
        "Information from the evaluated cases has reached the model, so the results may look too good.",
        "Fit normalisation and harmonisation on the training set alone, and repeat the predictions.",
    ),
    "CLAIM_OUTRUNS_TIER": (
        MAJOR,
        "This type of validation cannot support the claim.",
        "Make a narrower claim in `design.claim`, or add the validation that the claim needs.",
    ),
    "CLAIM_OUTRUNS_SITES": (
        MAJOR,
        "A result for all patients together does not show that the model works at each site, or at the next one.",
        "Make a narrower claim in `design.claim`, evaluate the model at more sites, or improve it where it is weak.",
    ),
    "SITE_EVIDENCE_LIMITED": (
        MINOR,
        "The results by site support the claim only in part.",
        "State `worst_acceptable`, and add sites, or patients at the small ones.",
    ),
    "TIER_CONTRADICTED": (
        MAJOR,
        "The validation is weaker than it is described to be.",
        "Correct `design.tier`, or the way in which the data are split.",
    ),
    "TEMPORAL_MIXING": (
        MINOR,
        "The model was developed on the scanners and practice of the test period. In clinical use it will only see "
        "later cases.",
        "Also test the model on cases from after the training period.",
    ),
    "SHORTCUT_SUSPECTED": (
        MINOR,
        "Part of the AUROC could come from recognising this characteristic rather than the finding itself.",
        "Check the results within each of its subgroups.",
    ),
    "FEW_EVENTS": (
        MINOR,
        "With so few patients, confidence intervals are wide and calibration is hard to judge.",
        "Add patients. The table of sample sizes in the report estimates how many are needed.",
    ),
    "NO_COMPARATOR": (
        MINOR,
        "Without a comparison, the results do not show that the model adds anything to current practice.",
        "Name a clinical score, human readers or the previous release in `design.comparator`.",
    ),
    "NO_MONITORING_PLAN": (
        MINOR,
        "The performance of a model in clinical use can drift as patients and scanners change.",
        "State `recalibration_trigger`, `withdrawal_trigger` and `subgroup_audit` under `design.monitoring`.",
    ),
    "TOO_FEW_SEEDS": (
        MINOR,
        "So few training runs say little about how much the result depends on the random seed.",
        "Train the model with at least five different seeds.",
    ),
}


def design_claim(code: str, where: str, finding: str) -> Claim:
    """Returns the verdict of that code. `where` is the key or the split that the finding is about."""
    severity, why, remedy = RULES[code]
    return Claim(code, severity, where, finding, why, remedy)


@dataclass
class Findings:
    """The verdicts so far, and the code of each check that lacked its inputs, with the reason."""

    settings: Assessment
    claims: list[Claim] = field(default_factory=list)
    not_checked: dict[str, str] = field(default_factory=dict)

    def add(self, code: str, key: str, finding: str) -> None:
        """Adds a verdict on one of the assessment's keys, such as `design.tier`."""
        self.claims.append(design_claim(code, self.settings.key(key), finding))
