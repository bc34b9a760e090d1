"""The config keys of a reader study."""

import glob
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from medassay.analyses.options import AnalysisOptions
from medassay.analyses.readers.sizing_options import Sizing
from medassay.formats.values import parse_number, word_key
from medassay.options.base import Complaint, Draft, Options
from medassay.options.types import Boolean, Choice, File, NonEmpty, Positive, TableFile, Text, Texts
from medassay.phrases import with_article
from medassay.settings import Assessment, Model

READER = "{reader}"  # in a path, it stands for a reader's name
SCORED_TASKS = ("binary", "multilabel")
CLASSIFIERS = (*SCORED_TASKS, "multiclass", "ordinal")
RATED_TASKS = (*CLASSIFIERS, "regression")  # those in which a reader gives each case one rating

# The keys that only some tasks take.
_TASKS_OF_KEY = {
    "ratings": (*RATED_TASKS, "detection"),
    "masks": ("segmentation",),
    "scores": CLASSIFIERS,
    "scale": SCORED_TASKS,
    "threshold": SCORED_TASKS,
    "call_column": ("binary",),
    "rating_column": RATED_TASKS,
    "reference": RATED_TASKS,
    "baseline": (*RATED_TASKS, "detection"),
    "made_reference": (*RATED_TASKS, "detection"),
    "sizing": (*RATED_TASKS, "detection"),
}


class Readers(Options):
    """What the readers gave, and what is to be shown of them."""

    ratings: TableFile | None = Field(
        None,
        description="A table of the readers' ratings, with a row for each rating or with a column for each reader. "
        "For detection, a table of their marks. Required, unless `masks` is set.",
    )
    masks: File | None = Field(
        None, description='For segmentation, the folder of each reader\'s masks, as in `"readers/{reader}"`.'
    )
    names: NonEmpty[list[Text]] | None = Field(
        None,
        description="The readers to analyse. By default, all are. It is required where each reader has a column, "
        "unless the columns have names such as `reader_1`, `R2` or `Dr Lee`.",
    )
    scores: Choice[Literal["probability", "logit", "score", "grade", "call"]] = Field(
        "score",
        description="What the ratings are: a `score`, `probability` or `logit` that is higher for a positive case, "
        "a `call` of the class alone, or a `grade` of an ordinal task. Ratings that name classes are read as calls "
        "without this key.",
    )
    scale: NonEmpty[list[Text]] | None = Field(
        None,
        description="The possible ratings from the lowest to the highest, such as `[1, 2, 3, 4a, 4b, 4c, 5]`. It is "
        "required if they are not all numbers. Any other rating is then refused.",
    )
    threshold: Text | None = Field(
        None,
        description="The lowest rating that counts as a positive call. Without it or `call_column`, readers who "
        "give scores have no sensitivity or specificity.",
    )
    rating_column: Text | None = Field(
        None, description="The column of the ratings, where `columns.score` is needed for the models' files."
    )
    call_column: Text | None = Field(
        None, description="A column with each reader's own decision beside the rating, such as whether to recall."
    )
    baseline: Text | None = Field(
        None,
        description="The arm that the other arms and the models are compared with, such as `unaided`. It is required "
        "if there are several arms.",
    )
    margin: Positive | None = Field(
        None,
        description="The non-inferiority margin: the smallest loss against the baseline that is not acceptable, on "
        "the scale of the metric. Without it, only superiority can be shown.",
    )
    enforce: Boolean = Field(
        False,
        description="Whether the run is blocked unless every model and arm is shown to be non-inferior or, without "
        "a `margin`, superior. By default, an unmet margin is a warning.",
    )
    rare_failures: Choice[Literal["allow_for", "ignore"]] = Field(
        "allow_for",
        description="Whether a verdict must `allow_for` failures that are too rare to appear among so few patients, "
        "or may `ignore` them and follow the confidence interval alone.",
    )
    sizing: Sizing | None = Field(
        None,
        description="Asks for the readers and patients that a further study needs, with this one as its pilot, as in "
        "`{difference: 0.05}`.",
    )
    made_reference: Texts | None = Field(
        None,
        description="The readers who helped to make the reference standard. They are left out of every comparison "
        "with it, and still count in the agreement between readers.",
    )
    missing_ratings: Choice[Literal["error", "exclude"]] = Field(
        "error",
        description="What to do if the design is neither fully crossed nor split-plot: stop with an `error`, or "
        "`exclude` for each reader the cases that this reader did not rate in every arm.",
    )
    reference: Choice[Literal["required", "if_present", "none"]] | None = Field(
        None,
        description="Whether the cases have a reference standard: `required`, `if_present` or `none`. Without one, "
        "only the agreement between readers is measured. The default is `required` if there are models or a "
        "`margin`, and otherwise `if_present`.",
    )

    def mask_folders(self) -> dict[str, str]:
        """Returns the folder of each reader whom the pattern `masks` finds, in the order of their names."""
        if not self.masks:
            return {}
        if self.names:
            return {name: self.masks.replace(READER, name) for name in self.names}
        first, *others = self.masks.split(READER)
        pattern = re.escape(first) + "(?P<reader>[^/]+)" + "(?P=reader)".join(map(re.escape, others))
        found = glob.glob("*".join(map(glob.escape, [first, *others])))  # noqa: PTH207  (the pattern is absolute)
        matches = [re.fullmatch(pattern, path) for path in sorted(found) if Path(path).is_dir()]
        return {match["reader"]: match[0] for match in matches if match}


