"""A task scores each case, then reduces the cases under patient weights. `base.Task` is what the rules ask of one."""

from importlib import import_module

from medassay.tasks.base import Task

_MODULES = dict.fromkeys(("binary", "multiclass", "multilabel", "ordinal"), "classification")


def load_task(name: str) -> Task:
    task: Task = import_module(f"medassay.tasks.{_MODULES[name]}.task").TASK
    return task
