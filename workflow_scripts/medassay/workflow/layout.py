"""Every path in a results folder, as the Snakemake pattern that the rules and the steps share."""

from dataclasses import dataclass
from pathlib import Path

from medassay.io.folders import RESULTS_MARK

STATE = RESULTS_MARK
STATUS = "status.json"
INDEX = "index.html"
LOCK = f"{STATE}/lock"
JOBS_LOCK = f"{STATE}/jobs.lock"
HASHES = f"{STATE}/hashes.json"
PLAN = f"{STATE}/plan.json"
CACHE = f"{STATE}/cache"

RUN_TICKET = f"{STATE}/run.ticket.json"
PASSED = f"{STATE}/passed"
RUN_LOG = f"{STATE}/enforce.log"

DEMO_TICKET = f"{STATE}/demo.ticket.json"
DEMO_NOTICE = "demo_data/README.txt"
DEMO_DONE = f"{STATE}/demo.json"
DEMO_LOG = f"{STATE}/demo.log"
DEMO_FILES = (
    "demo_data/cases.csv",
    *(f"demo_data/scans/{name}" for name in ("cases.csv", "dataset.json", "clicks.csv", "visual_scores.csv")),
    *(f"demo_data/radiographs/{name}.csv" for name in ("cases", "boxes", "scores", "deletion", "v1", "v2")),
    *(f"demo_data/radiographs/{name}.npz" for name in ("maps", "random_weights", "shuffled_labels")),
    *(f"demo_data/deployment/{name}.csv" for name in ("cases", "model", "members", "passes", "ood")),
    *(f"demo_data/{task}_{release}.csv" for task in ("effusion", "findings", "pneumonia") for release in ("v1", "v2")),
    *(f"demo_data/oedema_{release}.npz" for release in ("v1", "v2")),
    *(
        f"demo_data/medmnist/{stem}{end}"
        for stem in ("pneumoniamnist_64", "chestmnist", "fracturemnist3d")
        for end in (".npz", "_test@run1.csv")
    ),
)

WORK = f"{STATE}/assessments/{{assessment}}"
COHORT_TICKET = f"{WORK}/cohort.ticket.json"
COHORT_RECORD = f"{WORK}/cohort.record.json"
COHORT = f"{WORK}/cohort.json"
ROSTER = f"{WORK}/roster.json"
PIXELS_RECORD = f"{WORK}/pixels.record.json"
AUDIT_RECORD = f"{WORK}/audit.record.json"
SPLIT_GATE = "{assessment}/qc/split_leakage.json"
DESIGN_GATE = "{assessment}/qc/validation_design.json"

MODEL_WORK = f"{WORK}/models/{{model}}"
MODEL_FOLDER = "{assessment}/models/{model}"
MODEL_TICKET = f"{MODEL_WORK}/model.ticket.json"
SCORES_RECORD = f"{MODEL_WORK}/scores.record.json"
SCORES = f"{MODEL_WORK}/scores.npz"
METRICS_RECORD = f"{MODEL_WORK}/metrics.record.json"
CALIBRATION_RECORD = f"{MODEL_WORK}/calibration.record.json"
GATE_RECORD = f"{MODEL_WORK}/gate.record.json"
PER_CASE = f"{MODEL_FOLDER}/per_case.csv"
METRICS = f"{MODEL_FOLDER}/metrics.csv"
MANIFEST = f"{MODEL_FOLDER}/metrics_manifest.json"
METRICS_GATE = f"{MODEL_FOLDER}/qc/metric_reporting.json"

BATCHES = f"{MODEL_WORK}/batches"
BATCH_TICKET = f"{BATCHES}/{{batch}}.ticket.json"
BATCH_RECORD = f"{BATCHES}/{{batch}}.record.json"
SCORED_CASES = f"{MODEL_WORK}/cases"

SALIENCY_TICKET = f"{MODEL_WORK}/saliency.ticket.json"
SALIENCY_RECORD = f"{MODEL_WORK}/saliency.record.json"
PER_MAP = f"{MODEL_FOLDER}/per_map.csv"
EXPLAINABILITY = f"{MODEL_FOLDER}/explainability_report.json"
EXPLAINABILITY_GATE = f"{MODEL_FOLDER}/qc/explainability_report.json"

UNCERTAINTY_TICKET = f"{MODEL_WORK}/uncertainty.ticket.json"
UNCERTAINTY_RECORD = f"{MODEL_WORK}/uncertainty.record.json"
PER_CASE_UNCERTAINTY = f"{MODEL_FOLDER}/per_case_uncertainty.csv"
UNCERTAINTY_MANIFEST = f"{MODEL_FOLDER}/uncertainty_manifest.json"
UNCERTAINTY_GATE = f"{MODEL_FOLDER}/qc/uncertainty_reporting.json"

