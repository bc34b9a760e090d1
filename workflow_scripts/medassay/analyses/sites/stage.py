"""Gathers one model's evidence by site, once all of its stages have run, and pools it if the config asks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from medassay.analyses.sites.disclosure import fit_to_send
from medassay.analyses.sites.evidence import Evidence, Key, Site, SiteValue
from medassay.analyses.sites.facts import FACTS, SiteFacts
from medassay.analyses.sites.options import SiteOptions
from medassay.analyses.sites.pooling import Pooled, pool_all
from medassay.analyses.sites.values import Rows, keys_to_pool, rows_of, site_values
from medassay.audits.design.options import DesignOptions
from medassay.audits.design.study import NO_SITE, Study
from medassay.cohort.cohort import Cohort
from medassay.cohort.partitions import is_named_external
from medassay.cohort.profile import site_key
from medassay.cohort.timeline import Timeline
from medassay.evaluation.headline import headline_of
from medassay.evaluation.slices import EVERYONE
from medassay.evaluation.task import Measured, Task
from medassay.formats.values import word_key
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import count, listing, quoted
from medassay.settings import Assessment
from medassay.stats.estimates import Estimate
from medassay.stats.metric import Metric

# Keys among a split's figures: the evidence that is pooled here, and the same as it may leave the hospital.
BY_SITE, TO_SEND = "sites", "sites_to_send"
POOLED_SUFFIX = "_pooled"

Figures = Mapping[str, Mapping[str, Any]]


def evidence_in(figures: Figures, key: str = BY_SITE) -> Evidence | None:
    found = [of_split[key] for of_split in figures.values() if key in of_split]
    return Evidence.from_json(found[0]) if found else None


def gather_sites(
    task: Task, cohort: Cohort, settings: Assessment, level: float, estimates: Sequence[Estimate], figures: Figures
) -> tuple[Measured, list[Pooled]]:
    """Returns the pooled rows of `metrics.csv` with the figures and warnings, and the rows of `sites.csv`."""
    split = next(split for split, of_split in figures.items() if FACTS in of_split)
    noted, options = figures[split][FACTS], SiteOptions.of(settings)
    all_facts = [SiteFacts(**facts) for facts in noted["sites"]]
    whole = rows_of(estimates, split, EVERYONE)
    keys = keys_to_pool(headline_of(task, cohort, settings, estimates), whole)
    if not keys:
        return Measured([]), []
    metrics = {key[1]: whole[key].definition for key in keys}

    factor = options.factor_in(settings)
    study = Study(cohort, settings, DesignOptions.of(settings).design)
    rows_by_subgroup = grouped((row.subgroup, row) for row in estimates if row.metric in metrics)
    sites, to_send, unsited, facts_by_site = [], [], [], {}
    for number, facts in enumerate(all_facts, 1):
        name = facts.subgroup.partition("=")[2] if factor else options.site_name or ""
        rows = rows_of(rows_by_subgroup.get(facts.subgroup, []), split, facts.subgroup)
        site = Site(name, site_values(keys, rows, whole, facts, level), facts.n_patients)
        if factor and not site_key(name):
            unsited.append((site, facts))
            continue
        if factor:
            site = replace(site, was_in_development=site_key(name) in study.development_sites)
            if cohort.factors[factor].is_identifying:
                site = replace(site, name=f"Site {number}")
        else:
            site = replace(site, was_in_development=_is_from_development(study, split))
        sites.append(site)
        facts_by_site[site.name] = facts
        to_send.append(fit_to_send(site, metrics, facts, options.smallest_count, level))

    if factor:
        waiting = _sites_without_labels(cohort, factor, all_facts, keys)
        sites, to_send = [*sites, *waiting], [*to_send, *waiting]

    names = {target: cohort.name_of(target) for target, _ in keys}
    evidence = Evidence(keys, metrics, sites, level, split, names)
    found = {TO_SEND: replace(evidence, sites=to_send).to_json()}
    if not factor:
        return Measured([], {split: found}), []
    evidence = replace(evidence, without_site=[site for site, _ in unsited])
    pooled = pool_all(evidence)
    warnings = _warnings(evidence, sum(facts.n_cases for _, facts in unsited), noted["n_at_several_sites"])
    pooled = [replace(result, notes=[*result.notes, *warnings]) for result in pooled]
    rows_of_metrics = [_row_of(result, whole, facts_by_site) for result in pooled]
    return Measured(rows_of_metrics, {split: {**found, BY_SITE: evidence.to_json()}}, warnings), pooled


def _sites_without_labels(
    cohort: Cohort, factor: str, measured: Sequence[SiteFacts], keys: Sequence[Key]
) -> list[Site]:
    """Under `monitoring`, a site whose cases all wait for their labels is in the timeline, and not in the cohort."""
    if not cohort.timeline:
        return []
    of_all_cases = Timeline.from_json(cohort.timeline).factors[factor]
    known = {word_key(facts.subgroup.partition("=")[2]) for facts in measured}
    names = [name for name in of_all_cases.levels if word_key(name) not in known and site_key(name)]
    if of_all_cases.is_identifying:
        names = [f"Site {number}" for number, _ in enumerate(names, len(measured) + 1)]
    values = [SiteValue(*key, left_out="none of its cases has a label yet") for key in keys]
    return [Site(name, values) for name in names]


def _is_from_development(study: Study, split: str) -> bool:
    """Whether a whole evaluated set is of a site that the model was developed at, as a held-out part of its data is."""
    if study.knows_sites:
        return bool((study.sites_of(split) & study.development_sites) - {NO_SITE})
    return bool(study.training_splits) and not (study.is_declared_external or is_named_external(split))


def _warnings(evidence: Evidence, n_without_site: int, n_at_several: int) -> list[Note]:
    warnings = []
    if n_without_site:
        template = "The average over the sites leaves out {cases} with no known site."
        warnings.append(Note("CASES_WITHOUT_SITE", template, cases=count(n_without_site, "case")))
    if n_at_several:
        template = (
            "{patients} seen at more than one site. Each case counts at its own site, so the sites are not fully "
            "independent, and the pooled intervals may be too narrow."
        )
        patients = count(n_at_several, "patient was", "patients were")
        warnings.append(Note("PATIENTS_AT_SEVERAL_SITES", template, patients=patients))
    for names in grouped((site_key(site.name), site.name) for site in evidence.sites).values():
        if len(names) > 1:
            template = "{names} were pooled as different sites. If they are one site, spell it in one way."
            warnings.append(Note("SITES_SPELLED_ALIKE", template, names=quoted(names)))
    if familiar := [site.name for site in evidence.sites if site.was_in_development]:
        template = (
            "The model was developed on patients from {sites}, so the average over the sites may be better than a new "
            "site would see."
        )
        warnings.append(Note("DEVELOPMENT_SITES_POOLED", template, sites=listing(familiar)))
    return warnings


def pooled_metric(metric: Metric) -> Metric:
    """Returns the record of a metric's average over the sites. `oe_ratio@5` gives `oe_ratio_pooled@5`."""
    name, at, level = metric.name.partition("@")
    description = "The random-effects average of the sites' values. Its interval is over sites, not over patients."
    pooled = metric.like(
        f"{name}{POOLED_SUFFIX}{at}{level}", f"{metric.label}, average over the sites", description, is_compared=False
    )
    # No paired resamples exist for it, so it has no direction by which a release could be judged.
    return replace(pooled, variant_of="", level="", better=None, ideal=None, citation="")


def _row_of(pooled: Pooled, whole: Rows, facts_by_site: Mapping[str, SiteFacts]) -> Estimate:
    average, counted = pooled.average, [facts_by_site[name] for name in pooled.weights]
    low, high = average.interval if average else (None, None)
    return replace(
        whole[pooled.target, pooled.metric.name],
        definition=pooled_metric(pooled.metric),
        estimate=average.estimate if average else None,
        ci_low=low,
        ci_high=high,
        n_patients=sum(facts.n_patients for facts in counted),
        n_cases=sum(facts.n_cases for facts in counted),
        n_events=None,
        notes=tuple(pooled.notes),
        interval_method="",
    )
