"""The sentences of the Methods that say how a classifier was measured."""

from collections.abc import Mapping

from medassay.phrases import listing, sentences, series
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import Results
from medassay.stats.labels import split_name
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS, for_each_target, prevalences_for
from medassay.tasks.classification.options import ClassificationOptions, Goal
from medassay.tasks.classification.target_names import UNNAMED_POSITIVE

_EFFECTS_ON_LABELS = {
    "negative": "{kind} labels were counted as negative.",
    "positive": "{kind} labels were counted as positive.",
    "exclude": "Cases with {kind} labels were excluded.",
}
_MOST_CLASSES, _MOST_THRESHOLDS = 30, 8

_Rule = float | str | Goal | None  # None where the config states nothing


def has_exclusive_classes(results: Results) -> bool:
    """Returns whether each case has exactly one class."""
    return results.settings.task in EXCLUSIVE_TASKS


def uses_thresholds(results: Results) -> bool:
    """Returns whether any model's sensitivity is at a threshold, and not that of its highest-scoring class."""
    has_own = any(measured.model.threshold is not None for measured in results.measured)
    return not has_exclusive_classes(results) or _options(results).threshold is not None or has_own


def of_labels(results: Results) -> list[str]:
    """Returns what the classes were, and what became of blank and uncertain labels."""
    statements = [_task(results)]
    unsure = _options(results).unsure_labels
    for kind, policy in (unsure.stated() if unsure else {}).items():
        statements.append(_EFFECTS_ON_LABELS[policy].format(kind=kind).capitalize())
    return statements


def of_metrics(results: Results) -> list[str]:
    """Returns the unit of analysis, the definitions of the metrics, and how the thresholds were set."""
    return [
        *_unit_of_analysis(results),
        *_logits(results),
        "Discrimination was measured by the area under the receiver operating characteristic curve (AUROC; Hanley "
        "and McNeil 1982), with tied scores counted as half, and by the area under the precision-recall curve "
        "(AUPRC), computed as average precision without interpolation.",
        *_highest_scoring_class(results),
        NEW_PARAGRAPH,
        *_thresholds(results),
        *_predictive_values(results),
    ]


def of_averages(results: Results) -> list[str]:
    """Returns how the classes' results were combined."""
    if results.settings.task == "binary":
        return []
    statements = [
        NEW_PARAGRAPH,
        "Each class was evaluated against all other cases (one-vs-rest). A macro average was the unweighted mean "
        "over the classes for which the metric was defined, and a micro average pooled the scores and labels of all "
        "classes.",
    ]
    if has_exclusive_classes(results):
        statements.append(
            "The pairwise AUROC was the unweighted mean, over all ordered pairs of classes, of the AUROC for "
            "separating the first class from the second by the score of the first (Hand and Till 2001)."
        )
        statements.append(
            f"The Obuchowski index (Obuchowski 2005) was the probability that two {results.unit}s of different "
            f"classes were ranked in the correct order by {_ranked_by(results)}."
        )
    return statements


def thresholds_in_brief(results: Results) -> str:
    """Returns how the thresholds were set, for a caption."""
    rules = set(_targets_by_rule(results))
    if len(rules) > 1:
        shared = "Each class had its own threshold, as the Methods describe."
    else:
        shared = _threshold_sentence(results, rules.pop(), "", in_full=False)
    return sentences(shared if _share_thresholds(results) else "", *_own_thresholds(results))


def _options(results: Results) -> ClassificationOptions:
    return ClassificationOptions.of(results.settings)


def _targets(results: Results) -> list[str]:
    assert results.cohort
    return list(results.cohort.reference["targets"])


def _names(results: Results, targets: list[str]) -> str:
    return listing(map(results.name_of, targets), most=_MOST_CLASSES)


def _task(results: Results) -> str:
    targets, task = _targets(results), results.settings.task
    names = _names(results, targets)
    if task == "binary" and names == UNNAMED_POSITIVE:
        return f"The task was binary classification, and cases with the label {targets[0]} were positive."
    if task == "binary":
        return f"The task was binary classification, with {names} as the positive class."
    if task == "multilabel":
        return (
            f"The task was multilabel classification, in which a case could have any number of these findings: {names}."
        )
    if task == "ordinal":
        return (
            f"The task was to assign each case one of {len(targets)} ordered grades (from lowest to highest: {names})."
        )
    return f"The task was to assign each case to one of {len(targets)} classes ({names})."


