"""The evaluated cases in time, with those whose label has not arrived yet. Only a monitored study has a timeline."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from medassay.cohort.cases import Cases
from medassay.cohort.columns import find_role, missing_role
from medassay.cohort.factors import Factor
from medassay.cohort.selection import Selection
from medassay.errors import InputError, Problem
from medassay.formats.dates import read_dates
from medassay.phrases import count, quoted
from medassay.settings import Assessment

NO_LABELS_YET = "No case has a label yet, so nothing could be measured."

_FindUnlabelled = Callable[[Cases, Collection[int], Assessment], Collection[int]]


@dataclass(frozen=True)
class Timeline:
    """Every case of the evaluated split, labelled or not. The cohort itself holds only the labelled ones.

    Attributes:
        dates: As 2024-12-31.
        patients: Equal for two cases exactly when they are one patient's.
        table_rows: Each case's row in an array of scores that holds every case.
        array_rows: The same for an array that holds only this split.
    """

    case_ids: list[str]
    case_keys: list[str]
    patients: list[str]
    dates: list[str]
    is_labelled: list[bool]
    table_rows: list[int]
    array_rows: list[int]
    factors: dict[str, Factor] = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Timeline":
        factors = {name: Factor(**factor) for name, factor in data["factors"].items()}
        return cls(**{**data, "factors": factors})

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "factors": {name: vars(factor) for name, factor in self.factors.items()}}


class NoLabelsYetError(InputError):
    """No cohort can be made, because every case still waits for its label. A run counts them, and measures nothing."""

    def __init__(self, file: str, timeline: Timeline) -> None:
        remedy = "Run again when labels have arrived."
        super().__init__(Problem(file, "", "no case has a label yet", remedy, code="MISSING_VALUE"))
        self.timeline = timeline


@dataclass(frozen=True)
class Waiting:
    """The rows that wait for a label, and the date of every row of the evaluated split."""

    rows: set[int]
    dates: dict[int, str]


def set_aside_unlabelled(selection: Selection, find_unlabelled: _FindUnlabelled) -> Waiting:
    """Takes the cases without a label out of the evaluated split."""
    cases, settings, split = selection.cases, selection.settings, selection.plan.evaluate_on[0]
    dates = _required_dates(cases, selection.rows[split], settings)
    rows = set(find_unlabelled(cases, sorted(selection.rows[split]), settings))
    if settings.unit == "patient":  # the labelled cases of a visit could alone make a positive patient look negative
        visits = {(selection.patients[row], dates[row]) for row in rows}
        rows = {row for row, date in dates.items() if (selection.patients[row], date) in visits}
    selection.rows[split] = selection.rows[split] - rows
    return Waiting(rows, dates)


def rows_in_time(selection: Selection, waiting: Waiting) -> list[int]:
    """Returns the rows of the timeline, by date and then by id."""
    rows, keys = selection.rows[selection.plan.evaluate_on[0]] | waiting.rows, selection.cases.ids.keys
    return sorted(rows, key=lambda row: (waiting.dates[row], keys[row]))


def timeline_of(
    selection: Selection, waiting: Waiting, array_rows: Mapping[int, int], factors: dict[str, Factor]
) -> Timeline:
    """Raises `NoLabelsYetError` if no case has a label. The `factors` are those of `rows_in_time`."""
    rows, ids = rows_in_time(selection, waiting), selection.cases.ids
    timeline = Timeline(
        case_ids=[ids.spellings[row] for row in rows],
        case_keys=[ids.keys[row] for row in rows],
        patients=[selection.patients[row] for row in rows],
        dates=[waiting.dates[row] for row in rows],
        is_labelled=[row not in waiting.rows for row in rows],
        table_rows=rows,
        array_rows=[array_rows[row] for row in rows],
        factors=factors,
    )
    if not any(timeline.is_labelled):
        raise NoLabelsYetError(selection.cases.table.path, timeline)
    return timeline


def _required_dates(cases: Cases, rows: Collection[int], settings: Assessment) -> dict[int, str]:
    """Returns the date of each of these rows, and refuses a row that has none."""
    column = find_role(cases.table, "date", settings.columns)
    if column is None:
        raise missing_role(cases.table, "date")
    dates = read_dates(cases.table, column, settings.date_format)
    if undated := sorted(row for row in rows if dates[row] is None):
        cause = f"{count(len(undated), 'case has', 'cases have')} no date, which monitoring needs"
        remedy = "Give each case the date of its examination, or give it the split 'excluded'."
        ids = quoted(cases.ids.spellings[row] for row in undated)
        raise cases.table.refuse(cause, remedy, rows=undated, column=column, ids=ids, code="MISSING_VALUE")
    return {row: str(dates[row]) for row in rows}
