"""The reference standard of a classification task: its classes, and each scored case's labels."""

import re
from itertools import compress

import numpy as np

from medassay.cohort.cohort import CaseRows, ReferenceRead
from medassay.formats.tables import Column, Table
from medassay.formats.values import is_missing, word_key
from medassay.notes import Note
from medassay.phrases import count, quoted, suggestion
from medassay.settings import Assessment, refuse_setting
from medassay.tasks.classification.classes import SUMMARY_TARGETS, LabelKeys, Reference
from medassay.tasks.classification.label_cells import (
    NOT_A_FLAG,
    STATE_A_POLICY,
    Labels,
    flag_code,
    read_flag_columns,
    read_label_column,
    split_list,
)
from medassay.tasks.classification.label_columns import UNCERTAIN, find_label_columns
from medassay.tasks.classification.options import ClassificationOptions
from medassay.tasks.classification.target_names import target_names

_SOUNDS_NEGATIVE = ("no_finding", "no_findings", "normal", "none", "negative", "healthy")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def read_labels(cases: CaseRows, settings: Assessment) -> ReferenceRead:
    """Returns the scored cases' reference standard, with a note on how it was read and the classes' names."""
    _refuse_classes_listed_twice(settings)
    columns = find_label_columns(cases.table, settings)
    if isinstance(columns, Column):
        labels = read_label_column(cases, columns, settings)
    else:
        labels = read_flag_columns(cases, columns, settings)
    _refuse_disagreeing_repeats(cases, labels.columns)

    is_binary = settings.task == "binary"
    if is_binary:
        positive, negative = _binary_classes(cases.table, labels, settings)
        targets = [positive]
    else:
        targets, negative = labels.classes, None
        _check_several_classes(cases.table, labels, settings)
    reserved = [name for name in targets if name in SUMMARY_TARGETS]
    if reserved and len(targets) > 1:
        cause = f"a class is named {quoted(reserved)}, which the results reserve for a summary over the classes"
        remedy = "Rename the class with `class_aliases`, or write it with a capital letter."
        raise refuse_setting(settings, "classes", cause, remedy, code="INVALID_SETTING")

    reference = Reference(
        targets=targets,
        positives=[labels.positives.get(name, []) for name in targets],
        binary=is_binary,
        negative=negative,
        order=_class_order(labels, targets, negative, settings),
        labelled_by_index=labels.by_index,
        ignored=[labels.ignored.get(name, []) for name in targets] if any(labels.ignored.values()) else None,
    )
    names = target_names(reference, settings, columns.name if isinstance(columns, Column) else "")
    return ReferenceRead(vars(reference), [_describe(labels, reference)], target_names=names)


def label_texts(table: Table, settings: Assessment) -> list[str]:
    """Returns every row's label in words. Rows that are not scored were never checked, so nothing is refused here."""
    columns, keys = find_label_columns(table, settings), LabelKeys(settings)
    if not isinstance(columns, Column):
        return _flag_texts(columns)
    class_keys = set(map(keys, ClassificationOptions.of(settings).classes or ()))
    text_of = {}
    for cell in set(columns.cells):
        names = split_list(cell, class_keys) if settings.task == "multilabel" else [cell]
        text = ", ".join(sorted(set(map(keys.of_label, names)))).replace("_", " ")
        text_of[cell] = "" if is_missing(cell) else text
    return [text_of[cell] for cell in columns.cells]


def _flag_texts(columns: dict[str, Column]) -> list[str]:
    flags = np.column_stack([column.map(flag_code, np.uint8) for column in columns.values()])
    # Each row's flags become one `bytes`, so that the words are made once for each combination.
    combinations: list[bytes] = flags.view(f"V{len(columns)}").ravel().tolist()
    text_of = {}
    for combination in set(combinations):
        names = ", ".join(compress(columns, combination)) or "none"
        text_of[combination] = "" if NOT_A_FLAG in combination else names
    return [text_of[combination] for combination in combinations]


def _refuse_classes_listed_twice(settings: Assessment) -> None:
    keys = LabelKeys(settings)
    options = ClassificationOptions.of(settings)
    declared = options.classes or []
    declared_keys = set(map(keys, declared))
    if len(declared_keys) < len(declared):
        cause = "a class is listed twice"
        raise refuse_setting(settings, "classes", cause, "List each class once.", code="INVALID_SETTING")
    if both := [name for name in options.ignore_classes if keys(name) in declared_keys]:
        cause = f"{quoted(both)} is also in `classes`"
        raise refuse_setting(
            settings, "ignore_classes", cause, "List it under only one of the two keys.", code="CONFLICTING_KEYS"
        )


def _refuse_disagreeing_repeats(cases: CaseRows, columns: list[Column]) -> None:
    for column in columns:
        groups = [rows for rows in cases.repeats if len(set(map(word_key, column.cells_at(rows)))) > 1]
        if groups:
            cause = f"{count(len(groups), 'case is', 'cases are')} listed more than once, with different labels"
            remedy = "Give each case one label."
            raise cases.table.refuse(cause, remedy, rows=groups[0], column=column, code="CONFLICTING_VALUES")


