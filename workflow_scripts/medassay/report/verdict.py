"""The report's first screen: the verdict, what failed, and what was waived or not checked."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from medassay.errors import Exit, Problem
from medassay.gates.pixels import CODES as PIXEL_CODES
from medassay.gates.verdicts import NOT_CHECKED, Claim, GateResult
from medassay.io.case_files import grouped
from medassay.io.partitions import lists_training
from medassay.phrases import count, listing, sentences
from medassay.report import history
from medassay.report.blocks import Block, Bullets, Cell, Notice, Table
from medassay.report.outcome import Outcome
from medassay.report.results import Results

_UNCHECKED_TOPICS = {
    "PATIENT_OVERLAP": "patient overlap",
    "DUPLICATE_IMAGES": "duplicate images",
    "NEAR_DUPLICATE_IMAGES": "near-duplicate images",
    "TUNED_ON_TEST": "what else the test set was used for",
    "TIER_CONTRADICTED": "the tier against sites or dates",
    "TEMPORAL_MIXING": "mixing in time",
    "FEW_EVENTS": "the number of events",
    "PREPROCESSING_FIT_ON_TEST": "leakage through preprocessing",
    "CLAIM_OUTRUNS_TIER": "whether the study supports its claim",
    "SHORTCUT_SUSPECTED": "shortcuts",
}


def judge(results: Results) -> Outcome:
    problems, crashes = _problems(results), [f"{model.name}: {model.crash}" for model in results.models if model.crash]
    failed = [(owner, claim) for owner, claim in _claims(results) if claim.fails]
    held = _held_back(results)
    code = Exit.FAULT if crashes else Exit.BAD_INPUT if problems else Exit.BLOCKED if failed or held else Exit.PASSED
    return Outcome(
        code,
        messages=[
            *crashes,
            *(problem.describe() for problem in problems),
            *(
                sentences(f"{owner}{claim.verdict}:", claim.describe(), f"Where: {claim.where}")
                for owner, claim in failed
            ),
            *held,
        ],
        reasons=[
            *crashes,
            *([f"{count(len(problems), 'problem')} with the inputs."] if problems else []),
            *(f"{owner}{claim.verdict}: {claim.finding}" for owner, claim in failed),
            *held,
        ],
        releases={name: own["verdict"] for name, own in results.release.get("candidates", {}).items()},
        caveats=_caveats(results),
    )


def _held_back(results: Results) -> list[str]:
    """With `enforce`, each candidate that may not replace its baseline."""
    candidates = results.release["candidates"] if results.release.get("enforce") else {}
    return [
        f"{name}: the verdict is {own['verdict']}. {own['reason']}"
        for name, own in candidates.items()
        if own["verdict"] != "replace"
    ]


def _caveats(results: Results) -> list[str]:
    """What qualifies a pass wherever it is shown. None holds an id."""
    gap = results.split_gate.not_checked.get("PATIENT_OVERLAP")
    lesser = [(owner, claim) for owner, claim in _claims(results) if not claim.fails]
    return [
        *([f"Patient overlap could not be checked. {gap}"] if gap else []),
        *([f"Duplicate images: {unseen}"] if (unseen := results.pixels.get("not_checked")) else []),
        *(f"{'Waived' if claim.waived else 'Minor'}: {owner}{claim.verdict}." for owner, claim in lesser),
        *_notes(results),
    ]


def _notes(results: Results) -> list[str]:
    cohort, notes = results.cohort, list(results.cohort.warnings) if results.cohort else []
    notes += [*results.warnings, *history.first_screen_notes(results)]
    owners: dict[str, list[str]] = {}
    for model in results.models:
        for warning in model.warnings:
            owners.setdefault(warning, []).append(model.name)
    notes += [f"{listing(names)}: {warning}" for warning, names in owners.items()]
    if cohort and results.headline and results.family in ("interactive", "detection"):
        rows = filter(None, (model.find(cohort.evaluate_on[0], *results.headline) for model in results.measured))
        if len({(row.n_cases, row.n_events) for row in rows}) > 1:
            notes.append("The models' headlines rest on different cases or objects, and cannot be compared.")
    if cohort and "train" in cohort.evaluate_on:
        notes.append("Results on 'train' show how well a model fits its own training data, and nothing more.")
    unlisted = [model.name for model in results.models if not model.model.trained_on]
    if cohort and not lists_training(cohort.partitions) and 0 < len(unlisted) < len(results.models):
        notes.append(f"{listing(unlisted)}: with no `trained_on`, overlap with the training patients was not checked.")
    return notes


def banner(results: Results, outcome: Outcome) -> Notice:
    claims = [claim for _, claim in _claims(results)]
    if outcome.exit_code == Exit.PASSED:
        minor, waived = sum(not claim.waived for claim in claims), sum(bool(claim.waived) for claim in claims)
        caveats = [count(minor, "minor finding")] if minor else []
        caveats += [count(waived, "waived finding")] if waived else []
        caveats += [count(len(notes), "note")] if (notes := _notes(results)) else []
        unchecked = (
            "Patient overlap could not be checked." if "PATIENT_OVERLAP" in results.split_gate.not_checked else ""
        )
        text = sentences(
            "No gate that ran has failed.", f"Read the {' and '.join(caveats)} below." if caveats else "", unchecked
        )
        return Notice("warn" if caveats or unchecked else "pass", "Passed", [("", text)])
    if outcome.exit_code == Exit.BLOCKED and not any(claim.fails for claim in claims):
        return Notice(
            "fail", "Blocked", [("", "No gate has failed, but a release is enforced, and its verdict is not replace.")]
        )
    if outcome.exit_code == Exit.BLOCKED:
        codes = listing(dict.fromkeys(claim.verdict for claim in claims if claim.fails))
        effect = (
            "Do not rely on the numbers below."
            if results.measured
            else "No metric is computed or shown until it is mended."
        )
        return Notice("fail", "Blocked", [("", f"A gate failed with {codes}. {effect}")])
    cause = "A step crashed." if outcome.exit_code == Exit.FAULT else "An input could not be used."
    lacking = [model.name for model in results.models if not model.estimates]
    effect = f"There are no results for {listing(lacking)}." if results.measured and lacking else ""
    return Notice("fail", "Error", [("", sentences(cause, effect if results.measured else "Nothing was measured."))])


def failures(results: Results) -> Iterator[Block]:
    for model in results.models:
        if model.crash:
            yield Notice("fail", f"{model.name} was not measured", [("", model.crash)])
    for problem in _problems(results):
        found = f"{problem.cause}{f' ({problem.ids})' if problem.ids and results.show_ids else ''}."
        place = ", ".join(filter(None, (Path(problem.file).name, problem.where)))
        yield Notice(
            "fail", "Bad input", [("Where", place), ("Found", found[0].upper() + found[1:]), ("To do", problem.remedy)]
        )
    for owner, claim in _claims(results):
        if claim.fails:
            yield _notice(owner, claim, results)


def gates(results: Results) -> list[Block]:
    rows = [_gate_row("Leakage audit", results.split_gate), _gate_row("Validation design", results.design_gate)]
    alike = grouped(
        (tuple(_gate_row(gate.gate.capitalize(), gate)), model.name) for model in results.models for gate in model.gates
    )
    rows += [[Cell(f"{kind.text} of {listing(names)}"), *cells] for (kind, *cells), names in alike.items()]
    blocks: list[Block] = [Table("", ["Gate", "Result", "Basis"], rows, n_labels=3)]

    used = {claim.verdict for _, claim in _claims(results) if claim.waived}
    items = [
        f"Waived, {code}: {reason}{'' if code in used else ' (no gate gave this verdict)'}"
        for code, reason in results.settings.waivers.items()
    ]
    items += [
        f"Minor, {owner}{claim.verdict}: {claim.finding}"
        for owner, claim in _claims(results)
        if not claim.fails and not claim.waived
    ]
    items += [f"Note: {note}" for note in _notes(results)]
    unchecked = [*results.split_gate.not_checked, *results.design_gate.not_checked]
    if gap := results.pixels.get("not_checked"):
        items.append(f"{'Partly' if results.pixels['n_pictures'] else 'Not'} checked for duplicate images. {gap}")
        unchecked = [code for code in unchecked if code not in PIXEL_CODES]
    if unchecked:
        items.append(f"Not checked: {listing((_UNCHECKED_TOPICS.get(code, code) for code in unchecked), most=20)}.")
    return [*blocks, Bullets(items)] if items else blocks


def lesser_findings(results: Results) -> list[Block]:
    return [_notice(owner, claim, results) for owner, claim in _claims(results) if not claim.fails]


def _problems(results: Results) -> list[Problem]:
    return list(
        dict.fromkeys([*results.problems, *(problem for model in results.models for problem in model.problems)])
    )


def _claims(results: Results) -> list[tuple[str, Claim]]:
    """Each claim once, after the names of the models that it is about."""
    owners: dict[Claim, list[str]] = {claim: [] for claim in (*results.split_gate.claims, *results.design_gate.claims)}
    for model in results.models:
        for claim in (claim for gate in model.gates for claim in gate.claims):
            owners.setdefault(claim, []).append(model.name)
    return [
        (f"{listing(names)}: " if names else "", claim)
        for claim, names in owners.items()
        if claim.verdict != NOT_CHECKED
    ]


def _notice(owner: str, claim: Claim, results: Results) -> Notice:
    if claim.ids and not results.show_ids:
        claim = replace(claim, ids="The ids are in the gate's file under qc/; `show_ids: true` prints them here.")
    lines = [
        ("Found", sentences(claim.finding, claim.ids)),
        ("Where", Path(claim.where).name if claim.where.startswith("/") else claim.where),
        ("Why it matters", claim.why),
    ]
    lines.append(("Waived", claim.waived) if claim.waived else ("To do", claim.remedy))
    return Notice("fail" if claim.fails else "warn", f"{owner}{claim.verdict} ({claim.severity})", lines)


def _gate_row(name: str, gate: GateResult) -> list[Cell]:
    if not gate.ran:
        return [Cell(name), Cell("Not checked", tone="muted"), Cell(gate.claims[0].finding)]
    if gate.fails:
        result = Cell("Failed", tone="fail")
    elif "PATIENT_OVERLAP" in gate.not_checked:
        return [
            Cell(name),
            Cell("Incomplete", tone="warn"),
            Cell(f"{gate.basis} {gate.not_checked['PATIENT_OVERLAP']}"),
        ]
    elif any(claim.waived for claim in gate.claims):
        result = Cell("Waived", tone="warn")
    else:
        result = Cell("Passed, with remarks", tone="warn") if gate.claims else Cell("Passed", tone="pass")
    return [Cell(name), result, Cell(gate.basis)]
