"""Rule `gate_metrics`."""

from dataclasses import replace
from pathlib import Path

from medassay.errors import InputError
from medassay.gates.metrics import gate_declaration, hold_against_evidence
from medassay.gates.metrics_manifest import read_manifest
from medassay.gates.verdicts import GateResult
from medassay.io.write import read_json, write_json
from medassay.steps.records import Record, require_unchanged
from medassay.workflow import layout
from medassay.workflow.layout import Place

_BASIS = "Checked that the computed metrics are the right kinds for the task, not that they are high."


def run(place: Place) -> None:
    ticket, record = (
        read_json(place(layout.MODEL_TICKET)),
        Record(Record.load(place(layout.CALIBRATION_RECORD)).skipped),
    )
    if not record.skipped:
        try:
            result = _gate(place(layout.MANIFEST), ticket["model"]["metrics_manifest"])
        except InputError as error:
            record = Record.refused(error, "The supplied manifest")
    if record.skipped:
        result = GateResult.not_run("metrics", record.skipped)
    require_unchanged(place, ticket)
    write_json(place(layout.METRICS_GATE), result.with_waivers(ticket["settings"]["waivers"]).to_json())
    record.save(place(layout.GATE_RECORD))


def _gate(written: Path, supplied: str | None) -> GateResult:
    computed = read_manifest(written)
    result = gate_declaration(computed, written.name, basis=_BASIS)
    if supplied is None:
        return result
    declared, name = read_manifest(supplied), Path(supplied).name
    found = {claim.verdict for claim in result.claims if claim.fails}
    own = [claim for claim in gate_declaration(declared, name, basis="").claims if claim.verdict not in found]
    claims = [*result.claims, *own, *hold_against_evidence(declared, computed, name)]
    return replace(result, claims=claims, basis=f"{_BASIS} Held {name} against them.")
