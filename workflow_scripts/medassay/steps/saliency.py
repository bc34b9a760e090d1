"""Rule `assess_saliency`: the maps' numbers, the explainability report that they bear out, and its gate."""

from dataclasses import replace

from medassay.errors import InputError
from medassay.gates.explainability import gate_explanation, read_explanation
from medassay.gates.verdicts import GateResult
from medassay.io.write import read_json, write_csv, write_json
from medassay.phrases import count
from medassay.steps.evaluation import load_evaluation, load_request
from medassay.steps.records import Record, require_unchanged
from medassay.tasks.saliency.gallery import gallery
from medassay.tasks.saliency.measure import declare, map_rows, measure
from medassay.tasks.saliency.study import COLUMNS, Study
from medassay.workflow import layout
from medassay.workflow.layout import Place

_BASIS = "Checked the saved maps: that they were tested and measured, not that they are good."


def run(place: Place) -> None:
    ticket, record = read_json(place(layout.SALIENCY_TICKET)), Record(Record.load(place(layout.AUDIT_RECORD)).skipped)
    rows, declared, n_unmapped = [], {}, 0
    try:
        if not record.skipped:
            evaluation = load_evaluation(place, {})
            study = Study(load_request(place, evaluation))
            scores = study.score(measuring=True)
            estimates = measure(evaluation, study, scores)
            figures = {
                split: {"saliency": gallery(evaluation, study, scores, split)}
                for split in evaluation.cohort.evaluate_on
            }
            content = {"estimates": [row.to_json() for row in estimates], "figures": figures}
            record = Record(notes=scores.notes, warnings=scores.warnings, content=content)
            rows, declared = list(map_rows(evaluation, scores)), declare(evaluation, study, scores, estimates)
            n_unmapped = len(scores.unmapped)
    except InputError as error:
        record = Record.refused(error, "The saliency maps")
    require_unchanged(place, ticket)
    write_csv(place(layout.PER_MAP), ("case_id", "patient_id", "cohort", "target", *COLUMNS), rows)
    write_json(report := place(layout.EXPLAINABILITY), declared or {"notes": record.skipped})
    if record.skipped:
        result = GateResult.not_run("explainability", record.skipped)
    else:
        result = gate_explanation(read_explanation(report), report.name, basis=_BASIS)
        finding = f"{count(n_unmapped, 'finding has', 'findings have')} no saliency map."
        claims = [
            replace(own, finding=finding) if own.verdict == "CHERRY_PICKED_EXAMPLES" else own for own in result.claims
        ]
        result = replace(result, claims=claims)
    write_json(place(layout.EXPLAINABILITY_GATE), result.with_waivers(ticket["waivers"]).to_json())
    record.save(place(layout.SALIENCY_RECORD))
