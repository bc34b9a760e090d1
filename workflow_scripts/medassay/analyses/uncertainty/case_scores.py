"""A score for each case, such as a confidence: reading it from a table, and fixing a threshold on it."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from medassay.cohort.columns import find_case_column, known_names, missing_role, require_named
from medassay.cohort.ids import read_ids
from medassay.cohort.join import refuse_repeats, repeated_rows
from medassay.cohort.predictions import refuse_unknown_cases
from medassay.evaluation.task import Request
from medassay.formats.tables import read_table
from medassay.formats.values import read_numbers
from medassay.phrases import count, quoted
from medassay.stats.arrays import Floats, Ints


class CaseValues(Protocol):
    """One number for each case."""

    def of(self, cases: Ints) -> Floats:
        """Returns the values of these cases, which are positions in the cohort."""


class CaseColumn:
    """One number for each case, from a column of one or several tables.

    Args:
        paths: The tables.
        name: The column's name.
        wanted_by: The config key that names the column, for the message if it is missing.
    """

    def __init__(self, paths: Sequence[str], name: str, request: Request, wanted_by: str) -> None:
        settings, cohort = request.settings, request.cohort
        self._name = name
        self._case_ids = cohort.case_ids
        positions = cohort.position_of_each_case(settings, "uncertainty")
        self._values: Floats = np.full(len(positions), np.nan)
        for path in paths:
            table = read_table(path, known_names={*known_names(settings.columns), name})
            column = require_named(table, name, wanted_by)
            id_column = table.find(cohort.case_column) or find_case_column(table, settings.columns)
            if id_column is None:
                raise missing_role(table, "case")
            ids = read_ids(table, id_column, settings.ids)
            refuse_repeats(table, id_column, ids, repeated_rows(ids.keys))
            refuse_unknown_cases(table, id_column, ids, request.known_cases, "row")
            rows = [row for row, key in enumerate(ids.keys) if key in positions]
            cases = [positions[ids.keys[row]] for row in rows]
            self._values[cases] = read_numbers(table, column, rows)
            self._last_table = table

    def require(self, cases: Ints) -> None:
        """Refuses the table if it lacks one of these cases, which are positions in the cohort."""
        missing = cases[np.isnan(self._values[cases])].tolist()
        if missing:
            raise self._last_table.refuse(
                f"{count(len(missing), 'case has', 'cases have')} no {self._name!r}",
                "Give a value for every case that is evaluated or used for tuning.",
                ids=quoted(self._case_ids[case] for case in missing),
                code="MISSING_CASE",
            )

    def of(self, cases: Ints) -> Floats:
        """Returns the values of these cases, each of which must have one."""
        self.require(cases)
        return self._values[cases]


def threshold_that_keeps(scores: Floats, share: float) -> float:
    """Returns the highest threshold that at least this share of the scores reaches."""
    n_kept = max(1, math.ceil(share * len(scores) - 1e-9))  # a whole product must not be rounded up
    return float(np.sort(scores)[len(scores) - n_kept])
