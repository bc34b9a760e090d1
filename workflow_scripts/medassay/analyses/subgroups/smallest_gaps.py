"""How large a difference must be to count as a clear gap. A large study finds differences that matter to nobody."""

from dataclasses import dataclass

from medassay.stats.metric import Metric

_CALIBRATION = ("calibration_intercept", "calibration_slope")
_ROUNDING = 1e-12  # 0.85 - 0.80 is a little under 0.05 in floating point


@dataclass(frozen=True)
class SmallestGap:
    """The least difference in one metric.

    Attributes:
        absolute: On the metric's own scale.
        relative: As a share of the larger value.
        if_errors_double: For a proportion of right answers, a smaller difference that is enough where one side has
            at least twice the other's proportion of errors, as with specificities of 0.97 and 0.99.
    """

    absolute: float = 0.0
    relative: float = 0.0
    if_errors_double: float | None = None

    def is_reached(self, first: float, second: float) -> bool:
        gap, larger = abs(first - second) + _ROUNDING, max(first, second)
        if self.if_errors_double is not None and gap >= max(self.if_errors_double, 1 - larger):
            return True
        return gap >= max(self.absolute, self.relative * larger)

    def in_words(self) -> str:
        """Returns the minimum size, or nothing where any difference counts."""
        if self.relative:
            return f"{self.relative:.0%} of the larger of the two groups' values"
        if self.if_errors_double is not None:
            return (
                f"{self.absolute:g}, or only {self.if_errors_double:g} if one group's error rate (1 minus the value) "
                "was at least twice the other's"
            )
        return f"{self.absolute:g}" if self.absolute else ""


def smallest_gap_of(definition: Metric) -> SmallestGap:
    """Any difference counts on a scale that has no range, such as decibels."""
    if definition.base_name in _CALIBRATION:
        return SmallestGap(absolute=0.2)
    if definition.highest == 1:
        counts_right_answers = definition.is_counted and definition.better == "higher"
        return SmallestGap(absolute=0.05, if_errors_double=0.01 if counts_right_answers else None)
    if definition.scale == "amount":
        return SmallestGap(relative=0.1)
    return SmallestGap()
