"""Which labels are blank or uncertain, and which policy the config's `unsure_labels` has for them in each class."""

from medassay.formats.tables import Column
from medassay.formats.values import is_missing, word_key
from medassay.settings import Assessment, refuse_setting
from medassay.tasks.classification.classes import LabelKeys, for_each_target
from medassay.tasks.classification.label_columns import UNCERTAIN
from medassay.tasks.classification.options import ClassificationOptions

DEFAULT = "default"  # in place of a class, for those that are not named


def unsure_cells(column: Column, settings: Assessment, *, is_list: bool = False) -> dict[str, str]:
    """Maps each distinct cell that is unsure to its kind, `blank` or `uncertain`."""
    options = ClassificationOptions.of(settings)
    class_keys = set(map(word_key, [*(options.classes or ()), *options.class_aliases]))
    # In a list of findings an empty cell is the empty list, unless the table has a word for that.
    empty_is_a_label = is_list and options.negative_label is None
    kind_of = {}
    for cell in column.distinct:
        if word_key(cell) in class_keys or (empty_is_a_label and not cell.strip()):
            continue
        if word_key(cell) in UNCERTAIN:
            kind_of[cell] = "uncertain"
        elif is_missing(cell) and not cell.strip().startswith("#"):  # a formula's error is damage, and no blank
            kind_of[cell] = "blank"
    return kind_of


def policy_for(kind: str, class_name: str, settings: Assessment) -> str:
    """Returns the policy for one kind of label in one class, or "" where the config has none."""
    stated = _stated(settings).get(kind) or ""
    if isinstance(stated, str):
        return stated
    keys = LabelKeys(settings)
    by_key = {keys(name): policy for name, policy in stated.items()}
    return by_key.get(keys(class_name)) or by_key.get(DEFAULT, "")


def policies_by_cell(column: Column, class_name: str, settings: Assessment) -> dict[str, str]:
    """Returns the policy for each distinct unsure cell in one class's column."""
    if not _stated(settings):
        return {}
    return {cell: policy_for(kind, class_name, settings) for cell, kind in unsure_cells(column, settings).items()}


def check_policies(settings: Assessment, findings: list[str] | None) -> None:
    """Refuses a policy for a class that has no label column of its own.

    Args:
        findings: The classes that have such a column, or None where each case has a single label.
    """
    for kind, stated in _stated(settings).items():
        if not isinstance(stated, dict):
            continue
        key = f"unsure_labels.{kind}"
        if findings is None:
            cause = "a policy for each class needs a multilabel task with one label column per finding"
            raise refuse_setting(settings, key, cause, f"Give one policy, as in `{kind}: exclude`.")
        by_class = {name: policy for name, policy in stated.items() if word_key(name) != DEFAULT}
        for_each_target(settings, key, by_class, findings)


def _stated(settings: Assessment) -> dict[str, str | dict[str, str] | None]:
    unsure = ClassificationOptions.of(settings).unsure_labels
    return unsure.stated() if unsure else {}
