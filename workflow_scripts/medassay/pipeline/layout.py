"""Every path in a results folder, as a Snakemake pattern."""

from dataclasses import dataclass, replace
from pathlib import Path

from medassay import settings
from medassay.formats.folders import RESULTS_MARK

# The results that the manual describes.
STATUS = "status.json"
INDEX = "index.html"
REPORT = "{assessment}/report.html"
SUMMARY = "{assessment}/results.md"
PROVENANCE = "{assessment}/provenance.json"
SITE_SUMMARY = "{assessment}/site_summary.json"
FIGURES = "{assessment}/figures"
PAPER = "{assessment}/paper"
SPLIT_GATE = "{assessment}/qc/split_leakage.json"
DESIGN_GATE = "{assessment}/qc/validation_design.json"
EXPORT_FOLDER = "{assessment}/export"
COMPARISON = "{assessment}/comparison.csv"
CHANGED_PATIENTS = "{assessment}/changed_patients.csv"
RELEASE = "{assessment}/release.json"
READER_PERFORMANCE = "{assessment}/readers/performance.csv"
READER_COMPARISON = "{assessment}/readers/comparison.csv"
READER_AGREEMENT = "{assessment}/readers/agreement.csv"
READERS_GATE = "{assessment}/qc/reader_study.json"
LEDGER = "{assessment}/ledger.jsonl"  # no job's output, since Snakemake removes those before the job runs
LOGBOOKS = "{assessment}/monitoring"
LOGBOOK = f"{LOGBOOKS}/{{model}}.jsonl"  # no job's output either

MODEL_FOLDER = "{assessment}/models/{model}"
PER_CASE = f"{MODEL_FOLDER}/per_case.csv"
METRICS = f"{MODEL_FOLDER}/metrics.csv"
SUBGROUP_DIFFERENCES = f"{MODEL_FOLDER}/subgroup_differences.csv"
SITES = f"{MODEL_FOLDER}/sites.csv"
MANIFEST = f"{MODEL_FOLDER}/metrics_manifest.json"
METRICS_GATE = f"{MODEL_FOLDER}/qc/metric_reporting.json"
PER_CASE_UNCERTAINTY = f"{MODEL_FOLDER}/per_case_uncertainty.csv"
UNCERTAINTY_MANIFEST = f"{MODEL_FOLDER}/uncertainty_manifest.json"
UNCERTAINTY_GATE = f"{MODEL_FOLDER}/qc/uncertainty_reporting.json"
PER_MAP = f"{MODEL_FOLDER}/per_map.csv"
EXPLAINABILITY = f"{MODEL_FOLDER}/explainability_report.json"
EXPLAINABILITY_GATE = f"{MODEL_FOLDER}/qc/explainability_report.json"
MONITORING = f"{MODEL_FOLDER}/monitoring.csv"
CUSUM = f"{MODEL_FOLDER}/cusum.csv"
MONITORING_GATE = f"{MODEL_FOLDER}/qc/monitoring.json"

DEMO_FOLDER = settings.DEMO_FOLDER
DEMO_NOTICE = f"{DEMO_FOLDER}/README.txt"

# The working files of a whole run.
STATE = RESULTS_MARK
LOCK = f"{STATE}/lock"
JOBS_LOCK = f"{STATE}/jobs.lock"
PLAN = f"{STATE}/plan.json"
CACHE = f"{STATE}/cache"
PASSED = f"{STATE}/passed"
DEMO_RECORD = f"{STATE}/demo.json"
RUN_LOGS = f"{STATE}/logs"

# Those of one assessment. A record holds what a job found, and a fingerprint the hashes of the user's files it read.
WORK = f"{STATE}/assessments/{{assessment}}"
LOGS = f"{WORK}/logs"
DOWNLOAD_RECORD = f"{WORK}/download.record.json"
COHORT = f"{WORK}/cohort.json"
ALL_CASES = f"{WORK}/all_cases.json"
COHORT_RECORD = f"{WORK}/cohort.record.json"
COHORT_FINGERPRINT = f"{WORK}/cohort.fingerprint.json"
PIXELS_RECORD = f"{WORK}/pixels.record.json"
PIXELS_FINGERPRINT = f"{WORK}/pixels.fingerprint.json"
AUDIT_RECORD = f"{WORK}/audit.record.json"
AUDIT_FINGERPRINT = f"{WORK}/audit.fingerprint.json"
EXPORT_RECORD = f"{WORK}/export.record.json"
EXPORT_FINGERPRINT = f"{WORK}/export.fingerprint.json"
EXPORT_LISTING = f"{WORK}/export.files.json"
DESIGN_RECORD = f"{WORK}/design.record.json"
RELEASE_RECORD = f"{WORK}/release.record.json"
READERS_RECORD = f"{WORK}/readers.record.json"
READERS_FINGERPRINT = f"{WORK}/readers.fingerprint.json"
FIGURES_LISTING = f"{WORK}/report.files.json"
PAPER_LISTING = f"{WORK}/paper.files.json"
BRIEF = f"{WORK}/brief.json"  # for the report of an assessment that names this one as `downstream`
OUTCOME = f"{WORK}/outcome.json"

