"""All that monitoring found about one model, from which its verdicts and its tables are made."""

from dataclasses import dataclass, field

from medassay.analyses.monitoring.label_free import Difference
from medassay.analyses.monitoring.logbook import Entry
from medassay.analyses.monitoring.options import Monitoring
from medassay.analyses.monitoring.periods import PeriodCount
from medassay.analyses.monitoring.plan import Plan
from medassay.analyses.monitoring.signals import Miscalibration, Signal, Watched, review_of
from medassay.stats.estimates import Estimate


@dataclass(frozen=True)
class Findings:
    """The defaults are those of a study that has no labels.

    Attributes:
        counts: As `count_periods` gives them.
        withdrawn: The logbook's signals that no chart shows any longer.
        plan: None until the baseline is large enough and a monitored case has a label.
        n_charted_patients: The patients among the labelled cases since the start, or since the last review.
        last_labelled: The date of the newest of those cases.
        worse: The periods in which the headline is clearly worse than in the baseline.
        mean_scores: By period, over all its cases, for a model that gives one number for each case.
        unread_scores: Why the predictions of the cases without a label could not be read, if so.
        names: What a reader calls each class, where there are several.
    """

    options: Monitoring
    counts: list[PeriodCount]
    changes_of_plan: list[str]
    withdrawn: list[Entry]
    n_damaged_lines: int
    shifts: list[Difference]
    selective: list[Difference] = field(default_factory=list)
    plan: Plan | None = None
    watched: list[Watched] = field(default_factory=list)
    miscalibrated: list[Miscalibration] = field(default_factory=list)
    n_charted_patients: int = 0
    last_labelled: str | None = None
    headline: tuple[str, str] | None = None
    estimates: list[Estimate] = field(default_factory=list)
    worse: list[str] = field(default_factory=list)
    mean_scores: dict[str, float] = field(default_factory=dict)
    unread_scores: str = ""
    names: dict[str, str] = field(default_factory=dict)

    @property
    def all_signals(self) -> list[Signal]:
        """The earliest comes first."""
        return sorted((signal for chart in self.watched for signal in chart.signals), key=lambda signal: signal.date)

    @property
    def signals(self) -> list[Signal]:
        """Those that have not been reviewed."""
        return [signal for signal in self.all_signals if review_of(signal.date, self.options) is None]

    @property
    def reviewed_signals(self) -> list[Signal]:
        return [signal for signal in self.all_signals if review_of(signal.date, self.options)]

    @property
    def baseline(self) -> PeriodCount:
        return self.counts[0]

    @property
    def periods(self) -> list[PeriodCount]:
        """Those from the start on."""
        return self.counts[1:-1]

    @property
    def monitored(self) -> PeriodCount:
        """All the `periods` together."""
        return self.counts[-1]