def _unit_of_analysis(results: Results) -> list[str]:
    statements = [f"The unit of analysis was the {results.unit}."]
    if results.unit != "patient":
        return statements
    task, aggregate = results.settings.task, _options(results).aggregate
    if task == "ordinal":
        statements.append("The reference grade of a patient was the highest grade among their cases.")
    elif task != "multiclass":  # where all of a patient's cases have one class
        statements.append("A patient was positive for a finding if any of their cases was.")
    if task == "ordinal" and aggregate == "max":
        statements.append("The scores of a patient were those of their case with the highest predicted grade.")
    else:
        combined = "maximum" if aggregate == "max" else "mean"
        statements.append(f"The score of a patient was the {combined} of the scores of their cases.")
    return statements


def _logits(results: Results) -> list[str]:
    if all(measured.model.scores != "logit" for measured in results.measured):
        return []
    function = "softmax" if has_exclusive_classes(results) else "logistic"
    return [f"Logits were converted to probabilities with the {function} function."]


def _highest_scoring_class(results: Results) -> list[str]:
    if not has_exclusive_classes(results):
        return []
    metrics = "accuracy and balanced accuracy (the mean sensitivity over the classes)"
    if results.settings.task == "ordinal":
        metrics = "accuracy, balanced accuracy (the mean sensitivity over the grades) and quadratic-weighted kappa"
    statements = [
        f"For {metrics}, the predicted class was the one with the highest score, and a tie went to the class listed "
        "first."
    ]
    if not uses_thresholds(results):
        statements.append("The same predicted class was used for sensitivity, specificity and the predictive values.")
    return statements


def _share_thresholds(results: Results) -> bool:
    """Returns whether any model follows the assessment's rule, for want of a threshold of its own."""
    return any(measured.model.threshold is None for measured in results.measured)


def _targets_by_rule(results: Results) -> Mapping[_Rule, list[str]]:
    setting, targets = _options(results).threshold, _targets(results)
    if not isinstance(setting, dict):
        return {setting: targets}
    by_rule: dict[_Rule, list[str]] = {}
    for target, rule in zip(targets, for_each_target(results.settings, "threshold", setting, targets), strict=True):
        by_rule.setdefault(rule, []).append(target)
    return by_rule


def _thresholds(results: Results) -> list[str]:
    if not uses_thresholds(results):
        return []
    for_class = "" if results.settings.task == "binary" else " for a class"
    statements = []
    if any(row.metric == "threshold" and row.estimate is not None for row in results.estimates_on(results.first_split)):
        statements.append(
            f"For sensitivity, specificity and the predictive values, a {results.unit} was classified as "
            f"positive{for_class} when the score was at or above the threshold."
        )
    if not _share_thresholds(results):
        return [*statements, *_own_thresholds(results)]
    by_rule = _targets_by_rule(results)
    for rule, targets in by_rule.items():
        scope = f" for {_names(results, targets)}" if len(by_rule) > 1 else ""
        statements.append(_threshold_sentence(results, rule, scope, in_full=True))
    if _options(results).tunes_threshold:
        statements += [*_chosen_thresholds(results), *_held_fixed(results)]
    return [*statements, *_own_thresholds(results)]


def _threshold_sentence(results: Results, rule: _Rule, scope: str, *, in_full: bool) -> str:
    """Says how one rule set the thresholds.

    Args:
        scope: Such as " for effusion", where other classes have other rules.
        in_full: Whether to give the detail that a reviewer needs to reproduce the threshold.
    """
    if rule is None:
        return _default_threshold(results, scope)
    if not isinstance(rule, str | Goal):
        return f"The threshold{scope} was fixed at {rule:g}."
    chosen = f"The threshold{scope} was chosen on the {_tuning_set(results)}"
    if not in_full:
        if len(results.measured) > 1:
            chosen += ", separately for each model,"
        if isinstance(rule, Goal):
            ((rate, goal),) = rule.stated().items()
            return f"{chosen} to reach a {rate} of {goal:g}."
        return f"{chosen} to maximise the Youden index."
    separately = ["model"] if len(results.measured) > 1 else []
    if len(_targets(results)) > 1:
        separately.append("class")
    if separately:
        chosen += f", separately for each {' and '.join(separately)},"
    if isinstance(rule, Goal):
        ((rate, goal),) = rule.stated().items()
        end = "highest" if rate == "sensitivity" else "lowest"
        return f"{chosen} as the {end} observed score that gave a {rate} of at least {goal:g}."
    return (
        f"{chosen} as the observed score that maximised the Youden index (sensitivity + specificity - 1), with ties "
        "going to the highest score."
    )


