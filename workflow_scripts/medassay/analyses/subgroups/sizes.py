"""How many patients a subgroup's estimate rests on: the positive ones for a sensitivity, and so on."""

from collections.abc import Sequence

import numpy as np

from medassay.evaluation.slices import Slice
from medassay.evaluation.task import Evaluation, Task
from medassay.stats.arrays import Ints
from medassay.stats.estimates import Estimate
from medassay.stats.gaps import Size

_Sides = tuple[Size, Size | None]  # the positives, and the negatives where those count


class Sizes:
    """The patients of one subgroup, in all and for each class."""

    def __init__(self, task: Task, run: Evaluation, part: Slice) -> None:
        def size_of(patients: Ints) -> Size:
            return Size.of(np.unique(patients) if run.settings.unit == "patient" else patients)

        self._everyone = size_of(part.patients)
        self._by_class: dict[str, _Sides] = {
            name: (size_of(positive), None if negative is None else size_of(negative))
            for name, (positive, negative) in task.events(run, part).items()
        }

    def behind(self, row: Estimate) -> Size:
        """Returns the size of the group of patients that the row's metric `rests_on`."""
        rests_on = row.definition.rests_on
        classes: Sequence[_Sides] = []
        if row.target in self._by_class:
            classes = [self._by_class[row.target]]
        elif row.target == "macro":
            classes = list(self._by_class.values())
        sizes = [size for sides in classes if (size := self._side(sides, rests_on)).n_patients]
        size = _of_a_mean(sizes) if sizes and rests_on != "everyone" else self._everyone
        return Size(min(size.n_patients, row.n_patients), min(size.effective, row.n_patients))

    def _side(self, sides: _Sides, rests_on: str) -> Size:
        positives, negatives = sides
        if rests_on == "negatives":
            return negatives or self._everyone
        if rests_on == "positives" or negatives is None:
            return positives
        return min(positives, negatives, key=lambda size: size.effective)


def _of_a_mean(sizes: Sequence[Size]) -> Size:
    """A mean over k classes varies as one class of k^2 / sum(1 / n) patients would."""
    k_squared = len(sizes) ** 2
    return Size(
        k_squared / sum(1 / size.n_patients for size in sizes), k_squared / sum(1 / size.effective for size in sizes)
    )
