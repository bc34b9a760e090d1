"""The times at which risks are judged."""

from dataclasses import dataclass

from medassay.stats.metric import Metric


@dataclass(frozen=True)
class Horizon:
    """A time since the start of follow-up, in the `units` of the reference standard. Those may be unknown."""

    time: float
    units: str = ""

    @property
    def level(self) -> str:
        """What follows the `@` in a metric's name."""
        return f"{self.time:.10g}"

    @property
    def words(self) -> str:
        """Such as `5 years`."""
        return duration(self.time, self.units)

    def of(self, metric: Metric) -> Metric:
        """Returns the metric at this horizon, such as `auroc@5`."""
        return metric.at(self.level, f"at {self.words}")


def duration(time: float, units: str) -> str:
    """Returns `5 years` or `1 year`, and `time 5` where the unit is not known."""
    number = f"{time:,.10g}"
    if not units:
        return f"time {number}"
    if time == 1 and units in ("hours", "days", "weeks", "months", "years"):
        return f"1 {units.removesuffix('s')}"
    return f"{number} {units}"


def rounded_duration(time: float, units: str) -> str:
    """The same for a time that was measured, whose last digits mean nothing to a reader."""
    return duration(round(time) if time >= 100 else float(f"{time:.3g}"), units)
