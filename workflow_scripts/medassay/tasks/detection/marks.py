"""Lesions, regions to ignore and a model's marks, all in one form."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medassay.stats.arrays import Floats, Ints

ANY_CLASS = -1


@dataclass(frozen=True)
class Marks:
    cases: Ints  # positions in the cohort
    classes: Ints
    centre: Floats  # a column an axis, like the next two; NaN where there is none
    start: Floats
    size: Floats
    diameter: Floats  # a box's longest side, or that of a ball as large as the mask
    values: Floats  # a mark's score, or a lesion's weight
    rows: Ints  # in the file, or 0
    keys: NDArray[Any]  # a lesion's id, or a mask's outline

    @classmethod
    def of(cls, cases: Sequence[int], classes: Sequence[int], **columns: Any) -> "Marks":
        n = len(cases)
        start = np.array(columns.get("start", np.empty((n, 0))), dtype=float)
        start = start.reshape(n, start.shape[1] if start.ndim == 2 else 0)
        size = np.array(columns.get("size", start), dtype=float).reshape(start.shape)
        keys = np.empty(n, dtype=object)
        keys[:] = columns.get("keys", [""] * n)
        return cls(
            np.array(cases, dtype=np.intp),
            np.array(classes, dtype=np.intp),
            np.array(columns.get("centre", start + size / 2), dtype=float).reshape(start.shape),
            start,
            size,
            np.array(columns.get("diameter", size.max(axis=1) if size.size else [None] * n), dtype=float),
            np.array(columns.get("values", np.ones(n)), dtype=float),
            np.array(columns.get("rows", np.zeros(n)), dtype=np.intp),
            keys,
        )

    @classmethod
    def joined(cls, parts: Sequence["Marks"]) -> "Marks":
        """In an order that no file's rows affect: by case, class, falling value and place."""
        parts = [part for part in parts if len(part)] or [cls.of([], [])]
        whole = cls(*(np.concatenate([getattr(part, own.name) for part in parts]) for own in fields(cls)))
        names = np.array([str(key) for key in whole.keys], dtype=str)
        return whole.take(
            np.lexsort((names, *whole.size.T, *whole.centre.T, -whole.values, whole.classes, whole.cases))
        )

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Marks":
        return cls.of(**data)

    def to_json(self) -> dict[str, Any]:
        return {
            name: (np.where(np.isnan(array), np.array(None), array) if array.dtype == float else array).tolist()
            for name, array in vars(self).items()
        }

    def __len__(self) -> int:
        return len(self.cases)

    @property
    def n_axes(self) -> int:
        return int(self.start.shape[1])

    def take(self, which: NDArray[Any]) -> "Marks":
        return Marks(*(array[which] for array in vars(self).values()))
