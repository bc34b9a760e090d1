"""The Methods sentences of regression, from which a reviewer can reproduce each number."""

from medassay.phrases import series
from medassay.report.interval_methods import has_repeated_patients
from medassay.report.parts import NEW_PARAGRAPH
from medassay.report.results import Results
from medassay.tasks.regression.doubts import LEAST_ERROR_TREND, LEAST_PROPORTIONAL_BIAS
from medassay.tasks.regression.metrics import with_units
from medassay.tasks.regression.options import RegressionOptions


def methods_sentences(results: Results) -> list[str]:
    options = RegressionOptions.of(results.settings)
    in_units = f", in {options.units}" if options.units else ""
    return [
        f"The difference for each case was the prediction minus the reference value{in_units}.",
        weighting(results),
        "The bias was the mean difference, the mean absolute error was the mean of the absolute differences, and the "
        "root mean squared error was the square root of the mean of their squares.",
        _tolerances(options),
        *limits_of_agreement(results, are_replicates=options.true_value == "constant"),
        NEW_PARAGRAPH,
        *coefficients(results),
        "R² was 1 minus the sum of the squared differences divided by the sum of the squared deviations of the "
        "reference values from their mean, and so could be negative.",
        "Pearson's and Spearman's correlations were also calculated, the latter with mid-ranks for ties.",
        "The calibration slope was the least-squares slope of the reference value on the prediction.",
        NEW_PARAGRAPH,
        *trends(),
    ]


def weighting(results: Results) -> str:
    if not has_repeated_patients(results):
        return ""
    if results.unit == "patient":
        return "Each patient had the same weight: a case was weighted by 1 divided by its patient's number of cases."
    return "Each case had the same weight, however many cases its patient had."


def _tolerances(options: RegressionOptions) -> str:
    if not options.tolerances:
        return ""
    amounts = with_units(series([f"{tolerance:.10g}" for tolerance in options.tolerances], "or"), options.units or "")
    return f"A case was within tolerance if its absolute difference did not exceed {amounts}."


def limits_of_agreement(results: Results, *, are_replicates: bool = False) -> list[str]:
    limits = "The 95% limits of agreement were the bias ± 1.96 s"
    if not has_repeated_patients(results):
        return [f"{limits}, where s was the sample standard deviation of the differences."]
    if are_replicates:
        return [
            f"{limits}, with s calculated for replicate measurements of a constant true value (Bland and Altman 2007).",
            "s² was the sample variance of the patients' mean differences plus (1 - h)(Wp + Wr), where h was the mean "
            "over patients of 1 divided by their number of cases, and Wp and Wr were the within-patient mean squares "
            "of the predictions and of the reference values.",
        ]
    return [
        f"{limits}, with s calculated for repeated pairs whose true value varies (Bland and Altman 2007).",
        "A one-way analysis of variance of the differences on patient gave the mean squares between (B) and within "
        "(W) patients.",
        "For N cases of n patients, with m cases each, s² was W + max(0, (B - W)/M), with M = (N² - Σm²)/((n - 1)N).",
        "A patient who was drawn twice in a bootstrap resample counted as two patients.",
    ]


def coefficients(results: Results) -> list[str]:
    statements = [
        "Agreement was also summarised by the concordance correlation coefficient (CCC; Lin 1989), with variances "
        "divided by the sample size, and by the intraclass correlation coefficient for the absolute agreement of "
        "single measurements under a two-way random-effects model, ICC(2,1) (Shrout and Fleiss 1979), with the model "
        "and the reference standard as the two raters."
    ]
    if results.unit == "patient" and has_repeated_patients(results):
        statements.append("The sample size in the mean squares of the ICC was the number of patients.")
    return statements


def trends() -> list[str]:
    return [
        "Two assumptions of the limits of agreement were checked against the mean of each prediction and its "
        "reference value.",
        "The proportional bias was the least-squares slope of the difference on that mean.",
        "The trend in the scatter was Pearson's correlation between that mean and the absolute deviation of the "
        "difference from the bias, which was held at its observed value in the resamples.",
        "An assumption was reported as not met if the CI excluded 0 and the absolute value was at least "
        f"{LEAST_PROPORTIONAL_BIAS:g} for the slope or {LEAST_ERROR_TREND:g} for the correlation.",
    ]
