"""One candidate against its baseline, from their estimates to the entry of `release.json`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from medassay.analyses.release import reasons, remarks
from medassay.analyses.release.budget import at_error_rate
from medassay.analyses.release.changes import ChangedPatient, TargetChanges, patient_changes, subgroup_changes
from medassay.analyses.release.criteria import Criterion, with_companions
from medassay.analyses.release.differences import (
    BOOTSTRAP,
    Difference,
    differences,
    models_with_calls_only,
    spread_of,
)
from medassay.analyses.release.evidence import Evidence
from medassay.analyses.release.resolution import allowance_for
from medassay.analyses.release.verdict import INCONCLUSIVE, REPLACE, Verdict, judge
from medassay.cohort.cohort import Cohort
from medassay.evaluation.pairing import Key, Side
from medassay.evaluation.slices import EVERYONE
from medassay.evaluation.task import Task
from medassay.notes import Note, in_words
from medassay.phrases import listing
from medassay.stats.labels import FOLD_MEAN, fold_subgroup


@dataclass(frozen=True)
class Comparison:
    """All that was found of one candidate.

    Attributes:
        remarks: What the criteria alone would hide. They follow the verdict's reason wherever it is shown.
        criteria: What each criterion was judged on. Their rows have their margins and verdicts.
        changes: The patients newly missed and newly caught, counted for each target.
        worst_subgroup: The subgroup in which the first criterion's figure does worst.
        too_small: The subgroups that are too small to judge that figure in.
        rows: Those of `comparison.csv`.
        by_fold: Those of the first criterion's figure in a cross-validation: pooled, in each fold, and their mean.
        subgroups_corrected: Whether a subgroup of patients has a p-value, to which Holm's correction was applied.
    """

    verdict: Verdict
    remarks: list[Note] = field(default_factory=list)
    criteria: list[Evidence] = field(default_factory=list)
    changes: list[TargetChanges] = field(default_factory=list)
    worst_subgroup: Difference | None = None
    too_small: list[str] = field(default_factory=list)
    rows: list[Difference] = field(default_factory=list)
    changed_patients: list[ChangedPatient] = field(default_factory=list)
    by_fold: list[Difference] = field(default_factory=list)
    subgroups_corrected: bool = False

    def to_json(self) -> dict[str, Any]:
        """Returns the candidate's entry in `release.json`. One that could not be compared has only its verdict."""
        entry: dict[str, Any] = {
            "verdict": self.verdict.verdict,
            "reason": in_words([self.verdict.reason, *self.remarks]),
            "patients_needed": self.verdict.patients_needed,
        }
        if not self.criteria:
            return entry
        if self.by_fold:
            entry["by_fold"] = [row.to_json() for row in self.by_fold]
        return {
            **entry,
            "beyond_the_numbers": reasons.beyond_the_numbers(self.verdict.reason),
            "remarks": [str(remark) for remark in self.remarks],
            "collapse": remarks.collapse_in_brief(self.remarks),
            "criteria": [
                {
                    **item.row.to_json(),
                    "better": item.row.definition.better,
                    "unseen_loss": item.unseen_loss,
                    "allowance": asdict(item.allowance) if item.allowance else None,
                    "error_rate": item.error_rate,
                    "worst_case": item.criterion.sign * item.worst_case if item.row.gain_interval else None,
                    "expected_gain": item.criterion.expected_gain,
                }
                for item in self.criteria
            ],
            "changes": self.changes,
            "worst_subgroup": self.worst_subgroup.to_json() if self.worst_subgroup else None,
            "too_small": self.too_small,
            "paired_tests": sorted({row.method for row in self.rows} - {BOOTSTRAP}),
            "subgroups_corrected": self.subgroups_corrected,
        }


