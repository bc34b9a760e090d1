"""The config keys of the task `survival`."""

from collections.abc import Iterator, Mapping
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from medassay.evaluation.options import TaskOptions, UnitKeys, WhereKey
from medassay.options.base import Complaint, Draft, ModelOptions
from medassay.options.types import (
    AS_WHOLE_NUMBER,
    Choice,
    InvalidValueError,
    NonEmpty,
    Number,
    Positive,
    Text,
    as_list,
)
from medassay.tasks.survival.horizons import Horizon

MOST_RISK_GROUPS = 5


def _check_cut_points(stated: float | list[float]) -> float | list[float]:
    cut_points = as_list(stated)
    if cut_points != sorted(set(cut_points)):
        raise InvalidValueError("the cut points are not in increasing order", "List each one once, from low to high.")
    if len(cut_points) >= MOST_RISK_GROUPS:
        cause = f"{len(cut_points)} cut points give more risk groups than a figure can show"
        raise InvalidValueError(cause, f"Give at most {MOST_RISK_GROUPS - 1}.")
    return stated


class SurvivalModelOptions(WhereKey):
    """The keys that the task `survival` adds to each model."""

    scores: Choice[Literal["probability", "score"]] = Field(
        "probability",
        description="What the outputs of the model are. `probability` is the risk of the event by the horizon, and "
        "not the probability of surviving. `score` is any other number that is higher when the event is expected "
        "sooner, such as the linear predictor of a Cox model. Calibration is not assessed for `score`.",
    )
    cut_points: Annotated[Number | NonEmpty[list[Number]], AfterValidator(_check_cut_points)] | None = Field(
        None,
        description="The scores that separate this model's risk groups, fixed before the test set was seen. A score "
        "at or above a cut point is in the higher group. With several horizons, they are risks by the longest. They "
        "replace the `risk_groups` of the assessment.",
    )


class SurvivalOptions(UnitKeys, TaskOptions):
    """For the task `survival`. [Time to event](survival.md) describes the files and the results."""

    title: ClassVar[str] = "Time to event"
    per_model: ClassVar[type[ModelOptions]] = SurvivalModelOptions
    late_keys: ClassVar[tuple[str, ...]] = ("outcome",)
    wording_keys: ClassVar[tuple[str, ...]] = ("outcome",)
    column_roles: ClassVar[Mapping[str, str]] = {
        "time": "The time from the start of follow-up to the event or, if none was observed, to the last contact.",
        "event": "1 if the event was observed, and 0 if follow-up was censored.",
        "censored": "The opposite of `event`, for a table that has 1 if follow-up was censored and 0 if the event was "
        "observed. It is used only if it is named here.",
    }

    horizon: Positive | NonEmpty[list[Positive]] | None = Field(
        None,
        description="The time by which the risk of the event is judged, or a list of such times, in the unit of the "
        "`time` column. Choose it before you see the results. It is required unless every model has `scores: score`.",
    )
    units: Text | None = Field(
        None,
        description="The unit of the `time` column and of `horizon`, such as `months`. It labels the results, and "
        "converts nothing.",
    )
    outcome: Text | None = Field(
        None, description="What the report calls the event, such as `recurrence or death`. It changes no result."
    )
    risk_groups: Annotated[int, Field(ge=2, le=MOST_RISK_GROUPS), AS_WHOLE_NUMBER] = Field(
        3,
        description="The number of risk groups that get a Kaplan-Meier curve. They are cut at quantiles of each "
        "model's scores, so no outcome has a say in them.",
    )
    risk_groups_from: Choice[Literal["evaluated", "tuning"]] = Field(
        "evaluated",
        description="Whose scores give those quantiles: those of each `evaluated` set, or those of the `tuning` set, "
        "which then needs predictions too.",
    )

    @property
    def horizons(self) -> list[Horizon]:
        """From the shortest to the longest."""
        return [Horizon(time, self.units or "") for time in sorted(set(as_list(self.horizon)))]

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        yield from super().complaints(draft)
        yield from self.unit_complaints(draft)
        if {"event", "censored"} <= draft.settings.columns.keys():
            cause = "`event` and `censored` are two ways to say the same thing"
            yield Complaint(("columns", "censored"), cause, "Name only one of the two.")
        with_risks = [model for model in draft.models if model.scores == "probability"]
        if with_risks and "horizon" not in draft.given:
            cause = "the key 'horizon' is missing, and a probability means nothing without the time that it is for"
            remedy = (
                "Give the time by which the model predicts the risk, as in `horizon: 5`. If its outputs only rank "
                "patients, set `scores: score` for the model."
            )
            yield Complaint((), cause, remedy, "MISSING_KEY")
        for model in with_risks:
            if not all(0 < cut < 1 for cut in as_list(SurvivalModelOptions.of(model).cut_points)):
                cause = "the outputs of this model are probabilities, so a cut point must lie between 0 and 1"
                yield Complaint(("models", model.name, "cut_points"), cause, "Write 20% as 0.2.", "OUT_OF_RANGE")


OPTIONS = SurvivalOptions
