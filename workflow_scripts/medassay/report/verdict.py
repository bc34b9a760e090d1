"""How an assessment ended, and what qualifies that."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from medassay.cohort.partitions import lists_training
from medassay.cohort.unread_files import describe_unread
from medassay.errors import Exit, Problem
from medassay.grouping import grouped
from medassay.phrases import count, listing, sentences
from medassay.report import history
from medassay.report.blocks import Notice
from medassay.report.outcome import CaveatKind, Outcome
from medassay.report.results import Results
from medassay.verdicts import NOT_CHECKED, Claim

PATIENT_OVERLAP = "PATIENT_OVERLAP"  # the one check whose absence the report never leaves to the small print


def judge(results: Results) -> Outcome:
    """Returns the exit code, with the reasons for it and the caveats."""
    problems = all_problems(results)
    crashes = [f"{model.name}: {model.crash}" for model in results.models if model.crash]
    failed = [(owner, claim) for owner, claim in all_claims(results) if claim.fails]
    if crashes:
        code = Exit.FAULT
    elif problems:
        code = Exit.BAD_INPUT
    elif failed or held_back(results):
        code = Exit.BLOCKED
    else:
        code = Exit.PASSED

    messages, reasons = [*crashes, *(problem.describe() for problem in problems)], [*crashes]
    if problems:
        reasons.append(f"{count(len(problems), 'problem')} with the inputs.")
    for owner, claim in failed:
        messages.append(sentences(f"{owner}{claim.verdict}:", claim.describe(), f"Where: {claim.where}"))
        reasons.append(f"{owner}{claim.verdict}: {claim.finding}")
    on_candidates = [*held_back(results).values(), *_qualified_replacements(results)]
    messages += on_candidates
    reasons += on_candidates
    if results.unread:
        messages.append(str(describe_unread(results.unread, with_names=True)))
    unanswered = ""
    if code == Exit.PASSED and (notice := not_assessed(results)):
        unanswered = sentences(f"{notice.title}.", notice.lines[0][1])
        messages.append(unanswered)

    caveats = _caveats(results)
    return Outcome(
        code,
        messages=messages,
        reasons=reasons,
        releases={name: decision["verdict"] for name, decision in results.candidates.items()},
        caveats=[words for _, words in caveats],
        caveat_kinds=[kind for kind, _ in caveats],
        not_assessed=unanswered,
    )


def not_assessed(results: Results) -> Notice | None:
    """Returns what a part of the report says if it could not answer the question that the run was made for."""
    return next(filter(None, (part.not_assessed(results) for part in results.parts)), None)


def held_back(results: Results) -> dict[str, str]:
    """Returns, with `enforce`, each candidate that may not replace its baseline, and why."""
    if not results.release.get("enforce"):
        return {}
    return {
        name: f"{name}: the release verdict is {decision['verdict']}. {decision['reason']}"
        for name, decision in results.candidates.items()
        if decision["verdict"] != "replace"
    }


def criteria_met(decision: Mapping[str, Any]) -> str:
    """Returns words such as "all 3 release criteria", for a candidate that may replace its baseline."""
    n_criteria = len(decision["criteria"])
    if n_criteria == 1:
        return "the one release criterion that was set"
    return "both release criteria" if n_criteria == 2 else f"all {n_criteria} release criteria"


def may_pass_with_more_data(decision: Mapping[str, Any]) -> bool:
    """Whether the comparison is inconclusive, and nothing in it suggests an unacceptable loss."""
    if decision["verdict"] != "inconclusive" or decision.get("collapse"):
        return False
    return not any(map(is_estimated_beyond_margin, decision["criteria"]))


def is_estimated_beyond_margin(criterion: Mapping[str, Any]) -> bool:
    sign = -1 if criterion["better"] == "lower" else 1
    return bool(sign * (criterion["difference"] or 0) < -criterion["margin"])


def _qualified_replacements(results: Results) -> list[str]:
    """A bare `replace` would mislead wherever it is shown."""
    return [
        f"{name}: the release verdict is replace, with a caution. {sentences(*decision['remarks'])}"
        for name, decision in results.candidates.items()
        if decision["verdict"] == "replace" and decision.get("remarks")
    ]


def _caveats(results: Results) -> list[tuple[CaveatKind, str]]:
    """Returns what qualifies a pass wherever it is shown. None holds an id."""
    caveats: list[tuple[CaveatKind, str]] = []
    if results.models and (reason := results.split_gate.not_checked.get(PATIENT_OVERLAP)):
        caveats.append(("not_checked", f"Patient overlap could not be checked. {reason}"))
    if reason := results.pixels.get("not_checked"):
        caveats.append(("not_checked", f"The check for duplicate images is incomplete. {reason}"))
    for owner, claim in all_claims(results):
        if claim.waived:
            caveats.append(("waived", f"Waived: {owner}{claim.verdict}."))
        elif not claim.fails:
            caveats.append(("minor", f"Minor: {owner}{claim.verdict}."))
    caveats.extend(("note", note) for note in all_notes(replace(results, show_ids=False)))
    return caveats


def all_notes(results: Results) -> list[str]:
    """Returns the words of every warning for the first screen."""
    notes = []
    if results.unread:
        notes.append(str(describe_unread(results.unread, with_names=results.show_ids)))
    if results.cohort:
        notes += map(str, results.cohort.warnings)
    notes += map(str, results.warnings)
    notes += history.first_screen_notes(results)
    models_by_warning = grouped((str(warning), model.name) for model in results.models for warning in model.warnings)
    notes += [of_models(names, warning) for warning, names in models_by_warning.items()]
    for part in results.parts:
        notes += part.remarks(results)
    narrow = grouped((row.why_narrow, name) for name, row in results.lead_rows.items() if row.why_narrow)
    for reason, names in narrow.items():
        text = f"The confidence interval of the main result may be too narrow, because {reason}."
        notes.append(of_models(names, text))
    if "train" in results.splits:
        notes.append("Results for the training set show only how well a model fits the data that it was trained on.")
    if unlisted := unaudited_models(results):
        text = "No list of training patients was supplied, so overlap with the evaluated patients was not checked."
        notes.append(of_models(unlisted, text))
    return notes


def unaudited_models(results: Results) -> list[str]:
    """Returns the models whose training patients are not known, where the other models' are."""
    unlisted = [model.name for model in results.models if not model.model.trained_on]
    is_listed = not results.cohort or lists_training(results.cohort.partitions)
    return [] if is_listed or len(unlisted) == len(results.models) else unlisted


