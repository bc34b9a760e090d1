"""Joins the inputs of `medassay pool`, and refuses those that are not one quantity measured at different sites."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from medassay.analyses.sites.evidence import Evidence, Key, Site
from medassay.analyses.sites.published import ANY_TARGET
from medassay.analyses.sites.scales import PoolingScale
from medassay.analyses.sites.summary import Contribution
from medassay.analyses.sites.values import as_a_partial_mean, is_a_mean, is_single_class
from medassay.errors import Problem, Problems
from medassay.formats.tables import name_key
from medassay.formats.text import refuse_file
from medassay.grouping import grouped
from medassay.phrases import count, listing, quoted
from medassay.stats.metric import Metric

_LEVEL = 0.95
_FEWEST_TELLING_CASES = 5  # fewer could have the same ids and values by chance
_REMEDIES = {
    "task": "Pool only assessments of one task.",
    "classes": "Give every site the same `classes` or `structures`, under the same names, and run it again.",
    "threshold": "Give every site the same number as its `threshold`, and run it again. A rule that each site applies "
    "to its own cases gives each another threshold.",
}


def combine(contributions: Sequence[Contribution]) -> tuple[Evidence, list[str]]:
    """Returns the evidence of all the sites together, and the warnings for the report."""
    problems = Problems()
    from_runs = [each for each in contributions if each.conventions is not None]
    for other in from_runs[1:]:
        problems.add(*_differences(from_runs[0], other))
    problems.add(*_repeats(contributions))
    problems.raise_any()

    run_keys = list(dict.fromkeys(key for each in from_runs for key in each.evidence.keys))
    ordered = [*from_runs, *(_with_targets(each, run_keys) for each in contributions if each.conventions is None)]
    keys = list(dict.fromkeys(key for each in ordered for key in each.evidence.keys))
    metrics: dict[str, Metric] = {}
    names: dict[str, str] = {}
    for each in reversed(ordered):
        metrics |= each.evidence.metrics
        names |= each.evidence.target_names
    level = from_runs[0].evidence.level if from_runs else _LEVEL
    sites = [_at_level(site, each.evidence, level) for each in ordered for site in each.evidence.sites]
    sites = _without_partial_means(sites)
    if len(sites) < 2:
        cause, remedy = "these results are of one site", "Give the results of at least two sites."
        problems.add(Problem(contributions[0].source, "", cause, remedy, code="TOO_FEW_SITES"))
        problems.raise_any()
    return Evidence(keys, metrics, sites, level, target_names=names), list(_warnings(contributions))


def _at_level(site: Site, evidence: Evidence, level: float) -> Site:
    """One plot must not mix intervals of several confidence levels."""
    if evidence.level == level:
        return site
    values = []
    for value in site.values:
        limits: tuple[float | None, float | None] = None, None
        if value.estimate is not None and value.se is not None:
            limits = PoolingScale.of(evidence.metrics[value.metric]).interval(value.estimate, value.se, level)
        values.append(replace(value, ci_low=limits[0], ci_high=limits[1]))
    return replace(site, values=values)


def _differences(first: Contribution, other: Contribution) -> Iterator[Problem]:
    """A key that one side lacks is not compared: an older version, for one, did not record it."""
    assert first.conventions is not None and other.conventions is not None
    ours = {**first.conventions, "headline": " of ".join(reversed(first.evidence.keys[0]))}
    theirs = {**other.conventions, "headline": " of ".join(reversed(other.evidence.keys[0]))}
    differing = [key for key in ours if key in theirs and ours[key] != theirs[key]]
    for root_cause in ("task", "classes"):  # most other differences follow from these
        if root_cause in differing:
            differing = [root_cause]
    for key in differing:
        cause = f"its `{key}` is {_shown(theirs[key])}, but that of {first.source} is {_shown(ours[key])}"
        remedy = _REMEDIES.get(key, f"Agree on one `{key}`, and run the sites that differ again.")
        if key == "headline":
            remedy = "Give every site the same `design.headline_metric` and kind of `scores`, and run it again."
        yield Problem(other.source, "", cause, remedy, code="CONVENTIONS_DIFFER")


def _shown(value: Any) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def _repeats(contributions: Sequence[Contribution]) -> Iterator[Problem]:
    sites = [(site, each) for each in contributions for site in each.evidence.sites]
    remedy = "Give each site's patients once."
    for (site, source), (other, other_source) in combinations(sites, 2):
        if source is other_source:
            continue
        if _are_the_same_cases(site, other):
            cause = f"its results are of the same cases as those of {source.source}"
            yield Problem(other_source.source, "", cause, remedy, code="DUPLICATE_CASES")
        elif name_key(site.name) == name_key(other.name):
            cause = f"the site {other.name!r} is also in {source.source}"
            rename = "If these are two sites, give each a name of its own, as in NAME=PATH."
            yield Problem(other_source.source, "", cause, f"{remedy} {rename}", code="DUPLICATE_SITE")
    for first, second in combinations(contributions, 2):
        shared = sorted(first.cases.keys() & second.cases.keys())
        # Two hospitals may both number their cases from 1. Then the values differ, in all but a few.
        n_alike = sum(first.cases[case] == second.cases[case] for case in shared)
        if n_alike >= _FEWEST_TELLING_CASES and n_alike > 0.9 * len(shared):
            cause = f"{count(n_alike, 'case is', 'cases are')} also in {first.source}, with the same ids and values"
            ids = listing((case for case, _ in shared), most=3)
            yield Problem(second.source, "", cause, remedy, ids, code="DUPLICATE_CASES")


def _are_the_same_cases(site: Site, other: Site) -> bool:
    """Equal ids alone do not show it, since two hospitals may number their cases alike."""
    if site.n_patients is None or site.n_patients != other.n_patients:
        return False
    pairs = [(value, other.value_of(value.key)) for value in site.values if value.estimate is not None]
    if not pairs or any(ours.estimate != theirs.estimate for ours, theirs in pairs):
        return False
    if site.case_list_sha256 and site.case_list_sha256 == other.case_list_sha256:
        return True
    # Renamed cases give the same estimate to every digit. A rounded or a perfect one could be a coincidence.
    return any(ours.se and not ours.is_approximate and ours.se != round(ours.se, 6) for ours, _ in pairs)


def _with_targets(table: Contribution, run_keys: Sequence[Key]) -> Contribution:
    """Names a table's classes as the runs do. Without a `target` column, each row is about their main target."""
    if not run_keys:
        return table
    main_target = run_keys[0][0]
    spellings = {target.casefold(): target for target, _ in run_keys}

    def target_of(target: str, metric: str) -> str:
        if target != ANY_TARGET:
            return spellings.get(target.casefold(), target)
        candidates = [key[0] for key in run_keys if key[1] == metric]
        if not candidates or main_target in candidates:
            return main_target
        if len(candidates) == 1:
            return candidates[0]
        cause = f"it does not say what its {metric} is of, and the runs have one for each of {quoted(candidates)}"
        remedy = f"Name the class or structure in a column `target`, with {main_target!r} on the other rows."
        raise refuse_file(table.source, cause, remedy, code="MISSING_COLUMN")

    sites = [
        replace(site, values=[replace(value, target=target_of(*value.key)) for value in site.values])
        for site in table.evidence.sites
    ]
    keys = [(target_of(*key), key[1]) for key in table.evidence.keys]
    return replace(table, evidence=replace(table.evidence, keys=keys, sites=sites))


