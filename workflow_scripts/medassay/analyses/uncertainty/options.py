"""The config keys of the uncertainty analysis, and the files that they name for a model."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from medassay.analyses.options import AnalysisOptions, task_of
from medassay.analyses.uncertainty.quantities import quantity_of
from medassay.cohort.factors import natural_order
from medassay.options.base import Complaint, Draft, ModelOptions, Options
from medassay.options.types import (
    MODEL,
    Boolean,
    Choice,
    File,
    Fraction,
    NonEmpty,
    Rate,
    Share,
    TableFile,
    Text,
    Texts,
    as_list,
)
from medassay.phrases import series
from medassay.settings import Assessment, Model, Need

SAMPLED = {"ensemble": "members", "mc_dropout": "passes", "laplace": "samples"}  # with the key of their files

_FROM_OUTPUTS = ("max_softmax", "msp", "energy")  # the out-of-distribution scores that follow from the predictions
_OF_ANY_CASE_RISK = ("selective", "shift")  # the keys that need only each case's risk
_OF_CLASSIFIERS = ("conformal", *SAMPLED, "ood", *_OF_ANY_CASE_RISK)
_OF_TASK = {
    "segmentation": ("conformal", *SAMPLED, "failure_dice", *_OF_ANY_CASE_RISK),
    "detection": ("conformal", "shift"),
}
_OF_QUANTITIES, _CONFORMAL_OF_QUANTITIES = ("conformal", "shift"), ("coverage",)  # where a number is predicted
_CONFORMAL_OF_CLASSIFIERS = ("coverage", "method", "per_class")
_CONFORMAL_OF_TASK = {"segmentation": ("coverage", "volume_error"), "detection": ("sensitivity", "per_class")}

_Files = TableFile | NonEmpty[list[TableFile]]
_AS_PATTERNS = "a path, a pattern with `*`, or a list of these. For segmentation, each has a folder of masks."


class Conformal(Options):
    """Conformal prediction, calibrated on the tuning split: of a class, a number, a volume or a set of lesions."""

    coverage: Share = Field(
        0.9,
        description="The target proportion of prediction sets that contain the true class or, for regression and "
        "segmentation, of intervals that contain the reference value or volume.",
    )
    method: Choice[Literal["lac", "aps"]] = Field(
        "lac",
        description="The conformity score: `lac` (1 minus the probability of the class) or `aps` (adaptive "
        "prediction sets, for three or more classes).",
    )
    per_class: Boolean = Field(
        True,
        description="Whether each class is calibrated separately, so that the target applies to each class and not "
        "only to all cases together.",
    )
    volume_error: Choice[Literal["absolute", "relative"]] = Field(
        "absolute",
        description="For segmentation: whether the interval extends a fixed amount (`absolute`) or a fixed proportion "
        "of the predicted volume (`relative`) to either side of that volume.",
    )
    sensitivity: Share | None = Field(
        None,
        description="For detection, where it is required: the lesion sensitivity to which the score threshold is "
        "calibrated, as the mean over the patients who have a lesion.",
    )


class Sampled(Options):
    """Several predictions of each case."""

    models: NonEmpty[list[Text]] | None = Field(
        None, description="The models that have these files. The default is every model."
    )


class Ensemble(Sampled):
    """A deep ensemble."""

    members: _Files = Field(description=f"The predictions of each member of the ensemble: {_AS_PATTERNS}")
    seeds: list[Text] = Field([], description="The random seed that each member was trained with.")


class McDropout(Sampled):
    """Passes with dropout on."""

    passes: _Files = Field(description=f"The predictions of each dropout pass: {_AS_PATTERNS}")
    active: Boolean = Field(True, description="Whether dropout was switched on when these predictions were made.")


class Laplace(Sampled):
    """Samples from a Laplace approximation."""

    samples: _Files = Field(description=f"The predictions of each sample: {_AS_PATTERNS}")


class OutOfDistribution(Options):
    """Out-of-distribution detection."""

    method: Choice[Literal["max_softmax", "msp", "energy", "mahalanobis", "odin", "other"]] = Field(
        description="The out-of-distribution score. `max_softmax` and `energy` are computed from the predictions, "
        "while `mahalanobis`, `odin` and `other` must be saved in a `column`."
    )
    held_out: TableFile | None = Field(
        None,
        description="A table with the outputs of the model, or the saved score, for images from outside the "
        "distribution.",
    )
    column: Text | None = Field(None, description="The column that holds a saved score.")
    higher: Choice[Literal["in", "out"]] | None = Field(
        None, description="Whether a higher saved score means `in` or `out` of distribution."
    )
    scores: TableFile | None = Field(
        None,
        description="The table with the saved score for the cases of the study. The default is the predictions file.",
    )
    keep: Rate = Field(
        0.95, description="The proportion of the tuning set that the threshold must accept as in distribution."
    )

    @property
    def sign(self) -> int:
        """The factor that makes a saved score higher in distribution, and that turns it back."""
        return -1 if self.higher == "out" else 1


class Selective(Options):
    """Abstention on the least confident cases."""

    coverage: Rate | None = Field(None, description="The proportion of cases to keep. The model abstains on the rest.")
    risk: Fraction | None = Field(
        None, description="The highest acceptable error among the cases kept. Give either this or `coverage`."
    )
    confidence: TableFile | None = Field(
        None,
        description="A table with a confidence for each case. By default, the confidence is derived from the scores "
        "or, for segmentation, from the agreement between the members, passes or samples.",
    )
    column: Text = Field("confidence", description="The column of that table that holds the confidence.")
    agreement_of: Choice[Literal["ensemble", "mc_dropout", "laplace"]] | None = Field(
        None,
        description="For segmentation: the method whose agreement is the confidence. Required if there are several "
        "such methods and no `confidence` table.",
    )

    @property
    def target(self) -> float | None:
        """The coverage or the risk, whichever is stated."""
        return self.risk if self.coverage is None else self.coverage

    @property
    def has_target(self) -> bool:
        return self.target is not None


class _NamedFiles(NamedTuple):
    block: str
    key: str
    paths: list[str]
    models: list[str] | None  # None for all


class Uncertainty(Options):
    """What a model says when it is unsure."""

    conformal: Conformal | None = Field(
        None,
        description="Conformal prediction, calibrated on `tune_on`. It gives a classifier sets of classes, a "
        "regression an interval around each prediction, a segmentation an interval for each structure's volume, and a "
        "detector a score threshold.",
    )
    ensemble: Ensemble | None = Field(None, description="A deep ensemble.")
    mc_dropout: McDropout | None = Field(
        None, description="Monte Carlo dropout: repeated predictions with dropout switched on."
    )
    laplace: Laplace | None = Field(None, description="Samples from a Laplace approximation.")
    ood: OutOfDistribution | None = Field(None, description="Out-of-distribution detection.")
    selective: Selective | None = Field(None, description="Abstention on the least confident cases.")
    failure_dice: Rate | None = Field(
        None,
        description="For segmentation: the Dice below which a case, or one structure of it, has failed. Required with "
        "`ensemble`, `mc_dropout` or `laplace`.",
    )
    shift: Texts | None = Field(
        None,
        description="The splits that are expected to differ from the development data, such as another hospital. "
        "They are evaluated too. The default is the evaluated splits that are named as external.",
    )

    def sampled_methods(self) -> dict[str, Sampled]:
        """Returns the stated methods that draw several predictions of each case, by their key."""
        methods = {"ensemble": self.ensemble, "mc_dropout": self.mc_dropout, "laplace": self.laplace}
        return {key: options for key, options in methods.items() if options}

    def method_that_ranks_masks(self) -> str | None:
        """Returns the key of the sampled method by whose agreement a segmentation abstains, if it does so by one."""
        if not self.selective or self.selective.confidence:
            return None
        return self.selective.agreement_of or next(iter(self.sampled_methods()), None)

    def named_files(self) -> list[_NamedFiles]:
        files = []
        if self.ensemble:
            files.append(_NamedFiles("ensemble", "members", as_list(self.ensemble.members), self.ensemble.models))
        if self.mc_dropout:
            files.append(_NamedFiles("mc_dropout", "passes", as_list(self.mc_dropout.passes), self.mc_dropout.models))
        if self.laplace:
            files.append(_NamedFiles("laplace", "samples", as_list(self.laplace.samples), self.laplace.models))
        if self.ood and self.ood.held_out:
            files.append(_NamedFiles("ood", "held_out", [self.ood.held_out], None))
        if self.ood and self.ood.scores:
            files.append(_NamedFiles("ood", "scores", [self.ood.scores], None))
        if self.selective and self.selective.confidence:
            files.append(_NamedFiles("selective", "confidence", [self.selective.confidence], None))
        return files


class UncertaintyModelOptions(ModelOptions):
    uncertainty_manifest: File | None = Field(
        None,
        description="An uncertainty manifest that you wrote yourself. It is checked by the uncertainty gate and "
        "compared with the computed results.",
    )


class UncertaintyOptions(AnalysisOptions):
    """See [Uncertainty](uncertainty.md). In a path, `{model}` is the model's name, and needs quotes."""

    title: ClassVar[str] = "Uncertainty"
    per_model: ClassVar[type[ModelOptions]] = UncertaintyModelOptions
    late_keys: ClassVar[tuple[str, ...]] = ("uncertainty",)

    uncertainty: Uncertainty = Field(
        default_factory=Uncertainty, description="The methods of quantifying uncertainty that are to be assessed."
    )

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        checks = (_task_complaints, _conformal_complaints, _abstention_complaints, _ood_complaints, _file_complaints)
        for check in checks:
            for complaint in check(self.uncertainty, draft):
                yield complaint._replace(path=("uncertainty", *complaint.path))

    def cohort_needs(self) -> list[Need]:
        stated = self.uncertainty
        needs = []
        if stated.conformal or (stated.selective and stated.selective.has_target):
            needs.append(Need.TUNING_SPLIT)
        elif stated.ood:
            needs.append(Need.TUNING_SPLIT_IF_PRESENT)
        if stated.ood and stated.ood.method == "energy":
            needs.append(Need.RAW_OUTPUTS)
        return needs

    def completed(self, settings: Assessment, models: Sequence[Model]) -> Assessment:
        shifted = as_list(self.uncertainty.shift)
        if not shifted:
            return settings
        settings = replace(settings, evaluate_on=list(dict.fromkeys([*settings.evaluate_on, *shifted])))
        return settings.with_options(uncertainty={**self.uncertainty.stated(), "shift": shifted})


