"""`medmnist_auc` and `medmnist_acc` under patient weights."""

from dataclasses import replace

import numpy as np

from medassay.medmnist.scoring import right_calls
from medassay.stats.arrays import Floats, Weights, add_rows, ratio
from medassay.stats.bootstrap import Statistic
from medassay.stats.estimates import Measure
from medassay.stats.metric import Metric
from medassay.stats.ranking import Ranking
from medassay.stats.shares import Share
from medassay.stats.totals import Totals
from medassay.tasks.classification.sample import Sample

MEDMNIST_AUC = Metric(
    name="medmnist_auc",
    label="MedMNIST AUC",
    description="The area under the ROC curve as the MedMNIST benchmark computes it, where 0.5 is chance and 1 is "
    "perfect. It is the mean over all classes, per image and on the outputs as they were saved.",
    better="higher",
    lowest=0,
    highest=1,
    citation="Yang et al. 2023",
    needs_scores=True,
    failure_value=0.5,  # chance
)
MEDMNIST_ACC = Metric(
    name="medmnist_acc",
    label="MedMNIST ACC",
    description="The proportion of correct classifications, as the MedMNIST benchmark computes it. Each image is "
    "classified by whether its saved output is above 0.5, or by its highest output.",
    better="higher",
    lowest=0,
    highest=1,
    citation="Yang et al. 2023",
    rests_on="everyone",
)


def medmnist_statistic(sample: Sample, task: str) -> Statistic:
    """Returns both metrics. Unlike a macro mean, the AUC leaves out no class: it is undefined if any class's is.

    Args:
        sample: By image, with MedMNIST's own labels and the result file's raw columns.
        task: MedMNIST's name for the task.
    """
    columns = zip(sample.scores.T, sample.labels.T, strict=True)
    rankings = [Ranking(scores, labels, sample.patients) for scores, labels in columns]
    is_right = right_calls(sample.labels, sample.scores, task)
    n_images, calls_per_image = is_right.shape
    right_and_all_calls = np.column_stack([is_right.sum(axis=1), np.full(n_images, calls_per_image)])
    totals = Totals.of_columns(right_and_all_calls, sample.patients, sample.n_drawn)

    def compute(weights: Weights) -> Floats:
        aurocs = np.stack([ranking.areas(weights)[0] for ranking in rankings])
        n_right, n_calls = totals(weights)
        return np.stack([add_rows(aurocs) / len(rankings), ratio(n_right, n_calls)])

    every_class = replace(sample.mean_support(np.arange(len(rankings))), n_events=None)
    share_right = Share.of(is_right.ravel(), np.repeat(sample.patients, calls_per_image))
    measures = [
        Measure("all", MEDMNIST_AUC, every_class, if_undefined="a class has no positive cases, or no negative cases"),
        Measure("all", MEDMNIST_ACC, sample.overall_support(), share=share_right),
    ]
    return Statistic(measures, compute)
