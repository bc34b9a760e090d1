"""From the rows of `metrics.csv` to each site's value and standard error, or the reason why it has none."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from medassay.analyses.sites.evidence import CALIBRATION, Key, SiteValue
from medassay.analyses.sites.facts import SiteFacts
from medassay.analyses.sites.scales import PoolingScale
from medassay.stats.estimates import Estimate
from medassay.stats.labels import is_a_class
from medassay.stats.metric import Metric

Rows = Mapping[Key, Estimate]  # those of one split and one subgroup

# A mean over the classes whose terms have another name than it has.
_TERMS = {"map": "ap", "balanced_accuracy": "sensitivity"}
_NO_SPREAD = 1e-9


def rows_of(estimates: Sequence[Estimate], split: str, subgroup: str) -> Rows:
    return {(row.target, row.metric): row for row in estimates if (row.cohort, row.subgroup) == (split, subgroup)}


def is_single_class(target: str) -> bool:
    """Neither a summary, nor "this grade or higher"."""
    return is_a_class(target) and not target.startswith(">=")


def keys_to_pool(headline: Key, whole: Rows) -> list[Key]:
    """Returns the headline, each class's where the headline sums up several, and the calibration that has a value."""
    calibration = [
        key
        for key, row in whole.items()
        if row.definition.base_name in CALIBRATION and row.estimate is not None and not row.definition.distance_of
    ]
    return [key for key in dict.fromkeys([headline, *terms_of(headline, whole), *calibration]) if key in whole]


def terms_of(key: Key, whole: Rows) -> list[Key]:
    """Returns the figures of the single classes that this one sums up."""
    target, metric = key
    if is_a_class(target):
        return []
    for name in (metric, _TERMS.get(metric)):
        if terms := [term for term in whole if term[1] == name and is_single_class(term[0])]:
            return terms
    return []


def is_a_mean(key: Key) -> bool:
    """Whether each class weighs the same in it, so that it changes its meaning where a class is absent."""
    return key[0] == "macro" or (key[0] == "all" and key[1] in _TERMS)


def site_values(keys: Sequence[Key], rows: Rows, whole: Rows, facts: SiteFacts, level: float) -> list[SiteValue]:
    """Returns one site's value for each key. `rows` are the site's, and `whole` those of all sites together."""
    values = []
    for key in keys:
        row = rows.get(key)
        if row is None:
            values.append(SiteValue(*key, left_out="it has no case to measure this on"))
            continue
        value = _value_of(row, facts, level)
        if value.estimate is not None and is_a_mean(key):
            terms = [term for term in terms_of(key, whole) if whole[term].estimate is not None]
            if any(term not in rows or rows[term].estimate is None for term in terms):
                value = as_a_partial_mean(value)
        values.append(value)
    return values


def as_a_partial_mean(value: SiteValue) -> SiteValue:
    reason = "its average lacks a class or structure that other sites have, so it is another quantity"
    return replace(value, se=None, stand_in=None, left_out=reason)


def with_error(value: SiteValue, metric: Metric, error: float) -> SiteValue:
    """Returns a value that has an estimate with this standard error, or with the reason why it cannot be pooled."""
    assert value.estimate is not None
    scale = PoolingScale.of(metric)
    if not math.isfinite(scale.forward(value.estimate)):
        reason = f"a value of exactly {value.estimate:.3g} has no place on the {scale.name} scale used for pooling"
    elif not math.isfinite(error):
        reason = value.left_out or "its confidence interval covers the whole range"
    elif error <= _NO_SPREAD * abs(scale.forward(value.estimate)) or error <= _NO_SPREAD**2:
        reason = "its standard error is 0, as when every case gets the same result"
    else:
        return replace(value, se=error, left_out="")
    return replace(value, se=None, left_out=reason)


def _value_of(row: Estimate, facts: SiteFacts, level: float) -> SiteValue:
    metric, scale = row.definition, PoolingScale.of(row.definition)
    value = SiteValue(row.target, row.metric, n_behind=facts.n_behind(row.target, metric))
    if row.estimate is None:
        return replace(value, left_out=_reason(row, "UNDEFINED", "it is undefined there"))
    if math.isinf(row.estimate):
        return replace(value, left_out="its value is infinite")
    value = replace(value, estimate=row.estimate)

    error = math.nan
    if row.ci_low is None or row.ci_high is None:
        value = replace(value, left_out=_reason(row, "NO_INTERVAL", "it has no confidence interval"))
    else:
        error = scale.error_from_interval(row.estimate, row.ci_low, row.ci_high, level)
        if math.isfinite(row.ci_high - row.ci_low):
            value = replace(value, ci_low=row.ci_low, ci_high=row.ci_high)
        # The interval is only a last resort. It is widened to be safe, and a standard error that is too large would
        # hide the differences between sites, and so narrow the range for a new one.
        own_error = row.standard_error
        if row.metric == "auroc":
            own_error = facts.auroc_errors.get(row.target, own_error)
        if own_error is not None:
            error = scale.error_from_own(row.estimate, own_error)
    # Even with few events: to leave out the sites with the fewest would hide that the model predicts too many.
    if row.metric == "oe_ratio" and row.target in facts.log_oe_errors:
        error = facts.log_oe_errors[row.target]

    value = with_error(value, metric, error)
    if value.se is None:
        return replace(value, stand_in=_stand_in(value, scale, facts))
    if value.ci_low is None:
        low, high = scale.interval(row.estimate, value.se, level)
        value = replace(value, ci_low=low, ci_high=high)
    return value


def _reason(row: Estimate, code: str, otherwise: str) -> str:
    reasons = [str(note.fields["reason"]) for note in row.notes if note.code == code and note.fields.get("reason")]
    return reasons[0] if reasons else otherwise


def corrected_logit(share: float, n_patients: int) -> tuple[float, float]:
    """Returns the logit of a share with half a patient added to each side, and its binomial standard error."""
    above, below = share * n_patients + 0.5, (1 - share) * n_patients + 0.5
    return math.log(above / below), math.sqrt(1 / above + 1 / below)


def _stand_in(value: SiteValue, scale: PoolingScale, facts: SiteFacts) -> tuple[float, float] | None:
    """The usual continuity correction: half a patient is added to each side of a share, or half an event to none."""
    assert value.estimate is not None
    if scale.name == "logit" and value.n_behind:
        return corrected_logit(scale.share(value.estimate), value.n_behind)
    expected = facts.expected_events.get(value.target)
    if value.metric == "oe_ratio" and expected:
        observed = value.estimate * expected + 0.5
        return math.log(observed / (expected + 0.5)), math.sqrt(1 / observed)
    return None
