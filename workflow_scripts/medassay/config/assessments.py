"""Validates one assessment: each class of options checks its own keys, and then compares them with the others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from medassay.config.keys import COLUMN_ROLES, AssessmentKeys
from medassay.config.names import name_complaints
from medassay.config.owners import keys_of, owners_for_any_task
from medassay.config.validation import Validator, unknown_key
from medassay.evaluation.options import TaskOptions
from medassay.options.base import AssessmentOptions, Complaint, Draft, KeyPath, ModelOptions
from medassay.options.types import MODEL, as_list
from medassay.phrases import with_article
from medassay.settings import Assessment, Model, paths_in
from medassay.tasks import TASKS, options_class, package_of, task_packages

# These concern the run, and not the numbers, so the stages that measure are not given them.
_NOT_SETTINGS = ("models", "releases", "show_ids", "paper", "export", "release")


@dataclass(frozen=True)
class ValidAssessment:
    """An assessment as the config states it, before any folder is searched for further models."""

    settings: Assessment
    models: list[Model]
    release_pattern: Model | None  # with `{model}` in its paths
    options: list[AssessmentOptions]
    stated: dict[str, Any]  # every valid key


def validate_assessment(name: str, content: object, validator: Validator) -> ValidAssessment | None:
    """None where too little is valid to go on. Either way, every problem is with the validator."""
    path = ("assessments", name)
    stated = validator.mapping(content, path)
    if stated is None:
        return None
    shared = validator.validate(AssessmentKeys, stated, path)
    assert shared is not None  # none of its keys is required
    task = _task_class(shared.task, stated)
    if task is None:
        validator.report(path, _complaints_without_a_task(stated))
        return None

    owners = [task, *owners_for_any_task()]
    model_owners = [AssessmentKeys.per_model, *(owner.per_model for owner in owners)]
    taken = _keys_taken(shared.task, [AssessmentKeys, *owners], task)
    validator.report(path, [_key_not_taken(key, shared.task, taken) for key in stated if key not in taken])
    validator.report(path, _unknown_roles(shared.columns, task))
    relevant = {key: value for key, value in stated.items() if key in taken}
    options = [valid for owner in owners if (valid := validator.validate(owner, relevant, path)) is not None]
    values = shared.expanded()
    for valid in options:
        values |= valid.stated()

    reader = _ModelReader(shared.task, model_owners, validator)
    models = [reader.read(model, keys, (*path, "models", model)) for model, keys in shared.models.items()]
    validator.report((*path, "models"), name_complaints(shared.models))
    pattern = None if shared.releases is None else reader.read_pattern(shared.releases, (*path, "releases"))
    if stated.keys().isdisjoint({"models", "releases", "readers"}) and not task.offers_models:
        remedy = "Add `models`, or a `releases` pattern. To see an example config, run `medassay init binary --out -`."
        validator.report(path, [Complaint((), "the key 'models' is missing", remedy, "MISSING_KEY")])

    settings = _as_settings(name, values, validator.document.file)
    draft = Draft(settings, [*models, pattern] if pattern else models, frozenset(relevant))
    for valid in (shared, *options):
        validator.report(path, map(_under_releases, valid.complaints(draft)))
    return ValidAssessment(settings, models, pattern, options, values)


def _task_class(task: str | None, stated: Mapping[str, Any]) -> type[TaskOptions] | None:
    if "medmnist" in stated:
        return options_class(package_of("", is_medmnist=True))
    return options_class(package_of(task)) if task else None


def _complaints_without_a_task(stated: Mapping[str, Any]) -> Iterator[Complaint]:
    if "task" not in stated:
        yield Complaint(
            (), "the key 'task' is missing", f"Add `task`, with one of these values: {', '.join(TASKS)}.", "MISSING_KEY"
        )
    known = keys_of([AssessmentKeys, *map(options_class, task_packages()), *owners_for_any_task()])
    for key in stated:
        if key not in known:
            yield unknown_key((key,), dict.fromkeys(known))


def _keys_taken(task: str | None, owners: Iterable[type[AssessmentOptions]], options: type[TaskOptions]) -> list[str]:
    return [key for key in keys_of(owners) if key not in options.only_for or task in options.only_for[key]]


def _key_not_taken(key: str, task: str | None, taken: Sequence[str]) -> Complaint:
    classes = {name: options_class(package_of(name)) for name in TASKS}
    takers = [name for name, options in classes.items() if key in _keys_taken(name, [options], options)]
    if not takers and key in options_class(package_of("", is_medmnist=True)).model_fields:
        takers = ["a MedMNIST data set, named by `medmnist`"]
    return _no_use_for(key, task, takers) if takers else unknown_key((key,), taken)


def _no_use_for(key: str, task: str | None, takers: Sequence[str]) -> Complaint:
    cause = f"{with_article(task or 'MedMNIST')} task has no use for this key"
    return Complaint((key,), cause, f"Remove the key; it is for {' and '.join(takers)}.", "UNKNOWN_KEY")


def _unknown_roles(columns: Iterable[str], task: type[TaskOptions]) -> Iterator[Complaint]:
    """Another task's role is harmless, and lets assessments share their `columns` through a YAML anchor."""
    usual = [*COLUMN_ROLES, *task.column_roles]
    for role in columns:
        if role not in usual and not any(role in options_class(other).column_roles for other in task_packages()):
            yield unknown_key(("columns", role), usual)


