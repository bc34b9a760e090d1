"""The sentences on the sites that a run's report and that of `medassay pool` share."""

from collections.abc import Sequence

from medassay.analyses.sites.evidence import Evidence
from medassay.analyses.sites.pooling import FEWEST_SITES, SMALL_SITES, UNCERTAIN_SPREAD, Pooled
from medassay.analyses.sites.scales import PoolingScale
from medassay.grouping import grouped
from medassay.phrases import count, listing, sentences, series
from medassay.report.blocks import Cell
from medassay.report.tables import number
from medassay.stats.labels import class_name, in_a_sentence, is_a_class, summary_name

QUESTION, TOPIC = "Will it work at another site?", "sites"

_ERRORS_OF_A_CLASSIFIER = {
    "auroc": "The standard error of one class's AUROC was DeLong's, with each patient's cases as a cluster (DeLong et "
    "al. 1988; Obuchowski 1997).",
    "oe_ratio": "The standard error of the log O/E ratio was the square root of 1/O - 1/N, for O positive cases among "
    "N. Where patients had several cases, it was the square root of the sum of d² over the patients, divided by O. A "
    "patient's d was the sum of the label minus the prevalence over that patient's cases.",
}


def percent(level: float) -> str:
    return f"{100 * level:g}%"


def name_of(pooled: Pooled, evidence: Evidence) -> str:
    """Returns a figure's name for the start of a line. It names the class only where there are several."""
    name = summary_name(pooled.target, pooled.metric)
    targets = {target for target, _ in evidence.keys}
    if is_a_class(pooled.target) and len(targets) > 1:
        name += f" for {class_name(evidence.target_names.get(pooled.target, pooled.target))}"
    return name[0].upper() + name[1:] if name.partition(" ")[0].islower() else name  # `mAP` stays as it is


def answer(pooled: Pooled, evidence: Evidence) -> Cell:
    """Returns the first screen's line on the headline."""
    name, rounding = in_a_sentence(name_of(pooled, evidence)), pooled.metric.rounding
    average = pooled.average
    if average and average.new_site:
        low, high = (number(end, rounding) for end in average.new_site)
        ci_low, ci_high = (number(end, rounding) for end in average.interval)
        is_doubtful = UNCERTAIN_SPREAD in pooled.notes or SMALL_SITES in pooled.notes
        detail = sentences(
            f"This is the {percent(evidence.level)} prediction interval.",
            f"The average over {pooled.n_sites} sites was {number(average.estimate, rounding)} "
            f"({percent(evidence.level)} CI {ci_low} to {ci_high}).",
            "The range for a new site may be too narrow." if is_doubtful else "",
            _on_those_left_out(pooled),
        )
        return Cell(f"At a new site like these, expect the {name} to lie between {low} and {high}.", detail)

    estimates = {site: value.estimate for site, value in pooled.values.items() if value.estimate is not None}
    shown = ""
    if estimates:
        worst, best = (choose(estimates, key=lambda site: pooled.badness(estimates[site])) for choose in (max, min))
        shown = f"The {name} was {number(estimates[worst], rounding)} at {worst}."
        if worst != best:
            shown = (
                f"The {name} ranged from {number(estimates[worst], rounding)} at {worst} to "
                f"{number(estimates[best], rounding)} at {best}."
            )
    reason = (
        f"A forecast needs at least {FEWEST_SITES} sites with a usable estimate, and there "
        f"{'is' if pooled.n_sites == 1 else 'are'} {pooled.n_sites or 'none'}."
    )
    return Cell("These results cannot say.", sentences(reason, shown, _on_those_left_out(pooled)), tone="warn")


def calibration_answers(all_pooled: Sequence[Pooled], evidence: Evidence) -> list[Cell]:
    """Returns a line on the O/E ratio at a new site, where the model has one such ratio and there is a forecast."""
    ratios = [pooled for pooled in all_pooled[1:] if pooled.metric.base_name == "oe_ratio"]
    if len(ratios) != 1 or not ratios[0].average or not ratios[0].average.new_site:
        return []
    low, high = (f"{end:.2f}" for end in ratios[0].average.new_site)
    text = f"Expect {low} to {high} times as many events there as the model predicts."
    return [Cell(text, f"This is the {percent(evidence.level)} prediction interval of the O/E ratio.")]


