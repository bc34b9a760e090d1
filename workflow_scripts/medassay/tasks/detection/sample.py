"""The lesions and marks of one class, or of all classes together, within one split and subgroup."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from medassay.evaluation.slices import Slice
from medassay.phrases import count
from medassay.stats.arrays import Bools, Ints
from medassay.stats.clusters import Clusters
from medassay.stats.estimates import MIN_PATIENTS, Support
from medassay.stats.froc import Froc
from medassay.tasks.detection.matches import MAIN_RULE, Matched
from medassay.tasks.detection.reference import ALL


@dataclass(frozen=True)
class Sample:
    """What a detection metric is computed from.

    Attributes:
        target: The class's name, or `all`.
        part: The cases, including those that have neither a lesion nor a mark.
    """

    target: str
    part: Slice
    lesions: Matched
    marks: Matched

    def of_class(self, number: int, name: str) -> "Sample":
        """Returns the lesions and marks of the class at the position `number`, as the target `name`."""
        lesions = self.lesions.only(self.lesions.classes == number)
        marks = self.marks.only(self.marks.classes == number)
        return Sample(name, self.part, lesions, marks)

    def with_lesions(self, kept: Bools) -> "Sample":
        """Returns the `kept` lesions, with all the marks."""
        return replace(self, lesions=self.lesions.only(kept))

    def patients(self, matched: Matched) -> Ints:
        """Returns the patient of each lesion or mark, as a row of the bootstrap's weights."""
        return self.part.patients_of(matched.cases)

    def case_positions(self, matched: Matched) -> Ints:
        """Returns the case of each lesion or mark, as a position among the sample's cases."""
        return np.searchsorted(self.part.scored.cases, matched.cases)

    def froc(self, rule: int = MAIN_RULE) -> Froc:
        """Returns the FROC curve under the rule at that position in `Protocol.rules`."""
        false_marks = self.marks.false_marks(rule)
        return Froc(
            ratings=self.lesions.ratings(rule),
            lesions=self.patients(self.lesions),
            false_scores=false_marks.values,
            false_marks=self.patients(false_marks),
            cases=self.part.patients,
        )

    def support(self, unit: str, *, needs_lesions: bool = True, negatives: Ints | None = None) -> Support:
        """Returns what a metric rests on. An interval needs `MIN_PATIENTS` in all, and in each group that it uses.

        Args:
            unit: The unit of analysis.
            needs_lesions: Whether the metric uses the patients who have a lesion.
            negatives: The patient of each case that the metric uses as a negative, if it uses any.
        """
        groups = {"": self.part.patients}
        if needs_lesions:
            groups[" with a lesion"] = self.patients(self.lesions)
        if negatives is not None:
            groups[" without a lesion"] = negatives
        sizes = {which: len(np.unique(patients)) for which, patients in groups.items()}

        no_interval = ""
        for which, size in sizes.items():
            if size < MIN_PATIENTS:
                no_interval = (
                    f"this is based on {count(size, 'patient')}{which}, and at least {MIN_PATIENTS} are needed"
                )
                break
        return Support(
            unit=unit,
            n_patients=sizes[""],
            n_cases=len(self.part.patients),
            n_events=len(self.lesions),
            no_interval=no_interval,
            n_fewest=min(sizes.values()),
            clusters=Clusters.of_groups(self.part.patients, list(groups.values())),
        )

    @property
    def lacks_lesions(self) -> str:
        """The reason to give for a metric that is undefined because the sample has no lesions."""
        return f"there are no lesions (the model made {count(len(self.marks.false_marks()), 'false positive')})"


def samples_of(part: Slice, classes: Sequence[str]) -> list[Sample]:
    """Returns the sample of all `classes` together in that `part`, and then one for each class if there are several."""
    lesions = Matched.lesions_of(part.scored)
    marks = Matched.marks_of(part.scored)
    if len(classes) == 1:
        return [Sample(classes[0], part, lesions, marks)]
    pooled = Sample(ALL, part, lesions, marks)
    return [pooled, *(pooled.of_class(number, name) for number, name in enumerate(classes))]
