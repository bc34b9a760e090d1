import json
import sys

import pytest

from medassay import tasks
from medassay.audits.manifests import metrics_gate as metrics
from medassay.audits.manifests import metrics_manifest
from medassay.audits.manifests.prose import read_prose
from medassay.cli import main
from medassay.config.waivers import verdict_codes
from medassay.parts import parts_of
from medassay.tasks.interactive import protocol_gate
from medassay.tasks.manifest_rules import manifest_rules
from studies import CHECKOUT, binary_tables, class_tables, codes, external_tables, read_result

SOUND = {
    "classification": {"metrics": ["auroc", "auprc"], "classification": {"n_classes": 3, "averaging": ["macro"]}},
    "segmentation": {"metrics": ["dice", "hd95"]},
    "detection": {"metrics": ["froc"], "detection": {"match_criterion": "iou_threshold", "threshold": 0.5}},
    "interactive": {
        "metrics": ["dice", "nsd"],
        "interactive": {
            "interaction_axis": ["dice_vs_interactions"],
            "initial_vs_converged": True,
            "per_case_time": True,
        },
    },
    "generative": {"metrics": ["ssim"], "generative": {"downstream_task": ["segmentation"]}},
    "survival": {"metrics": ["c_index", "uno_c", "oe_ratio"]},
    "regression": {"metrics": ["mae", "limits of agreement"]},
}
CASES = [
    *((task, {}, {}) for task in SOUND),
    ("regression", {"metrics": ["pearson"]}, {"CORRELATION_ONLY": "Major"}),
    ("regression", {"metrics": ["none"]}, {"REGRESSION_METRIC_MISSING": "Major"}),
    ("regression", {"metrics": ["mae"]}, {"NO_LIMITS_OF_AGREEMENT": "Minor"}),
    ("survival", {"metrics": ["brier"]}, {"SURVIVAL_METRIC_MISSING": "Major"}),
    ("survival", {"metrics": ["c_index"]}, {"HARRELL_C_ONLY": "Minor", "SURVIVAL_CALIBRATION_MISSING": "Minor"}),
    ("classification", {"metrics": ["brier"]}, {"CLASSIFICATION_METRIC_MISSING": "Major", "AUPRC_MISSING": "Minor"}),
    (
        "classification",
        {"metrics": ["other: F1"]},
        {"CLASSIFICATION_METRIC_MISSING": "Minor", "AUPRC_MISSING": "Minor", "UNLISTED_METHOD": "Minor"},
    ),
    ("classification", {"metrics": ["accuracy", "recall", "auprc"]}, {"ACCURACY_ONLY": "Major"}),
    ("classification", {"metrics": ["Accuracy", "recall", "specificity", "PR-AUC"]}, {}),
    ("classification", {"metrics": ["accuracy", "ROC AUC"]}, {"AUPRC_MISSING": "Minor"}),
    (
        "classification",
        {"classification": {"n_classes": 3, "averaging": ["none"]}},
        {"MULTICLASS_NO_AVERAGING": "Minor"},
    ),
    ("classification", {"classification": {"n_classes": 3, "averaging": ["One-vs-One"]}}, {}),
    ("classification", {"classification": {"n_classes": 2}}, {}),
    ("classification", {"ci_reported": False}, {"CI_MISSING": "Minor"}),
    ("segmentation", {"metrics": ["none"]}, {"SEGMENTATION_METRIC_MISSING": "Major"}),
    (
        "segmentation",
        {"metrics": ["other:clDice"]},
        {"SEGMENTATION_METRIC_MISSING": "Minor", "UNLISTED_METHOD": "Minor"},
    ),
    ("segmentation", {"metrics": ["jaccard"]}, {"NO_BOUNDARY_METRIC": "Major"}),
    ("segmentation", {"metrics": ["DSC", "ASSD", "pixel accuracy"]}, {"PIXEL_ACCURACY_SEG": "Major"}),
    ("detection", {"metrics": ["sensitivity"]}, {"DETECTION_METRIC_MISSING": "Major"}),
    ("detection", {"detection": {"match_criterion": "none"}}, {"DETECTION_METRIC_MISSING": "Major"}),
    ("detection", {"metrics": ["localization_accuracy"]}, {"DETECTION_METRIC_MISSING": "Major"}),
    ("detection", {"metrics": ["localization_accuracy", "afp"]}, {}),
    ("detection", {"detection": {"match_criterion": "centroid_threshold", "threshold": 5}}, {}),
    (
        "interactive",
        {"interactive": {}},
        {
            "INTERACTIVE_NO_INTERACTION_COUNT": "Major",
            "INTERACTIVE_NO_CONVERGENCE": "Minor",
            "INTERACTIVE_NO_TIME": "Minor",
        },
    ),
    (
        "interactive",
        {"metrics": ["dice", "noc"], "interactive": {"initial_vs_converged": True, "per_case_time": True}},
        {"NO_BOUNDARY_METRIC": "Major"},
    ),
    ("generative", {"generative": {"downstream_task": ["none"]}}, {"GENERATIVE_NO_DOWNSTREAM": "Major"}),
    ("generative", {"metrics": ["likert_visual_score"]}, {"GENERATIVE_NO_SIMILARITY": "Minor"}),
]


