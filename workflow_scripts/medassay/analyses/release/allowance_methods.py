"""The Methods text on the allowance for rare failures. It follows `resolution.py`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from medassay.analyses.release.wording import result_name
from medassay.grouping import grouped
from medassay.phrases import sentences, series
from medassay.report.interval_methods import has_repeated_patients
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import Results
from medassay.stats.clusters import MOST_JACKKNIFE_GROUPS
from medassay.stats.labels import in_a_sentence, summary_name

Entry = Mapping[str, Any]  # one criterion of release.json

_MOST_LISTED = 6  # of one metric's criteria; more are given as a range


def has_allowance(criteria: Sequence[Entry]) -> bool:
    return any(row.get("unseen_loss") for row in criteria)


def statements(results: Results, criteria: Sequence[Entry], counted: str) -> list[str]:
    """Returns the rule, and then its terms for each metric. `counted` is "patients" or "cases"."""
    subject = f"failures that are too rare to appear among the evaluated {counted}"
    if results.release.get("rare_failures") == "ignore":
        return [f"The optional allowance for {subject} was switched off, so the decision used the CIs alone."]
    if not has_allowance(criteria):
        return [f"No allowance was made for {subject}."]
    text = [
        f"The errors that the candidate made in the evaluated {counted} are already reflected in the CI.",
        f"The allowance was added regardless of them, for a rare kind of {counted.removesuffix('s')} that was not in "
        "the sample, and on which the candidate would fail completely although the baseline would not.",
        f"If none appears among n {counted}, the upper 95% confidence limit for their share of the population is 3/n "
        "(Hanley and Lippman-Hand 1983).",
        "The allowance was therefore a = 3c/n, where c was the loss from such a failure, on the scale of the metric.",
        "The distance d from the estimated difference to the unfavourable limit of its CI was increased to √(d² + a²).",
        "The reported CIs do not include the allowance.",
        *_adjustments(results, criteria),
        NEW_PARAGRAPH,
    ]
    if len(results.candidates) > 1:
        text.append("The following values are those of the last candidate to which each criterion applied.")
    alike = grouped(
        ((row["metric"], terms["cost_from"], terms["counted_as"], terms["n_classes"] > 1), row)
        for row in criteria
        if row["unseen_loss"] and (terms := row["allowance"])
    )
    for rows in alike.values():
        text += [_cost(results, rows[0], counted), _patients(results, rows[0], counted)]
        text += [_values(results, rows), NEW_PARAGRAPH]
    return [*text, *_without_allowance(results, [row for row in criteria if not row["unseen_loss"]])]


def _adjustments(results: Results, criteria: Sequence[Entry]) -> list[str]:
    text = []
    terms = [row["allowance"] for row in criteria if row["unseen_loss"] and row["allowance"]]
    if has_repeated_patients(results) and any(own["cost_from"] != "worst_patient" for own in terms):
        text.append(
            "Where a metric counted cases or lesions, each number of patients below was their effective number, "
            "(Σm)²/Σm² rounded down, where m was a patient's number of the cases or lesions concerned."
        )
    if any(own.get("multiplier", 3) != 3 for own in terms):
        text.append("Under the error budget, 3 was replaced by minus the natural logarithm of the significance level.")
    return text


def _label(results: Results, row: Entry) -> str:
    return in_a_sentence(summary_name(row["target"], results.definition(row["metric"])))


def _name(results: Results, row: Entry) -> str:
    definition = results.definition(row["metric"])
    noun = results.target_noun
    return in_a_sentence(result_name(definition, row["cohort"], row["subgroup"], row["target"], results.name_of, noun))


def _cost(results: Results, row: Entry, counted: str) -> str:
    definition, label = results.definition(row["metric"]), _label(results, row)
    if row["allowance"]["cost_from"] == "count":
        return f"For {label}, c was 1, because each observation was either right or wrong."
    if row["allowance"]["cost_from"] == "no_width":
        cost = sentences("1", definition.unit_in(results.task.file_units(results.measured[0])))
        return f"For {label}, c was set to {cost}, because both limits of the CI were 0 although the models differed."
    if row["allowance"]["cost_from"] == "worst_patient":
        effect = "change in the candidate's deviation from the ideal" if definition.distance_of else "improvement"
        left_out = f"one {counted.removesuffix('s')}"
        if results.cohort and results.cohort.partitions[row["cohort"]]["patients"] > MOST_JACKKNIFE_GROUPS:
            left_out = f"one of the {MOST_JACKKNIFE_GROUPS} groups of the jackknife"
        of_whom = "" if definition.distance_of else " in the candidate's result"
        return (
            f"For {label}, which has no worst value, c was n times the largest {effect}{of_whom} when {left_out} was "
            "left out."
        )
    worst = definition.worst
    result = f"the candidate's {label}"
    cost = f"the difference between {result} and {worst:g}" if worst else f"equal to {result}"
    if definition.base_name == "auroc":
        return (
            f"For {label}, a failure meant that a case was ranked wrongly against every case of the opposite class. "
            f"An AUROC calculated from that case alone would be 0, so c was {cost}."
        )
    return (
        f"For {label}, a failure was assumed to change the result of that {counted.removesuffix('s')} from the average "
        f"value to {worst:g}, so c was {cost}."
    )


def _patients(results: Results, row: Entry, counted: str) -> str:
    finding, terms = results.task.finding, row["allowance"]
    number = {
        "everyone": f"the number of {counted}",
        "positives": f"the number of {counted} with {finding}",
        "negatives": f"the number of {counted} without {finding}",
        "rarer_side": f"the number of {counted} with {finding} or the number without, whichever was smaller",
    }[terms["counted_as"]]
    if terms["n_classes"] == 1:
        both = ""
        if terms["counted_as"] == "rarer_side" and has_repeated_patients(results):
            both = " A patient with both positive and negative cases counted towards both numbers."
        return f"The value of n was {number}.{both}"
    noun = results.task.subgroup_view(results, row["cohort"]).target_noun
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return (
        f"Two kinds of failure were considered. For a failure in all {plural} at once, n was the total number of "
        f"{counted}. For a failure in the rarest {noun} alone, n was {terms['n_classes']} times {number}, "
        f"because that {noun} is only one of the {terms['n_classes']} {plural} in the average. The "
        "smaller n, which gives the larger allowance, was used."
    )


def _values(results: Results, rows: Sequence[Entry]) -> str:
    if len(rows) > _MOST_LISTED:
        sizes = _span((row["allowance"]["n_patients"] for row in rows), ",")
        allowances = _span((row["unseen_loss"] for row in rows), ".2g")
        return f"Over these {len(rows)} criteria, n was {sizes} and the allowance was {allowances}."
    values = [
        f"{row['unseen_loss']:.2g} (c = {row['allowance']['cost']:.3g}, n = {row['allowance']['n_patients']:,})"
        for row in rows
    ]
    if len(rows) == 1:
        return f"This gave an allowance of {values[0]}."
    each = (f"{_name(results, row)}, {value}" for row, value in zip(rows, values, strict=True))
    return f"This gave the following allowances: {'; '.join(each)}."


def _span(values: Iterable[float], form: str) -> str:
    ordered = sorted(values)
    smallest, largest = format(ordered[0], form), format(ordered[-1], form)
    return smallest if smallest == largest else f"{smallest} to {largest}"


def _without_allowance(results: Results, rows: Sequence[Entry]) -> list[str]:
    by_reason = grouped((_why_none(results, row), row) for row in rows)
    text = []
    for reason, alike in by_reason.items():
        names = [_name(results, row) for row in alike]
        subject = series(names) if len(names) <= _MOST_LISTED else f"{len(names)} further criteria"
        text.append(f"No allowance was made for {subject}, because {reason}.")
    return text


def _why_none(results: Results, row: Entry) -> str:
    definition = results.definition(row["metric"])
    if row["ci_low"] is None:
        return "the difference had no CI"
    if definition.is_median:
        return "rare failures do not change a median"
    if definition.worst is None:
        return "the metric has no worst value, and no patient stood out from the others"
    return "the candidate's result was already no better than that of a failure"
