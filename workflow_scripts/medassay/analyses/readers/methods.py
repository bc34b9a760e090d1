"""The Methods of a reader study."""

from medassay.analyses.readers.performance import FEWEST_FOR_A_VERDICT
from medassay.analyses.readers.view import View
from medassay.phrases import count, series
from medassay.report.parts import NEW_PARAGRAPH
from medassay.stats.labels import split_name


def who_read_what(view: View) -> str:
    panel, results = view.panel, view.results
    cases = count(panel["n_cases"], "case")
    if results.is_patient_level:
        cases += f" from {count(panel['n_patients'], 'patient')}"
    arms = f", in {count(len(view.arms), 'arm')} ({series(view.arms)})" if view.has_arms else ""
    readers = count(len(panel["readers"]), "reader")
    return f"In the reader study, {readers} read {cases} of the {split_name(results.first_split)}{arms}."


def design_in_words(view: View) -> str:
    if view.design["kind"] == "crossed":
        arms = " in every arm" if len(view.arms) > 1 else ""
        return f"Every reader read every case{arms} (a fully crossed design)."
    if view.design["kind"] == "split_plot":
        return (
            f"The readers formed {view.design['n_groups']} groups, and each read its own cases (a split-plot design)."
        )
    return "Some ratings were missing, and each reader was analysed on the cases that this reader rated in every arm."


def statements(view: View) -> list[str]:
    if not view.design:
        return [who_read_what(view)]
    said = [who_read_what(view), design_in_words(view)]
    if n_left_out := len(view.panel["readers"]) - len(view.design["readers"]):
        said.append(
            f"The {count(n_left_out, 'reader')} who helped to make the reference standard took no part in comparisons."
        )
    said += [*_metrics(view), NEW_PARAGRAPH, *_inference(view)]
    if view.findings.comparison:
        said += [NEW_PARAGRAPH, *_comparisons(view)]
    return said


def _metrics(view: View) -> list[str]:
    metrics, options, said = view.design["metrics"], view.options, []
    ratings = view.findings.content.get("ratings", {})
    if "auroc" in metrics and ratings["n_distinct"] > 2:
        said.append("Each reader's AUROC was the empirical (trapezoidal) area, in which a tie counts one half.")
    elif "auroc" in metrics:
        said.append("The readers gave only calls, so a reader's AUROC is the mean of sensitivity and specificity.")
    if options.threshold:
        said.append(f"A rating of {options.threshold} or higher counted as a positive call.")
    elif options.call_column:
        said.append("Sensitivity and specificity came from the decision that each reader recorded beside the rating.")
    if "accuracy" in metrics:
        positive = "each grade or higher" if ratings["kind"] == "grade" else "each class against the others"
        said.append(
            "Accuracy was the proportion of cases that were given the class of the reference standard. Sensitivity "
            f"and specificity were calculated for {positive}."
        )
    if "wafroc" in metrics:
        said.append(
            "The readers' marks were matched to the lesions by the rule for a model's marks. Each reader's result was "
            "the wAFROC area: the probability that a lesion is rated higher than every mark in a case without lesions "
            "(Chakraborty and Berbaum 2004). A tie counted one half, and each case with lesions counted equally. A "
            "case in which a reader made no mark was taken as read and found normal."
        )
    if "mae" in metrics:
        said.append("Each reader's error was the mean absolute difference from the reference value.")
    return said


def _inference(view: View) -> list[str]:
    metrics, unit = view.design["metrics"], "patient" if view.results.is_patient_level else "case"
    said = [
        "The readers' results were averaged, and each reader counted equally.",
        "Both readers and cases were treated as random samples, so that the conclusions apply to other readers and "
        "other patients (Obuchowski and Rockette 1995).",
        "The variance of the average had two parts. The first was the variance between the readers, divided by their "
        "number. The second was the mean covariance of two readers' results, or zero if that was negative.",
        f"The covariances came from a jackknife, which repeated the calculation and left out one {unit} at a time.",
    ]
    if view.design["kind"] != "crossed":
        said.append(f"Two readers' covariance came from the {unit}s that both had read, and was zero without any.")
    said.append(
        f"The {view.results.ci}s used the t distribution, with degrees of freedom that allow for both parts (Hillis "
        "2007). They were cut off at the limits of the metric."
    )
    if "mae" in metrics:
        said.append("A single reader's interval used the normal distribution and the jackknife standard error.")
        return said
    said.append("A single reader's interval was the exact binomial interval (Clopper and Pearson 1934).")
    if view.panel["n_cases"] > view.panel["n_patients"] or not {"auroc", "wafroc"}.isdisjoint(metrics):
        said.append(
            "For an area under a curve, or where patients had several cases, it used an effective sample size. This is "
            "the number of independent cases that would give the same variance."
        )
    return said


def _comparisons(view: View) -> list[str]:
    rows, said = view.findings.comparison, []
    baseline = f" in arm “{view.design['baseline']}”" if view.has_arms else ""
    if view.differences(of_models=False):
        said.append(f"Each reader's result in another arm was compared with that reader's result{baseline}.")
    if of_models := view.differences(of_models=True):
        said.append(
            f"A model was compared with each reader{baseline} on the cases that this reader had read, and the same "
            "analysis was applied to these differences."
        )
        if any(row.metric == "sensitivity" for row in of_models):
            said.append("A model's calls were those of its main results, and were not matched to the readers'.")
    primary = [row for row in rows if row.is_primary]
    if labels := list(dict.fromkeys(view.subject("all", row.metric, within_a_sentence=True) for row in primary)):
        said.append(f"The conclusion rested on {series(labels)}.")
    said.append("Superiority was concluded if the whole interval of the difference showed a gain.")
    if margin := view.options.margin:
        one_sided = 100 * (1 - view.results.bootstrap.level) / 2
        said.append(
            f"Non-inferiority was concluded if the interval ruled out a loss of {margin:g}, which is a one-sided test "
            f"at the {one_sided:g}% level."
        )
    said.append(f"No conclusion was drawn with fewer than {FEWEST_FOR_A_VERDICT} patients behind a metric.")
    if len(primary) > 1:
        said.append("The intervals and the two-sided p-values were not corrected for the number of comparisons.")
    said.append(
        "Two secondary analyses treated the readers as fixed (a z test) and the cases as fixed (a paired t test)."
    )
    if view.options.rare_failures == "allow_for" and "mae" not in view.design["metrics"] and (of_models or margin):
        said += [NEW_PARAGRAPH, *_rare_failures(view)]
    return said


def _rare_failures(view: View) -> list[str]:
    metrics, tail = view.design["metrics"], (1 - view.results.bootstrap.level) / 2
    said = [
        "A small study may contain none of the rare cases in which a model or an aid fails.",
        "A stricter lower limit was therefore used to conclude non-inferiority, or that a model was superior.",
        "If the interval reached a distance d below the difference, the stricter limit lay √(d² + u²) below it.",
        f"Here u = 1 - {tail:g}^(1/n), the highest failure rate that n patients without a failure leave plausible.",
    ]
    if "sensitivity" in metrics:
        said.append(
            "For sensitivity, n was the number of positive patients, and for specificity that of negative ones."
        )
    if "accuracy" in metrics:
        said.append("For accuracy, n was the number of patients.")
    if not {"auroc", "wafroc"}.isdisjoint(metrics):
        said.append(
            "For an area under a curve, u was halved, and n was the number of positive or of negative patients, "
            "whichever was smaller."
        )
    return [*said, "The tables show the intervals without this allowance."]
