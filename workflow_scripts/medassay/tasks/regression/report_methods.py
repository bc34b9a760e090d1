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
    if not has_repeated_patients(results) and not _has_repeated_cases(results):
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
        "The variance s² was the sum of the within-patient and the between-patient variance of the differences, both "
        "estimated by one-way analysis of variance, with a negative estimate set to 0.",
        "A patient who was drawn twice in a bootstrap resample counted as two patients.",
    ]


def _has_repeated_cases(results: Results) -> bool:
    """Where test folds overlap, a case has a prediction from each fold that held it out."""
    assert results.cohort
    cases = [results.cohort.splits[split] for split in results.splits]
    return any(len({results.cohort.case_ids[case] for case in members}) < len(members) for members in cases)


def coefficients(results: Results) -> list[str]:
    statements = [
        "Agreement was also summarised by the concordance correlation coefficient (CCC; Lin 1989), using the "
        "denominator n rather than n - 1 in its variances and covariance. It was further summarised by the intraclass "
        "correlation coefficient for the absolute agreement of "
        "single measurements under a two-way random-effects model, ICC(2,1) (Shrout and Fleiss 1979), with the model "
        "and the reference standard as the two raters."
    ]
    if results.unit == "patient" and has_repeated_patients(results):
        statements.append("The sample size in the mean squares of the ICC was the number of patients.")
    return statements


def trends() -> list[str]:
    return [
        "The limits of agreement assume that neither the bias nor the scatter of the differences depends on the "
        "magnitude, which was taken as the average of the prediction and the reference value.",
        "Dependence of the bias (proportional bias) was measured by the least-squares slope of the difference on the "
        "magnitude.",
        "Dependence of the scatter (the trend in the scatter) was measured by Pearson's correlation between the "
        "magnitude and the absolute deviation |difference - bias|; for this, the bias was not re-estimated in "
        "the bootstrap resamples.",
        "An assumption was reported as not met if the CI of its measure excluded 0 and the estimate, ignoring its "
        f"sign, was at least {LEAST_PROPORTIONAL_BIAS:g} for the slope or {LEAST_ERROR_TREND:g} for the correlation.",
    ]
