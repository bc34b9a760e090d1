"""Judges a claim to generalise, or to be ready for clinical use, against the results by site."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from medassay.analyses.sites.evidence import Evidence
from medassay.analyses.sites.options import SiteOptions
from medassay.analyses.sites.pooling import FEWEST_SITES, SMALL_SITES, UNCERTAIN_SPREAD, Pooled, pool
from medassay.analyses.sites.scales import PoolingScale
from medassay.analyses.sites.stage import Figures, evidence_in
from medassay.audits.design.claims import design_claim
from medassay.audits.design.options import Design, DesignOptions
from medassay.audits.design.wording import CLAIM_NAMES
from medassay.phrases import count, listing
from medassay.report.tables import number
from medassay.settings import Assessment
from medassay.stats.labels import in_a_sentence, summary_name
from medassay.verdicts import GateResult

_CHANCE = {"auroc": 0.5, "case_auroc": 0.5, "c_index": 0.5, "uno_c": 0.5, "quadratic_weighted_kappa": 0.0, "mcc": 0.0}
_FAILS, _LIMITED = "CLAIM_OUTRUNS_SITES", "SITE_EVIDENCE_LIMITED"

_Finding = tuple[str, str]  # a verdict's code, and its sentence


def with_site_evidence(
    gate: GateResult, settings: Assessment, figures: Mapping[str, Figures], claimed_for: Sequence[str]
) -> GateResult:
    """Returns the design gate with the verdicts on its claim. Without `pool_sites` there are none.

    Args:
        figures: Those of each measured model.
        claimed_for: The models that the claim is about, where that is not all of them.
    """
    design, claims = DesignOptions.of(settings).design, list(gate.claims)
    if not (design.claims_to_generalise or design.claims_clinical_use):
        return gate
    for model, of_model in figures.items():
        evidence = evidence_in(of_model)
        if evidence and (model in claimed_for or not claimed_for):
            for code, finding in _findings(evidence, design, SiteOptions.of(settings).worst_acceptable):
                named = f"Model {model}: {finding}" if len(figures) > 1 else finding
                claims.append(design_claim(code, settings.key("design", "claim"), named))
    return replace(gate, claims=claims)


def _findings(evidence: Evidence, design: Design, stated_limit: float | None) -> Iterator[_Finding]:
    headline = evidence.keys[0]
    metric = evidence.metrics[headline[1]]
    everywhere = pool(headline, metric, evidence.sites, evidence.level)
    # Only a site that the model has not seen tells of the next one.
    unseen = pool(headline, metric, [site for site in evidence.sites if not site.was_in_development], evidence.level)
    claimed = f"The model is claimed to be {CLAIM_NAMES[str(design.claim)]}"
    name = in_a_sentence(summary_name(headline[0], metric))

    if unseen.n_sites < FEWEST_SITES:
        few = (
            f"it has a usable {name} at {count(unseen.n_sites, 'site')} that took no part in its development, and a "
            f"statement about a new site needs at least {FEWEST_SITES}"
        )
        if design.claims_to_generalise:
            yield _FAILS, f"{claimed}, but {few}."
        else:
            yield _LIMITED, f"The claim of clinical use can hold only for the sites that were studied: {few}."

    limit = _CHANCE.get(metric.base_name) if stated_limit is None else stated_limit
    scale = PoolingScale.of(metric)
    if limit is not None and not scale.lowest <= limit <= scale.highest:
        yield _FAILS, f"`worst_acceptable` is {limit:g}, which the {name} cannot be, so the claim cannot be judged."
        return
    if limit is None or (not metric.direction and everywhere.ideal is None):
        yield _LIMITED, f"No worst acceptable {name} was stated, so the results by site were not held against one."
        return
    bar = f"{limit:g}, which is no better than chance" if stated_limit is None else f"the acceptable {limit:g}"
    if unseen.n_sites < FEWEST_SITES:
        yield from _findings_on_each_site(everywhere, limit, f"{claimed}, but the {name}", bar)
    else:
        yield from _findings_on_a_new_site(unseen, limit, f"{claimed}, but the {name}", bar)
        if failing := _sites_shown_to_fail(everywhere, limit):
            yield _FAILS, f"{claimed}, but the {name} at {listing(failing)} is clearly worse than {limit:g}."
    if stated_limit is None:
        yield _LIMITED, f"No worst acceptable {name} was stated, so the results by site were held only against chance."


def _findings_on_each_site(pooled: Pooled, limit: float, opening: str, bar: str) -> Iterator[_Finding]:
    """With few sites the worst one decides, by the unfavourable end of its confidence interval."""
    doubtful, unjudged = [], []
    for site, value in pooled.values.items():
        ends = [end for end in (value.estimate, value.ci_low, value.ci_high) if end is not None]
        if any(pooled.badness(end) >= pooled.badness(limit) for end in ends):
            doubtful.append(site)
        elif value.ci_low is None:
            unjudged.append(site)
    if doubtful:
        yield _FAILS, f"{opening} at {listing(doubtful)} is not shown to be better than {bar}."
    if unjudged or not pooled.values:
        code = _FAILS if len(unjudged) == len(pooled.values) else _LIMITED
        yield code, f"{opening} has no confidence interval at {listing(unjudged) or 'any site'}."


def _findings_on_a_new_site(pooled: Pooled, limit: float, opening: str, bar: str) -> Iterator[_Finding]:
    """The sites that were left out must not be what lets the claim pass, so the fit with their stand-ins counts too."""
    ends = [end for fit in (pooled.average, pooled.with_stand_ins) if fit and fit.new_site for end in fit.new_site]
    worst = max(ends, key=pooled.badness)
    if pooled.badness(worst) >= pooled.badness(limit):
        shown = number(worst, pooled.metric.rounding)
        yield _FAILS, f"{opening} at a new site could be as poor as {shown}. It must be better than {bar}."
        return
    if pooled.left_out:
        yield _LIMITED, f"The range for a new site, on which the claim rests, leaves out {listing(pooled.left_out)}."
    if UNCERTAIN_SPREAD in pooled.notes or SMALL_SITES in pooled.notes:
        yield _LIMITED, "The range for a new site, on which the claim rests, may be too narrow."


def _sites_shown_to_fail(pooled: Pooled, limit: float) -> list[str]:
    """One site that fails outright can lie outside the range of many good ones."""
    failing = []
    for site, value in pooled.values.items():
        if value.estimate is None or value.ci_low is None or value.ci_high is None:
            continue
        holds_ideal = pooled.ideal is not None and value.ci_low <= pooled.ideal <= value.ci_high
        best = min(pooled.badness(value.ci_low), pooled.badness(value.ci_high))
        if best > pooled.badness(limit) and not holds_ideal:
            failing.append(site)
    return failing
