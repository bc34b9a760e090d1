"""The base class of a task's options, and the groups of keys that several tasks take."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal

from pydantic import Field

from medassay.options.base import AssessmentOptions, Complaint, Draft, ModelOptions, Options
from medassay.options.types import Choice, Count, NonEmpty, Number, Positive, Text
from medassay.settings import Model


class TaskOptions(AssessmentOptions):
    """A task's keys, and what the workflow must know of the task before it reads any file.

    The defaults suit a task whose reference standard is in the cases table, and whose predictions are a table.
    """

    # Where a folder serves several values of `task`, the keys that only some of them take.
    only_for: ClassVar[Mapping[str, Sequence[str]]] = {}
    # The keys that change only the words of the report, and so are no part of the analysis plan in the ledger.
    wording_keys: ClassVar[tuple[str, ...]] = ()
    # The roles that the task adds to `columns`, each with its description.
    column_roles: ClassVar[Mapping[str, str]] = {}
    # Whether the assessment may do without `models` and `releases`.
    offers_models: ClassVar[bool] = False
    # Whether predictions may be a file for each case, which jobs of their own then score in batches.
    has_case_files: ClassVar[bool] = False
    # Whether a model gives each case a score for each class, as uncertainty and saliency need.
    scores_classes: ClassVar[bool] = False
    # Whether each case has an error of its own, which abstention can lower.
    has_case_risk: ClassVar[bool] = False

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        if draft.given.isdisjoint({"cases", "readers"}):  # the readers' ratings can list the cases
            yield Complaint(
                (), "the key 'cases' is missing", "Give the path of a table with one row per case.", "MISSING_KEY"
            )

    def cohort_files(self) -> list[str]:
        """The files that the cohort is read from, beside the tables of cases and splits."""
        return []

    def case_folders(self) -> list[str]:
        """The folders, with a file for each case, that every model is scored against."""
        return []

    def prediction_paths(self, model: Model) -> list[str]:
        """The files and folders that hold a model's outputs."""
        return model.prediction_paths()

    def model_tables(self, model: Model) -> list[str]:
        """The further tables that a model is scored from."""
        return []

    def further_models(self, taken: Sequence[str]) -> list[Model]:
        """The models that these keys name, beside those that are listed. None has a name among `taken`."""
        return []


class UnitKeys(Options):
    unit: Choice[Literal["case", "patient"]] = Field(
        "case",
        description="The unit of analysis: `case` or `patient`. With either, the confidence intervals come from "
        "resampling patients.",
    )
    aggregate: Choice[Literal["max", "mean"]] | None = Field(
        None,
        description="How the scores of the cases of one patient are combined: `max` or `mean`. Required with `unit: "
        "patient`.",
    )

    def unit_complaints(self, draft: Draft) -> Iterator[Complaint]:
        if self.unit == "patient" and "aggregate" not in draft.given:
            cause = "the config does not say how the scores of the cases of one patient are combined"
            yield Complaint(("unit",), cause, "Add `aggregate: max` or `aggregate: mean`.", "MISSING_KEY")
        unit_was_refused = "unit" in draft.given and not self.is_stated("unit")
        if self.aggregate and self.unit != "patient" and not unit_was_refused:
            yield Complaint(
                ("aggregate",),
                "this has no effect when the unit of analysis is the case",
                "Add `unit: patient`, or remove it.",
            )


class AveragedUnitKeys(UnitKeys):
    """For a task that measures each case's error, so that a patient's is their mean."""

    aggregate: Choice[Literal["max", "mean"]] | None = Field(
        None,
        description="How the results of the cases of one patient are combined. With `unit: patient`, this must be "
        "`mean`.",
    )

    def unit_complaints(self, draft: Draft) -> Iterator[Complaint]:
        yield from super().unit_complaints(draft)
        if self.aggregate == "max":
            cause = (
                "the maximum would take the best overlap but the worst distance of each patient, which is no "
                "meaningful summary"
            )
            yield Complaint(("aggregate",), cause, "Use `aggregate: mean`.", "INVALID_SETTING")


class ClassNameKeys(Options):
    classes: NonEmpty[list[Text]] | None = Field(
        None,
        description="The classes, in order. The default is those found in the reference standard. They must be "
        "listed if the grades are not numbers (lowest first), or if a model scores a class that no case has.",
    )
    class_aliases: dict[str, Text] = Field(
        {},
        description="Maps other names of a class, in labels and in column names, to its name in the results. Each "
        "label is mapped only once, so `{1: 0, 2: 1}` turns 1 into 0 and 2 into 1.",
    )
    negative_label: Text | None = Field(
        None, description="The label that means no finding. For a binary task, it is the negative class."
    )
    ignore_classes: list[Text] = Field([], description="Classes that occur in the files but are not to be assessed.")


class CaseFileOptions(TaskOptions):
    """For a task whose predictions may be a file for each case."""

    has_case_files: ClassVar[bool] = True

    batch_size: Count | None = Field(
        None,
        description="How many prediction files one job scores. The default is 20, or more if that is needed to stay "
        "within 50 jobs per model.",
    )
    grid_tolerance_mm: Positive | None = Field(
        None,
        description="The largest distance in mm between the voxel grids of two files, anywhere in the volume, at "
        "which they still count as the same grid. The default is a twentieth of the shortest side of a voxel.",
    )

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        return iter(())  # the files can list the cases

    def for_cohort(self) -> dict[str, Any]:
        return {key: value for key, value in super().for_cohort().items() if key != "batch_size"}


class ScoresKey(ModelOptions):
    scores: Choice[Literal["probability", "logit", "score"]] = Field(
        "probability",
        description="What the outputs of the model are: `probability`, `logit`, or `score` for any other number that "
        "is higher for a positive case. Calibration is not assessed for `score`.",
    )


class WhereKey(ModelOptions):
    where: dict[str, Text] = Field(
        {},
        description="Selects the rows of this model from a table that holds several, as in `{reader: 1}`. It is "
        "required if the table has a `model` column with several values.",
    )


class ThresholdKey(ModelOptions):
    threshold: Number | None = Field(
        None,
        description="A fixed threshold for this model alone, which replaces the `threshold` of the assessment. It "
        "suits a clinical score with an established cut-off.",
    )
