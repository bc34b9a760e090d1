"""Simulated follow-up, and the time-to-event metrics written in the slow and obvious way."""

import numpy as np
import pandas as pd


def follow_up(n=300, seed=0, *, decimals=None):
    """Times, events and a calibrated hazard. With `decimals`, many times and hazards are tied."""
    rng = np.random.default_rng(seed)
    log_hazard = rng.normal(size=n) if decimals is None else rng.normal(size=n).round(decimals)
    hazard = 0.12 * np.exp(0.9 * log_hazard)
    event_time, last_contact = rng.exponential(1 / hazard), rng.uniform(1, 10, n)
    times = np.minimum(event_time, last_contact)
    return times if decimals is None else times.round(decimals), event_time <= last_contact, hazard


def risk_by(horizon, hazard):
    return -np.expm1(-horizon * hazard)


def survival_tables(n=300, seed=0):
    """One test case for each patient, and each one's true risk by the time 5."""
    times, events, hazard = follow_up(n, seed)
    ids = [f"c{i:04d}" for i in range(n)]
    cases = pd.DataFrame({"case_id": ids, "patient_id": [f"P{i:04d}" for i in range(n)], "split": "test"})
    cases = cases.assign(time=times, event=events.astype(int), site=np.array(["north", "south"])[np.arange(n) % 2])
    return cases, pd.DataFrame({"case_id": ids, "score": risk_by(5, hazard)})


def plain_event_free(times, events, t):
    event_times = np.unique(times[events & (times <= t)])
    return np.prod([1 - (events & (times == s)).sum() / (times >= s).sum() for s in event_times])


def plain_uncensored(times, events, t, *, just_before=False):
    """An event at the time of a censoring has left before it."""
    chance = 1.0
    for s in np.unique(times[~events]):
        if s < t or (s == t and not just_before):
            n_censored = (~events & (times == s)).sum()
            chance *= 1 - n_censored / (n_censored + (times > s).sum())
    return chance


def _wins(score, others):
    return (score > others).sum() + (score == others).sum() / 2


def plain_c(times, events, scores, horizon=np.inf, *, uno=False):
    concordant = comparable = 0.0
    for i in np.flatnonzero(events & (times <= horizon)):
        later = (times > times[i]) | ((times == times[i]) & ~events)
        weight = plain_uncensored(times, events, times[i], just_before=True) ** -2 if uno else 1
        concordant += weight * _wins(scores[i], scores[later])
        comparable += weight * later.sum()
    return concordant / comparable if comparable else np.nan


def plain_metrics(times, events, risks, horizon):
    """Every metric at a horizon but the slope, by its name without the horizon. Somebody must outlast the horizon."""
    is_case, is_control = events & (times <= horizon), times > horizon
    weights = is_control / plain_uncensored(times, events, horizon)
    for i in np.flatnonzero(is_case):
        weights[i] = 1 / plain_uncensored(times, events, times[i], just_before=True)
    wins = sum(weights[i] * _wins(risks[i], risks[is_control]) for i in np.flatnonzero(is_case))
    observed = 1 - plain_event_free(times, events, horizon)
    brier, null_brier = (np.mean(weights * (is_case - risk) ** 2) for risk in (risks, observed))
    return {
        "c_index": plain_c(times, events, risks, horizon),
        "uno_c": plain_c(times, events, risks, horizon, uno=True),
        "auroc": wins / (weights[is_case].sum() * is_control.sum()) if is_case.any() else np.nan,
        "observed_risk": observed,
        "predicted_risk": risks.mean(),
        "oe_ratio": observed / risks.mean(),
        "brier": brier,
        "scaled_brier": 1 - brier / null_brier if is_case.any() else np.nan,
    }
