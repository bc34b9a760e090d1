"""The metrics of classification: each one's record and formula.

To add a metric, write its record and its formula here, and list them in `RANKING_METRICS` or `THRESHOLD_METRICS`:

    CSI = Metric(name="csi", label="CSI", description="...", better="higher", lowest=0, highest=1)

    def csi(counts: Counts) -> Floats:
        return ratio(counts.tp, counts.tp + counts.fp + counts.fn)

    ThresholdMetric(definition=CSI, formula=csi)

It then has a row for each class and a macro mean, with confidence intervals, in every split and subgroup, and a release
criterion can name it. A ranking metric also gets a micro average. `by_class.py` describes what a formula is given.
"""

from collections.abc import Sequence

import numpy as np

from medassay.notes import Note
from medassay.stats.arrays import Floats, ratio
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Counted
from medassay.stats.metric import Metric
from medassay.stats.shares import LikelihoodRatio, PredictiveValue, Share
from medassay.tasks.classification.by_class import (
    Counts,
    OneClass,
    RankingMetric,
    ThresholdMetric,
    WeightedScores,
    one_vs_rest,
    pooled,
)
from medassay.tasks.classification.sample import Sample
from medassay.tasks.classification.thresholds import Threshold

# Metrics that need no threshold.

AUROC = Metric(
    name="auroc",
    label="AUROC",
    description="The probability that the model gives a positive case a higher score than a negative case, where 0.5 "
    "is chance and 1 is perfect. It is the area under the ROC curve, and a tie counts as half.",
    better="higher",
    lowest=0,
    highest=1,
    citation="Hanley and McNeil 1982",
    needs_scores=True,
    failure_value=0.5,  # chance
)


def auroc(scores: WeightedScores) -> Floats:
    """P(a positive scores above a negative) + P(they are tied) / 2."""
    return scores.areas[0]


AUPRC = Metric(
    name="auprc",
    label="AUPRC",
    description="The area under the precision-recall curve, where 1 is perfect and guessing gives the prevalence. "
    "It is computed as average precision, without interpolation.",
    better="higher",
    lowest=0,
    highest=1,
    needs_scores=True,
)


def auprc(scores: WeightedScores) -> Floats:
    """The sum, over the distinct scores, of the gain in recall times the precision."""
    return scores.areas[1]


def _patients_on_smaller_side(observed: OneClass) -> int:
    return min(observed.n_positive_patients, observed.n_negative_patients)


PREVALENCE = Metric(
    name="prevalence",
    label="Prevalence",
    description="The proportion of the evaluated cases that are positive. It is also the AUPRC expected by chance.",
    better=None,
    lowest=0,
    highest=1,
    shows_interval=False,
    is_compared=False,
)


def prevalence(scores: WeightedScores) -> Floats:
    """Positives / (positives + negatives)."""
    return ratio(scores.n_positive, scores.n_units)


RANKING_METRICS = [
    RankingMetric(definition=AUROC, formula=auroc, reads_units=False, n_trials=_patients_on_smaller_side),
    RankingMetric(definition=AUPRC, formula=auprc, reads_units=False, n_trials=_patients_on_smaller_side),
    RankingMetric(
        definition=PREVALENCE,
        formula=prevalence,
        reads_units=False,
        share=lambda observed: Share.of(observed.labels, observed.patients),
        chance_level_of=AUPRC,
        fixed_if_exclusive=Note(
            "FIXED_BY_CONSTRUCTION",
            "Each case has exactly one class, so this is always 1 divided by the number of classes.",
        ),
    ),
]

# Metrics at a threshold.

SENSITIVITY = Metric(
    name="sensitivity",
    label="Sensitivity",
    description="The proportion of positive cases that the model classifies as positive.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
    rests_on="positives",
    warns_of_collapse=True,
)


def sensitivity(counts: Counts) -> Floats:
    """TP / (TP + FN)."""
    return ratio(counts.tp, counts.tp + counts.fn)


