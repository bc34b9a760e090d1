"""A family of simulated populations for each kind of metric, in which a candidate is worse than its baseline.

A study draws its patients from a finite population, so the true loss is known exactly: it is the population's own.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtri

from medassay.stats.arrays import Bools, Floats, Ints, Weights, ratio
from medassay.stats.froc import Froc
from medassay.stats.metric import Metric
from medassay.stats.ranking import Ranking
from medassay.stats.summaries import Means, Medians
from medassay.tasks.classification import metrics as classification
from medassay.tasks.detection.metrics import CPM
from medassay.tasks.regression import metrics as regression
from medassay.tasks.segmentation.metrics import DICE, HD95
from medassay.tasks.survival.formulas import Concordance
from medassay.tasks.survival.metrics import C_INDEX
from medassay.tasks.survival.outcomes import Outcomes
from medassay.tasks.survival.timeline import Timeline

ONE_CASE, MANY_CASES, HARDER = DESIGNS = ("one case", "many cases", "often-imaged harder")
SMALL_LOSS, FAILURES, NO_LOSS = "a little in all", "rare failures", "none"
N_IN_POPULATION = 20_000


class Population:
    """One setting, drawn at random. Its arrays have a row for each case.

    Args:
        design: How many cases a patient has, and whether those with many are harder and lose more.
        loss: Whether the candidate loses a little in all patients, fails outright in a few, or equals the baseline.
    """

    def __init__(self, rng: np.random.Generator, design: str, loss: str) -> None:
        self.rng, self.n_studied = rng, int(rng.choice([40, 80, 150, 300]))
        frequency = rng.normal(size=N_IN_POPULATION)
        self.sizes = np.ceil(np.exp(0.2 + rng.uniform(0.6, 1.2) * frequency)).astype(int).clip(1, 100)
        if design == ONE_CASE:
            self.sizes[:] = 1
        self.patients = np.repeat(np.arange(N_IN_POPULATION), self.sizes)
        self._starts = self.sizes.cumsum() - self.sizes
        self._within_patient, self._between_models = rng.uniform(0.3, 0.9), rng.uniform(0.7, 0.98)
        self.prevalence = rng.uniform(0.25, 0.5)

        hardness = frequency * (rng.uniform(0.4, 0.9) if design == HARDER else 0)
        exposure = np.exp(hardness) / np.average(np.exp(hardness), weights=self.sizes)
        self.hardness = hardness[self.patients]
        # About 1 to 6 patients of a study would show a failure, which is where a sample can most easily mislead.
        failure_rate = min(0.08, rng.uniform(1, 6) / self.n_studied) if loss == FAILURES else 0
        self.fails: Bools = (rng.random(N_IN_POPULATION) < failure_rate * exposure)[self.patients]
        self.decline: Floats = (rng.uniform(0.1, 0.4) if loss == SMALL_LOSS else 0) * exposure[self.patients]

    def normal(self) -> Floats:
        """Standard normal values that are alike within a patient."""
        of_patient, of_case = self.rng.normal(size=N_IN_POPULATION), self.rng.normal(size=len(self.patients))
        shared = self._within_patient
        return np.asarray(shared**0.5 * of_patient[self.patients] + (1 - shared) ** 0.5 * of_case)

    def noises(self) -> tuple[Floats, Floats]:
        """Such values for the baseline and the candidate, which are alike too."""
        shared, own = self._between_models**0.5 * self.normal(), (1 - self._between_models) ** 0.5
        return shared + own * self.normal(), shared + own * self.normal()

    def study(self, rng: np.random.Generator, n_patients: int) -> tuple[Ints, Ints]:
        """Returns the rows of a study's cases, and the number of each one's patient within the study."""
        drawn = rng.integers(N_IN_POPULATION, size=n_patients)
        sizes = self.sizes[drawn]
        patients = np.repeat(np.arange(n_patients), sizes)
        within_patient = np.arange(len(patients)) - (sizes.cumsum() - sizes)[patients]
        return self._starts[drawn][patients] + within_patient, patients


Outputs = tuple[Floats, Floats, Floats]  # the reference standard, the baseline's output and the candidate's


def _overlaps(people: Population) -> Outputs:
    old, new = people.rng.uniform(1.5, 2.5) + 0.6 * np.array(people.noises()) - 0.4 * people.hardness
    return np.ones(len(old)), expit(old), np.where(people.fails, 0, expit(new - people.decline))


def _distances(people: Population) -> Outputs:
    """A missed structure is given the diagonal of the image."""
    old, new = 1.2 + 0.5 * np.array(people.noises()) + 0.3 * people.hardness
    return np.ones(len(old)), np.exp(old), np.where(people.fails, 300, np.exp(new + 0.5 * people.decline))


def _heavy_errors(people: Population) -> Outputs:
    """Lognormal errors. The candidate's have the heavier tail, or are ten times as large where it fails."""
    old, new = people.rng.uniform(0.7, 1.3) * np.array(people.noises())
    new = new * (1 + people.decline.clip(0, 0.5)) + np.log(10) * people.fails
    return np.ones(len(old)), np.exp(old + 0.3 * people.hardness), np.exp(new + 0.3 * people.hardness)


def _scores(people: Population) -> Outputs:
    """Where the candidate fails, a positive scores like a negative. The threshold is 1."""
    positive = people.normal() < ndtri(people.prevalence)
    (old, new), separation = people.noises(), people.rng.uniform(1.5, 3) - 0.4 * people.hardness
    lowered = np.where(people.fails, 0, separation - people.decline)
    return positive.astype(float), old + separation * positive, new + lowered * positive


