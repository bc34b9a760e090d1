"""The classes of an assessment, and each case's labels among them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from medassay.evaluation.class_keys import ClassKeys
from medassay.phrases import quoted, suggestion
from medassay.settings import Assessment, refuse_setting
from medassay.stats.arrays import Bools
from medassay.tasks.classification.options import ClassificationOptions

SUMMARY_TARGETS = ("macro", "micro", "pairwise", "obuchowski", "all")
EXCLUSIVE_TASKS = ("multiclass", "ordinal")


@dataclass(frozen=True)
class Reference:
    """The reference standard of a classification task."""

    targets: list[str]  # for a binary task, the positive class alone
    positives: list[list[int]]  # for each target, its cases' positions in the cohort
    binary: bool = False
    negative: str | None = None  # a binary task's other class
    order: list[str] | None = None  # the classes by index, where the config or the labels fix one
    labelled_by_index: bool = False
    ordered: bool = False  # whether the targets are grades, from lowest to highest
    ignored: list[list[int]] | None = None  # for each target, the cases whose unsure label leaves them out of it
    units: list[int] | None = None  # each case's unit of analysis, where `unit` names a column

    @property
    def classes(self) -> list[str]:
        """The targets, and then a binary task's other class."""
        return [*self.targets, self.negative] if self.negative else self.targets

    def labels(self, n_cases: int) -> Bools:
        """Returns whether each case, by row, has each target, by column."""
        return _flags(self.positives, n_cases)

    def known(self, n_cases: int) -> Bools | None:
        """Returns whether each case counts for each target, or None where all do."""
        return ~_flags(self.ignored, n_cases) if self.ignored else None


def _flags(cases_by_target: list[list[int]], n_cases: int) -> Bools:
    flags = np.zeros((n_cases, len(cases_by_target)), dtype=bool)
    for target, cases in enumerate(cases_by_target):
        flags[cases, target] = True
    return flags


class LabelKeys(ClassKeys):
    """In a binary task, `true` and `false` are also names for the classes 1 and 0."""

    def __init__(self, settings: Assessment) -> None:
        super().__init__(settings)
        if settings.task == "binary":
            self._aliases = {"true": "1", "false": "0", **self._aliases}


def for_each_target(settings: Assessment, key: str, by_class: Mapping[str, Any], targets: list[str]) -> list[Any]:
    """Returns a setting that is given by class in the targets' order, with None where a class has no entry.

    Args:
        key: The setting's key in the config, for messages.
        by_class: Its value, whose keys may be any spelling of a class.
    """
    keys = LabelKeys(settings)
    given = {keys(name): value for name, value in by_class.items()}
    if unknown := [name for name in by_class if keys(name) not in map(keys, targets)]:
        remedy = f"{suggestion(unknown[0], targets)}The classes that are measured are {quoted(targets, most=20)}."
        raise refuse_setting(settings, key, f"{quoted(unknown)} is not a class", remedy, code="UNKNOWN_CLASS")
    if len(given) < len(by_class):
        raise refuse_setting(settings, key, "one class has two entries", "Keep one of them.", code="CONFLICTING_KEYS")
    return [given.get(keys(target)) for target in targets]


def prevalences_for(settings: Assessment, targets: list[str]) -> list[float | None]:
    """Returns the `prevalence` that the config states for each target."""
    setting = ClassificationOptions.of(settings).prevalence
    if isinstance(setting, dict):
        return for_each_target(settings, "prevalence", setting, targets)
    return [setting] * len(targets)
