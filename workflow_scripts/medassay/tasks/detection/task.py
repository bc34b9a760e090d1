"""Detection, as the rules see it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from medassay.cohort.coco import is_json, parse_coco
from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead
from medassay.evaluation.pairing import Outcomes, Test
from medassay.evaluation.slices import Slice
from medassay.evaluation.task import CaseJob, CaseResult, CaseWork, Evaluation, Measured, Request, Scoring, Task
from medassay.evaluation.units import Unit
from medassay.formats.tables import Table
from medassay.formats.text import read_user_json
from medassay.settings import Assessment, refuse_setting
from medassay.stats.arrays import Ints
from medassay.stats.estimates import Estimate
from medassay.tasks.detection import heatmaps, lesion_masks, mask_files, pairing, reference, result_tables
from medassay.tasks.detection.matches import Matched
from medassay.tasks.detection.metrics import CPM, LOCALIZATION_ACCURACY, MAP, PICAI_AP, PICAI_SCORE, WHOLE_UNIT_METRICS
from medassay.tasks.detection.options import DetectionOptions, Match
from medassay.tasks.detection.protocols import protocol_of
from medassay.tasks.detection.scores import score_marks

_ONLY_FOR_MASKS = ("structures", "mask_threshold")
_NOT_FOR_MASKS = ("classes", "class_aliases", "ignore_classes", "negative_label", "only_annotated", "image_size")


class Detection(Task):
    """The items of a scored split are its `lesions` and its `marks`, which `Matched` reads."""

    family = "detection"
    predicts_every_case = False
    needs_many_events = True
    main_metrics = ("localization_accuracy", "afp")

    def cases_table(self, settings: Assessment) -> Table | None:
        if settings.cases:
            return None
        if DetectionOptions.of(settings).lesions_are_masks:
            return mask_files.cases_table(settings)
        path = str(settings.reference)
        if is_json(path):
            return parse_coco(read_user_json(path), path).cases_table()
        cause = (
            "a table of lesions does not list the cases without lesions, which are needed to count the false positives"
        )
        if DetectionOptions.of(settings).reference_is_yolo:
            cause = "an image without lesions need not have a YOLO file, but it is needed to count the false positives"
        raise refuse_setting(settings, "cases", cause, "Name a table or a list of all the cases.", code="MISSING_KEY")

    def cases_to_score(self, settings: Assessment, known: Collection[str]) -> Collection[str] | None:
        options = DetectionOptions.of(settings)
        if options.only_annotated and not options.lesions_are_masks:
            return reference.annotated_cases(settings, known)
        return None

    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        _refuse_keys_without_effect(settings)
        if DetectionOptions.of(settings).lesions_are_masks:
            _refuse_rules_unfit_for_masks(settings)
            read = lesion_masks.read_reference(cases, settings)
        else:
            _refuse_picai_without_masks(settings)
            read = reference.read_reference(cases, settings)
        protocol = protocol_of(settings)
        content = {
            **read.content,
            "protocol": protocol.name,
            "tag": protocol.rule.tag,
            "manifest": protocol.manifest_fields(),
        }
        notes = [*read.notes, protocol.rule.note]
        return replace(read, content=content, notes=notes, target_names=_target_names(content["classes"]))

    def case_jobs(self, request: Request) -> list[CaseJob]:
        if DetectionOptions.of(request.settings).lesions_are_masks:
            return lesion_masks.mask_jobs(request, mask_files.find_predictions(request))
        if heatmaps.has_heatmaps(request):
            return heatmaps.heatmap_jobs(request)
        return []

    def score_case(self, job: CaseJob, *, measuring: bool) -> CaseResult:
        if "reference" in job.files:
            return lesion_masks.score_case(job)
        return heatmaps.cut_case(job)

    def score_cases(self, request: Request, work: CaseWork) -> Scoring:
        return score_marks(request, work)

    def case_columns(self, settings: Assessment) -> Sequence[str]:
        return result_tables.CASE_COLUMNS

    def case_rows(self, run: Evaluation, split: str) -> Iterator[tuple[int, str, Sequence[object]]]:
        about = run.about
        protocol = protocol_of(run.settings)
        return result_tables.case_rows(
            run.scored[split], about["classes"], protocol, about["cut"], has_scores=about["scored"]
        )

    def measure(self, run: Evaluation) -> Measured:
        from medassay.tasks.detection.measure import measure  # only this stage needs the code that draws images

        return measure(run)

    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        """It is the benchmark's own metric, or else CPM. Without scores it is the lesion sensitivity."""
        protocol = cohort.reference["protocol"]
        if protocol == "coco":
            return reference.ALL, MAP.name
        classes = cohort.reference["classes"]
        target = classes[0] if len(classes) == 1 else reference.ALL
        if protocol == "picai":  # its score needs cases without lesions
            has_score = any(row.metric == PICAI_SCORE.name and row.estimate is not None for row in estimates)
            return target, PICAI_SCORE.name if has_score else PICAI_AP.name
        if protocol != "chestxray8" and any(row.metric == CPM.name for row in estimates):
            return target, CPM.name
        return target, LOCALIZATION_ACCURACY.at(cohort.reference["tag"]).name

    def units(self, run: Evaluation) -> Sequence[Unit]:
        return Unit.CASE, Unit.PATIENT_MAX

    def rows_for_unit(
        self, run: Evaluation, unit: Unit, estimates: Sequence[Estimate], headline: tuple[str, str]
    ) -> list[Estimate]:
        """Lesions are counted alike by either unit, so the other unit adds only its metrics of whole units."""
        if unit == Unit.of(run.settings):
            return []
        wanted = WHOLE_UNIT_METRICS["case" if unit is Unit.CASE else "patient"]
        return [row for row in estimates if row.definition in wanted]

    def events(self, run: Evaluation, part: Slice) -> dict[str, tuple[Ints, Ints | None]]:
        lesions = Matched.lesions_of(part.scored)
        patients = part.patients_of(lesions.cases)
        return {name: (patients[lesions.classes == number], None) for number, name in enumerate(run.about["classes"])}

    def gives_calls(self, run: Evaluation, split: str, target: str) -> bool:
        """Marks are mere calls if they have no scores, or all the same one."""
        if not run.about["scored"]:
            return True
        scores = Matched.marks_of(run.scored[split]).values
        return len(scores) > 1 and bool((scores == scores[0]).all())

    def paired_tests(self, runs: tuple[Evaluation, Evaluation], parts: tuple[Slice, Slice]) -> Iterator[Test]:
        return pairing.jafroc_tests(runs, parts)

    def outcomes(self, run: Evaluation, part: Slice) -> Outcomes:
        return pairing.outcomes(run, part)

    def manifest_fields(self, cohort: Cohort, defined: Sequence[Estimate]) -> dict[str, Any]:
        return {"detection": cohort.reference["manifest"]}


