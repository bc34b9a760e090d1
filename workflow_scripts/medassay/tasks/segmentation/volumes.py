"""The agreement of each structure's predicted volumes with its reference volumes, as regression measures it.

A structure counts in the cases in which either mask has it, as for its Dice. A missed one has the volume 0.
"""

from typing import Any

import numpy as np

from medassay.evaluation.averages import Rows
from medassay.evaluation.slices import Slice
from medassay.evaluation.task import Evaluation
from medassay.notes import Note
from medassay.stats.agreement import Pairs
from medassay.stats.arrays import Floats, Weights
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.stats.metric import SIZE_UNIT
from medassay.tasks.regression.measure import drawn_pairs
from medassay.tasks.regression.metrics import FORMULAS
from medassay.tasks.segmentation.columns import PREDICTED_VOLUME_COLUMN, REFERENCE_VOLUME_COLUMN
from medassay.tasks.segmentation.metrics import VOLUME_AGREEMENT

_MOST_POINTS = 500  # of one structure in a figure


def volume_statistics(run: Evaluation, part: Slice) -> list[Statistic]:
    """Returns a statistic for each structure that some mask has. There is no mean over structures of unlike sizes."""
    statistics = []
    for position, name in enumerate(run.about["structures"]):
        values = part.scored.values[:, position]
        if not np.isnan(values[:, REFERENCE_VOLUME_COLUMN]).all():
            statistics.append(_of_structure(run, part, name, values))
    return statistics


def _of_structure(run: Evaluation, part: Slice, name: str, values: Floats) -> Statistic:
    reference, predicted = values[:, REFERENCE_VOLUME_COLUMN], values[:, PREDICTED_VOLUME_COLUMN]
    counted, unit = ~np.isnan(reference), run.settings.unit
    units = part.within_folds(part.patients)[counted] if unit == "patient" else None
    pairs = Pairs(reference[counted], predicted[counted], part.patients[counted], part.n_drawn, units=units)
    support = Rows(part, part.scored.cases, values, unit).support(counted, int((reference > 0).sum()))
    unit_note = Note("SIZE_UNIT", "In {unit}.", unit=run.about["size_unit"])

    measures, formulas = [], []
    for metric, of_regression in VOLUME_AGREEMENT.items():
        formula, why_undefined = FORMULAS[of_regression]
        formulas.append(formula)
        measures.append(Measure(name, metric, support, why_undefined, (unit_note,) if metric.unit == SIZE_UNIT else ()))

    def compute(weights: Weights) -> Floats:
        agreement = pairs(weights)
        return np.vstack([formula(agreement) for formula in formulas])

    return Statistic(measures, compute)


def drawn_volumes(run: Evaluation, split: str) -> dict[str, Any]:
    """Returns each structure's pairs of volumes, for the figures."""
    drawn = {}
    for position, name in enumerate(run.about["structures"]):
        volumes = run.scored[split].values[:, position, [REFERENCE_VOLUME_COLUMN, PREDICTED_VOLUME_COLUMN]]
        volumes = volumes[~np.isnan(volumes[:, 0])]
        if len(volumes):
            drawn[name] = drawn_pairs(volumes[:, 0], volumes[:, 1], _MOST_POINTS)
    return drawn
