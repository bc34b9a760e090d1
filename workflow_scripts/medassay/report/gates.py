"""The report's sections on the gates: what failed, what ran, and what was waived or not checked."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from medassay.grouping import grouped
from medassay.phrases import listing, sentences
from medassay.report.blocks import Block, Bullets, Cell, Folded, Notice, Table, Text
from medassay.report.results import Results
from medassay.report.verdict import PATIENT_OVERLAP, all_claims, all_notes, all_problems, unaudited_models
from medassay.verdicts import Claim, GateResult

_PIXEL_CHECKS = ("DUPLICATE_IMAGES", "NEAR_DUPLICATE_IMAGES")
_GATE_NAMES = {
    "split": "data leakage",
    "design": "study design",
    "metrics": "choice of metrics",
    "readers": "reader study",
}
_GATE_QUESTIONS = {"metrics": "whether the metrics suit the task"}
_HEADER = ("Subject", "Result", "What was examined")
_MOST_OPEN_WARNINGS = 3


class Unchecked(NamedTuple):
    """A check that did not run. The code is empty where a whole gate did not, or where it ran for some models."""

    code: str
    words: str
    reason: str = ""


def failures(results: Results) -> Iterator[Block]:
    for model in results.models:
        if model.crash:
            yield Notice("fail", f"{model.name} was not measured", [("", model.crash)])
    for problem in all_problems(results):
        cause = f"{problem.cause} ({problem.ids})." if problem.ids and results.show_ids else f"{problem.cause}."
        where = ", ".join(filter(None, (Path(problem.file).name, problem.where)))
        lines = [("Where", where), ("Finding", cause[0].upper() + cause[1:]), ("What to do", problem.remedy)]
        yield Notice("fail", "Unusable input", lines)
    for owner, claim in all_claims(results):
        if claim.fails:
            yield _notice(owner, claim, results)


def overview(results: Results) -> list[Block]:
    """Returns the result of each group of checks. Those that passed, and those that did not run, are folded."""
    rows = list(map(_gate_row, results.study_gates))
    alike = grouped((tuple(_gate_row(gate)), model.name) for model in results.models for gate in model.gates)
    rows += [[Cell(f"{kind.text} ({listing(names)})"), *cells] for (kind, *cells), names in alike.items()]
    passed = [row for row in rows if row[1].tone == "pass"]
    others = [row for row in rows if row[1].tone != "pass"]

    blocks: list[Block] = []
    if others:
        blocks.append(Table("Automatic checks that found something or were incomplete.", _HEADER, others, n_labels=3))
    if passed:
        table = Table("Automatic checks that found no problem.", _HEADER, passed, n_labels=3)
        blocks.append(Folded(f"Checks that passed ({len(passed)})", [table]))
    if reason := results.pixels.get("not_checked"):
        extent = "Only some images were" if results.pixels["n_images"] else "The images were not"
        blocks.append(Text(f"{extent} checked for duplicates. {reason}"))
    if checks := unchecked(results):
        rows = [
            [Cell(check.words[0].upper() + check.words[1:]), Cell(check.reason), Cell(check.code)] for check in checks
        ]
        table = Table("Checks that could not be run.", ["Not checked", "Reason", "Code"], rows, n_labels=3)
        blocks.append(Folded(f"Checks that could not be run, and why ({len(checks)})", [table]))
    used = {claim.verdict for _, claim in all_claims(results) if claim.waived}
    for code, reason in results.settings.waivers.items():
        if code not in used:
            blocks.append(Text(f"The config has a waiver for {code} (“{reason}”), but no check reported that finding."))
    return blocks


def unchecked(results: Results) -> list[Unchecked]:
    """Returns each gate that did not run, and then each check that a gate lacked the inputs for."""
    gates = results.study_gates
    for model in results.models:
        gates += model.gates
    names = {PATIENT_OVERLAP: "patient overlap"}
    for part in results.parts:
        names.update(part.check_names)

    checks = [
        Unchecked("", _GATE_QUESTIONS.get(gate.gate, _gate_name(gate)), gate.claims[0].finding)
        for gate in gates
        if not gate.ran
    ]
    for gate in gates:
        for code, reason in gate.not_checked.items():
            words = names.get(code, code.lower().replace("_", " "))
            if code in _PIXEL_CHECKS and results.pixels.get("n_images"):
                words += " (only some images were compared)"
            checks.append(Unchecked(code, words, reason))
    if unlisted := unaudited_models(results):
        reason = "The config gives no `trained_on` list of training patients."
        checks.append(Unchecked("", f"patient overlap for {listing(unlisted, most=3)}", reason))
    return list({(check.code, check.words): check for check in checks}.values())


def in_brief(checks: list[Unchecked]) -> list[str]:
    """Returns the words of the checks, with the two searches for duplicate images as one."""
    exact, near = _PIXEL_CHECKS
    if not {exact, near} <= {check.code for check in checks}:
        return [check.words for check in checks]
    others = [check for check in checks if check.code != exact]
    return [f"duplicate or {check.words}" if check.code == near else check.words for check in others]


def lesser_findings(results: Results) -> list[Block]:
    """Returns everything that qualifies the results without blocking them, with why it matters and what to do."""
    claims = [(owner, claim) for owner, claim in all_claims(results) if not claim.fails]
    blocks: list[Block] = [_notice(owner, claim, results) for owner, claim in claims if claim.waived]
    if notes := all_notes(results):
        blocks.append(Bullets(notes))
    minor = [_notice(owner, claim, results) for owner, claim in claims if not claim.waived]
    if len(minor) > _MOST_OPEN_WARNINGS:
        return [*blocks, Folded(f"{len(minor)} warnings from the checks: why each matters, and what to do", minor)]
    return [*blocks, *minor]


def _notice(owner: str, claim: Claim, results: Results) -> Notice:
    lines = [
        ("Finding", sentences(claim.finding, claim.ids if results.show_ids else "")),
        ("Why it matters", claim.why),
    ]
    lines.append(("Reason for accepting it", claim.waived) if claim.waived else ("What to do", claim.remedy))
    lines.append(("Where", Path(claim.where).name if claim.where.startswith("/") else claim.where))
    if claim.ids and not results.show_ids:
        lines.append(("IDs", "They are listed in the qc/ folder. Set `show_ids: true` to print them here."))
    lines.append(("Code", f"{claim.verdict} ({claim.severity})"))
    if claim.fails:
        return Notice("fail", f"{owner}Failed check", lines)
    return Notice("warn", f"{owner}Accepted problem" if claim.waived else f"{owner}Warning", lines)


def _gate_name(gate: GateResult) -> str:
    return _GATE_NAMES.get(gate.gate, gate.gate)


def _gate_row(gate: GateResult) -> list[Cell]:
    name = Cell(_gate_name(gate).capitalize())
    if not gate.ran:
        return [name, Cell("Not checked", tone="muted"), Cell(gate.claims[0].finding)]
    basis = gate.basis
    if gate.fails:
        result = Cell("Failed", tone="fail")
    elif gate.facts.get("verdict") == "not_assessed":
        result = Cell("Not assessed", tone="warn")
    elif PATIENT_OVERLAP in gate.not_checked:
        result = Cell("Incomplete", tone="warn")
        basis += f" {gate.not_checked[PATIENT_OVERLAP]}"
    elif any(claim.waived for claim in gate.claims):
        result = Cell("Problem accepted", tone="warn")
    elif gate.claims:
        result = Cell("Passed, with warnings", tone="warn")
    else:
        result = Cell("Passed", tone="pass")
    return [name, result, Cell(basis)]