def _as_settings(name: str, values: Mapping[str, Any], config_file: str) -> Assessment:
    shared_keys = {field.name for field in fields(Assessment)}
    shared = {key: value for key, value in values.items() if key in shared_keys}
    options = {key: value for key, value in values.items() if key not in shared_keys and key not in _NOT_SETTINGS}
    shared["task"] = values.get("task", "")
    shared["downstream"] = as_list(values.get("downstream"))
    return Assessment(name=name, config_file=config_file, options=options, **shared)


def _under_releases(complaint: Complaint) -> Complaint:
    """The pattern is checked as a model named `{model}`, but in the config it stands under `releases`."""
    if complaint.path[:2] == ("models", MODEL):
        return complaint._replace(path=("releases", *complaint.path[2:]))
    return complaint


@dataclass(frozen=True)
class _ModelReader:
    task: str | None
    owners: list[type[ModelOptions]]
    validator: Validator

    def read(self, name: str, content: object, path: KeyPath) -> Model:
        """A model of the keys that are valid."""
        values: dict[str, Any] = {"predictions": []}
        stated = self.validator.mapping(content, path)
        if stated is not None:
            taken = keys_of(self.owners)
            self.validator.report(path, [self._key_not_taken(key, taken) for key in stated if key not in taken])
            for owner in self.owners:
                if valid := self.validator.validate(owner, stated, path):
                    values |= valid.stated()
        shared_keys = {field.name for field in fields(Model)}
        model = Model(name, **{key: value for key, value in values.items() if key in shared_keys})
        return replace(model, options={key: value for key, value in values.items() if key not in shared_keys})

    def read_pattern(self, content: str | dict[str, Any], path: KeyPath) -> Model:
        pattern = self.read(MODEL, {"predictions": content} if isinstance(content, str) else content, path)
        if not all(MODEL in predictions for predictions in paths_in(pattern.predictions)):
            remedy = 'Write it in quotes, as in "releases/{model}/test.csv".'
            self.validator.report(path, [Complaint((), "the pattern has no {model}", remedy, "INVALID_SETTING")])
        return pattern

    def _key_not_taken(self, key: str, taken: Sequence[str]) -> Complaint:
        takers = [name for name in TASKS if key in options_class(package_of(name)).per_model.model_fields]
        return _no_use_for(key, self.task, takers) if takers else unknown_key((key,), taken)
