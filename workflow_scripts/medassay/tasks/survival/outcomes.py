"""The reference standard: each case's follow-up time, and whether it ended in the event."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from medassay.cohort.cohort import CaseRows, Cohort, ReferenceRead, split_names
from medassay.cohort.columns import available, find_stated, how_to_name, missing_role, require_named
from medassay.errors import Problems
from medassay.formats.tables import Column, Table
from medassay.formats.values import is_missing, parse_number, read_number_array, truth
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.labels import split_name
from medassay.tasks.survival.horizons import rounded_duration
from medassay.tasks.survival.options import SurvivalOptions

EVENT, CENSORED = "Event observed", "Censored"  # as a paper's Table 1 calls them

# A later list is looked at only where the earlier one finds nothing. No name here leaves doubt about what 1 means.
_USUAL_NAMES = {
    "time": (
        ("time", "time_to_event", "event_time", "survival_time", "follow_up_time"),
        ("follow_up", "futime", "duration", "survival_days", "survival_months", "survival_years"),
    ),
    "event": (("event", "event_observed", "event_indicator"), ("status", "observed", "death", "dead", "died")),
}
_MEANS_NO_EVENT = re.compile(r"cens|alive|living|survived|(event|disease)[ _-]?free$", re.IGNORECASE)


@dataclass(frozen=True)
class Outcomes:
    """The follow-up of some cases."""

    times: Floats
    events: Bools

    @classmethod
    def of(cls, cohort: Cohort) -> "Outcomes":
        """Those of every scored case, in the cohort's order."""
        reference = cohort.reference
        return cls(np.array(reference["times"], dtype=float), np.array(reference["events"], dtype=bool))

    def at(self, cases: Ints | Bools) -> "Outcomes":
        return Outcomes(self.times[cases], self.events[cases])

    def event_by(self, time: float) -> Bools:
        """An event at that very time counts."""
        return self.events & (self.times <= time)

    def followed_beyond(self, time: float) -> Bools:
        return self.times > time

    def conflicts_within(self, patients: Sequence[str]) -> list[list[int]]:
        """Returns the cases of each patient whose cases do not all have the same outcome."""
        outcomes = list(zip(self.times.tolist(), self.events.tolist(), strict=True))
        by_patient = grouped((patient, case) for case, patient in enumerate(patients))
        return [cases for cases in by_patient.values() if len({outcomes[case] for case in cases}) > 1]


def read_outcomes(cases: CaseRows, settings: Assessment) -> ReferenceRead:
    """Reads and checks the outcomes of the scored cases."""
    table, problems = cases.table, Problems()
    with problems.gathering():
        time_column = _time_column(table, settings)
        times = _read_times(table, time_column, cases.rows)
    with problems.gathering():
        event_column = _event_column(table, settings)
        events = _read_events(table, event_column, cases.rows, settings)
    problems.raise_any()

    outcomes = Outcomes(times, events)
    _refuse_repeats_that_differ(cases, time_column, event_column)
    if settings.unit == "patient":
        _refuse_patients_with_two_outcomes(cases, outcomes)
    evaluated = set(map(split_names(settings).name, settings.evaluate_on))
    for split in cases.splits:
        if split in evaluated or split != split_names(settings).name(settings.tune_on):
            with problems.gathering():
                _refuse_no_events(cases, split, outcomes, event_column)
            with problems.gathering():
                _refuse_horizons_out_of_reach(cases, split, outcomes, time_column, settings)
    problems.raise_any()

    note = Note(
        "OUTCOMES_READ",
        "Follow-up times were read from {time_column!r}. In {event_column!r}, {code} was read as an observed event, "
        "which gives {events} and {n_censored:,} censored among the scored cases.",
        time_column=time_column.name,
        event_column=event_column.name,
        code=0 if _is_censoring_flag(settings) else 1,
        events=count(int(events.sum()), "event"),
        n_censored=int((~events).sum()),
    )
    content = {"times": times.tolist(), "events": events.astype(int).tolist()}
    return ReferenceRead(content, [note], _doubts_about_name(event_column, settings))


def event_texts(table: Table, settings: Assessment) -> list[str]:
    """Returns `EVENT` or `CENSORED` for every row, scored or not, and nothing where the cell says neither."""
    flag_of_an_event = not _is_censoring_flag(settings)
    words = {flag_of_an_event: EVENT, not flag_of_an_event: CENSORED, None: ""}
    return [words[truth(cell)] for cell in _event_column(table, settings).cells]


def _is_censoring_flag(settings: Assessment) -> bool:
    return "censored" in settings.columns


def _find(table: Table, role: str, settings: Assessment) -> Column | None:
    """A column that the config names must exist: another one could hold a different endpoint."""
    if names := settings.columns.get(role):
        return find_stated(table, role, settings.columns) or require_named(table, names[0], f"`columns.{role}`")
    for usual_names in _USUAL_NAMES[role]:
        if column := find_stated(table, role, {role: usual_names}):
            return column
    return None


def _time_column(table: Table, settings: Assessment) -> Column:
    if column := _find(table, "time", settings):
        return column
    raise missing_role(table, "time")


