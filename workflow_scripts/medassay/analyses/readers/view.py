"""A reader study's findings, as the report's parts look them up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from medassay.analyses.readers.gate import GATE
from medassay.analyses.readers.options import Readers, readers_of
from medassay.analyses.readers.result import Difference, Findings, Row
from medassay.analyses.readers.study import LONE_ARM
from medassay.report.results import Results
from medassay.stats.metric import Metric

TOPIC = "readers"  # of the report's section


@dataclass(frozen=True)
class View:
    results: Results
    findings: Findings

    @classmethod
    def of(cls, results: Results) -> "View | None":
        """Returns None where the assessment has no reader study, or where that has no results."""
        content = next((analysis.content for analysis in results.analyses if analysis.gate.gate == GATE), None)
        return cls(results, Findings.from_json(content)) if content else None

    @cached_property
    def options(self) -> Readers:
        return readers_of(self.results.settings)

    @property
    def panel(self) -> dict[str, Any]:
        """Its `arms` and `readers` by name, with `n_cases` and `n_patients`."""
        return dict(self.findings.content["panel"])

    @property
    def design(self) -> dict[str, Any]:
        """It is empty where no reader was compared with a reference standard."""
        return dict(self.findings.content.get("design", {}))

    @property
    def arms(self) -> list[str]:
        """The baseline comes first."""
        return sorted(self.panel["arms"], key=lambda arm: arm != self.design.get("baseline"))

    @property
    def has_arms(self) -> bool:
        return self.arms != [LONE_ARM]

    @property
    def candidates(self) -> list[str]:
        """The arms and the models that are compared with the baseline."""
        return list(dict.fromkeys(row.candidate for row in self.findings.comparison))

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(row.target for row in self.findings.performance))

    def metrics_of(self, target: str) -> list[str]:
        return list(dict.fromkeys(row.metric for row in self.findings.performance if row.target == target))

    def metric(self, name: str) -> Metric:
        return Metric(**self.design["metrics"][name])

    def find(self, arm: str, reader: str, target: str, metric: str) -> Row | None:
        """Returns that row of `performance.csv`, if there is one."""
        return self._index.get((arm, reader, target, metric))

    def differences(self, *, of_models: bool) -> list[Difference]:
        """Returns the rows of `comparison.csv` for the models, or else those for the arms."""
        return [row for row in self.findings.comparison if self.is_model(row.candidate) == of_models]

    def is_model(self, name: str) -> bool:
        return name not in self.panel["arms"]

    def name_of(self, target: str) -> str:
        """Returns what a radiologist calls a target."""
        if target.startswith(">=") and self.results.settings.task == "ordinal":
            return f"grade {target.removeprefix('>=')} or higher"
        return "all classes" if target == "all" else self.results.name_of(target)

    def subject(self, target: str, metric: str, *, within_a_sentence: bool = False) -> str:
        """Returns a metric's label, with its target where the study has several."""
        label = self.metric(metric).label
        if within_a_sentence and label[1:].islower():
            label = label.lower()
        return label if target == "all" or len(self.targets) == 1 else f"{label} for {self.name_of(target)}"

    @cached_property
    def _index(self) -> dict[tuple[str, str, str, str], Row]:
        return {(row.arm, row.reader, row.target, row.metric): row for row in self.findings.performance}