EXPORT_TICKET = f"{WORK}/export.ticket.json"
EXPORT_RECORD = f"{WORK}/export.record.json"
EXPORT_FOLDER = "{assessment}/export"

RELEASE_TICKET = f"{WORK}/release.ticket.json"
RELEASE_RECORD = f"{WORK}/release.record.json"
COMPARISON = "{assessment}/comparison.csv"
CHANGED_PATIENTS = "{assessment}/changed_patients.csv"
RELEASE = "{assessment}/release.json"
LEDGER = "{assessment}/ledger.jsonl"  # in no group, and no job's output, so that nothing ever removes it

REPORT_TICKET = f"{WORK}/report.ticket.json"
DESIGN_TICKET = f"{WORK}/design.ticket.json"
DESIGN_RECORD = f"{WORK}/design.record.json"
OUTCOME = f"{WORK}/outcome.json"
REPORT = "{assessment}/report.html"
SUMMARY = "{assessment}/results.md"
PROVENANCE = "{assessment}/provenance.json"
FIGURES = "{assessment}/figures"

MODEL_LOGS = f"{MODEL_WORK}/logs"


def log(rule: str) -> str:
    return f"{WORK}/logs/{rule}.log"


def model_log(rule: str) -> str:
    return f"{MODEL_LOGS}/{rule}.log"


@dataclass(frozen=True)
class Group:
    """The files that are made from one ticket. They are current exactly while the first record exists."""

    ticket: str
    records: tuple[str, ...]
    results: tuple[str, ...] = ()
    folder: str = ""  # of further results, whose names depend on the data
    listed: tuple[str, ...] = ("",)  # the files and folders within it that they may be

    def files(self) -> tuple[str, ...]:
        return (*self.records, *self.results)


RUN_GROUP = Group(RUN_TICKET, (PASSED,))
DEMO_GROUP = Group(DEMO_TICKET, (DEMO_DONE,), (DEMO_NOTICE, *DEMO_FILES))
COHORT_GROUP = Group(COHORT_TICKET, (COHORT_RECORD, COHORT, ROSTER, PIXELS_RECORD, AUDIT_RECORD), (SPLIT_GATE,))
MODEL_GROUP = Group(
    MODEL_TICKET,
    (SCORES_RECORD, SCORES, METRICS_RECORD, CALIBRATION_RECORD, GATE_RECORD),
    (PER_CASE, METRICS, MANIFEST, METRICS_GATE),
    MODEL_FOLDER,
    ("medmnist", "lesions.csv", "marks.csv"),
)
SALIENCY_GROUP = Group(SALIENCY_TICKET, (SALIENCY_RECORD,), (PER_MAP, EXPLAINABILITY, EXPLAINABILITY_GATE))
UNCERTAINTY_GROUP = Group(
    UNCERTAINTY_TICKET, (UNCERTAINTY_RECORD,), (PER_CASE_UNCERTAINTY, UNCERTAINTY_MANIFEST, UNCERTAINTY_GATE)
)
# The stages that only some models have, by their key in the model's ticket. Each has one record, and its gate last.
OPTIONAL_STAGES = {"uncertainty": UNCERTAINTY_GROUP, "saliency": SALIENCY_GROUP}
BATCH_GROUP = Group(BATCH_TICKET, (BATCH_RECORD,))
EXPORT_GROUP = Group(EXPORT_TICKET, (EXPORT_RECORD,), folder=EXPORT_FOLDER)
RELEASE_GROUP = Group(RELEASE_TICKET, (RELEASE_RECORD,), (COMPARISON, CHANGED_PATIENTS, RELEASE))
OPTIONAL_GROUPS = {"export": EXPORT_GROUP, "release": RELEASE_GROUP}  # those that only some assessments have
REPORT_GROUP = Group(REPORT_TICKET, (OUTCOME,), (REPORT, SUMMARY, PROVENANCE), FIGURES)
DESIGN_GROUP = Group(DESIGN_TICKET, (DESIGN_RECORD,), (DESIGN_GATE,))


@dataclass(frozen=True)
class Place:
    """Fills in the patterns for one results folder, assessment, model and batch."""

    root: Path
    assessment: str = ""
    model: str = ""
    batch: str = ""

    def __call__(self, pattern: str) -> Path:
        return self.root / self.relative(pattern)

    def relative(self, pattern: str) -> str:
        return pattern.format(assessment=self.assessment, model=self.model, batch=self.batch)

    def of_model(self, model: str) -> "Place":
        return Place(self.root, self.assessment, model)

    def of_assessment(self, assessment: str) -> "Place":
        return Place(self.root, assessment)

    def batches(self, number: int) -> list["Place"]:
        return [Place(self.root, self.assessment, self.model, str(batch)) for batch in range(number)]
