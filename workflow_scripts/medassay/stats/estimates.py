"""A number with its interval and with what it rests on: one row of `metrics.csv`."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Protocol

from medassay.notes import Note, in_words
from medassay.stats.metric import Metric

# How an interval was calculated, for the Methods. It is empty where there is no interval.
IntervalMethod = Literal["", "bootstrap", "binomial", "effective_size", "likelihood_ratio", "ratio_of_shares", "fit"]

MIN_PATIENTS = 5  # fewer positive or negative patients give an estimate and no interval
MAY_BE_NARROW = Note("MAY_BE_NARROW", "This confidence interval is based on few patients, so it may be too narrow.")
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


class Counted(Protocol):
    """A share whose interval follows from its counts, with no resampling. `stats.shares` has the kinds."""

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

    @property
    def metric(self) -> str:
        return self.definition.name

    def as_share(self) -> "Measure":
        """As a share of the patients that its support counts, so that a value of 0 or 1 still gets an interval."""
        return replace(self, n_trials=self.support.n_fewest or self.support.n_patients)

    def with_note(self, note: Note) -> "Measure":
        return replace(self, notes=(*self.notes, note))

    @property
    def may_be_narrow(self) -> bool:
        if self.share and self.share.is_exact:
            return False
        n_patients = self.n_trials or self.support.n_fewest or self.support.n_patients
        return n_patients < self.definition.min_patients


@dataclass(frozen=True)
class Value:
    """What was found for a measure."""

    estimate: float | None
    interval: tuple[float, float] | None = None
    notes: tuple[Note, ...] = ()
    why_undefined: str = ""  # in place of the measure's own reason
    influence: Any = field(default=None, compare=False)  # each patient's, where the value is a fitted coefficient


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
    elif interval and measure.may_be_narrow:
        notes.append(MAY_BE_NARROW)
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
    )


def _interval_method(measure: Measure, value: Value) -> IntervalMethod:
    if measure.share:
        return measure.share.method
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
