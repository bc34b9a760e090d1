"""Metrics over all classes at once, where each unit has exactly one."""

from itertools import combinations

import numpy as np

from medassay.notes import Note
from medassay.stats.arrays import Floats, Ints, Weights, add_rows, ratio
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.stats.ranking import Ranking
from medassay.stats.shares import Share
from medassay.stats.totals import Totals
from medassay.tasks.classification.aggregation import expected_grades
from medassay.tasks.classification.calling import how_called
from medassay.tasks.classification.metrics import ACCURACY, AUROC, BALANCED_ACCURACY, MCC, QUADRATIC_WEIGHTED_KAPPA
from medassay.tasks.classification.sample import Sample

_ONE_CLASS = "only one class occurs in the data"
_BY_GRADE = Note(
    "ORDERED_BY_GRADE",
    "This is the Obuchowski index: how often two cases of different grades are ranked correctly by their expected "
    "grade.",
)
_BY_NUMBER = Note(
    "ORDERED_BY_NUMBER",
    "This is the Obuchowski index: how often two cases of different grades are ranked correctly by the output of the "
    "model.",
)
_BY_DIFFERENCE = Note(
    "ORDERED_BY_DIFFERENCE",
    "This is the Obuchowski index: how often two cases of different classes are ranked correctly by the difference "
    "between the scores for those two classes.",
)


def pairwise_statistic(sample: Sample) -> Statistic:
    """Hand and Till (2001): the plain mean, over ordered pairs of classes, of the AUROC of i against j on i's score."""
    truth, present = sample.labels.argmax(axis=1), _classes_present(sample)
    rankings = [Ranking(sample.scores[:, i], sample.labels[:, i], sample.patients, classes=truth) for i in present]
    class_sizes = _class_sizes(sample, truth)
    n_ordered_pairs = len(present) * (len(present) - 1)

    def compute(weights: Weights) -> Floats:
        sizes = class_sizes(weights)
        discordance = add_rows(np.stack([ranking.balanced_discordance(weights, sizes) for ranking in rankings]))
        mean_auroc = np.clip(1 - ratio(discordance, n_ordered_pairs), 0, 1)
        has_every_class = (sizes[present] > 0).all(axis=0)
        return np.where(has_every_class, mean_auroc, np.nan)[None]

    measure = Measure("pairwise", AUROC, sample.mean_support(present), _ONE_CLASS, sample.notes_on_left_out(present))
    return Statistic([measure], compute)


def obuchowski_statistic(sample: Sample) -> Statistic:
    """Obuchowski (2005), as the R package nonbinROC computes it with its default penalties.

    It is the chance that two units of different classes are put in the right order. Grades are ordered by the
    expected grade. Two nominal classes are ordered by the difference between their two scores.
    """
    truth, present = sample.labels.argmax(axis=1), _classes_present(sample)
    by_grade = sample.task == "ordinal" and sample.scale != "score"
    grades = expected_grades(sample.scores) if sample.grades is None else sample.grades
    units_of_class = {label: np.flatnonzero(truth == label) for label in present.tolist()}
    rankings = {}
    for lower, higher in combinations(present.tolist(), 2):
        units = np.concatenate([units_of_class[lower], units_of_class[higher]])
        scores = grades[units] if by_grade else sample.scores[units, higher] - sample.scores[units, lower]
        rankings[lower, higher] = Ranking(scores, truth[units] == higher, sample.patients[units])
    class_sizes = _class_sizes(sample, truth)

    def compute(weights: Weights) -> Floats:
        sizes = class_sizes(weights)
        n_in_order, n_pairs = np.zeros((2, weights.shape[1]))
        for (lower, higher), ranking in rankings.items():
            auroc, _ = ranking.areas(weights)
            n_in_order += np.nan_to_num(auroc) * sizes[lower] * sizes[higher]
            n_pairs += sizes[lower] * sizes[higher]
        return ratio(n_in_order, n_pairs)[None]

    of_grades = _BY_GRADE if sample.grades is None else _BY_NUMBER
    notes = (of_grades if by_grade else _BY_DIFFERENCE, *sample.notes_on_left_out(present))
    return Statistic([Measure("obuchowski", AUROC, sample.mean_support(present), _ONE_CLASS, notes)], compute)


