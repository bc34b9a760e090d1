"""Segmentation, as the rules see it."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from medassay.cohort.cases import Cases
from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead
from medassay.evaluation.averages import cells
from medassay.evaluation.case_files import find_predictions, find_references, rows_without_reference, table_of_reference
from medassay.evaluation.pairing import Outcomes, Side
from medassay.evaluation.slices import Slice
from medassay.evaluation.task import CaseJob, CaseResult, CaseWork, Evaluation, Measured, Request, Scoring, Task
from medassay.evaluation.units import Unit
from medassay.formats.tables import Table
from medassay.settings import Assessment
from medassay.stats.arrays import Floats, Ints
from medassay.stats.estimates import Estimate
from medassay.stats.summaries import mean_of_defined
from medassay.tasks.segmentation.case_scores import score_files
from medassay.tasks.segmentation.columns import COLUMNS, DICE_COLUMN, EmptyMasks, is_in_reference
from medassay.tasks.segmentation.jobs import mask_jobs
from medassay.tasks.segmentation.lesions import metrics as lesion_metrics
from medassay.tasks.segmentation.lesions.measure import measure_lesions
from medassay.tasks.segmentation.lesions.options import lesion_rule
from medassay.tasks.segmentation.lesions.tables import LesionTable
from medassay.tasks.segmentation.measure import measure
from medassay.tasks.segmentation.metrics import DICE, FALSE_STRUCTURE_RATE, FORMULAS, VOLUME_AGREEMENT
from medassay.tasks.segmentation.pairing import on_the_same_cases
from medassay.tasks.segmentation.scores import score_folder
from medassay.tasks.segmentation.structures import MACRO, names_of_numbered, read_mask_options


class Segmentation(Task):
    family = "segmentation"
    target_noun = "structure"
    main_metrics = ("hd95", "nsd", "lesion_sensitivity", "lesion_precision")

    def cases_table(self, settings: Assessment) -> Table | None:
        return table_of_reference(settings)

    def unlabelled_rows(self, cases: Cases, rows: Collection[int], settings: Assessment) -> Collection[int]:
        return rows_without_reference(cases, rows, settings)

    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        files, file_notes = find_references(cases, settings)
        options, option_notes = read_mask_options(cases, settings)
        target_names = names_of_numbered(options["structures"])
        return ReferenceRead({"files": files, **options}, [*file_notes, *option_notes], target_names=target_names)

    def case_jobs(self, request: Request) -> list[CaseJob]:
        return mask_jobs(request, find_predictions(request))

    def score_case(self, job: CaseJob, *, measuring: bool) -> CaseResult:
        return dict(score_files(job, measuring=measuring))

    def score_cases(self, request: Request, work: CaseWork) -> Scoring:
        return score_folder(request, work)

    def case_columns(self, settings: Assessment) -> Sequence[str]:
        if lesion_rule(settings):
            return (*COLUMNS, "empty", *lesion_metrics.CASE_COLUMNS)
        return (*COLUMNS, "empty")

    def case_rows(self, run: Evaluation, split: str) -> Iterator[tuple[int, str, Sequence[object]]]:
        scored = run.scored[split]
        empty_masks = np.select(EmptyMasks.of(scored.values), ["prediction", "reference", "both"], "").tolist()
        rule = lesion_rule(run.settings)
        for_lesions = lesion_metrics.case_cells(scored, rule) if rule else None
        for row, case in enumerate(scored.cases.tolist()):
            for position, name in enumerate(run.about["structures"]):
                values = [*cells(scored.values[row, position]), empty_masks[row][position]]
                if for_lesions:
                    values += for_lesions[row][position]
                yield case, name, values

    def measure(self, run: Evaluation) -> Measured:
        if rule := lesion_rule(run.settings):
            return measure(run).joined_with(measure_lesions(run, rule))
        return measure(run)

    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        """The headline is the Dice of the only structure, or its mean over several."""
        structures = {row.target for row in estimates if row.metric == DICE.name} - {MACRO}
        target = structures.pop() if len(structures) == 1 else MACRO
        return target, DICE.name

    def units(self, run: Evaluation) -> Sequence[Unit]:
        return Unit.CASE, Unit.PATIENT_MEAN

    def events(self, run: Evaluation, part: Slice) -> dict[str, tuple[Ints, Ints | None]]:
        by_structure = zip(run.about["structures"], is_in_reference(part.scored.values).T, strict=True)
        return {name: (part.patients[is_present], None) for name, is_present in by_structure if is_present.any()}

    def comparable(self, baseline: Side, candidate: Side) -> tuple[Side, Side]:
        return on_the_same_cases(baseline, candidate)

    def companion(self, metric: str) -> str | None:
        for mean in FORMULAS:
            if metric in (mean.name, mean.median().name):
                return FALSE_STRUCTURE_RATE.name
        if any(metric in (own.name, f"{own.name}_distance") for own in VOLUME_AGREEMENT):
            return FALSE_STRUCTURE_RATE.name
        for mean in lesion_metrics.OVER_LESIONS:
            if metric in (mean.name, mean.median().name):
                return lesion_metrics.FALSE_LESION_CASE_RATE.name
        return None

    def outcomes(self, run: Evaluation, part: Slice) -> Outcomes:
        """A structure is found where the masks overlap at all, and is a false positive where the reference lacks it.

        Where lesions are scored, they are counted in place of whole structures.
        """
        if lesion_rule(run.settings):
            counts = lesion_metrics.LesionCounts.of(LesionTable.of(part.scored))
            return Outcomes(
                targets=list(run.about["structures"]),
                patients=part.patients,
                present=counts.in_reference,
                found=counts.found,
                false=counts.false,
            )
        values = part.scored.values
        return Outcomes(
            targets=list(run.about["structures"]),
            patients=part.patients,
            present=is_in_reference(values).astype(float),
            found=(values[..., DICE_COLUMN] > 0).astype(float),
            false=EmptyMasks.of(values).only_reference.astype(float),
        )

    def case_risks(self, run: Evaluation, part: Slice) -> Floats:
        """1 minus a case's mean Dice. Where neither mask has any structure, the model was right to draw nothing."""
        dice = part.scored.values[..., DICE_COLUMN]
        return 1 - np.nan_to_num(mean_of_defined(dice.T), nan=1)


TASK: Task = Segmentation()
