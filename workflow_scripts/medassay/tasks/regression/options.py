"""The config keys of regression."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

from pydantic import Field

from medassay.evaluation.options import AveragedUnitKeys, TaskOptions, WhereKey
from medassay.options.base import Complaint, Draft, ModelOptions
from medassay.options.types import Choice, NonEmpty, NotNegative, Text, as_list


class RegressionOptions(AveragedUnitKeys, TaskOptions):
    """For the task `regression`. See [Continuous outputs](regression.md)."""

    title: ClassVar[str] = "Regression"
    per_model: ClassVar[type[ModelOptions]] = WhereKey
    column_roles: ClassVar[Mapping[str, str]] = {
        "label": "The reference value, in the cases table.",
        "score": "The predicted value, in the predictions.",
    }
    late_keys: ClassVar[tuple[str, ...]] = ("tolerance", "true_value")

    units: Text | None = Field(
        None,
        description="The units of the reference values and the predictions, such as `months` or `mL`. They are shown "
        'with the results, and nothing is converted. With `"%"`, a cell such as `55%` is read as 55.',
    )
    tolerance: NotNegative | NonEmpty[list[NotNegative]] | None = Field(
        None,
        description="The largest error that is clinically acceptable, or a list of several. Each gives a metric such "
        "as `within@5`.",
    )
    true_value: Choice[Literal["varies", "constant"]] = Field(
        "varies",
        description="Whether the true value `varies` between the cases of a patient, or is `constant`, so that they "
        "are replicate measurements. It chooses the formula of the limits of agreement.",
    )
    aggregate: Choice[Literal["mean"]] | None = Field(
        None,
        description="With `unit: patient`, this must be `mean`. Each patient then weighs the same, and each case is "
        "still compared with its own reference value.",
    )

    @property
    def tolerances(self) -> list[float]:
        return sorted(set(as_list(self.tolerance)))

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        yield from super().complaints(draft)
        if self.unit == "patient" and "aggregate" not in draft.given:
            cause = "the config does not say how the cases of one patient are combined"
            yield Complaint(("unit",), cause, "Add `aggregate: mean`.", "MISSING_KEY")
        else:
            yield from self.unit_complaints(draft)


OPTIONS = RegressionOptions
