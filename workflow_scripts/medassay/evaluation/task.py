"""What the rules ask of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from medassay.cohort.all_cases import AllCases
from medassay.cohort.cases import Cases
from medassay.cohort.characteristics import RowLabels
from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead, ResolvedLabels
from medassay.cohort.patients import Patient
from medassay.evaluation.pairing import Outcomes, Side, Test
from medassay.evaluation.units import Unit
from medassay.formats.tables import Table
from medassay.formats.write import replacing
from medassay.notes import Note
from medassay.settings import Assessment, Bootstrap, Model
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.estimates import Estimate
from medassay.stats.metric import Metric
from medassay.verdicts import Claim

if TYPE_CHECKING:
    from medassay.audits.pixels.sources import Source
    from medassay.evaluation.slices import Slice


@dataclass(frozen=True)
class Scored:
    """One model's values for the cases of one split."""

    cases: Ints  # positions in the cohort, rising
    values: NDArray[Any]  # a row a case
    raw: NDArray[Any] | None = None  # the outputs as they were saved, for a task that also needs those
    # Tables with any number of rows a case, such as its objects. Their `cases` may repeat.
    items: dict[str, "Scored"] = field(default_factory=dict)

    def only(self, kept: Bools) -> "Scored":
        items = {name: table.only(np.isin(table.cases, self.cases[kept])) for name, table in self.items.items()}
        return Scored(self.cases[kept], self.values[kept], None if self.raw is None else self.raw[kept], items)


@dataclass(frozen=True)
class Scoring:
    """One model's predictions, read and joined to the cohort."""

    splits: dict[str, Scored]
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # further results, by their path in the model's folder
    about: dict[str, Any] = field(default_factory=dict)  # what later stages need to read the values, as plain JSON


# A key of `Scoring.about`: the header and the rows of a table of what matched what, which `medassay check` prints.
MATCHES = "matches"


@dataclass(frozen=True)
class CaseJob:
    """All that scoring one case from its own files depends on."""

    split: str
    case: int
    files: dict[str, str]  # by their role
    options: dict[str, Any]  # plain JSON


@dataclass(frozen=True)
class Request:
    """One model, to be read and joined to the cohort."""

    model: Model
    cohort: Cohort
    settings: Assessment
    known_cases: Mapping[str, Patient]


CaseResult = dict[str, Any]
CaseWork = Callable[[Sequence[CaseJob]], list[CaseResult]]  # does the jobs, or fetches what their batches found


@dataclass(frozen=True)
class Evaluation:
    """Everything that one model's numbers depend on."""

    settings: Assessment
    model: Model
    bootstrap: Bootstrap
    cohort: Cohort
    scored: dict[str, Scored]
    about: dict[str, Any] = field(default_factory=dict)
    numbers_only: bool = False  # only the numbers are wanted, and no figures
    # Where it is given, it gathers each row's resampled values, by split, subgroup, target and metric.
    replicates: dict[tuple[str, str, str, str], Floats] | None = None
    # The caller will drop the rows of these, so a task may save the time of measuring them.
    unwanted_targets: Collection[str] = ()
    unwanted_subgroups: Collection[str] = ()


@dataclass(frozen=True)
class Measured:
    """What a task or an analysis finds for one model."""

    estimates: list[Estimate]
    figures: dict[str, Any] = field(default_factory=dict)  # for each split, what the report draws, as plain JSON
    warnings: list[Note] = field(default_factory=list)  # for the report's first screen
    claims: list[Claim] = field(default_factory=list)  # for the metrics gate
    captioned: list[Note] = field(default_factory=list)  # the estimates' notes that the report's captions say once

    def joined_with(self, other: "Measured") -> "Measured":
        splits = dict.fromkeys([*self.figures, *other.figures])
        return Measured(
            [*self.estimates, *other.estimates],
            {split: {**self.figures.get(split, {}), **other.figures.get(split, {})} for split in splits},
            [*self.warnings, *other.warnings],
            [*self.claims, *other.claims],
            [*self.captioned, *other.captioned],
        )


