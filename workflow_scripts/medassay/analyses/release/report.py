"""The report's sections on a release: the verdict, the criteria against their margins, and who is affected."""

from collections.abc import Mapping, Sequence

from medassay.analyses.release import figures as draw
from medassay.analyses.release import methods
from medassay.analyses.release.first_screen import (
    CRITERION_WORDS,
    NO_CANDIDATE,
    TONES,
    TOPIC,
    answer,
    name_of_result,
    tone,
)
from medassay.analyses.release.titles import Decision, Difference, title
from medassay.phrases import listing, sentences
from medassay.report.blocks import Answer, Block, Bullets, Cell, Figure, Figures, Folded, Notice, Section, Table, Text
from medassay.report.parts import Methods, ReportPart
from medassay.report.results import Results, curves_by_target
from medassay.report.tables import count_cell, folded_if_long, number, value_cell
from medassay.stats.labels import split_name, subgroup_name

_DECISION_WORDS = {
    "replace": "May be released",
    "inconclusive": "Inconclusive",
    "keep": "Worse than its baseline",
    "invalid": "No valid comparison",
}
_MOST_DETAILED, _MOST_DRAWN_ROWS, _MOST_CURVES = 3, 30, 16


class ReleaseReport(ReportPart):
    def answers(self, results: Results) -> list[Answer]:
        return [answer(results)]

    def opening_sections(self, results: Results) -> list[Section]:
        if not results.release:
            return []
        if not results.candidates:
            return [Section("Release", [Text(NO_CANDIDATE)], TOPIC)]
        name, decision = _newest_first(results)[0]
        blocks = _against_margins(results, name, decision) or [Text(decision["reason"])]
        if len(results.candidates) > 1:
            blocks.append(_all_candidates(results))
        return [Section("Release", blocks, TOPIC)]

    def further_sections(self, results: Results) -> list[Section]:
        blocks: list[Block] = []
        for position, (name, decision) in enumerate(_newest_first(results)[:_MOST_DETAILED]):
            if "criteria" not in decision:
                continue
            details = _details(results, name, decision)
            if position == 0:  # the newest candidate's margins are drawn in the opening section
                blocks += details
            else:
                margins = _against_margins(results, name, decision)
                blocks.append(Folded(f"{name} compared with {decision['baseline']}", [*details, *margins]))
        return [Section("Differences between the models", blocks)]

    def methods(self, results: Results) -> Mapping[Methods, Sequence[str]]:
        statements = methods.statements(results)
        return {Methods.ANALYSES: statements} if statements else {}


def _newest_first(results: Results) -> list[tuple[str, Decision]]:
    return list(reversed(results.candidates.items()))


def _all_candidates(results: Results) -> Folded:
    rows = []
    for name, decision in _newest_first(results):
        verdict = _verdict_cell(decision["verdict"], _DECISION_WORDS)
        rows.append([Cell(name), Cell(decision["baseline"]), verdict, Cell(decision["reason"])])
    n_releasable = sum(decision["verdict"] == "replace" for decision in results.candidates.values())
    caption = "The release decision for each candidate model, newest first."
    table = Table(caption, ["Candidate", "Baseline", "Decision", "Reason"], rows, n_labels=4)
    return Folded(f"All {len(rows)} candidates, of which {n_releasable} may be released", [table])


def _verdict_cell(verdict: str, words: Mapping[str, str]) -> Cell:
    return Cell(words[verdict], tone=TONES[verdict])


def _short_name(results: Results, criterion: Difference) -> str:
    """Names a criterion in the few words that a figure has room for."""
    words = [results.definition(criterion["metric"]).label]
    if criterion["target"] != "all" and results.task.names_its_targets(results):
        words.append(results.name_of(criterion["target"]))
    if criterion["subgroup"] != "all":
        words.append(subgroup_name(criterion["subgroup"]))
    if criterion["cohort"] != "test":
        words.append(split_name(criterion["cohort"]))
    return ", ".join(words)


def _against_margins(results: Results, name: str, decision: Decision) -> list[Block]:
    criteria = [row for row in decision.get("criteria", ()) if row["difference"] is not None]
    if not criteria:
        return []
    if len(criteria) > _MOST_DRAWN_ROWS:  # those that hold are the first to be left out
        criteria = sorted(criteria, key=lambda row: row["verdict"] == "replace")[:_MOST_DRAWN_ROWS]
    names = [_short_name(results, row) for row in criteria]
    labels = {row["metric"]: results.definition(row["metric"]).label for row in criteria}
    figure = Figure(
        "Differences and their non-inferiority margins", draw.differences(criteria, names, labels), wide=True
    )
    caption = (
        f"Change from {decision['baseline']} to {name} for each release criterion, with {results.intervals}. "
        "The shaded area is an unacceptable deterioration, beyond the non-inferiority margin. A criterion can be met "
        "only if its whole interval lies outside that area."
    )
    if len(criteria) < len(decision["criteria"]):
        caption += f" The figure shows {len(criteria)} of the {len(decision['criteria'])} criteria."
    return [Figures(caption, [figure])]


