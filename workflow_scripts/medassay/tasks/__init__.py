"""The registry of tasks. `docs/architecture.md` walks through what a task's folder holds."""

from importlib import import_module
from typing import TYPE_CHECKING

from medassay.settings import Assessment

if TYPE_CHECKING:
    from medassay.evaluation.options import TaskOptions
    from medassay.evaluation.task import Task

# Each value of the config's `task`, with its folder.
TASKS = {
    "binary": "classification",
    "multiclass": "classification",
    "multilabel": "classification",
    "ordinal": "classification",
    "segmentation": "segmentation",
    "interactive": "interactive",
    "generative": "generative",
    "detection": "detection",
    "regression": "regression",
    "survival": "survival",
}
# An assessment with a `medmnist` key takes its task from the data set, and is served by this folder.
_MEDMNIST = "medmnist"


def package_of(task: str, *, is_medmnist: bool = False) -> str:
    return f"medassay.tasks.{_MEDMNIST if is_medmnist else TASKS[task]}"


def task_packages() -> list[str]:
    return [*dict.fromkeys(map(package_of, TASKS)), package_of("", is_medmnist=True)]


def options_class(package: str) -> "type[TaskOptions]":
    options: type[TaskOptions] = import_module(f"{package}.options").OPTIONS
    return options


def task_options(settings: Assessment) -> "TaskOptions":
    return options_class(package_of(settings.task, is_medmnist=bool(settings.medmnist))).of(settings)


def load_task(settings: Assessment) -> "Task":
    task: Task = import_module(f"{package_of(settings.task, is_medmnist=bool(settings.medmnist))}.task").TASK
    return task
