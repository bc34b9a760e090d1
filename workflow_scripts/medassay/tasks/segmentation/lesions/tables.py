"""The lesions of a split, as two tables among the `items` of its scores, and as the file `lesions.csv`.

The first column of either table is a structure's position among the model's structures.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from medassay.cohort.cohort import Cohort
from medassay.evaluation.averages import cells
from medassay.evaluation.task import CaseJob, Scored
from medassay.formats.write import csv_text
from medassay.masks.lesions import Outcome
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.tasks.segmentation.lesions.scoring import LESION_COLUMNS, StructureLesions

_LESIONS = "lesions"  # a row for each lesion, with `LESION_COLUMNS`
_VOLUMES = "unmatched_volumes"  # a row for each structure in each case, with its false positive and negative volume


def lesion_tables(
    jobs: Sequence[CaseJob], results: Sequence[Mapping[str, StructureLesions]], structures: Sequence[str]
) -> dict[str, Scored]:
    """Returns the `items` of one split, from its `jobs` and the lesions that each found."""
    lesion_rows = []
    volume_rows = []
    for job, result in zip(jobs, results, strict=True):
        for position, name in enumerate(structures):
            if name not in result:
                continue
            scores = result[name]
            lesion_rows += [[job.case, position, *lesion] for lesion in scores["lesions"]]
            volume_rows.append([job.case, position, scores["false_positive_volume"], scores["false_negative_volume"]])
    return {_LESIONS: _table(lesion_rows, len(LESION_COLUMNS)), _VOLUMES: _table(volume_rows, 2)}


def _table(rows: Sequence[Sequence[float | None]], n_values: int) -> Scored:
    """Each row has a case, a structure and then its values."""
    table = np.array(rows, dtype=float).reshape(-1, 2 + n_values)
    return Scored(table[:, 0].astype(np.intp), table[:, 1:])


def with_structures_at(tables: Mapping[str, Scored], positions: Sequence[int]) -> dict[str, Scored]:
    """Returns the tables for another list of structures, in which their own stand at these `positions`."""
    moved = {}
    for name, table in tables.items():
        structures = np.array(positions)[table.values[:, 0].astype(np.intp)]
        moved[name] = replace(table, values=np.column_stack([structures, table.values[:, 1:]]))
    return moved


@dataclass(frozen=True)
class LesionTable:
    """The lesions of some cases.

    Attributes:
        rows: The row of each lesion's case among those cases.
        structures: The position of each lesion's structure.
        values: A row for each lesion, with `LESION_COLUMNS`.
        shape: The number of cases, and that of structures.
    """

    rows: Ints
    structures: Ints
    values: Floats
    shape: tuple[int, int]

    @classmethod
    def of(cls, scored: Scored) -> Self:
        table = scored.items[_LESIONS]
        rows = np.searchsorted(scored.cases, table.cases)
        n_cases, n_structures, _ = scored.values.shape
        return cls(rows, table.values[:, 0].astype(np.intp), table.values[:, 1:], (n_cases, n_structures))

    def column(self, name: str) -> Floats:
        return self.values[:, LESION_COLUMNS.index(name)]

    def has(self, *outcomes: Outcome) -> Bools:
        """Returns whether each lesion has one of these outcomes."""
        return np.isin(self.column("outcome"), outcomes)

    def only(self, kept: Bools) -> Self:
        return replace(self, rows=self.rows[kept], structures=self.structures[kept], values=self.values[kept])

    def sums(self, values: Floats | Bools) -> Floats:
        """Returns the sum of the lesions' values, by case and structure."""
        sums = np.zeros(self.shape)
        np.add.at(sums, (self.rows, self.structures), values)
        return sums


def unmatched_volumes(scored: Scored) -> tuple[Floats, Floats]:
    """Returns the false positive and the false negative volume, each by case and structure."""
    table = scored.items[_VOLUMES]
    volumes = np.zeros((*scored.values.shape[:2], 2))
    volumes[np.searchsorted(scored.cases, table.cases), table.values[:, 0].astype(np.intp)] = table.values[:, 1:]
    return volumes[..., 0], volumes[..., 1]


def lesion_files(splits: Mapping[str, Scored], cohort: Cohort, structures: Sequence[str]) -> dict[str, str]:
    """Returns the text of `lesions.csv` by its name, or nothing where no lesions were scored."""
    if not any(_LESIONS in scored.items for scored in splits.values()):
        return {}
    rows = []
    for split, scored in splits.items():
        table = scored.items[_LESIONS]
        for case, (structure, outcome, *values) in zip(table.cases.tolist(), table.values.tolist(), strict=True):
            ids = (cohort.case_ids[case], cohort.patient_ids[case])
            rows.append((*ids, split, structures[int(structure)], Outcome(int(outcome)).name.lower(), *cells(values)))
    return {"lesions.csv": csv_text(("case_id", "patient_id", "cohort", "target", *LESION_COLUMNS), rows)}
