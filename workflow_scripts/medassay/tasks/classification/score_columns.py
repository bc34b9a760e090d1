"""Finds each class's scores in a predictions file."""

import math
from collections.abc import Callable, Iterator

from medassay.cohort.columns import available, find_role, find_stated
from medassay.cohort.predictions import Matched
from medassay.errors import InputError
from medassay.formats.tables import Column, Table, name_key
from medassay.formats.text import refuse_file
from medassay.formats.values import is_missing, parse_number, truth, word_key
from medassay.phrases import count, quoted, suggestion
from medassay.settings import Assessment
from medassay.tasks.classification.class_columns import TRUTH_WORDS, Family, find_families, stated_family
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS, LabelKeys, Reference

_WORDS_BY_KIND = {
    "probability": {"p", "pr", "prob", "probs", "proba", "probability", "probabilities", "softmax", "sigmoid"},
    "logit": {"logit", "logits"},
    "score": {"score", "scores"},
}
_SCORE_WORDS = {"pred", "prediction", "predicted", "output", "conf", "confidence"}.union(*_WORDS_BY_KIND.values())
_NEUTRAL_WORDS = {"class", "of", "y", "c"}
_NO_CLASS = {"max", "min", "mean", "sum", "std", "top", "top1", "class", "label", "labels", "entropy", "index", "idx"}

_Candidate = Family | Column  # a column for each class, or the one column of a task with one target


def find_score_columns(part: Matched, reference: Reference, settings: Assessment, kind: str) -> list[Column]:
    """Returns a column for each target. A binary task may have a second one, which is the negative class's.

    Args:
        kind: The model's `scores`. It chooses where a file holds both probabilities and logits.
    """
    table, keys, classes = part.table, LabelKeys(settings), reference.classes
    if part.unnamed:
        return _by_order(part, reference, settings)
    spellings = {name: keys.spellings(name) for name in classes}
    if reference.labelled_by_index:
        for index, name in enumerate(reference.order or ()):
            spellings[name].append(str(index))
    families = find_families(table, spellings)
    usable = [family for family in families if all(target in family.columns for target in reference.targets)]
    has_one_target = len(reference.targets) == 1

    if has_one_target and (column := find_stated(table, "score", settings.columns)):
        return [column]
    stated = stated_family(usable, settings.columns.get("score", ()))
    chosen = stated or _choose(table, _candidates(part, usable, settings, kind, has_one_target=has_one_target), kind)
    if chosen is None:
        raise _not_found(table, families, reference)
    if isinstance(chosen, Column):
        return [chosen]
    if settings.task in EXCLUSIVE_TASKS or (settings.task == "binary" and stated is None):
        _refuse_further_classes(table, chosen, kind)
    return [chosen.columns[name] for name in classes if name in chosen.columns]


def _candidates(
    part: Matched, usable: list[Family], settings: Assessment, kind: str, *, has_one_target: bool
) -> list[_Candidate]:
    """Tries the likeliest names first. A copy of the labels, or the classes that were called, is a last resort."""
    table = part.table

    def plain_columns(plausible: Callable[[Column], bool]) -> list[_Candidate]:
        return list(_plain_columns(table, settings, kind, plausible)) if has_one_target else []

    def tiers() -> Iterator[list[_Candidate]]:
        yield [*filter(_sounds_like_scores, usable), *plain_columns(lambda _: False)]
        yield plain_columns(lambda column: _is_graded(part, column))
        yield [family for family in usable if len(family.columns) > 1 and not family.words & TRUTH_WORDS]
        yield plain_columns(lambda _: True)

    calls: list[_Candidate] = []
    for tier in tiers():
        if graded := [candidate for candidate in tier if _is_graded(part, candidate)]:
            return graded
        calls = calls or tier
    if calls:
        _refuse_calls_beside_fractions(part, calls[0])
    return calls


def _refuse_calls_beside_fractions(part: Matched, calls: _Candidate) -> None:
    if others := [column.name for column in part.table.columns if column.name and holds_fractions(part, column)]:
        cause = f"{_name(calls)!r} holds only 0 and 1, while {quoted(others)} could hold the scores"
        remedy = f"Name the right one, as in `columns: {{score: '{others[0]}'}}`."
        raise part.table.refuse(cause, remedy, code="AMBIGUOUS_COLUMN")


def _is_graded(part: Matched, candidate: _Candidate) -> bool:
    """Tells whether any cell holds something other than a flag."""
    if isinstance(candidate, Column):
        return any(truth(candidate.cells[row]) is None for row in part.rows)
    cells = (column.cells[row] for column in candidate.columns.values() for row in part.rows)
    return any(truth(cell) is None and not is_missing(cell) for cell in cells)  # labels may be blank


def holds_fractions(part: Matched, column: Column) -> bool:
    numbers = [parse_number(column.cells[row]) for row in part.rows[:200]]
    return all(map(math.isfinite, numbers)) and not all(map(float.is_integer, numbers))


