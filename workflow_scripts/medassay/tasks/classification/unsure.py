"""Blank and uncertain labels, settled by the policy that the config states."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from medassay.io.cohort import Settled
from medassay.io.tables import Column, Table
from medassay.io.values import is_missing, truth, word_key
from medassay.phrases import count
from medassay.settings import Assessment
from medassay.tasks.classification.classes import ClassKeys, refuse_setting
from medassay.tasks.classification.label_columns import UNCERTAIN, find_label_columns

_FLAGS = {"negative": "0", "positive": "1"}


def settle(table: Table, scored: Collection[int], settings: Assessment) -> Settled:
    """Only the rows in `scored` are counted or left out."""
    if not (policy := settings.options.get("unsure_labels")):
        return Settled(table)
    found = find_label_columns(table, settings)
    is_list = isinstance(found, Column) and settings.task == "multilabel"
    named = set(map(ClassKeys(settings), settings.options.get("classes", ())))

    def kind_of(cell: str) -> str:
        # In a list of findings an empty cell is the empty list, unless the table has a word for that.
        if word_key(cell) in named or (is_list and not cell.strip() and "negative_label" not in settings.options):
            return ""
        return "uncertain" if word_key(cell) in UNCERTAIN else "blank" if is_missing(cell) else ""

    tally, left_out, recoded = Counter[str](), set[int](), {}
    for column in [found] if isinstance(found, Column) else found.values():
        kinds = {cell: kind_of(cell) for cell in set(column.cells)}
        flags = {cell: _FLAGS[policy[kind]] for cell, kind in kinds.items() if policy.get(kind) in _FLAGS}
        if flags and isinstance(found, Column) and not _are_flags([c for c in kinds if not kinds[c]], settings):
            cause = "only a 0/1 label can be taken as positive or negative"
            raise refuse_setting(settings, "unsure_labels", cause, "Use `exclude`, or give those cases a class.")
        tally.update(kinds[column.cells[row]] for row in scored)
        left_out.update(row for row in scored if policy.get(kinds[column.cells[row]]) == "exclude")
        cells = {cell: "" for cell, kind in kinds.items() if policy.get(kind) == "exclude"} | flags
        recoded[id(column)] = replace(column, cells=[cells.get(cell, cell) for cell in column.cells])
    warnings = [
        f"{count(tally[kind], f'{kind} label')} taken as {policy[kind]}."
        for kind in policy
        if tally[kind] and policy[kind] in _FLAGS
    ]
    if left_out:
        which = " and ".join(count(tally[kind], kind, kind) for kind in policy if policy[kind] == "exclude")
        warnings.append(f"{count(len(left_out), 'case')} of {len(scored):,} left out for an unsure label: {which}.")
    return Settled(replace(table, columns=[recoded.get(id(own), own) for own in table.columns]), left_out, warnings)


def _are_flags(cells: list[str], settings: Assessment) -> bool:
    is_one_positive = truth(settings.options.get("positive", "1")) and "classes" not in settings.options
    return settings.task == "binary" and bool(is_one_positive) and all(truth(cell) is not None for cell in cells)
