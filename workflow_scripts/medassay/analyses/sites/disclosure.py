"""Takes out of a site's values whatever would give away a small count of patients.

No count is sent but the site's patients in all. Yet an estimate and its standard error can be solved for the counts
behind them, so a value is withheld or blurred wherever one of those counts is small.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from medassay.analyses.sites.evidence import CALIBRATION, Site, SiteValue
from medassay.analyses.sites.facts import SiteFacts
from medassay.analyses.sites.scales import PoolingScale
from medassay.analyses.sites.values import corrected_logit, is_a_mean, is_single_class
from medassay.stats.metric import Metric

_NO_VALUE = "it has no value there"


def fit_to_send(site: Site, metrics: Mapping[str, Metric], facts: SiteFacts, limit: int, level: float) -> Site:
    """Returns the site as it may leave the hospital. Counts from 0 to `limit` - 1 are small."""
    if facts.n_patients < limit:
        values = [_withheld(value, f"the site has fewer than {limit} patients") for value in site.values]
        return Site(site.name, values, was_in_development=site.was_in_development)

    reason = f"it could give away a count of fewer than {limit} patients, such as those with the finding"
    hidden = _hidden_classes(facts, limit)
    values = []
    for value in site.values:
        metric = metrics[value.metric]
        # With the other classes' values, a mean would give back the one that is withheld.
        is_hidden = value.target in hidden or (is_a_mean(value.key) and bool(hidden))
        if is_hidden or _has_a_small_side(value, metric, facts, limit):
            values.append(_withheld(value, reason))
        elif value.estimate is None:
            values.append(SiteValue(*value.key, left_out=_NO_VALUE))  # the task's own reason may quote a count
        elif value.ci_low is None:  # too few patients or lesions for an interval
            values.append(_withheld(value, reason))
        elif _is_made_of_counts(metric, facts):
            values.append(_blurred(value, metric, limit, level) or _withheld(value, reason))
        else:
            values.append(_without_exact_count(value, metric, limit))
    return replace(site, values=values, case_list_sha256=facts.case_list_sha256)


def _withheld(value: SiteValue, reason: str) -> SiteValue:
    return SiteValue(*value.key, left_out=f"withheld, because {reason}")


def _without_exact_count(value: SiteValue, metric: Metric, limit: int) -> SiteValue:
    n_behind, scale = _rounded_down(value.n_behind, limit), PoolingScale.of(metric)
    if value.stand_in and value.estimate is not None and n_behind and scale.name == "logit":
        return replace(value, n_behind=n_behind, stand_in=corrected_logit(scale.share(value.estimate), n_behind))
    return replace(value, n_behind=n_behind, stand_in=None)


def _rounded_down(n_patients: int | None, limit: int) -> int | None:
    """An exact count of those with a structure would give those without it, by subtraction."""
    return None if n_patients is None else n_patients // limit * limit


def _hidden_classes(facts: SiteFacts, limit: int) -> set[str]:
    """Returns the classes with a small count, and as many others as keep it from being found by subtraction."""
    classes = {name: sides for name, sides in facts.sides.items() if is_single_class(name)}
    hidden = {name for name, sides in classes.items() if any(n is not None and n < limit for n in sides)}
    if hidden and facts.has_exclusive_classes:
        for name in sorted(classes.keys() - hidden, key=lambda name: (classes[name][0], name)):
            if len(hidden) > 1 and sum(classes[other][0] for other in hidden) >= limit:
                break
            hidden.add(name)
    return hidden


def _has_a_small_side(value: SiteValue, metric: Metric, facts: SiteFacts, limit: int) -> bool:
    sides = facts.sides_of(value.target, metric)
    if sides is None:
        # Where a task counts each class's patients, it leaves out a class that nobody has.
        return bool(facts.sides) and is_single_class(value.target)
    positives, negatives = sides
    if negatives is None and metric.base_name in CALIBRATION:
        negatives = facts.n_patients - positives  # an observed risk tells of those without the event too
    return positives < limit or (negatives is not None and negatives < limit)


def _is_made_of_counts(metric: Metric, facts: SiteFacts) -> bool:
    """Whether it is a function of a few counts of right and wrong answers, as a sensitivity or kappa is."""
    if metric.is_counted:
        return True
    if not facts.is_classifier or metric.base_name in CALIBRATION:
        return False
    return facts.gives_calls or not metric.needs_scores


def _blurred(value: SiteValue, metric: Metric, limit: int, level: float) -> SiteValue | None:
    """Returns the value with too few digits to solve for its counts, or None where nothing safe is left of it.

    A share with a small count on one side is sent as if that count were half the limit, whatever it is. To withhold it
    would leave out just the best and the worst sites.
    """
    assert value.estimate is not None and value.n_behind is not None
    scale, n_patients = PoolingScale.of(metric), value.n_behind
    centre, error = scale.forward(value.estimate), value.se
    if (scale.lowest, scale.highest) == (0, 1):
        rarer = min(value.estimate, 1 - value.estimate)
        if error and metric.rests_on == "rarer_side":  # it may be a share of fewer patients still, as a PPV is
            n_patients = min(n_patients, round(1 / (error**2 * rarer * (1 - rarer))))
        if n_patients < 2 * limit:  # even to say which side is the small one would narrow it down
            return None
        if rarer * n_patients < limit - 1e-9:
            few, many = limit / 2, n_patients // limit * limit
            centre = math.copysign(math.log(many / few), value.estimate - 0.5)
            error = math.sqrt(1 / few + 1 / many)
            return _as_sent(value, scale, centre, error, limit, level, is_approximate=True)
    if error is None:
        return _without_exact_count(value, metric, limit) if math.isinf(centre) else None
    return _as_sent(value, scale, round(centre, 2), float(f"{error:.2g}"), limit, level, is_approximate=False)


def _as_sent(
    value: SiteValue, scale: PoolingScale, centre: float, error: float, limit: int, level: float, is_approximate: bool
) -> SiteValue:
    estimate = scale.back(centre)
    low, high = scale.interval(estimate, error, level)
    n_behind = _rounded_down(value.n_behind, limit)
    return SiteValue(*value.key, estimate, low, high, error, n_behind=n_behind, is_approximate=is_approximate)