def files_of(settings: Assessment, model: str) -> dict[str, list[str]]:
    """A model's files, by the key that names them. A pattern that matches nothing stays as it is."""
    files: dict[str, list[str]] = {}
    for named in UncertaintyOptions.of(settings).uncertainty.named_files():
        if named.models is not None and model not in named.models:
            continue
        files[named.key] = []
        for pattern in named.paths:
            path = pattern.replace(MODEL, model)
            matches = _matches(path) if named.block in SAMPLED else []
            files[named.key] += matches or [path]
    return files


def _matches(pattern: str) -> list[str]:
    """Only `*` is special, so that brackets in a folder's name mean nothing."""
    return sorted(glob.glob("*".join(map(glob.escape, pattern.split("*")))), key=natural_order)  # noqa: PTH207


def _keys_of_task(draft: Draft) -> Sequence[str]:
    """Returns the keys of the `uncertainty` block that the draft's task takes."""
    task = task_of(draft)
    if task.scores_classes:
        return _OF_CLASSIFIERS
    if quantity_of(draft.settings.task):
        return _OF_QUANTITIES
    return _OF_TASK.get(draft.settings.task, _OF_ANY_CASE_RISK if task.has_case_risk else ())


def _not_for_task(path: tuple[str, ...], task: str, allowed: Sequence[str]) -> Complaint:
    if allowed:
        remedy = f"Remove it. For {task}, this block takes {series([f'`{key}`' for key in allowed])}."
    else:
        remedy = (
            "Remove it. medassay measures uncertainty for classification, regression, segmentation and detection only."
        )
    return Complaint(path, f"this is not measured for {task}", remedy)


