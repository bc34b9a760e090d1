"""Rule `write_manifest`: every stage's numbers in one table, and a manifest of those that have a value."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from medassay.analyses.sites import pooling
from medassay.analyses.sites.stage import gather_sites
from medassay.analyses.subgroups import differences
from medassay.audits.manifests.metrics_manifest import METRIC_SYNONYMS, METRICS
from medassay.cohort.cohort import Cohort
from medassay.evaluation.slices import EVERYONE
from medassay.evaluation.task import Task
from medassay.formats.write import write_csv, write_json
from medassay.notes import notes_from_json
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps.downstream import Evidence, downstream_evidence
from medassay.pipeline.steps.evaluation import record_of
from medassay.pipeline.steps.measurements import Measurements
from medassay.pipeline.steps.records import Record, load_cohort
from medassay.stats.estimates import COLUMNS, Estimate, estimates_from_json
from medassay.stats.metric import Metric
from medassay.tasks import load_task
from medassay.verdicts import Claim


def run(
    job: JobSettings,
    *,
    cohort: Path,
    scores_record: Path,
    stage_records: list[Path],
    downstream_designs: list[Path],
    downstream_cohorts: list[Path],
    metrics: Path,
    subgroup_differences: Path,
    sites: Path,
    manifest: Path,
    measurements: Path,
) -> None:
    task, scoring = load_task(job.assessment), Record.load(scores_record)
    stages = [Record.load(path) for path in stage_records]
    estimates, evidence = list[Estimate](), Evidence()
    pooled: list[pooling.Pooled] = []
    declared = {"task": task.family, "metrics": [], "ci_reported": False, "notes": scoring.skipped}
    if not scoring.skipped:
        cases, estimates = load_cohort(cohort), _estimates_of(stages)
        by_site, pooled = gather_sites(task, cases, job.assessment, job.bootstrap.level, estimates, _figures_of(stages))
        stages.append(record_of(by_site))
        estimates += by_site.estimates
        evidence = downstream_evidence(job, cases, downstream_designs, downstream_cohorts)
        declared |= _declare(task, cases, estimates)
        declared |= task.downstream_fields(evidence.tasks)
    write_csv(metrics, COLUMNS, [row.cells() for row in estimates])
    between_subgroups = differences.differences_in(_figures_of(stages))
    write_csv(subgroup_differences, differences.COLUMNS, [row.cells() for row in between_subgroups])
    write_csv(sites, pooling.COLUMNS, [row.cells() for row in pooled])
    write_json(manifest, declared)

    records = [scoring, *stages]
    Measurements(
        skipped=scoring.skipped,
        problems=[problem for record in records for problem in record.problems],
        notes=[note for record in records for note in record.notes],
        warnings=[warning for record in records for warning in record.warnings] + evidence.doubts,
        estimates=estimates,
        figures=_figures_of(stages),
        captioned=[note for stage in stages for note in notes_from_json(stage.content.get("captioned", ()))],
        about=scoring.content["about"],
        unread=scoring.content["unread"],
        further_results=scoring.content["further_results"],
        digests=scoring.content["digests"],
        clinical_use=task.clinical_use,
        claims=[Claim(**claim) for record in records for claim in record.content.get("claims", ())],
        downstream_gaps=evidence.gaps,
        further_gates=[stage.gate for stage in stages if stage.gate],
    ).save(measurements)


def _declare(task: Task, cohort: Cohort, estimates: Sequence[Estimate]) -> dict[str, Any]:
    split = cohort.evaluate_on[0]
    defined = [row for row in estimates if (row.cohort, row.subgroup) == (split, EVERYONE) and row.estimate is not None]
    computed, headline = {_listed_name(row.definition) for row in defined}, task.headline(cohort, defined)
    return {
        "metrics": [name for name in METRICS if name in computed],
        "ci_reported": any((row.target, row.metric) == headline and row.ci_low is not None for row in defined),
        "notes": f"Written from the values computed on {split!r}.",
        **task.manifest_fields(cohort, defined),
    }


def _listed_name(metric: Metric) -> str:
    """The manifest's vocabulary has names of its own for a few metrics."""
    name = metric.base_name if metric.level else metric.name
    return {**METRIC_SYNONYMS, "cpm": "froc"}.get(name, name)


def _estimates_of(stages: Sequence[Record]) -> list[Estimate]:
    """All stages' rows, with those of one split, subgroup and target together, in the order of their first row."""
    rows: list[Estimate] = []
    for stage in stages:
        if "estimates" in stage.content:
            rows += estimates_from_json(stage.content["estimates"])
    first: dict[tuple[str, ...], int] = {}
    for position, row in enumerate(rows):
        first.setdefault((row.cohort, row.subgroup), position)
        first.setdefault((row.cohort, row.subgroup, row.target), position)
    return sorted(rows, key=lambda row: (first[row.cohort, row.subgroup], first[row.cohort, row.subgroup, row.target]))


def _figures_of(stages: Sequence[Record]) -> dict[str, dict[str, Any]]:
    figures: dict[str, dict[str, Any]] = {}
    for stage in stages:
        for split, drawn in stage.content.get("figures", {}).items():
            figures.setdefault(split, {}).update(drawn)
    return figures
