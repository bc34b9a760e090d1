"""What the report says of the readers' agreement with each other, and of a model's with them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from medassay.analyses.readers.agreement import ALL_READERS
from medassay.analyses.readers.agreement_metrics import ABSOLUTE_DIFFERENCE, DICE
from medassay.analyses.readers.methods import who_read_what
from medassay.analyses.readers.result import Difference, Row
from medassay.analyses.readers.view import View
from medassay.grouping import grouped
from medassay.phrases import listing, sentences
from medassay.report.blocks import Answer, Block, Cell, Folded, Section, Table, Text
from medassay.report.paper.cells import Footnotes
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.tables import interval, number, value_cell

_TOPIC = "reader_agreement"
_MOST_MODELS = 2  # on the first screen
_VERDICTS = {
    "superior": Cell("Closer to the readers than they are to each other", tone="pass"),
    "non_inferior": Cell("Within the margin of the readers' own agreement", tone="pass"),
    "inferior": Cell("Further from the readers than they are from each other", tone="fail"),
    "inconclusive": Cell("Not shown to agree as well as the readers do", tone="warn"),
    "not_assessed": Cell("Not assessed", tone="muted"),
}
_MEANINGS = {
    "kappa": "Kappa is the agreement beyond chance: 1 is perfect, and 0 is what chance would give. It tends to be "
    "lower where one answer is much commoner than the others.",
    "@linear": "Weighted kappa gives part of the credit for a near miss on the scale.",
    "icc": "The intraclass correlation (ICC) is the share of the variation in the ratings that is due to the cases, "
    "and not to the readers. It is higher where the cases differ more.",
    "dice": "Dice is the overlap of two masks, from 0 (none) to 1 (identical).",
    ABSOLUTE_DIFFERENCE.name: "The mean absolute difference says how far apart two readings of a case usually are.",
}


def agreement_section(view: View) -> Section:
    """It has no blocks where there are fewer than two readers."""
    rows, blocks = view.findings.agreement, list[Block]()
    if rows:
        meanings = [text for key, text in _MEANINGS.items() if any(key in row.metric for row in rows)]
        blocks += [Text(sentences("" if view.design else who_read_what(view), *meanings)), *agreement_tables(view)]
    if of_pairs := [row for row in rows if row.reader != ALL_READERS]:
        blocks.append(Folded("Each pair of readers", [_table("Agreement of each pair of readers.", of_pairs, view)]))
    return Section("Agreement between readers", blocks, _TOPIC)


def agreement_tables(view: View) -> list[Table]:
    """Returns the tables of the whole panel, which a paper needs too."""
    of_panel = [row for row in view.findings.agreement if row.reader == ALL_READERS]
    if not of_panel:
        return []
    caption = f"Agreement among the readers, with {view.results.intervals} in brackets. They apply to these readers."
    tables = [_table(caption, of_panel, view)]
    if differences := view.findings.against_readers:
        tables.append(_models_table(differences, view))
    return tables


def agreement_answers(view: View) -> list[Answer]:
    """Returns the first screen's answer, for a study in which no reader is compared with a reference standard."""
    if by_model := grouped((row.candidate, row) for row in view.findings.against_readers):
        lines = [_line_of_model(name, rows, view) for name, rows in reversed(by_model.items())]
        question = "Does the model agree with the readers as well as they agree with each other?"
        return [Answer(question, lines[:_MOST_MODELS], _TOPIC, folded_lines=lines[_MOST_MODELS:])]
    of_panel = [row for row in view.findings.agreement if row.reader == ALL_READERS]
    if not of_panel:
        return []
    first = of_panel[0]
    value = value_cell(first.estimate, first.ci_low, first.ci_high, "usual")
    subject = _label(first.metric, view)
    if len({row.target for row in of_panel}) > 1:
        subject += f" for {view.name_of(first.target)}"
    if view.has_arms:
        subject += f" in the arm {first.arm}"
    interval = f"The {view.results.ci} is {value.detail.strip('()')}." if value.detail else ""
    detail = sentences(interval, first.note, f"There were {len(view.panel['readers'])} readers.")
    return [Answer("How well do the readers agree?", [Cell(f"{subject} is {value.text}.", detail)], _TOPIC)]


def agreement_methods(view: View) -> list[str]:
    metrics = {row.metric for row in view.findings.agreement}
    if not metrics:
        return []
    text = [NEW_PARAGRAPH]
    if any("kappa" in metric for metric in metrics):
        text.append(
            "Agreement among the readers was measured with Fleiss's kappa (Fleiss 1971), on the cases that had at "
            "least two ratings. Each pair of readers was compared with Cohen's kappa, on the cases that both rated."
        )
    if scale := view.findings.content["agreement"]["scale"]:
        text.append(
            f"Weighted kappa used the scale {listing(scale, most=20)}. A disagreement counted by its number of steps "
            "on that scale (linear weights), or by the square of that number (quadratic weights)."
        )
    if "icc" in metrics:
        text.append(
            "The intraclass correlation (ICC) measured the absolute agreement of single ratings. Its form was "
            "ICC(2,1), from a two-way random-effects model (Shrout and Fleiss 1979)."
        )
    if any(row.metric == "icc" and "ICC(1,1)" in row.note for row in view.findings.agreement):
        text.append("Where not every reader rated every case, it was the one-way form, ICC(1,1).")
    if ABSOLUTE_DIFFERENCE.name in metrics:
        text.append("The absolute difference was averaged over each case's pairs of readers, and then over the cases.")
    if DICE.name in metrics:
        text.append(
            "Dice was calculated for each pair of readers in each case, and averaged over the pairs and then over the "
            "cases. Two empty masks had a Dice of 1. A case was left out if none of the masks being compared had the "
            "structure."
        )
    if view.findings.against_readers:
        text.append(
            "In each case, the mean over all pairs of readers was subtracted from the mean over the pairs of the model "
            "and one reader. This difference was averaged over the cases."
        )
        if margin := view.options.margin:
            text.append(
                "A model was taken to agree with the readers as well as they agree with each other if the confidence "
                f"interval ruled out a loss of {margin:g}."
            )
    return [*text, NEW_PARAGRAPH, *_methods_of_the_intervals(view)]


