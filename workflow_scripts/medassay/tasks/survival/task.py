"""Time to event, as the rules see it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from medassay.cohort.characteristics import RowLabels
from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead
from medassay.evaluation.slices import Slice, whole_split
from medassay.evaluation.task import CaseWork, Evaluation, Measured, Request, Scoring, Task
from medassay.evaluation.units import Unit
from medassay.formats.tables import Table
from medassay.settings import Assessment
from medassay.stats.arrays import Ints
from medassay.stats.estimates import Estimate
from medassay.stats.metric import Metric
from medassay.tasks.survival.gate import MANIFEST_RULES
from medassay.tasks.survival.metrics import C_INDEX
from medassay.tasks.survival.options import SurvivalOptions
from medassay.tasks.survival.outcomes import CENSORED, EVENT, Outcomes, event_texts, read_outcomes
from medassay.tasks.survival.risk_groups import RiskGroups, group_of
from medassay.tasks.survival.sample import Sample, patient_units
from medassay.tasks.survival.scores import read_scores


class Survival(Task):
    """Models of the time to one kind of event, under right censoring. `Task` describes the methods."""

    needs_many_events = True
    main_metrics = ("c_index", "auroc", "oe_ratio")

    def tunes(self, settings: Assessment) -> bool:
        return SurvivalOptions.of(settings).risk_groups_from == "tuning"

    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        return read_outcomes(cases, settings)

    def label_texts(self, table: Table, settings: Assessment) -> list[str]:
        return event_texts(table, settings)

    def row_labels(
        self, texts: Sequence[str], cases: CaseRows, reference: dict[str, Any], settings: Assessment
    ) -> RowLabels | None:
        has_class = np.array(texts)[:, None] == np.array([EVENT, CENSORED])
        return RowLabels([EVENT, CENSORED], has_class, has_class.any(axis=1), "classes")

    def labels_of(self, cohort: Cohort, cases: Sequence[int]) -> object:
        times, events = cohort.reference["times"], cohort.reference["events"]
        return [(cohort.case_keys[case], times[case], events[case]) for case in cases]

    def score_cases(self, request: Request, work: CaseWork) -> Scoring:
        return read_scores(request)

    def case_columns(self, settings: Assessment) -> Sequence[str]:
        risks = [f"risk@{horizon.level}" for horizon in SurvivalOptions.of(settings).horizons]
        return "time", "event", "score", *risks, "model_risk_group"

    def case_rows(self, run: Evaluation, split: str) -> Iterator[tuple[int, str, Sequence[object]]]:
        part, groups = whole_split(run, split), RiskGroups.of(run, split)
        sample = Sample.of(run, part, Outcomes.of(run.cohort))
        membership = group_of(sample.ranking, groups.cut_points)
        if sample.unit == "patient":
            membership = membership[patient_units(part)]
        times, events = run.cohort.reference["times"], run.cohort.reference["events"]
        no_risks = [None] * len(SurvivalOptions.of(run.settings).horizons)
        for case, scores, group in zip(
            part.scored.cases.tolist(), part.scored.values.tolist(), membership, strict=True
        ):
            risks = scores if sample.are_risks else no_risks
            yield case, "all", (times[case], events[case], scores[-1], *risks, groups.names[group])

    # Numba is slow to import, so only the stage that needs it pays for it.
    def measure(self, run: Evaluation) -> Measured:
        from medassay.tasks.survival.measure import measure

        return measure(run)

    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        return "all", C_INDEX.name

    def units(self, run: Evaluation) -> Sequence[Unit]:
        return () if Outcomes.of(run.cohort).conflicts_within(run.cohort.patients) else tuple(Unit)

    def events(self, run: Evaluation, part: Slice) -> dict[str, tuple[Ints, Ints | None]]:
        has_event = Outcomes.of(run.cohort).events[part.scored.cases]
        return {"all": (part.patients[has_event], None)}

    def events_behind(self, run: Evaluation, part: Slice, metric: Metric) -> dict[str, tuple[Ints, Ints | None]]:
        """A metric at a horizon rests on the events by then, which may be far fewer than those of all follow-up."""
        outcomes = Outcomes.of(run.cohort).at(part.scored.cases)
        for horizon in SurvivalOptions.of(run.settings).horizons:
            if horizon.level == metric.level:
                with_event, without = outcomes.event_by(horizon.time), outcomes.followed_beyond(horizon.time)
                return {"all": (part.patients[with_event], part.patients[without])}
        return self.events(run, part)

    def manifest_fields(self, cohort: Cohort, defined: Sequence[Estimate]) -> dict[str, Any]:
        return {"metrics": MANIFEST_RULES.listed_names(row.definition for row in defined)}


TASK: Task = Survival()
