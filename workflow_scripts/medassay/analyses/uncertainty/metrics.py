"""The metrics of conformal prediction, sampled predictions, out-of-distribution detection and abstention."""

from dataclasses import replace
from typing import NamedTuple

from medassay.stats.metric import SIZE_UNIT, Metric

# Conformal sets

COVERAGE = Metric(
    name="coverage",
    label="Coverage",
    description="The proportion of cases whose conformal prediction set contains their true class. It is given for "
    "all cases, and for the cases of each class. For segmentation, it is the proportion of conformal intervals that "
    "contain the reference volume of a structure, and for regression the reference value.",
    better="higher",
    lowest=0,
    highest=1,
)
COVERAGE_ABSENT = replace(
    COVERAGE,
    name="coverage_absent",
    label="Coverage when the finding is absent",
    description="The coverage among the cases that do not have the finding, in a multilabel task.",
)
COVERAGE_OVERALL = replace(
    COVERAGE,
    name="coverage_overall",
    label="Coverage over all cases",
    description="The coverage for one finding among all cases, with or without it, in a multilabel task.",
)


def _by_patient(coverage: Metric) -> Metric:
    return replace(
        coverage,
        name=f"patient_{coverage.name}",
        label=f"{coverage.label}, averaged per patient",
        description=f"The {coverage.label.lower()}, averaged within each patient and then over the patients. It is "
        "given where patients have several cases.",
    )


PATIENT_COVERAGE = _by_patient(COVERAGE)
PATIENT_COVERAGE_ABSENT = _by_patient(COVERAGE_ABSENT)
PATIENT_COVERAGE_OVERALL = _by_patient(COVERAGE_OVERALL)
# Each coverage over cases, with its counterpart over patients.
COVERAGE_BY_PATIENT = {
    COVERAGE: PATIENT_COVERAGE,
    COVERAGE_ABSENT: PATIENT_COVERAGE_ABSENT,
    COVERAGE_OVERALL: PATIENT_COVERAGE_OVERALL,
}
SET_SIZE = Metric(
    name="set_size",
    label="Set size",
    description="The mean number of classes in a conformal prediction set. Smaller sets are more informative.",
    better="lower",
    lowest=0,
    interval_scale="other",
)
EMPTY_SETS = Metric(
    name="empty_sets",
    label="Empty sets",
    description="The proportion of conformal prediction sets that contain no class.",
    better="lower",
    lowest=0,
    highest=1,
)
CONFORMAL_QUANTILE = Metric(
    name="conformal_quantile",
    label="Conformal quantile",
    description="The highest conformity score at which a class is included in a prediction set, as calibrated on the "
    "tuning set.",
    better=None,
    lowest=0,
    highest=1,
    interval_scale="other",
    is_compared=False,
)
CONFORMAL_QUANTILE_ABSENT = replace(
    CONFORMAL_QUANTILE,
    name="conformal_quantile_absent",
    label="Conformal quantile for absence of the finding",
    description="The conformal quantile for the absence of a finding, in a multilabel task.",
)

# Conformal intervals for a structure's volume

VOLUME_MARGIN = Metric(
    name="volume_margin",
    label="Margin of the volume interval",
    description="How far the conformal interval extends to either side of a structure's predicted volume, as "
    "calibrated on the tuning set.",
    better=None,
    lowest=0,
    unit=SIZE_UNIT,
    is_compared=False,
)
RELATIVE_VOLUME_MARGIN = replace(
    VOLUME_MARGIN,
    name="relative_volume_margin",
    label="Relative margin of the volume interval",
    description="The margin of the conformal interval as a proportion of the predicted volume, with `volume_error: "
    "relative`.",
    unit="",
)
VOLUME_INTERVAL_WIDTH = Metric(
    name="volume_interval_width",
    label="Width of the volume interval",
    description="The mean width of the conformal intervals for a structure's volume. Narrower intervals are more "
    "informative.",
    better="lower",
    lowest=0,
    unit=SIZE_UNIT,
    interval_scale="other",
)

# Conformal intervals around a predicted number

INTERVAL_MARGIN = Metric(
    name="interval_margin",
    label="Margin of the conformal interval",
    description="For regression: how far the conformal interval extends to either side of each prediction, as "
    "calibrated on the tuning set.",
    better=None,
    lowest=0,
    rounding="significant",
    is_compared=False,
)

# A detector's calibrated threshold