@pytest.fixture
def gate(tmp_path):
    def gate(content, flag="--manifest", *flags):
        (tmp_path / "input").write_text(content if isinstance(content, str) else json.dumps(content))
        out = tmp_path / "gate.json"
        code = main(["gate", "metrics", flag, str(tmp_path / "input"), "--out", str(out), "--strict", *flags])
        result = read_result(out) if out.exists() else None
        assert code == (2 if result is None else int("Major" in codes(result).values()))
        return result

    return gate


@pytest.mark.parametrize(("task", "change", "expected"), CASES)
def test_manifest_rules(gate, task, change, expected):
    result = gate({"task": task, "ci_reported": True, **SOUND[task], **change})
    assert codes(result) == expected
    assert "declarations only" in result["basis"]


def test_every_code_is_fired_above_or_in_the_pipeline():
    task_codes = [code for listed in parts_of(tasks.task_packages(), "gate", "CODES") for code in listed]
    all_codes = {*metrics.CODES, *task_codes} - {*protocol_gate.CODES}
    assert {code for *_, expected in CASES for code in expected} | {"CLAIM_NOT_BACKED"} == all_codes


TOY_GATE = """
from medassay.audits.manifests.task_rules import Check, ManifestRules
from medassay.verdicts import MAJOR, Rule

rule = Rule(MAJOR, "metrics", "No Brier score.", "It matters.", "Report it.")
MANIFEST_RULES = ManifestRules((Check("TOY_NO_BRIER", rule, lambda declared: "brier" not in declared.metrics),))
CODES = MANIFEST_RULES.codes
"""


@pytest.fixture
def toy_task(tmp_path, monkeypatch):
    """The folder of a new task, which has no gate.py yet."""
    folder = tmp_path / "more_tasks" / "toy"
    folder.mkdir(parents=True)
    (folder / "__init__.py").touch()
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(folder.parent)])
    monkeypatch.setitem(tasks.TASKS, "toy", "toy")
    yield folder
    for module in ("medassay.tasks.toy", "medassay.tasks.toy.gate"):
        sys.modules.pop(module, None)


def test_a_task_folder_without_a_gate_gets_the_shared_checks_only(gate, toy_task):
    assert codes(gate({"task": "toy", "metrics": ["mae"]})) == {"CI_MISSING": "Minor"}


def test_a_task_folder_brings_its_rules_and_codes(gate, toy_task):
    (toy_task / "gate.py").write_text(TOY_GATE)
    assert codes(gate({"task": "toy", "metrics": ["mae"], "ci_reported": True})) == {"TOY_NO_BRIER": "Major"}
    assert codes(gate("The Brier score was 0.1.", "--report", "--task", "toy")) == {"CI_MISSING": "Minor"}
    assert "TOY_NO_BRIER" in verdict_codes()


def test_a_task_folder_brings_metrics_that_other_tasks_do_not_take(gate, toy_task):
    rules = 'own_metrics=("gap",), own_synonyms={"shortfall": "gap"}, own_phrases={"gap": "mean gaps?"}'
    source = TOY_GATE.replace('"brier" not in declared.metrics),)', f'"gap" not in declared.metrics),), {rules}')
    (toy_task / "gate.py").write_text(source)
    assert codes(gate({"task": "toy", "metrics": ["Shortfall"], "ci_reported": True})) == {}
    assert codes(gate("The mean gap was 0.1 (95% CI 0.0 to 0.2).", "--report", "--task", "toy")) == {}
    assert "TOY_NO_BRIER" in codes(gate("The mean gap was not measured.", "--report", "--task", "toy"))
    assert "gap" not in manifest_rules()["segmentation"].metrics


