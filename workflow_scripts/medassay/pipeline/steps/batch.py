"""Rule `score_batch`, and how `score_cases` and `medassay check` get what it finds."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from medassay.errors import InputError, Problem, Problems
from medassay.evaluation.task import CaseJob, CaseResult, Request, Task
from medassay.formats.write import read_json, write_json
from medassay.grouping import grouped
from medassay.phrases import count, quoted
from medassay.pipeline.fingerprints import changed_during_the_run
from medassay.pipeline.hashes import InputHashes, content_hash
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps.evaluation import load_evaluation, load_request
from medassay.pipeline.steps.records import Record
from medassay.progress import counted
from medassay.tasks import load_task, task_options


def run(job: JobSettings, *, cohort: Path, all_cases: Path, audit: Path, scored_cases: Path, record: Path) -> None:
    from medassay.formats.volumes import files_of  # it brings in the image libraries

    problems, read, names = Problems(), dict[str, str | None](), {}
    request, cases = _cases_of_the_batch(job, cohort, all_cases, audit)
    for case in counted("scoring cases", cases):
        assert request
        hashes = job.hashes.of(str(path) for file in case.files.values() for path in files_of(Path(file)))
        read |= hashes
        # Each case's result is kept under all that it depends on, so a new subgroup or waiver scores no case again.
        name = content_hash(
            [job["code_sha256"], job["versions"], job.assessment.task, case.files, case.options, hashes]
        )
        with problems.gathering():
            if _kept(scored_cases, name) is None:
                result = load_task(request.settings).score_case(case, measuring=True)
                _require_hashes(job.hashes, hashes)
                write_json(scored_cases / f"{name}.json", result, compact=True)
            names[_key(case)] = name
    found = _named(problems.found, request) if request else []
    Record(problems=found, content={"hashes": read, "results": names}).save(record)


def collect(
    batches: Sequence[Path], scored_cases: Path, hashes: InputHashes, cases: Sequence[CaseJob]
) -> list[CaseResult]:
    """What the batches found. It also removes the results that no batch has any more."""
    records = [Record.load(path) for path in batches]
    for record in records:
        _require_hashes(hashes, record.content["hashes"])
    _raise_together(problem for record in records for problem in record.problems)
    names = {key: name for record in records for key, name in record.content["results"].items()}
    current = set(names.values())
    for path in scored_cases.glob("*.json"):
        if path.stem not in current:
            path.unlink()
    results = [_kept(scored_cases, names.get(_key(case), "")) for case in cases]
    if None in results:
        for path in batches:
            path.unlink()
        raise SystemExit("The saved results of a batch of cases are missing. Run again to compute them anew.")
    return [result for result in results if result is not None]


def try_reading(task: Task, request: Request, jobs: Sequence[CaseJob], *, measuring: bool) -> list[CaseResult]:
    problems, results = Problems(), []
    for job in jobs:
        with problems.gathering():
            results.append(task.score_case(job, measuring=measuring))
    _raise_together(_named(problems.found, request))
    return results


def _cases_of_the_batch(
    job: JobSettings, cohort: Path, all_cases: Path, audit: Path
) -> tuple[Request | None, list[CaseJob]]:
    if Record.load(audit).skipped:
        return None, []
    request = load_request(load_evaluation(job, job.model, cohort=cohort, audit=audit), all_cases)
    try:
        cases = load_task(request.settings).case_jobs(request)
    except InputError:
        return None, []  # `score_cases` meets the same error, and records it once
    return request, cases[int(job["batch"]) :: job["n_batches"]]


def _key(job: CaseJob) -> str:
    return f"{job.split}/{job.case}"


def _kept(scored_cases: Path, name: str) -> CaseResult | None:
    with suppress(OSError, ValueError, KeyError):
        return read_json(scored_cases / f"{name}.json")
    return None


def _require_hashes(hashes: InputHashes, expected: dict[str, str | None]) -> None:
    if changed := [path for path, digest in hashes.of(expected).items() if digest != expected.get(path)]:
        raise changed_during_the_run(changed[0])


def _named(problems: Iterable[Problem], request: Request) -> list[Problem]:
    """A problem with one case's file, as one of the folder that the config names, with the file among its ids."""
    options = task_options(request.settings)
    folders = sorted([*options.case_folders(), *options.prediction_paths(request.model)], key=len, reverse=True)

    def named(problem: Problem) -> Problem:
        path = Path(problem.ids)
        folder = next((folder for folder in folders if path.is_relative_to(folder)), None)
        return replace(problem, file=folder, ids=str(path.relative_to(folder))) if folder else problem

    return list(map(named, problems))


def _raise_together(problems: Iterable[Problem]) -> None:
    """One message for all the files of a folder that have one fault."""
    in_order = sorted(problems, key=lambda problem: problem.ids)
    together = Problems()
    for fault, files in grouped((replace(problem, ids=""), problem.ids) for problem in in_order).items():
        together.add(replace(fault, where=count(len(set(files)), "file"), ids=quoted(files)))
    together.raise_any()
