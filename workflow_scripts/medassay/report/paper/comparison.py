"""The table that compares each candidate with its baseline, by the criteria of the release."""

from collections.abc import Mapping
from typing import Any

from medassay.report.blocks import Cell, Table
from medassay.report.paper.cells import (
    NOT_MEASURED,
    Footnotes,
    capitalised,
    cohort_heading,
    metric_heading,
    number_cell,
)
from medassay.report.results import Results
from medassay.report.tables import value_cell
from medassay.stats.labels import subgroup_name

Criterion = Mapping[str, Any]  # as `release.json` has it

_DECISIONS = {
    "replace": "{candidate} may replace {baseline}",
    "keep": "{candidate} may not replace {baseline}, because it is worse on at least one criterion",
    "inconclusive": "the comparison is inconclusive, so {candidate} may not replace {baseline} yet",
    "invalid": "no valid comparison of {candidate} with {baseline} was possible",
}
_RESULTS = {"replace": "Met", "keep": "Failed", "inconclusive": "Inconclusive", "invalid": "Not assessable"}
_RARE_FAILURES = (
    "For this result, the unfavourable end of the interval was first extended to allow for failures that are too rare "
    "to appear in a sample of this size. The interval is shown without that allowance."
)
_HEADER = ("Criterion", "Result", "Baseline", "Candidate", "Difference", "Margin")


def decision_in_words(candidate: str, decision: Mapping[str, Any]) -> str:
    """Returns a clause, without a full stop."""
    return _DECISIONS[decision["verdict"]].format(candidate=candidate, baseline=decision["baseline"])


def comparison_table(results: Results, candidates: Mapping[str, Mapping[str, Any]]) -> Table | None:
    """Returns the criteria of these candidates, the newest first, and None if no criterion was judged."""
    criteria = [criterion for decision in candidates.values() for criterion in decision.get("criteria", ())]
    if not criteria:
        return None
    footnotes, rows = Footnotes(), []
    for name, decision in reversed(list(candidates.items())):
        title = f"{name} (candidate) compared with {decision['baseline']} (baseline): "
        mark = footnotes.mark(" ".join(decision.get("remarks", ())))
        rows.append([Cell(title + decision_in_words(name, decision), marks=mark)])
        rows += [_row(results, criterion, footnotes) for criterion in decision.get("criteria", ())]
    caption = (
        "Non-inferiority of the candidate compared with the baseline. The difference is candidate minus baseline. "
        f"Values in parentheses are {results.intervals}. A criterion is met if its interval rules out a loss as large "
        "as the non-inferiority margin, and it is failed if a loss larger than the margin is shown."
    )
    if any(len(decision.get("criteria", ())) > 1 for decision in candidates.values()):
        caption += " A failure must also withstand Holm's correction for the number of criteria."
    return Table(caption, _HEADER, rows, n_labels=2, footnotes=footnotes.texts)


def _row(results: Results, criterion: Criterion, footnotes: Footnotes) -> list[Cell]:
    rounding = results.definition(criterion["metric"]).rounding
    models = {model.name: model for model in results.measured}
    key = [criterion[field] for field in ("cohort", "target", "metric", "subgroup")]
    values = []
    for side in ("baseline", "candidate"):
        row = models[criterion[side]].find(*key) if criterion[side] in models else None
        values.append(number_cell(value_cell(row.estimate, None, None, rounding)) if row else NOT_MEASURED)
    mark = footnotes.mark(_RARE_FAILURES if criterion.get("unseen_loss") else "")
    return [
        Cell(_name(results, criterion)),
        Cell(_RESULTS[criterion["verdict"]], marks=mark),
        *values,
        number_cell(value_cell(criterion["difference"], criterion["ci_low"], criterion["ci_high"], rounding)),
        Cell(f"{criterion['margin']:g}"),
    ]


def _name(results: Results, criterion: Criterion) -> str:
    name, target = metric_heading(results, criterion["metric"]), criterion["target"]
    if target == "macro":
        name = f"macro {name}"
    elif target != "all" and results.task.names_its_targets(results):
        name += f" for {results.name_of(target)}"
    words = [capitalised(name)]
    if criterion["subgroup"] != "all":
        words.append(subgroup_name(criterion["subgroup"]))
    if len(results.splits) > 1 or criterion["cohort"] != "test" or (results.cohort and results.cohort.n_folds):
        heading = cohort_heading(results, criterion["cohort"])
        words.append(heading[0].lower() + heading[1:])
    if criterion.get("better") == "lower":
        words.append("lower is better")
    return "; ".join(words)
