"""Failed segmentations: how many there are, how well disagreement finds them, and what remains after abstention."""

from collections.abc import Sequence

import numpy as np

from medassay.analyses.uncertainty import metrics
from medassay.analyses.uncertainty.draw_manifest import declare_draws
from medassay.analyses.uncertainty.mask_agreement import Agreement
from medassay.analyses.uncertainty.options import Sampled
from medassay.analyses.uncertainty.result import ALL_CLASSES, MethodResult
from medassay.evaluation.averages import Rows
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere, whole_split
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.arrays import Bools, Floats, Weights
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import MIN_PATIENTS, Estimate, Measure, Support
from medassay.stats.labels import split_name
from medassay.stats.metric import Metric
from medassay.stats.ranking import Ranking
from medassay.stats.summaries import mean_of_defined
from medassay.tasks.segmentation.columns import DICE_COLUMN
from medassay.tasks.segmentation.structures import MACRO

_ROUNDING = 1e-12  # a mean Dice that equals the limit must not fall below it by a rounding error
_MOST_POINTS = 2000  # in a figure
_CHANCE = 0.5
_IN_NO_MASK = "the structure is in neither the reference masks nor the predictions"
_NONE_KEPT = "the model abstains on every case that has a value"


def measure_failures(run: Evaluation, failure_dice: float) -> MethodResult:
    """Measures the proportion of cases that fail, as a whole and in each structure."""
    targets = _targets(run)

    def statistics_of(part: Slice) -> list[Statistic]:
        failures = _failures(part, failure_dice)
        return [_failure_rates(part, targets, failures, metrics.DICE_FAILURE_RATE, _IN_NO_MASK)]

    result = MethodResult(estimate_everywhere(run, statistics_of))
    for split in run.cohort.evaluate_on:
        whole = whole_split(run, split)
        for target, failures in zip(targets, _failures(whole, failure_dice).T, strict=True):
            result.add_flags_per_case("failed", whole, target, failures)
    return result


def measure_disagreement(run: Evaluation, options: Sampled, agreement: Agreement, failure_dice: float) -> MethodResult:
    """Measures how far the draws disagree and how well that identifies the model's failures."""
    method, targets = agreement.method, _targets(run)
    of_method = metrics.DRAW_METRICS[method]
    disagreement = 1 - np.column_stack([agreement.by_case, agreement.by_structure])

    def statistics_of(part: Slice) -> list[Statistic]:
        failures = _failures(part, failure_dice)
        scores = np.where(np.isnan(failures), np.nan, disagreement[part.scored.cases])
        rows = Rows(part, part.scored.cases, scores)
        measures = [
            Measure(target, of_method.disagreement, rows.support(~np.isnan(column)), _IN_NO_MASK)
            for target, column in zip(targets, scores.T, strict=True)
        ]
        rankings = _failure_rankings(part, targets, scores, failures, of_method.error_auroc)
        return [rows.statistic(measures, medians=False), rankings]

    result = declare_draws(run.settings, method, options, n_draws=agreement.n_draws, n_distinct=agreement.n_distinct)
    result.estimates = estimate_everywhere(run, statistics_of)
    result.warnings += agreement.warnings
    if not result.is_point_prediction:
        result.warnings += _warn_of_chance(result.estimates, method, run.cohort.evaluate_on[0])
    for split in run.cohort.evaluate_on:
        whole = whole_split(run, split)
        scores = disagreement[whole.scored.cases]
        for target, column in zip(targets, scores.T, strict=True):
            result.add_per_case(of_method.disagreement.name, whole, target, column)
        result.figures[split] = {of_method.disagreement.name: _points(scores[:, 0], _dice(whole)[:, 0])}
    return result


def kept_statistics(run: Evaluation, failure_dice: float | None, part: Slice, is_kept: Bools) -> list[Statistic]:
    """Returns the Dice among the cases that are kept and, with a `failure_dice`, the proportion of them that fail.

    The Dice is averaged exactly as that of all cases is, so that the two can be compared.
    """
    structures = list(run.about["structures"])
    dice = np.where(is_kept[:, None], part.scored.values[..., DICE_COLUMN], np.nan)
    rows, has_dice = Rows(part, part.scored.cases, dice, run.settings.unit), ~np.isnan(dice)
    measures = [
        Measure(name, metrics.SELECTIVE_DICE, rows.support(column), _NONE_KEPT)
        for name, column in zip(structures, has_dice.T, strict=True)
    ]
    by_structure = rows.statistic(measures, medians=False)
    macro = Measure(MACRO, metrics.SELECTIVE_DICE, rows.support(np.asarray(has_dice.any(axis=1))), _NONE_KEPT)
    n_lost = np.count_nonzero((~np.isnan(part.scored.values[..., DICE_COLUMN])).any(axis=0) & ~has_dice.any(axis=0))
    if n_lost:
        template = "The mean leaves out {structures} that no kept case has."
        macro = macro.with_note(Note("STRUCTURES_NOT_KEPT", template, structures=count(int(n_lost), "structure")))

    def compute(weights: Weights) -> Floats:
        means = by_structure.compute(weights)
        return np.vstack([means, mean_of_defined(means)])

    statistics = [Statistic([*by_structure.measures, macro], compute)]
    if failure_dice is not None:
        failures = np.where(is_kept[:, None], _failures(part, failure_dice), np.nan)
        statistics.append(_failure_rates(part, _targets(run), failures, metrics.SELECTIVE_FAILURE_RATE, _NONE_KEPT))
    return statistics


