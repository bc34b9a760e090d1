"""Subgroups and summaries as a reader sees them."""

from medassay.stats.metric import Metric

# The subgroups of a cross-validation are `fold=K` for each fold, and these two summaries of them.
FOLD_FACTOR, FOLD_MEAN, FOLD_SD = "fold", "fold_mean", "fold_sd"

_FOLD_SUMMARIES = {FOLD_MEAN: "Mean of the folds", FOLD_SD: "SD between the folds"}
_SPLIT_WORDS = {"train": "training", "val": "validation"}
_EPONYMS = (
    "Brier",
    "Cohen",
    "Dice",
    "Harrell",
    "Hausdorff",
    "Matthews",
    "Obuchowski",
    "Pearson",
    "Spearman",
    "Uno",
    "Youden",
)


def summary_name(target: str, definition: Metric) -> str:
    """Returns a metric's label, which says so where it is the mean over classes or structures."""
    return f"macro {definition.label}" if target == "macro" else definition.label


def in_a_sentence(label: str) -> str:
    """Returns a metric's label for the middle of a sentence. Abbreviations and people's names keep their capitals."""
    first_word = label.partition(" ")[0]
    if label.startswith(_EPONYMS) or not first_word[1:].islower():
        return label
    return label[0].lower() + label[1:]


def averaged_over(noun: str) -> str:
    """Returns "averaged over the classes" for the noun `class`."""
    return f"averaged over the {noun}{'es' if noun.endswith('s') else 's'}"


def is_a_class(target: str) -> bool:
    """Whether the target is one class or structure, and not a summary of several."""
    return target not in ("all", "macro", "micro", "pairwise", "obuchowski")


def class_name(name: str) -> str:
    """A bare number would read as a count."""
    return f"class {name}" if name.isdecimal() else name


def fold_subgroup(fold: str) -> str:
    return f"{FOLD_FACTOR}={fold}"


def period_subgroup(period: str) -> str:
    """Returns the subgroup of one period of monitoring. Its name is not one that a user's factor would have."""
    return f"monitoring_period={period}"


def is_of_folds(subgroup: str) -> bool:
    """Whether the subgroup is one fold, or a summary of the folds."""
    return subgroup in _FOLD_SUMMARIES or subgroup.startswith(fold_subgroup(""))


def fold_row_name(subgroup: str) -> str:
    """Returns the label of a row in a table of folds, such as `Fold 2`."""
    short_names = {"all": "Pooled", FOLD_MEAN: "Mean", FOLD_SD: "SD"}
    return short_names.get(subgroup) or f"Fold {subgroup.partition('=')[2]}"


def subgroup_name(subgroup: str) -> str:
    """Returns `site: north` for the subgroup that `metrics.csv` calls `site=north`."""
    if subgroup in _FOLD_SUMMARIES:
        return _FOLD_SUMMARIES[subgroup]
    return "All" if subgroup == "all" else subgroup.replace("=", ": ", 1)


def split_name(split: str) -> str:
    """Returns `test set` for the split `test`, and `validation set` for `val`, to stand after an article."""
    if split.startswith("fold_"):
        return f"fold {split.removeprefix('fold_')} set"
    return f"{_SPLIT_WORDS.get(split, split)} set"
