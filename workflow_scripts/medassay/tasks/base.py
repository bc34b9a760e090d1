"""What the rules ask of a task."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from medassay.io.cohort import Cohort, CohortReader
from medassay.io.patients import Patient
from medassay.io.roster import Roster
from medassay.io.write import replacing
from medassay.settings import Assessment, Bootstrap, Model
from medassay.stats.arrays import Bools, Ints
from medassay.stats.estimates import Estimate

if TYPE_CHECKING:
    from medassay.pixels.sources import Source


@dataclass(frozen=True)
class Scored:
    """One model's values for the cases of one split."""

    cases: Ints  # positions in the cohort, rising
    values: NDArray[Any]  # a row a case
    raw: NDArray[Any] | None = None  # the outputs as they were saved, for a task that also needs those

    def only(self, kept: Bools) -> "Scored":
        return Scored(self.cases[kept], self.values[kept], None if self.raw is None else self.raw[kept])


@dataclass(frozen=True)
class Scoring:
    splits: dict[str, Scored]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # further results, by name


@dataclass(frozen=True)
class Evaluation:
    """Everything that one model's numbers depend on."""

    settings: Assessment
    model: Model
    bootstrap: Bootstrap
    cohort: Cohort
    scored: dict[str, Scored]


@dataclass(frozen=True)
class Findings:
    estimates: list[Estimate]
    figures: dict[str, Any] = field(default_factory=dict)  # what the report draws, as plain JSON
    warnings: list[str] = field(default_factory=list)  # for the report's first screen


class Task(CohortReader, Protocol):
    family: str  # its name in a metrics manifest, and its section in the report
    case_columns: tuple[str, ...]  # of `per_case.csv`, after `target`

    def pictures(self, settings: Assessment, cohort: Cohort, roster: Roster) -> "Source":
        """What the pixel audit compares."""

    def score_cases(
        self, model: Model, cohort: Cohort, settings: Assessment, known_cases: Mapping[str, Patient]
    ) -> Scoring:
        """Reads one model's predictions and joins them to the cohort."""

    def case_rows(self, run: Evaluation, split: str) -> Iterable[tuple[int, str, Sequence[object]]]:
        """A case's position in the cohort, a target, and the values of `case_columns`."""

    def measure(self, run: Evaluation) -> Findings: ...

    def calibrate(self, run: Evaluation) -> Findings: ...

    def headline(self, cohort: Cohort) -> tuple[str, str]:
        """The target and the metric that sum a model up."""

    def manifest_fields(self, cohort: Cohort, defined: Sequence[Estimate]) -> dict[str, Any]:
        """The task's own part of the metrics manifest, from the estimates that have a value."""


def save_scored(path: Path, splits: dict[str, Scored]) -> None:
    arrays: dict[str, Any] = {"splits": np.array(list(splits), dtype=str)}
    for number, scored in enumerate(splits.values()):
        arrays |= {f"{name}{number}": array for name, array in vars(scored).items() if array is not None}
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **arrays)


def load_scored(path: Path) -> dict[str, Scored]:
    with np.load(path, allow_pickle=False) as arrays:
        splits = enumerate(arrays["splits"].tolist())
        return {split: Scored(arrays[f"cases{n}"], arrays[f"values{n}"], arrays.get(f"raw{n}")) for n, split in splits}
