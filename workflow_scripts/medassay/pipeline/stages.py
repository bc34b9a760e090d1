"""What each rule leaves in the results folder, so that a job's files can be checked and, once outdated, removed.

`tests/pipeline/test_rules.py` holds this table to the rules' own outputs.
"""

from dataclasses import dataclass

from medassay.pipeline import layout


@dataclass(frozen=True)
class ListedFolder:
    """Results whose names depend on the data. See `listing.py`."""

    folder: str
    listing: str
    may_hold: tuple[str, ...] = ("",)  # the files and folders within it that they may be


@dataclass(frozen=True)
class Stage:
    rule: str
    settings_stem: str  # a job's settings are in STEM.settings.N.json
    working_files: tuple[str, ...]  # the record comes first
    results: tuple[str, ...] = ()
    fingerprint: str = ""  # empty where the stage reads none of the user's files
    listed: tuple[ListedFolder, ...] = ()
    # Its problems may be ones that no hash shows, such as a failed download or a file in the way.
    retries_after_problems: bool = False

    @property
    def record(self) -> str:
        return self.working_files[0]

    def outputs(self) -> list[str]:
        return [pattern for pattern in (*self.working_files, self.fingerprint, *self.results) if pattern]


MODEL_FILES = ListedFolder(layout.MODEL_FOLDER, layout.MODEL_LISTING, ("medmnist", "lesions.csv", "marks.csv"))
EXPORTED_FILES = ListedFolder(layout.EXPORT_FOLDER, layout.EXPORT_LISTING)
FIGURES = ListedFolder(layout.FIGURES, layout.FIGURES_LISTING)
PAPER = ListedFolder(layout.PAPER, layout.PAPER_LISTING)

DEMO = Stage("generate_demo", f"{layout.STATE}/demo", (layout.DEMO_RECORD,), (layout.DEMO_NOTICE,))
DOWNLOAD = Stage("download_medmnist", f"{layout.WORK}/download", (layout.DOWNLOAD_RECORD,), retries_after_problems=True)
COHORT = Stage(
    "build_cohort",
    f"{layout.WORK}/cohort",
    (layout.COHORT_RECORD, layout.COHORT, layout.ALL_CASES),
    fingerprint=layout.COHORT_FINGERPRINT,
)
PIXELS = Stage("audit_pixels", f"{layout.WORK}/pixels", (layout.PIXELS_RECORD,), fingerprint=layout.PIXELS_FINGERPRINT)
AUDIT = Stage(
    "audit_leakage", f"{layout.WORK}/audit", (layout.AUDIT_RECORD,), (layout.SPLIT_GATE,), layout.AUDIT_FINGERPRINT
)
BATCH = Stage(
    "score_batch", f"{layout.BATCHES}/{{batch}}", (layout.BATCH_RECORD,), fingerprint=layout.BATCH_FINGERPRINT
)
SCORES = Stage(
    "score_cases",
    f"{layout.MODEL_WORK}/scores",
    (layout.SCORES_RECORD, layout.SCORES),
    (layout.PER_CASE,),
    layout.SCORES_FINGERPRINT,
    (MODEL_FILES,),
    retries_after_problems=True,
)
METRICS = Stage(
    "compute_metrics",
    f"{layout.MODEL_WORK}/metrics",
    (layout.METRICS_RECORD, layout.METRICS_REPLICATES),
    fingerprint=layout.METRICS_FINGERPRINT,
)
CALIBRATION = Stage(
    "assess_calibration", f"{layout.MODEL_WORK}/calibration", (layout.CALIBRATION_RECORD, layout.CALIBRATION_REPLICATES)
)
UNCERTAINTY = Stage(
    "assess_uncertainty",
    f"{layout.MODEL_WORK}/uncertainty",
    (layout.UNCERTAINTY_RECORD, layout.UNCERTAINTY_REPLICATES),
    (layout.PER_CASE_UNCERTAINTY, layout.UNCERTAINTY_MANIFEST, layout.UNCERTAINTY_GATE),
    layout.UNCERTAINTY_FINGERPRINT,
)
SALIENCY = Stage(
    "assess_saliency",
    f"{layout.MODEL_WORK}/saliency",
    (layout.SALIENCY_RECORD, layout.SALIENCY_REPLICATES),
    (layout.PER_MAP, layout.EXPLAINABILITY, layout.EXPLAINABILITY_GATE),
    layout.SALIENCY_FINGERPRINT,
)
MONITORING = Stage(
    "monitor_model",
    f"{layout.MODEL_WORK}/monitoring",
    (layout.MONITORING_RECORD, layout.MONITORING_REPLICATES),
    (layout.MONITORING, layout.CUSUM, layout.MONITORING_GATE),
    layout.MONITORING_FINGERPRINT,
)
MANIFEST = Stage(
    "write_manifest",
    f"{layout.MODEL_WORK}/manifest",
    (layout.MEASUREMENTS,),
    (layout.METRICS, layout.SUBGROUP_DIFFERENCES, layout.SITES, layout.MANIFEST),
)
GATE = Stage(
    "gate_metrics", f"{layout.MODEL_WORK}/gate", (layout.GATE_RECORD,), (layout.METRICS_GATE,), layout.GATE_FINGERPRINT
)
EXPORT = Stage(
    "export_medmnist",
    f"{layout.WORK}/export",
    (layout.EXPORT_RECORD,),
    fingerprint=layout.EXPORT_FINGERPRINT,
    listed=(EXPORTED_FILES,),
    retries_after_problems=True,
)
DESIGN = Stage("audit_design", f"{layout.WORK}/design", (layout.DESIGN_RECORD,), (layout.DESIGN_GATE,))
RELEASE = Stage(
    "compare_models",
    f"{layout.WORK}/release",
    (layout.RELEASE_RECORD,),
    (layout.COMPARISON, layout.CHANGED_PATIENTS, layout.RELEASE),
)
READERS = Stage(
    "assess_readers",
    f"{layout.WORK}/readers",
    (layout.READERS_RECORD,),
    (layout.READER_PERFORMANCE, layout.READER_COMPARISON, layout.READER_AGREEMENT, layout.READERS_GATE),
    layout.READERS_FINGERPRINT,
)
REPORT = Stage(
    "build_report",
    f"{layout.WORK}/report",
    (layout.OUTCOME, layout.BRIEF),
    (layout.REPORT, layout.SUMMARY, layout.SITE_SUMMARY, layout.PROVENANCE),
    listed=(FIGURES, PAPER),
)
ENFORCE = Stage("enforce", f"{layout.STATE}/enforce", (layout.PASSED,))

OF_AN_ASSESSMENT = (DOWNLOAD, COHORT, PIXELS, AUDIT, EXPORT, DESIGN, RELEASE, READERS, REPORT)
OF_A_MODEL = (SCORES, METRICS, CALIBRATION, UNCERTAINTY, SALIENCY, MONITORING, MANIFEST, GATE)
BY_RULE = {stage.rule: stage for stage in (DEMO, *OF_AN_ASSESSMENT, BATCH, *OF_A_MODEL, ENFORCE)}
