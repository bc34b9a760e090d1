"""The metrics of regression. A difference is the prediction minus the reference, and the formulas are in `stats/`."""

from collections.abc import Callable
from dataclasses import replace

from medassay.stats.agreement import Agreement
from medassay.stats.arrays import Floats
from medassay.stats.metric import Metric

Formula = Callable[[Agreement], Floats]

MAE = Metric(
    name="mae",
    label="Mean absolute error",
    description="The mean absolute error is the average size of the difference between the prediction and the "
    "reference value.",
    better="lower",
    lowest=0,
    min_patients=30,
    rounding="significant",
    rests_on="everyone",
    failure_is="the mean absolute difference between the reference values of two cases",
)
# A measure of spread rests on the few largest errors, which a small sample misses.
RMSE = replace(
    MAE,
    name="rmse",
    label="Root mean squared error",
    description="The root mean squared error is the square root of the mean squared difference between the prediction "
    "and the reference value. It weighs large errors more than the mean absolute error does.",
    min_patients=200,
)
BIAS = Metric(
    name="bias",
    label="Bias",
    description="The bias is the mean of the prediction minus the reference value, and is best at 0.",
    better=None,
    ideal=0,
    interval_scale="difference",
    min_patients=20,
    rounding="significant",
    rests_on="everyone",
)
LOA_LOWER = replace(
    BIAS,
    name="loa_lower",
    label="Lower limit of agreement",
    description="The lower limit of agreement is the bias minus 1.96 standard deviations of the differences, and is "
    "best at 0. The standard deviation allows for several cases per patient.",
    citation="Bland and Altman 2007",
    min_patients=200,
)
LOA_UPPER = replace(
    LOA_LOWER,
    name="loa_upper",
    label="Upper limit of agreement",
    description="The upper limit of agreement is the bias plus 1.96 standard deviations of the differences, and is "
    "best at 0. About 95% of the differences lie between the two limits.",
)
CCC = Metric(
    name="ccc",
    label="CCC",
    description="Lin's concordance correlation coefficient measures how closely the predictions follow the line of "
    "equality, and is 1 for perfect agreement. It is higher in a cohort with a wider range of values.",
    better="higher",
    lowest=-1,
    highest=1,
    citation="Lin 1989",
    failure_value=-1,  # one wild prediction can cost far more than an average unrelated one
    min_patients=50,
    rests_on="everyone",
)
ICC = replace(
    CCC,
    name="icc",
    label="ICC(2,1)",
    description="The intraclass correlation coefficient ICC(2,1) measures the absolute agreement of a single "
    "prediction with its reference value, under a two-way random-effects model.",
    lowest=None,
    citation="Shrout and Fleiss 1979",
)
R2 = replace(
    CCC,
    name="r2",
    label="R²",
    description="The coefficient of determination is 1 minus the mean squared error divided by the variance of the "
    "reference values. It is below 0 for a model that does worse than their mean.",
    lowest=None,
    citation="",
    failure_value=-3,  # for a correlation of -1
)
PEARSON = replace(
    CCC,
    name="pearson",
    label="Pearson correlation",
    description="Pearson's correlation measures how closely the predictions and the reference values follow any "
    "straight line, so it ignores bias.",
    citation="",
)
SPEARMAN = replace(
    PEARSON,
    name="spearman",
    label="Spearman correlation",
    description="Spearman's correlation measures how well the predictions rank the cases, so it ignores bias.",
)
CALIBRATION_SLOPE = Metric(
    name="calibration_slope",
    label="Calibration slope",
    description="The calibration slope is the least-squares slope of the reference value on the prediction, and is "
    "best at 1. Below 1 the predictions are too extreme, and above 1 they vary too little.",
    better=None,
    ideal=1,
    interval_scale="difference",
    min_patients=50,
    rests_on="everyone",
)
# The next two test what the limits of agreement assume. They are no measure of quality.
PROPORTIONAL_BIAS = Metric(
    name="proportional_bias",
    label="Proportional bias",
    description="The proportional bias is the least-squares slope of the difference on the mean of the prediction and "
    "the reference value. It is 0 where the bias is the same at all values.",
    better=None,
    interval_scale="difference",
    min_patients=50,
    is_compared=False,
)
ERROR_TREND = Metric(
    name="error_trend",
    label="Trend in the scatter",
    description="The trend in the scatter is Pearson's correlation between a difference's distance from the bias and "
    "the mean of the prediction and the reference value. It is above 0 where errors grow with the value.",
    better=None,
    lowest=-1,
    highest=1,
    min_patients=100,
    is_compared=False,
)
WITHIN = Metric(
    name="within",
    label="Proportion within",
    description="The proportion of cases whose prediction differs from the reference value by no more than a "
    "`tolerance`. It is named for that tolerance, as in `within@5`.",
    better="higher",
    lowest=0,
    highest=1,
    is_counted=True,
    rests_on="everyone",
)

_NO_SPREAD = "the predictions and the reference values do not vary"
_ONE_IS_CONSTANT = "the predictions or the reference values are all the same"
_ONE_PATIENT = "it needs at least two patients"

# Each metric's formula, and why it may have no value.
FORMULAS: dict[Metric, tuple[Formula, str]] = {
    MAE: (Agreement.mae, "there are no cases"),
    RMSE: (Agreement.rmse, "there are no cases"),
    BIAS: (Agreement.bias, "there are no cases"),
    LOA_LOWER: (Agreement.loa_lower, _ONE_PATIENT),
    LOA_UPPER: (Agreement.loa_upper, _ONE_PATIENT),
    CCC: (Agreement.ccc, _NO_SPREAD),
    ICC: (Agreement.icc, _NO_SPREAD),
    R2: (Agreement.r2, "the reference values are all the same"),
    PEARSON: (Agreement.pearson, _ONE_IS_CONSTANT),
    CALIBRATION_SLOPE: (Agreement.calibration_slope, "the predictions are all the same"),
    PROPORTIONAL_BIAS: (Agreement.proportional_bias, _NO_SPREAD),
    ERROR_TREND: (Agreement.error_trend, "the values, or the sizes of the errors, do not vary"),
}
WHY_NO_SPEARMAN = _ONE_IS_CONSTANT
IN_UNITS = (MAE, RMSE, BIAS, LOA_LOWER, LOA_UPPER)  # those of the config's `units`
CORRELATIONS = (PEARSON.name, SPEARMAN.name)


def within(tolerance: float, units: str) -> Metric:
    level = f"{tolerance:.10g}"
    return WITHIN.at(level, with_units(level, units))


def with_units(number: str, units: str) -> str:
    return f"{number}{units}" if units in ("", "%") else f"{number} {units}"
