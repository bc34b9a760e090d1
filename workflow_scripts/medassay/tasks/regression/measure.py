"""Estimates every metric in every split and subgroup, and gathers what the report draws."""

from dataclasses import replace
from typing import Any

import numpy as np

from medassay.evaluation.averages import Rows
from medassay.evaluation.distances import with_distances
from medassay.evaluation.slices import EVERYONE, Slice, estimate_everywhere
from medassay.evaluation.task import Evaluation, Measured
from medassay.notes import Note
from medassay.stats.agreement import Pairs
from medassay.stats.arrays import Bools, Floats, Weights
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.stats.labels import split_name
from medassay.stats.metric import Metric
from medassay.stats.rank_correlation import Spearman
from medassay.tasks.regression import metrics
from medassay.tasks.regression.doubts import doubts_about
from medassay.tasks.regression.options import RegressionOptions
from medassay.tasks.regression.quantity import reference_and_prediction

TARGET = "all"

_MOST_POINTS = 2000  # in a figure
_N_LARGEST_ERRORS = 10


def measure(run: Evaluation) -> Measured:
    options = RegressionOptions.of(run.settings)
    estimates = estimate_everywhere(run, lambda part: statistics(part, options))
    figures, warnings = {}, []
    if not run.numbers_only:
        for split in run.cohort.evaluate_on:
            reference, predicted = reference_and_prediction(run.scored[split])
            figures[split] = {"pairs": drawn_pairs(reference, predicted), "worst": _largest_errors(run, split)}
            overall = {row.metric: row for row in estimates if (row.cohort, row.subgroup) == (split, EVERYONE)}
            warnings += doubts_about(reference, predicted, overall, f"the {split_name(split)}")
    return Measured(with_distances(run, estimates), figures, warnings, captioned=list(_unit_notes(options)))


def statistics(part: Slice, options: RegressionOptions) -> list[Statistic]:
    """Returns the errors and the measures of agreement and then, if there are tolerances, the share within each."""
    reference, predicted = reference_and_prediction(part.scored)
    pairs = Pairs(
        reference,
        predicted,
        part.patients,
        part.n_drawn,
        units=part.within_folds(part.patients) if options.unit == "patient" else None,
        are_replicates=options.true_value == "constant",
    )
    spearman = Spearman(reference, predicted, part.patients, pairs.case_weights)
    is_close = _within_tolerances(reference, predicted, options.tolerances)
    rows = Rows(part, part.scored.cases, is_close.astype(float), options.unit)
    support = rows.support(np.ones(len(reference), dtype=bool))
    units = options.units or ""

    def describe(metric: Metric, why_undefined: str) -> Measure:
        if metric in metrics.IN_UNITS:
            in_units = Measure(TARGET, replace(metric, unit=units), support, why_undefined, _unit_notes(options))
            return (
                replace(in_units, failure_value=_error_if_unrelated(reference)) if metric == metrics.MAE else in_units
            )
        return Measure(TARGET, metric, support, why_undefined)

    def compute(weights: Weights) -> Floats:
        agreement = pairs(weights)
        return np.vstack([*(formula(agreement) for formula, _ in metrics.FORMULAS.values()), spearman(weights)])

    measures = [describe(metric, why_undefined) for metric, (_, why_undefined) in metrics.FORMULAS.items()]
    of_agreement = Statistic([*measures, describe(metrics.SPEARMAN, metrics.WHY_NO_SPEARMAN)], compute)
    if not options.tolerances:
        return [of_agreement]
    shares = [Measure(TARGET, metrics.within(tolerance, units), support).as_share() for tolerance in options.tolerances]
    return [of_agreement, rows.statistic(shares, medians=False)]


def _error_if_unrelated(reference: Floats) -> float:
    """Returns the MAE of a model that gives each case the value of a random other one: Gini's mean difference."""
    n = len(reference)
    return float(2 * (np.sort(reference) * (2 * np.arange(n) - n + 1)).sum() / max(1, n * (n - 1)))


def _within_tolerances(reference: Floats, predicted: Floats, tolerances: list[float]) -> Bools:
    """Returns a row a case and a column a tolerance. 8.3 is within 1 of 7.3, though their floats differ by more."""
    rounding_error = 1e-12 * np.maximum(np.abs(reference), np.abs(predicted))
    is_within: Bools = (np.abs(predicted - reference) - rounding_error)[:, np.newaxis] <= np.array(tolerances)
    return is_within


def _unit_notes(options: RegressionOptions) -> tuple[Note, ...]:
    return (Note("VALUE_UNIT", "In {unit}.", unit=options.units),) if options.units else ()


def drawn_pairs(reference: Floats, predicted: Floats, most: int = _MOST_POINTS) -> dict[str, Any]:
    """Returns as many pairs as a figure can hold, and a summary of all the reference values."""
    # The sample runs evenly through the order of the differences, so that the largest of either sign is in it.
    order = np.argsort(predicted - reference, kind="stable")
    sample = order[np.linspace(0, len(order) - 1, min(most, len(order))).round().astype(int)]
    return {
        "n": len(order),
        "points": np.column_stack([reference[sample], predicted[sample]]).tolist(),
        "quartiles": np.percentile(reference, [0, 25, 50, 75, 100]).tolist(),
    }


def _largest_errors(run: Evaluation, split: str) -> list[dict[str, Any]]:
    scored = run.scored[split]
    reference, predicted = reference_and_prediction(scored)
    errors = np.abs(predicted - reference)
    return [
        {
            "case": run.cohort.case_ids[scored.cases[row]],
            "reference": float(reference[row]),
            "predicted": float(predicted[row]),
        }
        for row in np.argsort(-errors, kind="stable")[:_N_LARGEST_ERRORS]
        if errors[row]
    ]
