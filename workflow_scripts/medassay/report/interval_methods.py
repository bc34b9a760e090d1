"""The Methods' account of the confidence intervals. It follows `stats/intervals.py` and `stats/shares.py`."""

from collections.abc import Iterable, Sequence

from medassay.grouping import grouped
from medassay.phrases import series
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import Results
from medassay.stats.calibration_error import N_SIMULATIONS
from medassay.stats.clusters import MOST_JACKKNIFE_GROUPS
from medassay.stats.estimates import MIN_PATIENTS, Estimate, IntervalMethod
from medassay.stats.intervals import MOST_JACKKNIFE_EXCESS
from medassay.stats.labels import averaged_over, class_name, in_a_sentence, is_a_class, split_name, subgroup_name

_MOST_EXAMPLES = 3


def statements(results: Results) -> list[str]:
    """Returns the sentences on each kind of interval that this assessment has."""
    return [
        *_resampling(results),
        NEW_PARAGRAPH,
        *_two_intervals(results),
        NEW_PARAGRAPH,
        *_multiplier(results),
        NEW_PARAGRAPH,
        *_long_tail(results),
        NEW_PARAGRAPH,
        *_unseen_failures(results),
        NEW_PARAGRAPH,
        *_proportions(results),
        NEW_PARAGRAPH,
        *_effective_size(results),
        NEW_PARAGRAPH,
        *_without_variation(results),
        NEW_PARAGRAPH,
        *_likelihood_ratios(results),
        NEW_PARAGRAPH,
        *_calibration_error(results),
    ]


def _resampled_unit(results: Results) -> str:
    return "patient" if results.is_patient_level else "case"


def _rows(results: Results, *methods: IntervalMethod) -> list[Estimate]:
    return [row for model in results.measured for row in model.estimates if row.interval_method in methods]


def _names(results: Results, rows: Iterable[Estimate]) -> list[str]:
    """Names each metric once, whatever its variants."""
    names = []
    for base_name, variants in grouped((row.definition.base_name, row.definition) for row in rows).items():
        base, labels = results.definition(base_name), {variant.label for variant in variants}
        if base.label != base_name:
            names.append(in_a_sentence(base.label))
        else:  # it exists only at levels, such as the rates of false positives
            names.append(in_a_sentence(variants[0].label) + (" (and at other levels)" if len(labels) > 1 else ""))
    return list(dict.fromkeys(names))


def _examples(names: Sequence[str]) -> str:
    if len(names) <= _MOST_EXAMPLES:
        return series(names)
    return f"such as {series(sorted(names, key=lambda name: '(' in name)[:_MOST_EXAMPLES])}"


def _resampling(results: Results) -> list[str]:
    settings, unit = results.bootstrap, _resampled_unit(results)
    if not results.is_patient_level:
        drawn = (
            "Because patients could not be identified, cases were drawn with replacement, so the CIs do not allow for "
            "correlation between cases from the same patient."
        )
    elif has_repeated_patients(results):
        drawn = "Patients were drawn with replacement, each with all of their cases (Field and Welsh 2007)."
    else:
        drawn = "Patients were drawn with replacement."
    shared_by = ["metric"]
    if results.settings.subgroups:
        shared_by.append("subgroup")
    if len(results.measured) > 1:
        shared_by.append("model")
    text = [
        f"Unless stated otherwise, {100 * settings.level:g}% confidence intervals (CIs) were calculated from "
        f"{settings.resamples:,} bootstrap resamples (random seed {settings.seed}).",
        drawn,
        f"Within each data set, the same resamples were used for every {series(shared_by)}.",
        "A resample in which a metric was undefined was omitted for that metric.",
    ]
    if any(row.has_note("NO_INTERVAL") for model in results.measured for row in model.estimates):
        text.append(f"A CI was reported only for an estimate that was based on at least {MIN_PATIENTS} {unit}s.")
        text.append(results.task.also_needed_for_a_ci.format(fewest=MIN_PATIENTS, counted=f"{unit}s"))
    return text


