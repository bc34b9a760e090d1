"""Which splits are scored, and which of their cases."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from medassay.cohort.cases import Cases
from medassay.cohort.partitions import SplitNames, count_cases, is_fold, split_order
from medassay.errors import Problems
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment, Need, refuse_setting
from medassay.stats.labels import split_name


@dataclass(frozen=True)
class SplitPlan:
    """The splits that the config asks to have scored."""

    evaluate_on: list[str]  # the headline's split comes first
    tune_on: str | None
    must_tune: bool  # if not, a tuning split is used only where the cases have one
    tunes_on_held_out: bool = False  # each fold's threshold then comes from the other folds, and `tune_on` is None

    @property
    def scored(self) -> list[str]:
        if self.tune_on and self.tune_on not in self.evaluate_on:
            return [*self.evaluate_on, self.tune_on]
        return self.evaluate_on


def plan_splits(settings: Assessment, names: SplitNames, *, task_tunes: bool) -> SplitPlan:
    """Returns the splits to score. `task_tunes` says whether the task fixes anything on the tuning split."""
    must_tune = task_tunes or Need.TUNING_SPLIT in settings.needs
    tune_on = names.name(settings.tune_on) if must_tune or settings.analysis_uses_tuning_split else None
    evaluate_on = list(dict.fromkeys(map(names.name, settings.evaluate_on)))
    evaluate_on.sort(key=lambda split: (split != "test", split in (tune_on, "train", "val")))
    return SplitPlan(evaluate_on, tune_on, must_tune)


@dataclass
class Selection:
    """The cases of every split. Those of the scored splits may then be narrowed down.

    Attributes:
        rows: Each split's cases, each as its first row in the cases table.
        patients: For each row of the table, a text that is equal for two rows exactly when they are one patient's.
        n_listed: How many cases each split had before any was left out.
        fold_rows: For each split whose cases have folds, the rows of each fold, with those that were left out.
        pools_folds: Whether the split `val` holds the held-out cases of a cross-validation.
    """

    cases: Cases
    settings: Assessment
    plan: SplitPlan
    rows: dict[str, set[int]]
    patients: list[str]
    n_listed: dict[str, int]
    fold_rows: dict[str, dict[str, set[int]]]
    pools_folds: bool
    notes: list[Note]
    warnings: list[Note] = field(default_factory=list)

    def keep_annotated(self, annotated: Collection[str]) -> None:
        """Leaves out the scored cases whose keys are not among those that the reference names."""
        for split in self.plan.scored:
            rows = {row for row in self.rows[split] if self.cases.ids.keys[row] in annotated}
            if not rows:
                cause = f"the reference has no annotation for any case in the split {split!r}"
                raise refuse_setting(
                    self.settings,
                    "only_annotated",
                    cause,
                    "Check that the reference covers this split, and that its case ids match those of the cases table.",
                    code="MISSING_CASE",
                )
            warning = Note(
                "ONLY_ANNOTATED_CASES",
                "Only cases that are listed in the reference annotations were included: {n_annotated:,} of {cases}.",
                n_annotated=len(rows),
                cases=count_cases(len(self.rows[split]), split),
                split=split,
            )
            self.warnings.append(warning)
            self.rows[split] = rows

    def leave_out_unsure(self, unsure_rows: Collection[int]) -> None:
        """Leaves out the scored cases with an unsure label.

        Where the patient is the unit, all their cases go: the rest could make a positive patient look negative.
        """
        for split in self.plan.scored:
            rows = self.rows[split]
            left_out, reason = rows.intersection(unsure_rows), "the reference label was uncertain"
            if not left_out:
                continue
            if self.settings.unit == "patient":
                unsure_patients = {self.patients[row] for row in left_out}
                left_out = {row for row in rows if self.patients[row] in unsure_patients}
                reason = f"{count(len(unsure_patients), 'patient')} had an uncertain reference label, "
                reason += "and all cases of such a patient are excluded"
            if left_out == rows:
                cause = f"excluding the uncertain labels leaves no case in the split {split!r}"
                remedy = "Set `unsure_labels` so that uncertain labels count as positive or as negative."
                raise refuse_setting(self.settings, "unsure_labels", cause, remedy, code="INVALID_SETTING")
            warning = Note(
                "UNSURE_CASES_LEFT_OUT",
                "The {set_name} was analysed without {cases} out of {n_cases:,}, because {reason}.",
                split=split,
                set_name=split_name(split),
                cases=count(len(left_out), "case"),
                n_cases=len(rows),
                reason=reason,
            )
            self.warnings.append(warning)
            self.rows[split] = rows - left_out

    def scored_rows(self) -> NDArray[np.intp]:
        """Returns the rows of all scored cases, sorted by their ids."""
        return np.array(sorted(self._scored_rows(), key=self.cases.ids.keys.__getitem__), dtype=np.intp)

    def unused_splits(self) -> dict[str, int]:
        """Returns the size of each further split that has cases which are not scored."""
        further_splits = self.rows.keys() - {*self.plan.scored, "train", "val"}
        return {split: len(self.rows[split]) for split in further_splits if self.rows[split] - self._scored_rows()}

    def sizes(self) -> dict[str, dict[str, int]]:
        """Returns each split's numbers of cases, of patients, and of cases that were left out."""
        return {
            split: {
                "cases": len(self.rows[split]),
                "patients": len(set(map(self.patients.__getitem__, self.rows[split]))),
                "unannotated": self.n_listed[split] - len(self.rows[split]),
            }
            for split in sorted(self.rows, key=split_order)
        }

    def _scored_rows(self) -> set[int]:
        return set[int]().union(*(self.rows[split] for split in self.plan.scored))


