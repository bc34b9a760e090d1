"""The config keys of an assessment on a MedMNIST data set, and what they imply for its other settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from medassay.errors import InputError
from medassay.medmnist.images import image_format
from medassay.medmnist.registry import BINARY, DEFAULT_ROOT, TASKS, DataSet
from medassay.options.base import Complaint, Draft, Options
from medassay.options.types import AS_WHOLE_NUMBER, Boolean, Choice, File, NonEmpty, Text, WholeNumber
from medassay.settings import Assessment, MedmnistSource, Model
from medassay.tasks.classification.options import SOLE_OUTPUTS, ClassificationOptions
from medassay.tasks.medmnist.runs import models_in_results

_INDEX_COLUMNS = ["index", "medmnist_index", "idx"]
_GIVEN_BY_THE_NPZ = ("classes", "negative_label", "images")
_NEED_CASES = ("columns", "splits", "patient_from_case", "patient_scope", "subgroups")

_Split = Choice[Literal["train", "val", "test"]]


class Source(Options):
    """A MedMNIST data set."""

    flag: Text = Field(description="The data set, such as `pneumoniamnist`.")
    root: File = Field(
        DEFAULT_ROOT, validate_default=True, description="The folder that holds the npz file of the data set."
    )
    size: WholeNumber = Field(28, description="The width and height of the images in pixels: 28, 64, 128 or 224.")
    download: Boolean = Field(False, description="Whether to download the npz file if it is not in `root`.")
    results: File | None = Field(
        None, description="A folder of MedMNIST result files. Each run in it is assessed as a model."
    )
    scores: Choice[Literal["probability", "logit", "score"]] = Field(
        "probability",
        description="What the outputs in `results` are. It takes the same values as the `scores` of a model.",
    )

    @property
    def data_set(self) -> DataSet:
        return DataSet.named(self.flag, self.size)

    @property
    def archive(self) -> str:
        """The path of the npz."""
        return str(self.data_set.path_in(self.root))


class Export(Options):
    """Writes a MedMNIST data set as image files."""

    splits: _Split | NonEmpty[list[_Split]] | None = Field(
        None,
        description="The splits to export: `train`, `val` or `test`, or a list of them. The default is every split "
        "in the npz file.",
    )
    postfix: Text | None = Field(
        None,
        description="The file format, which may be any that Pillow can write. The default is `png`, and volumes can "
        "be written only as `gif`.",
    )
    write_csv: Boolean = Field(True, description="Whether to write a CSV file that lists the exported images.")
    montage: Annotated[int, Field(ge=0, le=100), AS_WHOLE_NUMBER] = Field(
        0, description="The number of images along each side of the montage of a split. With 0, no montage is made."
    )


class MedmnistOptions(ClassificationOptions):
    """A [MedMNIST](medmnist.md) data set gives the task, the classes, the labels and the images.

    Without a `split_seed`, it makes `split_source` default to `published`. The keys of classification apply too.
    """

    title: ClassVar[str] = "MedMNIST"
    offers_models: ClassVar[bool] = True
    only_for: ClassVar[Mapping[str, Sequence[str]]] = {}  # the data set decides, in `complaints`

    medmnist: Source = Field(description="The data set.")
    export: Export | None = Field(None, description="Writes the data set as image files.")

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        yield from self.unit_complaints(draft)
        yield from self.uncertainty_complaints(draft)
        yield from self._data_set_complaints(draft)
        for key in _GIVEN_BY_THE_NPZ:
            if key in draft.given:
                yield Complaint((key,), "the MedMNIST data set already provides this", "Remove it.")
        for key in _NEED_CASES:
            if key in draft.given and "cases" not in draft.given:
                remedy = "Add a `cases` table with an index column, or remove this."
                yield Complaint(
                    (key,),
                    "this needs a table of cases, because an npz file has no patients or subgroups",
                    remedy,
                    "MISSING_KEY",
                )
        if "unsure_labels" in draft.given:
            yield Complaint(("unsure_labels",), "MedMNIST has no blank or uncertain labels", "Remove it.")
        yield from _grade_complaints(draft)
        if self.medmnist.is_stated("scores") and not self.medmnist.results:
            cause = "this applies only to the runs in `results`, and that key is not set"
            yield Complaint(("medmnist", "scores"), cause, "Put `scores` under each model.")
        if draft.given.isdisjoint({"models", "releases", "export"}) and not self.medmnist.results:
            remedy = "Add `models`, `medmnist.results` or `export`."
            yield Complaint((), "there is nothing to do", remedy, "MISSING_KEY")

    def _data_set_complaints(self, draft: Draft) -> Iterator[Complaint]:
        try:
            data_set = self.medmnist.data_set
            if self.export and self.export.postfix:
                image_format(self.export.postfix, is_3d=data_set.is_3d)
        except InputError as error:
            problem = error.problems[0]  # its `file` is the name of the argument
            block = "export" if problem.file in Export.model_fields else "medmnist"
            yield Complaint((block, problem.file), problem.cause, problem.remedy, "INVALID_SETTING")
            return
        task = TASKS[data_set.task]
        if draft.settings.task not in ("", task):
            yield Complaint(("task",), f"{data_set.flag} is a {task} task", "Remove `task`.")
        for key in ("positive", "finding"):
            if self.is_stated(key) and data_set.task != BINARY:
                yield Complaint((key,), f"{data_set.flag} is not a binary task", "Remove this key.")

    def completed(self, settings: Assessment, models: Sequence[Model]) -> Assessment:
        stated, data_set = self.medmnist, self.medmnist.data_set
        source = MedmnistSource(flag=data_set.flag, root=stated.root, size=stated.size, download=stated.download)
        if stated.results:
            source["results"] = stated.results
        if stated.is_stated("scores"):
            source["scores"] = stated.scores
        settings = replace(settings, task=TASKS[data_set.task], medmnist=source)
        if settings.cases:
            settings = replace(settings, columns={"index": _INDEX_COLUMNS, **settings.columns})
        if settings.split_seed is None:  # a seed says that the npz was split anew
            settings = replace(settings, split_source=settings.split_source or "published")
        return settings

    def further_models(self, taken: Sequence[str]) -> list[Model]:
        if not self.medmnist.results:
            return []
        return models_in_results(self.medmnist.results, self.medmnist.data_set, self.medmnist.scores, taken)

    def cohort_files(self) -> list[str]:
        return [self.medmnist.archive]


def _grade_complaints(draft: Draft) -> Iterator[Complaint]:
    cause = "a MedMNIST result file has a score for each class"
    for model in draft.models:
        if model.scores in SOLE_OUTPUTS or "cut_points" in model.options:
            yield Complaint(("models", model.name), cause, "Use `probability`, `logit` or `score`, with no cut points.")
    if "cut_points" in draft.given:
        yield Complaint(("cut_points",), cause, "Remove it.")


OPTIONS = MedmnistOptions
