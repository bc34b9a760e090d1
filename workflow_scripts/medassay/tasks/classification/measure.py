"""The metrics stage: fix the thresholds, then estimate everything."""

from collections.abc import Iterator, Sequence

import numpy as np

from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere, slices, whole_split
from medassay.evaluation.task import Evaluation, Measured
from medassay.evaluation.tuning import Tuning, tuning_for
from medassay.notes import Note
from medassay.phrases import listing
from medassay.stats.arrays import sigmoid
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Estimate, Measure, Value, to_estimate
from medassay.tasks.classification import metrics
from medassay.tasks.classification.calling import WAYS_OF_CALLING
from medassay.tasks.classification.classes import prevalences_for
from medassay.tasks.classification.cumulative import follows_predicted_grade, grade_or_higher, prevalences_or_higher
from medassay.tasks.classification.curves import discrimination_figures
from medassay.tasks.classification.metrics import AUROC, THRESHOLD, class_statistic, micro_statistic
from medassay.tasks.classification.multiclass import (
    accuracy_statistic,
    kappa_statistic,
    mcc_statistic,
    obuchowski_statistic,
    pairwise_statistic,
)
from medassay.tasks.classification.net_benefit import OWN_CALLS, decision_curves, net_benefit_statistic
from medassay.tasks.classification.options import DEFAULT_DECISION_THRESHOLD, ClassificationOptions
from medassay.tasks.classification.pairing import delong_variances
from medassay.tasks.classification.sample import Sample, Sampler
from medassay.tasks.classification.shortcuts import audit_shortcuts
from medassay.tasks.classification.thresholds import Threshold
from medassay.tasks.classification.tuning import thresholds_for

_WELL_UNDER_CHANCE = 0.4
_REVERSED = Note(
    "REVERSED", "This is well under 0.5, which is worse than chance. The positive and negative classes may be reversed."
)
_TUNED_HERE = Note("TUNED_HERE", "The threshold was chosen on these same cases, so this value is optimistic.")


def measure(run: Evaluation) -> Measured:
    """Returns one model's estimates for every evaluated split and subgroup, with its figures and warnings."""
    sampler = Sampler(run)
    samples = {split: sampler(whole_split(run, split)) for split in run.cohort.evaluate_on}
    scale = samples[run.cohort.evaluate_on[0]].scale
    thresholds_of = {split: thresholds_for(run, sampler, split) for split in samples}
    prevalences = prevalences_for(run.settings, sampler.targets)
    risks = ClassificationOptions.of(run.settings).risks

    def statistics_of(part: Slice) -> list[Statistic]:
        if part.subgroup in run.unwanted_subgroups:
            return []
        # With grades, the micro rows also tell `headlines.shown_by_unit` that the model ranks cases.
        with_micro = "micro" not in run.unwanted_targets or run.settings.task == "ordinal"
        return statistics(sampler(part), thresholds_of[part.split], prevalences, risks, with_micro=with_micro)

    tuned_on = _split_tuned_on_itself(run)
    estimates = [annotated(row, tuned_on) for row in estimate_everywhere(run, statistics_of)]
    if run.numbers_only:
        return Measured(estimates)

    estimates += audit_shortcuts(run)
    figures = {}
    for split in run.cohort.evaluate_on:
        thresholds = thresholds_of[split]
        if scale != "call":
            estimates += _threshold_rows(split, EVERYONE, samples[split], thresholds or [])
            estimates += _threshold_rows_of_folds(run, sampler, split, thresholds or [])
        figures[split] = discrimination_figures(samples[split], thresholds)
        figures[split]["net_benefit"] = decision_curves(samples[split], thresholds, prevalences)
    if run.settings.compares:
        for split in run.cohort.evaluate_on:
            estimates += delong_variances(split, samples[split])
    names = {target: run.cohort.name_of(target) for target in sampler.targets}
    ranked = samples[run.cohort.evaluate_on[0]]
    if scale == "grade":
        ranked = grade_or_higher(ranked)
    ranked_names = {} if ranked.why_unranked else {target: run.cohort.name_of(target) for target in ranked.targets}
    warnings = list(_auroc_warnings(estimates, ranked_names))
    for thresholds in thresholds_of.values():
        warnings += _threshold_warnings(thresholds or [], list(names.values()))
    return Measured(estimates, figures, list(dict.fromkeys(warnings)), captioned=list(WAYS_OF_CALLING))


def statistics(
    sample: Sample,
    thresholds: list[Threshold] | None,
    prevalences: list[float | None],
    risks: Sequence[float] = (DEFAULT_DECISION_THRESHOLD,),
    *,
    with_micro: bool = True,
) -> list[Statistic]:
    """Returns all that is resampled for one sample.

    `risks` are those of the net benefit. `with_micro` adds the micro averages, which take as long as all the classes.
    The other arguments are those of `metrics.class_statistic`.
    """
    wanted = [class_statistic(sample, thresholds, prevalences)]
    if with_micro and sample.task != "binary" and not sample.why_unranked:
        wanted.append(micro_statistic(sample))
    if sample.exclusive:
        if sample.scale != "call":
            wanted.append(obuchowski_statistic(sample))
        if not sample.why_unranked:
            wanted.append(pairwise_statistic(sample))
        wanted += [accuracy_statistic(sample), mcc_statistic(sample)]
    if sample.task == "ordinal":
        wanted.append(kappa_statistic(sample))
        wanted.append(class_statistic(grade_or_higher(sample), None, prevalences_or_higher(prevalences)))
    wanted.append(net_benefit_statistic(sample, thresholds, prevalences, risks))
    return wanted