def _event_column(table: Table, settings: Assessment) -> Column:
    if column := _find(table, "censored" if _is_censoring_flag(settings) else "event", settings):
        return column
    remedy = f"{how_to_name('event')} It must be 1 where the event was observed. {available(table)}"
    if name := next(filter(_MEANS_NO_EVENT.search, table.names()), None):
        remedy = (
            f"If {name!r} is 1 where follow-up was censored, set `columns: {{censored: {name}}}`. If it is 1 where "
            f"the event was observed, set `columns: {{event: {name}}}`."
        )
    raise table.refuse("no event column was found", remedy, code="MISSING_COLUMN")


def _read_times(table: Table, column: Column, rows: Sequence[int]) -> Floats:
    times = read_number_array(table, column, rows) + 0.0  # so that -0.0 is 0
    if negative := sorted(rows[case] for case in np.flatnonzero(times < 0).tolist()):
        cause = f"{count(len(negative), 'time is', 'times are')} negative: {quoted(column.cells_at(negative))}"
        remedy = "Give the time from the start of follow-up to the event, or to the last contact if there was none."
        raise table.refuse(cause, remedy, rows=negative, column=column, code="OUT_OF_RANGE")
    return times


def _read_events(table: Table, column: Column, rows: Sequence[int], settings: Assessment) -> Bools:
    flags = [truth(cell) for cell in column.cells_at(rows)]
    if unknown := sorted(row for row, flag in zip(rows, flags, strict=True) if flag is None):
        cells = column.cells_at(unknown)
        cause = f"{count(len(unknown), 'cell is', 'cells are')} neither 0 nor 1: {quoted(cells)}"
        remedy = "Write 1 where the event was observed, and 0 where follow-up was censored."
        if _is_censoring_flag(settings):
            remedy = "Write 1 where follow-up was censored, and 0 where the event was observed."
        if any(parse_number(cell) >= 2 for cell in set(cells)):
            remedy += (
                " If the codes are 1 for censored and 2 for the event, recode them. If a code marks a competing "
                "event, note that competing risks are not supported: combine the events into one outcome, since "
                "treating a competing event as censored overstates the observed risk."
            )
        raise table.refuse(cause, remedy, rows=unknown, column=column, code="INVALID_VALUE")
    is_set = np.array(flags, dtype=bool)
    return ~is_set if _is_censoring_flag(settings) else is_set


def _refuse_repeats_that_differ(cases: CaseRows, time_column: Column, event_column: Column) -> None:
    """A k-fold table lists a case once for each fold, and only one of those rows is read."""
    scored = set(cases.rows)
    for rows in cases.repeats:
        if scored.isdisjoint(rows):
            continue
        filled = [row for row in rows if not is_missing(time_column.cells[row])]
        outcomes = {(parse_number(time_column.cells[row]), truth(event_column.cells[row])) for row in filled}
        if len(outcomes) > 1:
            cause, remedy = "one case is listed with different outcomes", "Give it the same time and event in each row."
            raise cases.table.refuse(cause, remedy, rows=rows, code="INVALID_VALUE")


def _refuse_patients_with_two_outcomes(cases: CaseRows, outcomes: Outcomes) -> None:
    if conflicts := outcomes.conflicts_within(cases.patients):
        cause = (
            f"{count(len(conflicts), 'patient has', 'patients have')} cases with different times or events, so no "
            "single outcome applies"
        )
        remedy = "Give all cases of a patient the same outcome or, if follow-up starts at each case, use `unit: case`."
        rows = min(sorted(cases.rows[case] for case in conflict) for conflict in conflicts)
        raise cases.table.refuse(cause, remedy, rows=rows, code="INVALID_SETTING")


def _refuse_no_events(cases: CaseRows, split: str, outcomes: Outcomes, column: Column) -> None:
    if not outcomes.events[cases.splits[split]].any():
        cause = f"no case of the {split_name(split)} has an observed event, so there is nothing to measure"
        remedy = "Check that this is the right column, and which of 0 and 1 marks an event."
        raise cases.table.refuse(cause, remedy, column=column, code="INVALID_VALUE")


def _refuse_horizons_out_of_reach(
    cases: CaseRows, split: str, outcomes: Outcomes, column: Column, settings: Assessment
) -> None:
    """With somebody still under follow-up after the horizon, the chance of staying uncensored is above 0 too."""
    options = SurvivalOptions.of(settings)
    last_case = max(cases.splits[split], key=lambda case: outcomes.times[case])
    longest = float(outcomes.times[last_case])
    for horizon in options.horizons:
        if horizon.time < longest:
            continue
        cause = (
            f"nobody in the {split_name(split)} was followed beyond the horizon of {horizon.words}; the longest "
            f"follow-up, in this row, ends at {rounded_duration(longest, horizon.units)}"
        )
        remedy = "Choose a shorter `horizon`, and check that it is in the unit of this column."
        if horizon.time == longest:
            remedy = "If follow-up was cut at the horizon, give the uncut times, or a `horizon` just before the cut."
        raise cases.table.refuse(cause, remedy, rows=[cases.rows[last_case]], column=column, code="OUT_OF_RANGE")


def _doubts_about_name(column: Column, settings: Assessment) -> list[Note]:
    """Some published tables do have 1 for an event in a column called `cens`, so the name alone refuses nothing."""
    if _is_censoring_flag(settings) or not _MEANS_NO_EVENT.search(column.name):
        return []
    template = (
        "A 1 in the column {column!r} was read as an observed event, although its name suggests the opposite. If 1 "
        "means censored, every result is wrong: name the column under `columns.censored` instead."
    )
    return [Note("EVENT_LOOKS_LIKE_CENSORING", template, column=column.name)]
