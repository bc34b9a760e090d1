"""The sentences of the Methods that say what the unit of analysis was, and how its cases were combined."""

from medassay.report.results import Results
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS
from medassay.tasks.classification.options import SOLE_OUTPUTS, Aggregate, ClassificationOptions, TopK


def statements(results: Results) -> list[str]:
    unit, options = results.unit, ClassificationOptions.of(results.settings)
    found = [f"The unit of analysis was the {unit}."]
    if unit == "case":
        return found
    if unit != "patient":
        whose = " of one patient" if results.is_patient_level else ""
        found.append(f"The cases{whose} with the same value in the column {unit} formed one unit.")
    found += _labels(results)
    kinds = {measured.model.scores for measured in results.measured}
    if options.aggregate == "vote":
        return [*found, *_votes(results, kinds)]
    if kinds.difference(SOLE_OUTPUTS):
        found.append(_scores(results, options.aggregate))
    if kinds.intersection(SOLE_OUTPUTS):
        found.append(_sole_outputs(results, options.aggregate))
    return found


def _their(results: Results) -> str:
    return "their" if results.unit == "patient" else "its"


def _labels(results: Results) -> list[str]:
    unit, task, their = results.unit, results.settings.task, _their(results)
    if task == "ordinal":
        return [f"The reference grade of a {unit} was the highest grade among {their} cases."]
    if task == "multiclass":  # all of a unit's cases have one class
        return []
    found = [f"A {unit} was positive for a finding if any of {their} cases was."]
    if results.cohort and results.cohort.reference.get("ignored"):
        found.append(f"A {unit} with no positive case was left out of a finding if any of {their} cases was.")
    return found


def _summary(aggregate: Aggregate | None) -> str:
    if isinstance(aggregate, TopK):
        return f"mean of the {aggregate.top_k} highest (or of all, if there were fewer)"
    return "maximum" if aggregate == "max" else "mean"


def _scores(results: Results, aggregate: Aggregate | None) -> str:
    unit, their = results.unit, _their(results)
    if results.settings.task == "ordinal" and aggregate == "max":
        return f"The scores of a {unit} were those of {their} case with the highest predicted grade."
    if results.settings.task == "ordinal" and isinstance(aggregate, TopK):
        return (
            f"The scores of a {unit} were the mean over {their} {aggregate.top_k} cases with the highest predicted "
            "grade (or over all, if there were fewer), with ties going to the higher expected grade."
        )
    return f"The score of a {unit} was the {_summary(aggregate)} of the scores of {their} cases."


def _sole_outputs(results: Results, aggregate: Aggregate | None) -> str:
    unit, their, task = results.unit, _their(results), results.settings.task
    if task == "ordinal":
        return (
            f"Where a model gave one number or grade per case, the output for a {unit} was the {_summary(aggregate)} "
            f"of the outputs for {their} cases, and was then assigned to a grade."
        )
    if task == "multiclass":
        return f"Where a model gave only classes, a {unit} had the most common one, or on a tie the one listed first."
    return (
        f"Where a model gave only classes, a {unit} was classified as positive if the {_summary(aggregate)} of the "
        f"predictions for {their} cases, as 0 and 1, was at least 0.5."
    )


def _votes(results: Results, kinds: set[str]) -> list[str]:
    unit, their = results.unit, _their(results)
    if results.settings.task in EXCLUSIVE_TASKS:
        return [
            f"Each case voted for its predicted class, and the score of a {unit} for a class was the proportion of "
            f"{their} cases that voted for it. A tie went to the class listed first."
        ]
    rule = "if its predicted probability was at least 0.5"
    if "call" in kinds:
        rule = "if the model classified it as positive" + (f" or {rule}" if len(kinds) > 1 else "")
    found = [f"A case voted positive {rule}, and the score of a {unit} was the proportion of positive votes."]
    if "call" in kinds:
        found.append(f"Where a model gave only classes, a {unit} was positive with at least half of the votes.")
    return found
