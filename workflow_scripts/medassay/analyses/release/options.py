"""The config keys of a release decision, and which candidate is compared with which baseline."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from medassay.analyses.options import AnalysisOptions
from medassay.options.base import Complaint, Draft, Options
from medassay.options.types import (
    AS_NUMBER,
    Boolean,
    Choice,
    Count,
    NonEmpty,
    NotNegative,
    Number,
    Text,
    Texts,
    as_list,
)
from medassay.phrases import quoted, suggestion
from medassay.settings import Assessment, Model

PREVIOUS, LATEST = "previous", "latest"


class CriterionKeys(Options):
    """What is compared, and the loss in it that can be tolerated."""

    margin: NotNegative | None = Field(
        None,
        description="The non-inferiority margin: the largest acceptable loss, in the unit of the metric. Required, "
        "unless `criteria` is given.",
    )
    metric: Text | None = Field(
        None,
        description="The metric, as `metrics.csv` names it. The default is the primary metric, except that "
        "ordinal models with a score for each grade are compared by the macro AUROC.",
    )
    targets: Texts | None = Field(
        None, description="The classes or structures, or `each`. The default is their summary, such as `macro`."
    )
    subgroup: Text = Field(
        "all", description="One subgroup as `factor=level`, or a factor alone to test each of its levels."
    )
    cohort: Text | None = Field(None, description="The split to compare on. The default is the first in `evaluate_on`.")
    expected_gain: Number = Field(
        0,
        description="By how much the candidate is assumed to be truly better, in the unit of the metric. It changes "
        "only the estimate of the patients needed.",
    )


class FurtherCriterion(CriterionKeys):
    """One further criterion."""

    margin: NotNegative = Field(
        description="The non-inferiority margin: the largest acceptable loss, in the unit of the metric."
    )


class Release(CriterionKeys):
    """When a candidate may replace its baseline."""

    baseline: Text = Field(
        description="The model to be replaced, or `previous` to compare each candidate with the model before it."
    )
    candidates: Texts | None = Field(
        None, description="The models to judge, or `latest`. The default is every model except the baseline."
    )
    criteria: NonEmpty[list[FurtherCriterion]] = Field([], description="Further criteria, all of which must be met.")
    rare_failures: Choice[Literal["allow_for", "ignore"]] = Field(
        "allow_for",
        description="With `allow_for`, the decision allows for outright failures that are too rare to appear in the "
        "test set. With `ignore` it does not, and the first screen of the report says so.",
    )
    error_budget: Annotated[float, Field(gt=0, lt=0.5), AS_NUMBER] | None = Field(
        None,
        description="The largest acceptable chance, such as 0.05, that any candidate is wrongly accepted among all "
        "that this test set judges, in past and future runs too. Without it, each candidate is judged on its own.",
    )
    planned_candidates: Count = Field(
        10, description="The number of candidates among which the `error_budget` is divided."
    )
    enforce: Boolean = Field(
        False, description="Whether any verdict other than `replace` fails the run, with exit code 1."
    )

    @property
    def allows_for_rare_failures(self) -> bool:
        return self.rare_failures == "allow_for"

    def baselines(self, models: Sequence[str], releases: Collection[str] = ()) -> dict[str, str]:
        """Each candidate's baseline.

        Args:
            models: Every model's name, in the assessment's order.
            releases: Those that the `releases` pattern found, which alone are known to be in the order of their age.
        """
        if self.baseline == PREVIOUS and PREVIOUS not in models:
            pairs = dict(zip(models[1:], models, strict=False))
        else:
            pairs = {name: self.baseline for name in models if name != self.baseline}
        if self.candidates is None:
            return pairs
        if self.candidates == LATEST and LATEST not in models:
            baseline_is_latest = self.baseline in releases and self.baseline == models[-1]
            return {} if baseline_is_latest else dict(list(pairs.items())[-1:])
        return {name: baseline for name, baseline in pairs.items() if name in as_list(self.candidates)}

    def unknown_models(self, models: Sequence[str]) -> Iterator[Complaint]:
        """This needs the models that patterns find, so it is asked after the other complaints."""
        if self.baseline not in (*models, PREVIOUS):
            yield _no_such_model("baseline", self.baseline, PREVIOUS, models)
        for name in as_list(self.candidates):
            if name not in (*models, LATEST):
                yield _no_such_model("candidates", name, LATEST, models)
            elif name in models and name not in self.baselines(models):
                cause = f"{name!r} cannot be a candidate, because it has no other model as its baseline"
                yield Complaint(("release", "candidates"), cause, "Name another `baseline`.")


def _no_such_model(key: str, name: str, special_name: str, models: Sequence[str]) -> Complaint:
    known = quoted(models, most=10) or "the models, of which there are none"
    remedy = f"{suggestion(name, models)}Use `{special_name}`, or one of {known}."
    return Complaint(("release", key), f"there is no model {name!r}", remedy, "INVALID_SETTING")


class ReleaseOptions(AnalysisOptions):
    """See [Release decisions](release.md)."""

    title: ClassVar[str] = "Release"

    release: Release | None = Field(None, description="When a candidate may replace its baseline.")

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        release = self.release
        if release and release.is_stated("planned_candidates") and release.error_budget is None:
            cause = "this has no effect without an `error_budget` beside it"
            yield Complaint(("release", "planned_candidates"), cause, "Add `error_budget: 0.05`, or remove this key.")
        if release is None or release.margin is not None:
            return
        if release.metric or not release.criteria:
            remedy = "Give the non-inferiority margin, which is the largest acceptable loss. It has no default."
            yield Complaint(("release",), "the key 'margin' is missing", remedy, "MISSING_KEY")
        elif idle := [key for key in ("cohort", "subgroup", "targets", "expected_gain") if release.is_stated(key)]:
            cause = "this has no effect without a `margin` beside it"
            yield Complaint(("release", idle[0]), cause, "Put it in each of the `criteria`.")

    def completed(self, settings: Assessment, models: Sequence[Model]) -> Assessment:
        return replace(settings, compares=self.release is not None)


OPTIONS = ReleaseOptions