def _quantities(people: Population) -> Outputs:
    """Where the candidate fails, it predicts a low value whatever the truth is."""
    truth = people.normal()
    old, new = people.rng.uniform(0.3, 0.7) * np.exp(0.2 * people.hardness) * np.array(people.noises())
    offset = people.rng.choice([0, -0.2])  # a baseline without bias is at the corner of the distance from the ideal
    new = np.where(people.fails, -3, truth + new * (1 + people.decline) - 0.5 * people.decline)
    return truth, truth + old + offset, new + offset


def _grades(people: Population) -> Outputs:
    truth, old, new = (np.digitize(values, [-0.5, 0.3, 1, 1.7]).astype(float) for values in _quantities(people))
    return truth, old, new


def _risks(people: Population) -> Outputs:
    """The reference is the time of follow-up, which is negative where it ends in a censoring."""
    hazard, old, new = _quantities(people)
    to_event, to_censoring = people.rng.exponential(size=(2, len(hazard)))
    to_event = to_event / np.exp(1.5 * hazard)
    return np.where(to_event < to_censoring, to_event, -to_censoring), old, new


def _mean(_: Floats, values: Floats, patients: Ints, weights: Weights) -> Floats:
    return Means(values[:, None], patients, len(weights))(weights).ravel()


def _median(_: Floats, values: Floats, patients: Ints, weights: Weights) -> Floats:
    return Medians(values[:, None], patients)(weights).ravel()


def _auroc(truth: Floats, scores: Floats, patients: Ints, weights: Weights) -> Floats:
    return Ranking(scores, truth > 0, patients).areas(weights)[0]


def _auprc(truth: Floats, scores: Floats, patients: Ints, weights: Weights) -> Floats:
    return Ranking(scores, truth > 0, patients).areas(weights)[1]


def _sensitivity(truth: Floats, scores: Floats, patients: Ints, weights: Weights) -> Floats:
    return _mean(truth, np.where(truth > 0, scores >= 1, np.nan), patients, weights)


def _bias(truth: Floats, values: Floats, patients: Ints, weights: Weights) -> Floats:
    return _mean(truth, values - truth, patients, weights)


def _moments(truth: Floats, values: Floats, patients: Ints, weights: Weights) -> Floats:
    columns = np.column_stack([truth, values, truth**2, values**2, truth * values])
    return Means(columns, patients, len(weights))(weights)


def _slope(truth: Floats, values: Floats, patients: Ints, weights: Weights) -> Floats:
    """Its deviation from 1."""
    t, v, _, vv, tv = _moments(truth, values, patients, weights)
    return ratio(tv - t * v, vv - v * v) - 1


def _kappa(truth: Floats, values: Floats, patients: Ints, weights: Weights) -> Floats:
    t, v, tt, vv, tv = _moments(truth, values, patients, weights)
    return 1 - ratio(tt + vv - 2 * tv, tt + vv - 2 * t * v)


def _c_index(times: Floats, scores: Floats, patients: Ints, weights: Weights) -> Floats:
    timeline = Timeline(Outcomes(abs(times), times > 0), patients)
    concordance = Concordance(timeline, scores[timeline.order])
    return timeline.in_batches(lambda of_cases: concordance.pairs(of_cases).harrell_c(), weights)


def _cpm(truth: Floats, scores: Floats, patients: Ints, weights: Weights) -> Floats:
    """Each case has a lesion or a false mark. A lesion that scores below 0 is not marked at all."""
    is_lesion = truth > 0
    ratings = np.where(scores > 0, scores, -np.inf)[is_lesion]
    curve = Froc(ratings, patients[is_lesion], scores[~is_lesion], patients[~is_lesion], patients)
    return np.asarray(curve.sensitivities(weights, [1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8]).mean(axis=0))


@dataclass(frozen=True)
class Kind:
    """A kind of metric. Where it has an ideal value, `measure` gives the deviation from that."""

    name: str
    definition: Metric
    outputs: Callable[[Population], Outputs]
    measure: Callable[[Floats, Floats, Ints, Weights], Floats]

    def sides(self, truth: Floats, patients: Ints) -> list[Ints]:
        """Returns the patient of each case, for each side of the cases that the metric rests on."""
        if self.outputs not in (_scores, _risks):
            return [patients]
        if self.measure in (_auroc, _auprc):
            return [patients[truth > 0], patients[truth <= 0]]
        return [patients[truth > 0]]


KINDS = [
    Kind("Mean Dice", DICE, _overlaps, _mean),
    Kind("AUROC", classification.AUROC, _scores, _auroc),
    Kind("AUPRC", classification.AUPRC, _scores, _auprc),
    Kind("Sensitivity", classification.SENSITIVITY, _scores, _sensitivity),
    Kind("Mean HD95", HD95, _distances, _mean),
    Kind("MAE, heavy tail", regression.MAE, _heavy_errors, _mean),
    Kind("Median HD95", HD95.median(), _distances, _median),
    Kind("Bias", regression.BIAS.distance(), _quantities, _bias),
    Kind("Calibration slope", regression.CALIBRATION_SLOPE.distance(), _quantities, _slope),
    Kind("Weighted kappa", classification.QUADRATIC_WEIGHTED_KAPPA, _grades, _kappa),
    Kind("C-index", C_INDEX, _risks, _c_index),
    Kind("CPM", CPM, _scores, _cpm),
]
