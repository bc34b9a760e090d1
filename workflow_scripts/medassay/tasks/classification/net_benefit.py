"""Net benefit (Vickers and Elkin 2006): at the config's `decision_thresholds`, and as a decision curve.

    net benefit at the risk t = sensitivity * prevalence - (1 - specificity) * (1 - prevalence) * t / (1 - t)

A probability is called positive at or above each risk. Any other output keeps its own calls at every risk. The
prevalence is the deployment prevalence where the config states one. Grades are measured as "this grade or higher".
"""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from medassay.notes import Note
from medassay.stats.arrays import Bools, Floats, Ints, Weights, ratio
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.stats.metric import Metric
from medassay.stats.totals import Totals
from medassay.tasks.classification.calling import calls_in
from medassay.tasks.classification.cumulative import grade_or_higher, prevalences_or_higher
from medassay.tasks.classification.metrics import NET_BENEFIT
from medassay.tasks.classification.sample import Sample
from medassay.tasks.classification.thresholds import Threshold, has_calls

_CURVE_RISKS = np.arange(1, 100) / 100
OWN_CALLS = Note(
    "NET_BENEFIT_OF_OWN_CALLS",
    "The outputs of this model are not probabilities, so its own classification is used at every risk.",
)


class DecisionCurve(TypedDict):
    """One class's net benefit at each threshold probability, as plain JSON."""

    risks: list[float]
    benefit: list[float]
    prevalence: float


def net_benefit_at(risk: float) -> Metric:
    return NET_BENEFIT.at(f"{risk:.10g}", f"at {100 * risk:.10g}% risk")


def net_benefit_statistic(
    sample: Sample, thresholds: list[Threshold] | None, prevalences: Sequence[float | None], risks: Sequence[float]
) -> Statistic:
    """Returns each class's net benefit at each risk. The other arguments are those of `metrics.class_statistic`."""
    if sample.task == "ordinal":
        return net_benefit_statistic(grade_or_higher(sample), None, prevalences_or_higher(prevalences), risks)
    n_targets, n_risks = len(sample.targets), len(risks)
    # A unit is treated at the lowest so many risks. It is counted once, by that number, its label and its class.
    cells = _n_risks_reached(sample, thresholds, np.array(risks)).astype(np.int32)
    cells += (np.arange(n_targets, dtype=np.int32) * 2 + sample.labels) * (n_risks + 1)
    counted = True if sample.known is None else sample.known
    n_sums = n_targets * 2 * (n_risks + 1)
    totals = Totals(cells, sample.patients[:, None], counted, n_sums=n_sums, n_patients=sample.n_drawn)
    stated = np.array([np.nan if prevalence is None else prevalence for prevalence in prevalences])[:, None, None]
    odds = (np.array(risks) / (1 - np.array(risks)))[:, None]
    is_defined = np.array([sample.has_probabilities or has_calls(thresholds, target) for target in range(n_targets)])

    def compute(weights: Weights) -> Floats:
        counts = totals(weights).reshape(n_targets, 2, n_risks + 1, -1)
        negatives, positives = np.cumsum(counts[:, :, ::-1], axis=2)[:, :, ::-1].swapaxes(0, 1)
        n_negative, fp, n_positive, tp = negatives[:, :1], negatives[:, 1:], positives[:, :1], positives[:, 1:]
        as_observed = ratio(tp - fp * odds, n_positive + n_negative)
        as_stated = ratio(tp, n_positive) * stated - ratio(fp, n_negative) * (1 - stated) * odds
        benefit = np.where(np.isnan(stated), as_observed, as_stated)
        benefit[~is_defined] = np.nan
        return benefit.reshape(n_targets * n_risks, -1)

    measures = []
    for target, name in enumerate(sample.targets):
        reason = sample.lacks(target) if is_defined[target] or not thresholds else thresholds[target].why_undefined
        notes = [] if sample.has_probabilities else [OWN_CALLS]
        if (prevalence := prevalences[target]) is not None:
            template = (
                "This value is computed at an assumed prevalence of {prevalence:g}, in place of that of the evaluated "
                "set."
            )
            notes.append(Note("AT_DEPLOYMENT_PREVALENCE", template, prevalence=float(prevalence)))
        measures += [
            Measure(name, net_benefit_at(risk), sample.supports[target], reason, tuple(notes)) for risk in risks
        ]
    return Statistic(measures, compute)


def decision_curves(
    sample: Sample, thresholds: list[Threshold] | None, prevalences: Sequence[float | None]
) -> dict[str, DecisionCurve]:
    """Returns the net benefit at every whole percentage, for each class that has positives and negatives."""
    if sample.task == "ordinal":
        return decision_curves(grade_or_higher(sample), None, prevalences_or_higher(prevalences))
    n_risks_reached, curves = _n_risks_reached(sample, thresholds, _CURVE_RISKS), {}
    for target, name in enumerate(sample.targets):
        if sample.lacks(target) or not (sample.has_probabilities or has_calls(thresholds, target)):
            continue
        rows = sample.rows_of(target)
        labels, reached = sample.labels[rows, target], n_risks_reached[rows, target]
        sensitivity, false_positive_rate = _share_treated(reached, labels), _share_treated(reached, ~labels)
        prevalence = prevalences[target] or float(labels.mean())
        benefit = sensitivity * prevalence - false_positive_rate * (1 - prevalence) * _CURVE_RISKS / (1 - _CURVE_RISKS)
        curves[name] = DecisionCurve(risks=_CURVE_RISKS.tolist(), benefit=benefit.tolist(), prevalence=prevalence)
    return curves


def _n_risks_reached(sample: Sample, thresholds: list[Threshold] | None, risks: Floats) -> Ints:
    """Returns at how many of the rising `risks` each unit is treated for each class, shape (n_units, n_targets)."""
    if sample.has_probabilities:
        return np.searchsorted(risks, sample.probabilities, side="right")
    return calls_in(sample, thresholds).astype(np.intp) * len(risks)


def _share_treated(n_risks_reached: Ints, among: Bools) -> Floats:
    n_untreated = np.bincount(n_risks_reached[among], minlength=len(_CURVE_RISKS) + 1).cumsum()[:-1]
    return 1 - ratio(n_untreated, among.sum())
