"""The words for charts, signals and periods that the verdicts and the report share."""

from collections.abc import Mapping

from medassay.analyses.monitoring.periods import BASELINE, MONITORED
from medassay.stats.labels import class_name

# For each chart: its name, and what it means when it signals.
CHARTS = {
    "more_events": ("More positives than predicted", "more cases were positive{of} than the model predicted"),
    "fewer_events": ("Fewer positives than predicted", "fewer cases were positive{of} than the model predicted"),
    "wrong_calls": ("More wrong decisions", "the model was wrong more often than in the baseline"),
    "larger_error": ("Larger errors", "the model's errors were larger than in the baseline"),
    "higher_bias": ("Bias upwards", "the predictions were higher, against the reference, than in the baseline"),
    "lower_bias": ("Bias downwards", "the predictions were lower, against the reference, than in the baseline"),
}


def of_class(target: str, names: Mapping[str, str]) -> str:
    """Returns " for effusion", or nothing where there is only one class."""
    return f" for {class_name(names[target])}" if target in names else ""


def what_happened(chart: str, target: str, names: Mapping[str, str]) -> str:
    return CHARTS[chart][1].format(of=of_class(target, names))


def chart_name(chart: str) -> str:
    return CHARTS[chart][0]


def in_period(period: str) -> str:
    return {BASELINE: "in the baseline", MONITORED: "since monitoring began"}.get(period, f"in {period}")
