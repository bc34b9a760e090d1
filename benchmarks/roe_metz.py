"""Simulated reader studies with no true difference, in the Roe-Metz model.

A rating is the sum of normal effects of the reader, the case, the arm with each of those, the reader with the case, and
an error. Each effect is drawn apart for the positive and the negative cases.
"""

import math
from collections import Counter
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtr

from medassay.stats.arrays import Bools, Floats, Ints
from medassay.stats.multireader import Inference, difference, logit_interval, panel_mean, reader_interval
from medassay.stats.multireader_figures import Figure, auroc, sensitivity

LEVEL = 0.95
SEPARATIONS = (0.75, 1.5, 2.5)  # AUROCs of about 0.70, 0.86 and 0.96
# A structure's first letter says whether ratings of one case are highly correlated, and its second whether readers vary
# highly. These are the variances of the case, the arm with the case, the reader with the case, and the error.
CASE_VARIANCES = {"H": (0.3, 0.3, 0.2, 0.2), "L": (0.1, 0.1, 0.2, 0.6)}
# That of the reader, and likewise of the arm with the reader, at each separation.
READER_VARIANCES = {"H": (0.011, 0.030, 0.056), "L": (0.0055, 0.0055, 0.0055)}
STRUCTURES = ("HL", "LL", "HH", "LH")
MEAN_CASES = 3  # of a patient who may have many; their number is geometric
N_GROUPS = 3  # of a split-plot design

Design = Literal["two arms", "clustered", "model", "split-plot", "sensitivity"]


class Setting(NamedTuple):
    design: Design
    structure: str
    separation: float
    n_readers: int
    n_patients: int  # half of them positive

    @property
    def reader_variance(self) -> float:
        return READER_VARIANCES[self.structure[1]][SEPARATIONS.index(self.separation)]

    def truth(self, shift: float = 0.0, reader_variance: float | None = None) -> float:
        """The mean figure of all readers. With a `shift` and no variance, that of a reader with this much skill."""
        variance = 1 + 2 * (self.reader_variance if reader_variance is None else reader_variance)
        if self.design == "sensitivity":
            return float(ndtr((self.separation / 2 + shift) / math.sqrt(variance)))
        return float(ndtr((self.separation + shift) / math.sqrt(2 * variance)))


def draw(setting: Setting, rng: np.random.Generator) -> tuple[Floats, Bools, Ints, Floats]:
    """Returns the ratings by arm, reader and case, the labels, the patients, and the first reader's own effects."""
    n_patients, n_readers = setting.n_patients, setting.n_readers
    is_clustered = setting.design == "clustered"
    patients = np.repeat(np.arange(n_patients), rng.geometric(1 / MEAN_CASES, n_patients) if is_clustered else 1)
    labels = patients % 2
    if is_clustered:  # a positive patient has some negative cases too
        labels *= rng.random(len(patients)) < 0.8

    def of_cases(variance: float, *shape: int) -> Floats:
        effects = rng.normal(size=(*shape, len(patients)))
        if is_clustered:  # half of the variance is the patient's
            effects = (effects + rng.normal(size=(*shape, n_patients, 2))[..., patients, labels]) / math.sqrt(2)
        return math.sqrt(variance) * effects

    shapes = ((1, 1), (2, 1), (1, n_readers), (2, n_readers))
    variances = CASE_VARIANCES[setting.structure[0]]
    of_the_cases = sum(of_cases(variance, *shape) for variance, shape in zip(variances, shapes, strict=True))
    spread = math.sqrt(setting.reader_variance)
    of_readers = rng.normal(0, spread, (1, n_readers, 2)) + rng.normal(0, spread, (2, n_readers, 2))
    ratings = setting.separation * labels + of_the_cases + of_readers[..., labels]
    if setting.design == "model":  # with a new reader's effects on each case, it is as good as the mean reader
        as_anyone = rng.normal(0, math.sqrt(2) * spread, len(patients))
        ratings[1] = ratings[1, 0] - of_readers[1, 0, labels] + as_anyone
    return ratings, labels == 1, patients, of_readers[0, 0]


def figures_of(setting: Setting, ratings: Floats, is_positive: Bools, patients: Ints) -> list[Figure]:
    """Returns a figure for each row of the ratings."""
    figures = []
    for reader, scores in enumerate(ratings):
        was_read = np.full(len(patients), True)
        if setting.design == "split-plot":
            was_read = patients // 2 % N_GROUPS == reader % N_GROUPS
        cases = is_positive[was_read], patients[was_read], setting.n_patients
        if setting.design == "sensitivity":
            figures.append(sensitivity(scores[was_read] > setting.separation / 2, *cases))
        else:
            figures.append(auroc(scores[was_read], *cases))
    return figures


def simulate(setting: Setting, n_studies: int) -> Counter[tuple[str, str]]:
    """Counts how often each interval is `given`, `holds` the truth and is `warned` of.

    The intervals are those of the `difference`, an `arm`, an arm on the `logit` scale, and one `reader`.
    """
    tally = Counter[tuple[str, str]]()

    def count(name: str, found: Inference, truth: float) -> None:
        if found.interval:
            tally[name, "given"] += 1
            tally[name, "holds"] += found.interval[0] <= truth <= found.interval[1]
            tally[name, "warned"] += bool(found.caution)

    rng = np.random.default_rng(list(repr(tuple(setting)).encode()))
    for _ in range(n_studies):
        ratings, is_positive, patients, (on_negatives, on_positives) = draw(setting, rng)
        baseline = figures_of(setting, ratings[0], is_positive, patients)
        if setting.design == "model":
            candidate = figures_of(setting, ratings[1, :1], is_positive, patients) * setting.n_readers
        else:
            candidate = figures_of(setting, ratings[1], is_positive, patients)
        count("difference", difference(baseline, candidate, LEVEL), 0)
        of_arm = panel_mean(baseline, LEVEL)
        count("arm", of_arm, setting.truth())
        count("logit", replace(of_arm, interval=logit_interval(of_arm, LEVEL)), setting.truth())
        shift = on_positives if setting.design == "sensitivity" else on_positives - on_negatives
        count("reader", reader_interval(baseline[0], LEVEL), setting.truth(shift, 0))
    return tally
