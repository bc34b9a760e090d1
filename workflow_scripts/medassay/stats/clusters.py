"""How the cases behind an estimate are spread over its patients, which decides how far its interval can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.stats.arrays import Bools, Floats, Ints

MOST_JACKKNIFE_GROUPS = 250

# With fewer effective patients than these, simulated intervals held the truth too seldom.
FEWEST_EFFECTIVE_PATIENTS, FEWEST_EFFECTIVE_IN_A_GROUP = 20, 10
# From this many on, a test set has enough often-imaged patients that it does not matter if they fare differently.
AMPLE_EFFECTIVE_PATIENTS = 200
CLEAR_TREND = 2.3  # standard errors; chance alone gives such a trend in about 4% of test sets


def effective_number(patients: Ints) -> float:
    """Returns Kish's effective number of patients, (sum k)^2 / sum k^2, where k is a patient's number of cases.

    It is the number of patients where all have equally many cases, and is smaller where a few have most of them.

    Args:
        patients: The index of each case's patient, shape (n_cases,).
    """
    if not len(patients):
        return 0.0
    return len(patients) ** 2 / int(np.square(np.bincount(patients)).sum())


def by_jackknife_group(values: Floats) -> Floats:
    """Adds up a value of each patient within the groups that the jackknife leaves out."""
    return np.bincount(np.arange(len(values)) % MOST_JACKKNIFE_GROUPS, values).astype(float)


@dataclass(frozen=True, eq=False)
class Clusters:
    """The patients behind an estimate, counted by how many cases each contributes.

    Attributes:
        n_effective: Kish's effective number of all the patients in the split or subgroup.
        n_effective_fewest: That of the smallest group which the metric needs, such as the positive cases.
        cases_by_group: The cases in each of the jackknife's groups of patients. None if all patients have as many.
        n_classes: How many classes or structures the estimate is a mean of.
    """

    n_effective: float
    n_effective_fewest: float
    cases_by_group: Floats | None = None
    n_classes: int = 1

    @classmethod
    def of(cls, patients: Ints, *sides: Bools) -> "Clusters":
        """Counts the cases of these `patients`. Each of the `sides` says which cases are in a group that is needed."""
        return cls.of_groups(patients, [patients[side] for side in sides])

    @classmethod
    def of_groups(cls, patients: Ints, groups: Sequence[Ints]) -> "Clusters":
        """Does what `of` does, where each group is given by its members' patients, as lesions are."""
        n_effective, sizes = effective_number(patients), np.bincount(patients)
        are_equal = len(patients) == np.count_nonzero(sizes) * sizes.max(initial=0)
        return cls(
            n_effective,
            min([n_effective, *map(effective_number, groups)]),
            None if are_equal else by_jackknife_group(sizes.astype(float)),
        )

    def for_mean_of(self, classes: Sequence["Clusters | None"]) -> "Clusters":
        """Returns these patients as they stand behind a mean over the `classes`, which rests on the rarest."""
        fewest = [one.n_effective_fewest for one in classes if one is not None]
        return replace(self, n_effective_fewest=min([self.n_effective, *fewest]), n_classes=max(1, len(classes)))

    def rests_on_few(self, min_patients: int) -> bool:
        """Returns whether a few patients have most of the cases. `min_patients` is that of the metric."""
        if self.cases_by_group is None:
            return False
        fewest = max(FEWEST_EFFECTIVE_PATIENTS, min_patients / 3)
        return self.n_effective < fewest or self.n_effective_fewest < FEWEST_EFFECTIVE_IN_A_GROUP

    def depends_on_number_of_cases(self, influence: Floats) -> bool:
        """Returns whether patients with many cases clearly fare better or worse than others, and are also few.

        The influence per case is regressed on the logarithm of the number of cases, with a robust standard error.

        Args:
            influence: How far the estimate falls when each of the jackknife's groups is left out.
        """
        if self.cases_by_group is None or self.n_effective >= AMPLE_EFFECTIVE_PATIENTS:
            return False
        n_groups = min(len(influence), len(self.cases_by_group))
        cases, influence = self.cases_by_group[:n_groups], influence[:n_groups]
        is_used = (cases > 0) & np.isfinite(influence)
        if not is_used.any() or np.ptp(cases[is_used]) == 0 or np.abs(influence[is_used]).max() < 1e-12:
            return False
        log_cases, per_case = np.log(cases[is_used]), influence[is_used] / cases[is_used]
        log_cases, per_case = log_cases - log_cases.mean(), per_case - per_case.mean()
        sum_of_squares = np.square(log_cases).sum()
        slope = (log_cases * per_case).sum() / sum_of_squares
        error = np.sqrt(np.square(log_cases * (per_case - slope * log_cases)).sum()) / sum_of_squares
        return bool(abs(slope) > CLEAR_TREND * error)