def has_repeated_patients(results: Results) -> bool:
    """Returns whether any evaluated patient is known to have several cases."""
    assert results.cohort
    sizes = [results.cohort.partitions[split] for split in results.splits]
    return results.is_patient_level and any(size["cases"] > size["patients"] for size in sizes)


def _two_intervals(results: Results) -> list[str]:
    by_scale = grouped((row.definition.scale, row) for row in _rows(results, "bootstrap"))
    if not by_scale:
        return []
    text = [
        "Two intervals were calculated from the resamples: the bootstrap percentile interval, and a Wilson-type "
        "interval (Wilson 1927), which allows for the precision of a metric depending on its value.",
        "The reported CI ran from the lower of the two lower limits to the higher of the two upper limits, because "
        "the percentile interval alone is too narrow in small samples.",
        "The Wilson-type interval contained every possible true value m that differed from the estimate by at most "
        "t times SE(m), where the multiplier t is defined in the next paragraph and SE(m) was the standard error that "
        "the metric would have if its true value were m.",
        "SE(m) was scaled so that, for m equal to the estimate, it was the standard deviation of the resampled values.",
    ]
    if has_repeated_patients(results):
        text.append(
            "Where patients had unequal numbers of cases, the jackknife standard error √Σu² (with u as defined below) "
            f"was used instead if it was larger, up to {MOST_JACKKNIFE_EXCESS:g} times that standard deviation."
        )
    if rows := by_scale.get("share"):
        text.append(
            f"For metrics that range from 0 to 1 ({_examples(_names(results, rows))}), SE(m) was taken "
            "to vary in proportion to √(m(1 - m))."
        )
    if rows := by_scale.get("amount"):
        text.append(
            f"For metrics that range from 0 upwards ({_examples(_names(results, rows))}), SE(m) was "
            "taken to vary in proportion to √m."
        )
    if rows := by_scale.get("other"):
        text.append(
            f"For the {series(_names(results, rows))}, SE(m) was taken to be constant, and the Wilson-type "
            "interval was truncated at the smallest and largest resampled values."
        )
    if rows := by_scale.get("difference"):
        text.append(f"For the {series(_names(results, rows))}, SE(m) was taken to be constant.")
    if "median" in by_scale:
        text.append("For medians, the percentile interval alone was used.")
        if has_repeated_patients(results):
            text.append(
                "Where patients had unequal numbers of cases, its percentiles were those that lie t standard "
                "deviations from the centre of a normal distribution, with each patient's number of cases in place of u."
            )
    return text


def _multiplier(results: Results) -> list[str]:
    assert results.cohort
    if not _rows(results, "bootstrap", "effective_size") and not results.candidates:
        return []
    unit, most = _resampled_unit(results), MOST_JACKKNIFE_GROUPS
    text = [
        f"The multiplier t was the {_upper_quantile(results)} quantile of Student's t distribution with 2(Σu²)²/Σu⁴ "
        "degrees of freedom (Satterthwaite 1946).",
        f"To obtain the values u, the metric was recalculated with each {unit} left out in turn, and the mean of "
        "these leave-one-out estimates was subtracted from each of them.",
    ]
    if any(results.cohort.partitions[split][f"{unit}s"] > most for split in results.splits):
        text.append(
            f"In a data set of more than {most} {unit}s, the {unit}s were sorted by identifier and assigned in "
            f"rotation to {most} groups, and one group was left out at a time."
        )
    return text


def _long_tail(results: Results) -> list[str]:
    if all(row.definition.is_median for row in _rows(results, "bootstrap")):
        return []
    return [
        "The CI of a single estimate, other than a median, was then widened in two ways where necessary.",
        "First, a few extreme observations can give an estimate a long tail on one side.",
        "On that side, the CI reached at least t + s(2z² + 1)/6 standard errors from the estimate (Johnson 1978), "
        f"where s = |Σu³|/(Σu²)^1.5 is the skewness and z is the {_upper_quantile(results)} quantile of the standard "
        "normal distribution.",
    ]