class Task(ABC):
    """What the workflow asks of a task, in the order that it asks.

    A task must read its reference standard, read a model's predictions, list them by case, measure them and name its
    headline. Every other method has a default that suits a task without that feature.
    """

    needs_many_events = False  # whether the design gate warns of a class that few patients have; see `events`
    measures_shortcuts = False  # whether it tests the config's `subgroups` as factors that could stand in for a finding
    predicts_every_case = True  # whether a model's files name each case that it was run on, even with nothing found
    main_metrics: Sequence[str] = ()  # the names of those that are tested between subgroups, beside the headline
    target_noun = "class"  # what a sentence calls one of its targets

    @property
    def family(self) -> str:
        """Its name in a metrics manifest, which is that of its folder."""
        return type(self).__module__.split(".")[-2]

    @property
    def clinical_use(self) -> str:
        """Its name in the manifest of a generative model whose images it tests."""
        return self.family

    # Reading the cohort. These make it the cohort's `CohortReader`.

    def tunes(self, settings: Assessment) -> bool:
        """Whether it fixes something on the tuning split, which must then be scored too."""
        return False

    def cases_table(self, settings: Assessment) -> Table | None:
        """The cases, where something other than the config's `cases` lists them."""
        return None

    def cases_to_score(self, settings: Assessment, known: Collection[str]) -> Collection[str] | None:
        """The keys of the cases that can be evaluated, where not all the `known` ones can."""
        return None

    def unlabelled_rows(self, cases: Cases, rows: Collection[int], settings: Assessment) -> Collection[int]:
        """Those of these rows that have no reference standard yet. Only a monitored study asks."""
        return ()

    def placeholder_reference(self, cohort: Cohort, n_cases: int) -> dict[str, Any]:
        """A `reference` for that many cases without a label, so that `score_cases` can read their predictions."""
        return cohort.reference

    def resolve_unsure_labels(
        self, table: Table, scored: Mapping[str, Collection[int]], settings: Assessment
    ) -> ResolvedLabels:
        """The cases table with blank and uncertain labels replaced. `scored` has the rows of each scored split."""
        return ResolvedLabels(table)

    @abstractmethod
    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        """Reads the reference standard of the scored cases, as plain JSON. It becomes the cohort's `reference`."""

    def label_texts(self, table: Table, settings: Assessment) -> list[str]:
        """Each row's label as it is written, so that a case that is listed twice can be checked."""
        return [""] * len(table)

    def row_labels(
        self, texts: Sequence[str], cases: CaseRows, reference: dict[str, Any], settings: Assessment
    ) -> RowLabels | None:
        """The classes of every row of the cases table, for a paper's Table 1. None where cases have no classes."""
        return None

    def labels_of(self, cohort: Cohort, cases: Sequence[int]) -> object:
        """The reference standard of these cases, as plain JSON. By its hash the ledger tells when labels change."""
        return cohort.reference

    def images(self, settings: Assessment, cohort: Cohort, all_cases: AllCases) -> "Source":
        """What the pixel audit compares."""
        from medassay.audits.pixels.sources import from_folder

        return from_folder(str(settings.images), all_cases.cases)

    # Reading a model's predictions.

    def case_jobs(self, request: Request) -> list[CaseJob]:
        """Where each case has files of its own. This lists them and reads none."""
        return []

    def score_case(self, job: CaseJob, *, measuring: bool) -> CaseResult:
        """Plain JSON. Without `measuring` it only reads the files, and leaves out the slow part."""
        raise NotImplementedError

    @abstractmethod
    def score_cases(self, request: Request, work: CaseWork) -> Scoring:
        """Reads one model's predictions and joins them to the cohort."""

    @abstractmethod
    def case_columns(self, settings: Assessment) -> Sequence[str]:
        """Those of `per_case.csv` after `target`."""

    @abstractmethod
    def case_rows(self, run: Evaluation, split: str) -> Iterable[tuple[int, str, Sequence[object]]]:
        """A case's position in the cohort, a target, and the values of `case_columns`."""

    # Measuring.

    @abstractmethod
    def measure(self, run: Evaluation) -> Measured:
        """Every metric, with its interval, for each split and subgroup. `slices.estimate_everywhere` does the work."""

    @abstractmethod
    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        """The target and the metric that sum a model up."""

    def default_criterion(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        """The target and the metric on which a release rests, where the config names none."""
        return self.headline(cohort, estimates)

    def units(self, run: Evaluation) -> Sequence[Unit]:
        """The units of analysis that the headline can have."""
        return ()

    def rows_for_unit(
        self, run: Evaluation, unit: Unit, estimates: Sequence[Estimate], headline: tuple[str, str]
    ) -> list[Estimate]:
        """The rows that show the headline by one of its `units`, from among the `estimates` by that unit."""
        rows = [row for row in estimates if (row.target, row.metric) == headline]
        return [replace(row, definition=row.definition.at(unit.value)) for row in rows]

    def events(self, run: Evaluation, part: "Slice") -> dict[str, tuple[Ints, Ints | None]]:
        """For each class, the patient of each case that has it, and of each that does not where those count."""
        return {}

    def events_behind(self, run: Evaluation, part: "Slice", metric: Metric) -> dict[str, tuple[Ints, Ints | None]]:
        """The same for one metric, where some metrics rest on fewer of them than others do."""
        return self.events(run, part)

    def events_of_derived_targets(self, run: Evaluation, part: "Slice") -> dict[str, tuple[Ints, Ints | None]]:
        """The same for targets that join several classes, such as a grade or higher."""
        return {}

    def case_risks(self, run: Evaluation, part: "Slice") -> Floats:
        """Each case's error, from 0 for a right answer to 1, which abstention is meant to lower.

        A task gives this if its options have `has_case_risk` and not `scores_classes`. A classifier's risk is a wrong
        call, which the analysis works out from the scores.

        Returns:
            One value for each of `part.scored.cases`, and no NaN. With `unit: patient` the analysis averages them.
        """
        raise NotImplementedError

    # Comparing two models.

    def mismatch(self, pair: tuple[Evaluation, Evaluation]) -> str:
        """Why two models that have the same cases still cannot be compared, if so."""
        return ""

    def comparable(self, baseline: Side, candidate: Side) -> tuple[Side, Side]:
        """Their estimates over the same units, where a model's own predictions decide which of them count."""
        return baseline, candidate

    def companion(self, metric: str) -> str | None:
        """The metric that covers what `comparable` leaves out of this one, and so is a release criterion beside it."""
        return None

    def gives_calls(self, run: Evaluation, split: str, target: str) -> bool:
        """Whether the model's scores for that target are mere calls, with one operating point."""
        return False

    def paired_tests(self, runs: tuple[Evaluation, Evaluation], parts: tuple["Slice", "Slice"]) -> Iterable[Test]:
        """Of the second model against the first, beside the bootstrap."""
        return ()

    def outcomes(self, run: Evaluation, part: "Slice") -> Outcomes | None:
        """What each case has, what the model finds of it, and its false alarms."""
        return None

    # Declaring the results.

    def manifest_fields(self, cohort: Cohort, defined: Sequence[Estimate]) -> dict[str, Any]:
        """The task's own part of the metrics manifest, from the estimates that have a value."""
        return {}

    def downstream_fields(self, clinical_uses: Sequence[str]) -> dict[str, Any]:
        """The part of the manifest that says which of the config's `downstream` assessments tested this model."""
        return {}


def with_own_threshold(model: Model, settings: Assessment, cohort: Cohort) -> tuple[Assessment, Cohort]:
    """A model with a threshold of its own, or with no use for one, tunes none and needs no predictions for that."""
    if model.threshold is None and model.scores not in ("grade", "call"):
        return settings, cohort
    if not settings.analysis_uses_tuning_split or model.scores == "score":
        cohort = replace(cohort, tune_on=None, splits={split: cohort.splits[split] for split in cohort.evaluate_on})
    if cohort.folds:
        cohort = replace(cohort, folds=replace(cohort.folds, tunes_on_held_out=False))
    return settings.with_options(threshold=model.threshold), cohort


def save_scored(path: Path, splits: dict[str, Scored]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **_arrays(splits, ""))


def load_scored(path: Path) -> dict[str, Scored]:
    with np.load(path, allow_pickle=False) as arrays:
        return _tables(arrays, "")


def _arrays(tables: dict[str, Scored], prefix: str) -> dict[str, Any]:
    arrays: dict[str, Any] = {f"{prefix}names": np.array(list(tables), dtype=str)}
    for number, table in enumerate(tables.values()):
        stem = f"{prefix}{number}."
        arrays |= {stem + name: array for name, array in vars(table).items() if isinstance(array, np.ndarray)}
        arrays |= _arrays(table.items, stem)
    return arrays


def _tables(arrays: Mapping[str, Any], prefix: str) -> dict[str, Scored]:
    tables = {}
    for number, name in enumerate(arrays[f"{prefix}names"].tolist()):
        stem = f"{prefix}{number}."
        items = _tables(arrays, stem)
        tables[name] = Scored(arrays[f"{stem}cases"], arrays[f"{stem}values"], arrays.get(f"{stem}raw"), items)
    return tables
