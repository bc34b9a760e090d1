"""Lesions, regions to ignore and a model's marks, all in one form."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medassay.grouping import grouped
from medassay.notes import Note
from medassay.stats.arrays import Floats, Ints

ANY_CLASS = -1  # the class of a region that is ignored for every class


@dataclass(frozen=True)
class Marks:
    """A table of marks, lesions or regions. Each array has a row for each of them.

    Attributes:
        cases: The case's position in the cohort.
        classes: The class's position among the assessment's classes.
        centre: The centre, with a column for each axis. Marks that come matched have no axes.
        start: A box's lowest corner. It is NaN for a point.
        size: A box's sides, or a point's diameter along every axis. It is NaN where the file gives none.
        diameter: A box's longest side, or the diameter of a ball as large as the mask.
        values: A mark's score, or a lesion's weight.
        rows: The row's number in its file, or 0 for what was not read from a table.
        keys: A lesion's id, or a mask's outline.
    """

    cases: Ints
    classes: Ints
    centre: Floats
    start: Floats
    size: Floats
    diameter: Floats
    values: Floats
    rows: Ints
    keys: NDArray[Any]

    @classmethod
    def of(
        cls,
        cases: Sequence[int],
        classes: Sequence[int],
        *,
        centre: ArrayLike | None = None,
        start: ArrayLike | None = None,
        size: ArrayLike | None = None,
        diameter: ArrayLike | None = None,
        values: ArrayLike | None = None,
        rows: ArrayLike | None = None,
        keys: Sequence[object] | None = None,
    ) -> "Marks":
        """Builds the table from the attributes that are known.

        By default the centre and the diameter are those of the box, each value is 1, and there are no axes.
        """
        n_marks = len(cases)
        corners = _by_axis(start, n_marks)
        sides = _by_axis(size, n_marks)
        if diameter is None:
            diameter = sides.max(axis=1) if sides.size else np.full(n_marks, np.nan)
        key_array = np.empty(n_marks, dtype=object)
        key_array[:] = "" if keys is None else keys
        return cls(
            cases=np.array(cases, dtype=np.intp),
            classes=np.array(classes, dtype=np.intp),
            centre=corners + sides / 2 if centre is None else _by_axis(centre, n_marks),
            start=corners,
            size=sides,
            diameter=np.array(diameter, dtype=float),
            values=np.ones(n_marks) if values is None else np.array(values, dtype=float),
            rows=np.zeros(n_marks, dtype=np.intp) if rows is None else np.array(rows, dtype=np.intp),
            keys=key_array,
        )

    @classmethod
    def joined(cls, parts: Sequence["Marks"]) -> "Marks":
        """Concatenates the `parts`, and sorts them by case, class, falling value and position.

        The order of a file's rows thus has no effect on the matching.
        """
        parts = [part for part in parts if len(part)]
        if not parts:
            return cls.of([], [])
        columns = [np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)]
        marks = cls(*columns)
        key_texts = np.array([str(key) for key in marks.keys], dtype=str)
        order = np.lexsort((key_texts, *marks.size.T, *marks.centre.T, -marks.values, marks.classes, marks.cases))
        return marks.take(order)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Marks":
        return cls.of(**data)

    def to_json(self) -> dict[str, Any]:
        return {name: _with_none_for_nan(column).tolist() for name, column in vars(self).items()}

    def __len__(self) -> int:
        return len(self.cases)

    @property
    def n_axes(self) -> int:
        return int(self.start.shape[1])

    def identities(self) -> list[Hashable]:
        """Returns a key for each row, which two rows share if only their values and row numbers differ."""
        # As bytes, one NaN equals another.
        geometry = map(bytes, np.hstack([self.centre, self.size]))
        return list(zip(self.cases.tolist(), self.classes.tolist(), geometry, map(str, self.keys), strict=True))

    def for_each_listing(self, case_keys: Sequence[str]) -> "Marks":
        """Copies each case's rows to every place that it has among the cohort's `case_keys`, as in several folds."""
        if len(set(case_keys)) == len(case_keys):
            return self
        places = grouped((key, case) for case, key in enumerate(case_keys))
        cases = [places[case_keys[case]] for case in self.cases.tolist()]
        copies = self.take(np.repeat(np.arange(len(self)), list(map(len, cases))))
        return Marks.joined([replace(copies, cases=np.array([case for own in cases for case in own], dtype=np.intp))])

    def take(self, which: NDArray[Any]) -> "Marks":
        """Returns the rows that `which` selects, by their positions or by a mask."""
        return Marks(*(column[which] for column in vars(self).values()))


@dataclass(frozen=True)
class Predicted:
    """A model's marks, and what was learned in reading them.

    Attributes:
        classes: The names of the classes that the marks' numbers stand for.
        has_scores: Whether the model gave scores. If it did not, each mark's value is 1.
        is_yolo: Whether the marks are from YOLO files, and so in fractions of the image.
    """

    marks: Marks
    classes: list[str]
    has_scores: bool
    notes: list[Note] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    is_yolo: bool = False


def _by_axis(coordinates: ArrayLike | None, n_marks: int) -> Floats:
    """Returns an array with a column for each axis. An empty list does not say how many there are, and gets none."""
    if coordinates is None:
        return np.empty((n_marks, 0))
    array = np.array(coordinates, dtype=float)
    return array if array.ndim == 2 else array.reshape(n_marks, 0)


def _with_none_for_nan(column: NDArray[Any]) -> NDArray[Any]:
    if column.dtype != float:
        return column
    return np.where(np.isnan(column), np.array(None), column)
