"""The figures of merit on which readers and models are compared, such as the AUROC for one class."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from medassay.analyses.readers.study import Panel, Ratings, ReaderStudy
from medassay.errors import InputError, Problem
from medassay.evaluation.slices import whole_split
from medassay.evaluation.task import Evaluation
from medassay.stats import multireader_figures as figures
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.metric import Metric
from medassay.stats.multireader_figures import Figure
from medassay.tasks.classification.calling import calls_in, without_needless_threshold
from medassay.tasks.classification.classes import Reference
from medassay.tasks.classification.grades import at_least_targets
from medassay.tasks.classification.metrics import ACCURACY, AUROC, SENSITIVITY, SPECIFICITY
from medassay.tasks.classification.sample import Sampler
from medassay.tasks.classification.thresholds import has_calls
from medassay.tasks.classification.tuning import thresholds_for
from medassay.tasks.regression.metrics import MAE

_Formula = Callable[[Floats, Floats, Ints, int], Figure]  # of the answers, the truth, the patients and their number


class Rank(IntEnum):
    """Of the figures that two sides share, those of the first rank are primary: they answer the study's question."""

    OVERALL = 1  # one figure for the whole task, such as the accuracy
    AREA = 2
    OPERATING_POINT = 3  # sensitivity and specificity, which count only together
    NEVER = 4


@dataclass(frozen=True)
class Merit:
    """One metric of one target. Each function takes a mask of the panel's cases, and gives the figure on those.

    Attributes:
        of_reader: It also takes the positions of an arm and of a reader, before the mask.
        of_models: By the name of each model that has this figure.
        predicted: For each model that lacks a prediction for some of the panel's cases, a mask of the others.
    """

    target: str
    metric: Metric
    rank: Rank
    of_reader: Callable[[int, int, Bools], Figure]
    of_models: dict[str, Callable[[Bools], Figure]] = field(default_factory=dict)
    predicted: dict[str, Bools] = field(default_factory=dict)


@dataclass(frozen=True)
class Outputs:
    """A model's outputs for the panel's cases, shape (n_cases, n_targets). What the model does not give is NaN."""

    scores: Floats
    calls: Floats  # at the model's fixed operating point
    answers: Floats  # shape (n_cases,): the position of the class with the highest score, or the predicted number


def merits_of(ratings: Ratings, study: ReaderStudy, models: dict[str, Outputs]) -> list[Merit]:
    """Returns every figure that these ratings allow. The study must have a reference standard."""
    panel, truth = ratings.panel, truth_of(ratings, study)
    answers = {name: outputs.answers for name, outputs in models.items()}
    if ratings.kind == "number":
        return [_merit("all", MAE, Rank.OVERALL, _mean_error, panel, truth[:, 0], ratings.values[..., 0], answers)]
    if ratings.kind in ("score", "call"):
        return list(_of_scores_and_calls(ratings, truth, models))

    truth, given = truth[:, 0], ratings.values[..., 0]
    merits = [_merit("all", ACCURACY, Rank.OVERALL, _accuracy, panel, truth, given, answers)]
    is_graded = ratings.kind == "grade"
    targets = at_least_targets(ratings.levels) if is_graded else ratings.levels
    for position, target in enumerate(targets):
        if is_graded:
            is_positive, calls = truth > position, given > position
            of_models = {name: np.where(np.isnan(own), np.nan, own > position) for name, own in answers.items()}
        else:
            is_positive, calls = truth == position, given == position
            of_models = {name: outputs.calls[:, position] for name, outputs in models.items()}
        merits += _operating_point(target, panel, is_positive.astype(float), calls.astype(float), of_models)
    return merits


def truth_of(ratings: Ratings, study: ReaderStudy) -> Floats:
    """Returns the reference standard on the scale of the calls, the classes or the numbers, or NaN if it is ignored.

    The shape is (n_cases, n_targets).
    """
    cases, n_cases = ratings.panel.cases, len(study.cohort.case_ids)
    if ratings.kind == "number":
        return np.array(study.cohort.reference["values"], dtype=float)[cases, None]
    reference = Reference(**study.cohort.reference)
    labels, known = reference.labels(n_cases)[cases], reference.known(n_cases)
    if ratings.kind in ("category", "grade"):
        return np.array(labels.argmax(axis=1)[:, None], dtype=float)
    truth: Floats = labels.astype(float)
    if known is not None:
        truth[~known[cases]] = np.nan
    return truth


