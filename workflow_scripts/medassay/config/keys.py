"""The config keys that belong to no task or analysis: the top level's, and those of every assessment and model."""

import codecs
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from medassay import limits
from medassay.cohort.factors import DUPLICATE_FACTOR
from medassay.cohort.partitions import SplitNames
from medassay.cohort.patients import pattern_complaint
from medassay.config.crossed_factors import crossing_complaints, with_crossed_entries
from medassay.config.waivers import waiver_complaints
from medassay.options.base import AssessmentOptions, Complaint, Draft, ModelOptions, Options
from medassay.options.types import (
    AS_NUMBER,
    AS_WHOLE_NUMBER,
    RISING,
    Boolean,
    Choice,
    Count,
    File,
    InvalidValueError,
    NonEmpty,
    Number,
    Seed,
    TableFile,
    TableFileOrOnePerSplit,
    Text,
    Texts,
    WholeNumber,
    as_list,
)
from medassay.settings import FOLD, Bootstrap, Demo, paths_in
from medassay.stats.labels import FOLD_FACTOR
from medassay.tasks import TASKS

# The roles in `columns` that every task has. A task adds its own in `column_roles`.
COLUMN_ROLES = {
    "case": "The id of the case.",
    "patient": "The id of the patient.",
    "split": "The split that the case is in, such as `train`, `val` or `test`.",
    "label": "The reference label. With one column per class, give a pattern such as `gt_{class}`.",
    "score": "The model's score. With one column per class, give a pattern such as `prob_{class}`.",
    "index": "The row of the case in its split's array of scores, counted from 0.",
    "date": "The date of the case.",
    "site": "The site that the case comes from.",
}

_TaskName = Choice[Literal[*TASKS]]  # type: ignore[valid-type]


class BootstrapKeys(Options):
    """The patient-level bootstrap behind the confidence intervals."""

    resamples: Annotated[int, Field(ge=20), AS_WHOLE_NUMBER] = Field(
        Bootstrap.resamples, description="The number of bootstrap resamples of the patients; at least 20."
    )
    seed: Seed = Field(
        Bootstrap.seed, description="The random seed of the resampling, which makes the intervals reproducible."
    )
    level: Annotated[float, Field(ge=0.5, lt=1), AS_NUMBER] = Field(
        Bootstrap.level, description="The confidence level."
    )


class LimitKeys(Options):
    """Limits on the size of the inputs."""

    rows: Count = Field(limits.DEFAULTS["rows"], description="The maximum number of rows in a table.")
    columns: Count = Field(limits.DEFAULTS["columns"], description="The maximum number of columns in a table.")
    voxels: Count = Field(limits.DEFAULTS["voxels"], description="The maximum number of voxels in one image or mask.")
    unpacked_mb: Count = Field(
        limits.DEFAULTS["unpacked_mb"],
        description="The maximum size of one table or JSON file in megabytes, once unpacked.",
    )
    nesting: Annotated[int, Field(ge=1, le=500), AS_WHOLE_NUMBER] = Field(
        limits.DEFAULTS["nesting"], description="The maximum depth of nesting in a JSON file."
    )
    resamples: Count = Field(limits.DEFAULTS["resamples"], description="The maximum number of bootstrap resamples.")


class DemoKeys(Options):
    """Synthetic inputs."""

    seed: Seed = Field(Demo.seed, description="The random seed from which the synthetic data are generated.")
    patients: Annotated[int, Field(ge=50, le=1_000_000), AS_WHOLE_NUMBER] = Field(
        Demo.patients, description="The number of synthetic patients."
    )


