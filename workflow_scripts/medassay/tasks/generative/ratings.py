"""Reads visual scores, from a table with a row for each reader's score of a case, for one criterion or several."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from medassay.cohort.columns import (
    available,
    find_case_column,
    find_role,
    find_stated,
    known_names,
    missing_role,
    rows_of_model,
)
from medassay.cohort.ids import Ids, read_ids
from medassay.cohort.join import repeated_rows
from medassay.cohort.predictions import refuse_unknown_cases
from medassay.evaluation.task import Request
from medassay.formats.tables import Column, Table, read_table
from medassay.formats.values import is_missing, read_numbers, tidy, word_key
from medassay.grouping import grouped
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.tasks.generative.options import GenerativeOptions

ONE_CRITERION = "all"


@dataclass(frozen=True)
class Ratings:
    """The readers' scores of one model's images."""

    scores: dict[tuple[int, str], list[float]]  # by the case's position in the cohort, and the criterion
    notes: list[Note]

    @cached_property
    def criteria(self) -> list[str]:
        return sorted({criterion for _, criterion in self.scores})

    def mean(self, case: int, criterion: str) -> float:
        """Returns a case's mean over its readers, or NaN if none scored it."""
        scores = self.scores.get((case, criterion))
        return fmean(scores) if scores else math.nan

    def tally(self, cases: Collection[int]) -> dict[str, dict[str, int]]:
        """Returns how often each score was given to these cases, for each criterion."""
        scores_by_criterion: dict[str, list[float]] = {}
        for (case, criterion), scores in self.scores.items():
            if case in cases:
                scores_by_criterion.setdefault(criterion, []).extend(scores)
        return {
            criterion: dict(Counter(f"{score:g}" for score in sorted(scores)))
            for criterion, scores in sorted(scores_by_criterion.items())
        }


def read_ratings(path: str, request: Request) -> Ratings:
    """Reads the scores of the evaluated cases from the model's `visual_scores`, which is the table at `path`."""
    settings = request.settings
    table = read_table(path, known_names=known_names(settings.columns, "rating", "reader", "criterion"))
    table = table.only(table.columns, rows_of_model(table, request.model.where))
    case_column, score_column = _find_columns(table, request)
    ids = read_ids(table, case_column, settings.ids)
    refuse_unknown_cases(table, case_column, ids, request.known_cases, "score")
    readers = _texts(table, find_role(table, "reader", settings.columns))
    criteria = _texts(table, find_role(table, "criterion", settings.columns))
    _refuse_repeated_scores(table, ids, readers, criteria)

    positions = request.cohort.position_of_each_case(settings, f"models.{request.model.name}.visual_scores")
    evaluated_rows = [row for row, key in enumerate(ids.keys) if key in positions]
    rows = [row for row in evaluated_rows if not is_missing(score_column.cells[row])]
    scores = _read_scores(table, score_column, rows, GenerativeOptions.of(settings).visual_scale)
    scores_by_case = grouped(((positions[ids.keys[row]], criteria[row]), score) for row, score in scores.items())

    unused = ""
    if len(rows) < len(evaluated_rows):
        unused += f"; skipped {count(len(evaluated_rows) - len(rows), 'blank score')}"
    if len(evaluated_rows) < len(table):
        unused += f"; did not need {count(len(table) - len(evaluated_rows), 'row')} of other splits"
    note = Note(
        "VISUAL_SCORES_READ",
        "{file}: read {scores} by {readers} from the column {column!r}{unused}.",
        file=table.file_name,
        scores=count(len(rows), "score"),
        column=score_column.name,
        readers=count(len({readers[row] for row in rows}), "reader"),
        unused=unused,
    )
    return Ratings(scores_by_case, [*table.notes, note])


def _find_columns(table: Table, request: Request) -> tuple[Column, Column]:
    """Returns the columns of the case and of the score."""
    stated = request.settings.columns
    case_column = table.find(request.cohort.case_column) or find_case_column(table, stated)
    score_column = find_stated(table, "score", stated) or find_role(table, "rating", {})
    if case_column is None:
        raise missing_role(table, "case")
    if score_column is None:
        remedy = (
            "Give one row per score, with the columns `case_id`, `reader` and `score`, or set `columns.score`. "
            f"{available(table)}"
        )
        raise table.refuse("no score column was found", remedy, code="MISSING_COLUMN")
    return case_column, score_column


def _texts(table: Table, column: Column | None) -> list[str]:
    """Returns a column's cells with one spelling for each value, and "all" for a blank or for no column."""
    cells = column.cells if column else [""] * len(table)
    spellings = {word_key(cell): tidy(cell) or ONE_CRITERION for cell in sorted(set(cells), reverse=True)}
    return [spellings[word_key(cell)] for cell in cells]


def _refuse_repeated_scores(table: Table, ids: Ids, readers: Sequence[str], criteria: Sequence[str]) -> None:
    duplicates = repeated_rows(zip(ids.keys, readers, criteria, strict=True))
    if duplicates:
        cause = f"{count(len(duplicates), 'case has', 'cases have')} two scores from the same reader"
        remedy = "Keep one score, or add a `reader` or a `criterion` column."
        cases = quoted(ids.spellings[rows[0]] for rows in duplicates)
        raise table.refuse(cause, remedy, rows=duplicates[0], ids=cases, code="DUPLICATE_ID")


def _read_scores(table: Table, column: Column, rows: list[int], scale: Sequence[float]) -> dict[int, float]:
    """Returns the score in each of the rows."""
    if not rows:
        remedy = "Check the table, or remove `visual_scores`."
        raise table.refuse("no evaluated case has a score", remedy, code="MISSING_VALUE")
    scores = dict(zip(rows, read_numbers(table, column, rows), strict=True))
    lowest, highest = scale
    bad_rows = [row for row, score in scores.items() if not lowest <= score <= highest]
    if bad_rows:
        cause = f"{count(len(bad_rows), 'score is', 'scores are')} outside {lowest:g} to {highest:g}"
        remedy = "Correct them, or set `visual_scale`."
        raise table.refuse(cause, remedy, rows=bad_rows, column=column, code="OUT_OF_RANGE")
    return scores