def accuracy_statistic(sample: Sample) -> Statistic:
    """The share of units whose highest-scoring class is right, and the mean of that share over the true classes."""
    truth, present = sample.labels.argmax(axis=1), _classes_present(sample)
    is_right = sample.scores.argmax(axis=1) == truth
    class_sizes = _class_sizes(sample, truth)
    right_by_class = Totals(truth, sample.patients, is_right, n_sums=len(sample.targets), n_patients=sample.n_drawn)

    def compute(weights: Weights) -> Floats:
        sizes, n_right = class_sizes(weights), right_by_class(weights)
        accuracy = ratio(add_rows(n_right), add_rows(sizes))
        balanced_accuracy = add_rows(ratio(n_right[present], sizes[present])) / len(present)
        return np.stack([accuracy, balanced_accuracy])

    notes = (how_called(sample),)
    measures = [
        Measure("all", ACCURACY, sample.overall_support(), notes=notes, share=Share.of(is_right, sample.patients)),
        Measure(
            "all", BALANCED_ACCURACY, sample.mean_support(present), notes=notes + sample.notes_on_left_out(present)
        ),
    ]
    return Statistic(measures, compute)


def kappa_statistic(sample: Sample) -> Statistic:
    """Cohen's kappa with quadratic weights, between each unit's true grade t and its called grade c.

        kappa = 1 - mean((t - c)^2) / (mean(t^2 + c^2) - 2 mean(t) mean(c))

    The denominator is the mean squared difference that t and c would have if they were independent.
    """
    truth, called = sample.labels.argmax(axis=1), sample.scores.argmax(axis=1)
    terms = np.column_stack([np.ones(len(truth)), truth, called, truth**2 + called**2, (truth - called) ** 2])
    totals = Totals.of_columns(terms, sample.patients, sample.n_drawn)

    def compute(weights: Weights) -> Floats:
        n, sum_true, sum_called, sum_of_squares, squared_differences = totals(weights)
        return 1 - ratio(n * squared_differences, n * sum_of_squares - 2 * sum_true * sum_called)[None]

    reason = "every label and every prediction is the same grade"
    measure = Measure("all", QUADRATIC_WEIGHTED_KAPPA, sample.overall_support(), reason, (how_called(sample),))
    return Statistic([measure], compute)


def mcc_statistic(sample: Sample) -> Statistic:
    """The Matthews correlation over all classes, from the n units of which c are right.

        MCC = (c n - sum(p t)) / sqrt((n^2 - sum(p^2)) (n^2 - sum(t^2)))

    For each class, t units have it and p are predicted to.
    """
    truth, called = sample.labels.argmax(axis=1), sample.scores.argmax(axis=1)
    true_sizes, called_sizes = _class_sizes(sample, truth), _class_sizes(sample, called)
    right = Totals.of_columns((truth == called).astype(float)[:, None], sample.patients, sample.n_drawn)

    def compute(weights: Weights) -> Floats:
        t, p, (n_right,) = true_sizes(weights), called_sizes(weights), right(weights)
        n = add_rows(t)
        spread = np.sqrt((n**2 - add_rows(p**2)) * (n**2 - add_rows(t**2)))
        return ratio(n_right * n - add_rows(p * t), spread).clip(-1, 1)[None]

    reason = "every label, or every prediction, is the same class"
    return Statistic([Measure("all", MCC, sample.overall_support(), reason, (how_called(sample),))], compute)


def _classes_present(sample: Sample) -> Ints:
    return np.flatnonzero(sample.labels.any(axis=0))


def _class_sizes(sample: Sample, truth: Ints) -> Totals:
    """The weighted number of units in each class."""
    return Totals(truth, sample.patients, 1, n_sums=len(sample.targets), n_patients=sample.n_drawn)