class ConfigKeys(Options):
    """What to assess. Relative paths start at the config's folder."""

    assessments: NonEmpty[dict[str, Any]] = Field(
        description="One entry for each data set and question. An entry's name becomes its folder in the results. "
        "`medassay init binary --out -` prints an example."
    )
    output_dir: Annotated[str, Field(min_length=1)] = Field(
        "results", description="The results folder. It is created if it does not exist."
    )
    bootstrap: BootstrapKeys = Field(
        default_factory=BootstrapKeys,
        description="The patient-level bootstrap behind the confidence intervals.",
    )
    paper: Boolean = Field(False, description="The default of every assessment's `paper`.")
    limits: LimitKeys = Field(default_factory=LimitKeys, description="Limits on the size of the inputs.")
    demo: DemoKeys | None = Field(
        None,
        description="Generates synthetic inputs, which a path can name as in `demo:cases.csv`. When this is set, a "
        "relative `output_dir` starts at the working folder.",
    )


class Factor(Options):
    """A column, which may be cut into bins, or several factors crossed."""

    column: Text | None = Field(None, description="The column to read. By default, the one with the factor's name.")
    bins: Annotated[NonEmpty[list[Number]], RISING] | None = Field(
        None, description="The edges of the bins, from low to high. A value on an edge goes into the bin above it."
    )
    cross: NonEmpty[list[Text]] | None = Field(
        None,
        description="The names of two or more other factors, in place of a column. Each combination of their levels "
        "is a level, such as `F & under 40`.",
    )
    reference: Text | None = Field(
        None,
        description="The level that each other level is tested against. By default, each is tested against the rest.",
    )


class ModelKeys(ModelOptions):
    """One trained model's saved outputs."""

    predictions: TableFileOrOnePerSplit = Field(
        description="A table, a `.npy` or `.npz` file, a log, or a folder of tables, masks or images; or one of these "
        "for each split. `{fold}` in a path stands for each fold of a [cross-validation](cross-validation.md)."
    )
    trained_on: TableFile | None = Field(
        None,
        description="A list of the patients that this model was trained on. An evaluated patient on the list gives "
        "`PATIENT_OVERLAP`, which blocks the whole assessment or, under `releases`, that release alone.",
    )
    recipe: Text | None = Field(
        None,
        description="The name of the training recipe. Models with the same recipe are treated as runs that differ "
        "only in "
        "their random seed. For MedMNIST runs, the default is the run's name without its seed, such as `seed0`.",
    )
    metrics_manifest: File | None = Field(
        None,
        description="A metrics manifest of your own, which is checked by the metrics gate and compared with the "
        "results.",
    )


def _require_patient_pattern(pattern: str) -> str:
    if complaint := pattern_complaint(pattern):
        raise InvalidValueError(*complaint)
    return pattern


def _require_text_encoding(name: str) -> str:
    try:
        "a".encode(name)  # unlike a look-up, this also refuses codecs such as base64
    except (LookupError, ValueError):
        remedy = "Give a name such as utf-8, cp1250, cp1251, cp1252 or shift_jis."
        raise InvalidValueError(f"{name!r} is not a text encoding", remedy) from None
    return codecs.lookup(name).name


