"""Whether the assessments that a generative model names as `downstream` did test its images."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from medassay.gates.verdicts import GateResult
from medassay.io.write import read_json
from medassay.steps.records import load_cohort
from medassay.workflow import layout
from medassay.workflow.layout import Place


@dataclass
class Evidence:
    tasks: list[str] = field(default_factory=list)  # as a manifest names them
    gaps: list[str] = field(default_factory=list)  # why an assessment does not count
    doubts: list[str] = field(default_factory=list)  # about one that does


def downstream_evidence(place: Place, ticket: Mapping[str, Any]) -> Evidence:
    evidence = Evidence()
    for name, models in ticket["downstream"].items():
        other, siblings = place.of_assessment(name), read_json(place(layout.REPORT_TICKET))["models"]
        # Models are paired by name. Where no name pairs, nothing says which of them saw which images.
        paired = not set(models).isdisjoint(siblings)
        own = [other.of_model(model) for model in models if model == place.model or not paired]
        gates = [other(layout.SPLIT_GATE), other(layout.DESIGN_GATE), *(model(layout.METRICS_GATE) for model in own)]
        if not own:
            evidence.gaps.append(f"{name!r} has no model named {place.model!r}.")
        elif any(GateResult.from_json(read_json(gate)).fails for gate in gates):
            evidence.gaps.append(f"{name!r} did not pass its own gates, or could not read its inputs.")
        else:
            family = read_json(own[0](layout.MANIFEST))["task"]
            evidence.tasks = sorted({*evidence.tasks, "segmentation" if family == "interactive" else family})
            if not paired:
                evidence.doubts.append(f"No model of {name!r} has this name, so it may have tested other images.")
            if _share_nobody(place, other):
                evidence.doubts.append(f"{name!r} shares no case or patient id with these images.")
    return evidence


def _share_nobody(place: Place, other: Place) -> bool:
    first, second = ({*cohort.case_keys, *cohort.patients} for cohort in map(load_cohort, (place, other)))
    return first.isdisjoint(second)
