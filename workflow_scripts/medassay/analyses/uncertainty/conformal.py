"""Split conformal sets over exclusive classes, and the law that their coverage follows."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from medassay.analyses.uncertainty.options import Conformal
from medassay.stats.arrays import Bools, Floats, Ints

_TOLERANCE = 1e-8  # of a score against its quantile, as MAPIE has it


def rank_for(n_cases: int, coverage: float) -> int:
    """Returns the order statistic that gives the coverage, ⌈(n + 1)·coverage⌉. Past `n_cases`, only a full set does."""
    return math.ceil((n_cases + 1) * coverage - 1e-9)


def fewest_patients(coverage: float) -> int:
    """Returns the smallest number of calibration patients whose `rank_for` is not past the last of them."""
    return math.ceil(coverage / (1 - coverage) - 1e-6)


def quantile_of(scores: Floats, coverage: float) -> float:
    """Returns the calibration score that gives the coverage, which is infinite where there are too few scores."""
    rank = rank_for(len(scores), coverage)
    if rank > len(scores):
        return math.inf
    return float(np.sort(scores)[rank - 1])


def one_of_each(groups: Ints, seed: int) -> Ints:
    """Returns the position of one randomly drawn member of each group, in rising order."""
    shuffled = np.random.default_rng(seed).permutation(len(groups))
    _, first_of_group = np.unique(groups[shuffled], return_index=True)
    return np.sort(shuffled[first_of_group])


def shortfall_p(n_covered: float, n_tested: Sequence[int], n_calibrated: Sequence[int], coverage: float) -> float:
    """Returns the chance that a valid method covers no more patients than this, in groups that were calibrated apart.

    With n calibration patients and rank r, a group's count is beta-binomial with r and n + 1 - r (Vovk 2012).

    Args:
        n_covered: The sum, over all groups, of each tested patient's coverage.
        n_tested: The tested patients of each group.
        n_calibrated: The calibration patients of each group.
        coverage: The target.
    """
    from scipy.signal import fftconvolve

    laws = [_law_of_covered(*sizes, coverage) for sizes in zip(n_tested, n_calibrated, strict=True)]
    law_of_sum = reduce(fftconvolve, laws)
    return float(np.clip(law_of_sum[: math.ceil(n_covered - 1e-9) + 1].sum(), 0, 1))


def _law_of_covered(n_tested: int, n_calibrated: int, coverage: float) -> Floats:
    """Returns the chance of each count of covered patients, from 0 to `n_tested`."""
    from scipy.stats import betabinom

    rank = rank_for(n_calibrated, coverage)
    if rank > n_calibrated:  # the sets are full, and cover everyone
        return np.append(np.zeros(n_tested), 1)
    return np.asarray(betabinom.pmf(np.arange(n_tested + 1), n_tested, rank, n_calibrated + 1 - rank))


@dataclass(frozen=True)
class Calibration:
    """What the tuning split fixes."""

    quantiles: Floats  # for each class; infinite where there are too few patients
    n_patients: list[int]  # behind each quantile
    mapie: Any = None  # MAPIE's own predictor, where it takes the problem


@dataclass(frozen=True)
class SplitConformal:
    """Calibrates conformal sets on one split, and makes them for another.

    A class's conformity score is, with `lac`, 1 minus its probability. With `aps` it is the sum of the higher
    probabilities, plus a random part of its own. A set holds the classes that score no more than their quantile.
    """

    options: Conformal
    seed: int

    def calibrate(self, probabilities: Floats, truth: Ints, patients: Ints) -> Calibration:
        """Fixes the quantiles on one case drawn from each patient (and class), so that patients are exchangeable.

        Args:
            probabilities: Shape (n_cases, n_classes).
            truth: Each case's class, as a column of `probabilities`.
            patients: Each case's patient, as a number.
        """
        n_classes = probabilities.shape[1]
        drawn = one_of_each(patients * n_classes + truth if self.options.per_class else patients, self.seed)
        probabilities, truth = probabilities[drawn], truth[drawn]
        scores = self._true_class_scores(probabilities, truth)
        if self.options.per_class:
            scores_by_class = [scores[truth == label] for label in range(n_classes)]
        else:
            scores_by_class = [scores] * n_classes
        return Calibration(
            quantiles=np.array([quantile_of(class_scores, self.options.coverage) for class_scores in scores_by_class]),
            n_patients=[len(class_scores) for class_scores in scores_by_class],
            mapie=self._calibrate_mapie(probabilities, truth) if self._suits_mapie(truth, n_classes) else None,
        )

    def sets(self, probabilities: Floats, calibration: Calibration) -> Bools:
        """Returns whether each case's set holds each class, in the shape of `probabilities`."""
        if calibration.mapie:
            _, sets_by_level = calibration.mapie.predict_set(probabilities)
            return np.asarray(sets_by_level[..., 0])
        if self.options.method == "aps":
            above = _mass_above(probabilities)
            is_top_class = above == 0
            return np.asarray((above < calibration.quantiles - _TOLERANCE) | is_top_class)
        return 1 - probabilities <= calibration.quantiles + _TOLERANCE

    def _true_class_scores(self, probabilities: Floats, truth: Ints) -> Floats:
        cases = np.arange(len(truth))
        true_probabilities: Floats = probabilities[cases, truth]
        if self.options.method == "lac":
            return 1 - true_probabilities
        uniform = np.random.RandomState(self.seed).uniform(size=len(truth))  # the same draw as MAPIE's
        return np.asarray(_mass_above(probabilities)[cases, truth] + (1 - uniform) * true_probabilities)

    def _suits_mapie(self, truth: Ints, n_classes: int) -> bool:
        """MAPIE has no mode by class and refuses few cases. There the order statistic is used directly."""
        coverage = self.options.coverage
        has_enough_cases = len(truth) > 1 / min(coverage, 1 - coverage)
        has_every_class = len(np.unique(truth)) == n_classes
        return not self.options.per_class and has_enough_cases and has_every_class

    def _calibrate_mapie(self, probabilities: Floats, truth: Ints) -> Any:
        from mapie.classification import SplitConformalClassifier
        from sklearn.base import BaseEstimator, ClassifierMixin

        class SavedModel(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
            """Stands in for the model. Its features are the saved probabilities."""

            def fit(self, features: Floats, labels: Ints) -> "SavedModel":
                self.classes_ = np.arange(features.shape[1])
                self.n_features_in_ = features.shape[1]
                return self

            def predict_proba(self, features: Floats) -> Floats:
                return features

            def predict(self, features: Floats) -> Ints:
                labels: Ints = features.argmax(axis=1)
                return labels

        with warnings.catch_warnings(action="ignore", category=UserWarning):
            model = SavedModel().fit(probabilities, truth)
            mapie = SplitConformalClassifier(
                model, self.options.coverage, self.options.method, prefit=True, random_state=self.seed
            )
            return mapie.conformalize(probabilities, truth)


def _mass_above(probabilities: Floats) -> Floats:
    """Returns, for each case and class, the sum of the case's probabilities that are strictly higher."""
    order = np.argsort(-probabilities, axis=1, kind="stable")
    ranked = np.take_along_axis(probabilities, order, axis=1)
    mass_before = np.c_[np.zeros(len(ranked)), ranked.cumsum(axis=1)[:, :-1]]
    # Tied classes all take the mass that stands before the first of them.
    is_first_of_tie = np.diff(ranked, axis=1, prepend=np.inf) < 0
    mass_above = np.maximum.accumulate(np.where(is_first_of_tie, mass_before, 0), axis=1)
    return np.take_along_axis(mass_above, order.argsort(axis=1), axis=1)
