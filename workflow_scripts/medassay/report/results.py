"""Everything that a report may show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from medassay.cohort.cohort import Cohort
from medassay.cohort.folds import Folds
from medassay.errors import Problem
from medassay.notes import Note
from medassay.settings import Assessment, Bootstrap, Model
from medassay.stats.estimates import Estimate
from medassay.stats.labels import is_of_folds, period_subgroup, split_name
from medassay.stats.metric import Metric
from medassay.verdicts import GateResult

if TYPE_CHECKING:
    from medassay.report.parts import ReportPart, TaskReport


@dataclass(frozen=True)
class ModelResults:
    """What the stages found about one model."""

    model: Model
    gate: GateResult
    crash: str = ""
    problems: list[Problem] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    estimates: list[Estimate] = field(default_factory=list)
    figures: dict[str, dict[str, Any]] = field(default_factory=dict)  # by split
    about: dict[str, Any] = field(default_factory=dict)  # as the task's scoring left it
    further_gates: list[GateResult] = field(default_factory=list)  # of its optional stages
    unread: list[str] = field(default_factory=list)  # files in its input folders

    @property
    def gates(self) -> list[GateResult]:
        return [self.gate, *self.further_gates]

    @property
    def name(self) -> str:
        return self.model.name

    def find(self, split: str, target: str, metric: str, subgroup: str = "all") -> Estimate | None:
        """Returns that row of `metrics.csv`, if there is one."""
        return self._index.get((split, subgroup, target, metric))

    def find_each(
        self, split: str, target: str, metrics: Iterable[str], subgroup: str = "all"
    ) -> list[Estimate | None]:
        """Returns the same for each of several metrics."""
        return [self.find(split, target, metric, subgroup) for metric in metrics]

    def value(self, split: str, target: str, metric: str) -> float | None:
        """Returns the estimate for the whole split, or None where it is absent or undefined."""
        row = self.find(split, target, metric)
        return row.estimate if row else None

    @cached_property
    def _index(self) -> dict[tuple[str, str, str, str], Estimate]:
        return {(row.cohort, row.subgroup, row.target, row.metric): row for row in self.estimates}


@dataclass(frozen=True)
class AnalysisResults:
    """What a stage found about the study as a whole. It goes by the name of its gate."""

    gate: GateResult
    content: dict[str, Any]  # empty where it has no results
    notes: list[Note]


@dataclass(frozen=True)
class Results:
    """One assessment's results, with the parts that know how to show them."""

    settings: Assessment
    bootstrap: Bootstrap
    task: "TaskReport"
    further_parts: Sequence["ReportPart"]  # of the analyses, and then of the audits
    show_ids: bool
    cohort: Cohort | None
    headline: tuple[str, str] | None  # target and metric
    lead: tuple[str, str] | None  # the same, or what the design names in its place
    problems: list[Problem]
    pixels: dict[str, Any]  # the pixel audit's evidence; empty where there are no images
    export_notes: list[Note]
    split_gate: GateResult
    design_gate: GateResult
    models: list[ModelResults]
    provenance: dict[str, Any]
    downstream: list[dict[str, Any]] = field(default_factory=list)  # the briefs of those assessments
    release: dict[str, Any] = field(default_factory=dict)  # release.json
    analyses: list[AnalysisResults] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    ledger: list[dict[str, Any]] = field(default_factory=list)
    evaluations: list[dict[str, Any]] = field(default_factory=list)  # this run's, among the ledger's entries
    n_broken_lines: int = 0

    @property
    def parts(self) -> list["ReportPart"]:
        return [self.task, *self.further_parts]

    @property
    def measured(self) -> list[ModelResults]:
        return [model for model in self.models if model.estimates]

    @property
    def has_results(self) -> bool:
        """Whether anything was measured, of a model or of the study as a whole."""
        return bool(self.measured or any(analysis.content for analysis in self.analyses))

    @property
    def study_gates(self) -> list[GateResult]:
        """The gates that belong to no one model."""
        return [self.split_gate, *(analysis.gate for analysis in self.analyses), self.design_gate]

    @property
    def splits(self) -> list[str]:
        """The evaluated splits."""
        return self.cohort.evaluate_on if self.cohort else []

    @property
    def models_in_answers(self) -> list[ModelResults]:
        """Those that the first screen describes: the newest candidate and its baseline, or else the last two models."""
        models = {model.name: model for model in self.measured}
        if self.candidates:
            candidate, decision = list(self.candidates.items())[-1]
            if compared := [models[name] for name in (candidate, decision["baseline"]) if name in models]:
                return compared
        return self.measured[::-1][:2]

    @property
    def first_split(self) -> str:
        """The split of the headline. It needs a cohort, as the next two properties do."""
        return self.splits[0]

    @property
    def headline_target(self) -> str:
        assert self.headline
        return self.headline[0]

    @property
    def headline_metric(self) -> str:
        assert self.headline
        return self.headline[1]

    @property
    def is_patient_level(self) -> bool:
        """Whether the cases' patients are known."""
        return bool(self.cohort and self.cohort.patient_level)

    @property
    def candidates(self) -> dict[str, dict[str, Any]]:
        """Each candidate's entry in `release.json`. The newest is last."""
        return dict(self.release.get("candidates", {}))

    @property
    def unread(self) -> list[str]:
        return list(dict.fromkeys(file for model in self.models for file in model.unread))

    @property
    def lead_rows(self) -> dict[str, Estimate]:
        """Each model's headline."""
        if not self.cohort or not self.lead:
            return {}
        rows = {model.name: model.find(self.first_split, *self.lead) for model in self.measured}
        return {name: row for name, row in rows.items() if row}

    @property
    def counts(self) -> dict[str, str]:
        """The counts behind a row, with each heading. Patients are counted only where they are known."""
        headings = {"n_patients": "Patients"} if self.is_patient_level else {}
        headings["n_cases"] = "Cases"
        if self.task.events_heading:
            headings["n_events"] = self.task.events_heading
        return headings

    @property
    def unit(self) -> str:
        return self.settings.unit

    @property
    def intervals(self) -> str:
        level = "patient-level" if self.is_patient_level else "case-level"
        return f"{100 * self.bootstrap.level:g}% {level} confidence intervals"

    @property
    def ci(self) -> str:
        """The short name of the intervals, such as `95% CI`."""
        return f"{100 * self.bootstrap.level:g}% CI"

    def split_title(self, split: str) -> str:
        """Returns a split's name for the start of a line, such as `Test set`."""
        name = split_name(split)
        if self.cohort and (scheme := self.cohort.scheme_of(split)):
            name = scheme
        elif self.cohort and self.cohort.is_divided(split):
            name += ", all folds pooled"
        return name[0].upper() + name[1:]

    def listed_folds(self, split: str) -> Folds | None:
        """Returns the folds, if each has results of its own in this split."""
        folds = self.cohort.folds if self.cohort else None
        return folds if folds and folds.is_listed and split in folds.layouts else None

    @cached_property
    def target_noun(self) -> str:
        """What the task's targets are, such as `class` or `structure`."""
        return self.task.subgroup_view(self, self.first_split).target_noun

    def name_of(self, target: str) -> str:
        """Returns what a reader calls a class or a structure."""
        return self.cohort.name_of(target) if self.cohort else target

    def estimates_on(self, split: str) -> Iterator[Estimate]:
        """Yields every model's rows for one split, except those of folds and periods, which are shown apart."""
        has_folds = self.listed_folds(split) is not None
        for model in self.measured:
            for row in model.estimates:
                if row.subgroup.startswith(period_subgroup("")):
                    continue
                if row.cohort == split and not (has_folds and is_of_folds(row.subgroup)):
                    yield row

    def definition(self, metric: str) -> Metric:
        """Returns the record of the metric of this name, or a stand-in where this run has no estimate of it."""
        return self._definitions.get(metric) or Metric.unknown(metric)

    @cached_property
    def _definitions(self) -> dict[str, Metric]:
        return {row.metric: row.definition for model in self.models for row in model.estimates}


def curves_by_target(models: Iterable[ModelResults], split: str, curve: str) -> dict[str, dict[str, Any]]:
    """Returns, for each target, the curve of each model that has one. `curve` is its key in a model's `figures`."""
    curves: dict[str, dict[str, Any]] = {}
    for model in models:
        for target, data in model.figures.get(split, {}).get(curve, {}).items():
            curves.setdefault(target, {})[model.name] = data
    return curves
