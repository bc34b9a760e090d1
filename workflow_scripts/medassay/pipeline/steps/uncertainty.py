"""Rule `assess_uncertainty`: the numbers, the manifest written from them, and its gate."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from medassay.analyses.uncertainty.gate import Uncertainty, gate_uncertainty, hold_against_evidence, read_uncertainty
from medassay.analyses.uncertainty.options import UncertaintyModelOptions
from medassay.analyses.uncertainty.result import CaseRow, MethodResult
from medassay.analyses.uncertainty.stage import declare, read_parts
from medassay.audits.design.gate import outruns_tier
from medassay.cohort.cohort import Cohort
from medassay.errors import InputError
from medassay.evaluation.task import Evaluation
from medassay.formats.write import write_csv, write_json
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.steps.evaluation import load_evaluation, load_request, save_replicates, with_scores
from medassay.pipeline.steps.records import Record
from medassay.settings import Assessment
from medassay.stats.estimates import estimates_to_json
from medassay.tasks import load_task
from medassay.tasks.manifest_rules import manifest_rules
from medassay.verdicts import GateResult

_BASIS = "This check asks whether the computed uncertainty results support the claim that the study makes."
_KEY_COLUMNS = ("case_id", "patient_id", "cohort", "target")


def run(
    job: JobSettings,
    *,
    cohort: Path,
    all_cases: Path,
    audit: Path,
    scores_record: Path,
    scores: Path,
    per_case: Path,
    manifest: Path,
    gate: Path,
    replicates: Path,
    record: Path,
) -> None:
    """Writes every output, even where an earlier step or a bad input leaves nothing to measure."""
    scoring = Record.load(scores_record)
    outcome, evaluation = Record(scoring.skipped), None
    if not outcome.skipped:
        evaluation = load_evaluation(job, job.model, cohort=cohort, audit=audit)
        evaluation = with_scores(evaluation, scores, scoring.content["about"])
        try:
            measurements = read_parts(evaluation, load_request(evaluation, all_cases), job["files"])
            outcome = _assess(evaluation, [measure() for measure in measurements], manifest, per_case)
        except InputError as error:
            outcome, evaluation = Record.refused(error, "The inputs of the uncertainty analysis"), None
    if outcome.skipped:
        outcome = replace(outcome, gate=GateResult.not_run("uncertainty", outcome.skipped))
        write_json(manifest, {"notes": outcome.skipped})
        write_csv(per_case, _KEY_COLUMNS, [])
    verdicts = outcome.required_gate().with_waivers(job.assessment.waivers)
    write_json(gate, verdicts.to_json())
    save_replicates(replicates, job.model, evaluation)
    replace(outcome, gate=verdicts).save(record)


def _assess(evaluation: Evaluation, results: Sequence[MethodResult], manifest: Path, per_case: Path) -> Record:
    """Writes the manifest and the table of cases, and returns the record with the gate's verdicts."""
    write_json(manifest, declare(evaluation, load_task(evaluation.settings).family, results))
    computed = read_uncertainty(manifest, manifest_rules())
    verdicts = _gate_computed(computed, manifest.name, results)
    supplied = UncertaintyModelOptions.of(evaluation.model).uncertainty_manifest
    if supplied:
        verdicts = _with_supplied_manifest(verdicts, supplied, computed, manifest.name, results, evaluation.settings)
    _write_per_case(per_case, results, evaluation.cohort)

    figures: dict[str, dict[str, Any]] = {split: {} for split in evaluation.cohort.evaluate_on}
    estimates, notes, warnings = [], [], []
    for result in results:
        estimates += result.estimates
        notes += result.notes
        warnings += result.warnings
        for split, split_figures in result.figures.items():
            figures[split].update(split_figures)
    content = {"estimates": estimates_to_json(estimates), "figures": figures}
    return Record(notes=notes, warnings=warnings, content=content, gate=verdicts)


def _gate_computed(computed: Uncertainty, file: str, results: Sequence[MethodResult]) -> GateResult:
    verdicts = gate_uncertainty(computed, file, basis=_BASIS)
    if all(result.is_point_prediction for result in results if result.methods):
        # One member, or passes that never differ, also get the verdicts on a model with no method.
        without_method = gate_uncertainty(Uncertainty(computed.task, computed.deployment_claim), file, basis="")
        verdicts = replace(verdicts, claims=list(dict.fromkeys([*without_method.claims, *verdicts.claims])))
    for result in results:
        verdicts = verdicts.with_findings(result.findings)
    return verdicts


def _with_supplied_manifest(
    verdicts: GateResult,
    path: str,
    computed: Uncertainty,
    computed_file: str,
    results: Sequence[MethodResult],
    settings: Assessment,
) -> GateResult:
    """Adds the verdicts on the user's own manifest, and on whatever it says that the results do not support."""
    declared, file = read_uncertainty(path, manifest_rules()), Path(path).name
    claimed = computed
    if declared.deployment_claim and not computed.deployment_claim:  # the claim counts wherever it is made
        claimed = replace(computed, deployment_claim=True)
        verdicts = replace(verdicts, claims=[*verdicts.claims, *outruns_tier("deployment", settings, file)])
    claims = [
        *_gate_computed(claimed, computed_file, results).claims,
        *gate_uncertainty(declared, file, basis="").claims,
    ]
    return verdicts.beside(file, claims, hold_against_evidence(declared, computed, file))


def _write_per_case(path: Path, results: Sequence[MethodResult], cohort: Cohort) -> None:
    columns: dict[str, dict[CaseRow, object]] = {}
    for result in results:
        columns.update(result.per_case)
    rows = list(dict.fromkeys(row for values in columns.values() for row in values))
    rows.sort(key=lambda row: (cohort.evaluate_on.index(row.split), row.case))

    def cells_of(row: CaseRow) -> list[object]:
        keys = [cohort.case_ids[row.case], cohort.patient_ids[row.case], row.split, row.target]
        return [*keys, *(values.get(row) for values in columns.values())]

    write_csv(path, (*_KEY_COLUMNS, *columns), map(cells_of, rows))
