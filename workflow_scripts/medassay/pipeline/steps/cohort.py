"""Rule `build_cohort`."""

from dataclasses import replace
from pathlib import Path

from medassay.analyses.readers.cases import cohort_reader
from medassay.cohort.cohort import read_cohort
from medassay.cohort.timeline import NO_LABELS_YET, NoLabelsYetError
from medassay.errors import InputError, Problem
from medassay.formats.text import describe_encodings, recording_encodings
from medassay.formats.write import write_json
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps.records import Record


def run(job: JobSettings, *, download: Path | None, cohort: Path, all_cases: Path, record: Path) -> None:
    problems = list(map(Problem.from_json, job["problems"]))
    if download:
        problems += Record.load(download).problems
    try:
        if problems:
            raise InputError(*problems)
        with recording_encodings() as encodings:
            scored_cases, every_case = read_cohort(job.assessment, cohort_reader(job.assessment))
    except NoLabelsYetError as waiting:
        write_json(cohort, {"timeline": waiting.timeline.to_json()}, compact=True)
        write_json(all_cases, {})
        Record(NO_LABELS_YET).save(record)
    except InputError as error:
        write_json(cohort, {})
        write_json(all_cases, {})
        Record.refused(error, "The cases").save(record)
    else:
        scored_cases = replace(scored_cases, notes=[*scored_cases.notes, *describe_encodings(encodings)])
        write_json(cohort, scored_cases.to_json(), compact=True)
        write_json(all_cases, every_case.to_json(), compact=True)
        Record(notes=scored_cases.notes).save(record)
