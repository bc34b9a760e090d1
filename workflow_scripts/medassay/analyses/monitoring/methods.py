"""The Methods of monitoring, from which a reviewer can draw the same charts."""

from collections.abc import Sequence

from medassay.analyses.monitoring.by_period import CLEAR_FALL
from medassay.analyses.monitoring.label_free import ALPHA, SMALLEST_DIFFERENCE
from medassay.analyses.monitoring.limits import HORIZON
from medassay.analyses.monitoring.options import Monitoring
from medassay.analyses.monitoring.plan import FEWEST_PATIENTS
from medassay.analyses.monitoring.series import HIGHER_BIAS, LARGER_ERROR, MORE_EVENTS, WRONG_CALLS
from medassay.analyses.monitoring.shown import Monitored
from medassay.analyses.monitoring.wording import chart_name
from medassay.phrases import count, listing
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import Results


def methods_of(results: Results, models: Sequence[Monitored]) -> list[str]:
    options, periods = models[0].options, models[0].facts["periods"]
    baseline, monitored = periods[0], periods[-1]
    statements = [
        f"Performance was monitored in the {count(monitored['n_cases'], 'case')} from {options.start} on, of which "
        f"{monitored['n_labelled']:,} had a label.",
        f"The baseline was the {count(baseline['n_cases'], 'earlier case')}, of which {baseline['n_labelled']:,} had a "
        "label.",
        "Cases without a label were counted, and left out of every estimate.",
        f"Results were estimated for the baseline and for each calendar {options.period}.",
        f"A period was flagged if its primary metric was worse than the baseline's by more than {CLEAR_FALL} bootstrap "
        "standard errors of the difference.",
        f"Without a signal, drift counted as not assessed if under {options.min_labelled:.0%} of the cases had a "
        "label.",
        "That share was required in the newest period, since the start, and in the fewest newest periods that together "
        f"had {FEWEST_PATIENTS} labels.",
        f"A verdict also needed {FEWEST_PATIENTS} labelled patients in the baseline, and as many after it.",
    ]
    charted = [model for model in models if model.facts["charts"]]
    if charted:
        statements += [NEW_PARAGRAPH, *_charts(results, charted, options), NEW_PARAGRAPH, *_limits(charted, options)]
    return [*statements, NEW_PARAGRAPH, *_label_free()]


def _chart_names(models: Sequence[Monitored]) -> set[str]:
    return {chart["chart"] for model in models for chart in model.facts["charts"]}


def _charts(results: Results, models: Sequence[Monitored], options: Monitoring) -> list[str]:
    charts, ratio = _chart_names(models), options.odds_ratio
    statements = [
        "Labelled cases entered cumulative sum (CUSUM) charts (Page 1954) by date, and within a day by their ids.",
        "Each chart started at S = 0, and each case with the weight W moved it to max(0, S + W).",
        "A value above the limit was a signal. A signal alone did not reset the chart.",
        "The start of a change was estimated as the first case after the chart had last been at 0.",
    ]
    if options.reviewed:
        days = listing(sorted(options.reviewed), most=len(options.reviewed))
        statements.append(f"A chart that had signalled was set to 0 after the day of its review ({days}).")
    if results.unit != "case" and LARGER_ERROR not in charts:
        statements.append(f"The cases of one {results.unit} and one day were combined, and entered the chart as one.")
    if MORE_EVENTS in charts:
        statements += [
            "The charts were risk-adjusted (Steiner et al. 2000): W = y ln R - ln(1 - p + R p), where y is the outcome "
            "(1 or 0) and p is the predicted probability.",
            f"For each class, one chart had the odds ratio R = {ratio:g} and the other R = {1 / ratio:.3g}.",
            "The model counted as miscalibrated in the baseline if the 95% confidence interval of its calibration "
            "intercept (Bonferroni-corrected over the classes) excluded 0, and the intercept was at least "
            f"ln({ratio:g})/4 from 0.",
            "A signal was then put down to the baseline if it vanished after adding that intercept to the logit of p.",
        ]
    if WRONG_CALLS in charts:
        statements.append(
            f"For a model without probabilities, W = y ln R - ln(1 - p + R p) with R = {ratio:g}, where y is 1 for a "
            "case with any wrong decision. For k such cases among the baseline's n, p = (k + 0.5)/(n + 1)."
        )
    if LARGER_ERROR in charts:
        followed = "One chart followed 1 minus each case's mean Dice score."
        if HIGHER_BIAS in charts:
            followed = "Three charts followed the absolute error, the signed error and its negative."
        statements += [
            followed,
            "Each value was ranked among the baseline's n values (at most 1,000, evenly spaced in their order).",
            "With r of those below it, ties counting half, its score z was the standard normal quantile of "
            f"(r + 0.5)/(n + 1), and W = z - {options.shift / 2:g}.",
        ]
    return statements


def _limits(models: Sequence[Monitored], options: Monitoring) -> list[str]:
    charts = _chart_names(models)
    if options.limit:
        statements = [f"The limit was set to {options.limit:g}, and its false-alarm rate was estimated by simulation."]
    else:
        statements = [
            f"Each limit was set by simulation, for an average of {options.run_length:,} cases to a false alarm."
        ]
        n_classes = max(len({chart["target"] for chart in model.facts["charts"]}) for model in models)
        if n_classes > 1:
            statements.append(f"That number was multiplied by {n_classes} for each chart, the number of classes.")
    statements.append("The simulation drew patients from the baseline with replacement, each with all their cases.")
    if MORE_EVENTS in charts:
        statements.append("Outcomes were drawn with the predicted probabilities.")
    baselines = [model.facts["fixed"]["baseline"] for model in models]
    if MORE_EVENTS in charts and any(baseline["n_cases"] > baseline["n_patients"] for baseline in baselines):
        statements.append(
            "One patient's cases tend to have the same outcome. So a share of the patients got one outcome for all "
            "their cases, drawn with their mean probability. To find that share, the pairs of one patient's cases with "
            "differing outcomes were counted in the baseline. The share was 1 minus the ratio of this count to the "
            "count that the probabilities predicted."
        )
    if charts & {WRONG_CALLS, LARGER_ERROR}:
        statements.append(
            "Chance in the baseline itself can inflate false alarms (Gandy and Kvaloy 2013), so each simulated run "
            "drew a baseline of its own. "
            f"A run length L was taken to mean a false alarm within c cases in a share 1 - exp(-c/L) of the "
            f"runs, where c is {HORIZON:,}, or L if that is less."
        )
    for model in models:
        fixed, its_charts = model.facts["fixed"], model.facts["charts"]
        limits = [f"{chart['limit']:g} ({chart_name(chart['chart']).lower()})" for chart in its_charts]
        values = f": {listing(limits)}" if len(limits) <= 3 and not options.limit else ""
        statements.append(f"The limits of {model.name} were fixed on {fixed['on']} (seed {fixed['seed']}){values}.")
        if model.facts["changes"]:
            statements += ["They had been changed after monitoring began.", *model.facts["changes"]]
    return [statement.replace("`", "") for statement in statements]


def _label_free() -> list[str]:
    return [
        "The model's numerical outputs and the shares of the subgroups were also compared, which needs no labels.",
        "The newest period and all monitored cases were compared with the baseline, and labelled cases with the "
        "unlabelled ones of the same period.",
        "Outputs were compared by their mean percentile rank.",
        f"A difference of at least {100 * SMALLEST_DIFFERENCE:g} percentage points gave a warning if p < {ALPHA:g} "
        "(t test with standard errors clustered by patient, Bonferroni-corrected).",
        "These comparisons never counted as evidence that the model still worked.",
    ]
