"""Rule `gate_metrics`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from medassay.errors import InputError
from medassay.gates.metrics import gate_declaration, hold_against_evidence
from medassay.gates.metrics_manifest import read_manifest
from medassay.gates.verdicts import Claim, GateResult
from medassay.io.write import read_json, write_json
from medassay.phrases import sentences
from medassay.steps.downstream import downstream_evidence
from medassay.steps.evaluation import STAGE_RECORDS
from medassay.steps.records import Record, require_unchanged
from medassay.workflow import layout
from medassay.workflow.layout import Place

_BASIS = "Checked that the computed metrics are the right kinds for the task, not that they are high."
_DOWNSTREAM_REMEDY = (
    "Assess a segmentation, detection or classification on the generated images, name that assessment in "
    "`downstream`, and see that it passes."
)


def run(place: Place) -> None:
    ticket, record = (
        read_json(place(layout.MODEL_TICKET)),
        Record(Record.load(place(layout.CALIBRATION_RECORD)).skipped),
    )
    if not record.skipped:
        try:
            result = _with_findings(_gate(place(layout.MANIFEST), ticket["model"]["metrics_manifest"]), place, ticket)
        except InputError as error:
            record = Record.refused(error, "The supplied manifest")
    if record.skipped:
        result = GateResult.not_run("metrics", record.skipped)
        leaks = Record.load(place(layout.SCORES_RECORD)).content.get("claims", ())
        result = replace(result, claims=[*result.claims, *(Claim(**own) for own in leaks)])
    require_unchanged(place, ticket)
    write_json(place(layout.METRICS_GATE), result.with_waivers(ticket["settings"]["waivers"]).to_json())
    record.save(place(layout.GATE_RECORD))


def _gate(written: Path, supplied: str | None) -> GateResult:
    computed = read_manifest(written)
    result = gate_declaration(computed, written.name, basis=_BASIS)
    if supplied is None:
        return result
    declared, name = read_manifest(supplied), Path(supplied).name
    own = gate_declaration(declared, name, basis="").claims
    return result.beside(name, own, hold_against_evidence(declared, computed, name))


def _with_findings(result: GateResult, place: Place, ticket: dict[str, Any]) -> GateResult:
    """Adds what the stages found, and why a downstream assessment that the config names did not count."""
    gaps = downstream_evidence(place, ticket).gaps
    claims = [
        replace(claim, finding=sentences(claim.finding, *gaps), remedy=_DOWNSTREAM_REMEDY)
        if claim.verdict == "GENERATIVE_NO_DOWNSTREAM"
        else claim
        for claim in result.claims
    ]
    stages = (Record.load(place(pattern)) for pattern in STAGE_RECORDS)
    return replace(result, claims=[*claims, *(Claim(**own) for stage in stages for own in stage.content["claims"])])
