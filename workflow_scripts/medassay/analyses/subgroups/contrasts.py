"""Which groups of cases are compared: each level of a factor with the rest, or with the factor's reference level."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.cohort.factors import Factor, reference_level
from medassay.evaluation.slices import whole_split
from medassay.evaluation.task import Evaluation
from medassay.stats.arrays import Bools, Ints

REST = "rest"


@dataclass(frozen=True)
class Contrast:
    """One level of a factor, and what it is compared with in one split.

    Attributes:
        against: `rest`, or the name of the reference level.
        other_level: The one level that it is compared with, or None where the rest is several levels together.
        share_patients: Whether any patient has cases on both sides.
    """

    split: str
    factor: str
    level: str
    against: str
    other_level: str | None
    share_patients: bool

    @property
    def subgroup(self) -> str:
        """The level, as `metrics.csv` names it."""
        return f"{self.factor}={self.level}"

    @property
    def other_subgroup(self) -> str:
        """The other side, as `metrics.csv` names it or as `with_rests_as_subgroups` does."""
        if self.other_level is None:
            return f"{self.subgroup}={REST}"
        return f"{self.factor}={self.other_level}"


def tested_factors(subgroups: Collection[str], factors: Mapping[str, Factor]) -> list[str]:
    """Returns the names of the config's `subgroups`, without any whose levels are single patients.

    The factors that medassay adds are no groups of patients, and each has a section of its own. Small lesions are
    harder to find for every model, duplicates are a fault of the test set, and folds were dealt at random.
    """
    return [name for name in subgroups if name in factors and not factors[name].is_identifying]


def contrasts_in(run: Evaluation, split: str) -> list[Contrast]:
    """Returns a contrast for each level that has a scored case, but for a reference level.

    Where the split has no case of the reference level, each level is compared with the rest.
    """
    names = tested_factors(run.settings.subgroups, run.cohort.factors)
    if not names:
        return []
    whole = whole_split(run, split)
    contrasts = []
    for name in names:
        factor = run.cohort.factors[name]
        codes = np.array(factor.codes)[whole.scored.cases]
        present = {factor.levels[code]: code for code in np.unique(codes).tolist()}
        reference = reference_level(factor, run.settings.subgroups[name])
        for level, code in present.items():
            others = [other for other in present if other != level]
            if level == reference or not others:
                continue
            against, is_other = REST, codes != code
            if reference is not None and reference in others:
                against, others, is_other = reference, [reference], codes == present[reference]
            share_patients = _share_patients(whole.patients, codes == code, is_other)
            other_level = others[0] if len(others) == 1 else None
            contrasts.append(Contrast(split, name, level, against, other_level, share_patients))
    return contrasts


def with_rests_as_subgroups(run: Evaluation, contrasts: Sequence[Contrast]) -> Evaluation:
    """Returns an evaluation of the contrasts' split in which the subgroups are their rests."""
    factors = {}
    for contrast in contrasts:
        factor = run.cohort.factors[contrast.factor]
        left_out = factor.levels.index(contrast.level)
        # The level's own cases get a code that has no level, and so are in no subgroup.
        factors[contrast.subgroup] = Factor([REST], [int(code == left_out) for code in factor.codes])
    return replace(run, cohort=replace(run.cohort, factors=factors, evaluate_on=[contrasts[0].split]))


def _share_patients(patients: Ints, in_first: Bools, in_second: Bools) -> bool:
    is_in_first = np.zeros(patients.max() + 1, dtype=bool)
    is_in_first[patients[in_first]] = True
    return bool(is_in_first[patients[in_second]].any())
