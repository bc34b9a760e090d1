"""Measures two models over the same cases and structures.

A model's own mean counts a structure that the reference lacks only where that model predicts it, so two such means
rest on different cases. The comparison therefore measures overlap and distances only where the reference has the
structure, and compares the rate of predicting an absent structure on its own. The means over a case's lesions are
treated likewise.
"""

from dataclasses import replace

import numpy as np

from medassay.evaluation.distances import with_distances
from medassay.evaluation.pairing import Side
from medassay.evaluation.slices import Slice, estimate_everywhere
from medassay.evaluation.task import Evaluation
from medassay.stats.bootstrap import Statistic
from medassay.tasks.segmentation.columns import COLUMNS, EmptyMasks
from medassay.tasks.segmentation.lesions.metrics import COUNTS, LesionCounts
from medassay.tasks.segmentation.lesions.options import lesion_rule
from medassay.tasks.segmentation.lesions.statistics import lesion_statistics
from medassay.tasks.segmentation.lesions.tables import LesionTable, with_structures_at
from medassay.tasks.segmentation.measure import false_structure_statistic, mask_statistics
from medassay.tasks.segmentation.metrics import EMPTY_COUNTS
from medassay.tasks.segmentation.structures import Structures


def on_the_same_cases(baseline: Side, candidate: Side) -> tuple[Side, Side]:
    """Returns both models' results, measured again where their own means may rest on different cases."""
    if not any(_has_false_structure(side.run) or _has_case_without_lesions(side.run) for side in (baseline, candidate)):
        return baseline, candidate
    structures = baseline.run.about["structures"] | candidate.run.about["structures"]
    if any(list(side.run.about["structures"]) != list(structures) for side in (baseline, candidate)):
        # They differ only where the config names none, and such structures go in the order of their labels.
        structures = dict(sorted(structures.items(), key=lambda item: item[1]))
    return _measured_again(baseline, structures), _measured_again(candidate, structures)


def _has_false_structure(run: Evaluation) -> bool:
    return any(EmptyMasks.of(scored.values).only_reference.any() for scored in run.scored.values())


def _has_case_without_lesions(run: Evaluation) -> bool:
    if not lesion_rule(run.settings):
        return False
    return not all(LesionCounts.of(LesionTable.of(scored)).in_reference.all() for scored in run.scored.values())


def _measured_again(side: Side, structures: Structures) -> Side:
    run = _with_structures(side.run, structures)
    rule = lesion_rule(run.settings)

    def statistics(part: Slice) -> list[Statistic]:
        is_false = EmptyMasks.of(part.scored.values).only_reference
        values = np.where(is_false[..., np.newaxis], np.nan, part.scored.values)
        without_false_structures = replace(part, scored=replace(part.scored, values=values))
        of_lesions = lesion_statistics(run, part, rule, paired=True) if rule else []
        return [*mask_statistics(run, without_false_structures), false_structure_statistic(run, part), *of_lesions]

    recording_run = replace(run, replicates={})
    plain_counts = (*EMPTY_COUNTS, *COUNTS)
    rows = [row for row in estimate_everywhere(recording_run, statistics) if row.definition not in plain_counts]
    again = Side.of(run, with_distances(recording_run, rows), recording_run.replicates or {})
    return Side(run, {**side.estimates, **again.estimates}, {**side.replicates, **again.replicates})


def _with_structures(run: Evaluation, structures: Structures) -> Evaluation:
    """Widens a model's values to these structures. One that is new to it is in neither of its masks."""
    positions = [list(structures).index(name) for name in run.about["structures"]]
    widened = {}
    for split, scored in run.scored.items():
        values = np.full((len(scored.cases), len(structures), len(COLUMNS)), np.nan)
        values[:, positions] = scored.values
        widened[split] = replace(scored, values=values, items=with_structures_at(scored.items, positions))
    return replace(run, scored=widened, about={**run.about, "structures": structures})
