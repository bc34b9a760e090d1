"""Reads a table of ratings, and joins it to the cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.analyses.readers import values
from medassay.analyses.readers.gate import reader_claim
from medassay.analyses.readers.layout import Layout, RatingColumn, read_layout
from medassay.analyses.readers.names import distinct_names, key_of, position_of
from medassay.analyses.readers.result import MEAN, Findings
from medassay.analyses.readers.study import LONE_ARM, Panel, Ratings, ReaderStudy
from medassay.cohort.columns import find_role
from medassay.cohort.ids import Ids, patient_mode, read_ids
from medassay.cohort.join import repeated_rows
from medassay.cohort.predictions import refuse_unknown_cases
from medassay.errors import Problems
from medassay.formats.tables import Column, Table
from medassay.formats.values import is_missing, parse_number, word_key
from medassay.notes import Note
from medassay.phrases import count, quoted
from medassay.settings import refuse_setting
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.labels import split_name
from medassay.tasks.classification.classes import LabelKeys

_NONE = -1  # in place of a position


@dataclass(frozen=True)
class _Cells:
    """The ratings that one column holds. Each array has an entry for each of its `rows`.

    Attributes:
        cases: Positions in the cohort.
        targets: `_NONE` where a cell rates the case as a whole.
    """

    column: Column
    rows: Ints
    arms: Ints
    readers: Ints
    cases: Ints
    targets: Ints


def read_ratings(study: ReaderStudy) -> tuple[Ratings, Findings]:
    """Returns the ratings of the headline's split, with notes and findings on how they were read."""
    classes = values.classes_of(study)
    layout = read_layout(study.settings, classes, study.cohort.case_column)
    table, ids = layout.table, _case_ids(layout, study)
    wanted = study.cohort.position_of_each_case(study.settings, "readers", study.cohort.splits[study.split])
    case_of_row = np.array([wanted.get(key, _NONE) for key in ids.keys], dtype=np.intp)
    arms = names_in(table, layout.arm, [rating.arm or LONE_ARM for rating in layout.ratings], "arm")
    _refuse_ids_as_readers(layout, ids, study)
    readers = chosen_readers(table, layout.reader, [rating.reader for rating in layout.ratings], study)

    columns = [_cells(layout, rating, arms, readers, classes, case_of_row, study) for rating in layout.ratings]
    if not any(len(cells.rows) for cells in columns):
        cause = f"no case of the {split_name(study.split)} has a rating"
        remedy = "List the split that the readers read first in `evaluate_on`."
        raise table.refuse(cause, remedy, code="MISSING_CASE")
    _refuse_repeats(layout, columns, ids)
    cases = np.unique(np.concatenate([cells.cases for cells in columns]))
    is_by_class = bool(layout.target or layout.ratings[0].target)
    distinct = {cell for cells in columns for cell in cells.column.cells_at(cells.rows.tolist())}
    meaning = values.meaning_of(distinct, study, is_by_class=is_by_class)
    targets = classes if meaning.kind in ("score", "call") else ["all"]
    shape = (len(arms), len(readers), len(cases), len(targets))

    rated = _arranged(table, columns, meaning, cases, shape, study)
    was_read = np.asarray(~np.isnan(rated).all(axis=3))
    _refuse_partial_readings(table, rated, cases, study)
    _refuse_readers_without_ratings(table, readers, was_read)
    panel = Panel(table.path, arms, readers, cases, study.patients_of(cases)[0], was_read)
    ratings = Ratings(panel, meaning.kind, targets, rated, meaning.levels)
    calls = _calls_from_the_ratings(ratings, study)
    if layout.calls:
        of_calls = [replace(columns[0], column=layout.calls)]
        calls = _arranged(table, of_calls, values.calls_of(study), cases, shape, study)
    return replace(ratings, calls=calls), _account(layout, panel, case_of_row, study)


def _case_ids(layout: Layout, study: ReaderStudy) -> Ids:
    """Ratings by patient will do where each patient has one case."""
    table, column, settings = layout.table, layout.case, study.settings
    ids = read_ids(table, column, settings.ids)
    if column is find_role(table, "patient", settings.columns) and column is not table.find(study.cohort.case_column):
        case_of = {patient.key: case for case, patient in study.known_cases.items()}
        if len(case_of) < len(study.known_cases):
            cause = "the ratings name only patients, but some patients have several cases"
            raise table.refuse(cause, "Add a column with the id of each case.", code="MISSING_COLUMN")
        patients = read_ids(table, column, patient_mode(settings.ids))
        refuse_unknown_cases(table, column, patients, case_of, "rating")
        ids = Ids(patients.spellings, [case_of[key] for key in patients.keys])
    refuse_unknown_cases(table, column, ids, study.known_cases, "rating")
    return ids


