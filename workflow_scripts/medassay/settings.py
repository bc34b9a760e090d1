"""The config after validation: defaults filled in, paths absolute, shorthands expanded.

These records are plain data, so that they can be written to a job's settings file and compared with the last run's.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NotRequired, TypedDict

from medassay.errors import InputError, Problem

DEMO_FOLDER = "demo_data"  # within the results
FOLD = "{fold}"  # in a path, it stands for each fold of a cross-validation
EVERY_SPLIT = ""  # in place of a split's name, where one path holds the predictions of all splits


def paths_in(stated: str | Mapping[str, str] | list[str] | None) -> list[str]:
    """The paths of a key that takes one path, a list of them, or one for each split."""
    if isinstance(stated, str):
        return [stated]
    return list(stated.values() if isinstance(stated, Mapping) else stated or ())


def for_each_fold(paths: Iterable[str], folds: Mapping[str, str]) -> list[str]:
    """The paths, with one for each fold in place of each that has `{fold}`."""
    filled = []
    for path in paths:
        filled += [path.replace(FOLD, spelling) for spelling in folds.values()] if FOLD in path else [path]
    return filled


@dataclass(frozen=True)
class Bootstrap:
    resamples: int = 2000
    seed: int = 0
    level: float = 0.95


@dataclass(frozen=True)
class Demo:
    seed: int = 0
    patients: int = 3000


class Need(StrEnum):
    """What an analysis, or the study's design, needs the cohort or a model's scores to have."""

    TUNING_SPLIT = "tuning_split"
    TUNING_SPLIT_IF_PRESENT = "tuning_split_if_present"
    SITES = "sites"
    DATES = "dates"
    TIMELINE = "timeline"  # every evaluated case has a date, and may still wait for its label
    RAW_OUTPUTS = "raw_outputs"  # a model's numbers as its file has them, beside the probabilities


ONLY_TEST_CASES = ("external", "internal")  # the values of `split_source` under which a file needs no splits


class MedmnistSource(TypedDict):
    flag: str
    root: str
    size: int
    download: bool
    results: NotRequired[str]
    scores: NotRequired[str]


@dataclass(frozen=True)
class Model:
    """One trained model's saved outputs.

    The keys that belong to one task or analysis are in `options`. Read them through their `ModelOptions` class.
    """

    name: str
    predictions: str | dict[str, str] | list[str]  # a list holds files whose names give their splits
    scores: str = "probability"
    trained_on: str | None = None
    metrics_manifest: str | None = None
    recipe: str | None = None
    threshold: float | None = None  # in place of the assessment's
    is_release: bool = False  # found by the `releases` pattern
    where: dict[str, str] = field(default_factory=dict)
    options: dict[str, object] = field(default_factory=dict)
    folds: dict[str, str] = field(default_factory=dict)  # each fold's name, with what stands for `{fold}` in its paths

    def prediction_paths(self) -> list[str]:
        return for_each_fold(paths_in(self.predictions), self.folds)


@dataclass(frozen=True)
class Assessment:
    """One data set and one question.

    The fields are what every task shares. The keys that belong to one task or analysis are in `options`, just as the
    config states them. Read those through their class, as in `SegmentationOptions.of(settings).surface`.
    """

    name: str
    task: str
    cases: str = ""  # empty where the task finds its cases elsewhere
    # Where `cases` names several tables: each one's path, with the split of its cases or "". `cases` is then the first.
    case_tables: dict[str, str] = field(default_factory=dict)
    config_file: str = "the config"
    columns: dict[str, list[str]] = field(default_factory=dict)
    patient_from_case: str | None = None
    patient_scope: str = "global"
    ids: str = "lenient"
    splits: str | dict[str, str] | None = None
    folds: str | None = None  # the column of `cases`
    split_folds: dict[str, str] = field(default_factory=dict)  # as a model's `folds`, for the paths of `splits`
    # For each split that some model predicts fold by fold, the first such model's path for each fold.
    fold_predictions: dict[str, dict[str, str]] = field(default_factory=dict)
    split_seed: int | None = None
    split_source: str | None = None
    split_aliases: dict[str, str] = field(default_factory=dict)
    evaluate_on: list[str] = field(default_factory=lambda: ["test"])
    tune_on: str = "val"
    encoding: str | None = None  # of its text files, where it is not to be detected
    date_format: str | None = None
    subgroups: dict[str, dict[str, Any]] = field(default_factory=dict)
    missing_predictions: str = "error"
    waivers: dict[str, str] = field(default_factory=dict)
    images: str | None = None
    reference: str | None = None
    downstream: list[str] = field(default_factory=list)
    medmnist: MedmnistSource | None = None
    compares: bool = False  # whether models are held against a baseline, which needs their resampled values
    needs: list[Need] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        """The unit of analysis: `case` or `patient`."""
        return str(self.options.get("unit", "case"))

    @property
    def has_folds(self) -> bool:
        """Whether the config declares a cross-validation, by `folds` or by `{fold}` in a path."""
        return bool(self.folds or self.split_folds or self.fold_predictions)

    @property
    def has_images(self) -> bool:
        return bool(self.images or self.medmnist)

    @property
    def analysis_uses_tuning_split(self) -> bool:
        return Need.TUNING_SPLIT in self.needs or Need.TUNING_SPLIT_IF_PRESENT in self.needs

    def with_options(self, **changed: object) -> "Assessment":
        return replace(self, options={**self.options, **changed})

    def key(self, *parts: str) -> str:
        """Where a setting stands in the config, for messages."""
        return ".".join(("assessments", self.name, *parts))

    def table_paths(self) -> list[str]:
        """The tables that list the cases and their splits."""
        cases = list(self.case_tables) or paths_in(self.cases or None)
        return [*cases, *for_each_fold(paths_in(self.splits), self.split_folds)]

    def paths_that_may_give_folds(self) -> list[str]:
        """The predictions that say which fold held each case out, unless the cases table turns out to say so."""
        if self.folds or self.splits:
            return []
        return [path for paths in self.fold_predictions.values() for path in paths.values()]


def refuse_setting(
    settings: Assessment, key: str, cause: str, remedy: str, *, code: str = "INVALID_SETTING"
) -> InputError:
    return InputError(Problem(settings.config_file, settings.key(key), cause, remedy, code=code))
