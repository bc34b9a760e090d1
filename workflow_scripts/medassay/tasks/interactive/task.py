"""Interactive segmentation, as the rules see it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead
from medassay.evaluation.averages import cells
from medassay.evaluation.case_files import find_predictions
from medassay.evaluation.pairing import Outcomes, Side
from medassay.evaluation.slices import Slice
from medassay.evaluation.task import CaseJob, CaseResult, CaseWork, Evaluation, Measured, Request, Scored, Scoring, Task
from medassay.formats.tables import Table
from medassay.formats.values import word_key
from medassay.phrases import count
from medassay.settings import Assessment, refuse_setting
from medassay.stats.estimates import Estimate
from medassay.tasks.interactive import checks, log, metrics, steps
from medassay.tasks.interactive.measure import measure
from medassay.tasks.interactive.options import DEFAULT_TARGETS, InteractiveModelOptions
from medassay.tasks.interactive.runs import ONE_ARM, RunsRead, RunTable, arm_name, interactions_of, tabulate, targets_of
from medassay.tasks.segmentation.jobs import mask_jobs
from medassay.tasks.segmentation.metrics import DICE
from medassay.tasks.segmentation.scores import gather, score_folder
from medassay.tasks.segmentation.task import TASK as SEGMENTATION


class Interactive(Task):
    """A model's predictions are a log, perhaps with final masks beside it, or a mask for each interaction.

    A split's items are its `runs` and, where there are masks, the final `masks` as segmentation scores them.
    """

    family = "interactive"
    main_metrics = ("final_dice", "final_iou")
    clinical_use = "segmentation"

    def cases_table(self, settings: Assessment) -> Table | None:
        if not settings.cases:
            return SEGMENTATION.cases_table(settings)
        if Path(settings.cases).is_dir():
            remedy = "Add `reference`, the folder of reference masks."
            raise refuse_setting(
                settings,
                "reference",
                "the cases cannot be listed from a folder of predicted masks",
                remedy,
                code="MISSING_KEY",
            )
        return log.cases_in_log(settings)

    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        read = SEGMENTATION.read_reference(cases, settings) if settings.reference else ReferenceRead({}, [])
        arm_names = {arm: arm_name(arm) for arm in (ONE_ARM, *interactions_of(settings).arms)}
        return replace(read, target_names=arm_names | read.target_names)

    def case_jobs(self, request: Request) -> list[CaseJob]:
        if _has_a_mask_per_step(request):
            return steps.step_jobs(request, RunsRead())
        final_masks = InteractiveModelOptions.of(request.model).masks
        if not final_masks:
            return []
        return mask_jobs(request, find_predictions(request, final_masks))

    def score_case(self, job: CaseJob, *, measuring: bool) -> CaseResult:
        if steps.steps_of(job):
            return dict(steps.score_steps(job, measuring=measuring))
        return SEGMENTATION.score_case(job, measuring=measuring)

    def score_cases(self, request: Request, work: CaseWork) -> Scoring:
        final_masks = InteractiveModelOptions.of(request.model).masks
        if _has_a_mask_per_step(request):
            read, masks = _read_steps(request, work)
        else:
            read = log.read_logs(request)
            masks = score_folder(request, work, final_masks) if final_masks else Scoring({})
        tables, about = tabulate(read, request.settings)
        about |= {"protocols": read.protocols, "masks": masks.about}

        splits = {}
        warnings = [*read.warnings, *masks.warnings]
        for split, runs in tables.items():
            items = {"runs": runs}
            if masks.splits:
                items["masks"] = masks.splits[split]
            cases = np.unique(np.concatenate([item.cases for item in items.values()]))
            splits[split] = Scored(cases, np.empty((len(cases), 0)), items=items)
            table = RunTable(runs, about)
            warnings += checks.warn_of_partial_arms(table, split)
            if final_masks:
                warnings += checks.check_log_against_masks(table, masks.splits[split], request)
        return Scoring(splits, [*read.notes, *masks.notes], warnings, about=about)

    def case_columns(self, settings: Assessment) -> Sequence[str]:
        return (*_run_columns(settings), *_mask_columns(settings))

    def case_rows(self, run: Evaluation, split: str) -> Iterator[tuple[int, str, Sequence[object]]]:
        """Each run has a row, and then each structure of the final masks. Either leaves the other's columns empty."""
        table = RunTable(run.scored[split].items["runs"], run.about)
        metric_values = metrics.run_values(table.curves(), targets_of(run.settings))
        values = np.column_stack([*metric_values.values(), table.seconds])
        no_mask_values = [None] * len(_mask_columns(run.settings))
        labels = zip(
            table.cases.tolist(), table.texts("object"), table.texts("arm"), table.texts("repeat"), strict=True
        )
        for row, (case, name, arm, repeat) in enumerate(labels):
            yield case, name or ONE_ARM, [arm, repeat, *cells(values[row]), *no_mask_values]
        if run.about["masks"]:
            no_run_values = [None] * len(_run_columns(run.settings))
            for case, name, mask_values in SEGMENTATION.case_rows(_of_final_masks(run), split):
                yield case, name, [*no_run_values, *mask_values]

    def measure(self, run: Evaluation) -> Measured:
        of_runs = measure(run)
        if not run.about["masks"]:
            return of_runs
        return of_runs.joined_with(SEGMENTATION.measure(_of_final_masks(run)))

    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        """The headline is the first arm's NoC at the highest target."""
        rows = [row for row in estimates if row.definition.base_name == metrics.NOC.name]
        if not rows:
            return ONE_ARM, metrics.at_target(metrics.NOC, max(DEFAULT_TARGETS)).name
        at_highest_target = max(rows, key=lambda row: float(row.definition.level))
        return rows[0].target, at_highest_target.metric

    def mismatch(self, pair: tuple[Evaluation, Evaluation]) -> str:
        first, second = pair
        if any(first.about[key] != second.about[key] for key in ("budget", "measure")):
            return (
                "The two models differ in the maximum number of interactions or in the measure of overlap. Set "
                "`interactive.budget` and `interactive.measure`."
            )
        n_unpaired = len(_objects_tried(first) ^ _objects_tried(second))
        if n_unpaired:
            return f"Only one of the two models was tested on {count(n_unpaired, 'object')}."
        return ""

    def comparable(self, baseline: Side, candidate: Side) -> tuple[Side, Side]:
        if not (baseline.run.about["masks"] and candidate.run.about["masks"]):
            return baseline, candidate
        paired_baseline, paired_candidate = SEGMENTATION.comparable(
            replace(baseline, run=_of_final_masks(baseline.run)), replace(candidate, run=_of_final_masks(candidate.run))
        )
        return replace(paired_baseline, run=baseline.run), replace(paired_candidate, run=candidate.run)

    def companion(self, metric: str) -> str | None:
        return SEGMENTATION.companion(metric)

    def outcomes(self, run: Evaluation, part: Slice) -> Outcomes:
        """Each arm has a column, in which an object is found where it reaches the highest target."""
        table = RunTable(part.scored.items["runs"], run.about)
        in_arm = np.eye(len(run.about["arm"]))[table.numbers("arm")]
        reached = metrics.reached(table.curves(), targets_of(run.settings)[-1])
        return Outcomes(
            targets=run.about["arm"],
            patients=part.patients_of(table.cases),
            present=in_arm,
            found=in_arm * reached[:, np.newaxis],
            false=None,
        )

    def manifest_fields(self, cohort: Cohort, defined: Sequence[Estimate]) -> dict[str, Any]:
        names = {row.metric for row in defined}
        _, noc = self.headline(cohort, defined)
        axes = []
        if metrics.after_interaction(DICE, 1).name in names:
            axes.append("dice_vs_interactions")
        if noc in names:
            axes.append("interactions_to_threshold")
        fields = {
            "interaction_axis": axes,
            "initial_vs_converged": {metrics.INITIAL_DICE.name, metrics.FINAL_DICE.name} <= names,
            "per_case_time": metrics.SECONDS_PER_CASE.name in names,
        }
        return {"interactive": fields}


