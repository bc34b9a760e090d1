"""The config keys of the classification tasks."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from medassay.evaluation.options import ClassNameKeys, TaskOptions, ThresholdKey, WhereKey
from medassay.options.base import Complaint, Draft, ModelOptions, Options
from medassay.options.types import (
    AS_WHOLE_NUMBER,
    Choice,
    Count,
    InvalidValueError,
    NonEmpty,
    Number,
    Rate,
    Share,
    Text,
    as_list,
)
from medassay.settings import Model

SOLE_OUTPUTS = ("grade", "call")  # the values of `scores` for a model that gives no score for each class
DEFAULT_DECISION_THRESHOLD = 0.1


class Goal(Options):
    """What a threshold is tuned to reach on the tuning split."""

    sensitivity: Rate | None = Field(
        None, description="Chooses the highest threshold that reaches this sensitivity on the tuning set."
    )
    specificity: Rate | None = Field(
        None, description="Chooses the lowest threshold that reaches this specificity on the tuning set."
    )

    @model_validator(mode="before")
    @classmethod
    def _require_one_goal(cls, stated: object) -> object:
        if isinstance(stated, dict) and len(stated) != 1:
            raise InvalidValueError(
                "a threshold can be tuned for only one goal",
                "Keep one goal, `sensitivity` or `specificity`, or give one goal for each class.",
            )
        return stated


ThresholdRule = Number | Choice[Literal["youden"]] | Goal


def _form_of_threshold(stated: object) -> str:
    is_by_class = isinstance(stated, dict) and set(stated).isdisjoint(Goal.model_fields)
    return "by class" if is_by_class else "for all classes"


_Thresholds = Annotated[
    Annotated[ThresholdRule, Tag("for all classes")] | Annotated[NonEmpty[dict[str, ThresholdRule]], Tag("by class")],
    Discriminator(_form_of_threshold),
]
_LabelPolicy = Choice[Literal["negative", "positive", "exclude", "ignore"]]
_LabelPolicies = Annotated[
    Annotated[_LabelPolicy, Tag("for all classes")] | Annotated[NonEmpty[dict[str, _LabelPolicy]], Tag("by class")],
    Discriminator(lambda stated: "by class" if isinstance(stated, dict) else "for all classes"),
]


class UnsureLabels(Options):
    """What becomes of blank and uncertain labels."""

    blank: _LabelPolicies | None = Field(
        None,
        description="How an empty or NA label is treated: as `negative`, as `positive`, by leaving the case out of "
        "that class only (`ignore`), or by leaving it out of every class (`exclude`). With one label column per "
        "finding, each may have its own policy, as in `{Edema: positive, default: ignore}`.",
    )
    uncertain: _LabelPolicies | None = Field(
        None, description="How a label of -1, u or uncertain is treated. It takes the same values as `blank`."
    )

    @property
    def ignores(self) -> bool:
        """Whether any label is to be left out of its own class only."""
        policies = self.stated().values()
        return any("ignore" in (policy.values() if isinstance(policy, dict) else [policy]) for policy in policies)


class TopK(Options):
    """Combines the cases of a unit by the mean of their highest scores."""

    top_k: Count = Field(description="How many of the highest scores are averaged. A unit with fewer cases uses all.")


Aggregate = Annotated[
    Annotated[Choice[Literal["max", "mean", "vote"]], Tag("by name")] | Annotated[TopK, Tag("of the highest")],
    Discriminator(lambda stated: "of the highest" if isinstance(stated, dict | TopK) else "by name"),
]


def _as_unit(stated: object) -> object:
    """The two words may be written in any case, while a column keeps its spelling."""
    is_a_word = isinstance(stated, str) and stated.strip().lower() in ("case", "patient")
    return str(stated).strip().lower() if is_a_word else stated


def _rising(cut_points: list[float]) -> list[float]:
    if any(lower >= higher for lower, higher in pairwise(cut_points)):
        raise InvalidValueError("the cut points are not in increasing order", "List each once, from low to high.")
    return cut_points


_CutPoints = Annotated[NonEmpty[list[Number]], AfterValidator(_rising)]


class CutPointsKey(ModelOptions):
    cut_points: _CutPoints | None = Field(
        None, description="The cut points of this model alone, which replace the `cut_points` of the assessment."
    )


class ClassifierOptions(CutPointsKey, ThresholdKey, WhereKey):
    """The keys that classification adds to each model."""

    scores: Choice[Literal["probability", "logit", "score", "grade", "call"]] = Field(
        "probability",
        description="What the outputs of the model are: `probability`, `logit`, `score` for any other number that is "
        "higher for a positive case, `grade` for one number per case on the scale of an ordinal task, or `call` for "
        "the predicted class alone. Calibration is assessed only for the first two, and a `call` has no AUROC.",
    )


class ClassificationOptions(ClassNameKeys, TaskOptions):
    """For the tasks `binary`, `multiclass`, `multilabel` and `ordinal`. [Inputs](inputs.md#labels) describes labels."""

    title: ClassVar[str] = "Classification"
    per_model: ClassVar[type[ModelOptions]] = ClassifierOptions
    late_keys: ClassVar[tuple[str, ...]] = ("threshold", "prevalence", "ece_bins", "cut_points", "decision_thresholds")
    wording_keys: ClassVar[tuple[str, ...]] = ("finding",)
    scores_classes: ClassVar[bool] = True
    has_case_risk: ClassVar[bool] = True
    only_for: ClassVar[Mapping[str, Sequence[str]]] = {
        "positive": ("binary",),
        "finding": ("binary",),
        "negative_label": ("binary", "multilabel"),
        "ignore_classes": ("multilabel",),
        "ece_bins": ("multiclass", "ordinal"),
        "cut_points": ("ordinal",),
    }

    unit: Annotated[Text, BeforeValidator(_as_unit)] = Field(
        "case",
        description="The unit of analysis: `case`, `patient`, or a column of `cases` such as `slide_id`. With any of "
        "them, the confidence intervals come from resampling patients.",
    )
    aggregate: Aggregate | None = Field(
        None,
        description="How the scores of the cases of one unit are combined: `max`, `mean`, `{top_k: 3}` for the mean of "
        "the three highest, or `vote` for the proportion of the cases that are classified as each class. Required "
        "unless the unit is the case.",
    )
    positive: Text | None = Field(
        None,
        description="The label of the positive class, which is the class that the scores predict. It is required "
        "unless the labels are 0/1 or true/false, or `negative_label` names the other class.",
    )
    finding: Text | None = Field(
        None,
        description="What the report calls the positive class, such as `pleural effusion`. For labels such as 0 and "
        "1, the default is the name of the label column, unless that is a generic one such as `label`. It changes no "
        "result.",
    )
    unsure_labels: UnsureLabels | None = Field(
        None,
        description="How blank and uncertain labels are treated. Without this key, a table that has such labels is "
        "refused.",
    )
    threshold: _Thresholds | None = Field(
        None,
        description="The score at or above which a case is classified as positive. Give a number, or a rule for "
        "choosing it on the tuning set: `youden`, `{sensitivity: x}` or `{specificity: x}`. Each class may have its "
        "own. A number is a probability, even if the model outputs logits, and the default is 0.5. With `scores: "
        "score`, it is on the scale of the scores and has no default. Without this key, a multiclass or ordinal "
        "model predicts the class with the highest score.",
    )
    prevalence: Share | dict[str, Share] | None = Field(
        None,
        description="The prevalence where the model will be used, at which PPV and NPV are computed. Give a "
        "proportion between 0 and 1, or one for each class. The default is the prevalence in the evaluated set.",
    )
    cut_points: _CutPoints | None = Field(
        None,
        description="For models with `scores: grade`, the lowest output that counts as each grade from the second up. "
        "The default is halfway between the grades.",
    )
    decision_thresholds: Share | NonEmpty[list[Share]] = Field(
        DEFAULT_DECISION_THRESHOLD,
        description="The risks, between 0 and 1, at which the net benefit is given: the probabilities of disease from "
        "which one would act. Give one or a list.",
    )
    ece_bins: Annotated[int, Field(ge=1, le=1000), AS_WHOLE_NUMBER] = Field(
        10,
        description="The number of equal-width bins used for the expected calibration error (ECE) of the predicted "
        "class.",
    )

    @property
    def tunes_threshold(self) -> bool:
        """Whether any threshold is to be fixed on the tuning split."""
        rules = self.threshold.values() if isinstance(self.threshold, dict) else [self.threshold]
        return any(isinstance(rule, str | Goal) for rule in rules)

    @property
    def risks(self) -> list[float]:
        """The `decision_thresholds`, each once, from low to high."""
        return sorted(set(as_list(self.decision_thresholds)))

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        yield from super().complaints(draft)
        yield from self.unit_complaints(draft)
        yield from self.uncertainty_complaints(draft)
        for model in draft.models:
            yield from self._model_complaints(model, draft.settings.task)
        if self.threshold is not None and draft.models and all(m.scores in SOLE_OUTPUTS for m in draft.models):
            cause = "no model gives a score for each class, so this has no effect"
            yield Complaint(("threshold",), cause, "Remove it. A model with `scores: grade` takes `cut_points`.")
        if self.cut_points and all(model.scores != "grade" for model in draft.models):
            yield Complaint(("cut_points",), "no model has `scores: grade`", "Set that, or remove this key.")
        if self.unsure_labels is not None and not self.unsure_labels.stated():
            remedy = "Say how a `blank` or an `uncertain` label is to be treated, or remove this key."
            yield Complaint(("unsure_labels",), "this is empty", remedy, "MISSING_VALUE")

    def unit_complaints(self, draft: Draft) -> Iterator[Complaint]:
        if self.unit != "case" and "aggregate" not in draft.given:
            cause = f"the config does not say how the scores of the cases of one {self.unit} are combined"
            remedy = "Add `aggregate: max` or `aggregate: mean`. The other choices are `vote` and `{top_k: 3}`."
            yield Complaint(("unit",), cause, remedy, "MISSING_KEY")
        unit_was_refused = "unit" in draft.given and not self.is_stated("unit")
        if self.aggregate and self.unit == "case" and not unit_was_refused:
            cause = "this has no effect when the unit of analysis is the case"
            yield Complaint(("aggregate",), cause, "Add `unit: patient`, or remove it.")
        for model in draft.models:
            if self.aggregate == "vote" and model.scores == "score" and draft.settings.task in ("binary", "multilabel"):
                cause = f"a case votes at a probability of 0.5, but the scores of {model.name!r} are not probabilities"
                yield Complaint(("aggregate",), cause, "Use `max`, `mean` or `{top_k: 3}`.")
            takes_highest = self.aggregate == "max" or isinstance(self.aggregate, TopK)
            if takes_highest and model.scores == "call" and draft.settings.task == "multiclass":
                cause = f"{model.name!r} gives only classes, and among classes without an order none is the highest"
                yield Complaint(("aggregate",), cause, "Use `aggregate: vote`.")

    def _model_complaints(self, model: Model, task: str) -> Iterator[Complaint]:
        path = ("models", model.name)
        if model.scores == "grade" and task != "ordinal":
            remedy = "Set `task: ordinal`, or use `scores: score` for a number that is higher for a positive case."
            yield Complaint((*path, "scores"), "only an ordinal task has grades", remedy)
        if "cut_points" in model.options and model.scores != "grade":
            yield Complaint(
                (*path, "cut_points"), "this applies only with `scores: grade`", "Set that, or remove this."
            )
        if model.threshold is not None and model.scores in SOLE_OUTPUTS:
            remedy = "Use `cut_points` instead." if model.scores == "grade" else "Remove it."
            yield Complaint((*path, "threshold"), f"a model with `scores: {model.scores}` has no threshold", remedy)

    def uncertainty_complaints(self, draft: Draft) -> Iterator[Complaint]:
        if "uncertainty" not in draft.given:
            return
        remedy = "Assess uncertainty in a second assessment without that setting."
        if self.unit not in ("case", "patient") or self.aggregate == "vote":
            setting = "`aggregate: vote`" if self.aggregate == "vote" else f"`unit: {self.unit}`"
            yield Complaint(("uncertainty",), f"uncertainty cannot be assessed with {setting}", remedy)
        if draft.settings.task == "multilabel" and self.unsure_labels and self.unsure_labels.ignores:
            cause = "uncertainty needs every label of a case, but `unsure_labels` has `ignore`"
            yield Complaint(("uncertainty",), cause, remedy)
        for model in draft.models:
            if model.scores in SOLE_OUTPUTS:
                cause = f"uncertainty needs a score for each class, but {model.name!r} has `scores: {model.scores}`"
                yield Complaint(
                    ("uncertainty",), cause, "Assess uncertainty in a second assessment without that model."
                )

    def for_cohort(self) -> dict[str, Any]:
        options = super().for_cohort()
        if self.tunes_threshold:
            options["threshold"] = "youden"  # any goal will do: the cohort only needs to include the tuning split
        return options


OPTIONS = ClassificationOptions
