"""The report's first screen: three questions with their answers. The index and the terminal repeat them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import ceil

from medassay.phrases import sentences
from medassay.report import headline, threats
from medassay.report.blocks import Answer, Cell
from medassay.report.outcome import BriefAnswer
from medassay.report.results import Results
from medassay.report.verdict import all_claims, all_problems, joined
from medassay.stats.metric import Metric

HOW_GOOD, MAY_BE_RELEASED, THREATS = "How good is the model?", "May it be released?", "What threatens these results?"

LINE_LENGTH = 148  # characters, on a screen 1,280 pixels wide
_LINES_ON_A_SCREEN = 28  # of a screen 900 pixels high, less the title, the banner and the questions
_LINES_OF_A_QUESTION = 2
_FEWEST_OPEN_THREATS, _MOST_EXPLAINED = 3, 2
_RELEASE = "release"  # the topic


def answers(results: Results, topics: Collection[str]) -> list[Answer]:
    """Returns the three answers, with any that a task or an analysis adds before the last.

    Args:
        topics: Those of the report's sections.
    """
    performance = Answer(
        HOW_GOOD,
        headline.explanation(results),
        "headline",
        table=headline.table(results),
        figure=headline.figure(results),
    )
    earlier = [*([performance] if results.models else []), *_answers_of_the_parts(results)]
    findings, gaps = threats.findings(results), threats.gaps(results, topics)
    n_added_questions = sum(answer.question not in (HOW_GOOD, MAY_BE_RELEASED) for answer in earlier)
    room = _LINES_ON_A_SCREEN - sum(map(_height, earlier)) - _n_lines(gaps) - _LINES_OF_A_QUESTION * n_added_questions
    room_for_threats = min(_n_lines(findings), _n_lines(findings[:_FEWEST_OPEN_THREATS]) + 1) or 1
    for position, answer in enumerate(earlier):
        if answer.with_table:
            growth = _height(answer.with_table) - _height(answer)
            if growth <= max(0, room - room_for_threats):
                earlier[position], room = answer.with_table, room - growth
    n_open = len(findings)
    if _n_lines(findings) > room:
        while n_open > _FEWEST_OPEN_THREATS and _n_lines(findings[:n_open]) > room - 1:  # the fold takes a line
            n_open -= 1
    lines = [*(findings[:n_open] or [threats.NONE_FOUND]), *gaps]
    return [*earlier, Answer(THREATS, lines, threats.topic(topics), folded_lines=findings[n_open:])]


def brief_answers(results: Results, topics: Collection[str]) -> list[BriefAnswer]:
    """Returns the same answers as plain sentences, for the index and the terminal. They hold no id."""
    results = replace(results, show_ids=False)
    findings = threats.findings(results, quote_inputs=False) or [threats.NONE_FOUND]
    brief = [_brief(HOW_GOOD, headline.in_sentences(results))] if results.models else []
    brief += [_brief(answer.question, answer.lines) for answer in _answers_of_the_parts(results)]
    return [*brief, _brief(THREATS, [*findings, *threats.gaps(results, topics)])]


def muted(text: str) -> Cell:
    """Returns a line that says there is nothing to show. An answer that starts with one links to no section."""
    return Cell(text, tone="muted")


def _brief(question: str, lines: Sequence[Cell]) -> BriefAnswer:
    return {"question": question, "lines": [sentences(line.text, line.detail) for line in lines]}


def _answers_of_the_parts(results: Results) -> list[Answer]:
    """Returns the answer on the release, and then any others."""
    on_release: list[Cell] = []
    with_table = None
    others = []
    for part in results.parts:
        for answer in part.answers(results):
            if answer.topic == _RELEASE:
                on_release += answer.lines
                with_table = answer.with_table or with_table
            else:
                others.append(answer)
    if not results.models:
        return others
    if with_table:
        lines = _release_lines(results, list(with_table.lines))
        with_table = replace(with_table, question=MAY_BE_RELEASED, lines=lines)
    return [Answer(MAY_BE_RELEASED, _release_lines(results, on_release), _RELEASE, with_table=with_table), *others]


def _release_lines(results: Results, of_the_comparison: list[Cell]) -> list[Cell]:
    """A failure elsewhere comes first, so that a favourable comparison is never read on its own."""
    failure = ""
    if all_problems(results) or any(model.crash for model in results.models):
        failure = "The assessment could not be completed."
    elif any(claim.fails for _, claim in all_claims(results)):
        failure = "A check failed, and the problem must be resolved first."
    if failure:
        refusal = Cell("Not on the evidence of this report.", failure, tone="fail")
        return [refusal, *of_the_comparison] if results.candidates else [refusal]
    if not results.settings.compares:
        reason = "No comparison with a current model was requested, so this report makes no release decision."
        return [Cell("Not assessed.", reason)]
    return [*of_the_comparison, *_deciding_metrics(results)]


def _deciding_metrics(results: Results) -> list[Cell]:
    """Explains the metrics that decided the newest release, unless the first answer has already done so."""
    if not results.candidates or not results.lead:
        return []
    decision = list(results.candidates.values())[-1]
    deciding = [row["metric"] for row in decision.get("criteria", ()) if row["verdict"] == decision["verdict"]]
    metrics = [results.definition(name) for name in dict.fromkeys(deciding) if name != results.lead[1]]
    lines = [
        Cell(
            f"{metric.label}:",
            sentences(description, headline.direction(metric), _which(results, metric)),
            tone="muted",
        )
        for metric in metrics
        if (description := headline.short_description(metric))
    ][:_MOST_EXPLAINED]
    judged = list(dict.fromkeys(row["metric"] for row in decision.get("criteria", ())))
    if not judged or results.lead[1] in judged:
        return lines
    labels = joined([results.definition(name).label for name in judged])
    basis = f"Release is judged on {labels}, not on {results.definition(results.lead[1]).label}."
    if not lines:
        return [Cell(basis, tone="muted")]
    return [replace(lines[0], text=f"{basis} {lines[0].text}"), *lines[1:]]


def _which(results: Results, metric: Metric) -> str:
    if not headline.has_median(results, metric.name):
        return ""
    return f"The release criterion uses the mean {metric.label} over the {results.unit}s, not the median."


def _n_lines(lines: Sequence[Cell]) -> int:
    return sum(ceil((len(line.text) + len(line.detail) + 1) / LINE_LENGTH) for line in lines)


def _height(answer: Answer) -> int:
    """Estimates the lines of text that an answer takes up. A table's rows are taller than such a line."""
    height = _n_lines(answer.lines)
    if answer.table:
        height += ceil(1.4 * len(answer.table.rows)) + 3 + _n_lines([Cell(note) for note in answer.table.footnotes])
    return height