def _name(candidate: _Candidate) -> str:
    return candidate.name if isinstance(candidate, Column) else candidate.pattern


def _sounds_like_scores(family: Family) -> bool:
    return family.words <= _SCORE_WORDS | _NEUTRAL_WORDS and family.words != {"y"}


def _plain_columns(table: Table, settings: Assessment, kind: str, plausible: Callable[[Column], bool]) -> list[Column]:
    """Finds a binary task's one column, such as `score`. `kind` says which of `prob` and `logit` is meant."""
    by_kind = {}
    for scale in ("probability", "logit"):
        by_kind[scale] = [column for column in table.columns if name_key(column.name) in _WORDS_BY_KIND[scale]]
    if all(by_kind.values()) and kind in by_kind:
        return by_kind[kind]
    column = find_role(table, "score", settings.columns, plausible=plausible)
    return [column] if column else []


def _choose(table: Table, candidates: list[_Candidate], kind: str) -> _Candidate | None:
    def words(candidate: _Candidate) -> set[str]:
        return {name_key(candidate.name)} if isinstance(candidate, Column) else candidate.words

    if any(words(candidate) & _WORDS_BY_KIND["logit"] for candidate in candidates):
        candidates = [candidate for candidate in candidates if words(candidate) & _WORDS_BY_KIND[kind]] or candidates
    if len(candidates) > 1:
        remedy = f"Choose one, as in `columns: {{score: '{_name(candidates[0])}'}}`."
        cause = f"{quoted(map(_name, candidates))} could each be the scores"
        raise table.refuse(cause, remedy, code="AMBIGUOUS_COLUMN")
    return candidates[0] if candidates else None


def _not_found(table: Table, families: list[Family], reference: Reference) -> InputError:
    if len(reference.targets) == 1:
        cause = f"no column holds the scores of the positive class, {reference.targets[0]!r}"
        return table.refuse(
            cause, f"Name it with `columns: {{score: NAME}}`. {available(table)}", code="MISSING_COLUMN"
        )
    lacking = [name for name in reference.targets if not families or name not in families[0].columns]
    remedy = (
        f"{suggestion(lacking[0], table.names()) if lacking else ''}Each class needs a column that is named after it, "
        f"such as prob_{reference.targets[0]}. Use `class_aliases` to map other names, and `classes` or "
        "`negative_label` "
        f"to leave a label out. {available(table)}"
    )
    cause = f"there is no score column for {quoted(lacking or reference.targets)}"
    return table.refuse(cause, remedy, code="MISSING_COLUMN")


def _refuse_further_classes(table: Table, family: Family, kind: str) -> None:
    """A softmax over some of a model's outputs would give plausible, wrong probabilities."""
    further = _columns_of_further_classes(table, family)
    # One class's probability stands alone, but a logit means nothing without the other, and `score_1` may be a seed's.
    stands_alone = len(family.columns) == 1 and kind == "probability" and not next(iter(family.columns)).isdecimal()
    if further and not stands_alone:
        cause = f"{quoted(further)} seems to score a class that the assessment does not have"
        remedy = "List every class of the model in `classes`, or map its name with `class_aliases`."
        if len(family.columns) == 1:
            remedy += " If one column is the whole score, name it with `columns: {score: NAME}`."
        raise table.refuse(cause, remedy, code="UNKNOWN_CLASS")


def _columns_of_further_classes(table: Table, family: Family) -> list[str]:
    members = family.columns.values()
    if not family.words and all(word_key(column.name).isdecimal() for column in members):
        others = [column for column in table.columns if word_key(column.name).isdecimal() and column not in members]
    else:
        others = family.others_in(table)
    names = []
    for column in others:
        class_key = word_key(column.name)[len(family.prefix) : -len(family.suffix) or None]
        # Where a prefix runs straight into the class, only a number counts: `p0` says nothing about `patient_id`.
        if class_key not in _NO_CLASS and (class_key.isdecimal() or not family.prefix.isalpha()):
            names.append(column.name)
    return names


def _by_order(part: Matched, reference: Reference, settings: Assessment) -> list[Column]:
    """Names an array's columns by the order of the classes."""
    columns, path = part.unnamed, part.table.path
    if len(columns) == 1 == len(reference.targets):
        return columns
    order = reference.order or reference.classes
    if len(columns) != len(order):
        cause = f"the array has {count(len(columns), 'column')} for {count(len(order), 'class', 'classes')}"
        remedy = "Save one row per case and one column per class, and list all the classes in `classes`."
        raise refuse_file(path, cause, remedy, code="SHAPE_MISMATCH")
    if reference.order is None:
        remedy = (
            f"List the classes in the order of the columns at {settings.key('classes')}, or save an npz with `classes`."
        )
        raise refuse_file(
            path, "the config does not say which class each column of the array belongs to", remedy, code="MISSING_KEY"
        )
    return [Column(f"{order.index(name)} ({name})", columns[order.index(name)].values) for name in reference.classes]
