"""Which columns of a prediction file hold the score, or the risk by each horizon."""

import math
import re
from collections.abc import Iterator, Sequence

from medassay.cohort.columns import available, find_role, find_stated, missing_role, require_named
from medassay.cohort.predictions import Matched
from medassay.formats.tables import Column, Table
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import Assessment, Model
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.options import SurvivalOptions

_PLACEHOLDER = "{horizon}"
_NUMBER = r"(\d+(?:\.\d+)?)"
_DAYS_IN = {"d": 1.0, "w": 7.0, "m": 365.25 / 12, "y": 365.25}  # by the unit's first letter
_UNIT = r"(?:d|days?|w|weeks?|m|mo|months?|y|yrs?|years?)"
_USUAL_RISK_NAME = re.compile(rf"(?:risk|prob|probability)[_@ ]?{_NUMBER}[_ ]?{_UNIT}?", re.IGNORECASE)
_TIME_IN_NAME = re.compile(rf"{_NUMBER}[_ -]?({_UNIT})(?![a-z])", re.IGNORECASE)
_USUAL_SCORE_NAMES = ("risk_score", "linear_predictor", "prognostic_index", "log_hazard", "hazard")
_MEANS_LATER = re.compile(r"surv|time|alive", re.IGNORECASE)
_MEANS_SOONER = re.compile(r"risk|hazard", re.IGNORECASE)


def find_score_columns(part: Matched, model: Model, settings: Assessment) -> list[Column]:
    """Returns the one column of a model that only ranks, and otherwise a column for each horizon, shortest first."""
    table, horizons = part.table, SurvivalOptions.of(settings).horizons
    only_ranks = model.scores == "score"
    if part.unnamed:
        return _columns_of_array(part, 1 if only_ranks else len(horizons))

    stated = settings.columns.get("score", [])
    patterns = [_as_pattern(name) for name in stated if _PLACEHOLDER in name]
    if only_ranks:
        return [_single_column(table, settings)]
    if len(horizons) == 1 and find_stated(table, "score", settings.columns):
        return [_single_column(table, settings)]
    by_horizon = [_column_for(table, horizon, patterns or [_USUAL_RISK_NAME]) for horizon in horizons]
    if len(horizons) == 1 and not patterns and (stated or not by_horizon[0]):
        return [_single_column(table, settings)]
    for horizon, column in zip(horizons, by_horizon, strict=True):
        if column is None:
            cause = f"no column holds the risk by {horizon.words}, and a probability is valid for one horizon only"
            remedy = (
                f"Give a column for each horizon, such as 'risk_{horizon.level}', or describe their names as in "
                f'`columns: {{score: "p_{_PLACEHOLDER}y"}}`. To use one column only to rank patients at every '
                f"horizon, set `scores: score`. {available(table)}"
            )
            raise table.refuse(cause, remedy, code="MISSING_COLUMN")
    return [column for column in by_horizon if column]


def doubts_about_names(table: Table, columns: Sequence[Column], model: Model, settings: Assessment) -> Iterator[Note]:
    """Warns where a column's name says something else than the config does."""
    for column in columns:
        if _MEANS_LATER.search(column.name) and not _MEANS_SOONER.search(column.name):
            template = (
                "A higher value of {column!r} in {file} was read as an earlier event, although its name suggests "
                "longer survival. If it is a probability of surviving or a survival time, every result is wrong."
            )
            yield Note("SCORE_LOOKS_LIKE_SURVIVAL", template, column=column.name, file=table.file_name)
    if model.scores == "score":
        return
    for column, horizon in zip(columns, SurvivalOptions.of(settings).horizons, strict=True):
        if _names_another_time(column.name, horizon):
            template = (
                "The column {column!r} in {file} was read as the risk by {horizon}, although its name suggests another "
                "time. If so, the Brier score and the calibration results are wrong."
            )
            yield Note(
                "RISK_OF_ANOTHER_HORIZON", template, column=column.name, file=table.file_name, horizon=horizon.words
            )


def _columns_of_array(part: Matched, n_wanted: int) -> list[Column]:
    if len(part.unnamed) != n_wanted:
        cause = f"the array has {count(len(part.unnamed), 'column')}, but should have {n_wanted}"
        remedy = (
            "With `scores: probability`, save a column for each horizon, from the shortest to the longest. With "
            "`scores: score`, save one number for each case."
        )
        raise part.table.refuse(cause, remedy, code="SHAPE_MISMATCH")
    return part.unnamed


def _single_column(table: Table, settings: Assessment) -> Column:
    """A column that the config names must exist: another one could be for a different horizon."""
    if names := [name for name in settings.columns.get("score", []) if _PLACEHOLDER not in name]:
        return find_stated(table, "score", {"score": names}) or require_named(table, names[0], "`columns.score`")
    if column := find_role(table, "score", {}) or find_stated(table, "score", {"score": _USUAL_SCORE_NAMES}):
        return column
    raise missing_role(table, "score")


def _as_pattern(name: str) -> re.Pattern[str]:
    before, _, after = name.partition(_PLACEHOLDER)
    return re.compile(re.escape(before) + _NUMBER + re.escape(after), re.IGNORECASE)


def _column_for(table: Table, horizon: Horizon, patterns: Sequence[re.Pattern[str]]) -> Column | None:
    """The number in a name is compared as a number. The usual matching of names would take 1.5 for 15."""
    found = []
    for column in table.columns:
        matches = (pattern.fullmatch(column.name) for pattern in patterns)
        if any(match and float(match[1]) == horizon.time for match in matches):
            found.append(column)
    if len(found) > 1:
        cause = f"{quoted(column.name for column in found)} could each be the risk by {horizon.words}"
        remedy = f'Describe the names that are meant, as in `columns: {{score: "risk_{_PLACEHOLDER}y"}}`.'
        raise table.refuse(cause, remedy, code="AMBIGUOUS_COLUMN")
    return found[0] if found else None


def _names_another_time(name: str, horizon: Horizon) -> bool:
    """A horizon just before a round time, such as 4.99 years, is usual where follow-up was cut at that time."""
    named = _TIME_IN_NAME.search(name)
    if not named:
        return False
    days = float(named[1]) * _DAYS_IN[named[2][0].lower()]
    possible_units = [horizon.units[0].lower()] if re.fullmatch(_UNIT, horizon.units, re.IGNORECASE) else _DAYS_IN
    return not any(math.isclose(days, horizon.time * _DAYS_IN[unit], rel_tol=0.02) for unit in possible_units)
