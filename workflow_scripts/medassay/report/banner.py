"""The statement that heads a report. It says what was established, and nothing more."""

from collections.abc import Mapping
from typing import Any

from medassay.cohort.partitions import EXCLUDED, split_order
from medassay.errors import Exit
from medassay.phrases import count, sentences, series
from medassay.report import threats
from medassay.report.blocks import Notice
from medassay.report.outcome import Outcome
from medassay.report.results import Results
from medassay.report.verdict import (
    PATIENT_OVERLAP,
    all_claims,
    criteria_met,
    held_back,
    is_estimated_beyond_margin,
    joined,
    may_pass_with_more_data,
    not_assessed,
    unaudited_models,
)
from medassay.stats.labels import split_name
from medassay.verdicts import MAJOR

_MOST_NAMED_SETS = 4
_COPIED_IMAGES = ("DUPLICATE_IMAGES", "NEAR_DUPLICATE_IMAGES")


def banner(results: Results, outcome: Outcome, *, n_gaps: int = 0) -> Notice:
    """Returns the banner. It is green only if everything was checked and nothing was found.

    Args:
        n_gaps: How many things the first screen lists as not checked.
    """
    if outcome.exit_code == Exit.PASSED:
        passed = _passed(results, n_gaps)
        if unanswered := not_assessed(results):
            text = sentences(unanswered.lines[0][1], f"{passed.title}.", passed.lines[0][1])
            return Notice("warn", unanswered.title, [("", text)])
        return passed
    if outcome.exit_code == Exit.BLOCKED:
        return _blocked(results)
    if outcome.exit_code == Exit.FAULT:
        text = "A step of the analysis crashed or was stopped."
    else:
        text = "An input could not be used. Correct it and run the assessment again."
    if not results.has_results:
        text += " There are no results."
    elif lacking := [model.name for model in results.models if not model.estimates]:
        text += f" There are no results for {joined(lacking)}."
    return Notice("fail", "Error", [("", text)])


def _blocked(results: Results) -> Notice:
    failed = [claim for _, claim in all_claims(results) if claim.fails]
    if not failed:
        return Notice("fail", "Release blocked", [("", _why_held_back(results))])
    for part in results.parts:
        if own := part.blocked_banner(results, failed):
            return own
    found = f"The checks found {count(len(failed), 'serious problem')}, described below."
    advice = "No results are calculated until this is fixed."
    if results.has_results:
        advice = "Do not rely on the numbers in this report."
    return Notice("fail", "Blocked: the evaluation is not valid", [("", sentences(found, advice))])


def _why_held_back(results: Results) -> str:
    names = list(held_back(results))
    if len(names) > 1:
        return f"Every new model must pass the comparison with its baseline, and {joined(names, most=2)} did not."
    name, decision = names[0], results.candidates[names[0]]
    if decision["verdict"] != "inconclusive":
        return _comparison(name, decision)
    unmet = [row for row in decision["criteria"] if row["verdict"] != "replace"]
    required = "non-inferior" if any(row["margin"] for row in unmet) else "superior"
    rule = f"Release requires evidence that {name} is {required} to {decision['baseline']}, and this is lacking."
    return sentences(rule, f"In addition: {decision['collapse']}" if decision.get("collapse") else "")


def _passed(results: Results, n_gaps: int) -> Notice:
    # All of these are waived, or the run would be blocked.
    n_overruled = sum(claim.severity == MAJOR for _, claim in all_claims(results))
    n_warnings, doubt = len(threats.findings(results)), _main_doubt(results)
    name, decision = list(results.candidates.items())[-1] if results.candidates else ("", {})

    tone, checks = "warn", ""
    if n_overruled:
        title = "Passed only by exception"
        checks = f"The study team accepted {count(n_overruled, 'problem')} that would otherwise block the results."
    elif decision and decision["verdict"] != "replace":
        title = _release_not_supported(decision)
        checks = (
            f"Also read the {count(n_warnings, 'warning')} below." if n_warnings else "No check of the data failed."
        )
    else:
        title = "No check failed"
        if decision:
            title = "Release criterion met" if len(decision["criteria"]) == 1 else "Release criteria met"
        if n_warnings := n_warnings + len(decision.get("remarks", ())):
            title += f", with {count(n_warnings, 'warning')}"
            if not decision:
                title = f"Read the {count(n_warnings, 'warning')} below before relying on these results"
        elif not doubt:
            tone = "neutral" if n_gaps else "pass"
    release = sentences(_comparison(name, decision), decision.get("collapse") or "") if decision else ""
    check = "other check" if results.models and PATIENT_OVERLAP in results.split_gate.not_checked else "check"
    gaps = f"{count(n_gaps, f'{check} was', f'{check}s were')} not done (see below)." if n_gaps else ""
    findings = (checks, release) if n_overruled else (release, checks)
    return Notice(tone, title, [("", sentences(*findings, doubt or _established(results), _copies(results), gaps))])


def _release_not_supported(decision: Mapping[str, Any]) -> str:
    if may_pass_with_more_data(decision):
        return "Release not yet supported: more test data are needed"
    return "Release not supported"


def _comparison(name: str, decision: Mapping[str, Any]) -> str:
    verdict, baseline = decision["verdict"], decision["baseline"]
    if verdict == "replace":
        return f"Compared with {baseline}, {name} meets {criteria_met(decision)}."
    if verdict == "keep":
        return f"{name} is worse than {baseline} on at least one release criterion."
    if verdict == "invalid":
        return f"{name} could not be validly compared with {baseline}."
    if any(map(is_estimated_beyond_margin, decision["criteria"])):
        return (
            f"The comparison is inconclusive: on at least one criterion, {name} did worse than {baseline} by more than "
            "is allowed, but the true loss may be smaller."
        )
    return f"The comparison of {name} with {baseline} is inconclusive."


def _established(results: Results) -> str:
    if not results.models:
        return ""
    if results.split_gate.claims or not results.cohort:  # a finding on the ids or the images qualifies this
        return ""
    splits = sorted(set(results.cohort.partitions) - {EXCLUDED}, key=split_order)
    if "train" not in splits or results.cohort.n_folds or not 2 <= len(splits) <= _MOST_NAMED_SETS:
        return "No patient ID is shared between the training data and the evaluated data."
    names = [split_name(split).removesuffix(" set") for split in splits]
    return f"No patient ID is shared between the {series(names)} sets."


def _copies(results: Results) -> str:
    if any(claim.verdict in _COPIED_IMAGES for claim in results.split_gate.claims):
        return "Identical or nearly identical images were found in different data sets, which may inflate the results."
    return ""


def _main_doubt(results: Results) -> str:
    if results.models and PATIENT_OVERLAP in results.split_gate.not_checked:
        return "Patient overlap with the training data could not be checked."
    if unlisted := unaudited_models(results):
        return f"Patient overlap could not be checked for {joined(unlisted, most=2)}."
    if results.cohort and results.first_split == "train":
        return "The main result was measured on the training data."
    return ""
