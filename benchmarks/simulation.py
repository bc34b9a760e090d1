"""Synthetic studies whose truth is known in closed form, and the product's own statistics on them.

Every latent value is standard normal, and shares half its variance with the same patient's other cases. A patient's
number of cases says nothing of their labels or scores, so the truth is that of one case.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.integrate import quad
from scipy.special import expit, logit, ndtr, ndtri
from scipy.stats import norm

from medassay.evaluation.averages import Rows
from medassay.evaluation.slices import Slice
from medassay.evaluation.task import Scored
from medassay.settings import Assessment
from medassay.stats.arrays import Floats, Ints
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.tasks.classification.metrics import AUPRC, AUROC, SENSITIVITY, class_statistic
from medassay.tasks.classification.sample import Sample
from medassay.tasks.classification.thresholds import Threshold
from medassay.tasks.detection import metrics as detection
from medassay.tasks.detection import sample as detected
from medassay.tasks.detection.matches import Matched
from medassay.tasks.detection.matching import FALSE
from medassay.tasks.detection.protocols import CPM_RATES, protocol_of
from medassay.tasks.segmentation.metrics import DICE, HD95

SHIFT, RIVAL_SHIFT, RIVAL_CORRELATION = 1.5, 1.35, 0.9  # of the positives' scores: AUROCs of 0.856 and 0.830
CUT, SLOPE = 0.66, 0.8  # a sensitivity of 0.80
DICE_LOGIT, DICE_SPREAD = 1.8, 0.9  # a mean of 0.83, with a tail of poor cases
HD95_MEDIAN, HD95_SPREAD = 4.0, 0.8  # log-normal
FOUND, LESION_SHIFT, FALSE_A_CASE = 0.9, 2.2, 10

# NIH's patients have 3.6 images on average (SD 7.3); 57% have one, and the most is 184. These give 3.4, 7.6 and 56%.
_SIZES = np.arange(1, 185)
_SIZE_SHARES = _SIZES**-1.8 * np.exp(-_SIZES / 62)


def nih_like_sizes(n_patients: int, rng: np.random.Generator) -> Ints:
    return rng.choice(_SIZES, n_patients, p=_SIZE_SHARES / _SIZE_SHARES.sum())


@dataclass(frozen=True)
class Setting:
    n_patients: int
    prevalence: float  # of a positive label, a structure, or a lesion
    many_cases: bool


class Study:
    def __init__(self, setting: Setting, seed: int) -> None:
        n, self.setting = setting.n_patients, setting
        self._rng = rng = np.random.default_rng([seed, n, round(100 * setting.prevalence), setting.many_cases])
        sizes = nih_like_sizes(n, rng) if setting.many_cases else 1
        self.patients: Ints = np.repeat(np.arange(n), sizes)
        self.positive = ndtr(self._latent()) < setting.prevalence
        noise = self._latent()
        self.scores = SHIFT * self.positive + noise
        self.rival_scores = RIVAL_SHIFT * self.positive + RIVAL_CORRELATION * noise
        self.rival_scores += np.sqrt(1 - RIVAL_CORRELATION**2) * self._latent()
        masks = [expit(DICE_LOGIT + DICE_SPREAD * self._latent()), HD95_MEDIAN * np.exp(HD95_SPREAD * self._latent())]
        self._masks = np.where(self.positive, masks, np.nan).T
        cases = np.arange(len(self.patients))
        self._lesions = np.repeat(cases, self.positive * (1 + rng.poisson(0.5, len(cases))))
        self._ratings = LESION_SHIFT + self._latent(self._lesions)
        self._ratings[rng.random(len(self._lesions)) > FOUND] = -np.inf
        self._marks = np.repeat(cases, rng.poisson(FALSE_A_CASE, len(cases)))
        self._mark_scores = self._latent(self._marks)

    def _latent(self, cases: Ints | slice = slice(None)) -> Floats:
        owners = self.patients[cases]
        shared = self._rng.standard_normal(self.setting.n_patients)[owners]
        latent: Floats = (shared + self._rng.standard_normal(len(owners))) / np.sqrt(2)
        return latent

    def sample(self, scores: Floats, units: Ints) -> Sample:
        """`units` are each case's patient or, for the image-level interval, the case itself."""
        labels = self.positive[:, None]
        return Sample("binary", ["1"], labels, scores[:, None], "logit", units, int(units[-1]) + 1, len(units))

    def logits(self) -> Floats:
        """The true log odds, made too extreme."""
        logits: Floats = (logit(self.setting.prevalence) + SHIFT * self.scores - SHIFT**2 / 2) / SLOPE
        return logits

    def statistics(self, units: Ints) -> list[Statistic]:
        """The rival's AUROC comes last."""
        cases = np.arange(len(units))
        part = Slice("test", "all", Scored(cases, np.empty((len(cases), 0))), units, int(units[-1]) + 1)
        model, rival = (
            class_statistic(self.sample(scores, units), [Threshold(CUT)], [None])
            for scores in (self.scores, self.rival_scores)
        )
        rows = Rows(part, cases, self._masks)
        masks = [Measure("1", metric, rows.support(self.positive)) for metric in (DICE, HD95)]
        lesions = matched(self._lesions, 1, self._ratings)
        marked = detected.Sample("1", part, lesions, matched(self._marks, self._mark_scores, FALSE))
        protocol = protocol_of(Assessment("", "detection", reference="lesions.csv", options={"protocol": "luna16"}))
        return [
            model.only(lambda measure: measure.definition in (AUROC, AUPRC, SENSITIVITY)),
            rows.statistic(masks, medians=False),
            detection.froc(marked, protocol, CPM_RATES).only(lambda measure: measure.metric == "cpm"),
            rival.only(lambda measure: measure.definition == AUROC),
        ]


def matched(cases: Ints, values: Floats | float, outcomes: Floats | float) -> Matched:
    table = np.zeros((len(cases), 11))
    table[:, 1], table[:, -1] = values, outcomes
    return Matched(cases, table)


@cache
def truths(prevalence: float) -> dict[str, float]:
    def precision(score: float) -> float:
        found, false = prevalence * ndtr(SHIFT - score), (1 - prevalence) * ndtr(-score)
        return float(found / (found + false))

    auroc, rival = ndtr(np.array([SHIFT, RIVAL_SHIFT]) / np.sqrt(2))
    return {
        "auroc": auroc,
        "auprc": quad(lambda score: precision(score) * norm.pdf(score - SHIFT), -9, 12)[0],
        "sensitivity": ndtr(SHIFT - CUT),
        "calibration_slope": SLOPE,
        "dice": quad(lambda z: expit(DICE_LOGIT + DICE_SPREAD * z) * norm.pdf(z), -9, 9)[0],
        "hd95": HD95_MEDIAN * np.exp(HD95_SPREAD**2 / 2),
        "cpm": FOUND * ndtr(LESION_SHIFT + ndtri(np.array(CPM_RATES) / FALSE_A_CASE)).mean(),
        "difference": auroc - rival,
    }
