"""Rule `assess_saliency`: the maps' numbers, the explainability report that they bear out, and its gate."""

from pathlib import Path

from medassay.errors import InputError
from medassay.gates.explainability import Explanation, gate_explanation, hold_against_evidence, read_explanation
from medassay.gates.verdicts import GateResult
from medassay.io.write import read_json, write_csv, write_json
from medassay.phrases import count
from medassay.steps.evaluation import load_evaluation, load_request, save_replicates
from medassay.steps.records import Record, require_unchanged
from medassay.tasks.base import Evaluation
from medassay.tasks.saliency.gallery import gallery
from medassay.tasks.saliency.measure import declare, map_rows, measure, pooled_values
from medassay.tasks.saliency.study import COLUMNS, Study
from medassay.workflow import layout
from medassay.workflow.layout import Place

_BASIS = "Checked the saved maps: that they were tested and measured, not that they are good."
_HEADER = ("case_id", "patient_id", "cohort", "target", *COLUMNS)


def run(place: Place) -> None:
    ticket, record = read_json(place(layout.SALIENCY_TICKET)), Record(Record.load(place(layout.AUDIT_RECORD)).skipped)
    has_maps, values = False, dict[str, float]()
    try:
        if not record.skipped:
            evaluation = load_evaluation(place, {})
            record, result, computed = Record(), GateResult("explainability", [], "No maps are given."), Explanation()
            if has_maps := bool(evaluation.model.saliency):
                record, result, values = _assess(place, evaluation)
                computed = read_explanation(place(layout.EXPLAINABILITY))
            if supplied := evaluation.model.explainability_report:
                declared, name = read_explanation(supplied), Path(supplied).name
                own = gate_explanation(declared, name, basis="").claims
                result = result.beside(name, own, hold_against_evidence(declared, computed, values, name))
    except InputError as error:
        record = Record.refused(error, "The saliency maps or their report")
    if record.skipped:
        result = GateResult.not_run("explainability", record.skipped)
    if record.skipped or not has_maps:
        write_json(place(layout.EXPLAINABILITY), {"notes": record.skipped or "No maps are given."})
        write_csv(place(layout.PER_MAP), _HEADER, [])
    require_unchanged(place, ticket)
    write_json(place(layout.EXPLAINABILITY_GATE), result.with_waivers(ticket["settings"]["waivers"]).to_json())
    record.save(place(layout.SALIENCY_RECORD))


def _assess(place: Place, run: Evaluation) -> tuple[Record, GateResult, dict[str, float]]:
    study, report = Study(load_request(place, run)), place(layout.EXPLAINABILITY)
    scores = study.score(measuring=True)
    estimates = measure(run, study, scores)
    values = pooled_values(run, estimates)
    write_csv(place(layout.PER_MAP), _HEADER, map_rows(run, scores))
    write_json(report, declare(run, study, scores, values))
    save_replicates(place, layout.SALIENCY_RECORD, run)
    result = gate_explanation(read_explanation(report), report.name, basis=_BASIS)
    unmapped = (
        f"{count(len(scores.unmapped), 'finding has', 'findings have')} no saliency map, randomised map or curve."
    )
    figures = {split: {"saliency": gallery(run, study, scores, split)} for split in run.cohort.evaluate_on}
    content = {"estimates": [row.to_json() for row in estimates], "figures": figures}
    record = Record(notes=scores.notes, warnings=scores.warnings, content=content)
    return record, result.with_findings({"CHERRY_PICKED_EXAMPLES": unmapped}), values
