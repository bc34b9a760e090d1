"""Abstention: the risk among the cases that a model keeps, against the share that it keeps."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from medassay.analyses.uncertainty import metrics
from medassay.analyses.uncertainty.case_scores import CaseValues, threshold_that_keeps
from medassay.analyses.uncertainty.options import Selective
from medassay.analyses.uncertainty.result import ALL_CLASSES, MethodResult, by_case
from medassay.analyses.uncertainty.risks import Risks, risk_finder
from medassay.cohort.cohort import Cohort
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere, whole_split
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.phrases import listing
from medassay.stats.arrays import Bools, Floats, Weights, add_rows, ratio
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import MIN_PATIENTS, Estimate, Measure, Support
from medassay.stats.labels import split_name
from medassay.stats.metric import Metric
from medassay.stats.shares import Share
from medassay.stats.totals import Totals
from medassay.tasks import task_options

_MOST_STEPS = 100
# The risk at one point of the curve, whose level is the share kept. Its rows go to the figure, and not to metrics.csv.
_CURVE_POINT = Metric(name="curve", label="Curve", better=None)

# Takes a slice, and whether each of its cases is kept. Returns a task's own statistics of those cases.
OfKeptCases = Callable[[Slice, Bools], list[Statistic]]


def measure_abstention(
    run: Evaluation, options: Selective, case_confidence: CaseValues | None, of_kept_cases: OfKeptCases | None = None
) -> MethodResult:
    """Measures the risk-coverage curve and, where a target is stated, what its threshold achieves.

    Args:
        case_confidence: A confidence for each case, in place of that which follows from the scores.
        of_kept_cases: What else the task measures among the cases that reach the threshold.
    """
    risks_in = risk_finder(run, case_confidence)
    thresholds = {}
    if options.has_target:
        tuning = whole_split(run, str(run.cohort.tune_on))
        thresholds = {target: _fix_threshold(risks, options) for target, risks in risks_in(tuning).items()}

    def statistics_of(part: Slice) -> list[Statistic]:
        statistics = []
        for target, risks in risks_in(part).items():
            statistics += _statistics(part, target, risks, thresholds.get(target), run.settings.unit)
            if of_kept_cases and target in thresholds:
                statistics += of_kept_cases(part, by_case(part, risks.confidence >= thresholds[target]))
        return statistics

    rows = estimate_everywhere(run, statistics_of)
    result = MethodResult([row for row in rows if not _is_curve_point(row)])
    result.manifest = {"selective_prediction": True, "selective_target": options.target}
    if options.confidence and not task_options(run.settings).scores_classes:
        assert case_confidence
        result.methods = ["other:a confidence for each case"]  # for such a task, the table is a method in itself
        result.is_point_prediction = _is_constant(case_confidence, run)
    for split in run.cohort.evaluate_on:
        result.figures[split] = {"selective": _curves(rows, split)}
        whole = whole_split(run, split)
        for target, risks in risks_in(whole).items():
            result.add_per_case("confidence", whole, target, risks.confidence)
            if target in thresholds:
                result.add_per_case("kept", whole, target, (risks.confidence >= thresholds[target]).astype(int))
    result.warnings = _warnings(result.estimates, thresholds, options, run.cohort)
    return result


def _is_constant(confidence: CaseValues, run: Evaluation) -> bool:
    cases = np.concatenate([scored.cases for scored in run.scored.values()])
    return len(cases) > 1 and len(np.unique(confidence.of(cases))) == 1


def _fix_threshold(tuning: Risks, options: Selective) -> float:
    """Returns the highest confidence that keeps the stated coverage, or the lowest that holds the stated risk.

    It is infinite where none holds the risk.
    """
    if options.coverage is not None:
        return threshold_that_keeps(tuning.confidence, options.coverage)
    assert options.risk is not None
    negated_levels, level_of_unit = np.unique(-tuning.confidence, return_inverse=True)  # the most confident first
    risk_down_to_level = np.bincount(level_of_unit, tuning.risk).cumsum() / np.bincount(level_of_unit).cumsum()
    holds_risk = risk_down_to_level <= options.risk + 1e-12
    if not holds_risk.any():
        return math.inf
    return float(-negated_levels[holds_risk][-1])


def _statistics(part: Slice, target: str, risks: Risks, threshold: float | None, unit: str) -> list[Statistic]:
    n_patients = len(np.unique(risks.patients))
    too_few = f"there are fewer than {MIN_PATIENTS} patients" if n_patients < MIN_PATIENTS else ""
    support = Support(unit, n_patients, len(part.patients), None, too_few)
    statistics = []
    if threshold is not None:
        statistics.append(_at_threshold(part, target, risks, threshold, support))
        if part.subgroup == EVERYONE:
            statistics.append(_threshold_itself(target, threshold, support))
    return [*statistics, _risk_coverage_curve(part, target, risks, support)]


def _at_threshold(part: Slice, target: str, risks: Risks, threshold: float, support: Support) -> Statistic:
    """Returns the share of units that reach the threshold, and the risk among them."""
    is_kept = risks.confidence >= threshold
    columns = np.column_stack([is_kept, np.where(is_kept, risks.risk, 0), np.ones(len(is_kept))])
    totals = Totals.of_columns(columns, risks.patients, part.n_drawn)

    def compute(weights: Weights) -> Floats:
        n_kept, risk_of_kept, n_units = totals(weights)
        return np.vstack([ratio(n_kept, n_units), ratio(risk_of_kept, n_kept)])

    is_all_or_nothing = np.isin(risks.risk, (0, 1)).all()  # a mask's risk is graded
    coverage_share = Share.of(is_kept, risks.patients)
    risk_share = Share.of(risks.risk[is_kept], risks.patients[is_kept]) if is_all_or_nothing else None
    measures = [
        Measure(target, metrics.SELECTIVE_COVERAGE, support, "the model abstains on every case", share=coverage_share),
        Measure(target, metrics.SELECTIVE_RISK, support, "the model abstains on every case", share=risk_share),
    ]
    return Statistic(measures, compute)


def _threshold_itself(target: str, threshold: float, support: Support) -> Statistic:
    measure = Measure(
        target, metrics.SELECTIVE_THRESHOLD, support, "no confidence threshold reaches the target risk", fixed=True
    )
    value = threshold if math.isfinite(threshold) else math.nan
    return Statistic([measure], lambda weights: np.full((1, weights.shape[1]), value))


def _risk_coverage_curve(part: Slice, target: str, risks: Risks, support: Support) -> Statistic:
    """Returns the risk with every unit kept, the area under the curve and, for a whole split, the curve's points.

    The units are sorted into steps, from the most confident down. The area is the mean, over units, of the risk among
    those in the same step or an earlier one.
    """
    doubt = -risks.confidence
    edges = np.unique(np.quantile(doubt, np.arange(1, _MOST_STEPS + 1) / _MOST_STEPS, method="inverted_cdf"))
    step_of_unit, n_steps = np.searchsorted(edges, doubt), len(edges)
    # The first `n_steps` totals count each step's units, and the rest add up their risks.
    totals = Totals(
        np.c_[step_of_unit, step_of_unit + n_steps],
        risks.patients[:, None],
        np.c_[np.ones(len(risks.risk)), risks.risk],
        n_sums=2 * n_steps,
        n_patients=part.n_drawn,
    )
    points = []
    if part.subgroup == EVERYONE:
        shares_kept = np.bincount(step_of_unit).cumsum() / len(step_of_unit)
        points = [_CURVE_POINT.at(str(share)) for share in shares_kept.tolist()]

    def compute(weights: Weights) -> Floats:
        step_sizes, step_risks = totals(weights).reshape(2, n_steps, -1)
        curve = ratio(step_risks.cumsum(axis=0), step_sizes.cumsum(axis=0))
        area = ratio(add_rows(step_sizes * np.nan_to_num(curve)), add_rows(step_sizes))
        return np.vstack([curve[-1], area, curve[: len(points)]])

    return Statistic([Measure(target, metric, support) for metric in (metrics.RISK, metrics.AURC, *points)], compute)


def _is_curve_point(row: Estimate) -> bool:
    return row.definition.base_name == _CURVE_POINT.name


def _curves(rows: Sequence[Estimate], split: str) -> dict[str, list[list[float | None]]]:
    """Returns each target's points: the share kept, the risk, and the two ends of its interval."""
    curves: dict[str, list[list[float | None]]] = {}
    for row in rows:
        if row.cohort == split and _is_curve_point(row):
            share_kept = float(row.definition.level)
            curves.setdefault(row.target, []).append([share_kept, row.estimate, row.ci_low, row.ci_high])
    return curves


