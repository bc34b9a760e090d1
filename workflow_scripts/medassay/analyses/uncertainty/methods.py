"""The sentences of the Methods that say how uncertainty was assessed."""

from medassay.analyses.uncertainty.options import Conformal, OutOfDistribution, Selective, Uncertainty
from medassay.report.interval_methods import has_repeated_patients
from medassay.report.results import Results
from medassay.stats.labels import split_name
from medassay.tasks import task_options

# What each method's repeated predictions come from, by its key in the config.
SAMPLERS = {
    "ensemble": "the members of the deep ensemble",
    "mc_dropout": "the Monte Carlo dropout passes",
    "laplace": "the samples from the Laplace approximation",
}
SUPPLIED_CONFIDENCE = "a confidence value supplied with the predictions"
_OOD_SCORES = {
    "max_softmax": "the highest predicted probability",
    "msp": "the highest predicted probability",
    "energy": "the energy score of the logits",
    "mahalanobis": "the Mahalanobis distance",
    "odin": "the ODIN score",
    "other": "a score saved with the predictions",
}


def statements(results: Results, options: Uncertainty) -> list[str]:
    """Returns the sentences on each method that the config states."""
    found = []
    if options.conformal:
        found += _conformal_sets(results, options.conformal)
    if samplers := [SAMPLERS[key] for key in options.sampled_methods()]:
        found += _repeated_predictions(samplers)
    if options.ood:
        found += _ood_detection(results, options.ood)
    if options.selective:
        found += abstention(results, options.selective, _confidence(results, options.selective))
    return found


def tuning_set(results: Results) -> str:
    assert results.cohort
    return split_name(results.cohort.tune_on or results.settings.tune_on)


def percentage(proportion: float) -> str:
    return f"{100 * proportion:g}%"


def ood_rule(results: Results, ood: OutOfDistribution) -> str:
    """Returns the score and the threshold by which an image is flagged."""
    assert results.cohort
    score = f"Out-of-distribution (OOD) images were detected by {_OOD_SCORES[ood.method]}"
    if not results.cohort.tune_on:
        return f"{score}. No threshold was set, because there was no tuning set."
    return (
        f"{score}, with the strictest threshold that accepted at least {percentage(ood.keep)} of the "
        f"{tuning_set(results)}."
    )


def abstention_rule(results: Results, selective: Selective) -> str:
    """Returns what the risk is, and how the confidence threshold was chosen."""
    risk = f"Risk was defined as {results.task.case_risk}."
    chosen = f"The confidence threshold was chosen on the {tuning_set(results)}"
    if selective.coverage is not None:
        return (
            f"{risk} {chosen} as the highest that kept at least {percentage(selective.coverage)} of the "
            f"{results.unit}s."
        )
    if selective.risk is not None:
        return (
            f"{risk} {chosen} as the lowest at which the risk among the {results.unit}s kept was at most "
            f"{selective.risk:g}."
        )
    return f"{risk} No confidence threshold was set."


def _conformal_sets(results: Results, conformal: Conformal) -> list[str]:
    if conformal.method == "aps":
        score = (
            "that of adaptive prediction sets (APS): the sum of the probabilities of all more probable classes plus, "
            "during calibration, a random fraction of the probability of the class itself"
        )
    else:
        score = "1 minus the predicted probability of the class (LAC)"
    if conformal.per_class:
        calibrated, drawn_from = "separately for each class", "patient and class"
    else:
        calibrated, drawn_from = "for all classes together", "patient"
    if results.unit == "case" and results.is_patient_level:
        calibrated += f", using one randomly drawn case per {drawn_from}"
    return [
        f"Split conformal prediction was used to give each {results.unit} a set of plausible classes, with a target "
        f"coverage (the proportion of sets that contain the true class) of {percentage(conformal.coverage)}.",
        "Each finding had its own sets, over its presence and absence."
        if results.settings.task == "multilabel"
        else "",
        f"The conformity score was {score}.",
        f"The cut-off for this score was calibrated on the {tuning_set(results)}, {calibrated}. Of n calibration "
        f"scores in ascending order, it was the one whose rank was {conformal.coverage:g}(n + 1), rounded up, and it "
        "was then held fixed.",
        "Coverage had an exact binomial confidence interval where each patient had one case.",
        "To test for coverage below the target, coverage was averaged within each patient and compared with the "
        "beta-binomial distribution expected of valid sets (Vovk 2012), in a one-sided test at the 5% level with "
        "Holm's correction over classes and evaluated sets.",
        *on_coverage_by_case(results),
    ]


def on_coverage_by_case(results: Results) -> list[str]:
    """Returns the sentences on the second test of coverage, which runs only where a patient has several cases."""
    if not has_repeated_patients(results):
        return []
    return [
        "The coverage over cases, c, was tested in the same way, and under the same correction.",
        "For this test, the sample size was c(1 - c) divided by the variance of c with patients as clusters, rounded "
        "down. It was at least (Σm)²/Σm², where m was each patient's number of cases, and at most the number of cases.",
    ]


def _repeated_predictions(samplers: list[str]) -> list[str]:
    return [
        f"The predicted probabilities of each case were averaged over {' and, separately, over '.join(samplers)}.",
        "Total uncertainty was measured as the entropy of the mean prediction, and disagreement as the mutual "
        "information (that entropy minus the mean entropy of the individual predictions), both in nats.",
        "An AUROC measured how well the mutual information identified the cases that the mean prediction "
        "misclassified, taking the most probable class (or, for a single finding, a threshold of 0.5) as its "
        "prediction.",
    ]


def _ood_detection(results: Results, ood: OutOfDistribution) -> list[str]:
    assert results.cohort
    found = [ood_rule(results, ood)]
    if results.cohort.tune_on:
        found.append("This threshold was then held fixed.")
    if ood.held_out:
        found.append(
            "Detection was measured by the AUROC for separating the evaluated cases from a separate set of OOD "
            "images, and by the proportion of those images that were accepted when 95% of the evaluated cases were. "
            "The two sets were resampled independently."
        )
    return found


def abstention(results: Results, selective: Selective, confidence: str) -> list[str]:
    """Returns the sentences on abstention. `confidence` says what the cases were ranked by."""
    found = [
        f"To assess abstention (selective prediction), {results.unit}s were ranked by {confidence}, and the least "
        "confident were set aside.",
        abstention_rule(results, selective),
    ]
    if selective.has_target:
        found.append("This threshold was then held fixed in every evaluated set and bootstrap resample.")
    found.append(
        f"The area under the risk-coverage curve was the mean risk among the {results.unit}s kept, as the proportion "
        "kept rose to 100% in up to 100 steps."
    )
    return found


def _confidence(results: Results, selective: Selective) -> str:
    if selective.confidence or not task_options(results.settings).scores_classes:
        return SUPPLIED_CONFIDENCE
    if results.settings.task in ("multiclass", "ordinal"):
        return "their highest class score"
    return "the distance of their score from the classification threshold (on the logit scale, for probabilities)"