def _refuse_ids_as_readers(layout: Layout, ids: Ids, study: ReaderStudy) -> None:
    """The report prints the readers' names, and it must hold no id."""
    if layout.reader is None:
        return
    if all(
        key_of(name) in (key_of(case), key_of(study.known_cases[case].key))
        for name, case in zip(layout.reader.cells, ids.keys, strict=True)
    ):
        cause = "the column of readers holds the id of each row's case or patient"
        remedy = "Name the column of readers with `columns: {reader: NAME}`."
        raise layout.table.refuse(cause, remedy, column=layout.reader, code="INVALID_VALUE")


def names_in(table: Table, column: Column | None, in_headers: Sequence[str], noun: str) -> list[str]:
    if column is None:
        return distinct_names(in_headers)
    # `NA` may be a reader's initials, and `none` the arm without an aid.
    if rows := column.rows_with({cell for cell in set(column.cells) if not cell.strip()}):
        cause = f"{count(len(rows), 'row names', 'rows name')} no {noun}"
        raise table.refuse(cause, f"Give the {noun} on every row.", rows=rows, column=column, code="MISSING_VALUE")
    return distinct_names(column.cells)


def chosen_readers(table: Table, column: Column | None, in_headers: Sequence[str], study: ReaderStudy) -> list[str]:
    """Returns the readers whom `readers.names` lists, or else all of them."""
    readers = names_in(table, column, in_headers, "reader")
    if study.options.names:
        chosen = {position_of(name, readers, study.settings, "names", "reader") for name in study.options.names}
        readers = [readers[position] for position in sorted(chosen)]
    if MEAN in map(key_of, readers):
        cause = f"a reader is named {MEAN!r}, which the results reserve for the readers' average"
        remedy = "Rename the reader, or list the others in `names` under `readers`."
        raise table.refuse(cause, remedy, column=column, code="INVALID_VALUE")
    return readers


def on_unlisted_readers(column: Column | None, readers: Sequence[str]) -> list[Note]:
    others = [name for name in distinct_names(column.cells) if name not in readers] if column else []
    template = "The ratings of {readers} were left out, because `readers.names` does not list them."
    return [Note("READERS_NOT_LISTED", template, readers=quoted(others))] if others else []


def _cells(
    layout: Layout,
    rating: RatingColumn,
    arms: list[str],
    readers: list[str],
    classes: list[str],
    case_of_row: Ints,
    study: ReaderStudy,
) -> _Cells:
    def positions(column: Column | None, in_header: str, names: list[str]) -> Ints:
        position_by_key = {key_of(name): position for position, name in enumerate(names)}
        if column is None:
            return np.full(len(layout.table), position_by_key[key_of(in_header)], dtype=np.intp)
        return column.map(lambda cell: position_by_key.get(key_of(cell), _NONE), np.intp)

    reader_of_row = positions(layout.reader, rating.reader, readers)
    rows = np.flatnonzero((case_of_row != _NONE) & (reader_of_row != _NONE) & ~rating.column.map(is_missing, bool))
    arm_of_row = positions(layout.arm, rating.arm or LONE_ARM, arms)
    targets = _targets(layout, rating, classes, rows, study)
    return _Cells(rating.column, rows, arm_of_row[rows], reader_of_row[rows], case_of_row[rows], targets)


def _targets(layout: Layout, rating: RatingColumn, classes: list[str], rows: Ints, study: ReaderStudy) -> Ints:
    if not (layout.target or rating.target):
        return np.full(len(rows), _NONE, dtype=np.intp)
    keys = LabelKeys(study.settings)
    position_by_key = {keys(name): position for position, name in enumerate(classes)}
    if layout.target is None:
        return np.full(len(rows), position_by_key[keys(rating.target)], dtype=np.intp)
    targets: Ints = layout.target.map(lambda cell: position_by_key.get(keys(cell), _NONE), np.intp)[rows]
    if unknown := rows[targets == _NONE].tolist():
        cause = f"{quoted(layout.target.cells_at(unknown))} is not a class"
        remedy = f"The classes are {quoted(classes, most=20)}. Map other names with `class_aliases`."
        raise layout.table.refuse(cause, remedy, rows=unknown, column=layout.target, code="UNKNOWN_CLASS")
    return targets


