"""An assessment's report, in the order that it is read."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from medassay.phrases import count
from medassay.report import gates, history, methods, other_metrics, threats, verdict
from medassay.report.answers import answers, brief_answers
from medassay.report.banner import banner
from medassay.report.blocks import Block, Bullets, Cell, Folded, Page, Section, Table, Text
from medassay.report.missing_glyphs import missing_glyph_warning
from medassay.report.outcome import Summary
from medassay.report.parts import for_split
from medassay.report.privacy import without_identifiers
from medassay.report.results import Results
from medassay.report.tables import named_with_interval
from medassay.stats.labels import split_name


def build_page(results: Results) -> Page:
    """Returns the whole report, as blocks."""
    messages = verdict.judge(results).messages  # for the terminal, which names the ids
    results = without_identifiers(results)
    outcome = replace(verdict.judge(results), messages=messages, about=_about(results), headlines=_headlines(results))

    sections = _with_blocks(
        [*_sections_on_the_questions(results), *_detailed_results(results), *_on_the_study(results)]
    )
    if results.has_results:
        sections.append(methods.section(results))
    if results.cohort and results.measured:
        for part in results.parts:
            sections += _with_blocks(part.closing_sections(results, sections))
    sections += _with_blocks(_appendices(results))

    topics = {section.topic for section in sections}
    notice = banner(results, outcome, n_gaps=len(threats.not_checked(results, topics)))
    summary = Summary(
        tone=notice.tone, title=notice.title, text=notice.lines[0][1], answers=brief_answers(results, topics)
    )
    built = results.provenance["created"][:16].replace("T", " ")
    page = Page(
        title=results.settings.name,
        subtitle=f"{outcome.about}. Report created {built} UTC.",
        synthetic=results.provenance["synthetic"],
        verdict=notice,
        outcome=replace(outcome, summary=summary),
        answers=answers(results, topics),
        sections=sections,
    )
    if warning := missing_glyph_warning(page):
        return replace(page, sections=[*sections, Section("Characters missing from the figures", [Text(str(warning))])])
    return page


def _with_blocks(sections: Iterable[Section]) -> list[Section]:
    return [section for section in sections if section.blocks]


def _sections_on_the_questions(results: Results) -> list[Section]:
    """Returns the sections that expand on the first screen's answers, in their order, after any failure."""
    sections = [Section("What failed", list(gates.failures(results)), topic="failures")]
    if results.cohort and results.measured:
        headline = [*_stated_headline(results), *results.task.headline_table(results)]
        sections.append(Section("Headline metrics", headline, topic="headline"))
    for part in results.parts:
        sections += part.opening_sections(results)
    return [*sections, Section("Warnings", gates.lesser_findings(results), topic="lesser_findings")]


def _detailed_results(results: Results) -> list[Section]:
    if not results.cohort or not results.measured:
        return []
    sections = []
    for split in results.splits:
        of_split = [*results.task.split_sections(results, split), other_metrics.section(results, split)]
        for part in results.further_parts:
            of_split += part.split_sections(results, split)
        sections += for_split(results, split, of_split)
    for part in results.parts:
        sections += part.further_sections(results)
    return sections


def _on_the_study(results: Results) -> list[Section]:
    sections = []
    for part in results.parts:
        sections += part.study_sections(results)
    return [*sections, Section("Checks", gates.overview(results), topic="gates")]


def _appendices(results: Results) -> list[Section]:
    return [
        history.section(results),
        Section("Export", [Text(str(note)) for note in results.export_notes]),
        Section("How the inputs were read", _inputs(results)),
        Section("Input files and software versions", _provenance(results)),
    ]


def _stated_headline(results: Results) -> list[Block]:
    """The design may lean on another figure than the one that the task's table starts with."""
    lines = _headlines(results) if results.lead != results.headline else []
    return (
        [Text(f"The primary metric that the study design names has these values. {'; '.join(lines)}.")] if lines else []
    )


def _about(results: Results) -> str:
    phrases = [results.task.title(results), count(len(results.models), "model") if results.models else "no model"]
    if results.cohort:
        sizes = results.cohort.partitions[results.first_split]
        patients = f" from {count(sizes['patients'], 'patient')}" if results.is_patient_level else ""
        phrases.append(f"{count(sizes['cases'], 'case')}{patients} in the {split_name(results.first_split)}")
    if results.provenance["synthetic"]:
        phrases.append("synthetic data")
    return ", ".join(phrases)


def _headlines(results: Results) -> list[str]:
    return [f"{model}: {named_with_interval(row)}" for model, row in results.lead_rows.items()]


def _inputs(results: Results) -> list[Block]:
    if not results.cohort:
        return []
    notes = [str(note) for note in results.cohort.notes]
    notes += [str(note) for analysis in results.analyses for note in analysis.notes]
    for model in results.models:
        notes += [f"{model.name}: {note}" for note in model.notes]
    return [Folded("The files and columns that were used", [Bullets(notes)])]


def _provenance(results: Results) -> list[Block]:
    provenance = results.provenance
    versions = ", ".join(f"{name} {version}" for name, version in provenance["versions"].items())
    rows = [
        [Cell(Path(file["path"]).name), Cell(file["sha256"] or "could not be read")] for file in provenance["inputs"]
    ]
    return [
        Text(
            "The file provenance.json records the configuration and the checksum of every input and output. "
            "Each model's metrics.csv holds all of its results."
        ),
        Folded("Software versions", [Text(f"This report was made with {versions}.")]),
        Folded("Input files", [Table("The checksum of each input file.", ["File", "SHA-256"], rows, n_labels=2)]),
    ]
