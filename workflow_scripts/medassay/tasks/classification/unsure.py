"""Blank and uncertain labels, resolved by the policy that the config states."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import product

from medassay.cohort.cohort import ResolvedLabels
from medassay.formats.tables import Column, Table
from medassay.formats.values import truth
from medassay.notes import Note
from medassay.phrases import count, listing, quoted
from medassay.settings import Assessment, refuse_setting
from medassay.stats.labels import split_name
from medassay.tasks.classification.label_columns import assessed, find_label_columns
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.classification.unit_column import names_a_column, with_their_units
from medassay.tasks.classification.unsure_policies import check_policies, policy_for, unsure_cells

_FLAGS = {"negative": "0", "positive": "1"}

_Counts = dict[tuple[str, str, str], Counter[str]]  # by split, kind and policy, and then by class


def resolve_unsure_labels(table: Table, scored: Mapping[str, Collection[int]], settings: Assessment) -> ResolvedLabels:
    """Rewrites the blank and uncertain labels as the config's `unsure_labels` says.

    A label that is to be ignored for its own class stays as it is, and `read_flag_columns` records it.

    Args:
        scored: The rows of each split that is scored. Only these are counted or left out.
    """
    stated = ClassificationOptions.of(settings).unsure_labels
    if stated is None:
        return ResolvedLabels(table)
    label_columns = find_label_columns(table, settings)
    is_one_column = isinstance(label_columns, Column)
    columns = {"": label_columns} if isinstance(label_columns, Column) else assessed(label_columns, settings)
    has_column_per_finding = settings.task == "multilabel" and not is_one_column
    check_policies(settings, list(columns) if has_column_per_finding else None)
    scored_rows = set[int]().union(*scored.values())
    n_labels: _Counts = defaultdict(Counter)
    left_out: set[int] = set()
    rewritten: dict[int, Column] = {}
    for name, column in columns.items():
        kind_of = unsure_cells(column, settings, is_list=is_one_column and settings.task == "multilabel")
        policy_of = {cell: policy_for(kind, name, settings) for cell, kind in kind_of.items()}
        if not has_column_per_finding:  # the case has only this one label, so there is nothing else to keep it for
            policy_of = {cell: "exclude" if policy == "ignore" else policy for cell, policy in policy_of.items()}
        flag_of = {cell: _FLAGS[policy] for cell, policy in policy_of.items() if policy in _FLAGS}
        excluded = {cell for cell, policy in policy_of.items() if policy == "exclude"}
        if is_one_column and column.rows_with(flag_of, among=scored_rows):
            _require_flags(table, column, [row for row in scored_rows if column.cells[row] not in kind_of], settings)
        for split, rows in scored.items():
            for cell, n_cells in Counter(column.cells_at(column.rows_with(kind_of, among=rows))).items():
                n_labels[split, kind_of[cell], policy_of[cell]][name] += n_cells
        left_out.update(column.rows_with(excluded, among=scored_rows))
        if replacements := dict.fromkeys(excluded, "") | flag_of:
            rewritten[id(column)] = Column(column.name, [replacements.get(cell, cell) for cell in column.cells])
    warnings = _describe(n_labels, scored, stated.stated())
    if left_out and names_a_column(settings):
        left_out = with_their_units(table, left_out, scored_rows, settings)
        template = (
            "Where a case was excluded for its label, so were the other cases of the same {unit}, which alone could "
            "make a positive {unit} look negative."
        )
        warnings.append(Note("UNSURE_UNITS_LEFT_OUT", template, unit=settings.unit))
    table = replace(table, columns=[rewritten.get(id(column), column) for column in table.columns])
    return ResolvedLabels(table, left_out, warnings)


def _describe(n_labels: _Counts, splits: Iterable[str], stated: Mapping[str, object]) -> list[Note]:
    warnings = []
    for split, kind, policy in product(splits, stated, (*_FLAGS, "ignore")):
        by_class = n_labels.get((split, kind, policy))
        if not by_class:
            continue
        labels = count(by_class.total(), f"{kind} label was", f"{kind} labels were")
        classes = listing((f"{n:,} for {name}" for name, n in by_class.items()), most=20)
        if policy == "ignore":
            code = "UNSURE_LABELS_IGNORED"
            template = (
                "In the {set_name}, {labels} ignored ({classes}). Those cases still count for the other findings."
            )
        elif isinstance(stated[kind], dict):
            code, template = "UNSURE_LABELS_RECODED", "In the {set_name}, {labels} counted as {treatment} ({classes})."
        else:
            code, template = "UNSURE_LABELS_RECODED", "In the {set_name}, {labels} counted as {treatment}."
        warnings.append(
            Note(
                code,
                template,
                split=split,
                set_name=split_name(split),
                labels=labels,
                treatment=policy,
                classes=classes,
            )
        )
    return warnings


def _require_flags(table: Table, column: Column, sure_rows: list[int], settings: Assessment) -> None:
    rule, remedy = (
        "a blank or uncertain label can be counted as positive or negative only where the labels are 0/1",
        "Use `exclude`, or give each case a class.",
    )
    if rows := sorted(row for row in sure_rows if truth(column.cells[row]) is None):
        cause = f"{rule}, but this column has {quoted(column.cells_at(rows))}"
        raise table.refuse(cause, remedy, rows=rows, column=column, code="INVALID_VALUE")
    options = ClassificationOptions.of(settings)
    if settings.task != "binary" or not truth(options.positive or "1") or None in map(truth, options.classes or ()):
        cause = f"{rule}, in a binary task whose `positive` is 1"
        raise refuse_setting(settings, "unsure_labels", cause, remedy, code="INVALID_SETTING")
