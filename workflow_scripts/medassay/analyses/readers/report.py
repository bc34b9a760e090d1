"""The report's share on a reader study."""

from collections.abc import Mapping, Sequence

from medassay.analyses.readers import methods, report_answers, report_figures, report_tables
from medassay.analyses.readers.agreement_report import agreement_methods, agreement_section, agreement_tables
from medassay.analyses.readers.gate import UNMET_GOALS
from medassay.analyses.readers.sizing_report import sizing_blocks, sizing_methods
from medassay.analyses.readers.view import TOPIC, View
from medassay.phrases import count, sentences
from medassay.report.blocks import Answer, Block, Folded, Notice, Section, Table, Text
from medassay.report.parts import ReportPart
from medassay.report.results import Results
from medassay.report.tables import folded_if_long
from medassay.verdicts import Claim

_MEANINGS = {
    "auroc": "The AUROC is the chance that a positive case is rated higher than a negative one: 0.5 is guessing, and 1 "
    "is perfect.",
    "wafroc": "The wAFROC area is the chance that a lesion is rated higher than every mark in a case without lesions.",
}


class ReadersReport(ReportPart):
    def answers(self, results: Results) -> list[Answer]:
        view = View.of(results)
        return report_answers.answers(view) if view else []

    def blocked_banner(self, results: Results, failed: Sequence[Claim]) -> Notice | None:
        if not all(claim.verdict in UNMET_GOALS for claim in failed):
            return None
        text = sentences(*(claim.finding for claim in failed), "The config requires this. No other check failed.")
        return Notice("fail", "Blocked: the reader study did not meet its goal", [("", text)])

    def design_evidence(self, results: Results) -> Mapping[str, str]:
        view = View.of(results)
        if not (view and view.findings.comparison):
            return {}
        readers = count(len(view.design["readers"]), "reader")
        return {"comparator": f"The section “Reader study” has a comparison with {readers}."}

    def opening_sections(self, results: Results) -> list[Section]:
        view = View.of(results)
        if not view:
            return []
        return [
            Section("Reader study", _comparison_blocks(view) if view.design else [], TOPIC),
            agreement_section(view),
            Section("Size of a further reader study", sizing_blocks(view)),
        ]

    def study_methods(self, results: Results) -> Sequence[str]:
        view = View.of(results)
        return [*methods.statements(view), *sizing_methods(view), *agreement_methods(view)] if view else []

    def paper_tables(self, results: Results) -> Mapping[str, Sequence[Table]]:
        view = View.of(results)
        if not view:
            return {}
        tables = [report_tables.performance_table(view), *_comparison_tables(view)] if view.design else []
        return {f"readers_{number}": [table] for number, table in enumerate([*tables, *agreement_tables(view)])}


def _comparison_tables(view: View) -> list[Table]:
    return list(filter(None, (report_tables.comparison_table(view, of_models=which) for which in (True, False))))


def _comparison_blocks(view: View) -> list[Block]:
    arms = "An arm is one way of reading, such as with or without an aid." if view.has_arms else ""
    meanings = [text for metric, text in _MEANINGS.items() if metric in view.design["metrics"]]
    blocks: list[Block] = [Text(sentences(methods.who_read_what(view), arms, methods.design_in_words(view), *meanings))]
    for table in _comparison_tables(view):
        blocks += folded_if_long(table, "Every comparison")
    blocks += [*_on_the_fixed_analyses(view), *report_figures.figure_blocks(view)]
    blocks += folded_if_long(report_tables.performance_table(view), "Each reader's performance")
    if view.findings.comparison:
        title = "The same differences for these readers only, and for these patients only"
        blocks.append(Folded(title, [report_tables.three_analyses_table(view)]))
    return blocks


def _on_the_fixed_analyses(view: View) -> list[Block]:
    """Other software may report a fixed analysis, so a reader should know where that would have found a difference."""
    rows, alpha = view.findings.comparison, 1 - view.results.bootstrap.level
    significant = [
        (row.candidate, row.target, row.metric) for row in rows if row.p_value is not None and row.p_value < alpha
    ]
    undecided = [row for row in rows if row.is_primary and (row.p_value is None or row.p_value >= alpha)]
    if not any((row.candidate, row.target, row.metric) in significant for row in undecided):
        return []
    return [
        Text(
            "Some programs treat the readers or the patients as fixed, and would report a significant difference here. "
            "Such a result holds only for these very readers, or these very patients. The last table of this section "
            "shows those analyses too."
        )
    ]


REPORT = ReadersReport()
