"""Which period each case falls in, and how many of a period's cases have a label."""

from collections import Counter
from dataclasses import dataclass
from datetime import date

from medassay.analyses.monitoring.options import Monitoring
from medassay.cohort.timeline import Timeline

BASELINE = "baseline"
MONITORED = "monitored"  # all periods from the start on, together


@dataclass(frozen=True)
class PeriodCount:
    period: str
    n_cases: int
    n_labelled: int

    @property
    def share_labelled(self) -> float:
        return self.n_labelled / self.n_cases if self.n_cases else 0.0


def period_of(day: str, options: Monitoring) -> str:
    """Returns a name such as 2024-W09, 2024-03, 2024-Q1 or 2024. Weeks are those of ISO 8601."""
    if day < options.start:
        return BASELINE
    if options.period == "week":
        year, week, _ = date.fromisoformat(day).isocalendar()
        return f"{year}-W{week:02d}"
    if options.period == "quarter":
        return f"{day[:4]}-Q{(int(day[5:7]) + 2) // 3}"
    return day[:7] if options.period == "month" else day[:4]


def count_periods(timeline: Timeline, options: Monitoring) -> list[PeriodCount]:
    """Returns the baseline, then each period that has a case, and last all those periods together."""
    periods = [period_of(day, options) for day in timeline.dates]
    n_cases = Counter(periods)
    n_labelled = Counter(period for period, has_label in zip(periods, timeline.is_labelled, strict=True) if has_label)
    names = [BASELINE, *sorted(n_cases.keys() - {BASELINE})]
    counts = [PeriodCount(name, n_cases[name], n_labelled[name]) for name in names]
    together = PeriodCount(MONITORED, n_cases.total() - n_cases[BASELINE], n_labelled.total() - n_labelled[BASELINE])
    return [*counts, together]
