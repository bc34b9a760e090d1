"""The units of analysis of one split or subgroup, with their outcomes and scores."""

from dataclasses import dataclass, replace

import numpy as np

from medassay.evaluation.slices import Slice
from medassay.evaluation.task import Evaluation
from medassay.evaluation.units import Unit
from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.clusters import Clusters
from medassay.stats.estimates import MIN_PATIENTS, Support
from medassay.tasks.survival.outcomes import Outcomes


def patient_units(part: Slice) -> Ints:
    """Returns each case's row in a sample of patients. A patient who was held out in two folds has a row for each."""
    units: Ints = np.unique(part.within_folds(part.patients), return_inverse=True)[1]
    return units


@dataclass(frozen=True)
class Sample:
    """Cases, or patients whose cases have been combined.

    Attributes:
        scores: A row for each unit. It has one score, or with `are_risks` the risk by each horizon, shortest first.
        patients: Each unit's row in the bootstrap's weights.
        n_cases: How many cases each unit stands for.
    """

    outcomes: Outcomes
    scores: Floats
    are_risks: bool
    patients: Ints
    n_cases: Ints
    unit: str = "case"

    @classmethod
    def of(cls, run: Evaluation, part: Slice, outcomes: Outcomes) -> "Sample":
        """`outcomes` are those of the whole cohort."""
        cases, are_risks = part.scored.cases, run.model.scores == "probability"
        sample = cls(outcomes.at(cases), part.scored.values, are_risks, part.patients, np.ones_like(cases))
        unit = Unit.of(run.settings)
        assert unit  # the options of this task allow no other
        return sample if unit is Unit.CASE else sample._by_patient(unit, patient_units(part))

    def _by_patient(self, unit: Unit, unit_of_case: Ints) -> "Sample":
        """All cases of a patient have one outcome, or the cohort would have been refused."""
        _, first_cases, n_cases = np.unique(unit_of_case, return_index=True, return_counts=True)
        patients = self.patients[first_cases]
        scores = np.full((len(patients), self.scores.shape[1]), -np.inf)
        np.maximum.at(scores, unit_of_case, self.scores)
        if unit is Unit.PATIENT_MEAN:
            # Averaging the gaps to the highest score keeps a score that all cases share exact, and so keeps its ties.
            gaps = np.zeros_like(scores)
            np.add.at(gaps, unit_of_case, scores[unit_of_case] - self.scores)
            scores -= gaps / n_cases[:, None]
        return Sample(self.outcomes.at(first_cases), scores, self.are_risks, patients, n_cases, "patient")

    @property
    def ranking(self) -> Floats:
        """The score that stands for all follow-up: the only one, or the risk by the longest horizon."""
        return self.scores[:, -1]

    def column_for(self, position: int) -> int:
        """The column of `scores` for the horizon at that position."""
        return position if self.are_risks else 0

    def only(self, kept: Bools) -> "Sample":
        return replace(
            self,
            outcomes=self.outcomes.at(kept),
            scores=self.scores[kept],
            patients=self.patients[kept],
            n_cases=self.n_cases[kept],
        )

    def count_patients(self, among: Bools) -> int:
        return len(np.unique(self.patients[among]))

    def support(self, horizon: float = np.inf, *, needs_controls: bool = False) -> Support:
        """Returns what a metric of the events by that time rests on.

        Args:
            needs_controls: Whether it also rests on the patients who were followed beyond the horizon.
        """
        has_event = self.outcomes.event_by(horizon)
        sides = {"had the event" if np.isinf(horizon) else "had the event by the horizon": has_event}
        if needs_controls:
            sides["were followed beyond the horizon"] = self.outcomes.followed_beyond(horizon)
        n_fewest, side = min((self.count_patients(among), side) for side, among in sides.items())
        too_few = f"fewer than {MIN_PATIENTS} patients {side}" if n_fewest < MIN_PATIENTS else ""
        n_patients = len(np.unique(self.patients))
        n_cases, clusters = int(self.n_cases.sum()), Clusters.of(self.patients, *sides.values())
        return Support(self.unit, n_patients, n_cases, int(has_event.sum()), too_few, n_fewest, clusters)
