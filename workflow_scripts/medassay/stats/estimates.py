"""A number with its interval and with what it rests on: one row of `metrics.csv`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Protocol

from medassay.notes import Note, in_words
from medassay.stats.arrays import Floats
from medassay.stats.clusters import Clusters, by_jackknife_group
from medassay.stats.metric import Metric

# How an interval was calculated, for the Methods. It is empty where there is no interval.
IntervalMethod = Literal[
    "", "bootstrap", "binomial", "effective_size", "likelihood_ratio", "ratio_of_shares", "fit", "inverted_test"
]

MIN_PATIENTS = 5  # fewer positive or negative patients give an estimate and no interval


def _may_be_narrow(reason: str) -> Note:
    return Note("MAY_BE_NARROW", "This confidence interval may be too narrow, because {reason}.", reason=reason)


MAY_BE_NARROW = _may_be_narrow("it is based on few patients")  # the notes below have the same code
_FEW_HAVE_MOST = _may_be_narrow("a few patients supply most of the cases")
_OFTEN_IMAGED_DIFFER = _may_be_narrow(
    "patients with many cases fare differently from the rest, and a test set holds only a few of them"
)
_RARE_MISSES = _may_be_narrow(
    "a mean distance is dominated by missed structures, which are rare. Read the median and the rate of misses instead"
)
_ZERO_WIDTH = Note("ZERO_WIDTH", "The confidence interval has zero width, which understates the uncertainty.")

# Of `metrics.csv`. Each is an attribute of an `Estimate`.
COLUMNS = (
    "cohort",
    "subgroup",
    "target",
    "metric",
    "estimate",
    "ci_low",
    "ci_high",
    "unit",
    "n_patients",
    "n_cases",
    "n_events",
    "note",
)


@dataclass(frozen=True)
class Support:
    """The data that an estimate rests on."""

    unit: str  # of analysis
    n_patients: int
    n_cases: int
    n_events: int | None
    no_interval: str = ""  # why there are too few patients for one
    n_fewest: int | None = None  # the patients on the smaller side, where there are two
    clusters: Clusters | None = field(default=None, compare=False)  # None counts each patient as one case

    def for_mean_of(self, classes: Sequence["Support"]) -> "Support":
        """Returns these data as they stand behind a mean over the `classes`, which rests on the rarest."""
        n_fewest = min((one.n_fewest or one.n_patients for one in classes), default=None)
        clusters = self.clusters and self.clusters.for_mean_of([one.clusters for one in classes])
        return replace(self, n_fewest=n_fewest, clusters=clusters)


class Counted(Protocol):
    """A metric whose interval follows from its counts, with no resampling. `stats.shares` has most of the kinds."""

    @property
    def is_exact(self) -> bool: ...

    @property
    def method(self) -> IntervalMethod: ...

    def interval(self, level: float) -> tuple[float, float]: ...


@dataclass(frozen=True)
class Measure:
    """What is to be estimated: one metric of one class, structure or summary."""

    target: str
    definition: Metric
    support: Support
    if_undefined: str = ""  # the reason to give, should it have no value
    notes: tuple[Note, ...] = ()
    fixed: bool = False  # by construction, so that an interval would say nothing
    subgroup: str = ""  # where it is one of lesions, and not the slice's
    n_trials: int = 0  # for a share: the patients who could have moved it, where that is known
    share: Counted | None = None
    binned_gaps: Counted | None = None  # of a calibration error, whose interval follows from them
    failure_value: float | None = None  # in place of the metric's own, where it depends on the data or the config
    # Of each group of the jackknife, for a metric that moves in steps, so that leaving a group out does not show it.
    influence: Floats | None = field(default=None, compare=False)

    @property
    def metric(self) -> str:
        return self.definition.name

    def as_share(self) -> "Measure":
        """As a share of the patients that its support counts, so that a value of 0 or 1 still gets an interval."""
        return replace(self, n_trials=self.support.n_fewest or self.support.n_patients)

    def with_note(self, note: Note) -> "Measure":
        return replace(self, notes=(*self.notes, note))

    @property
    def counted(self) -> Counted | None:
        """What its interval follows from, if not from the resamples."""
        return self.share or self.binned_gaps

    @property
    def value_of_a_failure(self) -> float | None:
        """What the metric is on cases where the model fails outright. Rare failures do not move a median."""
        if self.definition.is_median:
            return None
        known = (self.failure_value, self.definition.failure_value, self.definition.worst)
        return next((value for value in known if value is not None), None)


@dataclass(frozen=True)
class Value:
    """What was found for a measure."""

    estimate: float | None
    interval: tuple[float, float] | None = None
    notes: tuple[Note, ...] = ()
    why_undefined: str = ""  # in place of the measure's own reason
    influence: Any = field(default=None, compare=False)  # each patient's, where the value is a fitted coefficient
    falls_without: Floats | None = field(default=None, compare=False)  # how far, for each group of the jackknife
    standard_error: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Estimate:
    """One row of `metrics.csv`. An undefined value is None, and a note says why."""

    cohort: str
    subgroup: str
    target: str
    definition: Metric
    estimate: float | None
    ci_low: float | None
    ci_high: float | None
    unit: str
    n_patients: int
    n_cases: int
    n_events: int | None
    notes: tuple[Note, ...] = ()
    interval_method: IntervalMethod = ""
    # Without the allowances that widen the interval. It is no column; the pooling of sites weighs by it.
    standard_error: float | None = field(default=None, compare=False)

    @property
    def metric(self) -> str:
        return self.definition.name

    @property
    def note(self) -> str:
        return in_words(self.notes)

    def cells(self) -> list[Any]:
        return [getattr(self, column) for column in COLUMNS]

    def has_note(self, code: str) -> bool:
        return any(note.code == code for note in self.notes)

    @property
    def why_narrow(self) -> str:
        """Why its interval may be too narrow, or "" if nothing suggests that."""
        return next((str(note.fields["reason"]) for note in self.notes if note.code == MAY_BE_NARROW.code), "")

    def with_note(self, note: Note) -> "Estimate":
        return replace(self, notes=(*self.notes, note))


def to_estimate(cohort: str, subgroup: str, measure: Measure, value: Value) -> Estimate:
    support, interval, notes = measure.support, value.interval, [*measure.notes]
    if value.estimate is None:
        interval = None
        notes = [Note("UNDEFINED", "Undefined: {reason}.", reason=value.why_undefined or measure.if_undefined)]
    elif measure.fixed:
        interval = None
    elif interval and support.no_interval:
        interval = None
        notes.append(Note("NO_INTERVAL", "No confidence interval is given: {reason}.", reason=support.no_interval))
    else:
        notes += value.notes
    if interval and interval[1] - interval[0] <= 1e-12 * max(1.0, abs(interval[0])):
        notes.append(_ZERO_WIDTH)
    elif interval and (warning := _why_narrow(measure, value)):
        notes.append(warning)
    ci_low, ci_high = interval or (None, None)
    return Estimate(
        cohort=cohort,
        subgroup=measure.subgroup or subgroup,
        target=measure.target,
        definition=measure.definition,
        estimate=value.estimate,
        ci_low=ci_low,
        ci_high=ci_high,
        unit=support.unit,
        n_patients=support.n_patients,
        n_cases=support.n_cases,
        n_events=support.n_events,
        notes=tuple(notes),
        interval_method=_interval_method(measure, value) if interval else "",
        standard_error=value.standard_error if interval else None,
    )


def _why_narrow(measure: Measure, value: Value) -> Note | None:
    """Returns a warning where simulated intervals on such data held the truth too seldom."""
    support, definition = measure.support, measure.definition
    if measure.share and measure.share.is_exact:
        return None
    if definition.follows_rare_misses:
        return _RARE_MISSES
    if (measure.n_trials or support.n_fewest or support.n_patients) < definition.min_patients:
        return MAY_BE_NARROW
    if support.clusters is None or support.clusters.cases_by_group is None:
        return None
    if support.clusters.rests_on_few(definition.min_patients):
        return _FEW_HAVE_MOST
    influence = _influence_by_group(measure, value)
    if influence is not None and support.clusters.depends_on_number_of_cases(influence):
        return _OFTEN_IMAGED_DIFFER
    return None


def _influence_by_group(measure: Measure, value: Value) -> Floats | None:
    if measure.influence is not None or measure.definition.is_median:
        return measure.influence
    if value.influence is not None:
        return by_jackknife_group(value.influence)
    return value.falls_without


def _interval_method(measure: Measure, value: Value) -> IntervalMethod:
    if measure.counted:
        return measure.counted.method
    return "bootstrap" if value.influence is None else "fit"


def estimates_to_json(estimates: Iterable[Estimate]) -> dict[str, Any]:
    """Thousands of rows share a few metrics, so each record is written once, and a row gives its position."""
    positions: dict[Metric, int] = {}
    rows = []
    for estimate in estimates:
        row = {name: _to_json(value) for name, value in vars(estimate).items()}
        row["definition"] = positions.setdefault(estimate.definition, len(positions))
        row["notes"] = [note.to_json() for note in estimate.notes]
        rows.append(row)
    return {"metrics": [asdict(metric) for metric in positions], "rows": rows}


def estimates_from_json(data: Mapping[str, Any]) -> list[Estimate]:
    metrics = [Metric(**metric) for metric in data["metrics"]]
    estimates = []
    for row in data["rows"]:
        numbers = {name: float(row[name]) for name in ("estimate", "ci_low", "ci_high") if isinstance(row[name], str)}
        notes = tuple(Note.from_json(note) for note in row["notes"])
        estimates.append(Estimate(**{**row, **numbers, "definition": metrics[row["definition"]], "notes": notes}))
    return estimates


def _to_json(value: object) -> object:
    """JSON has no infinity, which the PSNR of identical images is."""
    return str(value) if isinstance(value, float) and math.isinf(value) else value
