"""The report of `medassay pool`."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from medassay.analyses.sites import blocks, wording
from medassay.analyses.sites.catalogue import metric_called
from medassay.analyses.sites.evidence import Evidence
from medassay.analyses.sites.pooling import Pooled
from medassay.analyses.sites.summary import Contribution
from medassay.bibliography import cited_in
from medassay.errors import Exit
from medassay.phrases import count, listing, sentences
from medassay.report.blocks import Answer, Bullets, Cell, Notice, Page, Section, Table, Text
from medassay.report.headline import direction, short_description
from medassay.report.outcome import Outcome
from medassay.tasks import TASKS, options_class, package_of

_MOST_OPEN_WARNINGS = 5


def pooled_page(
    contributions: Sequence[Contribution], evidence: Evidence, all_pooled: Sequence[Pooled], warnings: Sequence[str]
) -> Page:
    warnings = [*wording.warnings_on_left_out(all_pooled, evidence), *warnings]
    lines = [Cell("Warning:", warning, tone="warn") for warning in warnings]
    lines = lines or [Cell("The checks that were run found no problem.", "They cannot detect every source of bias.")]
    forecasts = [wording.answer(all_pooled[0], evidence), *wording.calibration_answers(all_pooled, evidence)]
    answers = [
        Answer(wording.QUESTION, [*forecasts, *_meaning(all_pooled[0])], wording.TOPIC),
        Answer("What threatens these results?", lines[:_MOST_OPEN_WARNINGS], folded_lines=lines[_MOST_OPEN_WARNINGS:]),
    ]
    methods = [sentences(*wording.methods(all_pooled, evidence)), sentences(*_on_the_inputs(contributions, all_pooled))]
    references = Bullets([work.in_words() for work in cited_in(sentences(*methods))])
    results = [blocks.explanation(all_pooled, evidence.level), *blocks.model_blocks(all_pooled, evidence)]
    sections = [
        Section("Results across sites", results, wording.TOPIC),
        Section("Methods", [*map(Text, methods), references], "methods"),
        Section("What was pooled", [_inputs_table(contributions)]),
    ]
    verdict = (
        "This report combines the sites' own results. It gives no verdict on whether the model is good enough, and "
        "makes no release decision."
    )
    created = datetime.now(UTC).strftime("%Y-%m-%d %H:%M")
    return Page(
        title="Results pooled across sites",
        subtitle=f"{count(len(evidence.sites), 'site')}. Report created {created} UTC.",
        synthetic=any(each.is_synthetic for each in contributions),
        verdict=Notice(
            "warn" if warnings else "neutral", "Pooled, with warnings" if warnings else "Pooled", [("", verdict)]
        ),
        answers=answers,
        outcome=Outcome(Exit.PASSED, caveats=list(warnings)),
        sections=sections,
    )


def _meaning(headline: Pooled) -> list[Cell]:
    """A run's report has explained its headline by now, but this one has not."""
    record = metric_called(headline.metric.name)
    if record is None or not record.label.startswith(headline.metric.label) or not record.description:
        return []
    return [Cell(f"{record.label}:", sentences(short_description(record), direction(record)), tone="muted")]


def _on_the_inputs(contributions: Sequence[Contribution], all_pooled: Sequence[Pooled]) -> list[str]:
    said = []
    if tasks := [each.conventions["task"] for each in contributions if each.conventions]:
        is_classifier = tasks[0] in TASKS and options_class(package_of(tasks[0])).scores_classes
        said += [
            "Each site evaluated the model on its own patients with medassay, with the same task, classes, threshold "
            "and conventions.",
            *wording.on_standard_errors(all_pooled, is_classifier=is_classifier),
            "A value that could have given away a small count of patients was withheld or made approximate.",
        ]
    if any(each.conventions is None for each in contributions):
        said += [
            "A standard error from a table of estimates was converted to the scale of the meta-analysis by the delta "
            "method.",
            "Where the table gave none, it was half the width of the 95% CI on that scale, divided by 1.96.",
        ]
    return said


def _inputs_table(contributions: Sequence[Contribution]) -> Table:
    rows = [
        [
            Cell(listing((site.name for site in each.evidence.sites), most=3)),
            Cell(Path(each.source).name),
            Cell(each.model),
            Cell(each.created),
        ]
        for each in contributions
    ]
    if all(each.conventions is None for each in contributions):  # a table names no model and no date
        return Table("The inputs.", ["Sites", "Input"], [row[:2] for row in rows], n_labels=2)
    return Table("The inputs, with the date of each run.", ["Sites", "Input", "Model", "Date"], rows, n_labels=4)