def _without_partial_means(sites: Sequence[Site]) -> list[Site]:
    """A site's own run cannot know that its mean over the classes lacks one that other sites have."""

    def measured_classes(site: Site) -> set[str]:
        return {value.target for value in site.values if is_single_class(value.target) and value.estimate is not None}

    everywhere = set().union(*map(measured_classes, sites))
    checked = []
    for site in sites:
        is_partial = bool(measured_classes(site)) and measured_classes(site) != everywhere
        values = [
            as_a_partial_mean(value) if is_partial and is_a_mean(value.key) and value.estimate is not None else value
            for value in site.values
        ]
        checked.append(replace(site, values=values))
    return checked


def _warnings(contributions: Sequence[Contribution]) -> Iterator[str]:
    def names(each: Contribution) -> list[str]:
        return [site.name for site in each.evidence.sites]

    models = dict.fromkeys(each.model for each in contributions if each.model)
    if len(models) > 1:
        yield f"The sites call the model {quoted(models)}. The pooled results hold only if these are one model."
    if any(each.conventions is None for each in contributions):
        yield (
            "A table of estimates does not say how they were made. Check yourself that every site used the same model, "
            "definitions and threshold, and that no two sites share patients."
        )
    cautions = grouped((caution, name) for each in contributions for caution in each.cautions for name in names(each))
    for caution, cautioned in cautions.items():
        yield f"At {listing(cautioned)}, {caution}."
    sites = [site for each in contributions for site in each.evidence.sites]
    if familiar := [site.name for site in sites if site.was_in_development]:
        yield (
            f"The model was developed on patients from {listing(familiar)}, so the averages may be better than a new "
            "site would see."
        )
    by_case_list = grouped((site.case_list_sha256, site.name) for site in sites if site.case_list_sha256)
    alike = [name for group in by_case_list.values() if len(group) > 1 for name in group]
    for first, second in combinations(contributions, 2):
        if not {patient for _, patient in first.cases}.isdisjoint(patient for _, patient in second.cases):
            alike += [*names(first), *names(second)]
    if alike:
        yield (
            f"Some case or patient ids occur at more than one of {listing(dict.fromkeys(alike))}. If they are the same "
            "patients, and not merely numbered alike, those patients are counted twice."
        )
