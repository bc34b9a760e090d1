"""Rule `build_report`."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from medassay.gates.verdicts import GateResult
from medassay.io.write import read_json, write_json, write_text
from medassay.report.outcome import Outcome
from medassay.report.page import build_page
from medassay.report.render import render_html, render_markdown
from medassay.report.results import ModelResults, Results
from medassay.settings import Assessment, Bootstrap, Model
from medassay.stats.estimates import Estimate
from medassay.steps import keep_caches_in
from medassay.steps.downstream import downstream_evidence
from medassay.steps.evaluation import STAGE_RECORDS, collect_estimates, is_finished, optional_stages
from medassay.steps.history import record_evaluations
from medassay.steps.records import Record, load_cohort
from medassay.tasks import load_task
from medassay.tasks.headline import headline_of
from medassay.workflow import layout
from medassay.workflow.hashes import InputHashes, file_hash
from medassay.workflow.layout import Place
from medassay.workflow.listing import Listing

_CRASHED = "A step crashed or was stopped."


def run(place: Place) -> None:
    write_json(place(layout.OUTCOME), asdict(write_report(place)))


def write_report(place: Place) -> Outcome:
    """Also called after a crash, when a model's records may be missing."""
    keep_caches_in(place.root)
    results = _results(place)
    ledger = record_evaluations(place, results)
    results = replace(results, ledger=ledger.entries, evaluations=ledger.current, n_broken_lines=ledger.n_broken)
    page = build_page(results)
    write_text(place(layout.SUMMARY), render_markdown(page))
    write_text(place(layout.REPORT), render_html(page))
    outputs = _output_hashes(place, [model.name for model in results.models])
    write_json(place(layout.PROVENANCE), {**results.provenance, "outputs": outputs})
    return page.outcome


def _results(place: Place) -> Results:
    ticket = read_json(place(layout.REPORT_TICKET))
    settings, record = Assessment(**ticket["settings"]), Record.load(place(layout.COHORT_RECORD))
    task = load_task(settings)
    cohort = None if record.skipped else load_cohort(place)
    pixels, export = Record.load(place(layout.PIXELS_RECORD)), _export(place, ticket)
    models = [_model_results(place.of_model(name)) for name in ticket["models"]]
    estimates = [row for model in models for row in model.estimates]
    compared = bool(ticket["release"]) and place(layout.RELEASE_RECORD).exists()
    return Results(
        release=read_json(place(layout.RELEASE)) if compared else {},
        warnings=ticket["warnings"],
        settings=settings,
        bootstrap=Bootstrap(**ticket["bootstrap"]),
        family=task.family,
        show_ids=ticket["show_ids"],
        cohort=cohort,
        headline=task.headline(cohort, estimates) if cohort else None,
        problems=[
            *record.problems,
            *pixels.problems,
            *export.problems,
            *(Record.load(place(layout.RELEASE_RECORD)).problems if compared else ()),
        ],
        pixels=pixels.content,
        export_notes=export.notes,
        split_gate=_gate(place(layout.SPLIT_GATE)),
        design_gate=_gate(place(layout.DESIGN_GATE))
        if place(layout.DESIGN_RECORD).exists()
        else GateResult.not_run("design", _CRASHED),
        lead=headline_of(task, cohort, settings, estimates) if cohort else None,
        models=models,
        provenance=_provenance(place, ticket),
        downstream=[_results(place.of_assessment(name)) for name in settings.downstream],
    )


def _export(place: Place, ticket: dict[str, Any]) -> Record:
    return Record.load(place(layout.EXPORT_RECORD)) if ticket["export"] else Record()


def _gate(path: Path) -> GateResult:
    return GateResult.from_json(read_json(path))


