"""The figure that sums a classifier up, and the one on which a release rests unless the config names another."""

from collections.abc import Sequence

from medassay.stats.estimates import Estimate
from medassay.stats.labels import is_a_class
from medassay.stats.metric import Metric
from medassay.tasks.classification.classes import Reference
from medassay.tasks.classification.metrics import (
    AUROC,
    BALANCED_ACCURACY,
    QUADRATIC_WEIGHTED_KAPPA,
    SENSITIVITY,
    SPECIFICITY,
)

KAPPA = ("all", QUADRATIC_WEIGHTED_KAPPA.name)
MACRO_AUROC = ("macro", AUROC.name)


def headline(reference: Reference, estimates: Sequence[Estimate]) -> tuple[str, str]:
    """Grades lead with kappa, and other classes with the AUROC or, where no model has one, the balanced accuracy."""
    if reference.ordered:
        return KAPPA
    target = reference.targets[0] if reference.binary else "macro"
    if are_of_calls(estimates):
        is_over_all_classes = any((row.target, row.metric) == ("all", BALANCED_ACCURACY.name) for row in estimates)
        return "all" if is_over_all_classes else target, BALANCED_ACCURACY.name
    return target, AUROC.name


def default_criterion(reference: Reference, estimates: Sequence[Estimate]) -> tuple[str, str]:
    """This is the headline, except that grades are compared by the macro AUROC where any model scores each grade.

    A margin that was chosen for an AUROC means something else for kappa, so a config has to ask for that by name.
    """
    if reference.ordered and any(row.target == "micro" for row in estimates):
        return MACRO_AUROC
    return headline(reference, estimates)


def shown_by_unit(headline: tuple[str, str], estimates: Sequence[Estimate]) -> list[tuple[str, str]]:
    """Returns the figures that are repeated for each unit of analysis. Kappa has the macro AUROC beside it."""
    if headline == KAPPA and any(row.target == "micro" for row in estimates):
        return [KAPPA, MACRO_AUROC]
    return [headline]


def are_of_calls(estimates: Sequence[Estimate]) -> bool:
    """Whether no model has an AUROC although some class has positives and negatives, as when all give only calls."""
    defined = [row for row in estimates if row.estimate is not None]
    if any(row.metric == AUROC.name for row in defined):
        return False

    def classes_with(metric: Metric) -> set[tuple[str, str, str]]:
        rows = (row for row in defined if row.metric == metric.name and is_a_class(row.target))
        return {(row.cohort, row.subgroup, row.target) for row in rows}

    return bool(classes_with(SENSITIVITY) & classes_with(SPECIFICITY))