def test_the_schema_lists_what_the_gate_does():
    schema = json.loads((CHECKOUT / "schemas" / "metrics_manifest.schema.json").read_text())["properties"]
    accepted = {name for rules in manifest_rules().values() for name in rules.metrics}
    assert set(schema["metrics"]["items"]["anyOf"][0]["enum"]) == accepted
    assert set(schema["task"]["enum"]) == set(manifest_rules())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("{}", "empty"),
        ("[1]", "must be a JSON object"),
        ('{"task": "detection",}', "line 1: this is not valid JSON"),
        ('{"task": "detection", "task": "generative"}', "given twice"),
        ({"metrics": ["dice"]}, "field 'task'"),
        ({"task": "registration"}, "field 'task'"),
        ({"task": "segmentation", "metric": ["dice"]}, "field 'metric': the field is unknown. Did you mean 'metrics'?"),
        ({"task": "segmentation", "metrics": "dice"}, "field 'metrics'"),
        (
            {"task": "segmentation", "metrics": ["dyce"]},
            "'dyce' is not one of the accepted names. Did you mean 'dice'?",
        ),
        ({"task": "segmentation", "metrics": ["other:"]}, "field 'metrics'"),
        ({"task": "segmentation", "ci_reported": "false"}, "field 'ci_reported'"),
        ({"task": "classification", "classification": {"n_classes": 1}}, "field 'classification.n_classes'"),
        ({"task": "classification", "classification": {"n_classes": True}}, "field 'classification.n_classes'"),
        ({"task": "detection", "detection": {"match_criterion": "iou_threshold", "threshold": 50}}, "from 0 to 1"),
        ('{"task": "detection", "detection": {"threshold": NaN}}', "field 'detection.threshold'"),
        ({"task": "generative", "generative": ["segmentation"]}, "field 'generative'"),
    ],
)
def test_a_bad_manifest_names_the_field(gate, capsys, content, message):
    assert gate(content) is None
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dice was 0.91; neither NSD nor HD95 is given.", {"dice"}),
        ("No FROC analysis was run.", set()),
        ("FROC was not performed.", set()),
        ("We report Dice. We did not compute the Hausdorff distance or HD95.", {"dice"}),
        ("Accuracy was 0.9. Sensitivity and specificity were not reported.", {"accuracy"}),
        ("We report Dice and HD95 was not computed.", {"dice"}),
        ("We report Dice and IoU, and NSD and HD95 were omitted.", {"dice", "iou"}),
        ("We report Dice but not HD95.", {"dice"}),
        ("We didn't measure NSD, but HD95 was low.", {"hd95"}),
        ("We did not compute HD95, only Dice.", {"dice"}),
        ("Dice is given rather than pixel accuracy.", {"dice"}),
        ("HD95 will be added in future work.", set()),
        ("Boundary metrics (HD95, NSD) are left for later.", set()),
        ("HD95, which is sensitive to outliers, was not computed.", set()),
        ("We did not report:\n- HD95\n- NSD\n\nDice was 0.8.", {"dice"}),
        ("| Dice | 0.91 |\n| HD95 | n/a |\n| NSD | not computed |", {"dice"}),
        ("There was no difference in Dice or HD95 between sites.", {"dice", "hd95"}),
        ("HD95 was not significantly different.", {"hd95"}),
        ("We report not only Dice but also NSD.", {"dice", "nsd"}),
        ("Without post-processing, Dice was 0.88 and HD95 was 4 mm.", {"dice", "hd95"}),
        ("No case was excluded, and AUROC is shown below.", {"auroc"}),
        ("We did not compute mAP@0.5:0.95, or the Hausdorff distance (95%).", set()),
        ("Hausdorff 95 was not computed. We did not report NSD [12] or HD95 (13).", set()),
        ("We did not, however, compute AUROC. NSD, although common, was not computed.", set()),
        ("Boundary metrics (HD95; NSD) were not computed.", set()),
        ("Because the Hausdorff distance is sensitive to outliers, we did not report it.", set()),
        ("Pixel accuracy is misleading under class imbalance, so we do not report it.", set()),
        ("Brains of 40 children with ASD were extracted with HD-BET. Views were AP (n=400).", set()),
        ("Previous studies reported an AUC of 0.91 [12]. AUROC should be assessed in a larger cohort.", set()),
        ("| Model | Dice | HD95 |\n|---|---|---|\n| a | 0.9 | n/a |\n| NSD | - | - |", {"dice"}),
        ("## HD95\n\nNot computed.", set()),
        ("In women with no history of cancer, sensitivity and specificity were high.", {"sensitivity", "specificity"}),
        ("Patients with and without pneumothorax gave a high AUROC.", {"auroc"}),
        ("We report mDice and the validation loss, and TPR 0.9 with Spec 0.8.", {"dice", "sensitivity", "specificity"}),
        ("The heat map and the MAP estimate are shown.", set()),
        ("On the MSD liver data, Dice was 0.95.", {"dice"}),
        ("MSD was 1.2 mm.", {"surface_distance"}),
        ("The mean average\nprecision was 0.4.", {"map"}),
        ("HD_95 was 3 mm.", {"hd95"}),
        ("The 95th-percentile Hausdorff distance and surface Dice are given.", {"hd95", "nsd"}),
        ("AP50 was 0.6.", {"map"}),
        ("Training used a Dice loss, mixed precision and a sensitivity analysis.", set()),
        ("AP and PA views are shown with a precision-recall curve.", set()),
        ("The area under the precision-recall curve was 0.3.", {"auprc"}),
        ("Pixel-wise accuracy was 0.99, and PSNR 31 dB.", {"pixel_accuracy", "psnr"}),
    ],
)
def test_what_a_text_reports(text, expected):
    assert read_prose(text, "segmentation", manifest_rules()["segmentation"]).metrics == expected


