"""The validation design as it is declared, compared with the splits' sites and dates.

The checks that need the models' results are in `analyses/design_evidence`.
"""

from collections.abc import Mapping
from typing import Any

from medassay.audits.design.claims import RULES, Findings, design_claim
from medassay.audits.design.options import EVERY_CASE, NEEDED_TIER, TIERS, TUNING, DesignOptions, Monitoring
from medassay.audits.design.study import DEVELOPMENT, NO_SITE, Study
from medassay.audits.design.tier import check_dates, check_headline_split, check_sites
from medassay.audits.design.wording import CLAIM_NAMES, VALIDATION_NAMES
from medassay.audits.manifests.fields import fold
from medassay.cohort.cohort import Cohort, split_names
from medassay.options.types import as_list
from medassay.phrases import count, series
from medassay.settings import Assessment
from medassay.stats.labels import split_name
from medassay.verdicts import Claim, GateResult

__all__ = ["CODES", "DEVELOPMENT", "audit_design", "claims_deployment", "listed", "outruns_tier"]

CODES = tuple(RULES)

_ESSENTIAL_KEYS = {
    "intended_use": "the intended use of the model",
    "headline_metric": "the primary metric",
    "tier": "the tier of the validation, such as internal or external",
}
_MONITORING_KEYS = {
    "recalibration_trigger": "when the model will be recalibrated",
    "withdrawal_trigger": "when it will be withdrawn",
    "subgroup_audit": "how subgroups will be monitored",
}
_NO_PLAN = ("", "none", "false", "no")


def audit_design(cohort: Cohort, settings: Assessment) -> GateResult:
    """Runs every check of the design that needs no model's results."""
    study, findings = Study(cohort, settings, DesignOptions.of(settings).design), Findings(settings)
    _check_declarations(study, findings)
    _check_tuning(study, findings)
    _check_preprocessing(study, findings)
    check_headline_split(study, findings)
    check_sites(study, findings)
    check_dates(study, findings)
    _check_claim(study, findings)
    return GateResult("design", findings.claims, _basis(cohort), findings.not_checked)


def claims_deployment(settings: Assessment) -> bool:
    """Whether the design claims clinical use."""
    return DesignOptions.of(settings).design.claims_clinical_use


def outruns_tier(claim: str, settings: Assessment, where: str) -> list[Claim]:
    """Returns CLAIM_OUTRUNS_TIER where the design's tier is too weak for a claim.

    Args:
        claim: A value of `design.claim`, which a manifest may also make.
        where: The key or the file that makes the claim.
    """
    tier = DesignOptions.of(settings).design.tier
    if claim not in NEEDED_TIER or TIERS.index(tier or TIERS[0]) >= TIERS.index(NEEDED_TIER[claim]):
        return []
    actual = f"this study used {VALIDATION_NAMES[tier]}" if tier else "the type of validation is not stated"
    finding = (
        f"The model is claimed to be {CLAIM_NAMES[claim]}, which needs at least a "
        f"{VALIDATION_NAMES[NEEDED_TIER[claim]]}, but {actual}."
    )
    return [design_claim("CLAIM_OUTRUNS_TIER", where, finding)]


def listed(design: Mapping[str, Any], key: str) -> list[str]:
    """Returns the words that the stated design gives for a key, as the gate spells them."""
    return [fold(word) for word in as_list(design.get(key))]


def _basis(cohort: Cohort) -> str:
    known = [fact for fact in ("sites", "dates") if any(any(split[fact]) for split in cohort.profile.values())]
    if not known:
        return "The declared study design was compared with the data sets."
    return f"The declared study design was compared with the data sets and their {' and '.join(known)}."


def _check_declarations(study: Study, findings: Findings) -> None:
    design = study.design
    if absent := [words for key, words in _ESSENTIAL_KEYS.items() if getattr(design, key) is None]:
        findings.add("DESIGN_UNDECLARED", "design", f"The study team did not state {series(absent, 'or')}.")
    has_a_comparison = study.settings.compares or "readers" in study.settings.options
    if fold(design.comparator or "none") == "none" and not has_a_comparison:
        finding = "The study team did not name a comparator, such as human readers or an earlier model."
        findings.add("NO_COMPARATOR", "design.comparator", finding)
    if design.claims_clinical_use:
        plan = (design.monitoring or Monitoring()).model_dump()
        if lacking := [_MONITORING_KEYS[key] for key, text in plan.items() if fold(text or "") in _NO_PLAN]:
            finding = f"The model is intended for clinical use, but no plan states {series(lacking, 'or')}."
            findings.add("NO_MONITORING_PLAN", "design.monitoring", finding)


def _check_tuning(study: Study, findings: Findings) -> None:
    cohort = study.cohort
    tuning_cases = set(cohort.splits[cohort.tune_on]) if cohort.tune_on else set()
    for split in study.claimed_splits:
        if shared := tuning_cases.intersection(cohort.splits[split]):
            finding = (
                f"The decision threshold was chosen using {count(len(shared), 'case')} of the {split_name(split)}, on "
                "which the model was then evaluated."
            )
            findings.add("TUNED_ON_TEST", "tune_on", finding)
    if study.design.test_set_used_for is None:
        reason = (
            "The study team did not state whether the test set was used during development, so only the thresholds "
            "chosen in this run were checked."
        )
        findings.not_checked["TUNED_ON_TEST"] = reason
    elif uses := [use for use in study.design.uses_of_test_set if TUNING.search(use)]:
        choices = series([use.replace("_", " ") for use in uses])
        finding = f"The test set was used to make choices about the model ({choices}), and not only to evaluate it."
        findings.add("TUNED_ON_TEST", "design.test_set_used_for", finding)


def _check_preprocessing(study: Study, findings: Findings) -> None:
    fitted_on, names = study.design.preprocessing_splits, split_names(study.settings)

    def holds_evaluated_cases(split: str) -> bool:
        return split in EVERY_CASE or names.name(split) in study.claimed_splits or "test" in split.split("_")

    if not fitted_on:
        reason = "The study team did not state which data the preprocessing was fitted on."
        findings.not_checked["PREPROCESSING_FIT_ON_TEST"] = reason
    elif leaking := [split for split in fitted_on if holds_evaluated_cases(split)]:
        data = ["all the data" if split in EVERY_CASE else f"the {split_name(split)}" for split in leaking]
        finding = f"Preprocessing was fitted on {series(data)}, including cases on which the model was evaluated."
        findings.add("PREPROCESSING_FIT_ON_TEST", "design.preprocessing_fit_on", finding)


def _check_claim(study: Study, findings: Findings) -> None:
    design, settings = study.design, study.settings
    if design.claim is None:
        findings.not_checked["CLAIM_OUTRUNS_TIER"] = "The study team did not state what is claimed for the model."
    elif not design.claims_to_generalise:
        findings.claims += outruns_tier(design.claim, settings, settings.key("design", "claim"))
    elif study.is_declared_external and not study.knows_sites:
        reason = "The validation is declared to be external, but the data do not give the sites needed to confirm it."
        findings.not_checked["CLAIM_OUTRUNS_TIER"] = reason
    elif not study.knows_sites or not study.new_sites - {NO_SITE}:
        finding = "The model is claimed to generalise, but no evaluated case is known to come from an external site."
        findings.add("CLAIM_OUTRUNS_TIER", "design.claim", finding)
