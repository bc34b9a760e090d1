"""The declared tier of validation, compared with the splits' sites and dates."""

from medassay.audits.design.claims import Findings
from medassay.audits.design.options import NEEDED_TIER
from medassay.audits.design.study import NO_SITE, Study
from medassay.audits.design.wording import VALIDATION_NAMES
from medassay.cohort.partitions import is_named_external
from medassay.phrases import count, listing, with_article
from medassay.stats.labels import split_name


def check_headline_split(study: Study, findings: Findings) -> None:
    """Only an apparent validation may lead with its training split."""
    tier = study.design.tier
    if tier and tier != "apparent" and study.claimed_splits[0] == "train":
        _contradict(findings, f"{_described_as(tier)}, but the main result comes from the training set.")


def check_sites(study: Study, findings: Findings) -> None:
    """An external split must share no site with development, and a multisite one must have several."""
    named_external = [split for split in study.claimed_splits if is_named_external(split)]
    for split in named_external or _unnamed_split_to_blame(study):
        if shared := _shared_sites(study, split):
            finding = (
                f"The {split_name(split)} is described as external, but it shares {count(len(shared), 'site')} with "
                f"the data used to develop the model: {listing(shared)}."
            )
            _contradict(findings, finding)

    if study.is_declared_external or named_external:
        if not study.knows_sites:
            _leave_open(findings, "The sites are missing for the training cases, the evaluated cases or both.")
        elif NO_SITE in study.development_sites | study.evaluated_sites:
            _leave_open(findings, "The site is missing for some cases.")

    new_sites = study.new_sites
    if study.design.tier == "multisite_external" and len(new_sites) == 1 and NO_SITE not in new_sites:
        finding = f"{_described_as('multisite_external')}, but there is only one external site: {listing(new_sites)}."
        _contradict(findings, finding)


def _unnamed_split_to_blame(study: Study) -> list[str]:
    """Where no split is named external, any one will do for the tier. If none does, the headline's is blamed."""
    if study.is_declared_external and all(_shared_sites(study, split) for split in study.claimed_splits):
        return study.claimed_splits[:1]
    return []


def _shared_sites(study: Study, split: str) -> list[str]:
    return sorted((study.sites_of(split) & study.development_sites) - {NO_SITE})


def check_dates(study: Study, findings: Findings) -> None:
    """A temporal, silent or prospective validation must start after development ends, and any other is better so."""
    profile = study.cohort.profile
    end = _end_of_development(study)
    starts = {
        split: profile[split]["dates"][0] for split in study.claimed_splits if profile.get(split, {}).get("dates")
    }
    if not end or not starts:
        reason = "The dates are missing for the training cases, the evaluated cases or both."
        if study.is_declared_temporal:
            _leave_open(findings, reason)
        elif study.settings.split_source in (None, "internal"):
            findings.not_checked["TEMPORAL_MIXING"] = reason
    elif study.is_declared_temporal or study.design.tier in NEEDED_TIER.values():
        _check_a_split_is_later(study, findings, starts, end)
    elif study.settings.split_source in (None, "internal"):
        split, start = next(iter(starts.items()))
        if start < end:
            finding = f"The data were not split by date: {_overlap(split, start, end)}"
            findings.add("TEMPORAL_MIXING", "split_seed", finding)


def _end_of_development(study: Study) -> str:
    """Returns the last date of a training or tuning case, as ISO text, which is empty where none has a date."""
    profile, tune_on = study.cohort.profile, study.cohort.tune_on
    splits = list(study.training_splits)
    if tune_on in profile and tune_on not in study.claimed_splits:
        splits.append(tune_on)
    return max((date for split in splits for date in profile[split]["dates"]), default="")


def _check_a_split_is_later(study: Study, findings: Findings, starts: dict[str, str], end: str) -> None:
    if study.is_declared_temporal:
        n_undated = sum(study.cohort.profile[split]["n_undated"] for split in (*study.training_splits, *starts))
        if n_undated:
            _leave_open(findings, f"{count(n_undated, 'case has', 'cases have')} no date.")
    latest = max(starts, key=lambda split: starts[split])
    if starts[latest] < end:
        tier = "temporal" if study.is_declared_temporal else study.design.tier
        assert tier
        _contradict(findings, f"{_described_as(tier)}, but {_overlap(latest, starts[latest], end)}")
    elif starts[latest] == end:
        _leave_open(findings, "The first evaluated case has the same date as the last development case.")


def _overlap(split: str, start: str, end: str) -> str:
    start_month, end_month = start[:7], end[:7]
    return f"the {split_name(split)} starts in {start_month}, before the development data end in {end_month}."


def _described_as(tier: str) -> str:
    return f"The study is described as {with_article(VALIDATION_NAMES[tier])}"


def _contradict(findings: Findings, finding: str) -> None:
    findings.add("TIER_CONTRADICTED", "design.tier", finding)


def _leave_open(findings: Findings, reason: str) -> None:
    findings.not_checked["TIER_CONTRADICTED"] = reason
