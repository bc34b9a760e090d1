"""The thresholds of each evaluated split: one for each class, or in a cross-validation one for each class and fold."""

from medassay.evaluation.slices import whole_split
from medassay.evaluation.task import Evaluation
from medassay.evaluation.tuning import tuning_cases_by_fold, tuning_for
from medassay.stats.labels import split_name
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.classification.sample import Sampler
from medassay.tasks.classification.thresholds import Threshold, fix_thresholds


def thresholds_for(run: Evaluation, sampler: Sampler, split: str) -> list[Threshold] | None:
    """Returns each target's threshold in an evaluated split, or None where the highest score is called."""
    tuning = tuning_for(run.cohort, split) if ClassificationOptions.of(run.settings).tunes_threshold else None
    sample = sampler(whole_split(run, tuning.split if tuning else split))
    if tuning is None:
        return fix_thresholds(run.settings, sampler.targets, sample.scale, None, None)
    for_all_folds = fix_thresholds(run.settings, sampler.targets, sample.scale, sample, tuning.split)
    if tuning.scheme == "once" or for_all_folds is None:
        return for_all_folds

    assert run.cohort.folds
    by_fold = []
    for fold, part in zip(run.cohort.folds.names, tuning_cases_by_fold(run, tuning), strict=True):
        # The name of a fold that is not listed may be a patient's id.
        own = f"fold {fold}" if run.cohort.folds.is_listed else "one fold"
        cases = f"{split_name(tuning.split)} of {own}" if tuning.scheme == "own_fold" else f"folds other than {own}"
        if len(part.patients):
            of_fold = fix_thresholds(run.settings, sampler.targets, sample.scale, sampler(part), tuning.split, cases)
        else:
            reason = f"the threshold cannot be tuned: there are no cases to tune on in the {cases}"
            of_fold = [Threshold(None, why_undefined=reason)] * len(sampler.targets)
        assert of_fold is not None
        by_fold.append(of_fold)
    return [_of_all_folds(shared, of_folds) for shared, *of_folds in zip(for_all_folds, *by_fold, strict=True)]


def _of_all_folds(shared: Threshold, of_folds: list[Threshold]) -> Threshold:
    """A pooled result needs every fold's threshold. `shared` is the one that the same rule gives all folds together."""
    if shared.stated is not None or shared.value is None:
        return shared
    if lacking := next((threshold for threshold in of_folds if threshold.value is None), None):
        return lacking
    return Threshold(None, why_undefined="each fold has its own threshold", by_fold=tuple(of_folds))