def _unseen_failures(results: Results) -> list[str]:
    if all(row.definition.is_median for row in _rows(results, "bootstrap")):
        return []
    unit, tail = _resampled_unit(results), 1 - results.bootstrap.level
    text = [
        "Second, a model may fail completely now and then, too rarely for the test set to show it.",
        f"A sample of n {unit}s without such a failure does not exclude a failure rate of r = 1 - {tail:g}^(1/n).",
        "The CI therefore reached at least the fraction r of the way from the estimate to the value for a complete "
        "failure.",
        "That value was the worse end of the metric's range, unless stated here, and a metric without such an end "
        "was not widened.",
        *_values_of_failures(results),
    ]
    if any(row.n_events for row in _rows(results, "bootstrap")):
        text.append(
            f"For a metric that depends on a smaller group, such as the {unit}s with {results.task.finding}, n was "
            "the size of that group."
        )
    if any(row.target == "macro" for row in _rows(results, "bootstrap")):
        text.append(
            f"For a mean over several groups, n was the number of groups times the size of the smallest, up to the "
            f"number of all {unit}s."
        )
    if has_repeated_patients(results):
        text.append(
            "Where patients had unequal numbers of cases k, n was the harmonic mean of that number and the effective "
            "number (Σk)²/Σk²."
        )
    return text


def _values_of_failures(results: Results) -> list[str]:
    rows = [row for row in _rows(results, "bootstrap") if row.definition.better and not row.definition.is_median]
    sentences = []
    for value, of_value in grouped((row.definition.failure_in_words, row) for row in rows).items():
        if value:
            sentences.append(f"For the {series(_names(results, of_value))}, it was {value}.")
    return sentences


def _calibration_error(results: Results) -> list[str]:
    if not _rows(results, "inverted_test"):
        return []
    return [
        "Chance alone makes an expected calibration error (ECE) larger than 0, so its CI did not come from the "
        "bootstrap.",
        f"Instead, for each possible true ECE, {N_SIMULATIONS:,} observed ECEs were simulated by adding normal errors "
        "to the gap between accuracy and confidence in each bin.",
        f"The covariance of those errors was estimated between {_resampled_unit(results)}s.",
        f"The CI held the estimate and each true ECE for which the estimate lay within the central "
        f"{100 * results.bootstrap.level:g}% of the simulated values.",
        "For the lower limit, the true gaps were assumed to lie in the bins with the clearest observed gaps, and for "
        "the upper limit, in all bins.",
    ]


def _upper_quantile(results: Results) -> str:
    return f"{(1 + results.bootstrap.level) / 2:g}"


def _without_variation(results: Results) -> list[str]:
    rows = [row for row in _rows(results, "bootstrap") if row.has_note("INTERVAL_BY_COUNT")]
    if not rows:
        return []
    counted, finding = f"{_resampled_unit(results)}s", results.task.finding
    denominators = {
        "positives": f"the number of {counted} with {finding}",
        "negatives": f"the number of {counted} without {finding}",
        "everyone": f"the number of {counted}",
        "rarer_side": f"the number of {counted} on which it was based or, if it compared two groups, the number in "
        "the smaller group",
    }
    text = [
        "Among the metrics whose CI came from the bootstrap, an estimate could be 0 in every resample or 1 in every "
        "resample, which gives no interval.",
        "Such estimates, which are marked by a note in the results, were given the exact binomial interval (Clopper "
        "and Pearson 1934) instead.",
    ]
    for side in dict.fromkeys(row.definition.rests_on for row in rows):
        of_side = [row for row in rows if row.definition.rests_on == side]
        example = _example_without_variation(results, of_side[0])
        lead = "1 estimate:" if len(of_side) == 1 else f"{len(of_side):,} estimates; for example,"
        text += [
            f"This applied to {lead} {example}.",
            f"For {'this estimate' if len(of_side) == 1 else 'these estimates'} only, the sample size was "
            f"{denominators[side]}, in the data set or subgroup concerned.",
        ]
    return text


