"""A model's outputs to one score for each case and target."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from medassay.cohort.cohort import Cohort
from medassay.cohort.patients import Patient
from medassay.cohort.predictions import Matched, read_predictions
from medassay.errors import InputError, Problems
from medassay.evaluation.task import Scored, Scoring
from medassay.evaluation.tuning import tuning_for
from medassay.formats.tables import Column
from medassay.formats.values import read_number_array
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.progress import counted
from medassay.settings import Assessment, Model, Need, refuse_setting
from medassay.stats.arrays import Bools, Floats
from medassay.stats.labels import split_name
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS, Reference
from medassay.tasks.classification.fold_parts import alike_parts, joined
from medassay.tasks.classification.options import SOLE_OUTPUTS, ClassificationOptions
from medassay.tasks.classification.score_columns import find_score_columns
from medassay.tasks.classification.sole_outputs import read_sole_output
from medassay.tasks.classification.stated_calls import as_positive_scores
from medassay.tasks.classification.stated_truth import refuse_other_truth

SCORE_KINDS = {  # by a model's `scores`
    "probability": "probabilities",
    "logit": "logits",
    "score": "scores",
    "grade": "predicted grades",
    "call": "predicted classes",
}
_FLOAT32_SLACK = 1e-6
_FEWEST_TO_DOUBT = 20  # fewer scores may look odd by chance


class _PartScores(NamedTuple):
    """What one file gives the cases of one split."""

    part: Matched
    values: Floats  # a row for each case and a column for each target
    raw: Floats | None  # the numbers as the file has them, where an OOD detector needs those
    note: Note
    warnings: list[Note]


def scale_of(model: Model, settings: Assessment) -> str:
    """Returns what the stored scores are. Logits stay logits, since a sigmoid saturates, unless they need a softmax."""
    return "probability" if model.scores == "logit" and settings.task in EXCLUSIVE_TASKS else model.scores


def score_cases(model: Model, cohort: Cohort, settings: Assessment, known_cases: Mapping[str, Patient]) -> Scoring:
    """Reads a model's scores for each scored split. `known_cases` maps every case's key to its patient."""
    reference, problems = Reference(**cohort.reference), Problems()
    predictions = read_predictions(model, cohort, settings, known_cases, problems)
    parts, warnings = [], list(predictions.warnings)
    with_rows = [part for part in predictions.parts if part.rows]
    for alike in alike_parts(with_rows) if cohort.folds and cohort.folds.is_listed else [[part] for part in with_rows]:
        with problems.gathering():
            parts.append(_score_together(alike, reference, model, settings))
            warnings += parts[-1].warnings
    problems.raise_any()
    _refuse_thresholds_of_folds(with_rows, model, cohort, settings)
    splits = {split: _joined([scores for scores in parts if scores.part.split == split]) for split in cohort.splits}
    notes = [scores.note for scores in parts]
    return Scoring(splits, [*notes, *predictions.notes], list(dict.fromkeys(warnings)))


def _score_together(parts: list[Matched], reference: Reference, model: Model, settings: Assessment) -> _PartScores:
    if len(parts) == 1:
        return _score_part(parts[0], reference, model, settings)
    try:
        return _score_part(joined(parts), reference, model, settings)
    except InputError as error:
        # Read alone, a file gives the same error with its own name and rows.
        codes, problems = {problem.code for problem in error.problems}, Problems()
        for part in parts:
            with problems.gathering():
                _score_part(part, reference, model, settings)
        raise InputError(
            *([problem for problem in problems.found if problem.code in codes] or error.problems)
        ) from None


def _refuse_thresholds_of_folds(parts: list[Matched], model: Model, cohort: Cohort, settings: Assessment) -> None:
    """Beside a model that has a file for each fold, an ensemble's one file would get each fold's threshold in turn."""
    if cohort.folds is None or not ClassificationOptions.of(settings).tunes_threshold:
        return
    for split in cohort.evaluate_on:
        tuning, files = tuning_for(cohort, split), {part.table.path for part in parts if part.split == split}
        if tuning and tuning.scheme == "own_fold" and cohort.folds.layouts[split] == "shared" and len(files) == 1:
            cause = (
                f"this model has one file for the {split_name(split)} while another has one for each fold, so their "
                "thresholds cannot be tuned in the same way"
            )
            remedy = "Give this model an assessment of its own, or a fixed `threshold`."
            raise refuse_setting(settings, f"models.{model.name}.predictions", cause, remedy, code="CONFLICTING_KEYS")


def _score_part(part: Matched, reference: Reference, model: Model, settings: Assessment) -> _PartScores:
    if model.scores in SOLE_OUTPUTS:
        refuse_other_truth(part, reference, settings)
        columns, values, warnings = read_sole_output(part, reference, model, settings)
    else:
        columns, values, warnings = _read_class_scores(part, reference, model, settings)
    note = Note(
        "SCORES_READ",
        "{file}: {kind} for {cases} of the {set_name} were read from {columns}.",
        file=part.table.file_name,
        cases=count(len(part.rows), "case"),
        set_name=split_name(part.split),
        kind=SCORE_KINDS[model.scores],
        columns=quoted((column.name for column in columns if column.name), most=3) or "its only column",
    )
    raw = _read_columns(part, columns) if Need.RAW_OUTPUTS in settings.needs else None
    return _PartScores(part, values, raw, note, warnings)


def _read_class_scores(
    part: Matched, reference: Reference, model: Model, settings: Assessment
) -> tuple[list[Column], Floats, list[Note]]:
    columns = find_score_columns(part, reference, settings, model.scores)
    refuse_other_truth(part, reference, settings)
    values = to_scores(part, columns, model, settings)
    warnings: list[Note] = []
    if reference.binary and len(columns) == 1:
        values, warnings = as_positive_scores(part, columns[0], values, reference, model, settings)
    return columns, values, [*warnings, *doubts_about(part, values, model, settings)]


def _joined(parts: list[_PartScores]) -> Scored:
    """Joins one split's scores from all files, in the cohort's order."""
    cases = np.concatenate([np.array(scores.part.cases, dtype=np.intp) for scores in parts])
    order = np.argsort(cases)
    values = np.concatenate([scores.values for scores in parts])
    raws = [scores.raw for scores in parts if scores.raw is not None]
    return Scored(cases[order], values[order], np.concatenate(raws)[order] if raws else None)


def _read_columns(part: Matched, columns: list[Column]) -> Floats:
    rows, numbers, problems = np.array(part.rows, dtype=np.intp), [], Problems()
    for column in counted("reading classes", columns):
        with problems.gathering():
            numbers.append(read_number_array(part.table, column, rows))
    problems.raise_any()
    return np.column_stack(numbers)


def to_scores(part: Matched, columns: list[Column], model: Model, settings: Assessment) -> Floats:
    """Reads and checks the scores, and returns a row for each case and a column for each target.

    Args:
        columns: As `find_score_columns` gives them. A binary task's second column is the negative class's.
    """
    values: Floats = _read_columns(part, columns) + 0.0  # so that -0.0 and 0.0 are one score
    is_pair = settings.task == "binary" and len(columns) == 2
    is_exclusive = settings.task in EXCLUSIVE_TASKS

    if model.scores == "probability":
        cause = f"probabilities must lie from 0 to 1, but the scores run from {values.min():g} to {values.max():g}"
        remedy = (
            "If these are raw network outputs, set `scores: logit`. If they are on any other scale, set `scores: "
            "score`."
        )
        _refuse_rows(part, outside_0_to_1(values), cause, remedy, code="OUT_OF_RANGE")
        if is_pair or is_exclusive:
            cause = "the probabilities of the classes do not add up to 1"
            remedy = (
                "List every class in `classes`. If the outputs for the classes are independent, set `task: "
                "multilabel` or `scores: score`."
            )
            _refuse_rows(part, do_not_add_up(values), cause, remedy, code="INVALID_VALUE")
        values = values.clip(0, 1)
        return values[:, :1] if is_pair else values
    if is_pair and model.scores == "score":
        remedy = "Set `scores: logit` to use their difference, or pick one with `columns: {score: NAME}`."
        raise part.table.refuse(
            "there are two columns of scores, and with `scores: score` they cannot be combined into one",
            remedy,
            code="AMBIGUOUS_COLUMN",
        )
    if is_pair:
        return values[:, :1] - values[:, 1:]
    return softmax(values) if is_exclusive and model.scores == "logit" else values


def outside_0_to_1(values: Floats) -> Bools:
    """Tells for each row whether it has a value that no rounding of a probability could give."""
    rows: Bools = np.any((values < -_FLOAT32_SLACK) | (values > 1 + _FLOAT32_SLACK), axis=1)
    return rows


def do_not_add_up(values: Floats) -> Bools:
    """Tells for each row whether its probabilities fail to add up to 1."""
    # Enough for rounding to two decimals, and far from a missing class or independent sigmoids.
    tolerance = min(0.1, max(0.02, 0.005 * values.shape[1]))
    rows: Bools = np.abs(values.sum(axis=1) - 1) > tolerance + 1e-9
    return rows


def softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    # Summing in sorted order keeps rows that are permutations of each other tied.
    probabilities: Floats = powers / np.sort(powers, axis=1).sum(axis=1, keepdims=True)
    return probabilities


def _refuse_rows(part: Matched, is_bad: Bools, cause: str, remedy: str, *, code: str) -> None:
    if rows := sorted(part.rows[i] for i in np.flatnonzero(is_bad)):
        raise part.table.refuse(f"in {count(len(rows), 'row')}, {cause}", remedy, rows=rows, code=code)


def doubts_about(part: Matched, scores: Floats, model: Model, settings: Assessment) -> list[Note]:
    """Warns of scores that can be read, but may not be what the config says they are."""
    file, doubts = part.table.file_name, []
    if len(scores) >= _FEWEST_TO_DOUBT and (doubt := _doubt_about_values(file, scores, model, settings)):
        doubts.append(doubt)
    stated = settings.columns.get("score", [])
    if stated and not part.unnamed and not any("{class}" in name or part.table.find(name) for name in stated):
        template = (
            "{file} has no column {stated}, which `columns.score` names. The scores were read from a column with one "
            "of the usual names instead."
        )
        doubts.append(Note("STATED_SCORE_COLUMN_ABSENT", template, file=file, stated=quoted(stated)))
    return doubts


def _doubt_about_values(file: str, scores: Floats, model: Model, settings: Assessment) -> Note | None:
    if ((scores == 0) | (scores == 1)).all():
        template = (
            "The scores in {file} are only 0 and 1. These are yes-or-no decisions and not graded scores, so the "
            "AUROC and the calibration results will mislead. Declare them with `scores: call`."
        )
        return Note("SCORES_ARE_CALLS", template, file=file)
    if scale_of(model, settings) == "logit" and 0 <= scores.min() <= scores.max() <= 1:
        template = (
            "{file} is declared as logits, but every value lies between 0 and 1. Check whether the values are "
            "probabilities."
        )
        return Note("LOGITS_LOOK_LIKE_PROBABILITIES", template, file=file)
    if model.scores == "probability" and scores.min() >= 0.5:
        template = (
            "Every probability in {file} is 0.5 or more. If these are the probabilities of whichever class was "
            "predicted, and not of the positive class, every result is wrong."
        )
        return Note("SCORES_LOOK_LIKE_CONFIDENCE", template, file=file)
    return None
