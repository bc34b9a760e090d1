"""Which scored splits are divided into folds, and so where each scored case stands in the cohort."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medassay.cohort.factors import natural_order
from medassay.cohort.folds import MOST_LISTED_FOLDS, NO_FOLD, Folds, Layout, fold_label
from medassay.cohort.partitions import SplitNames
from medassay.cohort.selection import Selection
from medassay.notes import Note
from medassay.phrases import count, listing
from medassay.settings import EVERY_SPLIT, refuse_setting
from medassay.stats.labels import split_name

_RowsByFold = dict[str, set[int]]  # by the fold's name in the results


@dataclass(frozen=True)
class Lineup:
    """The cohort's cases in their order.

    Attributes:
        rows: Each one's row of the cases table. A row recurs where several folds predict its case.
        splits: Each scored split's positions among them, rising.
    """

    rows: NDArray[np.intp]
    splits: dict[str, NDArray[np.intp]]
    folds: Folds | None


def line_up(selection: Selection, names: SplitNames) -> Lineup:
    """Orders the scored cases by id. Folds come one after the other, so that each can be read in turn."""
    if selection.settings.has_folds and (divided := _divided_splits(selection, names)):
        return _by_fold_and_id(selection, divided)
    rows = selection.scored_rows()
    position_of_row = np.zeros(len(selection.cases.table), dtype=np.intp)
    position_of_row[rows] = np.arange(len(rows))
    splits = {split: np.sort(position_of_row[list(selection.rows[split])]) for split in selection.plan.scored}
    return Lineup(rows, splits, None)


def _rows_by_fold(selection: Selection, split: str) -> _RowsByFold:
    """Returns the split's folds without the cases that were left out. A fold may be left with none."""
    by_fold: _RowsByFold = defaultdict(set)
    for fold, rows in selection.fold_rows.get(split, {}).items():
        by_fold[fold_label(fold)] |= rows & selection.rows[split]
    return dict(by_fold)


def _layout(by_fold: _RowsByFold) -> Layout:
    n_cases = len(set[int]().union(*by_fold.values()))
    if sum(map(len, by_fold.values())) == n_cases:
        return "disjoint"
    return "shared" if all(len(rows) == n_cases for rows in by_fold.values()) else "overlapping"


def _divided_splits(selection: Selection, names: SplitNames) -> dict[str, _RowsByFold]:
    settings = selection.settings
    predicted = {split and names.name(split): list(paths) for split, paths in settings.fold_predictions.items()}
    of_splits = sorted({fold_label(fold) for folds in selection.fold_rows.values() for fold in folds})
    if len(of_splits) == 1:
        cause = f"there is only one fold, {of_splits[0]!r}"
        remedy = "A cross-validation needs at least two folds. For a single split, name its files without `{fold}`."
        raise refuse_setting(settings, "folds" if settings.folds else "splits", cause, remedy)

    divided = {}
    for split in selection.plan.scored:
        by_fold, rows = _rows_by_fold(selection, split), selection.rows[split]
        of_predictions = predicted.get(split) or predicted.get(EVERY_SPLIT)
        if by_fold:
            in_every_fold = rows.difference(*by_fold.values())
            by_fold = {fold: fold_rows | in_every_fold for fold, fold_rows in by_fold.items()}
        elif of_predictions:
            by_fold = dict.fromkeys(of_splits or of_predictions, rows)
        # One file for a set that all folds share is one model's, or the ensemble's, and is evaluated once.
        if by_fold and (of_predictions or (split != "train" and _layout(by_fold) != "shared")):
            divided[split] = by_fold
    return divided


def _by_fold_and_id(selection: Selection, divided: Mapping[str, _RowsByFold]) -> Lineup:
    names = sorted({fold for by_fold in divided.values() for fold in by_fold}, key=natural_order)
    code_of = {fold: code for code, fold in enumerate(names)}
    entries = {}
    for split in selection.plan.scored:
        if split in divided:
            entries[split] = [(code_of[fold], row) for fold, rows in divided[split].items() for row in rows]
        else:
            entries[split] = [(NO_FOLD, row) for row in selection.rows[split]]
    keys = selection.cases.ids.keys
    ordered = sorted(set[tuple[int, int]]().union(*entries.values()), key=lambda entry: (entry[0], keys[entry[1]]))
    position_of = {entry: position for position, entry in enumerate(ordered)}
    splits = {split: np.sort([position_of[entry] for entry in entries[split]]).astype(np.intp) for split in entries}

    layouts = {split: _layout(by_fold) for split, by_fold in divided.items()}
    held_out = [split for split in layouts if layouts[split] != "shared" and split != "train"]
    folds = Folds(
        names,
        [code for code, _ in ordered],
        layouts,
        held_out=held_out[0] if held_out else None,
        is_listed=all(_is_worth_listing(selection, by_fold) for by_fold in divided.values()),
        tunes_on_held_out=selection.plan.tunes_on_held_out,
    )
    return Lineup(np.array([row for _, row in ordered], dtype=np.intp), splits, folds)


def _is_worth_listing(selection: Selection, by_fold: _RowsByFold) -> bool:
    """With one patient left out at a time, a fold's result says nothing, and its name may be the patient's id."""
    has_several_patients = any(len({selection.patients[row] for row in rows}) > 1 for rows in by_fold.values())
    return has_several_patients and len(by_fold) <= MOST_LISTED_FOLDS


def describe_folds(lineup: Lineup) -> Iterator[Note]:
    """Yields a note on each split that is divided into folds."""
    folds = lineup.folds
    if folds is None:
        return
    for split, layout in folds.layouts.items():
        positions = lineup.splits[split]
        if layout == "disjoint":
            template = (
                "The {set_name} pools the {cases} that {folds} held out. Its results are valid only if each "
                "prediction is out-of-fold, that is, made by the model that was not trained on that case."
            )
        else:
            template = "The {set_name} pools {predictions} of {cases} by the models of {folds}."
        yield Note(
            "FOLDS_READ",
            template,
            set_name=split_name(split),
            cases=count(len(np.unique(lineup.rows[positions])), "case"),
            predictions=count(len(positions), "prediction"),
            folds=count(len(folds.names), "fold"),
        )


def warn_of_folds(lineup: Lineup, selection: Selection) -> Iterator[Note]:
    """Warns of a gap in the folds' numbers, which is most likely a missing file, and of a tuning set that is shared."""
    folds, plan = lineup.folds, selection.plan
    if folds is None:
        return
    if folds.is_listed and all(name.isdecimal() for name in folds.names):
        numbers = {int(name) for name in folds.names}
        span = range(min(numbers), max(numbers) + 1)
        if len(numbers) < len(span) <= 2 * len(numbers):  # sparser numbers are names, such as years or seeds
            template = "The folds are numbered from {first} to {last}, but these are absent: {absent}."
            absent = listing(number for number in span if number not in numbers)
            yield Note("FOLDS_ABSENT", template, first=span[0], last=span[-1], absent=absent)
    if selection.settings.analysis_uses_tuning_split and plan.tune_on in folds.layouts:
        template = (
            "The uncertainty analyses were tuned once, on the pooled {set_name} of all folds, and not within each fold."
        )
        yield Note("TUNED_ON_POOLED_FOLDS", template, set_name=split_name(str(plan.tune_on)))
