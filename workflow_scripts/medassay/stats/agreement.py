"""How well predicted numbers agree with their reference values, under patient weights.

A difference is the prediction minus the reference. Every value here follows from a few weighted sums, so a resample
costs one pass over the patients. A patient who is drawn twice counts as two patients.
"""

from functools import cached_property

import numpy as np

from medassay.stats.arrays import Floats, Ints, Weights, ratio
from medassay.stats.totals import Totals

LIMIT_FACTOR = 1.96  # standard deviations from the bias to a limit of agreement

_NEGLIGIBLE = 1e-12  # as a share of the quantity that rounding has left it from


class Pairs:
    """Each case's reference value and prediction. Called with patient weights, it gives their `Agreement`.

    Args:
        reference: Shape (n_cases,).
        predicted: Likewise.
        patients: The index of each case's patient.
        n_patients: The number of rows that the weights will have.
        units: Each case's unit of analysis, such as its patient, where those are to weigh the same and not the cases.
        are_replicates: Whether a patient's cases measure one unchanging value.
    """

    def __init__(
        self,
        reference: Floats,
        predicted: Floats,
        patients: Ints,
        n_patients: int,
        *,
        units: Ints | None = None,
        are_replicates: bool = False,
    ) -> None:
        self.are_replicates = are_replicates
        _, group, sizes = np.unique(patients, return_inverse=True, return_counts=True)
        n_own_cases = sizes[group].astype(float)
        self.case_weights: Floats = np.ones(len(patients)) if units is None else 1 / np.bincount(units)[units]

        # Squares are taken of centred values, which keeps their digits when the values lie far from 0.
        differences = predicted - reference
        self.mean_difference = self._mean(differences)
        rounding_error = _NEGLIGIBLE * max(np.abs(reference).max(initial=0), np.abs(predicted).max(initial=0))
        deviations = differences - self.mean_difference
        deviations[np.abs(deviations) <= rounding_error] = 0
        centred = {
            "reference": reference - self._mean(reference),
            "predicted": predicted - self._mean(predicted),
            "difference": deviations,
            "scatter": np.abs(deviations),
        }
        centred["level"] = (centred["reference"] + centred["predicted"]) / 2

        terms = {"size": np.ones(len(patients)), "absolute": np.abs(differences), "squared": differences**2}
        for name, values in centred.items():
            terms[name] = values
            terms[f"{name}*{name}"] = values**2
        for first, second in (("reference", "predicted"), ("difference", "level"), ("scatter", "level")):
            terms[f"{first}*{second}"] = centred[first] * centred[second]
        terms = {name: self.case_weights * values for name, values in terms.items()}

        def own_mean(values: Floats) -> Floats:
            means: Floats = (np.bincount(group, values) / sizes)[group]
            return means

        # The analysis of variance on patients. A term of a patient is shared out among that patient's cases.
        patient_difference = own_mean(deviations)
        within_methods = sum((centred[name] - own_mean(centred[name])) ** 2 for name in ("reference", "predicted"))
        terms |= {
            "cases": np.ones(len(patients)),
            "patients": 1 / n_own_cases,
            "squared sizes": n_own_cases,
            "inverse sizes": 1 / n_own_cases**2,
            "patient difference by case": patient_difference,
            "squared patient difference by case": patient_difference**2,
            "patient difference": patient_difference / n_own_cases,
            "squared patient difference": patient_difference**2 / n_own_cases,
            "within patients": (deviations - patient_difference) ** 2,
            "within methods": np.asarray(within_methods),
        }
        self._names = list(terms)
        self._totals = Totals.of_columns(np.column_stack(list(terms.values())), patients, n_patients)

    def _mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.case_weights)) if len(values) else 0.0

    def __call__(self, weights: Weights) -> "Agreement":
        return Agreement(self, dict(zip(self._names, self._totals(weights), strict=True)))


