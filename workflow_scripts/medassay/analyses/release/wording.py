"""How the release's sentences name a result and write a difference."""

from collections.abc import Callable

from medassay.evaluation.slices import EVERYONE
from medassay.report.tables import number
from medassay.stats.labels import (
    FOLD_FACTOR,
    FOLD_MEAN,
    averaged_over,
    class_name,
    is_a_class,
    split_name,
    subgroup_name,
    summary_name,
)
from medassay.stats.metric import Metric

_AVERAGES = {"micro": "micro-averaged", "pairwise": "pairwise", "obuchowski": "Obuchowski"}


def result_name(
    definition: Metric, split: str, subgroup: str, target: str, name_of: Callable[[str], str], target_noun: str
) -> str:
    """Returns words that can start a sentence, such as "AUROC for effusion at the North site".

    Args:
        split: It is named unless it is the test set.
        name_of: Gives what a reader calls a class or a structure.
        target_noun: What the task's targets are, such as `class`.
    """
    name = metric_name(definition, target, name_of, target_noun)
    if subgroup != EVERYONE:
        name += f" {in_subgroup(subgroup)}"
    if split != "test":
        name += f" in the {split_name(split)}"
    return name


def metric_name(definition: Metric, target: str, name_of: Callable[[str], str], target_noun: str) -> str:
    """Returns the metric with its class or its kind of average, as the start of a sentence."""
    if target == "macro":
        name = f"{definition.label} {averaged_over(target_noun)}"
    elif target in _AVERAGES:
        name = f"{_AVERAGES[target]} {definition.label}"
    elif is_a_class(target):
        name = f"{definition.label} for {class_name(name_of(target))}"
    else:
        name = summary_name(target, definition)
    # A label such as mAP keeps its small letter.
    return name if name.startswith(definition.label) else name[:1].upper() + name[1:]


def in_subgroup(subgroup: str) -> str:
    """Returns "at the North site" where that reads well, and otherwise words such as "in the subgroup sex: F"."""
    factor, _, level = subgroup.partition("=")
    if subgroup == FOLD_MEAN:
        return "as the mean of the folds"
    if factor == FOLD_FACTOR:
        return f"in fold {level}"
    if factor == "site" and level.replace(" ", "").isalpha() and "site" not in level.casefold():
        return f"at the {level} site"
    return f"in the subgroup \N{LEFT DOUBLE QUOTATION MARK}{subgroup_name(subgroup)}\N{RIGHT DOUBLE QUOTATION MARK}"


def signed(value: float, margin: float) -> str:
    """Returns a difference with its sign, and with more digits where it would otherwise look equal to the margin."""
    size = number(abs(value))
    if size == number(margin) and abs(value) != margin:
        longer = (f"{abs(value):.{digits}g}" for digits in range(3, 18))
        size = next(text for text in longer if float(text) != margin)
    if value == 0:
        return size
    return f"{'-' if value < 0 else '+'}{size}"
