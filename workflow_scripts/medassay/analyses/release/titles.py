"""The few words that answer the question whether a candidate may be released."""

from collections.abc import Mapping, Sequence
from typing import Any

from medassay.phrases import sentences
from medassay.report.results import Results
from medassay.report.verdict import criteria_met, is_estimated_beyond_margin, joined, may_pass_with_more_data
from medassay.stats.labels import in_a_sentence, split_name

Decision = Mapping[str, Any]  # a candidate's entry in release.json
Difference = Mapping[str, Any]  # one of its criteria, or its worst subgroup


def title(results: Results, name: str, decision: Decision) -> str:
    """Returns the answer, without a full stop. It never says yes or "not yet" where there is a collapse."""
    verdict, baseline = decision["verdict"], decision["baseline"]
    if verdict == "invalid":
        return f"No: {name} could not be validly compared with {baseline}"
    deciding = [row for row in decision["criteria"] if row["verdict"] == verdict]
    if verdict == "keep":
        return f"No: {name} is worse than {baseline} in {_metrics(results, deciding)}, so it may not be released"
    if verdict == "replace":
        if decision.get("collapse"):
            return f"Despite a large loss, {name} meets {criteria_met(decision)}"
        return f"Yes: {name} may replace {baseline}, because it meets {criteria_met(decision)}"
    if decision.get("collapse"):
        return f"No: the data do not show that {_claim(results, name, baseline, deciding)}"
    if decision.get("error_budget", {}).get("error_rate") == 0:
        return f"Not on this test set: its error budget is spent, so it cannot show that {name} may replace {baseline}"
    answer = "Not yet" if may_pass_with_more_data(decision) else "Not on these results"
    return f"{answer}: {_what_is_undecided(results, name, decision, deciding)}"


def _what_is_undecided(results: Results, name: str, decision: Decision, undecided: Sequence[Difference]) -> str:
    baseline = decision["baseline"]
    if losses := [row for row in undecided if is_estimated_beyond_margin(row)]:
        metrics = _metrics(results, losses)
        if all(row["margin"] for row in losses):
            observed = f"the observed {metrics} of {name} is worse than that of {baseline} by more than is allowed"
            return f"{observed}, but {_what_is_too_small(losses)} to confirm this"
        return f"{name} may be worse than {baseline} in {metrics}, but {_what_is_too_small(losses)} to be sure"
    claim = _claim(results, name, baseline, undecided)
    if decision["patients_needed"]:
        return f"{_what_is_too_small(undecided)} to show that {claim}"
    return f"the data do not show that {claim}"


def _claim(results: Results, name: str, baseline: str, undecided: Sequence[Difference]) -> str:
    margin, metrics = undecided[0]["margin"], _metrics(results, undecided)
    if not any(row["margin"] for row in undecided):
        return f"{name} is better than {baseline} in {metrics}"
    if len({(row["metric"], row["margin"]) for row in undecided}) > 1:
        return f"{name} meets every release criterion"
    unit = results.definition(undecided[0]["metric"]).unit_in(results.task.file_units(results.measured[0]))
    return sentences(f"any loss in {metrics} from {baseline} to {name} is within {margin:g}", unit)


def _what_is_too_small(undecided: Sequence[Difference]) -> str:
    subgroups, splits = {row["subgroup"] for row in undecided}, {row["cohort"] for row in undecided}
    if "all" not in subgroups:
        return "one subgroup is too small" if len(subgroups) == 1 else f"{len(subgroups)} subgroups are too small"
    if len(splits) == 1:
        return f"the {split_name(min(splits))} is too small"
    return "the data sets are too small"


def _metrics(results: Results, criteria: Sequence[Difference]) -> str:
    labels = (in_a_sentence(results.definition(row["metric"]).label) for row in criteria)
    return joined(list(dict.fromkeys(labels)), most=3)
