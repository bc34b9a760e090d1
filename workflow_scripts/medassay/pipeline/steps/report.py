"""Rule `build_report`."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from medassay.analyses import analysis_packages
from medassay.analyses.monitoring.logbook import ended_monitoring, logbooks_in
from medassay.analyses.sites.summary import summary_to_send
from medassay.audits.design.report_guidelines import declared_study
from medassay.evaluation.headline import headline_of
from medassay.formats.write import read_json, replacing, write_json, write_text
from medassay.notes import Note, notes_from_json
from medassay.parts import part_of, parts_of
from medassay.pipeline import layout
from medassay.pipeline.hashes import tree_hash
from medassay.pipeline.job_settings import JobSettings
from medassay.pipeline.layout import Paths
from medassay.pipeline.listing import Listing
from medassay.pipeline.steps import job_threads
from medassay.pipeline.steps.history import record_evaluations
from medassay.pipeline.steps.measurements import GatedModel, load_gated_models
from medassay.pipeline.steps.provenance import output_hashes, provenance_of
from medassay.pipeline.steps.records import Record, load_cohort
from medassay.report.blocks import Figure, Page
from medassay.report.downstream import brief_of
from medassay.report.figure_pool import render_all
from medassay.report.page import build_page
from medassay.report.parts import TaskReport
from medassay.report.render import render_html, render_markdown
from medassay.report.results import AnalysisResults, ModelResults, Results
from medassay.settings import Assessment, Model
from medassay.stats.estimates import Estimate
from medassay.tasks import load_task, package_of
from medassay.verdicts import GateResult

_CRASHED = "A step crashed or was stopped."
_FIGURE_FORMATS = ("svg", "png")
_AUDITS = ("medassay.audits.design", "medassay.audits.pixels")  # those with sections, in the order of the page


def run(
    job: JobSettings,
    *,
    cohort_record: Path,
    cohort: Path,
    pixels: Path | None,
    audit: Path,
    export: Path | None,
    measurements: list[Path],
    gates: list[Path],
    design: Path,
    release: Path | None,
    analyses: list[Path],
    downstream: list[Path],
    fingerprints: list[Path],
    results: list[Path],
    export_folder: Path,
    figures: Path,
    figures_listing: Path,
    paper: Path,
    paper_listing: Path,
    ledger: Path,
    logbooks: Path,
    report: Path,
    summary: Path,
    site_summary: Path,
    provenance: Path,
    brief: Path,
    outcome: Path,
) -> None:
    """It is also run after a crash, when the records of a model, the design or the comparison may be missing."""
    settings, task = job.assessment, load_task(job.assessment)
    cases_read, images, exported = Record.load(cohort_record), _optional(pixels), _optional(export)
    compared = _optional(release if release and release.exists() else None)
    cases = None if cases_read.skipped else load_cohort(cohort)
    gated = load_gated_models(job.models, measurements, gates)
    models = [
        _model_results(gated[model.name]) if model.name in gated else _crashed(job, model) for model in job.models
    ]
    of_the_study = [Record.load(path) for path in analyses if path.exists()]
    estimates = [row for model in models for row in model.estimates]
    assessed = Results(
        settings=settings,
        bootstrap=job.bootstrap,
        task=_task_report(settings),
        further_parts=parts_of([*analysis_packages(), *_AUDITS], "report", "REPORT"),
        show_ids=job["show_ids"],
        cohort=cases,
        headline=task.headline(cases, estimates) if cases and models else None,
        lead=headline_of(task, cases, settings, estimates) if cases and models else None,
        problems=[
            problem for record in (cases_read, images, exported, compared, *of_the_study) for problem in record.problems
        ],
        warnings=[*notes_from_json(job["warnings"]), *ended_monitoring(logbooks, settings, job.models)],
        pixels=images.content,
        export_notes=exported.notes,
        split_gate=Record.load(audit).required_gate(),
        design_gate=Record.load(design).required_gate() if design.exists() else GateResult.not_run("design", _CRASHED),
        models=models,
        release=compared.content,
        analyses=[AnalysisResults(record.required_gate(), record.content, record.notes) for record in of_the_study],
        provenance=provenance_of(job, fingerprints),
        downstream=[read_json(path) for path in downstream],
    )
    digests = {name: model.measurements.digests for name, model in gated.items()}
    history = record_evaluations(ledger, assessed, digests, job["release"])
    assessed = replace(assessed, ledger=history.entries, evaluations=history.current, n_broken_lines=history.n_broken)

    page, drawn = build_page(assessed), Listing(figures, figures_listing)
    svgs, links = _write_figures(drawn, page)
    write_text(summary, render_markdown(page, links))
    write_text(report, render_html(page, svgs))
    write_json(site_summary, summary_to_send(assessed, page.outcome.status))
    written = [report, summary, site_summary, *results, ledger, *(drawn.folder / name for name in drawn.names())]
    written += logbooks_in(logbooks)
    written += _write_paper(Listing(paper, paper_listing), _paper_files(page, assessed) if job["paper"] else {})
    written += [report.parent / name for model in gated.values() for name in model.measurements.further_results]
    ending = {
        "status": page.outcome.status,
        "outputs": output_hashes(report.parent, written),
        "export_sha256": tree_hash(export_folder) if assessed.export_notes else None,
    }
    write_json(provenance, {**assessed.provenance, **ending})
    write_json(brief, brief_of(assessed), compact=True)
    write_json(outcome, asdict(page.outcome))


def _task_report(settings: Assessment) -> TaskReport:
    package = package_of(settings.task, is_medmnist=bool(settings.medmnist))
    return part_of(package, "report", "REPORT") or TaskReport()


def _optional(record: Path | None) -> Record:
    return Record.load(record) if record else Record()


def _crashed(job: JobSettings, model: Model) -> ModelResults:
    logs = Paths(job.results_folder, job.assessment.name, model.name).relative(layout.MODEL_LOGS)
    reason = f"{_CRASHED} Its log is in {logs}."
    return ModelResults(model, GateResult.not_run("metrics", reason), crash=reason)


def _model_results(gated: GatedModel) -> ModelResults:
    measured = gated.measurements
    return ModelResults(
        gated.model,
        gated.gate_record.required_gate(),
        problems=[*measured.problems, *gated.gate_record.problems],
        notes=measured.notes,
        warnings=measured.warnings,
        estimates=[_without_notes(measured.captioned, row) for row in measured.estimates],
        further_gates=measured.further_gates,
        figures=measured.figures,
        about=measured.about,
        unread=measured.unread,
    )


def _without_notes(captioned: list[Note], row: Estimate) -> Estimate:
    return replace(row, notes=tuple(note for note in row.notes if note not in captioned))


def _write_figures(listing: Listing, page: Page) -> tuple[dict[Figure, str], dict[Figure, str]]:
    """Returns each figure's SVG, and the link to its PNG."""
    listed, stems, svgs = set(listing.names()), page.figure_names(), {}
    others = {path.stem for path in listing.folder.glob("*") if path.name not in listed}
    for figure in stems:
        while stems[figure] in others:  # someone's own file, or one that they have edited
            stems[figure] += ".new"
    with listing.writing([f"{stem}.{suffix}" for stem in stems.values() for suffix in _FIGURE_FORMATS]):
        rendered = render_all([figure.drawing for figure in stems], job_threads())
        for (figure, stem), (svg, png) in zip(stems.items(), rendered, strict=True):
            svgs[figure] = svg
            write_text(listing.folder / f"{stem}.svg", svgs[figure])
            with replacing(listing.folder / f"{stem}.png") as scratch:
                scratch.write_bytes(png)
    return svgs, {figure: f"{listing.folder.name}/{stem}.png" for figure, stem in stems.items()}


def _paper_files(page: Page, results: Results) -> dict[str, bytes]:
    from medassay.report.paper.files import paper_files  # python-docx is slow to import, and few runs need it

    return paper_files(page, results, declared_study(results))


def _write_paper(listing: Listing, contents: Mapping[str, bytes]) -> list[Path]:
    """Returns the files that it wrote. Those of an earlier run that are not among them are removed."""
    listing.clear()  # any file that is left is someone's own, or one that they have edited
    if not contents:
        return []
    files: dict[str, bytes] = {}
    for wanted, content in contents.items():
        name = Path(wanted)
        while (listing.folder / name).exists():
            name = name.with_suffix(f".new{name.suffix}")
        files[name.as_posix()] = content
    with listing.writing(list(files)):
        try:
            for file, content in files.items():
                with replacing(listing.folder / file) as scratch:
                    scratch.write_bytes(content)
        except BaseException:
            listing.withdraw()  # no file of these names was there before, so none is someone else's
            raise
    return [listing.folder / file for file in files]
