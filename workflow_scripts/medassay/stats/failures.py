"""The allowance for outright failures that a test set is too small to show. A bootstrap can only repeat what it saw."""

from medassay.stats.estimates import Measure

Interval = tuple[float, float]


def allow_for_unseen_failures(interval: Interval, point: float, measure: Measure, level: float) -> Interval:
    """Extends the limit on the worse side to what the metric would be if the model failed outright now and then.

    n patients without such a failure do not rule out a rate of 1 - (1 - level)^(1 / n), which is about 3 / n.
    """
    failure, direction = measure.value_of_a_failure, measure.definition.direction
    if failure is None or direction * (point - failure) <= 0:
        return interval
    rate = 1 - (1 - level) ** (1 / patients_who_could_fail(measure))
    limit = point + rate * (failure - point)
    return min(interval[0], limit), max(interval[1], limit)


def patients_who_could_fail(measure: Measure) -> float:
    """Returns the harmonic mean of their number and their effective number.

    The first would do if failures struck single cases, and the second if they struck all the cases of a patient.
    They are the patients of the smaller group, such as the positives, unless the metric rests on everyone. A mean over
    classes feels a patient of its rarest class the most.
    """
    support, clusters = measure.support, measure.support.clusters
    number, n_classes = support.n_patients, clusters.n_classes if clusters else 1
    rests_on_everyone = measure.definition.rests_on == "everyone"
    if not rests_on_everyone:
        number = min(number, n_classes * (support.n_fewest or number))
    if clusters is None:
        return max(1, number)
    effective = clusters.n_effective if rests_on_everyone else n_classes * clusters.n_effective_fewest
    effective = max(1, min(number, effective, clusters.n_effective))
    return max(1, 2 * number * effective / (number + effective))