def _task_complaints(stated: Uncertainty, draft: Draft) -> Iterator[Complaint]:
    task, allowed = draft.settings.task, _keys_of_task(draft)
    for key in stated.stated():
        if key not in allowed:
            yield _not_for_task((key,), task, allowed)
    if task == "segmentation" and stated.sampled_methods() and stated.failure_dice is None:
        cause = "disagreement is tested as a sign of failure, but the config does not say when a case has failed"
        remedy = "Add the lowest Dice that is clinically acceptable, as in `failure_dice: 0.7`."
        yield Complaint((), cause, remedy, "MISSING_KEY")


def _conformal_complaints(stated: Uncertainty, draft: Draft) -> Iterator[Complaint]:
    conformal, task = stated.conformal, draft.settings.task
    if conformal is None or "conformal" not in _keys_of_task(draft):
        return
    allowed = _CONFORMAL_OF_TASK.get(task, _CONFORMAL_OF_QUANTITIES if quantity_of(task) else _CONFORMAL_OF_CLASSIFIERS)
    for key in conformal.stated():
        if key not in allowed:
            yield _not_for_task(("conformal", key), task, allowed)
    if task == "detection" and conformal.sensitivity is None:
        cause = "the config does not say which lesion sensitivity the threshold is to be calibrated to"
        yield Complaint(("conformal",), cause, "Add it, as in `conformal: {sensitivity: 0.9}`.", "MISSING_KEY")
    if conformal.method == "aps" and task in ("binary", "multilabel"):
        yield Complaint(
            ("conformal", "method"), "the method `aps` needs three or more mutually exclusive classes", "Use `lac`."
        )


