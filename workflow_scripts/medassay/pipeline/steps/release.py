"""Rule `compare_models`: each candidate against its baseline."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from medassay.analyses.release.budget import Account, check_resamples
from medassay.analyses.release.changes import ChangedPatient
from medassay.analyses.release.decision import ModelResults, ReleaseStudy, decisions_to_json
from medassay.analyses.release.differences import COLUMNS
from medassay.analyses.release.options import Release
from medassay.cohort.cohort import Cohort
from medassay.errors import InputError
from medassay.evaluation.pairing import Side
from medassay.formats.write import write_csv, write_json
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.ledger import read as read_ledger
from medassay.pipeline.spending import comparison_hash, spent_on
from medassay.pipeline.steps.evaluation import load_evaluation, load_replicates, with_scores
from medassay.pipeline.steps.history import Basis
from medassay.pipeline.steps.measurements import GatedModel, load_gated_models
from medassay.pipeline.steps.records import Record, load_cohort
from medassay.tasks import load_task
from medassay.verdicts import GateResult


def run(
    job: JobSettings,
    *,
    cohort: Path,
    audit: Path,
    design: Path,
    measurements: list[Path],
    gates: list[Path],
    scores: list[Path],
    replicates: list[Path],
    ledger: Path,
    comparison: Path,
    changed_patients: Path,
    verdicts: Path,
    record: Path,
) -> None:
    release = Release.model_validate(job["release"])
    models = load_gated_models(job.models, measurements, gates)
    design_gate = Record.load(design).required_gate()

    @lru_cache(maxsize=2)  # a baseline and its candidate
    def load_side(name: str) -> Side:
        model, measured = models[name].model, models[name].measurements
        evaluation = load_evaluation(job, model, cohort=cohort, audit=audit)
        evaluation = with_scores(evaluation, scores[job.models.index(model)], measured.about)
        return Side.of(evaluation, measured.estimates, load_replicates(name, replicates))

    results = {name: _results_of(model, design_gate) for name, model in models.items()}
    study = ReleaseStudy(load_task(job.assessment), release, results, load_side)
    try:
        if release.error_budget:
            check_resamples(release, job.bootstrap, job.assessment)
        criteria, outcome = study.resolve_criteria(), Record()
    except InputError as error:
        criteria, outcome = [], Record.refused(error, "The release criteria")
    if release.error_budget and criteria:
        splits = {criterion.cohort for criterion in criteria}
        study = replace(study, account=_account(job, release, ledger, load_cohort(cohort), models, splits))
    decisions = study.decide(job["pairs"], criteria, job["unread"])

    comparisons = [decision.comparison for decision in decisions.values()]
    write_csv(comparison, COLUMNS, [row.cells() for compared in comparisons for row in compared.rows])
    patients = [patient for compared in comparisons for patient in compared.changed_patients]
    write_csv(changed_patients, ChangedPatient._fields, patients)
    content = decisions_to_json(release, decisions, study.account)
    write_json(verdicts, content)
    replace(outcome, content=content).save(record)


def _account(
    job: JobSettings, release: Release, ledger: Path, cohort: Cohort, models: Mapping[str, GatedModel], splits: set[str]
) -> Account:
    """The ledger is no input of this job: all that a run adds to it is what this job decided."""
    digests = {name: model.measurements.digests for name, model in models.items() if model.measurements.estimates}
    basis = Basis(job.assessment, job.bootstrap, cohort, next(iter(digests.values()))["reference"], job["release"])

    def identify(baseline: str, candidate: str) -> str:
        entry = {
            "predictions_sha256": digests[candidate]["predictions"],
            "baseline_sha256": digests[baseline]["predictions"],
            "plan": basis.plan_of(models[candidate].model),
            **basis.test_set,
        }
        return comparison_hash(entry, basis.plan_of(models[baseline].model)["model"])

    history = read_ledger(ledger)
    test_sets = {basis.test_set["test_set_sha256"], *(basis.test_set["splits_sha256"][split] for split in splits)}
    return Account(release, job.bootstrap.level, spent_on(test_sets, history.entries), identify, history.n_broken)


def _results_of(model: GatedModel, design_gate: GateResult) -> ModelResults:
    measured = model.measurements
    gates = [design_gate, model.gate_record.required_gate(), *measured.further_gates]
    return ModelResults(measured.estimates, measured.skipped, gates)
