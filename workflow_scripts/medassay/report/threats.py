"""The answer to "What threatens these results?", in plain words. The codes are left to the detailed sections."""

from collections.abc import Collection
from pathlib import Path
from textwrap import shorten

from medassay.phrases import count, sentences
from medassay.report import gates
from medassay.report.blocks import Cell
from medassay.report.results import Results
from medassay.report.verdict import PATIENT_OVERLAP, all_notes, all_problems, claims_with_models, of_models

NONE_FOUND = Cell("The checks that were run found no problem.", "They cannot detect every source of bias.")

_LONGEST_FINDING, _LONGEST_REASON = 520, 200  # characters; the detailed sections have the whole text


def findings(results: Results, *, quote_inputs: bool = True) -> list[Cell]:
    """Returns a line for each failure, accepted problem and warning, the most serious first.

    Args:
        quote_inputs: Whether to say what is wrong with each refused input, which may quote an id.
    """
    lines = [_line("Error:", of_models([model.name], model.crash), "fail") for model in results.models if model.crash]
    lines += _refused_inputs(results, quote_inputs)
    claims = [(claim, of_models(models, claim.finding)) for claim, models in claims_with_models(results).items()]
    lines += [_line("Failed check:", sentences(finding, claim.why), "fail") for claim, finding in claims if claim.fails]
    if results.models and (reason := results.split_gate.not_checked.get(PATIENT_OVERLAP)):
        doubt = "Patient overlap could not be checked, so training on the evaluated patients is not ruled out."
        has_own_line = any(claim.finding == reason for claim, _ in claims)
        lines.append(_line("Warning:", doubt if has_own_line else sentences(doubt, reason), "warn"))
    for claim, finding in claims:
        if claim.waived:
            reason = f"The study team accepted this, with the reason: “{_shortened(claim.waived, _LONGEST_REASON)}”"
            lines.append(Cell("Accepted problem:", sentences(_shortened(finding), reason), tone="warn"))
    lines += [_line("Warning:", note, "warn") for note in _leading_notes_first(results)]
    lines += [_line("Warning:", finding, "warn") for claim, finding in claims if not claim.fails and not claim.waived]
    return lines


def gaps(results: Results, topics: Collection[str]) -> list[Cell]:
    """Returns a line with everything else that was not checked, if there is anything."""
    words = not_checked(results, topics)
    return [Cell("Not checked:", f"{'; '.join(words)}.")] if words else []


def not_checked(results: Results, topics: Collection[str]) -> list[str]:
    """Returns a few words for each thing that was not checked. Patient overlap gets a warning instead.

    Args:
        topics: Those of the report's sections.
    """
    words = gates.in_brief([check for check in gates.unchecked(results) if check.code != PATIENT_OVERLAP])
    if results.measured:
        for part in results.parts:
            words += part.not_checked(results, topics)
    return words


def topic(topics: Collection[str]) -> str:
    """Returns the topic of the section that says more."""
    return next((topic for topic in ("failures", "lesser_findings") if topic in topics), "gates")


def _leading_notes_first(results: Results) -> list[str]:
    leading = [remark for part in results.parts if part.has_leading_remarks for remark in part.remarks(results)]
    return [*leading, *(note for note in all_notes(results) if note not in leading)]


def _refused_inputs(results: Results, quote_inputs: bool) -> list[Cell]:
    problems = all_problems(results)
    if problems and not quote_inputs:
        return [_line("Unusable input:", f"The input files have {count(len(problems), 'problem')}.", "fail")]
    return [_line("Unusable input:", f"{Path(problem.file).name}: {problem.cause}.", "fail") for problem in problems]


def _line(label: str, text: str, tone: str) -> Cell:
    return Cell(label, _shortened(text), tone=tone)


def _shortened(text: str, most: int = _LONGEST_FINDING) -> str:
    return shorten(text, most, placeholder=" …")