class AssessmentKeys(AssessmentOptions):
    """Every assessment takes these. [Inputs](inputs.md) describes the files, their ids and their sheets."""

    title: ClassVar[str] = "Cases and splits"
    per_model: ClassVar[type[ModelOptions]] = ModelKeys

    task: _TaskName | None = Field(
        None,
        description=f"What the models predict: {', '.join(f'`{task}`' for task in TASKS)}. Required, unless "
        "`medmnist` is set.",
    )
    cases: TableFileOrOnePerSplit | NonEmpty[list[TableFile]] | None = Field(
        None,
        description="A table with a row for each case, or a bare list of ids. Several tables may be given as a list, "
        "or one for each split as in `{test: ours.csv, external: theirs.csv}`. Required, unless `medmnist`, a "
        "`reference` folder, a COCO file or the readers' ratings list the cases.",
    )
    images: File | None = Field(
        None, description="A folder of the cases' images, for the pixel audit and for the report's examples."
    )
    encoding: Annotated[Text, AfterValidator(_require_text_encoding)] | None = Field(
        None, description="The encoding of the assessment's text files, such as `cp1250`. By default it is detected."
    )
    columns: dict[str, Texts] = Field(
        {},
        description="The name of the column for each role, or a list of names if the files differ. By default a "
        "column is "
        "found by its usual names.",
    )
    patient_from_case: Annotated[str, Field(min_length=1), AfterValidator(_require_patient_pattern)] | None = Field(
        None,
        description="A regular expression whose first group extracts the patient id from the case id. Put it in "
        "single quotes. "
        "If there is also a patient column, the two must agree.",
    )
    patient_scope: Choice[Literal["global", "site"]] = Field(
        "global",
        description="`global` if patient ids are unique across sites, or `site` if each site numbers its own patients.",
    )
    ids: Choice[Literal["lenient", "exact", "basename"]] = Field(
        "lenient", description="How strictly ids are compared when files are matched: `lenient`, `exact` or `basename`."
    )
    splits: TableFileOrOnePerSplit | None = Field(
        None,
        description="The splits, if `cases` has no split column: a table of cases or patients, a list for each "
        "split as in "
        "`{train: train.txt, test: test.txt}`, nnU-Net's `splits_final.json` or CLAM's `splits_0.csv`. "
        "`{fold}` in a path stands for each fold of a [cross-validation](cross-validation.md).",
    )
    folds: Text | None = Field(
        None,
        description="The column of `cases` with the fold in which each case was held out, for a "
        "[cross-validation](cross-validation.md).",
    )
    split_seed: WholeNumber | None = Field(
        None, description="The random seed with which the split was made, if it was random."
    )
    split_source: Choice[Literal["published", "temporal", "external", "internal"]] | None = Field(
        None,
        description="The origin of a split that needs no seed: `published`, `temporal` or `external`; or "
        "`internal` for a file that holds only the test cases of your own data. With `external` or `internal` and no "
        "splits, every case is a test case.",
    )
    split_aliases: dict[str, Text] = Field({}, description="Other names for splits, as in `{A: train, B: test}`.")
    evaluate_on: Texts = Field(
        "test",
        description="The split to evaluate, or a list of splits. The headline result comes from `test` if it is "
        "listed, and "
        "otherwise from the first that is not `train`, `val` or the tuning split.",
    )
    tune_on: Text = Field(
        "val", description="The split on which thresholds are tuned and conformal prediction sets are calibrated."
    )
    subgroups: dict[str, Text | Factor] | list[Text] = Field(
        {},
        description="The factors that define subgroups, each with its column, or with its column and bins. A plain "
        "list of "
        "columns is also accepted. A factor may have at most 200 levels.",
    )
    date_format: Annotated[str, Field(min_length=2)] | None = Field(
        None, description="How dates are written, such as `'%d/%m/%Y'`, if this is not clear from the dates themselves."
    )
    missing_predictions: Choice[Literal["error", "exclude"]] = Field(
        "error",
        description="What to do when a case has no prediction: stop with an `error`, or `exclude` the case. The "
        "report's first "
        "screen says how many were excluded.",
    )
    show_ids: Boolean = Field(
        False, description="Whether reports print patient and case ids. CSV and JSON results always hold them."
    )
    paper: Boolean = Field(
        False,
        description="Whether to write `paper/` too: tables for Word and LaTeX, figures, the Methods with their "
        "references, a reporting checklist and a model card. A `paper` at the config's top level sets the default.",
    )
    waivers: dict[str, Text] = Field(
        {},
        description="Findings that you accept, each as its code and your reason. The report's first screen shows "
        "the reason. "
        "`PATIENT_OVERLAP` cannot be waived.",
    )
    models: NonEmpty[dict[str, Any]] = Field(
        {},
        description="One entry for each model. An entry's name becomes its folder in the results. Required, unless "
        "`releases`, `readers` or `medmnist` is set.",
    )
    releases: Annotated[str, Field(min_length=1)] | dict[str, Any] | None = Field(
        None,
        description='A pattern such as `"releases/{model}/test.csv"`, each match of which is assessed as a model. '
        "You can also give the full keys of a model, with `{model}` in its paths.",
    )

    def expanded(self) -> dict[str, Any]:
        """The stated keys as `Assessment` holds them, with each shorthand written out."""
        values = self.stated()
        if isinstance(self.cases, dict):
            values["case_tables"] = {path: split for split, path in self.cases.items()}
        elif isinstance(self.cases, list):
            values["case_tables"] = dict.fromkeys(self.cases, "")
        if self.cases:
            values["cases"] = paths_in(self.cases)[0]
        values["evaluate_on"] = as_list(self.evaluate_on)
        values["columns"] = {role: as_list(names) for role, names in self.columns.items()}
        values["waivers"] = {code.upper(): reason for code, reason in self.waivers.items()}
        factors = self.subgroups if isinstance(self.subgroups, dict) else {name: name for name in self.subgroups}
        values["subgroups"] = {
            name: {"column": factor} if isinstance(factor, str) else {"column": name, **factor.stated()}
            for name, factor in factors.items()
        }
        values["subgroups"] = with_crossed_entries(values["subgroups"])
        return values

    def complaints(self, draft: Draft) -> Iterator[Complaint]:
        yield from waiver_complaints(self.waivers)
        yield from self._fold_complaints(draft)
        if len(set(paths_in(self.cases))) < len(paths_in(self.cases)):
            yield Complaint(("cases",), "one table is named twice", "Name each table once.")
        if isinstance(self.subgroups, dict):
            yield from crossing_complaints(
                {name: factor.stated() if isinstance(factor, Factor) else {} for name, factor in self.subgroups.items()}
            )
        for name in self.subgroups:
            if name == DUPLICATE_FACTOR and not draft.given.isdisjoint({"images", "medmnist"}):
                yield Complaint(
                    ("subgroups", name), "the pixel audit adds a factor of this name", "Give the factor another name."
                )
            if "=" in name:
                cause = "the name contains =, but the results write a subgroup as factor=level"
                yield Complaint(("subgroups", name), cause, "Use a name without =.", "INVALID_SETTING")
        names = SplitNames(self.split_aliases)
        for model in draft.models:
            paths = model.predictions
            if isinstance(paths, dict) and len(set(map(names.name, paths))) < len(paths):
                cause = "two of these entries name the same split"
                yield Complaint(
                    ("models", model.name, "predictions"),
                    cause,
                    "Keep one entry for each split. If a split has several files, name their folder.",
                )

    def _fold_complaints(self, draft: Draft) -> Iterator[Complaint]:
        splits_have_folds = any(FOLD in path for path in paths_in(self.splits))
        predictions = [path for model in draft.models for path in paths_in(model.predictions)]
        if not (self.folds or splits_have_folds or any(FOLD in path for path in predictions)):
            return
        if self.folds and splits_have_folds:
            cause = "both this column and the `splits` files give the folds"
            yield Complaint(("folds",), cause, "Remove one of the two keys.")
        if "medmnist" in draft.given:
            cause = "a MedMNIST data set has fixed splits, and so no folds"
            yield Complaint(("medmnist",), cause, "Remove `folds` and `{fold}`, or give the cases as a table.")
        if FOLD_FACTOR in self.subgroups:
            cause = "the folds of the cross-validation have this name in the results"
            yield Complaint(("subgroups", FOLD_FACTOR), cause, "Remove the factor: each fold is reported without it.")
        stated: list[tuple[tuple[str, ...], object]] = [
            ((key,), value) for key, value in draft.settings.options.items()
        ]
        for model in draft.models:
            stated += [(("models", model.name, key), value) for key, value in model.options.items()]
            if FOLD in (model.trained_on or ""):
                remedy = (
                    "List the training cases of each fold under `splits`, as in "
                    '`{train: "train_{fold}.txt", test: "test_{fold}.txt"}`.'
                )
                yield Complaint(("models", model.name, "trained_on"), "this path cannot have {fold}", remedy)
        for key_path, value in stated:
            if FOLD in str(value):
                remedy = "Only `splits` and `predictions` take {fold}. Put the files of all folds in one place."
                yield Complaint(key_path, "this path cannot have {fold}", remedy)