def outputs_of(run: Evaluation, panel: Panel, split: str) -> Outputs:
    """A threshold is the one of the model's own results, so that it is never chosen on the readers' cases."""
    scored = run.scored[split]
    is_predicted = np.isin(panel.cases, scored.cases)
    if not is_predicted.any():
        cause = f"the model {run.model.name!r} has no prediction for any case that the readers read"
        raise InputError(Problem(panel.path, "", cause, "Add its predictions for those cases.", code="MISSING_CASE"))
    rows = np.searchsorted(scored.cases, panel.cases[is_predicted])

    def on_the_panel(values: Floats) -> Floats:
        arranged = np.full((len(panel.cases), *values.shape[1:]), np.nan)
        arranged[is_predicted] = values[rows]
        return arranged

    if run.settings.task == "regression":
        nothing = np.full((len(panel.cases), 1), np.nan)
        return Outputs(nothing, nothing, on_the_panel(scored.values[:, 1]))
    run = without_needless_threshold(run)
    sampler = Sampler(run)
    sample, thresholds = sampler(whole_split(run, split)), thresholds_for(run, sampler, split)
    is_ranked = [not sample.why_unranked and len(np.unique(scores)) != 2 for scores in sample.scores.T]
    calls = calls_in(sample, thresholds).astype(float)
    for target, scores in enumerate(sample.scores.T):
        if not has_calls(thresholds, target):
            calls[:, target] = scores == scores.max() if len(np.unique(scores)) == 2 else np.nan
    return Outputs(
        on_the_panel(np.where(is_ranked, sample.scores, np.nan)),
        on_the_panel(calls),
        on_the_panel(sample.scores.argmax(axis=1).astype(float)),
    )


def _of_scores_and_calls(ratings: Ratings, truth: Floats, models: dict[str, Outputs]) -> Iterator[Merit]:
    for position, target in enumerate(ratings.targets):
        is_positive, scores = truth[:, position], ratings.values[..., position]
        if ratings.n_distinct > 2:
            of_models = {name: outputs.scores[:, position] for name, outputs in models.items()}
            yield _merit(target, AUROC, Rank.AREA, _auroc, ratings.panel, is_positive, scores, of_models)
        else:
            # The area of calls is the mean of sensitivity and specificity. Against a model's curve it would be unfair.
            yield _merit(target, AUROC, Rank.NEVER, _auroc, ratings.panel, is_positive, scores, {})
        if ratings.calls is not None:
            of_models = {name: outputs.calls[:, position] for name, outputs in models.items()}
            yield from _operating_point(target, ratings.panel, is_positive, ratings.calls[..., position], of_models)


def _operating_point(target: str, panel: Panel, truth: Floats, calls: Floats, models: dict[str, Floats]) -> list[Merit]:
    return [
        _merit(target, metric, Rank.OPERATING_POINT, formula, panel, truth, calls, models)
        for metric, formula in ((SENSITIVITY, _sensitivity), (SPECIFICITY, _specificity))
    ]


def _merit(
    target: str,
    metric: Metric,
    rank: Rank,
    formula: _Formula,
    panel: Panel,
    truth: Floats,
    given: Floats,
    models: dict[str, Floats],
) -> Merit:
    def figure(answers: Floats, cases: Bools) -> Figure:
        counted = cases & ~np.isnan(truth)
        return formula(answers[counted], truth[counted], panel.patients[counted], panel.n_patients)

    def of_model(answers: Floats) -> Callable[[Bools], Figure]:
        return lambda cases: figure(answers, cases)

    models = {name: answers for name, answers in models.items() if not np.isnan(answers).all()}
    return Merit(
        target,
        metric,
        rank,
        lambda arm, reader, cases: figure(given[arm, reader], cases),
        {name: of_model(answers) for name, answers in models.items()},
        {name: ~np.isnan(answers) for name, answers in models.items() if np.isnan(answers).any()},
    )


def _auroc(scores: Floats, truth: Floats, patients: Ints, n_patients: int) -> Figure:
    return figures.auroc(scores, truth == 1, patients, n_patients)


def _sensitivity(calls: Floats, truth: Floats, patients: Ints, n_patients: int) -> Figure:
    return figures.sensitivity(calls == 1, truth == 1, patients, n_patients)


def _specificity(calls: Floats, truth: Floats, patients: Ints, n_patients: int) -> Figure:
    return figures.specificity(calls == 1, truth == 1, patients, n_patients)


def _accuracy(classes: Floats, truth: Floats, patients: Ints, n_patients: int) -> Figure:
    """This is a sensitivity in which every case counts as positive, and a right answer as a positive call."""
    figure = figures.sensitivity(classes == truth, np.ones(len(truth), dtype=bool), patients, n_patients)
    return replace(figure, reason="fewer than two patients were read") if figure.reason else figure


def _mean_error(numbers: Floats, truth: Floats, patients: Ints, n_patients: int) -> Figure:
    errors = np.bincount(patients, np.abs(numbers - truth), n_patients)
    n_cases = np.bincount(patients, minlength=n_patients)
    was_read, deviations = n_cases > 0, np.zeros(n_patients)
    n_read = int(was_read.sum())
    value = float(errors.sum() / n_cases.sum()) if n_read else np.nan
    if n_read < 2:
        return Figure(value, deviations, n_read, "fewer than two patients were read")
    left_out = ((errors.sum() - errors) / (n_cases.sum() - n_cases))[was_read]
    deviations[was_read] = (left_out - left_out.mean()) * np.sqrt(1 - 1 / n_read)
    return Figure(value, deviations, n_read)
