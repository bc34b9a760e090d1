"""The readers and patients that a further study would need, with this one as its pilot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from medassay.analyses.readers.design import Design
from medassay.analyses.readers.performance import FEWEST_FOR_A_VERDICT, Contrast
from medassay.analyses.readers.study import Panel, ReaderStudy
from medassay.stats.multireader import Components, changes, difference
from medassay.stats.multireader_power import Pilot

PANEL_SIZES = (3, 5, 8, 10, 15, 20)


def sizing_of(contrasts: Sequence[Contrast], panel: Panel, design: Design, study: ReaderStudy) -> list[dict[str, Any]]:
    """Returns, as plain JSON, a plan for each primary comparison. There is none unless the config asks.

    A plan has the `patients` for each of `PANEL_SIZES`, with None where no number that was tried will do. If the study
    cannot serve as a pilot, it has the `reason` instead.
    """
    goal, level, plans = study.options.sizing, study.bootstrap.level, []
    if goal is None:
        return []
    for contrast in contrasts:
        if not contrast.is_primary:
            continue
        merit = contrast.merit
        plan: dict[str, Any] = {"candidate": contrast.candidate, "target": merit.target, "metric": merit.metric.name}
        if reason := _why_no_pilot(contrast, design, level):
            plans.append({**plan, "reason": reason})
            continue
        cases = design.cases[0] & merit.predicted.get(contrast.candidate, True)
        pilot = Pilot(Components.of(changes(contrast.before, contrast.after)), len(np.unique(panel.patients[cases])))
        patients = [pilot.patients_needed(goal.difference, size, goal.power, level) for size in PANEL_SIZES]
        plans.append({**plan, "patients": patients, "readers_vary": pilot.reader_variance > 0})
    return plans


def _why_no_pilot(contrast: Contrast, design: Design, level: float) -> str:
    if design.kind != "crossed":
        return "not every reader read every case"
    if contrast.n_fewest < FEWEST_FOR_A_VERDICT:
        return f"the metric rests on fewer than {FEWEST_FOR_A_VERDICT} patients"
    return difference(contrast.before, contrast.after, level).reason