def compare(
    task: Task,
    baseline: Side,
    candidate: Side,
    criteria: Sequence[Criterion],
    *,
    allow_for_rare_failures: bool,
    error_rate: float | None = None,
) -> Comparison:
    """Judges a candidate against its baseline. Both must have been scored on the same cases.

    Args:
        criteria: Those of the config, to which the task may add their companions.
        allow_for_rare_failures: Whether `replace` must survive failures that are too rare to show in the test set.
        error_rate: The chance of a false `replace` that an error budget allows this comparison.
    """
    baseline, candidate = task.comparable(baseline, candidate)
    criteria = with_companions(criteria, task, baseline, candidate)
    rows = differences(task, baseline, candidate)
    bootstrap_rows = {row.key: row for row in rows if row.method == BOOTSTRAP}
    evidence = [_evidence(task, baseline, candidate, criterion, bootstrap_rows) for criterion in criteria]
    if not allow_for_rare_failures:
        evidence = [replace(item, unseen_loss=0, allowance=None) for item in evidence]
    level = candidate.run.bootstrap.level
    if error_rate is not None:
        evidence = [at_error_rate(item, error_rate, level) for item in evidence]
    verdict, judged_rows = judge(evidence, level)
    bootstrap_rows |= {row.key: row for row in judged_rows}

    notes = []
    if verdict.verdict in (REPLACE, INCONCLUSIVE):
        notes += remarks.collapse(baseline, candidate, list(bootstrap_rows.values()), task.target_noun)
    if notes:  # advice to test more patients would suggest that nothing else stands in the way
        verdict = replace(verdict, reason=reasons.without_size_needed(verdict.reason))
    notes += remarks.likeness(baseline, candidate)
    if verdict.verdict == REPLACE:
        notes += remarks.unbounded_loss(evidence)
    if not allow_for_rare_failures:
        notes.append(remarks.IGNORES_RARE_FAILURES)

    changes, changed_patients = patient_changes(task, baseline, candidate)
    cohort = candidate.run.cohort
    of_subgroups = [row for row in rows if not cohort.is_fold_subgroup(row.subgroup)]
    worst_subgroup, too_small = subgroup_changes(of_subgroups, criteria[0])
    return Comparison(
        verdict=verdict,
        remarks=notes,
        criteria=[replace(item, row=row) for item, row in zip(evidence, judged_rows, strict=True)],
        changes=changes,
        worst_subgroup=worst_subgroup,
        too_small=too_small,
        rows=[*bootstrap_rows.values(), *(row for row in rows if row.method != BOOTSTRAP)],
        changed_patients=changed_patients,
        by_fold=_by_fold(bootstrap_rows, criteria[0], cohort),
        subgroups_corrected=any(row.subgroup != EVERYONE and row.p_value is not None for row in of_subgroups),
    )


def _by_fold(rows: Mapping[Key, Difference], criterion: Criterion, cohort: Cohort) -> list[Difference]:
    if not (cohort.folds and cohort.folds.is_listed and cohort.is_divided(criterion.cohort)):
        return []
    subgroups = [EVERYONE, *map(fold_subgroup, cohort.folds.names), FOLD_MEAN]
    keys = [(criterion.cohort, subgroup, criterion.target, criterion.definition.name) for subgroup in subgroups]
    return [rows[key] for key in keys if key in rows]


def _evidence(
    task: Task, baseline: Side, candidate: Side, criterion: Criterion, rows: Mapping[Key, Difference]
) -> Evidence:
    row = rows.get(criterion.key) or Difference(
        baseline.name, candidate.name, criterion.cohort, criterion.subgroup, criterion.target, criterion.definition
    )
    estimate = candidate.estimates.get(criterion.key)
    cohort = candidate.run.cohort
    evidence = Evidence(
        criterion,
        row,
        spread=None,
        n_patients=estimate.n_patients if estimate else 0,
        name=row.name_in(cohort, task.target_noun),
        unit=row.definition.unit_in(candidate.run.about),
        counted="patient" if cohort.patient_level else "case",
    )
    if models := models_with_calls_only(task, (baseline, candidate), row):
        why_invalid = Note(
            "CALLS_NOT_SCORES",
            "{figure} needs continuous scores, but the predictions of {models} are yes/no decisions with a single "
            "operating point. Compare the models by sensitivity and specificity instead.",
            models=listing(models, separator=" and "),
            figure=evidence.name,
        )
        return replace(evidence, why_invalid=why_invalid)
    if row.ci_low is None:
        return evidence
    # The mean of the folds rests on the same patients as the pooled value.
    of_same_patients = replace(row, subgroup=EVERYONE) if row.subgroup == FOLD_MEAN else row
    allowance = allowance_for(task, baseline, candidate, of_same_patients)
    loss = allowance.loss if allowance else 0.0
    return replace(evidence, spread=spread_of(baseline, candidate, row), unseen_loss=loss, allowance=allowance)
