"""What the assessment of one uncertainty method hands back."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from medassay.evaluation.slices import Slice
from medassay.notes import Note
from medassay.stats.arrays import Floats
from medassay.stats.estimates import Estimate

ALL_CLASSES = "all"  # the target of a value that belongs to no one class


class CaseRow(NamedTuple):
    """One row of `per_case_uncertainty.csv`."""

    split: str
    case: int  # its position in the cohort
    target: str


class ManifestFields(TypedDict, total=False):
    """The fields of `uncertainty_manifest.json` that one method's results can fill in."""

    coverage_target: float
    coverage_validated: bool
    coverage_shortfall: str
    conformal_per_class: bool
    ensemble_members: int
    ensemble_independent: bool
    mc_dropout_active_at_inference: bool
    ood_method: str
    ood_heldout_set: str
    selective_prediction: bool
    selective_target: float | None


@dataclass
class MethodResult:
    """The results of one method for one model.

    Attributes:
        manifest: The fields of the manifest that these results bear out.
        methods: What it adds to the manifest's `uncertainty_method`.
        is_point_prediction: Whether it shows no uncertainty after all, as when its draws are all the same.
        findings: By verdict code, what to say if the gate gives that verdict, in more detail than the gate has.
        figures: By split, what the report draws, as plain JSON.
        per_case: The values of each of its columns of `per_case_uncertainty.csv`.
    """

    estimates: list[Estimate] = field(default_factory=list)
    manifest: ManifestFields = field(default_factory=ManifestFields)
    methods: list[str] = field(default_factory=list)
    is_point_prediction: bool = False
    findings: dict[str, str] = field(default_factory=dict)
    figures: dict[str, dict[str, Any]] = field(default_factory=dict)
    per_case: dict[str, dict[CaseRow, object]] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)

    def add_per_case(self, column: str, part: Slice, target: str, values: NDArray[Any]) -> None:
        """Adds one target's values to a column of `per_case_uncertainty.csv`.

        Args:
            values: One for each case of `part`, or one for each of its patients, which their cases then share.
        """
        cells = self.per_case.setdefault(column, {})
        for case, value in zip(part.scored.cases.tolist(), by_case(part, values).tolist(), strict=True):
            cells[CaseRow(part.split, case, target)] = value

    def add_flags_per_case(self, column: str, part: Slice, target: str, flags: Floats) -> None:
        """Does the same for values of 0 and 1, which are written as whole numbers. A NaN leaves its cell empty."""
        cells = [None if math.isnan(flag) else int(flag) for flag in flags.tolist()]
        self.add_per_case(column, part, target, np.array(cells, dtype=object))


def by_case(part: Slice, values: NDArray[Any]) -> NDArray[Any]:
    """Returns a value for each case of `part`, given one for each of its cases or one for each of its patients."""
    if len(values) == len(part.patients):
        return values
    _, patient_of_case = np.unique(part.patients, return_inverse=True)
    return values[patient_of_case]
