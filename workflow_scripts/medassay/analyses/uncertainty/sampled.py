"""Ensemble members, dropout passes and Laplace samples: their mean, its entropy, and how far they disagree."""

from dataclasses import replace

import numpy as np
from scipy.special import entr

from medassay.analyses.calibration.measure import brier_statistic
from medassay.analyses.uncertainty.draw_manifest import declare_draws
from medassay.analyses.uncertainty.draws import Draws
from medassay.analyses.uncertainty.metrics import DRAW_METRICS, of_mean_prediction
from medassay.analyses.uncertainty.options import Sampled
from medassay.analyses.uncertainty.result import ALL_CLASSES, MethodResult
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere, whole_split
from medassay.evaluation.task import Evaluation, Scored
from medassay.notes import Note
from medassay.stats.arrays import Floats
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.stats.ranking import Ranking
from medassay.stats.summaries import Means
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS
from medassay.tasks.classification.metrics import class_statistic
from medassay.tasks.classification.sample import Sample, Sampler

_SAME = 1e-6  # float32 arithmetic moves one model's probabilities by less
_ENTROPY, _MUTUAL_INFORMATION = 0, 1  # their positions on the last axis of `uncertainties`
_METRICS_OF_THE_MEAN = ("auroc", "brier")
_IN_NATS = Note("IN_NATS", "This value is in nats (units of the natural logarithm).")


def measure_draws(run: Evaluation, options: Sampled, draws: Draws) -> MethodResult:
    """Measures the draws' mean and their disagreement, and declares whether they really differ."""
    method, metrics = draws.method, DRAW_METRICS[draws.method]
    probabilities = np.concatenate(list(draws.probabilities.values()))
    n_draws, n_distinct = probabilities.shape[-1], _count_distinct(probabilities)
    result = declare_draws(run.settings, method, options, n_draws=n_draws, n_distinct=n_distinct)
    result.warnings += draws.warnings
    is_exclusive = run.settings.task in EXCLUSIVE_TASKS
    classes = run.cohort.reference["targets"]
    uncertainty_targets = [ALL_CLASSES] if is_exclusive else classes

    # The mean is measured as a model of its own. Its uncertainties go in `raw`, so that each slice gets its own.
    scored = {
        split: Scored(run.scored[split].cases, values.mean(axis=-1), uncertainties(values, exclusive=is_exclusive))
        for split, values in draws.probabilities.items()
    }
    mean_run = replace(run, model=replace(run.model, scores="probability"), scored=scored)
    unit_sampler = Sampler(mean_run)
    case_sampler = Sampler(replace(mean_run, settings=run.settings.with_options(unit="case")))

    def statistics_of(part: Slice) -> list[Statistic]:
        cases = case_sampler(part)
        statistics = [_mean_uncertainties(method, part, cases, uncertainty_targets)]
        if part.subgroup == EVERYONE:
            statistics += _quality_of_mean(method, unit_sampler(part))
            statistics.append(_error_ranking(method, part, cases, uncertainty_targets))
        return statistics

    result.estimates = estimate_everywhere(mean_run, statistics_of)
    for split in scored:
        whole = whole_split(mean_run, split)
        for target, means in zip(classes, whole.scored.values.T, strict=True):
            result.add_per_case(f"{method}_mean", whole, target, means)
        for position, target in enumerate(uncertainty_targets):
            values = _uncertainties_in(whole)[:, position]
            result.add_per_case(metrics.entropy.name, whole, target, values[:, _ENTROPY])
            result.add_per_case(metrics.mutual_information.name, whole, target, values[:, _MUTUAL_INFORMATION])
    return result


def uncertainties(draws: Floats, *, exclusive: bool) -> Floats:
    """Returns the entropy H(mean p) and the mutual information H(mean p) - mean H(p), in nats.

    Args:
        draws: Probabilities, shape (n_cases, n_classes, n_draws).
        exclusive: Whether a case has one class. Otherwise each is present or absent, and has its own entropy.

    Returns:
        Shape (n_cases, 1, 2) for exclusive classes, and otherwise (n_cases, n_classes, 2).
    """

    def entropy(probabilities: Floats) -> Floats:
        if exclusive:
            return np.asarray(entr(probabilities).sum(axis=1, keepdims=True))
        return np.asarray(entr(probabilities) + entr(1 - probabilities))

    entropy_of_mean = entropy(draws.mean(axis=-1))
    mutual_information = (entropy_of_mean - entropy(draws).mean(axis=-1)).clip(0)
    return np.stack([entropy_of_mean, mutual_information], axis=-1)


def _count_distinct(probabilities: Floats) -> int:
    """Counts the draws, along the last axis, that repeat no earlier one."""
    means = probabilities.mean(axis=(0, 1))

    def are_same(first: int, second: int) -> bool:
        if abs(means[first] - means[second]) > _SAME:  # this spares nearly every pair the full comparison
            return False
        return bool(np.abs(probabilities[..., first] - probabilities[..., second]).max() <= _SAME)

    return sum(not any(are_same(draw, earlier) for earlier in range(draw)) for draw in range(len(means)))


def _uncertainties_in(part: Slice) -> Floats:
    assert part.scored.raw is not None
    return part.scored.raw


def _mean_uncertainties(method: str, part: Slice, cases: Sample, targets: list[str]) -> Statistic:
    metrics, support = DRAW_METRICS[method], cases.overall_support()
    measures = []
    for target in targets:
        measures.append(Measure(target, metrics.entropy, support, notes=(_IN_NATS,)))
        measures.append(Measure(target, metrics.mutual_information, support, notes=(_IN_NATS,)))
    values = _uncertainties_in(part)
    return Statistic(measures, Means(values.reshape(len(values), -1), part.patients, part.n_drawn))


def _quality_of_mean(method: str, sample: Sample) -> list[Statistic]:
    """Returns the AUROC and the Brier score of the mean probability, under the method's name."""
    no_prevalences = [None] * len(sample.targets)
    statistics = []
    for statistic in (class_statistic(sample, None, no_prevalences), brier_statistic(sample)):
        wanted = statistic.only(lambda measure: measure.metric in _METRICS_OF_THE_MEAN)
        measures = [
            replace(measure, definition=of_mean_prediction(measure.definition, method)) for measure in wanted.measures
        ]
        statistics.append(replace(wanted, measures=measures))
    return statistics


def _error_ranking(method: str, part: Slice, cases: Sample, targets: list[str]) -> Statistic:
    """Returns the AUROC of the mutual information for the mean's wrong calls, at 0.5 or for the top class."""
    if cases.exclusive:
        is_wrong = (cases.scores.argmax(axis=1) != cases.labels.argmax(axis=1))[:, None]
    else:
        is_wrong = (cases.scores >= 0.5) != cases.labels
    mutual_information = _uncertainties_in(part)[..., _MUTUAL_INFORMATION]
    rankings = [
        Ranking(mutual_information[:, position], is_wrong[:, position], part.patients)
        for position in range(len(targets))
    ]
    supports = replace(cases, targets=targets, labels=is_wrong).supports
    measures = [
        Measure(
            target, DRAW_METRICS[method].error_auroc, support, "either every case or no case is classified correctly"
        )
        for target, support in zip(targets, supports, strict=True)
    ]
    return Statistic(measures, lambda weights: np.array([ranking.areas(weights)[0] for ranking in rankings]))