class ReadersOptions(AnalysisOptions):
    """For a [reader study](readers.md). With `readers`, an assessment needs no `models`."""

    title: ClassVar[str] = "Readers"
    late_keys: ClassVar[tuple[str, ...]] = ("readers",)

    readers: Readers | None = Field(
        None, description="The ratings of radiologists or other readers, to compare with the models and between arms."
    )

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        if self.readers is None:
            return
        readers, task = self.readers, draft.settings.task
        if task and task not in (*_TASKS_OF_KEY["ratings"], *_TASKS_OF_KEY["masks"]):
            cause = f"{with_article(task)} task has no reader study"
            remedy = "Remove the key; it is for classification, regression, detection and segmentation."
            yield Complaint(("readers",), cause, remedy, "UNKNOWN_KEY")
            return
        for key, tasks in _TASKS_OF_KEY.items():
            if task and readers.is_stated(key) and task not in tasks:
                cause = f"{with_article(task)} task has no use for this key"
                yield Complaint(("readers", key), cause, f"Remove it; it is for {', '.join(tasks)}.", "UNKNOWN_KEY")
        yield from _file_complaints(readers, draft)
        yield from _rating_complaints(readers, task)
        if draft.settings.unit != "case":
            cause = "readers are compared case by case"
            remedy = "Remove `unit`. If the readers rated whole patients, give the cases and predictions by patient."
            yield Complaint(("unit",), cause, remedy)
        if readers.reference in ("if_present", "none") and (draft.models or readers.margin or readers.enforce):
            cause = "models, a `margin` and `enforce` all need a reference standard"
            yield Complaint(("readers", "reference"), cause, "Remove this key, or remove those.")
        if readers.margin and readers.margin >= 1 and task != "regression":
            cause = "the margin is not below 1, so every result would meet it"
            remedy = "Give it as a proportion, such as 0.05 for five percentage points."
            yield Complaint(("readers", "margin"), cause, remedy, "OUT_OF_RANGE")
        if readers.sizing and readers.sizing.difference >= 1 and task != "regression":
            remedy = "Give it as a proportion, such as 0.05 for five percentage points."
            yield Complaint(
                ("readers", "sizing", "difference"), "no difference can be so large", remedy, "OUT_OF_RANGE"
            )

    def completed(self, settings: Assessment, models: Sequence[Model]) -> Assessment:
        readers = self.readers
        if readers is None or readers.reference or settings.task not in RATED_TASKS:
            return settings
        if models or readers.margin or readers.enforce:
            return settings
        return settings.with_options(readers={**readers.stated(), "reference": "if_present"})

    def for_cohort(self) -> dict[str, Any]:
        """The cohort may be read from the ratings, but a new margin must not redo it."""
        if self.readers is None:
            return {}
        visible = ("ratings", "names", "rating_column", "call_column", "reference")
        return {"readers": {key: value for key, value in self.readers.stated().items() if key in visible}}

    def files_of_the_cases(self, settings: Assessment) -> list[str]:
        """Returns the ratings where they also list the cases, because the config names no other table of them."""
        if not (self.readers and self.readers.ratings) or settings.cases or settings.medmnist:
            return []
        return [self.readers.ratings] if settings.task in RATED_TASKS else []


def readers_of(settings: Assessment) -> Readers:
    """Returns the `readers` block of an assessment that has one."""
    readers = ReadersOptions.of(settings).readers
    assert readers is not None
    return readers


def _file_complaints(readers: Readers, draft: Draft) -> Iterator[Complaint]:
    task = draft.settings.task
    needed = "masks" if task == "segmentation" else "ratings"
    if not readers.is_stated(needed):
        example = '"readers/{reader}"' if needed == "masks" else "ratings.csv"
        yield Complaint(("readers",), f"the key {needed!r} is missing", f"Add `{needed}: {example}`.", "MISSING_KEY")
    if readers.masks and READER not in readers.masks:
        remedy = 'Write it in quotes, as in "readers/{reader}".'
        yield Complaint(("readers", "masks"), "the pattern has no {reader}", remedy, "INVALID_SETTING")
    if task == "multilabel" and draft.given.isdisjoint({"cases", "classes", "medmnist"}):
        remedy = "List the findings in `classes`, or give a table of `cases` with their labels."
        yield Complaint((), "nothing says which findings the readers rated", remedy, "MISSING_KEY")


def _rating_complaints(readers: Readers, task: str) -> Iterator[Complaint]:
    if readers.scores == "grade" and task not in ("ordinal", ""):
        remedy = "Set `task: ordinal`, or use `scores: score` for a rating that is higher for a positive case."
        yield Complaint(("readers", "scores"), "only an ordinal task has grades", remedy)
    for key in ("scale", "threshold", "call_column"):
        if readers.scores == "call" and readers.is_stated(key):
            yield Complaint(("readers", key), "this has no effect where the ratings are calls", "Remove it.")
    if readers.threshold and readers.call_column:
        yield Complaint(("readers", "threshold"), "`call_column` already gives the calls", "Remove one of the two.")
    for key in ("scale", "names"):
        listed = [word_key(item) for item in getattr(readers, key) or ()]
        if len(set(listed)) < len(listed):
            yield Complaint(("readers", key), "an entry is listed twice", "List each once.", "INVALID_SETTING")
    if readers.threshold and readers.scale and word_key(readers.threshold) not in map(word_key, readers.scale):
        remedy = "Use one of the ratings in `scale`."
        yield Complaint(("readers", "threshold"), "this is not on the scale", remedy, "INVALID_SETTING")
    elif readers.threshold and not readers.scale and math.isnan(parse_number(readers.threshold)):
        remedy = "Give a number, or list the possible ratings in `scale`."
        yield Complaint(("readers", "threshold"), "this is not a number", remedy, "INVALID_SETTING")


OPTIONS = ReadersOptions
