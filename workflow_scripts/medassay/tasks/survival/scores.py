"""A model's outputs to a row for each case: its one score, or its risk by each horizon."""

from collections.abc import Iterator

import numpy as np

from medassay.cohort.predictions import Matched, read_predictions
from medassay.errors import Problems
from medassay.evaluation.task import Request, Scored, Scoring
from medassay.formats.tables import Column
from medassay.formats.values import read_number_array
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.stats.arrays import Bools, Floats
from medassay.stats.labels import split_name
from medassay.tasks.survival.score_columns import doubts_about_names, find_score_columns

_FLOAT32_SLACK = 1e-6


def read_scores(request: Request) -> Scoring:
    """Reads a model's outputs for each scored split, and never changes their direction."""
    model, settings, problems = request.model, request.settings, Problems()
    predictions = read_predictions(model, request.cohort, settings, request.known_cases, problems)
    read, notes, warnings = [], [], list(predictions.warnings)
    for part in predictions.parts:
        if not part.rows:
            continue
        with problems.gathering():
            columns = find_score_columns(part, model, settings)
            values = np.column_stack([read_number_array(part.table, column, part.rows) for column in columns])
            if model.scores == "probability":
                values = _as_risks(part, columns, values)
            read.append((part, values + 0.0))  # so that -0.0 and 0.0 are one score
            notes.append(_describe(part, columns, model.scores))
            warnings += doubts_about_names(part.table, columns, model, settings)
            warnings += _doubts_about_falling_risks(part, values)
    problems.raise_any()

    splits = {}
    for split in request.cohort.splits:
        cases = np.concatenate([part.cases for part, _ in read if part.split == split]).astype(np.intp)
        of_split = np.concatenate([values for part, values in read if part.split == split])
        order = np.argsort(cases)
        splits[split] = Scored(cases[order], of_split[order])
    return Scoring(splits, [*notes, *predictions.notes], list(dict.fromkeys(warnings)))


def is_no_probability(values: Floats) -> Bools:
    """Tells for each value whether no rounding of a probability could give it."""
    return (values < -_FLOAT32_SLACK) | (values > 1 + _FLOAT32_SLACK)


def _as_risks(part: Matched, columns: list[Column], values: Floats) -> Floats:
    for column, risks in zip(columns, values.T, strict=True):
        if rows := sorted(part.rows[case] for case in np.flatnonzero(is_no_probability(risks))):
            cause = f"probabilities must lie from 0 to 1, but the scores run from {risks.min():g} to {risks.max():g}"
            remedy = "Give the risk of the event by the horizon. If the outputs only rank, set `scores: score`."
            raise part.table.refuse(cause, remedy, rows=rows, column=column, code="OUT_OF_RANGE")
    return values.clip(0, 1)


def _describe(part: Matched, columns: list[Column], scale: str) -> Note:
    return Note(
        "SURVIVAL_SCORES_READ",
        "{file}: {kind} for {cases} of the {set_name} were read from {columns}. A higher value means an earlier event.",
        file=part.table.file_name,
        kind="scores" if scale == "score" else "risks of the event",
        cases=count(len(part.rows), "case"),
        set_name=split_name(part.split),
        columns="the array" if part.unnamed else quoted(column.name for column in columns),
    )


def _doubts_about_falling_risks(part: Matched, values: Floats) -> Iterator[Note]:
    """A model with a separate output for each horizon may do this now and then, so it is not refused."""
    if n_falling := int((np.diff(values, axis=1) < -_FLOAT32_SLACK).any(axis=1).sum()):
        template = (
            "In {file}, the risk of {n_falling:,} of {cases} is lower by a later horizon than by an earlier one, which "
            "a true risk cannot be. Check that the columns hold risks of the event, and not probabilities of surviving."
        )
        cases = count(len(values), "case")
        yield Note("RISKS_FALL_WITH_TIME", template, file=part.table.file_name, n_falling=n_falling, cases=cases)
