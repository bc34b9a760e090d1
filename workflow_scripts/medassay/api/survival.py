"""A time-to-event model's metrics on arrays, by the pipeline's own statistics."""

import warnings
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from medassay.api.arguments import bootstrap_of, refuse, require_among
from medassay.api.arrays import numbers, patient_rows, refuse_rows, require_same_rows
from medassay.api.estimate import Estimate, as_public
from medassay.evaluation.slices import EVERYONE
from medassay.phrases import count
from medassay.stats import bootstrap
from medassay.stats.arrays import Floats
from medassay.stats.estimates import to_estimate
from medassay.tasks.survival.doubts import doubts_about
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.outcomes import Outcomes
from medassay.tasks.survival.sample import Sample
from medassay.tasks.survival.scores import is_no_probability
from medassay.tasks.survival.statistics import performance


def survival_metrics(
    times: ArrayLike,
    events: ArrayLike,
    scores: ArrayLike,
    *,
    patients: Iterable[object],
    horizon: float | Sequence[float] | None = None,
    scale: str = "probability",
    resamples: int = 2000,
    seed: int = 0,
    level: float = 0.95,
) -> dict[tuple[str, str], Estimate]:
    """Measures a time-to-event model's discrimination and calibration by case, with intervals that resample patients.

    Args:
        times: For each case, the time to the event or, if none was observed, to the end of follow-up.
        events: 1 if the event was observed, and 0 if follow-up was censored.
        scores: The model's outputs, which are higher when the event is expected sooner. With `scale="probability"`
            and several horizons, a row for each case and a column for each horizon.
        patients: Each case's patient id, in the cases' order. `range(n)` says that every case is another patient.
        horizon: The time by which the risk is judged, or several in increasing order. Without it, only Harrell's C
            is given, and `scale` must be `score`.
        scale: What the scores are: `probability`, which is the risk of the event by the horizon and not the
            probability of surviving, or `score`, which only ranks and gets no calibration.
        resamples: The number of bootstrap resamples, at least 20.
        seed: The seed of the resampling. With the same seed and patients, the pipeline gives the same intervals.
        level: The confidence level of the intervals.

    Returns:
        The estimates by target and metric, as in `result["all", "c_index"]` or `result["all", "auroc@5"]`. An
        undefined estimate is None, and its note says why.

    Warns:
        UserWarning: If Harrell's C is clearly worse than chance, or if few patients support a horizon.

    Raises:
        InputError: If an argument is not valid. The message names the argument and the remedy.
    """
    require_among("scale", scale, ("probability", "score"))
    settings = bootstrap_of(resamples, seed, level)
    require_same_rows(times=times, events=events, scores=scores, patients=patients)
    outcomes = _outcomes_of(times, events)
    horizons = _horizons_of(horizon, outcomes)
    are_risks, n_cases = scale == "probability", len(outcomes.times)
    values = _risks_of(scores, n_cases, horizons) if are_risks else _one_per_case("scores", scores, n_cases)[:, None]
    patient_of_case, n_patients = patient_rows(patients, n_cases)

    sample = Sample(outcomes, values, are_risks, patient_of_case, np.ones_like(patient_of_case))
    statistic = performance(sample, horizons)
    (found,) = bootstrap.estimate([statistic], n_patients, settings)
    rows = [to_estimate("", EVERYONE, *pair) for pair in zip(statistic.measures, found, strict=True)]
    for doubt in doubts_about(sample, horizons, rows, ""):
        warnings.warn(str(doubt), stacklevel=2)
    return {(row.target, row.metric): as_public(row) for row in rows}


def _one_per_case(argument: str, values: ArrayLike, n_cases: int | None = None) -> Floats:
    table = numbers(argument, values)
    if table.shape != (n_cases or len(table), 1):
        raise refuse(argument, f"its shape is {np.shape(values)}", "Give one number for each case.")
    return table[:, 0]


def _outcomes_of(times: ArrayLike, events: ArrayLike) -> Outcomes:
    follow_up = _one_per_case("times", times)
    refuse_rows("times", follow_up < 0, "a time is negative", "Give the time since the start of follow-up.")
    flags = _one_per_case("events", events, len(follow_up))
    remedy = (
        "Give 1 where the event was observed, and 0 where follow-up was censored. Competing risks are not supported."
    )
    refuse_rows("events", ~np.isin(flags, (0, 1)), "a value is neither 0 nor 1", remedy)
    return Outcomes(follow_up, flags == 1)


def _horizons_of(horizon: float | Sequence[float] | None, outcomes: Outcomes) -> list[Horizon]:
    if horizon is None:
        return []
    try:
        times = np.array(horizon, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        times = np.array([np.nan])
    if times.ndim != 1 or not len(times) or not (np.diff(times, prepend=0) > 0).all():
        raise refuse("horizon", f"{horizon!r} is not valid", "Give a time above 0, or several in increasing order.")
    longest = outcomes.times.max()
    if times[-1] >= longest:
        cause = f"nobody was followed beyond {times[-1]:g}; the longest follow-up is {longest:g}"
        raise refuse("horizon", cause, "Give a shorter horizon, in the unit of `times`.")
    return [Horizon(time) for time in times.tolist()]


def _risks_of(scores: ArrayLike, n_cases: int, horizons: Sequence[Horizon]) -> Floats:
    only_ranks = 'If the outputs only rank patients, pass `scale="score"`.'
    if not horizons:
        cause = "a probability means nothing without the time that it is for"
        raise refuse("horizon", cause, f"Give the time by which the model predicts the risk. {only_ranks}")
    risks = numbers("scores", scores)
    if risks.shape != (n_cases, len(horizons)):
        cause = f"its shape is {np.shape(scores)}, for {count(n_cases, 'case')} and {count(len(horizons), 'horizon')}"
        raise refuse("scores", cause, f"Give a row for each case, with its risk by each horizon. {only_ranks}")
    refuse_rows("scores", is_no_probability(risks), "a probability is not between 0 and 1", only_ranks)
    return risks.clip(0, 1)
