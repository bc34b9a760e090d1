"""Rule `audit_pixels`."""

from pathlib import Path

from medassay.audits.pixels.audit import audit_pixels
from medassay.audits.pixels.headers import compare_headers
from medassay.errors import InputError
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps import job_threads
from medassay.pipeline.steps.records import Record, load_all_cases, load_cohort
from medassay.tasks import load_task


def run(job: JobSettings, *, cohort_record: Path, cohort: Path, all_cases: Path, record: Path) -> None:
    if skipped := Record.load(cohort_record).skipped:
        Record(skipped).save(record)
        return
    try:
        cases = load_all_cases(all_cases)
        images = load_task(job.assessment).images(job.assessment, load_cohort(cohort), cases)
        evidence = audit_pixels(images, threads=job_threads())
        evidence["headers"] = compare_headers(images, cases, job.assessment.patient_scope)
        Record(content=evidence).save(record)
    except InputError as error:
        Record.refused(error, "The images").save(record)