class Agreement:
    """The measures of agreement. Each has a value for each resample, which is NaN where it is undefined."""

    def __init__(self, pairs: Pairs, sums: dict[str, Floats]) -> None:
        self._pairs, self._sums = pairs, sums

    def mae(self) -> Floats:
        return self._mean("absolute")

    def rmse(self) -> Floats:
        return np.sqrt(self._mean("squared"))

    def bias(self) -> Floats:
        return self._pairs.mean_difference + self._mean("difference")

    def loa_lower(self) -> Floats:
        return self.bias() - LIMIT_FACTOR * self.standard_deviation

    def loa_upper(self) -> Floats:
        return self.bias() + LIMIT_FACTOR * self.standard_deviation

    def r2(self) -> Floats:
        """1 - mean squared difference / variance of the reference. It is not the square of a correlation."""
        return 1 - ratio(self._mean("squared"), self._variance("reference"))

    def pearson(self) -> Floats:
        return self._correlation("reference", "predicted")

    def ccc(self) -> Floats:
        """2 covariance / (the two variances + bias²), with moments divided by n (Lin 1989)."""
        spread = self._variance("reference") + self._variance("predicted") + self.bias() ** 2
        return ratio(2 * self._covariance("reference", "predicted"), spread).clip(-1, 1)

    def icc(self) -> Floats:
        """ICC(2,1) of Shrout and Fleiss 1979 for two raters, from the mean squares of a two-way layout."""
        n = self._sums["size"].round(6)
        cases = ratio(2 * n * self._variance("level"), n - 1)
        raters = n * self.bias() ** 2 / 2
        residual = ratio(n * self._variance("difference") / 2, n - 1)
        return ratio(cases - residual, cases + residual + ratio(2 * (raters - residual), n))

    def calibration_slope(self) -> Floats:
        """The least-squares slope of the reference on the prediction."""
        return ratio(self._covariance("reference", "predicted"), self._variance("predicted"))

    def proportional_bias(self) -> Floats:
        """The least-squares slope of the difference on the mean of the pair."""
        return ratio(self._covariance("difference", "level"), self._variance("level"))

    def error_trend(self) -> Floats:
        """The correlation of |difference - bias| with the mean of the pair. The bias is that of the observed sample."""
        return self._correlation("scatter", "level")

    @cached_property
    def standard_deviation(self) -> Floats:
        """That of a single difference (Bland and Altman 2007). With one case per patient, it is the sample SD."""
        n_cases, n_patients = self._sums["cases"], self._sums["patients"].round()
        if self._pairs.are_replicates:
            variance = self._variance_of_replicates(n_cases, n_patients)
        else:
            variance = self._variance_of_repeated_pairs(n_cases, n_patients)
        deviation: Floats = np.sqrt(variance.clip(0))
        return deviation

    def _variance_of_repeated_pairs(self, n_cases: Floats, n_patients: Floats) -> Floats:
        sums = self._sums
        squares = sums["squared patient difference by case"] - ratio(sums["patient difference by case"] ** 2, n_cases)
        between = ratio(squares, n_patients - 1)
        within = np.nan_to_num(ratio(sums["within patients"], n_cases - n_patients))
        usual_size = ratio(n_cases**2 - sums["squared sizes"], (n_patients - 1) * n_cases)
        variance: Floats = ratio(between - within, usual_size).clip(0) + within
        return variance

    def _variance_of_replicates(self, n_cases: Floats, n_patients: Floats) -> Floats:
        sums = self._sums
        squares = sums["squared patient difference"] - ratio(sums["patient difference"] ** 2, n_patients)
        within = np.nan_to_num(ratio(sums["within methods"], n_cases - n_patients))
        variance: Floats = ratio(squares, n_patients - 1) + (1 - ratio(sums["inverse sizes"], n_patients)) * within
        return variance

    def _mean(self, name: str) -> Floats:
        return ratio(self._sums[name], self._sums["size"])

    def _variance(self, name: str) -> Floats:
        mean_square = self._mean(f"{name}*{name}")
        variance = mean_square - self._mean(name) ** 2
        return np.where(variance <= _NEGLIGIBLE * mean_square, 0, variance)

    def _covariance(self, first: str, second: str) -> Floats:
        covariance = self._mean(f"{first}*{second}") - self._mean(first) * self._mean(second)
        return np.where((self._variance(first) == 0) | (self._variance(second) == 0), 0, covariance)

    def _correlation(self, first: str, second: str) -> Floats:
        spread = np.sqrt(self._variance(first) * self._variance(second))
        return ratio(self._covariance(first, second), spread).clip(-1, 1)
