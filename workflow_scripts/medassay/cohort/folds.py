"""The folds of a cross-validation, as the cohort records them."""

import re
from dataclasses import dataclass
from typing import Literal

from medassay.formats.values import is_missing, tidy, without_zero_decimals
from medassay.phrases import count

NO_FOLD = -1
MOST_LISTED_FOLDS = 100

# How a split's cases are shared among the folds: each is in one fold, some are in several, or all are in every fold.
Layout = Literal["disjoint", "overlapping", "shared"]

_NUMBERED = re.compile(r"(?:fold|split|cv)?[ _-]?0*(\d+)", re.IGNORECASE)
_PREFIX = "fold_"


@dataclass(frozen=True)
class Folds:
    """Which fold's model predicts each scored case. A case that several folds predict is in the cohort once for each.

    Attributes:
        names: As the results write them, such as `0` in the subgroup `fold=0`.
        codes: For each case of the cohort, the position of its fold among the `names`, or `NO_FOLD`.
        layouts: The scored splits that are divided into folds, and how.
        held_out: The split that pools the held-out cases. It is None where the folds' models only share a test set.
        is_listed: Whether each fold gets results of its own. Folds of single patients do not, nor do very many.
        tunes_on_held_out: Whether thresholds are tuned on held-out cases that are also evaluated, for want of others.
    """

    names: list[str]
    codes: list[int]
    layouts: dict[str, Layout]
    held_out: str | None
    is_listed: bool
    tunes_on_held_out: bool = False

    def scheme(self, split: str) -> str:
        """Returns words such as `5-fold cross-validation` for a split that is divided into folds."""
        if self.layouts[split] == "disjoint":
            return f"{len(self.names)}-fold cross-validation"
        if self.layouts[split] == "overlapping":
            return f"cross-validation with {count(len(self.names), 'overlapping fold')}"
        return f"the models of {count(len(self.names), 'fold')}"


def fold_label(text: str) -> str:
    """Returns one name for the spellings of a fold, such as `3` for `03`, `3.0` and `Fold 3`.

    It is empty for a blank and for -1, which are the usual marks of a case that no fold holds out.
    """
    text = without_zero_decimals(tidy(text))
    if is_missing(text) or text == "-1":
        return ""
    number = _NUMBERED.fullmatch(text)
    return number[1] if number else text.removeprefix(_PREFIX)


def fold_partition(label: str) -> str:
    """Returns what the leakage audit calls a fold, such as `fold_3`."""
    return _PREFIX + label
