"""What the Methods say of a cross-validation."""

from medassay.cohort.cohort import Cohort
from medassay.cohort.folds import Folds
from medassay.evaluation.tuning import tuning_for, tuning_in_words
from medassay.phrases import count
from medassay.report.results import Results
from medassay.stats.labels import split_name

_TUNED = ("THRESHOLD_BY_YOUDEN", "THRESHOLD_FOR_GOAL")  # the notes on a threshold that was tuned


def on_pooling(results: Results, cohort: Cohort, folds: Folds) -> list[str]:
    """Returns the sentences on which predictions the pooled results are of."""
    texts = [_pooling(results, cohort, folds, split) for split in results.splits if split in folds.layouts]
    return texts or _tuning_alone(cohort, folds)


def on_each_fold(results: Results, folds: Folds) -> list[str]:
    """Returns the sentences from which a reader could compute each number of the folds again."""
    if folds.layouts.keys().isdisjoint(results.splits):
        return []
    texts = []
    counted = "patient" if results.is_patient_level else "case"
    if folds.is_listed:
        texts += [
            "Each metric was also computed in each fold. The unweighted mean of the folds' values is reported with "
            "their sample standard deviation (SD, with n \N{MINUS SIGN} 1 in the denominator), and neither is given "
            "for a metric that was undefined in any fold.",
            "The SD describes how much the folds differ. It is not a standard error, because the folds share training "
            "data, and no confidence interval was derived from it.",
            f"The CI of the mean came from the same bootstrap as that of the pooled estimate: {counted}s were drawn "
            "from all folds together, and the folds' values were averaged in each resample.",
            "It was widened where necessary to reach as far on each side as the bootstrap CI of the pooled estimate.",
        ]
    else:
        texts.append(f"The folds were too many, or held too few {counted}s each, to be reported one by one.")
    texts += _on_thresholds(results)
    texts.append(
        "No model was trained again in the resamples, so the CIs describe these fitted models, and leave out the "
        "variation that other training data would bring."
    )
    if results.candidates and folds.is_listed:
        texts.append(
            "Models were compared on the same cases in the same folds, by the paired bootstrap, both pooled and fold "
            "by fold. The folds' p-values were adjusted by Holm's method over the folds."
        )
    return texts


def _on_thresholds(results: Results) -> list[str]:
    assert results.cohort
    cohort, texts = results.cohort, []
    tuned_models = [model for model in results.measured if model.model.threshold is None]
    for split in results.splits:
        tuning = tuning_for(cohort, split)
        if tuning is None or not tuned_models or not _has_tuned_thresholds(results):
            continue
        cases = tuning_in_words(cohort, split)
        if tuning.scheme == "once":
            texts.append(f"The {split_name(split)} had one threshold, chosen on the {cases}.")
            continue
        shares_patients = tuning.scheme == "other_folds" and cohort.folds and cohort.folds.layouts[split] != "disjoint"
        texts.append(
            f"In the {split_name(split)}, each fold had its own threshold, chosen on the {cases}"
            f"{' without the patients of that fold' if shares_patients else ''}, and the pooled results classify each "
            "case by its own fold's threshold."
        )
    return texts


def _has_tuned_thresholds(results: Results) -> bool:
    return any(note.code in _TUNED for model in results.measured for row in model.estimates for note in row.notes)


def _pooling(results: Results, cohort: Cohort, folds: Folds, split: str) -> str:
    n_folds, n_predictions = len(folds.names), len(cohort.splits[split])
    if folds.layouts[split] == "disjoint":
        return (
            f"In the {n_folds}-fold cross-validation, each case was held out once. The out-of-fold predictions of all "
            f"folds were pooled, and are called the {split_name(split)} here."
        )
    counted = "patient" if results.is_patient_level else "case"
    if folds.layouts[split] == "shared":
        opening = f"The models of all {n_folds} folds were applied to the same {split_name(split)}, and not averaged."
    else:
        opening = f"The {split_name(split)}s of the {n_folds} folds overlapped."
    return (
        f"{opening} All {count(n_predictions, 'prediction')} of its {count(cohort.partitions[split]['cases'], 'case')} "
        f"were pooled, so the counts in the results include a case once for each of its folds. The bootstrap drew "
        f"each {counted} as one unit, with the predictions from every fold."
    )


def _tuning_alone(cohort: Cohort, folds: Folds) -> list[str]:
    """For a cross-validation that is not evaluated, and only serves to tune."""
    tuning = tuning_for(cohort, cohort.evaluate_on[0])
    if tuning is None or tuning.split != folds.held_out:
        return []
    return [f"The {split_name(tuning.split)} pooled the held-out cases of a {folds.scheme(tuning.split)}."]