def _has_a_mask_per_step(request: Request) -> bool:
    is_folder = any(Path(path).is_dir() for path in request.model.prediction_paths())
    if is_folder and InteractiveModelOptions.of(request.model).masks:
        key = f"models.{request.model.name}.masks"
        cause = "`predictions` is a folder of masks, which already includes the final ones"
        raise refuse_setting(
            request.settings, key, cause, "Remove `masks`, or give a log as `predictions`.", code="CONFLICTING_KEYS"
        )
    return is_folder


def _read_steps(request: Request, work: CaseWork) -> tuple[RunsRead, Scoring]:
    """Returns the runs in a folder with a mask for each interaction, and the scores of the last masks."""
    read = RunsRead()
    jobs = steps.step_jobs(request, read)
    results = cast(list[steps.StepScores], work(jobs))
    masks = gather(request, jobs, results)
    steps.add_runs(read, jobs, results, masks.about["structures"])
    return read, masks


def _run_columns(settings: Assessment) -> Sequence[str]:
    return ("arm", "repeat", *(metric.name for metric in metrics.run_metrics(targets_of(settings))), "seconds")


def _mask_columns(settings: Assessment) -> Sequence[str]:
    return SEGMENTATION.case_columns(settings) if settings.reference else ()


def _of_final_masks(run: Evaluation) -> Evaluation:
    """Returns the evaluation of the final masks, as segmentation takes it."""
    masks = {split: scored.items["masks"] for split, scored in run.scored.items()}
    return replace(run, scored=masks, about=run.about["masks"])


def _objects_tried(run: Evaluation) -> set[tuple[int, str, str]]:
    """Returns each run's case, arm and object."""
    objects = set()
    for scored in run.scored.values():
        table = RunTable(scored.items["runs"], run.about)
        for case, arm, name in zip(table.cases.tolist(), table.texts("arm"), table.texts("object"), strict=True):
            objects.add((case, word_key(arm), word_key(name)))
    return objects


TASK: Task = Interactive()
