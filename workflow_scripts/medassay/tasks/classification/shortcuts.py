"""Factors that could stand in for a finding: they predict its label, and the score predicts them among negatives."""

from dataclasses import replace
from itertools import chain, product

import numpy as np

from medassay.cohort.factors import DUPLICATE_FACTOR, Factor
from medassay.evaluation.slices import Slice, estimate_everywhere
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.phrases import quoted
from medassay.stats.arrays import Bools, Floats, Ints, ratio
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import MIN_PATIENTS, Estimate, Measure, Support
from medassay.stats.metric import Metric
from medassay.stats.ranking import Ranking
from medassay.stats.threads import map_in_threads
from medassay.stats.totals import Totals
from medassay.tasks.classification.metrics import SHORTCUT_LABEL_AUROC, SHORTCUT_SCORE_AUROC
from medassay.tasks.classification.sample import Sample, Sampler
from medassay.tasks.classification.thresholds import confusion_cells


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
        levels = {name: np.array(factor.codes)[part.scored.cases] for name, factor in factors.items()}

        def of_one_class(factor_and_target: tuple[str, int]) -> list[Statistic]:
            name, target = factor_and_target
            return _class_statistics(name, factors[name], levels[name], sample, target)

        pairs = product(factors, range(len(sample.targets)))
        return list(chain.from_iterable(map_in_threads(of_one_class, pairs)))

    return estimate_everywhere(by_case, statistics_of)


def _class_statistics(name: str, factor: Factor, all_levels: Ints, sample: Sample, position: int) -> list[Statistic]:
    """The factor is made binary: the levels where the class is more common than overall, or not."""
    target, rows = sample.targets[position], sample.rows_of(position)
    levels, patients = all_levels[rows], sample.patients[rows]
    labels, scores = sample.labels[rows, position], sample.scores[rows, position]
    if not len(labels):
        return []
    prevalence_by_level = ratio(np.bincount(levels, labels), np.bincount(levels))
    is_enriched_level = prevalence_by_level > labels.mean() + 1e-12
    is_enriched, negative = is_enriched_level[levels], ~labels
    note = Note(
        "ENRICHED_LEVELS",
        "Positive cases are more common than overall in these groups: {levels}.",
        levels=quoted(factor.levels[level] for level in np.flatnonzero(is_enriched_level)),
    )
    of_label = _measure(target, SHORTCUT_LABEL_AUROC.at(name), note, labels, patients)
    of_score = _measure(target, SHORTCUT_SCORE_AUROC.at(name), note, is_enriched[negative], patients[negative])
    cells = Totals(confusion_cells(labels, is_enriched), patients, True, n_sums=4, n_patients=sample.n_drawn)
    ranking = Ranking(scores[negative], is_enriched[negative], patients[negative])
    return [
        Statistic([of_label], lambda weights: _auroc_of_calls(*cells(weights))[None]),
        Statistic([of_score], lambda weights: ranking.auroc(weights)[None]),
    ]


def _auroc_of_calls(tp: Floats, fn: Floats, fp: Floats, tn: Floats) -> Floats:
    """A score with two values needs no ranking: the pairs that it orders rightly, and half of the tied ones."""
    return ratio(tp * tn + 0.5 * (tp * fp + fn * tn), (tp + fn) * (fp + tn))


def _measure(target: str, definition: Metric, note: Note, positive: Bools, patients: Ints) -> Measure:
    n_fewest = min(_count(patients[positive]), _count(patients[~positive]))
    too_few = f"one of the two groups has fewer than {MIN_PATIENTS} patients" if n_fewest < MIN_PATIENTS else ""
    support = Support("case", _count(patients), len(patients), int(positive.sum()), too_few, n_fewest)
    reason = "the prevalence is the same in every group, or there are no positive or no negative cases"
    return Measure(target, definition, support, reason, (note,))


def _count(patients: Ints) -> int:
    return int(np.count_nonzero(np.bincount(patients)))
