"""The config keys of monitoring."""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, Field

from medassay.analyses.options import AnalysisOptions, task_of
from medassay.analyses.uncertainty.quantities import quantity_of
from medassay.options.base import Complaint, Draft, Options
from medassay.options.types import AS_NUMBER, AS_WHOLE_NUMBER, Choice, InvalidValueError, Positive, Rate, Text
from medassay.phrases import with_article
from medassay.settings import FOLD, Need, paths_in

Period = Literal["week", "month", "quarter", "year"]

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)([T ]00:00(:00)?)?")
_OTHER_WAYS = {
    "survival": "Monitor a binary assessment whose label is the event by the horizon, and whose score is its risk.",
    "detection": "Monitor a binary assessment whose label says whether a case has a lesion, with its probability.",
}
_DOWNSTREAM = "Monitor a classification, regression or segmentation assessment that uses this model's outputs."


def _as_iso_date(text: str) -> str:
    remedy = "Write the year first, as in 2024-12-31."
    parts = _YEAR_FIRST.fullmatch(text.strip())
    if parts is None:
        raise InvalidValueError(f"{text!r} is not a date with its year first", remedy)
    try:
        return date(int(parts[1]), int(parts[2]), int(parts[3])).isoformat()
    except ValueError:
        raise InvalidValueError(f"there is no such day as {text!r}", remedy) from None


Day = Annotated[str, AfterValidator(_as_iso_date)]


class Monitoring(Options):
    """How a model is followed over time."""

    start: Day = Field(
        description="The first day of monitoring, such as 2024-01-01. The cases before it are the baseline."
    )
    period: Choice[Period] = Field(
        "month", description="The length of the periods in the tables: `week`, `month`, `quarter` or `year`."
    )
    odds_ratio: Annotated[float, Field(gt=1, le=100), AS_NUMBER] = Field(
        2,
        description="For a classifier, the change that the charts look for: odds of the finding that are this many "
        "times higher, or lower, than the model predicts.",
    )
    shift: Annotated[float, Field(ge=0.25, le=3), AS_NUMBER] = Field(
        1,
        description="For continuous outputs and masks, the change that the charts look for, in standard deviations of "
        "the baseline.",
    )
    run_length: Annotated[int, Field(ge=50, le=100_000), AS_WHOLE_NUMBER] = Field(
        10_000,
        description="The average number of labelled cases before one chart gives a false alarm. Each chart's limit is "
        "set by simulation to achieve it.",
    )
    limit: Positive | None = Field(None, description="The limit of every chart, in place of `run_length`.")
    min_labelled: Rate = Field(
        0.5,
        description="The share of cases that must have a label, both in the newest period and since `start`. With "
        "fewer, and no signal, the verdict is not assessed.",
    )
    revision: Text | None = Field(
        None,
        description="Any text. Change it to fix the baseline and the limits again, as after correcting the baseline. "
        "The report shows that they were changed.",
    )
    reviewed: dict[Day, Text] = Field(
        {},
        description="The day of each review of a signal, with what it found. The signals up to that day then no "
        "longer fail the run, and their charts start again from 0. The report quotes the finding.",
    )


class MonitoringOptions(AnalysisOptions):
    """Follows each model over time, as dated cases and late labels arrive. See [monitoring](monitoring.md)."""

    title: ClassVar[str] = "Monitoring"
    late_keys: ClassVar[tuple[str, ...]] = ("monitoring",)

    monitoring: Monitoring | None = Field(
        None, description="Compares the cases from `start` on with those before it, and fails the run on a signal."
    )

    def cohort_needs(self) -> list[Need]:
        return [Need.DATES, Need.TIMELINE] if self.monitoring else []

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        if self.monitoring is None:
            return
        if complaint := _unsuitable_study(draft):
            yield complaint
            return
        if self.monitoring.limit and self.monitoring.is_stated("run_length"):
            cause = "`limit` and `run_length` each set the limit of the charts"
            yield Complaint(("monitoring", "limit"), cause, "Remove one of the two keys.")
        yield from _reviews_to_come(self.monitoring)
        is_classifier = task_of(draft).scores_classes
        unused, used = ("shift", "odds_ratio") if is_classifier else ("odds_ratio", "shift")
        if self.monitoring.is_stated(unused):
            cause = f"the charts of {with_article(draft.settings.task)} task have no use for this key"
            yield Complaint(("monitoring", unused), cause, f"Remove it. The change that they look for is `{used}`.")
        if is_classifier:
            yield from _unsuitable_scores(draft)


def _reviews_to_come(monitoring: Monitoring) -> Iterator[Complaint]:
    """A mistyped year would accept every signal until then."""
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)  # in some time zones it is that day already
    for day in monitoring.reviewed:
        if day > tomorrow.isoformat():
            cause = f"the review of {day} lies in the future, so it would accept signals that nobody has seen"
            yield Complaint(("monitoring", "reviewed"), cause, "Give the day on which the review took place.")


def _unsuitable_study(draft: Draft) -> Complaint | None:
    settings = draft.settings
    if "medmnist" in draft.given:
        cause, remedy = "a MedMNIST data set has no dates", "Remove `monitoring`."
    elif not (task_of(draft).has_case_risk or quantity_of(settings.task)):
        cause = f"there is no chart for {with_article(settings.task)} task"
        remedy = _OTHER_WAYS.get(settings.task, _DOWNSTREAM)
    elif "cases" not in draft.given:
        cause, remedy = "monitoring needs the date of each case", "Add a `cases` table with a date column."
    elif _has_folds(draft):
        cause = "monitoring follows one fixed model, but a cross-validation has a model for each fold"
        remedy = "Give the model that is in use an assessment of its own."
    elif not isinstance(settings.evaluate_on, str) and len(set(settings.evaluate_on)) > 1:
        cause = "monitoring follows one series of cases, but `evaluate_on` names several splits"
        remedy = "Give each split an assessment of its own, or join them with `split_aliases`."
    else:
        return None
    return Complaint(("monitoring",), cause, remedy)


def _has_folds(draft: Draft) -> bool:
    paths = [path for model in draft.models for path in paths_in(model.predictions)]
    return "folds" in draft.given or any(FOLD in path for path in (*paths, *paths_in(draft.settings.splits)))


def _unsuitable_scores(draft: Draft) -> Iterator[Complaint]:
    for model in draft.models:
        if model.scores == "score":
            cause = "monitoring compares outcomes with predicted probabilities, but these scores only rank the cases"
            remedy = (
                "Turn them into probabilities with a calibration that was fitted on other cases. Or save the model's "
                "decisions and set `scores: call`, which charts its wrong decisions."
            )
            yield Complaint(("models", model.name, "scores"), cause, remedy)
        elif model.scores != "call" and draft.settings.options.get("aggregate") == "vote":
            cause = "monitoring compares outcomes with predicted probabilities, but a proportion of votes is not one"
            yield Complaint(("aggregate",), cause, "Use `aggregate: mean`.")


OPTIONS = MonitoringOptions
