"""Classification, as the rules see it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from medassay.cohort.characteristics import RowLabels
from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead, ResolvedLabels
from medassay.evaluation.pairing import Outcomes, Test
from medassay.evaluation.slices import Slice
from medassay.evaluation.task import CaseWork, Evaluation, Measured, Request, Scoring, Task
from medassay.evaluation.units import Unit
from medassay.formats.tables import Table
from medassay.phrases import count
from medassay.progress import counted
from medassay.settings import Assessment
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.estimates import Estimate
from medassay.tasks.classification import labels, pairing, scores, thresholds, unsure
from medassay.tasks.classification.classes import SUMMARY_TARGETS, Reference
from medassay.tasks.classification.metrics import AUROC
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.classification.row_labels import row_labels
from medassay.tasks.classification.sample import Sampler


class Classification(Task):
    """Binary, multiclass, multilabel and ordinal classification. `Task` describes the methods."""

    family = "classification"
    needs_many_events = measures_shortcuts = True
    main_metrics: Sequence[str] = ("auroc", "sensitivity", "specificity")

    def tunes(self, settings: Assessment) -> bool:
        return ClassificationOptions.of(settings).tunes_threshold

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
        reference = Reference(**read.content)
        if settings.task == "multiclass" and settings.unit == "patient":
            _require_one_class_per_patient(cases, reference)
        return read

    def labels_of(self, cohort: Cohort, cases: Sequence[int]) -> object:
        reference, wanted = Reference(**cohort.reference), set(cases)
        return sorted(
            (target, [cohort.case_keys[case] for case in positives if case in wanted])
            for target, positives in zip(reference.targets, reference.positives, strict=True)
        )

    def score_cases(self, request: Request, work: CaseWork) -> Scoring:
        thresholds.check_settings(request.settings, request.model, request.cohort.reference["targets"])
        return scores.score_cases(request.model, request.cohort, request.settings, request.known_cases)

    def case_columns(self, settings: Assessment) -> Sequence[str]:
        return "label", "score"

    def case_rows(self, run: Evaluation, split: str) -> Iterator[tuple[int, str, Sequence[object]]]:
        reference, scored = Reference(**run.cohort.reference), run.scored[split]
        truth = reference.labels(len(run.cohort.case_ids)).astype("uint8")
        for case, values in zip(counted("writing cases", scored.cases.tolist()), scored.values, strict=True):
            for target, label, score in zip(reference.targets, truth[case].tolist(), values.tolist(), strict=True):
                yield case, target, (label, score)

    # Numba and SciPy are slow to import, so only the stage that needs one pays for it.
    def measure(self, run: Evaluation) -> Measured:
        from medassay.tasks.classification.measure import measure

        return measure(run)

    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        reference = Reference(**cohort.reference)
        target = reference.targets[0] if reference.binary else "macro"
        return target, AUROC.name

    def units(self, run: Evaluation) -> Sequence[Unit]:
        if run.settings.task == "multiclass" and _has_patient_in_two_classes(run.cohort):
            return ()
        return tuple(Unit)

    def events(self, run: Evaluation, part: Slice) -> dict[str, tuple[Ints, Ints | None]]:
        reference = Reference(**run.cohort.reference)
        labels = reference.labels(len(run.cohort.case_ids))[part.scored.cases]
        if run.settings.unit == "patient":
            labels = _labels_of_their_patients(labels, part.patients, are_grades=run.settings.task == "ordinal")
        return {
            name: (part.patients[positive], part.patients[~positive])
            for name, positive in zip(reference.targets, labels.T, strict=True)
        }

    def gives_calls(self, run: Evaluation, split: str, target: str) -> bool:
        """Two values are calls, whatever they are. A reader who never calls some finding has one value there."""
        targets, values = run.cohort.reference["targets"], run.scored[split].values
        columns = values[:, [targets.index(target)]] if target in targets else values
        return any(_has_two_values(column) for column in (values, *columns.T)) or bool(np.isin(values, (0, 1)).all())

    def paired_tests(self, runs: tuple[Evaluation, Evaluation], parts: tuple[Slice, Slice]) -> Iterator[Test]:
        return pairing.delong_tests(Sampler(runs[0])(parts[0]), Sampler(runs[1])(parts[1]))

    def outcomes(self, run: Evaluation, part: Slice) -> Outcomes | None:
        return pairing.outcomes(run, part)

    def manifest_fields(self, cohort: Cohort, defined: Sequence[Estimate]) -> dict[str, Any]:
        reference = Reference(**cohort.reference)
        if reference.binary:
            return {"classification": {"n_classes": 2, "averaging": []}}
        with_auroc = {row.target for row in defined if row.metric == AUROC.name}
        averaging = ["one_vs_rest"] if with_auroc.intersection(reference.targets) else []
        averaging += [name for name in SUMMARY_TARGETS if name in with_auroc]
        return {"classification": {"n_classes": max(2, len(reference.targets)), "averaging": averaging}}


def _labels_of_their_patients(labels: Bools, patients: Ints, *, are_grades: bool) -> Bools:
    """Gives each case the labels of its patient: every class that any of their cases has, or their highest grade."""
    by_patient = np.zeros((patients.max(initial=0) + 1, labels.shape[1]), dtype=bool)
    np.logical_or.at(by_patient, patients, labels)
    if are_grades:
        n_from_this_grade_up = by_patient[:, ::-1].cumsum(axis=1)[:, ::-1]
        by_patient &= n_from_this_grade_up == 1
    return by_patient[patients]


def _has_two_values(scores: Floats) -> bool:
    lowest, highest = scores.min(), scores.max()
    return bool(lowest < highest and ((scores == lowest) | (scores == highest)).all())


def _has_patient_in_two_classes(cohort: Cohort) -> bool:
    patients_by_class = [{cohort.patients[case] for case in cases} for cases in cohort.reference["positives"]]
    return sum(map(len, patients_by_class)) > len(set(cohort.patients))


def _require_one_class_per_patient(cases: CaseRows, reference: Reference) -> None:
    first_rows: dict[str, dict[int, int]] = defaultdict(dict)  # by patient, and then by class
    for target, positives in enumerate(reference.positives):
        for case in positives:
            first_rows[cases.patients[case]].setdefault(target, cases.rows[case])
    mixed = [sorted(rows.values()) for rows in first_rows.values() if len(rows) > 1]
    if mixed:
        cause = (
            f"{count(len(mixed), 'patient has', 'patients have')} cases of different classes, so no single label "
            "applies"
        )
        remedy = "Use `unit: case`, or `task: multilabel`."
        raise cases.table.refuse(cause, remedy, rows=min(mixed), code="INVALID_SETTING")


TASK: Task = Classification()
