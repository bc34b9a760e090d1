"""Warnings about results that could be calculated, but that may rest on a mistake or on too few patients."""

from collections.abc import Iterator, Sequence

import numpy as np

from medassay.evaluation.slices import EVERYONE
from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.estimates import Estimate
from medassay.stats.labels import split_name
from medassay.tasks.survival.horizons import Horizon, rounded_duration
from medassay.tasks.survival.metrics import C_INDEX
from medassay.tasks.survival.sample import Sample

_FEW_PATIENTS = 20  # with the event by a horizon, or followed beyond it


def doubts_about(sample: Sample, horizons: Sequence[Horizon], estimates: Sequence[Estimate], split: str) -> list[Note]:
    """Returns those about one split. Arrays that a caller passed have no split, and so an empty name."""
    return [
        *_worse_than_chance(estimates, split),
        *_thin_horizons(sample, horizons, split),
        *_certain_risks(sample, split),
    ]


def _name_of(split: str) -> str:
    return split_name(split) if split else "data"


def _worse_than_chance(estimates: Sequence[Estimate], split: str) -> Iterator[Note]:
    for row in estimates:
        if (row.cohort, row.subgroup) != (split, EVERYONE) or row.definition != C_INDEX or row.estimate is None:
            continue
        if (row.estimate if row.ci_high is None else row.ci_high) < 0.5:
            template = (
                "Harrell's C in the {set_name} is {estimate:.3f}, which is worse than chance. A higher score was read "
                "as an earlier event. If the model gives a survival time or a probability of surviving, save its "
                "negative or 1 minus it instead. Check the coding of the event too."
            )
            yield Note("C_BELOW_CHANCE", template, set_name=_name_of(split), estimate=row.estimate)


def _certain_risks(sample: Sample, split: str) -> Iterator[Note]:
    if not sample.are_risks:
        return
    n_certain = int(np.isin(sample.scores, (0, 1)).reshape(len(sample.scores), -1).any(axis=1).sum())
    if n_certain:
        template = (
            "In the {set_name}, {predictions} a risk of exactly 0 or 1. Even one of these can distort the calibration "
            "slope, so save the risks without rounding."
        )
        predictions = count(n_certain, "prediction is", "predictions are")
        yield Note("RISK_OF_0_OR_1", template, set_name=_name_of(split), predictions=predictions)


def _thin_horizons(sample: Sample, horizons: Sequence[Horizon], split: str) -> Iterator[Note]:
    outcomes = sample.outcomes
    for horizon in horizons:
        n_events = sample.count_patients(outcomes.event_by(horizon.time))
        n_beyond = sample.count_patients(outcomes.followed_beyond(horizon.time))
        if n_events < _FEW_PATIENTS:
            yield Note(
                "FEW_EVENTS_BY_HORIZON",
                "In the {set_name}, only {patients} had the event by {horizon}, so the results at that horizon are "
                "unreliable. Follow-up runs to {longest}; check that the horizon is in the same unit.",
                set_name=_name_of(split),
                patients=count(n_events, "patient"),
                horizon=horizon.words,
                longest=rounded_duration(float(outcomes.times.max()), horizon.units),
            )
        if n_beyond < _FEW_PATIENTS:
            yield Note(
                "FEW_BEYOND_HORIZON",
                "In the {set_name}, only {patients} followed beyond {horizon}. They stand in for everybody who was "
                "censored earlier, so the results at that horizon are unreliable.",
                set_name=_name_of(split),
                patients=count(n_beyond, "patient was", "patients were"),
                horizon=horizon.words,
            )