def annotated(row: Estimate, tuned_on: str | None) -> Estimate:
    """Returns the row with a note if its AUROC looks reversed, or if its threshold was tuned on the same split.

    Args:
        row: Any estimate of `statistics`.
        tuned_on: The split that thresholds were tuned on, or None where none was tuned.
    """
    if row.estimate is None:
        return row
    if row.metric == AUROC.name:
        clearly_under = row.ci_high is not None and row.ci_high < 0.5
        # In a subgroup a low estimate alone is more likely to be noise.
        if clearly_under or (row.estimate < _WELL_UNDER_CHANCE and row.subgroup == EVERYONE):
            return row.with_note(_REVERSED)
    if row.cohort == tuned_on and _depends_on_threshold(row):
        return row.with_note(_TUNED_HERE)
    return row


def _split_tuned_on_itself(run: Evaluation) -> str | None:
    tune_on = run.cohort.tune_on
    if tune_on is None or not ClassificationOptions.of(run.settings).tunes_threshold:
        return None
    return tune_on if tuning_for(run.cohort, tune_on) == Tuning(tune_on, "once") else None


def _depends_on_threshold(row: Estimate) -> bool:
    if row.target == "all" or follows_predicted_grade(row):  # these call the class with the highest score
        return False
    if row.has_note(OWN_CALLS.code):
        return True
    return any(row.metric == metric.definition.name for metric in metrics.THRESHOLD_METRICS)


def _threshold_rows_of_folds(
    run: Evaluation, sampler: Sampler, split: str, thresholds: list[Threshold]
) -> Iterator[Estimate]:
    if not any(threshold.by_fold for threshold in thresholds):
        return
    for part in slices(run, split):
        if part.folds is not None and run.cohort.is_fold_subgroup(part.subgroup):
            of_fold = [threshold.by_fold[part.folds[0]] if threshold.by_fold else threshold for threshold in thresholds]
            yield from _threshold_rows(split, part.subgroup, sampler(part), of_fold)


def _threshold_rows(split: str, subgroup: str, sample: Sample, thresholds: list[Threshold]) -> Iterator[Estimate]:
    """A threshold on logits is shown as a probability, as the config would state it."""
    for target, threshold in enumerate(thresholds):
        shown = threshold.value
        notes = [] if threshold.origin is None else [threshold.origin]
        if threshold.stated is not None:
            shown = threshold.stated
        elif threshold.value is not None and sample.scale == "logit":
            shown = float(sigmoid(np.array(threshold.value)))
            notes.append(
                Note("THRESHOLD_AS_LOGIT", "On the logit scale, the threshold is {logit!r}.", logit=threshold.value)
            )
        row = Measure(sample.targets[target], THRESHOLD, sample.supports[target], threshold.why_undefined, tuple(notes))
        yield to_estimate(split, subgroup, row, Value(shown))


def _auroc_warnings(estimates: list[Estimate], names: dict[str, str]) -> Iterator[Note]:
    """`names` has what a reader calls each target."""
    aurocs = [row for row in estimates if row.metric == AUROC.name and row.subgroup == EVERYONE and row.target in names]
    reversed_classes = [names[row.target] for row in aurocs if row.has_note(_REVERSED.code)]
    if reversed_classes:
        if len(names) == 1:
            template = (
                "The AUROC for {classes} is well under 0.5, which is worse than chance. The positive and negative "
                "classes may be reversed."
            )
        else:
            template = (
                "The AUROC for {classes} is well under 0.5, which is worse than chance. The positive and negative "
                "classes may be reversed, or the score columns may not be in the order of the classes."
            )
        yield Note("AUROC_REVERSED", template, classes=listing(dict.fromkeys(reversed_classes)))
    undefined_classes = [names[row.target] for row in aurocs if row.estimate is None]
    if undefined_classes:
        template = (
            "The AUROC for {classes} is undefined, because an evaluated set has no positive cases or no negative cases."
        )
        yield Note("AUROC_UNDEFINED", template, classes=listing(dict.fromkeys(undefined_classes)))


def _threshold_warnings(thresholds: list[Threshold], names: list[str]) -> Iterator[Note]:
    unfixed = [target for target, threshold in enumerate(thresholds) if not threshold.is_fixed]
    if unfixed:
        yield Note(
            "NO_THRESHOLD",
            "Sensitivity and specificity were not computed for {classes}, because {reason}.",
            classes=listing(names[target] for target in unfixed),
            reason=thresholds[unfixed[0]].why_undefined,
        )