def _on_those_left_out(pooled: Pooled) -> str:
    return f"{count(len(pooled.left_out), 'site')} could not be pooled." if pooled.left_out else ""


def warnings_on_left_out(all_pooled: Sequence[Pooled], evidence: Evidence) -> list[str]:
    """Returns what must not be left to the details: that leaving a site out may have flattered the model."""
    found = []
    flattered = [pooled for pooled in all_pooled if pooled.worse_and_left_out]
    if flattered:
        pooled = flattered[0]
        values = [f"{site} ({number(x, pooled.metric.rounding)})" for site, x in pooled.worse_and_left_out.items()]
        others = f"The same holds for {count(len(flattered) - 1, 'other figure')}." if flattered[1:] else ""
        text = (
            f"The average {in_a_sentence(name_of(pooled, evidence))} over the sites may flatter the model, because it "
            f"leaves out a worse result at {listing(values)}."
        )
        found.append(sentences(text, others))
    # A rare class is missing at many a site, and the tables say so. Only the headline's target is worth a warning.
    of_the_headline = [pooled for pooled in all_pooled if pooled.average and pooled.target == all_pooled[0].target]
    unknown = dict.fromkeys(
        site for pooled in of_the_headline for site, value in pooled.left_out.items() if value.estimate is None
    )
    if unknown:
        found.append(
            f"Some results are missing or withheld at {listing(sorted(unknown))}, so the averages over the sites do "
            "not show how the model does there."
        )
    return found


def on_standard_errors(all_pooled: Sequence[Pooled], *, is_classifier: bool) -> list[str]:
    """Returns the sentences of the Methods on where a run of medassay gets each site's standard error."""
    metrics = {pooled.metric.name for pooled in all_pooled}
    stated = [sentence for metric, sentence in _ERRORS_OF_A_CLASSIFIER.items() if is_classifier and metric in metrics]
    has_others = any(
        not (is_classifier and pooled.metric.name in _ERRORS_OF_A_CLASSIFIER and is_a_class(pooled.target))
        for pooled in all_pooled
    )
    if has_others:
        opening = "Any other standard error" if stated else "Each site's standard error"
        stated.append(f"{opening} came from the same bootstrap or regression as the site's CI, without any widening.")
    return [*stated, "Each standard error was converted to the scale of the meta-analysis by the delta method."]


def methods(all_pooled: Sequence[Pooled], evidence: Evidence) -> list[str]:
    """Returns the sentences on the pooling itself. The caller says where the standard errors came from."""
    metrics = {pooled.metric.name: pooled.metric for pooled in all_pooled}.values()
    by_scale = grouped((PoolingScale.of(metric).name, in_a_sentence(metric.label)) for metric in metrics)
    scales = [f"the {scale} scale for the {series(labels)}" for scale, labels in by_scale.items()]
    rescaled = [metric for metric in metrics if PoolingScale.of(metric).name == "logit" and metric.lowest != 0]
    level = percent(evidence.level)
    has_prediction = any(pooled.average and pooled.average.new_site for pooled in all_pooled)
    return [
        f"The sites were pooled by random-effects meta-analysis, on {series(scales)} (Debray et al. 2017).",
        *(f"The {in_a_sentence(metric.label)} was first rescaled to run from 0 to 1." for metric in rescaled),
        "The variance between sites (τ²) was estimated by restricted maximum likelihood.",
        f"The {level} CI of the average used the Hartung-Knapp standard error and a t distribution with k - 1 degrees "
        "of freedom for k sites (Knapp and Hartung 2003).",
        "That standard error is too small when the sites happen to agree, so it was given a floor.",
        "Where τ² was 0, the floor was the usual inverse-variance standard error.",
        "Otherwise, the CI was never narrower than the usual CI from that standard error and the normal distribution.",
        f"The {level} prediction interval for a new site was the average ± t √(τ² + SE²), where SE was that standard "
        "error and t had k - 2 degrees of freedom."
        if has_prediction
        else "",
        f"No prediction interval was given for fewer than {FEWEST_SITES} sites.",
        "A site was listed but not pooled if it had no estimate or no standard error on that scale, as for an AUROC of "
        "exactly 1."
        if any(pooled.left_out for pooled in all_pooled)
        else "",
        "As a sensitivity analysis, such sites were added with a continuity correction of 0.5."
        if any(pooled.with_stand_ins for pooled in all_pooled)
        else "",
    ]