def _refuse_repeats(layout: Layout, columns: list[_Cells], ids: Ids) -> None:
    keys = np.concatenate([np.column_stack([own.arms, own.readers, own.cases, own.targets]) for own in columns])
    groups = repeated_rows(map(tuple, keys.tolist()))
    if not groups:
        return
    row_of_key = np.concatenate([own.rows for own in columns])
    rows = sorted({int(row_of_key[position]) for group in groups for position in group})
    cause = f"a reader rated the same case more than once in one arm ({count(len(groups), 'time')})"
    remedy = (
        "Keep one rating for each reader and case. If these are different arms or sessions, name their column with "
        "`columns: {arm: NAME}`."
    )
    examples = quoted(ids.spellings[row] for row in rows)
    raise layout.table.refuse(cause, remedy, rows=rows, column=layout.case, ids=examples, code="DUPLICATE_ID")


def _arranged(
    table: Table, columns: list[_Cells], meaning: values.Meaning, cases: Ints, shape: Sequence[int], study: ReaderStudy
) -> Floats:
    arranged, problems = np.full(shape, np.nan), Problems()
    for cells in columns:
        if not len(cells.rows):
            continue
        with problems.gathering():
            read = meaning.read(table, cells.column, cells.rows.tolist(), study)
            readings = (cells.arms, cells.readers, np.searchsorted(cases, cells.cases))
            if cells.targets[0] == _NONE:
                arranged[readings] = read
            else:
                arranged[*readings, cells.targets] = read[:, 0]
    problems.raise_any()
    return arranged


def _refuse_partial_readings(table: Table, rated: Floats, cases: Ints, study: ReaderStudy) -> None:
    """A blank beside a reader's other ratings of a case may mean `absent` as well as `not rated`."""
    is_partial = np.asarray(np.isnan(rated).any(axis=3) & ~np.isnan(rated).all(axis=3))
    if is_partial.any():
        cause = f"in {count(int(is_partial.sum()), 'reading')}, some of the classes have a rating and others have none"
        remedy = "Rate every class in each case that a reader read. A blank is not taken for a negative call."
        ids = quoted(study.cohort.case_ids[case] for case in cases[is_partial.any(axis=(0, 1))])
        raise table.refuse(cause, remedy, ids=ids, code="MISSING_VALUE")


def _refuse_readers_without_ratings(table: Table, readers: list[str], was_read: Bools) -> None:
    if idle := [name for reader, name in enumerate(readers) if not was_read[:, reader].any()]:
        remedy = "To leave a reader out, list the others in `names` under `readers`."
        raise table.refuse(f"no case was rated by {quoted(idle)}", remedy, code="MISSING_CASE")


def _calls_from_the_ratings(ratings: Ratings, study: ReaderStudy) -> Floats | None:
    """Two values are calls, whatever they are."""
    if ratings.kind != "score":
        return ratings.values if ratings.kind == "call" else None
    stated = study.options.threshold
    lowest, highest = float(np.nanmin(ratings.values)), float(np.nanmax(ratings.values))
    if stated is None and ratings.n_distinct != 2:
        return None
    if stated is None:
        threshold = highest
    elif ratings.levels:
        threshold = [word_key(level) for level in ratings.levels].index(word_key(stated))
    else:
        threshold = parse_number(stated)
        if not lowest < threshold <= highest:
            cause = f"the ratings run from {lowest:g} to {highest:g}, so this threshold gives every case the same call"
            remedy = "Give the lowest rating that counts as positive, on the readers' own scale."
            raise refuse_setting(study.settings, "readers.threshold", cause, remedy, code="OUT_OF_RANGE")
    return np.where(np.isnan(ratings.values), np.nan, ratings.values >= threshold)


def _account(layout: Layout, panel: Panel, case_of_row: Ints, study: ReaderStudy) -> Findings:
    """Says what became of every row and column that gave no rating."""
    table, set_name = layout.table, split_name(study.split)
    notes, claims = [*table.notes, layout.describe(), *on_unlisted_readers(layout.reader, panel.readers)], []
    if layout.passed_over:
        finding = f"These columns of the ratings were not taken for readers: {quoted(layout.passed_over)}."
        claims.append(reader_claim("COLUMNS_NOT_READERS", table.path, finding))
    if n_unused := int((case_of_row == _NONE).sum()):
        finding = (
            f"The reader study uses only the {set_name}, which leaves out {count(n_unused, 'row')} of the ratings."
        )
        claims.append(reader_claim("RATINGS_NOT_USED", table.path, finding))
    n_cases = len(study.cohort.splits[study.split])
    if len(panel.cases) < n_cases:
        finding = (
            f"The readers rated {len(panel.cases):,} of the {n_cases:,} cases in the {set_name}. The reader study "
            "uses only those."
        )
        claims.append(reader_claim("CASES_NOT_RATED", table.path, finding))
    return Findings(claims=claims, notes=notes)
