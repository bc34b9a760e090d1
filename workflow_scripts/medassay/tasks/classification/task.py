"""Classification, as the rules see it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from medassay.cohort.cases import Cases
from medassay.cohort.characteristics import RowLabels
from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead, ResolvedLabels
from medassay.evaluation.pairing import Outcomes, Test
from medassay.evaluation.slices import Slice, whole_split
from medassay.evaluation.task import CaseWork, Evaluation, Measured, Request, Scoring, Task
from medassay.evaluation.units import Unit
from medassay.formats.tables import Table
from medassay.settings import Assessment
from medassay.stats.arrays import Floats, Ints
from medassay.stats.estimates import Estimate
from medassay.tasks.classification import headlines, labels, pairing, scores, thresholds, unit_column, unsure
from medassay.tasks.classification.calling import without_needless_threshold
from medassay.tasks.classification.case_rows import case_rows
from medassay.tasks.classification.classes import SUMMARY_TARGETS, Reference
from medassay.tasks.classification.cumulative import grade_or_higher
from medassay.tasks.classification.metrics import AUROC, SENSITIVITY
from medassay.tasks.classification.options import SOLE_OUTPUTS, ClassificationOptions
from medassay.tasks.classification.row_labels import row_labels
from medassay.tasks.classification.sample import Sample, Sampler
from medassay.tasks.classification.unlabelled import unlabelled_rows


class Classification(Task):
    """Binary, multiclass, multilabel and ordinal classification. `Task` describes the methods."""

    family = "classification"
    needs_many_events = measures_shortcuts = True
    main_metrics: Sequence[str] = ("auroc", "sensitivity", "specificity")

    def tunes(self, settings: Assessment) -> bool:
        return ClassificationOptions.of(settings).tunes_threshold

    def unlabelled_rows(self, cases: Cases, rows: Collection[int], settings: Assessment) -> Collection[int]:
        return unlabelled_rows(cases.table, rows, settings)

    def placeholder_reference(self, cohort: Cohort, n_cases: int) -> dict[str, Any]:
        return {**cohort.reference, "positives": [[] for _ in cohort.reference["targets"]]}

    def resolve_unsure_labels(
        self, table: Table, scored: Mapping[str, Collection[int]], settings: Assessment
    ) -> ResolvedLabels:
        return unsure.resolve_unsure_labels(table, scored, settings)

    def read_labels(self, rows: CaseRows, settings: Assessment) -> ReferenceRead:
        """Reads the labels from the cases table. A subclass may take them from elsewhere."""
        return labels.read_labels(rows, settings)

    def label_texts(self, table: Table, settings: Assessment) -> list[str]:
        return labels.label_texts(table, settings)

    def row_labels(
        self, texts: Sequence[str], cases: CaseRows, reference: dict[str, Any], settings: Assessment
    ) -> RowLabels | None:
        return row_labels(texts, cases.rows, Reference(**reference), settings)

    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        read = self.read_labels(cases, settings)
        read = replace(read, content={**read.content, "ordered": settings.task == "ordinal"})
        if unit_column.names_a_column(settings):
            units, notes, warnings = unit_column.read_units(cases, settings)
            content = {**read.content, "units": units}
            read = replace(read, content=content, notes=[*read.notes, *notes], warnings=[*read.warnings, *warnings])
        if settings.task == "multiclass" and settings.unit != "case":
            unit_column.require_one_class_per_unit(cases, Reference(**read.content), settings)
        return read

    def labels_of(self, cohort: Cohort, cases: Sequence[int]) -> object:
        reference, wanted = Reference(**cohort.reference), set(cases)
        listed = list(zip(reference.targets, reference.positives, strict=True))
        if reference.ignored:
            listed += zip((f"{target} (ignored)" for target in reference.targets), reference.ignored, strict=True)
        return sorted((name, [cohort.case_keys[case] for case in its if case in wanted]) for name, its in listed)

    def score_cases(self, request: Request, work: CaseWork) -> Scoring:
        settings = request.settings
        if request.model.scores in SOLE_OUTPUTS:  # the threshold is for the other models, on their scale
            settings = settings.with_options(threshold=None)
        thresholds.check_settings(settings, request.model, request.cohort.reference["targets"])
        return scores.score_cases(request.model, request.cohort, request.settings, request.known_cases)

    def case_columns(self, settings: Assessment) -> Sequence[str]:
        return "label", "score"

    def case_rows(self, run: Evaluation, split: str) -> Iterator[tuple[int, str, Sequence[object]]]:
        return case_rows(run, split)

    # Numba and SciPy are slow to import, so only the stage that needs one pays for it.
    def measure(self, run: Evaluation) -> Measured:
        from medassay.tasks.classification.measure import measure

        return measure(without_needless_threshold(run))

    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        return headlines.headline(Reference(**cohort.reference), estimates)

    def default_criterion(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        return headlines.default_criterion(Reference(**cohort.reference), estimates)

    def units(self, run: Evaluation) -> Sequence[Unit]:
        if run.settings.task != "multiclass":
            return tuple(Unit)
        if _has_patient_in_two_classes(run.cohort):
            return ()
        return (Unit.CASE, Unit.PATIENT_MEAN) if run.model.scores == "call" else tuple(Unit)

    def rows_for_unit(
        self, run: Evaluation, unit: Unit, estimates: Sequence[Estimate], headline: tuple[str, str]
    ) -> list[Estimate]:
        shown = headlines.shown_by_unit(headline, estimates)
        return [row for figure in shown for row in Task.rows_for_unit(self, run, unit, estimates, figure)]

    def events(self, run: Evaluation, part: Slice) -> dict[str, tuple[Ints, Ints | None]]:
        return _events(Sampler(run)(part))

    def events_of_derived_targets(self, run: Evaluation, part: Slice) -> dict[str, tuple[Ints, Ints | None]]:
        return _events(grade_or_higher(Sampler(run)(part))) if run.settings.task == "ordinal" else {}

    def gives_calls(self, run: Evaluation, split: str, target: str) -> bool:
        """Two values are calls, whatever they are. A reader who never calls some finding has one value there."""
        if run.settings.options.get("aggregate") == "vote" and run.model.scores != "call":
            return _has_two_values(Sampler(run)(whole_split(run, split)).scores)
        targets, values = run.cohort.reference["targets"], run.scored[split].values
        columns = values[:, [targets.index(target)]] if target in targets else values
        return any(_has_two_values(column) for column in (values, *columns.T)) or bool(np.isin(values, (0, 1)).all())

    def paired_tests(self, runs: tuple[Evaluation, Evaluation], parts: tuple[Slice, Slice]) -> Iterator[Test]:
        return pairing.delong_tests(Sampler(runs[0])(parts[0]), Sampler(runs[1])(parts[1]))

    def outcomes(self, run: Evaluation, part: Slice) -> Outcomes | None:
        return pairing.outcomes(without_needless_threshold(run), part)

    def manifest_fields(self, cohort: Cohort, defined: Sequence[Estimate]) -> dict[str, Any]:
        reference = Reference(**cohort.reference)
        if reference.binary:
            return {"classification": {"n_classes": 2, "averaging": []}}
        # A model that gives only the predicted class has no AUROC, but its sensitivity is averaged too.
        measured = {row.target for row in defined if row.metric == AUROC.name}
        if not measured and headlines.are_of_calls(defined):
            measured = {row.target for row in defined if row.metric == SENSITIVITY.name}
        averaging = ["one_vs_rest"] if measured.intersection(reference.targets) else []
        averaging += [name for name in SUMMARY_TARGETS if name in measured]
        return {"classification": {"n_classes": max(2, len(reference.targets)), "averaging": averaging}}


def _events(sample: Sample) -> dict[str, tuple[Ints, Ints | None]]:
    events: dict[str, tuple[Ints, Ints | None]] = {}
    for target, name in enumerate(sample.targets):
        rows = sample.rows_of(target)
        n_cases = 1 if sample.cases_per_unit is None else sample.cases_per_unit[rows]
        patients, positive = np.repeat(sample.patients[rows], n_cases), np.repeat(sample.labels[rows, target], n_cases)
        events[name] = patients[positive], patients[~positive]
    return events


def _has_two_values(scores: Floats) -> bool:
    lowest, highest = scores.min(), scores.max()
    return bool(lowest < highest and ((scores == lowest) | (scores == highest)).all())


def _has_patient_in_two_classes(cohort: Cohort) -> bool:
    patients_by_class = [{cohort.patients[case] for case in cases} for cases in cohort.reference["positives"]]
    return sum(map(len, patients_by_class)) > len(set(cohort.patients))


TASK: Task = Classification()