def select_cases(cases: Cases, plan: SplitPlan, settings: Assessment) -> Selection:
    """Sorts the cases into their splits, and refuses a scored split that has none."""
    first_row = list(range(len(cases.table)))
    for repeated in cases.repeats:
        for row in repeated:
            first_row[row] = repeated[0]
    rows: dict[str, set[int]] = defaultdict(set)
    fold_rows: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for row, split, fold in cases.members:
        rows[split].add(first_row[row])
        if fold:
            fold_rows[split][fold].add(first_row[row])

    notes = []
    pools_folds = "val" in fold_rows
    if settings.has_folds:
        plan = _with_tuning_on_folds(plan, rows, fold_rows, settings)
    elif "val" in plan.scored and "val" not in rows and cases.out_of_fold:
        pools_folds = True
        rows["val"] = {first_row[row] for row, _ in cases.out_of_fold}
        template = (
            "The validation set pools the held-out cases of every cross-validation fold. Its results are valid only "
            "if each prediction is out-of-fold, that is, made by the model that was not trained on that case."
        )
        notes.append(Note("FOLDS_POOLED", template))
    if not plan.must_tune and plan.tune_on not in rows:  # an OOD detector then has its AUROC, and no operating point
        plan = replace(plan, tune_on=None)
    _refuse_empty_splits(plan, list(rows), settings)
    patients = [patient.identity(settings.patient_scope) for patient in cases.patients]
    n_listed = {split: len(split_rows) for split, split_rows in rows.items()}
    return Selection(cases, settings, plan, dict(rows), patients, n_listed, dict(fold_rows), pools_folds, notes)


def _with_tuning_on_folds(
    plan: SplitPlan, rows: Mapping[str, set[int]], fold_rows: Mapping[str, Mapping[str, set[int]]], settings: Assessment
) -> SplitPlan:
    """Where a cross-validation has no cases to spare for tuning, thresholds are tuned on its held-out cases."""
    held_out = next((split for split in ("test", "val") if _holds_out(split, rows, fold_rows)), None)
    if held_out is None or not plan.must_tune or Need.TUNING_SPLIT in settings.needs:
        return plan
    lacks_validation_set = plan.tune_on == "val" and "val" not in rows
    if lacks_validation_set and held_out not in plan.evaluate_on:
        return replace(plan, tune_on=held_out)
    leads_with_tuning_split = plan.tune_on == plan.evaluate_on[0] and _holds_out(plan.evaluate_on[0], rows, fold_rows)
    if lacks_validation_set or leads_with_tuning_split:
        return replace(plan, tune_on=None, tunes_on_held_out=True)
    return plan


def _holds_out(split: str, rows: Mapping[str, set[int]], fold_rows: Mapping[str, Mapping[str, set[int]]]) -> bool:
    """Whether the folds differ in their cases of this split, unlike those that share one test set."""
    return split in fold_rows and any(of_fold != rows[split] for of_fold in fold_rows[split].values())


def _refuse_empty_splits(plan: SplitPlan, splits: list[str], settings: Assessment) -> None:
    problems = Problems()
    the_splits = f"The splits are {quoted(sorted(splits), most=12)}."
    for split in plan.evaluate_on:
        if split not in splits:
            remedy = f"{the_splits} Name one of them, or map a name with `split_aliases`."
            if any(map(is_fold, splits)) or str(settings.splits).lower().endswith(".json"):
                remedy += " To pool the held-out cases of all folds, set `evaluate_on: val`."
            cause = f"no case is in {split!r}"
            problems.add(*refuse_setting(settings, "evaluate_on", cause, remedy, code="UNKNOWN_SPLIT").problems)
    if plan.tune_on and plan.tune_on not in splits:
        tuned = "uncertainty" if Need.TUNING_SPLIT in settings.needs else "the threshold"
        cause = f"{tuned} is to be tuned on {plan.tune_on!r}, but no case is in that split"
        if Need.TUNING_SPLIT in settings.needs:
            other_way = "list the validation cases in `cases`, with a `split` column"
        else:
            other_way = "give `threshold` as a number that was fixed beforehand"
        remedy = f"{the_splits} Set `tune_on` to one that is not evaluated, or {other_way}."
        problems.add(*refuse_setting(settings, "tune_on", cause, remedy, code="UNKNOWN_SPLIT").problems)
    problems.raise_any()
