"""The Methods text on a release, which has all that a reviewer needs to reach the same verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

from medassay.analyses.release import allowance_methods
from medassay.analyses.release.sizing import RESERVE
from medassay.analyses.release.wording import in_subgroup, metric_name
from medassay.grouping import grouped
from medassay.phrases import count, listing, sentences, series
from medassay.report.headline import has_median
from medassay.report.interval_methods import has_repeated_patients
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import Results
from medassay.stats.labels import class_name, is_a_class, split_name, subgroup_name

Entry = Mapping[str, Any]  # of release.json: a candidate's, or one of its criteria

_PAIRED_TESTS = {
    "delong": "Differences in AUROC were also tested with the method of DeLong et al. 1988{clustered}.",
    "jafroc": "Differences in AFROC, wAFROC, AFROC1 and wAFROC1 were also tested with a t test, using the standard "
    "error from a leave-one-out jackknife over {counted}.",
}
_FOR_CLUSTERS = (
    ", with placement values summed by patient (Obuchowski 1997). Each patient's sum of deviations within a class was "
    "divided by √(1 - v), where v was that patient's share of the cases of the class. The test used Student's t, with "
    "Satterthwaite's degrees of freedom over the two classes, each of which had 1/Σv² - 1"
)


def statements(results: Results) -> list[str]:
    """Returns the sentences, or none where no candidate could be compared."""
    compared = {name: decision for name, decision in results.candidates.items() if decision.get("criteria")}
    if not compared:
        return []
    decisions = list(compared.values())
    # A task may add a criterion for one candidate and not for another. The newest candidate's row is kept.
    by_key = {
        (row["cohort"], row["subgroup"], row["target"], row["metric"]): row
        for decision in decisions
        for row in decision["criteria"]
    }
    criteria = list(by_key.values())
    return [
        *_differences(results, compared),
        NEW_PARAGRAPH,
        *_margins(results, criteria),
        NEW_PARAGRAPH,
        *_rule(results, criteria),
        NEW_PARAGRAPH,
        *_correction(results, criteria, len(compared)),
        NEW_PARAGRAPH,
        *allowance_methods.statements(results, criteria, _counted(results)),
        NEW_PARAGRAPH,
        *_enforcement(results),
        *_size_needed(results, decisions, criteria),
        NEW_PARAGRAPH,
        *_further_tests(results, decisions),
    ]


def _counted(results: Results) -> str:
    return "patients" if results.is_patient_level else "cases"


def _differences(results: Results, compared: Mapping[str, Entry]) -> list[str]:
    by_baseline = grouped((decision["baseline"], name) for name, decision in compared.items())
    pairs = [
        f"the {'candidate' if len(names) == 1 else 'candidates'} {listing(names, most=10)} with the baseline {baseline}"
        for baseline, names in by_baseline.items()
    ]
    text = [
        f"The release decision compared {listing(pairs, most=10, separator='; ')}.",
        "Differences (candidate minus baseline) were paired: both models were evaluated on the same bootstrap "
        f"resamples of {_counted(results)}.",
        f"For every metric, including proportions, the {results.ci} of the difference spanned two intervals: the "
        "bootstrap percentile interval, and the estimate plus or minus t bootstrap standard errors.",
        "The multiplier t was calculated as above, from the leave-one-out differences.",
    ]
    criteria = (row for decision in compared.values() for row in decision.get("criteria", ()))
    if any(results.definition(row["metric"]).distance_of for row in criteria):
        text.append(
            "A metric that is best at an ideal value was judged on |a| - |b|, where a and b were the candidate's and "
            "the baseline's deviations from that value (for a ratio of observed to expected, the "
            "natural logarithms of the ratios). Intervals for ±a ± b were calculated in this way with half "
            "the error rate. The upper limit was the smaller of those of |a| - b and |a| + b, each being the larger "
            "over the two signs of a, and the lower limit was found likewise with the models exchanged. For a "
            "single model, the CI of the distance held the distances of all values in the CI of the metric."
        )
    if _thresholds_differ(results):
        text.append("Each model was evaluated at its own threshold, which was held fixed in every resample.")
    return text


def _thresholds_differ(results: Results) -> bool:
    rows = (row for row in results.estimates_on(results.first_split) if row.metric == "threshold")
    by_target = grouped((row.target, row.estimate) for row in rows if row.estimate is not None)
    return any(len(set(thresholds)) > 1 for thresholds in by_target.values())


def _margins(results: Results, criteria: Sequence[Entry]) -> list[str]:
    """Gives every criterion, in one sentence for those that differ only in their class or subgroup."""
    subgroups_of = grouped(
        ((row["cohort"], row["metric"], row["margin"], row["target"]), row["subgroup"]) for row in criteria
    )
    targets_of = grouped(
        ((split, metric, margin, tuple(subgroups), "" if is_a_class(target) else target), target)
        for (split, metric, margin, target), subgroups in subgroups_of.items()
    )
    text = []
    for (split, metric, margin, subgroups, _), targets in targets_of.items():
        definition = results.definition(metric)
        name = metric_name(definition, targets[0], results.name_of, results.target_noun)
        if len(targets) > 1:
            classes = [class_name(results.name_of(target)) for target in targets]
            name = f"{definition.label} for each of {series(classes)}"
        if has_median(results, metric):
            noun = results.target_noun
            mean = f"each {noun}'s mean over the {results.unit}s, then averaged over the {noun}s"
            name += f" ({mean})" if targets == ["macro"] else f" (as the mean over {results.unit}s, not the median)"
        requirement = "had to show superiority (a margin of 0)"
        if margin:
            unit = definition.unit_in(results.task.file_units(results.measured[0]))
            requirement = sentences(f"had a non-inferiority margin of {margin:g}", unit)
        n_criteria = len(targets) * len(subgroups)
        tally = f", which made {n_criteria} criteria" if 1 < n_criteria < len(criteria) else ""
        text.append(f"{name} {requirement} {_where(split, subgroups)}{tally}.")
    if len(criteria) == 1:
        return ["There was one release criterion.", *text]
    return [f"There were {len(criteria)} release criteria.", *text]


def _where(split: str, subgroups: Sequence[str]) -> str:
    levels = [subgroup for subgroup in subgroups if subgroup != "all"]
    places = [f"in the whole {split_name(split)}"] if "all" in subgroups else []
    if len(levels) == 1:
        places.append(f"{in_subgroup(levels[0])} in the {split_name(split)}")
    elif levels:
        names = "; ".join(map(subgroup_name, levels))
        places.append(f"in each of {len(levels)} subgroups of the {split_name(split)} ({names})")
    return " and ".join(places)


def _one_sided_level(results: Results) -> str:
    return f"{(1 - results.bootstrap.level) / 2:.4g}"


def _rule(results: Results, criteria: Sequence[Entry]) -> list[str]:
    is_single = len(criteria) == 1
    limit = "the unfavourable limit of the CI of the difference"
    rejection = "the whole CI" if is_single else "the whole CI for any criterion"
    left_aside = ["the error budget (described below)"] if results.release.get("error_budget") else []
    if allowance_methods.has_allowance(criteria):
        limit += ", extended by an allowance for rare failures (described below),"
        rejection += ", without the allowance,"
        left_aside.insert(0, "the allowance")
    test = f"Without {series(left_aside, 'or')}, this corresponds to" if left_aside else "This corresponds to"
    holm = " and this was confirmed after correction for multiple testing" if _is_corrected(criteria) else ""
    return [
        f"{'The' if is_single else 'A'} criterion was met if {limit} excluded a deterioration as large as the margin.",
        f"{test} a one-sided test at a significance level of {_one_sided_level(results)}.",
        f"The candidate was accepted as a replacement if {'the' if is_single else 'every'} criterion was met.",
        f"It was rejected if {rejection} showed a deterioration larger than the margin{holm}.",
        "Otherwise, the comparison was inconclusive.",
        "No decision was made if the difference for a criterion could not be calculated, or if the automatic checks "
        "found an unresolved fault that made the results of either model unreliable, such as patients shared between "
        "the training and test sets.",
    ]


def _is_corrected(criteria: Sequence[Entry]) -> bool:
    return sum(row["ci_low"] is not None for row in criteria) > 1


def _correction(results: Results, criteria: Sequence[Entry], n_candidates: int) -> list[str]:
    text = []
    if len(criteria) > 1:
        text.append(
            "Because acceptance required every criterion to be met, the CIs were not adjusted for multiplicity."
        )
    if _is_corrected(criteria):
        family = "all criteria" if all(row["ci_low"] is not None for row in criteria) else "the criteria that had a CI"
        text += [
            f"Rejection required a one-sided p-value below {_one_sided_level(results)} after adjustment over {family} "
            "by Holm's method (Holm 1979).",
            "The null hypothesis was that the deterioration did not exceed the margin.",
            "The unadjusted p-value was the larger of two values: the p-value of a t test with the bootstrap standard "
            "error, and the proportion of resamples in which the deterioration did not exceed the margin.",
        ]
    if account := results.release.get("error_budget"):
        text += _budget(results, account)
    elif n_candidates > 1:
        text.append("No correction was made for the number of candidates.")
    return text


def _budget(results: Results, account: Entry) -> list[str]:
    rates = grouped(
        (decision["error_budget"]["error_rate"], name)
        for name, decision in results.candidates.items()
        if "error_budget" in decision
    )
    text = [
        "The chance of wrongly accepting any of the candidates that were ever compared on this test set was limited to "
        f"{account['budget']:g} by Bonferroni's method.",
        f"Each new comparison was given a one-sided significance level of {account['share']:g}, until that error "
        "budget was spent.",
        "A comparison that had been made before kept its earlier level, and was counted once.",
        "For acceptance, the unfavourable confidence limit was recalculated at that level. The reported CIs were not.",
    ]
    for rate, names in rates.items():
        if rate:
            text.append(f"The level was {rate:g} for {listing(names, most=10)}.")
        else:
            text.append(f"Nothing was left for {listing(names, most=10)}, which therefore could not be accepted.")
    return [*text, f"In all, {account['spent']:g} had been spent on {count(account['n_comparisons'], 'comparison')}."]


def _enforcement(results: Results) -> list[str]:
    if not results.release.get("enforce"):
        return []
    return ["The release was blocked unless the candidate was accepted, so an inconclusive comparison also blocked it."]


def _size_needed(results: Results, decisions: Sequence[Entry], criteria: Sequence[Entry]) -> list[str]:
    if not any(decision["patients_needed"] for decision in decisions):
        return []
    counted = _counted(results)
    assumption = "assuming that the two models were truly equal"
    if gains := [row for row in criteria if row.get("expected_gain")]:
        each = (f"{row['expected_gain']:g} in {results.definition(row['metric']).label}" for row in gains)
        assumption = f"assuming a true gain of {series(list(dict.fromkeys(each)))}"
        assumption += ", and of 0 in the other criteria" if len(gains) < len(criteria) else ""
    allowance = ""
    if allowance_methods.has_allowance(criteria):
        allowance = f", and the allowance was assumed to be inversely proportional to the number of {counted}"
    text = [
        f"For an inconclusive comparison, the number of {counted} needed was the smallest that gave 80% power to meet "
        f"the criterion, {assumption}.",
        f"It was then increased by {RESERVE:.0%}, because the standard error was itself an estimate.",
        "The standard error was derived from the width of the CI by the normal approximation.",
        f"The standard error was assumed to be inversely proportional to the square root of the number of {counted}"
        f"{allowance}.",
    ]
    if any((row.get("allowance") or {}).get("cost_from") == "worst_patient" for row in criteria):
        text.append("For a metric without a worst value, the allowance was instead scaled like the standard error.")
    if len(criteria) > 1:
        text.append(
            "Where several criteria were inconclusive, the number was reported for the one that required the largest "
            "proportional increase in the sample."
        )
    if any(row["subgroup"] != "all" for row in criteria):
        text.append(f"For a criterion on a subgroup, the number refers to the {counted} in that subgroup.")
    return text


def _further_tests(results: Results, decisions: Sequence[Entry]) -> list[str]:
    methods = {method for decision in decisions for method in decision.get("paired_tests", ())}
    clustered = _FOR_CLUSTERS if has_repeated_patients(results) else ""
    text = [
        words.format(counted=_counted(results), clustered=clustered)
        for method, words in _PAIRED_TESTS.items()
        if method in methods
    ]
    if any(decision.get("subgroups_corrected") for decision in decisions):
        if text:
            sets = f"the {split_name(results.first_split)}" if len(results.splits) == 1 else "each evaluated data set"
            text.append(f"This was done in {sets} as a whole, and in each of its subgroups.")
        metrics = "each of the other performance metrics" if text else "each performance metric"
        has_several = results.task.names_its_targets(results)
        text += [
            f"Within each subgroup, the difference between the candidate and the baseline was tested against zero "
            f"by the paired bootstrap, for {metrics}, whether or not it was a release criterion.",
            "The two-sided p-value of the bootstrap was the larger of that of a t test with the bootstrap standard "
            "error, and twice the proportion of resamples on the less frequent side of zero.",
            "The p-values of all comparisons of the two models within subgroups were adjusted by Holm's method "
            "(Holm 1979) over all subgroups together, separately for each metric"
            + (f" and {results.target_noun}" if has_several else "")
            + (" in each data set." if len(results.splits) > 1 else "."),
            "The CIs of these differences were not adjusted.",
        ]
    if text:
        text.append("These additional tests did not affect the release decision.")
    return text