@pytest.mark.parametrize(
    ("task", "text", "expected"),
    [
        ("classification", "AUROC 0.9 (95% CI 0.8-0.95) and average precision 0.4.", set()),
        (
            "classification",
            "Accuracy was 97%, with no confidence intervals.",
            {"ACCURACY_ONLY", "AUPRC_MISSING", "CI_MISSING"},
        ),
        ("classification", "Over five classes, AUROC and AUPRC with CIs.", {"MULTICLASS_NO_AVERAGING"}),
        ("classification", "Multi-class macro-averaged AUROC and AUPRC with CIs.", set()),
        ("segmentation", "Dice 0.9 (95% CI 0.8 to 0.95). Neither NSD nor HD95 is given.", {"NO_BOUNDARY_METRIC"}),
        ("detection", "mAP was 0.4 (95% CI 0.3 to 0.5).", {"DETECTION_METRIC_MISSING"}),
        ("detection", "mAP was 0.4 (95% CI 0.3 to 0.5) at IoU >= 0.5.", set()),
        ("detection", "mAP was 0.61 (0.55-0.67) using an IoU of 0.5.", set()),
        (
            "detection",
            "mAP with CIs. Non-maximum suppression used an IoU threshold of 0.5.",
            {"DETECTION_METRIC_MISSING"},
        ),
        ("generative", "SSIM with CIs. These images may benefit downstream tasks.", {"GENERATIVE_NO_DOWNSTREAM"}),
        ("detection", "AP50 was 0.4 (95% CI 0.3 to 0.5).", set()),
        ("detection", "FROC with CIs; a mark is a hit if its centre lies within the nodule.", set()),
        ("interactive", "Initial and final Dice, NSD, NoC@90 and seconds per case, with CIs.", set()),
        ("generative", "SSIM 0.9 (95% CI 0.8-0.95). No downstream task was evaluated.", {"GENERATIVE_NO_DOWNSTREAM"}),
        ("generative", "SSIM 0.9 (95% CI 0.8-0.95), and downstream segmentation held.", set()),
    ],
)
def test_prose_gets_the_same_rules(gate, task, text, expected):
    assert set(codes(gate(text, "--report", "--task", task))) == expected


def test_prose_needs_a_task(gate):
    assert gate("Dice was 0.9.", "--report") is None


def test_the_manifest_is_written_from_what_was_computed(study, gate):
    study.write(*class_tables(), task="multiclass").assess(with_report=True)
    manifest = read_result(study.model_file("metrics_manifest.json"))
    assert set(manifest["metrics"]) == set(study.metrics().index.get_level_values("metric")) - {
        "prevalence",
        "balanced_accuracy",
        *("f1", "mcc", "lr_positive", "lr_negative", "net_benefit@0.1", "oe_ratio"),  # the gate has no rule on these
    }
    assert manifest["classification"] == {"n_classes": 3, "averaging": list(metrics_manifest.AVERAGING)}
    assert codes(read_result(study.model_file("qc/metric_reporting.json"))) == {}
    assert (
        codes(gate(manifest)) == codes(gate(study.report("results.md"), "--report", "--task", "classification")) == {}
    )


def test_a_test_set_without_positives_cannot_pass(study):
    study.write(*external_tables([0] * 10, score=[0.2] * 10)).measure()
    assert "auroc" not in read_result(study.model_file("metrics_manifest.json"))["metrics"]
    assert codes(read_result(study.model_file("qc/metric_reporting.json")))["ACCURACY_ONLY"] == "Major"


def test_a_supplied_manifest_is_held_against_the_results(study):
    claimed = {"task": "classification", "metrics": ["auroc", "auprc", "brier"], "ci_reported": True}
    model = {"metrics_manifest": study.save("supplied.json", json.dumps(claimed))}
    study.write(*binary_tables(), model=model).measure()
    assert codes(read_result(study.model_file("qc/metric_reporting.json"))) == {}
    study.write(model={**model, "scores": "score"}).measure()
    (claim,) = read_result(study.model_file("qc/metric_reporting.json"))["claims"]
    assert (claim["verdict"], claim["severity"], "brier" in claim["detail"]) == ("CLAIM_NOT_BACKED", "Major", True)