def all_problems(results: Results) -> list[Problem]:
    """Returns each fault in the inputs once."""
    problems = list(results.problems)
    for model in results.models:
        problems += model.problems
    return list(dict.fromkeys(problems))


def claims_with_models(results: Results) -> dict[Claim, list[str]]:
    """Returns each claim once, with the models that it is about. One about the study as a whole has none."""
    owners: dict[Claim, list[str]] = {claim: [] for gate in results.study_gates for claim in gate.claims}
    for model in results.models:
        for gate in model.gates:
            for claim in gate.claims:
                owners.setdefault(claim, []).append(model.name)
    return {claim: names for claim, names in owners.items() if claim.verdict != NOT_CHECKED}


def all_claims(results: Results) -> list[tuple[str, Claim]]:
    """Returns each claim once, after the names of the models that it is about."""
    return [(f"{listing(names)}: " if names else "", claim) for claim, names in claims_with_models(results).items()]


def of_models(names: Sequence[str], text: str) -> str:
    """Returns a text after the names of the models that it is about, if there are any."""
    if not names:
        return text
    return f"{'Model' if len(names) == 1 else 'Models'} {joined(names)}: {text}"


def joined(items: Sequence[str], *, most: int = 5) -> str:
    """Returns a list as a sentence has it, such as `a, b and c`."""
    if len(items) < 2 or len(items) > most:
        return listing(items, most=most)
    return f"{', '.join(items[:-1])} and {items[-1]}"
