"""Factors that could stand in for a finding: they predict its label, and the score predicts them among negatives."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from medassay.cohort.factors import DUPLICATE_FACTOR, Factor
from medassay.evaluation.slices import Slice, estimate_everywhere
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.phrases import quoted
from medassay.stats.arrays import Bools, Floats, Ints, Weights, ratio
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import MIN_PATIENTS, Estimate, Measure, Support
from medassay.stats.metric import Metric
from medassay.stats.ranking import Ranking
from medassay.tasks.classification.metrics import SHORTCUT_LABEL_AUROC, SHORTCUT_SCORE_AUROC
from medassay.tasks.classification.sample import Sample, Sampler


def audit_shortcuts(run: Evaluation) -> list[Estimate]:
    """Returns both shortcut AUROCs for each factor and class, by case, on the first evaluated split.

    Each row's definition has the factor's name as its `level`.
    """
    factors = {name: factor for name, factor in run.cohort.factors.items() if name != DUPLICATE_FACTOR}
    if not factors:
        return []
    without_subgroups = replace(run.cohort, factors={}, evaluate_on=run.cohort.evaluate_on[:1])
    by_case = replace(run, settings=run.settings.with_options(unit="case"), cohort=without_subgroups, replicates=None)

    def statistics_of(part: Slice) -> list[Statistic]:
        sample = Sampler(by_case)(part)
        statistics: list[Statistic] = []
        for name, factor in factors.items():
            statistics += _factor_statistics(name, factor, part.scored.cases, sample)
        return statistics

    return estimate_everywhere(by_case, statistics_of)


def _factor_statistics(name: str, factor: Factor, cases: Ints, sample: Sample) -> Iterator[Statistic]:
    """For each class, the factor is made binary: the levels where the class is more common than overall, or not."""
    of_label, of_score = SHORTCUT_LABEL_AUROC.at(name), SHORTCUT_SCORE_AUROC.at(name)
    all_levels = np.array(factor.codes)[cases]
    for position, target in enumerate(sample.targets):
        rows = sample.rows_of(position)
        levels, patients = all_levels[rows], sample.patients[rows]
        labels, scores = sample.labels[rows, position], sample.scores[rows, position]
        if not len(labels):
            continue
        prevalence_by_level = ratio(np.bincount(levels, labels), np.bincount(levels))
        enriched_levels = np.flatnonzero(prevalence_by_level > labels.mean() + 1e-12)
        is_enriched, negative = np.isin(levels, enriched_levels), ~labels
        level_names = quoted(factor.levels[level] for level in enriched_levels)
        note = Note(
            "ENRICHED_LEVELS",
            "Positive cases are more common than overall in these groups: {levels}.",
            levels=level_names,
        )
        yield _auroc_statistic(target, of_label, note, is_enriched.astype(float), labels, patients)
        yield _auroc_statistic(target, of_score, note, scores[negative], is_enriched[negative], patients[negative])


def _auroc_statistic(
    target: str, definition: Metric, note: Note, scores: Floats, positive: Bools, patients: Ints
) -> Statistic:
    n_fewest = min(len(np.unique(patients[positive])), len(np.unique(patients[~positive])))
    too_few = f"one of the two groups has fewer than {MIN_PATIENTS} patients" if n_fewest < MIN_PATIENTS else ""
    support = Support("case", len(np.unique(patients)), len(patients), int(positive.sum()), too_few, n_fewest)
    measure = Measure(
        target,
        definition,
        support,
        "the prevalence is the same in every group, or there are no positive or no negative cases",
        (note,),
    )
    ranking = Ranking(scores, positive, patients)

    def compute(weights: Weights) -> Floats:
        auroc, _ = ranking.areas(weights)
        return auroc[None]

    return Statistic([measure], compute)
