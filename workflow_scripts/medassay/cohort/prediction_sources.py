"""Which of a model's files or folders holds the predictions of which cases."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from medassay.cohort.cohort import Cohort
from medassay.cohort.columns import find_role
from medassay.cohort.folds import fold_label
from medassay.errors import InputError
from medassay.formats.tables import Column, Table
from medassay.grouping import grouped
from medassay.phrases import count, listing
from medassay.settings import FOLD, Assessment, Model, paths_in, refuse_setting


class PredictionSource(NamedTuple):
    """A file or folder, and the cases that are to be read from it.

    Attributes:
        cohort: Its `split` holds only those cases, each of them once. Their positions are those of the whole cohort.
    """

    split: str
    path: str
    cohort: Cohort


def sources_of(split: str, path: str, model: Model, cohort: Cohort, settings: Assessment) -> Iterator[PredictionSource]:
    """Yields one source for a split, or one for each fold where each has its own file or a case is in several folds.

    Args:
        path: As the config gives it, and so perhaps with `{fold}`.
    """
    folds = cohort.folds
    if folds is None or split not in folds.layouts or not (FOLD in path or _repeats_cases(cohort)):
        if FOLD in path:
            raise _refuse(model, settings, f"the path has {{fold}}, but the split {split!r} has no folds")
        yield PredictionSource(split, path, cohort)
        return

    if FOLD in path and set(model.folds) != set(folds.names):
        cause = (
            f"there are predictions for the folds {listing(model.folds, most=12)}, but the cases are in the folds "
            f"{listing(folds.names, most=12)}"
        )
        raise _refuse(model, settings, cause)
    members = cohort.splits[split]
    for code, places in grouped((folds.codes[case], place) for place, case in enumerate(members)).items():
        fold_path = path.replace(FOLD, model.folds[folds.names[code]]) if FOLD in path else path
        yield PredictionSource(split, fold_path, _narrowed(cohort, split, places))


def _repeats_cases(cohort: Cohort) -> bool:
    return len(set(cohort.case_keys)) < len(cohort.case_keys)


def rows_of_fold(table: Table, id_column: Column, fold: str, settings: Assessment) -> list[int] | None:
    """Returns one fold's rows of a table that repeats cases and has a fold column. For any other table it is None.

    Args:
        fold: Its name.
    """
    column = _fold_column(table, settings)
    if column is None or not fold or len(id_column.distinct) == len(table):
        return None
    return column.rows_with({cell for cell in column.distinct if fold_label(cell) == fold})


def only_of_fold(table: Table, rows: Iterable[int], fold: str, model: Model, settings: Assessment) -> list[int]:
    """Narrows the rows of a table with many rows a case to one fold, where that one table holds all the folds."""
    holds_all_folds = any(Path(table.path).is_relative_to(path) for path in paths_in(model.predictions))
    column = _fold_column(table, settings) if fold and holds_all_folds else None
    if column is None:
        return list(rows)
    return column.rows_with({cell for cell in column.distinct if fold_label(cell) == fold}, among=rows)


def refuse_other_folds(
    table: Table, rows: Sequence[int], cases: Sequence[int], cohort: Cohort, split: str, settings: Assessment
) -> None:
    """Refuses predictions whose own fold column divides the cases otherwise than the splits do.

    Another numbering of the same folds is harmless. `cases` are the positions in the cohort that the `rows` predict.
    """
    folds = cohort.folds
    if folds is None or folds.layouts.get(split) != "disjoint":
        return
    column = _fold_column(table, settings)
    if column is None:
        return
    label_of = {cell: fold_label(cell).casefold() for cell in column.distinct}
    pairs = [(folds.codes[case], label_of[column.cells[row]]) for row, case in zip(rows, cases, strict=True)]
    usual = dict(pair for pair, _ in reversed(Counter(pairs).most_common()))
    if odd_rows := [row for row, (code, label) in zip(rows, pairs, strict=True) if label != usual[code]]:
        cause = f"{count(len(odd_rows), 'prediction is', 'predictions are')} from a fold that did not hold the case out"
        remedy = "That fold's model was trained on the case. Check that the predictions come from these very folds."
        raise table.refuse(cause, remedy, rows=sorted(odd_rows), column=column, code="CONFLICTING_VALUES")


def _fold_column(table: Table, settings: Assessment) -> Column | None:
    return (table.find(settings.folds) if settings.folds else None) or find_role(table, "fold", settings.columns)


def _narrowed(cohort: Cohort, split: str, places: list[int]) -> Cohort:
    """`places` are positions within the split. An array of one fold has its rows in the order of the whole split's."""
    cases = [cohort.splits[split][place] for place in places]
    array_rows = np.argsort(np.argsort([cohort.array_rows[split][place] for place in places])).tolist()
    sizes = {**cohort.partitions[split], "cases": len(cases), "unannotated": 0}
    return replace(
        cohort, splits={split: cases}, array_rows={split: array_rows}, partitions={**cohort.partitions, split: sizes}
    )


def _refuse(model: Model, settings: Assessment, cause: str) -> InputError:
    remedy = "Give each model one file for each fold, and name the folds alike in the splits and in the predictions."
    return refuse_setting(settings, f"models.{model.name}.predictions", cause, remedy, code="CONFLICTING_VALUES")