CONFORMAL_THRESHOLD = Metric(
    name="conformal_threshold",
    label="Calibrated score threshold",
    description="The lowest score at which a detector's mark counts, as calibrated on the tuning set to reach the "
    "stated lesion sensitivity.",
    better=None,
    citation="Angelopoulos et al. 2024",
    rounding="significant",
    is_compared=False,
)
CONFORMAL_SENSITIVITY = Metric(
    name="conformal_sensitivity",
    label="Lesion sensitivity at the calibrated threshold",
    description="The proportion of all lesions that are detected at the calibrated score threshold.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
    needs_scores=True,
    rests_on="positives",
)
PATIENT_CONFORMAL_SENSITIVITY = replace(
    CONFORMAL_SENSITIVITY,
    name="patient_conformal_sensitivity",
    label="Lesion sensitivity at the calibrated threshold, averaged per patient",
    description="The proportion of a patient's lesions that are detected at the calibrated score threshold, averaged "
    "over the patients who have a lesion. This is the sensitivity that the threshold is calibrated to.",
)
CONFORMAL_AFP = Metric(
    name="conformal_afp",
    label="False positives per case at the calibrated threshold",
    description="The average number of false positives per case at the calibrated score threshold.",
    better="lower",
    lowest=0,
    needs_scores=True,
)

# Sampled predictions


_METHOD_NAMES = {"ensemble": "ensemble", "mc_dropout": "MC dropout", "laplace": "Laplace approximation"}
DRAW_NAMES = {"ensemble": "members of the ensemble", "mc_dropout": "dropout passes", "laplace": "Laplace samples"}


def of_mean_prediction(metric: Metric, method: str) -> Metric:
    """Returns a classifier's metric as it is named for the mean of a method's draws, such as `ensemble_auroc`."""
    return metric.renamed(f"{method}_{metric.name}", f"{metric.label} ({_METHOD_NAMES[method]})")


def _entropy(method: str) -> Metric:
    name = f"{method}_entropy"
    description = f"The total uncertainty of the {DRAW_NAMES[method]}: the entropy of their mean prediction, in nats."
    return Metric(
        name=name,
        label=f"Entropy ({_METHOD_NAMES[method]})",
        description=description,
        better=None,
        lowest=0,
        interval_scale="other",
    )


def _mutual_information(method: str) -> Metric:
    name = f"{method}_mutual_information"
    description = (
        f"How much the {DRAW_NAMES[method]} disagree: the entropy of their mean prediction minus the mean of their "
        "entropies, in nats."
    )
    return Metric(
        name=name,
        label=f"Mutual information ({_METHOD_NAMES[method]})",
        description=description,
        better=None,
        lowest=0,
        interval_scale="other",
    )


def _error_auroc(method: str) -> Metric:
    name = f"{method}_error_auroc"
    return Metric(
        name=name,
        label=f"AUROC for errors ({_METHOD_NAMES[method]})",
        description=f"How well disagreement among the {DRAW_NAMES[method]} identifies the cases that their mean "
        "prediction gets wrong. It is the AUROC of the mutual information for these errors. For segmentation, it is "
        "the AUROC of the disagreement for the cases in which the model's Dice is below `failure_dice`.",
        better="higher",
        lowest=0,
        highest=1,
        needs_scores=True,
    )


def _disagreement(method: str) -> Metric:
    return Metric(
        name=f"{method}_disagreement",
        label=f"Disagreement ({_METHOD_NAMES[method]})",
        description=f"How much the masks of the {DRAW_NAMES[method]} differ: 1 minus the mean Dice between each pair "
        "of them.",
        better=None,
        lowest=0,
        highest=1,
        min_patients=20,
    )


ENSEMBLE_ENTROPY = _entropy("ensemble")
ENSEMBLE_MUTUAL_INFORMATION = _mutual_information("ensemble")
ENSEMBLE_ERROR_AUROC = _error_auroc("ensemble")
ENSEMBLE_DISAGREEMENT = _disagreement("ensemble")
MC_DROPOUT_ENTROPY = _entropy("mc_dropout")
MC_DROPOUT_MUTUAL_INFORMATION = _mutual_information("mc_dropout")
MC_DROPOUT_ERROR_AUROC = _error_auroc("mc_dropout")
MC_DROPOUT_DISAGREEMENT = _disagreement("mc_dropout")
LAPLACE_ENTROPY = _entropy("laplace")
LAPLACE_MUTUAL_INFORMATION = _mutual_information("laplace")
LAPLACE_ERROR_AUROC = _error_auroc("laplace")
LAPLACE_DISAGREEMENT = _disagreement("laplace")


class DrawMetrics(NamedTuple):
    entropy: Metric
    mutual_information: Metric
    error_auroc: Metric
    disagreement: Metric  # of masks


