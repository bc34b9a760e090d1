"""Image synthesis, as the rules see it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, cast

import numpy as np

from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead
from medassay.errors import InputError, Problem
from medassay.evaluation.averages import cells
from medassay.evaluation.case_files import (
    Found,
    count_remarks,
    find_files,
    find_predictions,
    find_references,
    table_of_reference,
)
from medassay.evaluation.task import CaseJob, CaseResult, CaseWork, Evaluation, Measured, Request, Scored, Scoring, Task
from medassay.evaluation.units import Unit
from medassay.formats.tables import Table
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.settings import Assessment
from medassay.stats.estimates import Estimate
from medassay.tasks.generative.images import ImageJobOptions, ImageScores, score_images
from medassay.tasks.generative.measure import measure
from medassay.tasks.generative.metrics import CNR, PSNR, RATIOS, REFERENCE_RATIOS, SIMILARITY, SNR, SSIM, VISUAL_SCORE
from medassay.tasks.generative.options import GenerativeOptions, GeneratorOptions
from medassay.tasks.generative.ratings import ONE_CRITERION, Ratings, read_ratings
from medassay.tasks.generative.scales import warn_of_scales

_HEADLINES = (SSIM, PSNR, CNR, SNR, VISUAL_SCORE)  # the first that has a value


class Generative(Task):
    """A split's values have a column for each image metric, and then one for each criterion of the visual scores."""

    family = "generative"
    main_metrics = ("ssim", "psnr", "mae")

    def cases_table(self, settings: Assessment) -> Table | None:
        return table_of_reference(settings)

    def read_reference(self, cases: CaseRows, settings: Assessment) -> ReferenceRead:
        """The content is each case's file or None, under its role in a job: `reference` or `regions`."""
        files = {}
        notes: list[Note] = []
        if settings.reference:
            files["reference"], notes = find_references(cases, settings)
        regions = GenerativeOptions.of(settings).regions
        if regions:
            files["regions"], region_notes = find_files(regions.masks, cases, settings)
            if not any(files["regions"]):
                cause = "no file is named after an evaluated case"
                remedy = "Name each file after its case id."
                raise InputError(Problem(regions.masks, "", cause, remedy, code="MISSING_CASE"))
            notes += region_notes
        return ReferenceRead(files, notes, target_names={ONE_CRITERION: "the generated images"})

    def case_jobs(self, request: Request) -> list[CaseJob]:
        return _jobs(request, find_predictions(request))

    def score_case(self, job: CaseJob, *, measuring: bool) -> CaseResult:
        return dict(score_images(job, measuring=measuring))

    def score_cases(self, request: Request, work: CaseWork) -> Scoring:
        predictions = find_predictions(request)
        visual_scores = GeneratorOptions.of(request.model).visual_scores
        ratings = read_ratings(visual_scores, request) if visual_scores else Ratings({}, [])
        jobs = _jobs(request, predictions)
        results = cast(list[ImageScores], work(jobs))
        options = ImageJobOptions.of(GenerativeOptions.of(request.settings))

        names = _image_metric_names(request.settings)
        columns = [(ONE_CRITERION, name) for name in names]
        columns += [(criterion, VISUAL_SCORE.name) for criterion in ratings.criteria]
        rows_by_split: dict[str, list[list[float]]] = {}
        for job, result in zip(jobs, results, strict=True):
            row = [float(result["values"].get(name, "nan")) for name in names]
            row += [ratings.mean(job.case, criterion) for criterion in ratings.criteria]
            rows_by_split.setdefault(job.split, []).append(row)
        splits = {
            split: Scored(np.array(list(predictions.files[split]), dtype=np.intp), np.array(rows))
            for split, rows in rows_by_split.items()
        }

        about = {
            "columns": columns,
            "options": asdict(options),
            "files": grouped((job.split, job.files) for job in jobs),
            "tallies": {split: ratings.tally(files.keys()) for split, files in predictions.files.items()},
        }
        warnings = [*predictions.warnings, *count_remarks(results, "warnings")]
        if request.settings.reference:
            warnings += warn_of_scales(results, options)
        return Scoring(splits, [*predictions.notes, *ratings.notes], warnings, about=about)

    def case_columns(self, settings: Assessment) -> Sequence[str]:
        return (*_image_metric_names(settings), VISUAL_SCORE.name)

    def case_rows(self, run: Evaluation, split: str) -> Iterator[tuple[int, str, Sequence[object]]]:
        scored = run.scored[split]
        columns = [(target, name) for target, name in run.about["columns"]]
        targets = dict.fromkeys(target for target, _ in columns)
        names = self.case_columns(run.settings)
        for case, row in zip(scored.cases.tolist(), scored.values, strict=True):
            values = dict(zip(columns, cells(row), strict=True))
            for target in targets:
                yield case, target, [values.get((target, name)) for name in names]

    def measure(self, run: Evaluation) -> Measured:
        return measure(run)

    def units(self, run: Evaluation) -> Sequence[Unit]:
        return Unit.CASE, Unit.PATIENT_MEAN

    def downstream_fields(self, clinical_uses: Sequence[str]) -> dict[str, Any]:
        return {"generative": {"downstream_task": list(clinical_uses)}}

    def headline(self, cohort: Cohort, estimates: Sequence[Estimate]) -> tuple[str, str]:
        for metric in _HEADLINES:
            for row in estimates:
                if row.metric == metric.name and row.estimate is not None:
                    return row.target, row.metric
        return ONE_CRITERION, SSIM.name


def _image_metric_names(settings: Assessment) -> list[str]:
    """Returns the metrics that this assessment's folders allow."""
    options = GenerativeOptions.of(settings)
    metrics = list(SIMILARITY) if options.reference else []
    if options.regions:
        metrics += RATIOS
    if options.regions and options.reference:
        metrics += REFERENCE_RATIOS
    return [metric.name for metric in metrics]


def _jobs(request: Request, predictions: Found) -> list[CaseJob]:
    options = asdict(ImageJobOptions.of(GenerativeOptions.of(request.settings)))
    jobs = []
    for split, paths in predictions.files.items():
        for case, path in paths.items():
            files = {"prediction": path}
            for role, role_files in request.cohort.reference.items():
                if role_files[case]:
                    files[role] = role_files[case]
            jobs.append(CaseJob(split, case, files, options))
    return jobs


TASK: Task = Generative()