def _methods_of_the_intervals(view: View) -> list[str]:
    text = [
        "The confidence intervals of agreement came from a bootstrap, which drew the patients again with replacement.",
        "The readers were not drawn again, so the intervals apply only to these readers.",
        "Each began as the percentile interval, which can be too narrow in a small study.",
        "It was widened where necessary to contain the interval from the bootstrap's standard error and Student's t.",
        "It was also widened on the side of a long tail (Johnson 1978), and downwards to allow for complete "
        "disagreements too rare to appear in the sample.",
    ]
    if view.findings.against_readers:
        text.append("These last two steps were not applied to a model's difference from the readers.")
    return text


def _label(metric: str, view: View) -> str:
    return str(view.findings.content["agreement"]["labels"][metric])


def _with_note(cell: Cell, note: str, footnotes: Footnotes) -> Cell:
    return replace(cell, marks=footnotes.mark(note))


def _table(caption: str, rows: Sequence[Row], view: View) -> Table:
    """Returns a table with a column for each metric, and with only those labels that differ between its rows."""
    metrics = list(dict.fromkeys(row.metric for row in rows))
    shown = [view.has_arms, len({row.target for row in rows}) > 1, True]

    def labels(texts: Iterable[str]) -> list[str]:
        return [text for text, is_shown in zip(texts, shown, strict=True) if is_shown]

    footnotes, body = Footnotes(), []
    for (arm, target, readers), own in grouped(((row.arm, row.target, row.reader), row) for row in rows).items():
        values = {
            row.metric: _with_note(value_cell(row.estimate, row.ci_low, row.ci_high, "usual"), row.note, footnotes)
            for row in own
        }
        names = labels([arm, view.name_of(target), "All" if readers == ALL_READERS else readers])
        body.append([*map(Cell, names), *(values.get(metric, Cell("")) for metric in metrics)])
    header = labels(["Arm", "Structure" if DICE.name in metrics else "Class", "Readers"])
    return Table(caption, [*header, *(_label(metric, view) for metric in metrics)], body, len(header), footnotes.texts)


def _models_table(rows: Sequence[Difference], view: View) -> Table:
    footnotes, body = Footnotes(), []
    has_structures = rows[0].metric == DICE.name
    for row in rows:
        names = [row.candidate, view.name_of(row.target)] if has_structures else [row.candidate]
        means = [value_cell(mean, None, None, "usual") for mean in (row.baseline_estimate, row.candidate_estimate)]
        change = _with_note(value_cell(row.difference, row.ci_low, row.ci_high, "usual"), row.note, footnotes)
        body.append([*map(Cell, names), _VERDICTS[row.verdict], *means, change])
    labels = ["Model", "Structure", "Verdict"] if has_structures else ["Model", "Verdict"]
    margin = view.options.margin
    caption = sentences(
        f"{_label(rows[0].metric, view)} between two readers, and between a model and a reader, on the same cases.",
        "Where only the model drew a structure, the readers agree fully." if has_structures else "",
        f"The margin is {margin:g}." if margin else "No margin was stated, so a model cannot be shown to be as good.",
    )
    header = [*labels, "Reader with reader", "Model with reader", "Difference"]
    return Table(caption, header, body, len(labels), footnotes.texts)


def _line_of_model(name: str, rows: Sequence[Difference], view: View) -> Cell:
    """Of several structures, the one with the worst verdict speaks for the model."""
    order = ["inferior", "inconclusive", "not_assessed", "non_inferior", "superior"]
    row = min(rows, key=lambda own: (order.index(own.verdict), own.difference or 0))
    verdict = _VERDICTS[row.verdict]
    if row.difference is None or row.baseline_estimate is None or row.candidate_estimate is None:
        return Cell(f"{verdict.text}.", f"Model {name}. {row.note}", tone=verdict.tone)
    subject = _label(row.metric, view)
    if len(rows) > 1:
        subject += f" for {view.name_of(row.target)}, the worst of {len(rows)} structures,"
    limits = interval(row.ci_low, row.ci_high, "usual").strip("()")
    detail = sentences(
        f"{subject} is {number(row.candidate_estimate)} between model {name} and a reader, and "
        f"{number(row.baseline_estimate)} between two readers.",
        f"The difference is {number(row.difference)} ({view.results.ci} {limits})." if limits else "",
        f"The margin is {row.margin:g}." if row.margin else "",
        row.note,
    )
    return Cell(f"{verdict.text}.", detail, tone=verdict.tone)
