"""What a mean over the structures rests on."""

from collections.abc import Sequence
from dataclasses import replace

from medassay.notes import Note
from medassay.phrases import listing
from medassay.stats.estimates import MIN_PATIENTS, Measure, Support
from medassay.tasks.segmentation.structures import MACRO, structure_name


def macro_of(by_structure: Sequence[Measure], support: Support, notes: tuple[Note, ...] = ()) -> Measure:
    """Describes the mean of one metric over the structures. It has no interval if one of them has too few patients.

    Args:
        support: That of all the structures together.
    """
    if len(by_structure) == 1:
        return replace(by_structure[0], target=MACRO)
    with_value = [measure for measure in by_structure if measure.support.n_cases]
    support = support.for_mean_of([measure.support for measure in with_value])
    rare = [structure_name(measure.target) for measure in with_value if measure.support.no_interval]
    if rare and not support.no_interval:
        reason = f"fewer than {MIN_PATIENTS} patients have a value for {listing(rare)}"
        support = replace(support, no_interval=reason)
    if 0 < len(with_value) < len(by_structure):
        template = "Averaged over the {n_with_value:,} of {n_structures:,} structures that have a value."
        over_some = Note("OVER_SOME_STRUCTURES", template, n_with_value=len(with_value), n_structures=len(by_structure))
        notes = (*notes, over_some)
    first = by_structure[0]
    return Measure(MACRO, first.definition, support, first.if_undefined, notes)
