"""A simulated model for each kind of task in a clinic, and the product's own statistics on its predictions."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from clinics import Cases
from medassay.analyses.calibration.fits import intercepts_and_slopes
from medassay.analyses.calibration.metrics import brier_statistic, ece_statistic, oe_statistic
from medassay.evaluation.averages import Rows
from medassay.evaluation.slices import Slice
from medassay.evaluation.task import Scored
from medassay.settings import Assessment
from medassay.stats.arrays import Floats, Ints
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure, Value
from medassay.tasks.classification import multiclass
from medassay.tasks.classification.metrics import class_statistic
from medassay.tasks.classification.net_benefit import net_benefit_statistic
from medassay.tasks.classification.sample import Sample
from medassay.tasks.classification.thresholds import Threshold
from medassay.tasks.detection import metrics as detection
from medassay.tasks.detection import sample as detected
from medassay.tasks.detection.matching import FALSE
from medassay.tasks.detection.protocols import CPM_RATES, protocol_of
from medassay.tasks.generative.metrics import PSNR, SSIM
from medassay.tasks.interactive.metrics import NOC
from medassay.tasks.regression import measure as regression
from medassay.tasks.regression.options import RegressionOptions
from medassay.tasks.segmentation.metrics import DICE, HD95
from medassay.tasks.survival import sample as followed
from medassay.tasks.survival.horizons import Horizon
from medassay.tasks.survival.outcomes import Outcomes
from medassay.tasks.survival.statistics import performance
from simulation import matched

LEVEL, N_BINS, IMAGE_DIAGONAL, MOST_CLICKS, HORIZON = 0.95, 15, 400.0, 20, 5


@dataclass(frozen=True)
class Analysis:
    """What the product computes of one study.

    Attributes:
        statistics: Those that it resamples.
        fits: The estimates whose intervals need no resamples.
        truths: By metric, where the value in a large study would be biased.
    """

    statistics: list[Statistic]
    fits: list[tuple[Measure, Value]] = field(default_factory=list)
    truths: dict[str, float] = field(default_factory=dict)


def _keep(statistic: Statistic, *metrics: str, target: str | None = None) -> Statistic:
    return statistic.only(lambda measure: measure.definition.base_name in metrics and target in (None, measure.target))


def _slice(cases: Cases, values: Floats) -> Slice:
    return Slice("test", "all", Scored(np.arange(len(cases)), values), cases.patients, cases.n_patients)


def binary(cases: Cases) -> Analysis:
    """A positive case on which the model fails scores like a negative one."""
    prevalence, shift = cases.clinic.prevalence, cases.between(1.0, 3.5)
    positive = cases.uniform() < prevalence
    scores = np.where(positive & ~cases.fails, shift - cases.difficulty, 0) + cases.normal()
    risks = expit(logit(prevalence) + shift * scores - shift**2 / 2)
    sample = Sample(
        "binary", ["1"], positive[:, None], risks[:, None], "probability", cases.patients, cases.n_patients, len(cases)
    )
    thresholds = [Threshold(prevalence)]
    by_class = class_statistic(sample, thresholds, [None]).only(lambda measure: measure.definition.shows_interval)
    net_benefit = net_benefit_statistic(sample, thresholds, [None], [prevalence])
    statistics = [by_class, net_benefit, brier_statistic(sample), oe_statistic(sample)]
    return Analysis(statistics, list(intercepts_and_slopes(sample, LEVEL)))


def _three_classes(cases: Cases, truth: Ints, probabilities: Floats) -> Sample:
    labels = truth[:, None] == np.arange(3)
    return Sample(
        "ordinal", ["0", "1", "2"], labels, probabilities, "probability", cases.patients, cases.n_patients, len(cases)
    )


def classes(cases: Cases) -> Analysis:
    """Three classes, of which one is rare."""
    rarest = cases.clinic.prevalence / 3
    truth = np.searchsorted([(1 - rarest) / 2, 1 - rarest], cases.uniform())
    lead = np.where(cases.fails, 0, cases.between(1.2, 3.5) - cases.difficulty)
    odds = np.exp(np.column_stack([cases.normal() + lead * (truth == label) for label in range(3)]))
    sample = _three_classes(cases, truth, odds / odds.sum(axis=1, keepdims=True))
    macro = _keep(class_statistic(sample, None, [None] * 3), "auroc", "auprc", "f1", target="macro")
    over_all = (multiclass.accuracy_statistic, multiclass.mcc_statistic, multiclass.kappa_statistic)
    return Analysis([macro, *(statistic_of(sample) for statistic_of in over_all)])


def confidence(cases: Cases) -> Analysis:
    """An overconfident model, whose ECE is the mean gap since the gap has one sign."""
    stated = 0.34 + 0.66 * expit(cases.between(0.5, 3.0) - cases.difficulty + 1.5 * cases.normal())
    gaps = cases.clinic.miscalibration * (stated - 0.34) / 0.66
    truth = np.where(cases.uniform() < stated - gaps, 0, 1)
    sample = _three_classes(cases, truth, np.column_stack([stated, (1 - stated) / 2, (1 - stated) / 2]))
    return Analysis([ece_statistic(sample, N_BINS)], truths={"ece": float(gaps.mean())})


def masks(cases: Cases) -> Analysis:
    """A failure is an empty mask. SSIM, PSNR and the clicks stand for the other means over cases."""
    quality = cases.between(0.9, 0.3) * (cases.normal() - cases.difficulty)
    columns = {
        DICE: np.where(cases.fails, 0, expit(cases.between(1.3, 3.0) + quality)),
        HD95: np.where(cases.fails, IMAGE_DIAGONAL, 4 * np.exp(-quality)),
        SSIM: np.where(cases.fails, 0.2, expit(cases.between(1.5, 3.0) + quality)),
        PSNR: np.where(cases.fails, 15, 32 + 3 * quality),
        NOC: np.where(cases.fails, MOST_CLICKS, np.ceil(3 * np.exp(-quality)).clip(1, MOST_CLICKS)),
    }
    values = np.column_stack(list(columns.values()))
    rows = Rows(_slice(cases, values), np.arange(len(cases)), values)
    support = rows.support(np.ones(len(cases), dtype=bool))
    measures = [
        Measure("all", metric, support, failure_value=MOST_CLICKS if metric == NOC else None) for metric in columns
    ]
    statistic = rows.statistic(measures, medians=True)
    left_out = ("ssim_median", "psnr_median", "noc_median")
    return Analysis([statistic.only(lambda measure: measure.metric not in left_out)])


def marks(cases: Cases) -> Analysis:
    """Where the model fails, it marks none of the lesions."""
    rng, every_case = cases.rng, np.arange(len(cases))
    lesions = np.repeat(every_case, (cases.uniform() < cases.clinic.prevalence) * (1 + rng.poisson(0.5, len(cases))))
    ratings = cases.between(1.5, 4.0) - cases.difficulty[lesions] + cases.normal(lesions)
    ratings[cases.fails[lesions]] = -np.inf
    false = np.repeat(every_case, rng.poisson(2 * np.exp(cases.clinic.tail * cases.normal())))
    part = _slice(cases, np.empty((len(cases), 0)))
    sample = detected.Sample("1", part, matched(lesions, 1, ratings), matched(false, cases.normal(false), FALSE))
    protocol = protocol_of(Assessment("", "detection", reference="lesions.csv", options={"protocol": "luna16"}))
    froc = detection.froc(sample, protocol, CPM_RATES).only(lambda one: one.metric in ("cpm", "sensitivity@1fp"))
    at_a_threshold, _ = detection.operating_point(sample, sample, protocol, 1.0, ())
    return Analysis([froc, at_a_threshold, _keep(detection.jafroc(sample, protocol), "wafroc")])


def numbers(cases: Cases) -> Analysis:
    """Where the model fails, its prediction has nothing to do with the case."""
    value = cases.normal()
    errors = cases.between(6.0, 3.0) * (1 + cases.difficulty / 2) * cases.skewed()
    predicted = np.where(cases.fails, 50 + 10 * cases.normal(), 51 + 9 * value + errors)
    part = _slice(cases, np.column_stack([50 + 10 * value, predicted]))
    return Analysis(regression.statistics(part, RegressionOptions(tolerance=5)))


def survival(cases: Cases) -> Analysis:
    """A patient has one outcome, and each of their cases has a score. Follow-up ends between 1 and 10 years."""
    rng, hazard = cases.rng, cases.clinic.prevalence / 3
    prognosis = rng.standard_normal(cases.n_patients)
    event_times = rng.exponential(1 / (hazard * np.exp(cases.between(0.7, 1.6) * prognosis)))[cases.patients]
    last_contact = rng.uniform(1, 10, cases.n_patients)[cases.patients]
    reading = np.where(cases.fails, 0, prognosis[cases.patients]) + (0.5 + cases.difficulty) * cases.normal()
    risks = -np.expm1(-HORIZON * hazard * np.exp(0.8 * reading))
    outcomes = Outcomes(np.minimum(event_times, last_contact), event_times <= last_contact)
    sample = followed.Sample(outcomes, risks[:, None], True, cases.patients, np.ones_like(cases.patients))
    return Analysis([performance(sample, [Horizon(HORIZON)])])


TASKS: dict[str, Callable[[Cases], Analysis]] = {
    task.__name__: task for task in (binary, classes, confidence, masks, marks, numbers, survival)
}
