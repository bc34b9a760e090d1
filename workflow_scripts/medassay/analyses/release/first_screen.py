"""The answer on the first screen to whether the newest candidate may be released."""

from collections.abc import Sequence
from dataclasses import replace

from medassay.analyses.release.budget import percent
from medassay.analyses.release.titles import Decision, Difference, title
from medassay.analyses.release.wording import result_name, signed
from medassay.phrases import count, sentences, series
from medassay.report.answers import muted
from medassay.report.blocks import Answer, Cell, Table
from medassay.report.results import Results

TOPIC = "release"
TONES = {"replace": "pass", "inconclusive": "warn", "keep": "fail", "invalid": "fail"}
CRITERION_WORDS = {"replace": "Met", "inconclusive": "Inconclusive", "keep": "Failed", "invalid": "Not calculable"}
NO_CANDIDATE = "There is no new model to compare with the baseline yet."
_MOST_ROWS = 6


def answer(results: Results) -> Answer:
    """Returns the answer in sentences. Where there are several criteria, it also offers them as a table."""
    if not results.release:
        text = "No release decision was requested."
        if results.settings.compares:
            text = "No release decision could be made, because the comparison did not finish."
        return Answer("Release", [muted(text)], TOPIC)
    if not results.candidates:
        return Answer("Release", [muted(NO_CANDIDATE)], TOPIC)
    name, decision = list(results.candidates.items())[-1]
    # The reason ends with the remarks, which get lines of their own here.
    reason = decision["reason"].removesuffix(sentences(*decision.get("remarks", []))).strip()
    in_words = Answer("Release", _lines(results, name, decision, reason), TOPIC)
    if decision["verdict"] == "invalid" or not 2 <= len(decision["criteria"]) <= _MOST_ROWS:
        return in_words
    lines = _lines(results, name, decision, decision.get("beyond_the_numbers", ""))
    return replace(in_words, with_table=Answer("Release", lines, TOPIC, table=_table(results, decision)))


def tone(decision: Decision) -> str:
    return "warn" if decision["verdict"] == "replace" and decision.get("remarks") else TONES[decision["verdict"]]


def name_of_result(results: Results, row: Difference) -> str:
    definition = results.definition(row["metric"])
    noun = results.target_noun
    return result_name(definition, row["cohort"], row["subgroup"], row["target"], results.name_of, noun)


def _lines(results: Results, name: str, decision: Decision, reason: str) -> list[Cell]:
    if n_others := len(results.candidates) - 1:
        reason = sentences(reason, f"{count(n_others, 'other candidate is', 'other candidates are')} listed below.")
    lines = [Cell(f"{title(results, name, decision)}.", reason, tone=tone(decision))]
    remarks = decision.get("remarks", [])
    if collapse := decision.get("collapse"):  # it opens the first remark
        on_collapse, *remarks = remarks
        detail = on_collapse.removeprefix(collapse).strip()
        if decision["verdict"] == "replace":  # the collapse then matters more than the verdict
            lines.insert(0, Cell(f"Caution: {collapse}", detail, tone="fail"))
        else:
            lines.append(Cell(f"A separate problem: {collapse}", detail, tone="fail"))
    return [*lines, *(Cell(remark, tone="warn") for remark in remarks), *_budget(results, name, decision)]


def _budget(results: Results, name: str, decision: Decision) -> list[Cell]:
    account = results.release.get("error_budget")
    if not account:
        return []
    rate = decision.get("error_budget", {}).get("error_rate")
    text = (
        f"The chance that this test set wrongly accepts any model is limited to {percent(account['budget'])}. So far, "
        f"{count(account['n_comparisons'], 'comparison has', 'comparisons have')} spent {percent(account['spent'])}"
    )
    text += f", including {percent(rate)} for {name}." if rate and account["n_comparisons"] > 1 else "."
    if account["spent"] > account["budget"]:
        text += " That is over the limit, which therefore does not hold for all of the earlier decisions."
        return [Cell("Error budget:", text, tone="warn")]
    return [Cell("Error budget:", text)]


def _table(results: Results, decision: Decision) -> Table:
    criteria, units = decision["criteria"], results.task.file_units(results.measured[0])
    is_widened = any(row.get("unseen_loss") or row.get("error_rate") for row in criteria)
    rows = []
    for row in criteria:
        margin, unit = row["margin"], results.definition(row["metric"]).unit_in(units)
        notes = [note for note in (unit, "lower is better" if row["better"] == "lower" else "") if note]
        cells = [
            Cell(name_of_result(results, row), f"({'; '.join(notes)})" if notes else ""),
            Cell(_result(row), tone=TONES[row["verdict"]]),
            _change(row),
        ]
        if is_widened:
            cells.append(Cell("" if row.get("worst_case") is None else signed(row["worst_case"], margin)))
        limit = f"{'+' if row['better'] == 'lower' else '-'}{margin:g}" if margin else "0"
        rows.append([*cells, Cell(limit)])
    header = ["Criterion", "Result", f"Change ({100 * results.bootstrap.level:g}% CI)"]
    header += ["Worst case", "Limit"] if is_widened else ["Limit"]
    return Table(_caption(criteria), header, rows, n_labels=2)


def _caption(criteria: Sequence[Difference]) -> str:
    causes = []
    if any(row.get("unseen_loss") for row in criteria):
        causes.append("failures too rare to appear in this test set")
    if any(row.get("error_rate") for row in criteria):
        causes.append("the number of candidates")
    if not causes:
        return "A criterion is met if its whole confidence interval (CI) is within the limit."
    return f"The worst case must be within the limit. It is the worse end of the CI, widened for {series(causes)}."


def _result(row: Difference) -> str:
    if row["verdict"] == "replace" and (row["ci_low"] > 0 if row["better"] == "lower" else row["ci_high"] < 0):
        return "Met, though worse"
    return CRITERION_WORDS[row["verdict"]]


def _change(row: Difference) -> Cell:
    if row["difference"] is None:
        return Cell("Infinite")
    if row["ci_low"] is None or row["ci_high"] is None:
        return Cell(signed(row["difference"], row["margin"]), "(no CI)")
    change, low, high = (signed(row[key], row["margin"]) for key in ("difference", "ci_low", "ci_high"))
    return Cell(change, f"({low} to {high})")