SPECIFICITY = Metric(
    name="specificity",
    label="Specificity",
    description="The proportion of negative cases that the model classifies as negative.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
    rests_on="negatives",
    warns_of_collapse=True,
)


def specificity(counts: Counts) -> Floats:
    """TN / (TN + FP)."""
    return ratio(counts.tn, counts.tn + counts.fp)


PPV = Metric(
    name="ppv",
    label="PPV",
    description="The positive predictive value: the proportion of cases classified as positive that are truly "
    "positive. It is computed at the stated prevalence, if there is one.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
)


def ppv(counts: Counts) -> Floats:
    """TP / (TP + FP) or, by Bayes' rule at a deployment prevalence p, se p / (se p + (1 - sp) (1 - p))."""
    p = counts.deployment_prevalence
    expected_tp, expected_fp = sensitivity(counts) * p, (1 - specificity(counts)) * (1 - p)
    return np.where(np.isnan(p), ratio(counts.tp, counts.tp + counts.fp), ratio(expected_tp, expected_tp + expected_fp))


def _ppv_share(observed: OneClass) -> Counted | None:
    if observed.deployment_prevalence is None:
        return Share.of(observed.labels[observed.called], observed.patients[observed.called])
    se, sp = observed.sensitivity, observed.specificity
    return PredictiveValue(se, sp.complement(), observed.deployment_prevalence) if se and sp else None


NPV = Metric(
    name="npv",
    label="NPV",
    description="The negative predictive value: the proportion of cases classified as negative that are truly "
    "negative. It is computed at the stated prevalence, if there is one.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
)


def npv(counts: Counts) -> Floats:
    """TN / (TN + FN) or, by Bayes' rule at a deployment prevalence p, sp (1 - p) / (sp (1 - p) + (1 - se) p)."""
    p = counts.deployment_prevalence
    expected_tn, expected_fn = specificity(counts) * (1 - p), (1 - sensitivity(counts)) * p
    return np.where(np.isnan(p), ratio(counts.tn, counts.tn + counts.fn), ratio(expected_tn, expected_tn + expected_fn))


def _npv_share(observed: OneClass) -> Counted | None:
    if observed.deployment_prevalence is None:
        return Share.of(~observed.labels[~observed.called], observed.patients[~observed.called])
    se, sp = observed.sensitivity, observed.specificity
    return PredictiveValue(sp, se.complement(), 1 - observed.deployment_prevalence) if se and sp else None


def _why_no_predictive_value(observed: OneClass, call: str) -> str:
    if observed.deployment_prevalence is not None and observed.missing_side:
        return observed.missing_side  # Bayes' rule needs both a sensitivity and a specificity
    return f"no {observed.unit} is classified as {call}"


def _prevalence_note(observed: OneClass) -> Note:
    if observed.deployment_prevalence is None:
        return Note(
            "AT_TEST_PREVALENCE",
            "This value applies at the prevalence of the evaluated set, because no prevalence was stated for the "
            "setting where the model will be used.",
        )
    template = (
        "This value is computed at an assumed prevalence of {prevalence:g}, in place of that of the evaluated set."
    )
    return Note("AT_DEPLOYMENT_PREVALENCE", template, prevalence=float(observed.deployment_prevalence))


ACCURACY = Metric(
    name="accuracy",
    label="Accuracy",
    description="The proportion of cases that the model classifies correctly.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
    rests_on="everyone",
)


def accuracy(counts: Counts) -> Floats:
    """(TP + TN) / (TP + FN + FP + TN)."""
    return ratio(counts.tp + counts.tn, counts.total)


BALANCED_ACCURACY = Metric(
    name="balanced_accuracy",
    label="Balanced accuracy",
    description="The proportion of each class that the model classifies correctly, averaged over the classes. With "
    "two classes, it is the mean of sensitivity and specificity.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
)


