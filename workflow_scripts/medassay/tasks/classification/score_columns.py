"""Finds each class's scores in a predictions file."""

from collections.abc import Sequence

from medassay.io.columns import available, find_role, find_stated
from medassay.io.predictions import Matched
from medassay.io.tables import Column, Table, name_key
from medassay.io.text import refuse_file
from medassay.io.values import truth, word_key
from medassay.phrases import count, quoted, suggestion
from medassay.settings import Assessment
from medassay.tasks.classification.class_columns import TRUTH_WORDS, Family, find_families, stated_family
from medassay.tasks.classification.classes import EXCLUSIVE_TASKS, ClassKeys, Reference

_WORDS_BY_KIND = {
    "probability": {"p", "pr", "prob", "probs", "proba", "probability", "probabilities", "softmax", "sigmoid"},
    "logit": {"logit", "logits"},
    "score": {"score", "scores"},
}
_SCORE_WORDS = {"pred", "prediction", "predicted", "output", "conf", "confidence"}.union(*_WORDS_BY_KIND.values())
_NEUTRAL_WORDS = {"class", "of", "y", "c"}
_NO_CLASS = {"max", "min", "mean", "sum", "std", "top", "top1", "class", "label", "labels", "entropy", "index", "idx"}


def find_score_columns(part: Matched, reference: Reference, settings: Assessment, kind: str) -> list[Column]:
    """A column for each target. A binary task may have a second one, which is the negative class's."""
    table, keys = part.table, ClassKeys(settings)
    classes = [*reference.targets, *([reference.negative] if reference.negative else [])]
    if part.unnamed:
        return _by_order(part, reference, classes, settings)
    spellings = {name: keys.spellings(name) for name in classes}
    for index, name in enumerate(reference.order or () if reference.labelled_by_index else ()):
        spellings[name].append(str(index))
    families = find_families(table, spellings)
    usable = [family for family in families if all(target in family.columns for target in reference.targets)]
    single = len(reference.targets) == 1

    if single and (column := find_stated(table, "score", settings.columns)):
        return [column]
    family = stated_family(usable, settings.columns.get("score", ()))
    if family is None:
        candidates: list[Family | Column] = [f for f in usable if _sounds_like_scores(f)]
        if single:
            candidates += _plain_columns(table, settings, kind, weak=not candidates)
        candidates = candidates or [f for f in usable if len(f.columns) > 1 and not f.words & TRUTH_WORDS]
        chosen = _choose(part, candidates, kind) if candidates else None
        if chosen is None:
            raise _not_found(table, families, reference)
        if isinstance(chosen, Column):
            return [chosen]
        family = chosen
    if settings.task in (*EXCLUSIVE_TASKS, "binary"):
        _refuse_further_classes(table, family, settings)
    return [family.columns[name] for name in classes if name in family.columns]


def _sounds_like_scores(family: Family) -> bool:
    return family.words <= _SCORE_WORDS | _NEUTRAL_WORDS and family.words != {"y"}


def _plain_columns(table: Table, settings: Assessment, kind: str, *, weak: bool) -> list[Column]:
    """A binary task's one column, such as `score`. `scores` itself says which of `prob` and `logit` is meant."""
    kinds = {
        own: [c for c in table.columns if name_key(c.name) in _WORDS_BY_KIND[own]] for own in ("probability", "logit")
    }
    if all(kinds.values()) and kind in kinds:
        return kinds[kind]
    column = find_role(table, "score", settings.columns, plausible=lambda _: weak)
    return [column] if column else []


def _choose(part: Matched, candidates: Sequence[Family | Column], kind: str) -> Family | Column:
    def graded(candidate: Family | Column) -> bool:
        """Not a copy of the labels, nor the classes that were called."""
        columns = [candidate] if isinstance(candidate, Column) else candidate.columns.values()
        return any(truth(column.cells[row]) is None for column in columns for row in part.rows)

    def words(candidate: Family | Column) -> set[str]:
        return {name_key(candidate.name)} if isinstance(candidate, Column) else candidate.words

    if len(candidates) > 1:
        candidates = [c for c in candidates if graded(c)] or candidates
    if len(candidates) > 1 and any(words(c) & _WORDS_BY_KIND["logit"] for c in candidates):
        candidates = [c for c in candidates if words(c) & _WORDS_BY_KIND[kind]] or candidates
    if len(candidates) > 1:
        names = [c.name if isinstance(c, Column) else c.pattern for c in candidates]
        remedy = f"Choose one, as in `columns: {{score: '{names[0]}'}}`."
        raise part.table.refuse(f"{quoted(names)} could each be the scores", remedy)
    return candidates[0]


def _not_found(table: Table, families: list[Family], reference: Reference) -> Exception:
    if len(reference.targets) == 1:
        cause = f"no column holds the scores of the positive class, {reference.targets[0]!r}"
        return table.refuse(cause, f"Name it with `columns: {{score: NAME}}`. {available(table)}")
    lacking = [name for name in reference.targets if not families or name not in families[0].columns]
    remedy = (
        f"{suggestion(lacking[0], table.names()) if lacking else ''}Each class needs a column that is named for it, "
        f"such as prob_{reference.targets[0]}; `class_aliases` maps other names. {available(table)}"
    )
    return table.refuse(f"there is no score column for {quoted(lacking or reference.targets)}", remedy)


def _refuse_further_classes(table: Table, family: Family, settings: Assessment) -> None:
    """A softmax over some of a model's outputs would give plausible, wrong probabilities."""
    others = family.others_in(table)
    if not family.words and all(word_key(column.name).isdecimal() for column in family.columns.values()):
        others = [c for c in table.columns if word_key(c.name).isdecimal() and c not in family.columns.values()]
    ends = len(family.prefix), -len(family.suffix) or None
    further = [column.name for column in others if word_key(column.name)[slice(*ends)] not in _NO_CLASS]
    if family.prefix.isalpha():  # `p0` says nothing about `patient_id`
        further = [name for name in further if word_key(name)[slice(*ends)].isdecimal()]
    if further and (settings.task != "binary" or len(family.columns) > 1):
        cause = f"{quoted(further)} seems to score a class that the assessment does not have"
        raise table.refuse(cause, "List every class of the model in `classes`, or remove the column.")


def _by_order(part: Matched, reference: Reference, classes: list[str], settings: Assessment) -> list[Column]:
    columns, path = part.unnamed, part.table.path
    if len(columns) == 1 == len(reference.targets):
        return columns
    order = reference.order or classes
    if len(columns) != len(order):
        cause = f"the array has {count(len(columns), 'column')} for {count(len(order), 'class', 'classes')}"
        raise refuse_file(path, cause, "Save a row a case and a column a class, and list them all in `classes`.")
    if reference.order is None:
        remedy = f"List `classes` in the columns' order at {settings.key('classes')}, or save an npz with `classes`."
        raise refuse_file(path, "nothing says which class each column of the array is", remedy)
    return [Column(f"{order.index(name)} ({name})", columns[order.index(name)].cells) for name in classes]
