"""The first screen's answers on a reader study."""

import re
from collections.abc import Sequence

from medassay.analyses.readers.agreement_report import agreement_answers
from medassay.analyses.readers.cautions import MAY_BE_TOO_NARROW
from medassay.analyses.readers.gate import FLATTERING, UNMET_GOALS
from medassay.analyses.readers.guards import WHY_NOT_COMPARED
from medassay.analyses.readers.performance import BY_THE_INTERVAL_ALONE
from medassay.analyses.readers.result import MEAN, Difference
from medassay.analyses.readers.view import TOPIC, View
from medassay.grouping import grouped
from medassay.phrases import listing, sentences, series
from medassay.report.blocks import Answer, Cell
from medassay.report.tables import number, value_cell
from medassay.report.verdict import all_claims

_AS_GOOD = "Is the model as good as the readers?"
_MOST_MODELS, _MOST_ARMS, _MOST_SPELLED_OUT = 2, 4, 2
_AIDED = re.compile(r"(?<![a-z])(aid|aided|assisted|ai|cad|model)(?![a-z])", re.IGNORECASE)
_UNAIDED = re.compile(r"(?<![a-z])(unaided|unassisted|without|no|non|not|alone)(?![a-z])", re.IGNORECASE)
_IN_A_LIST = {
    "inferior": "worse",
    "inconclusive": "inconclusive",
    "not_assessed": "not assessed",
    "non_inferior": "non-inferior",
    "superior": "better",
}


def answers(view: View) -> list[Answer]:
    """Returns a question on the models and one on the arms. A study with neither says how good its readers are."""
    if not view.design and view.results.measured and not view.findings.against_readers:
        line = Cell("Not known.", "No reader could be compared with the model; see the warnings.", tone="warn")
        return [Answer(_AS_GOOD, [line]), *agreement_answers(view)]
    if not view.design:
        return agreement_answers(view)
    found = []
    if view.results.measured:
        names = [model.name for model in reversed(view.results.measured)]
        found.append(Answer(_AS_GOOD, _lines(view, names, _MOST_MODELS), TOPIC))
    if len(view.arms) > 1:
        found.append(Answer(_question_on_arms(view), _lines(view, view.arms[1:], _MOST_ARMS), TOPIC))
    return found or [Answer("How good are the readers?", _mean_of_the_readers(view), TOPIC)]


def _question_on_arms(view: View) -> str:
    baseline, *others = view.arms
    if _UNAIDED.search(baseline) and all(_AIDED.search(arm) and not _UNAIDED.search(arm) for arm in others):
        return "Did the aid help?"
    if len(others) == 1:
        return f"Did the readers do better in arm “{others[0]}” than in arm “{baseline}”?"
    return f"Did the readers do better than in arm “{baseline}”?"


def _lines(view: View, candidates: Sequence[str], most: int) -> list[Cell]:
    primary = grouped((row.candidate, row) for row in view.findings.comparison if row.is_primary)
    if any(len(rows) > 1 for rows in primary.values()) and len(candidates) > _MOST_MODELS:
        most = _MOST_MODELS
    lines = [_line(view, name, primary.get(name, [])) for name in candidates[:most]]
    if others := candidates[most:]:
        lines.append(Cell("", f"The details also cover {listing(others)}."))
    return lines


def _line(view: View, candidate: str, rows: Sequence[Difference]) -> Cell:
    if not rows:
        reason = f"The readers could not be compared with {candidate}, because {WHY_NOT_COMPARED}."
        return Cell("Not known.", reason, tone="warn")
    word, tone = _in_a_word(rows, is_model=view.is_model(candidate))
    if len(rows) > _MOST_SPELLED_OUT:
        evidence = _as_a_list(view, rows)
    else:
        figures = [_figures(view, row, names_the_sides=row is rows[0]) for row in rows]
        evidence = sentences(*figures, _meaning(view, rows))
    if any(MAY_BE_TOO_NARROW in row.note for row in rows if row.verdict not in ("inconclusive", "not_assessed")):
        evidence = sentences(evidence, "An interval may be too narrow; the details say why.")
    doubts = _doubts(view, candidate) if tone == "pass" else ""
    return Cell(word, sentences(evidence, doubts), tone="warn" if doubts else tone)


def _doubts(view: View, candidate: str) -> str:
    """Returns what must be read with a favourable answer."""
    rows = [row for row in view.findings.comparison if row.candidate == candidate and row.random == "both"]
    worse = [view.subject(row.target, row.metric, within_a_sentence=True) for row in rows if row.verdict == "inferior"]
    claims = [claim for _, claim in all_claims(view.results)]
    caution = ""
    if any(claim.fails for claim in claims if claim.verdict not in UNMET_GOALS):
        caution = "A check failed, so do not rely on this."
    elif any(claim.verdict in FLATTERING for claim in claims):
        caution = "A warning below weakens this answer."
    return sentences(f"However, it is worse in {listing(worse, most=2)}." if worse else "", caution)


