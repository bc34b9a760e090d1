"""The measures of agreement among readers, as statistics of patient weights."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from medassay.notes import Note
from medassay.phrases import count
from medassay.stats.arrays import Bools, Floats, Ints, Weights
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import MIN_PATIENTS, Estimate, Measure, Support, Value, to_estimate
from medassay.stats.kappa import Icc, Kappa, Weighting, disagreements
from medassay.stats.metric import Metric
from medassay.stats.summaries import Means

FLEISS_KAPPA = Metric(
    name="fleiss_kappa",
    label="Fleiss's kappa",
    better="higher",
    lowest=-1,
    highest=1,
    interval_scale="difference",
    min_patients=30,
    citation="Fleiss 1971",
)
COHEN_KAPPA = replace(FLEISS_KAPPA, name="cohen_kappa", label="Cohen's kappa", citation="")
ICC = replace(FLEISS_KAPPA, name="icc", label="ICC", min_patients=50, citation="Shrout and Fleiss 1979")
DICE = Metric(name="dice", label="Dice", better="higher", lowest=0, highest=1, min_patients=20)
ABSOLUTE_DIFFERENCE = Metric(
    name="mean_absolute_difference", label="Mean absolute difference", better="lower", lowest=0, min_patients=20
)

_ONE_WAY = Note("ONE_WAY_ICC", "This is the one-way form, ICC(1,1), because not every reader rated every case.")
_NO_SHARED_CASE = "no case was read by two of these readers"
_NEARLY_ALL_ALIKE = "too few patients got a rating other than the commonest one"
_NO_VARIATION = "every resample of the patients gave the same value"


def kappas(
    target: str,
    categories: Floats,
    n_categories: int,
    patients: Ints,
    n_patients: int,
    *,
    is_ordered: bool,
    cohen: bool,
) -> Iterator[Statistic]:
    """Yields the plain kappa and, for an ordered scale of more than two steps, the two weighted ones.

    Args:
        categories: Positions on the scale, with a row for each case and a column for each reader. NaN is no rating.
        cohen: Whether it is Cohen's kappa, of two readers. Otherwise it is Fleiss's.
    """
    metric, build = (COHEN_KAPPA, Kappa.cohen) if cohen else (FLEISS_KAPPA, Kappa.fleiss)
    support, if_undefined = _support_of_ratings(categories, patients)
    if not support.no_interval and (support.n_fewest or 0) < MIN_PATIENTS:
        support = replace(support, no_interval=_NEARLY_ALL_ALIKE)
    weightings: tuple[Weighting, ...] = (
        ("none", "linear", "quadratic") if is_ordered and n_categories > 2 else ("none",)
    )
    for weighting in weightings:
        weighted = metric if weighting == "none" else metric.at(weighting, f"with {weighting} weights")
        kappa = build(categories, disagreements(n_categories, weighting), patients, n_patients)
        yield _statistic(Measure(target, weighted, support, if_undefined), kappa)


def icc(target: str, ratings: Floats, patients: Ints, n_patients: int) -> Statistic:
    """`ratings` has a row for each case and a column for each reader. NaN is no rating."""
    compute = Icc(ratings, patients, n_patients)
    support, if_undefined = _support_of_ratings(ratings, patients)
    notes = (_ONE_WAY,) if compute.form == "ICC(1,1)" else ()
    return _statistic(Measure(target, ICC, support, if_undefined, notes), compute)


def mean_over_cases(target: str, metric: Metric, values: Floats, patients: Ints, n_patients: int) -> Statistic:
    """Returns the mean of a value for each case. NaN leaves a case out."""
    measure = Measure(target, metric, _support(~np.isnan(values), patients), "there is no case to compare")
    return Statistic([measure], Means(values[:, None], patients, n_patients))


def as_estimate(measure: Measure, value: Value) -> Estimate:
    """Cuts an interval off at the metric's range, and withholds one of no width, which would claim certainty."""
    if value.interval:
        metric, (low, high) = measure.definition, value.interval
        if high - low <= 1e-12 * max(1, abs(high)) and not measure.support.no_interval:
            measure = replace(measure, support=replace(measure.support, no_interval=_NO_VARIATION))
        if metric.lowest is not None and metric.highest is not None:
            value = replace(value, interval=(max(low, metric.lowest), min(high, metric.highest)))
    return to_estimate("", "", measure, value)


def _statistic(measure: Measure, compute: Callable[[Weights], Floats]) -> Statistic:
    return Statistic([measure], lambda weights: compute(weights)[None])


def _support(is_counted: Bools, patients: Ints) -> Support:
    n_patients = len(np.unique(patients[is_counted]))
    too_few = f"this is based on {count(n_patients, 'patient')}, and at least {MIN_PATIENTS} are needed"
    return Support("case", n_patients, int(is_counted.sum()), None, too_few if n_patients < MIN_PATIENTS else "")


def _support_of_ratings(ratings: Floats, patients: Ints) -> tuple[Support, str]:
    """Also returns why the agreement would be undefined.

    Where nearly all ratings are the same, agreement beyond chance rests on the few patients who got another.
    """
    is_rated = ~np.isnan(ratings)
    is_shared = is_rated.sum(axis=1) >= 2
    support = _support(is_shared, patients)
    if not is_shared.any():
        return support, _NO_SHARED_CASE
    distinct, counts = np.unique(ratings[is_shared][is_rated[is_shared]], return_counts=True)
    is_unusual = is_rated & (ratings != distinct[counts.argmax()])
    # Each patient counts by the share of the readers who gave them another rating, in the case where it is highest.
    by_patient = np.zeros(patients.max() + 1)
    np.maximum.at(by_patient, patients[is_shared], is_unusual[is_shared].sum(axis=1) / is_rated[is_shared].sum(axis=1))
    n_fewest = max(1, round(by_patient.sum()))
    if_undefined = "every rating is the same" if len(distinct) == 1 else "too few cases were read by these readers"
    return replace(support, n_fewest=n_fewest), if_undefined