def _abstention_complaints(stated: Uncertainty, draft: Draft) -> Iterator[Complaint]:
    selective, task = stated.selective, draft.settings.task
    if selective is None or "selective" not in _keys_of_task(draft):
        return
    if selective.coverage is not None and selective.risk is not None:
        yield Complaint(
            ("selective",), "the abstention threshold can be chosen for only one target", "Keep `coverage` or `risk`."
        )
    if task == "segmentation" and not selective.confidence:
        yield from _agreement_complaints(selective, list(stated.sampled_methods()))
    elif selective.agreement_of:
        cause = "only a segmentation without a `confidence` table abstains by agreement"
        yield Complaint(("selective", "agreement_of"), cause, "Remove it.")
    elif not selective.confidence and not task_of(draft).scores_classes:
        cause = f"abstention needs a confidence for each case, which the predictions of {task} do not provide"
        yield Complaint(("selective",), cause, "Add `confidence`, a table with one for each case.", "MISSING_KEY")


def _agreement_complaints(selective: Selective, methods: Sequence[str]) -> Iterator[Complaint]:
    """Checks that a segmentation without a table of confidences has exactly one method to take them from."""
    if not methods:
        cause = "abstention needs a confidence for each case, and a single mask does not provide one"
        remedy = "Add an `ensemble` or `mc_dropout` block, or `confidence`, a table with a confidence for each case."
        yield Complaint(("selective",), cause, remedy, "MISSING_KEY")
    elif selective.agreement_of is None and len(methods) > 1:
        cause = "several methods could give the confidence of each case"
        yield Complaint(("selective",), cause, f"Choose one, as in `agreement_of: {methods[0]}`.", "MISSING_KEY")
    elif selective.agreement_of and selective.agreement_of not in methods:
        cause = f"the `uncertainty` block has no `{selective.agreement_of}`"
        yield Complaint(("selective", "agreement_of"), cause, f"Write {series(methods, 'or')}.", "INVALID_SETTING")


def _ood_complaints(stated: Uncertainty, draft: Draft) -> Iterator[Complaint]:
    ood = stated.ood
    if ood is None:
        return
    if ood.column is None and (ood.method not in _FROM_OUTPUTS or ood.scores):
        cause = "the config does not say which column holds the out-of-distribution score"
        yield Complaint(("ood",), cause, "Add `column`, and `higher`.", "MISSING_KEY")
    elif (ood.column is None) != (ood.higher is None):
        remedy = "Say whether a higher score is `in` or `out` of distribution."
        yield Complaint(("ood",), "`column` and `higher` must be given together", remedy, "MISSING_KEY")


def _file_complaints(stated: Uncertainty, draft: Draft) -> Iterator[Complaint]:
    listed = [model.name for model in draft.models]
    finds_models = "releases" in draft.given or "results" in (draft.settings.medmnist or {})
    for named in stated.named_files():
        is_for_one_model = len(named.models or ()) == 1 or (len(listed) <= 1 and not finds_models)
        if not is_for_one_model and not any(MODEL in path for path in named.paths):
            cause = "there are several models, but these paths name the files of only one"
            yield Complaint((named.block, named.key), cause, "Put {model} in the path, in quotes.")
        unknown = sorted(set(named.models or ()) - set(listed))
        if unknown and draft.given.isdisjoint({"releases", "medmnist"}):
            cause = f"there is no model {unknown[0]!r}"
            yield Complaint(
                (named.block, "models"), cause, "Name one of the models of this assessment.", "INVALID_SETTING"
            )


OPTIONS = UncertaintyOptions