def _details(results: Results, name: str, decision: Decision) -> list[Block]:
    return [
        Notice(tone(decision), title(results, name, decision), [("Why", decision["reason"])]),
        *_criteria(results, name, decision),
        *_missed_and_caught(results, name, decision),
        _subgroups(results, decision),
        *_net_benefit(results, (decision["baseline"], name)),
    ]


def _missed_and_caught(results: Results, name: str, decision: Decision) -> list[Block]:
    changes, baseline = decision["changes"], decision["baseline"]
    counted = "Patients" if results.is_patient_level else "Cases"
    if not changes:
        reason = "this task has no findings to detect, or no decision threshold is set"
        return [Text(f"Newly missed findings were not counted, because {reason}.")]
    header = ["Finding", f"{counted} with the finding", "Newly missed", "Newly detected"]
    has_false_positives = any("extra_false_alarms_per_1000" in change for change in changes)
    if has_false_positives:
        header.append(f"Change in false positives per 1,000 {results.unit}s")
    rows = []
    for change in changes:
        cells = [Cell("Any finding" if change["target"] == "all" else results.name_of(change["target"]))]
        cells += [count_cell(change[key]) for key in ("n_patients", "newly_missed", "newly_caught")]
        if has_false_positives:
            estimate, low, high = change["extra_false_alarms_per_1000"]
            cells.append(value_cell(estimate, low, high, "signed"))
        rows.append(cells)
    caption = sentences(
        f"{counted} in the {split_name(results.first_split)} whose result would change. Newly missed means that "
        f"{baseline} detected the finding and {name} did not; newly detected is the reverse.",
        f"Brackets give {results.intervals}." if has_false_positives else "",
        f"The file changed_patients.csv lists these {counted.lower()}.",
    )
    return folded_if_long(Table(caption, header, rows), "Newly missed and newly detected findings")


def _difference_cell(results: Results, row: Difference) -> Cell:
    return value_cell(row["difference"], row["ci_low"], row["ci_high"], results.definition(row["metric"]).rounding)


def _subgroups(results: Results, decision: Decision) -> Bullets:
    items = []
    if worst := decision["worst_subgroup"]:
        change = _difference_cell(results, worst)
        items.append(
            f"{name_of_result(results, worst)} changed by {change.text} ({100 * results.bootstrap.level:g}% CI "
            f"{change.detail.strip('()')}; Holm-adjusted p = {worst['p_value']:.2g}). This was the least favourable "
            "change in any subgroup."
        )
    if decision["too_small"]:
        names = listing(map(subgroup_name, decision["too_small"]), most=20, separator="; ")
        first = decision["criteria"][0]
        items.append(
            f"These subgroups are too small to judge a change of {first['margin']:g} in "
            f"{results.definition(first['metric']).label}: {names}."
        )
    return Bullets(items or ["The models were not compared within subgroups."])


def _criteria(results: Results, name: str, decision: Decision) -> list[Block]:
    header = ["Criterion", "Result", "Difference", "Non-inferiority margin"]
    caption = (
        f"The release criteria. Each difference is {name} minus {decision['baseline']}, with "
        f"{results.intervals} in brackets. The non-inferiority margin is the largest acceptable deterioration."
    )
    has_allowance = any(criterion.get("unseen_loss") for criterion in decision["criteria"])
    if has_allowance:
        header.append("Allowance for rare failures")
        caption += " The allowance widens the interval for failures too rare to appear in these data (see Methods)."
    rows = []
    for criterion in decision["criteria"]:
        cells = [
            Cell(name_of_result(results, criterion)),
            _verdict_cell(criterion["verdict"], CRITERION_WORDS),
            _difference_cell(results, criterion),
            Cell(f"{criterion['margin']:g}"),
        ]
        if has_allowance:
            cells.append(Cell(number(criterion["unseen_loss"])))
        rows.append(cells)
    table = Table(f"{caption} The file comparison.csv has every other difference.", header, rows, n_labels=2)
    return folded_if_long(table, "Release criteria")


def _net_benefit(results: Results, names: Sequence[str]) -> list[Block]:
    models = [model for model in results.measured if model.name in names]
    curves = curves_by_target(models, results.first_split, "net_benefit")
    figures = [
        Figure(
            f"Net benefit curve for {results.name_of(target)}", draw.decision_curves(results.name_of(target), by_model)
        )
        for target, by_model in list(curves.items())[:_MOST_CURVES]
    ]
    caption = (
        "Decision curves. Net benefit is the proportion of true positives minus the proportion of false positives, "
        "with the false positives weighted by the odds of the threshold probability (the risk at which one would act). "
        "Higher is better."
    )
    return [Figures(caption, figures)] if figures else []


REPORT = ReleaseReport()
