"""Rule `monitor_model`: the results by period, the charts, and the verdict on drift."""

from pathlib import Path

from medassay.analyses.monitoring import tables
from medassay.analyses.monitoring.findings import Findings
from medassay.analyses.monitoring.logbook import AS_LEFT, Logbook, hash_of_logbook
from medassay.analyses.monitoring.options import MonitoringOptions
from medassay.analyses.monitoring.stage import monitor, monitor_without_labels
from medassay.analyses.monitoring.verdict import GATE, gate_monitoring, gate_to_json
from medassay.cohort.timeline import Timeline
from medassay.formats.write import read_json, write_csv, write_json
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps.evaluation import load_evaluation, load_request, save_replicates, with_scores
from medassay.pipeline.steps.records import Record
from medassay.stats.estimates import estimates_to_json
from medassay.tasks import load_task
from medassay.verdicts import GateResult


def run(
    job: JobSettings,
    *,
    cohort: Path,
    all_cases: Path,
    audit: Path,
    scores_record: Path,
    scores: Path,
    logbook: Path,
    witness: Path,
    periods: Path,
    cusum: Path,
    gate: Path,
    replicates: Path,
    record: Path,
) -> None:
    """Writes every output, even where an earlier step or a bad input leaves nothing to measure."""
    settings, scoring = job.assessment, Record.load(scores_record)
    options, timeline_content = MonitoringOptions.of(settings).monitoring, read_json(cohort).get("timeline")
    assert options is not None
    timeline = Timeline.from_json(timeline_content) if timeline_content else None

    found: Findings | None = None
    evaluation, content = None, {}
    if timeline and not any(timeline.is_labelled):
        found = monitor_without_labels(timeline, options, Logbook(logbook, witness))
    elif timeline and not scoring.skipped:
        evaluation = load_evaluation(job, job.model, cohort=cohort, audit=audit)
        evaluation = with_scores(evaluation, scores, scoring.content["about"])
        request = load_request(evaluation, all_cases)
        found = monitor(load_task(settings), evaluation, request, timeline, options, Logbook(logbook, witness))
        figures = {evaluation.cohort.evaluate_on[0]: {GATE: tables.drawn_paths(found)}}
        content = {"estimates": estimates_to_json(found.estimates), "figures": figures}

    verdicts = gate_monitoring(found, settings) if found else GateResult.not_run(GATE, scoring.skipped)
    verdicts = verdicts.with_waivers(settings.waivers)
    write_csv(periods, tables.PERIOD_COLUMNS, tables.period_rows(found) if found else [])
    write_csv(cusum, *tables.cusum_table(found.watched if found else []))
    write_json(gate, gate_to_json(verdicts))
    save_replicates(replicates, job.model, evaluation)
    Record(scoring.skipped, content={**content, AS_LEFT: hash_of_logbook(logbook)}, gate=verdicts).save(record)