# Those of one model.
MODEL_WORK = f"{WORK}/models/{{model}}"
MODEL_LOGS = f"{MODEL_WORK}/logs"
BATCHES = f"{MODEL_WORK}/batches"
BATCH_RECORD = f"{BATCHES}/{{batch}}.record.json"
BATCH_FINGERPRINT = f"{BATCHES}/{{batch}}.fingerprint.json"
SCORED_CASES = f"{MODEL_WORK}/cases"
SCORES = f"{MODEL_WORK}/scores.npz"
SCORES_RECORD = f"{MODEL_WORK}/scores.record.json"
SCORES_FINGERPRINT = f"{MODEL_WORK}/scores.fingerprint.json"
MODEL_LISTING = f"{MODEL_WORK}/model.files.json"
METRICS_RECORD = f"{MODEL_WORK}/metrics.record.json"
METRICS_REPLICATES = f"{MODEL_WORK}/metrics.record.npz"
METRICS_FINGERPRINT = f"{MODEL_WORK}/metrics.fingerprint.json"
CALIBRATION_RECORD = f"{MODEL_WORK}/calibration.record.json"
CALIBRATION_REPLICATES = f"{MODEL_WORK}/calibration.record.npz"
UNCERTAINTY_RECORD = f"{MODEL_WORK}/uncertainty.record.json"
UNCERTAINTY_REPLICATES = f"{MODEL_WORK}/uncertainty.record.npz"
UNCERTAINTY_FINGERPRINT = f"{MODEL_WORK}/uncertainty.fingerprint.json"
SALIENCY_RECORD = f"{MODEL_WORK}/saliency.record.json"
SALIENCY_REPLICATES = f"{MODEL_WORK}/saliency.record.npz"
SALIENCY_FINGERPRINT = f"{MODEL_WORK}/saliency.fingerprint.json"
MONITORING_RECORD = f"{MODEL_WORK}/monitoring.record.json"
MONITORING_REPLICATES = f"{MODEL_WORK}/monitoring.record.npz"
LOGBOOK_WITNESS = f"{MODEL_WORK}/logbook.last_line"  # no job's output
MONITORING_FINGERPRINT = f"{MODEL_WORK}/monitoring.fingerprint.json"
MEASUREMENTS = f"{MODEL_WORK}/measurements.json"
GATE_RECORD = f"{MODEL_WORK}/gate.record.json"
GATE_FINGERPRINT = f"{MODEL_WORK}/gate.fingerprint.json"


@dataclass(frozen=True)
class Paths:
    """Fills in the patterns above, as in `paths(layout.REPORT)`.

    Args:
        root: The results folder.
        assessment: The assessment's name, which is empty for the files of a whole run.
        model: The model's name, which is empty for the files of a whole assessment.
        batch: The batch's number, which is empty for the files of a whole model.
    """

    root: Path
    assessment: str = ""
    model: str = ""
    batch: str = ""

    def __call__(self, pattern: str) -> Path:
        return self.root / self.relative(pattern)

    def relative(self, pattern: str) -> str:
        """Returns the path from the results folder."""
        return pattern.format(assessment=self.assessment, model=self.model, batch=self.batch)

    def of_model(self, model: str) -> "Paths":
        return replace(self, model=model)

    def of_batch(self, batch: int) -> "Paths":
        return replace(self, batch=str(batch))


@dataclass(frozen=True)
class RulePaths:
    """Gives the rules the patterns above as paths from Snakemake's working folder, as in `paths.REPORT`."""

    prefix: str  # the results folder with a slash; empty where it is the working folder

    def __getattr__(self, name: str) -> str:
        if not name.isupper():
            raise AttributeError(name)
        return f"{self.prefix}{globals()[name]}"

    def run_log(self, rule: str) -> str:
        """Returns the log of a rule that has one job in a run."""
        return f"{self.RUN_LOGS}/{rule}.log"

    def log(self, rule: str) -> str:
        """Returns the log of a rule that has one job for each assessment."""
        return f"{self.LOGS}/{rule}.log"

    def model_log(self, rule: str) -> str:
        """Returns the log of a rule that has one job for each model."""
        return f"{self.MODEL_LOGS}/{rule}.log"