def _target_names(classes: Sequence[str]) -> dict[str, str]:
    """Returns what a reader calls the pooled target, and each class that is known only by its number."""
    names = {name: f"class {name}" for name in classes if name.isdigit()}
    names[reference.ALL] = "all lesions"
    return names


def _refuse_keys_without_effect(settings: Assessment) -> None:
    """Some keys apply only to a folder of masks, and others only to a table, COCO JSON or YOLO files."""
    options = DetectionOptions.of(settings)
    keys = _NOT_FOR_MASKS if options.lesions_are_masks else _ONLY_FOR_MASKS
    form = "a folder of masks" if options.lesions_are_masks else "not a folder of masks"
    for key in keys:
        if options.is_stated(key):
            cause = f"this has no effect when `reference` is {form}"
            remedy = "Remove it. Masks take their classes from `structures`, and tables take them from a column."
            raise refuse_setting(settings, key, cause, remedy, code="CONFLICTING_KEYS")


def _refuse_picai_without_masks(settings: Assessment) -> None:
    if DetectionOptions.of(settings).protocol == "picai":
        cause = "the protocol picai needs a folder of masks, and this is none"
        remedy = "Name the folder with one annotation per case. A relative path starts at the config's folder."
        raise refuse_setting(settings, "reference", cause, remedy, code="CONFLICTING_KEYS")


def _refuse_rules_unfit_for_masks(settings: Assessment) -> None:
    options = DetectionOptions.of(settings)
    match = options.match
    is_by_iou = isinstance(match, Match) and (match.iou is not None or match.mask_iou is not None)
    if (match is not None and not is_by_iou) or options.protocol not in (None, "coco", "picai"):
        cause = "lesions in masks can only be matched by their overlap"
        raise refuse_setting(settings, "match", cause, "Set `match: {mask_iou: 0.1}`.", code="CONFLICTING_KEYS")


TASK: Task = Detection()