# By the method's key in the config.
DRAW_METRICS = {
    "ensemble": DrawMetrics(ENSEMBLE_ENTROPY, ENSEMBLE_MUTUAL_INFORMATION, ENSEMBLE_ERROR_AUROC, ENSEMBLE_DISAGREEMENT),
    "mc_dropout": DrawMetrics(
        MC_DROPOUT_ENTROPY, MC_DROPOUT_MUTUAL_INFORMATION, MC_DROPOUT_ERROR_AUROC, MC_DROPOUT_DISAGREEMENT
    ),
    "laplace": DrawMetrics(LAPLACE_ENTROPY, LAPLACE_MUTUAL_INFORMATION, LAPLACE_ERROR_AUROC, LAPLACE_DISAGREEMENT),
}

DICE_FAILURE_RATE = Metric(
    name="dice_failure_rate",
    label="Failure rate",
    description="The proportion of cases whose Dice is below `failure_dice`. It is given for each structure, and for "
    "the mean Dice of the whole case.",
    better="lower",
    lowest=0,
    highest=1,
    is_counted=True,
)

# Out-of-distribution (OOD) detection

OOD_AUROC = Metric(
    name="ood_auroc",
    label="OOD detection AUROC",
    description="The probability that an evaluated case is scored as more familiar than an out-of-distribution (OOD) "
    "image, where 0.5 is chance and 1 is perfect.",
    better="higher",
    lowest=0,
    highest=1,
    needs_scores=True,
    failure_value=0.5,  # chance
)
OOD_AUPR_IN = Metric(
    name="ood_aupr_in",
    label="OOD detection AUPRC (study cases as positives)",
    description="The area under the precision-recall curve for telling the evaluated cases from out-of-distribution "
    "images, with the evaluated cases as the positives.",
    better="higher",
    lowest=0,
    highest=1,
)
OOD_AUPR_OUT = replace(
    OOD_AUPR_IN,
    name="ood_aupr_out",
    label="OOD detection AUPRC (OOD images as positives)",
    description="The area under the precision-recall curve for telling out-of-distribution images from the evaluated "
    "cases, with those images as the positives.",
)
OOD_FPR_AT_95_TPR = Metric(
    name="ood_fpr_at_95_tpr",
    label="OOD images accepted when 95% of study cases are",
    description="The proportion of out-of-distribution images that are accepted at the threshold that accepts 95% of "
    "the evaluated cases.",
    better="lower",
    lowest=0,
    highest=1,
)
OOD_DETECTED = Metric(
    name="ood_detected",
    label="OOD images flagged",
    description="The proportion of out-of-distribution images that are correctly flagged, at the threshold chosen on "
    "the tuning set.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
)
OOD_FALSE_ALARMS = Metric(
    name="ood_false_alarms",
    label="Study cases flagged as OOD",
    description="The proportion of evaluated cases that are wrongly flagged as out of distribution, at the threshold "
    "chosen on the tuning set.",
    better="lower",
    lowest=0,
    highest=1,
    is_counted=True,
)
OOD_THRESHOLD = Metric(
    name="ood_threshold",
    label="OOD threshold",
    description="The score beyond which an image is flagged as out of distribution. It is chosen to accept the "
    "proportion `keep` of the tuning set.",
    better=None,
    is_compared=False,
)

# Abstention

RISK = Metric(
    name="risk",
    label="Risk",
    description="The mean error when the model never abstains. It is the proportion of incorrect classifications or, "
    "for segmentation, 1 minus the mean Dice of a case.",
    better="lower",
    lowest=0,
    highest=1,
)
AURC = replace(
    RISK,
    name="aurc",
    label="AURC",
    description="The area under the risk-coverage curve: the mean error among the cases kept, averaged over every "
    "proportion of cases that could be kept. It is computed in up to 100 steps.",
)
SELECTIVE_RISK = replace(
    RISK,
    name="selective_risk",
    label="Risk among the cases kept",
    description="The mean error among the cases on which the model does not abstain.",
)
SELECTIVE_DICE = Metric(
    name="selective_dice",
    label="Dice among the cases kept",
    description="The mean Dice among the cases on which a segmentation model does not abstain.",
    better="higher",
    lowest=0,
    highest=1,
    min_patients=20,
)
SELECTIVE_FAILURE_RATE = replace(
    DICE_FAILURE_RATE,
    name="selective_failure_rate",
    label="Failure rate among the cases kept",
    description="The proportion of cases whose Dice is below `failure_dice`, among those on which the model does not "
    "abstain.",
)
SELECTIVE_COVERAGE = Metric(
    name="selective_coverage",
    label="Proportion of cases kept",
    description="The proportion of cases on which the model does not abstain.",
    better="higher",
    lowest=0,
    highest=1,
)
SELECTIVE_THRESHOLD = Metric(
    name="selective_threshold",
    label="Abstention threshold",
    description="The confidence below which the model abstains, as chosen on the tuning set.",
    better=None,
    is_compared=False,
)