def _default_threshold(results: Results, scope: str) -> str:
    if has_exclusive_classes(results) and _options(results).threshold is None:
        return "A model without a threshold predicted the class with the highest score."
    kinds = {measured.model.scores for measured in results.measured if measured.model.threshold is None}
    if kinds == {"score"}:
        return f"No threshold was set{scope}, so sensitivity and specificity were not computed."
    statement = f"The threshold{scope} was fixed at a probability of 0.5."
    if "score" in kinds:
        statement += " A model whose scores were not probabilities had no threshold."
    return statement


def _tuning_set(results: Results) -> str:
    assert results.cohort
    return split_name(results.cohort.tune_on or results.settings.tune_on)


def _chosen_thresholds(results: Results) -> list[str]:
    """Gives the values, where there are few enough for a sentence."""
    values = []
    for measured in results.measured:
        for target in _targets(results):
            value = measured.value(results.first_split, target, "threshold")
            if value is None or measured.model.threshold is not None:
                continue
            owners = [results.name_of(target)] if len(_targets(results)) > 1 else []
            if len(results.measured) > 1:
                owners.append(f"model {measured.name}")
            digits = 10 if 0.999 < value < 1 else 4  # so that it is not rounded to 1
            values.append(f"{value:.{digits}g} for {' in '.join(owners)}" if owners else f"{value:.{digits}g}")
    if not values or len(values) > _MOST_THRESHOLDS:
        return []
    return [f"The resulting {'threshold was' if len(values) == 1 else 'thresholds were'} {series(values)}."]


def _held_fixed(results: Results) -> list[str]:
    assert results.cohort
    statements = [
        "Once chosen, a threshold was held fixed in every evaluated set, subgroup and bootstrap resample, so the "
        "confidence intervals do not include the uncertainty of choosing it."
    ]
    if results.cohort.tune_on in results.splits:
        statements.append(
            f"The {_tuning_set(results)} was also evaluated, so its results at that threshold are optimistic."
        )
    return statements


def _own_thresholds(results: Results) -> list[str]:
    models = [measured.model for measured in results.measured if measured.model.threshold is not None]
    return [f"Model {model.name} had its own fixed threshold of {model.threshold:g}." for model in models]


def _predictive_values(results: Results) -> list[str]:
    if not any(row.metric == "ppv" and row.estimate is not None for row in results.estimates_on(results.first_split)):
        return []
    subject, targets = "Positive and negative predictive values (PPV and NPV)", _targets(results)
    prevalences = zip(targets, prevalences_for(results.settings, targets), strict=True)
    stated = {target: f"{100 * prevalence:g}%" for target, prevalence in prevalences if prevalence is not None}
    if not stated:
        return [f"{subject} were computed at the prevalence of the evaluated set."]
    if len(stated) == len(targets) and len(set(stated.values())) == 1:
        assumed = stated[targets[0]]
    else:
        each = (f"{percentage} for {results.name_of(target)}" for target, percentage in stated.items())
        assumed = listing(each, most=_MOST_CLASSES)
    statements = [
        f"{subject} were computed from sensitivity and specificity by Bayes' rule, at an assumed prevalence of "
        f"{assumed}.",
    ]
    if len(stated) < len(targets):
        statements.append("For the other classes, the prevalence of the evaluated set was used.")
    return statements


def _ranked_by(results: Results) -> str:
    by_difference = "the difference between the scores for those two classes"
    only_rank = {measured.model.scores == "score" for measured in results.measured}
    if results.settings.task != "ordinal" or only_rank == {True}:
        return by_difference
    by_grade = "their expected grade (the mean of the grades, weighted by the predicted probabilities)"
    if only_rank == {False}:
        return by_grade
    return f"{by_grade} or, for a model without probabilities, by {by_difference}"
