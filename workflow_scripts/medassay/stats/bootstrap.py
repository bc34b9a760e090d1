"""The one bootstrap. A task states its metrics as a function of patient weights; the rest happens here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from medassay.settings import Bootstrap
from medassay.stats.arrays import Floats, Ints, Weights
from medassay.stats.estimates import Measure, Value

_CELLS_A_BLOCK = 16_000_000
_MOST_RESAMPLES_A_BLOCK = 512


@dataclass(frozen=True)
class Statistic:
    """`compute` maps weights to a row a measure and a column a resample, with NaN where a value is undefined."""

    measures: list[Measure]
    compute: Callable[[Weights], Floats]

    def only(self, wanted: Callable[[Measure], bool]) -> "Statistic":
        rows = [row for row, measure in enumerate(self.measures) if wanted(measure)]
        return Statistic([self.measures[row] for row in rows], lambda weights: self.compute(weights)[rows])


def index_patients(patients: Sequence[str]) -> tuple[Ints, int]:
    """Each case's row in the weights, and the number of rows. Sorting makes it independent of the cases' order."""
    ordered = sorted(set(patients), key=lambda patient: (len(patient), patient))  # numbers come in their own order
    rows = {patient: row for row, patient in enumerate(ordered)}
    return np.array([rows[patient] for patient in patients], dtype=np.intp), len(rows)


def everyone_once(n_patients: int) -> Weights:
    return np.ones((n_patients, 1), dtype=np.uint8)


def draw_weights(n_patients: int, settings: Bootstrap, *, block: int | None = None) -> Iterator[Weights]:
    """Blocks of resamples. They are drawn one by one, so the size of a block changes nothing."""
    rng = np.random.default_rng(settings.seed)
    block = block or min(_MOST_RESAMPLES_A_BLOCK, max(16, _CELLS_A_BLOCK // n_patients))
    for start in range(0, settings.resamples, block):
        counts = np.empty((min(block, settings.resamples - start), n_patients), dtype=np.uint8)
        for row in counts:
            row[:] = np.bincount(rng.integers(n_patients, size=n_patients), minlength=n_patients)
        yield np.ascontiguousarray(counts.T)


def resample(statistics: Sequence[Statistic], n_patients: int, settings: Bootstrap) -> list[Floats]:
    """Each statistic under every resample. Equal settings and patients give equal draws, so models are paired."""
    results = [np.empty((len(statistic.measures), settings.resamples)) for statistic in statistics]
    done = 0
    for weights in draw_weights(n_patients, settings):
        for statistic, result in zip(statistics, results, strict=True):
            result[:, done : done + weights.shape[1]] = statistic.compute(weights)
        done += weights.shape[1]
    return results


def estimate(statistics: Sequence[Statistic], n_patients: int, settings: Bootstrap) -> list[list[Value]]:
    return intervals(statistics, resample(statistics, n_patients, settings), n_patients, settings.level)


def intervals(
    statistics: Sequence[Statistic], replicates: Sequence[Floats], n_patients: int, level: float
) -> list[list[Value]]:
    points = [statistic.compute(everyone_once(n_patients))[:, 0] for statistic in statistics]
    return [
        [percentile_interval(float(point), row, level) for point, row in zip(own, rows, strict=True)]
        for own, rows in zip(points, replicates, strict=True)
    ]


def percentile_interval(point: float, replicates: Floats, level: float) -> Value:
    if np.isnan(point):
        return Value(None)
    defined = replicates[~np.isnan(replicates)]
    undefined = f"{len(replicates) - len(defined):,} of {len(replicates):,} resamples"
    if not len(defined):
        return Value(point, note=f"No interval: undefined in {undefined}.")
    if np.isinf(point):
        return Value(point)
    method: Literal["linear", "nearest"] = "linear" if np.isfinite(defined).all() else "nearest"
    low, high = map(float, np.quantile(defined, [(1 - level) / 2, (1 + level) / 2], method=method))
    value = Value(point, (low, high))
    if len(defined) < len(replicates):
        value = replace(value, note=f"Undefined in {undefined}, which the interval leaves out.")
    if not low - 1e-9 <= point <= high + 1e-9:
        note = f"{value.note} The estimate lies outside its interval: resampling biases this metric."
        value = replace(value, note=note.strip())
    return value