def _model_results(place: Place) -> ModelResults:
    ticket = read_json(place(layout.MODEL_TICKET))
    model = Model(**ticket["model"])
    further = optional_stages(place)
    if not is_finished(place):
        reason = f"{_CRASHED} Its log is in {place.relative(layout.MODEL_LOGS)}."
        return ModelResults(model, GateResult.not_run("metrics", reason), crash=reason)
    stages = [
        Record.load(place(pattern)) for pattern in (*STAGE_RECORDS, *(own.records[0] for own in further.values()))
    ]
    records = [Record.load(place(layout.SCORES_RECORD)), *stages, Record.load(place(layout.GATE_RECORD))]
    figures: dict[str, dict[str, Any]] = {}
    for stage in stages:
        for split, drawn in stage.content.get("figures", {}).items():
            figures.setdefault(split, {}).update(drawn)
    captioned = [sentence for stage in stages for sentence in stage.content.get("captioned", ())]
    doubts = [] if stages[0].skipped else downstream_evidence(place, ticket).doubts
    return ModelResults(
        model,
        _gate(place(layout.METRICS_GATE)),
        problems=[problem for record in records for problem in record.problems],
        notes=[note for record in records for note in record.notes],
        warnings=[warning for record in records for warning in record.warnings] + doubts,
        estimates=[] if stages[0].skipped else [_without(captioned, row) for row in collect_estimates(stages)],
        further_gates=[_gate(place(group.results[-1])) for group in further.values()],
        figures=figures,
        about=records[0].content,
    )


def _without(captioned: list[str], row: Estimate) -> Estimate:
    for sentence in captioned:
        row = replace(row, note=" ".join(row.note.replace(sentence, "").split())) if sentence in row.note else row
    return row


def _provenance(place: Place, ticket: dict[str, Any]) -> dict[str, Any]:
    cohort = read_json(place(layout.COHORT_TICKET))
    models = {name: read_json(place.of_model(name)(layout.MODEL_TICKET)) for name in ticket["models"]}
    stages = [
        read_json(own(group.ticket)) for own in map(place.of_model, models) for group in optional_stages(own).values()
    ]
    sources = [own["inputs"] for own in (cohort, *models.values(), *stages)]
    generated = {path: Path(path).is_dir() for source in sources for path in source["generated"]}
    files, folders = ([path for path, is_dir in generated.items() if is_dir == wanted] for wanted in (False, True))
    hashes = InputHashes(place(layout.HASHES)).of(files, folders)
    synthetic = bool(hashes)
    hashes |= {path: digest for source in sources for path, digest in source["hashes"].items()}

    settings = dict(ticket["settings"])
    name, config_file, options = settings.pop("name"), settings.pop("config_file"), settings.pop("options")
    del settings["compares"]
    # The runs of a `results` folder are not in the config: the folder is.
    listed = {
        model: _without_blanks({**own["model"], "name": None, "is_release": None})
        for model, own in models.items()
        if not isinstance(own["model"]["predictions"], list)
    }
    stated = {
        **_without_blanks({**settings, **options}),
        "show_ids": ticket["show_ids"],
        **({"release": ticket["release"]} if ticket["release"] else {}),
        **({"export": ticket["export"]["export"]} if ticket["export"] else {}),
        **({"models": listed} if listed else {}),
    }
    software = cohort["software"]
    return {
        "assessment": name,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "synthetic": synthetic,
        "seed": ticket["bootstrap"]["seed"],
        "config_file": config_file,
        "config": _without_blanks(
            {"bootstrap": ticket["bootstrap"], "demo": software.get("demo"), "assessments": {name: stated}}
        ),
        "inputs": [{"path": path, "sha256": digest} for path, digest in hashes.items()],
        "versions": software["versions"],
        "code_sha256": software["code"],
    }


def _without_blanks(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value not in (None, {}, [], "")}


def _output_hashes(place: Place, models: list[str]) -> list[dict[str, str | None]]:
    paths = [
        place(pattern) for pattern in (layout.REPORT, layout.SUMMARY, *layout.COHORT_GROUP.results, layout.DESIGN_GATE)
    ]
    paths += filter(
        Path.exists, map(place, layout.RELEASE_GROUP.results if place(layout.RELEASE_TICKET).exists() else ())
    )
    for own in map(place.of_model, models):
        paths += [
            own(pattern) for group in (layout.MODEL_GROUP, *optional_stages(own).values()) for pattern in group.results
        ]
    listings = [Listing(place.of_model(model), layout.MODEL_GROUP) for model in models]
    paths += [listing.folder / name for listing in listings for name in listing.names()]
    folder = place(layout.REPORT).parent
    return [{"path": path.relative_to(folder).as_posix(), "sha256": file_hash(path)} for path in paths]