def _class_order(labels: Labels, targets: list[str], negative: str | None, settings: Assessment) -> list[str] | None:
    """Returns the classes by index, where the config lists them or the labels are the numbers from 0."""
    keys = LabelKeys(settings)
    declared = ClassificationOptions.of(settings).classes
    if declared:
        return declared
    if negative and {keys(targets[0]), keys(negative)} <= {"0", "1"}:
        return sorted([targets[0], negative], key=keys)
    are_numbered = list(map(keys, labels.classes)) == [str(index) for index in range(len(labels.classes))]
    return labels.classes if are_numbered else None


def _binary_classes(table: Table, labels: Labels, settings: Assessment) -> tuple[str, str | None]:
    """Returns the positive class, and the negative one if any label names it."""
    keys, classes, options = LabelKeys(settings), labels.classes, ClassificationOptions.of(settings)
    if len(classes) > 2:
        cause = f"a binary task has two classes, but there are {len(classes)}: {quoted(classes, most=8)}"
        remedy = "Merge them with `class_aliases`, or set `task: multiclass`."
        if any(word_key(name) in UNCERTAIN for name in classes):
            remedy += f" {STATE_A_POLICY}"
        raise table.refuse(cause, remedy, column=labels.columns[0], code="UNKNOWN_CLASS")
    class_of_key = dict(zip("01", classes, strict=False)) if labels.by_index else {}
    class_of_key |= {keys(name): name for name in classes}
    if set(class_of_key) <= {"0", "1"}:
        class_of_key = {"0": "0", "1": "1", **class_of_key}

    wanted = _name_of_positive(classes, settings, has_0_and_1={"0", "1"} <= set(class_of_key))
    if keys(wanted) not in class_of_key and (len(class_of_key) > 1 or options.classes):
        cause = f"{wanted!r} is not one of the labels, {quoted(classes)}"
        remedy = f"{suggestion(wanted, classes)}Name one of them."
        raise refuse_setting(settings, "positive", cause, remedy, code="UNKNOWN_CLASS")
    positive = class_of_key.get(keys(wanted), wanted)
    if options.negative_label and keys(options.negative_label) == keys(positive):
        cause = f"{positive!r} is also the positive class"
        raise refuse_setting(
            settings, "negative_label", cause, "Change either `negative_label` or `positive`.", code="CONFLICTING_KEYS"
        )
    return positive, next((name for name in class_of_key.values() if name != positive), None)


def _name_of_positive(classes: list[str], settings: Assessment, *, has_0_and_1: bool) -> str:
    keys, options = LabelKeys(settings), ClassificationOptions.of(settings)
    if options.positive:
        return options.positive
    if options.negative_label:
        others = [name for name in classes if keys(name) != keys(options.negative_label)]
        if len(others) == 1:
            return others[0]
    if has_0_and_1:
        return "1"
    cause = f"the labels are {quoted(classes)}, and the config does not say which one is positive"
    remedy = "Set `positive` to the class that the scores predict."
    raise refuse_setting(settings, "positive", cause, remedy, code="MISSING_KEY")


def _check_several_classes(table: Table, labels: Labels, settings: Assessment) -> None:
    """Refuses too few classes and, where the config lists none, labels that could be read in two ways."""
    classes, options = labels.classes, ClassificationOptions.of(settings)
    if len(classes) < (1 if settings.task == "multilabel" else 2):
        cause = f"the labels contain only {count(len(classes), 'class', 'classes')}"
        raise refuse_setting(settings, "classes", cause, "List every class that the model scores.", code="MISSING_KEY")
    if options.classes:
        return
    if settings.task != "ordinal" and "-1" in map(word_key, classes):
        cause, remedy = "the label -1 could be a class, or mean uncertain", f"List `classes`. {STATE_A_POLICY}"
        raise table.refuse(cause, remedy, column=labels.columns[0], code="AMBIGUOUS_VALUE")
    if settings.task == "ordinal" and not all(map(_NUMBER.fullmatch, classes)):
        cause = f"the order of the grades {quoted(classes)} is not known"
        raise refuse_setting(
            settings, "classes", cause, "List the grades in `classes`, from lowest to highest.", code="MISSING_KEY"
        )
    if settings.task != "multilabel" or options.negative_label:
        return
    for name, positives in labels.positives.items():
        if word_key(name) in _SOUNDS_NEGATIVE and (labels.n_labels[positives] == 1).all():
            cause = f"{name!r} could be a class or the absence of every class"
            remedy = f"Set `negative_label: {name}`, or list `classes` with it among them."
            raise table.refuse(cause, remedy, column=labels.columns[0], code="AMBIGUOUS_VALUE")


def _describe(labels: Labels, reference: Reference) -> Note:
    source = quoted((column.name for column in labels.columns), most=3)
    if labels.by_index:
        source += ", as indices into `classes` that start at 0"
    if reference.binary:
        template = "The labels were read from {source}: {positive!r} is positive."
        if reference.negative:
            template = "The labels were read from {source}: {positive!r} is positive and {negative!r} is negative."
        return Note(
            "BINARY_LABELS", template, source=source, positive=reference.targets[0], negative=reference.negative
        )
    n_unlabelled = int((labels.n_labels == 0).sum())
    template = "The labels were read from {source}. They contain {classes}: {names}."
    if n_unlabelled:
        template = (
            "The labels were read from {source}. They contain {classes}: {names}. None of these is present in "
            "{unlabelled}."
        )
    return Note(
        "CLASS_LABELS",
        template,
        source=source,
        classes=count(len(labels.classes), "class", "classes"),
        names=quoted(labels.classes, most=20),
        unlabelled=count(n_unlabelled, "case"),
    )
