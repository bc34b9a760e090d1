"""Rule `assess_readers`."""

from collections.abc import Iterator
from pathlib import Path

from medassay.analyses.readers.gate import GATE
from medassay.analyses.readers.result import AGREEMENT_COLUMNS, COMPARISON_COLUMNS, PERFORMANCE_COLUMNS, Findings
from medassay.analyses.readers.stage import assess_readers
from medassay.analyses.readers.study import ReaderStudy
from medassay.errors import InputError
from medassay.evaluation.task import Evaluation
from medassay.formats.text import describe_encodings, recording_encodings
from medassay.formats.write import write_csv, write_json
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps.evaluation import load_evaluation, with_scores
from medassay.pipeline.steps.records import Record, load_all_cases, load_cohort
from medassay.verdicts import GateResult


def run(
    job: JobSettings,
    *,
    cohort: Path,
    all_cases: Path,
    audit: Path,
    scores_records: list[Path],
    scores: list[Path],
    performance: Path,
    comparison: Path,
    agreement: Path,
    gate: Path,
    record: Path,
) -> None:
    findings, skipped, problems = Findings(), Record.load(audit).skipped, []
    if not skipped:
        models = dict(_scored_models(job, cohort, audit, scores_records, scores))
        known_cases = load_all_cases(all_cases).patient_of_case
        try:
            with recording_encodings() as encodings:
                findings, result = assess_readers(
                    ReaderStudy(job.assessment, job.bootstrap, load_cohort(cohort), known_cases, models)
                )
            findings.notes.extend(describe_encodings(encodings))
        except InputError as error:
            skipped, problems = "The reader study could not be read.", list(error.problems)
    if skipped:
        result = GateResult.not_run(GATE, skipped)

    write_csv(performance, PERFORMANCE_COLUMNS, [row.cells() for row in findings.performance])
    write_csv(
        comparison, COMPARISON_COLUMNS, [row.cells() for row in (*findings.comparison, *findings.against_readers)]
    )
    write_csv(agreement, AGREEMENT_COLUMNS, [row.cells() for row in findings.agreement])
    write_json(gate, result.to_json())
    content = {} if skipped else findings.to_json()
    Record(skipped, problems, findings.notes, content=content, gate=result).save(record)


def _scored_models(
    job: JobSettings, cohort: Path, audit: Path, records: list[Path], scores: list[Path]
) -> Iterator[tuple[str, Evaluation]]:
    """A model that could not be scored has failed the run already, and the others can still be compared."""
    for model, record, its_scores in zip(job.models, map(Record.load, records), scores, strict=True):
        if not record.skipped:
            evaluation = load_evaluation(job, model, cohort=cohort, audit=audit)
            yield model.name, with_scores(evaluation, its_scores, record.content["about"])
