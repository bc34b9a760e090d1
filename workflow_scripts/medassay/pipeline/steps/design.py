"""Rule `audit_design`: the declared design's verdicts, with those that need the models' results."""

from dataclasses import replace
from pathlib import Path

from medassay.analyses.design_evidence.completion import with_results, without_results
from medassay.analyses.sites.claims import with_site_evidence
from medassay.audits.design.gate import audit_design
from medassay.formats.write import write_json
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps.evaluation import load_evaluation, with_scores
from medassay.pipeline.steps.measurements import load_gated_models
from medassay.pipeline.steps.records import Record, load_cohort
from medassay.tasks import load_task
from medassay.verdicts import GateResult


def run(
    job: JobSettings,
    *,
    cohort: Path,
    audit: Path,
    measurements: list[Path],
    gates: list[Path],
    scores: list[Path],
    gate: Path,
    record: Path,
) -> None:
    leakage, models = Record.load(audit), load_gated_models(job.models, measurements, gates)
    if reason := leakage.content["why_not_audited"]:
        result = GateResult.not_run("design", reason)
    else:
        result = audit_design(load_cohort(cohort), job.assessment)

    estimates = {name: model.measurements.estimates for name, model in models.items() if model.measurements.estimates}
    if estimates:
        fullest = models[max(estimates, key=lambda name: estimates[name][0].n_cases)]
        evaluation = load_evaluation(job, fullest.model, cohort=cohort, audit=audit)
        evaluation = with_scores(evaluation, scores[job.models.index(fullest.model)], fullest.measurements.about)
        recipes = {name: models[name].model.recipe for name in estimates}
        result = with_results(result, load_task(job.assessment), evaluation, estimates, recipes)
        figures = {name: models[name].measurements.figures for name in estimates}
        result = with_site_evidence(result, job.assessment, figures, job["claimed_for"])
    elif job.models:
        result = without_results(result)
    else:  # a reader study alone has no model whose use and development would have to be declared
        claims = [claim for claim in result.claims if claim.verdict != "DESIGN_UNDECLARED"]
        result = replace(result, claims=claims, not_checked={})
    result = result.with_waivers(job.assessment.waivers)

    write_json(gate, result.to_json())
    # This is what an assessment needs that names this one as `downstream`.
    verdicts = {
        name: {"fails": model.gate_record.required_gate().fails, "task": model.measurements.clinical_use}
        for name, model in models.items()
    }
    Record(content={"split_fails": leakage.required_gate().fails, "models": verdicts}, gate=result).save(record)