def balanced_accuracy(counts: Counts) -> Floats:
    """(sensitivity + specificity) / 2."""
    return (sensitivity(counts) + specificity(counts)) / 2


F1 = Metric(
    name="f1",
    label="F1 score",
    description="The harmonic mean of sensitivity and PPV, where 1 is perfect. It takes no account of true negatives, "
    "and is always computed at the prevalence of the evaluated set.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
)


def f1(counts: Counts) -> Floats:
    """2 TP / (2 TP + FP + FN)."""
    return ratio(2 * counts.tp, 2 * counts.tp + counts.fp + counts.fn)


MCC = Metric(
    name="mcc",
    label="MCC",
    description="The Matthews correlation coefficient: the correlation between the predicted class and the reference "
    "class, where 0 is chance and 1 is perfect. For mutually exclusive classes it is computed over all at once.",
    better="higher",
    lowest=-1,
    highest=1,
    is_counted=True,
    failure_value=-1,
)


def mcc(counts: Counts) -> Floats:
    """(TP TN - FP FN) / sqrt((TP + FP) (TP + FN) (TN + FP) (TN + FN))."""
    tp, fn, fp, tn = counts.tp, counts.fn, counts.fp, counts.tn
    return ratio(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))).clip(-1, 1)


LR_POSITIVE = Metric(
    name="lr_positive",
    label="LR+",
    description="The positive likelihood ratio, sensitivity / (1 - specificity): the factor by which a positive result "
    "multiplies the odds of disease. A useless test has 1, and higher is better.",
    better="higher",
    lowest=0,
)


def lr_positive(counts: Counts) -> Floats:
    """sensitivity / (1 - specificity), which is infinite where there are true positives and no false ones."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return sensitivity(counts) / ratio(counts.fp, counts.fp + counts.tn)


def _lr_positive_share(observed: OneClass) -> Counted | None:
    se, sp = observed.sensitivity, observed.specificity
    return LikelihoodRatio(se, sp.complement()) if se and sp else None


LR_NEGATIVE = Metric(
    name="lr_negative",
    label="LR\N{MINUS SIGN}",
    description="The negative likelihood ratio, (1 - sensitivity) / specificity: the factor by which a negative result "
    "multiplies the odds of disease. A useless test has 1, and lower is better.",
    better="lower",
    lowest=0,
)


def lr_negative(counts: Counts) -> Floats:
    """(1 - sensitivity) / specificity, which is infinite where there are false negatives and no true ones."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return ratio(counts.fn, counts.tp + counts.fn) / specificity(counts)


def _lr_negative_share(observed: OneClass) -> Counted | None:
    se, sp = observed.sensitivity, observed.specificity
    return LikelihoodRatio(se.complement(), sp) if se and sp else None


THRESHOLD_METRICS = [
    ThresholdMetric(
        definition=SENSITIVITY,
        formula=sensitivity,
        share=lambda observed: observed.sensitivity,
        n_trials=lambda observed: observed.n_positive_patients,
    ),
    ThresholdMetric(
        definition=SPECIFICITY,
        formula=specificity,
        share=lambda observed: observed.specificity,
        n_trials=lambda observed: observed.n_negative_patients,
    ),
    ThresholdMetric(
        definition=PPV,
        formula=ppv,
        share=_ppv_share,
        why_undefined=lambda observed: _why_no_predictive_value(observed, "positive"),
        note=_prevalence_note,
        has_macro_mean=False,
    ),
    ThresholdMetric(
        definition=NPV,
        formula=npv,
        share=_npv_share,
        why_undefined=lambda observed: _why_no_predictive_value(observed, "negative"),
        note=_prevalence_note,
        has_macro_mean=False,
    ),
    ThresholdMetric(
        definition=ACCURACY,
        formula=accuracy,
        share=lambda observed: Share.of(observed.called == observed.labels, observed.patients),
        skipped_if_exclusive=True,
    ),
    ThresholdMetric(definition=BALANCED_ACCURACY, formula=balanced_accuracy, skipped_if_exclusive=True),
    ThresholdMetric(
        definition=F1,
        formula=f1,
        why_undefined=lambda observed: f"no {observed.unit} is positive or classified as such",
    ),
    ThresholdMetric(
        definition=MCC,
        formula=mcc,
        why_undefined=lambda observed: observed.missing_side or f"every {observed.unit} is given the same class",
        skipped_if_exclusive=True,
    ),
    ThresholdMetric(
        definition=LR_POSITIVE,
        formula=lr_positive,
        share=_lr_positive_share,
        why_undefined=lambda observed: observed.missing_side or "there are no false positives to divide by",
        has_macro_mean=False,
    ),
    ThresholdMetric(
        definition=LR_NEGATIVE,
        formula=lr_negative,
        share=_lr_negative_share,
        why_undefined=lambda observed: observed.missing_side or "there are no true negatives to divide by",
        has_macro_mean=False,
    ),
]

