"""Regression, as the rules see it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from medassay.cohort.cases import Cases
from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead
from medassay.evaluation.task import CaseWork, Evaluation, Measured, Request, Scoring, Task
from medassay.evaluation.units import Unit
from medassay.settings import Assessment
from medassay.stats.estimates import Estimate
from medassay.tasks.regression import read
from medassay.tasks.regression.gate import MANIFEST_RULES
from medassay.tasks.regression.measure import TARGET, measure
from medassay.tasks.regression.metrics import MAE


class Regression(Task):
    clinical_use = "quantitative_measurement"
    main_metrics = ("mae", "bias")

    def companion(self, metric: str) -> str | None:
        """A shift brings one limit of agreement nearer to 0, so a criterion on it alone would reward a bias."""
        limits = ["loa_lower_distance", "loa_upper_distance"]
        return limits[1 - limits.index(metric)] if metric in limits else None

    def unlabelled_rows(self, cases: Cases, rows: Collection[int], settings: Assessment) -> Collection[int]:
        return read.unlabelled_rows(cases.table, rows, settings)

    def placeholder_reference(self, cohort: Cohort, n_cases: int) -> dict[str, Any]:
        return {"values": [0.0] * n_cases}

    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        return read.read_reference(cases, settings)

    def labels_of(self, cohort: Cohort, cases: Sequence[int]) -> object:
        return sorted((cohort.case_keys[case], cohort.reference["values"][case]) for case in cases)

    def score_cases(self, request: Request, work: CaseWork) -> Scoring:
        return read.score_cases(request)

    def case_columns(self, settings: Assessment) -> Sequence[str]:
        return "label", "score", "error"

    def case_rows(self, run: Evaluation, split: str) -> Iterator[tuple[int, str, Sequence[object]]]:
        scored = run.scored[split]
        for case, (reference, predicted) in zip(scored.cases.tolist(), scored.values.tolist(), strict=True):
            yield case, TARGET, (reference, predicted, predicted - reference)

    def measure(self, run: Evaluation) -> Measured:
        return measure(run)

    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        return TARGET, MAE.name

    def units(self, run: Evaluation) -> Sequence[Unit]:
        return Unit.CASE, Unit.PATIENT_MEAN

    def manifest_fields(self, cohort: Cohort, defined: Sequence[Estimate]) -> dict[str, Any]:
        return {"metrics": MANIFEST_RULES.listed_names(row.definition for row in defined)}


TASK: Task = Regression()