def _warnings(
    estimates: Sequence[Estimate], thresholds: Mapping[str, float], options: Selective, cohort: Cohort
) -> list[Note]:
    warnings = []
    unreachable = [_class_name(target, cohort) for target, threshold in thresholds.items() if math.isinf(threshold)]
    if unreachable:
        template = (
            "For {classes}, no confidence threshold brings the risk down to {risk:g} in the {set_name}, so the model "
            "abstains on every case."
        )
        warnings.append(
            Note(
                "RISK_UNREACHABLE",
                template,
                risk=options.target,
                split=cohort.tune_on,
                set_name=split_name(str(cohort.tune_on)),
                classes=listing(unreachable),
            )
        )
    misses = [_class_and_split(row, cohort) for row in estimates if _misses_target(row, options)]
    if misses:
        aim = "proportion of cases kept" if options.risk is None else "risk among the cases kept"
        template = "When the model abstains, the {aim} clearly misses its target of {target} {where}."
        warnings.append(
            Note("ABSTENTION_MISSES_TARGET", template, aim=aim, target=options.target, where=listing(misses))
        )
    return warnings


def _misses_target(row: Estimate, options: Selective) -> bool:
    """Whether a whole split's interval lies wholly on the wrong side of the target."""
    if row.subgroup != EVERYONE or row.ci_low is None or row.ci_high is None:
        return False
    if row.metric == metrics.SELECTIVE_RISK.name and options.risk is not None:
        return row.ci_low > options.risk
    if row.metric == metrics.SELECTIVE_COVERAGE.name and options.coverage is not None:
        return row.ci_high < options.coverage
    return False


def _class_name(target: str, cohort: Cohort) -> str:
    return "the model as a whole" if target == ALL_CLASSES else cohort.name_of(target)


def _class_and_split(row: Estimate, cohort: Cohort) -> str:
    where = f"in the {split_name(row.cohort)}"
    return where if row.target == ALL_CLASSES else f"for {cohort.name_of(row.target)} {where}"