def _example_without_variation(results: Results, row: Estimate) -> str:
    words = f"the {in_a_sentence(row.definition.label)}"
    if is_a_class(row.target) and results.task.names_its_targets(results):
        words += f" for {class_name(results.name_of(row.target))}"
    where = split_name(row.cohort) if row.subgroup == "all" else f"subgroup “{subgroup_name(row.subgroup)}”"
    return f"in the {where}, {words} was exactly {row.estimate:g}"


def _proportions(results: Results) -> list[str]:
    rows = _rows(results, "binomial", "effective_size")
    if not rows:
        return []
    names = _names(results, rows)
    which = "is a proportion" if len(names) == 1 else "are proportions"
    text = [
        f"For the {series(names)}, which {which}, the binomial interval (Clopper and Pearson 1934) was used instead "
        "of the bootstrap."
    ]
    metrics = {row.definition.base_name for row in rows}
    if any(row.definition.base_name in metrics for row in _rows(results, "bootstrap")):
        text.append(
            f"Where such a proportion was {averaged_over(results.target_noun)}, the average had a bootstrap CI."
        )
    return text


def _effective_size(results: Results) -> list[str]:
    if not _rows(results, "effective_size"):
        return []
    unit = _resampled_unit(results)
    return [
        f"Where a {unit} contributed several observations to such a proportion, its denominator N was replaced by an "
        "effective sample size (Korn and Graubard 1998).",
        f"For a {unit} with k observations, x of which counted towards the numerator of the proportion P, the "
        "residual was v = (x - kP)/(N - k).",
        f"Two provisional sample sizes were calculated: E = P(1 - P)/Σv², from the variance between {unit}s, and "
        f"K = N²/Σk², which assumes that the observations of each {unit} all agree.",
        "E was set to K if Σv² was 0.",
        "The effective sample size was E multiplied by (z/t)², which reduces E for the uncertainty in its own "
        "estimate, but it was never less than the smaller of E and K.",
        f"Here z was the {_upper_quantile(results)} quantile of the standard normal distribution, and t was "
        "calculated as above with v in place of u.",
        "Finally, so that listing every observation twice could not narrow the CI, the effective sample size was "
        "capped at N/g, where g was the largest whole number that divided every k and every x (usually 1).",
    ]


def _likelihood_ratios(results: Results) -> list[str]:
    has_ratios, has_predictive_values = _rows(results, "ratio_of_shares"), _rows(results, "likelihood_ratio")
    if not has_ratios and not has_predictive_values:
        return []
    statements = []
    if has_ratios:
        statements.append(
            "A likelihood ratio is a ratio A/B of two proportions, and its CI was derived from their CIs."
        )
    if has_predictive_values:
        statements += [
            "At an assumed prevalence, the CIs of PPV and NPV were derived from that of a ratio A/B of two "
            "proportions, with the prevalence treated as known.",
            "For PPV, A was the sensitivity and B was 1 - specificity; for NPV, A was the specificity and B was "
            "1 - sensitivity.",
        ]
    statements += [
        "With L and U denoting the lower and upper confidence limits, the CI of ln(A/B) extended "
        "√(ln²(A/L(A)) + ln²(U(B)/B)) below the estimate and √(ln²(U(A)/A) + ln²(B/L(B))) above it.",
        "If A or B was 0, the CI of the ratio ran from L(A)/U(B) to U(A)/L(B).",
    ]
    if has_predictive_values:
        statements.append("Bayes' rule converted these limits to predictive values.")
    return statements
