"""What a reader calls the classes whose labels, such as `1`, say nothing. The results keep the labels themselves."""

import re

from medassay.formats.values import truth, word_key
from medassay.settings import Assessment
from medassay.tasks.classification.classes import Reference
from medassay.tasks.classification.grades import at_least
from medassay.tasks.classification.options import ClassificationOptions

UNNAMED_POSITIVE, UNNAMED_NEGATIVE = "the positive class", "the negative class"

_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_SIGNS = {"positive": True, "pos": True, "present": True, "negative": False, "neg": False, "absent": False}
# Words that stand beside a finding in a column's name, as in `has_effusion` or `effusion_label`.
_AROUND_A_FINDING = {
    *("label", "labels", "target", "y", "true", "truth", "ground", "gt", "ref", "reference", "actual", "binary"),
    *("is", "has", "flag", "present", "status", "diagnosis", "outcome", "finding", "findings", "result", "positive"),
}
# A column with one of these words holds a code or says who labelled it, so its 1 does not mean that something is there.
_NOT_A_FINDING = {
    *("class", "category", "code", "grade", "group", "id", "level", "sex", "gender", "side", "stage", "type", "value"),
    *("annotation", "consensus", "final", "gold", "groundtruth", "rater", "reader", "standard", "vs", "ytrue"),
}


def target_names(reference: Reference, settings: Assessment, label_column: str = "") -> dict[str, str]:
    """Returns a name for each class that needs one, by its label.

    Args:
        label_column: The name of the column that holds the labels, which may be that of a binary task's finding.
    """
    noun = "grade" if settings.task == "ordinal" else "class"
    names = {label: f"{noun} {label}" for label in reference.classes if _NUMBER.fullmatch(label)}
    if settings.task == "ordinal":
        names |= {at_least(grade): f"{names.get(grade, grade)} or higher" for grade in reference.targets[1:]}
    if reference.binary:
        names |= _binary_names(reference.targets[0], reference.negative, settings, label_column)
    return names


def _binary_names(positive: str, negative: str | None, settings: Assessment, label_column: str) -> dict[str, str]:
    options = ClassificationOptions.of(settings)
    negative_is_bare = negative is None or _as_flag(negative) is not None
    if options.finding:
        positive_name, negative_name = options.finding, _absence_of(options.finding)
    elif _as_flag(positive) is None or (not negative_is_bare and _NUMBER.fullmatch(negative or "")):
        return {}  # the labels are names, or codes such as 1 and 2, of which neither need mean "present"
    else:
        positive_name, negative_name = _names_from_column(positive, label_column, options)
    names = {positive: positive_name}
    if negative is not None and (negative_is_bare or _NUMBER.fullmatch(negative)):
        names[negative] = negative_name
    return names


def _names_from_column(positive: str, label_column: str, options: ClassificationOptions) -> tuple[str, str]:
    """Returns the names of the positive and the negative class."""
    finding = _finding_in(label_column)
    # With `positive: 0`, or with aliases that recode the labels, the positive class may be the finding's absence.
    if not finding or not _as_flag(positive) or options.class_aliases:
        return UNNAMED_POSITIVE, UNNAMED_NEGATIVE
    if word_key(label_column).startswith("is_") and not _is_negated(finding):
        return finding, f"not {finding}"
    return finding, _absence_of(finding)


def _as_flag(label: str) -> bool | None:
    """Returns whether a label such as `1`, `no` or `positive` says present, or None for any other label."""
    return _SIGNS.get(word_key(label), truth(label))


def _finding_in(column_name: str) -> str:
    """Returns `pleural effusion` for `has_pleural_effusion`, and nothing for a generic name such as `y_true`."""
    words = column_name.replace("_", " ").split()
    while words and words[0].casefold() in _AROUND_A_FINDING:
        del words[0]
    while words and words[-1].casefold() in _AROUND_A_FINDING and not _is_negated(" ".join(words)):
        del words[-1]
    finding = " ".join(words)
    # Without digits and with camel case split, so that `label2` and `TrueLabel` are seen to be generic.
    stems = set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", finding).casefold()))
    if stems <= _AROUND_A_FINDING or stems & _NOT_A_FINDING:
        return ""
    return finding


def _absence_of(finding: str) -> str:
    return UNNAMED_NEGATIVE if _is_negated(finding) else f"no {finding}"


def _is_negated(finding: str) -> bool:
    return not {"no", "not", "non", "absent", "negative"}.isdisjoint(word_key(finding).split("_"))
