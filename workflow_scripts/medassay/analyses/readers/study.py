"""What each part of the analysis of a reader study is given: who read what, and what they said."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from medassay.analyses.readers.options import Readers, readers_of
from medassay.cohort.cohort import Cohort
from medassay.cohort.patients import Patient
from medassay.evaluation.task import Evaluation
from medassay.settings import Assessment, Bootstrap
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.bootstrap import index_patients

LONE_ARM = "readers"  # what the results call the arm of a study that has only one

Kind = Literal["score", "call", "category", "grade", "number"]


@dataclass(frozen=True)
class ReaderStudy:
    """One assessment that has `readers`.

    Attributes:
        known_cases: Every case's key, evaluated or not, to its patient.
        models: Each model that was scored, with its scores, by its name.
    """

    settings: Assessment
    bootstrap: Bootstrap
    cohort: Cohort
    known_cases: Mapping[str, Patient]
    models: Mapping[str, Evaluation] = field(default_factory=dict)

    @cached_property
    def options(self) -> Readers:
        return readers_of(self.settings)

    @property
    def split(self) -> str:
        """The split whose cases count, which is that of the headline."""
        return self.cohort.evaluate_on[0]

    @property
    def has_reference(self) -> bool:
        """Only a task with one rating for each case can do without a reference standard."""
        return bool(self.cohort.reference) or self.options.reference is None

    def patients_of(self, cases: Ints) -> tuple[Ints, int]:
        """Returns an index for the patient of each of these positions in the cohort, and the number of patients."""
        return index_patients([self.cohort.patients[case] for case in cases])


@dataclass(frozen=True)
class Panel:
    """Who read which cases, in which arm.

    Attributes:
        path: The file that says so, for messages.
        arms: Their names. A study without arms has the one arm `readers`.
        readers: Their names.
        cases: The positions in the cohort of the cases that anyone read, rising.
        patients: An index for each of these cases' patients, from 0 without gaps.
        was_read: Shape (n_arms, n_readers, n_cases).
    """

    path: str
    arms: list[str]
    readers: list[str]
    cases: Ints
    patients: Ints
    was_read: Bools

    @property
    def n_patients(self) -> int:
        return int(self.patients.max()) + 1

    def name_of(self, arm: int, reader: int) -> str:
        """Returns a reader's name, with the arm where there are several."""
        return f"{self.readers[reader]} ({self.arms[arm]})" if len(self.arms) > 1 else self.readers[reader]


@dataclass(frozen=True)
class Ratings:
    """Every rating of a study in which a reader gives each case one, or one for each class.

    Attributes:
        kind: What the values are. A `score` is higher for a positive case, and a `call` is 1 or 0. A `category`, which
            has no order, and a `grade` are positions in `levels`. A `number` is a measurement.
        targets: The classes that scores and calls are of. The other kinds have the one target `all`.
        values: Shape (n_arms, n_readers, n_cases, n_targets). NaN where the reader did not read the case.
        levels: The categories, or the grades from the lowest. Scores have them where the config gives a `scale`, and
            are then positions too.
        calls: The shape of the values: 1 for a positive call, 0 for a negative one, and NaN. None where neither the
            ratings, nor a threshold, nor a column of their own gives calls.
    """

    panel: Panel
    kind: Kind
    targets: list[str]
    values: Floats
    levels: list[str] = field(default_factory=list)
    calls: Floats | None = None

    @cached_property
    def n_distinct(self) -> int:
        """How many different ratings were given."""
        return len(np.unique(self.values[~np.isnan(self.values)]))