def _targets(run: Evaluation) -> list[str]:
    """The columns of this module's arrays: the whole case, and then each structure."""
    return [ALL_CLASSES, *run.about["structures"]]


def _dice(part: Slice) -> Floats:
    """A whole case has the mean Dice of its structures, or 1 if the model was right to draw nothing."""
    by_structure = part.scored.values[..., DICE_COLUMN]
    return np.column_stack([np.nan_to_num(mean_of_defined(by_structure.T), nan=1), by_structure])


def _failures(part: Slice, failure_dice: float) -> Floats:
    """Returns 1 for a failure, 0 for none, and NaN for a structure that neither mask has."""
    dice = _dice(part)
    return np.where(np.isnan(dice), np.nan, dice < failure_dice - _ROUNDING)


def _failure_rates(
    part: Slice, targets: Sequence[str], failures: Floats, metric: Metric, if_undefined: str
) -> Statistic:
    rows = Rows(part, part.scored.cases, failures)
    measures = [
        Measure(target, metric, rows.support(~np.isnan(column), int(np.nansum(column))), if_undefined)
        for target, column in zip(targets, failures.T, strict=True)
    ]
    return rows.statistic(measures, medians=False)


def _failure_rankings(
    part: Slice, targets: Sequence[str], scores: Floats, failures: Floats, metric: Metric
) -> Statistic:
    """Returns each target's AUROC of the disagreement for failure."""
    measures, rankings = [], []
    for target, its_scores, its_failures in zip(targets, scores.T, failures.T, strict=True):
        has_dice = ~np.isnan(its_failures)
        has_failed, patients = its_failures[has_dice] == 1, part.patients[has_dice]
        n_fewest = min(len(np.unique(patients[has_failed])), len(np.unique(patients[~has_failed])))
        too_few = f"fewer than {MIN_PATIENTS} patients have a failure, or fewer than {MIN_PATIENTS} have a success"
        support = Support(
            unit="case",
            n_patients=len(np.unique(patients)),
            n_cases=len(patients),
            n_events=int(has_failed.sum()),
            no_interval=too_few if n_fewest < MIN_PATIENTS else "",
            n_fewest=n_fewest,
        )
        if_undefined = "every case failed" if has_failed.any() else "no case failed"
        measures.append(Measure(target, metric, support, if_undefined if len(patients) else _IN_NO_MASK).as_share())
        rankings.append(Ranking(its_scores[has_dice], has_failed, patients))
    return Statistic(measures, lambda weights: np.array([ranking.areas(weights)[0] for ranking in rankings]))


def _warn_of_chance(estimates: Sequence[Estimate], method: str, split: str) -> list[Note]:
    """Draws that differ satisfy the gate. Whether their disagreement is of any use is another matter."""
    wanted = (split, EVERYONE, ALL_CLASSES, metrics.DRAW_METRICS[method].error_auroc.name)
    (row,) = (row for row in estimates if (row.cohort, row.subgroup, row.target, row.metric) == wanted)
    if row.ci_low is not None and row.ci_low > _CHANCE:
        return []
    if row.ci_low is None:
        reason = f"{row.n_events:,} of {count(row.n_cases, 'case')} failed, which leaves too few patients to compare"
    else:
        reason = f"the confidence interval of its AUROC starts at {row.ci_low:.2f}, and chance is {_CHANCE}"
    template = "The {set_name} does not show that disagreement among the {draws} identifies the failed cases: {reason}."
    draws = metrics.DRAW_NAMES[method]
    return [Note("FAILURES_NOT_IDENTIFIED", template, set_name=split_name(split), draws=draws, reason=reason)]


def _points(disagreement: Floats, dice: Floats) -> list[list[float]]:
    """Returns as many cases as a figure can hold, evenly through the order of Dice, so that the worst is among them."""
    order = np.lexsort((disagreement, dice))
    shown = order[np.linspace(0, len(order) - 1, min(_MOST_POINTS, len(order))).round().astype(int)]
    points: list[list[float]] = np.column_stack([disagreement[shown], dice[shown]]).tolist()
    return points
