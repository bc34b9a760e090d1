"""Rule `score_cases`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import partial
from itertools import islice
from pathlib import Path

from medassay.errors import InputError, Problem
from medassay.evaluation.task import CaseWork, Evaluation, Request, Scoring, save_scored
from medassay.formats.sheets import file_of, sheet_of
from medassay.formats.write import write_csv_blocks, write_text
from medassay.pipeline.hashes import InputHashes, content_hash
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.listing import Listing
from medassay.pipeline.model_files import unread_files
from medassay.pipeline.steps import batch, unjoined
from medassay.pipeline.steps.audit import overlap_of_release
from medassay.pipeline.steps.evaluation import load_evaluation
from medassay.pipeline.steps.records import Record, load_all_cases
from medassay.tasks import load_task, task_options

_KEYS = ("case_id", "patient_id", "cohort", "target")
_ROWS_PER_BLOCK = 2000


def run(
    job: JobSettings,
    *,
    cohort: Path,
    all_cases: Path,
    audit: Path,
    batches: list[Path],
    scored_cases: Path,
    listing: Path,
    per_case: Path,
    scores: Path,
    record: Path,
) -> None:
    settings, model = job.assessment, job.model
    further_results = Listing(per_case.parent, listing)
    outcome, scoring = _blocked_by_the_audit(job, Record.load(audit)), Scoring({})
    blocks: Iterable[list[Sequence[object]]] = []
    if outcome is None:
        evaluation = load_evaluation(job, model, cohort=cohort, audit=audit)
        work = partial(batch.collect, batches, scored_cases, job.hashes)
        outcome, scoring = _score(evaluation, all_cases, work, further_results)
        if not outcome.skipped:
            blocks = _case_blocks(replace(evaluation, scored=scoring.splits, about=scoring.about))
    fold_column = ["fold"] if settings.has_folds else []
    write_csv_blocks(per_case, (*_KEYS, *load_task(settings).case_columns(settings), *fold_column), blocks)
    with further_results.writing(list(scoring.files)):
        for name, text in scoring.files.items():
            write_text(further_results.folder / name, text)
    save_scored(scores, scoring.splits)
    options = task_options(settings)
    digests = {
        "predictions": _digest(options.prediction_paths(model), job.hashes),
        "reference": _digest([*options.case_folders(), *options.cohort_files()], job.hashes),
    }
    content = {
        "about": scoring.about,
        "unread": unread_files(settings, model),
        "further_results": [f"models/{model.name}/{name}" for name in scoring.files],
        "digests": digests,
    }
    replace(outcome, content={**outcome.content, **content}).save(record)


def _blocked_by_the_audit(job: JobSettings, audit: Record) -> Record | None:
    if unreadable := audit.content["unreadable"].get(job.model.name):
        return Record.refused(
            InputError(*map(Problem.from_json, unreadable)), "The list of training patients (`trained_on`)"
        )
    if not audit.skipped:
        return None
    if audit.content["cohort_is_unread"]:
        return Record(audit.skipped, unjoined.file_problems(job.model, job.assessment))
    return Record(audit.skipped)


def _score(
    evaluation: Evaluation, cases_file: Path, work: CaseWork, further_results: Listing
) -> tuple[Record, Scoring]:
    model, cohort, settings = evaluation.model, evaluation.cohort, evaluation.settings
    all_cases = load_all_cases(cases_file)
    try:
        if claims := overlap_of_release(model, cohort, all_cases, settings):
            reason = "This model was trained on patients who are also used to evaluate it, so nothing was computed."
            return Record(reason, content={"claims": list(map(asdict, claims))}), Scoring({})
        scoring = load_task(settings).score_cases(Request(model, cohort, settings, all_cases.patient_of_case), work)
        further_results.refuse_to_replace(scoring.files)
    except InputError as error:
        return Record.refused(error, "The predictions"), Scoring({})
    return Record(notes=scoring.notes, warnings=scoring.warnings), scoring


def _case_blocks(evaluation: Evaluation) -> Iterator[list[Sequence[object]]]:
    """Yields the columns of `per_case.csv`, some rows at a time."""
    cohort, task = evaluation.cohort, load_task(evaluation.settings)
    for split in cohort.evaluate_on:
        folds = cohort.folds if cohort.is_divided(split) else None
        rows = iter(task.case_rows(evaluation, split))
        while block := list(islice(rows, _ROWS_PER_BLOCK)):
            cases, targets, values = zip(*block, strict=True)
            columns: list[Sequence[object]] = [
                [cohort.case_ids[case] for case in cases],
                [cohort.patient_ids[case] for case in cases],
                [split] * len(cases),
                targets,
                *zip(*values, strict=True),
            ]
            if evaluation.settings.has_folds:
                columns.append([folds.names[folds.codes[case]] if folds else "" for case in cases])
            yield columns


def _digest(paths: list[str], hashes: InputHashes) -> str:
    """Of the contents alone, so that moving the files makes no new evaluation in the ledger."""
    folders = [path for path in paths if Path(path).is_dir()]
    files = [file_of(path) for path in paths if path not in folders]
    digests = [*hashes.of(files, folders).values(), *filter(None, map(sheet_of, paths))]
    return str(digests[0]) if len(digests) == 1 else content_hash(digests)