def _in_a_word(rows: Sequence[Difference], *, is_model: bool) -> tuple[str, str]:
    """A model is asked to be as good as the readers, and an arm to be better than the baseline."""
    verdicts = {row.verdict for row in rows}
    if "inferior" in verdicts:
        return ("Mixed: better in one way, worse in another." if "superior" in verdicts else "No, worse."), "fail"
    if verdicts == {"superior"}:
        return ("Yes, and better." if is_model else "Yes."), "pass"
    if verdicts == {"not_assessed"}:
        return "Not known.", "warn"
    if is_model and all(row.is_met for row in rows):
        return "Yes, within the margin.", "pass"
    if verdicts == {"non_inferior"}:
        return "Inconclusive, but no worse than the margin allows.", "warn"
    if verdicts == {"superior", "non_inferior"}:
        return "In part, and otherwise no worse than the margin allows.", "pass"
    return "Inconclusive.", "warn"


def _sides(view: View, row: Difference) -> tuple[str, str]:
    """Returns the words for the candidate and for the baseline."""
    n_readers = len(view.design["readers"])
    readers = f"the mean of {n_readers} readers" if n_readers > 1 else "the one reader"
    if view.is_model(row.candidate):
        return f"model {row.candidate}", readers + (f" in arm “{row.baseline}”" if view.has_arms else "")
    return f"{readers} in arm “{row.candidate}”", f"arm “{row.baseline}”"


def _figures(view: View, row: Difference, *, names_the_sides: bool) -> str:
    subject, (candidate, baseline) = view.subject(row.target, row.metric), _sides(view, row)
    if row.difference is None or row.candidate_estimate is None or row.baseline_estimate is None:
        return f"{subject} is undefined for {candidate}."
    first, second = number(row.candidate_estimate), number(row.baseline_estimate)
    values = f"{first} against {second}"
    if names_the_sides:
        values = f"{first} for {candidate}, and {second} {'for' if view.is_model(row.candidate) else 'in'} {baseline}"
    limits = ""
    if row.ci_low is not None and row.ci_high is not None:
        limits = f" ({view.results.ci} {number(row.ci_low)} to {number(row.ci_high)})"
    return f"{subject} is {values}. The difference is {number(row.difference)}{limits}."


def _meaning(view: View, rows: Sequence[Difference]) -> str:
    said = []
    for alike in grouped((row.verdict, row) for row in rows).values():
        labels = series([view.subject(row.target, row.metric, within_a_sentence=True) for row in alike])
        said.append(_verdict_in_words(view, alike, f" in {labels}" if len(alike) < len(rows) else ""))
    if view.metric(rows[0].metric).better == "lower":
        said.append("Lower is better.")
    return sentences(*said)


def _verdict_in_words(view: View, rows: Sequence[Difference], which: str) -> str:
    """The rows share one verdict. `which` names their metrics, where other metrics have another verdict."""
    verdict, margin = rows[0].verdict, view.options.margin
    is_withheld = verdict == "inconclusive" and all(row.note.startswith(BY_THE_INTERVAL_ALONE) for row in rows)
    if verdict == "not_assessed" or is_withheld:
        reason = rows[0].note.partition(MAY_BE_TOO_NARROW)[0].strip()
        reason = reason.replace("non-inferiority,", f"non-inferiority{which},").replace("a gain,", f"a gain{which},")
        return reason.replace("Undefined: ", "The reason is that ")
    if verdict == "superior":
        return f"The gain{which} is unlikely to be chance."
    if not margin:
        if verdict == "inferior":
            return f"The loss{which} is unlikely to be chance."
        return f"Chance could explain the difference{which}, but that does not show that the two are equally good."
    the_margin, is_a_loss = f"the margin of {margin:g}", all(_shows_a_loss(view, row) for row in rows)
    if verdict == "inferior":
        return f"The loss{which} exceeds {the_margin}."
    if verdict == "non_inferior":
        if is_a_loss:
            return f"There is a loss{which}, but it is smaller than {the_margin}."
        return f"A loss{which} as large as {the_margin} is ruled out."
    if is_a_loss:
        return f"There is a loss{which}, and it may be as large as {the_margin}."
    return f"A loss{which} as large as {the_margin} is not ruled out."


def _shows_a_loss(view: View, row: Difference) -> bool:
    assert row.ci_low is not None and row.ci_high is not None
    return row.ci_low > 0 if view.metric(row.metric).better == "lower" else row.ci_high < 0


def _as_a_list(view: View, rows: Sequence[Difference]) -> str:
    parts = []
    for verdict, words in _IN_A_LIST.items():
        if subjects := [view.subject(r.target, r.metric, within_a_sentence=True) for r in rows if r.verdict == verdict]:
            parts.append(f"{words} in {len(subjects)} of {len(rows)} results ({listing(subjects, most=2)})")
    margin = f"The margin is {view.options.margin:g}." if view.options.margin else ""
    candidate, baseline = _sides(view, rows[0])
    return sentences(f"For {candidate} against {baseline}: {'; '.join(parts)}.", margin)


def _mean_of_the_readers(view: View) -> list[Cell]:
    target, names, figures = view.targets[0], view.design["readers"], []
    reader, subject = (MEAN, f"Mean of {len(names)} readers:") if len(names) > 1 else (names[0], "The one reader:")
    for metric in view.metrics_of(target):
        row = view.find(view.arms[0], reader, target, metric)
        assert row
        cell = value_cell(row.estimate, row.ci_low, row.ci_high, "usual")
        figures.append(sentences(view.subject(target, metric, within_a_sentence=True), cell.text, cell.detail))
    return [Cell(subject, f"{'; '.join(figures)}. The brackets hold the {view.results.ci}.")]
