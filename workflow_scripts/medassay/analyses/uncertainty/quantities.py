"""Finds the tasks whose models predict a number for each case. Their folders have a `quantity.py`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from medassay.parts import part_of
from medassay.tasks import TASKS, package_of

if TYPE_CHECKING:
    from medassay.evaluation.task import Scored
    from medassay.stats.arrays import Floats

ReadQuantity = Callable[["Scored"], tuple["Floats", "Floats"]]


def quantity_of(task: str) -> ReadQuantity | None:
    """Returns the function that gives a split's reference values and predictions, if the task predicts a number."""
    if task not in TASKS:
        return None
    read: ReadQuantity | None = part_of(package_of(task), "quantity", "reference_and_prediction")
    return read