# The formulas of these are in `multiclass.py`, `net_benefit.py`, `thresholds.py`, `pairing.py` and `shortcuts.py`.

QUADRATIC_WEIGHTED_KAPPA = Metric(
    name="quadratic_weighted_kappa",
    label="Quadratic-weighted kappa",
    description="The agreement between the predicted grade and the reference grade, where 0 is chance and 1 is "
    "perfect. It is Cohen's kappa, with each disagreement weighted by the squared number of grades between the two.",
    better="higher",
    lowest=-1,
    highest=1,
    failure_value=-1,
)
NET_BENEFIT = Metric(
    name="net_benefit",
    label="Net benefit",
    description="The true positives per case, minus the false positives per case weighted by the odds of the risk from "
    "which one would act. That risk follows the `@`. A model is useful where this is higher than for treating all and "
    "for treating none, which has 0.",
    better="higher",
    highest=1,
    citation="Vickers and Elkin 2006",
    is_counted=True,
    rests_on="everyone",
)
THRESHOLD = Metric(
    name="threshold",
    label="Threshold",
    description="The score at or above which a case is classified as positive.",
    better=None,
    rounding="fine",
    shows_interval=False,
    is_compared=False,
)
AUROC_VARIANCE = Metric(
    name="auroc_variance",
    label="Variance of the AUROC",
    description="DeLong's variance of the AUROC, clustered by patient. It is computed only when models are compared.",
    better=None,
    lowest=0,
    interval_scale="other",
    citation="DeLong et al. 1988; Obuchowski 1997",
    is_compared=False,
)
SHORTCUT_LABEL_AUROC = Metric(
    name="shortcut_label_auroc",
    label="AUROC of a subgroup factor for the label",
    description="How well a subgroup factor, such as the site, predicts the label by itself. The name of the factor "
    "follows the `@`.",
    better=None,
    lowest=0,
    highest=1,
    needs_scores=True,
    is_compared=False,
)
SHORTCUT_SCORE_AUROC = Metric(
    name="shortcut_score_auroc",
    label="AUROC of the score for a subgroup factor",
    description="How well the score of the model predicts a subgroup factor, such as the site, among the negative "
    "cases. The name of the factor follows the `@`.",
    better=None,
    lowest=0,
    highest=1,
    needs_scores=True,
    is_compared=False,
)


def class_statistic(
    sample: Sample, thresholds: list[Threshold] | None, prevalences: Sequence[float | None]
) -> Statistic:
    """Returns every listed metric of each class against the rest, and the macro means.

    Args:
        sample: The units to measure.
        thresholds: One for each class, or None where the class with the highest score is called.
        prevalences: Each class's deployment prevalence, or None where the config states none.
    """
    return one_vs_rest([*RANKING_METRICS, *THRESHOLD_METRICS], sample, thresholds, prevalences)


def micro_statistic(sample: Sample) -> Statistic:
    """Returns the micro average of every ranking metric."""
    return pooled(RANKING_METRICS, sample)
