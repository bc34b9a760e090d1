"""The figure that sums a classifier up, and the one on which a release rests unless the config names another."""

from collections.abc import Sequence

from medassay.stats.estimates import Estimate
from medassay.tasks.classification.calling import CLASS_GIVEN
from medassay.tasks.classification.classes import Reference
from medassay.tasks.classification.metrics import AUROC, BALANCED_ACCURACY, QUADRATIC_WEIGHTED_KAPPA

KAPPA = ("all", QUADRATIC_WEIGHTED_KAPPA.name)
MACRO_AUROC = ("macro", AUROC.name)


def headline(reference: Reference, estimates: Sequence[Estimate]) -> tuple[str, str]:
    """Grades lead with kappa, and other classes with the AUROC or, where no model has one, the balanced accuracy."""
    if reference.ordered:
        return KAPPA
    target = reference.targets[0] if reference.binary else "macro"
    if are_of_calls(estimates) and not _has_value((target, AUROC.name), estimates):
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
    """Whether any is of a model that gives only the predicted class."""
    return any(row.has_note(CLASS_GIVEN.code) for row in estimates)


def _has_value(figure: tuple[str, str], estimates: Sequence[Estimate]) -> bool:
    return any((row.target, row.metric) == figure and row.estimate is not None for row in estimates)
